//! Who may do what: tokens and quotas.

use omega_proto::{
    internal::StoredToken,
    v1::{Error, Reason, Role},
};

use super::Edit;
use crate::{
    limits::{MAX_BATCH, MAX_TOKENS},
    records::Key,
    spec::{at_most, check_label, check_name, check_unix_user, require},
};

impl Edit<'_> {
    pub(super) fn create_token(&mut self, stored: &StoredToken) -> Result<(), Error> {
        let mut token = stored.token.clone().unwrap_or_default();
        check_name("token.name", &token.name)?;
        require!(
            token.name != "omega",
            "token.name",
            "events use this name for the store itself; choose another"
        );
        at_most("token.scope", token.scope.len(), MAX_BATCH, "names")?;
        let (field, scoped) = ("token.scope", !token.scope.is_empty());
        match token.role() {
            Role::Unspecified => require!(false, "token.role", "give a role"),
            Role::Admin | Role::Viewer => {
                require!(!scoped, field, "this role is for the whole cell")
            }
            Role::Submitter => {
                require!(scoped, field, "name the namespaces that a submitter may use")
            }
            Role::Scheduler => require!(scoped, field, "name the scheduler that the token is for"),
            Role::Node => {}
        }
        check_unix_user("token.unix_user", &token.unix_user)?;
        require!(
            token.unix_user.is_empty() || matches!(token.role(), Role::Admin | Role::Submitter),
            "token.unix_user",
            "this role submits no jobs; only an admin or a submitter can be bound to a user"
        );
        let check = if token.role() == Role::Submitter { check_label } else { check_name };
        token.scope.iter().try_for_each(|name| check(field, name))?;
        if self.cell.ledger.tokens.contains_key(&token.name) {
            return Err(Error::new(
                Reason::NameTaken,
                format!("there is already a token {}", token.name),
            ));
        }
        require!(
            self.cell.token(&stored.secret_hash).is_none(),
            "secret",
            "another token has this secret"
        );
        at_most("token", self.cell.ledger.tokens.len() + 1, MAX_TOKENS, "tokens")?;

        token.created_at_ms = self.now_ms;
        let role = token.role().as_str_name().trim_start_matches("ROLE_").to_lowercase();
        self.event(
            "created",
            format!("token/{}", token.name),
            "",
            format!("{role} {}", token.scope.join(",")).trim_end().into(),
        );
        self.cell
            .ledger
            .add_token(StoredToken { token: Some(token), secret_hash: stored.secret_hash.clone() });
        Ok(())
    }

    pub(super) fn revoke_token(&mut self, name: &str) -> Result<(), Error> {
        if !self.cell.ledger.tokens.contains_key(name) {
            return Err(Error::new(Reason::NotFound, format!("there is no token {name:?}")));
        }
        self.cell.ledger.remove_token(name);
        self.event("revoked", format!("token/{name}"), "", String::new());
        Ok(())
    }

    pub(super) fn delete_quota(&mut self, namespace: &str) -> Result<(), Error> {
        if self.cell.quota(namespace).is_none() {
            return Err(Error::new(
                Reason::NotFound,
                format!("the namespace {namespace:?} has no quota"),
            ));
        }
        self.remove(Key::Quota(namespace.into()));
        self.event("deleted", format!("quota/{namespace}"), namespace, String::new());
        Ok(())
    }
}
