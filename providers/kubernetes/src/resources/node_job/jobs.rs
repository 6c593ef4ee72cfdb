//! One block's Jobs on the cluster.

use std::sync::Arc;
use std::time::Duration;

use groundplan_core::{Code, Diagnostic, Lineage, Value};
use groundplan_sdk::{ApplyContext, ApplyFailure};
use http::Method;
use serde_json::json;

use super::nodes::Node;
use super::spec::{INPUTS, LABEL, NodeJobSpec};
use crate::api::{ApiError, Call, Cluster, RawObject, Resource, Selector, Snapshot};
use crate::health::readiness::{self, Expectation, ReadyState};
use crate::lifecycle::{Waiter, application_failure, until_gone};
use crate::manifest::spec::FIELD_MANAGER;
use crate::object::bookkeeping::LINEAGE;
use crate::object::reference::{GroupKind, Reference};
use crate::tree::{Tree, path};

/// How long it may take for a Job to be accepted, or to go.
const WRITE_TIMEOUT: Duration = Duration::from_secs(300);
/// How long the server may take to act on a role or a namespace that was written just before.
const PROPAGATION_DELAY: Duration = Duration::from_secs(10);

/// The Jobs that one state has made for one block.
pub struct Jobs<'a> {
    pub cluster: &'a Cluster,
    pub spec: NodeJobSpec<'a>,
    lineage: &'a Lineage,
    resource: Arc<Resource>,
}

/// The node that a Job's pod is bound to.
pub fn node_of(job: &Value) -> &str {
    job.text("spec.template.spec.nodeName").unwrap_or_default()
}

/// Like the readiness of any Job, except that a suspended one has failed.
pub fn outcome_of(job: &Value) -> ReadyState {
    match readiness::of(job, Expectation::Nothing) {
        ReadyState::Ready if job.is_true("spec.suspend") => {
            ReadyState::Failed("it was suspended".to_owned())
        }
        outcome => outcome,
    }
}

impl<'a> Jobs<'a> {
    /// Finds the server's resource for Jobs.
    pub async fn of(
        cluster: &'a Cluster,
        spec: NodeJobSpec<'a>,
        lineage: &'a Lineage,
    ) -> Result<Self, Diagnostic> {
        let resource = cluster
            .discovery
            .resolve(&GroupKind::new("batch", "Job"), "v1")
            .await;
        let resource = resource
            .and_then(|found| found.ok_or_else(|| ApiError::other("it does not serve Jobs")));
        Ok(Self {
            cluster,
            spec,
            lineage,
            resource: resource.map_err(|failure| cluster.failed(&failure))?,
        })
    }

    fn failed(&self, failure: &ApiError) -> Diagnostic {
        self.cluster.failed(failure)
    }

    /// The name of the Job for one node.
    pub fn reference(&self, node: &str) -> Reference {
        Reference {
            kind: self.resource.kind.clone(),
            version: self.resource.version.clone(),
            namespace: Some(self.spec.namespace().to_owned()),
            name: self.spec.job_name(node),
        }
    }

    /// The block's Jobs that exist and carry this state's lineage.
    pub async fn all(&self) -> Result<Vec<Value>, Diagnostic> {
        let labels = format!("{LABEL}={}", self.spec.name());
        let selector = Selector::by_labels(Some(self.spec.namespace()), &labels);
        let jobs = self.cluster.query(&self.resource.kind, selector).await;
        let mut jobs = jobs.map_err(|failure| self.failed(&failure))?;
        jobs.retain(|job| job.annotation(LINEAGE) == Some(self.lineage.as_str()));
        Ok(jobs)
    }

    /// Whether the Job was made from the block's present inputs, for this very node.
    pub fn is_current(&self, job: &Value, node: &Node) -> bool {
        job.annotation(INPUTS) == Some(&self.spec.digest(node))
    }

    async fn post(&self, node: &Node, options: &str) -> Result<Snapshot, ApiError> {
        let collection = self.resource.collection_path(Some(self.spec.namespace()));
        let path =
            format!("{collection}?fieldManager={FIELD_MANAGER}&fieldValidation=Strict{options}");
        let call = Call::with_body(Method::POST, path, &self.spec.job(node, self.lineage));
        let reply = self.cluster.client.send(&call).await?;
        RawObject::new(reply.body.into(), &self.resource).parse()
    }

    /// Has the server check the Job. Returns the reason if it could not be checked.
    pub async fn dry_run(&self) -> Result<Option<String>, Diagnostic> {
        let inputs = self.spec.inputs();
        if self.spec.title().is_none()
            || inputs.any(&|part| part.is_unknown() || part.is_withheld())
        {
            return Ok(Some("it is known only after apply".to_owned()));
        }
        let node = Node {
            name: "dry-run".to_owned(),
            uid: String::new(),
            labels: Value::NULL,
        };
        match self.post(&node, "&dryRun=All").await {
            Ok(_) => Ok(None),
            Err(failure) if failure.is_invalid_object() => {
                let detail =
                    format!("The server does not accept the Job that this pod is for: {failure}.");
                Err(
                    Diagnostic::error(Code::InvalidArgument, "Invalid node job", detail)
                        .in_argument(path("pod")),
                )
            }
            Err(failure) if failure.code == 404 => {
                Ok(Some("its namespace does not exist yet".to_owned()))
            }
            Err(failure) if failure.lacks_permission() => {
                Ok(Some("the credentials may not write".to_owned()))
            }
            Err(failure) => Ok(Some(failure.to_string())),
        }
    }

    /// Creates the node's Job. One that an earlier run left is used, unless it failed or had other
    /// inputs.
    pub async fn start(
        &self,
        node: &Node,
        context: &dyn ApplyContext,
    ) -> Result<Snapshot, ApplyFailure> {
        let reference = self.reference(&node.name);
        let mut waiter = Waiter::new(context, WRITE_TIMEOUT);
        loop {
            let failure = match self.post(node, "").await {
                Ok(job) => return Ok(job),
                Err(failure) => failure,
            };
            let is_lagging =
                matches!(failure.code, 403 | 404) && waiter.elapsed() < PROPAGATION_DELAY;
            if failure.is_conflict()
                && let Some(old) = self
                    .cluster
                    .fetch(&self.resource, &reference)
                    .await
                    .map_err(|failure| self.failed(&failure))?
            {
                if old.lineage.as_ref() != Some(self.lineage) {
                    let detail = format!(
                        "{reference} exists, and is not this state's. Delete it, or use another \
                         name."
                    );
                    return Err(application_failure(
                        Code::DuplicateObject,
                        "Object has another owner",
                        &detail,
                    ));
                }
                let has_failed =
                    matches!(outcome_of(&old.whole), ReadyState::Failed(_)) && !failure.uncertain;
                if self.is_current(&old.whole, node) && !has_failed && !old.terminating {
                    return Ok(old);
                }
                self.remove(&old.whole, context).await?;
            }
            let may_pass = failure.is_conflict() || failure.is_webhook_down() || is_lagging;
            let reason = format!("{}: retrying: {failure}", node.name);
            if !may_pass || !waiter.pause(&reason).await {
                return Err(self.failed(&failure).into());
            }
        }
    }

    async fn delete(&self, job: &Value, propagation: &str) -> Result<(), Diagnostic> {
        let options = json!({
            "propagationPolicy": propagation,
            "preconditions": { "uid": job.text("metadata.uid") },
        });
        let path = self
            .resource
            .object_path(&Reference::of(job).unwrap_or_default());
        let call = Call::with_body(Method::DELETE, path, &options);
        match self.cluster.client.send(&call).await {
            Err(failure) if !failure.is_conflict() && failure.code != 404 => {
                Err(self.failed(&failure))
            }
            _ => Ok(()),
        }
    }

    /// Deletes a Job whose pods have ended.
    pub async fn discard(&self, job: &Value) -> Result<(), Diagnostic> {
        self.delete(job, "Background").await
    }

    /// Deletes a Job, and waits until its pods have stopped, so that they never run beside those of
    /// its successor.
    pub async fn remove(
        &self,
        job: &Value,
        context: &dyn ApplyContext,
    ) -> Result<(), ApplyFailure> {
        let state = readiness::of(job, Expectation::Nothing);
        if !matches!(state, ReadyState::Pending(_)) {
            return Ok(self.discard(job).await?);
        }
        self.delete(job, "Foreground").await?;
        let reference = Reference::of(job).unwrap_or_default();
        let live = self
            .cluster
            .fetch(&self.resource, &reference)
            .await
            .map_err(|failure| self.failed(&failure))?;
        let Some(live) = live.filter(|live| live.terminating) else {
            return Ok(());
        };
        let mut waiter = Waiter::new(context, WRITE_TIMEOUT).about(&reference.to_string());
        until_gone(self.cluster, &reference, &live, &mut waiter).await
    }
}
