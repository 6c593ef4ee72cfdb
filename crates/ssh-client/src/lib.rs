//! Runs commands on hosts, over SSH or on this machine.
//!
//! A [`Pool`] holds one connection for each host, and the pinned host keys, for one workspace. A
//! [`Client`] uses it with one set of [`Settings`]. Nothing here knows about resources or state.

mod boot;
mod client;
mod connection;
mod credentials;
mod destination;
mod dial;
mod direct;
mod error;
mod first_boot;
mod hop;
mod host;
mod host_list;
mod key_search;
mod keyring;
mod known_hosts;
mod local;
mod openssh;
mod pool;
mod public_key;
mod route;
mod settings;
mod shell;
mod socket;
mod stages;
mod transcript;
mod trust;
mod upload;
mod verifier;

pub use client::Client;
pub use direct::{AgentUse, Endpoint};
pub use error::{Cause, SshError};
pub use host::Host;
pub use host_list::{ListedHost, list_hosts};
pub use pool::{Pins, Pool};
pub use settings::{Settings, duration};
pub use shell::{Command, Listener, Output, SYSTEM_ENVIRONMENT, Stream, quote};
pub use socket::Tunnel;
pub use stages::StageSize;
pub use upload::{Upload, sha256};
