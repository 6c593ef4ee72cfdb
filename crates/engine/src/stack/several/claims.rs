//! Finds an object that two stacks both want.

use std::collections::{HashMap, HashSet};

use groundplan_core::schema::HostRole;
use groundplan_core::{Address, Code, Diagnostic, Diagnostics, Digest, Identity, Value};
use groundplan_state::{Record, State, without_dots};

use super::planning::Planned;
use super::{Member, Stacks};
use crate::Providers;
use crate::work::Work;

/// An object that a stack has after its apply.
struct Claim<'a> {
    stack: &'a str,
    address: &'a Address,
    host: Option<&'a Value>,
    /// Known only if it changes.
    destinations: Option<&'a Vec<Digest>>,
    is_new: bool,
}

impl Claim<'_> {
    /// Two stacks may each have a host or an account of the same name.
    fn is_on_same_system(&self, other: &Self) -> bool {
        match self.destinations.zip(other.destinations) {
            Some((own, others)) => own == others,
            None => self.host == other.host,
        }
    }
}

/// An error for each object that one stack is to take, and that another has or takes too.
pub(super) async fn conflicts(stacks: &Stacks, planned: &[(&Member, Planned)]) -> Diagnostics {
    // An object that another stack has exists already, so only an import can take it.
    let mut changes = planned.iter().flat_map(|(_, it)| &it.proposal.plan.changes);
    let imports = changes.any(|it| it.importing.is_some());
    let mut others = Vec::new();
    for member in stacks
        .members
        .iter()
        .filter(|it| imports && !it.is_selected)
    {
        // A job need not have the credentials for a stack that it does not plan.
        let read = async { member.stack.read(&member.stack.settings()?).await };
        others.extend(read.await.map(|view| (member, view.state)));
    }
    let nothing = Work::default();
    let unplanned = others
        .iter()
        .map(|(member, state)| claims(member, member.stack.providers(), state, &nothing));
    let planned = planned.iter().map(|(member, it)| {
        claims(
            member,
            it.project.providers(),
            &it.view.state,
            &it.proposal.work,
        )
    });

    let mut by_identity: HashMap<Identity, Vec<Claim>> = HashMap::new();
    let mut errors = Diagnostics::new();
    for of_one_stack in unplanned.chain(planned) {
        for (identity, claim) in of_one_stack {
            let earlier = by_identity.entry(identity).or_default();
            let is_rival = |other: &&Claim| {
                other.stack != claim.stack
                    && (other.is_new || claim.is_new)
                    && other.is_on_same_system(&claim)
            };
            if let Some(other) = earlier.iter().find(is_rival) {
                let detail = format!(
                    "{} in {} and {} in {} are the same object. Keep it in one of them. To hand \
                     it over, use `groundplan state mv -to-stack`.",
                    other.address, other.stack, claim.address, claim.stack
                );
                errors.push(Diagnostic::error(
                    Code::DuplicateObject,
                    "Two stacks claim one object",
                    detail,
                ));
            }
            earlier.push(claim);
        }
    }
    errors
}

fn claims<'a>(
    member: &'a Member,
    providers: &Providers,
    state: &'a State,
    work: &'a Work,
) -> Vec<(Identity, Claim<'a>)> {
    let forgotten = work
        .removals
        .iter()
        .filter(|it| it.kind == crate::work::RemovalKind::Forget);
    let leaving: HashSet<&Address> = forgotten
        .filter_map(|it| work.stored_at(it.expectation))
        .collect();
    let recorded = state.records.iter().filter(|(at, _)| !leaving.contains(at));
    let new = work.puts.iter().filter(|put| {
        work.stored_at(put.expectation)
            .is_none_or(|it| !state.records.contains_key(it))
    });
    let objects: Vec<(&Address, &Record, bool)> = recorded
        .map(|(address, record)| (address, &**record, false))
        .chain(new.map(|put| (&put.address, &*put.record, true)))
        .collect();

    let own: HashSet<&Identity> = objects
        .iter()
        .filter_map(|(_, it, _)| it.object.identity.as_ref())
        .collect();
    let claim = |(address, record, is_new): (&'a Address, &'a Record, bool)| {
        let schema = providers.schema_of(address).ok()?;
        // A machine or a cluster goes by a name that another may have, and so does all that is in it.
        let has_own_name = !schema.can_overlap
            && schema.api_server.is_none()
            && schema.host != Some(HostRole::Machine)
            && !record.container.as_ref().is_some_and(|it| own.contains(it));
        let claim = Claim {
            stack: &member.name,
            address,
            host: record.object.spec.get("host"),
            destinations: work.destinations.get(address),
            is_new,
        };
        let identity = match schema.local_path {
            Some(argument) => {
                let path = record.object.spec.get(argument)?.as_str()?;
                let path = without_dots(&member.stack.workspace().path(path));
                Identity::new(format!("file:{}", path.display()))
            }
            None => record.object.identity.clone().filter(|_| has_own_name)?,
        };
        Some((identity, claim))
    };
    objects.iter().copied().filter_map(claim).collect()
}
