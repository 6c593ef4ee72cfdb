//! Importing droplets that exist as a pool. Its id is theirs, joined by commas.

use std::collections::BTreeSet;

use groundplan_core::{Code, Diagnostic, Diagnostics, Result, Value};
use groundplan_sdk::{ImportRequest, Imported};

use super::fields::MAX_REPLICAS;
use super::member::{self, ordinal_of, pool_of};
use super::numbering::NEXT_ORDINAL;
use crate::adapter::ResourceAdapter;
use crate::resources::droplet::Droplets;
use crate::values::{attribute, attribute_items, set_attribute};

/// The records of the members.
pub async fn import(
    droplets: &ResourceAdapter<Droplets>,
    request: ImportRequest<'_>,
) -> Result<Vec<Imported>> {
    let members = member_configs(droplets, request.id).await?;
    let Some(ordinals) = distinct_ordinals(&members) else {
        let detail = "Each member's name must end in a number of its own, as in workers-2.";
        return Err(no_pool(detail));
    };
    let next_ordinal = ordinals.last().map_or(0, |last| i64::from(*last) + 1);

    let mut imported = Vec::new();
    for (id, found) in request.id.split(',').zip(&members) {
        let name = name_of(found);
        let mut config = member::droplet_config(&droplets.fields, request.config, name);
        set_attribute(&mut config, NEXT_ORDINAL, next_ordinal.into());
        let identity = member::identity(&droplets.account, name);
        imported.push(Imported {
            is_shared: false,
            key: Some(name.into()),
            object: droplets.import_one(id, &config, Some(identity)).await?,
        });
    }
    Ok(imported)
}

/// The configuration of the pool's block.
pub async fn describe(droplets: &ResourceAdapter<Droplets>, ids: &str) -> Result<Value> {
    let members = member_configs(droplets, ids).await?;
    config_for_members(&members).ok_or_else(|| {
        no_pool(
            "The members of a pool are named NAME-0, NAME-1 and so on, and are otherwise alike. \
             Import these as droplets, or write the block first.",
        )
    })
}

/// The pool that has these droplets, if their configurations differ only in their ordinals.
pub fn config_for_members(members: &[Value]) -> Option<Value> {
    distinct_ordinals(members)?;
    let mut pool = without_ordinal(members.first()?)?;
    for member in members {
        if without_ordinal(member)? != pool {
            return None;
        }
    }
    let name = name_of(&pool).to_owned();
    let replicas = members.len() as i64;
    if replicas > MAX_REPLICAS || name.contains('.') {
        return None;
    }

    let (pool_tags, other_tags): (Vec<Value>, Vec<Value>) = attribute_items(&pool, "tags")
        .iter()
        .cloned()
        .partition(|tag| tag.as_str() == Some(&name));
    let tags = if other_tags.is_empty() {
        Value::NULL
    } else {
        Value::tuple(other_tags)
    };
    set_attribute(&mut pool, "tags", tags);
    set_attribute(&mut pool, "tag_members", (!pool_tags.is_empty()).into());
    set_attribute(&mut pool, "replicas", replicas.into());
    Some(pool)
}

async fn member_configs(droplets: &ResourceAdapter<Droplets>, ids: &str) -> Result<Vec<Value>> {
    let mut configs = Vec::new();
    for id in ids.split(',') {
        configs.push(droplets.config_of(id).await?);
    }
    Ok(configs)
}

/// The members' ordinals, if each has one of its own.
fn distinct_ordinals(members: &[Value]) -> Option<BTreeSet<u32>> {
    let ordinals: BTreeSet<u32> = members
        .iter()
        .filter_map(|member| ordinal_of(name_of(member)))
        .collect();
    (ordinals.len() == members.len()).then_some(ordinals)
}

/// A member's configuration, with its pool's name in place of its own.
fn without_ordinal(member: &Value) -> Option<Value> {
    let mut config = member.clone();
    set_attribute(&mut config, "name", pool_of(name_of(member))?.into());
    Some(config)
}

fn name_of(config: &Value) -> &str {
    attribute(config, "name").as_str().unwrap_or_default()
}

fn no_pool(detail: &str) -> Diagnostics {
    Diagnostic::error(Code::ImportFailed, "These droplets make no pool", detail).into()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn droplet(name: &str, size: &str) -> Value {
        Value::from_json(&json!({"name": name, "size": size, "tags": ["prod", "web"]}))
    }

    #[test]
    fn droplets_make_a_pool_only_if_nothing_but_their_ordinals_differs() {
        let pool_with = |second| config_for_members(&[droplet("web-0", "small"), second]);
        let expected = json!({
            "name": "web",
            "size": "small",
            "tags": ["prod"],
            "tag_members": true,
            "replicas": 2,
        });
        assert_eq!(
            pool_with(droplet("web-4", "small")),
            Some(Value::from_json(&expected))
        );
        assert_eq!(pool_with(droplet("web-4", "large")), None);
        assert_eq!(pool_with(droplet("web-0", "small")), None);
        assert_eq!(pool_with(droplet("db-4", "small")), None);
    }
}
