//! Makes up what a provider would fill in, by the rules of OpenTofu's mocks.

use groundplan_core::schema::{Attribute, BlockSchema, Presence};
use groundplan_core::{Code, Diagnostic, Digest, Result, Type, Value, convert};

const STRING_LENGTH: usize = 8;

/// `config` with a value for each attribute that it leaves to the provider.
///
/// That is the one in `given`, or else one that is made up. The same `seed` gives the same values.
pub(super) fn compose(
    schema: &BlockSchema,
    config: &Value,
    given: Option<&Value>,
    seed: &str,
) -> Result<Value> {
    let Some(written) = config.as_fields() else {
        return Ok(config.clone());
    };
    for name in given
        .and_then(Value::as_fields)
        .into_iter()
        .flat_map(|it| it.keys())
    {
        if schema.attribute(name).is_none() && schema.nested(name).is_none() {
            let names = schema.attributes.iter().map(|it| &*it.name);
            return Err(invalid(name, "the type has no such attribute")
                .suggesting(name, names)
                .into());
        }
    }
    let mut fields = written.clone();
    for attribute in &schema.attributes {
        let name = &attribute.name;
        let own = config.get(name).cloned().unwrap_or_default();
        let given = given.and_then(|given| given.get(name));
        fields.insert(
            name.clone(),
            attribute_value(attribute, own, given, &format!("{seed}.{name}"))?,
        );
    }
    for nested in &schema.blocks {
        let name = &nested.name;
        let blocks = config.get(name).cloned().unwrap_or_default();
        let given = given.and_then(|given| given.get(name));
        if given.is_some_and(|it| it.as_fields().is_none()) {
            return Err(invalid(
                name,
                "it is a block, and takes one object for all its instances",
            )
            .into());
        }
        let is_absent = blocks.is_null() || blocks.as_items().is_some_and(<[Value]>::is_empty);
        if given.is_some() && is_absent {
            return Err(invalid(name, "the configuration has no such block").into());
        }
        let inner = |block: &Value| compose(&nested.block, block, given, &format!("{seed}.{name}"));
        let composed = if nested.nesting.is_repeated() {
            let each = blocks.children().map(|(_, block)| inner(block));
            let mut each = each.collect::<Result<Vec<_>>>()?.into_iter();
            blocks.map_children(|_, _| each.next().unwrap_or_default())
        } else {
            inner(&blocks)?
        };
        fields.insert(name.clone(), composed);
    }
    Ok(Value::from(fields).marked(config.marks()))
}

fn attribute_value(
    schema: &Attribute,
    own: Value,
    given: Option<&Value>,
    seed: &str,
) -> Result<Value> {
    let name = &schema.name;
    let is_left_to_provider = schema.presence == Presence::Computed || schema.filled;
    let has_its_default = schema.default.as_ref() == Some(&own);
    let value = match given {
        Some(_) if !is_left_to_provider && !has_its_default => {
            return Err(invalid(name, "only the configuration sets it").into());
        }
        Some(_) if !own.is_null() && !has_its_default => {
            return Err(invalid(name, "the configuration sets it").into());
        }
        Some(given) => {
            convert(given, &schema.ty).map_err(|error| invalid(name, &error.to_string()))?
        }
        None if own.is_null() && is_left_to_provider => made_up(&schema.ty, seed),
        None => return Ok(own),
    };
    let is_secret = schema.is_secret() && !value.is_null();
    Ok(value.sensitive_if(is_secret))
}

/// `value` with each unknown part made up.
pub(super) fn without_unknowns(value: &Value, seed: &str) -> Value {
    value.rewrite(&mut |part| {
        part.is_unknown()
            .then(|| made_up(&part.ty(), seed).marked(part.marks()))
    })
}

fn made_up(ty: &Type, seed: &str) -> Value {
    match ty {
        Type::Any => Value::NULL,
        Type::Bool => false.into(),
        Type::Number => 0.into(),
        Type::String => Digest::of(seed.as_bytes()).to_string()[..STRING_LENGTH].into(),
        Type::Tuple(_) => Value::tuple([]),
        Type::List(_) | Type::Set(_) => convert(&Value::tuple([]), ty).unwrap_or_default(),
        Type::Map(element) => Value::map::<&str>(Type::clone(element), []),
        Type::Object(attributes) => Value::object(attributes.iter().map(|(name, attribute)| {
            (
                name.clone(),
                made_up(&attribute.ty, &format!("{seed}.{name}")),
            )
        })),
    }
}

fn invalid(name: &str, reason: &str) -> Diagnostic {
    let detail = format!("A mock or an override cannot give {name:?} this value: {reason}.");
    Diagnostic::error(Code::InvalidArgument, "Invalid mock value", detail)
}
