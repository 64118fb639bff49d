//! The folder that a sweep writes to. It never holds the results of two.

use std::{
    fs, io,
    path::{Path, PathBuf},
};

use super::{figures::Figure, tables::Tables};
use crate::Error;

const REPORT: &str = "report.html";
const RESULTS: &str = "results.csv";
const SUMMARY: &str = "summary.csv";
const FAILURES: &str = "failures.csv";
const PLOT_PREFIX: &str = "plot-";

pub(super) struct Folder(PathBuf);

impl Folder {
    /// Makes sure, before anything is run, that the results will have somewhere to go.
    pub(super) fn claim(path: PathBuf, force: bool) -> Result<Self, Error> {
        let folder = Self(path);
        fs::create_dir_all(&folder.0).map_err(unwritable(&folder.0))?;
        if !force && !folder.earlier_results()?.is_empty() {
            return Err(Error::Invalid(format!(
                "{} already holds results; name another folder in --out, or replace them with \
                 --force",
                folder.0.display()
            )));
        }
        let probe = folder.0.join(format!(".probe-{}", std::process::id()));
        fs::write(&probe, "")
            .and_then(|()| fs::remove_file(&probe))
            .map_err(unwritable(&folder.0))?;
        Ok(folder)
    }

    /// Replaces any earlier results, and leaves other files alone.
    pub(super) fn fill(
        &self,
        report: String,
        tables: Tables,
        figures: &[Figure],
    ) -> Result<Vec<PathBuf>, Error> {
        for path in self.earlier_results()? {
            fs::remove_file(&path).map_err(unwritable(&path))?;
        }
        let mut files =
            vec![(REPORT, report), (RESULTS, tables.results), (SUMMARY, tables.summary)];
        files.extend(tables.failures.map(|failures| (FAILURES, failures)));
        let files = files.iter().map(|(name, text)| (name.to_string(), text));
        let plots = figures.iter().map(|it| (format!("{PLOT_PREFIX}{}.svg", it.name), &it.svg));
        let write = |(name, text)| {
            let path = self.0.join(name);
            fs::write(&path, text).map_err(unwritable(&path))?;
            Ok(path)
        };
        files.chain(plots).map(write).collect()
    }

    fn earlier_results(&self) -> Result<Vec<PathBuf>, Error> {
        let list = || fs::read_dir(&self.0)?.collect::<io::Result<Vec<_>>>();
        let is_ours = |name: &str| {
            [REPORT, RESULTS, SUMMARY, FAILURES].contains(&name)
                || (name.starts_with(PLOT_PREFIX) && name.ends_with(".svg"))
        };
        let entries = list().map_err(unwritable(&self.0))?.into_iter();
        let ours = entries.filter(|entry| entry.file_name().to_str().is_some_and(is_ours));
        Ok(ours.map(|entry| entry.path()).collect())
    }
}

fn unwritable(path: &Path) -> impl FnOnce(io::Error) -> Error + use<> {
    let path = path.to_owned();
    |cause| Error::Write { path, cause }
}
