//! Gets an attempt's images, and says meanwhile how that is going.

use std::{
    cell::RefCell,
    collections::HashMap,
    pin::pin,
    rc::{Rc, Weak},
    time::Instant,
};

use bollard::{auth::DockerCredentials, query_parameters::CreateImageOptions};
use futures::StreamExt;
use omega_cell::show_bytes;
use omega_proto::v1::{self, Pull};
use tokio::{
    sync::OnceCell,
    time::{sleep, timeout},
};

use super::{Contained, helpers::EMPTY_IMAGE};
use crate::{
    driver::Login,
    engine::{Engine, Trouble},
    limits,
    supervisor::start_failure::StartFailure,
};

/// What a container needs to know of its image.
#[derive(Clone, Default)]
pub(super) struct Image {
    /// As the job names it.
    pub name: String,
    pub user: String,
    pub stop_signal: String,
}

/// An image, and the login to ask for it with.
type Request = (String, Option<Login>);
type Outcome = OnceCell<Result<(), Trouble>>;

/// The pulls that are under way, so that the tasks of an array share one.
#[derive(Default)]
pub(super) struct Pulls(RefCell<Vec<(Request, Weak<Outcome>)>>);

impl Pulls {
    /// Only those with the same login share a pull.
    fn join(&self, image: &str, login: Option<&Login>) -> Rc<Outcome> {
        let mut pulls = self.0.borrow_mut();
        pulls.retain(|(_, pull)| pull.upgrade().is_some_and(|pull| !pull.initialized()));
        let request = (image.to_owned(), login.cloned());
        let same = pulls.iter().find(|pull| pull.0 == request);
        same.and_then(|(_, pull)| pull.upgrade()).unwrap_or_else(|| {
            let pull = Rc::default();
            pulls.push((request, Rc::downgrade(&pull)));
            pull
        })
    }
}

impl Contained {
    /// One for each process.
    pub(super) async fn images(&self, engine: &Engine) -> Result<Vec<Image>, StartFailure> {
        let mut images: Vec<Image> = Vec::new();
        for container in self.launch.task.processes.iter().flat_map(|process| &process.container) {
            let known = images.iter().find(|image| image.name == container.image).cloned();
            images.push(match known {
                Some(image) => image,
                None => self.image(engine, container).await?,
            });
        }
        Ok(images)
    }

    async fn image(
        &self,
        engine: &Engine,
        container: &v1::Container,
    ) -> Result<Image, StartFailure> {
        let name = &container.image;
        // A pull could put another in its place.
        if name.starts_with(EMPTY_IMAGE) {
            return Err(StartFailure::Container(format!("the image {name} is the node's own")));
        }
        match (container.pull(), look_up(engine, name).await?) {
            (Pull::Unspecified | Pull::Missing | Pull::Never, Some(image)) => return Ok(image),
            (Pull::Never, None) => {}
            (Pull::Newer, Some(_)) => {
                if let Err(why) = self.pull(engine, name).await {
                    self.log.borrow_mut().note(format_args!(
                        "using the node's copy of {name}, as the pull failed: {why}"
                    ));
                }
            }
            _ => self.pull_patiently(engine, name).await?,
        }
        look_up(engine, name).await?.ok_or_else(|| StartFailure::NoImage(name.clone()))
    }

    async fn pull_patiently(&self, engine: &Engine, image: &str) -> Result<(), StartFailure> {
        let mut pauses = limits::PULL_PAUSES.into_iter();
        loop {
            let cause = match self.pull(engine, image).await {
                Err(Trouble::NotFound(cause) | Trouble::Refused(cause)) => cause,
                pulled => return Ok(pulled?),
            };
            let Some(pause) = pauses.next() else {
                return Err(StartFailure::Pull { image: image.into(), cause });
            };
            self.remark(Some(format!(
                "cannot pull the image {image}: {cause}; trying again in {pause:?}"
            )));
            sleep(pause).await;
        }
    }

    async fn pull(&self, engine: &Engine, image: &str) -> Result<(), Trouble> {
        let login = Login::for_image(&self.launch.task.logins, image);
        let pull = self.tenancy.yard.pulls.join(image, login);
        let progress = |bytes| {
            self.remark(Some(format!("pulling the image {image}: {} so far", show_bytes(bytes))))
        };
        let mut pulling = pin!(pull.get_or_init(|| fetch(engine, image, login, progress)));
        // A quick pull costs the cell nothing, and a quick failure leaves the last one's reason standing.
        if let Ok(outcome) = timeout(limits::QUIET_START, &mut pulling).await {
            return outcome.clone();
        }
        self.remark(Some(format!("pulling the image {image}")));
        pulling.await.clone()
    }
}

async fn look_up(engine: &Engine, name: &str) -> Result<Option<Image>, Trouble> {
    let config = match engine.check(engine.api.inspect_image(name).await) {
        Err(Trouble::NotFound(_)) => return Ok(None),
        found => found?.config.unwrap_or_default(),
    };
    Ok(Some(Image {
        name: name.into(),
        user: config.user.unwrap_or_default(),
        stop_signal: config
            .stop_signal
            .filter(|it| !it.is_empty())
            .unwrap_or_else(|| "SIGTERM".into()),
    }))
}

async fn fetch(
    engine: &Engine,
    image: &str,
    login: Option<&Login>,
    progress: impl Fn(u64),
) -> Result<(), Trouble> {
    // With no tag, the engine would pull every one.
    let has_version = image.rsplit('/').next().is_some_and(|last| last.contains([':', '@']));
    let tag = (!has_version).then(|| "latest".into());
    let options = CreateImageOptions { from_image: Some(image.into()), tag, ..Default::default() };
    let credentials = login.map(|login| DockerCredentials {
        username: Some(login.username.clone()),
        password: Some(String::from_utf8_lossy(&login.password.bytes).into()),
        serveraddress: login.registry.split('/').next().map(Into::into),
        ..Default::default()
    });
    let mut news = engine.api.create_image(Some(options), None, credentials);
    let (mut layers, mut told_at) = (HashMap::new(), Instant::now());
    loop {
        let next = timeout(limits::PULL_SILENCE, news.next()).await;
        let next = next.map_err(|_| Trouble::Refused("the registry has stalled".into()))?;
        let Some(news) = engine.check(next.transpose())? else { return Ok(()) };
        if news.status.as_deref() == Some("Downloading") {
            layers.insert(news.id, news.progress_detail.and_then(|it| it.current).unwrap_or(0));
        }
        if told_at.elapsed() > limits::PULL_NEWS_GAP {
            told_at = Instant::now();
            progress(layers.values().sum::<i64>().unsigned_abs());
        }
    }
}
