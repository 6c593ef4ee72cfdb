//! Checking a backend block against its schema.

use groundplan_sdk::schema::{BlockSchema, Presence};
use groundplan_sdk::{Diagnostic, Diagnostics, Result, Value, convert, redact};

/// A backend's arguments, each of the type that the schema gives it.
pub(super) struct Arguments(pub Value);

impl Arguments {
    pub fn check(kind: &str, schema: &BlockSchema, config: &Value) -> Result<Self> {
        let mut errors = Diagnostics::new();
        let checked = check_block(&format!("the {kind} backend"), schema, config, &mut errors);
        redact::remember_secrets_in(&checked);
        errors.or(Self(checked))
    }

    /// An empty string counts as unset, as in Terraform.
    pub fn text(&self, name: &str) -> Option<&str> {
        self.0.get(name)?.as_str().filter(|text| !text.is_empty())
    }
}

pub(super) fn invalid(detail: impl Into<String>) -> Diagnostic {
    Diagnostic::error("Invalid backend configuration", detail)
}

fn check_block(owner: &str, schema: &BlockSchema, config: &Value, errors: &mut Diagnostics) -> Value {
    let mut checked = Vec::new();
    let given = config.as_fields().into_iter().flat_map(|fields| fields.iter());
    for (name, value) in given.filter(|(_, value)| !value.is_null()) {
        if let Some(attribute) = schema.attribute(name) {
            match convert(value, &attribute.ty) {
                Ok(value) => checked.push((name.clone(), value.sensitive_if(attribute.sensitive))),
                Err(error) => {
                    errors.push(invalid(format!("The argument {name:?} of {owner} is wrong: {error}.")))
                }
            }
        } else if let Some(nested) = schema.nested(name) {
            let owner = format!("{name} in {owner}");
            if value.as_fields().is_none() {
                errors.push(invalid(format!("Write {owner} as one block or object.")));
            }
            checked.push((name.clone(), check_block(&owner, &nested.block, value, errors)));
        } else {
            let attributes = schema.attributes.iter().map(|each| each.name);
            let known = attributes.chain(schema.blocks.iter().map(|each| each.name));
            errors
                .push(invalid(format!("There is no argument {name:?} in {owner}.")).suggesting(name, known));
        }
    }
    for attribute in schema.attributes.iter().filter(|each| each.presence == Presence::Required) {
        if config.get(attribute.name).is_none_or(|value| value.is_null() || value.as_str() == Some("")) {
            errors.push(invalid(format!(
                "The argument {:?} of {owner} is required. Set it in the block, or with `groundplan init \
                 -backend-config`.",
                attribute.name
            )));
        }
    }
    Value::object(checked)
}
