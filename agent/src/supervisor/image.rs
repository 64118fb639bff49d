//! A program with its arguments and variables, laid out so that running it allocates nothing.

use std::{
    collections::BTreeMap,
    ffi::{CString, OsStr, c_char},
    io::{self, ErrorKind},
    os::unix::ffi::OsStrExt,
    path::Path,
    ptr,
};

use nix::libc;

pub(super) struct Image {
    program: CString,
    words: Strings,
    variables: Strings,
}

/// As C has them: pointers, and then a null one.
struct Strings {
    pointers: Vec<*const c_char>,
    _owned: Vec<CString>,
}

#[allow(unsafe_code, reason = "it holds pointers")]
// SAFETY: they point into the strings that it owns, which never change.
unsafe impl Send for Strings {}

impl Strings {
    fn new(items: impl Iterator<Item = Vec<u8>>) -> io::Result<Self> {
        let owned = items.map(c_string).collect::<io::Result<Vec<_>>>()?;
        let pointers = owned.iter().map(|it| it.as_ptr()).chain([ptr::null()]).collect();
        Ok(Self { pointers, _owned: owned })
    }
}

fn c_string(bytes: Vec<u8>) -> io::Result<CString> {
    CString::new(bytes)
        .map_err(|_| io::Error::new(ErrorKind::InvalidInput, "a word or a variable holds a NUL"))
}

impl Image {
    pub(super) fn new(
        program: &Path,
        words: &[String],
        variables: BTreeMap<&str, impl AsRef<OsStr>>,
    ) -> io::Result<Self> {
        let entries = variables.iter();
        Ok(Self {
            program: c_string(program.as_os_str().as_bytes().into())?,
            words: Strings::new(words.iter().map(|word| word.as_bytes().into()))?,
            variables: Strings::new(
                entries.map(|(name, it)| [name.as_bytes(), b"=", it.as_ref().as_bytes()].concat()),
            )?,
        })
    }

    /// Becomes the program, which is looked for on its own `PATH`, or answers why it could not.
    ///
    /// # Safety
    ///
    /// The process must have one thread, and must not read its variables once this is dropped.
    #[allow(unsafe_code, reason = "`Command::exec` allocates")]
    pub(super) unsafe fn exec(&self) -> io::Error {
        unsafe extern "C" {
            static mut environ: *const *const c_char;
        }
        // SAFETY: both lists end in a null pointer, and outlive the call.
        unsafe {
            environ = self.variables.pointers.as_ptr();
            libc::execvp(self.program.as_ptr(), self.words.pointers.as_ptr());
        }
        io::Error::last_os_error()
    }
}
