//! Offers keys to a server until it takes one.

use std::path::PathBuf;
use std::sync::Arc;

use russh::client::{Handle, Handler, KeyboardInteractiveAuthResponse as Dialogue};
use russh::keys::agent::client::AgentClient;
use russh::keys::ssh_key::public::KeyData;
use russh::keys::{Certificate, HashAlg, PrivateKey, PrivateKeyWithHashAlg};

use crate::hop::Hop;
use crate::{Cause, SshError};

/// What holds the private half of a key.
#[derive(Clone)]
pub(crate) enum Signer {
    Key(Arc<PrivateKey>),
    Agent(PathBuf),
}

/// One way to log in: a key, with or without a certificate.
#[derive(Clone)]
pub(crate) struct Offer {
    /// Where the key was found, for messages.
    pub origin: String,
    pub key: KeyData,
    pub certificate: Option<Certificate>,
    pub signer: Signer,
}

/// The keys for one hop. Those that were named come first, since a server allows only a few
/// attempts.
#[derive(Default)]
pub(crate) struct Credentials {
    pub offers: Vec<Offer>,
    /// Why keys are not among the offers.
    pub remarks: Vec<String>,
}

impl Credentials {
    /// Adds an offer, unless it is there already.
    pub fn add(&mut self, offer: Offer) {
        let is_same = |it: &Offer| it.key == offer.key && it.certificate == offer.certificate;
        if !self.offers.iter().any(is_same) {
            self.offers.push(offer);
        }
    }

    pub async fn log_in<H: Handler>(
        &self,
        handle: &mut Handle<H>,
        hop: &Hop,
    ) -> Result<(), SshError> {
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
        if let Some(password) = hop.login.password() {
            if present_password(handle, &hop.login.user, password).await {
                return Ok(());
            }
            tried.push("the password");
            let detail = format!(
                "These were refused by {hop}: {}.{}",
                tried.join(", "),
                self.remarks.concat()
            );
            return Err(SshError::new(Cause::Denied, detail));
        }
        let advice = if handle.is_closed() {
            "It then closed the connection, as a server does after too many keys: name the right \
             one in private_key_file."
        } else {
            "Check the user, and that its authorized_keys holds one of them."
        };
        let detail = format!(
            "The keys that were offered to {hop} were refused: {}.{} {advice}",
            tried.join(", "),
            self.remarks.concat()
        );
        Err(SshError::new(Cause::Denied, detail))
    }
}

/// Many servers take a password only as the answer to a prompt.
async fn present_password<H: Handler>(handle: &mut Handle<H>, user: &str, password: &str) -> bool {
    const MOST_ROUNDS: usize = 5;
    let answer = handle.authenticate_password(user, password).await;
    if answer.is_ok_and(|answer| answer.success()) {
        return true;
    }
    let mut step = handle
        .authenticate_keyboard_interactive_start(user, None)
        .await;
    for _ in 0..MOST_ROUNDS {
        let Ok(Dialogue::InfoRequest { prompts, .. }) = &step else {
            break;
        };
        let answers = vec![password.to_owned(); prompts.len()];
        step = handle
            .authenticate_keyboard_interactive_respond(answers)
            .await;
    }
    matches!(step, Ok(Dialogue::Success))
}

/// The hashes to sign with. A server may advertise SHA-512 for RSA and still refuse it, so SHA-256
/// is tried next.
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
    /// Returns whether the server accepted it.
    async fn present<H: Handler>(
        &self,
        handle: &mut Handle<H>,
        user: &str,
        hash: Option<HashAlg>,
    ) -> bool {
        let answer = match (&self.signer, self.certificate.clone()) {
            (Signer::Key(key), certificate) => {
                let key = PrivateKeyWithHashAlg::new(key.clone(), hash);
                match certificate {
                    Some(certificate) => handle
                        .authenticate_openssh_cert(user, key, certificate)
                        .await
                        .ok(),
                    None => handle.authenticate_publickey(user, key).await.ok(),
                }
            }
            (Signer::Agent(socket), certificate) => {
                let Ok(mut agent) = AgentClient::connect_uds(socket).await else {
                    return false;
                };
                match certificate {
                    Some(it) => handle
                        .authenticate_certificate_with(user, it, hash, &mut agent)
                        .await
                        .ok(),
                    None => {
                        let key = self.key.clone().into();
                        handle
                            .authenticate_publickey_with(user, key, hash, &mut agent)
                            .await
                            .ok()
                    }
                }
            }
        };
        answer.is_some_and(|answer| answer.success())
    }
}
