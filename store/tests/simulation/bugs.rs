//! Deliberate bugs, which show that the checks can fail.

use omega_cell::{Applied, Cell};
use omega_proto::{
    internal::{Command, command::Action},
    v1::{Record, record::Kind},
};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Bug {
    /// The disk answers a write before it is durable.
    ReplyBeforeSync,
    /// Claims are accepted whatever the room on their node.
    SkipFitCheck,
    /// A watch now and then leaves out a change.
    DropWatchEvent,
    /// A member answers a read from what it has.
    ReadWithoutQuorum,
    /// A repeated request is applied again.
    ForgetRequestIds,
}

pub(crate) fn rules(bug: Option<Bug>) -> fn(&mut Cell, &Command) -> Applied {
    match bug {
        Some(Bug::SkipFitCheck) => apply_with_endless_room,
        Some(Bug::ForgetRequestIds) => |cell, command| {
            omega_cell::apply(cell, &Command { request_id: String::new(), ..command.clone() })
        },
        _ => omega_cell::apply,
    }
}

fn apply_with_endless_room(cell: &mut Cell, command: &Command) -> Applied {
    let is_commit = matches!(command.action, Some(Action::Commit(_)));
    let nodes: Vec<_> = cell
        .records()
        .filter(|record| is_commit && matches!(record.kind, Some(Kind::Node(_))))
        .collect();
    let mut endless = nodes.clone();
    for record in &mut endless {
        if let Some(Kind::Node(node)) = &mut record.kind {
            node.spec.as_mut().unwrap().capacity.as_mut().unwrap().cpu_millis = Some(1 << 40);
        }
    }
    let put = |cell: &mut Cell, records: Vec<Record>| {
        cell.load(cell.revision(), cell.time_ms(), records).unwrap()
    };
    put(cell, endless);
    let applied = omega_cell::apply(cell, command);
    put(cell, nodes);
    applied
}
