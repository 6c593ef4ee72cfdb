//! Terraform's `-json` event stream, which has one message a line.

use std::time::Duration;

use groundplan_core::{Address, Diagnostic, ModulePath, Redactor, Scrubbed};
use groundplan_io::Clock;
use groundplan_model::{
    Action, Activity, Change, Drift, Event, Outcome, Plan, PlanMode, ProvisionerStage, Totals,
};
use serde_json::{Map, Value as Json, json};

use super::diagnostic::diagnostic_json;
use super::plan::{action_reason, importing};
use super::state::{instance_key, without_deposed_key};
use super::values::{output, without_nulls};
use super::versions::{TERRAFORM_VERSION, VERSION};
use crate::holds;
use crate::wording;

/// Makes the messages of the stream.
#[derive(Clone)]
pub struct JsonStream {
    clock: Clock,
    redactor: Redactor,
}

impl JsonStream {
    pub fn new(clock: Clock, redactor: Redactor) -> Self {
        Self { clock, redactor }
    }

    /// The first message of every stream.
    pub fn version(&self) -> Json {
        let members = [
            ("groundplan", VERSION.into()),
            ("terraform", TERRAFORM_VERSION.into()),
            ("ui", "1.2".into()),
        ];
        self.message("version", format!("Groundplan {VERSION}"), members)
    }

    /// The drift, the changes, their summary and the outputs. It leaves out the warnings.
    pub fn plan(&self, plan: &Plan) -> Vec<Json> {
        let mut messages = Vec::new();
        for drift in &plan.drift {
            messages.push(self.drift(drift));
        }
        for change in plan.changes.iter().filter(|change| change.is_visible()) {
            messages.push(self.planned_change(change));
        }

        for held in &plan.holds {
            let text = format!("{}: {}", held.address, holds::sentence(held, plan.created));
            messages.push(self.message("hold", text, [("hold", holds::hold_json(held))]));
        }
        if let Some(rollback) = &plan.rollback {
            let text = holds::rollback_sentence(rollback, str::to_owned);
            messages.push(self.message("rollback", text, [("rollback", json!(rollback))]));
        }
        let totals = plan.totals();
        let sentence = format!("Plan: {}", wording::planned_totals(&totals));
        let mut summary = self.summary(sentence, &totals, "plan");
        summary["digest"] = plan.digest.to_string().into();
        messages.push(summary);

        let mut outputs = Map::new();
        for output in &plan.outputs {
            let latest = output.after.as_ref().or(output.before.as_ref());
            let sensitive = latest.is_some_and(|side| side.sensitive);
            let planned = json!({ "sensitive": sensitive, "action": action_name(output.action()) });
            outputs.insert(output.name.clone(), planned);
        }
        if !outputs.is_empty() {
            messages.push(self.outputs(outputs));
        }
        messages
    }

    /// `None` for an event that the stream has no message for.
    pub fn event(&self, event: &Event) -> Option<Json> {
        let message = match event {
            Event::Began { .. } => return None,
            Event::Started { address, activity } => {
                let text = format!("{}...", wording::activity_words(*activity).starting);
                self.hook("start", address, *activity, &text, None)
            }
            Event::Progress { address, message } => self.progress(address, message),
            Event::Output { address, line } => self.progress(address, line),
            Event::Finished {
                address,
                activity,
                elapsed,
                id,
            } => {
                let text = wording::finished(*activity, *elapsed, id.as_deref(), &self.redactor);
                let mut json = self.hook("complete", address, *activity, &text, Some(*elapsed));
                if let Some(id) = id {
                    json["hook"]["id_key"] = "id".into();
                    json["hook"]["id_value"] = self.redactor.mask(id).into();
                }
                json
            }
            Event::Failed {
                address,
                activity,
                elapsed,
            } => {
                let text = wording::failed(*activity, *elapsed);
                self.hook("errored", address, *activity, &text, Some(*elapsed))
            }
            Event::Provisioner {
                address,
                kind,
                stage,
            } => self.provisioner(address, kind, stage),
            Event::Stopping { running } => self.message("log", wording::stopping(*running), []),
        };
        Some(message)
    }

    /// The summary and the outputs, without the diagnostics.
    ///
    /// As in Terraform, a failed apply has no summary.
    pub fn outcome(&self, plan: &Plan, outcome: &Outcome) -> Vec<Json> {
        if !outcome.has_succeeded() {
            return vec![self.message("log", wording::failure(outcome), [])];
        }
        let operation = match plan.mode {
            PlanMode::Destroy => "destroy",
            PlanMode::Normal | PlanMode::RefreshOnly => "apply",
        };
        let sentence = wording::completion(plan.mode, &outcome.totals);
        let outputs = outcome
            .outputs
            .iter()
            .map(|(name, value)| (name.clone(), output(value)));
        vec![
            self.summary(sentence, &outcome.totals, operation),
            self.outputs(outputs.collect()),
        ]
    }

    pub fn diagnostic(&self, diagnostic: &Diagnostic<Scrubbed>) -> Json {
        let (level, label) = if diagnostic.is_error() {
            ("error", "Error")
        } else {
            ("warn", "Warning")
        };
        let text = format!("{label}: {}", self.redactor.mask(&diagnostic.summary));
        let body = diagnostic_json(diagnostic, &self.redactor);
        let mut json = self.message("diagnostic", text, [("diagnostic", body)]);
        json["@level"] = level.into();
        json
    }

    /// Takes its members by value, since `json!` would copy them.
    pub fn message<const N: usize>(
        &self,
        kind: &str,
        text: String,
        members: [(&str, Json); N],
    ) -> Json {
        let mut json = without_nulls([
            ("@level", "info".into()),
            ("@message", text.into()),
            ("@module", "groundplan.ui".into()),
            ("@timestamp", format!("{:.6}", self.clock.now()).into()),
            ("type", kind.into()),
        ]);
        json.extend(without_nulls(members));
        Json::Object(json)
    }

    fn progress(&self, address: &Address, text: &str) -> Json {
        let text = self.redactor.mask(text);
        let hook = json!({ "resource": resource(address), "message": text });
        self.message("progress", format!("{address}: {text}"), [("hook", hook)])
    }

    fn provisioner(&self, address: &Address, kind: &str, stage: &ProvisionerStage) -> Json {
        let mut hook = json!({ "resource": resource(address), "provisioner": kind });
        let (message_type, text) = match stage {
            ProvisionerStage::Started => {
                ("provision_start", format!("Provisioning with '{kind}'..."))
            }
            ProvisionerStage::Printed(line) => {
                let line = self.redactor.mask(line);
                hook["output"] = line.as_ref().into();
                ("provision_progress", format!("({kind}): {line}"))
            }
            ProvisionerStage::Succeeded => (
                "provision_complete",
                format!("({kind}) Provisioning complete"),
            ),
            ProvisionerStage::Failed => (
                "provision_errored",
                format!("({kind}) Provisioning errored"),
            ),
        };
        self.message(message_type, format!("{address}: {text}"), [("hook", hook)])
    }

    /// A message that an activity has reached `stage`.
    fn hook(
        &self,
        stage: &str,
        address: &Address,
        activity: Activity,
        text: &str,
        elapsed: Option<Duration>,
    ) -> Json {
        // Waiting has types of its own, so that whoever counts `apply_complete` counts changes.
        let (family, action) = match activity {
            Activity::Create => ("apply", "create"),
            Activity::Update => ("apply", "update"),
            Activity::Import => ("apply", "import"),
            Activity::Delete => ("apply", "delete"),
            Activity::Read => ("apply", "read"),
            Activity::Wait => ("wait", "wait"),
        };
        let seconds = elapsed.map(|elapsed| elapsed.as_secs());
        let hook = without_nulls([
            ("resource", resource(address)),
            ("action", action.into()),
            ("elapsed_seconds", seconds.into()),
        ]);
        let kind = format!("{family}_{stage}");
        self.message(&kind, format!("{address}: {text}"), [("hook", hook.into())])
    }

    fn drift(&self, drift: &Drift) -> Json {
        let action = if drift.after.is_null() {
            "delete"
        } else {
            "update"
        };
        let text = format!("{}: Drift detected ({action})", drift.address);
        let change = json!({ "resource": resource(&drift.address), "action": action });
        self.message("resource_drift", text, [("change", change)])
    }

    fn planned_change(&self, change: &Change) -> Json {
        let action = match change.action {
            Action::NoOp if change.importing.is_some() => "import",
            Action::NoOp => "move",
            other => action_name(other),
        };
        // The stream spells the reasons for a replacement differently from the plan's format.
        let reason = action_reason(change).map(|reason| match reason {
            "replace_by_request" => "requested",
            "replace_by_triggers" => "replace_triggered_by",
            _ => reason.trim_start_matches("replace_because_"),
        });
        let previous = change.moved_from.as_ref().map(resource);
        let members = without_nulls([
            ("resource", resource(&change.address)),
            ("previous_resource", previous.into()),
            ("action", action.into()),
            ("reason", reason.into()),
            ("importing", importing(change)),
        ]);
        let text = format!("{}: Plan to {action}", change.address);
        self.message("planned_change", text, [("change", members.into())])
    }

    fn summary(&self, text: String, totals: &Totals, operation: &str) -> Json {
        let changes = json!({
            "add": totals.add,
            "change": totals.change,
            "import": totals.import,
            "remove": totals.destroy,
            "forget": totals.forget,
            "operation": operation,
        });
        self.message("change_summary", text, [("changes", changes)])
    }

    fn outputs(&self, outputs: Map<String, Json>) -> Json {
        let text = format!("Outputs: {}", outputs.len());
        self.message("outputs", text, [("outputs", outputs.into())])
    }
}

fn action_name(action: Action) -> &'static str {
    match action {
        Action::NoOp => "noop",
        Action::Create => "create",
        Action::Read => "read",
        Action::Update => "update",
        Action::DeleteThenCreate | Action::CreateThenDelete => "replace",
        Action::Delete => "delete",
        Action::Forget => "remove",
    }
}

fn resource(address: &Address) -> Json {
    let within_module = Address {
        module: ModulePath::default(),
        ..address.clone()
    };
    json!({
        "addr": without_deposed_key(address),
        "module": address.module.to_string(),
        "resource": without_deposed_key(&within_module),
        "implied_provider": address.type_name.split('_').next(),
        "resource_type": &*address.type_name,
        "resource_name": &*address.name,
        "resource_key": instance_key(address),
    })
}
