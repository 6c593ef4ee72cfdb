//! Gives each namespace a folder and a bundle of the same name, by which a later import finds them again.

use std::collections::{BTreeMap, HashSet};

use groundplan_sdk::Value;
use groundplan_sdk::provider::{DiscoverRequest, Discovery, FoundBlock};

use super::Source;
use crate::manifest::reference::Reference;
use crate::schema::BUNDLE;

const ROOT: &str = "kubernetes";
/// No namespace can have this name.
const CLUSTER_WIDE: &str = "cluster_wide";
/// File systems allow 255 bytes.
const LONGEST_STEM: usize = 180;

pub struct Document {
    namespace: Option<String>,
    file_name: String,
    text: String,
}

impl Document {
    /// With `is_ambiguous`, another group has a kind of the same name.
    pub fn new(reference: &Reference, is_ambiguous: bool, text: String) -> Self {
        let stem = format!("{}-{}", reference.kind.name.to_lowercase(), reference.name);
        let is_plain = |each: char| each.is_ascii_lowercase() || each.is_ascii_digit() || "-.".contains(each);
        let mut plain = stem.to_lowercase().replace(|each| !is_plain(each), "-");
        plain.truncate(LONGEST_STEM);
        if plain != stem || is_ambiguous {
            plain += &format!("-{}", &blake3::hash(reference.key().as_bytes()).to_hex()[..8]);
        }
        let own = (reference.kind.built_in() == "Namespace").then(|| reference.name.clone());
        Self { namespace: own.or(reference.namespace.clone()), file_name: plain + ".yaml", text }
    }
}

pub fn lay_out(documents: Vec<Document>, source: &Source, request: &DiscoverRequest, found: &mut Discovery) {
    let mut by_namespace: BTreeMap<_, Vec<_>> = BTreeMap::new();
    documents.into_iter().for_each(|each| by_namespace.entry(each.namespace.clone()).or_default().push(each));
    for (namespace, documents) in by_namespace {
        let wanted = source.block_name(namespace.as_deref().unwrap_or(CLUSTER_WIDE));
        let block =
            |name: &str| request.blocks.iter().find(|it| &*it.type_name == BUNDLE && &*it.name == name);
        let (mut name, mut number) = (wanted.clone(), 1);
        while !suits(&format!("{ROOT}/{name}"), block(&name).is_some(), &documents, request) {
            number += 1;
            name = format!("{wanted}_{number}");
        }
        let folder = format!("{ROOT}/{name}");
        let files = documents.into_iter().map(|each| (format!("{folder}/{}", each.file_name), each.text));
        // A file that is there already describes its object, perhaps with edits.
        found.files.extend(files.filter(|(path, _)| !matches!(request.files.kind(path), Ok(Some(_)))));
        match block(&name) {
            Some(address) => found.extended.push((address.clone(), folder)),
            None => found.blocks.push(bundle(name, folder, source)),
        }
    }
}

/// A new bundle must name no file but its own, which an interrupted import may have written.
fn suits(folder: &str, has_block: bool, documents: &[Document], request: &DiscoverRequest) -> bool {
    let Ok(entries) = request.files.list(folder) else { return !has_block };
    let own: HashSet<&str> = documents.iter().map(|each| each.file_name.as_str()).collect();
    has_block || entries.iter().all(|(name, _)| name.starts_with('.') || own.contains(name.as_str()))
}

fn bundle(name: String, folder: String, source: &Source) -> FoundBlock {
    let paths = Value::tuple([folder.as_str().into()]);
    let config = Value::object([("paths", paths), ("clusters", source.clusters_argument())]);
    FoundBlock { type_name: BUNDLE, name, id: folder, config, expressions: Vec::new() }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::manifest::reference::Kind;

    #[test]
    fn names_that_a_file_system_would_confuse_or_refuse_stay_apart() {
        let long = "a".repeat(250);
        let names = ["a-b", "a:b", "A-b", "a b", "ä-b", &long, &format!("{long}b")];
        let files = names.map(|name| {
            let reference =
                Reference { kind: Kind::new("", "Role"), name: name.into(), ..Reference::default() };
            Document::new(&reference, false, String::new()).file_name
        });
        assert_eq!(files[0], "role-a-b.yaml");
        assert_eq!(files.iter().map(|name| name.to_lowercase()).collect::<HashSet<_>>().len(), names.len());
        assert!(files.iter().all(|name| name.len() < 255 && !name.contains([':', ' '])), "{files:?}");
    }
}
