//! A live object at one moment.

use std::sync::Arc;

use groundplan_core::{Lineage, Value};

use super::client::{Call, Client};
use super::error::ApiError;
use super::resource::Resource;
use crate::object::bookkeeping::{LINEAGE, strip_bookkeeping};
use crate::object::reference::Reference;
use crate::object::secrets;
use crate::tree::Tree;

/// An object as the server sent it. It is kept as text, which takes a fraction of the memory of a
/// parsed tree, since most objects are parsed only once.
#[derive(Clone)]
pub struct RawObject {
    text: Arc<str>,
    /// The items of a list state neither their version nor their kind, so both are kept here.
    api_version: Arc<str>,
    kind: Arc<str>,
}

/// A parsed live object.
#[derive(Clone)]
pub struct Snapshot {
    /// Everything, status included. No secret in it is marked.
    pub whole: Value,
    /// Without status and the server's metadata, and with a Secret's values marked.
    pub body: Value,
    pub uid: String,
    pub resource_version: String,
    /// The state that manages the object, if one has marked it.
    pub lineage: Option<Lineage>,
    pub terminating: bool,
}

impl RawObject {
    /// Wraps the JSON text of an object of `resource`.
    pub fn new(text: Arc<str>, resource: &Resource) -> Self {
        let api_version = resource.kind.api_version(&resource.version).into();
        Self {
            text,
            api_version,
            kind: resource.kind.name.as_str().into(),
        }
    }

    /// Reads one object. It is `None` only if the API itself says that the object does not exist.
    pub(super) async fn get(
        client: &Client,
        resource: &Resource,
        reference: &Reference,
    ) -> Result<Option<Self>, ApiError> {
        match client
            .send(&Call::get(resource.object_path(reference)))
            .await
        {
            Ok(reply) => Ok(Some(Self::new(reply.body.into(), resource))),
            Err(failure) if failure.is_not_found(&reference.name) => Ok(None),
            Err(failure) => Err(failure),
        }
    }

    /// Parses the text. It fails if that is not an object with a name.
    pub fn parse(&self) -> Result<Snapshot, ApiError> {
        let mut whole = Value::parse_json(&self.text)
            .ok()
            .filter(|object| object.text("metadata.name").is_some())
            .ok_or_else(|| ApiError::other("the answer is not a Kubernetes object"))?;
        whole.put(&["apiVersion"], self.api_version.clone().into());
        whole.put(&["kind"], self.kind.clone().into());
        let mut body = whole.clone();
        strip_bookkeeping(&mut body);
        secrets::mark_values(&mut body);
        let text = |field| whole.text(field).unwrap_or_default().to_owned();
        Ok(Snapshot {
            uid: text("metadata.uid"),
            resource_version: text("metadata.resourceVersion"),
            lineage: whole.annotation(LINEAGE).map(Lineage::new),
            terminating: whole.text("metadata.deletionTimestamp").is_some(),
            body,
            whole,
        })
    }
}

impl Snapshot {
    /// The entries of `metadata.managedFields`.
    pub fn managed_fields(&self) -> &[Value] {
        self.whole.items("metadata.managedFields")
    }

    /// The version that the object was read in, without its group.
    pub fn version(&self) -> &str {
        self.whole
            .text("apiVersion")
            .and_then(|text| text.rsplit('/').next())
            .unwrap_or_default()
    }

    /// Marks as secret whatever is secret in one of `manifests`.
    #[must_use]
    pub fn marked_like(mut self, manifests: &[&Value]) -> Self {
        self.body = secrets::mark_like(&self.body, manifests);
        self
    }
}
