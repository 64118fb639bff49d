//! The journal: what the agent has started and how it ended, on disk before anyone acts on it.

mod format;
mod ledger;
#[cfg(test)]
mod tests;

use std::{
    fs::{self, File},
    io::{self, ErrorKind, Write},
};

use format::Unreadable;
pub(crate) use ledger::{Cell, Entry, Intent, Ledger, Room};

use crate::{
    error::{Context, Error},
    folder::Folder,
    limits,
};

/// An append-only file of entries, rewritten from their sum when it grows.
pub(crate) struct Journal {
    folder: Folder,
    ledger: Ledger,
    file: File,
    bytes: u64,
    bytes_at_rewrite: u64,
}

impl Journal {
    /// Reads the folder's journal and rewrites it, which drops a torn tail.
    pub(crate) fn open(folder: &Folder) -> Result<Self, Error> {
        let path = folder.journal();
        let entries = match fs::read(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound => Vec::new(),
            bytes => format::read(&bytes.on_file("read", &path)?).map_err(|why| match why {
                Unreadable::Version(found) => Error::JournalFormat { path: path.clone(), found },
                Unreadable::Damaged { offset } => {
                    Error::DamagedJournal { path: path.clone(), offset }
                }
            })?,
        };
        let mut ledger = Ledger::default();
        entries.into_iter().for_each(|entry| ledger.apply(entry));
        let (file, bytes) = rewrite(folder, &ledger).on_file("write", &path)?;
        Ok(Self { folder: folder.clone(), ledger, file, bytes, bytes_at_rewrite: bytes })
    }

    pub(crate) fn ledger(&self) -> &Ledger {
        &self.ledger
    }

    /// Makes the entries durable, all or none, with one sync.
    pub(crate) fn append(&mut self, entries: Vec<Entry>) -> Result<(), Error> {
        self.write(entries).on_file("write", &self.folder.journal())
    }

    fn write(&mut self, entries: Vec<Entry>) -> io::Result<()> {
        if entries.is_empty() {
            return Ok(());
        }
        entries.iter().for_each(|entry| self.ledger.apply(entry.clone()));
        if self.bytes > limits::JOURNAL_BYTES.max(2 * self.bytes_at_rewrite) {
            (self.file, self.bytes) = rewrite(&self.folder, &self.ledger)?;
            self.bytes_at_rewrite = self.bytes;
            return Ok(());
        }
        let frame = format::frame(entries);
        self.file.write_all(&frame)?;
        self.bytes += frame.len() as u64;
        self.file.sync_data()
    }
}

fn rewrite(folder: &Folder, ledger: &Ledger) -> io::Result<(File, u64)> {
    let content = [format::header(), format::frame(ledger.entries())].concat();
    Ok((folder.replace(&folder.journal(), &content)?, content.len() as u64))
}
