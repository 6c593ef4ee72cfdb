//! Plans and events as plain data.
