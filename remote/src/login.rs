//! Finds the keys to log in with, and offers them.

use std::collections::HashMap;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use russh::client::{Handle, Handler};
use russh::keys::agent::AgentIdentity;
use russh::keys::agent::client::AgentClient;
use russh::keys::ssh_key::public::KeyData;
use russh::keys::{Certificate, HashAlg, PrivateKey, PrivateKeyWithHashAlg, decode_secret_key};
use tokio::sync::Mutex;

use crate::route::Hop;
use crate::trust::parse_key;
use crate::{Cause, Failure, Settings};

/// Decoded keys by their text and passphrase. Decrypting one is slow on purpose.
#[derive(Default)]
pub(crate) struct Keyring(Mutex<HashMap<(String, Option<String>), Decoded>>);

type Decoded = Result<Arc<PrivateKey>, String>;

impl Keyring {
    async fn decode(&self, text: &str, passphrase: Option<&str>) -> Decoded {
        let lines: Vec<&str> = text.trim_start_matches('\u{feff}').lines().map(str::trim).collect();
        let source = (lines.join("\n"), passphrase.map(str::to_owned));
        let mut keys = self.0.lock().await;
        if let Some(decoded) = keys.get(&source) {
            return decoded.clone();
        }
        let (text, passphrase) = source.clone();
        let decoding = move || match (decode_secret_key(&text, None), passphrase) {
            (Ok(key), _) => Ok(Arc::new(key)),
            (Err(russh::keys::Error::KeyIsEncrypted), None) => {
                Err("is encrypted: set GROUNDPLAN_SSH_PASSPHRASE, or add it to the agent".to_owned())
            }
            (Err(_), None) => Err("is not a private key that can be read without a passphrase".to_owned()),
            (Err(_), Some(passphrase)) => decode_secret_key(&text, Some(&passphrase))
                .map(Arc::new)
                .map_err(|_| "is not a private key that the passphrase opens".to_owned()),
        };
        let decoded =
            tokio::task::spawn_blocking(decoding).await.unwrap_or_else(|error| Err(error.to_string()));
        keys.entry(source).or_insert(decoded).clone()
    }
}

#[derive(Clone)]
enum Signer {
    Key(Arc<PrivateKey>),
    Agent(PathBuf),
}

#[derive(Clone)]
struct Offer {
    origin: String,
    key: KeyData,
    certificate: Option<Certificate>,
    signer: Signer,
}

/// The keys for one hop. Those that were named come first, since a server allows only a few attempts.
#[derive(Default)]
pub(crate) struct Credentials {
    offers: Vec<Offer>,
    /// Why keys are not among the offers.
    remarks: Vec<String>,
    has_unusable_key: bool,
}

impl Credentials {
    pub async fn find(hop: &Hop, settings: &Settings, keyring: &Keyring) -> Result<Self, Failure> {
        let (login, mut found) = (&hop.login, Self::default());
        let agent = found.ask_agent(login.agent.as_deref()).await;
        let mut search = Search { found, agent, settings, keyring, certificates: Vec::new() };
        search.read_certificates(&login.certificates)?;
        if let Some(file) = &login.own_key {
            search.add_file(file, true).await;
        }
        if let Some(text) = &settings.private_key {
            search.add_text("the key in private_key or GROUNDPLAN_SSH_KEY", text, None, true).await;
        }
        for file in &login.named_keys {
            search.add_file(file, true).await;
        }
        if !login.identities_only {
            search.agent.clone().into_iter().for_each(|offer| search.add(offer));
        }
        for file in &login.usual_keys {
            search.add_file(file, false).await;
        }
        let found = search.found;
        if found.offers.is_empty() {
            let detail = format!(
                "There is no key to log in to {hop} with.{} Set private_key_file or GROUNDPLAN_SSH_KEY, or start an agent.",
                found.remarks.concat()
            );
            return Err(Failure::new(
                if found.has_unusable_key { Cause::Settings } else { Cause::NoKey },
                detail,
            ));
        }
        Ok(found)
    }

    async fn ask_agent(&mut self, socket: Option<&Path>) -> Vec<Offer> {
        let Some(socket) = socket else { return Vec::new() };
        let identities = async { AgentClient::connect_uds(socket).await?.request_identities().await }.await;
        let identities = identities.unwrap_or_else(|error| {
            self.remarks.push(format!(" The agent at {} does not answer: {error}.", socket.display()));
            Vec::new()
        });
        let offers = identities.into_iter().map(|identity| {
            let (key, certificate, comment) = match identity {
                AgentIdentity::PublicKey { key, comment } => (key.key_data().clone(), None, comment),
                AgentIdentity::Certificate { certificate, comment } => {
                    (certificate.public_key().clone(), Some(certificate), comment)
                }
            };
            Offer {
                origin: format!("{comment} in the agent"),
                key,
                certificate,
                signer: Signer::Agent(socket.into()),
            }
        });
        offers.collect()
    }

    pub async fn log_in<H: Handler>(&self, handle: &mut Handle<H>, hop: &Hop) -> Result<(), Failure> {
        let mut tried = Vec::new();
        for offer in &self.offers {
            if handle.is_closed() {
                break;
            }
            tried.push(offer.origin.as_str());
            for hash in hashes(handle, &offer.key).await {
                if offer.present(handle, &hop.login.user, hash).await {
                    return Ok(());
                }
            }
        }
        tried.dedup();
        let advice = if handle.is_closed() {
            "It then closed the connection, as a server does after too many keys: name the right one in private_key_file."
        } else {
            "Check the user, and that its authorized_keys holds one of them."
        };
        let detail = format!(
            "The keys that were offered to {hop} were refused: {}.{} {advice}",
            tried.join(", "),
            self.remarks.concat()
        );
        Err(Failure::new(Cause::Denied, detail))
    }
}

/// A server may advertise an RSA hash that it is configured to refuse, so the other one follows.
async fn hashes<H: Handler>(handle: &Handle<H>, key: &KeyData) -> Vec<Option<HashAlg>> {
    if !key.is_rsa() {
        return vec![None];
    }
    match handle.best_supported_rsa_hash().await {
        Ok(Some(Some(HashAlg::Sha256))) => vec![Some(HashAlg::Sha256)],
        _ => vec![Some(HashAlg::Sha512), Some(HashAlg::Sha256)],
    }
}

impl Offer {
    async fn present<H: Handler>(&self, handle: &mut Handle<H>, user: &str, hash: Option<HashAlg>) -> bool {
        let answer = match (&self.signer, self.certificate.clone()) {
            (Signer::Key(key), certificate) => {
                let key = PrivateKeyWithHashAlg::new(key.clone(), hash);
                match certificate {
                    Some(certificate) => handle.authenticate_openssh_cert(user, key, certificate).await.ok(),
                    None => handle.authenticate_publickey(user, key).await.ok(),
                }
            }
            (Signer::Agent(socket), certificate) => {
                let Ok(mut agent) = AgentClient::connect_uds(socket).await else { return false };
                match certificate {
                    Some(it) => handle.authenticate_certificate_with(user, it, hash, &mut agent).await.ok(),
                    None => handle
                        .authenticate_publickey_with(user, self.key.clone().into(), hash, &mut agent)
                        .await
                        .ok(),
                }
            }
        };
        answer.is_some_and(|answer| answer.success())
    }
}

struct Search<'a> {
    found: Credentials,
    agent: Vec<Offer>,
    certificates: Vec<Certificate>,
    settings: &'a Settings,
    keyring: &'a Keyring,
}

fn read_beside(file: &Path, suffix: &str) -> Option<String> {
    let mut name = file.as_os_str().to_owned();
    name.push(suffix);
    std::fs::read_to_string(name).ok()
}

impl Search<'_> {
    fn read_certificates(&mut self, files: &[PathBuf]) -> Result<(), Failure> {
        if let Some(text) = &self.settings.certificate {
            let wrong =
                "The certificate is not an OpenSSH certificate. Give the text of the key's -cert.pub file.";
            let certificate = Certificate::from_openssh(text.trim());
            self.certificates.push(certificate.map_err(|_| Failure::new(Cause::Settings, wrong))?);
        }
        files.iter().for_each(|file| self.read_certificate(file, ""));
        Ok(())
    }

    fn read_certificate(&mut self, file: &Path, suffix: &str) {
        self.certificates
            .extend(read_beside(file, suffix).and_then(|text| Certificate::from_openssh(text.trim()).ok()));
    }

    /// Adds the key's certificates, and then the key.
    fn add(&mut self, offer: Offer) {
        let certificates = self.certificates.iter().filter(|it| *it.public_key() == offer.key);
        let certified = certificates.map(|it| Offer { certificate: Some(it.clone()), ..offer.clone() });
        for offer in certified.chain([offer.clone()]) {
            if !self.found.offers.iter().any(|it| it.key == offer.key && it.certificate == offer.certificate)
            {
                self.found.offers.push(offer);
            }
        }
    }

    async fn add_file(&mut self, file: &Path, is_named: bool) {
        match std::fs::read(file) {
            Ok(bytes) => {
                self.read_certificate(file, "-cert.pub");
                let (origin, public) = (file.display().to_string(), read_beside(file, ".pub"));
                self.add_text(&origin, &String::from_utf8_lossy(&bytes), public.as_deref(), is_named).await;
            }
            Err(error) if error.kind() == ErrorKind::NotFound && !is_named => {}
            Err(error) => {
                self.found.has_unusable_key |= error.kind() != ErrorKind::NotFound;
                self.found.remarks.push(format!(" Reading {} failed: {error}.", file.display()));
            }
        }
    }

    /// A key that cannot be opened, or only a public one, still picks out its twin in the agent.
    async fn add_text(&mut self, origin: &str, text: &str, public: Option<&str>, is_named: bool) {
        let problem = match self.keyring.decode(text, self.settings.passphrase.as_deref()).await {
            Ok(key) => {
                let public = key.public_key().key_data().clone();
                return self.add(Offer {
                    origin: origin.into(),
                    key: public,
                    certificate: None,
                    signer: Signer::Key(key),
                });
            }
            Err(problem) => problem,
        };
        let in_clear = PrivateKey::from_openssh(text).ok().map(|key| key.public_key().clone());
        let public = in_clear.or_else(|| parse_key(public.unwrap_or(text)));
        let twins =
            self.agent.iter().filter(|offer| public.as_ref().is_some_and(|it| *it.key_data() == offer.key));
        let twins: Vec<Offer> = twins.cloned().collect();
        if twins.is_empty() {
            self.found.has_unusable_key |= is_named;
            self.found.remarks.push(format!(" Not used: {origin} {problem}."));
        }
        twins.into_iter().for_each(|offer| self.add(offer));
    }
}
