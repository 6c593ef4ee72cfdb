//! The root variables that a saved plan carries.

use std::collections::BTreeMap;

use groundplan_config::{Assignment, Config, Inputs, Load, Secrets, read_inputs};
use groundplan_core::{Code, Diagnostic, Diagnostics, Digest, Files, Result, Value};
use groundplan_io::Environment;
use serde::{Deserialize, Serialize};

use crate::vault::Vault;

/// The variables that the plan was given, by name.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct SavedVariables(BTreeMap<String, SavedVariable>);

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum SavedVariable {
    Value(Value),
    /// Apply must be given the same value again.
    Secret(Digest),
    /// It is ephemeral or only providers use it, so apply takes whatever it is given.
    Credential,
}

impl SavedVariables {
    pub fn new(inputs: &Inputs, secrets: &Secrets, vault: &Vault) -> Self {
        let mut variables = BTreeMap::new();
        for (name, value) in &inputs.values {
            let Ok(value) = value else {
                continue;
            };
            let saved = if value.is_ephemeral() || secrets.credentials.contains(name) {
                SavedVariable::Credential
            } else if secrets.variables.contains(name) || value.has_secret() {
                SavedVariable::Secret(vault.digest(value))
            } else {
                SavedVariable::Value(value.clone())
            };
            variables.insert(name.clone(), saved);
        }
        Self(variables)
    }

    /// The inputs of the plan, with the secrets and credentials that the apply is given.
    ///
    /// A secret that is missing or differs is an error only for the changes that need it.
    pub fn restore(
        self,
        config: &Config,
        files: &dyn Files,
        environment: &Environment,
        assignments: &[Assignment],
        vault: &Vault,
    ) -> Result<Inputs> {
        self.refuse_overrides(config, files, assignments)?;
        let given = read_inputs(config, files, environment, assignments);
        let mut inputs = Inputs::default();
        // An ephemeral variable may be given to the apply alone.
        for (name, value) in given.iter().flat_map(|given| &given.values) {
            if config.is_ephemeral_variable(name) {
                inputs.values.insert(name.clone(), value.clone());
            }
        }
        for (name, saved) in self.0 {
            let value = match saved {
                SavedVariable::Value(value) => Ok(value),
                SavedVariable::Credential => given_again(&given, &name),
                SavedVariable::Secret(digest) => match given_again(&given, &name) {
                    Ok(value) if vault.digest(&value) != digest => Err(changed(&name).into()),
                    same_or_missing => same_or_missing,
                },
            };
            inputs.values.insert(name, value);
        }
        Ok(inputs)
    }

    /// The inputs of a rollback. Only the secrets and credentials among them are today's.
    pub fn with_todays_secrets(
        &self,
        config: &Config,
        files: &dyn Files,
        load: &Load,
    ) -> Result<Inputs> {
        // The flags are written for today's configuration, which may have more variables.
        let is_for_it = |assignment: &&Assignment| match assignment {
            Assignment::Var(text) => text.split_once('=').is_none_or(|(name, _)| {
                self.0.contains_key(name) || config.is_ephemeral_variable(name)
            }),
            Assignment::File(_) => true,
        };
        let assignments: Vec<_> = load.assignments.iter().filter(is_for_it).cloned().collect();
        let mut given = read_inputs(config, files, &load.workspace.environment, &assignments)?;

        let mut inputs = Inputs::default();
        for (name, saved) in &self.0 {
            let value = match (saved, given.values.remove(name)) {
                (SavedVariable::Value(value), _) => Ok(value.clone()),
                (_, Some(value)) => value,
                (SavedVariable::Secret(_), None) => Err(not_given(name).into()),
                (SavedVariable::Credential, None) => continue,
            };
            inputs.values.insert(name.clone(), value);
        }
        given
            .values
            .retain(|name, _| config.is_ephemeral_variable(name));
        inputs.values.extend(given.values);
        Ok(inputs)
    }

    /// Fails if an assignment gives a variable another value than the saved one.
    ///
    /// It would have no effect, and the user would think that it had. An assignment may repeat a
    /// saved value, or supply a secret.
    fn refuse_overrides(
        &self,
        config: &Config,
        files: &dyn Files,
        assignments: &[Assignment],
    ) -> Result<()> {
        if assignments.is_empty() {
            return Ok(());
        }
        // Files that are loaded automatically give values too. Reading the inputs with and without
        // the assignments tells which values come from the assignments.
        let no_environment = Environment::default();
        let automatic = read_inputs(config, files, &no_environment, &[]).unwrap_or_default();
        let assigned = read_inputs(config, files, &no_environment, assignments)?;
        let mut errors = Diagnostics::new();
        for (name, value) in assigned.values {
            let value = value?;
            let is_automatic =
                matches!(automatic.values.get(&name), Some(Ok(other)) if *other == value);
            if !is_automatic && !self.accepts(&name, &value) {
                errors.push(overridden(&name));
            }
        }
        errors.or(())
    }

    fn accepts(&self, name: &str, value: &Value) -> bool {
        match self.0.get(name) {
            Some(SavedVariable::Value(saved)) => saved == value,
            Some(SavedVariable::Secret(_) | SavedVariable::Credential) => true,
            None => value.is_ephemeral(),
        }
    }
}

/// The value that the apply is given for a variable that the plan does not hold.
fn given_again(given: &Result<Inputs>, name: &str) -> Result<Value> {
    let inputs = given.as_ref().map_err(Diagnostics::clone)?;
    match inputs.values.get(name) {
        Some(value) => value.clone(),
        None => Err(missing(name).into()),
    }
}

fn overridden(name: &str) -> Diagnostic {
    let summary = "Cannot change a variable of a saved plan";
    let detail = format!(
        "The plan was not made with this value for {name:?}, and a saved plan applies the values \
         that it was made with. Leave the variable out, or make a new plan."
    );
    Diagnostic::error(Code::InvalidVariable, summary, detail)
}

fn missing(name: &str) -> Diagnostic {
    let detail = format!(
        "The variable {name:?} is secret, is ephemeral or feeds a write-only argument, so the plan \
         does not hold it. Give it again: set TF_VAR_{name}, or pass -var or -var-file to apply."
    );
    Diagnostic::error(Code::SecretUnavailable, "A secret is missing", detail)
}

fn not_given(name: &str) -> Diagnostic {
    let detail = format!(
        "The variable {name:?} is secret, so the state does not hold it. Set TF_VAR_{name}, or \
         pass -var or -var-file."
    );
    Diagnostic::error(Code::SecretUnavailable, "A secret is missing", detail)
}

fn changed(name: &str) -> Diagnostic {
    let detail = format!(
        "The variable {name:?} is not what it was for the plan. Give the same value, or make a new \
         plan."
    );
    Diagnostic::error(
        Code::StalePlan,
        "A secret has changed since the plan",
        detail,
    )
}
