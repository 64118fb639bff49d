//! What a run starts from: the jobs, and perhaps the backup of a live cell.

use std::{borrow::Cow, fs::File, io::BufReader, path::Path};

use omega_cell::{Cell, RULES_VERSION, Resources, frames::BadFile};
use omega_jobfile::{Declarations, Source};

use crate::{
    Error, Settings,
    workload::{self, Amounts, Format, Note, Preset, Recipe, Workload},
};

/// What a run starts from. The default has no jobs.
#[derive(Clone, Debug, Default)]
pub struct Input {
    pub(crate) workload: Option<Workload>,
    pub(crate) preset: Option<Preset>,
    pub(crate) job_files: Option<Declarations>,
    pub(crate) backup: Option<Cell>,
}

impl From<Workload> for Input {
    fn from(workload: Workload) -> Self {
        Self { workload: Some(workload), ..Self::default() }
    }
}

impl Input {
    /// Reads files as [`workload::read()`] does. Those that end in `.yaml`, `.yml` or `.json` are job
    /// files, which are applied as the run starts.
    pub fn read(paths: &[impl AsRef<Path>]) -> Result<Self, Error> {
        let is_job_file = |path: &&Path| {
            let extension = path.extension().unwrap_or_default();
            ["yaml", "yml", "json"].iter().any(|it| extension.eq_ignore_ascii_case(it))
        };
        let (job_files, others): (Vec<&Path>, Vec<_>) =
            paths.iter().map(AsRef::as_ref).partition(is_job_file);
        let mut input = Self::default();
        if !job_files.is_empty() {
            let sources = job_files.into_iter().map(Source::path);
            input.job_files = Some(omega_jobfile::read(sources).map_err(Error::invalid)?);
        }
        if !others.is_empty() {
            input.workload = Some(workload::read(&others)?);
        }
        Ok(input)
    }

    /// Jobs that are generated anew for each seed, to suit the nodes and the horizon.
    pub fn preset(preset: Preset) -> Self {
        Self { preset: Some(preset), ..Self::default() }
    }

    /// The same jobs, added to the cell that `omega backup` saved in a file.
    pub fn starting_from(self, backup: &Path) -> Result<Self, Error> {
        let unreadable = |cause| Error::Read { path: backup.into(), cause };
        let refuse = |why: &str| Error::Invalid(format!("{} {why}", backup.display()));
        let file = BufReader::new(File::open(backup).map_err(unreadable)?);
        match Cell::decode_file(file) {
            Ok((_, cell)) if cell.info().rules_version <= RULES_VERSION => {
                Ok(Self { backup: Some(cell), ..self })
            }
            Ok(_) | Err(BadFile::TooNew(_)) => {
                Err(refuse("is from a later release of omega; simulate it with that"))
            }
            Err(BadFile::Unreadable(cause)) => Err(unreadable(cause)),
            Err(BadFile::Damaged(problem)) => {
                Err(refuse(&format!("is not a whole backup: {problem}; `omega backup` makes one")))
            }
        }
    }

    /// What the readers skipped or repaired.
    pub fn notes(&self) -> &[Note] {
        self.workload.as_ref().map_or(&[], |workload| &workload.notes)
    }

    /// Whether it asks about real jobs, of a backup or a job file.
    pub(crate) fn is_what_if(&self) -> bool {
        self.backup.is_some() || self.job_files.is_some()
    }

    /// What the first of its own nodes has.
    pub(crate) fn first_node(&self) -> Option<Resources> {
        let saved = self.backup.as_ref().and_then(|cell| cell.nodes().next());
        let listed = || Some(self.workload.as_ref()?.nodes.first()?.capacity.into());
        saved.map(|node| node.capacity().clone()).or_else(listed)
    }

    /// One seed's workload, under settings that are in force.
    pub(crate) fn workload(
        &self,
        settings: &Settings,
        seed: u64,
    ) -> Result<Cow<'_, Workload>, Error> {
        let (Some(preset), Some(node)) = (self.preset, &settings.node_resources) else {
            let empty = || Cow::Owned(Workload::new(Format::JobList, Vec::new()));
            return Ok(self.workload.as_ref().map_or_else(empty, Cow::Borrowed));
        };
        let Resources { cpu_millis, memory_bytes, gpu_millis, .. } = node.0;
        let saved_nodes = self.backup.as_ref().map_or(0, |cell| cell.nodes().len() as u32);
        let recipe = Recipe {
            preset,
            nodes: settings.nodes.unwrap_or(saved_nodes),
            node: Amounts { cpu_millis, memory_bytes, gpu_millis },
            // The load squeezes these arrivals into the horizon.
            horizon_us: (settings.horizon.unwrap_or_default().micros() as f64 * settings.load)
                as u64,
            seed,
        };
        workload::generate(&recipe).map(Cow::Owned)
    }
}
