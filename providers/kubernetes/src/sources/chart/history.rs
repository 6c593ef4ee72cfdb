//! What state says about a release: its revision, and each object as it was applied.

use futures::future::try_join_all;
use groundplan_core::{Result, Value};
use groundplan_sdk::Object;

use super::ChartTarget;
use super::role::{Entry, Role};
use crate::lifecycle::{Capabilities, ChartMemo, Hook, PrivateData};
use crate::sources::rendered::fill;
use crate::tree::Tree;

/// One manifest of a release, as it was applied.
pub struct Recorded {
    pub entry: Entry,
    pub memo: ChartMemo,
    /// Each of its secrets has been found again, or none is needed.
    pub is_intact: bool,
}

/// The records of one release.
#[derive(Default)]
pub struct History {
    pub manifests: Vec<Recorded>,
    /// One for each record. The delete hooks of one event share a record.
    memos: Vec<ChartMemo>,
}

impl History {
    pub fn read(priors: &[&Object], release: &str, namespace: &str) -> Self {
        let mut history = Self::default();
        for prior in priors {
            let memo = PrivateData::read(&prior.private).chart;
            if let Some(memo) = memo.filter(|it| it.release == release && it.namespace == namespace)
            {
                history.add(&prior.spec, memo);
            }
        }
        history
    }

    pub fn add(&mut self, spec: &Value, memo: ChartMemo) {
        let hook = Hook::of(spec);
        let manifests = match &hook {
            Some(hook) if hook.is_for_deletion() => spec.items("manifest.items").to_vec(),
            _ => vec![spec.cloned_at("manifest")],
        };
        for manifest in manifests {
            let role = Role {
                template: memo.template.clone(),
                is_from_crds: memo.is_from_crds,
                keep: memo.keep,
                stage: memo.stage,
                hook: hook.clone(),
                is_settled: true,
                ..Role::default()
            };
            self.manifests.push(Recorded {
                is_intact: hook.is_some() || !manifest.has_withheld(),
                entry: Entry { manifest, role },
                memo: memo.clone(),
            });
        }
        self.memos.push(memo);
    }

    /// That of the last install or upgrade, which may not have got to the end.
    pub fn newest(&self) -> Option<&ChartMemo> {
        self.memos
            .iter()
            .max_by_key(|memo| (memo.revision, !memo.inputs.is_empty()))
    }

    /// What the newest revision was rendered for.
    pub fn capabilities(&self) -> Option<&Capabilities> {
        let newest = self.newest()?.revision;
        let current = self.memos.iter().filter(|memo| memo.revision == newest);
        current.filter_map(|memo| memo.capabilities.as_ref()).next()
    }

    /// Whether all the hooks of the newest revision have run.
    pub fn has_run_hooks(&self) -> bool {
        let Some(newest) = self.newest() else {
            return false;
        };
        let mut current = self
            .memos
            .iter()
            .filter(|memo| memo.revision == newest.revision);
        let hooks = self
            .manifests
            .iter()
            .filter_map(|it| it.entry.role.hook.as_ref());
        current.all(|memo| memo.inputs == newest.inputs)
            && hooks
                .filter(|hook| hook.revision == newest.revision)
                .count()
                >= newest.runs
    }

    /// Whether all the hooks of the newest revision that last have been written.
    pub fn has_written_hooks(&self) -> bool {
        let roles = self.manifests.iter().map(|it| &it.entry.role);
        let written = roles.filter(|role| role.is_lasting_hook()).count();
        self.newest()
            .is_some_and(|newest| written >= newest.lasting_hooks)
    }

    /// Lets no manifest stand, since the bundle's settings may have changed.
    pub fn forget_settings(&mut self) {
        for recorded in &mut self.manifests {
            recorded.memo.settings.clear();
        }
    }

    /// Whether every object was applied from what `wanted` describes, and can be written again.
    pub fn is_whole(&self, wanted: &ChartMemo) -> bool {
        let is_current = |memo: &ChartMemo| memo.is_like(wanted) && memo.size == self.memos.len();
        self.memos.iter().all(is_current) && self.manifests.iter().all(|it| it.is_intact)
    }

    /// Finds the secrets of the manifests again in the cluster, since state has only their digests.
    pub async fn restore_secrets(&mut self, target: &ChartTarget<'_>) -> Result<()> {
        let lacking = self.manifests.iter_mut().filter(|it| !it.is_intact);
        let restorations: Vec<_> = lacking.map(|it| it.restore(target)).collect();
        try_join_all(restorations).await.map(drop)
    }
}

impl Recorded {
    async fn restore(&mut self, target: &ChartTarget<'_>) -> Result<()> {
        let manifest = &mut self.entry.manifest;
        if let Some(live) = target.restore(manifest).await? {
            self.is_intact = !manifest.has_withheld();
            // This counts only for a hook that is not written again, whose value is the cluster's.
            *manifest = fill(manifest, &live, Value::is_withheld);
        }
        Ok(())
    }
}
