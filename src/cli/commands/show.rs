//! `show`: prints a saved plan or the state.

use std::collections::BTreeMap;
use std::process::ExitCode;

use groundplan_core::{Address, Code, Diagnostic, Redactor, Result, Value};
use groundplan_engine::stack::Stack;
use groundplan_engine::{SavedPlan, Secrets};
use groundplan_model::{OutputValue, Plan, StackPlan};
use groundplan_render::{MarkdownOptions, PlanOptions, Subject};
use groundplan_state::{Record, State};
use serde_json::{Value as Json, json};

use crate::cli::forge::directory_in_repository;
use crate::cli::json_output::{JsonIntoArgs, plan_json};
use crate::cli::opening::opener;
use crate::cli::secrets::{SensitiveArgs, attributes};
use crate::cli::terminal::Terminal;
use crate::providers::source_of;

/// Show a saved plan, or the state
#[derive(clap::Args)]
#[command(after_help = "Example:\n  groundplan show -markdown release.plan")]
pub struct ShowArgs {
    /// A plan saved with `plan -out`
    file: Option<String>,
    /// Print Terraform's JSON format
    #[arg(long)]
    json: bool,
    /// Print the plan as a pull-request comment
    #[arg(long, requires = "file", conflicts_with_all = ["json", "full", "show_sensitive"])]
    markdown: bool,
    /// The most bytes of Markdown to print
    #[arg(long, value_name = "N", requires = "markdown")]
    max_bytes: Option<usize>,
    /// Show every line of every change
    #[arg(long)]
    full: bool,
    #[command(flatten)]
    json_into: JsonIntoArgs,
    #[command(flatten)]
    sensitive: SensitiveArgs,
}

pub async fn run(args: ShowArgs, stack: &Stack, terminal: &Terminal) -> Result<ExitCode> {
    let wants_json = args.json_into.open(stack.workspace(), terminal)? || args.json;
    let Some(path) = &args.file else {
        let view = stack.read(&stack.settings()?).await?;
        let secrets = args.sensitive.find(&view.state, stack, terminal).await?;
        let state = ShownState::new(&view.state, secrets.as_ref());
        if wants_json {
            terminal.json([state.to_json(stack)]);
        }
        if !args.json {
            terminal.print(&state.to_text());
        }
        return Ok(ExitCode::SUCCESS);
    };

    if let Some(saved) = stack.read_several_plans(path, &opener(terminal))? {
        args.show_several(&saved.plans(), wants_json, stack, terminal)?;
        return Ok(ExitCode::SUCCESS);
    }
    let saved = stack.read_plan(path)?;
    let revealed = reveal(&saved, &args.sensitive, stack, terminal).await?;
    let (plan, redactor) = match &revealed {
        Some(plan) => (plan, &Redactor::default()),
        None => (&saved.plan, terminal.redactor()),
    };
    if wants_json {
        terminal.json([plan_json(plan, stack.providers())]);
    }
    if args.markdown {
        let options = args.markdown_options(stack);
        terminal.raw(groundplan_render::markdown(plan, &options, redactor).as_bytes());
    } else if !args.json {
        args.print(plan, redactor, terminal);
    }
    Ok(ExitCode::SUCCESS)
}

impl ShowArgs {
    fn markdown_options(&self, stack: &Stack) -> MarkdownOptions {
        let defaults = MarkdownOptions::default();
        MarkdownOptions {
            max_bytes: self.max_bytes.unwrap_or(defaults.max_bytes),
            directory: directory_in_repository(stack.workspace()),
            ..defaults
        }
    }

    fn print(&self, plan: &Plan, redactor: &Redactor, terminal: &Terminal) {
        let options = PlanOptions { full: self.full };
        terminal.print(&groundplan_render::plan(plan, &options, redactor));
        terminal.report_scrubbed(&plan.warnings);
    }

    fn show_several(
        &self,
        plans: &[StackPlan],
        wants_json: bool,
        base: &Stack,
        terminal: &Terminal,
    ) -> Result<()> {
        if self.sensitive.show_sensitive {
            let detail = "The file has the plans of several stacks. To see their secrets, run \
                          `plan -all -show-sensitive`.";
            return Err(Diagnostic::error(Code::InvalidUsage, "Incompatible flags", detail).into());
        }
        let digest = StackPlan::digest_of(plans);
        if wants_json {
            let one = |it: &StackPlan| json!({ "name": it.name, "directory": it.directory, "plan": plan_json(it.plan, base.providers()) });
            let stacks: Json = plans.iter().map(one).collect();
            terminal.json([
                json!({ "format_version": "1.0", "digest": digest.to_string(), "stacks": stacks }),
            ]);
        }
        if self.markdown {
            let text =
                Subject::Several(plans).markdown(&self.markdown_options(base), terminal.redactor());
            terminal.raw(text.as_bytes());
        } else if !self.json {
            for each in plans {
                terminal.print(&groundplan_render::stack_heading(each.name));
                self.print(each.plan, terminal.redactor(), terminal);
            }
            let summary = groundplan_render::stacks_summary(plans);
            terminal.print(&format!("\n{summary}\n\nDigest of all stacks: {digest}\n"));
        }
        Ok(())
    }
}

/// The plan with its secrets, if those are asked for.
async fn reveal(
    saved: &SavedPlan,
    flag: &SensitiveArgs,
    stack: &Stack,
    terminal: &Terminal,
) -> Result<Option<Plan>> {
    if !flag.show_sensitive {
        return Ok(None);
    }
    let view = stack.read(&stack.settings()?).await?;
    let state = saved.with_its_key(view.state)?;
    let secrets = flag.find(&state, stack, terminal).await?;
    Ok(secrets.map(|secrets| secrets.plan(&saved.plan)))
}

/// The objects and the outputs of a state.
struct ShownState<'a> {
    objects: Vec<(&'a Address, &'a Record, Value)>,
    outputs: BTreeMap<String, OutputValue>,
}

impl<'a> ShownState<'a> {
    fn new(state: &'a State, secrets: Option<&Secrets>) -> Self {
        let mut outputs = groundplan_engine::outputs_of(state);
        if let Some(secrets) = secrets {
            secrets.outputs(&mut outputs);
        }
        let records = state.records.iter();
        let objects =
            records.map(|(address, record)| (address, &**record, attributes(record, secrets)));
        Self {
            objects: objects.collect(),
            outputs,
        }
    }

    fn to_json(&self, stack: &Stack) -> Json {
        let providers = stack.providers();
        let objects = self.objects.iter().map(|(address, record, attributes)| {
            let provider = record.plugin.as_deref();
            let provider = provider.unwrap_or_else(|| providers.name_for(address));
            (*address, provider, attributes)
        });
        // A plugin's record has the full name already.
        let source = |name: &str| {
            if name.contains('/') {
                name.to_owned()
            } else {
                source_of(providers, name)
            }
        };
        groundplan_render::state_json(objects, &self.outputs, &source)
    }

    fn to_text(&self) -> String {
        let mut sections = Vec::new();
        for (address, _, attributes) in &self.objects {
            sections.push(groundplan_render::object(address, attributes));
        }
        if !self.outputs.is_empty() {
            let outputs = groundplan_render::outputs(&self.outputs);
            sections.push(format!("Outputs:\n\n{outputs}"));
        }
        if sections.is_empty() {
            return "The state is empty. No resources are represented.\n".to_owned();
        }
        sections.join("\n")
    }
}
