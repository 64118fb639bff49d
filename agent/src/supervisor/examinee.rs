//! A plain process, as its checks reach it.

use std::time::Instant;

use tokio::sync::OnceCell;

use super::{launch::Program, nursery::Nursery, output, site::Site, trees::TreeId};
use crate::{
    checks::{Failure, Ports, Subject, Verdict},
    driver::Process,
    limits,
};

pub(super) struct Examinee<'a, J> {
    site: &'a Site,
    nursery: &'a Nursery,
    process: &'a Process,
    judged: J,
    ports: OnceCell<Ports>,
}

impl<'a, J> Examinee<'a, J> {
    pub(super) fn new(
        site: &'a Site,
        nursery: &'a Nursery,
        process: &'a Process,
        judged: J,
    ) -> Self {
        Self { site, nursery, process, judged, ports: OnceCell::new() }
    }
}

impl<J: Fn(Verdict)> Subject for Examinee<'_, J> {
    async fn ports(&self) -> &Ports {
        let task = &self.site.launch.task;
        self.ports.get_or_init(|| Ports::on_node(&task.node_address, &task.ports)).await
    }

    async fn run(&self, command: &[String]) -> Result<(), Failure> {
        let program = Program { site: self.site, process: self.process, check: Some(command) };
        let cannot_start = |why| format!("cannot start: {why}");
        let child = self.nursery.start(program).map_err(cannot_start)?;
        let _killer = KillOnDrop(self.nursery, child.tree);
        child.exec.result().await.map_err(|error| cannot_start(program.explain(error)))?;
        let mut printed = Vec::new();
        let exit = output::copy(&self.site.log, child.output, child.exit, |_, bytes| {
            printed.extend(bytes.iter().take(limits::CHECK_OUTPUT_BYTES - printed.len()));
        });
        let exit = exit.await.map_err(|_| "was lost track of".to_owned())?;
        if exit.succeeded() {
            return Ok(());
        }
        let output = String::from_utf8_lossy(&printed).trim().into();
        Err(Failure { cause: exit.to_string(), output })
    }

    fn judged(&self, verdict: Verdict) {
        (self.judged)(verdict);
    }

    fn note(&self, line: &str) {
        self.site.log.borrow_mut().note_of(&self.site.launch.task, self.process, line);
    }
}

struct KillOnDrop<'a>(&'a Nursery, TreeId);

impl Drop for KillOnDrop<'_> {
    fn drop(&mut self) {
        self.0.stop(self.1, Instant::now());
    }
}
