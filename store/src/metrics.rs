//! What a member measures of itself, in the process's Prometheus registry.

use std::sync::LazyLock;

use prometheus::{Histogram, exponential_buckets, register_histogram};

pub(crate) static LOG_WRITES: LazyLock<Histogram> = LazyLock::new(|| {
    let help = "The time to write a batch to the log and sync it.";
    exponential_buckets(0.0001, 2.0, 15)
        .and_then(|buckets| register_histogram!("omega_store_log_write_seconds", help, buckets))
        .expect("the metric is valid")
});
