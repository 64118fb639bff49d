//! A member's folder and a backup that were written once, and that every later version must open.
//!
//! `OMEGA_NEW_FIXTURE=FILE` writes an archive of the present format, to check in beside the others.

use std::{env, fs, path::Path, process::Command};

use omega_client::Client;
use omega_proto::v1::*;

use crate::harness::*;

const ARCHIVE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/format-1.tar.gz");

/// What is named `early` is in the member's snapshot, and what is named `late` only in its log.
const CONTENTS: &str = "\
job early/array: 3 tasks, Running
job early/cancelled: 1 tasks, Cancelled
job early/web: 2 tasks, Pending
job late/array: 3 tasks, Running
job late/cancelled: 1 tasks, Cancelled
job late/web: 2 tasks, Pending
task early/0: Succeeded on early
task early/1: Failed on early
task early/2: Running on early
task late/0: Succeeded on late
task late/1: Failed on late
task late/2: Running on late
node early: Ready with 1 tasks
node late: Ready with 1 tasks
config early/settings: a
config late/settings: a
secret early/db: a
secret late/db: a
quota early
quota late
scheduler batch: 6 commits
token early: Submitter
token late: Submitter
";

#[tokio::test(flavor = "multi_thread")]
async fn the_stored_folder_and_backup_open_whole() {
    if let Ok(archive) = env::var("OMEGA_NEW_FIXTURE") {
        write_archive(&archive).await;
    }
    let mut cell = LiveCell::vacant(1);
    tar(cell.scratch(), &["--no-same-owner", "-xzf", ARCHIVE]);
    let snapshot = fs::read(cell.folder(1).join("snapshot")).unwrap();
    let holds = |name| files::find(&snapshot, name).is_some();
    assert!(holds("early-gone") && !holds("late-gone"));
    cell.start_all().await;
    assert_eq!(contents(&cell.admin()).await, CONTENTS);
    cell.admin().submit(job("it-takes-writes")).await;

    let (backup, mut restored) = (cell.scratch().join("backup"), LiveCell::vacant(1));
    let (addresses, key) = (restored.addresses(), cell.folder(1).join("secrets.key"));
    let outcome = omega_store::restore(&backup, &restored.home, Some(&addresses), Some(&key));
    assert_eq!(outcome.unwrap().unreadable_secrets, [""; 0]);
    restored.start_all().await;
    assert_eq!(contents(&restored.client(&cell.config().token)).await, CONTENTS);
}

async fn contents(admin: &Client) -> String {
    let mut lines = Vec::new();
    let all = ListJobsRequest { filter: everywhere(), ..Default::default() };
    for job in admin.all_jobs(all).await.unwrap() {
        let (tasks, state) = (job.stages[0].tasks, job.state());
        lines.push(format!("job {}/{}: {tasks} tasks, {state:?}", job.namespace, job.name));
    }
    let all = ListTasksRequest { filter: everywhere(), ..Default::default() };
    for task in admin.all_tasks(all).await.unwrap().iter().filter(|task| task.attempt > 0) {
        let Task { namespace, index, node, .. } = task;
        lines.push(format!("task {namespace}/{index}: {:?} on {node}", task.state()));
    }
    for node in admin.all_nodes(Default::default()).await.unwrap() {
        let (state, name) = (node.state(), node.spec.unwrap().name);
        lines.push(format!("node {name}: {state:?} with {} tasks", node.tasks));
    }
    for (noun, kind) in [("config", ConfigKind::Config), ("secret", ConfigKind::Secret)] {
        let all =
            ListConfigsRequest { kind: kind.into(), filter: everywhere(), ..Default::default() };
        for Config { spec, keys, .. } in admin.all_configs(all).await.unwrap() {
            let ConfigSpec { namespace, name, .. } = spec.unwrap();
            lines.push(format!("{noun} {namespace}/{name}: {}", keys.join(" ")));
        }
    }
    for usage in admin.list_quotas(Default::default()).await.unwrap().quotas {
        lines.push(format!("quota {}", usage.quota.unwrap().spec.unwrap().namespace));
    }
    for scheduler in admin.list_schedulers(Default::default()).await.unwrap().schedulers {
        lines.push(format!("scheduler {}: {} commits", scheduler.name, scheduler.commits));
    }
    let tokens = admin.list_tokens(Default::default()).await.unwrap().tokens;
    for token in tokens.iter().filter(|token| token.role() == Role::Submitter) {
        lines.push(format!("token {}: {:?}", token.name, token.role()));
    }
    lines.join("\n") + "\n"
}

async fn write_archive(archive: &str) {
    assert!(
        Path::new(archive).is_absolute() && !Path::new(archive).exists(),
        "name a new file in full"
    );
    let mut cell = LiveCell::start(1).await;
    populate(&mut cell, "early").await;
    // A backup is a snapshot, and this way it is known which writes the snapshot holds.
    let backup = cell.scratch().join("backup");
    cell.admin().back_up(&backup).await;
    populate(&mut cell, "late").await;
    fs::rename(&backup, cell.folder(1).join("snapshot")).unwrap();
    cell.admin().back_up(&backup).await;
    cell.stop_all().await;
    let files = ["backup", "cell/client.toml", "cell/member-1"];
    tar(cell.scratch(), &[&["--owner=0", "--group=0", "-czf", archive], &files[..]].concat());
}

/// Makes every kind of record, by every kind of command but `resume` and `raise_rules`.
async fn populate(cell: &mut LiveCell, name: &str) {
    let (admin, gone) = (cell.admin(), format!("{name}-gone"));
    let full = |job| format!("{name}/{job}");
    for namespace in [name, &gone] {
        cell.grant(namespace, Role::Submitter, &[namespace]).await;
        admin.apply(quota(namespace)).await.unwrap();
    }
    admin.revoke_token(revoke(&gone)).await.unwrap();
    let lift = DeleteQuotaRequest { namespace: gone.clone(), ..Default::default() };
    admin.delete_quota(lift).await.unwrap();

    let session = Some(Agent::register(&admin, &gone).await.session);
    admin.report(ReportRequest { session, reports: Vec::new(), leaving: true }).await.unwrap();
    admin.delete_node(DeleteNodeRequest { name: gone, ..Default::default() }).await.unwrap();

    use ConfigKind::{Config, Secret};
    for (kind, name) in [(Config, "settings"), (Secret, "db"), (Secret, "deleted")] {
        admin.apply(config(kind, &full(name), &[("a", "1")])).await.unwrap();
    }
    let config = config_named(Secret, &full("deleted"));
    admin.delete_config(DeleteConfigRequest { config, ..Default::default() }).await.unwrap();

    let web = importing(service(&full("web"), 1), Secret, "db", "");
    admin.apply(jobs([web, job(&full("cancelled")), job(&full("deleted"))])).await.unwrap();
    let web = || named(&full("web"));
    admin.scale_job(ScaleJobRequest { job: web(), tasks: 2, ..Default::default() }).await.unwrap();
    admin.restart_job(RestartJobRequest { job: web(), ..Default::default() }).await.unwrap();
    admin.rollback_job(RollbackJobRequest { job: web(), ..Default::default() }).await.unwrap();
    admin.cancel_job(cancel(named(&full("cancelled")))).await.unwrap();
    admin.delete_job(delete(named(&full("deleted")))).await.unwrap();

    let (agent, mut scheduler) =
        (Agent::register(&admin, name).await, Instance::register(&admin).await);
    let id = admin.submit(array(&full("array"), 3)).await;
    for (index, exit_code) in [(0, Some(0)), (1, Some(1)), (2, None)] {
        agent.report(&[scheduler.place(id, index, &agent).await], exit_code).await.unwrap();
    }
    let session = Some(Instance::register(&admin).await.session);
    admin.resign(ResignRequest { session }).await.unwrap();

    // It leaves before the member stops, so that the folder names no address to dial.
    let learner = cell.join().await;
    cell.settle(&[(1, MemberRole::Voter), (learner, MemberRole::Learner)]).await;
    admin.remove_member(remove(learner)).await.unwrap();
    cell.settle(&[(1, MemberRole::Voter)]).await;
}

fn tar(folder: &Path, arguments: &[&str]) {
    assert!(Command::new("tar").current_dir(folder).args(arguments).status().unwrap().success());
}
