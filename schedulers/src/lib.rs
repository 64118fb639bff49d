//! The Omega scheduler SDK and the built-in schedulers.
