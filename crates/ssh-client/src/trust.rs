//! Whether a server's key is the right one.

use std::io::ErrorKind;

use groundplan_io::Clock;
use russh::Preferred;
use russh::keys::ssh_key::public::KeyData;
use russh::keys::{Algorithm, Certificate, HashAlg, PublicKey, PublicKeyOrCertificate};

use crate::hop::Hop;
use crate::known_hosts::KnownKeys;
use crate::public_key::parse_key;
use crate::{Cause, Settings, SshError};

pub(crate) const PIN_MISMATCH: &str = "That is not the key that was pinned in state when the \
                                       machine was first used. If the key was changed on purpose, \
                                       give the new one as the host's host_key; otherwise replace \
                                       the machine.";

/// What says which key is the right one.
#[derive(PartialEq)]
enum Basis {
    /// The host's `host_key`.
    HostKey,
    /// The key that the machine showed when it was first used.
    Pin,
    /// Nothing does yet: this configuration made the machine, and any key is accepted once. A
    /// direct connection remembers no key, so for it every use is the first.
    FirstUse,
    KnownHosts,
}

/// The keys that are accepted for one hop.
pub(crate) struct Trust {
    hop: Hop,
    basis: Basis,
    known: KnownKeys,
    clock: Clock,
}

impl Trust {
    pub fn of(hop: &Hop, pin: Option<&str>, settings: &Settings) -> Result<Self, SshError> {
        let login = &hop.login;
        let mut known = read_known_hosts(hop, settings)?;
        let (basis, key) = match (login.host_key.as_deref(), pin) {
            (Some(key), _) => (Basis::HostKey, Some(key)),
            (None, Some(key)) => (Basis::Pin, Some(key)),
            (None, None) if login.machine.is_some() || login.own.is_some() => {
                (Basis::FirstUse, None)
            }
            (None, None) => (Basis::KnownHosts, None),
        };
        if basis != Basis::KnownHosts {
            // The files may be about a machine that had this address before, so only their
            // revocations count.
            known.keys = Vec::from_iter(key.and_then(parse_key));
            known.authorities = match login.own {
                Some(_) => known.keys.clone(),
                None => Vec::new(),
            };
        }
        Ok(Self {
            hop: hop.clone(),
            basis,
            known,
            clock: settings.workspace.clock.clone(),
        })
    }

    /// The algorithms to ask the server for. Those of known keys come first, because a server with
    /// several keys might otherwise show one that we do not know.
    pub fn preferences(&self) -> Preferred {
        let is_known = |algorithm: &Algorithm| {
            let mut kinds = self.known.keys.iter().map(PublicKey::algorithm);
            kinds.any(|kind| kind == *algorithm || (kind.is_rsa() && algorithm.clone().is_rsa()))
        };
        let is_sound = |algorithm: &Algorithm| {
            matches!(
                algorithm,
                Algorithm::Ed25519 | Algorithm::Ecdsa { .. } | Algorithm::Rsa { hash: Some(_) }
            )
        };
        let mut algorithms: Vec<Algorithm> = Preferred::DEFAULT
            .key
            .iter()
            .filter(|it| is_sound(it))
            .cloned()
            .collect();
        algorithms.sort_by_key(|algorithm| !is_known(algorithm));
        let certified = if self.known.authorities.is_empty() {
            Vec::new()
        } else {
            algorithms.clone()
        };
        Preferred {
            key: algorithms.into(),
            host_key_certificates: certified.into(),
            ..Preferred::DEFAULT
        }
    }

    /// Returns the key as one line, if it is trusted.
    pub fn verify(&self, offered: &PublicKeyOrCertificate) -> Result<String, SshError> {
        let (key, certificate) = match offered {
            PublicKeyOrCertificate::PublicKey { key, .. } => (key.key_data(), None),
            PublicKeyOrCertificate::Certificate(certificate) => {
                (certificate.public_key(), Some(certificate))
            }
        };
        let holds =
            |list: &[PublicKey], key: &KeyData| list.iter().any(|each| each.key_data() == key);
        let line = PublicKey::from(key.clone())
            .to_openssh()
            .unwrap_or_default();
        let signer = certificate.map(Certificate::signature_key);
        let is_revoked = |key: &KeyData| holds(&self.known.revoked, key);
        let problem = if is_revoked(key) || signer.is_some_and(is_revoked) {
            "It is revoked in known_hosts.".to_owned()
        } else if self.basis == Basis::FirstUse || holds(&self.known.keys, key) {
            return Ok(line);
        } else if let Some(certificate) = certificate
            && holds(&self.known.authorities, certificate.signature_key())
        {
            let Some(fault) = self.certificate_fault(certificate) else {
                return Ok(line);
            };
            format!("Its certificate {fault}.")
        } else {
            self.mismatch(&line)
        };
        let hop = &self.hop;
        let algorithm = key.algorithm();
        let fingerprint = key.fingerprint(HashAlg::Sha256);
        let detail = format!("The key of {hop} is {algorithm} {fingerprint}. {problem}");
        Err(SshError::new(Cause::HostKey, detail))
    }

    fn certificate_fault(&self, certificate: &Certificate) -> Option<String> {
        let now = u64::try_from(self.clock.now().as_second()).unwrap_or_default();
        let login = &self.hop.login;
        let name = login.host_key_alias.as_ref().unwrap_or(&login.address);
        if certificate.verify_signature().is_err() {
            Some("has a bad signature".into())
        } else if !certificate.cert_type().is_host() || !certificate.critical_options().is_empty() {
            Some("is not a plain host certificate".into())
        } else if !(certificate.valid_after()..certificate.valid_before()).contains(&now) {
            Some("has expired, or is not valid yet".into())
        } else if !certificate
            .valid_principals()
            .iter()
            .any(|principal| principal.eq_ignore_ascii_case(name))
        {
            Some(format!("is not for {name}"))
        } else {
            None
        }
    }

    fn mismatch(&self, line: &str) -> String {
        let changed = "Either the machine was reinstalled, or another one answers in its place.";
        let files: Vec<_> = self
            .hop
            .login
            .known_hosts
            .iter()
            .map(|file| file.display().to_string())
            .collect();
        let files = files.join(" or ");
        let name = known_name(&self.hop);
        match self.basis {
            Basis::HostKey => format!("That is not its host_key. {changed}"),
            Basis::Pin | Basis::FirstUse => PIN_MISMATCH.to_owned(),
            Basis::KnownHosts if self.known.keys.is_empty() => format!(
                "The host is not in {files}. Compare the fingerprint with the machine's own, \
                 then set the host's host_key, or add this line to known_hosts:\n\
                 {name} {line}"
            ),
            Basis::KnownHosts => {
                format!("That is not the key that {files} holds for {name}. {changed}")
            }
        }
    }
}

fn read_known_hosts(hop: &Hop, settings: &Settings) -> Result<KnownKeys, SshError> {
    let mut known = KnownKeys::default();
    for file in &hop.login.known_hosts {
        match std::fs::read(settings.locate(file)) {
            Ok(bytes) => known.read(&String::from_utf8_lossy(&bytes), &known_name(hop)),
            Err(error) if error.kind() == ErrorKind::NotFound => {}
            Err(error) => {
                let detail = format!("Reading {} failed: {error}.", file.display());
                return Err(SshError::new(Cause::Settings, detail));
            }
        }
    }
    Ok(known)
}

/// The hop's name in `known_hosts`. It is its own address, and never that of a tunnel to it.
fn known_name(hop: &Hop) -> String {
    match (&hop.login.host_key_alias, hop.login.port) {
        (Some(alias), _) => alias.clone(),
        (None, 22) => hop.login.address.clone(),
        (None, port) => format!("[{}]:{port}", hop.login.address),
    }
}
