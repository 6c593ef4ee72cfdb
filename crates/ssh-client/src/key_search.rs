//! Finds the keys to log in with: in the settings, in files and in the agent.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use russh::keys::agent::AgentIdentity;
use russh::keys::agent::client::AgentClient;
use russh::keys::{Certificate, PrivateKey};

use crate::credentials::{Credentials, Offer, Signer};
use crate::hop::Hop;
use crate::keyring::Keyring;
use crate::public_key::parse_key;
use crate::{Cause, Settings, SshError};

/// The keys for one hop, in the order in which they are offered. Finding none is an error.
pub(crate) async fn find_credentials(
    hop: &Hop,
    settings: &Settings,
    keyring: &Keyring,
) -> Result<Credentials, SshError> {
    let login = &hop.login;
    let mut search = KeySearch {
        found: Credentials::default(),
        agent_keys: Vec::new(),
        certificates: Vec::new(),
        settings,
        keyring,
        has_unusable_key: false,
    };
    if let Some(socket) = &login.agent {
        search.ask_agent(socket).await;
    }
    let own = login.own.as_ref();
    let certificate = own.map_or(&settings.certificate, |own| &own.certificate);
    search.read_certificates(certificate.as_deref(), &login.certificates)?;
    if let Some(text) = own.and_then(|own| own.private_key.as_ref()) {
        search
            .add_text("the key in private_key", text, None, KeyChoice::Named)
            .await;
    }
    if let Some(identity) = own.and_then(|own| own.agent_identity.as_ref()) {
        search.prefer_in_agent(identity);
    }
    if let Some(file) = &login.own_key {
        search.add_file(file, KeyChoice::Named).await;
    }
    if let Some(text) = &settings.private_key {
        let origin = "the key in private_key or GROUNDPLAN_SSH_KEY";
        search.add_text(origin, text, None, KeyChoice::Named).await;
    }
    for file in &login.named_keys {
        search.add_file(file, KeyChoice::Named).await;
    }
    if !login.identities_only {
        for offer in search.agent_keys.clone() {
            search.add(offer);
        }
    }
    for file in &login.default_keys {
        search.add_file(file, KeyChoice::Default).await;
    }
    search.finish(hop)
}

/// Why a key is tried. Only a problem with a key that somebody named is a mistake.
#[derive(Clone, Copy, PartialEq)]
enum KeyChoice {
    Named,
    Default,
}

struct KeySearch<'a> {
    found: Credentials,
    agent_keys: Vec<Offer>,
    certificates: Vec<Certificate>,
    settings: &'a Settings,
    keyring: &'a Keyring,
    /// A key is there and cannot be used. That is a mistake, whereas having no key may be meant.
    has_unusable_key: bool,
}

impl KeySearch<'_> {
    fn finish(self, hop: &Hop) -> Result<Credentials, SshError> {
        if !self.found.offers.is_empty() || hop.login.password().is_some() {
            return Ok(self.found);
        }
        let cause = if self.has_unusable_key {
            Cause::Settings
        } else {
            Cause::NoKey
        };
        let arguments = match hop.login.own {
            Some(_) => "private_key or password",
            None => "private_key_file or GROUNDPLAN_SSH_KEY",
        };
        let detail = format!(
            "There is no key to log in to {hop} with.{} Set {arguments}, or start an agent.",
            self.found.remarks.concat()
        );
        Err(SshError::new(cause, detail))
    }

    async fn ask_agent(&mut self, socket: &Path) {
        let location = self.settings.locate(socket);
        let request = async {
            let mut agent = AgentClient::connect_uds(&location).await?;
            agent.request_identities().await
        };
        let identities = match request.await {
            Ok(identities) => identities,
            Err(error) => {
                let socket = socket.display();
                let remark = format!(" The agent at {socket} does not answer: {error}.");
                self.found.remarks.push(remark);
                return;
            }
        };
        for identity in identities {
            let (key, certificate, comment) = match identity {
                AgentIdentity::PublicKey { key, comment } => {
                    (key.key_data().clone(), None, comment)
                }
                AgentIdentity::Certificate {
                    certificate,
                    comment,
                } => (certificate.public_key().clone(), Some(certificate), comment),
            };
            self.agent_keys.push(Offer {
                origin: format!("{comment} in the agent"),
                key,
                certificate,
                signer: Signer::Agent(location.clone()),
            });
        }
    }

    /// Moves to the front the agent's key with this comment, or whose public half is at this path.
    fn prefer_in_agent(&mut self, identity: &str) {
        let path = self.settings.expand_home(identity);
        let texts = [".pub", ""].map(|suffix| self.read_beside(&path, suffix));
        let public = texts.iter().flatten().find_map(|text| parse_key(text));
        let origin = format!("{identity} in the agent");
        self.agent_keys.sort_by_key(|offer| {
            let is_that_key = public
                .as_ref()
                .is_some_and(|it| *it.key_data() == offer.key);
            !is_that_key && !offer.origin.ends_with(&origin)
        });
    }

    /// The text of the file whose name is that of `file` with `suffix` added.
    fn read_beside(&self, file: &Path, suffix: &str) -> Option<String> {
        let mut name = file.as_os_str().to_owned();
        name.push(suffix);
        std::fs::read_to_string(self.settings.locate(name.as_ref())).ok()
    }

    fn read_certificates(&mut self, text: Option<&str>, files: &[PathBuf]) -> Result<(), SshError> {
        if let Some(text) = text {
            let Ok(certificate) = Certificate::from_openssh(text.trim()) else {
                let detail = "The certificate is not an OpenSSH certificate. Give the text of \
                              the key's -cert.pub file.";
                return Err(SshError::new(Cause::Settings, detail));
            };
            self.certificates.push(certificate);
        }
        for file in files {
            self.read_certificate(file, "");
        }
        Ok(())
    }

    fn read_certificate(&mut self, file: &Path, suffix: &str) {
        if let Some(text) = self.read_beside(file, suffix)
            && let Ok(certificate) = Certificate::from_openssh(text.trim())
        {
            self.certificates.push(certificate);
        }
    }

    /// Adds the key with each of its certificates, and then the key alone.
    fn add(&mut self, offer: Offer) {
        for certificate in &self.certificates {
            if *certificate.public_key() == offer.key {
                self.found.add(Offer {
                    certificate: Some(certificate.clone()),
                    ..offer.clone()
                });
            }
        }
        self.found.add(offer);
    }

    async fn add_file(&mut self, file: &Path, choice: KeyChoice) {
        let origin = file.display().to_string();
        match std::fs::read(self.settings.locate(file)) {
            Ok(bytes) => {
                self.read_certificate(file, "-cert.pub");
                let text = String::from_utf8_lossy(&bytes);
                let public = self.read_beside(file, ".pub");
                self.add_text(&origin, &text, public.as_deref(), choice)
                    .await;
            }
            Err(error) if error.kind() == ErrorKind::NotFound && choice == KeyChoice::Default => {}
            Err(error) => {
                self.has_unusable_key |= error.kind() != ErrorKind::NotFound;
                let remark = format!(" Reading {origin} failed: {error}.");
                self.found.remarks.push(remark);
            }
        }
    }

    /// If the key cannot be opened, or is only a public one, the agent's copy of it is offered.
    async fn add_text(
        &mut self,
        origin: &str,
        text: &str,
        public: Option<&str>,
        choice: KeyChoice,
    ) {
        let passphrase = self.settings.passphrase.as_deref();
        let problem = match self.keyring.decode(text, passphrase).await {
            Ok(key) => {
                self.add(Offer {
                    origin: origin.into(),
                    key: key.public_key().key_data().clone(),
                    certificate: None,
                    signer: Signer::Key(key),
                });
                return;
            }
            Err(problem) => problem,
        };
        // OpenSSH's format keeps the public half of an encrypted key in clear.
        let public = match PrivateKey::from_openssh(text) {
            Ok(encrypted) => Some(encrypted.public_key().clone()),
            Err(_) => parse_key(public.unwrap_or(text)),
        };
        let public = public.as_ref().map(|key| key.key_data());
        let mut copies = self.agent_keys.clone();
        copies.retain(|offer| Some(&offer.key) == public);
        if copies.is_empty() {
            self.has_unusable_key |= choice == KeyChoice::Named;
            let remark = format!(" Not used: {origin} {problem}.");
            self.found.remarks.push(remark);
        }
        for offer in copies {
            self.add(offer);
        }
    }
}
