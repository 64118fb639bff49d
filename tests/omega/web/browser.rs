//! A headless Chromium, driven by WebDriver.

use serde_json::{Value, json};

use crate::harness::{Daemon, Sandbox, until};

pub(super) struct Browser<'a> {
    cell: &'a Sandbox,
    session: String,
    _driver: Daemon,
}

impl<'a> Browser<'a> {
    pub(super) fn start(cell: &'a Sandbox) -> Self {
        let address = cell.free_address();
        let port = address.rsplit(':').next().unwrap();
        let driver = cell.command("chromedriver").arg(format!("--port={port}")).start();
        let _driver = driver.once_it_says("started successfully");
        let mut browser = Self { cell, session: format!("http://{address}/session"), _driver };
        let args = [
            "--headless",
            "--no-sandbox",
            "--disable-dev-shm-usage",
            "--window-size=1280,900",
            "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
        ];
        let wishes = json!({"goog:chromeOptions": {"args": args}, "goog:loggingPrefs": {"browser": "SEVERE"}});
        let session = browser.send("", json!({"capabilities": {"alwaysMatch": wishes}}));
        browser.session += &format!("/{}", session["sessionId"].as_str().unwrap());
        browser
    }

    #[track_caller]
    fn send(&self, command: &str, body: Value) -> Value {
        let curl = self
            .cell
            .command("curl")
            .words("--silent --fail-with-body --json")
            .arg(body.to_string());
        curl.arg(format!("{}{command}", self.session)).succeeds().json()["value"].take()
    }

    pub(super) fn open(&self, url: &str) {
        self.send("/url", json!({"url": url}));
    }

    #[track_caller]
    pub(super) fn evaluate(&self, expression: &str) -> Value {
        self.send("/execute/sync", json!({"script": format!("return {expression}"), "args": []}))
    }

    /// Presses the keys, at whatever has the focus.
    pub(super) fn press(&self, keys: &str) {
        let strokes = keys
            .chars()
            .flat_map(|key| ["keyDown", "keyUp"].map(|it| json!({"type": it, "value": key})));
        let keyboard = json!({"type": "key", "id": "keyboard", "actions": Vec::from_iter(strokes)});
        self.send("/actions", json!({"actions": [keyboard]}));
    }

    /// Presses Tab until the focus is on the element with this text, label or id.
    #[track_caller]
    pub(super) fn tab_to(&self, name: &str) {
        let names = "[document.activeElement].flatMap(it => [it.textContent, it.ariaLabel, it.id])";
        until(&format!("{name} has the focus"), || {
            self.press("\u{e004}");
            self.evaluate(names).as_array().unwrap().contains(&name.into())
        });
    }

    #[track_caller]
    pub(super) fn sees(&self, text: &str) {
        let shown = || self.evaluate("document.body.innerText");
        until(&format!("the page shows {text:?}"), || shown().as_str().unwrap().contains(text));
    }

    /// Scripts that failed, and whatever the page was refused.
    pub(super) fn errors(&self) -> Value {
        self.send("/se/log", json!({"type": "browser"}))
    }
}

/// Not all of Chromium's processes keep the variables by which the sandbox would find them.
impl Drop for Browser<'_> {
    fn drop(&mut self) {
        self.cell.command("curl").words("--silent --request DELETE").arg(&self.session).run();
    }
}
