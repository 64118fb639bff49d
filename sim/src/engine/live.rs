//! A live cell's queueing: each planner keeps its own queue and timers, and plans whole rounds.

use std::time::Instant;

use super::{
    Engine,
    desks::{Decision, Desk},
    instance::Instance,
};

impl Engine<'_> {
    /// Each idle instance plans, if its mirror has changed or its alarm has come.
    pub(super) fn begin_rounds(&mut self) {
        for desk in 0..self.desks.len() {
            let Some((team, instance)) = self.idle_instance(&self.desks[desk]) else { continue };
            let is_due = instance.planner.wake_at_ms().is_some_and(|it| it <= self.world.now_ms());
            if is_due || instance.planned_at != self.mirror.cell().revision() {
                self.begin_round(desk, team);
            }
        }
    }

    pub(super) fn next_alarm_us(&self) -> Option<u64> {
        let idle = self.desks.iter().filter_map(|desk| self.idle_instance(desk));
        let at_ms = idle.filter_map(|(_, instance)| instance.planner.wake_at_ms()).min()?;
        self.settings.is_live().then(|| self.world.micros_at(at_ms))
    }

    /// A scheduler with no jobs is left alone. It catches up when it has one.
    fn idle_instance<'d>(&self, desk: &'d Desk) -> Option<(usize, &'d Instance)> {
        let (&team, instance) = desk.instances.first_key_value()?;
        (desk.decision.is_none() && self.teams[team].jobs > 0).then_some((team, instance))
    }

    /// A round takes time for the jobs that get claims. A look that leads to none is free.
    fn begin_round(&mut self, desk: usize, team: usize) {
        let Some(instance) = self.desks[desk].instances.get_mut(&team) else { return };
        let (cell, began_us, planning) = (self.mirror.cell(), self.world.now_us, Instant::now());
        let plan = instance.plan(cell, self.world.now_ms());
        let jobs = instance.planner.handed_out().to_vec();
        let Some(transactions) = &plan else { return self.note_decided(&jobs, began_us) };

        let claims = || transactions.iter().map(|it| it.claims.len() as u64).filter(|&it| it > 0);
        let takes_us = self.decision_us(team, claims().count() as u64, claims().sum(), planning);
        self.begin_decision(desk, Decision { team, jobs, began_us, plan }, takes_us);
    }
}
