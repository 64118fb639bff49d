//! Omega's own rules, controllers and schedulers, in virtual time.

mod error;
mod limits;

pub use error::Error;
