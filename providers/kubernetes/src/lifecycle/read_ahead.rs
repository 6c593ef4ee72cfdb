//! Reads all that state has on a cluster at once, so that no later wave waits for a round trip.
//!
//! Where many objects of a kind have a [stamp](super::stamp), only their metadata is listed. Those
//! whose stamps still fit are not read any further.

use std::collections::HashMap;
use std::sync::{Arc, OnceLock};

use futures::FutureExt;
use futures::future::{BoxFuture, Shared};
use groundplan_core::Lineage;
use groundplan_io::parallel;
use groundplan_sdk::ReadRequest;

use super::ManagedCluster;
use super::recorded::{RecordedObject, RecordedObjects, Stamped};
use super::stamp::Edition;
use crate::api::{Answer, Cluster, ClusterPin, Metadata, is_few_among};
use crate::object::reference::{GroupKind, Reference};

/// Fewer objects of a kind than this cost less to read whole than a second round trip would.
pub const FEWEST_TO_SURVEY: usize = 50;

/// What is known about one object before it is asked for.
enum Known {
    Read(Answer),
    AsRecorded(Stamped),
}

/// What the server says about one object.
pub enum Finding {
    Read(Answer),
    /// It has not changed since its record was written, and the block still wants it like that.
    AsRecorded {
        lineage: Option<Lineage>,
    },
}

/// What was learnt about one version of a kind.
#[derive(Default)]
struct KnownObjects {
    /// By namespace and then by name.
    objects: HashMap<Option<String>, HashMap<String, Known>>,
    /// How many are known by their metadata alone.
    unread: usize,
}

type Pending = Shared<BoxFuture<'static, Arc<KnownObjects>>>;

/// What is being read ahead on one cluster, by kind and version.
#[derive(Default)]
pub struct ReadAhead(OnceLock<HashMap<(GroupKind, String), Pending>>);

impl ReadAhead {
    /// Like [`Cluster::read_many`], but it asks only about the objects that were not read ahead.
    pub async fn read(
        &self,
        cluster: &Cluster,
        asked: &[(&Reference, &ReadRequest<'_>)],
    ) -> Vec<Finding> {
        let known = match asked.first().and_then(|(first, _)| self.pending_for(first)) {
            Some(pending) => pending.await,
            None => Arc::default(),
        };
        let findings = parallel::map(asked.to_vec(), |(reference, request)| {
            known.finding(reference, request)
        });
        let others = asked.iter().zip(&findings).filter(|(_, it)| it.is_none());
        let others = Vec::from_iter(others.map(|((reference, _), _)| *reference));
        let fresh = read_rest(cluster, &others, known.unread).await;
        let mut fresh = fresh.into_iter().map(Finding::Read);
        let findings = findings.into_iter();
        Vec::from_iter(findings.filter_map(|finding| finding.or_else(|| fresh.next())))
    }

    fn pending_for(&self, reference: &Reference) -> Option<Pending> {
        self.0.get()?.get(&key_of(reference)).cloned()
    }
}

fn key_of(reference: &Reference) -> (GroupKind, String) {
    (reference.kind.clone(), reference.version.clone())
}

impl KnownObjects {
    fn insert(&mut self, reference: Reference, known: Known) {
        let neighbours = self.objects.entry(reference.namespace).or_default();
        neighbours.insert(reference.name, known);
    }

    fn finding(&self, reference: &Reference, request: &ReadRequest) -> Option<Finding> {
        let neighbours = self.objects.get(&reference.namespace)?;
        match neighbours.get(&reference.name)? {
            Known::Read(answer) => Some(Finding::Read(answer.clone())),
            Known::AsRecorded(record) => {
                let lineage = record.lineage.clone();
                let finding = Finding::AsRecorded { lineage };
                record.answers(request).then_some(finding)
            }
        }
    }
}

impl ManagedCluster {
    /// Starts reading in the background, unless that has been done. Whatever fails there is reported
    /// when the objects are asked for.
    pub fn read_ahead(self: &Arc<Self>, recorded: RecordedObjects) {
        self.ahead.0.get_or_init(|| {
            let mut by_kind: HashMap<_, Vec<RecordedObject>> = HashMap::new();
            for object in recorded.objects {
                let same_kind = by_kind.entry(key_of(&object.reference)).or_default();
                same_kind.push(object);
            }
            let start = |(key, objects)| {
                let task = tokio::spawn(read_kind(self.clone(), recorded.pin.clone(), objects));
                let known = task.map(|read| Arc::new(read.ok().flatten().unwrap_or_default()));
                (key, known.boxed().shared())
            };
            by_kind.into_iter().map(start).collect()
        });
    }
}

/// `None` if the cluster cannot be reached, or may not be the recorded one.
async fn read_kind(
    managed: Arc<ManagedCluster>,
    pinned: ClusterPin,
    objects: Vec<RecordedObject>,
) -> Option<KnownObjects> {
    let cluster = managed.known_cluster().await.ok()??;
    let first = &objects.first()?.reference;
    // The kind is looked up next, and doing so here saves a round trip.
    let (pin, _) = tokio::join!(
        cluster.pin_verified(Some(&pinned), false),
        cluster.discovery.resolve(&first.kind, &first.version)
    );
    pin.ok()?;

    let fits = stamps_that_fit(cluster, &objects).await;
    let mut known = KnownObjects::default();
    let mut rest = Vec::new();
    for (RecordedObject { reference, stamped }, fits) in objects.into_iter().zip(fits) {
        match stamped.filter(|_| fits) {
            Some(record) => {
                known.insert(reference, Known::AsRecorded(record));
                known.unread += 1;
            }
            None => rest.push(reference),
        }
    }
    let answers = read_rest(cluster, &Vec::from_iter(&rest), known.unread).await;
    for (reference, answer) in rest.into_iter().zip(answers) {
        known.insert(reference, Known::Read(answer));
    }
    Some(known)
}

/// For each of some objects of one kind, whether it is known to be as recorded.
async fn stamps_that_fit(cluster: &Cluster, objects: &[RecordedObject]) -> Vec<bool> {
    let mut fits = vec![false; objects.len()];
    let stamped = objects.iter().filter(|it| it.stamped.is_some()).count();
    // If the kind has to be listed whole anyway, its metadata adds nothing.
    let is_worth_it = stamped >= FEWEST_TO_SURVEY && is_few_among(objects.len() - stamped, stamped);
    let edition = objects
        .first()
        .and_then(|it| Edition::of(&it.reference.kind));
    let Some(edition) = edition.filter(|_| is_worth_it) else {
        return fits;
    };
    let has_its_stamp = |position: usize, metadata: &Metadata| {
        let record = objects[position].stamped.as_ref();
        record.is_some_and(|it| it.fits(edition, metadata))
    };
    let references = Vec::from_iter(objects.iter().map(|object| &object.reference));
    for position in cluster.survey(&references, &has_its_stamp).await {
        fits[position] = true;
    }
    fits
}

/// Reads objects of one kind, of which a list would also bring `unwanted` others.
async fn read_rest(cluster: &Cluster, references: &[&Reference], unwanted: usize) -> Vec<Answer> {
    if is_few_among(references.len(), unwanted) {
        cluster.read_each(references).await
    } else {
        cluster.read_many(references).await
    }
}
