//! `apply -reviewed`: holds a plan to the one on its pull request, and posts the result there.

use std::collections::HashMap;
use std::sync::OnceLock;

use groundplan_core::{Address, Code, Diagnostic, Diagnostics, Digest, Redactor, Result};
use groundplan_engine::stack::{Applied, StackResult};
use groundplan_forge::{Fingerprint, Forge, Marker, Reviewed};
use groundplan_io::Workspace;
use groundplan_render::notices::{self, Differences};
use groundplan_render::{MarkdownOptions, Subject};
use groundplan_state::Workdir;

use super::forge::{ForgeArgs, fingerprint, qualified};
use super::terminal::Terminal;

/// The review that an apply is held to, and the pull request that is told how it went.
pub struct Review {
    forge: Forge,
    workspace_name: String,
    pull_request: Result<u64>,
    reviewed: Result<Reviewed>,
    /// Names the comment with the result.
    marker: Marker,
    options: MarkdownOptions,
    redactor: Redactor,
    /// The comment to post, if the plan was not the reviewed one.
    refusal: OnceLock<String>,
}

impl Review {
    /// Asks the forge for the reviewed plan, which is done before the state is locked.
    ///
    /// If there is none, that is an error only once the plan turns out to have changes.
    pub async fn fetch(args: &ForgeArgs, workspace: &Workspace) -> Result<Self> {
        let forge = args.connect(workspace)?;
        let workspace_name = Workdir::new(workspace).workspace_name()?;
        let pull_request = forge.merged_pull_request().await;
        let plan_marker = args.marker(&workspace_name, None, workspace);
        let reviewed = match &pull_request {
            Ok(number) => forge.reviewed(*number, &plan_marker).await,
            Err(errors) => Err(errors.clone()),
        };
        // The time gives each apply a comment of its own.
        let label = args.label(workspace);
        let time = workspace.clock.now();
        let marker = Marker::of_result(&format!("{label} {workspace_name} {time}"));
        Ok(Self {
            options: args.markdown_options(&marker, Some(&forge), workspace),
            forge,
            workspace_name,
            pull_request,
            reviewed,
            marker,
            redactor: workspace.redactor.clone(),
            refusal: OnceLock::new(),
        })
    }

    /// The number of the pull request, and the digest of the plan on it.
    pub fn reviewed_plan(&self) -> Option<(u64, Digest)> {
        Some((
            *self.pull_request.as_ref().ok()?,
            self.reviewed.as_ref().ok()?.digest,
        ))
    }

    /// Fails unless `plan` is the one that was reviewed.
    pub fn check(&self, plan: Subject) -> Result<()> {
        let reviewed = self.reviewed.as_ref().map_err(Diagnostics::clone)?;
        if reviewed.digest == plan.digest() {
            return Ok(());
        }
        let mut differences = match &reviewed.changes {
            Some(changes) => differences(changes, plan),
            None => Differences::default(),
        };
        differences.hold_command =
            hold_command(plan, reviewed.changes.as_ref().map(|_| &differences));
        self.refusal.get_or_init(|| {
            notices::refused(
                plan,
                reviewed.digest,
                &differences,
                &self.options,
                &self.redactor,
            )
        });

        let mut detail = format!(
            "The reviewed plan was {}. Nothing was changed.\n",
            reviewed.digest
        );
        for sentence in differences.sentences(str::to_owned) {
            detail += &format!("  {sentence}\n");
        }
        if let Some(command) = &differences.hold_command {
            detail += &format!(
                "To keep what was changed by hand and let the rest through, run this and apply \
                 again:\n  {command}\n"
            );
        }
        detail += &format!(
            "If this plan is right, approve it with -expect-digest={}",
            plan.digest()
        );
        let summary = "This is not the plan that was reviewed";
        Err(Diagnostic::error(Code::NotReviewed, summary, detail).into())
    }

    /// Posts how the apply went.
    ///
    /// Failing to post is only a warning, since the exit code is about the infrastructure.
    pub async fn post_result(&self, result: &Result<Applied>, terminal: &Terminal) {
        let text = match result {
            Ok(applied) if is_uneventful(applied) => return,
            Ok(Applied { plan, outcome, .. }) => {
                notices::applied(plan, outcome, &self.options, &self.redactor)
            }
            Err(errors) => self.why_not_applied(errors),
        };
        self.post(&text, terminal).await;
    }

    /// Like [`Review::post_result`], for several stacks.
    pub async fn post_results(
        &self,
        results: &Result<Vec<StackResult<Applied>>>,
        terminal: &Terminal,
    ) {
        let results = match results {
            Ok(results) => results,
            Err(errors) => return self.post(&self.why_not_applied(errors), terminal).await,
        };
        let mut stacks = Vec::new();
        let mut problems = Vec::new();
        for (name, result) in results
            .iter()
            .filter(|(_, it)| !it.as_ref().is_ok_and(is_uneventful))
        {
            stacks.push((
                name.as_str(),
                result.as_ref().ok().map(|it| (&it.plan, &it.outcome)),
            ));
            problems.extend(match result {
                Ok(applied) => applied.outcome.diagnostics.clone(),
                Err(errors) => errors.scrubbed(&self.redactor),
            });
        }
        if !stacks.is_empty() {
            let text = notices::applied_stacks(&stacks, &problems, &self.options, &self.redactor);
            self.post(&text, terminal).await;
        }
    }

    async fn post(&self, text: &str, terminal: &Terminal) {
        let Ok(number) = self.pull_request else {
            return;
        };
        if let Err(errors) = self.forge.post(number, &self.marker, text).await {
            terminal.report_as_warnings(errors.map(|error| Diagnostic {
                summary: format!("The result was not posted: {}", error.summary),
                ..error
            }));
        }
    }

    fn why_not_applied(&self, errors: &Diagnostics) -> String {
        self.refusal.get().cloned().unwrap_or_else(|| {
            let errors = errors.scrubbed(&self.redactor);
            notices::not_applied(&errors, &self.workspace_name, &self.options, &self.redactor)
        })
    }
}

/// Whether there was nothing to do, and nothing went wrong.
fn is_uneventful(applied: &Applied) -> bool {
    !applied.plan.has_changes() && !applied.outcome.diagnostics.iter().any(Diagnostic::is_error)
}

/// The commands that hold each object whose drift is overwritten in a way that nobody reviewed.
fn hold_command(subject: Subject, differences: Option<&Differences>) -> Option<String> {
    let mut commands = Vec::new();
    for (stack, plan) in subject.plans() {
        let is_unreviewed = |address: &Address| {
            let name = qualified(stack, address);
            differences.is_none_or(|it| it.unreviewed.contains(&name) || it.altered.contains(&name))
        };
        let edited = plan
            .drift
            .iter()
            .filter(|it| it.overwritten && is_unreviewed(&it.address));
        let mut words: Vec<String> = edited.map(|drift| drift.address.to_string()).collect();
        if !words.is_empty() {
            words.extend(stack.map(|name| format!("-stack={name}")));
            let words = shlex::try_join(words.iter().map(String::as_str)).ok()?;
            commands.push(format!("groundplan hold {words} -reason='Changed by hand'"));
        }
    }
    (!commands.is_empty()).then(|| commands.join(" && "))
}

fn differences(reviewed: &[Fingerprint], subject: Subject) -> Differences {
    let mut unmatched: HashMap<u32, u16> = reviewed
        .iter()
        .map(|each| (each.object, each.content))
        .collect();
    let mut differences = Differences::default();
    for (stack, plan) in subject.plans() {
        for change in &plan.changes {
            let current = fingerprint(stack, change);
            let list = match unmatched.remove(&current.object) {
                None if change.is_visible() => &mut differences.unreviewed,
                Some(_) if !change.is_visible() => &mut differences.dropped,
                Some(content) if content != current.content => &mut differences.altered,
                Some(_) | None => continue,
            };
            list.push(qualified(stack, &change.address));
        }
    }
    differences.vanished = unmatched.len();
    differences
}
