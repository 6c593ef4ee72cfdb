//! `render`: prints the manifests of a plan, by cluster.

use std::collections::BTreeMap;
use std::process::ExitCode;

use groundplan_core::{Address, Code, Diagnostic, Result, Target, Value};
use groundplan_engine::PlanOptions;
use groundplan_engine::stack::Stack;
use groundplan_render::visible;

use crate::cli::objects;
use crate::cli::terminal::Terminal;

/// Print the manifests that each Kubernetes cluster gets, with secrets masked
#[derive(clap::Args)]
#[command(after_help = "Example:\n  groundplan render -cluster=edge-1 kubernetes_bundle.shop")]
pub struct RenderArgs {
    /// Only these modules, resources or objects
    #[arg(value_name = "ADDRESS")]
    addresses: Vec<Target>,
    /// Only the cluster of this name; may be repeated
    #[arg(long, value_name = "NAME")]
    cluster: Vec<String>,
}

impl RenderArgs {
    fn wants_object(&self, address: &Address) -> bool {
        self.addresses.is_empty() || self.addresses.iter().any(|it| it.contains(address))
    }

    fn wants_cluster(&self, name: &str) -> bool {
        self.cluster.is_empty() || self.cluster.iter().any(|it| it == name)
    }
}

pub async fn run(args: RenderArgs, stack: &Stack, terminal: &Terminal) -> Result<ExitCode> {
    let mut project = stack.load_with_inputs().await?;
    let view = stack.read_for(&mut project).await?;
    let options = PlanOptions {
        targets: args.addresses.clone(),
        ..view.offline_options()
    };
    let plan = project.plan(&view.state, &options).await?.plan;

    let mut by_cluster: BTreeMap<&str, String> = BTreeMap::new();
    for object in objects::planned(&plan) {
        if args.wants_object(object.address)
            && let Some((cluster, manifest)) = groundplan_kubernetes::manifest_of(&object)
        {
            let text = document(cluster, object.address, &manifest, terminal);
            by_cluster.entry(cluster).or_default().push_str(&text);
        }
    }
    for name in &args.cluster {
        if !by_cluster.contains_key(name.as_str()) {
            let detail = format!("No manifest goes to a cluster named {name:?}.");
            let error = Diagnostic::error(Code::NothingMatches, "Unknown cluster", detail);
            return Err(error.suggesting(name, by_cluster.keys().copied()).into());
        }
    }
    for (cluster, text) in &by_cluster {
        if args.wants_cluster(cluster) {
            terminal.print(text);
        }
    }

    // The addresses are passed on as targets, but the user has asked for no partial plan.
    let mut warnings = plan.warnings.clone();
    warnings.retain(|warning| warning.code != Code::TargetingInEffect);
    terminal.report_scrubbed(&warnings);
    Ok(ExitCode::SUCCESS)
}

/// One YAML document, under a comment that says where it goes.
fn document(cluster: &str, address: &Address, manifest: &Value, terminal: &Terminal) -> String {
    let heading = format!("# cluster {cluster}: {address}");
    let mut text = format!("---\n{}\n", terminal.plain(&heading));
    for line in groundplan_yaml::to_string(manifest).lines() {
        text += &visible(line);
        text.push('\n');
    }
    text
}
