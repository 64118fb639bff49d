//! A token, without its secret.

use omega_proto::v1::Token;
use serde_json::{Value, json};

use super::given;
use crate::form::{Json, Row, timestamp, word};

impl Json for Token {
    fn json(&self) -> Value {
        json!({
            "name": self.name,
            "role": word(self.role()),
            "scope": self.scope,
            "unix_user": given(&self.unix_user),
            "created_at_ms": given(&self.created_at_ms),
        })
    }
}

impl Row for Token {
    const HEADINGS: &[&str] = &["NAME", "ROLE", "SCOPE", "UNIX-USER", "CREATED"];

    fn cells(&self) -> Vec<String> {
        let created = timestamp(self.created_at_ms);
        vec![
            self.name.clone(),
            word(self.role()),
            self.scope.join(","),
            self.unix_user.clone(),
            created,
        ]
    }
}
