//! One request: its parameters, and the gRPC clients that act with its token.

use std::{collections::BTreeMap, fmt::Display, str::FromStr, time::Duration};

use axum::{
    extract::{self, FromRequest, FromRequestParts, RawPathParams},
    http::{HeaderValue, Request, header::AUTHORIZATION, request::Parts},
};
use futures::StreamExt;
use omega_jobfile::parse;
use omega_proto::v1::{
    Consistency, JobRef, ObjectFilter, Requirement, cells_client::CellsClient,
    configs_client::ConfigsClient, consistency::At, jobs_client::JobsClient,
    services_client::ServicesClient,
};
use tokio::time::timeout;
use tonic::body::Body;
use tower::ServiceExt;

use crate::{Handler, answer::Refusal};

const DISCARD_FOR: Duration = Duration::from_secs(1);
/// What this member has, with no word from the leader.
pub(crate) const LOCAL: Option<Consistency> = Some(Consistency { at: Some(At::MinRevision(0)) });

/// A route takes the parameters that it knows. Any that are left refuse the request when it asks for
/// a client, since a filter that was ignored would pass for one that everything meets.
pub(crate) struct Call {
    api: Handler,
    token: Option<HeaderValue>,
    /// The one variable part of the route's path, if it has one.
    pub(crate) name: String,
    parameters: BTreeMap<String, String>,
    known: Vec<&'static str>,
}

/// For a route that takes no body. `curl -d` puts parameters there, and they must not be ignored.
impl FromRequest<Handler> for Call {
    type Rejection = Refusal;

    async fn from_request(request: extract::Request, api: &Handler) -> Result<Self, Refusal> {
        let (mut parts, body) = request.into_parts();
        if discard(body).await {
            let message = "this route takes no body; put its parameters in the query, after `?`";
            return Err(Refusal::invalid("", message));
        }
        Self::new(&mut parts, api).await
    }
}

/// Whether the body held anything. A client that is refused while it still sends would see a broken
/// stream, and not the refusal.
pub(crate) async fn discard(body: axum::body::Body) -> bool {
    let (mut parts, mut any) = (body.into_data_stream(), false);
    let reading = async {
        while let Some(Ok(part)) = parts.next().await {
            any |= !part.is_empty();
        }
    };
    timeout(DISCARD_FOR, reading).await.is_err() || any
}

macro_rules! clients {
    ($($name:ident: $client:ident),*) => {$(
        pub(crate) fn $name(&self) -> Result<$client<Handler>, Refusal> {
            Ok($client::new(self.transport()?).max_decoding_message_size(omega_proto::MAX_MESSAGE_BYTES))
        }
    )*};
}

impl Call {
    pub(crate) async fn new(parts: &mut Parts, api: &Handler) -> Result<Self, Refusal> {
        let path = RawPathParams::from_request_parts(parts, api).await;
        let path = path.map_err(|error| Refusal::invalid("", error))?;
        let mut parameters = BTreeMap::new();
        let query = parts.uri.query().unwrap_or_default().as_bytes();
        for (key, value) in url::form_urlencoded::parse(query) {
            if parameters.insert(key.to_string(), value.into_owned()).is_some() {
                return Err(Refusal::invalid(&key, "this parameter is given twice; give it once"));
            }
        }
        Ok(Self {
            api: api.clone(),
            token: parts.headers.get(AUTHORIZATION).cloned(),
            name: path.iter().next().unwrap_or_default().1.into(),
            parameters,
            known: Vec::new(),
        })
    }

    clients!(jobs: JobsClient, services: ServicesClient, configs: ConfigsClient, cells: CellsClient);

    fn transport(&self) -> Result<Handler, Refusal> {
        if let Some(unknown) = self.parameters.keys().next() {
            let advice = match &self.known[..] {
                [] => "this route takes none".into(),
                known => format!("use one of {}", known.join(", ")),
            };
            return Err(Refusal::invalid(unknown, format!("unknown parameter; {advice}")));
        }
        let token = self.token.clone();
        Ok(Handler::new(self.api.clone().map_request(move |mut request: Request<Body>| {
            request.headers_mut().extend(token.clone().map(|token| (AUTHORIZATION, token)));
            request
        })))
    }

    pub(crate) fn parsed<T, E: Display>(
        &mut self,
        key: &'static str,
        parse: impl FnOnce(&str) -> Result<T, E>,
    ) -> Result<Option<T>, Refusal> {
        self.known.push(key);
        let value = self.parameters.remove(key).map(|text| parse(&text));
        value.transpose().map_err(|error| Refusal::invalid(key, error))
    }

    pub(crate) fn text(&mut self, key: &'static str) -> String {
        self.known.push(key);
        self.parameters.remove(key).unwrap_or_default()
    }

    pub(crate) fn number<T: FromStr>(&mut self, key: &'static str) -> Result<Option<T>, Refusal> {
        self.parsed(key, |text| {
            text.parse().map_err(|_| format!("`{text}` is not a whole number, or is too large"))
        })
    }

    pub(crate) fn flag(&mut self, key: &'static str) -> Result<bool, Refusal> {
        let flag = self.parsed(key, |text| match text {
            "" | "true" => Ok(true),
            "false" => Ok(false),
            _ => Err(format!("`{text}` is neither true nor false")),
        });
        Ok(flag?.unwrap_or(false))
    }

    pub(crate) fn job(&mut self) -> Option<JobRef> {
        let namespace = self.text("namespace");
        Some(match self.name.strip_prefix('@').and_then(|id| id.parse().ok()) {
            Some(id) => JobRef { id, ..Default::default() },
            None => JobRef { namespace, name: self.name.clone(), id: 0 },
        })
    }

    pub(crate) fn selector(&mut self) -> Result<Vec<Requirement>, Refusal> {
        let parse =
            |text: &str| if text.is_empty() { Ok(Vec::new()) } else { parse::selector(text) };
        Ok(self.parsed("selector", parse)?.unwrap_or_default())
    }

    pub(crate) fn filter(&mut self) -> Result<Option<ObjectFilter>, Refusal> {
        Ok(Some(ObjectFilter {
            namespace: self.text("namespace"),
            all_namespaces: self.flag("all_namespaces")?,
            selector: self.selector()?,
        }))
    }

    pub(crate) fn consistency(&mut self) -> Result<Option<Consistency>, Refusal> {
        Ok(self.number("at")?.map(|at| Consistency { at: Some(At::ExactRevision(at)) }))
    }

    pub(crate) fn page(&mut self) -> Result<(u32, String), Refusal> {
        Ok((self.number("page_size")?.unwrap_or(0), self.text("page_token")))
    }

    /// A write's request id, and the revision that its object must have.
    pub(crate) fn guards(&mut self) -> Result<(String, Option<u64>), Refusal> {
        Ok((self.text("request_id"), self.number("if_revision")?))
    }
}
