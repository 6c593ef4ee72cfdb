//! Renders a chart several times, to learn which parts of its output are random and which secret.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, SystemTime};

use groundplan_core::{Code, Diagnostic, Digest, Result, Value};

use super::helm::{Document, Helm};
use super::inputs::Inputs;
use super::lookups::{self, Lookup};
use super::{ChartTarget, capabilities, probing, random};
use crate::lifecycle::Capabilities;
use crate::sources::rendered::digest_of;
use crate::tree::Tree;

/// What a chart renders to.
pub struct Rendering {
    pub documents: Vec<Document>,
    /// The same documents from a second run. They differ where the chart is random.
    pub twins: Vec<Value>,
    /// With the APIs of the chart's `crds` folders.
    pub capabilities: Capabilities,
    pub lookups: Vec<Lookup>,
    /// See [`lookups::digest`].
    pub answers: Digest,
}

impl Rendering {
    /// The documents with each random field unknown.
    pub fn steady(&self) -> Vec<Value> {
        let pairs = self.documents.iter().zip(&self.twins);
        let steady = pairs.map(|(document, twin)| {
            let mut steady = document.value.clone();
            for path in probing::differences(&document.value, twin) {
                if let Some(part) = steady.at_mut(&path) {
                    *part = Value::UNKNOWN;
                }
            }
            steady
        });
        steady.collect()
    }

    /// A digest of all that is not random.
    pub fn digest(&self) -> Digest {
        digest_of(&[&Value::tuple(self.steady())])
    }

    fn is_same_everywhere(&self) -> bool {
        self.lookups.is_empty() && self.steady().iter().all(Value::is_wholly_known)
    }
}

/// Renders the chart. Clusters share the result only if it has no lookup and nothing random.
pub async fn render(
    inputs: &Inputs<'_>,
    target: &ChartTarget<'_>,
    revision: u32,
    capabilities: &Capabilities,
) -> Result<Arc<Rendering>> {
    let place = serde_json::json!([target.namespace, revision, capabilities]).to_string();
    let key = digest_of(&[inputs.block, &inputs.merged_values(), &place.into()]);
    let is_own = AtomicBool::new(false);
    let afresh = || async {
        is_own.store(true, Ordering::Relaxed);
        render_afresh(inputs, target, revision, capabilities)
            .await
            .map(Arc::new)
    };
    match inputs.sources.cache.renderings.get(key, afresh()).await {
        Ok(shared) if shared.is_same_everywhere() => Ok(shared),
        result if is_own.load(Ordering::Relaxed) => result,
        _ => afresh().await,
    }
}

async fn render_afresh(
    inputs: &Inputs<'_>,
    target: &ChartTarget<'_>,
    revision: u32,
    capabilities: &Capabilities,
) -> Result<Rendering> {
    let cluster = target.managed.known_cluster().await?;
    let cluster = cluster.filter(|_| capabilities.is_live);
    let mut helm = Helm::new(
        inputs,
        &target.namespace,
        revision,
        capabilities.clone(),
        cluster,
    )
    .await?;
    let mut documents = helm.render(&inputs.values).await?;
    let definitions = documents.iter().filter(|it| it.is_from_crds());
    let complete = capabilities::with_definitions(capabilities, definitions.map(|it| &it.value));
    if complete != helm.capabilities {
        helm.capabilities = complete;
        documents = helm.render(&inputs.values).await?;
    }
    next_second().await;
    let mut twins = values_of(helm.render(&inputs.values).await?);
    let mut values = values_of(documents.clone());
    let kinds = |all: &[Value]| Vec::from_iter(all.iter().map(|it| it.cloned_at("kind")));
    if kinds(&values) != kinds(&twins) {
        let detail = "It makes other objects each time it is rendered, so no plan could list them.";
        return Err(
            Diagnostic::error(Code::InvalidManifest, "Chart has random objects", detail).into(),
        );
    }
    let answers = helm
        .gateway
        .as_ref()
        .map(|it| it.answers.clone())
        .unwrap_or_default();
    mark_secrets(
        &mut helm,
        inputs,
        &mut values,
        &twins,
        answers.values().flatten().collect(),
    )
    .await?;
    let seed = format!("{} {} {revision}", inputs.release, target.namespace);
    random::fix_names(&mut values, &mut twins, &seed);
    for ((document, value), twin) in documents.iter_mut().zip(values).zip(&mut twins) {
        *twin = twin.marked_like(&value);
        document.value = value;
    }
    Ok(Rendering {
        documents,
        twins,
        capabilities: helm.capabilities,
        answers: lookups::digest(answers.values()),
        lookups: answers.into_keys().collect(),
    })
}

/// The second run must see another time, or a value that holds the time would not differ.
async fn next_second() {
    let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
    tokio::time::sleep(Duration::from_secs(now.as_secs() + 1).saturating_sub(now)).await;
}

fn values_of(documents: Vec<Document>) -> Vec<Value> {
    documents.into_iter().map(|it| it.value).collect()
}

/// Marks what the sensitive values have reached, and what the Secrets that were looked up have.
async fn mark_secrets(
    helm: &mut Helm<'_>,
    inputs: &Inputs<'_>,
    documents: &mut [Value],
    twins: &[Value],
    looked_up: Vec<&Value>,
) -> Result<()> {
    let unmarked = documents.to_vec();
    let comparable = |others: Result<Vec<Document>>| {
        let mut others = values_of(others.ok().filter(|it| it.len() == twins.len())?);
        for ((other, document), twin) in others.iter_mut().zip(&unmarked).zip(twins) {
            let name = document.cloned_at("metadata.name");
            if twin.dig("metadata.name") != Some(&name) {
                other.put(&["metadata", "name"], name);
            }
        }
        Some(others)
    };
    if inputs.values.has_secret() {
        let others = comparable(
            helm.render(&probing::with_other_secrets(&inputs.values))
                .await,
        );
        probing::mark_secrets(documents, others.as_deref(), &inputs.values)?;
    }
    if let Some(gateway) = helm
        .gateway
        .as_mut()
        .filter(|_| looked_up.iter().any(|it| it.has_secret()))
    {
        gateway.disguises_secrets = true;
        let others = comparable(helm.render(&inputs.values).await);
        // Searching for the text is the last resort, since a Secret also holds plain words.
        let texts = looked_up.into_iter().flat_map(lookups::decoded_secrets);
        let texts = Value::tuple(texts.filter(|_| others.is_none()));
        probing::mark_secrets(documents, others.as_deref(), &texts)?;
    }
    Ok(())
}
