//! The store as its users meet it: real members, with their disks and TLS, through the API.

#![allow(clippy::unwrap_used)]

mod access;
mod backups;
mod endurance;
mod harness;
mod history;
mod limits;
mod membership;
mod overload;
mod paging;
mod replication;
mod retries;
mod storage;
