//! Runs the tasks that an Omega cell has placed on a node.
//!
//! A node has two processes. The agent, [`run`], talks to the store, decides what to start and
//! stop, and keeps a journal. The supervisor, [`supervise`], is the parent of the tasks, so they
//! and their exit codes outlive the agent.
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
mod decisions;
mod driver;
mod error;
mod folder;
mod journal;
mod limits;
mod logs;
mod options;
mod reporter;
mod session;
mod supervisor;

pub use agent::run;
pub use capacity::detect_capacity;
pub use error::Error;
pub use options::{OnShutdown, Options, TaskUser};
pub use supervisor::supervise;
