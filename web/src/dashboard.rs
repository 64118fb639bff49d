//! The dashboard's files, which hold nothing of the cell, and the one route that only it uses.

use axum::{Router, http::header::CONTENT_TYPE, routing::get};
use omega_proto::v1::{ListNodesRequest, Node};
use omega_views::{node, resources::amounts};
use serde_json::{Value, json};

use crate::{
    Handler,
    answer::{Answer, answer},
    call::{Call, LOCAL},
};

macro_rules! files {
    ($($kind:literal: $($name:literal)*;)*) => {
        [$($((concat!("/dashboard/", $name), $kind, include_str!(concat!("../dashboard/", $name))),)*)*]
    };
}

pub(crate) fn routes() -> Router<Handler> {
    let page = ("/", "text/html; charset=utf-8", include_str!("../dashboard/index.html"));
    let files = files! {
        "text/css": "style.css";
        "image/svg+xml": "icon.svg";
        "text/javascript": "api.js" "chart.js" "dom.js" "job.js" "jobs.js" "main.js" "members.js"
            "nodes.js" "schedulers.js";
    };
    let router = Router::new().route("/dashboard/nodes", get(nodes));
    files.into_iter().chain([page]).fold(router, |router, (path, kind, text)| {
        router.route(path, get(async move || ([(CONTENT_TYPE, kind)], text)))
    })
}

/// Every node, in brief. The page has just read the status, so no page of this waits for the leader.
async fn nodes(call: Call) -> Answer {
    let (mut client, mut all) = (call.cells()?, Vec::new());
    let mut request =
        ListNodesRequest { by_scheduler: true, consistency: LOCAL, ..Default::default() };
    loop {
        let page = client.list_nodes(request.clone()).await?.into_inner();
        all.extend(page.nodes.iter().map(brief));
        if page.next_page_token.is_empty() {
            return answer(all.into());
        }
        request.page_token = page.next_page_token;
    }
}

fn brief(node: &Node) -> Value {
    let capacity = node.spec.as_ref().map(|spec| amounts(&spec.capacity)).unwrap_or_default();
    let reserved = amounts(&node.reserved);
    let percent = |resource| match capacity.get(resource) {
        0 => None,
        all => Some((100.0 * reserved.get(resource) as f64 / all as f64).round() as u64),
    };
    let percents = ["cpu", "memory", "gpu"].map(percent);
    json!([node::name(node), node::standing(node), percents, node.tasks_by_scheduler])
}
