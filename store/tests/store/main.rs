//! The store as its users meet it: real members, with their disks and TLS, through the API.

#![allow(clippy::unwrap_used)]

mod access;
mod agents;
mod backups;
mod configs;
mod endurance;
mod harness;
mod history;
mod limits;
mod membership;
mod overload;
mod paging;
mod replication;
mod retries;
mod secrets;
mod services;
mod storage;
