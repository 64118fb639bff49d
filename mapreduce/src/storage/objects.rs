//! Blocking, streaming access to the objects under one prefix of an object store.

use std::fs;
use std::io::{self, ErrorKind, Read, Write};
use std::mem;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use bytes::Bytes;
use object_store::buffered::BufWriter;
use object_store::local::LocalFileSystem;
use object_store::path::Path as Key;
use object_store::{ObjectStore, ObjectStoreExt, PutMode};
use tokio::io::AsyncWriteExt;
use tokio::runtime::{self, Runtime};

use crate::limits::{CHUNK_BYTES, REMOVAL_TRIES, UPLOAD_PIECE_BYTES};

/// Objects that appear whole or not at all, and are durable once they have.
pub(crate) struct Objects {
    store: Arc<dyn ObjectStore>,
    prefix: String,
    folder: PathBuf,
    runtime: Runtime,
}

impl Objects {
    /// The folder itself comes into being with its first object.
    pub(crate) fn open(folder: &Path) -> io::Result<Self> {
        let (parent, name) =
            folder.parent().zip(folder.file_name()).ok_or(ErrorKind::InvalidInput)?;
        fs::create_dir_all(parent)?;
        Ok(Self {
            store: Arc::new(LocalFileSystem::new_with_prefix(parent)?.with_fsync(true)),
            prefix: name.to_string_lossy().into(),
            folder: folder.into(),
            runtime: runtime::Builder::new_current_thread().max_blocking_threads(2).build()?,
        })
    }

    pub(crate) fn folder(&self) -> &Path {
        &self.folder
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.folder.join(name)
    }

    /// Reads a small object, if it exists.
    pub(crate) fn get(&self, name: &str) -> io::Result<Option<Bytes>> {
        match self.runtime.block_on(async { self.store.get(&self.key(name)).await?.bytes().await })
        {
            Err(object_store::Error::NotFound { .. }) => Ok(None),
            content => Ok(Some(content?)),
        }
    }

    /// Writes a small object unless it exists, and says whether it did.
    pub(crate) fn create(&self, name: &str, content: Vec<u8>) -> io::Result<bool> {
        let key = self.key(name);
        match self.runtime.block_on(self.store.put_opts(
            &key,
            content.into(),
            PutMode::Create.into(),
        )) {
            Ok(_) => Ok(true),
            Err(object_store::Error::AlreadyExists { .. }) => Ok(false),
            Err(error) => Err(error.into()),
        }
    }

    /// In a folder this makes a hard link, and moves no data.
    pub(super) fn copy(&self, from: &str, to: &str) -> io::Result<()> {
        Ok(self.runtime.block_on(self.store.copy_if_not_exists(&self.key(from), &self.key(to)))?)
    }

    pub(crate) fn reader(&self, name: &str, range: Range<u64>) -> ObjectReader<'_> {
        ObjectReader { objects: self, key: self.key(name), unread: range }
    }

    pub(crate) fn writer(&self, name: &str) -> ObjectWriter<'_> {
        let upload =
            BufWriter::with_capacity(self.store.clone(), self.key(name), UPLOAD_PIECE_BYTES);
        ObjectWriter { objects: self, upload: upload.with_max_concurrency(1), chunk: Vec::new() }
    }

    /// Removes every object in one step, so that no attempt ever sees only some of them.
    pub(crate) fn remove_all(&self) -> io::Result<()> {
        let trash = self.folder.with_added_extension("trash");
        let remove = || {
            unless_absent(fs::remove_dir_all(&trash))?;
            unless_absent(fs::rename(&self.folder, &trash))?;
            unless_absent(fs::remove_dir_all(&trash))
        };
        (1..REMOVAL_TRIES).fold(remove(), |outcome, _| outcome.or_else(|_| remove()))
    }

    fn key(&self, name: &str) -> Key {
        Key::from(format!("{}/{name}", self.prefix))
    }
}

fn unless_absent(outcome: io::Result<()>) -> io::Result<()> {
    outcome.or_else(|error| if error.kind() == ErrorKind::NotFound { Ok(()) } else { Err(error) })
}

/// A range of an object. Each read is a request, and nothing is held open between them.
pub(crate) struct ObjectReader<'a> {
    objects: &'a Objects,
    key: Key,
    unread: Range<u64>,
}

impl ObjectReader<'_> {
    pub(crate) fn is_empty(&self) -> bool {
        self.unread.is_empty()
    }
}

impl Read for ObjectReader<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let wanted =
            self.unread.start..self.unread.end.min(self.unread.start + buffer.len() as u64);
        if wanted.is_empty() {
            return Ok(0);
        }
        let Objects { runtime, store, .. } = self.objects;
        let chunk = runtime.block_on(store.get_range(&self.key, wanted))?;
        buffer[..chunk.len()].copy_from_slice(&chunk);
        self.unread.start += chunk.len() as u64;
        Ok(chunk.len())
    }
}

/// An object that appears when it is finished.
pub(crate) struct ObjectWriter<'a> {
    objects: &'a Objects,
    upload: BufWriter,
    chunk: Vec<u8>,
}

impl ObjectWriter<'_> {
    pub(crate) fn finish(mut self) -> io::Result<()> {
        self.flush()?;
        self.objects.runtime.block_on(self.upload.shutdown())
    }
}

impl Write for ObjectWriter<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.chunk.len() == CHUNK_BYTES {
            self.flush()?;
            self.chunk.reserve_exact(CHUNK_BYTES);
        }
        let taken = bytes.len().min(CHUNK_BYTES - self.chunk.len());
        self.chunk.extend_from_slice(&bytes[..taken]);
        Ok(taken)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(self.objects.runtime.block_on(self.upload.put(mem::take(&mut self.chunk).into()))?)
    }
}
