//! The token for a registry or a mirror.

use std::collections::BTreeMap;
use std::path::PathBuf;

use groundplan_core::SourceAddress;
use groundplan_io::program::Program;
use groundplan_io::{Workspace, json};
use serde::Deserialize;

use crate::cli_config::{CliConfig, plugin_directories};
use crate::{Attempt, Platform, files};

/// The tokens in the CLI configuration, and the program that has the others.
pub struct Credentials {
    pub tokens: BTreeMap<String, String>,
    pub helper: Option<Helper>,
}

/// A `credentials_helper` block.
pub struct Helper {
    pub name: String,
    pub arguments: Vec<String>,
    /// Where its program may be.
    pub directories: Vec<PathBuf>,
}

impl Credentials {
    /// Takes the tokens and the helper out of `config`.
    pub fn take_from(config: &mut CliConfig, workspace: &Workspace) -> Self {
        let platform = Platform::current().to_string();
        let directories = plugin_directories(workspace).into_iter();
        let helper = config.helper.take().map(|(name, arguments)| Helper {
            name,
            arguments,
            directories: directories
                .flat_map(|it| [it.join(&platform), it])
                .collect(),
        });
        Self {
            tokens: std::mem::take(&mut config.tokens),
            helper,
        }
    }

    /// The first of `TF_TOKEN_host`, a `credentials` block and the helper's answer.
    pub async fn token(&self, host: &str, workspace: &Workspace) -> Attempt<Option<String>> {
        let mut variables = workspace.environment.texts();
        let in_environment = variables.find_map(|(name, value)| {
            let written = name.strip_prefix("TF_TOKEN_")?;
            let named = SourceAddress::normal_host(&written.replace("__", "-").replace('_', "."))?;
            (named == host && !value.is_empty()).then_some(value)
        });
        let configured = self.tokens.get(host).map(String::as_str);
        let token = match (in_environment.or(configured), &self.helper) {
            (Some(token), _) => Some(token.to_owned()),
            (None, Some(helper)) => helper.ask(host, workspace).await?,
            (None, None) => None,
        };
        // A secret that was pasted into CI often ends with a newline.
        let token = token.map(|token| token.trim().to_owned());
        if let Some(token) = &token {
            workspace.redactor.remember(token);
        }
        Ok(token)
    }

    /// The name of the environment variable that holds the token for `host`.
    pub fn variable(host: &str) -> String {
        format!("TF_TOKEN_{}", host.replace('-', "__").replace('.', "_"))
    }
}

impl Helper {
    async fn ask(&self, host: &str, workspace: &Workspace) -> Attempt<Option<String>> {
        #[derive(Deserialize)]
        struct Answer {
            token: Option<String>,
        }
        let failed = |reason: &str| {
            let name = &self.name;
            format!("The credentials helper {name:?} gave no token for {host}: {reason}")
        };
        let printed = self.call("get", host, "", workspace).await;
        let answer = json::parse::<Answer>(&printed.map_err(|reason| failed(&reason))?);
        let answer = answer.map_err(|_| failed("it did not print a JSON object."))?;
        Ok(answer.token)
    }

    /// Has it `get`, `store` or `forget` the credentials of a host, and returns what it prints.
    pub async fn call(
        &self,
        verb: &str,
        host: &str,
        input: &str,
        workspace: &Workspace,
    ) -> Attempt<Vec<u8>> {
        let program = self
            .program()
            .ok_or("its program is not in ~/.terraform.d/plugins.")?;
        let output = Program::new(&program.to_string_lossy(), workspace)
            .arguments(&self.arguments)
            .arguments([verb, host])
            .input(input)
            .run()
            .await
            .map_err(|error| format!("{error}."))?;
        if !output.status.success() {
            return Err(String::from_utf8_lossy(&output.stderr).trim().to_owned());
        }
        Ok(output.stdout)
    }

    fn program(&self) -> Option<PathBuf> {
        let wanted = format!("terraform-credentials-{}", self.name);
        let versioned = format!("{wanted}_v");
        self.directories.iter().find_map(|directory| {
            let mut names = files::names_in(directory).ok()?.into_iter();
            let name = names.rfind(|name| *name == wanted || name.starts_with(&versioned))?;
            Some(directory.join(name))
        })
    }
}
