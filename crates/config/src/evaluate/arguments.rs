//! From the body of a block to the object that its provider gets.

use std::collections::BTreeMap;
use std::sync::Arc;

use groundplan_core::schema::{Attribute, BlockSchema, NestedBlock, Nesting};
use groundplan_core::{Code, Data, Diagnostic, Diagnostics, Result, Type, Value, convert};
use groundplan_lang::Expr;

use super::attributes::{absent_value, fit, is_missing};
use super::errors::gather;
use super::scope::{Binding, Frame};
use super::shapes::unknown_blocks;
use crate::module::{Arguments, Dynamic, Nested, item_limits};

/// One nested block that has been evaluated.
#[derive(Clone)]
struct BlockValue {
    label: Option<Arc<str>>,
    object: Value,
}

/// The blocks that one written block stands for, or `None` if their number or labels are unknown.
type Generated = Option<Vec<BlockValue>>;

impl Frame<'_> {
    /// An object with every attribute and nested block of `schema`.
    pub fn object(&self, arguments: &Arguments, schema: &BlockSchema) -> Result<Value> {
        let mut errors = Diagnostics::new();
        let mut fields = Vec::with_capacity(schema.attributes.len() + schema.blocks.len());
        for attribute in &schema.attributes {
            if let Some(value) = errors.absorb(self.attribute(arguments, attribute)) {
                fields.push((attribute.name.clone(), value));
            }
        }
        for nested in &schema.blocks {
            if let Some(value) = errors.absorb(self.nested(arguments, nested)) {
                fields.push((nested.name.clone(), value));
            }
        }
        errors.or(Value::object(fields))
    }

    fn attribute(&self, arguments: &Arguments, schema: &Attribute) -> Result<Value> {
        let name = &schema.name;
        let missing = || {
            let detail = format!("The argument {name:?} is required, and cannot be null.");
            Diagnostic::error(Code::MissingArgument, "Missing required argument", detail)
        };
        let written = arguments.attribute(name);
        let given = match written {
            Some(written) => self.evaluate(&written.expr)?,
            None => self.attribute_from_blocks(arguments, schema)?,
        };
        let place = || written.map_or_else(|| arguments.header.clone(), |it| it.expr.span());
        if written.is_none() && given.is_null() && !given.is_ephemeral() {
            if is_missing(&given, schema) {
                return Err(missing().at(&place()).into());
            }
            return Ok(absent_value(schema));
        }
        let value = fit(&given, schema).map_err(|error| {
            let detail = format!("The value of {name:?} does not fit: {error}.");
            Diagnostic::error(Code::WrongType, "Incorrect attribute value type", detail)
                .at(&place())
        })?;
        if is_missing(&given, schema) {
            return Err(missing().at(&place()).into());
        }
        Ok(value)
    }

    /// The value of an attribute that is written as blocks. As in Terraform, no block gives null.
    fn attribute_from_blocks(&self, arguments: &Arguments, schema: &Attribute) -> Result<Value> {
        let first = arguments.nested(&schema.name).next();
        let Some(blocks) = first.and_then(|_| schema.as_blocks()) else {
            return Ok(Value::NULL);
        };
        let value = self.nested(arguments, &blocks)?;
        if value.as_items().is_some_and(<[Value]>::is_empty) {
            return Ok(Value::NULL.marked(value.marks()));
        }
        Ok(value)
    }

    /// The value that all the nested blocks of one kind make together.
    fn nested(&self, arguments: &Arguments, schema: &NestedBlock) -> Result<Value> {
        let mut is_number_ephemeral = false;
        let generated = arguments
            .nested(&schema.name)
            .map(|block| self.generate(block, &schema.block, &mut is_number_ephemeral));
        let generated: Option<Vec<_>> = gather(generated)?.into_iter().collect();
        let value = match generated {
            Some(groups) => {
                combine(groups.concat(), schema).map_err(|error| error.at(&arguments.header))?
            }
            None => unknown_blocks(schema),
        };
        Ok(value.ephemeral_if(is_number_ephemeral))
    }

    fn generate(
        &self,
        block: &Nested,
        schema: &BlockSchema,
        is_number_ephemeral: &mut bool,
    ) -> Result<Generated> {
        let Some(dynamic) = &block.dynamic else {
            let label = block.label.clone();
            let object = self.object(&block.body, schema)?;
            return Ok(Some(vec![BlockValue { label, object }]));
        };
        let collection = self.evaluate(&dynamic.for_each)?;
        *is_number_ephemeral |= collection.is_ephemeral();
        let evaluate_for = |key: Value, value: Value| {
            let key = key.marked(collection.marks());
            let value = value.marked(collection.marks());
            let binding = Binding {
                name: &dynamic.iterator,
                value: Value::object([("key", key), ("value", value)]),
                outer: self.iterator,
            };
            let frame = Frame {
                iterator: Some(&binding),
                ..*self
            };
            let object = frame.object(&block.body, schema)?;
            let label = dynamic
                .label
                .as_ref()
                .map(|label| frame.evaluate(label))
                .transpose()?;
            Ok((label, object))
        };
        let Some(elements) = elements(&collection, dynamic)? else {
            // The content is still evaluated once, for its errors.
            return evaluate_for(Value::UNKNOWN, Value::UNKNOWN).map(|_| None);
        };
        let blocks = elements.into_iter().map(|(key, value)| {
            let (label, object) = evaluate_for(key, value)?;
            let Some((label, expr)) = label.zip(dynamic.label.as_ref()) else {
                return Ok(Some(BlockValue {
                    label: None,
                    object,
                }));
            };
            let label = self.label_text(&label, expr)?;
            Ok(label.map(|label| BlockValue {
                label: Some(label),
                object,
            }))
        });
        Ok(gather(blocks)?.into_iter().collect())
    }

    /// The label of a generated block. It may be unknown only while validating.
    fn label_text(&self, label: &Value, expr: &Expr) -> Result<Option<Arc<str>>> {
        let label = convert(label, &Type::String).unwrap_or_default();
        let (code, detail) = match label.data() {
            _ if label.is_sensitive() => (
                Code::SecretExposed,
                "A label cannot be sensitive or ephemeral, because the plan shows it.",
            ),
            Data::String(text) => return Ok(Some(text.clone())),
            Data::Unknown(..) if self.evaluator.is_validating() => return Ok(None),
            Data::Unknown(..) => (Code::NotKnownYet, "A label must be known before apply."),
            _ => (
                Code::WrongType,
                "A label must be a string, and cannot be null.",
            ),
        };
        Err(
            Diagnostic::error(code, "Invalid dynamic block label", detail)
                .at(&expr.span())
                .into(),
        )
    }
}

/// The keys and values that a `dynamic` block iterates over, or `None` if they are not known yet.
fn elements(collection: &Value, dynamic: &Dynamic) -> Result<Option<Vec<(Value, Value)>>> {
    let keys: Vec<Value> = match collection.data() {
        Data::Map(_, fields) | Data::Object(fields) => {
            fields.keys().cloned().map(Value::from).collect()
        }
        Data::List(_, items) | Data::Tuple(items) => {
            (0..).take(items.len()).map(Value::from).collect()
        }
        Data::Set(_, members) if collection.is_wholly_known() => members.to_vec(),
        Data::Null(_)
        | Data::Bool(_)
        | Data::Number(_)
        | Data::String(_)
        | Data::Unknown(Type::Bool | Type::Number | Type::String, _) => {
            let detail = "The for_each of a dynamic block must be a list, set or map. For no \
                          blocks, give it [].";
            let summary = "Invalid dynamic for_each value";
            let error = Diagnostic::error(Code::InvalidArgument, summary, detail);
            return Err(error.at(&dynamic.for_each.span()).into());
        }
        Data::Set(..) | Data::Unknown(..) | Data::Withheld(_) => return Ok(None),
    };
    let values = collection.children().map(|(_, value)| value.clone());
    Ok(Some(keys.into_iter().zip(values).collect()))
}

/// Puts blocks together as their nesting says, and checks their number.
fn combine(blocks: Vec<BlockValue>, schema: &NestedBlock) -> Result<Value, Diagnostic> {
    let name = &schema.name;
    let count = blocks.len();
    if count > 1 && !schema.nesting.is_repeated() {
        let detail = format!("There can be one {name} block, and this has {count}.");
        return Err(Diagnostic::error(
            Code::InvalidBlock,
            "Too many blocks",
            detail,
        ));
    }
    let value = collect(blocks, schema)?;
    let possible_counts = match value.data() {
        Data::Set(_, members) => {
            let known = members.iter().filter(|member| member.is_wholly_known());
            known.count()..=members.len()
        }
        _ => count..=count,
    };
    item_limits::check(schema, possible_counts)?;
    Ok(value)
}

fn collect(mut blocks: Vec<BlockValue>, schema: &NestedBlock) -> Result<Value, Diagnostic> {
    let collection = match schema.nesting {
        Nesting::Single => return Ok(blocks.pop().map_or(Value::NULL, |block| block.object)),
        Nesting::Group => {
            return match blocks.pop() {
                Some(block) => Ok(block.object),
                None => empty_block(&schema.block),
            };
        }
        Nesting::Tuple => return Ok(Value::tuple(blocks.into_iter().map(|block| block.object))),
        Nesting::List | Nesting::Set => Value::tuple(blocks.into_iter().map(|block| block.object)),
        Nesting::Map => by_label(blocks, &schema.name)?,
    };
    let ty = schema.nesting.implied_type(schema.block.implied_type());
    convert(&collection, &ty).map_err(|error| {
        let detail = format!(
            "The {} blocks do not make a {}: {error}.",
            schema.name,
            ty.name()
        );
        Diagnostic::error(Code::WrongType, "Inconsistent blocks", detail)
    })
}

fn by_label(blocks: Vec<BlockValue>, name: &str) -> Result<Value, Diagnostic> {
    let mut objects = BTreeMap::new();
    for block in blocks {
        let label = block.label.unwrap_or_default();
        if objects.insert(label.clone(), block.object).is_some() {
            let detail = format!("Two {name} blocks have the label {label:?}.");
            return Err(Diagnostic::error(
                Code::DuplicateDeclaration,
                "Duplicate block label",
                detail,
            ));
        }
    }
    Ok(Value::object(objects))
}

/// The value of a group that is absent. As in Terraform, nothing inside it is then required.
fn empty_block(schema: &BlockSchema) -> Result<Value, Diagnostic> {
    let mut fields = Vec::new();
    for attribute in &schema.attributes {
        fields.push((attribute.name.clone(), absent_value(attribute)));
    }
    for nested in &schema.blocks {
        fields.push((nested.name.clone(), collect(Vec::new(), nested)?));
    }
    Ok(Value::object(fields))
}
