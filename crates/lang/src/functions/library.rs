//! Finds functions by name, and lists them.

use std::collections::BTreeMap;
use std::sync::{Arc, LazyLock};

use groundplan_core::schema::{FunctionSchema, Parameter, ProviderSchema};
use groundplan_core::{Type, Value};

use super::definition::Definition;
use super::function::Function;
use super::{
    conversion, crypto, encoding, files, lists, maps, network, numeric, sets, strings, time,
};

/// The families, each under its heading in `docs/functions.md`.
const FAMILIES: &[(&str, &[Definition])] = &[
    ("Numbers", numeric::FUNCTIONS),
    ("Strings", strings::FUNCTIONS),
    ("Lists", lists::FUNCTIONS),
    ("Maps and objects", maps::FUNCTIONS),
    ("Sets", sets::FUNCTIONS),
    ("Encodings", encoding::FUNCTIONS),
    ("Files and templates", files::FUNCTIONS),
    ("Dates and times", time::FUNCTIONS),
    ("Hashes and cryptography", crypto::FUNCTIONS),
    ("Networks", network::FUNCTIONS),
    ("Types, errors and secrets", conversion::FUNCTIONS),
];
const PROVIDER_FAMILY: &str = "Provider functions";

static BUILT_IN: LazyLock<BTreeMap<String, Function>> = LazyLock::new(|| {
    let definitions = FAMILIES.iter().flat_map(|(_, definitions)| *definitions);
    definitions
        .map(Function::built_in)
        .map(|function| (function.name.clone(), function))
        .collect()
});

/// Stands for each function of a provider. No call can spell it.
const ANY_NAME: &str = "*";

/// The functions that providers offer, each under its name `provider::PROVIDER::FUNCTION`.
#[derive(Default)]
pub struct ProviderFunctions(BTreeMap<String, Function>);

impl ProviderFunctions {
    /// Collects the functions in the providers' schemas.
    pub fn new<'a>(providers: impl IntoIterator<Item = &'a ProviderSchema>) -> Self {
        let mut functions = Self::default();
        for provider in providers {
            functions.add(&provider.name, provider);
        }
        functions
    }

    /// Offers a provider's functions under the name that a module has for it.
    pub fn add(&mut self, local_name: &str, provider: &ProviderSchema) {
        for schema in &provider.functions {
            let function = Function::of_provider(local_name, schema);
            self.0.insert(function.name.clone(), function);
        }
    }

    /// Lets any function of a provider whose plugin is missing be called, with an unknown result.
    pub fn accept_any_of(&mut self, local_name: &str) {
        let anything = Parameter {
            allows_null: true,
            ..Parameter::new("arguments", Type::Any)
        };
        let schema = FunctionSchema {
            name: ANY_NAME.into(),
            description: "".into(),
            parameters: Vec::new(),
            variadic: Some(anything),
            result: Type::Any,
            body: Arc::new(|_| Ok(Value::UNKNOWN)),
        };
        let function = Function::of_provider(local_name, &schema);
        self.0.insert(function.name.clone(), function);
    }

    pub fn none() -> &'static Self {
        static NONE: ProviderFunctions = ProviderFunctions(BTreeMap::new());
        &NONE
    }
}

/// The function that a call names. A built-in one may have `core::` before its name.
pub fn find<'a>(name: &str, providers: &'a ProviderFunctions) -> Option<&'a Function> {
    let built_in = BUILT_IN.get(name.strip_prefix("core::").unwrap_or(name));
    built_in.or_else(|| providers.0.get(name)).or_else(|| {
        let (namespace, _) = name.rsplit_once("::")?;
        providers.0.get(&format!("{namespace}::{ANY_NAME}"))
    })
}

/// Whether a call can have this name.
pub fn is_function(name: &str, providers: &ProviderFunctions) -> bool {
    find(name, providers).is_some()
}

/// The names of the built-in functions in order, then those of the providers' functions.
pub fn function_names(providers: &ProviderFunctions) -> impl Iterator<Item = &str> {
    BUILT_IN
        .keys()
        .chain(providers.0.keys())
        .map(String::as_str)
}

/// What the reference says about a function.
pub struct FunctionSummary {
    /// The heading that it is listed under.
    pub family: &'static str,
    /// With its namespace, if it has one.
    pub name: String,
    /// The name with the parameters.
    pub usage: String,
    /// The type of the result.
    pub result: String,
    /// What it does, in a sentence or two of Markdown.
    pub description: String,
}

impl FunctionSummary {
    fn new(family: &'static str, function: &Function) -> Self {
        Self {
            family,
            name: function.name.clone(),
            usage: function.usage.clone(),
            result: function.result_name.clone(),
            description: function.description.to_string(),
        }
    }
}

/// All functions, family by family. The providers' functions come last, sorted by name.
pub fn function_summaries(providers: &ProviderFunctions) -> Vec<FunctionSummary> {
    let mut summaries = Vec::new();
    for &(family, definitions) in FAMILIES {
        for definition in definitions {
            summaries.push(FunctionSummary::new(
                family,
                &Function::built_in(definition),
            ));
        }
    }
    for function in providers.0.values() {
        summaries.push(FunctionSummary::new(PROVIDER_FAMILY, function));
    }
    summaries
}
