//! One file of the log.
//!
//! It grows by zeros ahead of its frames. A sync then has no metadata to write, and a full disk
//! shows before anything has been promised.

use std::{
    fs::{self, File},
    io::{self, Write},
    os::unix::fs::FileExt,
    path::Path,
};

use omega_cell::frames::{HEADER_BYTES, PREAMBLE_BYTES, Preamble};

use super::sync_folder;
use crate::Error;

const MAGIC: &[u8; 8] = b"OMEGALOG";
/// The file grows by a multiple of this.
const GROWTH_BYTES: u64 = 256 << 10;

pub(super) struct Segment {
    file: File,
    preamble: Preamble,
    /// Where the next frame goes, and the number that it gets.
    pub(super) end: u64,
    next_frame: u64,
    allocated: u64,
}

impl Segment {
    /// Makes a file with no frames and this much room. It appears whole or not at all.
    pub(super) fn create(path: &Path, owner: u32, room: usize) -> io::Result<Self> {
        let folder = path.parent().unwrap_or(path);
        let (preamble, start) =
            (Preamble::new(MAGIC, owner, rand::random()), PREAMBLE_BYTES as u64);
        let mut new = tempfile::NamedTempFile::new_in(folder)?;
        new.write_all(&preamble.encode())?;
        let mut segment = Self {
            file: new.as_file().try_clone()?,
            preamble,
            end: start,
            next_frame: 1,
            allocated: start,
        };
        segment.reserve(room)?;
        new.persist(path)?;
        sync_folder(folder)?;
        Ok(segment)
    }

    /// Reads a file's payloads, and tells whether a torn write follows them.
    ///
    /// A frame is written only after the one before it is synced. So a bad frame with a sound one
    /// after it was once whole: that is damage.
    pub(super) fn open(path: &Path, owner: u32) -> Result<(Self, Vec<Vec<u8>>, bool), Error> {
        let bytes = fs::read(path).map_err(Error::file(path))?;
        let preamble = Preamble::decode(MAGIC, &bytes).map_err(Error::bad_file(path))?;
        if preamble.owner != owner {
            return Err(Error::damaged(path, "it belongs to another member or another cell"));
        }
        let (mut end, mut payloads) = (PREAMBLE_BYTES, Vec::new());
        while let Some(header) = preamble
            .header(&bytes[end..])
            .filter(|header| header.number == payloads.len() as u64 + 1)
            && let Some(payload) = bytes[end + HEADER_BYTES..]
                .get(..header.length)
                .filter(|payload| header.matches(payload))
        {
            payloads.push(payload.to_vec());
            end += HEADER_BYTES + header.length;
        }
        let next_frame = payloads.len() as u64 + 1;
        let torn = bytes[end..].iter().any(|&byte| byte != 0);
        if torn
            && (end..bytes.len()).any(|at| {
                preamble.header(&bytes[at..]).is_some_and(|header| header.number > next_frame)
            })
        {
            return Err(Error::damaged(
                path,
                format!("the record at byte {end} fails its checksum, and later ones are sound"),
            ));
        }
        let file = File::options().write(true).open(path).map_err(Error::file(path))?;
        Ok((
            Self { file, preamble, end: end as u64, next_frame, allocated: bytes.len() as u64 },
            payloads,
            torn,
        ))
    }

    /// Wipes what follows the last whole frame, and syncs what a crashed process left unsynced.
    pub(super) fn repair(&mut self, torn: bool) -> io::Result<()> {
        if torn {
            self.file.write_all_at(&vec![0; (self.allocated - self.end) as usize], self.end)?;
        }
        self.file.sync_data()
    }

    pub(super) fn reserve(&mut self, bytes: usize) -> io::Result<()> {
        let needed = self.end + bytes as u64;
        if needed > self.allocated {
            let size = needed.next_multiple_of(GROWTH_BYTES);
            self.file.write_all_at(&vec![0; (size - self.allocated) as usize], self.allocated)?;
            self.file.sync_data()?;
            self.allocated = size;
        }
        Ok(())
    }

    /// Writes a frame and syncs it.
    pub(super) fn append(&mut self, payload: &[u8]) -> io::Result<()> {
        let _timer = crate::metrics::LOG_WRITES.start_timer();
        let frame = self.preamble.frame(self.next_frame, payload);
        self.reserve(frame.len())?;
        self.file.write_all_at(&frame, self.end)?;
        self.file.sync_data()?;
        (self.end, self.next_frame) = (self.end + frame.len() as u64, self.next_frame + 1);
        Ok(())
    }
}
