//! The `Configs` service, and the sealing of the secrets that `Apply` is given.

use std::mem::take;

use omega_cell::{Cell, limits::MAX_CONFIG_BYTES, spec::namespace_or_default};
use omega_proto::{
    internal::{StoredConfig, command::Action},
    v1::{configs_server::Configs, document::Kind, *},
};
use tonic::{Request, Response};

use super::{
    Api, Reply, answer,
    pages::{Selection, page},
};
use crate::{access::Caller, member::off_thread, sealing::SecretsKey};

#[tonic::async_trait]
impl Configs for Api {
    async fn get_config(&self, request: Request<GetConfigRequest>) -> Reply<GetConfigResponse> {
        let (caller, request) = Caller::of(request)?;
        let wanted = permitted(&caller, request.config.as_ref())?;
        let cell = self.0.read(&caller, present(request.consistency)?).await?;
        let (namespace, name) = (namespace_or_default(&wanted.namespace), &wanted.name);
        let stored = cell.config(wanted.kind(), namespace, name).filter(|stored| stored.current);
        let stored = stored.ok_or_else(|| {
            let noun = if wanted.kind() == ConfigKind::Secret { "secret" } else { "config" };
            let message = format!("there is no {noun} {name:?} in namespace {namespace}");
            Error::new(Reason::NotFound, message)
        })?;
        let mut config = show_without_values(&cell, stored);
        if stored.kind() == ConfigKind::Config {
            config.spec.clone_from(&stored.spec);
        }
        Ok(Response::new(GetConfigResponse { revision: cell.revision(), config: Some(config) }))
    }

    async fn list_configs(
        &self,
        request: Request<ListConfigsRequest>,
    ) -> Reply<ListConfigsResponse> {
        let (caller, mut request) = Caller::of(request)?;
        super::pages::check_name_token(&request.page_token)?;
        let selection = Selection::new(&caller, request.filter.take())?;
        let cell = self.0.read(&caller, present(request.consistency)?).await?;
        let listing = off_thread(move || {
            let candidates = (selection.configs(&cell, request.kind(), &request.page_token))
                .map(|(spec, stored)| (spec, stored.map(|it| show_without_values(&cell, it))));
            let (configs, next) = page(request.page_size, candidates);
            let next = next.map(|spec| format!("{}/{}", spec.namespace, spec.name));
            let (revision, next_page_token) = (cell.revision(), next.unwrap_or_default());
            ListConfigsResponse { revision, configs, next_page_token }
        });
        Ok(Response::new(listing.await?))
    }

    async fn delete_config(
        &self,
        request: Request<DeleteConfigRequest>,
    ) -> Reply<DeleteConfigResponse> {
        let (caller, mut request) = Caller::of(request)?;
        permitted(&caller, request.config.as_ref())?;
        let request_id = take(&mut request.request_id);
        let outcome =
            self.0.write(caller.name(), request_id, Action::DeleteConfig(request)).await?;
        Ok(Response::new(DeleteConfigResponse { revision: answer!(Done, outcome) }))
    }
}

/// The history is made of what watchers are sent, which has no configs.
fn present(consistency: Option<Consistency>) -> Result<Option<Consistency>, Error> {
    if let Some(consistency::At::ExactRevision(_)) = consistency.and_then(|it| it.at) {
        let message = "configs and secrets cannot be read at a past revision";
        return Err(Error::new(Reason::Invalid, message).within("consistency"));
    }
    Ok(consistency)
}

fn permitted<'a>(caller: &Caller, config: Option<&'a ConfigRef>) -> Result<&'a ConfigRef, Error> {
    let config = config
        .ok_or_else(|| Error::new(Reason::Invalid, "name a config or a secret").within("config"))?;
    caller.check_namespace(&config.namespace)?;
    Ok(config)
}

fn show_without_values(cell: &Cell, stored: &StoredConfig) -> Config {
    let mut spec = stored.spec.clone().unwrap_or_default();
    let users = cell.config_users(stored.kind(), &spec.namespace, &spec.name);
    Config {
        kind: stored.kind,
        keys: take(&mut spec.data).into_keys().collect(),
        spec: Some(spec),
        version: stored.version,
        revision: stored.revision,
        used_by: users.into_iter().map(|job| job.name().into()).collect(),
    }
}

/// Replaces the value of every secret with its sealed form. The limit is on the plain values, which
/// only this sees.
pub(super) fn seal_secrets(key: &SecretsKey, documents: &mut [Document]) -> Result<(), Error> {
    for (at, document) in documents.iter_mut().enumerate() {
        let Some(Kind::Secret(secret)) = &mut document.kind else { continue };
        let bytes: usize = secret.data.values().map(|value| value.len()).sum();
        if bytes > MAX_CONFIG_BYTES || key.seal_all(secret).is_none() {
            let message =
                format!("it has {bytes} bytes of values, and the limit is {MAX_CONFIG_BYTES}");
            let field = format!("documents[{at}].secret.data");
            return Err(Error::new(Reason::TooLarge, message).within(field));
        }
    }
    Ok(())
}
