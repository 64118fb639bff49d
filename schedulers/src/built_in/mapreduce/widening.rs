//! Runs more of a job's tasks than its `workers`, as far as its parameter `widen` allows.

use omega_cell::Job;

use super::{
    idle::{self, IdleRoom},
    load::Load,
    workers,
};
use crate::Draft;

/// The Omega paper's figures for its two cautious policies.
const GLOBAL_CAP_PERCENT: u64 = 60;
const RELATIVE_SIZE: u32 = 4;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Widen {
    /// Speed-up is taken as linear, so the predicted finish comes closer until every task runs.
    MaxParallelism,
    GlobalCap,
    RelativeSize,
    None,
}

impl Widen {
    pub(super) fn of(job: &Job) -> Result<Self, String> {
        match job.spec().parameter("widen") {
            Some("max-parallelism") | None => Ok(Self::MaxParallelism),
            Some("global-cap") => Ok(Self::GlobalCap),
            Some("relative-size") => Ok(Self::RelativeSize),
            Some("none") => Ok(Self::None),
            Some(other) => Err(format!(
                "not widened: widen must be max-parallelism, global-cap, relative-size or none, \
                 not {other:?}"
            )),
        }
    }

    /// The most attempts that the job may have at once, backups included.
    pub(super) fn most_live(self, job: &Job) -> u32 {
        let workers = workers::asked_for(job).filter(|_| self == Self::RelativeSize);
        workers.map_or(u32::MAX, |workers| workers.saturating_mul(RELATIVE_SIZE))
    }

    /// Claims extra tasks for a job whose workers are all busy. The error says why it stopped short.
    pub(super) fn claim(
        self,
        job: &Job,
        idle: &IdleRoom,
        load: &mut Load,
        draft: &mut Draft,
    ) -> Result<(), String> {
        let is_capped = workers::asked_for(job).is_some() && workers::vacancies(job) == 0;
        if !is_capped || job.counts().demand == 0 {
            return Ok(());
        }
        if self == Self::None {
            return Err("it runs as many tasks at once as it asked for".into());
        }
        let policy = idle.policy(job)?;
        let mut live = job.counts().live;
        while let Some(task) = draft.next_task(job.id()) {
            if live >= self.most_live(job) {
                return Err(format!("relative-size stops at {RELATIVE_SIZE} times its workers"));
            }
            if self == Self::GlobalCap && load.percent(draft.cell()) >= GLOBAL_CAP_PERCENT {
                return Err(format!(
                    "global-cap stops once the cell is {GLOBAL_CAP_PERCENT}% used"
                ));
            }
            let nodes = draft.candidates(job, &policy);
            let &node = nodes.first().ok_or("there is no idle room for more")?;
            draft.claim_with(task, idle::claim(node)).map_err(|error| error.to_string())?;
            live += 1;
        }
        Ok(())
    }
}
