//! What a `kubernetes_manifest` block accepts.

use groundplan_core::Type;
use groundplan_core::schema::{Attribute, BlockSchema, ResourceSchema};

use crate::arguments::{optional_string, optional_strings, single_block, switch};
use crate::fleet::with_cluster;
use crate::manifest::spec::SpecForm;
use crate::resources::settings::{shared_attributes, timeouts_block, wait_block};

/// The resource type's name.
pub const NAME: &str = "kubernetes_manifest";

/// How the type's specs hold their manifests.
pub const FORM: SpecForm = SpecForm::AsWritten;

/// The block's arguments and attributes.
pub fn schema() -> ResourceSchema {
    let mut attributes = vec![
        Attribute::required("manifest", Type::Any, "The object, as in a YAML manifest."),
        Attribute::computed(
            "object",
            Type::Any,
            "The object as the server holds it, without its status.",
        ),
        optional_strings("computed_fields", "Fields whose change is not drift."),
        switch(
            "allow_replace",
            "Allow replacing a claim or its owner, a volume, Namespace, CRD or imported Secret.",
        ),
    ];
    attributes.extend(shared_attributes());
    let manager = vec![
        optional_string(
            "name",
            "The manager that owns the fields. The default is groundplan.",
        ),
        Attribute::optional(
            "force_conflicts",
            Type::Bool,
            "If false, refuse to take a field from a controller.",
        ),
    ];
    let blocks = vec![
        single_block("field_manager", "How server-side apply is used.", manager),
        wait_block(),
        timeouts_block(),
    ];
    let block = BlockSchema {
        attributes,
        blocks,
        is_open: false,
    };
    with_cluster(ResourceSchema {
        version: 1,
        is_quick: true,
        one_way: vec![crate::tree::path(crate::manifest::spec::CLAIMED_STORAGE)],
        document: Some("manifest"),
        ..ResourceSchema::new(NAME, "One Kubernetes object of any kind.", block)
    })
}
