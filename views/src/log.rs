//! What one attempt wrote.

use omega_proto::v1::ReadLogsResponse;
use serde_json::{Value, json};

use super::given;
use crate::form::Json;

pub struct Log {
    /// Its first piece, which says whose it is.
    first: ReadLogsResponse,
    pub output: Vec<u8>,
    /// Why it cannot be read, if it cannot.
    pub unavailable: String,
}

impl Log {
    pub fn starting_with(piece: &ReadLogsResponse) -> Self {
        Self { first: piece.clone(), output: Vec::new(), unavailable: String::new() }
    }
}

impl Json for Log {
    fn json(&self) -> Value {
        json!({
            "stage": self.first.stage,
            "index": self.first.index,
            "attempt": self.first.attempt,
            "node": given(&self.first.node),
            "output": String::from_utf8_lossy(&self.output),
            "unavailable": given(&self.unavailable),
        })
    }
}
