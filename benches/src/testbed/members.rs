//! Starts, kills and measures the members of a testbed.

use std::{
    collections::btree_map::Entry,
    time::{Duration, Instant},
};

use nix::sys::signal::Signal;
use omega_client::Client;
use omega_proto::v1::{ListMembersRequest, ListMembersResponse};
use tokio::time::sleep;

use super::{Process, Testbed};
use crate::{Error, Result, limits::PATIENCE};

const RETRY_EVERY: Duration = Duration::from_millis(10);

impl Testbed<'_> {
    /// Starts those that do not run.
    pub(crate) fn start_members(&self) -> Result<()> {
        let mut members = self.members.lock();
        for id in 1..=self.ports.len() as u64 {
            if let Entry::Vacant(place) = members.entry(id) {
                let mut command = self.omega();
                command.arg("server").arg(self.path(&format!("cell/member-{id}")));
                command.args(self.member_flags);
                let process = Process::start(command, &self.path(&format!("member-{id}.log")));
                place.insert(process.map_err(Error::cannot(format!("start member {id}")))?);
            }
        }
        Ok(())
    }

    /// As `kill -9`.
    pub(crate) fn kill_member(&self, id: u64) {
        self.members.lock().remove(&id).inspect(|member| member.signal(Signal::SIGKILL));
    }

    /// An admin's client that knows only one member, until that names the leader.
    pub(crate) fn client_of(&self, id: u64) -> Result<Client> {
        let mut config = self.config("client")?;
        config.members = config.members.into_iter().skip(id as usize - 1).take(1).collect();
        Ok(Client::new(config)?)
    }

    /// Waits until every member serves a linearizable read, and gives the last one's answer.
    pub(crate) async fn healthy(&self) -> Result<ListMembersResponse> {
        let (began, mut last) = (Instant::now(), ListMembersResponse::default());
        for id in 1..=self.ports.len() as u64 {
            let client = self.client_of(id)?.with_patience(PATIENCE);
            last = loop {
                match client.list_members(ListMembersRequest::default()).await {
                    Err(error) if error.is_transient() && began.elapsed() < PATIENCE => {
                        sleep(RETRY_EVERY).await;
                    }
                    answer => break answer?,
                }
            };
        }
        Ok(last)
    }

    /// The highest peak resident size among them.
    pub(crate) fn store_bytes(&self) -> Result<u64> {
        Ok(self.of_each_member(Process::peak_resident_bytes)?.into_iter().max().unwrap_or(0))
    }

    /// The processor time that they have used together.
    pub(crate) fn store_cpu_time(&self) -> Result<Duration> {
        Ok(self.of_each_member(Process::cpu_time)?.into_iter().sum())
    }

    fn of_each_member<T>(&self, measure: fn(&Process) -> Option<T>) -> Result<Vec<T>> {
        let measures: Option<_> = self.members.lock().values().map(measure).collect();
        measures.ok_or_else(|| Error::Failed("cannot read a member's figures in /proc".into()))
    }
}
