//! No stranger gets in, and no one gets further than their token allows.

mod roles;
mod scopes;
mod tokens;
mod transport;
