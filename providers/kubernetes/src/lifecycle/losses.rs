//! The data that an object holds itself, and that is lost when it is deleted.

use groundplan_sdk::{Live, Note, NoteKind};

use super::live::detail_of;
use crate::manifest::spec::Spec;
use crate::object::secrets::has_unwritten_values;
use crate::tree::Tree;

/// The provider block's argument that lets an object take other people's objects with it.
pub const CONSENT: &str = "delete_with_contents";
const NAMES_SHOWN: usize = 10;

/// Says what data a deletion loses.
pub fn of_deleting(spec: &Spec, live: Option<&Live>) -> Option<Note> {
    let reference = spec.reference.as_ref()?;
    let snapshot = live
        .and_then(detail_of)
        .and_then(|detail| detail.parse().ok());
    let object = snapshot.as_ref().map(|live| &live.body);
    let policy = object
        .unwrap_or(&spec.manifest)
        .text("spec.persistentVolumeReclaimPolicy");
    let text = match reference.kind.built_in() {
        "PersistentVolumeClaim" => {
            "The claim's data is lost, unless its volume's reclaim policy is Retain."
        }
        "PersistentVolume" if policy == Some("Delete") => {
            "The volume's data is lost: its reclaim policy is Delete."
        }
        "PersistentVolume" => {
            "The cluster loses its way to the volume's data, which stays on its storage."
        }
        "Secret" if has_unwritten_values(object, &[&spec.manifest]) => {
            "The Secret has values that are not in its manifest, and they are lost."
        }
        _ => return None,
    };
    Some(Note {
        kind: NoteKind::DataLoss,
        text: text.to_owned(),
    })
}

/// The first few names, and how many more there are.
pub fn list_names(names: &[String]) -> String {
    let shown = names[..names.len().min(NAMES_SHOWN)].join(", ");
    match names.len().saturating_sub(NAMES_SHOWN) {
        0 => shown,
        count => format!("{shown} and {count} more"),
    }
}
