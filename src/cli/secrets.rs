//! `-show-sensitive`: works out again the secrets of which state holds only digests.

use groundplan_core::{Code, Diagnostic, Result, Value};
use groundplan_engine::stack::Stack;
use groundplan_engine::{PlanOptions, Secrets};
use groundplan_state::{Record, State};

use super::terminal::Terminal;

#[derive(clap::Args)]
pub struct SensitiveArgs {
    /// Show secrets in clear
    #[arg(long)]
    pub show_sensitive: bool,
}

impl SensitiveArgs {
    /// If the flag is set, the secrets that the configuration and the live system give to `state`.
    pub async fn find(
        &self,
        state: &State,
        stack: &Stack,
        terminal: &Terminal,
    ) -> Result<Option<Secrets>> {
        if !self.show_sensitive {
            return Ok(None);
        }
        let mut project = stack.load_with_inputs().await?;
        let view = stack.read_for(&mut project).await?;
        stack.add_plugins_of(&mut project, state).await?;
        let options = PlanOptions {
            skip_refresh: false,
            ..view.offline_options()
        };
        let inspection = project.inspect(state, &options).await;
        if let Some(obstacle) = inspection.diagnostics.0.iter().find(|it| it.is_error()) {
            let detail = format!(
                "Secrets are worked out again from the configuration, its variables and the live \
                 system, and that failed in part. {}: {}",
                obstacle.summary, obstacle.detail
            );
            let summary = "Some secrets may stay hidden";
            terminal.report(&[Diagnostic::warning(
                Code::SecretUnavailable,
                summary,
                detail,
            )]);
        }
        Ok(Some(inspection.secrets()))
    }
}

/// A record's attributes, with those of its secrets that are in `secrets`.
pub fn attributes(record: &Record, secrets: Option<&Secrets>) -> Value {
    let stored = &record.object.attributes;
    secrets.map_or_else(|| stored.clone(), |secrets| secrets.value(stored))
}
