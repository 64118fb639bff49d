//! Short ways to write common requests.

use std::path::Path;

use omega_client::{Client, Error};
use omega_proto::v1::{consistency::At, document::Kind, *};

/// A batch job of one task, from `name` or `namespace/name`.
pub(crate) fn job(full_name: &str) -> JobSpec {
    let JobRef { namespace, name, .. } = named(full_name).unwrap();
    let task = TaskSpec { command: vec!["true".into()], ..Default::default() };
    JobSpec { name, namespace, task: Some(task), ..Default::default() }
}

pub(crate) fn array(full_name: &str, tasks: u32) -> JobSpec {
    JobSpec { tasks: Some(tasks), ..job(full_name) }
}

/// A job whose spec is a little over this size.
pub(crate) fn bulky(full_name: &str, bytes: usize) -> JobSpec {
    JobSpec { annotations: [("ballast".into(), "x".repeat(bytes))].into(), ..job(full_name) }
}

pub(crate) fn named(full_name: &str) -> Option<JobRef> {
    let (namespace, name) = full_name.split_once('/').unwrap_or(("", full_name));
    Some(JobRef { namespace: namespace.into(), name: name.into(), id: 0 })
}

pub(crate) fn numbered(id: u64) -> Option<JobRef> {
    Some(JobRef { id, ..Default::default() })
}

pub(crate) fn jobs(specs: impl IntoIterator<Item = JobSpec>) -> ApplyRequest {
    let document = |spec| Document { kind: Some(Kind::Job(spec)), ..Default::default() };
    ApplyRequest { documents: specs.into_iter().map(document).collect(), ..Default::default() }
}

/// A service whose tasks have the port `http`.
pub(crate) fn service(full_name: &str, tasks: u32) -> JobSpec {
    let mut spec = JobSpec { r#type: JobType::Service.into(), ..array(full_name, tasks) };
    spec.task.as_mut().unwrap().ports = vec![Port { name: "http".into(), ..Default::default() }];
    spec
}

/// Has a job's tasks import one value of an object or, if `key` is empty, all.
pub(crate) fn importing(mut spec: JobSpec, kind: ConfigKind, name: &str, key: &str) -> JobSpec {
    let to = Some(import::To::Path(name.into()));
    let import =
        Import { kind: kind.into(), name: name.into(), key: key.into(), to, ..Default::default() };
    spec.task.as_mut().unwrap().imports.push(import);
    spec
}

pub(crate) fn config(kind: ConfigKind, full_name: &str, data: &[(&str, &str)]) -> ApplyRequest {
    let JobRef { namespace, name, .. } = named(full_name).unwrap();
    let data = data.iter().map(|&(key, value)| (key.into(), value.to_owned().into())).collect();
    let spec = ConfigSpec { name, namespace, data, ..Default::default() };
    let kind = if kind == ConfigKind::Secret { Kind::Secret(spec) } else { Kind::Config(spec) };
    let document = Document { kind: Some(kind), ..Default::default() };
    ApplyRequest { documents: vec![document], ..Default::default() }
}

pub(crate) fn config_named(kind: ConfigKind, full_name: &str) -> Option<ConfigRef> {
    let JobRef { namespace, name, .. } = named(full_name).unwrap();
    Some(ConfigRef { kind: kind.into(), namespace, name })
}

pub(crate) fn quota(namespace: &str) -> ApplyRequest {
    let spec = QuotaSpec {
        weight: 0,
        namespace: namespace.into(),
        max_priority: Some(299),
        limits: vec![],
    };
    let document = Document { kind: Some(Kind::Quota(spec)), ..Default::default() };
    ApplyRequest { documents: vec![document], ..Default::default() }
}

pub(crate) fn cancel(job: Option<JobRef>) -> CancelJobRequest {
    CancelJobRequest { job, ..Default::default() }
}

pub(crate) fn delete(job: Option<JobRef>) -> DeleteJobRequest {
    DeleteJobRequest { job, ..Default::default() }
}

pub(crate) fn token(name: &str, role: Role, scope: &[&str]) -> CreateTokenRequest {
    let scope = scope.iter().map(|&name| name.into()).collect();
    let token = Token { name: name.into(), role: role.into(), scope, ..Default::default() };
    CreateTokenRequest { token: Some(token), ..Default::default() }
}

pub(crate) fn revoke(name: &str) -> RevokeTokenRequest {
    RevokeTokenRequest { name: name.into(), ..Default::default() }
}

pub(crate) fn remove(member_id: u64) -> RemoveMemberRequest {
    RemoveMemberRequest { member_id, ..Default::default() }
}

pub(crate) fn everywhere() -> Option<ObjectFilter> {
    Some(ObjectFilter { all_namespaces: true, ..Default::default() })
}

/// A request for a generated stub.
pub(crate) fn signed<T>(secret: &str, message: T) -> tonic::Request<T> {
    let mut request = tonic::Request::new(message);
    request.metadata_mut().insert("authorization", format!("Bearer {secret}").parse().unwrap());
    request
}

/// What tests ask of a client again and again.
pub(crate) trait Errands {
    /// Gives the job's id.
    async fn submit(&self, spec: JobSpec) -> u64;
    /// The names of all jobs that the caller may see, by a linearizable read.
    async fn names(&self) -> Vec<String>;
    async fn names_at(&self, at: Option<At>) -> Result<Vec<String>, Error>;
    /// Gives the backup's revision.
    async fn back_up(&self, file: &Path) -> u64;
}

impl Errands for Client {
    async fn submit(&self, spec: JobSpec) -> u64 {
        self.apply(jobs([spec])).await.unwrap().results[0].job_id
    }

    async fn names(&self) -> Vec<String> {
        self.names_at(None).await.unwrap()
    }

    async fn names_at(&self, at: Option<At>) -> Result<Vec<String>, Error> {
        let consistency = Some(Consistency { at });
        let request = ListJobsRequest { filter: everywhere(), consistency, ..Default::default() };
        Ok(self.all_jobs(request).await?.into_iter().map(|job| job.name).collect())
    }

    async fn back_up(&self, file: &Path) -> u64 {
        let mut pieces = self.backup(BackupRequest {}).await.unwrap();
        let (mut bytes, mut revision) = (Vec::new(), 0);
        while let Some(piece) = pieces.message().await.unwrap() {
            bytes.extend(piece.data);
            revision = piece.revision;
        }
        std::fs::write(file, bytes).unwrap();
        revision
    }
}
