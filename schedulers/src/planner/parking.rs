//! Keeps the jobs that cannot start out of the way, until something changes that could help them.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use omega_cell::{Cell, Job, JobId};

use super::{
    line::{Line, Rank},
    lot::{Class, Lot, Place, Prospect},
    news::{News, Topic},
};
use crate::room::{Amounts, Room};

/// Where a job is parked, and what else it waits for.
type Ticket = (Option<Arc<Class>>, Vec<Topic>, Place);

#[derive(Default)]
pub(super) struct Parking {
    lots: BTreeMap<Arc<Class>, Lot>,
    parked: BTreeMap<JobId, Ticket>,
    followers: BTreeSet<(Topic, JobId)>,
    /// The cursor of each lot that has hope. Only these jobs are tested, one after another, so
    /// room for one task costs the same however many jobs wait for it.
    cursors: Line,
}

impl Parking {
    pub(super) fn is_empty(&self) -> bool {
        self.parked.is_empty()
    }

    pub(super) fn park(&mut self, cell: &Cell, job: &Job, order: u64) {
        let place = (order, job.id());
        let class = Class::of(cell, job).map(|class| {
            let shared = self.lots.get_key_value(&class).map(|(shared, _)| shared.clone());
            shared.unwrap_or_else(|| Arc::new(class))
        });
        if let Some(class) = class.clone() {
            let lot = self.lots.entry(class).or_insert_with(|| Lot::new(cell, job.clone()));
            lot.jobs.insert(place);
        }
        let topics = Topic::all_of(job.spec());
        self.followers.extend(topics.iter().map(|topic| (topic.clone(), job.id())));
        self.parked.insert(job.id(), (class, topics, place));
    }

    pub(super) fn remove(&mut self, job: JobId) {
        let Some((class, topics, place)) = self.parked.remove(&job) else { return };
        topics.into_iter().for_each(|topic| _ = self.followers.remove(&(topic, job)));
        let Some((lot, class)) = class.and_then(|it| Some((self.lots.get_mut(&it)?, it))) else {
            return;
        };
        lot.jobs.remove(&place);
        if lot.cursor == Some(place) {
            let next = lot.jobs.range(place..).next().copied();
            move_cursor(&mut self.cursors, &class, lot, next);
        }
        if lot.jobs.is_empty() {
            self.lots.remove(&class);
        }
    }

    pub(super) fn followers(&self, topic: &Topic) -> impl Iterator<Item = JobId> {
        let keys = (topic.clone(), JobId(0))..=(topic.clone(), JobId(u64::MAX));
        self.followers.range(keys).map(|&(_, job)| job)
    }

    /// Gives hope to the lots that the news could help.
    pub(super) fn stir(&mut self, news: &News, room: &mut Room, cell: &Cell) {
        if news.nodes.is_empty() && !news.quotas_changed {
            return;
        }
        let nodes: Vec<_> = news.nodes.iter().filter_map(|&id| cell.node(id)).collect();
        let nodes_changed = news.topics.contains(&Topic::Nodes);
        let (mut priority, mut reach, mut most) = (None, Vec::new(), Amounts::default());
        for (class, lot) in &mut self.lots {
            if nodes_changed && lot.is_hopeless {
                lot.check_selector(cell);
            }
            let has_hope = if class.lacks_quota {
                news.quotas_changed || news.namespaces.contains(class.namespace.as_str())
            } else {
                if priority.replace(class.priority) != Some(class.priority) {
                    let Reverse(priority) = class.priority;
                    reach = nodes.iter().map(|it| room.within_reach(cell, it, priority)).collect();
                    most = reach.iter().fold(Amounts::default(), |a, &b| a.zip(b, u64::max));
                }
                let needs = Amounts::of(&class.needs);
                let could_fit = !lot.is_hopeless && most.covers(needs);
                if could_fit {
                    let roomy = nodes.iter().zip(&reach).filter(|(_, room)| room.covers(needs));
                    lot.hopes.extend(roomy.map(|(node, _)| node.id()));
                }
                could_fit && !lot.hopes.is_empty()
            };
            if has_hope {
                let first = lot.jobs.first().copied();
                move_cursor(&mut self.cursors, class, lot, first);
            }
        }
    }

    /// The first job in line to be tested.
    pub(super) fn first(&self, namespace: Option<&str>) -> Option<Rank> {
        self.cursors.first(namespace)
    }

    /// Whether a job is parked, and no test is coming that could bring it back.
    pub(super) fn is_at_rest(&self, job: JobId) -> bool {
        self.parked.get(&job).is_some_and(|(class, ..)| {
            class.as_ref().and_then(|it| self.lots.get(it)).is_none_or(|lot| lot.cursor.is_none())
        })
    }

    /// Answers whether that job is worth a look. If not, another is first in line.
    pub(super) fn test(&mut self, id: JobId, room: &mut Room, cell: &Cell) -> bool {
        let Some((Some(class), _, place)) = self.parked.get(&id) else { return true };
        let (Some(lot), Some(job)) = (self.lots.get_mut(class), cell.job(id)) else { return true };
        let next = match lot.prospect(class, job, room, cell) {
            Prospect::Good => return true,
            Prospect::NotForThisJob => lot.jobs.range(place..).nth(1).copied(),
            Prospect::NotForThisClass => None,
        };
        move_cursor(&mut self.cursors, class, lot, next);
        false
    }
}

fn move_cursor(cursors: &mut Line, class: &Class, lot: &mut Lot, to: Option<Place>) {
    if let Some((order, old)) = std::mem::replace(&mut lot.cursor, to) {
        cursors.remove(&(class.priority, order, old));
    }
    match to {
        Some((order, job)) => cursors.insert((class.priority, order, job), &class.namespace),
        None => lot.hopes.clear(),
    }
}
