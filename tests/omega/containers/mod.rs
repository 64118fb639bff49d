//! Tasks in containers, on the machine's Docker engine.

mod compose;
mod dock;
mod failures;
mod kubernetes;
mod pulls;
mod restarts;
mod tasks;
