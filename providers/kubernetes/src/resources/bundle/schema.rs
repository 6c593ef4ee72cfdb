//! What a `kubernetes_bundle` block accepts.

use groundplan_core::Type;
use groundplan_core::schema::{
    Attribute, BlockSchema, NestedBlock, Nesting, Recall, ResourceSchema,
};

use crate::arguments::{optional_string, optional_strings, repeated_block, switch};
use crate::health::restarts;
use crate::manifest::spec::{CLAIMED_STORAGE, SpecForm};
use crate::resources::settings::{shared_attributes, timeouts_block, wait_block};
use crate::sources;
use crate::tree::path;

/// The resource type's name.
pub const NAME: &str = "kubernetes_bundle";

/// How the type's specs hold their manifests.
pub const FORM: SpecForm = SpecForm::Normalized;

/// The block's arguments and attributes.
pub fn schema() -> ResourceSchema {
    let mut attributes = vec![
        optional_strings("paths", "Files, folders and globs of YAML or JSON."),
        optional_string("kustomize", "A folder with a kustomization."),
        optional_string("namespace", "The namespace of objects that name none."),
        Attribute::optional(
            "wait",
            Type::Bool,
            "If false, an object counts as ready once applied.",
        )
        .default(true),
        Attribute::optional(
            "clusters",
            Type::Any,
            "The clusters, if not the provider block's.",
        ),
        Attribute::optional(
            "parallelism",
            Type::Number,
            "How many clusters change at once. All by default.",
        ),
        optional_string(
            "on_failure",
            "With \"rollback\", a failed apply puts the objects back. With \"keep\" it leaves them.",
        ),
        Attribute::computed("objects", Type::Any, "The manifests, by key."),
        Attribute::computed(
            "placements",
            Type::Any,
            "The cluster, namespace and wave of each placement.",
        ),
    ];
    attributes.extend(shared_attributes());
    let mut blocks = rule_blocks();
    blocks.extend([timeouts_block(), placement_block(), override_block()]);
    blocks.extend(sources::blocks());
    let description =
        "Every object of some manifests, a kustomization or a chart, on one cluster or many.";
    ResourceSchema {
        version: 1,
        expands: true,
        is_quick: true,
        recall: Recall::Records(&["clusters", "objects", "placements"]),
        one_way: vec![path(CLAIMED_STORAGE)],
        maybe_secret: vec![path("chart.values"), path("override")],
        document: Some("manifest"),
        index_files: &[
            "kustomization.yaml",
            "kustomization.yml",
            "Kustomization",
            "Chart.yaml",
        ],
        follows_others_with: Some(restarts::BLOCK),
        ..ResourceSchema::new(
            NAME,
            description,
            BlockSchema {
                attributes,
                blocks,
                is_open: false,
            },
        )
    }
}

fn target() -> Attribute {
    Attribute::optional(
        "target",
        Type::Any,
        "Which objects, by any of kind, group, namespace and name. All if absent.",
    )
}

/// The blocks that say something about the objects which their `target` matches.
fn rule_blocks() -> Vec<NestedBlock> {
    let mut wait_for = NestedBlock {
        name: "wait_for".into(),
        nesting: Nesting::Tuple,
        ..wait_block()
    };
    wait_for.block.attributes.push(target());
    let fields = Attribute::required(
        "fields",
        Type::list(Type::String),
        "Paths such as spec.replicas.",
    );
    let marker = |name, description| repeated_block(name, description, vec![target()]);
    vec![
        wait_for,
        repeated_block(
            "ignore",
            "Fields that are set at creation and then left alone.",
            vec![target(), fields],
        ),
        marker("keep", "Objects that are forgotten instead of deleted."),
        marker(
            "guard",
            "Objects whose deletion or replacement is an error.",
        ),
        marker(
            "allow_replace",
            "Claims, volumes, Namespaces, CRDs and owners of claims that may be replaced.",
        ),
        marker(
            restarts::BLOCK,
            "Workloads that roll when a ConfigMap or Secret of the configuration changes.",
        ),
    ]
}

/// A block that is about some of a bundle's clusters.
fn for_clusters(name: &str, description: &str, own: Vec<Attribute>) -> NestedBlock {
    let mut attributes = vec![
        optional_strings("cluster_names", "Only the clusters of these names."),
        Attribute::optional(
            "cluster_labels",
            Type::map(Type::String),
            "Only the clusters with these labels.",
        ),
        switch("optional", "It is no error if the block matches nothing."),
    ];
    attributes.extend(own);
    repeated_block(name, description, attributes)
}

fn placement_block() -> NestedBlock {
    let attributes = vec![
        optional_string("namespace", "The namespace of objects that name none."),
        Attribute::optional(
            "wave",
            Type::Number,
            "Lower waves are healthy before this one starts.",
        ),
    ];
    for_clusters(
        "placement",
        "Clusters, and a namespace on them, that get the bundle.",
        attributes,
    )
}

fn override_block() -> NestedBlock {
    let attributes = vec![
        target(),
        Attribute::optional(
            "patch",
            Type::Any,
            "A strategic merge patch, or a list of JSON patch operations.",
        ),
        switch("exclude", "Leave out the objects that match."),
        switch("only", "Leave out the objects that do not match."),
    ];
    for_clusters(
        "override",
        "What is different on some clusters.",
        attributes,
    )
}
