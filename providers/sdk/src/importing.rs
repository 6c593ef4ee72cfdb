//! Taking over what exists. None of it writes to the live system.

use std::sync::Arc;

use crate::Object;
use crate::definition::Bind;
use async_trait::async_trait;
use groundplan_core::schema::ImporterSchema;
use groundplan_core::{Address, Code, Diagnostic, Diagnostics, Files, Path, Result, Value};

/// Imports the objects of one resource type by id.
#[async_trait]
pub trait Importable: Send + Sync {
    /// Records the objects that an id names. An id that names nothing is an error.
    async fn import(&self, request: ImportRequest<'_>) -> Result<Vec<Imported>>;

    /// The configuration of a block that would describe what an id names, without null attributes.
    async fn describe(&self, id: &str) -> Result<Value>;

    /// Like [`Importable::describe`], for the `identity` of an import block.
    async fn describe_identity(&self, _identity: &Value) -> Result<Value> {
        Err(no_import_by_identity())
    }
}

/// The error for a type or an importer that cannot find anything by itself.
pub fn not_importable(name: &str) -> Diagnostics {
    let detail = format!(
        "{name} has no import. Write its block, and plan: the plan shows what exists already."
    );
    Diagnostic::error(Code::ImportFailed, "Cannot import", detail).into()
}

/// The error for a type whose objects have only ids.
pub fn no_import_by_identity() -> Diagnostics {
    let detail = "This type is imported by id, and not by identity. Give `id` instead.";
    Diagnostic::error(Code::ImportFailed, "Cannot import", detail).into()
}

/// Searches a live system for what is not managed yet, for a subcommand of `groundplan import`.
#[async_trait]
pub trait Importer: Send + Sync {
    async fn discover(&self, request: DiscoverRequest<'_>) -> Result<Discovery>;
}

/// An importer of a provider whose sessions have the type `S`.
pub struct ImporterDefinition<S> {
    pub(crate) schema: ImporterSchema,
    pub(crate) bind: Bind<S, dyn Importer>,
}

impl<S> ImporterDefinition<S> {
    /// `bind` is called once for each session, so it should do no more than keep the session.
    pub fn new<T: Importer + 'static>(
        schema: ImporterSchema,
        bind: impl Fn(Arc<S>) -> T + Send + Sync + 'static,
    ) -> Self {
        Self {
            schema,
            bind: Box::new(move |session| Box::new(bind(session))),
        }
    }
}

/// Asks for the records of one instance's objects.
#[derive(Clone, Copy)]
pub struct ImportRequest<'a> {
    /// What Terraform's `import` takes for the type, or the `id` of a [`FoundBlock`].
    pub id: &'a str,
    /// The import block's `identity`, which then counts in place of `id`. Only plugins get one.
    pub identity: Option<&'a Value>,
    /// The instance's configuration, which gives the inputs that the live system never returns.
    pub config: &'a Value,
    /// The instance's attributes in the Terraform state that it comes from.
    pub remembered: Option<&'a Value>,
    pub files: &'a dyn Files,
}

/// An object recorded as it is, so that a plan shows where the configuration differs from it.
pub struct Imported {
    /// As in `Desired::key`.
    pub key: Option<Arc<str>>,
    /// As in `Desired::is_shared`.
    pub is_shared: bool,
    pub object: Object,
}

pub struct DiscoverRequest<'a> {
    /// The values of the importer's flags, each under its option's key.
    pub options: &'a Value,
    /// What state holds already. It is not found again, and can be referred to.
    pub managed: &'a [(&'a Address, &'a Object)],
    /// The root module's blocks, whose names are taken.
    pub blocks: &'a [Address],
    pub files: &'a dyn Files,
    pub progress: &'a (dyn Fn(&str) + Sync),
}

#[derive(Default)]
pub struct Discovery {
    pub blocks: Vec<FoundBlock>,
    /// Blocks of the configuration that have more to import, each with its id.
    pub extended: Vec<(Address, String)>,
    /// Files that the blocks name, by path. None of them exists yet, and none holds a secret.
    pub files: Vec<(String, Vec<u8>)>,
    /// The blocks of each of these names go into a file of that name.
    pub in_own_files: Vec<String>,
    pub variables: Vec<FoundVariable>,
    /// The arguments of a provider block, which is written unless there is one or they are null.
    pub provider_settings: Value,
    pub skipped: Vec<Skipped>,
    pub warnings: Vec<Diagnostic>,
}

/// A sensitive variable that stands for a secret in a block.
pub struct FoundVariable {
    pub name: String,
    /// The name of the block, beside which it is declared.
    pub block: String,
    /// The import uses this string unless the variable is set. It is written nowhere.
    pub value: Value,
}

/// A resource block that describes something as it is.
#[derive(Clone, Debug)]
pub struct FoundBlock {
    pub type_name: Arc<str>,
    pub name: String,
    pub id: String,
    /// In the shape of the schema. Null attributes are left out.
    pub config: Value,
    /// Source text that is written in place of parts of `config`, such as a reference in place of
    /// an id.
    pub expressions: Vec<(Path, String)>,
}

#[derive(Clone, Debug)]
pub struct Skipped {
    pub name: String,
    /// One sentence, the same for all that is skipped for the same reason.
    pub reason: String,
}
