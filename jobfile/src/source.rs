//! Where job files come from, and their text.

use std::{
    fs,
    io::{self, Read},
    path::{Path, PathBuf},
    sync::Arc,
};

use crate::{Error, Location, Problem, folder::Folder, limits::MAX_FILE_MIB};

const EXTENSIONS: [&str; 3] = ["yaml", "yml", "json"];

/// Something to [`read`](crate::read).
#[derive(Clone, Debug)]
pub struct Source(Kind);

#[derive(Clone, Debug)]
enum Kind {
    Path(PathBuf),
    Stdin,
    Bytes { name: String, bytes: Vec<u8>, folder: PathBuf },
}

impl Source {
    /// A file, or the `.yaml`, `.yml` and `.json` files of a folder in name order.
    pub fn path(path: impl Into<PathBuf>) -> Self {
        Self(Kind::Path(path.into()))
    }

    /// The contents of a file that messages call `name`. Its relative paths start from `folder`. They
    /// may have come from another machine, so they cannot take values from this one's files.
    pub fn bytes(
        name: impl Into<String>,
        bytes: impl Into<Vec<u8>>,
        folder: impl Into<PathBuf>,
    ) -> Self {
        Self(Kind::Bytes { name: name.into(), bytes: bytes.into(), folder: folder.into() })
    }

    /// What a command-line argument means: a path, or `-` for standard input in the current folder.
    pub fn argument(argument: impl Into<PathBuf>) -> Self {
        let path = argument.into();
        if path == Path::new("-") { Self(Kind::Stdin) } else { Self::path(path) }
    }

    pub(crate) fn files(self) -> Result<Vec<File>, Error> {
        match self.0 {
            Kind::Path(path) if path.is_dir() => {
                job_files_in(&path)?.iter().map(|path| File::open(path)).collect()
            }
            Kind::Path(path) => Ok(vec![File::open(&path)?]),
            Kind::Stdin => Ok(vec![File::read("<stdin>", io::stdin().lock(), Path::new("."))?]),
            Kind::Bytes { name, bytes, folder } => {
                Ok(vec![File { is_local: false, ..File::read(&name, bytes.as_slice(), &folder)? }])
            }
        }
    }
}

/// One file's text.
pub(crate) struct File {
    pub(crate) name: Arc<str>,
    pub(crate) text: String,
    pub(crate) folder: Folder,
    /// Whether its author may read this machine's files.
    pub(crate) is_local: bool,
}

impl File {
    pub(crate) fn open(path: &Path) -> Result<Self, Error> {
        let name = path.display().to_string();
        let reader = fs::File::open(path).map_err(|cause| unreadable(path, cause))?;
        // A pipe, such as the shell's `<(...)`, has no folder worth starting from.
        let folder =
            path.parent().filter(|folder| path.is_file() && !folder.as_os_str().is_empty());
        Self::read(&name, reader, folder.unwrap_or(Path::new(".")))
    }

    fn read(name: &str, reader: impl Read, folder: &Path) -> Result<Self, Error> {
        let limit = MAX_FILE_MIB << 20;
        let mut bytes = Vec::new();
        reader
            .take(limit as u64 + 1)
            .read_to_end(&mut bytes)
            .map_err(|cause| unreadable(name, cause))?;
        if bytes.len() > limit {
            return Err(Error::TooLarge { file: name.into() });
        }
        let folder = Folder::new(folder).map_err(|cause| unreadable(folder, cause))?;
        Ok(Self { name: name.into(), text: decode(name, &bytes)?, folder, is_local: true })
    }
}

/// Hidden files are left out: editors keep locks and backups under such names.
fn job_files_in(folder: &Path) -> Result<Vec<PathBuf>, Error> {
    let list =
        || fs::read_dir(folder)?.map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<_>>>();
    let mut paths = list().map_err(|cause| unreadable(folder, cause))?;
    paths.retain(|path| {
        let hidden = path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."));
        let extension = path.extension().unwrap_or_default();
        !hidden
            && EXTENSIONS.iter().any(|known| extension.eq_ignore_ascii_case(known))
            && !path.is_dir()
    });
    if paths.is_empty() {
        return Err(Error::NoFiles { folder: folder.display().to_string() });
    }
    paths.sort();
    Ok(paths)
}

/// UTF-16 without a byte-order mark passes for UTF-8, and shows only by its zero bytes.
fn decode(name: &str, bytes: &[u8]) -> Result<String, Error> {
    let (text, _, malformed) = encoding_rs::UTF_8.decode(bytes);
    let Some((before, _)) =
        text.split_once(|c| c == '\0' || (malformed && c == char::REPLACEMENT_CHARACTER))
    else {
        return Ok(text.into_owned());
    };
    let line = before.matches('\n').count() + 1;
    let column = before.chars().rev().take_while(|&c| c != '\n').count() + 1;
    Err(Location { file: name.into(), line, column, key: String::new() }.error(Problem::Encoding))
}

fn unreadable(path: impl AsRef<Path>, cause: io::Error) -> Error {
    Error::Unreadable { file: path.as_ref().display().to_string(), cause }
}
