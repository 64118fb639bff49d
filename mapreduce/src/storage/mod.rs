//! The only code that knows where a job's data lives: in a local or shared folder, or in S3.
//!
//! Whatever tasks write goes through `object_store`. Input in a folder is opened directly, because
//! that crate cannot name some ordinary files, such as `take#2`, and so is an output folder,
//! because it cannot rename one.

mod input;
mod location;
mod objects;
mod output;
mod s3;
mod streams;

pub(crate) use input::{InputFile, Split, find_files};
pub(crate) use location::Location;
pub(crate) use objects::Objects;
pub(crate) use output::{Output, locate_output, open_output};
pub use s3::S3Access;
pub(crate) use streams::{ObjectReader, ObjectWriter};
