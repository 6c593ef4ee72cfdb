//! Turns connection settings into a Kubernetes client.
