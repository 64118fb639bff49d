//! What the cell has yet to be told.

use std::collections::BTreeMap;

use omega_proto::v1::{self, Phase};

use crate::{
    attempt::{AttemptKey, Outcome},
    driver::Status,
    limits,
};

/// The latest news of each attempt, kept until the store has acknowledged it.
#[derive(Default)]
pub(crate) struct Outbox(BTreeMap<AttemptKey, v1::AttemptReport>);

impl Outbox {
    /// As many reports as one call may carry. They stay until they are `delivered`.
    pub(crate) fn batch(&self) -> Vec<v1::AttemptReport> {
        self.0.values().take(limits::REPORTS_PER_CALL).cloned().collect()
    }

    pub(crate) fn len(&self) -> usize {
        self.0.len()
    }

    pub(crate) fn delivered(&mut self, reports: &[v1::AttemptReport]) {
        for report in reports {
            let attempt = report.attempt.unwrap_or_default().into();
            if self.0.get(&attempt) == Some(report) {
                self.0.remove(&attempt);
            }
        }
    }

    pub(super) fn changed(&mut self, status: &Status) {
        let Status { attempt, phase, condition } = status.clone();
        let report = v1::AttemptReport {
            attempt: Some(attempt.into()),
            phase,
            condition: Some(condition).filter(|condition| condition.sequence > 0),
            ..Default::default()
        };
        self.0.insert(attempt, report);
    }

    pub(super) fn ended(&mut self, outcome: &Outcome) {
        let Outcome { attempt, ending, result } = outcome.clone();
        let phase = Phase::Ended.into();
        self.0.insert(
            attempt,
            v1::AttemptReport {
                attempt: Some(attempt.into()),
                phase,
                ending: Some(ending),
                result,
                condition: None,
            },
        );
    }

    pub(super) fn withdraw(&mut self, attempt: AttemptKey) {
        self.0.remove(&attempt);
    }
}
