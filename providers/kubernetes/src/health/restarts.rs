//! Rolls a workload when a ConfigMap or Secret that it uses changes, by noting their digests in its
//! pod template.

use std::collections::HashMap;

use groundplan_core::{Digest, Value};
use groundplan_sdk::Desired;

use super::status::built_in;
use crate::manifest::order::collect_mounted;
use crate::object::bookkeeping::drop_empty;
use crate::object::reference::{GroupKind, Reference};
use crate::tree::Tree;

/// The bundle's block, and the mark that it leaves in the specs that it matches.
pub const BLOCK: &str = "restart_on_change";
/// The most characters that an annotation's key may have after its slash.
const LONGEST_NAME: usize = 63;
const ANNOTATIONS: &str = "spec.template.metadata.annotations";

/// A ConfigMap or Secret that a workload uses.
pub struct Source(pub Reference);

impl Source {
    pub fn key(&self) -> String {
        self.0.key()
    }

    /// The annotation that holds its stamp.
    pub fn annotation(&self) -> String {
        let kind = self.0.kind.name.to_lowercase();
        format!("{kind}.groundplan.dev/{}", shortened(&self.0.name))
    }
}

/// Annotates each workload that has the mark [`BLOCK`]. `objects` are those of one placement.
///
/// The mark is removed, or becomes the list of the keys of those sources that are not among them.
pub fn stamp(objects: &mut [Desired]) {
    if !objects.iter().any(|object| object.spec.is_true(BLOCK)) {
        return;
    }
    let manifests = objects
        .iter()
        .filter_map(|object| object.spec.get("manifest"));
    let sources = manifests.filter(|manifest| matches!(built_in(manifest), "ConfigMap" | "Secret"));
    let contents: HashMap<String, Value> = sources
        .filter_map(|source| Some((Reference::of(source)?.key(), content(source))))
        .collect();
    for object in objects {
        if object.spec.take("", BLOCK).is_none() {
            continue;
        }
        let mut workload = object.spec.cloned_at("manifest");
        let mut of_others = Vec::new();
        for used in sources_of(&workload) {
            match contents.get(&used.key()) {
                Some(content) => {
                    put_stamp(&mut workload, &used.annotation(), stamp_of(content));
                    object.derived.push(path_of(&used.annotation()));
                }
                None => of_others.push(Value::from(used.key())),
            }
        }
        object.spec.put(&["manifest"], workload);
        if !of_others.is_empty() {
            object.spec.put(&[BLOCK], Value::tuple(of_others));
        }
    }
}

/// Where a workload's spec has the stamp with this name.
pub fn path_of(annotation: &str) -> groundplan_core::Path {
    crate::tree::path(&format!("manifest.{ANNOTATIONS}")).join(annotation)
}

/// What a ConfigMap or Secret holds.
pub fn content(source: &Value) -> Value {
    let fields = ["data", "binaryData", "metadata.namespace", "metadata.name"];
    Value::tuple(fields.map(|field| source.cloned_at(field)))
}

/// The digest is of JSON, whose form is stable. If it changed between releases of this program,
/// every workload would restart.
pub fn digest(content: &Value) -> Digest {
    Digest::of(content.reveal_json().to_string().as_bytes())
}

/// If the content is secret, so is its digest, since that would confirm a guess.
fn stamp_of(content: &Value) -> Value {
    if content.any(&|part| part.is_unknown() || part.is_withheld()) {
        return Value::UNKNOWN;
    }
    Value::from(digest(content).to_string()).sensitive_if(content.has_secret())
}

/// What the pods of a Deployment, StatefulSet or DaemonSet use.
pub fn sources_of(workload: &Value) -> Vec<Source> {
    if !matches!(
        built_in(workload),
        "DaemonSet" | "Deployment" | "StatefulSet"
    ) {
        return Vec::new();
    }
    let mut pod = workload.cloned_at("spec.template.spec");
    // A pull secret is read only when an image is pulled, so its change needs no restart.
    pod.take("", "imagePullSecrets");
    let mut used = Vec::new();
    collect_mounted(&pod, &mut used);
    used.retain(|(kind, _)| matches!(*kind, "ConfigMap" | "Secret"));
    let source = |(kind, name): (&str, &str)| {
        Source(Reference {
            kind: GroupKind::new("", kind),
            version: "v1".to_owned(),
            namespace: workload.text("metadata.namespace").map(str::to_owned),
            name: name.to_owned(),
        })
    };
    used.into_iter().map(source).collect()
}

pub fn put_stamp(workload: &mut Value, annotation: &str, stamp: Value) {
    let keys: Vec<&str> = ANNOTATIONS.split('.').chain([annotation]).collect();
    workload.put(&keys, stamp);
}

/// The manifest as it was before it was stamped.
pub fn without_stamps(manifest: &Value) -> Value {
    let mut plain = manifest.clone();
    for used in sources_of(manifest) {
        plain.take(ANNOTATIONS, &used.annotation());
    }
    drop_empty(&mut plain, "spec.template.metadata", &["annotations"]);
    plain
}

fn shortened(name: &str) -> String {
    if name.len() <= LONGEST_NAME {
        return name.to_owned();
    }
    let digest = Digest::of(name.as_bytes()).to_string();
    format!(
        "{}-{}",
        &name[..name.floor_char_boundary(LONGEST_NAME - 9)],
        &digest[..8]
    )
}
