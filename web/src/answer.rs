//! Answers and refusals, as JSON.

use axum::{
    http::{HeaderValue, StatusCode, header},
    response::{IntoResponse, Response},
};
use omega_proto::v1::{Error, Reason};
use omega_views::form::{Json, word};
use serde_json::{Value, json};

pub(crate) type Answer = Result<Response, Refusal>;

pub(crate) fn answer(value: Value) -> Answer {
    Ok(respond(&value))
}

fn respond(value: &Value) -> Response {
    ([(header::CONTENT_TYPE, "application/json")], format!("{value}\n")).into_response()
}

pub(crate) fn page(revision: u64, key: &str, items: impl Json, next: String) -> Answer {
    let next = Some(next).filter(|token| !token.is_empty());
    answer(json!({"revision": revision, key: items.json(), "next_page_token": next}))
}

pub(crate) struct Refusal(Error);

impl Refusal {
    pub(crate) fn invalid(field: &str, message: impl ToString) -> Self {
        Self(Error::new(Reason::Invalid, message.to_string()).within(field))
    }

    fn status(&self) -> StatusCode {
        use Reason::*;
        match self.0.reason() {
            Invalid | OutsideHistory => StatusCode::BAD_REQUEST,
            TooLarge => StatusCode::PAYLOAD_TOO_LARGE,
            Unauthenticated => StatusCode::UNAUTHORIZED,
            Forbidden | PriorityTooHigh => StatusCode::FORBIDDEN,
            NotFound => StatusCode::NOT_FOUND,
            NameTaken | WrongState | RevisionChanged | RequestIdReused | SessionEnded
            | OldSequence | Paused => StatusCode::CONFLICT,
            Overloaded => StatusCode::TOO_MANY_REQUESTS,
            NoLeader | OutcomeUnknown => StatusCode::SERVICE_UNAVAILABLE,
            DiskFull => StatusCode::INSUFFICIENT_STORAGE,
            Unspecified | Internal => StatusCode::INTERNAL_SERVER_ERROR,
        }
    }
}

impl Json for Refusal {
    fn json(&self) -> Value {
        let (Error { message, field, .. }, reason) = (&self.0, word(self.0.reason()));
        let field = Some(field).filter(|field| !field.is_empty());
        json!({"error": {"reason": reason, "message": message, "field": field}})
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        let mut response = (self.status(), respond(&self.json())).into_response();
        if self.0.reason() == Reason::Unauthenticated {
            let scheme = HeaderValue::from_static("Bearer");
            response.headers_mut().insert(header::WWW_AUTHENTICATE, scheme);
        }
        response
    }
}

impl From<Error> for Refusal {
    fn from(error: Error) -> Self {
        Self(error)
    }
}

impl From<tonic::Status> for Refusal {
    fn from(status: tonic::Status) -> Self {
        Self(status.into())
    }
}
