//! Gets a token for a registry, and keeps it where Terraform and OpenTofu find it too.

mod oauth;

use std::io::{ErrorKind, Write};
use std::path::Path;

use groundplan_core::{Code, Diagnostic, Result, SourceAddress};
use groundplan_io::{Workspace, json};
use serde_json::{Value as Json, json};

use crate::cli_config::{CliConfig, credentials_file};
use crate::credentials::{Credentials, Helper};
use crate::files::at;
use crate::web::Web;
use crate::{Attempt, services};

/// The stored credentials of one host.
pub struct Login {
    host: String,
    workspace: Workspace,
    config: CliConfig,
    helper: Option<Helper>,
}

impl Login {
    pub fn new(host: &str, workspace: &Workspace) -> Result<Self> {
        let Some(host) = SourceAddress::normal_host(host) else {
            let detail = "Name a host, with no scheme and no path.";
            return Err(Diagnostic::error(Code::InvalidUsage, "Invalid host", detail).into());
        };
        let mut config = CliConfig::read(workspace)?;
        let helper = Credentials::take_from(&mut config, workspace).helper;
        Ok(Self {
            host,
            workspace: workspace.clone(),
            config,
            helper,
        })
    }

    /// A token that the user grants in a browser, or `None` if the host offers no such way.
    ///
    /// `visit` is given the page on which they do that.
    pub async fn authorize(&self, visit: &(dyn Fn(&str) + Sync)) -> Result<Option<String>> {
        let anonymous = Credentials {
            tokens: Default::default(),
            helper: None,
        };
        let web = Web::new(&self.workspace, anonymous);
        let attempt = async {
            match services::describe(&self.host, "login.v1", &self.config.registries, &web).await? {
                Some((service, link)) => oauth::authorize(service, &link, &web, visit).await,
                None => Ok(None),
            }
        };
        attempt
            .await
            .map_err(|reason| Diagnostic::error(Code::AccessDenied, "Cannot log in", reason).into())
    }

    /// Stores a token, or with `None` forgets the stored one. Returns where that was done.
    pub async fn store(&self, token: Option<&str>) -> Result<String> {
        if let Some(token) = token {
            self.workspace.redactor.remember(token);
        }
        let stored = self
            .try_to_store(token.map(|token| json!({ "token": token })))
            .await;
        stored.map_err(|reason| {
            Diagnostic::error(Code::FileError, "Cannot change the credentials", reason).into()
        })
    }

    async fn try_to_store(&self, entry: Option<Json>) -> Attempt<String> {
        if let Some(helper) = &self.helper {
            let verb = if entry.is_some() { "store" } else { "forget" };
            let input = entry.map(|it| it.to_string()).unwrap_or_default();
            let name = format!("the credentials helper {:?}", helper.name);
            let called = helper.call(verb, &self.host, &input, &self.workspace).await;
            called.map_err(|reason| format!("Asking {name} failed: {reason}"))?;
            return Ok(name);
        }
        let path = credentials_file(&self.workspace).ok_or("There is no home directory.")?;
        edit_file(&path, &self.host, entry)?;
        Ok(path.display().to_string())
    }
}

fn edit_file(path: &Path, host: &str, entry: Option<Json>) -> Attempt<()> {
    let damaged = || format!("{} is not a JSON object with credentials.", path.display());
    let mut document: Json = match std::fs::read(path) {
        Ok(bytes) => json::parse(&bytes).map_err(|_| damaged())?,
        Err(error) if error.kind() == ErrorKind::NotFound => json!({}),
        Err(error) => return Err(at(path)(error)),
    };
    let hosts = document
        .as_object_mut()
        .ok_or_else(damaged)?
        .entry("credentials");
    let hosts = hosts
        .or_insert(json!({}))
        .as_object_mut()
        .ok_or_else(damaged)?;
    match entry {
        Some(entry) => hosts.insert(host.to_owned(), entry),
        None => hosts.remove(host),
    };
    let directory = path.parent().unwrap_or(path);
    std::fs::create_dir_all(directory).map_err(at(directory))?;
    // Only its owner can read a temporary file.
    let mut file = tempfile::NamedTempFile::new_in(directory).map_err(at(directory))?;
    writeln!(file, "{document:#}").map_err(at(path))?;
    file.persist(path).map_err(|it| at(path)(it.error))?;
    Ok(())
}
