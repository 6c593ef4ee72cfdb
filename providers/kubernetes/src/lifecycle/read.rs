//! Reads objects in batches, and finds what an interrupted create left behind.

use std::collections::HashMap;
use std::sync::{Arc, OnceLock};

use futures::future::join_all;
use groundplan_core::{Lineage, Result};
use groundplan_io::parallel;
use groundplan_sdk::{Live, Object, ReadRequest, Reading, RecoverRequest};
use jiff::SignedDuration;
use parking_lot::Mutex;

use super::facts::ClusterFacts;
use super::live::LiveDetail;
use super::ownership::other_owner;
use super::read_ahead::Finding;
use super::record::{self, PrivateData, Written, recorded_uid};
use super::{ManagedCluster, attributes, hooks};
use crate::api::{Answer, Cluster, ClusterPin, RawObject, Snapshot, batch_key};
use crate::diff::drift;
use crate::manifest::spec::{Spec, SpecForm};
use crate::object::reference::Reference;
use crate::object::secrets;
use crate::tree::Tree;

/// One request, with its specs parsed.
struct ObjectQuery<'a> {
    facts: &'a Mutex<ClusterFacts>,
    form: SpecForm,
    prior: Option<&'a Object>,
    recorded: Option<Spec<'a>>,
    desired: Option<Spec<'a>>,
}

impl ManagedCluster {
    /// Reads objects of either form together, so that each collection is listed once.
    pub async fn read_manifests(
        &self,
        requests: &[(SpecForm, ReadRequest<'_>)],
    ) -> Vec<Result<Reading>> {
        match self.known_cluster().await {
            Ok(Some(cluster)) => read_all(self, cluster, requests).await,
            Ok(None) => vec![Ok(Reading::Unread); requests.len()],
            Err(errors) => vec![Err(errors); requests.len()],
        }
    }
}

/// The objects of one kind, each with its position in the list that they came from.
#[derive(Default)]
struct Batch<'a> {
    positions: Vec<usize>,
    /// There is at least one.
    references: Vec<&'a Reference>,
}

/// Groups objects by their kind and version. An object without a name is in no batch.
fn batches<'a>(references: impl Iterator<Item = Option<&'a Reference>>) -> Vec<Batch<'a>> {
    let mut batches: HashMap<_, Batch> = HashMap::new();
    for (position, reference) in references.enumerate() {
        if let Some(reference) = reference {
            let batch = batches.entry(batch_key(reference)).or_default();
            batch.positions.push(position);
            batch.references.push(reference);
        }
    }
    batches.into_values().collect()
}

async fn read_all(
    managed: &ManagedCluster,
    cluster: &Cluster,
    requests: &[(SpecForm, ReadRequest<'_>)],
) -> Vec<Result<Reading>> {
    let pin = match cluster.pin().await {
        Ok(pin) => pin,
        Err(error) => return vec![Err(error.into()); requests.len()],
    };
    let of_hooks: Vec<_> = requests.iter().map(|(_, it)| hooks::reading(it)).collect();
    let references = parallel::map(requests.iter().collect(), |(form, request)| {
        let spec = match request.prior {
            Some(prior) => Spec::recorded(&prior.spec),
            None => Spec::read(*form, request.spec?),
        };
        spec.reference
    });
    let to_fetch = references.iter().zip(&of_hooks);
    let batches =
        batches(to_fetch.map(|(reference, hook)| reference.as_ref().filter(|_| hook.is_none())));
    let reads: Vec<_> = batches
        .iter()
        .map(|batch| read_batch(managed, cluster, &pin, requests, batch))
        .collect();
    let readings = of_hooks
        .into_iter()
        .map(|it| Ok(it.unwrap_or(Reading::Unread)));
    let mut readings: Vec<_> = readings.collect();
    for (batch, answers) in batches.iter().zip(join_all(reads).await) {
        for (position, reading) in batch.positions.iter().zip(answers) {
            readings[*position] = reading;
        }
    }
    readings
}

async fn read_batch(
    managed: &ManagedCluster,
    cluster: &Cluster,
    pin: &ClusterPin,
    requests: &[(SpecForm, ReadRequest<'_>)],
    batch: &Batch<'_>,
) -> Vec<Result<Reading>> {
    // Parsed specs are large, so each is held only while it is needed.
    let query_at = |position: usize| {
        let (form, request) = &requests[position];
        ObjectQuery::new(&managed.facts, *form, request)
    };
    let first = batch.references[0];
    let own_requests = batch.positions.iter().map(|at| &requests[*at].1);
    let asked = Vec::from_iter(batch.references.iter().copied().zip(own_requests));
    let findings = managed.ahead.read(cluster, &asked).await;
    let answered = batch.positions.iter().copied().zip(findings).collect();
    let interpreted = parallel::map(answered, |(position, finding)| {
        let answer = match finding {
            Finding::Read(answer) => answer,
            Finding::AsRecorded { lineage } => {
                let prior = requests[position].1.prior;
                return Ok(prior.map(|prior| as_recorded(prior, lineage)));
            }
        };
        let query = query_at(position);
        if let Err(failure) = &answer {
            let unreadable = &mut managed.facts.lock().unreadable;
            if unreadable.excuses(&first.kind, failure, query.desired.is_some()) {
                return Ok(Some(Reading::Unread));
            }
        }
        query.interpret(cluster, pin, answer)
    });
    let mut readings = Vec::with_capacity(interpreted.len());
    for (position, reading) in batch.positions.iter().zip(interpreted) {
        let reading = match reading.transpose() {
            Some(reading) => reading,
            None if requests[*position].1.prior.is_none() => Ok(Reading::Absent),
            None => {
                let stand_in = query_at(*position).finished_job(cluster).await;
                Ok(stand_in.map_or(Reading::Absent, Reading::Present))
            }
        };
        readings.push(reading);
    }
    readings
}

/// The reading of an object whose stamp still fits.
fn as_recorded(prior: &Object, lineage: Option<Lineage>) -> Reading {
    let detail = LiveDetail {
        raw: OnceLock::new(),
        lineage,
    };
    Reading::Present(Live {
        attributes: prior.spec.clone(),
        watched: prior.watched.clone(),
        detail: Some(Arc::new(detail)),
    })
}

impl<'a> ObjectQuery<'a> {
    fn new(facts: &'a Mutex<ClusterFacts>, form: SpecForm, request: &ReadRequest<'a>) -> Self {
        Self {
            facts,
            form,
            prior: request.prior,
            recorded: request.prior.map(|prior| Spec::recorded(&prior.spec)),
            desired: request.spec.map(|spec| Spec::read(form, spec)),
        }
    }

    fn reference(&self) -> Option<&Reference> {
        let spec = self.recorded.as_ref().or(self.desired.as_ref())?;
        spec.reference.as_ref()
    }

    /// What the server's answer means. It is `None` if the server has no object of that name.
    fn interpret(
        &self,
        cluster: &Cluster,
        pin: &ClusterPin,
        answer: Answer,
    ) -> Result<Option<Reading>> {
        let parsed = match answer {
            Ok(Some(raw)) => raw.parse().map(|live| Some((live, raw))),
            Ok(None) => Ok(None),
            Err(failure) => Err(failure),
        };
        let private = self
            .prior
            .map(|prior| PrivateData::read(&prior.private))
            .unwrap_or_default();
        let is_same_object = match &parsed {
            Ok(Some((live, _))) => self.prior.and_then(recorded_uid) == Some(&live.uid),
            _ => false,
        };
        // A wrong cluster is reported first, since it would explain any other failure.
        if let Some(pinned) = &private.cluster {
            pinned.verify(cluster, pin, is_same_object)?;
        }
        let Some((live, raw)) = parsed.map_err(|failure| cluster.failed(&failure))? else {
            return Ok(None);
        };
        let may_be_taken = !is_same_object || live.lineage.is_some();
        if self.desired.is_none()
            && may_be_taken
            && let Some(owner) = other_owner(&live, private.lineage.as_ref())
        {
            // The object of that name is no longer this state's, and must not be deleted.
            if let Some(uid) = self.prior.and_then(recorded_uid) {
                self.facts.lock().new_owners.insert(uid.to_owned(), owner);
            }
            return Ok(Some(Reading::Absent));
        }
        Ok(Some(match self.desired {
            // A terminating object is soon gone, so one that is still desired has to be created
            // again.
            Some(_) if live.terminating => Reading::Absent,
            _ => self.present(live, raw),
        }))
    }

    fn present(&self, live: Snapshot, raw: RawObject) -> Reading {
        let Some(basis) = record::basis(self.recorded.as_ref(), self.desired.as_ref()) else {
            return Reading::Unread;
        };
        let manifests = record::manifests_of([self.recorded.as_ref(), self.desired.as_ref()]);
        let live = live.marked_like(&manifests);
        let ownership = record::ownership(&live, &basis);
        let mut watched =
            record::to_stored(drift::watched(&live.body, &basis, &ownership), &live.uid);
        if let Some(prior) = self.prior {
            // The record may watch fields that the block has since come to ignore. Their absence
            // from the reading is not drift.
            let still_watched = || drift::watched(prior.watched(), &basis, &ownership);
            let uid = recorded_uid(prior).unwrap_or_default();
            if watched == *prior.watched() || watched == record::to_stored(still_watched(), uid) {
                watched = secrets::mark_like(prior.watched(), &manifests);
            }
        }
        let attributes =
            attributes::of(self.form, basis.stored, || attributes::object(&live, None));
        let detail = LiveDetail {
            raw: raw.into(),
            lineage: live.lineage,
        };
        Reading::Present(Live {
            attributes,
            watched: Some(watched),
            detail: Some(Arc::new(detail)),
        })
    }

    /// A stand-in for a Job that is absent because its TTL removed it after it finished.
    ///
    /// That is assumed if its manifest is unchanged and it was created at least one TTL ago.
    /// Without the stand-in, every apply would run the Job again.
    async fn finished_job(&self, cluster: &Cluster) -> Option<Live> {
        let prior = self.prior?;
        let recorded = self.recorded.as_ref()?;
        let desired = self.desired.as_ref()?;
        let ttl = recorded.manifest.dig("spec.ttlSecondsAfterFinished")?;
        let ttl = SignedDuration::from_secs(ttl.as_i64()?);
        let created = PrivateData::read(&prior.private).created?;
        let is_old_enough =
            ttl.is_zero() || created.duration_until(cluster.workspace.clock.now()) >= ttl;
        if !is_old_enough
            || desired.allows("rerun_finished_jobs")
            || recorded.manifest != desired.manifest
        {
            return None;
        }
        let namespace = self.reference()?.namespace.as_deref()?;
        if cluster.lacks_namespace(namespace).await.unwrap_or(false) {
            return None;
        }
        Some(Live {
            attributes: prior.attributes.clone(),
            watched: prior.watched.clone(),
            detail: None,
        })
    }
}

/// The record of an object that an interrupted create made, which has this state's mark.
pub async fn recover(
    cluster: &Cluster,
    form: SpecForm,
    request: &RecoverRequest<'_>,
) -> Result<Option<Object>> {
    let spec = Spec::read(form, request.spec);
    let reference = spec.known_reference()?;
    let planned = PrivateData::read(request.planned_private);
    let pin = cluster
        .pin_verified(planned.cluster.as_ref(), false)
        .await?;
    let failed = |failure| cluster.failed(&failure);
    let resource = cluster
        .discovery
        .resolve_any(&reference.kind, &reference.version)
        .await;
    let Some(resource) = resource.map_err(failed)? else {
        return Ok(None);
    };
    let found = cluster.fetch(&resource, reference).await.map_err(failed)?;
    let Some(live) = found.filter(|live| live.lineage.as_ref() == Some(request.lineage)) else {
        return Ok(None);
    };
    let private = PrivateData {
        identity: request.identity.cloned().or(planned.identity),
        lineage: Some(request.lineage.clone()),
        ..planned
    };
    let written = Written {
        form,
        spec: &spec,
        reference,
        live: &live.marked_like(&[&spec.manifest]),
        planned_object: None,
    };
    Ok(Some(written.into_object(private, pin)))
}
