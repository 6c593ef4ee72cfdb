//! The module registry protocol.

use groundplan_config::RegistryModule;
use groundplan_core::{Constraints, Version};
use groundplan_io::json;
use serde::Deserialize;

use super::Referral;
use super::http::LOCATION_HEADER;
use crate::cli_config::Services;
use crate::web::{Link, Web};
use crate::{Attempt, services};

/// How many of a module's versions an error names.
const NAMED_VERSIONS: usize = 5;

// Registries that are written in Go give null for an empty list.
#[derive(Deserialize)]
struct Listing {
    modules: Option<Vec<Module>>,
}

#[derive(Deserialize)]
struct Module {
    versions: Option<Vec<Published>>,
}

#[derive(Deserialize)]
struct Published {
    version: String,
}

#[derive(Default, Deserialize)]
struct Download {
    location: Option<String>,
    use_registry_credentials: Option<bool>,
}

/// The version to take, which is `release` or else the newest that fits, and where its files are.
pub(super) async fn locate(
    module: &RegistryModule,
    release: Option<&str>,
    configured: &Services,
    web: &Web,
) -> Attempt<(String, Referral)> {
    let base = services::registry(&module.host, "modules", configured, web).await?;
    let base = base.join(&format!("{}/", module.path))?;
    let version = match release {
        Some(version) => version.to_owned(),
        None => newest(module, &base, web).await?,
    };
    let link = base.join(&format!("{version}/download"))?;
    let answer = web.document(&link).await?;
    let answer =
        answer.ok_or_else(|| format!("The registry has no download of version {version}."))?;
    // OpenTofu's registry answers with a document, and Terraform's with a header.
    let download: Download = json::parse(&answer.bytes).unwrap_or_default();
    let header = answer
        .headers
        .get(LOCATION_HEADER)
        .and_then(|it| it.to_str().ok());
    let location = download.location.or(header.map(str::to_owned));
    let referral = Referral {
        location: location.ok_or_else(|| format!("{link} does not say where the module is."))?,
        from: answer.link,
        shares_token: download.use_registry_credentials == Some(true),
    };
    Ok((version, referral))
}

async fn newest(module: &RegistryModule, base: &Link, web: &Web) -> Attempt<String> {
    let found = web.json::<Listing>(&base.join("versions")?).await?;
    let (listing, _) = found.ok_or("The registry has no such module.")?;
    let first = listing.modules.into_iter().flatten().next();
    let published = first.and_then(|it| it.versions).unwrap_or_default();
    let parse = |it: Published| {
        Some((
            Version::parse(it.version.trim_start_matches('v'))?,
            it.version,
        ))
    };
    let mut versions: Vec<(Version, String)> = published.into_iter().filter_map(parse).collect();
    versions.sort_by(|left, right| right.0.cmp(&left.0));
    let written = module.constraints.as_deref();
    let constraints = written.and_then(Constraints::parse).unwrap_or_default();
    if let Some((_, name)) = versions
        .iter()
        .find(|(version, _)| constraints.allow(version))
    {
        return Ok(name.clone());
    }
    let names: Vec<&str> = versions
        .iter()
        .take(NAMED_VERSIONS)
        .map(|(_, name)| &**name)
        .collect();
    Err(match written {
        _ if names.is_empty() => "The registry lists no version of it.".to_owned(),
        Some(written) => format!(
            "No version fits {written:?}. The newest are {}.",
            names.join(", ")
        ),
        None => format!(
            "It has only prereleases. Name one in version, such as {}.",
            names[0]
        ),
    })
}
