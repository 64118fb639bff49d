//! Finds the files that a pattern names on a file system.

use std::fs;
use std::io;
use std::path::Path;

use walkdir::{DirEntry, WalkDir};

use super::InputFile;
use super::wildcard::Wildcard;
use crate::Error;
use crate::error::Context;

pub(super) fn find(pattern: &str) -> Result<Vec<InputFile>, Error> {
    let steps: Vec<_> = pattern.split('/').filter(|step| !step.is_empty()).collect();
    let mut search = Search { pattern, found: Vec::new() };
    search.follow(Path::new("/"), &steps)?;
    Ok(search.found)
}

struct Search<'a> {
    pattern: &'a str,
    found: Vec<InputFile>,
}

impl Search<'_> {
    fn follow(&mut self, path: &Path, steps: &[&str]) -> Result<(), Error> {
        match steps {
            [] => self.take_files(path),
            _ if !path.is_dir() => Ok(()),
            ["**"] => self.take_files(path),
            ["**", rest @ ..] => walk(path).try_for_each(|entry| match entry {
                Ok(entry) => self.follow(entry.path(), rest),
                // A dangling link hides no folder.
                Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
                Err(error) => Err(error).cannot(|| listing(path)),
            }),
            // A name that exists stands for itself, so a job can live in a folder like `[old]`.
            [name, rest @ ..] if path.join(name).symlink_metadata().is_ok() => {
                self.follow(&path.join(name), rest)
            }
            [wildcard, rest @ ..] if Wildcard::is_in(wildcard) => {
                self.follow_matches(path, wildcard, rest)
            }
            [name, ..] => path.join(name).try_exists().map(drop).cannot(|| listing(path)),
        }
    }

    fn follow_matches(
        &mut self,
        folder: &Path,
        wildcard: &str,
        rest: &[&str],
    ) -> Result<(), Error> {
        let wildcard = Wildcard::new(wildcard, self.pattern)?;
        for entry in fs::read_dir(folder).cannot(|| listing(folder))? {
            let entry = entry.cannot(|| listing(folder))?;
            if wildcard.matches(&entry.file_name().to_string_lossy()) {
                self.follow(&entry.path(), rest)?;
            }
        }
        Ok(())
    }

    /// Takes a file, or every file beneath a folder.
    fn take_files(&mut self, path: &Path) -> Result<(), Error> {
        for entry in walk(path) {
            let entry = entry.cannot(|| listing(path))?;
            if entry.file_type().is_file() {
                self.found.push(InputFile::at(entry.path()).cannot(|| listing(entry.path()))?);
            }
        }
        Ok(())
    }
}

/// Yields `root` and all that is visible beneath it, through links but not around their loops.
fn walk(root: &Path) -> impl Iterator<Item = io::Result<DirEntry>> {
    let is_hidden = move |path: &Path| {
        path != root
            && path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."))
    };
    let is_harmless = move |error: &walkdir::Error| {
        error.loop_ancestor().is_some() || error.path().is_some_and(is_hidden)
    };
    WalkDir::new(root)
        .follow_links(true)
        .into_iter()
        .filter_entry(move |entry| !is_hidden(entry.path()))
        .filter(move |entry| !entry.as_ref().is_err_and(is_harmless))
        .map(|entry| Ok(entry?))
}

fn listing(path: &Path) -> String {
    format!("list input {}", path.display())
}
