//! A folder whose files appear only once all are written.

use std::{fs, os::unix::fs::PermissionsExt, path::Path};

use crate::{Error, storage::sync_folder};

/// The files are first written inside the folder, since it may be a mount point or the current folder.
pub(super) struct NewFolder<'a> {
    folder: &'a Path,
    files: tempfile::TempDir,
    /// Whether the folder was made for this, and must go if nothing comes of it.
    made: bool,
}

impl<'a> NewFolder<'a> {
    pub(super) fn new(folder: &'a Path) -> Result<Self, Error> {
        let made = !folder.exists();
        fs::create_dir_all(folder).map_err(Error::file(folder))?;
        if fs::read_dir(folder)
            .map_err(Error::file(folder))?
            .flatten()
            .any(|entry| entry.file_name() != "lost+found")
        {
            return Err(Error::Usage(format!(
                "{} is not empty; name a new folder",
                folder.display()
            )));
        }
        if made {
            fs::set_permissions(folder, fs::Permissions::from_mode(0o700))
                .map_err(Error::file(folder))?;
        }
        Ok(Self {
            folder,
            files: tempfile::TempDir::new_in(folder).map_err(Error::file(folder))?,
            made,
        })
    }

    /// Where to write the files.
    pub(super) fn path(&self) -> &Path {
        self.files.path()
    }

    pub(super) fn publish(mut self) -> Result<(), Error> {
        self.made = false;
        for entry in fs::read_dir(self.path()).map_err(Error::file(self.folder))? {
            entry
                .and_then(|entry| fs::rename(entry.path(), self.folder.join(entry.file_name())))
                .map_err(Error::file(self.folder))?;
        }
        [self.folder, &self.folder.join("..")]
            .into_iter()
            .try_for_each(sync_folder)
            .map_err(Error::file(self.folder))
    }
}

impl Drop for NewFolder<'_> {
    fn drop(&mut self) {
        if self.made {
            _ = fs::remove_dir_all(self.path()).and_then(|()| fs::remove_dir(self.folder));
        }
    }
}
