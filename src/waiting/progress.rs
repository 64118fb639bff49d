//! Shows how jobs are getting on: live bars on a terminal, and else a line at each step.

use std::{collections::BTreeMap, time::Duration};

use indicatif::{MultiProgress, ProgressBar, ProgressFinish, ProgressStyle};
use omega_proto::v1::{Job, JobType, State};
use omega_views::job::JobView;

use crate::output::{joined, note, printable, word};

/// More jobs than this share one bar, so that the display fits a small terminal.
const MAX_BARS: usize = 12;
const TICK: Duration = Duration::from_millis(100);

const BUSY: &str = "{spinner:.cyan} {prefix:.bold} {bar:24.cyan/dim} {wide_msg}";
const GOOD: &str = "✓ {prefix:.bold} {bar:24.green/dim} {wide_msg}";
const BAD: &str = "✗ {prefix:.bold} {bar:24.red/dim} {wide_msg}";

/// A job's state, its stage, whether it is healthy or held, and for a service why it is not healthy.
type Step = (State, usize, bool, bool, String);

/// It clears its bars when it is dropped.
pub(crate) struct Progress {
    screen: MultiProgress,
    bars: Vec<ProgressBar>,
    /// Without a terminal, the step that each job was last seen at.
    steps: BTreeMap<u64, Step>,
}

impl Progress {
    pub(crate) fn new() -> Self {
        Self { screen: MultiProgress::new(), bars: Vec::new(), steps: BTreeMap::new() }
    }

    /// What others must suspend while they write to the terminal.
    pub(crate) fn screen(&self) -> MultiProgress {
        self.screen.clone()
    }

    pub(super) fn show(&mut self, jobs: &BTreeMap<u64, Job>) {
        if self.screen.is_hidden() {
            jobs.values().for_each(|job| self.note_step(job));
        } else if jobs.len() > MAX_BARS {
            let settled = jobs.values().filter(|job| job.is_settled()).count();
            let bar = self.bar(0, BUSY, settled as u64, jobs.len() as u64);
            bar.set_prefix("jobs");
            bar.set_message(format!("{settled}/{} ended or healthy", jobs.len()));
        } else {
            let width = jobs.values().map(|job| job.name.len()).max().unwrap_or(0);
            for (row, job) in jobs.values().enumerate() {
                let (done, tasks) = job.fraction();
                let bar = self.bar(row, template(job), done.into(), tasks.into());
                bar.set_prefix(format!("{:width$}", job.name));
                bar.set_message(status(job));
            }
        }
    }

    fn note_step(&mut self, job: &Job) {
        let stage = if job.kind() == Some(JobType::Mapreduce) { job.stages.len() } else { 0 };
        let trouble = if job.is_endless() { job.reason.clone() } else { String::new() };
        let step = (job.state(), stage, job.healthy, job.held, trouble);
        if self.steps.insert(job.id, step.clone()) != Some(step) {
            note(format_args!("{}: {}", job.title(), status(job)));
        }
    }

    fn bar(&mut self, row: usize, template: &str, done: u64, all: u64) -> &ProgressBar {
        let style = ProgressStyle::with_template(template).expect("the templates are valid");
        let style = style.progress_chars("━╸─").tick_chars("⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏ ");
        if row == self.bars.len() {
            let bar = ProgressBar::new(1).with_style(style.clone());
            self.bars.push(self.screen.add(bar.with_finish(ProgressFinish::AndClear)));
            self.bars[row].enable_steady_tick(TICK);
        }
        let bar = &self.bars[row];
        bar.set_style(style);
        bar.set_length(all.max(1));
        bar.set_position(done);
        bar
    }
}

fn template(job: &Job) -> &'static str {
    match job.state() {
        State::Failed | State::Cancelled => BAD,
        _ if job.healthy || job.has_ended() => GOOD,
        _ if job.is_settled() => BAD,
        _ => BUSY,
    }
}

/// Spells `running, 120/500 done, 2 failed`.
fn status(job: &Job) -> String {
    let state = match (job.healthy, job.schedule()) {
        (true, Some(_)) => "scheduled".into(),
        (true, None) => "healthy".into(),
        (false, _) => word(job.state()),
    };
    let failed = match job.stages.last() {
        Some(stage) if stage.failed > 0 && !job.has_ended() => format!("{} failed", stage.failed),
        _ => String::new(),
    };
    let parts = [state, job.progress(), failed, printable(&job.remark())];
    joined(", ", parts.into_iter().filter(|part| !part.is_empty()))
}
