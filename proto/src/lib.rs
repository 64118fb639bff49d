//! The `omega.v1` API: messages, and with the `grpc` feature their clients and servers.

mod error;

/// The public API.
#[allow(missing_docs, clippy::large_enum_variant)]
pub mod v1 {
    include!(concat!(env!("OUT_DIR"), "/omega.v1.rs"));
}

/// What members store and tell each other. It can change in any release.
#[doc(hidden)]
#[allow(missing_docs, clippy::large_enum_variant)]
pub mod internal {
    include!(concat!(env!("OUT_DIR"), "/omega.internal.rs"));
}

/// The encoded `FileDescriptorSet` of `omega.v1`, with its comments.
pub const DESCRIPTOR: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/omega.v1.bin"));

/// The response header in which a member that passed a call on names the leader's address.
pub const LEADER_HEADER: &str = "omega-leader";
