//! Runs real processes in a scratch folder, and ends all of them however a test ends.

mod api;
mod auditor;
mod cell;
mod command;
mod json;
mod process;
mod relay;
mod sandbox;
mod waiting;

pub(crate) use api::{block_on, documents, job_ref, runtime};
pub(crate) use auditor::Auditor;
pub(crate) use command::{Command, Daemon, Ended, binary};
pub(crate) use json::Rows;
pub(crate) use process::Process;
pub(crate) use relay::Relay;
pub(crate) use sandbox::{Sandbox, checkout};
pub(crate) use waiting::{PATIENCE, eventually, until};
