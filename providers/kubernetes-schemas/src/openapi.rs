//! Checks a manifest against an OpenAPI schema, from a server or from a CRD.

use groundplan_core::{Diagnostics, Path, Step, Value};

use crate::built_in::check_metadata;
use crate::{Shape, fits_anywhere, unknown_field};

/// `named` has the schemas that `$ref` can name.
pub fn check_against(manifest: &Value, schema: &Value, named: &Value) -> Diagnostics {
    let mut checker = Checker {
        named,
        errors: Diagnostics::new(),
    };
    checker.check(manifest, schema, &Path::default());
    checker.errors
}

struct Checker<'a> {
    named: &'a Value,
    errors: Diagnostics,
}

fn is_set(schema: &Value, name: &str) -> bool {
    schema.get(name).and_then(Value::as_bool) == Some(true)
}

fn shape_in(schema: &Value) -> Option<Shape> {
    let text = |name| schema.get(name).and_then(Value::as_str);
    // That is how a server describes a quantity.
    let is_either = text("type").is_none()
        && schema
            .get("oneOf")
            .is_some_and(|it| it.children().all(|(_, it)| it.get("type").is_some()));
    if is_either
        || is_set(schema, "x-kubernetes-int-or-string")
        || text("format") == Some("int-or-string")
    {
        return Some(Shape::NumberOrText);
    }
    Some(match text("type")? {
        "string" => Shape::Text,
        "integer" => Shape::Integer,
        "number" => Shape::Number,
        "boolean" => Shape::Flag,
        "array" => Shape::List,
        "object" => Shape::Map,
        _ => return None,
    })
}

impl<'a> Checker<'a> {
    /// A server wraps a reference in `allOf` to give it a description.
    fn resolved(&self, schema: &'a Value) -> &'a Value {
        let wrapped = schema.get("allOf").and_then(|it| it.as_items()?.first());
        let reference = wrapped
            .unwrap_or(schema)
            .get("$ref")
            .and_then(Value::as_str);
        let name = reference.and_then(|it| it.rsplit('/').next());
        name.and_then(|it| self.named.get(it)).unwrap_or(schema)
    }

    fn check(&mut self, value: &Value, schema: &'a Value, path: &Path) {
        let schema = self.resolved(schema);
        let Some(shape) = shape_in(schema).filter(|_| !fits_anywhere(value)) else {
            return;
        };
        if let Some(error) = shape.check(value, path) {
            return self.errors.push(error);
        }
        for (step, child) in value.children() {
            match (&step, schema.get("items")) {
                (Step::Key(name), _) => self.check_field(name, child, schema, path),
                (Step::Index(_), Some(items)) => self.check(child, items, &path.join(step)),
                (Step::Index(_), None) => {}
            }
        }
    }

    fn check_field(&mut self, name: &str, value: &Value, parent: &'a Value, path: &Path) {
        let is_object = path.is_empty() || is_set(parent, "x-kubernetes-embedded-resource");
        let properties = parent.get("properties").and_then(Value::as_fields);
        let own = properties
            .and_then(|it| it.get(name))
            .or(parent.get("additionalProperties"));
        match (name, own, properties) {
            ("apiVersion" | "kind", ..) if is_object => {}
            // A CRD says next to nothing about metadata, which is the same for every kind.
            ("metadata", ..) if is_object && own.is_none_or(|it| self.resolved(it) == it) => {
                self.errors.extend(check_metadata(value, path.join(name)));
            }
            (_, Some(schema), _) => self.check(value, schema, &path.join(name)),
            (_, None, Some(known))
                if !value.is_null() && !is_set(parent, "x-kubernetes-preserve-unknown-fields") =>
            {
                self.errors
                    .push(unknown_field(path, name, known.keys().map(|it| &**it)));
            }
            _ => {}
        }
    }
}
