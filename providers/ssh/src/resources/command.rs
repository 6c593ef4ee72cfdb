//! `ssh_command`: the user's own scripts.

use async_trait::async_trait;
use groundplan_core::schema::Attribute;
use groundplan_core::{Code, Diagnostic, Files, Type, Value};
use groundplan_sdk::{Note, ResourceDefinition};
use groundplan_ssh_client::quote;

use crate::checks::{check, invalid, is_word};
use crate::content::{Blobs, tidy_script};
use crate::host_resource::{ExtraStep, HostResource, PlanInputs, Specs, information};
use crate::lifecycle;
use crate::probe::{ABSENT, Probe};
use crate::schema::optional_text;
use crate::session::HostSession;
use crate::values::{entries, field, is_true, names, text, with};
use crate::write_context::{ApplyResult, Change, Deletion, WriteContext};

const SCRIPTS: [&str; 4] = ["check", "create", "update", "destroy"];
/// The arguments whose change makes a script run again.
const INPUTS: [&str; 3] = ["create", "triggers", "environment"];
const DONE: &str = "done";

pub fn definition() -> ResourceDefinition<HostSession> {
    let attributes = vec![
        Attribute::required(
            "create",
            Type::String,
            "Runs first, and again whenever `check` fails.",
        ),
        optional_text(
            "check",
            "Changes nothing, and succeeds while all is as it should be.",
        ),
        optional_text(
            "update",
            "Runs in place of `create` when `create`, `triggers` or `environment` change.",
        ),
        optional_text("destroy", "Runs when the object is deleted."),
        Attribute::optional(
            "triggers",
            Type::Any,
            "Resources and values whose change is an update.",
        ),
        Attribute::optional(
            "environment",
            Type::map(Type::String),
            "Variables for the scripts.",
        ),
    ];
    lifecycle::define(&Command, "Scripts that run on each host.", attributes)
}

struct Command;

#[async_trait]
impl HostResource for Command {
    fn type_name(&self) -> &'static str {
        "ssh_command"
    }

    fn identity_argument(&self) -> Option<&'static str> {
        None
    }

    fn unprobed_arguments(&self) -> &'static [&'static str] {
        &[
            "check",
            "create",
            "update",
            "destroy",
            "triggers",
            "environment",
        ]
    }

    fn validate(&self, config: &Value) -> Result<(), Diagnostic> {
        let is_script = |script: &str| !script.trim().is_empty() && !script.contains('\0');
        for name in SCRIPTS {
            check(config, name, is_script, "a script, with no NUL character")?;
        }
        for name in names(field(config, "environment")) {
            if !is_word(name, "") || name.starts_with(|first: char| first.is_ascii_digit()) {
                let detail = format!("{name:?} cannot be the name of a variable.");
                return Err(invalid("environment", detail));
            }
        }
        Ok(())
    }

    fn to_spec(
        &self,
        config: &Value,
        _files: &dyn Files,
        _blobs: &Blobs,
    ) -> Result<Value, Diagnostic> {
        let scripts = SCRIPTS.into_iter().filter_map(|name| {
            let script = tidy_script(text(config, name)?);
            Some((name, Value::from(script).marked_like(field(config, name))))
        });
        Ok(with(config, scripts))
    }

    /// Prints the exit status of the recorded `check`. The desired one is never used, because a
    /// plan must not run a script that is still under review.
    fn probe(&self, specs: Specs<'_>) -> Option<Probe> {
        Some(Probe::Script(match specs.recorded {
            None => format!("exit {ABSENT}"),
            Some(recorded) if field(recorded, "check").is_null() => ":".to_owned(),
            Some(recorded) => format!("({}) >/dev/null 2>&1; echo $?", script(recorded, "check")?),
        }))
    }

    fn observe(&self, _specs: Specs<'_>, output: &[u8]) -> Value {
        let status = match String::from_utf8_lossy(output).trim() {
            "" | "0" => DONE.to_owned(),
            status => format!("check fails with exit status {status}"),
        };
        Value::object([
            ("status", status.into()),
            ("is_checked", (!output.is_empty()).into()),
        ])
    }

    fn wanted(&self, _spec: &Value) -> Value {
        Value::object([("status", DONE.into())])
    }

    fn extra_step(&self, inputs: &PlanInputs<'_>) -> Option<ExtraStep> {
        if !inputs.is_recorded {
            return Some(ExtraStep {
                name: "create",
                note: None,
            });
        }
        let is_checked = inputs.live.is_some_and(|live| is_true(live, "is_checked"));
        let has_failed = inputs
            .live
            .is_some_and(|live| text(live, "status") != Some(DONE));
        let has_changed = INPUTS.iter().any(|name| inputs.changed.contains(name));
        let on_change = if field(inputs.spec, "update").is_null() {
            "create"
        } else {
            "update"
        };
        let (name, why) = if has_failed {
            ("create", "because check fails")
        } else if inputs.is_interrupted && !is_checked {
            let was_updating = has_changed && !inputs.is_unfinished;
            let name = if was_updating { on_change } else { "create" };
            (
                name,
                "again: it was interrupted, and no check says how far it got",
            )
        } else if has_changed {
            (on_change, "because create, triggers or environment changed")
        } else {
            return None;
        };
        Some(ExtraStep {
            name,
            note: Some(information(format!("The {name} script runs {why}."))),
        })
    }

    async fn write(&self, context: &WriteContext<'_>, change: &Change<'_>) -> ApplyResult {
        run(context, change.step.unwrap_or("create")).await
    }

    async fn confirm(&self, context: &WriteContext<'_>) -> ApplyResult {
        run(context, "check").await
    }

    fn plan_delete(&self, spec: &Value) -> Result<Option<Note>, Diagnostic> {
        if field(spec, "destroy").is_null() {
            return Ok(None);
        }
        if script(spec, "destroy").is_none() {
            return Err(missing_secret("destroy"));
        }
        Ok(Some(information("The destroy script runs.")))
    }

    async fn delete(&self, context: &WriteContext<'_>, _deletion: &Deletion) -> ApplyResult {
        run(context, "destroy").await
    }
}

/// The named script with its environment set, or `None` if a secret in either is withheld.
fn script(spec: &Value, name: &str) -> Option<String> {
    let environment = field(spec, "environment");
    if environment.has_withheld() {
        return None;
    }
    let mut exports = String::new();
    for (variable, value) in entries(environment) {
        if let Some(value) = value.as_str() {
            exports += &format!("export {variable}={}\n", quote(value));
        }
    }
    let script = quote(text(spec, name)?);
    Some(format!("{exports}set -e\neval {script}"))
}

/// Runs the named script, if there is one.
async fn run(context: &WriteContext<'_>, name: &str) -> ApplyResult {
    if field(context.spec, name).is_null() {
        return Ok(());
    }
    let script = script(context.spec, name).ok_or_else(|| missing_secret(name))?;
    let output = context.attempt(&script).await?;
    context.require_success(&format!("The {name} script"), &output)
}

fn missing_secret(name: &str) -> Diagnostic {
    let detail = format!(
        "The {name} script or its environment holds a secret, which state does not keep. Put the \
         block back with the same secret and use `groundplan destroy -target`, or forget the \
         object with `groundplan state rm`."
    );
    Diagnostic::error(Code::SecretUnavailable, "Secret not available", detail)
}
