//! What the commands `backup` and `status -live` ask of a cluster, outside any plan.

mod backup;
mod status;

use groundplan_core::{Identity, ProviderAddress, Result, Value};
use serde::{Deserialize, Serialize};

use crate::live::Cluster;
use crate::values::field;

/// A request that travels in a reference to a cluster. Resolving the reference gives its answer.
#[derive(Serialize, Deserialize)]
pub enum Errand {
    /// The answer is what `status -live -json` prints for the cluster.
    Status,
    /// The answer has the backup's `name`.
    BackUp,
    /// Without recipients, those of the `backup` block are used.
    BackUpToFile {
        path: String,
        recipients: Vec<String>,
    },
    /// The answer's `backups` each have a `name`, `taken`, `bytes` and `is_of_this_cluster`.
    ListBackups,
}

impl Errand {
    /// A reference to the cluster with the identity `container`, which carries this request.
    pub fn reference(&self, provider: &ProviderAddress, container: &Identity) -> Value {
        reference_with(provider, container, "errand", self)
    }

    pub(crate) fn of(reference: &Value) -> Option<Self> {
        Self::deserialize(field(reference, "errand").reveal_json()).ok()
    }

    pub(crate) async fn run(self, cluster: &Cluster) -> Result<Value> {
        let answer = match self {
            Self::Status => status::report(cluster).await?,
            Self::BackUp => backup::store(cluster).await?,
            Self::BackUpToFile { path, recipients } => {
                backup::save(cluster, &path, &recipients).await?
            }
            Self::ListBackups => backup::list(cluster).await?,
        };
        Ok(Value::from_json(&answer))
    }
}

/// A reference to the cluster with the identity `container`, with a `request` in the field `name`.
pub(crate) fn reference_with(
    provider: &ProviderAddress,
    container: &Identity,
    name: &str,
    request: &impl Serialize,
) -> Value {
    let request = serde_json::to_value(request).unwrap_or_default();
    Value::object([
        ("provider", provider.as_str().into()),
        ("container", container.as_str().into()),
        (name, Value::from_json(&request)),
    ])
}
