//! The engine's `ResourceType`, for any [`ApiResource`].

use async_trait::async_trait;
use groundplan_core::{Identity, Result, Value};
use groundplan_sdk::{
    ApplyFailure, ApplyRequest, DeleteRequest, Destination, ExpandRequest, Expansion,
    ImportRequest, Importable, Imported, Live, Object, Phase, PlanRequest, Planned, PlannedDelete,
    ReadRequest, Reading, RecoverRequest, ResourceType, Write,
};

use super::api_resource::ApiResource;
use super::resource_adapter::ResourceAdapter;
use crate::values::{attribute, without_secrets};

#[async_trait]
impl<T: ApiResource> ResourceType for ResourceAdapter<T> {
    async fn expand(&self, requests: &[ExpandRequest<'_>]) -> Vec<Result<Expansion>> {
        let expand = |request: &ExpandRequest<'_>| {
            let identity = self.container_identity(request);
            Ok(Expansion::of(
                self.desired(request.config.clone(), &identity),
            ))
        };
        requests.iter().map(expand).collect()
    }

    /// The session is what runs reads side by side, so these go in turn.
    async fn read(&self, requests: &[ReadRequest<'_>]) -> Vec<Result<Reading>> {
        let mut readings = Vec::new();
        for request in requests {
            readings.push(self.read_one(request.prior).await);
        }
        readings
    }

    async fn plan(&self, request: PlanRequest<'_>) -> Result<Planned> {
        match request.prior {
            Some(prior) if !request.replace => self.plan_change(&request, prior).await,
            _ => self.plan_create(&request).await,
        }
    }

    async fn plan_delete(&self, prior: &Object, live: Option<&Live>) -> Result<PlannedDelete> {
        let attributes = live.map_or(&prior.attributes, |live| &live.attributes);
        T::review_deletion(&self.account.api, &without_secrets(attributes)).await
    }

    async fn destination(&self, _spec: &Value) -> Result<Option<Destination>> {
        self.account.destination().await
    }

    async fn apply(&self, request: ApplyRequest<'_>) -> Result<Object, ApplyFailure> {
        let result = match request.prior {
            Some(prior) if request.write != Write::Create => self.update(&request, prior).await,
            _ => self.create(&request).await,
        };
        self.account.api.forget_listings();
        result
    }

    async fn delete(&self, request: DeleteRequest<'_>) -> Result<(), ApplyFailure> {
        let result = self.delete_if_present(&request).await;
        self.account.api.forget_listings();
        result
    }

    async fn recover(&self, request: RecoverRequest<'_>) -> Result<Option<Object>> {
        Ok(self.find_created(&request).await?)
    }

    fn importable(&self) -> Option<&dyn Importable> {
        Some(self)
    }
}

#[async_trait]
impl<T: ApiResource> Importable for ResourceAdapter<T> {
    async fn import(&self, request: ImportRequest<'_>) -> Result<Vec<Imported>> {
        let object = self.import_one(request.id, request.config, None).await?;
        Ok(vec![Imported {
            key: None,
            is_shared: false,
            object,
        }])
    }

    async fn describe(&self, id: &str) -> Result<Value> {
        self.config_of(id).await
    }
}

impl<T: ApiResource> ResourceAdapter<T> {
    /// The identity that the plan showed, or else the recorded one, or else a new one.
    fn container_identity(&self, request: &ExpandRequest<'_>) -> Identity {
        let planned = match request.phase {
            Phase::Plan | Phase::Import => None,
            Phase::Apply { identity, .. } => identity,
        };
        let recorded = request
            .prior
            .first()
            .and_then(|(_, object)| object.identity.as_ref());
        if let Some(identity) = planned.or(recorded) {
            return identity.clone();
        }
        // Neither part is enough alone. A name need not be unique or known yet, and an address may
        // be used again after a move.
        let name = attribute(request.config, "name")
            .as_str()
            .unwrap_or_default();
        self.identity_for(&format!("{name}@{}", request.address))
    }
}
