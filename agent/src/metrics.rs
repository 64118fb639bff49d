//! What an agent measures of itself, in the process's Prometheus registry.

use std::sync::LazyLock;

use omega_proto::v1::AttemptReport;
use prometheus::{
    IntCounter, IntCounterVec, IntGauge, register_int_counter, register_int_counter_vec,
    register_int_gauge,
};

struct Metrics {
    attempts: IntGauge,
    unsent: IntGauge,
    endings: IntCounterVec,
    failed_reports: IntCounter,
}

static METRICS: LazyLock<Metrics> = LazyLock::new(|| register().expect("the metrics are valid"));

fn register() -> prometheus::Result<Metrics> {
    Ok(Metrics {
        attempts: register_int_gauge!(
            "omega_agent_attempts",
            "The attempts that are on the node."
        )?,
        unsent: register_int_gauge!(
            "omega_agent_unsent_reports",
            "The reports that the store has yet to take."
        )?,
        endings: register_int_counter_vec!(
            "omega_agent_endings_total",
            "The endings of attempts that the store has taken.",
            &["cause"]
        )?,
        failed_reports: register_int_counter!(
            "omega_agent_report_failures_total",
            "The calls with reports that failed."
        )?,
    })
}

/// One agent's part of the gauges. A process may have several.
#[derive(Default)]
pub(crate) struct Levels {
    attempts: i64,
    unsent: i64,
}

impl Levels {
    pub(crate) fn set(&mut self, attempts: usize, unsent: usize) {
        let (attempts, unsent) = (attempts as i64, unsent as i64);
        METRICS.attempts.add(attempts - self.attempts);
        METRICS.unsent.add(unsent - self.unsent);
        *self = Self { attempts, unsent };
    }
}

pub(crate) fn note_delivered(reports: &[AttemptReport]) {
    for ending in reports.iter().filter_map(|report| report.ending.as_ref()) {
        let cause = ending.cause().as_str_name().trim_start_matches("END_CAUSE_").to_lowercase();
        METRICS.endings.with_label_values(&[cause]).inc();
    }
}

pub(crate) fn note_undelivered() {
    METRICS.failed_reports.inc();
}
