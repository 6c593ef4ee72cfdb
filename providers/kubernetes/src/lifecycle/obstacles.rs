//! Tells the engine which gates a change opens, and which ones it waits at.

use std::time::Duration;

use groundplan_core::Token;
use groundplan_sdk::{ApplyContext, Live, Object, Obstacle, Obstacles};

use super::ManagedCluster;
use super::check::{Checked, is_verdict};
use super::live::detail_of;
use super::waiter::Waiter;
use crate::admission::{Gate, Subject, Transition, before_deletion};
use crate::api::{ApiError, Cause};
use crate::manifest::order::OrderTokens;
use crate::manifest::spec::Spec;

/// How long the server may take to act on a CRD, a role or a policy that was written just before.
pub const PROPAGATION_DELAY: Duration = Duration::from_secs(10);
/// A raised quota counts only once its controller has seen it, and that pauses while APIs come and go.
const QUOTA_DELAY: Duration = Duration::from_mins(1);

/// The obstacles of a write, of which `checked` is the dry run.
pub async fn of_write(
    transition: Transition<'_>,
    subject: Subject<'_>,
    checked: &Checked,
    tokens: &OrderTokens,
) -> Obstacles {
    let is_accepted = checked.unchecked.is_none();
    let mut faced = Vec::new();
    // A dry run does not notice every claim that is taken: it overlooks a cluster IP.
    for claim in transition.new_claims() {
        if claim.is_exclusive() || !is_accepted {
            faced.push(Obstacle {
                token: claim.gate.token(tokens),
                is_certain: claim.is_exclusive(),
                remedy: Some(claim.remedy(transition.after)),
            });
        }
    }
    for gate in &checked.stalled_at {
        faced.push(Obstacle {
            remedy: Some("may unblock it".to_owned()),
            ..precaution(gate, tokens)
        });
    }
    // Objects that each fit into a quota may not do so together.
    if let Some(namespace) = transition.reference.namespace.clone() {
        faced.push(precaution(&Gate::Quotas { namespace }, tokens));
    }
    if !is_accepted {
        for gate in subject.precautions().await {
            faced.push(precaution(&gate, tokens));
        }
    }

    // A change opens no gate that it is itself refused at, as a role that grants too much does not.
    let mut lifted = opened(transition, tokens);
    for unmet in &checked.unmet {
        lifted.retain(|token| !unmet.tokens.contains(token));
    }
    Obstacles { lifted, faced }
}

/// The obstacles of a deletion. `live` is absent if the object was not read.
pub fn of_deletion(
    managed: &ManagedCluster,
    spec: &Spec,
    prior: &Object,
    live: Option<&Live>,
) -> Obstacles {
    let Some(reference) = &spec.reference else {
        return Obstacles::default();
    };
    let known_name = managed.facts.lock().cluster_name.clone();
    let recorded_name = || reference.cluster_in(prior.identity.as_ref()?);
    let tokens = OrderTokens::new(
        known_name
            .as_deref()
            .or(recorded_name())
            .unwrap_or_default(),
    );
    // Only the live object has the ports and addresses that the server chose.
    let live = live.and_then(detail_of).and_then(|it| it.parse().ok());
    let object = live.as_ref().map_or(&spec.manifest, |live| &live.body);
    let gates = before_deletion(&reference.kind);
    Obstacles {
        lifted: opened(Transition::delete(reference, object), &tokens),
        faced: gates.iter().map(|gate| precaution(gate, &tokens)).collect(),
    }
}

/// How long admission gets to let a change pass that it has just held up: a webhook may come up, and
/// the server's caches may not have seen the change that made way for this one.
pub fn time_to_clear(
    failure: &ApiError,
    context: &dyn ApplyContext,
    waiter: &Waiter,
) -> Option<Duration> {
    if failure.is_webhook_down() {
        return Some(waiter.limit);
    }
    let delay = if failure.has_cause(Cause::QuotaExceeded) {
        QUOTA_DELAY
    } else {
        PROPAGATION_DELAY
    };
    (is_verdict(failure) && context.was_unblocked()).then_some(delay)
}

fn opened(transition: Transition, tokens: &OrderTokens) -> Vec<Token> {
    let gates = transition.opened();
    gates.iter().map(|gate| gate.token(tokens)).collect()
}

fn precaution(gate: &Gate, tokens: &OrderTokens) -> Obstacle {
    Obstacle {
        token: gate.token(tokens),
        is_certain: false,
        remedy: None,
    }
}
