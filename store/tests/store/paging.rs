//! Lists come in pages that together hold each item once.

use omega_proto::v1::*;

use crate::harness::*;

#[tokio::test(flavor = "multi_thread")]
async fn jobs_and_tasks_are_the_same_at_any_page_size() {
    let cell = LiveCell::start(1).await;
    let admin = cell.admin();
    let names = ["a/one", "a/two", "a-b/three", "b/four"];
    admin.apply(jobs(names.map(|name| array(name, 3)))).await.unwrap();
    let only_a = Some(ObjectFilter { namespace: "a".into(), ..Default::default() });

    for (filter, expected) in
        [(everywhere(), &["three", "one", "two", "four"][..]), (only_a, &["one", "two"])]
    {
        for page_size in [1, 2, 5, 0] {
            let request =
                ListJobsRequest { filter: filter.clone(), page_size, ..Default::default() };
            let jobs = admin.all_jobs(request).await.unwrap();
            assert_eq!(Vec::from_iter(jobs.iter().map(|job| &job.name)), expected);

            let request =
                ListTasksRequest { filter: filter.clone(), page_size, ..Default::default() };
            let tasks = admin.all_tasks(request).await.unwrap();
            let each = expected.iter().flat_map(|&job| (0..3).map(move |index| (job, index)));
            assert!(tasks.iter().map(|task| (&*task.job, task.index)).eq(each), "{tasks:?}");
        }
    }
    let garbled = ListTasksRequest { page_token: "garbled".into(), ..Default::default() };
    assert_eq!(refused(admin.list_tasks(garbled).await, Reason::Invalid).field, "page_token");
}

#[tokio::test(flavor = "multi_thread")]
async fn nodes_are_the_same_at_any_page_size() {
    let cell = LiveCell::start(1).await;
    let admin = cell.admin();
    for (name, zone) in [("n4", "a"), ("n3", "a"), ("n2", "b"), ("n1", "a"), ("n5", "b")] {
        let mut request = node(name);
        request.node.as_mut().unwrap().labels.insert("zone".into(), zone.into());
        admin.register_node(request).await.unwrap();
    }
    let in_a = Requirement { label: "zone".into(), values: vec!["a".into()], ..Default::default() };
    for page_size in [1, 2, 3, 0] {
        let request =
            ListNodesRequest { selector: vec![in_a.clone()], page_size, ..Default::default() };
        let nodes = admin.all_nodes(request).await.unwrap().into_iter();
        assert_eq!(Vec::from_iter(nodes.map(|node| node.spec.unwrap().name)), ["n1", "n3", "n4"]);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_page_is_bounded_in_items_in_bytes_and_in_what_it_looks_at() {
    let cell = LiveCell::start(1).await;
    let admin = cell.admin();
    let job = numbered(admin.submit(array("vast", 10_000_000)).await);
    let greedy = ListTasksRequest { job, page_size: u32::MAX, ..Default::default() };
    assert_eq!(admin.list_tasks(greedy.clone()).await.unwrap().tasks.len(), 1000);
    let failed = admin.list_tasks(ListTasksRequest { state: State::Failed.into(), ..greedy }).await;
    assert!(failed.is_ok_and(|page| page.tasks.is_empty() && !page.next_page_token.is_empty()));

    admin.apply(jobs((0..5).map(|at| bulky(&format!("large-{at}"), 1_000_000)))).await.unwrap();
    // A generated stub accepts 4 MiB.
    let mut stub = jobs_client::JobsClient::new(channel(&cell, 1));
    let page = stub.list_jobs(signed(&cell.config().token, ListJobsRequest::default())).await;
    assert!(!page.unwrap().into_inner().next_page_token.is_empty());
    assert_eq!(admin.names().await.len(), 6);
}

#[tokio::test(flavor = "multi_thread")]
async fn schedulers_quotas_and_tokens_are_the_same_at_any_page_size() {
    let cell = LiveCell::start(1).await;
    let admin = cell.admin();
    for name in ["c", "a", "b"] {
        cell.grant(name, Role::Submitter, &[name]).await;
        admin.apply(quota(name)).await.unwrap();
        let (scheduler, instance) = (name.into(), name.into());
        let request = RegisterSchedulerRequest { scheduler, instance, ..Default::default() };
        admin.register_scheduler(request).await.unwrap();
    }
    for page_size in [1, 2, 0] {
        let request = ListSchedulersRequest { page_size, ..Default::default() };
        let first = admin.list_schedulers(request.clone()).await.unwrap();
        assert_eq!(first.next_page_token.is_empty(), page_size == 0);
        let schedulers = admin.all_schedulers(request).await.unwrap();
        assert_eq!(Vec::from_iter(schedulers.iter().map(|it| &it.name)), ["a", "b", "c"]);

        let request = ListQuotasRequest { page_size, ..Default::default() };
        let quotas = admin.all_quotas(request).await.unwrap().into_iter();
        let namespaces = quotas.map(|it| it.quota.unwrap().spec.unwrap().namespace);
        assert_eq!(Vec::from_iter(namespaces), ["a", "b", "c"]);

        let tokens = admin.all_tokens(ListTokensRequest { page_size, ..Default::default() }).await;
        let submitters = tokens.unwrap().into_iter().filter(|it| it.role() == Role::Submitter);
        assert_eq!(Vec::from_iter(submitters.map(|token| token.name)), ["a", "b", "c"]);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_namespace_that_cannot_exist_is_refused_and_not_listed_as_empty() {
    let cell = LiveCell::start(1).await;
    let filter = Some(ObjectFilter { namespace: "Research".into(), ..Default::default() });
    let listed = cell.admin().list_jobs(ListJobsRequest { filter, ..Default::default() }).await;
    assert_eq!(refused(listed, Reason::Invalid).field, "filter.namespace");
}
