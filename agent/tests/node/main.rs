//! Real agents, supervisors and processes, against a store that the tests play.

mod checks;
mod imports;
mod limits;
mod processes;
mod restarts;
mod rig;
mod running;
mod sessions;
mod stop_first;
mod stopping;
mod store;
mod upgrades;
mod users;
