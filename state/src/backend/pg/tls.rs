//! `sslmode` and its companions, as libpq has them.

use std::sync::Arc;

use groundplan_core::{Diagnostic, Result};
use groundplan_io::Workspace;
use rustls::client::WebPkiServerVerifier;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use rustls::{
    CertificateError, ClientConfig, DigitallySignedStruct, Error, RootCertStore, SignatureScheme,
};
use tokio_postgres::config::SslMode;

use crate::backend::arguments::invalid;

#[derive(Default)]
pub(super) struct TlsSettings {
    pub mode: Option<String>,
    pub authorities: Option<String>,
    certificate: Option<String>,
    key: Option<String>,
}

impl TlsSettings {
    /// Sets the setting `name`, unless it has a value.
    pub fn set(&mut self, name: &str, value: &str) {
        let setting = match name {
            "sslmode" => &mut self.mode,
            "sslrootcert" => &mut self.authorities,
            "sslcert" => &mut self.certificate,
            _ => &mut self.key,
        };
        setting.get_or_insert_with(|| value.to_owned());
    }

    pub fn fill_in(&mut self, workspace: &Workspace) {
        for name in ["sslmode", "sslrootcert", "sslcert", "sslkey"] {
            if let Some(value) = workspace
                .environment
                .get(&format!("PG{}", name.to_uppercase()))
            {
                self.set(name, value);
            }
        }
    }

    /// As in Terraform, TLS is required unless the settings say otherwise.
    pub fn mode(&self, is_local_socket: bool) -> Result<SslMode> {
        Ok(match self.mode.as_deref() {
            _ if is_local_socket => SslMode::Disable,
            Some("disable") => SslMode::Disable,
            Some("allow" | "prefer") => SslMode::Prefer,
            None | Some("require" | "verify-ca" | "verify-full") => SslMode::Require,
            Some(_) => {
                let detail =
                    "sslmode must be disable, allow, prefer, require, verify-ca or verify-full.";
                return Err(invalid(detail).into());
            }
        })
    }

    pub fn client_config(&self, workspace: &Workspace) -> Result<ClientConfig> {
        let provider = rustls::crypto::CryptoProvider::get_default().cloned();
        let provider =
            provider.ok_or_else(|| invalid("This program has set up no cryptography."))?;
        let builder = ClientConfig::builder_with_provider(provider.clone())
            .with_safe_default_protocol_versions();
        let builder = builder.map_err(|error| unusable("The cryptography", error))?;
        let mode = self.mode.as_deref().unwrap_or_default();
        let chain: Option<Arc<dyn ServerCertVerifier>> = match self.authorities.as_deref() {
            Some(path) if path != "system" => {
                let mut roots = RootCertStore::empty();
                roots.add_parsable_certificates(certificates(path, workspace)?);
                let verifier =
                    WebPkiServerVerifier::builder_with_provider(Arc::new(roots), provider.clone())
                        .build();
                Some(verifier.map_err(|error| unusable(path, error))?)
            }
            None if !mode.starts_with("verify") => None,
            _ => {
                let verifier = rustls_platform_verifier::Verifier::new(provider.clone());
                Some(Arc::new(verifier.map_err(|error| {
                    unusable("The system's authorities", error)
                })?))
            }
        };
        let verifier = Verifier {
            chain,
            checks_name: mode == "verify-full" || self.authorities.as_deref() == Some("system"),
            provider,
        };
        let builder = builder
            .dangerous()
            .with_custom_certificate_verifier(Arc::new(verifier));
        let Some((certificate, key)) = self.certificate.as_ref().zip(self.key.as_ref()) else {
            return Ok(builder.with_no_client_auth());
        };
        let private = PrivateKeyDer::from_pem_file(workspace.path_with_home(key));
        let private =
            private.map_err(|_| unusable(key, "it holds no private key that can be read"))?;
        let config = builder.with_client_auth_cert(certificates(certificate, workspace)?, private);
        Ok(config.map_err(|error| unusable(certificate, error))?)
    }
}

fn certificates(
    path: &str,
    workspace: &Workspace,
) -> Result<Vec<CertificateDer<'static>>, Diagnostic> {
    let found = CertificateDer::pem_file_iter(workspace.path_with_home(path));
    found
        .and_then(Iterator::collect)
        .map_err(|error| unusable(path, error))
}

fn unusable(what: &str, error: impl std::fmt::Display) -> Diagnostic {
    invalid(format!("{what} cannot be used for TLS: {error}."))
}

/// Checks as much of the server's certificate as the mode asks for.
#[derive(Debug)]
struct Verifier {
    /// Without this, the connection is encrypted and any certificate will do.
    chain: Option<Arc<dyn ServerCertVerifier>>,
    checks_name: bool,
    provider: Arc<rustls::crypto::CryptoProvider>,
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        own: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        let Some(chain) = &self.chain else {
            return Ok(ServerCertVerified::assertion());
        };
        match chain.verify_server_cert(own, intermediates, name, ocsp, now) {
            // The name is checked last, so the chain is sound.
            Err(Error::InvalidCertificate(
                CertificateError::NotValidForName | CertificateError::NotValidForNameContext { .. },
            )) if !self.checks_name => Ok(ServerCertVerified::assertion()),
            verdict => verdict,
        }
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        let algorithms = &self.provider.signature_verification_algorithms;
        rustls::crypto::verify_tls12_signature(message, certificate, signature, algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        let algorithms = &self.provider.signature_verification_algorithms;
        rustls::crypto::verify_tls13_signature(message, certificate, signature, algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.provider
            .signature_verification_algorithms
            .supported_schemes()
    }
}
