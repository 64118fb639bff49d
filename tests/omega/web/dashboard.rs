//! The dashboard, in a browser.

use serde_json::json;

use super::{Caller, browser::Browser};
use crate::harness::{Daemon, Sandbox, until};

const ENTER: &str = "\u{e007}";
const RIGHT: &str = "\u{e014}";
const MARKUP: &str = "<img src=x onerror=alert(1)>";
const FIRST_SQUARE: &str =
    "[...document.querySelector('canvas').getContext('2d').getImageData(20, 20, 1, 1).data]";

fn link(up: Daemon) -> (String, Daemon) {
    let up = up.once_it_says("Ctrl-C stops it");
    let link = up.output().split_whitespace().find(|word| word.starts_with("http")).unwrap().into();
    (link, up)
}

#[test]
fn the_link_only_reads_and_ends_with_the_next_start() {
    let cell = Sandbox::new();
    let (first, mut up) = link(cell.up(0, 1));
    let holder =
        || Caller { token: first.split_once("#token=").unwrap().1.into(), ..Caller::admin(&cell) };
    holder().ok("GET /v1/status");
    holder().apply(403, "", "{job: a, command: b}");
    up.stop();
    let _up = link(cell.up(0, 1));
    holder().expect(401, "GET /v1/status");
}

#[test]
#[ignore = "needs Chromium"]
fn every_page_follows_the_cell_by_keyboard_and_shows_markup_as_text() {
    let cell = Sandbox::new();
    let (link, _up) = link(cell.up(2, 4));
    let browser = Browser::start(&cell);
    browser.open(link.split_once('#').unwrap().0);
    browser.sees("Sign in");
    browser.open(&link);
    browser.sees("Nodes ready\n2");
    assert_eq!(browser.evaluate("location.hash"), "#/nodes");

    cell.apply(&format!("{{job: web, type: system, command: \"echo '{MARKUP}'; sleep 86400\"}}"));
    cell.apply("{job: huge, resources: {cpu: 64}, command: 'true'}");
    browser.tab_to("Nodes. The arrow keys choose one.");
    browser.press(&RIGHT.repeat(2));
    browser.sees("node-2 is ready. Reserved: CPU 3%, memory 2%. Tasks: 1 from service.");
    until("it is blue", || browser.evaluate(FIRST_SQUARE) == json!([0x00, 0x72, 0xb2, 255]));
    browser.tab_to("theme");
    browser.press(ENTER);
    until("it is light blue", || browser.evaluate(FIRST_SQUARE) == json!([0x56, 0xb4, 0xe9, 255]));

    for (control, text) in [
        ("Jobs", "2/2 ready"),
        ("huge", "no node can take a task of cpu=64"),
        ("Jobs", "0/1 done"),
        ("web", "2 of 2 tasks are healthy at version 1"),
        ("Log of task 2", &format!("End of the log of task 2\n{MARKUP}")),
        ("Schedulers", "batch\t1\t1\t1\t0"),
        ("Members", "leader"),
    ] {
        browser.tab_to(control);
        browser.press(ENTER);
        browser.sees(text);
    }
    assert_eq!(browser.errors(), json!([]));
}
