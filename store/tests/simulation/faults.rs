//! What goes wrong with members, their disks and the links between them.

use rand::seq::IndexedRandom;

use crate::{network::Event, world::World};

const LONGEST_MS: u64 = 4000;

impl World {
    pub(crate) fn strike(&mut self) {
        let members: Vec<_> = self.hosts.keys().copied().collect();
        let leader = self
            .hosts
            .iter()
            .find(|&(&id, host)| host.standing.leader == Some(id))
            .map(|(&id, _)| id);
        let Some(&anyone) = members.choose(&mut self.net.random) else { return };
        let victim = leader.filter(|_| self.net.chance(0.5)).unwrap_or(anyone);
        match self.net.below(12) {
            0 => self.crash(victim),
            1 | 2 => {
                self.disks[&victim].0.borrow_mut().fails_in_next_write = Some(self.net.chance(0.5))
            }
            3 if self.net.chance(0.5) => members.into_iter().for_each(|member| self.crash(member)),
            4 => {
                _ = self
                    .paused_until_ms
                    .insert(victim, self.net.now_ms + self.net.below(LONGEST_MS))
            }
            5 => self.net.cut.extend(
                members
                    .iter()
                    .filter(|&&other| other != victim)
                    .flat_map(|&other| [(victim, other), (other, victim)]),
            ),
            6 => {
                // Links fail one by one, and in one direction.
                let links =
                    members.iter().flat_map(|&from| members.iter().map(move |&to| (from, to)));
                self.net.cut =
                    links.filter(|(from, to)| from != to && self.net.chance(0.3)).collect();
            }
            7 => self.disks[&victim].0.borrow_mut().full = true,
            8 => self.hosts.get_mut(&victim).unwrap().hand_over(anyone),
            _ => self.heal(),
        }
    }

    pub(crate) fn heal(&mut self) {
        self.net.cut.clear();
        for disk in self.disks.values() {
            let mut platter = disk.0.borrow_mut();
            (platter.full, platter.fails_in_next_write) = (false, None);
        }
    }

    pub(crate) fn crash(&mut self, member: u64) {
        self.hosts.remove(&member);
        self.paused_until_ms.remove(&member);
        self.disks[&member].lose_power();
        let longest_ms = if self.net.chance(0.5) { LONGEST_MS } else { 100 };
        let down_ms = self.net.below(longest_ms);
        self.net.after(down_ms, Event::Restart(member));
    }
}
