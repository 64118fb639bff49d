//! The Rust client for Omega.
//!
//! A [`Client`] finds the leader and repeats calls safely. A [`Mirror`] keeps a copy of the cell,
//! and an [`EndpointWatch`] follows where a service can be reached.
//!
//! ```no_run
//! # async fn example() -> Result<(), omega_client::Error> {
//! use omega_client::{Client, Config, v1::ListJobsRequest};
//!
//! let client = Client::new(Config::find(None)?)?;
//! for job in client.all_jobs(ListJobsRequest::default()).await? {
//!     println!("{} is {:?}", job.name, job.state());
//! }
//! # Ok(())
//! # }
//! ```

mod calls;
mod commits;
mod config;
mod connection;
mod endpoints;
mod error;
mod mirror;
mod retry;
mod socket;

pub use commits::Commits;
pub use config::Config;
pub use endpoints::EndpointWatch;
pub use error::Error;
#[doc(hidden)]
pub use error::failed_to_connect;
#[doc(hidden)]
pub use mirror::Follower;
pub use mirror::Mirror;
pub use omega_proto::v1;
pub use retry::Client;
#[doc(hidden)]
pub use socket::Socket;
pub use tonic::Streaming;

/// Random text that will not occur again: for a request id, or a token's secret.
#[doc(hidden)]
pub fn random_id() -> String {
    hex::encode(rand::random::<[u8; 20]>())
}
