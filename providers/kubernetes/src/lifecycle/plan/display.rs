//! What a plan shows of a change: the values before and after, and notes for the reviewer.

use groundplan_sdk::{Note, NoteKind, Preview};

use super::comparison::Comparison;
use super::context::PlanContext;
use crate::api::Snapshot;
use crate::diff::outgoing::with_ignored_from;
use crate::object::reference::GroupKind;
use crate::tree::Tree;

/// What a plan shows of an update.
pub struct UpdateDisplay {
    pub preview: Preview,
    /// The server ends up with the values that it has already, or probably does.
    is_cosmetic: bool,
}

/// A note that warns of nothing.
pub fn information(text: String) -> Note {
    Note {
        kind: NoteKind::Information,
        text,
    }
}

/// What a reviewer should know before an object of this kind is replaced.
pub fn replacement_notes(kind: &GroupKind) -> Vec<Note> {
    let mut notes = Vec::new();
    // A StatefulSet may hand its pods over, and has a note of its own.
    if kind.pod_spec().is_some() && !matches!(kind.built_in(), "CronJob" | "Job" | "StatefulSet") {
        notes.push(Note {
            kind: NoteKind::Restart,
            text: "All its pods stop, and new ones start afterwards.".into(),
        });
    }
    notes
}

impl UpdateDisplay {
    /// Shows the server's `dry_run` result if there is one, and otherwise the manifest's changes.
    pub fn new(context: &PlanContext, comparison: Comparison, dry_run: Option<Snapshot>) -> Self {
        let Comparison {
            live,
            merged,
            before,
            ..
        } = comparison;
        let is_import = context.recorded.is_none();
        let after = if is_import {
            merged.object
        } else {
            with_ignored_from(&context.spec, &before)
        };
        let as_written = Preview { before, after };

        let Some((live, result)) = live.zip(dry_run) else {
            return Self {
                preview: as_written,
                is_cosmetic: merged.changes.iter().all(|change| change.is_probably_same),
            };
        };
        let is_cosmetic = live.body == result.body;
        let preview = if !is_cosmetic {
            Preview {
                before: live.body,
                after: context.marked(result).body,
            }
        } else if is_import {
            Preview {
                before: live.body.clone(),
                after: live.body,
            }
        } else {
            as_written
        };
        Self {
            preview,
            is_cosmetic,
        }
    }

    /// Says that the update changes no value, or that it restarts pods. `is_checked` tells whether
    /// the server has tried it.
    pub fn note(&self, context: &PlanContext, is_checked: bool) -> Option<Note> {
        if self.is_cosmetic {
            let outlook = if is_checked {
                "stores"
            } else {
                "probably stores"
            };
            return Some(information(format!(
                "The server {outlook} the same values as before."
            )));
        }
        let Preview { before, after } = &self.preview;
        let restarts = matches!(
            context.kind().built_in(),
            "DaemonSet" | "Deployment" | "StatefulSet"
        ) && before.dig("spec.template") != after.dig("spec.template")
            && context.spec.manifest.text("spec.updateStrategy.type") != Some("OnDelete");
        let (kind, text) = match (context.kind().built_in(), after.text("spec.strategy.type")) {
            (_, Some("Recreate")) => (
                NoteKind::Restart,
                "All its pods stop before new ones start, because its strategy is Recreate.",
            ),
            ("StatefulSet", _)
                if after
                    .dig("spec.replicas")
                    .is_none_or(|it| it.as_i64() == Some(1)) =>
            {
                (
                    NoteKind::Restart,
                    "Its only pod stops before the new one starts.",
                )
            }
            _ => (
                NoteKind::Rollout,
                "Its pods restart, because their template changes.",
            ),
        };
        restarts.then(|| Note {
            kind,
            text: text.into(),
        })
    }
}
