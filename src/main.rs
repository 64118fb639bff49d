//! The `omega` binary.

fn main() {}
