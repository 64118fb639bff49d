//! Makes [`Error`] a Rust error, and carries it in a gRPC status.

use std::fmt;

use crate::v1::{Error, Reason};

impl Error {
    /// An error that is about no one field.
    pub fn new(reason: Reason, message: impl Into<String>) -> Self {
        Self { reason: reason.into(), message: message.into(), field: String::new() }
    }

    /// Puts `parent` in front of the path of the field at fault.
    #[must_use]
    pub fn within(mut self, parent: impl fmt::Display) -> Self {
        let dot = if self.field.is_empty() { "" } else { "." };
        self.field = format!("{parent}{dot}{}", self.field);
        self
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if !self.field.is_empty() {
            write!(f, "{}: ", self.field)?;
        }
        f.write_str(&self.message)
    }
}

impl std::error::Error for Error {}

#[cfg(feature = "grpc")]
mod status {
    use tonic::{Code, Status, metadata::MetadataValue};

    use super::{Error, Reason};

    const REASON: &str = "omega-reason";
    const FIELD: &str = "omega-field";
    const PREFIX: &str = "REASON_";
    /// Messages quote their caller's input, and gRPC libraries refuse trailers over 8 KiB.
    const MAX_TEXT_BYTES: usize = 1024;

    fn code(reason: Reason) -> Code {
        use Reason::*;
        match reason {
            Unspecified => Code::Unknown,
            Invalid | TooLarge | RequestIdReused => Code::InvalidArgument,
            NotFound => Code::NotFound,
            NameTaken => Code::AlreadyExists,
            WrongState | SessionEnded | OldSequence | Paused => Code::FailedPrecondition,
            RevisionChanged => Code::Aborted,
            PriorityTooHigh | Forbidden => Code::PermissionDenied,
            Unauthenticated => Code::Unauthenticated,
            OutsideHistory => Code::OutOfRange,
            NoLeader | OutcomeUnknown => Code::Unavailable,
            Overloaded | DiskFull => Code::ResourceExhausted,
            Internal => Code::Internal,
        }
    }

    fn clip(text: &str) -> &str {
        &text[..text.floor_char_boundary(MAX_TEXT_BYTES)]
    }

    impl From<Error> for Status {
        fn from(error: Error) -> Self {
            let mut status = Status::new(code(error.reason()), clip(&error.to_string()));
            let name = error.reason().as_str_name().trim_start_matches(PREFIX);
            status.metadata_mut().insert(REASON, MetadataValue::from_static(name));
            if let (false, Ok(field)) = (error.field.is_empty(), clip(&error.field).parse()) {
                status.metadata_mut().insert(FIELD, field);
            }
            status
        }
    }

    impl From<Status> for Error {
        fn from(status: Status) -> Self {
            let trailer = |key| status.metadata().get(key).and_then(|value| value.to_str().ok());
            let reason =
                trailer(REASON).and_then(|name| Reason::from_str_name(&format!("{PREFIX}{name}")));
            let field = trailer(FIELD).unwrap_or_default();
            let message = status.message();
            Self {
                reason: reason.unwrap_or_default().into(),
                message: message.strip_prefix(&format!("{field}: ")).unwrap_or(message).into(),
                field: field.into(),
            }
        }
    }

    #[test]
    fn an_error_survives_a_status() {
        let error = Error::new(Reason::NameTaken, "in use").within("name").within("node");
        let status = Status::from(error.clone());
        assert_eq!((status.code(), status.message()), (Code::AlreadyExists, "node.name: in use"));
        assert_eq!(Error::from(status), error);
    }
}
