//! A provider that stands in for another in a test, and contacts nothing.
//!
//! An object is its configuration, with made-up values for what its provider would fill in. A type
//! that expands is still expanded by its own provider, so that a test sees a bundle's manifests.

mod values;

use std::sync::Arc;

use async_trait::async_trait;
use groundplan_config::testing::Mock;
use groundplan_core::schema::{ProviderSchema, ResourceSchema};
use groundplan_core::{Address, Result, Value};
use groundplan_sdk::{
    ApplyFailure, ApplyRequest, ConfiguredProvider, DataRequest, DataSource, DataSourceDefinition,
    DeleteRequest, Desired, ExpandRequest, Expansion, Live, Object, PlanRequest, Planned,
    PlannedAction, Provider, ReadRequest, Reading, RecoverRequest, ResourceDefinition,
    ResourceType, Session, Surroundings,
};

struct MockSession {
    /// All its settings are unknown, so it connects to nothing.
    real: ConfiguredProvider,
    mock: Arc<Mock>,
}

impl Session for MockSession {}

struct MockType {
    session: Arc<MockSession>,
    schema: ResourceSchema,
}

/// A provider with the resource types and data sources of `real`.
pub(crate) fn provider(real: &Provider, mock: &Arc<Mock>) -> Provider {
    let schema = real.schema();
    let open = {
        let real = real.clone();
        let mock = mock.clone();
        move |settings: &Value, surroundings: &Surroundings| {
            Ok(MockSession {
                real: real.configure(settings, surroundings)?,
                mock: mock.clone(),
            })
        }
    };
    let bind = |schema: &ResourceSchema| {
        let schema = schema.clone();
        move |session| MockType {
            session,
            schema: schema.clone(),
        }
    };
    let mut builder = Provider::builder(ProviderSchema::default(), open);
    for each in &schema.resources {
        builder = builder.resource(ResourceDefinition::new(each.clone(), bind(each)));
    }
    for each in &schema.data_sources {
        builder = builder.data_source(DataSourceDefinition::new(each.clone(), bind(each)));
    }
    builder.build()
}

impl MockType {
    fn compose(&self, address: &Address, config: &Value) -> Result<Value> {
        let given = self.session.mock.values_for(address);
        values::compose(&self.schema.block, config, given, &address.to_string())
    }

    async fn expand_for_real(&self, requests: &[ExpandRequest<'_>]) -> Vec<Result<Expansion>> {
        let offline = requests.iter().map(|request| ExpandRequest {
            refresh: false,
            prior: Vec::new(),
            ..request.clone()
        });
        let mut answers = self.session.real.expand(offline.collect()).await;
        for object in answers.iter_mut().flatten().flat_map(|it| &mut it.objects) {
            // Nothing exists, so nothing has to be ordered or protected.
            *object = Desired {
                key: object.key.take(),
                source: object.source.take(),
                ..Desired::new(object.spec.clone())
            };
        }
        answers
    }

    async fn attributes(&self, spec: &Value) -> Result<Value> {
        if !self.schema.expands {
            return Ok(spec.clone());
        }
        let request = PlanRequest {
            desired: &Desired::new(spec.clone()),
            ignored: &[],
            prior: None,
            reading: &Reading::Unread,
            interrupted: false,
            replace: false,
            lineage: None,
        };
        let real = self.session.real.resource(&self.schema.name)?;
        let attributes = real.plan(request).await?.attributes;
        if !spec.is_wholly_known() {
            return Ok(attributes);
        }
        Ok(values::without_unknowns(&attributes, &self.schema.name))
    }
}

#[async_trait]
impl ResourceType for MockType {
    async fn expand(&self, requests: &[ExpandRequest<'_>]) -> Vec<Result<Expansion>> {
        if self.schema.expands {
            return self.expand_for_real(requests).await;
        }
        let expand = |request: &ExpandRequest| {
            let spec = self.compose(request.address, request.config)?;
            Ok(Expansion::of(Desired::new(spec)))
        };
        requests.iter().map(expand).collect()
    }

    fn summarize(&self, config: &Value, objects: &[(&str, &Value)]) -> Value {
        match self.session.real.resource(&self.schema.name) {
            Ok(real) => real.summarize(config, objects),
            Err(_) => config.clone(),
        }
    }

    async fn read(&self, requests: &[ReadRequest<'_>]) -> Vec<Result<Reading>> {
        let read = |request: &ReadRequest| match request.prior {
            Some(prior) => Reading::Present(Live {
                attributes: prior.attributes.clone(),
                ..Live::default()
            }),
            None => Reading::Absent,
        };
        requests.iter().map(read).map(Ok).collect()
    }

    async fn plan(&self, request: PlanRequest<'_>) -> Result<Planned> {
        let spec = &request.desired.spec;
        let action = match request.prior {
            None => PlannedAction::Create,
            Some(prior) if prior.spec == *spec => PlannedAction::NoOp,
            Some(_) => PlannedAction::Update,
        };
        Ok(Planned {
            action,
            attributes: self.attributes(spec).await?,
            ..Planned::default()
        })
    }

    async fn apply(&self, request: ApplyRequest<'_>) -> Result<Object, ApplyFailure> {
        Ok(Object {
            spec: request.spec.clone(),
            attributes: self.attributes(request.spec).await?,
            ..Object::default()
        })
    }

    async fn delete(&self, _request: DeleteRequest<'_>) -> Result<(), ApplyFailure> {
        Ok(())
    }

    async fn recover(&self, _request: RecoverRequest<'_>) -> Result<Option<Object>> {
        Ok(None)
    }
}

#[async_trait]
impl DataSource for MockType {
    async fn read(&self, request: DataRequest<'_>) -> Result<Value> {
        self.compose(request.address, request.config)
    }
}
