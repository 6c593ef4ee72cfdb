//! Importing an object by its id or its identity, or from a Terraform state.

use async_trait::async_trait;
use groundplan_core::schema::Presence;
use groundplan_core::{Code, Diagnostic, Diagnostics, PluginState, Result, Value};
use groundplan_plugin_client::{ImportKey, ResourceState};
use groundplan_sdk::{ImportRequest, Importable, Imported, no_import_by_identity};

use super::{PluginResource, read, upgrade};
use crate::values::{as_configuration, to_generate};

#[async_trait]
impl Importable for PluginResource {
    async fn import(&self, request: ImportRequest<'_>) -> Result<Vec<Imported>> {
        let remembered = request.remembered.and_then(PluginState::from_value);
        let state = match (remembered, request.identity) {
            (Some(remembered), _) => upgrade::upgraded(self, &remembered).await?,
            (None, Some(identity)) => find(self, ImportKey::Identity(identity)).await?,
            (None, None) => find(self, ImportKey::Id(request.id)).await?,
        };
        let marks = state.value.clone();
        let object = self.taken_over(state, request.config, &marks)?;
        Ok(vec![Imported {
            key: None,
            is_shared: false,
            object,
        }])
    }

    async fn describe(&self, id: &str) -> Result<Value> {
        describe(self, ImportKey::Id(id)).await
    }

    async fn describe_identity(&self, identity: &Value) -> Result<Value> {
        describe(self, ImportKey::Identity(identity)).await
    }
}

async fn describe(resource: &PluginResource, key: ImportKey<'_>) -> Result<Value> {
    let object = resource.object(find(resource, key).await?, &Value::NULL, &Value::NULL)?;
    Ok(to_generate(resource.block(), &object.attributes))
}

/// The one object that `key` names. A plugin's import takes any id, and only a read tells whether
/// the object exists.
async fn find(resource: &PluginResource, key: ImportKey<'_>) -> Result<ResourceState> {
    let identity;
    let (key, shown) = match key {
        ImportKey::Id(id) => (key, format!("the id {id:?}")),
        ImportKey::Identity(given) => {
            identity = checked_identity(resource, given)?;
            let shown = format!("the identity {}", given.reveal_json());
            (ImportKey::Identity(&identity), shown)
        }
    };
    let session = &resource.session;
    let name = resource.name();
    let reply = session.configured().await?.import(name, key).await?;
    let mut objects = session.accept(&resource.subject(), reply);
    // Older plugins add related objects of other types, which have import blocks of their own.
    objects.retain(|(type_name, state)| type_name == name && !state.value.is_null());
    let found = match &objects[..] {
        [] => None,
        [(_, state)] => read::refresh(resource, &resource.normalized(state.clone())).await?,
        several => {
            let count = several.len();
            return Err(cannot_import(format!(
                "{count} objects have {shown}. Name one."
            )));
        }
    };
    found.ok_or_else(|| cannot_import(format!("There is no {name} with {shown}.")))
}

/// An import block's `identity` in the type of the identity's schema.
fn checked_identity(resource: &PluginResource, given: &Value) -> Result<Value> {
    let schema = resource.ty.identity.as_ref();
    let block = &schema.ok_or_else(no_import_by_identity)?.block;
    let name = resource.name();
    let mut keys = given.as_fields().into_iter().flat_map(|it| it.keys());
    if let Some(key) = keys.find(|key| block.attribute(key).is_none()) {
        let detail = format!("The identity of {name} has no attribute {key:?}.");
        let names = block.attributes.iter().map(|attribute| &*attribute.name);
        let error = Diagnostic::error(Code::ImportFailed, "Cannot import", detail);
        return Err(error.suggesting(key, names).into());
    }
    for attribute in &block.attributes {
        let key = &attribute.name;
        if attribute.presence == Presence::Required && given.get(key).is_none_or(Value::is_null) {
            return Err(cannot_import(format!(
                "The identity of {name} needs {key:?}."
            )));
        }
    }
    as_configuration(block, given)
        .map_err(|error| cannot_import(format!("The identity does not fit {name}: {error}.")))
}

fn cannot_import(detail: String) -> Diagnostics {
    Diagnostic::error(Code::ImportFailed, "Cannot import", detail).into()
}
