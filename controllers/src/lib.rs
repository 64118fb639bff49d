//! Decides what should run in an Omega cell.
