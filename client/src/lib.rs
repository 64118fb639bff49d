//! The Rust client for Omega.
