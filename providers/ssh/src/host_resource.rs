//! What each resource type has to supply. The life cycle around it is the same for all.

use async_trait::async_trait;
use groundplan_core::{Diagnostic, Files, Value};
use groundplan_sdk::{Amendment, Note, NoteKind, Preview, WriteBackRequest};
use groundplan_ssh_client::{Client, Host};

use crate::content::Blobs;
use crate::probe::Probe;
use crate::write_context::{ApplyResult, Change, Deletion, WriteContext};

/// A kind of thing on a host, such as a file or a package.
///
/// A plan runs [`probe`](Self::probe) on the host, reads its output with
/// [`observe`](Self::observe), and compares that with [`wanted`](Self::wanted). An apply calls
/// [`write`](Self::write) if they differ, and then compares them again.
#[async_trait]
pub trait HostResource: Sync {
    fn type_name(&self) -> &'static str;

    /// The argument that says which thing on the host this is, such as `path`.
    ///
    /// A type without one has no identity, and its writes are not verified by a probe.
    fn identity_argument(&self) -> Option<&'static str>;

    /// The arguments that no probe can see. They are compared with the record.
    fn unprobed_arguments(&self) -> &'static [&'static str] {
        &[]
    }

    /// Checks the type's own arguments, any of which may be unknown.
    fn validate(&self, config: &Value) -> Result<(), Diagnostic>;

    /// Turns the configuration into the part of the spec that all hosts share.
    fn to_spec(
        &self,
        config: &Value,
        _files: &dyn Files,
        _blobs: &Blobs,
    ) -> Result<Value, Diagnostic> {
        Ok(config.clone())
    }

    /// The files that the spec puts on the host. A path may start with `~USER`.
    fn paths(&self, _spec: &Value) -> Vec<String> {
        Vec::new()
    }

    /// The files that a deletion removes.
    fn deleted_paths(&self, spec: &Value) -> Vec<String> {
        self.paths(spec)
    }

    /// For a thing that is no file, the one name that all its aliases share.
    ///
    /// `output` is what the probe printed, if it has run and the thing exists.
    fn real_name(&self, _spec: &Value, _output: Option<&[u8]>) -> Option<String> {
        None
    }

    /// How to see the thing on a host, or `None` if that takes a value that is unknown or withheld.
    fn probe(&self, specs: Specs<'_>) -> Option<Probe>;

    /// Reads what the probe printed, into an object with at least the fields of `wanted`.
    fn observe(&self, specs: Specs<'_>, output: &[u8]) -> Value;

    /// The observed fields that the spec decides, with the values that they should have.
    fn wanted(&self, spec: &Value) -> Value;

    /// Whether what was observed before the first write is somebody else's, and not ours to delete.
    fn is_found(&self, _observed: &Value) -> bool {
        true
    }

    /// Whether a write loses what somebody else has put there. If so, it is refused when the thing
    /// has changed since the plan.
    fn overwrites(&self) -> bool {
        false
    }

    /// What has to be done even if the host looks as wanted.
    fn extra_step(&self, _inputs: &PlanInputs<'_>) -> Option<ExtraStep> {
        None
    }

    /// Adds to a preview what is too costly to read for objects that do not change.
    ///
    /// `host` is set if the thing exists and its host could be read.
    async fn explain(
        &self,
        preview: Preview,
        _host: Option<(&Client, &Host)>,
        _blobs: &Blobs,
    ) -> Preview {
        preview
    }

    /// See [`groundplan_sdk::ResourceType::write_back`].
    fn write_back(&self, request: WriteBackRequest<'_>) -> Result<Vec<Amendment>, String> {
        Ok(vec![Amendment::Arguments(request.changes.to_vec())])
    }

    async fn write(&self, context: &WriteContext<'_>, change: &Change<'_>) -> ApplyResult;

    /// Checks a write that no probe can verify. The write is recorded even if this fails.
    async fn confirm(&self, _context: &WriteContext<'_>) -> ApplyResult {
        Ok(())
    }

    /// What a reviewer should know about a deletion, or why it cannot be made.
    fn plan_delete(&self, _spec: &Value) -> Result<Option<Note>, Diagnostic> {
        Ok(None)
    }

    async fn delete(&self, context: &WriteContext<'_>, deletion: &Deletion) -> ApplyResult;
}

/// A spec, and the one that was applied before it.
#[derive(Clone, Copy)]
pub struct Specs<'a> {
    pub spec: &'a Value,
    pub recorded: Option<&'a Value>,
}

impl<'a> Specs<'a> {
    /// For a spec that is itself the recorded one.
    pub fn applied(spec: &'a Value) -> Self {
        Self {
            spec,
            recorded: Some(spec),
        }
    }

    /// The recorded spec, if there is one, and then the other.
    pub fn iter(self) -> impl Iterator<Item = &'a Value> {
        self.recorded.into_iter().chain([self.spec])
    }
}

/// What a plan knows of one object.
pub struct PlanInputs<'a> {
    pub spec: &'a Value,
    /// The unprobed arguments that differ from the record's.
    pub changed: &'a [&'static str],
    /// What was observed on the host, if it was read.
    pub live: Option<&'a Value>,
    pub is_recorded: bool,
    /// Its create was cut short, and has not been finished since.
    pub is_unfinished: bool,
    /// The last write to it was cut short.
    pub is_interrupted: bool,
}

/// Something to do that no difference on the host calls for, such as a restart.
pub struct ExtraStep {
    /// `write` gets it as [`Change::step`].
    pub name: &'static str,
    pub note: Option<Note>,
}

/// A note that warns of nothing.
pub fn information(text: impl Into<String>) -> Note {
    Note {
        kind: NoteKind::Information,
        text: text.into(),
    }
}
