//! The layout that log segments, snapshots and backups share: a preamble, then checked frames.
//!
//! ```text
//! preamble  magic: 8 bytes, format version: u32, owner: u32, salt: u32, CRC-32 of those: u32
//! frame     length: u32, number: u64, CRC-32 of the payload: u32, CRC-32 of those: u32, payload
//! ```
//!
//! Integers are little-endian. A frame's last checksum starts from the salt, so that nothing in a
//! payload can pass for a frame.

use std::path::Path;

use bytes::{Buf, BufMut};

use crate::Error;

/// The version of all that a member stores.
pub(super) const FORMAT_VERSION: u32 = 1;
pub(super) const PREAMBLE_BYTES: usize = 24;
pub(super) const HEADER_BYTES: usize = 20;

/// What opens a file.
#[derive(Clone, Copy)]
pub(super) struct Preamble {
    pub(super) magic: &'static [u8; 8],
    /// Ties the file to one member of one incarnation, or is 0.
    pub(super) owner: u32,
    salt: u32,
}

/// What opens a frame.
pub(super) struct Header {
    pub(super) length: usize,
    pub(super) number: u64,
    payload_crc: u32,
}

impl Header {
    pub(super) fn matches(&self, payload: &[u8]) -> bool {
        crc32fast::hash(payload) == self.payload_crc
    }
}

impl Preamble {
    pub(super) fn new(magic: &'static [u8; 8], owner: u32) -> Self {
        Self { magic, owner, salt: rand::random() }
    }

    pub(super) fn encode(&self) -> Vec<u8> {
        let mut bytes = self.magic.to_vec();
        [FORMAT_VERSION, self.owner, self.salt]
            .into_iter()
            .for_each(|field| bytes.put_u32_le(field));
        bytes.put_u32_le(crc32fast::hash(&bytes));
        bytes
    }

    pub(super) fn decode(
        magic: &'static [u8; 8],
        bytes: &[u8],
        path: &Path,
    ) -> Result<Self, Error> {
        let bytes = bytes.get(..PREAMBLE_BYTES).filter(|bytes| bytes.starts_with(magic));
        let bytes =
            bytes.ok_or_else(|| Error::damaged(path, "it does not start as such a file does"))?;
        let mut fields = &bytes[magic.len()..];
        let [version, owner, salt, crc] = [(); 4].map(|()| fields.get_u32_le());
        if crc != crc32fast::hash(&bytes[..PREAMBLE_BYTES - 4]) {
            return Err(Error::damaged(path, "its first bytes fail their checksum"));
        }
        if version > FORMAT_VERSION {
            return Err(Error::TooNew { path: path.into(), version });
        }
        Ok(Self { magic, owner, salt })
    }

    pub(super) fn frame(&self, number: u64, payload: &[u8]) -> Vec<u8> {
        let mut bytes = Vec::with_capacity(HEADER_BYTES + payload.len());
        bytes.put_u32_le(payload.len() as u32);
        bytes.put_u64_le(number);
        bytes.put_u32_le(crc32fast::hash(payload));
        bytes.put_u32_le(self.salted(&bytes));
        bytes.put_slice(payload);
        bytes
    }

    /// The header that `bytes` start with, if they start with a sound one.
    pub(super) fn header(&self, bytes: &[u8]) -> Option<Header> {
        let mut fields = bytes.get(..HEADER_BYTES)?;
        let header = Header {
            length: fields.get_u32_le() as usize,
            number: fields.get_u64_le(),
            payload_crc: fields.get_u32_le(),
        };
        (header.number > 0 && fields.get_u32_le() == self.salted(&bytes[..HEADER_BYTES - 4]))
            .then_some(header)
    }

    fn salted(&self, bytes: &[u8]) -> u32 {
        let mut hasher = crc32fast::Hasher::new_with_initial(self.salt);
        hasher.update(bytes);
        hasher.finalize()
    }
}
