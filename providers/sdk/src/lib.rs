//! Values, schemas, diagnostics and the provider traits.
