//! Terraform's expression language: syntax, evaluation, functions and formatting.
