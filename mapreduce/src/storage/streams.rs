//! Reads and writes objects of any size, a piece at a time.

use std::io::{self, ErrorKind, Read, Write};
use std::mem;
use std::ops::Range;

use object_store::ObjectStoreExt;
use object_store::buffered::BufWriter;
use object_store::path::Path as Key;
use tokio::io::AsyncWriteExt;

use super::Objects;
use crate::limits::{CHUNK_BYTES, UPLOAD_PIECE_BYTES};

/// A range of an object. Each read is a request, and nothing is held open between them.
pub(crate) struct ObjectReader<'a> {
    objects: &'a Objects,
    key: Key,
    unread: Range<u64>,
}

impl<'a> ObjectReader<'a> {
    pub(super) fn new(objects: &'a Objects, key: Key, range: Range<u64>) -> Self {
        Self { objects, key, unread: range }
    }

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
        let taken = chunk.as_ref().read(buffer)?;
        if taken == 0 {
            return Err(ErrorKind::UnexpectedEof.into());
        }
        self.unread.start += taken as u64;
        Ok(taken)
    }
}

/// An object that appears when it is finished.
pub(crate) struct ObjectWriter<'a> {
    objects: &'a Objects,
    upload: BufWriter,
    chunk: Vec<u8>,
    is_open: bool,
}

impl<'a> ObjectWriter<'a> {
    pub(super) fn new(objects: &'a Objects, key: Key) -> Self {
        let upload = BufWriter::with_capacity(objects.store.clone(), key, UPLOAD_PIECE_BYTES);
        Self { objects, upload: upload.with_max_concurrency(1), chunk: Vec::new(), is_open: true }
    }

    pub(crate) fn finish(mut self) -> io::Result<()> {
        self.flush()?;
        self.is_open = false;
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

/// S3 keeps the pieces of an unfinished upload, where no listing shows them.
impl Drop for ObjectWriter<'_> {
    fn drop(&mut self) {
        if self.is_open {
            // The attempt is failing already, for a better reason than any that this could give.
            let _ = self.objects.runtime.block_on(self.upload.abort());
        }
    }
}
