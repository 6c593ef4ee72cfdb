//! Lists only the metadata of many objects of one kind.
//!
//! This only spares work. Whatever it does not find is read whole, so neither a refusal nor a proxy
//! that filters the list can make an object seem absent.

use std::collections::HashMap;

use futures::future::join_all;

use super::client::{Call, Client};
use super::cluster_wide::MOST_NAMESPACES;
use super::error::ApiError;
use super::metadata::{ACCEPT, Metadata, MetadataPage};
use super::page::{OBJECTS_PER_REQUEST, page_size};
use super::resource::{Resource, escape};
use crate::object::reference::Reference;

/// The position of each object that is looked for, by its namespace and name.
type Positions<'a> = HashMap<(&'a str, &'a str), usize>;

/// Judges an object by its position among those that are looked for, and by its metadata.
pub type MetadataTest<'a> = dyn Fn(usize, &Metadata) -> bool + Sync + 'a;

/// The objects that one list is to find.
struct Survey<'a> {
    /// `None` for the whole cluster.
    namespace: Option<&'a str>,
    wanted: Positions<'a>,
}

/// What the surveys of one kind found.
#[derive(Default)]
pub struct Findings {
    /// The positions of the objects whose metadata passed the test.
    pub passed: Vec<usize>,
    /// A list of the whole cluster was forbidden, throttled or not answered, as another would be.
    pub is_cluster_too_wide: bool,
}

/// Puts to the `test` each object that can be found cheaply.
pub async fn survey(
    client: &Client,
    resource: &Resource,
    references: &[&Reference],
    test: &MetadataTest<'_>,
) -> Findings {
    let mut runs = Vec::new();
    for survey in Survey::all_for(references) {
        runs.push(async move {
            let mut passed = Vec::new();
            let outcome = survey.run(client, resource, test, &mut passed).await;
            let is_refused = outcome.is_err_and(|failure| matches!(failure.code, 0 | 403 | 429));
            (passed, is_refused && survey.namespace.is_none())
        });
    }
    let mut findings = Findings::default();
    for (passed, is_cluster_too_wide) in join_all(runs).await {
        findings.passed.extend(passed);
        findings.is_cluster_too_wide |= is_cluster_too_wide;
    }
    findings
}

impl<'a> Survey<'a> {
    /// One for each namespace, or one for the whole cluster if the namespaces are many.
    fn all_for(references: &[&'a Reference]) -> Vec<Self> {
        let mut by_namespace: HashMap<Option<&str>, Positions> = HashMap::new();
        for (position, reference) in references.iter().enumerate() {
            let namespace = reference.namespace.as_deref();
            let key = (namespace.unwrap_or_default(), reference.name.as_str());
            let neighbours = by_namespace.entry(namespace).or_default();
            neighbours.insert(key, position);
        }
        if by_namespace.len() > MOST_NAMESPACES {
            return vec![Self {
                namespace: None,
                wanted: by_namespace.into_values().flatten().collect(),
            }];
        }
        let surveys = by_namespace.into_iter();
        Vec::from_iter(surveys.map(|(namespace, wanted)| Self { namespace, wanted }))
    }

    /// Reads pages until the objects are found, or asking for the rest one by one is cheaper.
    async fn run(
        &self,
        client: &Client,
        resource: &Resource,
        test: &MetadataTest<'_>,
        passed: &mut Vec<usize>,
    ) -> Result<(), ApiError> {
        let limit = page_size(resource.kind.built_in(), self.wanted.len());
        let first = format!("{}?limit={limit}", resource.collection_path(self.namespace));
        let mut path = first.clone();
        let mut missing = self.wanted.len();
        loop {
            let call = Call {
                accept: ACCEPT,
                ..Call::shortcut(path)
            };
            let answer = client.send_for_bytes(&call).await?.body;
            let Some(page) = MetadataPage::decode_answer(answer) else {
                return Ok(());
            };
            for metadata in page.items() {
                let key = (metadata.namespace.as_str(), metadata.name.as_str());
                if let Some(&position) = self.wanted.get(&key) {
                    missing = missing.saturating_sub(1);
                    passed.extend(test(position, &metadata).then_some(position));
                }
            }
            let remaining = page.progress.remaining.map_or(limit, |it| it as usize);
            if page.progress.next.is_empty() || remaining > missing * OBJECTS_PER_REQUEST {
                return Ok(());
            }
            path = format!("{first}&continue={}", escape(&page.progress.next));
        }
    }
}
