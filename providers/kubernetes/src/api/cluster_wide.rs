//! Looks for objects of many namespaces in one list of the whole cluster.
//!
//! This only spares requests. Whatever it does not find is asked for in its own namespace, so
//! neither a refusal nor a proxy that filters the list can make an object seem absent.

use std::collections::{HashMap, HashSet};

use super::client::{Call, Client};
use super::error::ApiError;
use super::page::{ItemName, OBJECTS_PER_REQUEST, Page, PageMetadata, page_size};
use super::resource::{Resource, escape};
use super::snapshot::RawObject;
use crate::object::reference::Reference;

/// How many namespaces are listed one by one.
pub const MOST_NAMESPACES: usize = 8;

/// The search for some objects of one kind.
pub struct WideSearch<'a> {
    resource: &'a Resource,
    references: &'a [&'a Reference],
    /// One for each reference.
    found: Vec<Option<RawObject>>,
}

impl<'a> WideSearch<'a> {
    pub fn new(resource: &'a Resource, references: &'a [&'a Reference]) -> Self {
        Self {
            resource,
            references,
            found: vec![None; references.len()],
        }
    }

    /// Secrets are never listed like this, since a plan has no business with other namespaces'.
    pub fn is_worth_trying(&self) -> bool {
        self.resource.namespaced
            && self.resource.can("list")
            && self.resource.kind.built_in() != "Secret"
            && self.namespaces_left() > MOST_NAMESPACES
    }

    /// Reads pages until asking each namespace for the rest is cheaper.
    pub async fn run(&mut self, client: &Client) -> Result<(), ApiError> {
        let limit = page_size(self.resource.kind.built_in(), self.references.len());
        let first = format!("{}?limit={limit}", self.resource.collection_path(None));
        let mut positions = HashMap::new();
        for (position, reference) in self.references.iter().enumerate() {
            let key = (reference.namespace.clone(), reference.name.clone());
            positions.insert(key, position);
        }
        let mut path = first.clone();
        loop {
            let reply = client.send(&Call::shortcut(path)).await?;
            let page = Page::parse(&reply.body)?;
            for item in page.items() {
                let ItemName { name, namespace } = ItemName::of(item)?;
                if let Some(position) = positions.get(&(namespace, name)) {
                    self.found[*position] = Some(RawObject::new(item.into(), self.resource));
                }
            }
            let PageMetadata { next, remaining } = page.metadata;
            if next.is_empty() || !self.is_worth_listing(remaining.unwrap_or(limit)) {
                return Ok(());
            }
            path = format!("{first}&continue={}", escape(&next));
        }
    }

    /// For each reference, its object if that was found.
    pub fn into_found(self) -> Vec<Option<RawObject>> {
        self.found
    }

    fn is_worth_listing(&self, remaining: usize) -> bool {
        let namespaces = self.namespaces_left();
        namespaces > MOST_NAMESPACES
            && remaining <= self.missing().count() + namespaces * OBJECTS_PER_REQUEST
    }

    fn namespaces_left(&self) -> usize {
        let namespaces = self.missing().map(|it| it.namespace.as_deref());
        namespaces.collect::<HashSet<_>>().len()
    }

    fn missing(&self) -> impl Iterator<Item = &Reference> {
        let all = self.references.iter().zip(&self.found);
        all.filter_map(|(reference, found)| found.is_none().then_some(*reference))
    }
}
