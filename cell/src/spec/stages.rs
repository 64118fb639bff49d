//! A job's stages, and what the tasks of each run. Agents see only the result: ordinary tasks.

use omega_proto::v1::{JobSpec, MapReduceSpec, Placement, TaskTemplate};

use super::Spec;

/// A service's task that stays up this long counts as healthy, so one that dies at once never does.
const READY_AFTER_MS: u64 = 1000;

impl Spec {
    /// The names of the job's stages, in order.
    pub fn stage_names(&self) -> &'static [&'static str] {
        if self.declared.mapreduce.is_some() {
            &["plan", "map", "reduce", "publish"]
        } else {
            &["main"]
        }
    }

    /// The name of one stage.
    pub fn stage_name(&self, stage: u32) -> &'static str {
        self.stage_names().get(stage as usize).copied().unwrap_or_default()
    }

    /// What the tasks of a stage run, without their peers and imported values.
    #[doc(hidden)]
    pub fn template(&self, stage: u32, task_count: u32) -> TaskTemplate {
        let mut task = self.declared.task.clone().unwrap_or_default();
        if let Some(work) = &self.declared.mapreduce {
            task.command = mapreduce_command(self.stage_name(stage), work);
        }
        TaskTemplate {
            job: self.name().into(),
            namespace: self.namespace().into(),
            task_count,
            task: Some(task),
            ready_after_ms: (!self.is_finite()).then_some(READY_AFTER_MS),
            peers: Vec::new(),
            stop_first: self.is_stop_first(),
            unix_user: self.unix_user.clone(),
            values: Vec::new(),
        }
    }

    /// For a MapReduce job, a batch job that removes its shuffle data.
    pub(crate) fn sweeper(&self) -> Option<JobSpec> {
        let mut task = self.declared.task.clone()?;
        task.command = mapreduce_command("sweep", self.declared.mapreduce.as_ref()?);
        task.command.push(format!("--job-id={}", self.job));
        task.workdir.clear();
        Some(JobSpec {
            name: format!("sweep-{}.omega", self.job),
            namespace: self.namespace().into(),
            scheduler: self.scheduler().into(),
            priority: self.declared.priority,
            task: Some(task),
            // The same kind of node, whatever else runs there by now.
            placement: Some(Placement {
                near: Vec::new(),
                avoid: Vec::new(),
                spread: Vec::new(),
                ..self.placement().clone()
            }),
            retries: 2,
            ..Default::default()
        })
    }
}

fn mapreduce_command(stage: &str, work: &MapReduceSpec) -> Vec<String> {
    let mut command = vec!["omega".into(), "mapreduce".into(), stage.into()];
    for (flag, values) in [
        ("input", &work.input),
        ("map", &work.map),
        ("reduce", &work.reduce),
        ("combine", &work.combine),
    ] {
        command.extend(values.iter().map(|value| format!("--{flag}={value}")));
    }
    command.push(format!("--split-size={}", work.split_size_bytes));
    command.push(format!("--reducers={}", work.reducers));
    command.push(format!("--output={}", work.output));
    command.extend(work.overwrite.then(|| "--overwrite".into()));
    command
}
