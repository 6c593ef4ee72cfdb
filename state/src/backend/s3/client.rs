//! Turns Terraform's arguments for S3 into a client.

use std::net::IpAddr;
use std::time::Duration;

use groundplan_core::Result;
use http::{HeaderMap, HeaderName, HeaderValue, Uri};
use object_store::aws::{AmazonS3Builder, AmazonS3ConfigKey};
use object_store::{Certificate, ClientOptions, RetryConfig};

use super::bucket::Bucket;
use super::credentials::{self, Sts};
use super::patience::Patience;
use super::profile::Profile;
use super::schema::UNSUPPORTED;
use super::settings::{S3Settings, parse_url};
use crate::backend::arguments::{Arguments, invalid};

/// Checks the settings and makes a client for the bucket. It sends no request.
pub(super) fn connect(settings: &S3Settings) -> Result<Bucket> {
    let arguments = settings.arguments;
    refuse_unsupported(arguments)?;
    let profile = Profile::load(settings)?;
    let endpoint = endpoint(settings, &profile)?;
    let region = settings.get("region", &["AWS_REGION", "AWS_DEFAULT_REGION"]);
    let region = match region.or(profile.get("region")) {
        Some(region) => region,
        // Requests are signed with a region, even for a store that has none.
        None if endpoint.is_some() => "us-east-1",
        None => {
            let detail = "The s3 backend needs a region. Set region or AWS_REGION.";
            return Err(invalid(detail).into());
        }
    };
    let bucket = arguments.text("bucket").unwrap_or_default();
    check_name("bucket", bucket)?;
    check_name("region", region)?;
    let max_retries = arguments.whole_number("max_retries", 0..=100)?.unwrap_or(5);

    let options = client_options(settings, endpoint.as_ref())?;
    let sts = Sts {
        settings,
        region,
        options: &options,
    };
    let builder = AmazonS3Builder::new()
        .with_bucket_name(bucket)
        .with_region(region)
        .with_client_options(options.clone())
        .with_retry(RetryConfig {
            max_retries: max_retries.into(),
            retry_timeout: Duration::from_secs(60),
            ..Default::default()
        });
    let builder = with_address(builder, arguments, bucket, endpoint.as_ref());
    let builder = with_encryption(builder, settings);
    let client = credentials::add(builder, &sts, &profile)?
        .build()
        .map_err(|error| invalid(format!("The s3 backend cannot be set up: {error}.")))?;
    Ok(Bucket {
        client,
        name: bucket.to_owned(),
        patience: Patience {
            waits: settings.workspace.waits.clone(),
            subject: format!("the state's bucket {bucket}"),
            request_timeout: arguments.request_timeout()?,
            max_retries,
        },
        endpoint: endpoint.map(|url| url.to_string().trim_end_matches('/').to_owned()),
    })
}

fn refuse_unsupported(arguments: &Arguments) -> Result<()> {
    for name in UNSUPPORTED {
        if arguments.get(name).is_some() {
            let detail = format!(
                "The s3 backend does not support {name}. Remove it, and check the account in \
                 the bucket's policy."
            );
            return Err(invalid(detail).into());
        }
    }
    Ok(())
}

/// The server, unless it is AWS's own.
fn endpoint(settings: &S3Settings, profile: &Profile) -> Result<Option<Uri>> {
    let endpoints = settings.arguments.nested("endpoints");
    let variables = ["AWS_ENDPOINT_URL_S3", "AWS_S3_ENDPOINT", "AWS_ENDPOINT_URL"];
    let text = endpoints
        .text("s3")
        .or(settings.get("endpoint", &variables))
        .or(profile.get("endpoint_url"));
    text.map(|text| parse_url("The S3 endpoint", text))
        .transpose()
}

/// Puts the bucket in the host name, unless the user asks for it in the path or it cannot go there.
fn with_address(
    builder: AmazonS3Builder,
    arguments: &Arguments,
    bucket: &str,
    endpoint: Option<&Uri>,
) -> AmazonS3Builder {
    let path_style = arguments.flag("use_path_style");
    let path_style = path_style.or(arguments.flag("force_path_style"));
    let is_dns_label = !bucket.contains(['.', '_']) && !bucket.contains(char::is_uppercase);
    let host = endpoint.and_then(Uri::host).unwrap_or_default();
    let is_ip_address = host.trim_matches(['[', ']']).parse::<IpAddr>().is_ok();
    let in_path = path_style == Some(true) || !is_dns_label || host == "localhost" || is_ip_address;

    let builder = builder.with_virtual_hosted_style_request(!in_path);
    match endpoint.map(Uri::to_string) {
        Some(url) if in_path => builder.with_endpoint(url),
        Some(url) => {
            let server = url.trim_end_matches('/');
            builder.with_endpoint(server.replacen("://", &format!("://{bucket}."), 1))
        }
        None => builder,
    }
}

/// Asks the store to encrypt the objects, which is apart from our own encryption.
fn with_encryption(builder: AmazonS3Builder, settings: &S3Settings) -> AmazonS3Builder {
    if let Some(key) = settings.get("sse_customer_key", &["AWS_SSE_CUSTOMER_KEY"]) {
        return builder.with_ssec_encryption(key);
    }
    if let Some(key) = settings.arguments.text("kms_key_id") {
        return builder.with_sse_kms_encryption(key);
    }
    // The library offers this setting only by its name.
    if settings.arguments.flag("encrypt") == Some(true)
        && let Ok(setting) = "aws_server_side_encryption".parse::<AmazonS3ConfigKey>()
    {
        return builder.with_config(setting, "AES256");
    }
    builder
}

fn client_options(settings: &S3Settings, endpoint: Option<&Uri>) -> Result<ClientOptions> {
    let arguments = settings.arguments;
    let is_http = endpoint.is_some_and(|url| url.scheme_str() == Some("http"));
    let mut options = ClientOptions::new()
        .with_allow_http(is_http)
        .with_allow_invalid_certificates(arguments.flag("insecure") == Some(true))
        .with_connect_timeout(Duration::from_secs(10))
        // `Patience` gives each request a limit that suits its size.
        .with_timeout_disabled();
    let https_proxy = arguments.text("https_proxy").filter(|_| !is_http);
    if let Some(proxy) = https_proxy.or(arguments.text("http_proxy")) {
        options = options.with_proxy_url(proxy);
    }
    if let Some(hosts) = arguments.text("no_proxy") {
        options = options.with_proxy_excludes(hosts);
    }
    if let Some(acl) = arguments.text("acl") {
        let acl = HeaderValue::from_str(acl)
            .map_err(|_| invalid("acl is not the name of a canned ACL."))?;
        let name = HeaderName::from_static("x-amz-acl");
        options = options.with_default_headers(HeaderMap::from_iter([(name, acl)]));
    }
    if let Some(path) = settings.get("custom_ca_bundle", &["AWS_CA_BUNDLE"]) {
        let unusable =
            |reason: String| invalid(format!("The CA bundle {path} cannot be used: {reason}."));
        let pem = std::fs::read(settings.workspace.path_with_home(path))
            .map_err(|error| unusable(error.to_string()))?;
        let certificates =
            Certificate::from_pem_bundle(&pem).map_err(|error| unusable(error.to_string()))?;
        for certificate in certificates {
            options = options.with_root_certificate(certificate);
        }
    }
    Ok(options)
}

/// Refuses a value that is not safe as part of a host name.
fn check_name(argument: &str, name: &str) -> Result<()> {
    let is_allowed = |it: char| it.is_ascii_alphanumeric() || "-._".contains(it);
    if name.chars().all(is_allowed) {
        return Ok(());
    }
    let detail = format!(
        "The {argument} {name:?} may hold only letters, digits, dots, dashes and underscores."
    );
    Err(invalid(detail).into())
}
