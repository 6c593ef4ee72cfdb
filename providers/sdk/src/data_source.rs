//! One data source.

use std::sync::Arc;

use async_trait::async_trait;
use groundplan_core::schema::ResourceSchema;
use groundplan_core::{Address, Diagnostics, Files, Result, Value};

use crate::ValidateRequest;
use crate::definition::{Bind, Validator};

/// A data source of a provider whose sessions have the type `S`.
pub struct DataSourceDefinition<S> {
    pub(crate) schema: ResourceSchema,
    pub(crate) validator: Validator,
    pub(crate) bind: Bind<S, dyn DataSource>,
}

impl<S> DataSourceDefinition<S> {
    /// `bind` is called once for each session, so it should do no more than keep the session.
    pub fn new<T: DataSource + 'static>(
        schema: ResourceSchema,
        bind: impl Fn(Arc<S>) -> T + Send + Sync + 'static,
    ) -> Self {
        Self {
            schema,
            validator: Arc::new(|_| Diagnostics::new()),
            bind: Box::new(move |session| Box::new(bind(session))),
        }
    }

    /// Adds the checks that the schema cannot express. They contact nothing.
    #[must_use]
    pub fn validated_by(
        self,
        validator: impl Fn(ValidateRequest<'_>) -> Diagnostics + Send + Sync + 'static,
    ) -> Self {
        Self {
            validator: Arc::new(validator),
            ..self
        }
    }
}

/// Looks something up, through one session.
#[async_trait]
pub trait DataSource: Send + Sync {
    /// The answer has every attribute of the schema.
    async fn read(&self, request: DataRequest<'_>) -> Result<Value>;
}

#[derive(Clone, Copy)]
pub struct DataRequest<'a> {
    pub address: &'a Address,
    /// The instance's configuration, which is wholly known.
    pub config: &'a Value,
    pub files: &'a dyn Files,
}
