//! The configured providers of one run, and batched calls to them.

use std::collections::HashMap;
use std::sync::{Arc, Weak};

use async_trait::async_trait;
use futures::future::join_all;
use futures::{StreamExt, stream};
use groundplan_config::{Instance, ItemId, ItemKind};
use groundplan_core::{
    Address, Code, Diagnostic, Diagnostics, OperationId, ProviderAddress, Redactor, Result, Value,
};
use groundplan_sdk::claims::Claims;
use groundplan_sdk::{
    Briefing, ConfiguredProvider, Connections, ExpandRequest, Expansion, Purpose, ReadRequest,
    Reading, Recorded, Surroundings, in_batches,
};
use groundplan_state::{Record, State};
use parking_lot::RwLock;

use crate::credentials::CredentialUses;
use crate::evaluation::Evaluation;
use crate::leases::{Leases, OpenLeases};
use crate::mocks;
use crate::project::Project;
use crate::secret_keys;
use crate::vault::Vault;

/// How many calls that are not batched wait on providers at once. Each provider also bounds its
/// own requests.
const CONCURRENT_CALLS: usize = 64;

type ByBlock = RwLock<HashMap<ProviderAddress, Arc<ConfiguredProvider>>>;

/// The configured providers, by the address of their block. Clones share them.
#[derive(Clone)]
pub(crate) struct Sessions {
    by_block: Arc<ByBlock>,
    claims: Arc<Claims>,
    credentials: Arc<CredentialUses>,
    leases: Arc<Leases>,
    upstream: Arc<Vec<Arc<Record>>>,
    redactor: Redactor,
}

/// How one session reaches the others. The sessions hold it, so it must not keep them alive.
struct WeakSessions {
    by_block: Weak<ByBlock>,
    redactor: Redactor,
}

#[async_trait]
impl Connections for WeakSessions {
    async fn resolve(&self, reference: &Value) -> Result<Value> {
        let sessions = Sessions {
            by_block: self.by_block.upgrade().unwrap_or_default(),
            claims: Arc::default(),
            upstream: Arc::default(),
            credentials: Arc::default(),
            leases: Arc::new(Leases::new(OpenLeases::default())),
            redactor: self.redactor.clone(),
        };
        sessions.resolve(reference).await
    }
}

impl Sessions {
    /// No provider is configured yet.
    pub fn new(project: &Project) -> Self {
        Self {
            by_block: Arc::default(),
            claims: Arc::default(),
            upstream: Arc::default(),
            credentials: Arc::new(CredentialUses::of(project)),
            leases: Arc::new(Leases::new(project.open_leases.clone())),
            redactor: project.workspace().redactor.clone(),
        }
    }

    /// No provider is configured yet, and those that will be share the claims and the open ephemeral
    /// resources of these.
    pub fn afresh(&self) -> Self {
        Self {
            by_block: Arc::default(),
            ..self.clone()
        }
    }

    /// Has each session told what other stacks are to write before this one.
    #[must_use]
    pub fn after(self, upstream: Arc<Vec<Arc<Record>>>) -> Self {
        Self { upstream, ..self }
    }

    /// What the objects that were read or written want, and give up.
    pub fn claims(&self) -> &Claims {
        &self.claims
    }

    /// Asks for credentials that last, since the values of this run are shown to someone.
    pub fn hand_out_credentials(&mut self) {
        self.credentials = Arc::new(self.credentials.shown());
    }

    /// Evaluates a provider block and opens its session. Returns whether all its values are known.
    pub fn configure(
        &self,
        project: &Project,
        evaluation: &Evaluation,
        item: ItemId,
        vault: &Vault,
    ) -> Result<bool> {
        let ItemKind::Provider(block) = &project.config.items[item].kind else {
            return Ok(true);
        };
        let settings = vault.unseal(&evaluation.provider_settings(item)?);
        self.redactor.remember_secrets_in(&settings);
        let surroundings = Surroundings {
            block: block.address.clone(),
            connections: Arc::new(WeakSessions {
                by_block: Arc::downgrade(&self.by_block),
                redactor: self.redactor.clone(),
            }),
            claims: self.claims.clone(),
            keys: project.keyring().clone(),
            workspace: project.workspace().clone(),
        };
        let near_block = |error: Diagnostic| match error.location {
            Some(_) => error,
            None => error.near(project.location_of(item)),
        };
        let provider = project.providers().named(&block.provider)?;
        let mock = block
            .mock
            .as_ref()
            .map(|mock| mocks::provider(provider, mock));
        let configured = mock
            .as_ref()
            .unwrap_or(provider)
            .configure(&settings, &surroundings)
            .map_err(|errors| errors.map(near_block))?;
        let mut by_block = self.by_block.write();
        by_block.insert(surroundings.block, Arc::new(configured));
        Ok(mock.is_some() || settings.is_wholly_known())
    }

    /// Shows a new session the state. It may read ahead those of its objects that are selected.
    pub fn brief(
        &self,
        provider: &ProviderAddress,
        state: &State,
        is_selected: impl Fn(&Address) -> bool,
        purpose: Purpose,
    ) {
        let Ok(session) = self.get(provider) else {
            return;
        };
        for (address, record) in &state.records {
            if record.provider == *provider {
                let identity = record.object.identity.as_ref();
                self.redactor.publish(address, identity);
            }
        }
        // A plugin's type may have the name of a built-in one, and its records another form.
        let records = state.records.iter().filter(|(_, it)| it.plugin.is_none());
        let records = records.map(|(address, record)| Recorded {
            type_name: &address.type_name,
            object: &record.object,
            is_selected: record.provider == *provider && is_selected(address),
            credentials: self.credentials.of_record(address),
        });
        session.brief(&Briefing {
            records: records.collect(),
            upstream: self
                .upstream
                .iter()
                .filter(|it| it.plugin.is_none())
                .map(|it| &it.object)
                .collect(),
            purpose,
            credentials: self.credentials.most(),
        });
    }

    /// The settings and credentials behind a reference, from the provider block that it names.
    pub async fn resolve(&self, reference: &Value) -> Result<Value> {
        let name = reference.get("provider").and_then(Value::as_str);
        let provider = ProviderAddress::new(name.unwrap_or_default());
        let settings = self.get(&provider)?.resolve(reference).await?;
        self.redactor.remember_secrets_in(&settings);
        Ok(settings)
    }

    /// The session of a provider block, or an error if that block has not been configured.
    pub fn get(&self, provider: &ProviderAddress) -> Result<Arc<ConfiguredProvider>> {
        if let Some(session) = self.by_block.read().get(provider) {
            return Ok(session.clone());
        }
        let summary = "Provider configuration not present";
        let detail = format!(
            "State holds objects that were made through the provider configuration {provider}, \
             which is no longer in the configuration. Put it back until they are deleted, or \
             forget them with a `removed` block or `groundplan state rm`."
        );
        Err(Diagnostic::error(Code::MissingProvider, summary, detail).into())
    }

    /// Says that the journal has every result of the run of `operation`.
    pub fn discard_late_results(&self, operation: &OperationId) {
        for session in self.by_block.read().values() {
            session.discard_late_results(operation);
        }
    }

    /// The warnings that the sessions have collected, in an order that does not depend on timing.
    pub fn take_warnings(&self) -> Vec<Diagnostic> {
        let by_block = self.by_block.read();
        let sessions = by_block.values();
        let mut warnings: Vec<_> = sessions.flat_map(|it| it.take_warnings()).collect();
        let text = |warning: &Diagnostic| (warning.summary.clone(), warning.detail.clone());
        warnings.sort_by_cached_key(text);
        warnings.dedup_by_key(|warning| text(warning));
        warnings
    }

    /// The value of an instance of an ephemeral resource, which is opened if it is not yet.
    pub async fn open_ephemeral(
        &self,
        session: &Arc<ConfiguredProvider>,
        instance: &Instance,
    ) -> Result<Value> {
        let opening = self
            .leases
            .open(session, &instance.address, &instance.config);
        let value = opening.await?;
        self.redactor.remember_secrets_in(&value);
        Ok(value)
    }

    /// Closes the ephemeral resources, and has every session give up what it holds. It returns
    /// warnings.
    pub async fn close(&self) -> Diagnostics {
        let warnings = self.leases.close().await;
        let open: Vec<_> = self.by_block.read().values().cloned().collect();
        join_all(open.iter().map(|session| session.close())).await;
        warnings
    }

    /// Asks each session once, all at the same time. The answers are in the order of the requests.
    pub async fn expand<'a>(
        &self,
        requests: impl IntoIterator<Item = (&'a ProviderAddress, ExpandRequest<'a>)>,
    ) -> Vec<Result<Expansion>> {
        let ask = |provider, batch: Vec<_>| async move {
            match self.get(provider) {
                Ok(session) => self.expand_with(&session, without_providers(batch)).await,
                Err(errors) => batch.iter().map(|_| Err(errors.clone())).collect(),
            }
        };
        in_batches(requests, |(provider, _)| *provider, ask).await
    }

    /// The objects' names and keys are shown from here on, so this is where they are vetted.
    async fn expand_with(
        &self,
        session: &ConfiguredProvider,
        requests: Vec<ExpandRequest<'_>>,
    ) -> Vec<Result<Expansion>> {
        let instances: Vec<_> = requests
            .iter()
            .map(|request| (request.address, request.config))
            .collect();
        let mut answers = session.expand(requests).await;
        for ((instance, config), answer) in instances.into_iter().zip(&mut answers) {
            let Ok(expansion) = answer else {
                self.redactor.publish(instance, None);
                continue;
            };
            if let Err(error) = secret_keys::refuse_exposed(config, expansion, &self.redactor) {
                *answer = Err(error.into());
                continue;
            }
            for object in &expansion.objects {
                let address = Address {
                    object: object.key.clone(),
                    ..instance.clone()
                };
                self.redactor.publish(&address, object.identity.as_ref());
            }
        }
        answers
    }

    /// Asks each session once, all at the same time. The answers are in the order of the requests.
    pub async fn read<'a>(
        &self,
        requests: impl IntoIterator<Item = (&'a ProviderAddress, ReadRequest<'a>)>,
    ) -> Vec<Result<Reading>> {
        let ask = |provider, batch: Vec<_>| async move {
            match self.get(provider) {
                Ok(session) => session.read(without_providers(batch)).await,
                Err(errors) => vec![Err(errors); batch.len()],
            }
        };
        in_batches(requests, |(provider, _)| *provider, ask).await
    }
}

fn without_providers<Request>(batch: Vec<(&ProviderAddress, Request)>) -> Vec<Request> {
    batch.into_iter().map(|(_, request)| request).collect()
}

/// Awaits calls to providers, a bounded number at a time, and returns their answers in order.
pub(crate) async fn concurrently<Call: Future>(
    calls: impl IntoIterator<Item = Call>,
) -> Vec<Call::Output> {
    stream::iter(calls)
        .buffered(CONCURRENT_CALLS)
        .collect()
        .await
}
