//! The layout that log segments, snapshots and backups share: a preamble, then checked frames.
//!
//! ```text
//! preamble  magic: 8 bytes, format version: u32, owner: u32, salt: u32, CRC-32 of those: u32
//! frame     length: u32, number: u64, CRC-32 of the payload: u32, CRC-32 of those: u32, payload
//! ```
//!
//! Integers are little-endian. A frame's last checksum starts from the salt, so that nothing in a
//! payload can pass for a frame.

use std::io;

use prost::bytes::{Buf, BufMut};

/// The version of all that a member stores.
pub const FORMAT_VERSION: u32 = 1;
pub const PREAMBLE_BYTES: usize = 24;
pub const HEADER_BYTES: usize = 20;

/// Why a file cannot be used.
#[derive(Debug, thiserror::Error)]
pub enum BadFile {
    #[error("{0}")]
    Unreadable(#[from] io::Error),
    #[error("{0}")]
    Damaged(String),
    #[error("it has format version {0}, which only a later release of omega can read")]
    TooNew(u32),
}

impl BadFile {
    pub(crate) fn damaged(problem: impl ToString) -> Self {
        Self::Damaged(problem.to_string())
    }
}

/// What opens a file.
#[derive(Clone, Copy)]
pub struct Preamble {
    pub magic: &'static [u8; 8],
    /// Ties the file to one member of one incarnation, or is 0.
    pub owner: u32,
    salt: u32,
}

/// What opens a frame.
pub struct Header {
    pub length: usize,
    pub number: u64,
    payload_crc: u32,
}

impl Header {
    pub fn matches(&self, payload: &[u8]) -> bool {
        crc32fast::hash(payload) == self.payload_crc
    }
}

impl Preamble {
    pub fn new(magic: &'static [u8; 8], owner: u32, salt: u32) -> Self {
        Self { magic, owner, salt }
    }

    pub fn encode(&self) -> Vec<u8> {
        let mut bytes = self.magic.to_vec();
        [FORMAT_VERSION, self.owner, self.salt]
            .into_iter()
            .for_each(|field| bytes.put_u32_le(field));
        bytes.put_u32_le(crc32fast::hash(&bytes));
        bytes
    }

    pub fn decode(magic: &'static [u8; 8], bytes: &[u8]) -> Result<Self, BadFile> {
        let bytes = bytes.get(..PREAMBLE_BYTES).filter(|bytes| bytes.starts_with(magic));
        let bytes =
            bytes.ok_or_else(|| BadFile::damaged("it does not start as such a file does"))?;
        let mut fields = &bytes[magic.len()..];
        let [version, owner, salt, crc] = [(); 4].map(|()| fields.get_u32_le());
        if crc != crc32fast::hash(&bytes[..PREAMBLE_BYTES - 4]) {
            return Err(BadFile::damaged("its first bytes fail their checksum"));
        }
        if version > FORMAT_VERSION {
            return Err(BadFile::TooNew(version));
        }
        Ok(Self { magic, owner, salt })
    }

    pub fn frame(&self, number: u64, payload: &[u8]) -> Vec<u8> {
        let mut bytes = Vec::with_capacity(HEADER_BYTES + payload.len());
        bytes.put_u32_le(payload.len() as u32);
        bytes.put_u64_le(number);
        bytes.put_u32_le(crc32fast::hash(payload));
        bytes.put_u32_le(self.salted(&bytes));
        bytes.put_slice(payload);
        bytes
    }

    /// The header that `bytes` start with, if they start with a sound one.
    pub fn header(&self, bytes: &[u8]) -> Option<Header> {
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
