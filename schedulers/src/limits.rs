//! The bounds on what a scheduler does in one go.

/// Claims in one round. It keeps a round, and the commit that follows, to some milliseconds.
pub(crate) const ROUND_CLAIMS: usize = 1000;

/// Claims of one job in one round, so that the next job of its priority gets a turn too.
pub(crate) const JOB_CLAIMS: usize = 500;

/// Jobs that one round hands out.
pub(crate) const ROUND_JOBS: usize = 1000;

/// Alternates of a claim. Three rescue almost every lost race.
pub(crate) const ALTERNATES: usize = 3;

/// Commits without an answer: one in flight, and one planned ahead.
pub(crate) const UNANSWERED_COMMITS: usize = 2;

/// Commits that the mirror has yet to show. Each is replayed on every new snapshot.
pub(crate) const UNSEEN_COMMITS: usize = 4;

/// Nodes that are scored for one task.
pub(crate) const SAMPLE: usize = 16;

/// Random nodes that a wide search tries. In a cell no larger than this it tries them all.
pub(crate) const PROBES: u32 = 64;

/// Nodes that a search passes over, once it has found one, before it makes do with what it has.
pub(crate) const PATIENCE: usize = 64;

/// Nodes that one score adds to a sample.
pub(crate) const LEADS: usize = 4;

/// The most that a score may ask to add.
pub(crate) const MOST_LEADS: usize = 64;

/// Nodes, or domains, that a score looks through for those.
pub(crate) const LEAD_SEARCH: usize = 32;

/// Attempts of one job that a score counts, which keeps the rounds of a huge job short.
pub(crate) const TALLIED_ATTEMPTS: usize = 4096;

/// The wait after a job's first invalid claim or panic. It doubles with each that follows.
pub(crate) const FIRST_BACK_OFF_MS: u64 = 500;

/// The longest such wait.
pub(crate) const LONGEST_BACK_OFF_MS: u64 = 60_000;

/// Reasons for waiting in one heartbeat.
#[cfg(feature = "live")]
pub(crate) const REASONS: usize = 1000;

/// The length of a reason for waiting. With a full heartbeat of them it makes 256 kB.
pub(crate) const REASON_BYTES: usize = 256;

/// Claims in a forecast, which someone is waiting for.
pub(crate) const FORECAST_CLAIMS: usize = 100_000;
