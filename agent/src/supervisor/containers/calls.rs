//! The calls to the engine about one container.

use std::collections::HashMap;

use bollard::{
    container::LogOutput,
    errors::Error,
    models::{ContainerCreateBody, ContainerState, HostConfigLogConfig, Mount, MountType},
    query_parameters::{
        AttachContainerOptions, CreateContainerOptions, KillContainerOptions,
        RemoveContainerOptions,
    },
};
use futures::{StreamExt, stream::BoxStream};
use tokio::time::timeout;

use crate::{
    engine::{Engine, Trouble},
    limits,
};

/// A container's standard output and standard error.
pub(super) type Output = BoxStream<'static, Result<LogOutput, Error>>;

/// The exit code of a container that SIGKILL ended.
pub(super) const KILLED: i32 = 137;

/// As the engine takes its filters.
pub(super) fn filters<const N: usize>(
    pairs: [(&str, String); N],
) -> Option<HashMap<String, Vec<String>>> {
    Some(pairs.into_iter().map(|(name, value)| (name.into(), vec![value])).collect())
}

pub(super) fn bind(source: impl AsRef<std::path::Path>, target: &str, read_only: bool) -> Mount {
    Mount {
        typ: Some(MountType::BIND),
        source: Some(source.as_ref().to_string_lossy().into()),
        target: Some(target.into()),
        read_only: Some(read_only),
        ..Default::default()
    }
}

impl Engine {
    /// Creates and starts a container, and answers with its id and all of its output. The engine
    /// keeps no copy of that.
    pub(super) async fn launch(
        &self,
        name: String,
        mut settings: ContainerCreateBody,
    ) -> Result<(String, Output), Trouble> {
        let no_log = HostConfigLogConfig { typ: Some("none".into()), config: None };
        settings.host_config.get_or_insert_default().log_config = Some(no_log);
        let options = CreateContainerOptions { name: Some(name), ..Default::default() };
        let id = self.check(self.api.create_container(Some(options), settings).await)?.id;
        let starting = async {
            let output = self.attach(&id).await?;
            self.check(self.api.start_container(&id, None).await).map(|()| output)
        };
        match starting.await {
            Ok(output) => Ok((id, output)),
            Err(why) => self.remove(&id).await.and(Err(why)),
        }
    }

    pub(super) async fn attach(&self, id: &str) -> Result<Output, Trouble> {
        let options = AttachContainerOptions {
            stream: true,
            stdout: true,
            stderr: true,
            ..Default::default()
        };
        Ok(self.check(self.api.attach_container(id, Some(options)).await)?.output)
    }

    /// Its exit code. One that has been removed was killed.
    pub(super) async fn wait(&self, id: &str) -> Result<i32, Trouble> {
        loop {
            return match self.api.wait_container(id, None).next().await {
                Some(Ok(answer)) => Ok(answer.status_code as i32),
                Some(Err(Error::DockerContainerWaitError { code, .. })) => Ok(code as i32),
                Some(Err(Error::DockerResponseServerError { status_code: 404, .. })) => Ok(KILLED),
                // Some engines send nothing until the container has exited.
                Some(Err(Error::RequestTimeoutError)) => continue,
                Some(Err(error)) => self.check(Err(error)),
                None => Err(self.hung_up()),
            };
        }
    }

    /// One that has been removed is not running.
    pub(super) async fn state(&self, id: &str) -> Result<ContainerState, Trouble> {
        let answer = timeout(limits::ENGINE_GREETING, self.api.inspect_container(id, None)).await;
        match self.check(answer.unwrap_or(Err(Error::RequestTimeoutError))) {
            Err(Trouble::NotFound(_)) => Ok(ContainerState::default()),
            found => Ok(found?.state.unwrap_or_default()),
        }
    }

    pub(super) async fn signal(&self, id: &str, signal: &str) -> Result<(), Trouble> {
        let options = KillContainerOptions { signal: signal.into() };
        self.check(self.api.kill_container(id, Some(options)).await)
    }

    /// Kills and removes a container, with the volumes that its image asked for.
    pub(super) async fn remove(&self, id: &str) -> Result<(), Trouble> {
        let options = RemoveContainerOptions { force: true, v: true, link: false };
        match self.check(self.api.remove_container(id, Some(options)).await) {
            Err(Trouble::NotFound(_)) => Ok(()),
            removed => removed,
        }
    }
}
