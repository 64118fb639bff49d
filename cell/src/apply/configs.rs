//! Sets and deletes configs and secrets, and passes their changes on to the jobs that import them.
//! No event or error here holds a value.

use std::collections::{BTreeMap, BTreeSet};

use omega_proto::{
    internal::StoredConfig,
    v1::{
        Applied, ConfigKind, ConfigSpec, DeleteConfigRequest, Document, Effect, Error, Import,
        Reason, Role, SpecVersion, document::Kind,
    },
};

use super::{
    Edit,
    submit::{check_revision, within},
};
use crate::{
    Cell, Job, JobId, Revision,
    configs::{ConfigKey, noun, pin_of},
    limits::{MAX_CELL_CONFIG_BYTES, MAX_NAMESPACE_CONFIG_BYTES},
    spec::{complete_config, namespace_or_default},
};

/// An error names at most this many of the jobs that use an object.
const NAMED_USERS: usize = 5;

/// A config or a secret of a request, once it has been set.
pub(super) struct Offered {
    document: usize,
    kind: ConfigKind,
    namespace: String,
    name: String,
    version: Revision,
    /// The jobs that then had other values of it.
    behind: BTreeSet<JobId>,
}

impl Offered {
    fn is_source_of(&self, import: &Import) -> bool {
        import.kind() == self.kind && import.name == self.name
    }

    fn blame(&self) -> impl Fn(Error) -> Error {
        let within = within(self.document, noun(self.kind));
        move |error| within(Error { field: "data".into(), ..error })
    }
}

impl Edit<'_> {
    pub(super) fn submit_configs(
        &mut self,
        documents: &[Document],
        results: &mut [Applied],
    ) -> Result<Vec<Offered>, Error> {
        let mut offered = Vec::new();
        for (document, (given, result)) in documents.iter().zip(results).enumerate() {
            let (kind, spec) = match &given.kind {
                Some(Kind::Config(spec)) => (ConfigKind::Config, spec),
                Some(Kind::Secret(spec)) => (ConfigKind::Secret, spec),
                _ => continue,
            };
            let version;
            (*result, version) = self
                .set_config(kind, spec, given.if_revision)
                .map_err(within(document, noun(kind)))?;
            let (namespace, name) = (result.namespace.clone(), result.name.clone());
            let config =
                Offered { document, kind, namespace, name, version, behind: BTreeSet::new() };
            offered.push(Offered { behind: self.jobs_behind(&config), ..config });
        }
        Ok(offered)
    }

    /// Answers with the version that its values then have.
    fn set_config(
        &mut self,
        kind: ConfigKind,
        spec: &ConfigSpec,
        if_revision: Option<Revision>,
    ) -> Result<(Applied, Revision), Error> {
        let spec = complete_config(kind, spec.clone())?;
        let key = ConfigKey::new(kind, &spec.namespace, &spec.name);
        let old = self.cell.configs.current(&key).cloned();
        check_revision(if_revision, old.as_ref().map_or(0, |old| old.revision))?;
        let was = old.as_ref().and_then(|old| old.spec.as_ref());
        let same_values = old.as_ref().filter(|_| was.is_some_and(|was| was.data == spec.data));
        let version = same_values.map_or(self.revision, |old| old.version);

        let mut result = Applied {
            namespace: spec.namespace.clone(),
            name: spec.name.clone(),
            changed_fields: was.map(|was| changed_fields(was, &spec)).unwrap_or_default(),
            effect: Effect::Unchanged.into(),
            ..Default::default()
        };
        let (effect, action) = match was {
            None => (Effect::Created, "created"),
            Some(_) if result.changed_fields.is_empty() => return Ok((result, version)),
            Some(_) => (Effect::Updated, "updated"),
        };
        result.set_effect(effect);
        self.event(action, format!("{}/{}", noun(kind), spec.name), &spec.namespace, String::new());
        if let Some(old) = old.filter(|old| old.version != version) {
            let superseded = old.version;
            self.cell.configs.put(StoredConfig { current: false, ..old });
            self.drop_if_unused(&key, superseded);
        }
        let (kind, spec, revision) = (kind.into(), Some(spec), self.revision);
        self.cell.configs.put(StoredConfig { kind, spec, version, revision, current: true });
        Ok((result, version))
    }

    fn jobs_behind(&self, config: &Offered) -> BTreeSet<JobId> {
        let key = ConfigKey::new(config.kind, &config.namespace, &config.name);
        (self.cell.importers(&key))
            .filter(|&(_, job, spec)| spec.version() == job.spec.version())
            .filter(|&(_, job, _)| self.is_behind(job, config))
            .map(|(_, job, _)| job.id())
            .collect()
    }

    fn is_behind(&self, job: &Job, config: &Offered) -> bool {
        let mut imports = job.spec.imports().filter(|import| config.is_source_of(import));
        job.spec.takes_updates()
            && imports.any(|import| !self.imports_same_at(job.spec(), import, Some(config.version)))
    }

    /// Gives one new version to each job that a request's configs have left behind, unless the
    /// request has seen to that job already.
    pub(super) fn adopt_configs(
        &mut self,
        offered: &[Offered],
        results: &mut [Applied],
        before: &Cell,
    ) -> Result<(), Error> {
        let mut news = BTreeMap::<_, Vec<_>>::new();
        for config in offered {
            config.behind.iter().for_each(|&job| news.entry(job).or_default().push(config));
        }
        for (id, configs) in news {
            let Some(job) = self.cell.job(id).cloned() else { continue };
            if before.job(id).is_some_and(|was| was.spec.version() != job.spec.version())
                || self.roll(&job, &configs)?
            {
                for config in configs {
                    results[config.document].rolled_jobs.push(job.name().into());
                }
            }
        }
        offered.iter().try_for_each(|it| self.check_size(&it.namespace, before).map_err(it.blame()))
    }

    /// Answers whether the job got a new version.
    fn roll(&mut self, job: &Job, configs: &[&Offered]) -> Result<bool, Error> {
        let Some(first) = configs.first() else { return Ok(false) };
        if !self.may_feed(job) {
            let changed = configs.iter().find(|config| config.version == self.revision);
            return changed.map_or(Ok(false), |config| Err(config.blame()(not_your_job(job))));
        }
        let spec = job.spec.declared();
        let keep = |import: &Import| {
            let is_new = configs.iter().any(|config| config.is_source_of(import));
            (!is_new).then(|| pin_of(job.spec.pins(), import))
        };
        let pins = self.pin(spec, keep).map_err(|error| {
            let message = format!("the job {} imports it: {}", job.name(), error.message);
            first.blame()(Error { message, ..error })
        })?;
        let names = configs.iter().map(|config| format!("{} {}", noun(config.kind), config.name));
        let cause = format!("{} changed", names.collect::<Vec<_>>().join(", "));
        let mut next = SpecVersion { pins, cause, ..job.spec().into() };
        next.task_version = self.known_task_version(job.id(), spec, &next);
        self.revise(job, next, "updated").map(|()| true)
    }

    /// Values can steer a program as code does, so only its own user, or an admin, may give new ones
    /// to a job that runs as a user.
    fn may_feed(&self, job: &Job) -> bool {
        let user = job.spec.unix_user();
        user.is_empty()
            || self.token().is_some_and(|it| it.unix_user == user || it.role() == Role::Admin)
    }

    fn check_size(&self, namespace: &str, before: &Cell) -> Result<(), Error> {
        let (is, was) = (&self.cell.configs, &before.configs);
        for (whose, is, was, limit) in [
            (
                namespace,
                is.bytes_of(namespace),
                was.bytes_of(namespace),
                MAX_NAMESPACE_CONFIG_BYTES,
            ),
            ("the cell", is.bytes, was.bytes, MAX_CELL_CONFIG_BYTES),
        ] {
            if is > limit.max(was) {
                let message = format!(
                    "the configs and secrets of {whose} would be over the limit of {limit} bytes; delete \
                     some, or the ended jobs that keep their old versions"
                );
                return Err(Error::new(Reason::TooLarge, message));
            }
        }
        Ok(())
    }

    /// Removes every version, so that a deleted secret is really gone.
    pub(super) fn delete_config(&mut self, request: &DeleteConfigRequest) -> Result<(), Error> {
        let config = request.config.clone().unwrap_or_default();
        let (kind, namespace, name) =
            (config.kind(), namespace_or_default(&config.namespace), &config.name);
        let (noun, key) = (noun(kind), ConfigKey::new(kind, namespace, name));
        let current = self.cell.configs.current(&key).ok_or_else(|| {
            Error::new(
                Reason::NotFound,
                format!("there is no {noun} {name:?} in namespace {namespace}"),
            )
        })?;
        check_revision(request.if_revision, current.revision)?;
        let users = self.cell.config_users(kind, namespace, name);
        if !users.is_empty() {
            let names: Vec<_> = users.iter().take(NAMED_USERS).map(|job| job.name()).collect();
            let more = if users.len() > NAMED_USERS { " and others" } else { "" };
            let message = format!(
                "the {noun} {name} is in use by {}{more}; remove the import or cancel the job first",
                names.join(", ")
            );
            return Err(Error::new(Reason::WrongState, message));
        }
        while let Some(version) = self.cell.configs.current(&key).map(|config| config.version) {
            self.cell.configs.remove(&key, version);
        }
        self.event("deleted", format!("{noun}/{name}"), namespace, String::new());
        Ok(())
    }
}

fn not_your_job(job: &Job) -> Error {
    let message = format!(
        "the job {} imports it and runs as the user {}; only that user's token, or an admin's, may change its values",
        job.name(),
        job.spec.unix_user()
    );
    Error::new(Reason::Forbidden, message)
}

fn changed_fields(old: &ConfigSpec, new: &ConfigSpec) -> Vec<String> {
    let notes =
        [("labels", old.labels != new.labels), ("annotations", old.annotations != new.annotations)];
    let keys: BTreeSet<_> = old.data.keys().chain(new.data.keys()).collect();
    let changed = keys.into_iter().filter(|&key| old.data.get(key) != new.data.get(key));
    (notes.into_iter().filter(|&(_, differs)| differs).map(|(field, _)| field.into()))
        .chain(changed.map(|key| format!("data.{key}")))
        .collect()
}
