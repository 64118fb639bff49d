//! What a member answers over plain HTTP: the JSON API, Prometheus metrics and the dashboard.
//!
//! Each route makes gRPC calls within the process, with its caller's token. So roles, scopes and
//! limits are the store's, and are written once.

mod answer;
mod apply;
mod call;
mod cell;
mod dashboard;
mod jobs;
mod metrics;
mod streams;

use std::convert::Infallible;

use axum::{
    Router,
    http::{HeaderValue, Method, Request, Response, StatusCode, Uri, header},
    routing::{delete, get, post},
};
pub use metrics::serve_metrics;
use omega_proto::v1::{ConfigKind, Error, Reason};
use tonic::body::Body;
use tower::{ServiceExt, util::BoxCloneSyncService};

use crate::answer::Refusal;

/// Something that answers HTTP requests.
pub type Handler = BoxCloneSyncService<Request<Body>, Response<Body>, Infallible>;

/// A page may use only what the member serves, and no text in it can become a script.
const POLICY: &str =
    "default-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'";

/// All routes, around a member's gRPC API.
pub fn routes(api: Handler) -> Handler {
    use ConfigKind::{Config, Secret};
    let router = Router::new()
        .route("/v1/apply", post(apply::apply))
        .route("/v1/jobs", get(jobs::list))
        .route("/v1/jobs/{job}", get(jobs::get).delete(jobs::delete))
        .route("/v1/jobs/{job}/wait", get(jobs::wait))
        .route("/v1/jobs/{job}/explanation", get(jobs::explain))
        .route("/v1/jobs/{job}/tasks", get(jobs::tasks))
        .route("/v1/jobs/{job}/logs", get(streams::logs))
        .route("/v1/jobs/{job}/versions", get(jobs::versions))
        .route("/v1/jobs/{job}/endpoints", get(jobs::endpoints))
        .route("/v1/jobs/{job}/cancel", post(jobs::cancel))
        .route("/v1/jobs/{job}/hold", post(|call| jobs::hold(call, false)))
        .route("/v1/jobs/{job}/release", post(|call| jobs::hold(call, true)))
        .route("/v1/jobs/{job}/scale", post(jobs::scale))
        .route("/v1/jobs/{job}/restart", post(jobs::restart))
        .route("/v1/jobs/{job}/rollback", post(jobs::rollback))
        .route("/v1/watch/jobs", get(streams::jobs))
        .route("/v1/tasks", get(jobs::tasks))
        .route("/v1/configs", get(|call| cell::configs(call, Config)))
        .route("/v1/configs/{name}", get(|call| cell::config(call, Config)))
        .route("/v1/configs/{name}", delete(|call| cell::delete_config(call, Config)))
        .route("/v1/secrets", get(|call| cell::configs(call, Secret)))
        .route("/v1/secrets/{name}", get(|call| cell::config(call, Secret)))
        .route("/v1/secrets/{name}", delete(|call| cell::delete_config(call, Secret)))
        .route("/v1/aliases", get(cell::aliases))
        .route("/v1/aliases/{name}", delete(cell::delete_alias))
        .route("/v1/nodes", get(cell::nodes))
        .route("/v1/quotas", get(cell::quotas))
        .route("/v1/events", get(cell::events))
        .route("/v1/conflicts", get(cell::conflicts))
        .route("/v1/status", get(cell::status))
        .route("/metrics", get(metrics::of_member))
        .merge(dashboard::routes())
        .fallback(async |uri: Uri| {
            Refusal::from(Error::new(Reason::NotFound, format!("there is no route {}", uri.path())))
        })
        .method_not_allowed_fallback(async |method: Method, uri: Uri| {
            let error =
                Error::new(Reason::Invalid, format!("{} does not take {method}", uri.path()));
            (StatusCode::METHOD_NOT_ALLOWED, Refusal::from(error))
        })
        .with_state(api);
    Handler::new(ServiceExt::<Request<Body>>::map_response(router, |mut response| {
        response.headers_mut().extend([
            (header::CONTENT_SECURITY_POLICY, HeaderValue::from_static(POLICY)),
            (header::X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff")),
            (header::CACHE_CONTROL, HeaderValue::from_static("no-store")),
        ]);
        response.map(Body::new)
    }))
}
