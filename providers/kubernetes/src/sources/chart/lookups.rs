//! Reads from the cluster what a template's `lookup` asks for.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use groundplan_core::{Digest, Result, Value};
use serde::{Deserialize, Serialize};

use super::probing::with_other_secrets;
use crate::api::{ApiError, Cluster, Selector};
use crate::object::reference::{GroupKind, Reference};
use crate::object::secrets;
use crate::sources::rendered::digest_of;
use crate::tree::Tree;

/// One call of `lookup`. Without a name, it asks for a list.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Lookup {
    pub api_version: String,
    pub kind: String,
    pub namespace: Option<String>,
    pub name: Option<String>,
}

impl Lookup {
    /// The objects that it finds, with the values of Secrets marked.
    pub async fn read(&self, cluster: &Cluster) -> Result<Vec<Value>, ApiError> {
        let (group, version) = self
            .api_version
            .split_once('/')
            .unwrap_or(("", &self.api_version));
        let kind = GroupKind::new(group, &self.kind);
        let Some(resource) = cluster.discovery.resolve(&kind, version).await? else {
            return Ok(Vec::new());
        };
        let namespace = self.namespace.clone().filter(|_| resource.namespaced);
        let found = match &self.name {
            None => {
                let selector = Selector::by_labels(namespace.as_deref(), "");
                cluster.select(&resource, selector, usize::MAX).await?
            }
            Some(_) if resource.namespaced && namespace.is_none() => Vec::new(),
            Some(name) => {
                let reference = Reference {
                    kind,
                    version: version.to_owned(),
                    namespace,
                    name: name.clone(),
                };
                Vec::from_iter(cluster.fetch(&resource, &reference).await?)
            }
        };
        let mut objects: Vec<Value> = found.into_iter().map(|live| live.whole).collect();
        for object in &mut objects {
            secrets::mark_values(object);
            secrets::remember(object, &cluster.workspace.redactor);
        }
        Ok(objects)
    }
}

/// A digest that changes whenever one of the objects does. It says nothing of their content.
pub fn digest<'a>(answers: impl Iterator<Item = &'a Vec<Value>>) -> Digest {
    let version = |object: &Value| {
        Value::tuple(["metadata.uid", "metadata.resourceVersion"].map(|it| object.cloned_at(it)))
    };
    let versions = answers.map(|objects| Value::tuple(objects.iter().map(version)));
    digest_of(&[&Value::tuple(versions)])
}

/// The [`digest`] of what `lookups` find now.
pub async fn digest_now(lookups: &[Lookup], cluster: &Cluster) -> Result<Digest> {
    let mut answers = Vec::new();
    for lookup in lookups {
        answers.push(
            lookup
                .read(cluster)
                .await
                .map_err(|failure| cluster.failed(&failure))?,
        );
    }
    Ok(digest(answers.iter()))
}

/// The values of a Secret, decoded and marked.
pub fn decoded_secrets(object: &Value) -> impl Iterator<Item = Value> {
    let data = object
        .entries("data")
        .filter(|_| secrets::is_secret(object));
    data.filter_map(|(_, value)| Some(Value::from(decoded(value)?).sensitive()))
}

fn decoded(value: &Value) -> Option<String> {
    String::from_utf8(STANDARD.decode(value.as_str()?).ok()?).ok()
}

/// The object with other secrets of the same form, which shows where a template puts them.
pub fn disguised(object: &Value) -> Value {
    let mut other = with_other_secrets(object);
    for (key, value) in object
        .entries("data")
        .filter(|_| secrets::is_secret(object))
    {
        let bytes = match decoded(value) {
            Some(text) => {
                let text = with_other_secrets(&Value::from(text).sensitive());
                text.as_str().unwrap_or_default().as_bytes().to_vec()
            }
            None => b"other".to_vec(),
        };
        other.put(&["data", key], STANDARD.encode(bytes).into());
    }
    other
}
