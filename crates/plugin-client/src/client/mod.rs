//! One process of a plugin, with a method for each call.
//!
//! A call is an error if the plugin reports one, and then carries its warnings too. Any number of
//! calls may be made at once: the supervisor bounds how many the plugin gets. No call needs a
//! runtime, so code that is not async can use [`block_on`].

mod ephemeral;
mod functions;
mod provider;
mod replies;
mod resources;
mod types;

use std::sync::Arc;

use groundplan_core::{Code, Diagnostic, Mode, Result, Type, Value};
use prost::Message;

pub(crate) use self::provider::ask_for_schema;
pub use self::types::{
    Applied, ApplyError, ApplyRequest, ImportKey, MoveRequest, Opened, PlanRequest, Planned,
    RawState, Renewal, Reply, ResourceState,
};
use crate::codec;
use crate::link::Link;
use crate::schema::{PluginSchema, TypeSchema};
use crate::wire::{self, Method};

/// What this client tells plugins that it can do.
const CAPABILITIES: Option<wire::ClientCapabilities> = Some(wire::ClientCapabilities {
    deferral_allowed: false,
    write_only_attributes_allowed: true,
});

/// One process of a plugin. It starts at the first call, and ends when this is dropped or closed.
pub struct Client {
    link: Link,
    schema: Arc<PluginSchema>,
}

/// Waits for calls of a [`Client`] on the current thread, which may be one of a runtime.
pub fn block_on<T>(calls: impl Future<Output = T>) -> T {
    // A task that has used up its turn is woken only once it yields, which this one cannot.
    futures::executor::block_on(tokio::task::unconstrained(calls))
}

impl Client {
    pub(crate) fn new(link: Link, schema: Arc<PluginSchema>) -> Self {
        Self { link, schema }
    }

    pub fn schema(&self) -> &Arc<PluginSchema> {
        &self.schema
    }

    /// Ends the process, and waits for that unless a change is still under way. Later calls fail.
    pub async fn close(&self) {
        self.link.close().await;
    }

    async fn call<R: Message + Default>(&self, method: Method, request: impl Message) -> Result<R> {
        let answer = self.link.call(method, request.encode_to_vec(), None).await;
        let answer = answer.map_err(|failure| failure.error)?;
        replies::parse(self.link.executable(), answer.body)
    }

    fn type_schema(&self, mode: Mode, name: &str) -> Result<Arc<TypeSchema>> {
        self.schema.get(mode, name)
    }

    fn encode(&self, value: &Value, ty: &Type) -> Result<Option<wire::DynamicValue>> {
        let msgpack = codec::to_msgpack(value, ty).map_err(|error| {
            let (code, summary) = if value.has_withheld() {
                (Code::SecretUnavailable, "Secret not at hand")
            } else {
                (Code::WrongType, "Value does not fit the plugin's schema")
            };
            let plugin = self.link.executable();
            let detail = format!("A value cannot be sent to the plugin {plugin}: {error}.");
            Diagnostic::error(code, summary, detail).in_argument(error.path)
        })?;
        Ok(Some(wire::DynamicValue {
            msgpack,
            json: Vec::new(),
        }))
    }

    /// A plugin that has a schema for it expects a value, if only a null.
    fn null_meta(&self) -> Result<Option<wire::DynamicValue>> {
        match self.schema.provider_meta() {
            Some(schema) => self.encode(&Value::NULL, &schema.ty),
            None => Ok(None),
        }
    }

    fn decode(&self, value: Option<wire::DynamicValue>, ty: &Type) -> Result<Value> {
        replies::value(self.link.executable(), value, ty)
    }
}
