//! The tables that only the store sees: tokens, remembered answers and events.

use std::sync::Arc;

use imbl::{OrdMap, Vector};
use omega_proto::{
    internal::{LastCommit, Receipt, StoredToken},
    v1,
};
use prost::Message;

use crate::{Cell, limits::*};

#[derive(Clone, Debug, Default)]
pub(crate) struct Ledger {
    /// By name.
    pub(crate) tokens: OrdMap<String, Arc<StoredToken>>,
    token_hashes: OrdMap<Vec<u8>, Arc<v1::Token>>,
    /// Oldest first.
    pub(crate) receipts: Vector<Arc<Receipt>>,
    receipt_ids: OrdMap<Arc<str>, Arc<Receipt>>,
    receipt_bytes: usize,
    /// By the session's epoch.
    pub(crate) last_commits: OrdMap<u64, Arc<LastCommit>>,
    /// Oldest first.
    pub(crate) events: Vector<Arc<v1::Event>>,
}

/// No actor's name holds a space.
fn receipt_key(actor: &str, request_id: &str) -> String {
    format!("{actor} {request_id}")
}

impl Ledger {
    pub(crate) fn add_token(&mut self, stored: StoredToken) {
        let stored = Arc::new(stored);
        let name = stored.token.as_ref().map(|token| token.name.clone()).unwrap_or_default();
        self.token_hashes
            .extend(stored.token.clone().map(|it| (stored.secret_hash.to_vec(), Arc::new(it))));
        self.tokens.insert(name, stored);
    }

    pub(crate) fn remove_token(&mut self, name: &str) {
        if let Some(stored) = self.tokens.remove(name) {
            self.token_hashes.remove(&stored.secret_hash[..]);
        }
    }

    pub(crate) fn receipt(&self, actor: &str, request_id: &str) -> Option<&Receipt> {
        self.receipt_ids.get(receipt_key(actor, request_id).as_str()).map(|receipt| &**receipt)
    }

    pub(crate) fn add_receipt(&mut self, receipt: Receipt) {
        let receipt = Arc::new(receipt);
        self.receipt_bytes += receipt.encoded_len();
        self.receipt_ids
            .insert(receipt_key(&receipt.actor, &receipt.request_id).into(), receipt.clone());
        self.receipts.push_back(receipt);
    }

    pub(crate) fn expire_receipts(&mut self, now_ms: u64) {
        while let Some(oldest) = self.receipts.front()
            && (now_ms.saturating_sub(oldest.time_ms) > RECEIPT_LIFE_MS
                || self.receipt_bytes > MAX_RECEIPT_BYTES)
        {
            self.receipt_bytes -= oldest.encoded_len();
            self.receipt_ids.remove(receipt_key(&oldest.actor, &oldest.request_id).as_str());
            self.receipts.pop_front();
        }
    }

    pub(crate) fn add_event(&mut self, event: v1::Event) {
        self.events.push_back(Arc::new(event));
        if self.events.len() > MAX_EVENTS {
            self.events.pop_front();
        }
    }
}

/// A mirror has none of these.
#[doc(hidden)]
impl Cell {
    /// The token whose secret has this hash.
    pub fn token(&self, secret_hash: &[u8]) -> Option<&Arc<v1::Token>> {
        self.ledger.token_hashes.get(secret_hash)
    }

    /// All tokens, by name.
    pub fn tokens(&self) -> impl Iterator<Item = &v1::Token> {
        self.ledger.tokens.values().filter_map(|stored| stored.token.as_ref())
    }

    /// The events that are kept, oldest first.
    pub fn events(&self) -> impl DoubleEndedIterator<Item = &v1::Event> {
        self.ledger.events.iter().map(|event| &**event)
    }
}
