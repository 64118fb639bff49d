//! Runs the tasks that an Omega cell has placed on a node.
