//! The replicated store of an Omega cell.
