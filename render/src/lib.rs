//! Plans, events and diagnostics as text, Markdown and JSON.
