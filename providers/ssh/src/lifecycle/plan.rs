//! Says in a plan how an object changes or is deleted.

use groundplan_core::{Code, Diagnostic, Result, Type, Value};
use groundplan_sdk::{
    Live, Object, Place, PlanRequest, Planned, PlannedAction, PlannedDelete, Private, Reading,
};

use super::Lifecycle;
use super::comparison::{Comparison, shown};
use super::view::spared_notes;
use crate::checks::invalid;
use crate::host_resource::information;
use crate::record::{PrivateData, attributes, host_name, host_of, without_found_files};
use crate::session::ProbeResult;
use crate::tree;
use crate::values::field;

const NO_KEY: &str = "There is no SSH key, so the host was not checked.";
/// The revision of an object that was as wanted before any write.
const AS_FOUND: &str = "as found";

impl Lifecycle {
    pub(super) async fn plan_change(&self, request: &PlanRequest<'_>) -> Result<Planned> {
        let session = &self.session;
        let spec = &request.desired.spec;
        if session.is_forgotten(spec) {
            let detail = format!(
                "{} is in the provider's `forget`. Take it off one of the two lists.",
                host_name(spec)
            );
            return Err(invalid("hosts", detail).into());
        }
        let host = host_of(spec)?;
        let view = self.view(request, host.as_ref()).await?;
        let comparison = Comparison::new(self.resource, request, view.observed);
        let writes = comparison.writes();
        let action = comparison.action(writes);
        let revision = match comparison.prior {
            _ if writes => Value::unknown(Type::String),
            Some(prior) => field(&prior.attributes, "revision").clone(),
            None => AS_FOUND.into(),
        };
        let mut preview = comparison.preview();
        if writes {
            let observed_host = host.as_ref().filter(|_| comparison.observed.is_some());
            let reached = session.client.as_ref().zip(observed_host);
            preview = self
                .resource
                .explain(preview, reached, &session.blobs)
                .await;
        }
        let mut planned = Planned {
            private: self.private_data(request, &comparison, &action),
            action,
            attributes: attributes(spec, revision),
            preview: Some(preview),
            unchecked: session.is_keyless(spec).then(|| NO_KEY.to_owned()),
            place: Some(place(spec)),
            ..Planned::default()
        };
        if let Some(note) = comparison.step.and_then(|step| step.note) {
            planned.notes.push(note);
        } else if planned.action == PlannedAction::Update && !writes {
            planned.notes.push(information("Only state changes."));
        }
        if planned.action != PlannedAction::NoOp || comparison.prior.is_none() {
            planned.notes.extend(view.notes);
        }
        if session.take_keyless_warning(spec) {
            planned.warnings.push(keyless_warning());
        }
        Ok(planned)
    }

    fn private_data(
        &self,
        request: &PlanRequest<'_>,
        comparison: &Comparison<'_>,
        action: &PlannedAction,
    ) -> Private {
        if *action == PlannedAction::NoOp && matches!(request.reading, Reading::Unread) {
            return Private::Null;
        }
        let mut private = match comparison.prior {
            Some(prior) => PrivateData::of(&prior.private),
            None => PrivateData::default(),
        };
        private.is_unfinished = false;
        private.step = comparison.step.as_ref().map(|step| step.name.to_owned());
        if let Some(result) = request.reading.live().and_then(ProbeResult::of)
            && let Some(client) = &self.session.client
            && let Ok(Some(host)) = host_of(&request.desired.spec)
        {
            private.pins = client.pins_of(&host);
            private.facts = Some(result.facts.clone());
        }
        private.to_private()
    }

    pub(super) async fn plan_deletion(
        &self,
        prior: &Object,
        live: Option<&Live>,
    ) -> Result<PlannedDelete, Diagnostic> {
        let spec = &prior.spec;
        let mut notes = Vec::new();
        if self.session.is_forgotten(spec) {
            notes.push(information(
                "The host is forgotten, so this only leaves state.",
            ));
        } else if !prior.found
            && let Some(note) = self.resource.plan_delete(spec)?
        {
            notes.push(note);
        }
        if self.would_undo_desired_object(spec, live) {
            let detail = "Another object of this plan is the same thing on the same machine, and \
                          deleting this one would undo it. If the block was renamed, add a \
                          `moved` block. If the host was, give it its old `name`, or drop this \
                          record with `groundplan state rm`.";
            return Err(Diagnostic::error(
                Code::DeletionRefused,
                "Object is still wanted under another name",
                detail,
            ));
        }
        if self.session.is_keyless(spec) {
            // A deletion cannot carry a warning, so its note counts as the host's one warning.
            self.session.take_keyless_warning(spec);
            notes.push(information(NO_KEY));
        }
        let watched = live.map_or(prior.watched(), Live::watched);
        let spared = self.spared(prior, live).await?;
        notes.extend(spared_notes(&spared));
        let deleted = tree::keeping(&without_found_files(prior, watched), "files", |name| {
            !spared.contains_key(&tree::path_of(spec, name))
        });
        Ok(PlannedDelete {
            preview: Some(shown(self.resource, spec, &deleted)),
            notes,
            place: Some(place(spec)),
            ..PlannedDelete::default()
        })
    }

    fn would_undo_desired_object(&self, spec: &Value, live: Option<&Live>) -> bool {
        let touches_host =
            self.resource.identity_argument().is_some() || !field(spec, "destroy").is_null();
        let result = live.and_then(ProbeResult::of);
        let fingerprint = result.and_then(|result| result.orphan_fingerprint);
        touches_host && fingerprint.is_some_and(|digest| self.session.is_desired(&digest))
    }
}

fn place(spec: &Value) -> Place {
    let description = match host_of(spec) {
        Ok(Some(host)) => host.endpoint(),
        Ok(None) | Err(_) => "known after apply".to_owned(),
    };
    Place {
        kind: "host".into(),
        name: host_name(spec).into(),
        label: None,
        description,
    }
}

fn keyless_warning() -> Diagnostic {
    let detail = "There is no SSH key, so this plan goes by state and sees no drift on these \
                  hosts. To check them, set private_key_file or GROUNDPLAN_SSH_KEY, or start an \
                  agent.";
    Diagnostic::warning(Code::PartialResult, "Host not checked", detail)
}
