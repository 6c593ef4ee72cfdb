//! The provider registry protocol.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use groundplan_core::{SourceAddress, Version};
use serde::Deserialize;
use tokio::sync::{Mutex, OnceCell};

use super::{Listing, Location, Offer, Release, Trust, signature};
use crate::cli_config::Services;
use crate::web::{Link, Web};
use crate::{Attempt, hash, services};

/// The registries of all hosts.
pub struct Registries {
    /// The URLs that `host` blocks give.
    configured: Services,
    /// The default registry, too, must have a key for each plugin.
    needs_signatures: bool,
    /// Each host is asked once, even if it fails.
    discovered: Mutex<HashMap<String, Arc<OnceCell<Attempt<Link>>>>>,
}

// Registries that are written in Go give null for an empty list.

#[derive(Deserialize)]
struct Versions {
    versions: Option<Vec<Published>>,
    warnings: Option<Vec<String>>,
}

#[derive(Deserialize)]
struct Published {
    version: String,
    protocols: Option<Vec<String>>,
}

#[derive(Deserialize)]
struct Download {
    os: String,
    arch: String,
    filename: String,
    download_url: String,
    shasum: String,
    shasums_url: String,
    shasums_signature_url: Option<String>,
    signing_keys: Option<SigningKeys>,
}

#[derive(Deserialize)]
struct SigningKeys {
    gpg_public_keys: Option<Vec<Key>>,
}

#[derive(Deserialize)]
struct Key {
    ascii_armor: String,
}

impl Registries {
    pub fn new(configured: Services, needs_signatures: bool) -> Self {
        Self {
            configured,
            needs_signatures,
            discovered: Mutex::default(),
        }
    }

    pub(super) async fn list(&self, source: &SourceAddress, web: &Web) -> Attempt<Listing> {
        let link = self.link(source, "versions", web).await?;
        let Some((found, _)) = web.json::<Versions>(&link).await? else {
            return Ok(Listing::default());
        };
        let published = found.versions.unwrap_or_default();
        let usable = published.iter().filter(|each| each.can_run());
        Ok(Listing {
            versions: usable
                .filter_map(|each| Version::parse(&each.version))
                .collect(),
            warnings: found.warnings.unwrap_or_default(),
        })
    }

    pub(super) async fn offer(&self, release: &Release, web: &Web) -> Attempt<Option<Offer>> {
        let platform = &release.platform;
        let path = format!(
            "{}/download/{}/{}",
            release.version, platform.os, platform.arch
        );
        let link = self.link(&release.source, &path, web).await?;
        let Some((download, link)) = web.json::<Download>(&link).await? else {
            return Ok(None);
        };
        if download.os != platform.os || download.arch != platform.arch {
            return Err(format!("{link} describes a package for another platform."));
        }
        let checksums = web.bytes(&link.join(&download.shasums_url)?).await?;
        let trust = self
            .verify(&release.source, &download, &checksums, &link, web)
            .await?;

        let checksums = String::from_utf8_lossy(&checksums);
        let by_file = parse_checksums(&checksums);
        let hash = hash::of_archive(&download.shasum);
        if by_file.get(download.filename.as_str()) != Some(&hash) {
            return Err(format!(
                "The checksum that the registry gives for {:?} is not the one in the release's \
                 list of checksums.",
                download.filename
            ));
        }
        Ok(Some(Offer {
            location: Location::Remote(link.join(&download.download_url)?),
            hashes: BTreeSet::from([hash]),
            vouched: by_file.into_values().collect(),
            trust,
        }))
    }

    async fn verify(
        &self,
        source: &SourceAddress,
        download: &Download,
        checksums: &[u8],
        link: &Link,
        web: &Web,
    ) -> Attempt<Trust> {
        let keys = download.signing_keys.iter();
        let keys = keys.flat_map(|keys| keys.gpg_public_keys.iter().flatten());
        let keys: Vec<&str> = keys.map(|key| key.ascii_armor.as_str()).collect();
        // OpenTofu's registry lists plugins whose authors have given it no key.
        let may_lack_keys = source.host() == SourceAddress::DEFAULT_HOST && !self.needs_signatures;
        if keys.is_empty() && may_lack_keys {
            return Ok(Trust::Unsigned);
        }
        let url = download.shasums_signature_url.as_deref();
        let Some(url) = url.filter(|_| !keys.is_empty()) else {
            return Err("The registry gives no key or no signature to check it with.".to_owned());
        };
        let signature = web.bytes(&link.join(url)?).await?;
        signature::signer(checksums, &signature, &keys).map(Trust::Signed)
    }

    /// The URL of `path` under a plugin in its registry.
    async fn link(&self, source: &SourceAddress, path: &str, web: &Web) -> Attempt<Link> {
        let host = source.host();
        let mut discovered = self.discovered.lock().await;
        let cell = discovered.entry(host.to_owned()).or_default().clone();
        drop(discovered);
        let base = cell
            .get_or_init(|| services::registry(host, "providers", &self.configured, web))
            .await
            .clone()?;
        base.join(&format!("{}/{}/{path}", source.namespace(), source.name()))
    }
}

impl Published {
    /// Whether it speaks protocol 5 or 6, as far as the registry knows.
    fn can_run(&self) -> bool {
        let protocols = self.protocols.as_deref().unwrap_or_default();
        let is_spoken = |protocol: &String| matches!(protocol.split('.').next(), Some("5" | "6"));
        protocols.is_empty() || protocols.iter().any(is_spoken)
    }
}

/// The `zh:` hash of each file in the output of `sha256sum`.
fn parse_checksums(text: &str) -> BTreeMap<&str, String> {
    let mut by_file = BTreeMap::new();
    for line in text.lines() {
        let mut words = line.split_whitespace();
        if let Some((sum, file)) = words.next().zip(words.next())
            && sum.len() == 64
            && sum.bytes().all(|byte| byte.is_ascii_hexdigit())
        {
            by_file.insert(file.trim_start_matches('*'), hash::of_archive(sum));
        }
    }
    by_file
}
