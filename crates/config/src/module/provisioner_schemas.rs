//! The arguments of each type of provisioner, and of a `connection` block.

use std::sync::LazyLock;

use groundplan_core::Type;
use groundplan_core::schema::{Attribute, BlockSchema};

/// One type of provisioner.
pub struct ProvisionerType {
    pub name: &'static str,
    pub schema: BlockSchema,
    /// Exactly one of these arguments must be set.
    pub alternatives: &'static [&'static str],
    pub needs_connection: bool,
}

pub static PROVISIONERS: LazyLock<[ProvisionerType; 3]> = LazyLock::new(|| {
    let texts = |name| optional(name, Type::list(Type::String));
    let local = vec![
        Attribute::required("command", Type::String, ""),
        texts("interpreter"),
        text("working_dir"),
        optional("environment", Type::map(Type::String)),
        optional("quiet", Type::Bool),
    ];
    let remote = vec![texts("inline"), text("script"), texts("scripts")];
    let file = vec![
        text("source"),
        text("content"),
        Attribute::required("destination", Type::String, ""),
    ];
    [
        ProvisionerType {
            name: "local-exec",
            schema: BlockSchema::of(local),
            alternatives: &["command"],
            needs_connection: false,
        },
        ProvisionerType {
            name: "remote-exec",
            schema: BlockSchema::of(remote),
            alternatives: &["inline", "script", "scripts"],
            needs_connection: true,
        },
        ProvisionerType {
            name: "file",
            schema: BlockSchema::of(file),
            alternatives: &["source", "content"],
            needs_connection: true,
        },
    ]
});

/// All are optional here, since a provisioner's block adds to that of its resource.
pub static CONNECTION: LazyLock<BlockSchema> = LazyLock::new(|| {
    let texts = [
        "type",
        "host",
        "user",
        "timeout",
        "script_path",
        "certificate",
        "agent_identity",
        "host_key",
        "target_platform",
        "bastion_host",
        "bastion_host_key",
        "bastion_user",
        "bastion_certificate",
        "proxy_scheme",
        "proxy_host",
        "proxy_user_name",
        "cacert",
    ];
    let secrets = [
        "password",
        "private_key",
        "bastion_password",
        "bastion_private_key",
        "proxy_user_password",
    ];
    let numbers = ["port", "bastion_port", "proxy_port"];
    let flags = ["agent", "https", "insecure", "use_ntlm"];
    let mut attributes = Vec::from(texts.map(text));
    attributes.extend(secrets.map(|name| text(name).sensitive()));
    attributes.extend(numbers.map(|name| optional(name, Type::Number)));
    attributes.extend(flags.map(|name| optional(name, Type::Bool)));
    BlockSchema::of(attributes)
});

fn text(name: &str) -> Attribute {
    optional(name, Type::String)
}

fn optional(name: &str, ty: Type) -> Attribute {
    Attribute::optional(name, ty, "")
}
