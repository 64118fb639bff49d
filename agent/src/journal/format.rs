//! The journal's bytes: a header, then one frame for each sync.
//!
//! The header is [`MAGIC`] and the format version. A frame is the length of its body, the body's
//! CRC-32, and the body. Numbers are 32 bits, little-endian.

use prost::Message;

use super::Entry;

const MAGIC: &[u8] = b"omega agent journal\n";
/// It stands for the whole data folder. Raise it for a new kind of entry too, which an older
/// release would drop, and go on reading every earlier one.
const VERSION: u32 = 1;
const FRAME_HEAD_BYTES: usize = 8;

#[derive(prost::Message)]
struct Body {
    #[prost(message, repeated, tag = "1")]
    items: Vec<Item>,
}

#[derive(prost::Message)]
struct Item {
    #[prost(oneof = "Entry", tags = "1, 2, 3, 4, 5")]
    entry: Option<Entry>,
}

/// Why a journal cannot be read.
#[derive(Debug, PartialEq)]
pub(super) enum Unreadable {
    Version(u32),
    Damaged { offset: usize },
}

pub(super) fn header() -> Vec<u8> {
    [MAGIC, &VERSION.to_le_bytes()].concat()
}

pub(super) fn frame(entries: impl IntoIterator<Item = Entry>) -> Vec<u8> {
    let body =
        Body { items: entries.into_iter().map(|entry| Item { entry: Some(entry) }).collect() }
            .encode_to_vec();
    [&(body.len() as u32).to_le_bytes()[..], &crc32fast::hash(&body).to_le_bytes(), &body].concat()
}

/// Reads a whole journal, without its last frame if that is torn. Nothing was done on the strength
/// of such a frame, since its sync never returned.
pub(super) fn read(bytes: &[u8]) -> Result<Vec<Entry>, Unreadable> {
    let (version, mut rest) =
        bytes.strip_prefix(MAGIC).and_then(number).ok_or(Unreadable::Damaged { offset: 0 })?;
    if version != VERSION {
        return Err(Unreadable::Version(version));
    }
    let damaged = |rest: &[u8]| Unreadable::Damaged { offset: bytes.len() - rest.len() };
    let mut entries = Vec::new();
    while let Some(body) = intact_body(rest) {
        let items = Body::decode(body).map_err(|_| damaged(rest))?.items;
        entries.extend(items.into_iter().filter_map(|item| item.entry));
        rest = &rest[FRAME_HEAD_BYTES + body.len()..];
    }
    // A crash cannot tear the first frame, which is renamed into place, nor any but the last.
    let is_damaged =
        entries.is_empty() || (1..rest.len()).any(|skip| intact_body(&rest[skip..]).is_some());
    if is_damaged { Err(damaged(rest)) } else { Ok(entries) }
}

fn intact_body(frame: &[u8]) -> Option<&[u8]> {
    let (length, rest) = number(frame)?;
    let (checksum, rest) = number(rest)?;
    rest.get(..length as usize).filter(|body| !body.is_empty() && crc32fast::hash(body) == checksum)
}

fn number(bytes: &[u8]) -> Option<(u32, &[u8])> {
    bytes.split_first_chunk().map(|(number, rest)| (u32::from_le_bytes(*number), rest))
}
