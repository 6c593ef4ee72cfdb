//! Has a plan judged by the configuration's policies.

use std::sync::Arc;

use async_trait::async_trait;
use groundplan_config::{PolicySettings, Settings};
use groundplan_core::{Code, Diagnostic, Result};
use groundplan_model::{Plan, PolicyResult};

use super::Stack;

/// Runs policies. They read a plan in the form that other programs get, which the engine lacks.
#[async_trait]
pub trait Judge: Send + Sync {
    async fn judge(
        &self,
        stack: &Stack,
        settings: &PolicySettings,
        plan: &Plan,
    ) -> Result<PolicyResult>;
}

impl Stack {
    /// Lets its configuration have policies.
    #[must_use]
    pub fn with_judge(self, judge: Arc<dyn Judge>) -> Self {
        Self {
            judge: Some(judge),
            ..self
        }
    }

    /// Adds to `plan` what the policies say that `settings` name.
    pub async fn judge(&self, plan: &mut Plan, settings: &Settings) -> Result<()> {
        let Some(policy) = &settings.policy else {
            return Ok(());
        };
        let Some(judge) = &self.judge else {
            let detail = "This stack has nothing to run them with.";
            return Err(
                Diagnostic::error(Code::InvalidPolicy, "Cannot run the policies", detail).into(),
            );
        };
        let near_block = |error: Diagnostic| match error.location {
            Some(_) => error,
            None => error.near(policy.span.location()),
        };
        let result = judge.judge(self, policy, plan).await;
        plan.policy = Some(result.map_err(|errors| errors.map(near_block))?);
        Ok(())
    }

    /// Holds a plan that was not made from the files here to their policies too.
    ///
    /// A rollback has had none yet, and a saved plan may be older than they are.
    pub async fn judge_by_todays(&self, plan: &mut Plan) -> Result<()> {
        match self.settings() {
            _ if !plan.denials().is_empty() => Ok(()),
            Ok(settings) => self.judge(plan, &settings).await,
            // A saved plan needs no files, so broken ones matter only where there are policies.
            Err(errors) if plan.policy.is_some() => Err(errors),
            Err(_) => Ok(()),
        }
    }
}
