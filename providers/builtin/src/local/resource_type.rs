//! The life cycle of `local_file` and `local_sensitive_file`.

use std::path::Path;
use std::sync::Arc;

use async_trait::async_trait;
use groundplan_core::schema::ResourceSchema;
use groundplan_core::{Code, Diagnostic, Result, Value};
use groundplan_sdk::claims::spared_note;
use groundplan_sdk::{
    ApplyFailure, ApplyRequest, DeleteRequest, Desired, Effect, ExpandRequest, Expansion,
    ImportRequest, Importable, Imported, Live, Object, PlanRequest, Planned, PlannedDelete,
    ReadRequest, Reading, RecoverRequest, ResourceDefinition, ResourceType, Write, not_importable,
};

use super::content::{self, Secrecy};
use super::path::FilePath;
use super::stakes::{Clearance, Stakes};
use super::write::{self, Expected};
use super::{arguments, plan, read};
use crate::session::BuiltinSession;

/// A type of file with this schema. `secrecy` is that of the content that `source` names.
pub fn resource(
    mut schema: ResourceSchema,
    secrecy: Secrecy,
) -> ResourceDefinition<BuiltinSession> {
    schema.local_path = Some("filename");
    let type_name = schema.name.clone();
    let bind = move |session: Arc<BuiltinSession>| LocalFile {
        type_name: type_name.clone(),
        secrecy,
        root: session.workspace.root.clone(),
        stakes: Stakes::new(&session, type_name.clone()),
    };
    ResourceDefinition::new(schema, bind)
        .validated_by(|request| arguments::validate(&request.workspace.root, request.config))
}

struct LocalFile {
    type_name: Arc<str>,
    secrecy: Secrecy,
    root: Arc<Path>,
    stakes: Stakes,
}

impl LocalFile {
    /// Whether a folder has taken the place of a file that is to go, or can give way to a wanted one.
    fn is_vacant_folder(&self, request: &ReadRequest) -> bool {
        match (request.spec, request.prior) {
            (Some(spec), _) => self.stakes.can_replace_folder(spec),
            (None, Some(prior)) => {
                let path = FilePath::recorded(&self.root, prior.identity.as_ref(), &prior.spec);
                path.is_ok_and(|path| path.is_folder())
            }
            (None, None) => false,
        }
    }
}

#[async_trait]
impl ResourceType for LocalFile {
    async fn expand(&self, requests: &[ExpandRequest<'_>]) -> Vec<Result<Expansion>> {
        let expand = |request: &ExpandRequest| {
            let spec = arguments::spec(&self.root, request.config, self.secrecy, request.files)?;
            Ok(Expansion::of(Desired {
                identity: FilePath::identity_of(&self.root, &spec),
                ..Desired::new(spec)
            }))
        };
        requests.iter().map(expand).collect()
    }

    async fn read(&self, requests: &[ReadRequest<'_>]) -> Vec<Result<Reading>> {
        let read = |request: &ReadRequest| {
            match (request.spec, request.prior) {
                (Some(spec), _) => self.stakes.want(spec)?,
                (None, Some(prior)) => self.stakes.release(prior),
                (None, None) => {}
            }
            let new_spec = request.spec.filter(|_| request.prior.is_none());
            let inherits_secret = new_spec.is_some_and(|it| self.stakes.may_inherit_secret(it));
            match read::read(&self.root, request, inherits_secret) {
                Err(_) if self.is_vacant_folder(request) => Ok(Reading::Absent),
                reading => reading,
            }
        };
        requests.iter().map(read).collect()
    }

    async fn plan(&self, request: PlanRequest<'_>) -> Result<Planned> {
        plan::plan(&request)
    }

    async fn plan_delete(&self, prior: &Object, live: Option<&Live>) -> Result<PlannedDelete> {
        let attributes = live.map_or(&prior.attributes, |live| &live.attributes);
        Ok(PlannedDelete {
            preview: Some(content::without_checksums(attributes)),
            notes: Vec::from_iter(self.stakes.heir(prior).as_ref().map(spared_note)),
            ..PlannedDelete::default()
        })
    }

    async fn apply(&self, request: ApplyRequest<'_>) -> Result<Object, ApplyFailure> {
        let is_new = request.write == Write::Create && *request.planned_private != plan::OVER_FOUND;
        let expected = match request.live {
            Some(live) => Expected::File(live.clone()),
            None if is_new => Expected::Nothing,
            None => Expected::Anything,
        };
        let root = self.root.clone();
        let spec = request.spec.clone();
        let kind = request.write;
        let Clearance {
            turn: _turn,
            obstacles,
            is_inherited,
        } = self.stakes.begin_write(&spec).await?;
        let object = run_blocking(move || {
            FilePath::configured(&root, &spec)?.clear(&obstacles)?;
            write::write(&root, &spec, &expected, kind)
        })
        .await?;
        Ok(Object {
            found: !is_new && request.prior.map_or(!is_inherited, |prior| prior.found),
            ..object
        })
    }

    async fn delete(&self, request: DeleteRequest<'_>) -> Result<(), ApplyFailure> {
        let _turn = self.stakes.begin_deletion(request.prior).await;
        if let Some(heir) = self.stakes.heir(request.prior) {
            request.context.progress(&spared_note(&heir).text);
            return Ok(());
        }
        let expected = match request.live {
            Some(live) => Expected::File(live.clone()),
            None => Expected::Anything,
        };
        let root = self.root.clone();
        let prior = request.prior.clone();
        run_blocking(move || write::delete(&root, &prior, &expected)).await
    }

    async fn recover(&self, request: RecoverRequest<'_>) -> Result<Option<Object>> {
        read::recover(&self.root, &request)
    }

    fn importable(&self) -> Option<&dyn Importable> {
        Some(self)
    }
}

#[async_trait]
impl Importable for LocalFile {
    async fn import(&self, request: ImportRequest<'_>) -> Result<Vec<Imported>> {
        let spec = arguments::spec(&self.root, request.config, self.secrecy, request.files)?;
        match read::import(&self.root, &spec)? {
            Some(object) => Ok(vec![Imported {
                key: None,
                is_shared: false,
                object,
            }]),
            None => Ok(Vec::new()),
        }
    }

    /// An id is a checksum, which does not say where the file is.
    async fn describe(&self, _id: &str) -> Result<Value> {
        Err(not_importable(&self.type_name))
    }
}

/// Runs `work` on a thread of its own, so that waiting for the disk holds up no other change.
async fn run_blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T> + Send + 'static,
) -> Result<T, ApplyFailure> {
    match tokio::task::spawn_blocking(work).await {
        Ok(outcome) => Ok(outcome?),
        Err(stopped) => {
            let detail = stopped.to_string();
            let error = Diagnostic::error(Code::FileError, "A file operation stopped", detail);
            Err(ApplyFailure::new(error, Effect::Unknown))
        }
    }
}
