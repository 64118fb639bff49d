//! How an instance's transactions are made.

use omega_proto::v1::{CommitMode, ConflictMode};

use crate::limits;

/// How an instance's transactions are made. Start from the default and change what you need.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Settings {
    /// What counts as losing a race. Only in `Fit`, the default, does an instance plan ahead.
    pub conflict_mode: ConflictMode,
    /// What a refused claim does to the others of its job. `Incremental` by default.
    pub commit_mode: CommitMode,
    /// How many alternate nodes [`Draft::place`](crate::Draft::place) adds to a claim. 3 by
    /// default, and at most 8.
    pub alternates: usize,
    /// The claims at which a round is full. 1,000 by default, and at most 10,000.
    pub round_claims: usize,
    /// The most claims of one job in one round, unless it is a gang. 500 by default.
    pub job_claims: usize,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            conflict_mode: ConflictMode::Fit,
            commit_mode: CommitMode::Incremental,
            alternates: limits::ALTERNATES,
            round_claims: limits::ROUND_CLAIMS,
            job_claims: limits::JOB_CLAIMS,
        }
    }
}

impl Settings {
    /// The nearest settings that the store accepts and that let a round make progress.
    pub(crate) fn clamped(self) -> Self {
        use omega_cell::limits::{MAX_ALTERNATES, MAX_CLAIMS};
        Self {
            alternates: self.alternates.min(MAX_ALTERNATES),
            round_claims: self.round_claims.clamp(1, MAX_CLAIMS),
            job_claims: self.job_claims.max(1),
            ..self
        }
    }

    pub(crate) fn plans_ahead(&self) -> bool {
        matches!(self.conflict_mode, ConflictMode::Fit | ConflictMode::Unspecified)
    }
}
