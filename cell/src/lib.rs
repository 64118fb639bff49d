//! The state of an Omega cell, and the rules by which it changes.
