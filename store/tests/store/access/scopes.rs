//! A token is for some namespaces, schedulers or nodes, and reaches no others.

use omega_client::Client;
use omega_proto::v1::*;

use crate::harness::*;

/// A cell with a job and a quota in each of two namespaces, a submitter for `ours`, and the id of
/// the job in `theirs`.
async fn two_teams() -> (LiveCell, Client, u64) {
    let forecast =
        || omega_store::Options { forecast: Some(omega_schedulers::forecast), ..options() };
    let cell = LiveCell::start_with(1, forecast).await;
    let us = cell.client(&cell.grant("us", Role::Submitter, &["ours"]).await);
    us.submit(job("ours/open")).await;
    let admin = cell.admin();
    for namespace in ["ours", "theirs"] {
        admin.apply(quota(namespace)).await.unwrap();
    }
    let theirs = admin.submit(job("theirs/hidden")).await;
    (cell, us, theirs)
}

/// Makes every call that names a job.
async fn refuses_all_about(client: &Client, job: Option<JobRef>, reason: Reason) -> Vec<Error> {
    let job = || job.clone();
    let tasks = ListTasksRequest { job: job(), ..Default::default() };
    let watch = WatchJobsRequest { jobs: Vec::from_iter(job()), filter: None };
    let logs = ReadLogsRequest { job: job(), ..Default::default() };
    let explain = ExplainJobRequest { job: job(), consistency: None };
    vec![
        refused(client.get_job(GetJobRequest { job: job(), consistency: None }).await, reason),
        refused(client.list_tasks(tasks).await, reason),
        refused(client.watch_jobs(watch).await, reason),
        refused(client.wait_job(WaitJobRequest { job: job() }).await, reason),
        refused(client.read_logs(logs).await, reason),
        refused(client.explain_job(explain).await, reason),
        refused(client.cancel_job(cancel(job())).await, reason),
        refused(client.delete_job(delete(job())).await, reason),
    ]
}

#[tokio::test(flavor = "multi_thread")]
async fn a_submitter_cannot_reach_another_namespaces_job_by_name_or_by_id() {
    let (cell, us, id) = two_teams().await;
    for name in ["theirs/hidden", "theirs/absent", "in-default"] {
        refuses_all_about(&us, named(name), Reason::Forbidden).await;
    }
    let disguised = Some(JobRef { id, ..named("ours/open").unwrap() });
    for job in [numbered(id), disguised] {
        for error in refuses_all_about(&us, job, Reason::NotFound).await {
            assert_eq!(error.message, format!("there is no job with id {id}"));
        }
    }
    let job = cell.admin().get_job(GetJobRequest { job: numbered(id), consistency: None }).await;
    assert_eq!(job.unwrap().job.unwrap().state(), State::Pending);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_submitter_applies_nothing_outside_its_namespaces_even_in_a_dry_run() {
    let (cell, us, _) = two_teams().await;
    for dry_run in [false, true] {
        let mixed = ApplyRequest { dry_run, ..jobs([job("ours/new"), job("theirs/new")]) };
        assert_eq!(refused(us.apply(mixed).await, Reason::Forbidden).field, "documents[1]");
        refused(us.apply(ApplyRequest { dry_run, ..jobs([job("new")]) }).await, Reason::Forbidden);
        refused(us.apply(ApplyRequest { dry_run, ..quota("ours") }).await, Reason::Forbidden);
    }
    assert_eq!(cell.admin().names().await, ["open", "hidden"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_submitters_lists_leave_out_other_namespaces() {
    let (_cell, us, _) = two_teams().await;
    assert_eq!(us.names().await, ["open"]);
    let tasks = us.all_tasks(ListTasksRequest { filter: everywhere(), ..Default::default() }).await;
    assert_eq!(Vec::from_iter(tasks.unwrap().into_iter().map(|task| task.job)), ["open"]);
    let quotas = us.list_quotas(Default::default()).await.unwrap().quotas;
    let namespaces = quotas.into_iter().map(|usage| usage.quota.unwrap().spec.unwrap().namespace);
    assert_eq!(Vec::from_iter(namespaces), ["ours"]);
    let events = us.list_events(ListEventsRequest { routine: true, ..Default::default() }).await;
    let objects = events.unwrap().events.into_iter().map(|event| event.object);
    assert_eq!(Vec::from_iter(objects), ["job/open", "quota/ours"]);

    let filter = || Some(ObjectFilter { namespace: "theirs".into(), ..Default::default() });
    let jobs = ListJobsRequest { filter: filter(), ..Default::default() };
    refused(us.list_jobs(jobs).await, Reason::Forbidden);
    let tasks = ListTasksRequest { filter: filter(), ..Default::default() };
    refused(us.list_tasks(tasks).await, Reason::Forbidden);
    let watch = WatchJobsRequest { filter: filter(), ..Default::default() };
    refused(us.watch_jobs(watch).await, Reason::Forbidden);
    let events = ListEventsRequest { namespace: "theirs".into(), ..Default::default() };
    refused(us.list_events(events).await, Reason::Forbidden);

    let filter = Some(ObjectFilter { namespace: "ours".into(), ..Default::default() });
    let astray = ListJobsRequest { filter, page_token: "theirs/".into(), ..Default::default() };
    assert_eq!(us.list_jobs(astray).await.unwrap().jobs, []);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_submitters_watch_leaves_out_other_namespaces() {
    let (cell, us, theirs) = two_teams().await;
    let request = WatchJobsRequest { filter: everywhere(), ..Default::default() };
    let mut watch = us.watch_jobs(request).await.unwrap();
    cell.admin().submit(job("theirs/later")).await;
    cell.admin().delete_job(delete(numbered(theirs))).await.unwrap();
    let last = us.submit(job("ours/last")).await;
    loop {
        let message = soon("the watch goes on", watch.message()).await.unwrap().unwrap();
        let is_ours = message.jobs.iter().all(|job| job.namespace == "ours");
        assert!(is_ours && message.removed.is_empty(), "{message:?}");
        if message.jobs.iter().any(|job| job.id == last) {
            break;
        }
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_dry_run_does_not_name_another_namespaces_victims() {
    let (cell, us, theirs) = two_teams().await;
    let admin = cell.admin();
    let agent = Agent::register(&admin, "n1").await;
    Instance::register(&admin).await.place(theirs, 0, &agent).await;

    let mut urgent = JobSpec { priority: Some(250), ..job("ours/urgent") };
    urgent.task.as_mut().unwrap().resources = node("n1").node.unwrap().capacity;
    let request = ApplyRequest { dry_run: true, ..jobs([urgent]) };
    assert_eq!(us.apply(request.clone()).await.unwrap().placements[0].evicts, ["?"]);
    assert_eq!(admin.apply(request).await.unwrap().placements[0].evicts, ["hidden/0"]);
    assert_eq!(us.names().await, ["open"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_scheduler_cannot_act_under_another_name() {
    let cell = LiveCell::start(1).await;
    let other = cell.client(&cell.grant("other", Role::Scheduler, &["other"]).await);
    let mut batch = Instance::register(&cell.admin()).await;
    let session = || Some(batch.session.clone());
    let heartbeat = HeartbeatRequest { session: session(), ..Default::default() };

    let (scheduler, instance) = ("batch".into(), "one".into());
    let register = RegisterSchedulerRequest { scheduler, instance, ..Default::default() };
    refused(other.register_scheduler(register).await, Reason::Forbidden);
    refused(other.heartbeat(heartbeat.clone()).await, Reason::Forbidden);
    refused(other.resign(ResignRequest { session: session() }).await, Reason::Forbidden);
    batch.client = other;
    refused(batch.commit(Vec::new()).await, Reason::Forbidden);
    batch.session.scheduler = "other".into();
    refused(batch.commit(Vec::new()).await, Reason::SessionEnded);
    cell.admin().heartbeat(heartbeat).await.unwrap();
}

#[tokio::test(flavor = "multi_thread")]
async fn a_node_cannot_act_as_another_or_with_another_key() {
    let cell = LiveCell::start(1).await;
    let any_node = cell.client(&cell.grant("any", Role::Node, &[]).await);
    let only_n2 = cell.client(&cell.grant("only", Role::Node, &["n2"]).await);
    let (n1, n2) = (Agent::register(&any_node, "n1").await, Agent::register(&only_n2, "n2").await);

    refused(only_n2.register_node(node("n1")).await, Reason::Forbidden);
    let usurper = RegisterNodeRequest { key: node("n2").key, ..node("n1") };
    refused(any_node.register_node(usurper).await, Reason::NameTaken);
    let weak = RegisterNodeRequest { key: "short".into(), ..node("n3") };
    refused(any_node.register_node(weak).await, Reason::Invalid);

    let other_token = Agent { client: only_n2, ..n1.clone() };
    let session = NodeSession { key: node("n2").key, ..n1.session.clone() };
    for impostor in [other_token, Agent { session, ..n1.clone() }] {
        refused(impostor.report(&[], None).await, Reason::Forbidden);
        refused(impostor.attach(&[]).await, Reason::Forbidden);
    }

    let admin = cell.admin();
    let id = admin.submit(job("work")).await;
    let on_n1 = Instance::register(&admin).await.place(id, 0, &n1).await;
    n2.report(&[on_n1], Some(0)).await.unwrap();
    assert_eq!(admin.all_tasks(Default::default()).await.unwrap()[0].state(), State::Pending);
    for (agent, assigned) in [(n1, 1), (n2, 0)] {
        let told = assignments(&mut agent.attach(&[]).await.unwrap()).await;
        assert_eq!((told.assignments.len(), told.templates.len()), (assigned, assigned));
    }
}
