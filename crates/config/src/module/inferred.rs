//! Stands in for the schema of a plugin that is not installed, so that the rest can be checked.

use std::collections::BTreeMap;
use std::sync::Arc;

use groundplan_core::Type;
use groundplan_core::schema::{Attribute, BlockSchema, NestedBlock, Nesting};
use groundplan_lang::Body;

use crate::section::ESCAPE;

/// The blocks that belong to the language, and are in no schema.
const META_BLOCKS: [&str; 4] = [ESCAPE, "lifecycle", "provisioner", "connection"];

/// A schema that accepts what `bodies` hold.
///
/// Any argument might be a secret, or take an ephemeral value, so all are treated so.
pub fn schema_of(bodies: &[Body]) -> BlockSchema {
    let mut schema = accepting(bodies);
    schema.blocks.retain(|it| !META_BLOCKS.contains(&&*it.name));
    schema
}

fn accepting(bodies: &[Body]) -> BlockSchema {
    let content_of = |body: &Body| body.content(&[]).unwrap_or_default();
    let mut attributes = BTreeMap::new();
    let mut nested = BTreeMap::<Arc<str>, (Nesting, Vec<Body>)>::new();
    let outer = bodies.iter().flat_map(|body| content_of(body).blocks);
    let escaped: Vec<Body> = outer
        .filter(|it| &*it.kind == ESCAPE)
        .map(|it| it.body)
        .collect();
    for content in bodies.iter().chain(&escaped).map(content_of) {
        for written in content.attributes {
            let attribute = Attribute {
                write_only: true,
                ..Attribute::optional(written.name.clone(), Type::Any, "")
            };
            attributes.insert(written.name, attribute);
        }
        for block in content.blocks {
            let (kind, nesting, bodies) = match block.labels.first() {
                Some(kind) if &*block.kind == "dynamic" => {
                    let contents = content_of(&block.body).blocks.into_iter();
                    let bodies = contents.map(|content| content.body).collect();
                    (kind.clone(), Nesting::Tuple, bodies)
                }
                Some(_) => (block.kind, Nesting::Map, vec![block.body]),
                None => (block.kind, Nesting::Tuple, vec![block.body]),
            };
            let (_, all) = nested.entry(kind).or_insert((nesting, Vec::new()));
            all.extend(bodies);
        }
    }
    let blocks = nested
        .into_iter()
        .map(|(kind, (nesting, bodies))| NestedBlock::new(kind, nesting, "", accepting(&bodies)));
    BlockSchema {
        attributes: attributes.into_values().collect(),
        blocks: blocks.collect(),
        is_open: true,
    }
}
