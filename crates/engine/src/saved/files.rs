//! The input files that a saved plan carries.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use groundplan_config::{PerItem, Secrets};
use groundplan_core::schema::Recall;
use groundplan_core::{Digest, FileKind, Files, MASK, Mode, Value};
use serde::{Deserialize, Serialize};

use crate::files::{Artifact, FileCache, FileUser, InputFiles};
use crate::project::Project;
use crate::proposal::Proposal;
use crate::vault::Vault;

/// A revision keeps no file that is larger than the first, and no more than the second in all.
const MOST_FILE_BYTES: usize = 8 << 20;
const MOST_REVISION_BYTES: usize = 32 << 20;

/// What the file system answered during the plan, by path, as far as the apply may ask again.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct SavedFiles {
    contents: BTreeMap<String, Content>,
    kinds: BTreeMap<String, Option<FileKind>>,
    listings: BTreeMap<String, Vec<(String, FileKind)>>,
    /// What providers rendered or fetched, sealed.
    #[serde(rename = "kept", default, skip_serializing_if = "BTreeMap::is_empty")]
    artifacts: BTreeMap<String, Value>,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Content {
    Text(String),
    Base64(String),
    /// The file feeds a secret. Apply reads it again, and it must be the same.
    Secret(Digest),
    /// It is too large for a revision. A rollback reads it again, and it must be the same.
    Large(Digest),
}

impl SavedFiles {
    /// Three kinds of file are left out:
    ///
    /// - those that apply never reads;
    /// - those that only give credentials to providers, which may differ at apply;
    /// - those with secrets that only a provider reads. Apply reads them as they are by then, and
    ///   checks each secret against its digest.
    pub fn new(project: &Project, proposal: &Proposal, secrets: &Secrets) -> Self {
        let may_expand = may_expand_at_apply(project, proposal);
        let mut saved = Self::of(project, proposal, secrets, &may_expand, Content::of);
        for (name, artifact) in project.files().artifacts().iter() {
            if artifact.item.is_some_and(|item| may_expand[item]) {
                let sealed = proposal.vault.seal(&artifact.value);
                saved.artifacts.insert(name.clone(), sealed);
            }
        }
        saved
    }

    /// The files that a rollback may read. It takes those with secrets as they are by then.
    pub fn for_revision(project: &Project, proposal: &Proposal, secrets: &Secrets) -> Self {
        let mut is_expanded = project.config.items.filled(false);
        for (item, resource) in project.resources() {
            let schema = project.providers().schema_of(&resource.address);
            is_expanded[item] = resource.address.mode == Mode::Managed
                && schema.is_ok_and(|it| !matches!(it.recall, Recall::Records(_)));
        }
        let mut room = MOST_REVISION_BYTES;
        let content_of = |bytes: &[u8]| {
            if bytes.len() > MOST_FILE_BYTES.min(room) {
                return Content::Large(proposal.vault.digest_bytes(bytes));
            }
            room -= bytes.len();
            Content::of(bytes)
        };
        let mut saved = Self::of(project, proposal, secrets, &is_expanded, content_of);
        saved
            .contents
            .retain(|_, it| !matches!(it, Content::Secret(_)));
        saved
    }

    /// The files that expressions read, and those that the providers of `may_expand` read.
    fn of(
        project: &Project,
        proposal: &Proposal,
        secrets: &Secrets,
        may_expand: &PerItem<bool>,
        mut content_of: impl FnMut(&[u8]) -> Content,
    ) -> Self {
        let vault = &proposal.vault;
        let shapes_changes = project.shapes_changes();
        let cache = project.files().cache();

        let mut contents = BTreeMap::new();
        for (path, users) in &cache.users {
            let Some(Ok(bytes)) = cache.contents.get(path) else {
                continue;
            };
            let mut is_evaluated = false;
            let mut is_expanded = false;
            for user in users {
                match *user {
                    FileUser::Expression(item) => is_evaluated |= shapes_changes[item],
                    FileUser::Provider(item) => is_expanded |= may_expand[item],
                }
            }
            // No provider reports a secret document that only unplanned blocks would use.
            let spells_secret = || {
                let text = String::from_utf8_lossy(bytes);
                is_evaluated && project.config.spells_secret_document(&text)
            };
            // The id by which a plugin imports a password is that password.
            let is_imported_secret = || {
                let redactor = &project.workspace().redactor;
                !proposal.work.imports.is_empty()
                    && redactor.mask(String::from_utf8_lossy(bytes).trim()) == MASK
            };
            let is_secret = cache.withheld.contains(path)
                || feeds_a_secret(users, secrets)
                || spells_secret()
                || is_imported_secret();
            if is_secret && is_evaluated {
                contents.insert(path.clone(), Content::Secret(vault.digest_bytes(bytes)));
            } else if !is_secret && (is_evaluated || is_expanded) {
                contents.insert(path.clone(), content_of(bytes));
            }
        }

        Self {
            contents,
            kinds: cache.kinds.clone(),
            listings: cache.listings.clone(),
            artifacts: BTreeMap::new(),
        }
    }

    /// Files that give the saved answers, and ask `source` for any other.
    pub fn restore(self, source: Arc<dyn Files>, vault: &Vault) -> InputFiles {
        let mut cache = FileCache {
            kinds: self.kinds,
            listings: self.listings,
            ..FileCache::default()
        };
        for (path, content) in self.contents {
            let bytes = content.restore(&path, &*source, vault);
            cache.contents.insert(path, bytes);
        }
        let mut artifacts = BTreeMap::new();
        for (name, value) in self.artifacts {
            artifacts.insert(name, Artifact { item: None, value });
        }
        InputFiles::restored(source, cache, artifacts)
    }
}

impl Content {
    fn of(bytes: &[u8]) -> Self {
        match std::str::from_utf8(bytes) {
            Ok(text) => Self::Text(text.to_owned()),
            Err(_) => Self::Base64(STANDARD.encode(bytes)),
        }
    }

    /// The file's bytes, or the reason that whoever reads the file will be given.
    fn restore(self, path: &str, source: &dyn Files, vault: &Vault) -> Result<Arc<[u8]>, String> {
        match self {
            Self::Text(text) => Ok(text.into_bytes().into()),
            Self::Base64(text) => match STANDARD.decode(text) {
                Ok(bytes) => Ok(bytes.into()),
                Err(error) => Err(error.to_string()),
            },
            Self::Large(digest) => match source.read(path) {
                Ok(bytes) if vault.digest_bytes(&bytes) == digest => Ok(bytes),
                _ => Err("it is too large for the state to keep, and is not as it was".to_owned()),
            },
            Self::Secret(digest) => match source.read(path) {
                Ok(bytes) if vault.digest_bytes(&bytes) == digest => Ok(bytes),
                Ok(_) => {
                    Err("it feeds a secret, and has changed since the plan was made".to_owned())
                }
                Err(error) => Err(format!(
                    "it feeds a secret, so the plan does not hold it: {error}"
                )),
            },
        }
    }
}

fn feeds_a_secret(users: &BTreeSet<FileUser>, secrets: &Secrets) -> bool {
    users
        .iter()
        .any(|user| secrets.items.contains(&user.item()))
}

/// For each block, whether apply may expand it again: it is pending, or something refers to it.
fn may_expand_at_apply(project: &Project, proposal: &Proposal) -> PerItem<bool> {
    let mut flags = project.config.items.filled(false);
    for item in &project.config.items {
        for &used in &item.uses {
            flags[used] = true;
        }
    }
    for &item in &proposal.work.pending {
        flags[item] = true;
    }
    flags
}
