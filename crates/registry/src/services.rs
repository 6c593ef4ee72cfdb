//! Finds out where a host has its registries, and how to log in to it.

use reqwest::Url;
use serde_json::Value as Json;

use crate::Attempt;
use crate::cli_config::Services;
use crate::web::{self, Link, Web};

/// What `host` says about the service `name`, and the document that its URLs are relative to.
///
/// A `host` block in the CLI configuration takes the place of asking.
pub async fn describe(
    host: &str,
    name: &str,
    configured: &Services,
    web: &Web,
) -> Attempt<Option<(Json, Link)>> {
    let url = Url::parse(&format!("https://{host}/.well-known/terraform.json"));
    let url = url.map_err(|error| format!("{host} is not a host: {error}."))?;
    let well_known = Link::of_host(host, url);
    if let Some(url) = configured.get(&(host.to_owned(), name.to_owned())) {
        return Ok(Some((url.as_str().into(), well_known)));
    }
    let found = web.json::<Json>(&well_known).await?;
    Ok(found.and_then(|(services, link)| Some((services.get(name)?.clone(), link))))
}

/// The URL of the host's registry of `what`, which is `providers` or `modules`.
pub async fn registry(host: &str, what: &str, configured: &Services, web: &Web) -> Attempt<Link> {
    let found = describe(host, &format!("{what}.v1"), configured, web).await?;
    let base = found.and_then(|(url, link)| Some(link.join(url.as_str()?)));
    let base = base.ok_or_else(|| format!("{host} is not a registry of {what}."))??;
    Ok(Link::of_host(host, web::as_base(base.url)))
}
