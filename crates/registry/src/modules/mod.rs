//! Fetches modules: from registries, from git, and from archives over HTTP or in buckets.

mod archive;
mod git;
mod http;
mod registry;
mod s3;

use std::collections::HashMap;
use std::path::Path;

use groundplan_config::{Fetched, Fetcher, Package};
use groundplan_core::Diagnostics;
use groundplan_io::Workspace;
use parking_lot::Mutex;

use crate::Attempt;
use crate::cli_config::CliConfig;
use crate::credentials::Credentials;
use crate::web::{Link, Web};

/// How often one address may lead to another.
const MOST_REFERRALS: usize = 10;

/// Gets modules for one workspace.
pub struct ModuleFetcher {
    workspace: Workspace,
    /// A configuration is loaded several times in a run, and each failure takes seconds.
    failures: Mutex<HashMap<Package, String>>,
}

/// What a server says in place of handing over files: where they are.
struct Referral {
    /// An address as in a module's `source`, or a URL that is relative to `from`.
    location: String,
    from: Link,
    /// The download may carry the registry's token.
    shares_token: bool,
}

impl ModuleFetcher {
    pub fn new(workspace: &Workspace) -> Self {
        Self {
            workspace: workspace.clone(),
            failures: Mutex::default(),
        }
    }

    async fn follow(
        &self,
        package: &Package,
        release: Option<&str>,
        into: &Path,
    ) -> Attempt<Fetched> {
        let workspace = &self.workspace;
        if let Package::Git(repository) = package {
            let commit = git::check_out(repository, release, into, workspace).await?;
            return Ok(Fetched {
                release: Some(commit),
                ..Fetched::default()
            });
        }
        let mut config = CliConfig::read(workspace).map_err(details)?;
        let web = Web::new(workspace, Credentials::take_from(&mut config, workspace));
        let mut fetched = Fetched::default();
        let mut next = package.clone();
        let mut trusted: Option<Link> = None;
        for step in 0..MOST_REFERRALS {
            let referral = match &next {
                Package::Registry(module) if step == 0 => {
                    let (version, referral) =
                        registry::locate(module, release, &config.registries, &web).await?;
                    fetched.release = Some(version);
                    Some(referral)
                }
                Package::Registry(_) => {
                    return Err("It leads to another registry module.".to_owned());
                }
                Package::Http(url) => http::fetch(url, trusted.as_ref(), into, &web).await?,
                Package::S3(url) => s3::fetch(url, into, workspace).await.map(|()| None)?,
                Package::Git(repository) => git::check_out(repository, None, into, workspace)
                    .await
                    .map(|_| None)?,
            };
            let Some(referral) = referral else {
                fetched.subdirectory = resolve_wildcards(into, &fetched.subdirectory)?;
                return Ok(fetched);
            };
            let (package, subdirectory) = referral.package()?;
            fetched.subdirectory = format!("{subdirectory}/{}", fetched.subdirectory);
            next = package;
            trusted = referral.shares_token.then_some(referral.from);
        }
        Err(format!(
            "It is referred on more than {MOST_REFERRALS} times."
        ))
    }
}

impl Fetcher for ModuleFetcher {
    fn fetch(&self, package: &Package, release: Option<&str>, into: &Path) -> Attempt<Fetched> {
        if let Some(reason) = self.failures.lock().get(package) {
            return Err(reason.clone());
        }
        let outcome = self
            .workspace
            .interrupt()
            .block_on(self.follow(package, release, into));
        let outcome = outcome.unwrap_or_else(|error| Err(format!("{error}.")));
        outcome.inspect_err(|reason| {
            self.failures.lock().insert(package.clone(), reason.clone());
        })
    }
}

impl Referral {
    fn package(&self) -> Attempt<(Package, String)> {
        let is_relative = ["/", "./", "../"]
            .iter()
            .any(|it| self.location.starts_with(it));
        let location = if is_relative {
            self.from.join(&self.location)?.url.to_string()
        } else {
            self.location.clone()
        };
        let parsed = Package::parse(&location);
        parsed.map_err(|problem| {
            format!(
                "{} gives an address that cannot be used. {problem}",
                self.from
            )
        })
    }
}

/// `path` inside `root`, with the name of the only directory that there is in place of each `*`.
fn resolve_wildcards(root: &Path, path: &str) -> Attempt<String> {
    let mut parts = Vec::new();
    for part in path.split('/').filter(|part| !part.is_empty()) {
        if part != "*" {
            parts.push(part.to_owned());
            continue;
        }
        let here = root.join(parts.join("/"));
        let mut names = crate::files::names_in(&here)?;
        names.retain(|name| here.join(name).is_dir());
        let only = <[String; 1]>::try_from(names);
        parts.extend(only.map_err(|_| "Its archive does not hold exactly one directory.")?);
    }
    Ok(parts.join("/"))
}

fn details(errors: Diagnostics) -> String {
    let details: Vec<String> = errors.into_iter().map(|error| error.detail).collect();
    details.join(" ")
}
