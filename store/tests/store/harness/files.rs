//! Looks into a member's files, and tampers with them. It knows the stored layout by itself, so a
//! change to that shows here.

use std::{
    fs,
    ops::Range,
    path::{Path, PathBuf},
};

use walkdir::WalkDir;

pub(crate) const FIRST_SEGMENT: &str = "log/000000000001.wal";
const PREAMBLE_BYTES: usize = 24;
const HEADER_BYTES: usize = 20;

/// Every file beneath a folder.
pub(crate) fn within(folder: &Path) -> Vec<PathBuf> {
    let entries = WalkDir::new(folder).sort_by_file_name().into_iter().flatten();
    entries.filter(|entry| entry.file_type().is_file()).map(|entry| entry.into_path()).collect()
}

/// The size of a folder, whose files may come and go meanwhile.
pub(crate) fn size(folder: &Path) -> u64 {
    within(folder).iter().flat_map(fs::metadata).map(|metadata| metadata.len()).sum()
}

pub(crate) fn find(bytes: &[u8], text: impl AsRef<[u8]>) -> Option<usize> {
    memchr::memmem::find(bytes, text.as_ref())
}

pub(crate) fn edit(file: &Path, change: impl FnOnce(&mut Vec<u8>)) {
    let mut bytes = fs::read(file).unwrap();
    change(&mut bytes);
    fs::write(file, bytes).unwrap();
}

/// Where each frame lies, with its header.
pub(crate) fn frames(bytes: &[u8]) -> Vec<Range<usize>> {
    let (mut frames, mut at) = (Vec::new(), PREAMBLE_BYTES);
    while bytes.get(at..at + HEADER_BYTES).is_some_and(|header| header != [0; HEADER_BYTES]) {
        let end = at + HEADER_BYTES + word(bytes, at) as usize;
        frames.push(at..end);
        at = end;
    }
    frames
}

/// Changes a file in place and mends its checksums, as if it had been written so.
pub(crate) fn forge(file: &Path, change: impl FnOnce(&mut [u8])) {
    edit(file, |bytes| {
        change(bytes);
        let preamble = crc32fast::hash(&bytes[..PREAMBLE_BYTES - 4]);
        set_word(bytes, PREAMBLE_BYTES - 4, preamble);
        for Range { start, end } in frames(bytes) {
            let payload = crc32fast::hash(&bytes[start + HEADER_BYTES..end]);
            set_word(bytes, start + 12, payload);
            let mut salted = crc32fast::Hasher::new_with_initial(word(bytes, 16));
            salted.update(&bytes[start..start + 16]);
            set_word(bytes, start + 16, salted.finalize());
        }
    });
}

pub(crate) fn set_format_version(file: &Path, version: u32) {
    forge(file, |bytes| set_word(bytes, 8, version));
}

fn word(bytes: &[u8], at: usize) -> u32 {
    u32::from_le_bytes(*bytes[at..].first_chunk().unwrap())
}

fn set_word(bytes: &mut [u8], at: usize, word: u32) {
    bytes[at..at + 4].copy_from_slice(&word.to_le_bytes());
}
