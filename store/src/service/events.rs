//! Picks the events that a caller asks for, from the cell and from the history.

use omega_proto::v1::{Event, ListEventsRequest};

use crate::{access::Caller, core::View};

/// For a request that gives no limit.
const DEFAULT_EVENTS: usize = 100;

/// Oldest first.
pub(super) fn latest(view: &View, caller: &Caller, request: &ListEventsRequest) -> Vec<Event> {
    let limit = if request.limit == 0 {
        DEFAULT_EVENTS
    } else {
        omega_cell::limits::MAX_EVENTS.min(request.limit as usize)
    };
    let wanted = |event: &Event| {
        caller.sees(&event.namespace)
            && [&event.namespace, ""].contains(&request.namespace.as_str())
            && [&event.object, ""].contains(&request.object.as_str())
    };
    let steps = view
        .history
        .after(view.history.oldest())
        .filter(|_| request.routine)
        .into_iter()
        .flatten()
        .rev();
    let routine = steps.filter_map(|step| {
        let (revision, occurred_at_ms, actor, action) =
            (step.revision, step.time_ms, step.actor.clone(), step.routine?.into());
        Some(Event {
            revision,
            occurred_at_ms,
            actor,
            action,
            object: "cell".into(),
            ..Default::default()
        })
    });
    let kept = view.state.cell.events().rev().filter(|event| wanted(event)).take(limit).cloned();
    let mut events: Vec<_> = kept.chain(routine.filter(wanted).take(limit)).collect();
    events.reverse();
    events.sort_by_key(|event| event.revision);
    events.split_off(events.len().saturating_sub(limit))
}
