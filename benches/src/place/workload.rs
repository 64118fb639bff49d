//! The nodes and the jobs of `omega bench place`.

use omega_proto::v1::{JobSpec, JobType, NodeSpec, Operator, Placement, Requirement, Spread};
use rand::{Rng, seq::IndexedRandom};

use super::Settings;
use crate::{jobs, nodes::standard_node};

const ZONES: [&str; 3] = ["a", "b", "c"];
/// Milli-CPUs and MiB of a mixed workload's tasks. At their mean, 10,000 of them take half of the
/// CPUs that 5,000 nodes have left when they are 95% full.
const MIXED_SIZES: [(u64, u64); 6] =
    [(100, 500), (100, 2048), (250, 256), (250, 1024), (500, 2048), (1000, 2048)];

impl Settings {
    pub(super) fn node(&self, number: u32) -> NodeSpec {
        let mut node = standard_node(number);
        if self.mixed {
            let disk = if number.is_multiple_of(2) { "ssd" } else { "hdd" };
            node.labels.insert("zone".into(), ZONES[number as usize % ZONES.len()].into());
            node.labels.insert("disk".into(), disk.into());
        }
        node
    }

    pub(super) fn job(&self, number: u32, rng: &mut impl Rng) -> JobSpec {
        let size = MIXED_SIZES.choose(rng).filter(|_| self.mixed);
        let needs =
            size.map_or_else(jobs::standard_task, |&(cpu, mib)| jobs::resources(cpu, mib << 20));
        let job = jobs::sleeper(format!("job-{number}"), self.tasks_per_job, needs, None);
        JobSpec { placement: self.mixed.then(|| self.rules(rng)), ..typed(job, number) }
    }

    fn rules(&self, rng: &mut impl Rng) -> Placement {
        let on = |label: &str, value: &str| Placement {
            selector: vec![Requirement {
                label: label.into(),
                operator: Operator::In.into(),
                values: vec![value.into()],
            }],
            ..Default::default()
        };
        let over_zones = Spread { label: "zone".into(), max_skew: 1, soft: true };
        match rng.random_range(0..5) {
            0 => on("zone", ZONES[rng.random_range(0..ZONES.len())]),
            1 => on("disk", "ssd"),
            2 => Placement { spread: vec![over_zones], ..Default::default() },
            3 => Placement {
                max_per_node: (4 * self.tasks_per_job).div_ceil(self.nodes),
                ..Default::default()
            },
            _ => Placement::default(),
        }
    }
}

/// A job that is too large for any node. No two are of one size, so none answers for another.
pub(super) fn unfit_job(number: u32) -> JobSpec {
    let cpu_millis = standard_node(0).capacity.unwrap_or_default().cpu_millis() + u64::from(number);
    let needs = jobs::resources(cpu_millis, 500 << 20);
    typed(jobs::sleeper(format!("unfit-{number}"), 1, needs, None), number)
}

/// Every other job is a service.
fn typed(job: JobSpec, number: u32) -> JobSpec {
    let kind = if number.is_multiple_of(2) { JobType::Batch } else { JobType::Service };
    JobSpec { r#type: kind.into(), ..job }
}
