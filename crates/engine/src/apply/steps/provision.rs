//! Running the provisioners of one object.

use std::collections::VecDeque;

use groundplan_config::Provisioning;
use groundplan_core::{Address, Code, Diagnostic, Diagnostics, Result};
use groundplan_model::ProvisionerStage;
use groundplan_sdk::ProvisionRequest;
use parking_lot::Mutex;

use super::run::Run;
use super::start::unless_stopped;
use crate::evaluation::as_warnings;

/// How many lines of its output the error of a provisioner repeats.
const LAST_LINES: usize = 15;

/// Runs them in order, as far as the first that fails and may not.
pub(super) async fn provision(
    run: &Run<'_>,
    address: &Address,
    provisioners: &[Provisioning],
) -> Result<()> {
    for provisioning in provisioners {
        let announce = |stage| run.events.provisioner(address, provisioning.kind, stage);
        let locate =
            |errors: Diagnostics| errors.map(|it| it.at(&provisioning.span).about(address));
        announce(ProvisionerStage::Started);
        let result = unless_stopped(run, run_one(run, address, provisioning)).await;
        announce(match result {
            Some(Ok(())) => ProvisionerStage::Succeeded,
            Some(Err(_)) | None => ProvisionerStage::Failed,
        });
        match result {
            Some(Ok(())) => {}
            Some(Err(errors)) if provisioning.may_fail => {
                run.shared()
                    .results
                    .diagnostics
                    .extend(as_warnings(locate(errors)));
            }
            Some(Err(errors)) => return Err(locate(errors)),
            None => {
                let detail = "It was stopped, and may have done a part of its work.";
                let error = Diagnostic::error(Code::Cancelled, "Provisioner interrupted", detail);
                return Err(locate(error.into()));
            }
        }
    }
    Ok(())
}

async fn run_one(run: &Run<'_>, address: &Address, provisioning: &Provisioning) -> Result<()> {
    let workspace = run.project.workspace();
    let show = |line: &str| {
        let stage = ProvisionerStage::Printed(workspace.redactor.scrub(line));
        run.events.provisioner(address, provisioning.kind, stage);
    };
    // A command can print a secret in a form that no search would find.
    let is_secret = provisioning.arguments.has_secret();
    if is_secret {
        show("(output suppressed due to sensitive value in config)");
    }
    let last_lines = Mutex::new(VecDeque::new());
    let output = |line: &str| {
        if !is_secret {
            show(line);
            let mut lines = last_lines.lock();
            lines.push_back(format!("\n  {line}"));
            if lines.len() > LAST_LINES {
                lines.pop_front();
            }
        }
    };
    let request = ProvisionRequest {
        kind: provisioning.kind,
        arguments: &provisioning.arguments,
        connection: &provisioning.connection,
        workspace,
        output: &output,
    };
    let result = run.project.providers().provisioner()?.run(request).await;
    result.map_err(|errors| {
        errors.map(|mut error| {
            if error.code == Code::CommandFailed {
                error.detail.extend(last_lines.lock().drain(..));
            }
            error
        })
    })
}
