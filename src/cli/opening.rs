//! Gives a stack all that this program has: providers, plugins, module sources and policies.

use std::sync::Arc;

use async_trait::async_trait;
use groundplan_config::PolicySettings;
use groundplan_core::Result;
use groundplan_engine::Providers;
use groundplan_engine::stack::{Judge, Stack};
use groundplan_io::Workspace;
use groundplan_model::{Plan, PolicyResult};
use groundplan_plugin::Plugins;
use groundplan_policy::Sources;
use groundplan_registry::ModuleFetcher;
use groundplan_ssh_client::Pool;

use super::downloads;
use super::json_output::plan_json;
use super::terminal::Terminal;

pub fn stack(workspace: Workspace, providers: Providers, terminal: &Terminal) -> Stack {
    let plugins = Plugins::new(&workspace, downloads::reporter(terminal));
    let fetcher = ModuleFetcher::new(&workspace);
    Stack::new(workspace, providers)
        .with_plugins(Arc::new(plugins))
        .with_fetcher(fetcher)
        .with_judge(Arc::new(Rego))
}

/// Opens further stacks. Each has its own providers, since those remember files by relative paths.
pub fn opener(terminal: &Terminal) -> impl Fn(Workspace) -> Stack + Sync {
    |workspace| {
        stack(
            workspace,
            crate::providers::all(&Arc::new(Pool::default())),
            terminal,
        )
    }
}

struct Rego;

#[async_trait]
impl Judge for Rego {
    async fn judge(
        &self,
        stack: &Stack,
        settings: &PolicySettings,
        plan: &Plan,
    ) -> Result<PolicyResult> {
        let sources = Sources::read(&settings.paths, &settings.data, &stack.disk())?;
        let input = plan_json(plan, stack.providers()).to_string();
        let namespaces = settings.namespaces.clone();
        let verdict =
            groundplan_policy::judge(sources, namespaces, input, settings.timeout).await?;
        let scrub = |message: &String| stack.workspace().redactor.scrub(message);
        Ok(PolicyResult {
            rules: verdict.rules,
            denials: verdict.denials.iter().map(scrub).collect(),
            warnings: verdict.warnings.iter().map(scrub).collect(),
        })
    }
}
