//! Real agents, supervisors and processes, against a store that the tests play.

mod limits;
mod restarts;
mod rig;
mod running;
mod sessions;
mod stopping;
mod store;
mod users;
