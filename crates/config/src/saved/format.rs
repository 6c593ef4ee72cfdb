//! How a saved plan stores the configuration. The names of the fields are part of the file format.

use std::collections::{BTreeMap, BTreeSet};

use groundplan_core::{Digest, Value};
use serde::{Deserialize, Serialize};

use crate::source::{Receipt, Repository};

/// Makes a keyed digest, so that a saved plan gives no way to test guesses at a secret.
pub type Digester<'a> = &'a dyn Fn(&[u8]) -> Digest;

/// Takes the place of an expression that is left out, so that the file still parses.
pub const PLACEHOLDER: &str = "null";

/// The files of every module of a configuration, with the secrets cut out.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SavedSources {
    pub(super) directories: BTreeMap<String, Vec<SavedFile>>,
    /// The git modules with a `ref`. One is fetched again only if its files are needed.
    pub(super) repositories: BTreeSet<Repository>,
    /// Every other package, by its call.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub(super) packages: BTreeMap<String, Receipt>,
    /// The root variables that loading needs, except the secret ones.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub(super) variables: BTreeMap<String, Value>,
}

impl SavedSources {
    /// Whether it holds nothing that the first version of saved plans lacks.
    pub fn fits_first_version(&self) -> bool {
        self.packages.is_empty() && self.variables.is_empty()
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SavedFile {
    pub name: String,
    /// Each cut with the text before it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub cuts: Vec<(String, Cut)>,
    /// The text after the last cut.
    pub text: String,
}

/// A secret that is left out of a file, with what it takes to find it again.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Cut {
    /// The name of the innermost [`Place`](super::places::Place) around it.
    pub place: String,
    pub line: usize,
    /// Absent for a credential, which may change between plan and apply. Such a cut is the whole
    /// expression at its place.
    pub digest: Option<Digest>,
    /// A secret that is the whole expression at its place, so that a new one can take over.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_whole: bool,
}

/// The digest of the secret `text` at `place`.
///
/// Line endings do not count, since a checkout on another machine may have others.
pub fn digest_at(place: &str, text: &str, digest: Digester) -> Digest {
    digest(format!("{place}\0{}", text.replace("\r\n", "\n")).as_bytes())
}
