//! The bounds on what the simulator reads and runs.
