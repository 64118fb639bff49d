//! Every `omega sim` command, for the scheduler in `scheduler.rs`:
//! `cargo run --release --example simulate -- run --horizon 1h`.

use std::process::ExitCode;

#[expect(dead_code, reason = "its own `main` connects it to a live cell")]
mod scheduler;

fn main() -> ExitCode {
    omega_sim::main("frugal", || scheduler::Frugal)
}
