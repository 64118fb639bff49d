//! Who is calling, what they may do, and where their call is served.

mod caller;
mod gate;
mod rules;

pub(crate) use caller::{Caller, hash};
pub(crate) use gate::Gate;
