//! Decides whether a release stands, or is installed, upgraded or repaired.
//!
//! A chart is rendered when its inputs change, as someone would then run `helm upgrade`. Until
//! then what was applied stands, so nothing that a template does can give a lasting difference.

use futures::future::try_join_all;
use groundplan_core::{Result, Value};

use super::history::History;
use super::hooks::{self, Occasion};
use super::inputs::Inputs;
use super::outcome::{Basis, Outcome};
use super::random::{self, Decided, Keeping};
use super::rendering::{self, Rendering};
use super::role::Entry;
use super::takeover::HelmRelease;
use super::{ChartTarget, capabilities, legacy};
use crate::lifecycle::{Capabilities, ChartMemo};
use crate::tree::Tree;

/// Plans one release.
pub struct Planner<'a> {
    inputs: &'a Inputs<'a>,
    target: &'a ChartTarget<'a>,
    history: History,
    /// What the records are to remember. Its revision is set once that is decided.
    memo: ChartMemo,
    capabilities: Capabilities,
}

impl<'a> Planner<'a> {
    pub async fn new(inputs: &'a Inputs<'a>, target: &'a ChartTarget<'a>) -> Result<Self> {
        let mut history = History::read(target.priors, inputs.release, &target.namespace);
        if history.newest().is_some() && target.lacks_namespace().await? {
            history = History::default();
        }
        let cluster = target.managed.known_cluster().await?;
        let memo = inputs.memo(&target.namespace, history.newest()).await?;
        let (capabilities, restored) = tokio::join!(
            capabilities::of(cluster, inputs.block),
            history.restore_secrets(target)
        );
        restored?;
        Ok(Self {
            inputs,
            target,
            history,
            memo,
            capabilities: capabilities?,
        })
    }

    /// For an import, the outcome is what Helm applied, even if the inputs differ from Helm's.
    pub async fn plan(mut self, is_import: bool) -> Result<Outcome> {
        let Some(newest) = self.history.newest().cloned() else {
            return self.plan_first(is_import).await;
        };
        self.memo.revision = newest.revision;
        if newest.inputs != self.memo.inputs || self.has_other_capabilities().await {
            // An install that has not got through its hooks is still an install.
            let is_through = self.history.has_run_hooks() && self.history.has_written_hooks();
            let is_installing = newest.revision == 1 && !is_through;
            return self
                .apply_revision(newest.revision + u32::from(!is_installing))
                .await;
        }
        if !self.history.is_whole(&self.memo) {
            return self.repair().await;
        }
        let entries = self.history.manifests.iter().map(|it| it.entry.clone());
        Ok(self.outcome(entries.collect(), None))
    }

    /// Plans a release of which state has no memo.
    async fn plan_first(mut self, is_import: bool) -> Result<Outcome> {
        if let Some(release) = legacy::release(self.target)
            && !self.target.lacks_namespace().await?
        {
            self.memo.revision = 1 + u32::from(release.is_true("upgraded"));
            let blind = legacy::render(self.inputs, self.target, &self.capabilities).await?;
            let occasion = self.occasion(false);
            legacy::add_records(
                &mut self.history,
                self.target,
                &occasion,
                &blind,
                &self.memo,
            );
            let is_unchanged = legacy::is_unchanged(&self.history, self.target, &occasion, &blind);
            let is_upgrade =
                legacy::is_upgrade(self.target, &occasion, &blind).unwrap_or(!is_unchanged);
            self.history.restore_secrets(self.target).await?;
            if is_upgrade {
                let next = self.memo.revision + 1;
                return self.apply_revision(next).await;
            }
            if !is_unchanged {
                self.history.forget_settings();
            }
            return self.repair().await;
        }
        match HelmRelease::find(self.target, self.inputs.release).await? {
            Some(release) => self.take_over(&release, is_import).await,
            None if is_import => {
                self.memo.revision = 1;
                self.repair_with(false).await
            }
            None => self.apply_revision(1).await,
        }
    }

    async fn take_over(mut self, release: &HelmRelease, is_import: bool) -> Result<Outcome> {
        self.memo.revision = release.revision();
        let rendering = match self.render(self.memo.revision).await {
            Ok(rendering) => rendering,
            // A chart may refuse to be installed where it is installed already.
            Err(_) => self.render(self.memo.revision + 1).await?,
        };
        let applied = release.documents(self.inputs, &rendering)?;
        if !release
            .has_inputs(self.inputs, &rendering, &applied)
            .await?
        {
            if !is_import {
                return self.apply_revision(release.revision() + 1).await;
            }
            self.memo.inputs = "helm".to_owned();
        }
        let mut entries = self
            .occasion(false)
            .arrange(applied.iter().map(Entry::new).collect(), &[]);
        // The hooks that last are those that the cluster has, from whichever revision.
        entries.retain(|it| {
            !hooks::is_hook(&it.manifest) || it.role.is_dormant || it.is_delete_hook()
        });
        for hook in entries
            .clone()
            .into_iter()
            .filter(|it| it.role.is_dormant && !hooks::is_run(&it.manifest))
        {
            let occasion = self.occasion(false);
            let is_known = entries.iter().any(|it| it.takes_place_of(&hook, &occasion));
            if let Some(live) = self
                .target
                .live(&hook.manifest)
                .await?
                .filter(|_| !is_known)
            {
                entries.push(as_found(hook, &live.body));
            }
        }
        self.capabilities = rendering.capabilities.clone();
        Ok(self.outcome(entries, None))
    }

    /// Whether the cluster's version or APIs have changed in a way that the chart heeds.
    async fn has_other_capabilities(&mut self) -> bool {
        let Some(earlier) = self.history.capabilities().cloned() else {
            return false;
        };
        if !self.capabilities.is_live {
            self.capabilities = earlier;
            return false;
        }
        if earlier == self.capabilities {
            return false;
        }
        let now = Capabilities {
            is_live: earlier.is_live,
            ..self.capabilities.clone()
        };
        let render = |capabilities| {
            rendering::render(self.inputs, self.target, self.memo.revision, capabilities)
        };
        let (before, after) = tokio::join!(render(&earlier), render(&now));
        before.ok().map(|it| it.digest()) != after.ok().map(|it| it.digest())
    }

    async fn apply_revision(mut self, revision: u32) -> Result<Outcome> {
        self.memo.revision = revision;
        let keeping = if self.inputs.block.is_true("keep_random_values") {
            Keeping::Everything
        } else if revision == 1 {
            Keeping::WherePossible
        } else {
            Keeping::Nothing
        };
        let (entries, basis) = self.arranged(keeping, true).await?;
        Ok(self.outcome(entries, Some(basis)))
    }

    /// Renders the same revision again, for what was not applied, has been lost or is overridden
    /// differently now. The rest stays as it is.
    async fn repair(self) -> Result<Outcome> {
        let runs_hooks = !self.history.has_run_hooks();
        self.repair_with(runs_hooks).await
    }

    async fn repair_with(mut self, runs_hooks: bool) -> Result<Outcome> {
        let (mut entries, basis) = self.arranged(Keeping::WherePossible, runs_hooks).await?;
        let occasion = self.occasion(runs_hooks);
        let standing = self
            .history
            .manifests
            .iter()
            .filter(|it| it.is_intact && it.memo.is_like(&self.memo));
        let standing: Vec<&Entry> = standing.map(|it| &it.entry).collect();
        let recorded = |entry: &Entry| {
            standing
                .iter()
                .find(|it| entry.takes_place_of(it, &occasion))
        };
        // What is drawn for a missing object has to go with what the others hold.
        let is_drawing = entries
            .iter()
            .any(|it| it.role.is_random && !it.role.is_dormant && recorded(it).is_none());
        for entry in &mut entries {
            let is_run_again = entry.role.hook.as_ref().is_some_and(|hook| {
                !hook.is_for_deletion()
                    && recorded(entry).is_some_and(|it| it.role.hook.as_ref() != Some(hook))
            });
            if let Some(recorded) =
                recorded(entry).filter(|_| !(is_run_again || (is_drawing && entry.role.is_random)))
            {
                entry.manifest = recorded.manifest.clone();
                entry.role.is_settled = true;
                entry.role.redrawn.clear();
            }
        }
        for entry in &standing {
            if !entries.iter().any(|it| it.takes_place_of(entry, &occasion)) {
                entries.push((*entry).clone());
            }
        }
        Ok(self.outcome(entries, Some(basis)))
    }

    async fn arranged(
        &mut self,
        keeping: Keeping,
        runs_hooks: bool,
    ) -> Result<(Vec<Entry>, Basis)> {
        let rendering = self.render(self.memo.revision).await?;
        let decided = decide_random(
            self.inputs,
            self.target,
            &rendering,
            self.memo.revision,
            keeping,
        )
        .await?;
        let rendered = rendering
            .documents
            .iter()
            .zip(decided)
            .map(|(document, decided)| {
                let mut entry = Entry::new(document);
                entry.manifest = decided.planned;
                entry.role.is_random = decided.is_random;
                entry.role.redrawn = decided.redrawn;
                entry
            });
        let entries = self
            .occasion(runs_hooks)
            .arrange(rendered.collect(), &self.history.manifests);
        let basis = Basis::of(&rendering, &self.capabilities, keeping);
        self.capabilities = rendering.capabilities.clone();
        Ok((entries, basis))
    }

    async fn render(&self, revision: u32) -> Result<std::sync::Arc<Rendering>> {
        rendering::render(self.inputs, self.target, revision, &self.capabilities).await
    }

    fn occasion(&self, runs_hooks: bool) -> Occasion<'a> {
        Occasion {
            revision: self.memo.revision,
            runs_hooks,
            block: self.inputs.block,
            namespace: &self.target.namespace,
        }
    }

    fn outcome(&self, entries: Vec<Entry>, basis: Option<Basis>) -> Outcome {
        let memo = ChartMemo {
            capabilities: Some(self.capabilities.clone()),
            ..self.memo.clone()
        };
        Outcome {
            entries,
            memo,
            basis,
        }
    }
}

/// A lasting hook with the cluster's values, since Helm records only the last that it rendered.
fn as_found(mut hook: Entry, live: &Value) -> Entry {
    let leaves = hook.manifest.paths_where(&|part| part.as_str().is_some());
    for path in leaves
        .iter()
        .filter(|path| path.0.first() == Some(&"data".into()))
    {
        if let (Some(part), Some(found)) = (hook.manifest.at_mut(path), live.at(path)) {
            *part = found.clone().sensitive_if(part.is_sensitive());
        }
    }
    hook.role.keep = crate::lifecycle::has_keep_policy(&hook.manifest);
    hook.role.is_dormant = false;
    hook
}

/// Decides the rendering's random values, by what the cluster has in their places.
pub async fn decide_random(
    inputs: &Inputs<'_>,
    target: &ChartTarget<'_>,
    rendering: &Rendering,
    revision: u32,
    keeping: Keeping,
) -> Result<Vec<Decided>> {
    let operation = if revision == 1 { "install" } else { "upgrade" };
    let fetch = async |steady: &Value| {
        // What a run holds counts only while its revision is still being applied.
        let is_resumed = revision == 1 || keeping == Keeping::WherePossible;
        let is_run = hooks::is_hook(steady) && hooks::is_run(steady) && !is_resumed;
        // A hook that is not written now keeps its own values, whatever becomes of the others.
        let is_written = !hooks::is_hook(steady)
            || ["pre", "post"]
                .iter()
                .any(|time| hooks::has_event(steady, &format!("{time}-{operation}")));
        if steady.is_wholly_known() || is_run || (!is_written && keeping == Keeping::Nothing) {
            return Ok(None);
        }
        target.live(steady).await.map(|live| live.map(|it| it.body))
    };
    let steady = rendering.steady();
    let fetches: Vec<_> = steady.iter().map(fetch).collect();
    let live = try_join_all(fetches).await?;
    Ok(random::decide(
        rendering,
        &live,
        &inputs.merged_values(),
        keeping,
    )?)
}
