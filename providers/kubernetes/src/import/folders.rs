//! Gives each namespace a folder and a bundle of the same name, by which a later import finds them
//! again.

use std::collections::{BTreeMap, HashMap};

use groundplan_core::{Address, Code, Diagnostic, Files, Identity, SourceFile, Value};
use groundplan_sdk::{DiscoverRequest, Discovery, FoundBlock, Skipped};
use groundplan_yaml::decode_text;

use super::source::SourceCluster;
use super::variables::{self, Withheld};
use crate::object::reference::Reference;
use crate::resources::{bundle, helm_retirement};

const ROOT: &str = "kubernetes";
/// The folder for objects without a namespace. No namespace's name can have an underscore.
const CLUSTER_WIDE: &str = "cluster_wide";
const NEEDS_OVERRIDE: &str = "It has a secret in an environment variable, which would take an \
                              override in a bundle that exists. Move the value into a Secret.";
/// File systems allow 255 bytes.
const LONGEST_STEM: usize = 180;

/// The file that is to describe one object.
pub struct ObjectFile {
    reference: Reference,
    /// The file's name without its ending.
    stem: String,
    text: String,
    /// The values that are left out of the text.
    pub secrets: Vec<Withheld>,
}

impl ObjectFile {
    /// With `is_ambiguous`, another group has a kind of the same name.
    pub fn new(reference: &Reference, is_ambiguous: bool, text: String) -> Self {
        let stem = format!("{}-{}", reference.kind.name.to_lowercase(), reference.name);
        let is_plain =
            |each: char| each.is_ascii_lowercase() || each.is_ascii_digit() || "-.".contains(each);
        let mut plain = stem.to_lowercase().replace(|each| !is_plain(each), "-");
        plain.truncate(LONGEST_STEM);
        if plain != stem || is_ambiguous {
            plain += &format!(
                "-{}",
                &blake3::hash(reference.key().as_bytes()).to_hex()[..8]
            );
        }
        Self {
            reference: reference.clone(),
            stem: plain,
            secrets: Vec::new(),
            text,
        }
    }

    fn namespace(&self) -> Option<String> {
        let Reference {
            kind,
            name,
            namespace,
            ..
        } = &self.reference;
        if kind.built_in() == "Namespace" {
            Some(name.clone())
        } else {
            namespace.clone()
        }
    }

    /// Whether `written` names this object. A file may leave the namespace to its bundle.
    fn is_of(&self, written: &Reference) -> bool {
        let Reference {
            kind,
            name,
            namespace,
            ..
        } = &self.reference;
        (kind, name) == (&written.kind, &written.name)
            && (written.namespace.is_none() || written.namespace == *namespace)
    }

    /// A free path for the file, or `None` if a file of its name describes the object already.
    fn new_path(&self, folder: &str, files: &dyn Files) -> Option<String> {
        let mut path = format!("{folder}/{}.yaml", self.stem);
        let mut number = 1;
        while matches!(files.kind(&path), Ok(Some(_))) {
            if objects_in(&path, files)
                .iter()
                .any(|written| self.is_of(written))
            {
                return None;
            }
            number += 1;
            path = format!("{folder}/{}_{number}.yaml", self.stem);
        }
        Some(path)
    }
}

/// Adds the files and the bundles for `documents` to `found`.
pub fn lay_out(
    documents: Vec<ObjectFile>,
    source: &SourceCluster,
    cluster_name: &str,
    request: &DiscoverRequest,
    found: &mut Discovery,
) {
    let bundles = request
        .blocks
        .iter()
        .filter(|address| &*address.type_name == bundle::NAME);
    let bundles: HashMap<&str, _> = bundles.map(|address| (&*address.name, address)).collect();
    let mut by_namespace: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for document in documents {
        by_namespace
            .entry(document.namespace())
            .or_default()
            .push(document);
    }
    for (namespace, mut documents) in by_namespace {
        let mut wanted = source.block_name(namespace.as_deref().unwrap_or(CLUSTER_WIDE));
        let is_release =
            |it: &Address| &*it.type_name == helm_retirement::NAME && *it.name == wanted;
        if found.in_own_files.contains(&wanted) || request.blocks.iter().any(is_release) {
            wanted += "_manifests";
        }
        let mut name = wanted.clone();
        let mut number = 1;
        while !can_hold(
            &format!("{ROOT}/{name}"),
            bundles.contains_key(&*name),
            &documents,
            request.files,
        ) {
            number += 1;
            name = format!("{wanted}_{number}");
        }
        let folder = format!("{ROOT}/{name}");
        let mut block = bundle_block(name.clone(), folder.clone(), source);
        if bundles.contains_key(&*name) {
            let with_secrets = documents.extract_if(.., |file| !file.secrets.is_empty());
            found.skipped.extend(with_secrets.map(|file| Skipped {
                name: file.reference.to_string(),
                reason: NEEDS_OVERRIDE.to_owned(),
            }));
        }
        add_overrides(&mut block, &documents, found);
        let identities: Vec<Identity> = documents
            .iter()
            .map(|document| document.reference.identity(cluster_name))
            .collect();
        let files = documents.into_iter().filter_map(|file| {
            Some((
                file.new_path(&folder, request.files)?,
                file.text.into_bytes(),
            ))
        });
        found.files.extend(files);
        match bundles.get(&*name) {
            Some(&address) => found
                .extended
                .push((address.clone(), bundle::id_for_additions(&identities))),
            None => found.blocks.push(block),
        }
    }
}

fn add_overrides(block: &mut FoundBlock, documents: &[ObjectFile], found: &mut Discovery) {
    let mut lines = String::new();
    for file in documents {
        for secret in &file.secrets {
            variables::add_override(block, &file.reference, secret, &mut found.variables);
            let variable = found.variables.last().map_or("", |it| &it.name);
            lines += &format!(
                "\n  {} of {}: TF_VAR_{variable}",
                secret.name, file.reference
            );
        }
    }
    if !lines.is_empty() {
        let detail = format!(
            "These look like secrets, so they become variables, which every plan needs:{lines}"
        );
        found.warnings.push(Diagnostic::warning(
            Code::PartialResult,
            "Some values are not written",
            detail,
        ));
    }
}

/// Whether the folder can take the documents, for a bundle that exists or for a new one.
///
/// A new bundle would manage every file in its folder. So that must be empty, but for the files of
/// these same objects, which an interrupted import may have written.
fn can_hold(folder: &str, has_block: bool, documents: &[ObjectFile], files: &dyn Files) -> bool {
    let Ok(entries) = files.list(folder) else {
        return !has_block;
    };
    let own: HashMap<String, &ObjectFile> = documents
        .iter()
        .map(|file| (format!("{}.yaml", file.stem), file))
        .collect();
    let is_own = |name: &String| {
        let Some(file) = own.get(name) else {
            return false;
        };
        let written = objects_in(&format!("{folder}/{name}"), files);
        matches!(&written[..], [only] if file.is_of(only))
    };
    has_block
        || entries
            .iter()
            .all(|(name, _)| name.starts_with('.') || is_own(name))
}

fn objects_in(path: &str, files: &dyn Files) -> Vec<Reference> {
    let parsed = files.read(path).ok().and_then(|bytes| {
        groundplan_yaml::parse(&SourceFile::new(
            path,
            decode_text(path, &bytes).ok()?,
            true,
        ))
        .ok()
    });
    parsed
        .into_iter()
        .flat_map(|parsed| parsed.documents)
        .filter_map(|document| Reference::of(&document.value))
        .collect()
}

fn bundle_block(name: String, folder: String, source: &SourceCluster) -> FoundBlock {
    let paths = Value::tuple([folder.as_str().into()]);
    let config = Value::object([("paths", paths), ("clusters", source.clusters_argument())]);
    FoundBlock {
        type_name: bundle::NAME.into(),
        name,
        id: folder,
        config,
        expressions: Vec::new(),
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;
    use crate::object::reference::GroupKind;

    #[test]
    fn names_that_a_file_system_would_confuse_or_refuse_stay_apart() {
        let long = "a".repeat(250);
        let names = [
            "a-b",
            "a:b",
            "A-b",
            "a b",
            "ä-b",
            &long,
            &format!("{long}b"),
        ];
        let files = names.map(|name| {
            let reference = Reference {
                kind: GroupKind::new("", "Role"),
                name: name.into(),
                ..Reference::default()
            };
            ObjectFile::new(&reference, false, String::new()).stem + ".yaml"
        });
        assert_eq!(files[0], "role-a-b.yaml");
        assert_eq!(
            files
                .iter()
                .map(|name| name.to_lowercase())
                .collect::<BTreeSet<_>>()
                .len(),
            names.len()
        );
        assert!(
            files
                .iter()
                .all(|name| name.len() < 255 && !name.contains([':', ' '])),
            "{files:?}"
        );
    }
}
