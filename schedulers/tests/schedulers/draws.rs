//! Drawing nodes at random.

use std::collections::BTreeMap;

use omega_schedulers::{Draft, Round, Scheduler, kit::TestCell};

const DRAWS: u32 = 1500;

/// Tells, as its reason for waiting, whether it drew each node about as often.
struct Drawing;

impl Scheduler for Drawing {
    fn schedule(&mut self, round: &mut Round, draft: &mut Draft) {
        while let Some(job) = round.next_job(draft) {
            let mut times = BTreeMap::<_, u32>::new();
            (0..DRAWS).for_each(|_| *times.entry(draft.draw_nodes(&job, 1)).or_default() += 1);
            let is_even = times.values().all(|times| times.abs_diff(DRAWS / 3) < 75);
            let all = draft.draw_nodes(&job, 5).len();
            draft.wait(job.id(), format!("{} of {all} nodes, evenly: {is_even}", times.len()));
        }
    }
}

#[test]
fn the_few_nodes_that_fit_are_drawn_evenly_whatever_their_room() {
    let mut cell = TestCell::new();
    cell.add_nodes(200, "cpu=1,memory=1Gi", "");
    ["cpu=2", "cpu=8", "cpu=64"]
        .iter()
        .for_each(|it| cell.add_nodes(1, &format!("{it},memory=1Gi"), ""));
    cell.start("drawing", Drawing);
    cell.submit("large", "scheduler: drawing, resources: {cpu: 2}");
    cell.settle();
    assert_eq!(cell.reason("large").unwrap(), "3 of 3 nodes, evenly: true");
}
