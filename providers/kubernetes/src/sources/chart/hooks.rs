//! Gives each of a chart's documents its part in an install or an upgrade.
//!
//! A Job, a Pod, and any hook that is deleted once it has succeeded, is *run*: it is made anew at
//! each of its events. Any other hook *lasts*, and is an ordinary object at its stage.

use globset::Glob;
use groundplan_core::Value;

use super::history::Recorded;
use super::role::{Entry, Role};
use crate::lifecycle::{Hook, has_delete_policy, has_keep_policy};
use crate::object::reference::GroupKind;
use crate::tree::Tree;

/// The events that have hooks, other than those of `helm test` and `helm rollback`.
const EVENTS: [&str; 6] = [
    "pre-install",
    "post-install",
    "pre-upgrade",
    "post-upgrade",
    "pre-delete",
    "post-delete",
];

/// One revision of a release.
pub struct Occasion<'a> {
    pub revision: u32,
    /// False if they have all run for this revision.
    pub runs_hooks: bool,
    pub block: &'a Value,
    pub namespace: &'a str,
}

fn kind(document: &Value) -> String {
    GroupKind::of(document)
        .map(|(kind, _)| kind.built_in().to_owned())
        .unwrap_or_default()
}

pub fn is_hook(document: &Value) -> bool {
    document.annotation("helm.sh/hook").is_some()
}

pub fn has_event(hook: &Value, event: &str) -> bool {
    let events = hook.annotation("helm.sh/hook").unwrap_or_default();
    events
        .split(',')
        .any(|it| it.trim().eq_ignore_ascii_case(event))
}

pub fn is_ever_applied(document: &Value) -> bool {
    !is_hook(document) || EVENTS.iter().any(|event| has_event(document, event))
}

/// Whether hooks that run first may need it, so that it has no stage.
fn is_foundation(document: &Value) -> bool {
    matches!(&*kind(document), "CustomResourceDefinition" | "Namespace")
}

/// Whether a hook is made anew at each of its events.
pub fn is_run(hook: &Value) -> bool {
    matches!(&*kind(hook), "Job" | "Pod")
        || (has_delete_policy(hook, "hook-succeeded") && !is_foundation(hook))
}

/// Whether the `chart` block's `skip_hooks` matches the hook's name.
pub fn is_skipped(hook: &Value, block: &Value) -> bool {
    let name = hook.text("metadata.name").unwrap_or_default();
    let mut patterns = block
        .strings("skip_hooks")
        .filter_map(|it| Glob::new(it).ok());
    is_hook(hook) && patterns.any(|pattern| pattern.compile_matcher().is_match(name))
}

impl Occasion<'_> {
    /// Whether two manifests name one object. Either may leave its namespace to the release.
    pub fn is_same(&self, left: &Value, right: &Value) -> bool {
        let name = |it: &Value| {
            let namespace = it.text("metadata.namespace").unwrap_or(self.namespace);
            let kind = GroupKind::of(it).map(|(kind, _)| kind);
            let namespace = kind
                .as_ref()
                .is_some_and(GroupKind::looks_namespaced)
                .then(|| namespace.to_owned());
            (kind, namespace)
        };
        left.text("metadata.name") == right.text("metadata.name") && name(left) == name(right)
    }

    /// What the bundle is to have: the `rendered` documents, and what stays of the `recorded` hooks.
    pub fn arrange(&self, rendered: Vec<Entry>, recorded: &[Recorded]) -> Vec<Entry> {
        let (mut hooks, ordinary): (Vec<_>, Vec<_>) = rendered
            .into_iter()
            .partition(|it| is_hook(&it.manifest) && !it.role.is_from_crds);
        hooks.retain(|hook| !is_skipped(&hook.manifest, self.block));
        // Helm has sorted them by kind, which decides among those of one weight and name.
        hooks.sort_by_cached_key(|hook| {
            let weight = hook.manifest.annotation("helm.sh/hook-weight");
            let weight = weight
                .and_then(|it| it.parse::<i64>().ok())
                .unwrap_or_default();
            (
                weight,
                hook.manifest.text("metadata.name").map(str::to_owned),
            )
        });
        let mut entries = self.ordinary(ordinary);
        let operation = if self.revision == 1 {
            "install"
        } else {
            "upgrade"
        };
        let count = hooks.len() as i64;
        for (time, first_stage) in [("pre", -count), ("post", 1)] {
            let event = format!("{time}-{operation}");
            for (stage, hook) in (first_stage..).zip(&hooks) {
                if has_event(&hook.manifest, &event) {
                    self.add_hook(&mut entries, hook, &event, stage);
                }
            }
        }
        self.add_earlier_hooks(&mut entries, &hooks, recorded);
        for hook in hooks {
            for event in ["pre-delete", "post-delete"] {
                if has_event(&hook.manifest, event) {
                    let mut entry = hook.clone();
                    entry.role.hook = Some(Hook::new(event, 0));
                    entries.push(entry);
                }
            }
            entries.push(Entry {
                role: Role {
                    is_dormant: true,
                    ..hook.role
                },
                ..hook
            });
        }
        entries
    }

    /// A CRD that several charts ship counts once, and so does an object that is simply repeated.
    fn ordinary(&self, mut rendered: Vec<Entry>) -> Vec<Entry> {
        rendered.sort_by_key(|entry| entry.role.is_from_crds);
        let mut entries: Vec<Entry> = Vec::new();
        for mut entry in rendered {
            let is_repeated = entries.iter().any(|earlier| {
                self.is_same(&earlier.manifest, &entry.manifest)
                    && (entry.role.is_from_crds || earlier.manifest == entry.manifest)
            });
            if !is_repeated {
                entry.role.keep = entry.role.is_from_crds || has_keep_policy(&entry.manifest);
                entry.role.stage = (!is_foundation(&entry.manifest)).then_some(0);
                entries.push(entry);
            }
        }
        entries
    }

    fn add_hook(&self, entries: &mut Vec<Entry>, hook: &Entry, event: &str, stage: i64) {
        let mut entry = hook.clone();
        let same = entries
            .iter_mut()
            .find(|it| self.is_same(&it.manifest, &hook.manifest));
        let is_repeat = match same {
            // It is one object, at the earliest of its stages.
            Some(same) if same.role.hook.is_none() => {
                same.role.stage = same.role.stage.map(|own| own.min(stage));
                return;
            }
            Some(same) if same.role.hook.as_ref().is_some_and(|it| it.event == event) => return,
            same => same.is_some(),
        };
        if is_run(&hook.manifest) {
            if !self.runs_hooks {
                return;
            }
            entry.role.redrawn.clear();
            entry.role.hook = Some(Hook {
                is_repeat,
                ..Hook::new(event, self.revision)
            });
        } else {
            entry.role.keep = has_keep_policy(&hook.manifest);
        }
        entry.role.stage = Some(stage).filter(|_| !is_foundation(&hook.manifest));
        entries.push(entry);
    }

    /// Helm leaves a hook as it is until its next event, even if the chart no longer renders it.
    fn add_earlier_hooks(&self, entries: &mut Vec<Entry>, hooks: &[Entry], recorded: &[Recorded]) {
        for Recorded { entry, .. } in recorded {
            let manifest = &entry.manifest;
            let is_superseded = entries.iter().any(|it| it.takes_place_of(entry, self));
            if !is_hook(manifest)
                || entry.is_delete_hook()
                || is_superseded
                || is_skipped(manifest, self.block)
            {
                continue;
            }
            let fresh = hooks.iter().find(|it| self.is_same(&it.manifest, manifest));
            let mut entry = entry.clone();
            entry.role.stage = None;
            match (&entry.role.hook, fresh) {
                // Runs that are named after their revision would pile up.
                (Some(hook), None)
                    if hook.revision != self.revision && hook.event.ends_with("upgrade") =>
                {
                    continue;
                }
                // It is gone from the cluster, and its secrets with it.
                (None, fresh) if entry.manifest.has_withheld() => {
                    let Some(fresh) = fresh else { continue };
                    entry.manifest = fresh.manifest.clone();
                    entry.role.is_settled = false;
                }
                _ => {}
            }
            entries.push(entry);
        }
    }
}
