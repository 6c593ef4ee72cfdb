//! Logs in as a `connection` block says, and runs scripts there.

use std::sync::Mutex;
use std::time::Duration;

use groundplan_core::{Diagnostic, Result, Value};
use groundplan_sdk::ProvisionRequest;
use groundplan_ssh_client::{AgentUse, Client, Command, Endpoint, Host, SshError, duration, quote};

use crate::{failed, invalid, text};

const DEFAULT_TIMEOUT: Duration = Duration::from_mins(5);

/// A host that has been logged in to.
pub struct Connection<'a> {
    client: Client,
    host: Host,
    request: ProvisionRequest<'a>,
}

impl<'a> Connection<'a> {
    /// Tries until the block's `timeout`, since the machine may just have been created.
    pub async fn open(request: ProvisionRequest<'a>) -> Result<Self> {
        let block = request.connection;
        let defaults = Endpoint {
            port: 22,
            user: "root".to_owned(),
            ..Endpoint::default()
        };
        let target = endpoint(block, "", &defaults)?;
        if target.address.is_empty() {
            return Err(invalid("The host of the connection is empty.").into());
        }
        let bastion = endpoint(block, "bastion_", &target)?;
        let mut route = vec![bastion, target];
        route.retain(|endpoint| !endpoint.address.is_empty());
        let wants_agent = block.get("agent").and_then(Value::as_bool);
        let agent = AgentUse {
            logs_in: wants_agent != Some(false),
            is_forwarded: wants_agent == Some(true),
            identity: text(block, "agent_identity").map(str::to_owned),
        };
        // The object exists by now, so as in Terraform a mistake here does not taint it.
        let limit = duration(block, "timeout").unwrap_or_else(|error| {
            (request.output)(&format!("{} The default is used.", error.detail));
            None
        });
        let limit = limit.unwrap_or(DEFAULT_TIMEOUT);
        let (client, host) = Client::direct(&route, &agent, request.workspace)?;
        for endpoint in &route {
            (request.output)(&describe(endpoint));
        }
        let last_problem = Mutex::new(String::new());
        let on_retry = |error: &SshError| {
            if let Ok(mut last) = last_problem.lock()
                && *last != error.detail
            {
                (request.output)(&format!(
                    "{} Trying again for up to {limit:?}.",
                    error.detail
                ));
                last.clone_from(&error.detail);
            }
        };
        client.connect_within(&host, limit, &on_retry).await?;
        Ok(Self {
            client,
            host,
            request,
        })
    }

    /// Whether a test for `sh` succeeds on the host.
    pub async fn holds(&self, test: &str) -> Result<bool> {
        let output = self.client.run(&self.host, Command::new(test)).await?;
        Ok(output.is_success())
    }

    /// Runs a script for `sh`, and shows what it prints. `what` starts the sentence of the error.
    pub async fn run(&self, script: &str, input: &[u8], what: &str) -> Result<()> {
        let command = Command {
            input,
            listener: Some(&|_, line| (self.request.output)(line)),
            ..Command::new(script)
        };
        match self.client.run(&self.host, command).await {
            Ok(output) if output.is_success() => Ok(()),
            Ok(output) => {
                let detail = format!("{what} ended with exit status {}.", output.status);
                Err(failed(self.request.kind, detail).into())
            }
            // The other lines quote the output, which is shown elsewhere unless it is secret.
            Err(error) => Err(Diagnostic {
                detail: error.detail.lines().next().unwrap_or_default().to_owned(),
                ..error.into()
            }
            .into()),
        }
    }
}

/// A path on the host as one word for its shell. A leading `~/` is the user's home.
pub fn quote_path(path: &str) -> String {
    match path.strip_prefix("~/").or((path == "~").then_some("")) {
        Some(rest) => format!("\"$HOME\"/{}", quote(rest)),
        None if path.starts_with('/') => quote(path),
        None => quote(&format!("./{path}")),
    }
}

/// Reads the arguments whose names start with `prefix`. The others are as in `defaults`.
fn endpoint(block: &Value, prefix: &str, defaults: &Endpoint) -> Result<Endpoint, Diagnostic> {
    let own = |name: &str| text(block, &format!("{prefix}{name}")).map(str::to_owned);
    let port = match block
        .get(&format!("{prefix}port"))
        .filter(|it| !it.is_null())
    {
        Some(port) => port.as_i64().and_then(|port| u16::try_from(port).ok()),
        None => Some(0),
    };
    let port = port.ok_or_else(|| invalid(format!("{prefix}port must be from 1 to 65535.")))?;
    Ok(Endpoint {
        address: own("host").unwrap_or_default(),
        port: if port == 0 { defaults.port } else { port },
        user: own("user").unwrap_or_else(|| defaults.user.clone()),
        password: own("password").or_else(|| defaults.password.clone()),
        private_key: own("private_key").or_else(|| defaults.private_key.clone()),
        certificate: own("certificate").or_else(|| defaults.certificate.clone()),
        host_key: own("host_key"),
    })
}

fn describe(endpoint: &Endpoint) -> String {
    let Endpoint {
        user,
        address,
        port,
        ..
    } = endpoint;
    let caveat = match endpoint.host_key {
        Some(_) => "",
        None => ", without checking its key",
    };
    format!("Connecting to {user}@{address}, port {port}{caveat}")
}
