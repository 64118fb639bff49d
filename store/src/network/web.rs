//! Divides the requests on a member's port between gRPC and the routes that the binary hands it.

use std::convert::Infallible;

use http::{Request, Response, header::CONTENT_TYPE};
use tonic::body::Body;
use tower::{ServiceExt, service_fn, util::BoxCloneSyncService};

/// Something that answers HTTP requests.
pub type Handler = BoxCloneSyncService<Request<Body>, Response<Body>, Infallible>;

/// Makes what answers the requests that are not gRPC. It is given the member's gRPC API, and so can
/// do nothing without a caller's token.
pub type Web = fn(Handler) -> Handler;

pub(crate) fn divide(grpc: Handler, web: Option<Web>) -> Handler {
    let Some(web) = web.map(|web| web(grpc.clone())) else { return grpc };
    Handler::new(service_fn(move |request: Request<Body>| {
        let kind = request.headers().get(CONTENT_TYPE);
        let is_grpc = kind.is_some_and(|kind| kind.as_bytes().starts_with(b"application/grpc"));
        if is_grpc { &grpc } else { &web }.clone().oneshot(request)
    }))
}
