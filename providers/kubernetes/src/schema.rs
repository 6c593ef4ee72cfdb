//! What the provider's blocks accept.

use groundplan_sdk::Type;
use groundplan_sdk::schema::{Attribute, BlockSchema, NestedBlock, ProviderSchema, ResourceSchema};

pub const BUNDLE: &str = "kubernetes_bundle";
pub const MANIFEST: &str = "kubernetes_manifest";

pub fn provider() -> ProviderSchema {
    let mut config = groundplan_kubeconfig::schema();
    let timeout = "How long one request may take. The default is 70s.";
    config.attributes.push(Attribute::optional("request_timeout", Type::String, timeout));
    ProviderSchema {
        name: "kubernetes",
        config,
        resources: vec![bundle(), manifest()],
        data_sources: Vec::new(),
    }
}

fn block(name: &'static str, description: &'static str, attributes: Vec<Attribute>) -> NestedBlock {
    NestedBlock { name, repeated: false, description, block: BlockSchema { attributes, blocks: Vec::new() } }
}

fn repeated(name: &'static str, description: &'static str, attributes: Vec<Attribute>) -> NestedBlock {
    NestedBlock { repeated: true, ..block(name, description, attributes) }
}

fn switch(name: &'static str, description: &'static str) -> Attribute {
    Attribute::optional(name, Type::Bool, description).default(false)
}

fn shared_attributes() -> [Attribute; 2] {
    [
        switch("adopt", "Take over objects that another state, a Helm release or a controller owns."),
        switch("rerun_finished_jobs", "Create a Job again after its ttlSecondsAfterFinished has removed it."),
    ]
}

fn timeouts() -> NestedBlock {
    let limit = |name| Attribute::optional(name, Type::String, "A duration such as 90s. The default is 5m.");
    block("timeouts", "How long each object may take.", ["create", "update", "delete"].map(limit).into())
}

fn bundle() -> ResourceSchema {
    let target =
        || Attribute::optional("target", Type::Any, "Any of kind, group, namespace and name. All if absent.");
    let fields = Attribute::required("fields", Type::list(Type::String), "Paths such as spec.replicas.");
    let attributes = [
        Attribute::required("paths", Type::list(Type::String), "Files, folders and globs of YAML or JSON."),
        Attribute::optional("namespace", Type::String, "The namespace of objects that name none."),
        Attribute::optional("wait", Type::Bool, "If false, an object counts as ready once applied.")
            .default(true),
        Attribute::computed("objects", Type::Any, "The manifests, by key."),
    ];
    let blocks = vec![
        repeated("ignore", "Fields that are set at creation and then left alone.", vec![target(), fields]),
        repeated("keep", "Objects that are forgotten instead of deleted.", vec![target()]),
        repeated("guard", "Objects whose deletion or replacement is an error.", vec![target()]),
        repeated(
            "allow_replace",
            "Claims, volumes, Namespaces and CRDs that may be replaced.",
            vec![target()],
        ),
        timeouts(),
    ];
    ResourceSchema {
        name: BUNDLE,
        description: "Every object in some files of plain Kubernetes manifests.",
        version: 1,
        expands: true,
        block: BlockSchema {
            attributes: attributes.into_iter().chain(shared_attributes()).collect(),
            blocks,
        },
    }
}

fn manifest() -> ResourceSchema {
    let attributes = [
        Attribute::required("manifest", Type::Any, "The object, as in a YAML manifest."),
        Attribute::computed("object", Type::Any, "The object as the server holds it, without its status."),
        Attribute::optional("computed_fields", Type::list(Type::String), "Fields whose change is not drift."),
        switch("allow_replace", "Allow the replacement of a claim, volume, Namespace or CRD."),
    ];
    let manager = vec![
        Attribute::optional("name", Type::String, "The default is groundplan."),
        Attribute::optional(
            "force_conflicts",
            Type::Bool,
            "If false, refuse to take a field from a controller.",
        ),
    ];
    let blocks = vec![block("field_manager", "How server-side apply is used.", manager), wait(), timeouts()];
    ResourceSchema {
        name: MANIFEST,
        description: "One Kubernetes object of any kind.",
        version: 1,
        expands: false,
        block: BlockSchema {
            attributes: attributes.into_iter().chain(shared_attributes()).collect(),
            blocks,
        },
    }
}

fn wait() -> NestedBlock {
    let condition = vec![
        Attribute::required("type", Type::String, "Such as Ready."),
        Attribute::optional("status", Type::String, "True, False or Unknown.").default("True"),
    ];
    let attributes = vec![
        Attribute::optional(
            "fields",
            Type::map(Type::String),
            "Field paths, each with a regular expression or *.",
        ),
        Attribute::optional("rollout", Type::Bool, "Wait until a workload has rolled out."),
    ];
    let mut wait = block("wait", "What must hold before the object counts as ready.", attributes);
    wait.block.blocks.push(repeated("condition", "An entry of status.conditions.", condition));
    wait
}
