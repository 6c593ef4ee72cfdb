//! Keeps what Helm, Kustomize or a download gave for the plan, so that the apply uses the same.
//!
//! Each result is a value with a list of `documents`. A saved plan holds it without its secrets,
//! and the source is asked again only to fill those in.

use groundplan_core::{Diagnostics, Digest, Path, Result, Value};
use groundplan_sdk::{ExpandRequest, Phase};

use crate::tree::Tree;

/// The cache key for a source that is made from these values.
pub fn digest_of(parts: &[&Value]) -> Digest {
    let mut hasher = blake3::Hasher::new();
    for part in parts {
        part.hash_into(&mut hasher);
    }
    Digest::finish(&hasher)
}

/// The result of a source that gives nothing but documents.
pub fn with_documents(documents: Vec<Value>) -> Value {
    Value::object([("documents", Value::tuple(documents))])
}

/// Points each error that names no argument at this one.
pub fn in_argument(errors: Diagnostics, argument: &Path) -> Diagnostics {
    errors.map(|error| {
        if error.argument.is_some() {
            error
        } else {
            error.in_argument(argument.clone())
        }
    })
}

/// Whether two documents have the same kind, namespace and name.
pub fn is_same_object(left: &Value, right: &Value) -> bool {
    ["kind", "metadata.namespace", "metadata.name"]
        .into_iter()
        .all(|field| left.dig(field) == right.dig(field))
}

/// `planned`, with each part for which `is_hole` is true taken from `fresh`. The engine checks that
/// a secret which is filled in like this is the one that was planned.
pub fn filled(planned: &Value, fresh: &Value, is_hole: fn(&Value) -> bool) -> Value {
    let documents = planned.items("documents").iter().map(|document| {
        let mut others = fresh
            .items("documents")
            .iter()
            .filter(|_| document.any(&is_hole));
        others
            .find(|other| is_same_object(document, other))
            .map_or(document.clone(), |other| fill(document, other, is_hole))
    });
    let mut filled = planned.clone();
    filled.put(&["documents"], Value::tuple(documents));
    filled
}

/// `document` with each hole replaced by what `other` has in its place.
pub fn fill(document: &Value, other: &Value, is_hole: fn(&Value) -> bool) -> Value {
    if is_hole(document) {
        return other
            .clone()
            .sensitive_if(document.is_sensitive())
            .with_marks_on_leaves();
    }
    document.map_children(|step, child| {
        other
            .child(&step)
            .map_or(child.clone(), |other| fill(child, other, is_hole))
    })
}

/// What a source gives: afresh for a plan, and as it was planned for an apply.
///
/// `make` asks the source.
pub async fn obtain(
    request: &ExpandRequest<'_>,
    name: &str,
    make: impl Future<Output = Result<Value>>,
) -> Result<Value> {
    let name = format!("{} {name}", request.address);
    let planned = match request.phase {
        Phase::Plan | Phase::Import => None,
        Phase::Apply { .. } => request.artifacts.load(&name),
    };
    match planned {
        Some(planned) if planned.has_withheld() => {
            let fresh = make.await?;
            Ok(filled(&planned, &fresh, Value::is_withheld))
        }
        Some(planned) => Ok(planned),
        None => {
            let fresh = make.await?;
            request.artifacts.store(&name, fresh.clone());
            Ok(fresh)
        }
    }
}
