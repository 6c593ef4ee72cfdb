//! The made-up providers that the tests load against.

use std::sync::LazyLock;

use groundplan_core::schema::{
    Attribute, BlockSchema, NestedBlock, Nesting, ProviderSchema, ResourceSchema, SecretDocument,
};
use groundplan_core::{Path, Type};

pub static SCHEMAS: LazyLock<[ProviderSchema; 2]> =
    LazyLock::new(|| [test_provider(), manifest_provider()]);

fn text(name: &str) -> Attribute {
    Attribute::optional(name, Type::String, "")
}

fn block(attributes: Vec<Attribute>, blocks: Vec<NestedBlock>) -> BlockSchema {
    BlockSchema {
        attributes,
        blocks,
        is_open: false,
    }
}

fn nested(name: &str, nesting: Nesting, block: BlockSchema) -> NestedBlock {
    NestedBlock::new(name, nesting, "", block)
}

fn test_provider() -> ProviderSchema {
    let id = Attribute::computed("id", Type::String, "");
    let input = Attribute::optional("input", Type::Any, "");
    let port = Attribute::required("port", Type::Number, "");
    let peer = nested("peer", Nesting::Tuple, BlockSchema::of(vec![text("name")]));
    let rule = block(vec![port, text("key").sensitive()], vec![peer]);
    let timeouts = BlockSchema::of(vec![text("create").default("5m")]);
    let thing = block(
        vec![id.clone(), input.clone(), text("phrase").sensitive()],
        vec![
            nested("rule", Nesting::Tuple, rule),
            nested("timeouts", Nesting::Single, timeouts),
        ],
    );
    let lookup = BlockSchema::of(vec![id, input]);
    let config = BlockSchema::of(vec![text("host"), text("pass").sensitive()]);
    ProviderSchema {
        resources: vec![
            ResourceSchema::new("test_thing", "", thing),
            nested_blocks(),
            limited_blocks(),
            nested_attributes(),
            deprecated(),
        ],
        data_sources: vec![ResourceSchema::new("test_lookup", "", lookup)],
        ..ProviderSchema::new("test", config)
    }
}

fn manifest_provider() -> ProviderSchema {
    let manifest = BlockSchema::of(vec![Attribute::required("manifest", Type::Any, "")]);
    ProviderSchema {
        resources: vec![ResourceSchema::new("kubernetes_manifest", "", manifest)],
        secret_documents: vec![SecretDocument {
            kind_field: "kind".into(),
            kind: "Secret".into(),
            fields: vec!["data".into(), "stringData".into()],
            distinctive_fields: vec!["stringData".into()],
        }],
        ..ProviderSchema::new("kubernetes", BlockSchema::default())
    }
}

/// A port, and a key that is sensitive.
fn endpoint() -> Vec<Attribute> {
    vec![
        Attribute::required("port", Type::Number, ""),
        text("protocol").default("tcp"),
        Attribute {
            sensitive: true,
            ..text("key")
        },
    ]
}

/// Has a block of each nesting, named after it.
fn nested_blocks() -> ResourceSchema {
    let of_endpoints = |name, nesting| nested(name, nesting, BlockSchema::of(endpoint()));
    let untyped = BlockSchema::of(vec![Attribute::optional("value", Type::Any, "")]);
    let blocks = vec![
        of_endpoints("single", Nesting::Single),
        nested(
            "group",
            Nesting::Group,
            block(endpoint(), vec![of_endpoints("inner", Nesting::List)]),
        ),
        of_endpoints("list", Nesting::List),
        of_endpoints("set", Nesting::Set),
        of_endpoints("map", Nesting::Map),
        nested("any_list", Nesting::List, untyped.clone()),
        nested("any_set", Nesting::Set, untyped),
    ];
    ResourceSchema::new("test_blocks", "", block(Vec::new(), blocks))
}

/// Needs one or two `disk` blocks, and may have one `tag` block.
fn limited_blocks() -> ResourceSchema {
    let named = BlockSchema::of(vec![text("name")]);
    let disk = NestedBlock {
        min_items: 1,
        max_items: Some(2),
        ..nested("disk", Nesting::List, named.clone())
    };
    let tag = NestedBlock {
        max_items: Some(1),
        ..nested("tag", Nesting::Set, named)
    };
    ResourceSchema::new("test_limits", "", block(Vec::new(), vec![disk, tag]))
}

/// Has an attribute of each nesting, named after it.
fn nested_attributes() -> ResourceSchema {
    let holding = |name, nesting, attributes| text(name).with_nested(nesting, attributes);
    let mut single = endpoint();
    single.push(Attribute::computed("id", Type::String, ""));
    single.push(holding("inner", Nesting::Map, endpoint()));
    let attributes = vec![
        holding("single", Nesting::Single, single),
        holding("group", Nesting::Group, endpoint()),
        holding("list", Nesting::List, endpoint()),
        holding("set", Nesting::Set, endpoint()),
        holding("map", Nesting::Map, endpoint()),
        Attribute::optional("options", Type::Any, ""),
    ];
    ResourceSchema {
        secret_arguments: vec![Path::keys(["options", "pin"])],
        successor_of: Some("test_old".into()),
        ..ResourceSchema::new("test_attributes", "", BlockSchema::of(attributes))
    }
}

/// Is deprecated, as is everything in it but `items`.
fn deprecated() -> ResourceSchema {
    let advice = || Some("Use something else.".into());
    let old = |name| Attribute {
        deprecation: advice(),
        ..text(name)
    };
    let items = text("items").with_nested(Nesting::List, vec![old("inner")]);
    let part = NestedBlock {
        deprecation: advice(),
        ..nested("part", Nesting::List, BlockSchema::default())
    };
    ResourceSchema {
        deprecation: advice(),
        ..ResourceSchema::new(
            "test_old",
            "",
            block(vec![old("size"), old("shape"), items], vec![part]),
        )
    }
}
