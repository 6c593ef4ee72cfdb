//! Who made an object, and so whether an import should take it.

use groundplan_core::Value;

use crate::api::Snapshot;
use crate::manifest::normalize::is_namespace;
use crate::object::bookkeeping::{LAST_APPLIED, TOKEN_SETTINGS};
use crate::object::reference::{GroupKind, Reference};
use crate::pruning::managers::{ARGO_CD, INSTALLERS, is_controller, manager, writers};
use crate::sources::chart::helm_records;
use crate::tree::Tree;

/// Kinds that say what the cluster is doing, and not what it should do.
///
/// They are listed only when they are asked for by name.
const RUNTIME_KINDS: [&str; 12] = [
    "CSINode",
    "CSIStorageCapacity",
    "CertificateSigningRequest",
    "ControllerRevision",
    "Event",
    "IPAddress",
    "Lease",
    "LeaseCandidate",
    "Node",
    "PodCertificateRequest",
    "ResourceSlice",
    "VolumeAttachment",
];

/// The runtime kinds of network plugins. Applying an old copy would hand out a pod's address twice.
const NETWORK_RUNTIME_KINDS: [(&str, &str); 6] = [
    ("cilium.io", "CiliumEndpoint"),
    ("cilium.io", "CiliumIdentity"),
    ("cilium.io", "CiliumNode"),
    ("crd.projectcalico.org", "BlockAffinity"),
    ("crd.projectcalico.org", "IPAMBlock"),
    ("crd.projectcalico.org", "IPAMHandle"),
];
/// Annotations that a controller puts on what it made, in place of an owner reference.
const CONTROLLER_MARKS: [&str; 2] = [
    "cert-manager.io/certificate-name",
    "pv.kubernetes.io/provisioned-by",
];

/// A tool that would go on managing the object.
#[derive(Clone, Copy)]
pub enum Tool {
    Helm,
    ArgoCd,
    Flux,
}

impl Tool {
    /// Every tool, in the order of the flag's help.
    pub const ALL: [Self; 3] = [Self::Helm, Self::ArgoCd, Self::Flux];
    /// Its name in `-take-from`.
    pub fn flag(self) -> &'static str {
        match self {
            Self::Helm => "helm",
            Self::ArgoCd => "argocd",
            Self::Flux => "flux",
        }
    }

    /// Says that this tool manages the object, and how to import it all the same.
    pub fn reason_to_skip(self, live: &Snapshot) -> String {
        match self {
            Self::Helm => format!(
                "Helm manages it. Use `import helm {}`, or -take-from=helm for plain YAML.",
                helm_arguments(live).as_deref().unwrap_or("RELEASE")
            ),
            Self::ArgoCd => "Argo CD manages it. To take it, pass -take-from=argocd.".to_owned(),
            Self::Flux => "Flux manages it. To take it, pass -take-from=flux.".to_owned(),
        }
    }
}

/// Whether objects of the kind say what the cluster is doing, and not what it should do.
pub fn is_runtime_kind(kind: &GroupKind) -> bool {
    RUNTIME_KINDS.contains(&kind.built_in())
        || NETWORK_RUNTIME_KINDS.contains(&(&*kind.group, &*kind.name))
}

/// The deployment tool that manages the object, if any does.
pub fn tool(live: &Snapshot) -> Option<Tool> {
    let is_written_by = |names: &[&str]| writers(live).any(|entry| names.contains(&manager(entry)));
    let has_label = |name| live.whole.label(name).is_some();
    let has_annotation = |name| live.whole.annotation(name).is_some();
    if has_label("kustomize.toolkit.fluxcd.io/name") || has_label("helm.toolkit.fluxcd.io/name") {
        Some(Tool::Flux)
    } else if has_annotation("argocd.argoproj.io/tracking-id") || is_written_by(&ARGO_CD) {
        Some(Tool::ArgoCd)
    } else {
        // A Namespace from `--create-namespace` belongs to no release.
        let is_namespace =
            live.whole.text("kind") == Some("Namespace") && !has_annotation("helm.sh/hook");
        (has_annotation("meta.helm.sh/release-name") || (is_written_by(&["helm"]) && !is_namespace))
            .then_some(Tool::Helm)
    }
}

/// Why no import should write the object down, if there is a reason.
pub fn reason_to_skip(live: &Snapshot, reference: &Reference) -> Option<&'static str> {
    if live.terminating {
        Some("It is being deleted.")
    } else if comes_with_cluster(live, reference) {
        Some("It comes with the cluster or its namespace.")
    } else if reference.kind.built_in() == "Secret" && is_kept_by_a_tool(live) {
        Some("It holds a Helm release's record, a state or a join token.")
    } else if !live.whole.items("metadata.ownerReferences").is_empty()
        || is_made_by_controller(live)
    {
        Some("A controller made it, or another object owns it.")
    } else {
        None
    }
}

fn comes_with_cluster(live: &Snapshot, reference: &Reference) -> bool {
    // The control plane's own accounts have only a name, so `managedFields` shows no installer.
    let is_system_account = reference.kind.built_in() == "ServiceAccount"
        && reference.namespace.as_deref() == Some("kube-system")
        && live.managed_fields().is_empty()
        && live.lineage.is_none();
    is_system_account
        || reference.appears_by_itself()
        || reference.is_part_of_cluster(&live.body)
        || writers(live).any(|entry| INSTALLERS.contains(&manager(entry)))
}

fn is_kept_by_a_tool(secret: &Snapshot) -> bool {
    let kind = secret.whole.text("type").unwrap_or_default();
    matches!(kind, "helm.sh/release.v1" | "bootstrap.kubernetes.io/token")
        || secret.whole.label("groundplan/state").is_some()
        || secret.whole.annotation(TOKEN_SETTINGS).is_some()
        || secret.whole.label("tfstate") == Some("true")
}

/// Whether only controllers have given the object content. A label that a person added does not
/// count.
fn is_made_by_controller(live: &Snapshot) -> bool {
    let has_content = |entry: &&Value| {
        let fields = entry.get("fieldsV1").and_then(Value::as_fields);
        fields.is_some_and(|fields| fields.keys().any(|key| &**key != "f:metadata"))
    };
    let (controllers, authors): (Vec<&Value>, Vec<&Value>) =
        writers(live).partition(|entry| is_controller(entry));
    let is_written = live.whole.annotation(LAST_APPLIED).is_some()
        || authors
            .iter()
            .any(|entry| has_content(entry) || entry.text("operation") == Some("Apply"));
    // The Endpoints of a Service without a ready pod have nothing but metadata.
    let is_endpoints = live.whole.text("kind") == Some("Endpoints");
    CONTROLLER_MARKS
        .iter()
        .any(|mark| live.whole.annotation(mark).is_some())
        || (!is_written
            && controllers
                .iter()
                .any(|entry| is_endpoints || has_content(entry)))
}

/// What follows `import helm` for the release that an object belongs to, if that is safe to paste
/// into a shell.
fn helm_arguments(live: &Snapshot) -> Option<String> {
    let name = live.whole.annotation("meta.helm.sh/release-name")?;
    let namespace = live.whole.annotation("meta.helm.sh/release-namespace")?;
    (helm_records::check_name(name).is_ok() && is_namespace(namespace))
        .then(|| format!("{name} -namespace {namespace}"))
}
