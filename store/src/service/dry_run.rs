//! Plays an `Apply` out on a copy of the cell.

use std::collections::{BTreeMap, BTreeSet};

use omega_cell::{Attempt, Cell, Job, JobId};
use omega_controllers::Controllers;
use omega_proto::{
    internal::{Command, Control, command::Action},
    v1::{ApplyRequest, ApplyResponse, Effect, EndCause, Error, LikelyPlacement},
};

use super::{answer, tasks::node_name};
use crate::{Forecast, access::Caller, now_ms};

/// Enough for a job to open its first stage and put its tasks into demand, in a large cell too.
const CONTROL_STEPS: usize = 64;

/// Answers with the cell as the request would leave it, and with the response.
pub(super) fn run(
    mut cell: Cell,
    caller: &Caller,
    request: ApplyRequest,
    forecast: Option<Forecast>,
) -> Result<(Cell, ApplyResponse), Error> {
    let (revision, time_ms) = (cell.revision(), now_ms());
    let act = |cell: &mut Cell, action| {
        omega_cell::apply(
            cell,
            &Command {
                time_ms,
                actor: caller.name().into(),
                request_id: String::new(),
                action: Some(action),
            },
        )
        .outcome
    };
    let mut response =
        ApplyResponse { revision, ..answer!(Applied, act(&mut cell, Action::Apply(request))?) };
    let changed = response
        .results
        .iter()
        .filter(|result| result.job_id > 0 && result.effect() != Effect::Unchanged);
    let rolled = response.results.iter().flat_map(|result| {
        result.rolled_jobs.iter().filter_map(|name| cell.job_named(&result.namespace, name))
    });
    let mut jobs: Vec<_> = changed.map(|result| JobId(result.job_id)).collect();
    let declared = BTreeSet::from_iter(jobs.iter().copied());
    jobs.extend(&BTreeSet::from_iter(rolled.map(Job::id)) - &declared);
    if let Some(forecast) = forecast.filter(|_| !jobs.is_empty()) {
        let (mut before, mut controllers) = (cell.clone(), Controllers::default());
        for _ in 0..CONTROL_STEPS {
            let operations = controllers.step(&before, time_ms);
            act(&mut before, Action::Control(Control { operations }))?;
        }
        response.placements = placements(&before, &forecast(&before, &jobs), caller);
    }
    Ok((cell, response))
}

fn placements(before: &Cell, after: &Cell, caller: &Caller) -> Vec<LikelyPlacement> {
    let changed = || after.changed_attempts(before).filter_map(|id| after.attempt(id));
    let mut placements = BTreeMap::new();
    for attempt in changed().filter(|attempt| attempt.is_live()) {
        let blank = || LikelyPlacement {
            namespace: attempt.spec().namespace().into(),
            job: attempt.spec().name().into(),
            node: node_name(after, attempt.node()),
            ..Default::default()
        };
        placements.entry((attempt.node(), attempt.id().task.job)).or_insert_with(blank).tasks += 1;
    }
    let was_evicted = |attempt: &&Attempt| {
        before.attempt(attempt.id()).is_some()
            && attempt
                .ending()
                .is_some_and(|it| matches!(it.cause(), EndCause::Evicted | EndCause::Gang))
    };
    for victim in changed().filter(was_evicted) {
        let spec = victim.spec();
        let name = if caller.sees(spec.namespace()) {
            format!("{}/{}", spec.name(), victim.id().task.index)
        } else {
            "?".into()
        };
        // The rest of an evicted gang can be on nodes that get no task.
        let at = placements
            .range((victim.node(), JobId(0))..)
            .chain(&placements)
            .next()
            .map(|(&key, _)| key);
        if let Some(placement) = at.and_then(|key| placements.get_mut(&key)) {
            placement.evicts.push(name);
        }
    }
    let mut placements: Vec<_> = placements.into_iter().collect();
    placements.sort_by_key(|&((node, job), _)| (job, node));
    placements.into_iter().map(|(_, placement)| placement).collect()
}
