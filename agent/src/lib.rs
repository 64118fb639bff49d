//! Runs the tasks that an Omega cell has placed on a node.
//!
//! A node has two processes. The agent, [`run`], talks to the store, decides what to start and
//! stop, and keeps a journal. The supervisor, [`supervise`], runs the tasks, as its children or
//! in containers, so they, their checks and their exit codes outlive the agent.
//!
//! ```text
//! store ── session ──▶ decisions ──▶ journal ──▶ driver ── socket ──▶ supervisor ──▶ tasks
//!   ▲                   │     ▲                    │
//!   └──── reporter ◀────┘     └───── events ───────┘
//! ```

mod agent;
mod attempt;
mod capacity;
mod cgroups;
mod checks;
mod decisions;
mod driver;
mod engine;
mod error;
mod folder;
mod gateway;
mod gpus;
mod helper;
mod journal;
mod lease;
mod lifecycle;
mod limits;
mod logs;
mod metrics;
mod options;
mod pace;
mod parts;
mod proxy;
mod reporter;
mod session;
mod supervisor;
mod usage;

pub use agent::run;
pub use capacity::detect_capacity;
pub use engine::default_engine;
pub use error::Error;
pub use gpus::{Gpus, share_gpus};
pub use helper::help_containers;
pub use options::{Containers, OnShutdown, Options, TaskUser};
pub use supervisor::supervise;
