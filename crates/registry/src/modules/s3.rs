//! A module's archive in a bucket. Credentials are found as the s3 backend finds them.

use std::path::Path;

use groundplan_core::Value;
use groundplan_io::Workspace;
use percent_encoding::percent_decode_str;
use reqwest::Url;

use super::archive::Archive;
use super::details;
use crate::Attempt;
use crate::files::at;

pub(super) async fn fetch(url: &str, into: &Path, workspace: &Workspace) -> Attempt<()> {
    let mut url = Url::parse(url).map_err(|error| format!("It is not a URL: {error}."))?;
    let archive = Archive::take_from(&mut url)?;
    let archive =
        archive.ok_or("Name an archive in the bucket, such as a .zip or .tar.gz file.")?;
    let arguments = backend_arguments(&url)?.into_iter();
    let arguments = Value::object(arguments.map(|(name, text)| (name, text.into())));
    let object = groundplan_state::read_s3_object(&arguments, workspace).await;
    let bytes = object
        .map_err(details)?
        .ok_or("The bucket has no such object.")?;
    let download = into.with_extension("download");
    std::fs::write(&download, bytes).map_err(at(&download))?;
    archive.unpack(&download, into)
}

/// The arguments that an s3 backend would have for the same object.
fn backend_arguments(url: &Url) -> Attempt<Vec<(&'static str, String)>> {
    let path = percent_decode_str(url.path().trim_start_matches('/')).decode_utf8_lossy();
    let mut arguments = Vec::new();
    let mut bucket = None;
    // AWS's own hosts are `[BUCKET.]s3[-REGION|.REGION].amazonaws.com`.
    if let Some(host) = url
        .host_str()
        .and_then(|it| it.strip_suffix(".amazonaws.com"))
    {
        let host = format!(".{host}");
        let (name, region) = host.rsplit_once(".s3").ok_or("This is not a host of S3.")?;
        bucket = name.strip_prefix('.').map(str::to_owned);
        let region = region.get(1..).filter(|it| !it.is_empty());
        arguments.push(("region", region.unwrap_or("us-east-1").to_owned()));
    } else {
        arguments.push(("endpoint", url.origin().ascii_serialization()));
        arguments.push(("use_path_style", "true".to_owned()));
    }
    let (bucket, key) = match &bucket {
        Some(bucket) => (bucket.as_str(), &*path),
        None => path
            .split_once('/')
            .ok_or("Its path must be /BUCKET/KEY.")?,
    };
    arguments.extend([("bucket", bucket.to_owned()), ("key", key.to_owned())]);
    for (name, value) in url.query_pairs() {
        match &*name {
            "region" => arguments.push(("region", value.into_owned())),
            "aws_profile" => arguments.push(("profile", value.into_owned())),
            _ => {
                return Err(
                    "A bucket's URL takes only region, aws_profile, archive and checksum."
                        .to_owned(),
                );
            }
        }
    }
    Ok(arguments)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_every_form_of_host() {
        for (url, region, bucket) in [
            ("https://s3.amazonaws.com/b/a/m.zip", "us-east-1", "b"),
            (
                "https://s3-eu-west-1.amazonaws.com/b/a/m.zip",
                "eu-west-1",
                "b",
            ),
            (
                "https://b.c.s3.eu-west-1.amazonaws.com/a/m.zip",
                "eu-west-1",
                "b.c",
            ),
        ] {
            let arguments = backend_arguments(&Url::parse(url).unwrap()).unwrap();
            let values: Vec<&str> = arguments.iter().map(|(_, value)| &**value).collect();
            assert_eq!(values, [region, bucket, "a/m.zip"], "{url}");
        }
    }
}
