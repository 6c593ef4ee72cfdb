//! Finds AWS credentials. The instance metadata service is used only when it is asked for.

use groundplan_core::{Code, Diagnostic, Redactor, Result};
use object_store::aws::{AmazonS3Builder, AmazonS3ConfigKey as Key};

use object_store::ClientOptions;
use object_store::client::{HttpConnector, ReqwestConnector};

use super::process::CredentialProcess;
use super::profile::Profile;
use super::role::{AssumedRole, Role};
use super::settings::{S3Settings, parse_url};
use super::temporary;
use crate::backend::arguments::invalid;

const WEB_IDENTITY_BLOCK: &str = "assume_role_with_web_identity";

/// The entries of a profile that gets its credentials in a way that is not supported.
const INDIRECT_CREDENTIALS: [&str; 4] = [
    "sso_session",
    "sso_start_url",
    "login_session",
    "mfa_serial",
];
/// How many profiles may lead to one another through `source_profile`.
const LONGEST_CHAIN: usize = 8;

/// What one source calls the parts of an access key.
struct KeyNames {
    id: &'static str,
    secret: &'static str,
    token: &'static str,
}

const IN_ARGUMENTS: KeyNames = KeyNames {
    id: "access_key",
    secret: "secret_key",
    token: "token",
};
const IN_VARIABLES: KeyNames = KeyNames {
    id: "AWS_ACCESS_KEY_ID",
    secret: "AWS_SECRET_ACCESS_KEY",
    token: "AWS_SESSION_TOKEN",
};
const IN_PROFILE: KeyNames = KeyNames {
    id: "aws_access_key_id",
    secret: "aws_secret_access_key",
    token: "aws_session_token",
};

struct AccessKey<'a> {
    id: &'a str,
    secret: &'a str,
    token: Option<&'a str>,
}

impl<'a> AccessKey<'a> {
    /// The key in one source, if it has one. `get` looks a name up there.
    fn find(
        names: KeyNames,
        redactor: &Redactor,
        get: impl Fn(&str) -> Option<&'a str>,
    ) -> Result<Option<Self>> {
        let get = |name| get(name).map(str::trim);
        for name in [names.secret, names.token] {
            if let Some(secret) = get(name) {
                redactor.remember(secret);
            }
        }
        // The id and the token go into headers, which cannot hold such characters.
        for name in [names.id, names.secret, names.token] {
            if get(name).is_some_and(|text| text.contains(char::is_control)) {
                let detail = format!("{name} holds a line break or another control character.");
                return Err(invalid(detail).into());
            }
        }
        let token = get(names.token);
        match (get(names.id), get(names.secret)) {
            (Some(id), Some(secret)) => Ok(Some(Self { id, secret, token })),
            (None, None) => Ok(None),
            _ => {
                let detail = format!("{} and {} must be set together.", names.id, names.secret);
                Err(invalid(detail).into())
            }
        }
    }

    fn add_to(self, builder: AmazonS3Builder) -> AmazonS3Builder {
        let builder = builder
            .with_access_key_id(self.id)
            .with_secret_access_key(self.secret);
        match self.token {
            Some(token) => builder.with_token(token),
            None => builder,
        }
    }
}

/// How roles are assumed.
pub(super) struct Sts<'a> {
    pub settings: &'a S3Settings<'a>,
    pub region: &'a str,
    pub options: &'a ClientOptions,
}

impl Sts<'_> {
    /// `builder` with the keys of `role` in place of its own.
    fn assume(&self, builder: AmazonS3Builder, role: Role) -> Result<AmazonS3Builder> {
        let unusable = |error| invalid(format!("The s3 backend cannot be set up: {error}."));
        let usual = format!("https://sts.{}.amazonaws.com", self.region);
        let endpoint = sts_endpoint(self.settings).or(self.settings.variable("AWS_ENDPOINT_URL"));
        let endpoint = parse_url("The STS endpoint", endpoint.unwrap_or(&usual))?;
        let options = self
            .options
            .clone()
            .with_allow_http(endpoint.scheme_str() == Some("http"));
        let assumed = AssumedRole {
            role,
            base: builder
                .clone()
                .build()
                .map_err(unusable)?
                .credentials()
                .clone(),
            client: ReqwestConnector::default()
                .connect(&options)
                .map_err(unusable)?,
            endpoint,
            region: self.region.to_owned(),
        };
        Ok(builder.with_credentials(temporary::provider(
            assumed,
            &self.settings.workspace.redactor,
        )))
    }
}

fn sts_endpoint<'a>(settings: &'a S3Settings) -> Option<&'a str> {
    let endpoints = settings.arguments.get("endpoints");
    let own = endpoints
        .and_then(|it| it.get("sts")?.as_str())
        .filter(|it| !it.is_empty());
    own.or(settings.get("sts_endpoint", &["AWS_ENDPOINT_URL_STS"]))
}

/// Gives `builder` its credentials: those that are found, or with those the block's role.
pub(super) fn add(
    builder: AmazonS3Builder,
    sts: &Sts,
    profile: &Profile,
) -> Result<AmazonS3Builder> {
    let builder = with_first_found(builder, sts, profile)?;
    match Role::of_arguments(sts.settings.arguments)? {
        Some(role) => sts.assume(builder, role),
        None => Ok(builder),
    }
}

/// Takes the first credentials that are found, in the order of AWS's own tools.
fn with_first_found(
    builder: AmazonS3Builder,
    sts: &Sts,
    profile: &Profile,
) -> Result<AmazonS3Builder> {
    let settings = sts.settings;
    let arguments = settings.arguments;
    let redactor = &settings.workspace.redactor;
    if let Some(key) = AccessKey::find(IN_ARGUMENTS, redactor, |name| arguments.text(name))? {
        return Ok(key.add_to(builder));
    }
    if arguments.get(WEB_IDENTITY_BLOCK).is_some() {
        let detail = "assume_role_with_web_identity needs role_arn and web_identity_token_file.";
        return with_web_identity(builder, settings)?.ok_or_else(|| invalid(detail).into());
    }
    // A profile that the block names wins over the environment.
    if arguments.text("profile").is_none() {
        let key = AccessKey::find(IN_VARIABLES, redactor, |name| settings.variable(name))?;
        let web_identity = with_web_identity(builder.clone(), settings)?;
        if let Some(key) = key {
            return Ok(key.add_to(builder));
        }
        if let Some(builder) = web_identity {
            return Ok(builder);
        }
    }
    with_profile(builder, sts, profile, 0)
}

/// `depth` counts the profiles that have led to this one.
fn with_profile(
    builder: AmazonS3Builder,
    sts: &Sts,
    profile: &Profile,
    depth: usize,
) -> Result<AmazonS3Builder> {
    let settings = sts.settings;
    let redactor = &settings.workspace.redactor;
    refuse_indirect_credentials(profile)?;
    let Some(role) = Role::of_profile(profile) else {
        return with_keys_of(builder, settings, profile);
    };
    let unusable =
        |problem: &str| invalid(format!("The AWS profile {:?} {problem}.", profile.name));
    let base = match (
        profile.get("source_profile"),
        profile.get("credential_source"),
    ) {
        (Some(name), _) if name == profile.name => with_keys_of(builder, settings, profile)?,
        (Some(_), _) if depth == LONGEST_CHAIN => {
            return Err(unusable("is in a circle of source profiles").into());
        }
        (Some(name), _) => with_profile(
            builder,
            sts,
            &Profile::named(Some(name), settings)?,
            depth + 1,
        )?,
        (None, Some("Environment")) => {
            let key = AccessKey::find(IN_VARIABLES, redactor, |name| settings.variable(name))?;
            key.ok_or_else(|| unusable("takes its keys from the environment, which has none"))?
                .add_to(builder)
        }
        (None, Some(_)) => with_role_of_machine(builder, settings)?,
        (None, None) => {
            return Err(unusable("has a role, and no source_profile or credential_source").into());
        }
    };
    sts.assume(base, role)
}

fn with_keys_of(
    builder: AmazonS3Builder,
    settings: &S3Settings,
    profile: &Profile,
) -> Result<AmazonS3Builder> {
    let workspace = settings.workspace;
    if let Some(key) = AccessKey::find(IN_PROFILE, &workspace.redactor, |name| profile.get(name))? {
        return Ok(key.add_to(builder));
    }
    let Some(command) = profile.get("credential_process") else {
        return with_role_of_machine(builder, settings);
    };
    let process = CredentialProcess {
        command: command.to_owned(),
        workspace: workspace.clone(),
    };
    Ok(builder.with_credentials(temporary::provider(process, &workspace.redactor)))
}

/// Going on to the next source would act as another identity than the one that the profile means.
fn refuse_indirect_credentials(profile: &Profile) -> Result<()> {
    for key in INDIRECT_CREDENTIALS {
        if profile.get(key).is_some() {
            let detail = format!(
                "The AWS profile {:?} uses {key}, which the s3 backend does not support. Put its \
                 keys in the environment with `aws configure export-credentials --format env`.",
                profile.name
            );
            return Err(invalid(detail).into());
        }
    }
    Ok(())
}

/// `None` unless both a role and a token file are set.
fn with_web_identity(
    builder: AmazonS3Builder,
    settings: &S3Settings,
) -> Result<Option<AmazonS3Builder>> {
    let block = settings.arguments.nested(WEB_IDENTITY_BLOCK);
    let get = |argument, variable| block.text(argument).or(settings.variable(variable));
    let role = get("role_arn", "AWS_ROLE_ARN");
    let token_file = get("web_identity_token_file", "AWS_WEB_IDENTITY_TOKEN_FILE");
    let Some((role, token_file)) = role.zip(token_file) else {
        return Ok(None);
    };
    let token_file = settings.workspace.path(token_file);
    let session_name = get("session_name", "AWS_ROLE_SESSION_NAME").unwrap_or("groundplan");
    let mut builder = builder
        .with_config(Key::RoleArn, role)
        .with_config(Key::WebIdentityTokenFile, token_file.to_string_lossy())
        .with_config(Key::RoleSessionName, session_name);

    if let Some(text) = sts_endpoint(settings) {
        let url = parse_url("The STS endpoint", text)?;
        builder = builder.with_config(Key::StsEndpoint, url.to_string());
    }
    Ok(Some(builder))
}

/// Uses the role of the container or of the EC2 instance that this runs in.
fn with_role_of_machine(
    builder: AmazonS3Builder,
    settings: &S3Settings,
) -> Result<AmazonS3Builder> {
    if let Some(path) = settings.variable("AWS_CONTAINER_CREDENTIALS_RELATIVE_URI") {
        return Ok(builder.with_config(Key::ContainerCredentialsRelativeUri, path));
    }
    if let Some(url) = settings.variable("AWS_CONTAINER_CREDENTIALS_FULL_URI")
        && let Some(file) = settings.variable("AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE")
    {
        let file = settings.workspace.path(file);
        return Ok(builder
            .with_config(Key::ContainerCredentialsFullUri, url)
            .with_config(Key::ContainerAuthorizationTokenFile, file.to_string_lossy()));
    }
    let endpoint = settings.get(
        "ec2_metadata_service_endpoint",
        &["AWS_EC2_METADATA_SERVICE_ENDPOINT"],
    );
    match (settings.arguments.flag("skip_metadata_api_check"), endpoint) {
        (None | Some(false), Some(url)) => {
            let url = parse_url("The metadata endpoint", url)?.to_string();
            Ok(builder.with_metadata_endpoint(url.trim_end_matches('/')))
        }
        // With no other credentials, the library asks the metadata service at its usual address.
        (Some(false), None) => Ok(builder),
        _ => {
            let summary = "No credentials for the s3 backend";
            let detail = "Set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or name a profile. \
                          To use an EC2 instance's role, set skip_metadata_api_check = false.";
            Err(Diagnostic::error(Code::AccessDenied, summary, detail).into())
        }
    }
}
