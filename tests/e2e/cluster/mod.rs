//! Real kubeadm clusters on lab hosts.

mod full_stack;
mod long;
mod packages;
mod preflight;
mod stack;
