//! `import kubernetes`: lists a cluster, and sorts its objects into files and reasons to skip them.

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;

use async_trait::async_trait;
use futures::{StreamExt, stream};
use groundplan_core::schema::{FlagKind, ImporterFlag, ImporterSchema};
use groundplan_core::{Code, Diagnostic, Fields, Identity, Lineage, Result, Value};
use groundplan_sdk::{DiscoverRequest, Discovery, Importer, ImporterDefinition, Skipped};
use groundplan_yaml::sops;
use parking_lot::Mutex;

use super::folders::{self, ObjectFile};
use super::helm::{self, ReleaseName};
use super::listing::{self, Catalog};
use super::origin::{self, Tool};
use super::scope::{self, NamedObject, Query};
use super::source::{SourceCluster, context_flag};
use super::{text, variables};
use crate::api::{ApiError, Cluster, Resource, Selector, Snapshot};
use crate::fleet::Fleet;
use crate::lifecycle::{PrivateData, recorded_uid};
use crate::object::reference::Reference;
use crate::pruning::{Autoscaled, prune, schema_of};
use crate::tree::Tree;

/// The word after `groundplan import`.
pub const NAME: &str = "kubernetes";
/// Each list holds a page in memory.
const CONCURRENT_LISTS: usize = 6;
const OBJECTS_PER_REPORT: usize = 1000;
const NOT_HERE: &str = "This cluster has no such object.";
const OTHER_UID: &str = "This cluster's object of that name has another uid than Terraform \
     recorded. Is it the right cluster?";

struct ClusterScan<'a> {
    cluster: &'a Cluster,
    cluster_name: Arc<str>,
    request: &'a DiscoverRequest<'a>,
    catalog: &'a Catalog,
    autoscaled: Autoscaled,
    in_state: InState,
    /// The Helm releases that have a bundle, which takes their objects.
    releases: BTreeSet<ReleaseName>,
    results: Mutex<ScanResults>,
}

#[derive(Default)]
struct ScanResults {
    seen: usize,
    documents: Vec<ObjectFile>,
    skipped: Vec<Skipped>,
    taken_from_tools: usize,
}

/// The importer's flags and behaviour.
pub fn definition() -> ImporterDefinition<Fleet> {
    let tools = ImporterFlag::new(
        "take-from",
        FlagKind::CommaSeparated,
        "TOOLS",
        "Also take what these tools manage",
    );
    let flags = vec![
        context_flag(),
        ImporterFlag::new(
            "namespace",
            FlagKind::Repeated,
            "NAME",
            "Only this namespace; may be repeated",
        )
        .into_option("namespaces"),
        ImporterFlag::new(
            "selector",
            FlagKind::Optional,
            "SELECTOR",
            "Only objects whose labels match",
        ),
        ImporterFlag::new(
            "kind",
            FlagKind::Repeated,
            "KIND",
            "Only this kind; may be repeated",
        )
        .into_option("kinds"),
        ImporterFlag {
            choices: Tool::ALL.iter().map(|tool| tool.flag().into()).collect(),
            ..tools.into_option("take_from")
        },
    ];
    let schema = ImporterSchema {
        name: NAME.into(),
        summary: "Write a cluster's objects as YAML, with the bundles that name it".into(),
        example: "groundplan import kubernetes -context prod -namespace shop".into(),
        flags,
    };
    ImporterDefinition::new(schema, ClusterImporter)
}

struct ClusterImporter(Arc<Fleet>);

#[async_trait]
impl Importer for ClusterImporter {
    async fn discover(&self, request: DiscoverRequest<'_>) -> Result<Discovery> {
        discover(&SourceCluster::of(&self.0, request.options)?, &request).await
    }
}

async fn discover(source: &SourceCluster<'_>, request: &DiscoverRequest<'_>) -> Result<Discovery> {
    let cluster = source.managed.cluster().await?;
    (request.progress)(&format!("Reading the cluster ({})...", cluster.describe()));
    let catalog = Catalog::read(cluster)
        .await
        .map_err(|failure| cluster.failed(&failure))?;
    let queries = scope::queries(cluster, &catalog, request.options).await?;
    let mut autoscaled = Autoscaled::default();
    let scaled = queries
        .iter()
        .filter(|query| query.resource.namespaced)
        .map(|query| query.namespace);
    for namespace in scaled.collect::<HashSet<_>>() {
        autoscaled.add(cluster, namespace).await;
    }
    let mut found = Discovery::default();
    let mut releases = BTreeSet::new();
    if takes_releases(request.options) {
        releases = helm::add_all(source, cluster, request, &mut found).await;
    }
    let scan = ClusterScan {
        releases,
        cluster,
        cluster_name: source.managed.cluster_name().await?.unwrap_or_default(),
        request,
        catalog: &catalog,
        autoscaled,
        in_state: InState::of(request),
        results: Mutex::default(),
    };
    let lists: Vec<_> = queries.iter().map(|query| scan.list(query)).collect();
    let outcomes: Vec<_> = stream::iter(lists)
        .buffered(CONCURRENT_LISTS)
        .collect()
        .await;
    let failures = queries
        .iter()
        .zip(outcomes)
        .filter_map(|(query, outcome)| Some((query.to_string(), outcome.err()?)));
    let mut warnings = warnings_for_failed_lists(
        cluster,
        catalog.down.iter().cloned().chain(failures).collect(),
    )?;

    let ScanResults {
        documents,
        mut skipped,
        taken_from_tools,
        ..
    } = std::mem::take(&mut *scan.results.lock());
    skipped.sort_by(|left, right| left.name.cmp(&right.name));
    if taken_from_tools > 0 {
        warnings.push(other_tool_warning());
    }
    found.skipped.extend(skipped);
    found.warnings.extend(warnings);
    if request.options.get(scope::OBJECTS_OPTION).is_none() {
        found.provider_settings = source.pinned_context(cluster, request);
    }
    folders::lay_out(documents, source, &scan.cluster_name, request, &mut found);
    Ok(found)
}

/// A release is taken whole, so not if only some objects are asked for, or asked for as YAML.
fn takes_releases(options: &Value) -> bool {
    options.get(scope::OBJECTS_OPTION).is_none()
        && options.text("selector").is_none()
        && options.items("kinds").is_empty()
        && !options
            .strings("take_from")
            .any(|it| it == Tool::Helm.flag())
}

/// The three ways to recognize an object that state holds already.
struct InState {
    uids: HashSet<String>,
    identities: HashSet<Identity>,
    lineages: HashSet<Lineage>,
}

impl InState {
    fn of(request: &DiscoverRequest) -> Self {
        let objects = || request.managed.iter().map(|(_, object)| *object);
        Self {
            uids: objects()
                .filter_map(recorded_uid)
                .map(str::to_owned)
                .collect(),
            identities: objects()
                .filter_map(|object| object.identity.clone())
                .collect(),
            lineages: objects()
                .filter_map(|object| PrivateData::read(&object.private).lineage)
                .collect(),
        }
    }
}

fn other_tool_warning() -> Diagnostic {
    let detail = "Helm, Argo CD or Flux can still change and delete what is taken from it. Make \
         it let go of those objects without pruning them, and do not run `helm uninstall`.";
    Diagnostic::warning(
        Code::DuplicateObject,
        "Another tool manages some of these objects",
        detail,
    )
}

/// Turns the lists that failed into warnings, so that the rest goes on. Only a bad selector is an
/// error.
fn warnings_for_failed_lists(
    cluster: &Cluster,
    failures: Vec<(String, ApiError)>,
) -> Result<Vec<Diagnostic>, Diagnostic> {
    if let Some((_, failure)) = failures.iter().find(|(_, failure)| failure.code == 400) {
        return Err(Diagnostic::error(
            Code::InvalidArgument,
            "Invalid selector",
            format!("The server says: {failure}."),
        ));
    }
    let (forbidden, broken): (Vec<_>, Vec<_>) = failures
        .into_iter()
        .partition(|(_, failure)| failure.code == 403);
    let mut warnings = Vec::new();
    if !forbidden.is_empty() {
        let names: Vec<&str> = forbidden.iter().map(|(name, _)| name.as_str()).collect();
        let detail = format!(
            "These are left out, since the credentials may not list them: {}. If they may in \
             some namespaces, name those with -namespace.",
            names.join(", ")
        );
        warnings.push(Diagnostic::warning(
            Code::PartialResult,
            "Some kinds are forbidden",
            detail,
        ));
    }
    if !broken.is_empty() {
        let lines: String = broken
            .iter()
            .map(|(name, failure)| format!("\n  {name}: {failure}"))
            .collect();
        let detail = format!(
            "The cluster ({}) did not list all of these. Import again when it does.{lines}",
            cluster.describe()
        );
        warnings.push(Diagnostic::warning(
            Code::PartialResult,
            "Some APIs did not answer",
            detail,
        ));
    }
    Ok(warnings)
}

impl ClusterScan<'_> {
    async fn list(&self, query: &Query<'_>) -> Result<(), ApiError> {
        let labels = self.request.options.text("selector").unwrap_or_default();
        let selector = Selector {
            namespace: query.namespace,
            labels,
            fields: &query.fields,
        };
        let mut missing = query.names.clone();
        let mut custom = Vec::new();
        let listed = listing::each_page(self.cluster, &query.resource, selector, |live| {
            let Some(reference) = Reference::of(&live.body) else {
                return;
            };
            let named = missing.remove(reference.name.as_str());
            let is_wanted = named.is_some() || query.names.is_empty();
            if !is_wanted || !self.takes(&live, &reference, named) {
                return;
            }
            if reference.kind.is_built_in() {
                self.write(&live, &reference, named, None);
            } else {
                custom.push((live, reference));
            }
        });
        let outcome = listed.await;
        self.write_custom(&query.resource, custom).await;
        let reason = if outcome.is_ok() {
            NOT_HERE
        } else {
            "Its kind could not be listed."
        };
        for named in missing.into_values() {
            self.skip(named.address.to_owned(), reason);
        }
        outcome
    }

    async fn write_custom(&self, resource: &Resource, objects: Vec<(Snapshot, Reference)>) {
        // Most custom kinds have nothing to import, and their schemas are large.
        if objects.is_empty() {
            return;
        }
        let schema = schema_of(self.cluster, resource).await;
        for (live, reference) in &objects {
            self.write(live, reference, None, schema.as_ref());
        }
    }

    fn skip(&self, name: String, reason: &str) {
        self.results.lock().skipped.push(Skipped {
            name,
            reason: reason.to_owned(),
        });
    }

    /// Whether to import the object, which is otherwise noted as skipped unless state has it.
    ///
    /// An object that Terraform names is taken whoever made it.
    fn takes(&self, live: &Snapshot, reference: &Reference, named: Option<NamedObject>) -> bool {
        self.count();
        if let Some(named) = named.filter(|named| named.uid.is_some_and(|uid| uid != live.uid)) {
            self.skip(named.address.to_owned(), OTHER_UID);
            return false;
        }
        let identity = reference.identity(&self.cluster_name);
        if self.in_state.uids.contains(&live.uid) || self.in_state.identities.contains(&identity) {
            return false;
        }
        let tool = origin::tool(live).filter(|_| live.lineage.is_none());
        if matches!(tool, Some(Tool::Helm)) && self.is_of_release(live) {
            return false;
        }
        let allowed = self.request.options.items("take_from");
        let refusal = tool.filter(|tool| {
            !allowed
                .iter()
                .any(|flag| flag.as_str() == Some(tool.flag()))
        });
        let reason = match &live.lineage {
            Some(lineage) if !self.in_state.lineages.contains(lineage) => {
                Some("Another Groundplan state manages it.".to_owned())
            }
            _ if named.is_some() => None,
            _ => origin::reason_to_skip(live, reference)
                .map(str::to_owned)
                .or_else(|| refusal.map(|tool| tool.reason_to_skip(live))),
        };
        match &reason {
            Some(reason) => self.skip(name_of(reference, named), reason),
            None => self.results.lock().taken_from_tools += usize::from(tool.is_some()),
        }
        reason.is_none()
    }

    /// Helm does not mark its hooks and CRDs with their release.
    fn is_of_release(&self, live: &Snapshot) -> bool {
        let annotation = |name| live.whole.annotation(name).map(str::to_owned);
        match annotation("meta.helm.sh/release-namespace")
            .zip(annotation("meta.helm.sh/release-name"))
        {
            Some(release) => self.releases.contains(&release),
            None => !self.releases.is_empty(),
        }
    }

    fn count(&self) {
        let mut results = self.results.lock();
        results.seen += 1;
        if results.seen.is_multiple_of(OBJECTS_PER_REPORT) {
            (self.request.progress)(&format!("Objects read: {}...", results.seen));
        }
    }

    fn write(
        &self,
        live: &Snapshot,
        reference: &Reference,
        named: Option<NamedObject>,
        schema: Option<&Value>,
    ) {
        let Some(mut manifest) = prune(live, schema, &self.autoscaled) else {
            self.skip(
                name_of(reference, named),
                "No manifest can describe it as it is.",
            );
            return;
        };
        if sops::is_encrypted(&manifest) {
            let reason = "It holds SOPS ciphertext, which a bundle would decrypt.";
            self.skip(name_of(reference, named), reason);
            return;
        }
        let kind = &reference.kind;
        let is_namesake =
            |other: &Arc<Resource>| other.kind.name == kind.name && other.kind.group != kind.group;
        let is_ambiguous = !kind.is_built_in() && self.catalog.resources.iter().any(is_namesake);
        let mut text = secret_notice(live, reference).unwrap_or_default();
        let secrets = variables::withhold(&mut manifest, reference);
        for secret in &secrets {
            let name = secret.name.escape_debug();
            text += &format!(
                "# The value of {name} is a secret, which an override of the bundle gives.\n"
            );
        }
        text += &text::write(&manifest);
        let mut file = ObjectFile::new(reference, is_ambiguous, text);
        file.secrets = secrets;
        self.results.lock().documents.push(file);
    }
}

fn name_of(reference: &Reference, named: Option<NamedObject>) -> String {
    named.map_or_else(|| reference.to_string(), |named| named.address.to_owned())
}

/// The comment that names the keys of a Secret whose values are left out of its file.
fn secret_notice(live: &Snapshot, reference: &Reference) -> Option<String> {
    let values = live
        .body
        .get("data")
        .filter(|_| reference.kind.built_in() == "Secret")?
        .as_fields()?;
    let keys = values
        .keys()
        .map(|key| format!("#   {}\n", key.escape_debug()));
    let notes = live
        .body
        .dig("metadata.annotations")
        .and_then(Value::as_fields);
    let copies = notes
        .into_iter()
        .flat_map(Fields::iter)
        .filter(|(_, note)| note.is_sensitive());
    let lines: String = keys
        .chain(copies.map(|(key, _)| format!("#   the annotation {}\n", key.escape_debug())))
        .collect();
    Some(format!(
        "# The values of these keys are only in the cluster, where no apply touches them:\n{lines}"
    ))
}
