//! The HTTP API and the web pages of `fundus`.
//!
//! [`screening()`] and [`grading()`] each make a site, and a [`Listener`] serves one.

mod failure;
mod grading;
mod guard;
mod listener;
mod screening;
mod site;
mod upload;

use std::io;
use std::net::SocketAddr;

pub use grading::{grading, reader_link};
pub use guard::Access;
pub use listener::Listener;
pub use screening::{Limits, screening};
pub use site::Site;

/// Why a server cannot start.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The address is taken, or is not this machine's.
    #[error("cannot listen on {address}: {cause}; choose another --port or --host")]
    Listen {
        /// The address.
        address: SocketAddr,
        /// What the system said.
        cause: io::Error,
    },
    /// The system refuses what a server needs.
    #[error("cannot start the server: {0}")]
    Start(io::Error),
    /// Other machines could reach the server, and nothing would keep them out.
    #[error(
        "other machines can reach this address, so it needs a token: set FUNDUS_TOKEN to a long \
         random secret, such as the output of `openssl rand -hex 16`"
    )]
    TokenNeeded,
    /// The token could be guessed, or cannot travel in a header.
    #[error(
        "FUNDUS_TOKEN must be {} or more ASCII characters, without spaces",
        guard::TOKEN_LENGTH
    )]
    WeakToken,
}
