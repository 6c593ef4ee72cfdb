//! The arguments and nested blocks of one block.
//!
//! A block's configuration reaches its provider as one object that has every attribute and nested
//! block of the schema. Each attribute is converted to its type, given its default, marked if it
//! is secret, and null if it is absent. Any part may be unknown.

use std::sync::Arc;

use crate::{AttributeType, Type, Value};

#[derive(Clone, Debug, Default)]
pub struct BlockSchema {
    pub attributes: Vec<Attribute>,
    pub blocks: Vec<NestedBlock>,
    /// The real schema is not at hand, so its objects may have any attribute.
    pub is_open: bool,
}

/// Who gives an attribute its value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Presence {
    Required,
    Optional,
    /// Set by the provider alone.
    Computed,
}

#[derive(Clone, Debug)]
pub struct Attribute {
    pub name: Arc<str>,
    pub ty: Type,
    /// Set when the value is made of objects whose own attributes have schemas.
    pub nested: Option<Arc<NestedAttributes>>,
    pub presence: Presence,
    pub default: Option<Value>,
    /// Though it is optional, the provider gives it a value when the configuration does not.
    pub filled: bool,
    /// While its value is unknown, expressions may count on it not being null.
    pub never_null: bool,
    pub sensitive: bool,
    /// The provider is given the value, but never returns it, and nothing of it is stored. It may
    /// be ephemeral. See [`crate::WriteOnly`].
    pub write_only: bool,
    /// Each read issues new credentials here, so apply takes fresh ones and compares nothing.
    pub reissued: bool,
    /// Why it should no longer be used, and what to use in its place.
    pub deprecation: Option<Arc<str>>,
    pub description: Arc<str>,
}

/// The objects in an attribute that is written as `name = { … }`, or as a collection of those.
#[derive(Clone, Debug)]
pub struct NestedAttributes {
    pub nesting: Nesting,
    pub attributes: Vec<Attribute>,
}

#[derive(Clone, Debug)]
pub struct NestedBlock {
    pub name: Arc<str>,
    pub nesting: Nesting,
    /// How many of these blocks there must be.
    pub min_items: usize,
    /// How many there may be, where the nesting allows more than one.
    pub max_items: Option<usize>,
    /// Why it should no longer be used, and what to use in its place.
    pub deprecation: Option<Arc<str>>,
    pub description: Arc<str>,
    pub block: BlockSchema,
}

/// How many nested objects there can be, and what value they make together.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Nesting {
    /// At most one: an object, or null.
    Single,
    /// At most one, and never null. An absent block counts as an empty one.
    Group,
    /// Any number, in order, as a tuple. The built-in providers' records and digests hold this
    /// form.
    Tuple,
    /// Any number, in order, as a list.
    List,
    /// Any number, in no order, as a set.
    Set,
    /// Any number, each with one label, as a map by label.
    Map,
}

impl Nesting {
    /// Whether there can be more than one object.
    pub fn is_repeated(self) -> bool {
        match self {
            Self::Single | Self::Group => false,
            Self::Tuple | Self::List | Self::Set | Self::Map => true,
        }
    }

    /// The type of the value that objects of the type `object` make together.
    ///
    /// Objects with an attribute of any type may differ in type, which a list or map cannot hold.
    /// As in Terraform, they then make a tuple or an object, whose type depends on the values.
    pub fn implied_type(self, object: Type) -> Type {
        match self {
            Self::Single | Self::Group => object,
            Self::Tuple => Type::Any,
            Self::List | Self::Map if object.has_any() => Type::Any,
            Self::List => Type::list(object),
            Self::Map => Type::map(object),
            Self::Set => Type::set(object),
        }
    }
}

impl BlockSchema {
    /// A block with attributes alone.
    pub fn of(attributes: Vec<Attribute>) -> Self {
        Self {
            attributes,
            ..Self::default()
        }
    }

    pub fn attribute(&self, name: &str) -> Option<&Attribute> {
        self.attributes.iter().find(|each| &*each.name == name)
    }

    pub fn nested(&self, name: &str) -> Option<&NestedBlock> {
        self.blocks.iter().find(|each| &*each.name == name)
    }

    /// The type of the block's value.
    pub fn implied_type(&self) -> Type {
        let attributes = self.attributes.iter().map(Attribute::name_and_type);
        let blocks = self.blocks.iter().map(|nested| {
            let ty = nested.nesting.implied_type(nested.block.implied_type());
            (nested.name.clone(), AttributeType::required(ty))
        });
        Type::object(attributes.chain(blocks))
    }
}

impl NestedAttributes {
    /// The type of the attribute that holds these.
    pub fn implied_type(&self) -> Type {
        let object = Type::object(self.attributes.iter().map(Attribute::name_and_type));
        self.nesting.implied_type(object)
    }
}

impl NestedBlock {
    /// A block that may be absent, with no limit beyond that of its nesting.
    pub fn new(
        name: impl Into<Arc<str>>,
        nesting: Nesting,
        description: impl Into<Arc<str>>,
        block: BlockSchema,
    ) -> Self {
        Self {
            name: name.into(),
            nesting,
            min_items: 0,
            max_items: None,
            deprecation: None,
            description: description.into(),
            block,
        }
    }
}

impl Attribute {
    pub fn required(name: impl Into<Arc<str>>, ty: Type, description: impl Into<Arc<str>>) -> Self {
        Self {
            name: name.into(),
            ty,
            nested: None,
            presence: Presence::Required,
            default: None,
            filled: false,
            never_null: false,
            sensitive: false,
            write_only: false,
            reissued: false,
            deprecation: None,
            description: description.into(),
        }
    }

    pub fn optional(name: impl Into<Arc<str>>, ty: Type, description: impl Into<Arc<str>>) -> Self {
        Self {
            presence: Presence::Optional,
            ..Self::required(name, ty, description)
        }
    }

    pub fn computed(name: impl Into<Arc<str>>, ty: Type, description: impl Into<Arc<str>>) -> Self {
        Self {
            presence: Presence::Computed,
            ..Self::required(name, ty, description)
        }
    }

    #[must_use]
    pub fn default(self, value: impl Into<Value>) -> Self {
        Self {
            default: Some(value.into()),
            ..self
        }
    }

    #[must_use]
    pub fn sensitive(self) -> Self {
        Self {
            sensitive: true,
            ..self
        }
    }

    /// Gives the attribute nested attributes, and the type that follows from them.
    #[must_use]
    pub fn with_nested(self, nesting: Nesting, attributes: Vec<Attribute>) -> Self {
        let nested = NestedAttributes {
            nesting,
            attributes,
        };
        Self {
            ty: nested.implied_type(),
            nested: Some(Arc::new(nested)),
            ..self
        }
    }

    /// The blocks that may be written in its place, if it is a plain list or set of objects.
    ///
    /// Older plugins declare blocks in this way, so that `name = []` can say that there are none.
    pub fn as_blocks(&self) -> Option<NestedBlock> {
        let (nesting, element) = match &self.ty {
            Type::List(element) => (Nesting::List, element),
            Type::Set(element) => (Nesting::Set, element),
            _ => return None,
        };
        let Type::Object(fields) = &**element else {
            return None;
        };
        let has_optional_fields = fields.values().any(|field| field.optional);
        if self.nested.is_some() || has_optional_fields || self.ty.has_any() {
            return None;
        }
        let attributes = fields
            .iter()
            .map(|(name, field)| Self::optional(name.clone(), field.ty.clone(), ""));
        let block = BlockSchema::of(attributes.collect());
        Some(NestedBlock {
            deprecation: self.deprecation.clone(),
            ..NestedBlock::new(self.name.clone(), nesting, "", block)
        })
    }

    /// Whether its value is marked as a secret, and so is never shown or stored in clear.
    pub fn is_secret(&self) -> bool {
        self.sensitive || self.write_only
    }

    fn name_and_type(&self) -> (Arc<str>, AttributeType) {
        (self.name.clone(), AttributeType::required(self.ty.clone()))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn each_nesting_implies_the_type_that_terraform_gives_it() {
        let fixed = json!(["object", { "port": "number" }]);
        let cases = [
            (Nesting::Single, Type::Number, fixed.clone()),
            (Nesting::Group, Type::Number, fixed.clone()),
            (Nesting::List, Type::Number, json!(["list", fixed])),
            (Nesting::Set, Type::Number, json!(["set", fixed])),
            (Nesting::Map, Type::Number, json!(["map", fixed])),
            (Nesting::List, Type::Any, json!("dynamic")),
            (Nesting::Map, Type::Any, json!("dynamic")),
        ];
        for (nesting, port_type, expected) in cases {
            let rule = BlockSchema::of(vec![Attribute::required("port", port_type, "")]);
            let schema = BlockSchema {
                attributes: Vec::new(),
                blocks: vec![NestedBlock::new("rule", nesting, "", rule)],
                is_open: false,
            };
            assert_eq!(
                schema.implied_type().to_json(),
                json!(["object", { "rule": expected }])
            );
        }
    }
}
