//! Finds the input files, and turns each into text: gzipped or not, in UTF-8 or UTF-16.

use std::{
    fmt, fs,
    io::{self, Read},
    path::{Path, PathBuf},
};

use flate2::read::MultiGzDecoder;

use crate::{
    Error,
    limits::{HEAD_BYTES, MAX_FOLDER_DEPTH, MAX_INPUT_MIB},
};

const GZIP: &[u8] = b"\x1f\x8b";
/// How files that we cannot read begin, and what to do with them.
const FOREIGN: [(&[u8], &str); 6] = [
    (b"OMEGASNP", "a backup; give it with --from"),
    (b"PK\x03\x04", "a workbook or a zip archive; save it as CSV, or unpack it"),
    (b"\xd0\xcf\x11\xe0", "a workbook; save it as CSV"),
    (b"BZh", "compressed with bzip2; unpack it, or use gzip"),
    (b"\xfd7zXZ", "compressed with xz; unpack it, or use gzip"),
    (b"\x28\xb5\x2f\xfd", "compressed with zstd; unpack it, or use gzip"),
];

/// One file's text. Its lines end in `\n`.
pub(super) struct Text {
    pub(super) name: String,
    pub(super) content: String,
}

impl Text {
    pub(super) fn read(path: &Path) -> Result<Self, Error> {
        let limit = MAX_INPUT_MIB << 20;
        let bytes = unpacked(path, limit + 1)?;
        if bytes.len() as u64 > limit {
            let name = path.display();
            let message = format!("{name} holds more than {MAX_INPUT_MIB} MiB; use a part of it");
            return Err(Error::Invalid(message));
        }
        let text = Self::decode(path, &bytes);
        if let Some((_, what)) = FOREIGN.iter().find(|(magic, _)| bytes.starts_with(magic)) {
            return Err(text.error(format!("this is {what}")));
        }
        if text.content.contains('\0') {
            return Err(text.error(
                "this is not text in UTF-8, or in UTF-16 with a byte-order mark; save it as UTF-8",
            ));
        }
        if text.content.trim().is_empty() {
            return Err(text.error("the file is empty"));
        }
        Ok(text)
    }

    /// Enough of a file to recognise it by.
    pub(super) fn head(path: &Path) -> Result<Self, Error> {
        Ok(Self::decode(path, &unpacked(path, HEAD_BYTES)?))
    }

    /// Bytes that are not UTF-8 are replaced: they are in comments and names, or fail as numbers.
    fn decode(path: &Path, bytes: &[u8]) -> Self {
        let (text, ..) = encoding_rs::UTF_8.decode(bytes);
        let content = match text.contains('\r') {
            true => text.replace("\r\n", "\n").replace('\r', "\n"),
            false => text.into_owned(),
        };
        Self { name: path.display().to_string(), content }
    }

    /// The lines that are not blank, trimmed, with their numbers.
    pub(super) fn lines(&self) -> impl Iterator<Item = (u64, &str)> {
        (1..).zip(self.content.lines().map(trim)).filter(|(_, line)| !line.is_empty())
    }

    pub(super) fn error(&self, cause: impl fmt::Display) -> Error {
        Error::Invalid(format!("{}: {cause}", self.name))
    }

    pub(super) fn error_at(&self, line: u64, cause: impl fmt::Display) -> Error {
        Error::Invalid(format!("{}: line {line}: {cause}", self.name))
    }
}

/// Without the spaces around it, visible or not. Joined files have byte-order marks inside.
pub(super) fn trim(text: &str) -> &str {
    text.trim_matches(|c: char| c.is_whitespace() || matches!(c, '\u{feff}' | '\u{200b}' | '\x1a'))
}

/// At most `limit` bytes of what a file holds. It is read once, so it may be a pipe.
fn unpacked(path: &Path, limit: u64) -> Result<Vec<u8>, Error> {
    let unreadable = |cause| Error::Read { path: path.to_owned(), cause };
    let mut file = fs::File::open(path).map_err(unreadable)?;
    let (mut magic, mut bytes) = (Vec::new(), Vec::new());
    file.by_ref().take(GZIP.len() as u64).read_to_end(&mut magic).map_err(unreadable)?;
    let whole = magic.as_slice().chain(file);
    if magic == GZIP {
        MultiGzDecoder::new(whole).take(limit).read_to_end(&mut bytes).map_err(|cause| {
            let name = path.display();
            Error::Invalid(format!(
                "{name}: this gzip file is cut short or damaged ({cause}); copy it again"
            ))
        })?;
    } else {
        whole.take(limit).read_to_end(&mut bytes).map_err(unreadable)?;
    }
    Ok(bytes)
}

/// The file that `path` names, or those in and below that folder, in order. None is hidden.
pub(crate) fn files(path: &Path) -> Result<Vec<PathBuf>, Error> {
    let walk = walkdir::WalkDir::new(path).follow_links(true).max_depth(MAX_FOLDER_DEPTH);
    let shown = |entry: &walkdir::DirEntry| {
        entry.depth() == 0 || !entry.file_name().as_encoded_bytes().starts_with(b".")
    };
    let mut files = Vec::new();
    for entry in walk.sort_by_file_name().into_iter().filter_entry(shown) {
        let entry = entry.map_err(|error| Error::Read {
            path: error.path().unwrap_or(path).to_owned(),
            cause: error.into_io_error().unwrap_or_else(|| io::Error::other("it links to itself")),
        })?;
        if entry.file_type().is_file() {
            files.push(entry.into_path());
        }
    }
    Ok(files)
}
