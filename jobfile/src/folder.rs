//! Makes a file's relative paths absolute.

use std::{
    io,
    path::{Component, Path, PathBuf},
};

use crate::Problem;

/// The folder that a file's relative paths start from.
pub(crate) struct Folder(PathBuf);

impl Folder {
    /// Links and `..` are resolved, so that a file gives the same spec however it was reached.
    /// A folder that does not exist here may still exist on the nodes.
    pub(crate) fn new(path: &Path) -> io::Result<Self> {
        path.canonicalize().or_else(|_| std::path::absolute(path)).map(Self)
    }

    /// The absolute form of a path.
    pub(crate) fn path(&self, path: &str) -> Result<String, Problem> {
        self.join(path, str::to_owned)
    }

    /// The absolute form of a path with wildcards. The folder's own name gains none.
    pub(crate) fn pattern(&self, pattern: &str) -> Result<String, Problem> {
        self.join(pattern, glob::Pattern::escape)
    }

    fn join(&self, path: &str, spell_folder: fn(&str) -> String) -> Result<String, Problem> {
        if path.starts_with('/') {
            return Ok(path.to_owned());
        }
        if path == "~" || path.starts_with("~/") {
            return Err(Problem::HomePath);
        }
        if path.contains("://") {
            return Err(Problem::Url);
        }
        let mut folder = self.0.as_path();
        let mut parts =
            Path::new(path).components().filter(|part| *part != Component::CurDir).peekable();
        while parts.next_if_eq(&Component::ParentDir).is_some() {
            folder = folder.parent().unwrap_or(folder);
        }
        let mut joined = PathBuf::from(spell_folder(folder.to_str().ok_or(Problem::FolderName)?));
        joined.extend(parts);
        Ok(joined.display().to_string())
    }
}
