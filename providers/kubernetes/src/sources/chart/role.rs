//! What a chart asks for beside each object itself.

use groundplan_core::Value;
use serde::{Deserialize, Serialize};

use super::helm::Document;
use super::hooks::Occasion;
use crate::lifecycle::Hook;

/// The part that one manifest has in its release.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Role {
    /// The file that it comes from, starting with the chart's name.
    pub template: String,
    pub is_from_crds: bool,
    pub keep: bool,
    /// Ordinary objects are at 0, and hooks before or after.
    pub stage: Option<i64>,
    /// Set for a hook that is run.
    pub hook: Option<Hook>,
    /// The manifest is as it was applied, overrides included.
    pub is_settled: bool,
    /// It is not applied now, but an override may be meant for it.
    pub is_dormant: bool,
    pub is_random: bool,
    /// The fields whose passwords, keys or certificates are drawn again.
    pub redrawn: Vec<String>,
}

impl Role {
    /// Whether it is a hook that this revision writes, and does not run.
    pub fn is_lasting_hook(&self) -> bool {
        self.hook.is_none() && self.stage.is_some_and(|stage| stage != 0)
    }
}

#[derive(Clone)]
pub struct Entry {
    pub manifest: Value,
    pub role: Role,
}

impl Entry {
    pub(super) fn new(document: &Document) -> Self {
        Self {
            manifest: document.value.clone(),
            role: Role {
                template: document.template.clone(),
                is_from_crds: document.is_from_crds(),
                ..Role::default()
            },
        }
    }

    pub fn is_delete_hook(&self) -> bool {
        self.role.hook.as_ref().is_some_and(Hook::is_for_deletion)
    }

    /// Whether the two would have one address.
    pub(super) fn takes_place_of(&self, other: &Self, occasion: &Occasion) -> bool {
        let slot = |entry: &Self| {
            let hook = entry.role.hook.as_ref();
            hook.filter(|it| it.is_repeat || it.is_for_deletion())
                .map(|it| (it.is_repeat, it.event.contains("pre-")))
        };
        !self.role.is_dormant
            && slot(self) == slot(other)
            && occasion.is_same(&self.manifest, &other.manifest)
    }
}
