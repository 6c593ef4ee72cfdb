//! `data "terraform_remote_state"`: the outputs of another state, ours or Terraform's.
//!
//! It reads through the same backends as a stack does, so this provider alone imports `state`.

use std::sync::Arc;

use async_trait::async_trait;
use groundplan_core::schema::{Attribute, BlockSchema, ProviderSchema, ResourceSchema};
use groundplan_core::{Code, Diagnostic, Diagnostics, Path, Result, Type, Value};
use groundplan_io::Workspace;
use groundplan_sdk::{
    DataRequest, DataSource, DataSourceDefinition, Provider, Session, ValidateRequest,
};
use groundplan_state::{Backend, BackendOptions, credential_arguments};

/// The provider's local name.
pub const PROVIDER_NAME: &str = "remote_state";

/// The provider, which has one data source and no settings.
pub fn provider() -> Provider {
    let schema = ProviderSchema::new(PROVIDER_NAME, BlockSchema::default());
    Provider::builder(schema, |_, surroundings| {
        Ok(RemoteStateSession {
            workspace: surroundings.workspace.clone(),
        })
    })
    .data_source(definition())
    .build()
}

struct RemoteStateSession {
    workspace: Workspace,
}

impl Session for RemoteStateSession {}

fn definition() -> DataSourceDefinition<RemoteStateSession> {
    let block = BlockSchema::of(vec![
        Attribute::required("backend", Type::String, "local, s3 or kubernetes."),
        Attribute::optional("config", Type::Any, "The backend's arguments."),
        Attribute::optional(
            "workspace",
            Type::String,
            "The workspace, if not the default one.",
        ),
        Attribute::optional(
            "defaults",
            Type::Any,
            "Values for the outputs that the state lacks.",
        ),
        Attribute::computed("outputs", Type::Any, "The root outputs, by name."),
    ]);
    let description = "Reads the outputs of a Groundplan, Terraform or OpenTofu state.";
    let mut schema =
        ResourceSchema::new("terraform_remote_state", description, block).with_guide("state.md");
    schema.reads_other_state = true;
    for name in credential_arguments() {
        schema.secret_arguments.push(Path::keys(["config", &name]));
    }
    DataSourceDefinition::new(schema, RemoteState).validated_by(validate)
}

fn validate(request: ValidateRequest) -> Diagnostics {
    let is_wrong =
        |value: &Value| !value.is_null() && !value.is_unknown() && value.as_fields().is_none();
    let mut errors = Diagnostics::new();
    for name in ["config", "defaults"] {
        if request.config.get(name).is_some_and(is_wrong) {
            let detail = format!("{name} must be an object.");
            let error = Diagnostic::error(Code::InvalidArgument, "Invalid value", detail);
            errors.push(error.in_argument(Path::keys([name])));
        }
    }
    errors
}

struct RemoteState(Arc<RemoteStateSession>);

#[async_trait]
impl DataSource for RemoteState {
    async fn read(&self, request: DataRequest<'_>) -> Result<Value> {
        let block = request.config;
        let workspace = &self.0.workspace;
        let options = || BackendOptions::of_remote_state(block, workspace);
        let marked_config = options().config_with_credentials_marked();
        let outputs = match workspace.planned_outputs.of(&options().place().await?) {
            Some(planned) => planned,
            None => {
                let backend = Backend::open(options()).await?;
                let stored = backend
                    .read_outputs()
                    .await?
                    .ok_or_else(|| no_state(&backend))?;
                Value::object(
                    stored
                        .into_iter()
                        .map(|(name, output)| (name, output.value)),
                )
            }
        };

        let defaults = block.get("defaults").map(Value::with_marks_on_leaves);
        let defaults = defaults.as_ref().and_then(Value::as_fields);
        let defaults = defaults
            .into_iter()
            .flat_map(|fields| fields.iter())
            .map(|(name, value)| (name.to_string(), value.clone()));
        let stored = outputs
            .as_fields()
            .into_iter()
            .flat_map(|fields| fields.iter());
        let stored = stored.map(|(name, value)| (name.to_string(), value.clone()));

        let mut answer = block.as_fields().cloned().unwrap_or_default();
        answer.insert("config", marked_config);
        answer.insert("outputs", Value::object(defaults.chain(stored)));
        Ok(answer.into())
    }
}

fn no_state(backend: &Backend) -> Diagnostic {
    let detail = format!(
        "There is no state at {}, and none of Terraform's beside it. Apply that configuration \
         first, or plan both with -all.",
        backend.location()
    );
    Diagnostic::error(Code::NoState, "Unable to find remote state", detail)
}
