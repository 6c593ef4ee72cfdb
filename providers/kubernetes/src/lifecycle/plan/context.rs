//! The object that is being planned, and the steps that every kind of change shares.

use groundplan_core::{Code, Diagnostic, Path, Result, Value};
use groundplan_sdk::{Obstacles, PlanRequest, Planned, PlannedAction, Reading, Unmet};

use crate::admission::{Subject, Transition};
use crate::api::{Cluster, Snapshot};
use crate::diff::merge::Merged;
use crate::lifecycle::check::{Checked, Checker, DryRun};
use crate::lifecycle::live::{LiveDetail, detail_of};
use crate::lifecycle::record::{self, PrivateData};
use crate::lifecycle::{ManagedCluster, attributes, nulls, obstacles, unreadable};
use crate::manifest::order::OrderTokens;
use crate::manifest::spec::{Spec, SpecForm};
use crate::object::reference::GroupKind;
use crate::object::secrets;

/// One request to plan an object, with its specs parsed.
pub struct PlanContext<'a> {
    pub managed: &'a ManagedCluster,
    /// Absent while the cluster is unknown.
    pub cluster: Option<&'a Cluster>,
    pub request: &'a PlanRequest<'a>,
    pub form: SpecForm,
    /// The desired spec.
    pub spec: Spec<'a>,
    /// The record's spec, if there is a record.
    pub recorded: Option<Spec<'a>>,
}

impl PlanContext<'_> {
    /// An error that points at where `field` of the manifest is written.
    pub fn error(&self, code: Code, field: Path, summary: &str, detail: String) -> Diagnostic {
        self.locate(Diagnostic::error(code, summary, detail).in_argument(field))
    }

    fn locate(&self, diagnostic: Diagnostic) -> Diagnostic {
        self.managed.locate(self.request.desired, diagnostic)
    }

    /// Leaves in both specs only the null fields that the server stores, if it may be asked.
    pub async fn settle_nulls(&mut self) -> Result<()> {
        let is_read = !matches!(self.request.reading, Reading::Unread);
        if let Some(cluster) = self.cluster.filter(|_| is_read) {
            nulls::settle(cluster, &mut self.spec).await?;
            if let Some(recorded) = &mut self.recorded {
                nulls::settle(cluster, recorded).await?;
            }
        }
        Ok(())
    }

    /// Reads the object, if only its stamp has been checked so far.
    pub async fn read_whole(&self) -> Result<()> {
        let unread = self.live_detail().filter(|it| it.raw.get().is_none());
        let (Some(detail), Some(cluster)) = (unread, self.cluster) else {
            return Ok(());
        };
        let reference = self.spec.known_reference()?;
        let answer = cluster.read_each(&[reference]).await.pop().transpose();
        let Some(raw) = answer.map_err(|it| cluster.failed(&it))?.flatten() else {
            let detail = format!("{reference} was deleted while the plan was made. Plan again.");
            return Err(
                Diagnostic::error(Code::ObjectChanged, "Object has changed", detail).into(),
            );
        };
        detail.raw.get_or_init(|| raw);
        Ok(())
    }

    /// The live object, if it was read and exists.
    pub fn live_detail(&self) -> Option<&LiveDetail> {
        self.request.reading.live().and_then(detail_of)
    }

    /// The recorded manifest, if there is one, and the desired one.
    pub fn manifests(&self) -> Vec<&Value> {
        record::manifests_of([self.recorded.as_ref(), Some(&self.spec)])
    }

    /// The desired object's kind, which is empty while it is unknown.
    pub fn kind(&self) -> GroupKind {
        GroupKind::of(&self.spec.manifest)
            .map(|(kind, _)| kind)
            .unwrap_or_default()
    }

    /// Whether the live object carries the lineage of a state other than this one.
    pub fn is_marked_by_another_state(&self) -> bool {
        let marked = self
            .live_detail()
            .and_then(|detail| detail.lineage.as_ref());
        marked.is_some() && marked != self.request.lineage
    }

    /// The object with its secrets marked, and known to the redactor.
    pub fn marked(&self, object: Snapshot) -> Snapshot {
        let object = object.marked_like(&self.manifests());
        secrets::remember(&object.body, &self.managed.workspace.redactor);
        object
    }

    /// The `object` attribute of the live object, or else of the record.
    fn current_object(&self) -> Option<&Value> {
        let attributes = self.request.reading.live().map(|live| &live.attributes);
        attributes
            .or(self.request.prior.map(|prior| &prior.attributes))?
            .get("object")
    }

    fn attributes(&self, object: impl FnOnce() -> Value) -> Value {
        attributes::of(self.form, self.spec.stored, object)
    }

    /// A plan that leaves the object as it is.
    pub fn no_change(&self) -> Planned {
        Planned {
            attributes: self.attributes(|| self.current_object().cloned().unwrap_or_default()),
            ..Planned::default()
        }
    }

    /// Has the server try the change. If it cannot be asked, the manifest is held to its schema.
    pub async fn check(&self, attempt: DryRun<'_>) -> Result<Checked> {
        let mut checked = self.dry_run(attempt).await?;
        if checked.unchecked.is_none() {
            return Ok(checked);
        }
        let cluster = self
            .cluster
            .filter(|_| !matches!(self.request.reading, Reading::Unread));
        let found = self.managed.conformance(cluster, &self.spec.manifest).await;
        if found.is_provisional {
            let tokens: Vec<_> = self.tokens().await?.kind(&self.kind()).into();
            let unmet = found.faults.into_iter().map(|error| Unmet {
                tokens: tokens.clone(),
                error,
            });
            checked.unmet.extend(unmet);
        } else if found.faults.has_errors() {
            return Err(found.faults.map(|it| self.locate(it)));
        } else {
            checked.warnings.extend(found.faults);
        }
        Ok(checked)
    }

    async fn dry_run(&self, attempt: DryRun<'_>) -> Result<Checked> {
        let Some(cluster) = self.cluster else {
            return Ok(Checked::skipped("the cluster is known only after apply"));
        };
        let Some(reference) = &self.spec.reference else {
            return Ok(Checked::skipped("its name is known only after apply"));
        };
        if matches!(self.request.reading, Reading::Unread) {
            return Ok(Checked::skipped("the cluster was not read"));
        }
        let in_force = self.managed.facts.lock().in_force.clone();
        let checker = Checker {
            cluster,
            spec: &self.spec,
            reference,
            tokens: self.tokens().await?,
            in_force: &in_force,
            lineage: self.request.lineage,
        };
        checker
            .check(attempt)
            .await
            .map_err(|error| self.locate(error).into())
    }

    async fn tokens(&self) -> Result<OrderTokens> {
        let cluster_name = self.managed.cluster_name().await?;
        Ok(OrderTokens::new(
            cluster_name.as_deref().unwrap_or_default(),
        ))
    }

    /// How the write bears on the plan's other changes. An update gives the object and its merge.
    pub async fn obstacles(
        &self,
        update: Option<(&Value, &Merged)>,
        checked: &Checked,
    ) -> Result<Obstacles> {
        let Some(reference) = &self.spec.reference else {
            return Ok(Obstacles::default());
        };
        let transition = match update {
            Some((before, merged)) => Transition::update(reference, before, merged),
            None => Transition::create(reference, &self.spec.manifest),
        };
        let in_force = {
            let mut facts = self.managed.facts.lock();
            facts.unreadable.note_planned(transition);
            facts.in_force.clone()
        };
        let is_read = !matches!(self.request.reading, Reading::Unread);
        let subject = Subject {
            reference,
            live: update.map(|(before, _)| before),
            cluster: self.cluster.filter(|_| is_read),
            in_force: &in_force,
        };
        let tokens = self.tokens().await?;
        Ok(obstacles::of_write(transition, subject, checked, &tokens).await)
    }

    /// Adds to `planned` why the object was not read, if the server failed to give it out.
    pub async fn report_if_unreadable(&self, planned: &mut Planned) -> Result<()> {
        let (Reading::Unread, Some(cluster), Some(reference)) =
            (self.request.reading, self.cluster, &self.spec.reference)
        else {
            return Ok(());
        };
        let failure = self
            .managed
            .facts
            .lock()
            .unreadable
            .failure(&reference.kind);
        if let Some(failure) = failure {
            let tokens = self.tokens().await?;
            let unmet = unreadable::unmet(cluster, reference, &failure, &tokens).await;
            planned.unmet.push(unmet);
            let warning = unreadable::warning(&reference.kind, &failure);
            planned.warnings.push(warning);
        }
        Ok(())
    }

    /// A plan that writes. It remembers its cluster, so that it is never applied to another.
    pub async fn writing(&self, action: PlannedAction, checked: Checked) -> Result<Planned> {
        let prior = self.request.prior;
        let recorded_pin = prior.and_then(|prior| PrivateData::read(&prior.private).cluster);
        let pin = match self.cluster {
            Some(cluster) if recorded_pin.is_none() => Some(cluster.pin().await?),
            _ => recorded_pin,
        };
        let private = PrivateData {
            cluster: pin,
            identity: self.request.desired.identity.clone(),
            ..PrivateData::default()
        };
        let existing = self
            .current_object()
            .filter(|_| action == PlannedAction::Update);
        let planned_object = || attributes::planned_object(&self.spec.manifest, existing);
        let unmet = checked.unmet.into_iter().map(|unmet| Unmet {
            error: self.locate(unmet.error),
            ..unmet
        });
        let warnings = checked.warnings.into_iter().map(|each| self.locate(each));
        Ok(Planned {
            attributes: self.attributes(planned_object),
            action,
            private: private.to_private(),
            unchecked: checked.unchecked,
            unmet: unmet.collect(),
            warnings: warnings.collect(),
            ..Planned::default()
        })
    }
}
