//! `terraform_data`: holds a value, and takes part in the order and in replacement.

use async_trait::async_trait;
use groundplan_core::schema::{Attribute, BlockSchema, ResourceSchema};
use groundplan_core::{Data, Result, Type, Value};
use groundplan_sdk::{
    ApplyFailure, ApplyRequest, DeleteRequest, ImportRequest, Importable, Imported, Object,
    PlanRequest, Planned, PlannedAction, ReadRequest, Reading, RecoverRequest, ResourceDefinition,
    ResourceType, not_importable,
};

use crate::block::attribute;
use crate::record_only;
use crate::session::BuiltinSession;

const TYPE_NAME: &str = "terraform_data";

/// The type's schema, and how to bind it to a session.
pub fn definition() -> ResourceDefinition<BuiltinSession> {
    let block = BlockSchema::of(vec![
        Attribute::optional("input", Type::Any, "The value to hold."),
        Attribute::optional(
            "triggers_replace",
            Type::Any,
            "A change replaces the resource.",
        ),
        Attribute::computed("output", Type::Any, "The input, once it is applied."),
        Attribute {
            never_null: true,
            ..Attribute::computed("id", Type::String, "A random UUID.")
        },
    ]);
    let description = "Holds a value, and takes part in the order and in replacement.";
    let schema = ResourceSchema {
        is_quick: true,
        successor_of: Some("null_resource".into()),
        ..ResourceSchema::new(TYPE_NAME, description, block)
    };
    ResourceDefinition::new(schema, |_session| TerraformData)
}

struct TerraformData;

#[async_trait]
impl ResourceType for TerraformData {
    async fn read(&self, requests: &[ReadRequest<'_>]) -> Vec<Result<Reading>> {
        record_only::read(requests)
    }

    async fn plan(&self, request: PlanRequest<'_>) -> Result<Planned> {
        let mut planned = record_only::plan(&request, "triggers_replace");
        let input = attribute(&request.desired.spec, "input");
        let is_output_known = match planned.action {
            PlannedAction::Create | PlannedAction::Replace(_) => input.is_null(),
            PlannedAction::NoOp | PlannedAction::Update => request
                .prior
                .is_some_and(|prior| attribute(&prior.spec, "input") == input),
        };
        let output = if is_output_known {
            input.clone()
        } else {
            unknown_like(input)
        };
        set_output(&mut planned.attributes, output);
        Ok(planned)
    }

    async fn apply(&self, request: ApplyRequest<'_>) -> Result<Object, ApplyFailure> {
        let id = match record_only::existing_id(&request) {
            Some(id) => id,
            None => uuid::Uuid::new_v4().to_string().into(),
        };
        let mut object = record_only::record(request.spec, id);
        copy_input_to_output(&mut object);
        Ok(object)
    }

    async fn delete(&self, _request: DeleteRequest<'_>) -> Result<(), ApplyFailure> {
        Ok(())
    }

    async fn recover(&self, _request: RecoverRequest<'_>) -> Result<Option<Object>> {
        Ok(None)
    }

    fn importable(&self) -> Option<&dyn Importable> {
        Some(self)
    }
}

#[async_trait]
impl Importable for TerraformData {
    async fn import(&self, request: ImportRequest<'_>) -> Result<Vec<Imported>> {
        let mut imported = record_only::import(&request, &["id", "output"]);
        copy_input_to_output(&mut imported.object);
        Ok(vec![imported])
    }

    async fn describe(&self, _id: &str) -> Result<Value> {
        Err(not_importable(TYPE_NAME))
    }
}

fn copy_input_to_output(object: &mut Object) {
    let input = attribute(&object.spec, "input").clone();
    set_output(&mut object.attributes, input);
}

fn set_output(attributes: &mut Value, output: Value) {
    if let Some(fields) = attributes.fields_mut() {
        fields.insert("output", output);
    }
}

/// An unknown value that is secret exactly where `value` is, so that a plan already shows where a
/// secret would flow.
fn unknown_like(value: &Value) -> Value {
    let has_secret = value.has_secret();
    if has_secret && !value.is_sensitive() && !matches!(value.data(), Data::Set(..)) {
        return value.map_children(|_, child| unknown_like(child));
    }
    Value::unknown(value.ty()).sensitive_if(has_secret)
}
