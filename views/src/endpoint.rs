//! Where a healthy task can be reached.

use std::collections::BTreeMap;

use omega_proto::v1::Endpoint;
use serde_json::{Value, json};

use crate::form::{Json, Row, pairs};

/// The `host:port` of each port, by its name.
fn addresses(endpoint: &Endpoint) -> BTreeMap<String, String> {
    let host = &endpoint.address;
    let host = if host.contains(':') { format!("[{host}]") } else { host.clone() };
    endpoint.ports.iter().map(|(name, port)| (name.clone(), format!("{host}:{port}"))).collect()
}

impl Json for Endpoint {
    fn json(&self) -> Value {
        json!({
            "index": self.index,
            "attempt": self.attempt,
            "node": self.node,
            "address": self.address,
            "ports": self.ports,
            "addresses": addresses(self),
        })
    }
}

impl Row for Endpoint {
    const HEADINGS: &[&str] = &["TASK", "ATTEMPT", "NODE", "ADDRESSES"];

    fn cells(&self) -> Vec<String> {
        vec![
            self.index.to_string(),
            self.attempt.to_string(),
            self.node.clone(),
            if self.ports.is_empty() { self.address.clone() } else { pairs(&addresses(self)) },
        ]
    }
}
