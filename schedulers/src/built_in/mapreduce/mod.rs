//! The MapReduce scheduler: a job's own workers first, and then extra tasks in idle room.

mod backups;
mod idle;
mod load;
mod prediction;
mod timing;
mod widening;
mod workers;

use idle::IdleRoom;
use load::Load;
use omega_cell::Job;
use prediction::Prediction;
use timing::Timings;
use widening::Widen;

use crate::{Draft, Round, Scheduler};

/// Neither new idle room nor a task that becomes a straggler changes a job, so it asks for a look.
const LOOK_EVERY_MS: u64 = 1000;

#[derive(Default)]
pub(super) struct MapReduce {
    timings: Timings,
    load: Load,
}

impl Scheduler for MapReduce {
    fn schedule(&mut self, round: &mut Round, draft: &mut Draft) {
        self.timings.follow(round);
        let mut jobs = Vec::new();
        while let Some(job) = round.next_job(draft) {
            workers::place(&job, draft);
            jobs.push(job.id());
        }

        let idle = IdleRoom::of(draft.cell());
        for id in jobs {
            if let Some(job) = draft.cell().job(id).filter(|job| maps_or_reduces(job)).cloned() {
                self.speed_up(&job, &idle, round, draft);
            }
        }
    }

    fn watches_running_jobs(&self) -> bool {
        true
    }
}

impl MapReduce {
    /// Widens a job or backs up its stragglers, and says how it is getting on.
    fn speed_up(&mut self, job: &Job, idle: &IdleRoom, round: &Round, draft: &mut Draft) {
        let now_ms = round.now_ms();
        let timing = self.timings.of(round.snapshot(), job);
        let widen = Widen::of(job);
        if job.counts().demand == 0 {
            let most_live = widen.as_ref().map_or(u32::MAX, |widen| widen.most_live(job));
            backups::claim(job, timing, now_ms, most_live, idle, draft);
        }
        let limit = match widen {
            Ok(widen) => widen.claim(job, idle, &mut self.load, draft).err(),
            Err(unknown) => Some(unknown),
        };

        let prediction =
            draft.cell().job(job.id()).and_then(|it| Prediction::of(it, timing, now_ms));
        let remarks: Vec<_> = prediction.iter().map(Prediction::to_string).chain(limit).collect();
        if !remarks.is_empty() {
            draft.wait(job.id(), remarks.join("; "));
        }
        draft.retry_at(job.id(), now_ms + LOOK_EVERY_MS);
    }
}

/// Plan and publish are single tasks, and so are the batch jobs that sweep shuffle data away.
fn maps_or_reduces(job: &Job) -> bool {
    job.counts().live > 0 && matches!(stage_name(job), "map" | "reduce")
}

fn stage_name(job: &Job) -> &'static str {
    job.open_stage().map_or("", |(stage, _)| job.spec().stage_name(stage))
}
