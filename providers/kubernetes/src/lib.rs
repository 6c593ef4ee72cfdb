//! Kubernetes objects of any kind, by server-side apply.
