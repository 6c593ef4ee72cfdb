//! What OpenSSH's configuration says about a host.

use std::path::PathBuf;

use groundplan_io::program::Program;

use crate::hop::Login;
use crate::{Cause, Host, Settings, SshError};

const DEFAULT_KEYS: [&str; 3] = ["~/.ssh/id_ed25519", "~/.ssh/id_ecdsa", "~/.ssh/id_rsa"];
const SYSTEM_KNOWN_HOSTS: &str = "/etc/ssh/ssh_known_hosts";
/// As `SHELL`, it makes `ssh` fail at a `Match exec` line.
const NO_SHELL: &str = "/dev/null/no-shell";

/// What `ssh -G` prints. OpenSSH reads its own configuration, so `Include` and `Match` mean what
/// they do there.
#[derive(Default)]
pub(crate) struct OpenSshConfig(String);

/// The configuration file to read, if there is one.
fn config_file(settings: &Settings) -> Option<PathBuf> {
    match settings.config_file.as_deref() {
        Some("none") => None,
        Some(file) => Some(settings.expand_home(file)),
        None => {
            let file = settings.home()?.join(".ssh/config");
            settings.locate(&file).exists().then_some(file)
        }
    }
}

impl OpenSshConfig {
    pub async fn of(host: &Host, settings: &Settings) -> Result<Self, SshError> {
        let Some(file) = config_file(settings) else {
            return Ok(Self::default());
        };
        let mut ssh = Program::new("ssh", &settings.workspace)
            .arguments(["-G", "-F"])
            .arguments([&file]);
        if settings.config_file.is_some() {
            // A file that the configuration names may be under review, and a plan must not run its
            // text.
            ssh = ssh.variable("SHELL", NO_SHELL);
        }
        if let Some(user) = &host.user {
            ssh = ssh.arguments(["-l", user]);
        }
        if let Some(port) = host.port {
            ssh = ssh.arguments(["-p", &port.to_string()]);
        }
        let problem = match ssh.arguments(["--", &host.address]).run().await {
            Ok(output) if output.status.success() => {
                return Ok(Self(String::from_utf8_lossy(&output.stdout).into()));
            }
            Ok(output) if String::from_utf8_lossy(&output.stderr).contains(NO_SHELL) => {
                "`Match exec` would run a command during a plan, so only ~/.ssh/config may have \
                 it, with config_file unset."
                    .to_owned()
            }
            Ok(output) => String::from_utf8_lossy(&output.stderr)
                .trim()
                .replace('\r', ""),
            Err(error) => format!("ssh: {error}"),
        };
        let detail = format!(
            "OpenSSH's client could not read {} for {}:\n\
             {problem}\n\
             Correct that, or set config_file = \"none\" in the ssh provider.",
            file.display(),
            host.name
        );
        Err(SshError::new(Cause::Settings, detail))
    }

    fn all(&self, name: &str) -> impl Iterator<Item = &str> {
        self.0
            .lines()
            .filter_map(move |line| line.strip_prefix(name)?.strip_prefix(' '))
    }

    fn one(&self, name: &str) -> Option<&str> {
        self.all(name).next().filter(|value| *value != "none")
    }

    /// Merges the host's own settings, the provider's and this configuration.
    pub fn login(&self, host: &Host, settings: &Settings) -> Login {
        let address = self.one("hostname").unwrap_or(&host.address);
        let configured_port = self.one("port").and_then(|port| port.parse().ok());
        let port = host.port.or(configured_port).unwrap_or(22);
        let local_user = settings.local_user();
        let user = host
            .user
            .as_deref()
            .or(self.one("user"))
            .or(local_user)
            .unwrap_or("root");
        let expand_tokens = |text: &str| {
            let text = text
                .replace("%p", &port.to_string())
                .replace("%d", "~")
                .replace("%h", address)
                .replace("%n", &host.address)
                .replace("%r", user)
                .replace("%u", local_user.unwrap_or_default());
            settings.expand_home(&text)
        };
        let expand_home = |file: &str| settings.expand_home(file);

        let mut named_keys = Vec::new();
        let mut default_keys = Vec::new();
        if let Some(file) = &settings.private_key_file {
            named_keys.push(expand_home(file));
        }
        if self.names_identity_files() {
            let files = self.all("identityfile").filter(|file| *file != "none");
            named_keys.extend(files.map(expand_tokens));
        } else if settings.home().is_some() {
            default_keys.extend(DEFAULT_KEYS.map(expand_tokens));
        }
        let agent = match self.all("identityagent").next() {
            None | Some("SSH_AUTH_SOCK" | "$SSH_AUTH_SOCK") => settings.agent_socket(),
            Some("none") => None,
            Some(socket) => Some(expand_tokens(socket)),
        };
        let known_hosts = self.known_hosts(settings);
        Login {
            own: None,
            address: address.to_owned(),
            port,
            user: user.to_owned(),
            own_key: host.private_key_file.as_deref().map(expand_home),
            named_keys,
            default_keys,
            certificates: self.all("certificatefile").map(expand_tokens).collect(),
            agent,
            identities_only: self.one("identitiesonly") == Some("yes"),
            host_key: host.host_key.clone(),
            host_key_alias: self.one("hostkeyalias").map(str::to_owned),
            known_hosts: known_hosts.into_iter().map(expand_home).collect(),
            machine: host.machine(),
        }
    }

    /// With no `IdentityFile` in its configuration, ssh lists all its default keys.
    fn names_identity_files(&self) -> bool {
        let is_listed = |key: &str| self.all("identityfile").any(|file| file == key);
        !self.0.is_empty() && !DEFAULT_KEYS.into_iter().all(is_listed)
    }

    fn known_hosts<'a>(&'a self, settings: &'a Settings) -> Vec<&'a str> {
        if let Some(file) = &settings.known_hosts_file {
            return vec![file];
        }
        // ssh's default is ignored: ssh finds it through the user database, and we go by HOME.
        let own = self
            .one("userknownhostsfile")
            .filter(|files| !files.ends_with("/.ssh/known_hosts2"));
        let system = self
            .one("globalknownhostsfile")
            .unwrap_or(SYSTEM_KNOWN_HOSTS);
        own.unwrap_or("~/.ssh/known_hosts")
            .split(' ')
            .chain(system.split(' '))
            .collect()
    }

    /// The last host of `ProxyJump`, with the earlier ones as its bastions.
    pub fn jump_host(&self, host: &Host) -> Result<Option<Host>, SshError> {
        let unusable = |problem: &str| {
            SshError::new(
                Cause::Settings,
                format!("OpenSSH's configuration for {} {problem}", host.name),
            )
        };
        if self.one("proxycommand").is_some() {
            return Err(unusable(
                "has a ProxyCommand, which is not supported. Use ProxyJump, or the host's bastion.",
            ));
        }
        let Some(jumps) = self.one("proxyjump") else {
            return Ok(None);
        };
        let mut last = None;
        for jump in jumps.split(',') {
            let mut jump = Host::from_text(jump.trim_start_matches("ssh://")).map_err(|error| {
                unusable(&format!("has an invalid ProxyJump. {}", error.detail))
            })?;
            jump.bastion = last.map(Box::new);
            last = Some(jump);
        }
        Ok(last)
    }
}
