//! What an instance measures of itself, in the process's Prometheus registry.

use std::sync::LazyLock;

use prometheus::{Histogram, HistogramVec, exponential_buckets, register_histogram_vec};

static DECISIONS: LazyLock<HistogramVec> = LazyLock::new(|| {
    seconds("omega_scheduler_decision_seconds", "The time to plan the transactions of one commit.")
});
static COMMITS: LazyLock<HistogramVec> = LazyLock::new(|| {
    seconds("omega_scheduler_commit_seconds", "The time from sending a commit to its answer.")
});

/// Its buckets double from 0.1 ms to about the length of a lease.
fn seconds(name: &str, help: &str) -> HistogramVec {
    exponential_buckets(0.0001, 2.0, 17)
        .and_then(|buckets| register_histogram_vec!(name, help, &["scheduler"], buckets))
        .expect("the metric is valid")
}

pub(super) fn decisions(scheduler: &str) -> Histogram {
    DECISIONS.with_label_values(&[scheduler])
}

pub(super) fn commits(scheduler: &str) -> Histogram {
    COMMITS.with_label_values(&[scheduler])
}
