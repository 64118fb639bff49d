//! What a member answers over plain HTTP, to `curl`, Prometheus, Python and a browser.

mod browser;
mod clients;
mod dashboard;
mod json;
mod metrics;

use serde_json::Value;

use crate::harness::{Command, Sandbox};

/// A member, as `curl` reaches it with a token.
struct Caller<'a> {
    cell: &'a Sandbox,
    address: String,
    token: String,
}

impl<'a> Caller<'a> {
    fn admin(cell: &'a Sandbox) -> Self {
        let config = cell.config();
        cell.write("authority.pem", config.authority.as_deref().unwrap_or_default());
        let scheme = if config.authority.is_some() { "https" } else { "http" };
        Self { cell, address: format!("{scheme}://{}", config.members[0]), token: config.token }
    }

    /// `request` is a method, a path and any more flags.
    fn curl(&self, request: &str) -> Command<'a> {
        let (method, path) = request.split_once(' ').unwrap();
        let curl = self
            .cell
            .command("curl")
            .words("--silent --show-error --no-buffer --cacert authority.pem");
        let curl = curl.arg("--header").arg(format!("authorization: Bearer {}", self.token));
        curl.words(&format!("--request {method} {}{path}", self.address))
    }

    #[track_caller]
    fn expect(&self, status: u16, request: &str) -> Value {
        let ended = self.curl(request).words("--write-out %{stderr}%{http_code}").succeeds();
        assert_eq!(ended.stderr, status.to_string(), "{ended}");
        ended.json()
    }

    #[track_caller]
    fn ok(&self, request: &str) -> Value {
        self.expect(200, request)
    }

    #[track_caller]
    fn apply(&self, status: u16, query: &str, text: impl AsRef<[u8]>) -> Value {
        self.cell.write("body", text);
        self.expect(status, &format!("POST /v1/apply?{query} --data-binary @body"))
    }
}
