//! Configs are read, listed, tried out and deleted, each within its namespace.

use omega_client::{Client, Error};
use omega_proto::v1::{
    ConfigKind::{Config, Secret},
    *,
};

use crate::harness::*;

async fn get(
    client: &Client,
    kind: ConfigKind,
    name: &str,
) -> Result<omega_proto::v1::Config, Error> {
    let request = GetConfigRequest { config: config_named(kind, name), consistency: None };
    Ok(client.get_config(request).await?.config.unwrap())
}

async fn remove(client: &Client, kind: ConfigKind, name: &str) -> Result<u64, Error> {
    let request = DeleteConfigRequest { config: config_named(kind, name), ..Default::default() };
    Ok(client.delete_config(request).await?.revision)
}

#[tokio::test(flavor = "multi_thread")]
async fn a_submitter_reads_lists_and_changes_only_those_of_its_namespaces() {
    let cell = LiveCell::start(1).await;
    let admin = cell.admin();
    for name in ["a/one", "a/two", "b/hidden", "c/three"] {
        admin.apply(config(Config, name, &[("key", name)])).await.unwrap();
    }
    admin.apply(config(Secret, "a/one", &[("password", "x")])).await.unwrap();
    let user = cell.client(&cell.grant("user", Role::Submitter, &["a", "c"]).await);

    assert_eq!(get(&user, Config, "a/one").await.unwrap().spec.unwrap().data["key"], "a/one");
    let secret = get(&user, Secret, "a/one").await.unwrap();
    assert_eq!((secret.keys, secret.spec.unwrap().data.len()), (vec!["password".into()], 0));
    says(&refused(get(&user, Secret, "a/two").await, Reason::NotFound), &["no secret \"two\""]);

    let consistency = Some(Consistency { at: Some(consistency::At::ExactRevision(1)) });
    let past = user
        .list_configs(ListConfigsRequest {
            consistency,
            filter: everywhere(),
            ..Default::default()
        })
        .await;
    says(&refused(past, Reason::Invalid), &["past revision"]);

    let mut request =
        ListConfigsRequest { filter: everywhere(), page_size: 1, ..Default::default() };
    let mut pages = Vec::new();
    while pages.is_empty() || !request.page_token.is_empty() {
        let mut page = user.list_configs(request.clone()).await.unwrap();
        let spec = page.configs.remove(0).spec.unwrap();
        pages.push(format!("{} {} {}", spec.name, spec.data.len(), page.next_page_token));
        request.page_token = page.next_page_token;
    }
    assert_eq!(pages, ["one 0 a/two", "two 0 c/three", "three 0 "]);

    for kind in [Config, Secret] {
        refused(get(&user, kind, "b/hidden").await, Reason::Forbidden);
        refused(remove(&user, kind, "b/hidden").await, Reason::Forbidden);
        refused(user.apply(config(kind, "b/hidden", &[])).await, Reason::Forbidden);
    }
    remove(&user, Config, "a/one").await.unwrap();
    refused(get(&user, Config, "a/one").await, Reason::NotFound);
    get(&user, Secret, "a/one").await.unwrap();
}

#[tokio::test(flavor = "multi_thread")]
async fn a_dry_run_says_which_jobs_would_roll_and_one_in_use_is_not_deleted() {
    let cell = LiveCell::start(1).await;
    let admin = cell.admin();
    for (kind, name) in [(Config, "web"), (Secret, "api")] {
        admin.apply(config(kind, name, &[("key", "old")])).await.unwrap();
        admin.submit(importing(service(name, 1), kind, name, "")).await;
        let before = get(&admin, kind, name).await.unwrap();
        assert_eq!(before.used_by, [name]);

        let try_out = async |value| {
            let request = ApplyRequest { dry_run: true, ..config(kind, name, &[("key", value)]) };
            let result = admin.apply(request).await.unwrap().results.remove(0);
            (result.effect(), result.rolled_jobs)
        };
        assert_eq!(try_out("old").await, (Effect::Unchanged, vec![]));
        assert_eq!(try_out("new").await, (Effect::Updated, vec![name.into()]));
        assert_eq!(get(&admin, kind, name).await.unwrap(), before);
        says(&refused(remove(&admin, kind, name).await, Reason::WrongState), &[name]);
    }
}
