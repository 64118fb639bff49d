//! A replica of the store.

use omega_proto::v1::{self, ListMembersResponse};
use serde_json::{Value, json};

use crate::form::{Json, Row, word};

pub struct Member {
    pub record: v1::Member,
    leads: bool,
    answers: bool,
}

impl Member {
    pub fn all(response: ListMembersResponse) -> Vec<Self> {
        let member = |record: v1::Member| Self {
            leads: record.id == response.leader_id,
            answers: !response.silent_ids.contains(&record.id),
            record,
        };
        response.members.into_iter().map(member).collect()
    }

    /// Whether an argument is this member's id or its address.
    pub fn answers_to(&self, argument: &str) -> bool {
        self.record.address == argument || argument.parse() == Ok(self.record.id)
    }
}

impl Json for Member {
    fn json(&self) -> Value {
        json!({
            "id": self.record.id,
            "address": self.record.address,
            "leader": self.leads,
            "role": word(self.record.role()),
            "leaving": self.record.leaving,
            "answers": self.answers,
        })
    }
}

impl Row for Member {
    const HEADINGS: &[&str] = &["ID", "ADDRESS", "ROLE"];

    fn cells(&self) -> Vec<String> {
        let role = if self.leads { "leader".into() } else { word(self.record.role()) };
        let leaving = if self.record.leaving { ", leaving" } else { "" };
        let silent = if self.answers { "" } else { ", does not answer" };
        vec![
            self.record.id.to_string(),
            self.record.address.clone(),
            format!("{role}{leaving}{silent}"),
        ]
    }
}
