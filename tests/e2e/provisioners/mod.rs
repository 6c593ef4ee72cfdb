//! Provisioners: when they run, and what they do on this machine and on a host.

mod local;
mod remote;
