//! Blocking access to the objects under one prefix of an object store.

use std::fs;
use std::io::{self, ErrorKind};
use std::iter;
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use bytes::Bytes;
use futures::stream::BoxStream;
use futures::{StreamExt, TryStreamExt, future};
use object_store::local::LocalFileSystem;
use object_store::path::Path as Key;
use object_store::{ObjectMeta, ObjectStore, ObjectStoreExt, PutMode};
use tokio::runtime::{self, Runtime};

use super::{Location, ObjectReader, ObjectWriter, S3Access};
use crate::Error;
use crate::error::Context;
use crate::limits::{MAX_COPY_BYTES, REMOVAL_TRIES, UPLOAD_PIECE_BYTES};

/// Objects that appear whole or not at all, and are durable once they have.
pub(crate) struct Objects {
    pub(super) store: Arc<dyn ObjectStore>,
    pub(super) runtime: Runtime,
    prefix: String,
    folder: Location,
}

impl Objects {
    /// The folder itself comes into being with its first object.
    pub(crate) fn open(folder: &Location, s3: &S3Access) -> Result<Self, Error> {
        let (store, prefix): (Arc<dyn ObjectStore>, _) = match folder {
            Location::Path(path) => open_parent(path).cannot(|| format!("create {folder}"))?,
            Location::S3 { bucket, key } => (Arc::new(s3.client(bucket)?), key.clone()),
        };
        // The worker keeps an upload going while the task waits for its program.
        let runtime = runtime::Builder::new_multi_thread()
            .worker_threads(1)
            .max_blocking_threads(2)
            .enable_all()
            .build()
            .cannot(|| format!("open {folder}"))?;
        Ok(Self { store, runtime, prefix, folder: folder.clone() })
    }

    /// All the objects of a bucket, whose names are then their keys.
    pub(super) fn of_bucket(bucket: &str, s3: &S3Access) -> Result<Self, Error> {
        Self::open(&Location::S3 { bucket: bucket.into(), key: String::new() }, s3)
    }

    pub(crate) fn folder(&self) -> &Location {
        &self.folder
    }

    /// Reads a small object, if it exists.
    pub(crate) fn get(&self, name: &str) -> io::Result<Option<Bytes>> {
        self.if_found(async { self.store.get(&self.key(name)).await?.bytes().await })
    }

    pub(super) fn describe(&self, name: &str) -> io::Result<Option<ObjectMeta>> {
        self.if_found(self.store.head(&self.key(name)))
    }

    /// The objects at any depth beneath `folder`, each with its name from there on.
    pub(super) fn list(
        &self,
        folder: &str,
    ) -> impl Iterator<Item = io::Result<(String, ObjectMeta)>> + use<'_> {
        let folder = self.key(folder);
        let mut listing = self.listing(&folder).fuse();
        iter::from_fn(move || self.runtime.block_on(listing.next())).filter_map(move |entry| {
            let named = entry.map_err(io::Error::from).map(|object| {
                let name = Key::from_iter(object.location.prefix_match(&folder)?);
                // Some tools mark a folder with an empty object of its name.
                (!name.is_root()).then(|| (name.into(), object))
            });
            named.transpose()
        })
    }

    /// Writes a small object unless it exists, and says whether it did.
    pub(crate) fn create(&self, name: &str, content: Vec<u8>) -> io::Result<bool> {
        let key = self.key(name);
        let put = self.store.put_opts(&key, content.into(), PutMode::Create.into());
        match self.runtime.block_on(put) {
            Ok(_) => Ok(true),
            // S3 also gives this answer while a rival write is in flight, which may yet fail.
            Err(object_store::Error::AlreadyExists { .. }) if self.describe(name)?.is_some() => {
                Ok(false)
            }
            Err(error) => Err(error.into()),
        }
    }

    /// Writes a small object, whether or not it exists.
    pub(super) fn put(&self, name: &str, content: Vec<u8>) -> io::Result<()> {
        self.runtime.block_on(self.store.put(&self.key(name), content.into()))?;
        Ok(())
    }

    /// In a folder this makes a hard link, and moves no data.
    pub(super) fn link(&self, from: &str, to: &str) -> io::Result<()> {
        Ok(self.runtime.block_on(self.store.copy_if_not_exists(&self.key(from), &self.key(to)))?)
    }

    /// Copies an object from elsewhere in the same bucket, within the store if it is small enough.
    pub(super) fn copy_from(&self, source: &Self, from: &str, to: &str) -> io::Result<()> {
        let bytes = source.describe(from)?.ok_or(ErrorKind::NotFound)?.size;
        if bytes <= MAX_COPY_BYTES {
            return Ok(self.runtime.block_on(self.store.copy(&source.key(from), &self.key(to)))?);
        }
        let mut reader =
            io::BufReader::with_capacity(UPLOAD_PIECE_BYTES, source.reader(from, 0..bytes));
        let mut writer = self.writer(to);
        io::copy(&mut reader, &mut writer)?;
        writer.finish()
    }

    pub(crate) fn reader(&self, name: &str, range: Range<u64>) -> ObjectReader<'_> {
        ObjectReader::new(self, self.key(name), range)
    }

    pub(crate) fn writer(&self, name: &str) -> ObjectWriter<'_> {
        ObjectWriter::new(self, self.key(name))
    }

    /// Succeeds if there is no such object.
    pub(super) fn delete(&self, name: &str) -> io::Result<()> {
        self.if_found(self.store.delete(&self.key(name))).map(drop)
    }

    /// Removes `folder`, if it is there. No attempt ever sees `keystone` without all the rest.
    pub(crate) fn remove_all(
        folder: &Location,
        keystone: &str,
        s3: &S3Access,
    ) -> Result<(), Error> {
        match folder {
            Location::Path(path) => remove_folder(path),
            Location::S3 { .. } => Self::open(folder, s3)?.delete_all(keystone),
        }
        .cannot(|| format!("remove {folder}"))
    }

    fn delete_all(&self, first: &str) -> io::Result<()> {
        if self.describe(first)?.is_some() {
            self.delete(first)?;
        }
        let keys = self.listing(&self.key("")).map_ok(|object| object.location);
        let deletions = self.store.delete_stream(keys.boxed());
        Ok(self.runtime.block_on(deletions.try_for_each(async |_| Ok(())))?)
    }

    /// A bucket that does not exist holds nothing. The client has no variant for that error.
    fn listing(&self, folder: &Key) -> BoxStream<'static, object_store::Result<ObjectMeta>> {
        let lacks_bucket = |error: &object_store::Error| error.to_string().contains("NoSuchBucket");
        let listing = self.store.list(Some(folder));
        listing.filter(move |entry| future::ready(!entry.as_ref().is_err_and(lacks_bucket))).boxed()
    }

    fn if_found<T>(
        &self,
        request: impl Future<Output = object_store::Result<T>>,
    ) -> io::Result<Option<T>> {
        match self.runtime.block_on(request) {
            Err(object_store::Error::NotFound { .. }) => Ok(None),
            answer => Ok(Some(answer?)),
        }
    }

    /// Only a name that no key can have is escaped.
    fn key(&self, name: &str) -> Key {
        let key = format!("{}/{name}", self.prefix);
        Key::parse(&key).unwrap_or_else(|_| key.into())
    }
}

/// A store of the folder that holds `path`, and the prefix of `path` in it.
fn open_parent(path: &Path) -> io::Result<(Arc<dyn ObjectStore>, String)> {
    let (parent, name) = path.parent().zip(path.file_name()).ok_or(ErrorKind::InvalidInput)?;
    fs::create_dir_all(parent)?;
    let store = LocalFileSystem::new_with_prefix(parent)?.with_fsync(true);
    Ok((Arc::new(store), name.to_string_lossy().into()))
}

/// One rename takes everything out of sight at once.
fn remove_folder(folder: &Path) -> io::Result<()> {
    let trash = folder.with_added_extension("trash");
    let remove = || {
        unless_absent(fs::remove_dir_all(&trash))?;
        // A read-only file system refuses even to rename what is not there.
        unless_absent(folder.symlink_metadata().and_then(|_| fs::rename(folder, &trash)))?;
        unless_absent(fs::remove_dir_all(&trash))
    };
    (1..REMOVAL_TRIES).fold(remove(), |outcome, _| outcome.or_else(|_| remove()))
}

fn unless_absent(outcome: io::Result<()>) -> io::Result<()> {
    outcome.or_else(|error| match error.kind() {
        ErrorKind::NotFound | ErrorKind::NotADirectory => Ok(()),
        _ => Err(error),
    })
}
