//! What registering a resource type gives to the engine, the importer and the exporter.

use std::sync::Arc;

use futures::future::BoxFuture;
use groundplan_core::schema::ResourceSchema;
use groundplan_core::{Address, Diagnostics, Value};
use groundplan_sdk::ResourceDefinition;

use super::api_resource::{ApiResource, IdentityKind};
use super::import::FoundObject;
use super::resource_adapter::{ResourceAdapter, all_fields};
use crate::account::Account;
use crate::api::ApiResult;
use crate::fields::{self, Field};

/// One resource type.
pub struct Definition {
    pub name: &'static str,
    pub resource: ResourceDefinition<Account>,
    /// Absent if the type has no objects of its own for the importer to list.
    pub finder: Option<Finder>,
    pub terraform_import: TerraformImport,
}

/// From an object's address and attributes to the address and id that Terraform imports it by.
///
/// It gives `None` if Terraform cannot import the object.
pub type TerraformImport = fn(&Address, &Value) -> Option<(Address, String)>;

/// Lists the objects of one type, for the importer.
#[derive(Clone, Copy)]
pub struct Finder {
    pub type_name: &'static str,
    /// If it is set, `find_all` needs the id of an object of this type, and lists its children.
    pub parent_type: Option<&'static str>,
    pub find_all: FindAll,
}

type FindAll = fn(Arc<Account>, Option<&str>) -> BoxFuture<'_, ApiResult<Vec<FoundObject>>>;

impl Definition {
    /// The definition of a type that goes through the adapter.
    pub fn of<T: ApiResource>() -> Self {
        let fields = all_fields::<T>();
        let mut schema = ResourceSchema {
            // A container keeps its identity when it is replaced, though the two have other ids.
            can_overlap: T::IDENTITY == IdentityKind::Container,
            one_way: T::ONE_WAY
                .iter()
                .map(|name| groundplan_core::Path::keys([*name]))
                .collect(),
            ..ResourceSchema::new(T::NAME, T::DESCRIPTION, fields::block_schema(&fields))
        };
        T::adjust_schema(&mut schema);

        let adapter_fields = fields.clone();
        let bind = move |account| ResourceAdapter::<T>::new(account, adapter_fields.clone());
        let resource = ResourceDefinition::new(schema, bind)
            .validated_by(move |request| validate::<T>(&fields, request.config));
        let finder = Finder {
            type_name: T::NAME,
            parent_type: T::PARENT.map(|parent| parent.type_name),
            find_all: find_all::<T>,
        };
        Self {
            name: T::NAME,
            resource,
            finder: (T::IDENTITY != IdentityKind::Link).then_some(finder),
            terraform_import: |address, attributes| {
                Some((address.clone(), Self::terraform_id::<T>(attributes)?))
            },
        }
    }

    /// The id that [`ApiResource::TERRAFORM_ID`] describes, if the attributes have all its parts.
    pub fn terraform_id<T: ApiResource>(attributes: &Value) -> Option<String> {
        let mut parts = Vec::new();
        for name in T::TERRAFORM_ID? {
            let value = attributes.get(name)?;
            parts.push(match value.as_str() {
                Some(text) => text.to_owned(),
                None => value.as_number()?.to_string(),
            });
        }
        Some(parts.join(","))
    }
}

fn validate<T: ApiResource>(fields: &[Field], config: &Value) -> Diagnostics {
    let mut errors = fields::validate(fields, config);
    if !errors.has_errors() {
        errors.absorb(T::validate(config));
    }
    errors
}

fn find_all<T: ApiResource>(
    account: Arc<Account>,
    parent_id: Option<&str>,
) -> BoxFuture<'_, ApiResult<Vec<FoundObject>>> {
    let adapter = ResourceAdapter::<T>::new(account, all_fields::<T>());
    Box::pin(async move { adapter.find_all(parent_id).await })
}
