//! Reads many objects of one kind with as few requests as is sensible.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use futures::future::join_all;
use tokio::sync::{Mutex, OwnedMutexGuard};

use super::client::{Call, Client};
use super::cluster_wide::WideSearch;
use super::error::ApiError;
use super::memo::Memo;
use super::page::{ItemName, LARGEST_PAGE, OBJECTS_PER_REQUEST, Page, PageMetadata, page_size};
use super::resource::{Resource, escape};
use super::snapshot::RawObject;
use super::survey::{MetadataTest, survey};
use crate::object::reference::{GroupKind, Reference};

const METADATA_ONLY: &str =
    "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json";

/// The collections of one server that have been listed, wholly or in part.
pub struct Listings {
    client: Arc<Client>,
    by_path: Memo<String, Arc<Mutex<Listing>>>,
    /// The kinds that were looked for in the whole cluster, which is done only once.
    searched_widely: parking_lot::Mutex<HashSet<Resource>>,
}

/// As much of one collection as has been listed.
#[derive(Default)]
struct Listing {
    objects: HashMap<String, RawObject>,
    progress: ListProgress,
    /// One object has been read with a field selector. A second request lists the collection, since
    /// more are likely to follow.
    was_narrowed: bool,
}

#[derive(Default, PartialEq)]
enum ListProgress {
    #[default]
    NotStarted,
    Partial {
        next: String,
        remaining: Option<usize>,
    },
    Complete,
    /// The credentials may not list, or the list was begun so long ago that it has expired.
    Impossible,
}

/// What the server says about one object. It is `None` if there is no such object.
pub type Answer = Result<Option<RawObject>, ApiError>;

/// Objects with the same key can be read together.
pub fn batch_key(reference: &Reference) -> (&GroupKind, &str) {
    (&reference.kind, &reference.version)
}

impl Listings {
    /// Starts with an empty cache, and sends no request.
    pub fn new(client: Arc<Client>) -> Self {
        Self {
            client,
            by_path: Memo::default(),
            searched_widely: parking_lot::Mutex::default(),
        }
    }

    /// Reads objects that have one [`batch_key`], with one answer for each reference.
    pub async fn read_many(&self, resource: &Resource, references: &[&Reference]) -> Vec<Answer> {
        let found = self.search_widely(resource, references).await;
        let mut by_namespace: HashMap<_, (Vec<usize>, Vec<&Reference>)> = HashMap::new();
        for (position, reference) in references.iter().enumerate() {
            if found[position].is_none() {
                let (positions, missing) = by_namespace.entry(&reference.namespace).or_default();
                positions.push(position);
                missing.push(reference);
            }
        }
        let mut reads = Vec::new();
        for (namespace, (_, missing)) in &by_namespace {
            reads.push(self.read_in(resource, namespace.as_deref(), missing));
        }
        let reads = join_all(reads).await;

        let mut answers: Vec<Answer> = found.into_iter().map(Ok).collect();
        for ((positions, _), read) in by_namespace.values().zip(reads) {
            for (position, answer) in positions.iter().zip(read) {
                answers[*position] = answer;
            }
        }
        answers
    }

    /// Like [`Listings::read_many`], with a request for each object.
    pub async fn read_each(&self, resource: &Resource, references: &[&Reference]) -> Vec<Answer> {
        let mut reads = Vec::new();
        for reference in references {
            reads.push(async move {
                let path = resource.collection_path(reference.namespace.as_deref());
                self.list_one(resource, &path, reference).await
            });
        }
        join_all(reads).await
    }

    /// The positions of those of `references` whose metadata is found, and passes the `test`.
    pub async fn survey(
        &self,
        resource: &Resource,
        references: &[&Reference],
        test: &MetadataTest<'_>,
    ) -> Vec<usize> {
        let findings = survey(&self.client, resource, references, test).await;
        if findings.is_cluster_too_wide {
            self.searched_widely.lock().insert(resource.clone());
        }
        findings.passed
    }

    /// For each reference, its object if a list of the whole cluster was made and had it.
    async fn search_widely(
        &self,
        resource: &Resource,
        references: &[&Reference],
    ) -> Vec<Option<RawObject>> {
        let mut search = WideSearch::new(resource, references);
        if search.is_worth_trying()
            && self.searched_widely.lock().insert(resource.clone())
            && let Err(failure) = search.run(&self.client).await
        {
            tracing::debug!(code = failure.code, "listing each namespace instead");
        }
        search.into_found()
    }

    /// Reads objects of one namespace, or of a kind that has none.
    async fn read_in(
        &self,
        resource: &Resource,
        namespace: Option<&str>,
        references: &[&Reference],
    ) -> Vec<Answer> {
        let path = resource.collection_path(namespace);
        let mut listing = self.listing(&path).await;
        if let [only] = references
            && listing.progress == ListProgress::NotStarted
            && !listing.was_narrowed
        {
            listing.was_narrowed = true;
            return vec![self.list_one(resource, &path, only).await];
        }
        if let Err(failure) = self
            .list_enough(&mut listing, resource, &path, references)
            .await
        {
            return vec![Err(failure); references.len()];
        }
        let listing = &*listing;
        let answers = references.iter().map(|reference| async move {
            match listing.objects.get(&reference.name) {
                Some(raw) => Ok(Some(raw.clone())),
                None if listing.progress == ListProgress::Complete => Ok(None),
                None => RawObject::get(&self.client, resource, reference).await,
            }
        });
        join_all(answers.collect::<Vec<_>>()).await
    }

    async fn listing(&self, path: &str) -> OwnedMutexGuard<Listing> {
        let listing = self.by_path.get(path.to_owned(), async { Arc::default() });
        listing.await.lock_owned().await
    }

    /// Reads one object with a field selector, or with a GET where that cannot work.
    async fn list_one(&self, resource: &Resource, path: &str, reference: &Reference) -> Answer {
        if !resource.can("list") || reference.name.contains(['\\', ',', '=']) {
            return RawObject::get(&self.client, resource, reference).await;
        }
        let call = Call::get(format!(
            "{path}?fieldSelector=metadata.name%3D{}",
            escape(&reference.name)
        ));
        match self.client.send(&call).await {
            Ok(reply) => {
                let mut found = Listing::default();
                found.add(&reply.body, resource)?;
                Ok(found.objects.remove(&reference.name))
            }
            Err(failure) if failure.from_api && matches!(failure.code, 400 | 403) => {
                RawObject::get(&self.client, resource, reference).await
            }
            Err(failure) => Err(failure),
        }
    }

    /// Reads pages until the objects are found, or asking for the rest one by one is cheaper.
    async fn list_enough(
        &self,
        listing: &mut Listing,
        resource: &Resource,
        path: &str,
        references: &[&Reference],
    ) -> Result<(), ApiError> {
        let limit = page_size(resource.kind.built_in(), references.len());
        loop {
            let missing = references
                .iter()
                .filter(|each| !listing.objects.contains_key(&each.name))
                .count();
            let query = match &listing.progress {
                ListProgress::NotStarted if resource.can("list") => format!("limit={limit}"),
                ListProgress::Partial { next, remaining }
                    if remaining.unwrap_or(limit) <= missing * OBJECTS_PER_REQUEST =>
                {
                    format!("limit={limit}&continue={}", escape(next))
                }
                _ => return Ok(()),
            };
            let call = Call::get(format!("{path}?{query}"));
            match self.client.send(&call).await {
                Ok(reply) => listing.add(&reply.body, resource)?,
                Err(failure) if failure.from_api && matches!(failure.code, 403 | 410) => {
                    listing.progress = ListProgress::Impossible;
                }
                Err(failure) => return Err(failure),
            }
        }
    }

    /// The metadata of all the objects of a kind, in one namespace or in all. It is not cached.
    pub async fn metadata(
        &self,
        resource: &Resource,
        namespace: Option<&str>,
    ) -> Result<Vec<RawObject>, ApiError> {
        let collection = resource.collection_path(namespace);
        let mut path = format!("{collection}?limit={LARGEST_PAGE}");
        let mut objects = Vec::new();
        loop {
            let call = Call {
                accept: METADATA_ONLY,
                // A group that an operator serves may be down for good. The server's own is not.
                retries_outages: resource.kind.is_built_in(),
                ..Call::get(path)
            };
            let reply = self.client.send(&call).await?;
            let page = Page::parse(&reply.body)?;
            for item in page.items() {
                objects.push(RawObject::new(item.into(), resource));
            }
            if page.metadata.next.is_empty() {
                return Ok(objects);
            }
            let next = escape(&page.metadata.next);
            path = format!("{collection}?limit={LARGEST_PAGE}&continue={next}");
        }
    }
}

impl Listing {
    fn add(&mut self, text: &str, resource: &Resource) -> Result<(), ApiError> {
        let page = Page::parse(text)?;
        for item in page.items() {
            let raw = RawObject::new(item.into(), resource);
            self.objects.insert(ItemName::of(item)?.name, raw);
        }
        let PageMetadata { next, remaining } = page.metadata;
        self.progress = if next.is_empty() {
            ListProgress::Complete
        } else {
            ListProgress::Partial { next, remaining }
        };
        Ok(())
    }
}
