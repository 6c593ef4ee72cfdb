//! Which members a pool has: who stays, who leaves, and what the new ones are called.

use std::collections::HashSet;

use std::collections::BTreeSet;

use groundplan_core::{Code, Diagnostic, Note, NoteKind, Path, Result, Step, Token, Value};
use groundplan_sdk::{Desired, ExpandRequest, Expansion, Need, Object, Phase};

use super::member::{self, gets_pool_tag, ordinal_of, pool_of};
use super::numbering::{self, NEXT_ORDINAL};
use crate::adapter::{ApiResource, ResourceAdapter, is_unfinished, is_unrecorded_input};
use crate::api::{Client, Model};
use crate::fields::replacing_paths;
use crate::resources::droplet::Droplets;
use crate::values::{argument_error, attribute, attribute_items, id_of, set_attribute};

/// The arguments that decide which members there are, and in what order they change.
const NEEDED_FOR_PLAN: [&str; 5] = [
    "name",
    "replicas",
    "remove",
    "max_unavailable",
    "tag_members",
];

/// The objects of one instance of a pool.
pub async fn expand(
    droplets: &ResourceAdapter<Droplets>,
    request: &ExpandRequest<'_>,
) -> Result<Expansion> {
    check_known(request.config)?;
    let pool = Pool::new(droplets, request);
    let mut expansion = Expansion::default();
    let mut names: Vec<String> = match &request.phase {
        Phase::Plan | Phase::Import => {
            let names = pool.choose_members().await?;
            expansion.warnings = pool.warnings().await?;
            names
        }
        Phase::Apply { keys, .. } => keys.iter().map(|key| key.to_string()).collect(),
    };
    names.sort_by_key(|name| ordinal_of(name));

    let mut next_ordinal = pool.recorded_next_ordinal();
    if let Some(last) = names.last().and_then(|name| ordinal_of(name)) {
        next_ordinal = next_ordinal.max(last.saturating_add(1));
    }
    for name in &names {
        expansion
            .objects
            .push(pool.desired_member(name, next_ordinal));
    }
    let note = pool.why_members_are_replaced();
    for member in &mut expansion.objects {
        if member
            .key
            .as_deref()
            .is_some_and(|name| pool.record_of(name).is_none())
        {
            member.notes.extend(note.clone());
        }
    }
    pool.order_resizes(&mut expansion.objects).await?;
    if names.is_empty() && next_ordinal > 0 {
        expansion.objects.push(numbering::placeholder(next_ordinal));
    }
    Ok(expansion)
}

fn check_known(config: &Value) -> Result<()> {
    for argument in NEEDED_FOR_PLAN {
        if !attribute(config, argument).is_wholly_known() {
            let summary = "Pool not known until apply";
            let detail = format!(
                "The plan names every member, so {argument} cannot depend on what it creates."
            );
            return Err(argument_error(Code::NotKnownYet, argument, summary, detail));
        }
    }
    Ok(())
}

/// One instance of a pool, while it is expanded.
struct Pool<'a> {
    droplets: &'a ResourceAdapter<Droplets>,
    api: &'a Client,
    request: &'a ExpandRequest<'a>,
    name: &'a str,
    /// The recorded members with their names, oldest first.
    recorded: Vec<(&'a str, &'a Object)>,
    /// The names in `remove`.
    removed: Vec<&'a str>,
}

impl<'a> Pool<'a> {
    fn new(droplets: &'a ResourceAdapter<Droplets>, request: &'a ExpandRequest<'a>) -> Self {
        let mut recorded = Vec::new();
        for &(key, object) in &request.prior {
            if let Some(name) = key
                && ordinal_of(name).is_some()
            {
                recorded.push((name, object));
            }
        }
        recorded.sort_by_key(|(name, _)| ordinal_of(name));
        let removed = attribute_items(request.config, "remove");
        Self {
            droplets,
            api: &droplets.account.api,
            request,
            name: attribute(request.config, "name")
                .as_str()
                .unwrap_or_default(),
            recorded,
            removed: removed.iter().filter_map(Value::as_str).collect(),
        }
    }

    /// Whether the account may be asked about the droplets. An apply keeps to what was planned.
    fn may_read(&self) -> bool {
        self.request.refresh
            && self.api.settings.is_known
            && matches!(self.request.phase, Phase::Plan)
    }

    /// Whether `ignore_changes` names the argument, or is `all`.
    fn ignores(&self, argument: &str) -> bool {
        let covers = |path: &Path| {
            path.0
                .first()
                .is_none_or(|first| *first == Step::from(argument))
        };
        self.request.ignore_changes.iter().any(covers)
    }

    fn record_of(&self, member: &str) -> Option<&Object> {
        let (_, object) = self.recorded.iter().find(|(name, _)| *name == member)?;
        Some(object)
    }

    fn recorded_next_ordinal(&self) -> u32 {
        let highest = self
            .request
            .prior
            .iter()
            .filter_map(|(_, object)| attribute(&object.spec, NEXT_ORDINAL).as_i64())
            .max();
        highest.and_then(|next| next.try_into().ok()).unwrap_or(0)
    }

    fn replicas(&self) -> usize {
        if self.ignores("replicas") && !self.request.prior.is_empty() {
            return self.recorded.len();
        }
        let configured = attribute(self.request.config, "replicas").as_i64();
        configured
            .and_then(|count| count.try_into().ok())
            .unwrap_or(0)
    }

    /// The names of the members: the oldest of those that can stay, and then new ones.
    async fn choose_members(&self) -> Result<Vec<String>> {
        let replicas = self.replicas();
        let mut names = Vec::new();
        for &(name, prior) in &self.recorded {
            if names.len() < replicas && self.can_stay(name, prior) && self.exists(prior).await? {
                names.push(name.to_owned());
            }
        }
        let new_names = (self.recorded_next_ordinal()..u32::MAX)
            .map(|ordinal| format!("{}-{ordinal}", self.name))
            .filter(|name| !self.removed.contains(&name.as_str()))
            .take(replicas - names.len());
        names.extend(new_names);
        Ok(names)
    }

    /// A member is never replaced under its name. It leaves, and one with a new name joins.
    fn can_stay(&self, name: &str, prior: &Object) -> bool {
        pool_of(name) == Some(self.name)
            && !self.removed.contains(&name)
            && !self.is_to_be_replaced(name)
            && !is_unfinished(prior)
            && self.replacing_arguments(name, prior).is_empty()
    }

    /// What a plan says about each new member, if arguments make old ones leave.
    fn why_members_are_replaced(&self) -> Option<Note> {
        let recorded = self.recorded.iter();
        let arguments: BTreeSet<String> = recorded
            .flat_map(|(name, prior)| self.replacing_arguments(name, prior))
            .collect();
        (!arguments.is_empty()).then(|| Note {
            kind: NoteKind::Replacement,
            text: format!(
                "Members are replaced, because {} cannot change in place.",
                Vec::from_iter(arguments).join(" and ")
            ),
        })
    }

    /// The arguments with a change that a droplet cannot make.
    fn replacing_arguments(&self, name: &str, prior: &Object) -> Vec<String> {
        let fields = &self.droplets.fields;
        // Only the attributes say what DigitalOcean chose, but only the spec gets its secrets back.
        let mut recorded = prior.attributes.clone();
        for field in fields.iter() {
            if field.is_input_only {
                let value = attribute(&prior.spec, field.name).clone();
                set_attribute(&mut recorded, field.name, value);
            }
        }
        let wanted = self.member_config(name);
        let mut paths = replacing_paths(fields, &wanted, &recorded);
        paths.retain(|path| !is_unrecorded_input(fields, prior, path));
        let irreversible =
            Droplets::irreversible_change(&wanted.reveal_json(), &prior.spec.reveal_json());
        paths
            .iter()
            .map(Path::to_string)
            .chain(irreversible.map(str::to_owned))
            .collect()
    }

    /// Whether `-replace` names the member or the whole pool, in this run or in an unfinished one.
    fn is_to_be_replaced(&self, name: &str) -> bool {
        self.request.replace.iter().any(|address| {
            let member = address.object.as_deref();
            address.instance() == *self.request.address
                && member.is_none_or(|member| member == name)
        })
    }

    /// Whether the member's droplet exists. If that may not be read, the record is believed.
    async fn exists(&self, prior: &Object) -> Result<bool> {
        if !self.may_read() {
            return Ok(true);
        }
        let droplets = self.api.droplets();
        let id = id_of(prior);
        Ok(droplets.listing().await?.get(id).is_some() || droplets.get(id).await?.is_some())
    }

    /// A member as a droplet's block, with its recorded values where `ignore_changes` says so.
    fn member_config(&self, name: &str) -> Value {
        let fields = &self.droplets.fields;
        let mut config = member::droplet_config(fields, self.request.config, name);
        let Some(prior) = self.record_of(name) else {
            return config;
        };
        for field in fields.iter() {
            if field.name != "name" && self.ignores(field.name) {
                let value = attribute(&prior.spec, field.name).clone();
                set_attribute(&mut config, field.name, value);
            }
        }
        config
    }

    fn desired_member(&self, name: &str, next_ordinal: u32) -> Desired {
        let mut config = self.member_config(name);
        set_attribute(&mut config, NEXT_ORDINAL, i64::from(next_ordinal).into());
        let identity = member::identity(&self.droplets.account, name);
        Desired {
            key: Some(name.into()),
            ..self.droplets.desired(config, &identity)
        }
    }

    /// Orders the members that may be resized, so that at most `max_unavailable` are off at once.
    ///
    /// Each one waits for the one that is `max_unavailable` places ahead of it.
    async fn order_resizes(&self, members: &mut [Desired]) -> Result<()> {
        let listing = if self.may_read() {
            Some(self.api.droplets().listing().await?)
        } else {
            None
        };
        let max_unavailable = attribute(self.request.config, "max_unavailable").as_i64();
        let at_once = max_unavailable.unwrap_or(1).max(1) as usize;

        let mut resized: Vec<Token> = Vec::new();
        for member in members {
            let Some(prior) = member.key.as_deref().and_then(|name| self.record_of(name)) else {
                continue;
            };
            let differs = |name| attribute(&member.spec, name) != attribute(&prior.spec, name);
            let size = attribute(&member.spec, "size").as_str();
            let live = listing
                .as_ref()
                .and_then(|listing| listing.get(id_of(prior)));
            let has_drifted = live.is_some_and(|live| size != Some(&live.size_slug));
            if !differs("size") && !differs("resize_disk") && !has_drifted {
                continue;
            }
            if let Some(ahead) = resized.len().checked_sub(at_once) {
                member.needs.push(Need::Preferred(resized[ahead].clone()));
            }
            let identity = member.identity.clone().unwrap_or_default();
            let token = Token::new(format!("resized:{identity}"));
            member.provides.push(token.clone());
            resized.push(token);
        }
        Ok(())
    }

    async fn warnings(&self) -> Result<Vec<Diagnostic>> {
        let mut warnings = Vec::new();
        for name in &self.removed {
            if !self.recorded.is_empty() && !self.has_ever_had(name) {
                let detail = format!("The pool has never had a member {name:?}.");
                let warning = Diagnostic::warning(Code::NothingMatches, "No such member", detail);
                warnings.push(warning.in_argument(Path::keys(["remove"])));
            }
        }
        if self.may_read()
            && gets_pool_tag(self.request.config)
            && let Some(warning) = self.tagged_non_members_warning().await?
        {
            warnings.push(warning);
        }
        Ok(warnings)
    }

    fn has_ever_had(&self, member: &str) -> bool {
        let is_used_ordinal = ordinal_of(member) < Some(self.recorded_next_ordinal());
        (pool_of(member) == Some(self.name) && is_used_ordinal) || self.record_of(member).is_some()
    }

    async fn tagged_non_members_warning(&self) -> Result<Option<Diagnostic>> {
        let member_ids: HashSet<&str> = self
            .recorded
            .iter()
            .map(|(_, object)| id_of(object))
            .collect();
        let listing = self.api.droplets().listing().await?;
        let mut non_members = Vec::new();
        for droplet in &listing.all {
            let has_tag = droplet
                .tags
                .iter()
                .any(|tag| tag.eq_ignore_ascii_case(self.name));
            if has_tag && !member_ids.contains(droplet.id().as_str()) {
                non_members.push(format!("{} (id {})", droplet.name, droplet.id));
            }
        }
        if non_members.is_empty() {
            return Ok(None);
        }
        let summary = "Strangers have the pool's tag";
        let detail = format!(
            "These have the tag {:?} and are not members: {}. The pool leaves them alone, but a \
             load balancer or firewall that goes by the tag takes them in.",
            self.name,
            non_members.join(", ")
        );
        Ok(Some(Diagnostic::warning(
            Code::ServerWarning,
            summary,
            detail,
        )))
    }
}
