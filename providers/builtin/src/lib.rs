//! Resources that need no account or server.
