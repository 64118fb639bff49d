//! The routes for what is not a job.

use omega_jobfile::parse;
use omega_proto::v1::*;
use omega_views::{config::full_json, form::Json};
use serde_json::json;

use crate::{
    answer::{Answer, answer, page},
    call::Call,
};

pub(crate) async fn configs(mut call: Call, kind: ConfigKind) -> Answer {
    let (filter, (page_size, page_token)) = (call.filter()?, call.page()?);
    let key = if kind == ConfigKind::Secret { "secrets" } else { "configs" };
    let request =
        ListConfigsRequest { kind: kind.into(), filter, consistency: None, page_size, page_token };
    let found = call.configs()?.list_configs(request).await?.into_inner();
    page(found.revision, key, found.configs, found.next_page_token)
}

pub(crate) async fn config(mut call: Call, kind: ConfigKind) -> Answer {
    let request = GetConfigRequest { config: config_ref(&mut call, kind), consistency: None };
    let found = call.configs()?.get_config(request).await?.into_inner();
    answer(full_json(&found.config.unwrap_or_default()))
}

pub(crate) async fn delete_config(mut call: Call, kind: ConfigKind) -> Answer {
    let (config, (request_id, if_revision)) = (config_ref(&mut call, kind), call.guards()?);
    let request = DeleteConfigRequest { config, request_id, if_revision };
    answer(json!({"revision": call.configs()?.delete_config(request).await?.get_ref().revision}))
}

fn config_ref(call: &mut Call, kind: ConfigKind) -> Option<ConfigRef> {
    Some(ConfigRef {
        kind: kind.into(),
        namespace: call.text("namespace"),
        name: call.name.clone(),
    })
}

pub(crate) async fn aliases(mut call: Call) -> Answer {
    let (filter, consistency) = (call.filter()?, call.consistency()?);
    let (page_size, page_token) = call.page()?;
    let request = ListAliasesRequest { filter, consistency, page_size, page_token };
    let found = call.services()?.list_aliases(request).await?.into_inner();
    page(found.revision, "aliases", found.aliases, found.next_page_token)
}

pub(crate) async fn delete_alias(mut call: Call) -> Answer {
    let (namespace, (request_id, if_revision)) = (call.text("namespace"), call.guards()?);
    let request =
        DeleteAliasRequest { namespace, name: call.name.clone(), request_id, if_revision };
    answer(json!({"revision": call.services()?.delete_alias(request).await?.get_ref().revision}))
}

pub(crate) async fn nodes(mut call: Call) -> Answer {
    let (selector, consistency) = (call.selector()?, call.consistency()?);
    let (page_size, page_token) = call.page()?;
    let request =
        ListNodesRequest { selector, consistency, page_size, page_token, by_scheduler: false };
    let found = call.cells()?.list_nodes(request).await?.into_inner();
    page(found.revision, "nodes", found.nodes, found.next_page_token)
}

pub(crate) async fn quotas(mut call: Call) -> Answer {
    let (consistency, (page_size, page_token)) = (call.consistency()?, call.page()?);
    let request = ListQuotasRequest { consistency, page_size, page_token };
    let found = call.cells()?.list_quotas(request).await?.into_inner();
    page(found.revision, "quotas", found.quotas, found.next_page_token)
}

pub(crate) async fn events(mut call: Call) -> Answer {
    let request = ListEventsRequest {
        namespace: call.text("namespace"),
        object: match call.text("object") {
            job if !job.is_empty() && !job.contains('/') && job != "cell" => format!("job/{job}"),
            object => object,
        },
        routine: call.flag("routine")?,
        limit: call.number("limit")?.unwrap_or(0),
    };
    let found = call.cells()?.list_events(request).await?.into_inner();
    page(found.revision, "events", found.events, String::new())
}

pub(crate) async fn conflicts(mut call: Call) -> Answer {
    let since = call.parsed("since", parse::duration)?;
    let request = GetConflictsRequest {
        within_ms: since.map_or(0, |it| u64::try_from(it.as_millis()).unwrap_or(u64::MAX).max(1)),
        scheduler: call.text("scheduler"),
        latest: call.number("latest")?.unwrap_or(0),
        periods: call.number("periods")?.unwrap_or(0),
    };
    answer(call.cells()?.get_conflicts(request).await?.get_ref().json())
}

pub(crate) async fn status(call: Call) -> Answer {
    answer(call.cells()?.get_status(GetStatusRequest::default()).await?.get_ref().json())
}
