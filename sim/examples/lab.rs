//! `omega sim` alone, which builds in a fraction of the time because it has no network code.

use std::process::ExitCode;

fn main() -> ExitCode {
    omega_sim::Lab::default().main()
}
