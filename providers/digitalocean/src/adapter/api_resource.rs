//! What one resource type has to say for itself. The adapter does the rest.

use async_trait::async_trait;
use groundplan_core::schema::ResourceSchema;
use groundplan_core::{Identity, OperationId, ProviderAddress, Result, Value};
use groundplan_sdk::{CredentialUse, PlannedDelete};
use serde_json::Value as Json;

use super::review::Review;
use crate::account::Account;
use crate::api::{ApiResult, Client, Model, Service};
use crate::fields::Field;
use crate::operation::Operation;

/// A resource type whose objects are in one collection of the API.
///
/// Most methods get specs and attributes as JSON, in which whatever is unknown or withheld is null.
/// `spec` is the spec that the object was made from, or is being made from. During an import it may
/// hold no more than the argument of [`ApiResource::PARENT`].
#[async_trait]
pub trait ApiResource: Send + Sync + 'static {
    /// The object as the API describes it.
    type Model: Model;

    const NAME: &'static str;
    const DESCRIPTION: &'static str;
    const IDENTITY: IdentityKind = IdentityKind::Id;
    /// The arguments that can only be raised.
    const ONE_WAY: &'static [&'static str] = &[];
    const CREATE_LOOKUP: CreateLookup = CreateLookup::NewCandidate;
    /// Set if an object can be found only through another.
    const PARENT: Option<Parent> = None;
    /// The attributes that, joined by commas, make the id that Terraform imports an object by.
    ///
    /// It is `None` if Terraform cannot import the type.
    const TERRAFORM_ID: Option<&'static [&'static str]> = Some(&["id"]);

    // The schema.

    /// Its arguments and attributes. The adapter adds `id` and `timeouts`.
    fn fields() -> Vec<Field>;

    /// Sets what the schema says beyond the fields.
    fn adjust_schema(_schema: &mut ResourceSchema) {}

    /// Checks what no single field's rules can.
    fn validate(_config: &Value) -> Result<()> {
        Ok(())
    }

    // Reading.

    fn service<'a>(api: &'a Client, spec: &Json) -> Service<'a, Self::Model>;

    /// For a link, whether the object that was read has it.
    fn exists(_model: &Self::Model, _spec: &Json) -> bool {
        true
    }

    /// Fills in the parts of the model that take further requests.
    async fn fetch_details(_api: &Client, _model: &mut Self::Model, _spec: &Json) -> ApiResult<()> {
        Ok(())
    }

    /// Fills in the parts of the model that the `reissued` fields are made from.
    async fn issue_credentials(
        _api: &Client,
        _model: &mut Self::Model,
        _spec: &Json,
        _purpose: CredentialUse,
    ) -> ApiResult<()> {
        Ok(())
    }

    /// Every field that the API returns, under its name in the schema. Other keys are ignored.
    fn attributes(model: &Self::Model, spec: &Json) -> Json;

    /// Fills in the attributes that follow from the others, whether those are planned or read.
    ///
    /// `identity` is the object's own if it is a container, and is otherwise null.
    fn derive_attributes(_attributes: &mut Value, _identity: &Value, _block: &ProviderAddress) {}

    fn ready_state(_model: &Self::Model, _spec: &Json) -> ReadyState {
        ReadyState::Ready
    }

    // Planning.

    /// Adjusts a spec before it is planned.
    fn prepare_spec(_spec: &mut Value) {}

    /// The names that the object holds, and that no other of its type can have at the same time.
    fn unique_names(_spec: &Json) -> Vec<String> {
        Vec::new()
    }

    /// The object that takes this one with it when it is deleted.
    fn container(_account: &Account, _spec: &Json) -> Option<Identity> {
        None
    }

    /// An argument that can change in place in one direction only, and is changing in the other.
    fn irreversible_change(_spec: &Json, _before: &Json) -> Option<&'static str> {
        None
    }

    /// Whether an interrupted update left work that comparing the object with `spec` does not show.
    fn has_work_left(_spec: &Json, _recorded: &Json, _live: &Json) -> bool {
        false
    }

    /// Checks, prices and describes a create or an update.
    async fn review(_review: &mut Review<'_>) -> Result<()> {
        Ok(())
    }

    /// Checks, prices and describes a deletion.
    async fn review_deletion(_api: &Client, _attributes: &Json) -> Result<PlannedDelete> {
        Ok(PlannedDelete::default())
    }

    // Writing.

    /// Sends the request that creates the object, and returns its id.
    async fn create(operation: &Operation<'_>, spec: &Json) -> ApiResult<String>;

    /// Changes an object in place. It also finishes a new one, if `create` cannot set everything.
    async fn update(_update: &Update<'_, Self::Model>) -> ApiResult<()> {
        Ok(())
    }

    async fn delete(operation: &Operation<'_>, model: &Self::Model, spec: &Json) -> ApiResult<()> {
        let service = Self::service(operation.api, spec);
        operation.delete(&service, &model.id(), &[]).await
    }

    // Finding a create whose reply was lost.

    /// Whether this could be the object that creating `spec` made.
    fn matches_spec(model: &Self::Model, spec: &Json) -> bool;

    /// The ids of the objects that the create `operation_id` may have made.
    async fn candidates(
        api: &Client,
        spec: &Json,
        _operation_id: &OperationId,
    ) -> ApiResult<Vec<String>> {
        let all = Self::service(api, spec).list(&[]).await?;
        let matching = all.iter().filter(|model| Self::matches_spec(model, spec));
        Ok(matching.map(Model::id).collect())
    }

    /// Whether a candidate is in use in a way that shows that someone else made it.
    async fn is_someone_elses(_api: &Client, _id: &str) -> ApiResult<bool> {
        Ok(false)
    }

    /// Removes whatever `create` added only so that the object could be found again.
    async fn remove_create_marker(_api: &Client, _model: &Self::Model) {}

    /// A sentence on why an object that the API accepted may never have appeared.
    fn why_missing(_spec: &Json) -> Option<&'static str> {
        None
    }

    // Importing.

    /// All that an import can find.
    async fn list_all(api: &Client, spec: &Json) -> ApiResult<Vec<Self::Model>> {
        Ok(Self::service(api, spec).listing().await?.all.clone())
    }

    /// Corrects the configuration that was made from an object's attributes.
    fn adjust_config(_model: &Self::Model, _config: &mut Value) {}
}

/// What an object's identity is made from.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum IdentityKind {
    /// The id that DigitalOcean gives it.
    Id,
    /// Its name, which is also its id.
    Name,
    /// Other objects live in it, and must be able to name it before it exists. So it is given an
    /// identity when it is first planned, and its replacements keep that.
    Container,
    /// It has none, because it only ties two other objects together.
    Link,
}

/// Which of [`ApiResource::candidates`] is the object of a create whose reply was lost.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum CreateLookup {
    /// Any candidate is the one.
    AnyCandidate,
    /// The one that was not there before the create.
    NewCandidate,
    /// The same, and such creates are sent one at a time. Either their objects look alike, or the
    /// API does not cope with two at once.
    NewCandidateOneAtATime,
}

/// The object through which another is found, as a DNS record is through its domain.
#[derive(Clone, Copy)]
pub struct Parent {
    pub type_name: &'static str,
    /// The child's argument that holds the parent's id.
    pub argument: &'static str,
}

/// Whether an object can be used yet. A create or an update waits until it can.
pub enum ReadyState {
    Ready,
    /// With the words that follow its id in "waiting for", such as `to start`.
    Pending(&'static str),
    /// With the words that follow its type and id in the error.
    Failed(String),
}

/// An update in place of one object.
pub struct Update<'a, M> {
    pub operation: &'a Operation<'a>,
    pub id: &'a str,
    /// The object as it was just read.
    pub live: &'a M,
    /// The attributes of `live`.
    pub before: &'a Json,
    /// The attributes that are wanted: the spec, with present values where it leaves them open.
    pub after: &'a Json,
    /// The names of the fields that differ.
    pub changed: &'a [&'static str],
    /// The recorded attributes, if this update takes up one that was interrupted.
    pub resumed_from: Option<&'a Json>,
}

impl<M> Update<'_, M> {
    /// Whether the field differs, and so has to be written.
    pub fn changes(&self, name: &str) -> bool {
        self.changed.contains(&name)
    }
}
