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

/// The size of the largest message that either side accepts. A commit, an `Apply` and a revision's
/// change each travel whole, and at their own limits they pass gRPC's default of 4 MiB.
pub const MAX_MESSAGE_BYTES: usize = 32 << 20;

/// The name that every member's certificate bears, whatever address it is reached at.
pub const MEMBER_NAME: &str = "member.omega";

/// The response header in which a member that passed a call on names the leader's address.
pub const LEADER_HEADER: &str = "omega-leader";
