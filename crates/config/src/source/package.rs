//! What a module is fetched from, and who fetches it.

use std::fmt;
use std::path::Path;

use serde::{Deserialize, Serialize};

/// A tree of files somewhere else, which holds one module or several.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Package {
    Git(Repository),
    Registry(RegistryModule),
    /// The URL of an archive, or of a page that says where the package is.
    Http(String),
    /// The URL of an archive in a bucket.
    S3(String),
}

/// One revision of a git repository.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Repository {
    pub url: String,
    /// A tag, a branch, a commit or [`Repository::DEFAULT_BRANCH`].
    pub revision: String,
}

impl Repository {
    pub const DEFAULT_BRANCH: &str = "HEAD";
}

/// A module in a registry.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct RegistryModule {
    pub host: String,
    /// `NAMESPACE/NAME/SYSTEM`.
    pub path: String,
    /// The `version` argument, or nothing for the newest.
    pub constraints: Option<String>,
}

/// It leaves out the query of a URL, which may be a signature.
impl fmt::Display for Package {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Git(Repository { url, revision }) => write!(f, "{revision:?} from {url}"),
            Self::Registry(RegistryModule { host, path, .. }) => write!(f, "{host}/{path}"),
            Self::Http(url) | Self::S3(url) => f.write_str(url.split('?').next().unwrap_or(url)),
        }
    }
}

/// What a fetch turned out to get.
#[derive(Clone, Debug, Default)]
pub struct Fetched {
    /// The version or the commit, by which the same can be fetched again.
    pub release: Option<String>,
    /// Where in the files the package's address leads, if not to their top.
    pub subdirectory: String,
}

/// Gets packages from where they are published.
pub trait Fetcher: Send + Sync {
    /// Fills the empty directory `into`. The error is one or more sentences.
    ///
    /// `release` is from an earlier [`Fetched`], and asks for that one in place of the newest.
    fn fetch(
        &self,
        package: &Package,
        release: Option<&str>,
        into: &Path,
    ) -> Result<Fetched, String>;
}
