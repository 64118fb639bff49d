//! The holder of a token.

use std::sync::Arc;

use omega_cell::{Cell, spec::namespace_or_default};
use omega_proto::v1::{Error, JobName, JobRef, Reason, Role, Token};
use sha2::{Digest, Sha256};
use tonic::Request;

/// Secrets are long and random, so a fast hash is enough.
pub(crate) fn hash(secret: impl AsRef<[u8]>) -> Vec<u8> {
    Sha256::digest(secret).to_vec()
}

#[derive(Clone)]
pub(crate) struct Caller(Arc<(Arc<Token>, Vec<u8>)>);

pub(super) fn unknown_token() -> Error {
    Error::new(Reason::Unauthenticated, "the token is unknown to this cell or has been revoked")
}

impl Caller {
    pub(super) fn identify(cell: &Cell, secret_hash: &[u8]) -> Option<Self> {
        Some(Self(Arc::new((cell.token(secret_hash)?.clone(), secret_hash.into()))))
    }

    /// The caller that the gate let in, and the request.
    pub(crate) fn of<T>(request: Request<T>) -> Result<(Self, T), Error> {
        let caller = request.extensions().get::<Self>().cloned().ok_or_else(unknown_token)?;
        Ok((caller, request.into_inner()))
    }

    pub(crate) fn name(&self) -> &str {
        &self.0.0.name
    }

    pub(crate) fn role(&self) -> Role {
        self.0.0.role()
    }

    /// Checks that the token has not been revoked since the call began.
    pub(crate) fn check_token(&self, cell: &Cell) -> Result<(), Error> {
        let (token, secret_hash) = &*self.0;
        if cell.token(secret_hash) == Some(token) { Ok(()) } else { Err(unknown_token()) }
    }

    /// A scope binds only the role that it is for. The gate has kept out the roles that may not call.
    fn covers(&self, role: Role, name: &str) -> bool {
        let scope = &self.0.0.scope;
        self.role() != role || scope.is_empty() || scope.iter().any(|allowed| allowed == name)
    }

    pub(crate) fn check_scope(&self, role: Role, name: &str) -> Result<(), Error> {
        if self.covers(role, name) {
            return Ok(());
        }
        let message =
            format!("the token {} is for {}, not {name}", self.name(), self.0.0.scope.join(", "));
        Err(Error::new(Reason::Forbidden, message))
    }

    pub(crate) fn sees(&self, namespace: &str) -> bool {
        self.covers(Role::Submitter, namespace)
    }

    pub(crate) fn check_namespace(&self, namespace: &str) -> Result<(), Error> {
        self.check_scope(Role::Submitter, namespace_or_default(namespace))
    }

    /// The run that the caller means. Another namespace's run is not there, as far as they can tell.
    pub(crate) fn resolve(&self, cell: &Cell, job: Option<&JobRef>) -> Result<JobName, Error> {
        let job = job.ok_or_else(|| Error::new(Reason::Invalid, "name a job").within("job"))?;
        if job.id == 0 {
            self.check_namespace(&job.namespace)?;
        }
        let run = cell.resolve(job)?;
        if self.sees(&run.namespace) { Ok(run) } else { Cell::default().resolve(job) }
    }
}
