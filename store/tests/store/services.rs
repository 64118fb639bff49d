//! A service as its users and the proxies see it, while an agent plays out its life.

use omega_client::{Client, EndpointWatch};
use omega_proto::v1::*;
use tokio_util::task::AbortOnDropHandle;

use crate::harness::*;

/// A cell with one node, and the service `web` of one task, which has been placed.
struct Scene {
    cell: LiveCell,
    admin: Client,
    agent: Agent,
    line: Line,
    first: AttemptId,
    _scheduler: AbortOnDropHandle<()>,
}

impl Scene {
    async fn start(members: u64, spec: JobSpec) -> Self {
        let cell = LiveCell::start(members).await;
        let admin = cell.admin();
        let (agent, _scheduler) =
            (Agent::register(&admin, "n1").await, built_in("service", &admin));
        admin.submit(spec).await;
        let mut line = Line::open(&agent).await;
        let first = line.order().await.0;
        Self { cell, admin, agent, line, first, _scheduler }
    }

    async fn healthy(spec: JobSpec) -> Self {
        let scene = Self::start(1, spec).await;
        scene.agent.reach(scene.first, Phase::Ready, None).await;
        assert!(scene.wait().await.healthy);
        scene
    }

    async fn wait(&self) -> Job {
        let waiting = self.admin.wait_job(WaitJobRequest { job: named("web") });
        soon("the job settles", waiting).await.unwrap().job.unwrap()
    }

    async fn job(&self) -> Job {
        let request = GetJobRequest { job: named("web"), consistency: None };
        self.admin.get_job(request).await.unwrap().job.unwrap()
    }

    async fn task(&self) -> Task {
        let request = ListTasksRequest { job: named("web"), ..Default::default() };
        let mut tasks = self.admin.all_tasks(request).await.unwrap();
        assert_eq!(tasks.len(), 1, "{tasks:?}");
        tasks.remove(0)
    }

    async fn until_the_task_says(&self, words: &str) -> Task {
        eventually(words, async || Some(self.task().await).filter(|it| it.reason.contains(words)))
            .await
    }

    /// Starts an update, and gives its first attempt.
    async fn restart(&mut self) -> AttemptId {
        let request = RestartJobRequest { job: named("web"), ..Default::default() };
        assert_eq!(self.admin.restart_job(request).await.unwrap().result.unwrap().spec_version, 2);
        self.line.order().await.0
    }
}

fn failing(sequence: u32, unready: bool) -> Option<Condition> {
    Some(Condition { sequence, unready, message: "GET / gave 500".into() })
}

fn giving_up(auto_rollback: bool) -> JobSpec {
    let (max_failures, auto_rollback) = (Some(1), Some(auto_rollback));
    JobSpec {
        rollout: Some(Rollout { max_failures, auto_rollback, ..Default::default() }),
        ..service("web", 1)
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn routes_and_endpoints_follow_health_through_a_change_of_leader() {
    let spec = JobSpec { expose: [("http".into(), 8080)].into(), ..service("web", 1) };
    let scene = Scene::start(3, spec).await;
    let Scene { cell, admin, agent, first, .. } = &scene;
    let mut watch = EndpointWatch::new(cell.admin(), named("web").unwrap());
    let mut endpoints = async || soon("endpoints", watch.changed()).await.unwrap().endpoints;
    assert_eq!(endpoints().await, []);

    agent.reach(*first, Phase::Ready, None).await;
    let ports = scene.task().await.ports;
    let address = format!("n1:{}", ports["http"]);
    let healthy =
        [Endpoint { index: 0, attempt: 1, node: "n1".into(), address: "n1".into(), ports }];
    assert_eq!(endpoints().await, healthy);

    cell.make_leader(cell.followers().await[0]).await;
    let bystander = Agent::register(admin, "n2").await;
    let mut line = Line::open(&bystander).await;
    let route = Route {
        port: 8080,
        namespace: "default".into(),
        name: "web".into(),
        addresses: vec![address],
        host: String::new(),
    };
    let only = |route: &Route| Routes { routes: vec![route.clone()], ..Default::default() };
    assert_eq!(line.routes().await, Routes { complete: true, ..only(&route) });

    // Nothing is sent for a job that is not exposed, or for a change that moves no endpoint.
    admin.submit(job("unrelated")).await;
    agent.reach(*first, Phase::Ready, failing(1, false)).await;
    agent.reach(*first, Phase::Ready, failing(2, true)).await;
    assert_eq!(line.routes().await, only(&Route { addresses: vec![], ..route.clone() }));
    assert_eq!(endpoints().await, []);
    assert_eq!(scene.task().await.reason, "no longer ready: GET / gave 500");
    agent.reach(*first, Phase::Ready, failing(3, false)).await;
    assert_eq!(line.routes().await, only(&route));
    assert_eq!(endpoints().await, healthy);

    admin.delete_job(delete(named("web"))).await.unwrap();
    assert_eq!(
        line.routes().await,
        Routes { removed: vec![Route { port: 8080, ..Default::default() }], ..Default::default() }
    );
    assert_eq!(endpoints().await, []);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_node_that_runs_containers_is_told_the_names_of_jobs_and_aliases() {
    let (expose, labels) = ([("http".into(), 8080)].into(), [("app".into(), "shop".into())].into());
    let mut scene = Scene::healthy(JobSpec { expose, labels, ..service("web", 1) }).await;
    while scene.line.routes().await.routes.iter().all(|route| route.addresses.is_empty()) {}
    let (admin, address) = (&scene.admin, format!("n1:{}", scene.task().await.ports["http"]));
    let mut request = node("n2");
    request.node.as_mut().unwrap().containers = Some(Box::default());
    let session = admin.register_node(request.clone()).await.unwrap().session.unwrap();
    let agent =
        Agent { client: admin.clone(), session: NodeSession { key: request.key, ..session } };
    let mut line = Line::open(&agent).await;
    let mut news = async || {
        let Routes { routes, removed, .. } = line.routes().await;
        assert!(routes.iter().all(|route| route.addresses == [address.clone()]), "{routes:?}");
        [routes, removed].map(|all| {
            Vec::from_iter(all.iter().map(|it| format!("{}:{}", it.host, it.port))).join(" ")
        })
    };
    assert_eq!(news().await, [":8080 web.default:8080", ""]);

    let target = Some(alias_port::Target::TargetName("http".into()));
    let alias = AliasSpec {
        name: "web".into(),
        selector: [("app".into(), "shop".into())].into(),
        ports: vec![AliasPort { port: 80, target, expose: Some(30080) }],
        names_tasks: true,
        ..Default::default()
    };
    let documents =
        vec![Document { kind: Some(document::Kind::Alias(alias)), ..Default::default() }];
    admin.apply(ApplyRequest { documents, ..Default::default() }).await.unwrap();
    let of_alias = ":30080 web-0.web.default:80 web.default:80";
    assert_eq!(news().await, [of_alias, "web.default:8080"]);
    let listed = admin.all_aliases(Default::default()).await.unwrap();
    assert_eq!((&listed[0].jobs[..], listed[0].endpoints), (&["web".to_owned()][..], 1));

    admin
        .delete_alias(DeleteAliasRequest { name: "web".into(), ..Default::default() })
        .await
        .unwrap();
    assert_eq!(news().await, ["web.default:8080", of_alias]);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_watch_of_endpoints_waits_for_its_name_and_outlasts_the_store() {
    let mut cell = LiveCell::start(1).await;
    let admin = cell.admin();
    let mut watch = EndpointWatch::new(admin.clone(), named("web").unwrap());
    assert_eq!(watch.changed().await.unwrap().endpoints, []);
    cell.stop_all().await;
    cell.start_all().await;

    let (agent, _scheduler) = (Agent::register(&admin, "n1").await, built_in("service", &admin));
    let id = admin.submit(service("web", 1)).await;
    agent.reach(Line::open(&agent).await.order().await.0, Phase::Ready, None).await;
    assert_eq!(soon("an endpoint", watch.changed()).await.unwrap().endpoints.len(), 1);

    let stranger = cell.client(&cell.grant("stranger", Role::Submitter, &["other"]).await);
    for (job, reason) in [(named("web"), Reason::Forbidden), (numbered(id), Reason::NotFound)] {
        let request = ListEndpointsRequest { job: job.clone(), ..Default::default() };
        refused(stranger.list_endpoints(request).await, reason);
        let request = WatchEndpointsRequest { job: job.clone(), consistency: None };
        refused(stranger.watch_endpoints(request).await, reason);
        let request = ListVersionsRequest { job: job.clone(), ..Default::default() };
        refused(stranger.list_versions(request).await, reason);
        let request = ScaleJobRequest { job: job.clone(), ..Default::default() };
        refused(stranger.scale_job(request).await, reason);
        let request = RestartJobRequest { job: job.clone(), ..Default::default() };
        refused(stranger.restart_job(request).await, reason);
        refused(
            stranger.rollback_job(RollbackJobRequest { job, ..Default::default() }).await,
            reason,
        );
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_task_with_two_attempts_is_listed_once_and_has_both_logs() {
    let mut scene = Scene::healthy(service("web", 1)).await;
    let second = scene.restart().await;
    scene.agent.reach(second, Phase::Running, failing(1, false)).await;

    let (job, task) = (scene.job().await, scene.task().await);
    assert_eq!(
        job.reason,
        "rolling out version 2, with 0 of 1 tasks up to date; task 0: GET / gave 500"
    );
    let StageProgress { running, ready, up_to_date, pending, .. } = job.stages[0];
    assert_eq!((job.healthy, running, ready, up_to_date, pending), (false, 1, 1, 0, 0));
    assert_eq!((task.attempt, task.healthy, task.spec_version), (1, true, 1));
    assert_eq!(task.reason, "ready; to be replaced by attempt 2: GET / gave 500");
    let request = ListVersionsRequest { job: named("web"), ..Default::default() };
    let versions = scene.admin.list_versions(request).await.unwrap().versions;
    assert_eq!(Vec::from_iter(versions.iter().map(|version| version.attempts)), [1, 1]);

    let request = ReadLogsRequest { job: named("web"), ..Default::default() };
    let _logs = scene.admin.read_logs(request).await.unwrap();
    assert_eq!(
        [scene.line.answer_log("").await, scene.line.answer_log("").await],
        [scene.first, second]
    );

    scene.agent.reach(second, Phase::Ready, None).await;
    let job = scene.wait().await;
    assert_eq!((job.healthy, job.stages[0].up_to_date, &*job.reason), (true, 1, ""));
    assert_eq!(scene.task().await.attempt, 2);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_wait_ends_when_an_update_has_been_rolled_back_or_has_stopped() {
    for (rolls_back, outcome) in [(true, "was rolled back to version 1"), (false, "has stopped")] {
        let mut scene = Scene::healthy(giving_up(rolls_back)).await;
        let second = scene.restart().await;
        scene.agent.report(&[second], Some(3)).await.unwrap();
        let job = scene.wait().await;
        assert_eq!((job.healthy, job.failed_rollout.unwrap().spec_version), (rolls_back, 2));
        says(&job.reason, &["version 2 failed", outcome, "code 3"]);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_task_that_starts_again_after_a_fault_of_its_node_says_what_that_was() {
    let mut scene = Scene::healthy(service("web", 1)).await;
    let (cause, message) = (EndCause::NodeFault.into(), "no free address".into());
    let ending = Some(Ending { cause, message, ..Default::default() });
    let (attempt, phase) = (Some(scene.first), Phase::Ended.into());
    let report = AttemptReport { attempt, phase, ending, ..Default::default() };
    scene.agent.send(vec![report]).await.unwrap();
    assert_eq!(scene.line.order().await.0.number, 2);
    assert_eq!(scene.task().await.reason, "starting; attempt 1 failed: no free address");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_crashing_task_shows_its_back_off_and_its_earlier_logs_while_its_node_is_there() {
    let mut scene = Scene::healthy(service("web", 1)).await;
    let ended = scene.agent.report(&[scene.first], Some(3)).await.unwrap().revision;
    let consistency = Some(Consistency { at: Some(consistency::At::ExactRevision(ended)) });
    let job = scene.admin.get_job(GetJobRequest { job: named("web"), consistency }).await.unwrap();
    says(&job.job.unwrap().reason, &["1 task failed", "exit code 3", "back-off until", "UTC"]);
    let request = ListTasksRequest { job: named("web"), consistency, ..Default::default() };
    let task = scene.admin.all_tasks(request).await.unwrap().remove(0);
    assert_eq!(task.reason, "waiting to start again: exit code 3");
    assert!(task.restart_at_ms > task.ended_at_ms);

    let second = scene.line.order().await.0;
    scene.agent.reach(second, Phase::Ready, None).await;
    assert_eq!(scene.task().await.reason, "ready; attempt 1 failed: exit code 3");
    let request = ReadLogsRequest { job: named("web"), attempt: 1, ..Default::default() };
    let mut logs = scene.admin.read_logs(request.clone()).await.unwrap();
    assert_eq!(scene.line.answer_log("panic").await, scene.first);
    assert_eq!(logs.message().await.unwrap().unwrap().data, "panic");

    let session = Some(scene.agent.session.clone());
    scene
        .admin
        .report(ReportRequest { session, reports: Vec::new(), leaving: true })
        .await
        .unwrap();
    last_words(scene.line.down).await;
    let piece = scene.admin.read_logs(request).await.unwrap().message().await.unwrap().unwrap();
    assert_eq!(piece.unavailable, "its node n1 cannot be reached");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_drain_and_stop_first_say_what_they_wait_for() {
    let scene = Scene::healthy(service("web", 1)).await;
    let drain = CordonNodeRequest { name: "n1".into(), drain: true, ..Default::default() };
    scene.admin.cordon_node(drain).await.unwrap();
    scene.until_the_task_says("the drain of n1 waits for it: its successor is not placed").await;
    let job = scene.job().await;
    assert_eq!((job.healthy, &*job.reason), (true, "the drain of n1 waits for 1 task"));

    let alone = JobSpec { on_cut_off: CutOff::StopFirst.into(), ..service("web", 1) };
    let scene = Scene::healthy(alone).await;
    let restart = RestartJobRequest { job: named("web"), ..Default::default() };
    scene.admin.restart_job(restart).await.unwrap();
    scene.until_the_task_says("stop-first: waiting until its last attempt has surely ended").await;
    says(&scene.job().await.reason, &["rolling out version 2", "stop-first"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn endpoints_and_versions_are_the_same_at_any_page_size() {
    let cell = LiveCell::start(1).await;
    let admin = cell.admin();
    let (agent, _scheduler) = (Agent::register(&admin, "n1").await, built_in("service", &admin));
    let job_id = admin.submit(service("web", 4)).await;
    eventually("all tasks are placed", async || {
        let request = ListTasksRequest { job: named("web"), ..Default::default() };
        admin.all_tasks(request).await.unwrap().iter().all(|task| task.attempt == 1).then_some(())
    })
    .await;
    for index in [0, 2, 3] {
        agent.reach(AttemptId { job_id, stage: 0, index, number: 1 }, Phase::Ready, None).await;
    }
    for tasks in [5, 6] {
        let request = ScaleJobRequest { job: named("web"), tasks, ..Default::default() };
        admin.scale_job(request).await.unwrap();
    }

    for page_size in [1, 2, 0] {
        let request = ListEndpointsRequest { job: named("web"), page_size, ..Default::default() };
        let first = admin.list_endpoints(request.clone()).await.unwrap();
        assert_eq!(first.next_page_token.is_empty(), page_size == 0);
        let endpoints = admin.all_endpoints(request).await.unwrap();
        assert_eq!(Vec::from_iter(endpoints.iter().map(|endpoint| endpoint.index)), [0, 2, 3]);

        let request = ListVersionsRequest { job: named("web"), page_size, ..Default::default() };
        let first = admin.list_versions(request.clone()).await.unwrap();
        assert_eq!(first.next_page_token.is_empty(), page_size == 0);
        let versions = admin.all_versions(request).await.unwrap().into_iter();
        let changes = versions.map(|it| (it.version.unwrap().version, it.changed_fields.concat()));
        assert_eq!(
            Vec::from_iter(changes),
            [(1, "".into()), (2, "tasks".into()), (3, "tasks".into())]
        );
    }
    let page_token = "1".into();
    let garbled = ListEndpointsRequest { job: named("web"), page_token, ..Default::default() };
    assert_eq!(refused(admin.list_endpoints(garbled).await, Reason::Invalid).field, "page_token");
}
