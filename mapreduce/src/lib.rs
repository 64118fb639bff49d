//! The programs that Omega's MapReduce tasks run.
