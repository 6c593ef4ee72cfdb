//! The user's CLI configuration, in the files that Terraform and OpenTofu read.

mod installation;
mod places;
mod syntax;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use groundplan_core::{Code, Diagnostic, Result, SourceAddress};
use groundplan_io::{Environment, Workspace};
pub use installation::{Installation, Method};
pub use places::{credentials_file, plugin_directories};
use syntax::Item;

/// What all the files say about plugins. Their other settings are for other programs.
#[derive(Default)]
pub struct CliConfig {
    pub installation: Option<Installation>,
    pub cache: Option<PathBuf>,
    /// By host.
    pub tokens: BTreeMap<String, String>,
    /// The name of the credentials helper, and its first arguments.
    pub helper: Option<(String, Vec<String>)>,
    pub registries: Services,
}

/// The URLs that `host` blocks give in place of discovery, by host and service.
pub type Services = BTreeMap<(String, String), String>;

impl CliConfig {
    pub fn read(workspace: &Workspace) -> Result<Self> {
        let mut config = Self::default();
        if let Some(directory) = workspace.environment.get("TF_PLUGIN_CACHE_DIR") {
            config.cache = Some(workspace.path_with_home(directory));
        }
        for path in places::files(workspace) {
            config.add_file(&path, workspace)?;
        }
        Ok(config)
    }

    fn add_file(&mut self, path: &Path, workspace: &Workspace) -> Result<()> {
        // Going on without a file that names a mirror would contact the registries instead.
        let bytes = std::fs::read(path).map_err(|error| {
            let detail = format!("{}: {error}.", path.display());
            Diagnostic::error(Code::FileError, "Cannot read the CLI configuration", detail)
        })?;
        let file = groundplan_lang::source_file(&path.to_string_lossy(), &bytes, true)?;
        for item in syntax::parse(&file)? {
            self.add(&item, workspace)?;
        }
        Ok(())
    }

    fn add(&mut self, item: &Item, workspace: &Workspace) -> Result<(), Diagnostic> {
        match item.key.as_str() {
            "provider_installation" => {
                let installation = Installation::read(item, workspace)?;
                if self.installation.replace(installation).is_some() {
                    return Err(item.invalid("There can be one provider_installation block."));
                }
            }
            "plugin_cache_dir" => {
                let directory = expand_variables(item.text()?, &workspace.environment);
                if self.cache.is_none() && !directory.is_empty() {
                    self.cache = Some(workspace.path_with_home(&directory));
                }
            }
            "credentials" => {
                for host in item.items()? {
                    if let Some(token) = inner(host, "token")? {
                        self.tokens.insert(host_of(host)?, token.text()?.to_owned());
                    }
                }
            }
            "credentials_helper" => {
                for helper in item.items()? {
                    let arguments = inner(helper, "args")?.map(Item::texts).transpose()?;
                    let arguments = arguments.into_iter().flatten().map(str::to_owned);
                    self.helper = Some((helper.key.clone(), arguments.collect()));
                }
            }
            "host" => {
                for host in item.items()? {
                    let Some(services) = inner(host, "services")? else {
                        continue;
                    };
                    for name in ["providers.v1", "modules.v1"] {
                        if let Some(url) = inner(services, name)? {
                            let key = (host_of(host)?, name.to_owned());
                            self.registries.insert(key, url.text()?.to_owned());
                        }
                    }
                }
            }
            other => {
                let known = ["provider_installation", "credentials", "plugin_cache_dir"];
                if let Some(meant) = groundplan_core::nearest(other, known) {
                    return Err(item.invalid(format!("Did you mean {meant:?}?")));
                }
            }
        }
        Ok(())
    }
}

fn inner<'a>(block: &'a Item, key: &str) -> Result<Option<&'a Item>, Diagnostic> {
    Ok(block.items()?.into_iter().rfind(|item| item.key == key))
}

fn host_of(block: &Item) -> Result<String, Diagnostic> {
    SourceAddress::normal_host(&block.key)
        .ok_or_else(|| block.invalid("The label is a host, with no scheme and no path."))
}

/// Replaces `$NAME` and `${NAME}`, which Terraform does in this one setting.
fn expand_variables(text: &str, environment: &Environment) -> String {
    let mut parts = text.split('$');
    let mut expanded = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        let braced = part.strip_prefix('{').and_then(|rest| rest.split_once('}'));
        let (name, rest) = braced.unwrap_or_else(|| {
            let end = part.find(|next: char| !next.is_ascii_alphanumeric() && next != '_');
            part.split_at(end.unwrap_or(part.len()))
        });
        expanded += environment.get(name).unwrap_or_default();
        expanded += rest;
    }
    expanded
}
