//! The only code that knows where a job's data lives: in a local or shared folder.
//!
//! Whatever tasks write goes through `object_store`. Input is opened directly, because that crate
//! cannot name some ordinary files, such as `take#2`, and so is the output folder, because it
//! cannot rename one.

mod input;
mod objects;
mod output;
mod pattern;

pub(crate) use input::{InputFile, Split};
pub(crate) use objects::{ObjectReader, ObjectWriter, Objects};
pub(crate) use output::Output;
pub(crate) use pattern::find_files;
