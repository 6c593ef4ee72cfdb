//! A module at an HTTP URL: an archive, or a page that says where the module is.

use std::path::Path;

use regex::Regex;
use reqwest::Url;

use super::Referral;
use super::archive::Archive;
use crate::Attempt;
use crate::web::{Link, Web};

pub(super) const LOCATION_HEADER: &str = "x-terraform-get";

/// Unpacks the archive at `url`, or says where to go on. `trusted` is a registry whose token the
/// same server may get.
pub(super) async fn fetch(
    url: &str,
    trusted: Option<&Link>,
    into: &Path,
    web: &Web,
) -> Attempt<Option<Referral>> {
    let mut url = Url::parse(url).map_err(|error| format!("It is not a URL: {error}."))?;
    let archive = Archive::take_from(&mut url)?;
    if archive.is_none() {
        url.query_pairs_mut().append_pair("terraform-get", "1");
    }
    let link = match trusted {
        Some(registry) => registry.join(url.as_str())?,
        None => Link::public(url),
    };
    let Some(archive) = archive else {
        return ask_for_location(&link, web).await.map(Some);
    };
    let download = into.with_extension("download");
    web.download(&link, &download, &|_, _| {}).await?;
    archive.unpack(&download, into)?;
    Ok(None)
}

async fn ask_for_location(link: &Link, web: &Web) -> Attempt<Referral> {
    let page = web.document(link).await?;
    let page = page.ok_or_else(|| format!("{link} answered 404 Not Found."))?;
    let header = page
        .headers
        .get(LOCATION_HEADER)
        .and_then(|it| it.to_str().ok());
    let location = header
        .map(str::to_owned)
        .or_else(|| meta_tag(&String::from_utf8_lossy(&page.bytes)));
    let location = location.ok_or_else(|| {
        format!(
            "{link} does not say where the module is. If it is an archive, add ?archive=zip or \
             ?archive=tar.gz to its address. If it is a repository, put git:: before it."
        )
    })?;
    Ok(Referral {
        location,
        from: page.link,
        shares_token: false,
    })
}

/// The content of `<meta name="terraform-get" content="…">`.
fn meta_tag(html: &str) -> Option<String> {
    let tag = Regex::new(r#"(?i)<meta\s[^>]*name=["']terraform-get["'][^>]*>"#).ok()?;
    let content = Regex::new(r#"(?i)content=["']([^"']*)"#).ok()?;
    let found = content.captures(tag.find(html)?.as_str())?;
    Some(found[1].replace("&amp;", "&"))
}
