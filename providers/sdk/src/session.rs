//! What the types of one provider block share.

use std::collections::HashMap;
use std::sync::Arc;

use async_trait::async_trait;
use groundplan_core::{Code, Diagnostic, Diagnostics, OperationId, Result, Value};

use crate::{
    ExpandRequest, Expansion, Object, Reach, ReachRequest, ReadRequest, Reading, ResourceType,
    in_batches,
};

/// The connections and caches of one provider block.
///
/// A session lasts for one plan, one check or one apply, and may keep what it reads for that long.
/// A provider that needs none uses `()`.
#[async_trait]
pub trait Session: Send + Sync + 'static {
    /// Shows the session the state, before it is asked anything.
    fn brief(&self, _briefing: &Briefing<'_>) {}

    /// Expands all the instances of one wave, with one answer for each request.
    ///
    /// By default each type is asked about its own. Override this to share work between types.
    async fn expand(
        &self,
        types: &ResourceTypes,
        requests: &[ExpandRequest<'_>],
    ) -> Vec<Result<Expansion>> {
        types.expand(requests).await
    }

    /// Reads all the objects of one wave, with one answer for each request.
    ///
    /// By default each type is asked about its own. Override this where one call to the live
    /// system can answer for several types, as one command does for everything on a host.
    async fn read(
        &self,
        types: &ResourceTypes,
        requests: &[ReadRequest<'_>],
    ) -> Vec<Result<Reading>> {
        types.read(requests).await
    }

    /// Says what this block's changes take with them. One that takes nothing needs no answer.
    ///
    /// It writes nothing. What it cannot find out is a note, and no error.
    async fn reach(&self, _request: ReachRequest<'_>) -> Vec<Reach> {
        Vec::new()
    }

    /// The settings and credentials behind a reference, or `None` if the session gives out none.
    ///
    /// See [`crate::Connections`].
    async fn resolve(&self, _reference: &Value) -> Result<Option<Value>> {
        Ok(None)
    }

    /// Hands over the warnings that came with answers which have no place for them.
    fn take_warnings(&self) -> Vec<Diagnostic> {
        Vec::new()
    }

    /// Drops the [`crate::LateResults`] of the run of `operation`, which has no open intent left.
    fn discard_late_results(&self, _operation: &OperationId) {}

    /// Gives up whatever was held for an apply, such as a lease. It is called however the apply
    /// went.
    async fn close(&self) {}
}

impl Session for () {}

/// The resource types that are bound to one session.
pub struct ResourceTypes(pub(crate) HashMap<Arc<str>, Box<dyn ResourceType>>);

impl ResourceTypes {
    pub(crate) fn get(&self, type_name: &str) -> Result<&dyn ResourceType> {
        let found = self.0.get(type_name).map(Box::as_ref);
        found.ok_or_else(|| unknown_type(type_name))
    }

    /// Gives each type its own requests, all types at the same time.
    pub async fn expand<'a>(&self, requests: &[ExpandRequest<'a>]) -> Vec<Result<Expansion>> {
        let by_type = |request: &ExpandRequest<'a>| request.type_name;
        in_batches(requests.to_vec(), by_type, |type_name, batch| async move {
            match self.get(type_name) {
                Ok(resource_type) => resource_type.expand(&batch).await,
                Err(errors) => batch.iter().map(|_| Err(errors.clone())).collect(),
            }
        })
        .await
    }

    /// Gives each type its own requests, all types at the same time.
    pub async fn read<'a>(&self, requests: &[ReadRequest<'a>]) -> Vec<Result<Reading>> {
        let by_type = |request: &ReadRequest<'a>| request.type_name;
        in_batches(requests.to_vec(), by_type, |type_name, batch| async move {
            match self.get(type_name) {
                Ok(resource_type) => resource_type.read(&batch).await,
                Err(errors) => vec![Err(errors); batch.len()],
            }
        })
        .await
    }
}

pub(crate) fn unknown_type(type_name: &str) -> Diagnostics {
    let detail = format!("There is no resource type {type_name:?}.");
    Diagnostic::error(Code::UnknownType, "Unknown resource type", detail).into()
}

/// What a session is told before it is asked anything.
pub struct Briefing<'a> {
    /// Every record in state, of any provider.
    pub records: Vec<Recorded<'a>>,
    /// The objects that other stacks are to write before this one, as they are planned.
    pub upstream: Vec<&'a Object>,
    pub purpose: Purpose,
    /// The most that any block asks, which goes for data sources and for objects without a record.
    pub credentials: CredentialUse,
}

/// What the configuration does with the `reissued` attributes of an object.
///
/// Each reading of those issues credentials, which stay valid until they expire.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum CredentialUse {
    /// Nothing refers to them.
    #[default]
    Unused,
    /// They serve this run alone, as in a provider block.
    ThisRun,
    /// They are written somewhere, or shown to someone.
    HandedOut,
}

/// What a session is opened for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    Plan {
        /// The selected records are about to be read, so the session may begin that at once.
        refreshes: bool,
        /// An object that is known to be unchanged need not be read whole. That is not so where the
        /// plan is to destroy, refresh or replace such objects.
        may_skim: bool,
        /// `-skip-unreachable` is set.
        skips_unreachable: bool,
    },
    /// To read again, under the lock, what a plan rests on.
    Check,
    /// To make changes, so what the session has read may not hold for long.
    Apply,
}

/// One record in a [`Briefing`].
pub struct Recorded<'a> {
    pub type_name: &'a str,
    /// Its secrets are withheld.
    pub object: &'a Object,
    /// It belongs to this provider block and is not left out of the run, so it may be read ahead.
    pub is_selected: bool,
    pub credentials: CredentialUse,
}
