//! A job in a temporary folder, and a stand-in for the cell that runs its tasks.

#![expect(clippy::unwrap_used, reason = "a failure here should fail the test")]

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};

use flate2::Compression;
use flate2::write::GzEncoder;
use omega_mapreduce::{Attempt, Error, Job, JobRun, S3Access, Stage};
use tempfile::TempDir;

pub(crate) struct Fixture {
    pub(crate) job: Job,
    pub(crate) job_id: u64,
    pub(crate) s3: S3Access,
    pub(crate) sort_budget_bytes: u32,
    folder: TempDir,
    scratch: TempDir,
    attempts: AtomicU64,
}

impl Fixture {
    /// A job that sorts the files in `in` into `out`.
    pub(crate) fn new() -> Self {
        let folder = TempDir::new().unwrap();
        let job = Job {
            input: vec![folder.path().join("in").display().to_string()],
            map: vec!["cat".into()],
            combine: Vec::new(),
            reduce: vec!["cat".into()],
            split_size_bytes: 64 << 20,
            reducers: 1,
            output: folder.path().join("out").display().to_string(),
            overwrite: false,
        };
        let scratch = TempDir::new().unwrap();
        Self {
            job,
            job_id: 1,
            s3: S3Access::default(),
            sort_budget_bytes: 32 << 20,
            folder,
            scratch,
            attempts: 0.into(),
        }
    }

    pub(crate) fn with_input(text: impl AsRef<[u8]>) -> Self {
        let fixture = Self::new();
        fixture.write("in/text", text);
        fixture
    }

    pub(crate) fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.folder.path().join(name)
    }

    pub(crate) fn write(&self, name: impl AsRef<Path>, text: impl AsRef<[u8]>) {
        let path = self.path(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }

    pub(crate) fn set_input(&mut self, patterns: &[&str]) {
        self.job.input =
            patterns.iter().map(|name| self.path(name).display().to_string()).collect();
    }

    pub(crate) fn set_output(&mut self, name: &str) {
        self.job.output = self.path(name).display().to_string();
    }

    fn job_run(&self) -> JobRun {
        JobRun { cell: "c0ffee".into(), job_id: self.job_id, s3: self.s3.clone() }
    }

    pub(crate) fn attempt(&self, task_index: u32) -> Attempt {
        Attempt {
            run: self.job_run(),
            task_index,
            number: self.attempts.fetch_add(1, Ordering::Relaxed),
            scratch: self.scratch.path().into(),
            result_file: self.scratch.path().join("result"),
            sort_budget_bytes: self.sort_budget_bytes,
        }
    }

    pub(crate) fn task(&self, stage: Stage, index: u32) -> Result<(), Error> {
        omega_mapreduce::run(&self.job, stage, &self.attempt(index))
    }

    pub(crate) fn task_count(&self, stage: Stage) -> u32 {
        match stage {
            Stage::Plan | Stage::Publish => 1,
            Stage::Map => fs::read_to_string(self.attempt(0).result_file).unwrap().parse().unwrap(),
            Stage::Reduce => self.job.reducers,
        }
    }

    pub(crate) fn stages(&self, stages: &[Stage]) -> Result<(), Error> {
        stages.iter().try_for_each(|&stage| {
            (0..self.task_count(stage)).try_for_each(|index| self.task(stage, index))
        })
    }

    pub(crate) fn run(&self) -> Result<(), Error> {
        self.stages(&STAGES)
    }

    pub(crate) fn sweep(&self) -> Result<(), Error> {
        omega_mapreduce::sweep(&self.job, &self.job_run())
    }

    pub(crate) fn list(&self, folder: impl AsRef<Path>) -> Vec<String> {
        let entries = fs::read_dir(self.path(folder)).unwrap();
        let mut names: Vec<_> =
            entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
        names.sort();
        names
    }

    pub(crate) fn parts(&self) -> Vec<Vec<u8>> {
        let output = Path::new(&self.job.output);
        self.list(output).iter().map(|part| fs::read(output.join(part)).unwrap()).collect()
    }

    pub(crate) fn output(&self) -> String {
        String::from_utf8(self.parts().concat()).unwrap()
    }
}

pub(crate) const STAGES: [Stage; 4] = [Stage::Plan, Stage::Map, Stage::Reduce, Stage::Publish];

pub(crate) fn sh(script: &str) -> Vec<String> {
    vec!["sh".into(), "-c".into(), script.into()]
}

pub(crate) fn gzip(text: impl AsRef<[u8]>) -> Vec<u8> {
    let mut packed = GzEncoder::new(Vec::new(), Compression::fast());
    packed.write_all(text.as_ref()).unwrap();
    packed.finish().unwrap()
}
