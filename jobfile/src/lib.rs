//! Reads job files and Kubernetes manifests, in YAML or JSON, into the documents of the `omega.v1` API.
//!
//! [`read`] checks what it reads by the cell's own rules, and needs no running cell. [`parse`]
//! reads the single values that job files share with the command line.
//!
//! ```
//! use omega_jobfile::Source;
//!
//! let text = "job: hello\ncommand: echo hello\nresources: {cpu: 250m}\n";
//! let declarations = omega_jobfile::read([Source::bytes("hello.yaml", text, ".")])?;
//! assert_eq!(declarations.documents().len(), 1);
//!
//! let location = declarations.locate("documents[0].job.task.resources.cpu_millis");
//! assert_eq!(location.unwrap().to_string(), "hello.yaml:3:13: resources.cpu");
//! # Ok::<(), omega_jobfile::Error>(())
//! ```

mod declaration;
mod error;
mod folder;
mod kubernetes;
mod limits;
mod native;
pub mod outline;
pub mod parse;
mod source;
mod yaml;

pub use declaration::{Declaration, Declarations, read, read_for};
pub use error::{Error, Location, Problem};
pub use kubernetes::Omission;
pub use source::Source;
