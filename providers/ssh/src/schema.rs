//! The provider block, and the argument `hosts`, which every type has.

use groundplan_core::schema::{Attribute, BlockSchema, ProviderSchema};
use groundplan_core::{Diagnostic, Diagnostics, Path, Type, Value};
use groundplan_ssh_client::{ListedHost, Settings, list_hosts};

use crate::values::field;

/// The provider's schema, before its types are added.
pub fn provider() -> ProviderSchema {
    let mut settings = Settings::attributes();
    settings.push(Attribute::optional(
        "forget",
        Type::list(Type::String),
        "Hosts, by name, that are gone for good. Their objects leave state, and they are not \
         contacted.",
    ));
    ProviderSchema::new("ssh", BlockSchema::of(settings)).with_guide("ssh.md")
}

/// An optional argument that is a string.
pub fn optional_text(name: &str, description: &str) -> Attribute {
    Attribute::optional(name, Type::String, description)
}

pub fn hosts_argument() -> Attribute {
    Attribute::required(
        "hosts",
        Type::Any,
        "The hosts. Inner lists are worked on one after another.",
    )
}

/// The hosts in a block's `hosts`, in order.
pub fn listed_hosts(config: &Value) -> Result<Vec<ListedHost>, Diagnostic> {
    list_hosts(field(config, "hosts")).map_err(|error| error.in_argument(Path::keys(["hosts"])))
}

/// Checks `hosts`, once all of it is known.
pub fn validate_hosts(config: &Value) -> Diagnostics {
    let mut errors = Diagnostics::new();
    if field(config, "hosts").is_wholly_known() {
        errors.absorb(listed_hosts(config));
    }
    errors
}
