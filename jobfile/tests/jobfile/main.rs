//! Tests of the public API, in one binary to keep linking short.
#![cfg(test)]

mod configs;
mod containers;
mod documents;
mod files;
mod kubernetes;
mod messages;
mod services;
mod values;

use omega_jobfile::{Declarations, Error, Source};
use omega_proto::v1::{JobSpec, document::Kind};

fn read(bytes: impl Into<Vec<u8>>) -> Result<Declarations, Error> {
    omega_jobfile::read([Source::bytes("jobs.yaml", bytes, "/project/jobs")])
}

fn jobs(declarations: &Declarations) -> Vec<JobSpec> {
    let job = |kind| if let Some(Kind::Job(job)) = kind { Some(job) } else { None };
    declarations.documents().into_iter().filter_map(|document| job(document.kind)).collect()
}

fn job(text: &str) -> JobSpec {
    jobs(&read(text).unwrap()).remove(0)
}
