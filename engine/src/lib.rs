//! Plans and applies a configuration through providers.
