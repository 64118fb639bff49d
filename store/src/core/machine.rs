//! Applies committed entries to the cell, and keeps its history.

use omega_cell::{Applied, Cell, NodeId, RULES_VERSION};
use omega_proto::{
    internal::{Command, command::Action, outcome::Kind},
    v1::{Change, Error, record},
};
use prost::Message;
use raft::eraftpb::{Entry, EntryType};

use super::{Halt, History, Point, Step, conflicts::ConflictLog, log::weight};

/// A large cell waits for at most this many times the usual log before a snapshot, which bounds the
/// log in memory and the work of a restart.
const MAX_SNAPSHOT_DELAY: usize = 16;

/// How much of the past a member keeps.
#[derive(Clone, Copy, Debug)]
pub struct Budgets {
    /// The encoded changes in the history.
    pub history_bytes: usize,
    /// The log that gathers before a snapshot is taken. A large cell waits for more, so that
    /// snapshots cost no more than the writes between them.
    pub snapshot_after_bytes: usize,
    /// The log that is kept in memory behind a snapshot, for members that lag.
    pub kept_log_bytes: usize,
}

impl Default for Budgets {
    fn default() -> Self {
        Self { history_bytes: 32 << 20, snapshot_after_bytes: 16 << 20, kept_log_bytes: 8 << 20 }
    }
}

/// The cell after the entries up to a point.
#[derive(Clone, Debug, Default)]
pub struct State {
    /// The last entry that was applied.
    pub point: Point,
    /// The cell.
    pub cell: Cell,
}

/// What readers are given: a state, and the history that leads up to it.
#[derive(Clone)]
pub struct View {
    /// The state.
    pub state: State,
    /// Its history.
    pub history: History,
    pub(crate) conflicts: ConflictLog,
}

/// What the entries since the last [`Machine::progress`] call for, beyond their answers.
#[derive(Default)]
pub struct Progress {
    /// Nodes whose agents may have something new to learn.
    pub nodes: Vec<NodeId>,
    /// Whether open streams must check again that they may go on.
    pub access_changed: bool,
    /// The state at the latest audit mark, to take a digest of.
    pub to_audit: Option<State>,
    /// A state to save as the snapshot.
    pub to_save: Option<State>,
}

/// The replicated state machine.
pub struct Machine {
    view: View,
    budgets: Budgets,
    rules: fn(&mut Cell, &Command) -> Applied,
    unsaved_bytes: usize,
    progress: Progress,
}

impl Machine {
    /// Starts from a snapshot.
    pub fn new(state: State, budgets: Budgets) -> Result<Self, Halt> {
        check_rules(&state.cell)?;
        let conflicts = ConflictLog::new(state.cell.time_ms());
        let view = View { history: History::new(state.cell.clone()), conflicts, state };
        Ok(Self {
            view,
            budgets,
            rules: omega_cell::apply,
            unsaved_bytes: 0,
            progress: Progress::default(),
        })
    }

    /// Replaces `apply`, so that a test can show that a faulty one is caught.
    #[must_use]
    pub fn with_rules(self, rules: fn(&mut Cell, &Command) -> Applied) -> Self {
        Self { rules, ..self }
    }

    /// The latest state and its history.
    pub fn view(&self) -> &View {
        &self.view
    }

    /// Jumps to a snapshot from the leader. The history starts again there.
    pub fn install(&mut self, state: State) -> Result<(), Halt> {
        *self = Self::new(state, self.budgets)?.with_rules(self.rules);
        self.progress.access_changed = true;
        Ok(())
    }

    /// Applies the next entry, and gives its answer if it holds a command.
    pub fn apply(&mut self, entry: &Entry) -> Result<Option<Result<Kind, Error>>, Halt> {
        let state = &mut self.view.state;
        if entry.index != state.point.index + 1 {
            return Err(Halt::Unsound(format!(
                "it was given entry {} after entry {}",
                entry.index, state.point.index
            )));
        }
        state.point = Point { index: entry.index, term: entry.term };
        self.unsaved_bytes += weight(entry);
        let encoded =
            if entry.entry_type == EntryType::EntryNormal { &entry.data } else { &entry.context };
        // An empty entry opens each term, and the leader adds more as audit marks.
        if encoded.is_empty() {
            self.progress.to_audit = Some(state.clone());
            return Ok(None);
        }
        // Decoding from a slice copies, so that nothing in the cell keeps the entry alive.
        let command = Command::decode(&encoded[..])
            .map_err(|error| Halt::Unsound(format!("entry {}: {error}", entry.index)))?;
        let Applied { outcome, change } = (self.rules)(&mut state.cell, &command);
        check_rules(&state.cell)?;
        if let Some(change) = change {
            if let (Some(Action::Commit(request)), Ok(Kind::Committed(response))) =
                (&command.action, &outcome)
            {
                let View { state, history, conflicts } = &self.view;
                conflicts.note_commit((request, response), &state.cell, history);
            }
            self.record(command, &change);
        }
        Ok(Some(outcome))
    }

    fn record(&mut self, command: Command, change: &Change) {
        self.progress.nodes.extend(change.puts.iter().filter_map(|record| match &record.kind {
            Some(record::Kind::Attempt(attempt)) => Some(NodeId(attempt.node_id)),
            Some(record::Kind::Node(node)) => Some(NodeId(node.id)),
            _ => None,
        }));
        self.progress.access_changed |=
            matches!(command.action, Some(Action::RevokeToken(_) | Action::Resume(_)));
        let routine = match command.action {
            Some(Action::Commit(_)) => Some("committed"),
            Some(Action::Report(_)) => Some("reported"),
            Some(Action::Control(_)) => Some("controlled"),
            _ => None,
        };
        let (revision, time_ms, change) =
            (change.revision, change.time_ms, change.encode_to_vec().into());
        let step = Step { revision, time_ms, actor: command.actor, routine, change };
        self.view.history.push(step, &self.view.state.cell, self.budgets.history_bytes);
    }

    /// Takes what the entries so far call for. `snapshot_bytes` is the size of the last snapshot.
    pub fn progress(&mut self, snapshot_bytes: usize) -> Progress {
        let threshold = self.budgets.snapshot_after_bytes;
        if self.unsaved_bytes >= snapshot_bytes.clamp(threshold, MAX_SNAPSHOT_DELAY * threshold) {
            (self.unsaved_bytes, self.progress.to_save) = (0, Some(self.view.state.clone()));
        }
        std::mem::take(&mut self.progress)
    }
}

fn check_rules(cell: &Cell) -> Result<(), Halt> {
    let version = cell.info().rules_version;
    if version > RULES_VERSION { Err(Halt::Rules(version)) } else { Ok(()) }
}
