//! What a plan decided for a release, which its apply is held to.

use groundplan_core::{Code, Diagnostic, Digest, Result, Value};
use serde::{Deserialize, Serialize};

use super::ChartTarget;
use super::inputs::Inputs;
use super::lookups::{self, Lookup};
use super::planning::decide_random;
use super::random::Keeping;
use super::rendering::{self, Rendering};
use super::role::{Entry, Role};
use crate::lifecycle::{Capabilities, ChartMemo};
use crate::sources::rendered::{fill, is_same_object};
use crate::tree::Tree;

#[derive(Clone)]
pub struct Outcome {
    pub entries: Vec<Entry>,
    pub memo: ChartMemo,
    /// Absent if the manifests are not from a rendering.
    pub basis: Option<Basis>,
}

/// What it takes to render the same again.
#[derive(Clone, Serialize, Deserialize)]
pub struct Basis {
    capabilities: Capabilities,
    keeping: Keeping,
    lookups: Vec<Lookup>,
    answers: Digest,
    /// The digest of the output. It covers secrets, so it is stored as one.
    #[serde(skip)]
    output: Value,
}

#[derive(Serialize, Deserialize)]
struct Stored {
    roles: Vec<Role>,
    memo: ChartMemo,
    basis: Option<Basis>,
}

impl Basis {
    pub fn of(rendering: &Rendering, capabilities: &Capabilities, keeping: Keeping) -> Self {
        Self {
            capabilities: capabilities.clone(),
            keeping,
            lookups: rendering.lookups.clone(),
            answers: rendering.answers,
            output: output_of(rendering),
        }
    }
}

fn output_of(rendering: &Rendering) -> Value {
    Value::from(rendering.digest().to_string()).sensitive()
}

fn is_hole(part: &Value) -> bool {
    part.is_unknown() || part.is_withheld()
}

impl Outcome {
    pub fn to_artifact(&self) -> Value {
        let stored = Stored {
            roles: self.entries.iter().map(|it| it.role.clone()).collect(),
            memo: self.memo.clone(),
            basis: self.basis.clone(),
        };
        Value::object([
            (
                "manifests",
                Value::tuple(self.entries.iter().map(|it| it.manifest.clone())),
            ),
            (
                "output",
                self.basis
                    .as_ref()
                    .map(|it| it.output.clone())
                    .unwrap_or_default(),
            ),
            (
                "release",
                serde_json::to_string(&stored).unwrap_or_default().into(),
            ),
        ])
    }

    pub fn from_artifact(artifact: &Value) -> Option<Self> {
        let Stored {
            roles,
            memo,
            mut basis,
        } = serde_json::from_str(artifact.text("release")?).ok()?;
        if let Some(basis) = &mut basis {
            basis.output = artifact.cloned_at("output");
        }
        let manifests = artifact.items("manifests").iter().cloned();
        let entries = manifests
            .zip(roles)
            .map(|(manifest, role)| Entry { manifest, role });
        Some(Self {
            entries: entries.collect(),
            memo,
            basis,
        })
    }

    pub fn has_lookups(&self) -> bool {
        self.basis.as_ref().is_some_and(|it| !it.lookups.is_empty())
    }

    /// Finds the secrets again and draws the random values. It fails if a lookup now finds
    /// something that changes the chart's output.
    pub async fn complete<'a>(
        mut self,
        inputs: impl FnOnce() -> Result<Inputs<'a>>,
        target: &ChartTarget<'_>,
    ) -> Result<Self> {
        for entry in self
            .entries
            .iter_mut()
            .filter(|it| it.role.hook.is_none() && !it.role.is_dormant)
        {
            if entry.manifest.has_withheld() {
                target.restore(&mut entry.manifest).await?;
            }
        }
        let lacks_value =
            |it: &Entry| !it.role.is_settled && !it.role.is_dormant && it.manifest.any(&is_hole);
        let basis = self.basis.clone();
        let mut has_new_answers = false;
        if let (Some(basis), Some(cluster)) = (&basis, target.managed.known_cluster().await?) {
            has_new_answers = lookups::digest_now(&basis.lookups, cluster).await? != basis.answers;
        }
        let Some(basis) = basis.filter(|_| has_new_answers || self.entries.iter().any(lacks_value))
        else {
            return Ok(self);
        };
        let inputs = inputs()?;
        let revision = self.memo.revision;
        let rendering = rendering::render(&inputs, target, revision, &basis.capabilities).await?;
        let output = output_of(&rendering);
        if has_new_answers
            && target.secrets.restore(&basis.output, &output).as_str() != output.as_str()
        {
            return Err(stale(&basis.lookups).into());
        }
        let decided = decide_random(&inputs, target, &rendering, revision, basis.keeping).await?;
        for entry in self.entries.iter_mut().filter(|it| lacks_value(it)) {
            let mut fresh = decided.iter().zip(&rendering.documents);
            let fresh = fresh.find(|(it, document)| {
                document.template == entry.role.template
                    && is_same_object(&it.drawn, &entry.manifest)
            });
            if let Some((fresh, _)) = fresh {
                entry.manifest = fill(&entry.manifest, &fresh.drawn, is_hole);
            }
        }
        Ok(self)
    }
}

fn stale(lookups: &[Lookup]) -> Diagnostic {
    let describe = |it: &Lookup| {
        let place = [&it.namespace, &it.name].into_iter().flatten().cloned();
        format!("\n  {} {}", it.kind, Vec::from_iter(place).join("/"))
    };
    let detail = format!(
        "The chart looks these up, and now renders differently:{}\nNothing was changed. Make a new \
         plan, and review it.",
        String::from_iter(lookups.iter().map(describe))
    );
    Diagnostic::error(Code::StalePlan, "Saved plan is stale", detail)
}
