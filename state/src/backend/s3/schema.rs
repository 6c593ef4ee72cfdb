//! What a `backend "s3"` block accepts: Terraform's arguments.

use groundplan_core::Type;
use groundplan_core::schema::{Attribute, BlockSchema, NestedBlock, Nesting};

use crate::backend::arguments::{lease_attribute, timeout_attribute};

/// These turn off checks that we do not make, or choose among kinds of lock where we have one.
const IGNORED_FLAGS: [&str; 5] = [
    "use_lockfile",
    "skip_credentials_validation",
    "skip_region_validation",
    "skip_requesting_account_id",
    "skip_s3_checksum",
];
/// These are about services that we do not use, or about a way of retrying.
const IGNORED_TEXTS: [&str; 4] = [
    "dynamodb_table",
    "dynamodb_endpoint",
    "iam_endpoint",
    "retry_mode",
];
/// Ignoring these would skip a check that was asked for.
pub(super) const UNSUPPORTED: [&str; 2] = ["allowed_account_ids", "forbidden_account_ids"];

pub(in crate::backend) fn schema() -> BlockSchema {
    let mut attributes = [storage(), connection(), credentials()].concat();
    attributes.extend(ignored(&IGNORED_FLAGS, Type::Bool));
    attributes.extend(ignored(&IGNORED_TEXTS, Type::String));
    for name in UNSUPPORTED {
        let description = "Not supported: it is an error.";
        attributes.push(Attribute::optional(name, Type::Any, description));
    }
    BlockSchema {
        attributes,
        blocks: blocks(),
        is_open: false,
    }
}

fn text(name: &'static str, description: &'static str) -> Attribute {
    Attribute::optional(name, Type::String, description)
}

fn flag(name: &'static str, description: &'static str) -> Attribute {
    Attribute::optional(name, Type::Bool, description)
}

fn ignored(names: &[&str], ty: Type) -> impl Iterator<Item = Attribute> {
    names
        .iter()
        .map(move |&name| Attribute::optional(name, ty.clone(), "Accepted, and without effect."))
}

fn storage() -> Vec<Attribute> {
    vec![
        Attribute::required("bucket", Type::String, "The bucket, which must exist."),
        Attribute::required(
            "key",
            Type::String,
            "The state goes under `KEY.groundplan/`.",
        ),
        text(
            "workspace_key_prefix",
            "The folder of the workspaces other than `default`. Default: `env:`.",
        ),
        text("region", "The bucket's region. Default: `AWS_REGION`."),
        flag(
            "encrypt",
            "Whether the store encrypts the objects, with its own keys.",
        ),
        text(
            "kms_key_id",
            "The KMS key with which the store encrypts the objects.",
        ),
        text(
            "sse_customer_key",
            "A key of yours for that, in base64. Default: `AWS_SSE_CUSTOMER_KEY`.",
        )
        .sensitive(),
        text("acl", "The canned ACL of each object."),
        lease_attribute(),
    ]
}

fn connection() -> Vec<Attribute> {
    vec![
        text("endpoint", "An older way to say `endpoints.s3`."),
        text("sts_endpoint", "An older way to say `endpoints.sts`."),
        flag(
            "use_path_style",
            "Whether the bucket goes in the URL's path, and not in its host name.",
        ),
        flag("force_path_style", "An older way to say `use_path_style`."),
        text(
            "custom_ca_bundle",
            "A PEM file of more certificates to trust. Default: `AWS_CA_BUNDLE`.",
        ),
        flag("insecure", "Do not verify the server's certificate."),
        text("http_proxy", "The URL of a proxy."),
        text(
            "https_proxy",
            "The URL of a proxy for an HTTPS endpoint, in place of `http_proxy`.",
        ),
        text(
            "no_proxy",
            "Hosts that are reached directly, with commas between.",
        ),
        Attribute::optional(
            "max_retries",
            Type::Number,
            "How often a failed request is sent again. Default: 5.",
        ),
        timeout_attribute(),
    ]
}

fn credentials() -> Vec<Attribute> {
    let files =
        |name, description| Attribute::optional(name, Type::list(Type::String), description);
    vec![
        text("access_key", "The key's id. Default: `AWS_ACCESS_KEY_ID`.").sensitive(),
        text(
            "secret_key",
            "The key's secret. Default: `AWS_SECRET_ACCESS_KEY`.",
        )
        .sensitive(),
        text(
            "token",
            "The session token of a temporary key. Default: `AWS_SESSION_TOKEN`.",
        )
        .sensitive(),
        text(
            "profile",
            "The profile in the shared files. Default: `AWS_PROFILE`.",
        ),
        files(
            "shared_credentials_files",
            "Read in place of `~/.aws/credentials`.",
        ),
        text(
            "shared_credentials_file",
            "An older way to name one of those.",
        ),
        text("role_arn", "An older way to say `assume_role.role_arn`."),
        text(
            "session_name",
            "An older way to say `assume_role.session_name`.",
        ),
        text(
            "external_id",
            "An older way to say `assume_role.external_id`.",
        ),
        files("shared_config_files", "Read in place of `~/.aws/config`."),
        flag(
            "skip_metadata_api_check",
            "Only if this is set to false is an EC2 instance's role used.",
        ),
        text(
            "ec2_metadata_service_endpoint",
            "The URL at which to ask for an instance's role.",
        ),
    ]
}

fn blocks() -> Vec<NestedBlock> {
    let block = |name: &str, description: &str, attributes| {
        NestedBlock::new(
            name,
            Nesting::Single,
            description,
            BlockSchema::of(attributes),
        )
    };
    let mut endpoints = vec![
        text("s3", "The store's URL. Default: `AWS_ENDPOINT_URL_S3`."),
        text(
            "sts",
            "Where roles are assumed. Default: `AWS_ENDPOINT_URL_STS`.",
        ),
    ];
    endpoints.extend(ignored(&["iam", "dynamodb", "sso"], Type::String));
    let identity = vec![
        text("role_arn", "The role to assume. Default: `AWS_ROLE_ARN`."),
        text(
            "web_identity_token_file",
            "The file with the OIDC token. Default: `AWS_WEB_IDENTITY_TOKEN_FILE`.",
        ),
        text(
            "session_name",
            "The name that AWS's logs show. Default: `groundplan`.",
        ),
    ];
    let texts =
        |name, description| Attribute::optional(name, Type::list(Type::String), description);
    let role = vec![
        Attribute::required("role_arn", Type::String, "The role to assume."),
        text(
            "session_name",
            "The name that AWS's logs show. Default: `groundplan`.",
        ),
        text(
            "duration",
            "How long each set of keys lasts, from `15m` to `12h`.",
        ),
        text(
            "external_id",
            "The id that the role's trust policy asks for.",
        ),
        text("policy", "A policy in JSON that narrows the role's."),
        texts("policy_arns", "Managed policies that narrow the role's."),
        text("source_identity", "Who is behind the session."),
        Attribute::optional("tags", Type::map(Type::String), "The session's tags."),
        texts(
            "transitive_tag_keys",
            "The tags that later sessions inherit.",
        ),
    ];
    vec![
        block(
            "assume_role",
            "Trades the keys that are found for those of a role.",
            role,
        ),
        block("endpoints", "Servers other than AWS's own.", endpoints),
        block(
            "assume_role_with_web_identity",
            "Gets temporary keys for an OIDC token.",
            identity,
        ),
    ]
}
