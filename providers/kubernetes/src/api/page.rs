//! One page of a list, with its items left as text.

use serde::Deserialize;
use serde_json::value::RawValue;

use super::error::ApiError;

/// A request costs about as much as listing this many objects.
pub const OBJECTS_PER_REQUEST: usize = 20;
pub const LARGEST_PAGE: usize = 2000;
const SMALLEST_PAGE: usize = 200;
/// For kinds whose objects can be a megabyte each. Helm keeps its releases in Secrets.
const SMALLEST_HEAVY_PAGE: usize = 40;

#[derive(Deserialize)]
pub struct Page<'a> {
    kind: String,
    pub metadata: PageMetadata,
    #[serde(borrow)]
    items: Option<Vec<&'a RawValue>>,
}

#[derive(Deserialize)]
pub struct PageMetadata {
    /// Empty on the last page.
    #[serde(default, rename = "continue")]
    pub next: String,
    #[serde(rename = "remainingItemCount")]
    pub remaining: Option<usize>,
}

/// What an item is called.
#[derive(Deserialize)]
pub struct ItemName {
    pub name: String,
    pub namespace: Option<String>,
}

#[derive(Deserialize)]
struct Named {
    metadata: ItemName,
}

impl<'a> Page<'a> {
    pub fn parse(text: &'a str) -> Result<Self, ApiError> {
        let page = serde_json::from_str::<Self>(text).ok();
        page.filter(|page| page.items.is_some() || page.kind.ends_with("List"))
            .ok_or_else(not_a_list)
    }

    /// The text of each item.
    pub fn items(&self) -> impl Iterator<Item = &'a str> {
        self.items.iter().flatten().map(|item| RawValue::get(item))
    }
}

impl ItemName {
    pub fn of(item: &str) -> Result<Self, ApiError> {
        let named: Named = serde_json::from_str(item).map_err(|_| not_a_list())?;
        Ok(named.metadata)
    }
}

/// How many objects to ask for at a time, where `wanted` objects of a built-in `kind` are looked for.
pub fn page_size(kind: &str, wanted: usize) -> usize {
    let smallest = match kind {
        "CustomResourceDefinition" | "Secret" => SMALLEST_HEAVY_PAGE,
        _ => SMALLEST_PAGE,
    };
    (wanted * 4).clamp(smallest, LARGEST_PAGE)
}

/// Whether asking for `wanted` objects one by one costs less than listing `others` along with them.
pub fn is_few_among(wanted: usize, others: usize) -> bool {
    wanted * OBJECTS_PER_REQUEST <= others
}

fn not_a_list() -> ApiError {
    ApiError::other("the answer is not a Kubernetes list")
}
