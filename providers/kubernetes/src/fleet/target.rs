//! A cluster as a value, which says what cluster is meant and holds no credentials.

use std::sync::LazyLock;

use groundplan_core::{Code, Diagnostic, Diagnostics, Digest, Fields, Identity, Path, Value};
use groundplan_sdk::ValidateRequest;

use crate::tree::Tree;

/// What keys and plans call the cluster that the provider block describes.
const DEFAULT_CLUSTER: &str = "default";
const CONTEXT_FIELDS: [&str; 4] = ["context", "config_path", "name", "labels"];

/// The value of a `cluster` argument, or of one item of a bundle's `clusters`.
#[derive(Clone)]
pub struct ClusterTarget {
    pub name: String,
    pub labels: Fields,
    /// The value without its name and labels. Empty for the provider block's cluster.
    pub connection: Fields,
}

impl Default for ClusterTarget {
    fn default() -> Self {
        Self {
            name: DEFAULT_CLUSTER.to_owned(),
            labels: Fields::new(),
            connection: Fields::new(),
        }
    }
}

impl ClusterTarget {
    /// The cluster of a spec, or of a configuration that has been checked.
    pub fn of(spec: &Value) -> Self {
        spec.get("cluster")
            .map(Self::from_value)
            .unwrap_or_default()
    }

    fn from_value(value: &Value) -> Self {
        let Some(fields) = value.as_fields() else {
            return Self::default();
        };
        let connection = fields
            .iter()
            .filter(|(key, field)| !matches!(&***key, "name" | "labels") && !field.is_null());
        Self {
            name: value
                .text("name")
                .or(value.text("context"))
                .unwrap_or_default()
                .to_owned(),
            labels: value
                .get("labels")
                .and_then(Value::as_fields)
                .cloned()
                .unwrap_or_default(),
            connection: connection
                .map(|(key, field)| (key.clone(), field.clone()))
                .collect(),
        }
    }

    /// The `cluster` argument of a block.
    pub fn in_block(config: &Value) -> Result<Self, Diagnostic> {
        match config.given("cluster") {
            Some(cluster) => Self::read(cluster, Path::keys(["cluster"])),
            None => Ok(Self::default()),
        }
    }

    /// A value from the configuration, of which a plan must know the name, labels and container.
    pub fn read(value: &Value, argument: Path) -> Result<Self, Diagnostic> {
        Self::check(value, &argument)?;
        let target = Self::from_value(value);
        let is_unknown_field = |field| value.get(field).is_some_and(|part| !part.is_wholly_known());
        if target.name.is_empty()
            || ["name", "labels", "provider", "container"]
                .into_iter()
                .any(is_unknown_field)
        {
            let detail = "The cluster's name or labels are not known until apply, but a plan \
                 must say where each object goes. Give them values that are known; the rest of a \
                 cluster may come later.";
            return Err(
                Diagnostic::error(Code::InvalidArgument, "Invalid cluster", detail)
                    .in_argument(argument),
            );
        }
        Ok(target)
    }

    /// Checks what is known of a block's `cluster` argument.
    pub fn check_block(request: ValidateRequest<'_>) -> Diagnostics {
        let mut problems = Diagnostics::new();
        if let Some(cluster) = request.config.given("cluster") {
            problems.absorb(Self::check(cluster, &Path::keys(["cluster"])));
        }
        problems
    }

    /// Checks the parts of a cluster value that are known.
    pub fn check(value: &Value, argument: &Path) -> Result<(), Diagnostic> {
        let invalid = |detail: &str| {
            Diagnostic::error(Code::InvalidArgument, "Invalid cluster", detail)
                .in_argument(argument.clone())
        };
        if value.has_secret() {
            return Err(invalid(
                "A cluster is stored in state, so no part of it may be sensitive.",
            ));
        }
        if value.is_unknown() {
            return Ok(());
        }
        let given = |field| value.get(field).filter(|part| !part.is_null());
        let is_reference = given("provider").is_some() && given("container").is_some();
        let names_a_cluster = is_reference || given("context").is_some();
        let Some(fields) = value.as_fields().filter(|_| names_a_cluster) else {
            return Err(invalid(
                "A cluster is an object such as { context = \"edge-1\" }, or the `cluster` \
                 attribute of a resource that makes one.",
            ));
        };
        let is_unexpected = |key: &str| !is_reference && !CONTEXT_FIELDS.contains(&key);
        if let Some((key, _)) = fields
            .iter()
            .find(|(key, field)| is_unexpected(key) && !field.is_null())
        {
            let detail =
                format!("A cluster has context, config_path, name and labels, but no {key:?}.");
            return Err(invalid(&detail).suggesting(key, CONTEXT_FIELDS));
        }
        let is_text =
            |part: &Value| part.is_unknown() || part.as_str().is_some_and(|text| !text.is_empty());
        for field in ["context", "config_path", "name"] {
            if !given(field).is_none_or(is_text) {
                return Err(invalid(&format!(
                    "A cluster's {field} is a string that is not empty."
                )));
            }
        }
        if given("labels").is_some_and(|labels| !is_flat_map(labels)) {
            return Err(invalid("A cluster's labels are a map of strings."));
        }
        Ok(())
    }

    /// The form in a spec. Labels are left out, since they say nothing about an object once it is
    /// placed.
    pub fn stored(&self) -> Value {
        if self.connection.is_empty() {
            return DEFAULT_CLUSTER.into();
        }
        let mut stored = self.connection.clone();
        stored.insert("name", self.name.as_str().into());
        stored.into()
    }

    /// A digest that is the same for values which differ only in name and labels.
    pub fn connection_digest(&self) -> Digest {
        // Each object asks several times, and mostly about the provider block's cluster.
        static OF_PROVIDER_BLOCK: LazyLock<Digest> = LazyLock::new(|| digest_of(Fields::new()));
        if self.connection.is_empty() {
            *OF_PROVIDER_BLOCK
        } else {
            digest_of(self.connection.clone())
        }
    }

    /// The identity of the object that is this cluster, if a provider made it.
    pub fn container(&self) -> Option<Identity> {
        self.connection
            .get("container")?
            .as_str()
            .map(Identity::new)
    }

    /// Whether objects that were recorded on `self` are expected on `other`.
    ///
    /// This goes by names alone. The cluster's id is checked when the objects are read.
    pub fn continues_as(&self, other: &Self) -> bool {
        self.name == other.name
            && self
                .container()
                .zip(other.container())
                .is_none_or(|(old, new)| old == new)
    }
}

fn digest_of(connection: Fields) -> Digest {
    let mut hasher = blake3::Hasher::new();
    Value::from(connection).hash_into(&mut hasher);
    Digest::finish(&hasher)
}

fn is_flat_map(value: &Value) -> bool {
    let is_scalar = |part: &Value| part.as_fields().is_none() && part.as_items().is_none();
    value.is_unknown()
        || value
            .as_fields()
            .is_some_and(|fields| fields.values().all(is_scalar))
}
