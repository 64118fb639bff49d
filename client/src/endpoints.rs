//! Follows where a job's healthy tasks can be reached.

use omega_proto::v1::{Endpoint, JobRef, WatchEndpointsRequest, WatchEndpointsResponse};
use tonic::Streaming;

use crate::{Client, Error, mirror::RECONNECT_PAUSE};

/// A watch of a job's healthy tasks that carries on through changes of leader and outages.
///
/// ```no_run
/// # async fn example(client: omega_client::Client) -> Result<(), omega_client::Error> {
/// use omega_client::{EndpointWatch, v1::JobRef};
///
/// let mut watch = EndpointWatch::new(client, JobRef { name: "web".into(), ..JobRef::default() });
/// loop {
///     println!("{} tasks are healthy", watch.changed().await?.endpoints.len());
/// }
/// # }
/// ```
pub struct EndpointWatch {
    client: Client,
    job: JobRef,
    stream: Option<Streaming<WatchEndpointsResponse>>,
    /// What was last returned.
    known: Option<Vec<Endpoint>>,
}

impl EndpointWatch {
    /// A watch that connects when it is first asked.
    pub fn new(client: Client, job: JobRef) -> Self {
        Self { client, job, stream: None, known: None }
    }

    /// All the endpoints: at once the first time, and later when they differ from the last answer.
    /// After the first answer it keeps trying for as long as the cell cannot be reached. Nothing is
    /// missed if the future is dropped.
    pub async fn changed(&mut self) -> Result<WatchEndpointsResponse, Error> {
        loop {
            match self.receive().await {
                Ok(Some(news)) if self.known.as_ref() == Some(&news.endpoints) => continue,
                Ok(Some(news)) => {
                    self.known = Some(news.endpoints.clone());
                    return Ok(news);
                }
                Ok(None) => {}
                Err(error) if error.is_transient() && self.known.is_some() => {
                    tracing::debug!("the watch of endpoints broke off: {error}");
                }
                Err(error) => return Err(error),
            }
            tokio::time::sleep(RECONNECT_PAUSE).await;
        }
    }

    /// The next message, or none if the stream has broken off.
    async fn receive(&mut self) -> Result<Option<WatchEndpointsResponse>, Error> {
        let stream = match &mut self.stream {
            Some(stream) => stream,
            None => {
                // Each stream starts from the latest state, so the watch never goes back.
                let request =
                    WatchEndpointsRequest { job: Some(self.job.clone()), consistency: None };
                self.stream.insert(self.client.watch_endpoints(request).await?)
            }
        };
        let message = stream.message().await.map_err(Error::from);
        if !matches!(message, Ok(Some(_))) {
            self.stream = None;
        }
        message.or_else(|error| if error.is_transient() { Ok(None) } else { Err(error) })
    }
}
