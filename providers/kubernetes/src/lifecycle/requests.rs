//! The requests that change an object. A plan sends the same ones as dry runs.

use groundplan_core::{Fields, Lineage, Value};
use http::Method;
use serde_json::{Value as Json, json};

use crate::api::{ApiError, Call, Cluster, RawObject, Resource, Snapshot, escape};
use crate::diff::owners::{PATCH_MANAGER, is_by_hand};
use crate::manifest::nulls::with_nulls_of;
use crate::object::bookkeeping::LINEAGE;
use crate::object::reference::Reference;
use crate::tree::Tree;

/// A resource version that no stored object has. The server disregards it when it creates an
/// object, so a server-side apply with it can create one but never change one.
const ONLY_IF_ABSENT: &str = "1";

/// Sends the writes of one object.
#[derive(Clone, Copy)]
pub struct Sender<'a> {
    pub cluster: &'a Cluster,
    pub resource: &'a Resource,
    pub reference: &'a Reference,
    pub manager: &'a str,
    /// Absent before there is a state, and for an object that is part of the cluster.
    pub lineage: Option<&'a Lineage>,
    pub dry_run: bool,
}

/// The server's answer to a write.
pub struct WriteReply {
    pub object: Snapshot,
    pub warnings: Vec<String>,
}

impl Sender<'_> {
    /// A server-side apply that conflicts if the object exists.
    pub async fn create(&self, manifest: &Value) -> Result<WriteReply, ApiError> {
        self.apply(manifest, Some(ONLY_IF_ABSENT)).await
    }

    /// Creates the object with a POST. A dry run of a replacement uses this, because the server
    /// validates the object before it finds that the name is taken.
    pub async fn post(&self, manifest: &Value) -> Result<WriteReply, ApiError> {
        let collection = self
            .resource
            .collection_path(self.reference.namespace.as_deref());
        let path = self.with_query(collection, self.manager);
        let body = self.stamped(manifest, None).reveal_json();
        self.send(Call::with_body(Method::POST, path, &body)).await
    }

    /// A server-side apply, which conflicts if the object is not at `resource_version`.
    pub async fn apply(
        &self,
        manifest: &Value,
        resource_version: Option<&str>,
    ) -> Result<WriteReply, ApiError> {
        let path = self.with_query(self.resource.object_path(self.reference), self.manager)
            + "&force=true";
        let body = self.stamped(manifest, resource_version).reveal_json();
        self.send(Call::server_side_apply(path, &body)).await
    }

    /// Turns `live` into `target` with a merge patch. With `adopting`, the patch also takes over
    /// the `managedFields` entries of kubectl and Helm.
    pub async fn patch(
        &self,
        live: &Snapshot,
        target: &Value,
        adopting: bool,
    ) -> Result<WriteReply, ApiError> {
        let mut target = self.stamped(target, (!self.dry_run).then_some(&live.resource_version));
        if target.dig("metadata.annotations").is_none()
            && live.body.dig("metadata.annotations").is_some()
        {
            // Removing the whole map would also take the annotations that `body` leaves out.
            target.put(&["metadata", "annotations"], Fields::new().into());
        }
        if let Some(entries) = adopted_field_managers(live).filter(|_| adopting) {
            target.put(&["metadata", "managedFields"], entries);
        }
        let path = self.with_query(self.resource.object_path(self.reference), PATCH_MANAGER);
        let call = Call::merge_patch(path, &merge_patch(&live.body, &target));
        let mut reply = self.send(call).await?;
        if self.dry_run {
            // A merge patch cannot write a null. The server-side apply that follows it does.
            reply.object.body = with_nulls_of(&reply.object.body, &target);
        }
        Ok(reply)
    }

    /// The object as it is sent: with this state's mark, and the resource version that it expects.
    fn stamped(&self, object: &Value, resource_version: Option<&str>) -> Value {
        let mut object = object.clone();
        if let Some(lineage) = self.lineage {
            object.put(
                &["metadata", "annotations", LINEAGE],
                lineage.as_str().into(),
            );
        }
        if let Some(version) = resource_version {
            object.put(&["metadata", "resourceVersion"], version.into());
        }
        if !self.resource.namespaced {
            object.take("metadata", "namespace");
        }
        object
    }

    fn with_query(&self, path: String, manager: &str) -> String {
        let dry_run = if self.dry_run { "&dryRun=All" } else { "" };
        format!(
            "{path}?fieldManager={}&fieldValidation=Strict{dry_run}",
            escape(manager)
        )
    }

    async fn send(&self, call: Call) -> Result<WriteReply, ApiError> {
        let reply = self.cluster.client.send(&call).await?;
        let object = RawObject::new(reply.body.into(), self.resource).parse();
        Ok(WriteReply {
            object: object.map_err(|failure| ApiError {
                uncertain: true,
                ..failure
            })?,
            warnings: reply.warnings,
        })
    }
}

/// The JSON merge patch that turns `from` into `to`.
pub fn merge_patch(from: &Value, to: &Value) -> Json {
    let (Some(old), Some(new)) = (from.as_fields(), to.as_fields()) else {
        return to.reveal_json();
    };
    let mut patch = serde_json::Map::new();
    for key in old.keys() {
        if !new.contains_key(key) {
            patch.insert(key.to_string(), Json::Null);
        }
    }
    for (key, value) in new.iter() {
        let before = old.get(key);
        if before != Some(value) {
            let change = merge_patch(before.unwrap_or(&Value::NULL), value);
            patch.insert(key.to_string(), change);
        }
    }
    Json::Object(patch)
}

/// The object's `managedFields`, with the entries of kubectl and Helm joined into one for
/// [`PATCH_MANAGER`]. It is `None` if there are no such entries.
pub fn adopted_field_managers(live: &Snapshot) -> Option<Value> {
    let api_version = live.whole.text("apiVersion");
    let is_theirs = |entry: &&Value| is_by_hand(entry) && entry.text("apiVersion") == api_version;
    let (theirs, mut entries): (Vec<&Value>, Vec<&Value>) =
        live.managed_fields().iter().partition(is_theirs);
    if theirs
        .iter()
        .all(|entry| entry.text("manager") == Some(PATCH_MANAGER))
    {
        return None;
    }
    let ours = json!({
        "manager": PATCH_MANAGER,
        "operation": "Update",
        "apiVersion": api_version,
        "fieldsType": "FieldsV1",
    });
    let mut ours = Value::from_json(&ours);
    let fields = theirs
        .iter()
        .filter_map(|entry| entry.get("fieldsV1"))
        .cloned()
        .reduce(|left, right| union(&left, &right));
    ours.put(&["fieldsV1"], fields?);
    entries.push(&ours);
    Some(Value::tuple(entries.into_iter().cloned()))
}

/// Joins two sets of fields in the format of `managedFields`.
fn union(left: &Value, right: &Value) -> Value {
    let (Some(left), Some(right)) = (left.as_fields(), right.as_fields()) else {
        return left.clone();
    };
    let mut joined = left.clone();
    for (key, below) in right.iter() {
        let below = match left.get(key) {
            Some(other) => union(other, below),
            None => below.clone(),
        };
        joined.insert(key.clone(), below);
    }
    // An owned field is written `{}` if it has no owned children, and otherwise has `.` among them.
    if left.is_empty() != right.is_empty() {
        joined.insert(".", Fields::new().into());
    }
    joined.into()
}
