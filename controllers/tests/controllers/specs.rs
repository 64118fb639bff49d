//! Short ways to write jobs and nodes.

use omega_proto::v1::*;

/// A node with room for four tasks.
pub(crate) fn node(number: u32) -> NodeSpec {
    let capacity =
        Resources { cpu_millis: Some(400), memory_bytes: Some(1 << 30), ..Default::default() };
    NodeSpec { name: format!("n{number}"), capacity: Some(capacity), ..Default::default() }
}

fn job(name: &str, kind: JobType) -> JobSpec {
    JobSpec {
        name: name.into(),
        r#type: kind.into(),
        scheduler: "any".into(),
        ..Default::default()
    }
}

/// The same job with another command.
pub(crate) fn release(job: JobSpec, program: &str) -> JobSpec {
    JobSpec { task: Some(TaskSpec { command: vec![program.into()], ..Default::default() }), ..job }
}

pub(crate) fn batch(name: &str, tasks: u32) -> JobSpec {
    JobSpec { tasks: Some(tasks), ..release(job(name, JobType::Batch), "v1") }
}

pub(crate) fn service(name: &str, tasks: u32) -> JobSpec {
    JobSpec { tasks: Some(tasks), ..release(job(name, JobType::Service), "v1") }
}

pub(crate) fn system(name: &str) -> JobSpec {
    release(job(name, JobType::System), "v1")
}

pub(crate) fn mapreduce(name: &str, reducers: u32) -> JobSpec {
    let work = MapReduceSpec {
        input: vec!["/in".into()],
        map: vec!["cat".into()],
        reduce: vec!["cat".into()],
        output: "/out".into(),
        reducers,
        ..Default::default()
    };
    JobSpec { mapreduce: Some(work), ..job(name, JobType::Mapreduce) }
}

pub(crate) fn after(dependency: &str, job: JobSpec) -> JobSpec {
    JobSpec { after: vec![dependency.into()], ..job }
}

pub(crate) fn tasks(count: u32) -> Option<Portion> {
    Some(Portion { of: Some(portion::Of::Tasks(count)) })
}

/// The same job with its `max_surge` and `max_unavailable`.
pub(crate) fn paced(job: JobSpec, surge: u32, unavailable: u32) -> JobSpec {
    let (max_surge, max_unavailable) = (tasks(surge), tasks(unavailable));
    JobSpec { rollout: Some(Rollout { max_surge, max_unavailable, ..Default::default() }), ..job }
}

pub(crate) fn without_rollback(mut job: JobSpec) -> JobSpec {
    job.rollout.get_or_insert_default().auto_rollback = Some(false);
    job
}

pub(crate) fn budgeted(job: JobSpec, budget: u32) -> JobSpec {
    JobSpec { disruption_budget: tasks(budget), ..job }
}

pub(crate) fn stop_first(job: JobSpec) -> JobSpec {
    JobSpec { on_cut_off: CutOff::StopFirst.into(), ..job }
}
