//! `login` and `logout`: store and forget the token for a registry.

use std::process::ExitCode;

use groundplan_core::{Code, Diagnostic, Result};
use groundplan_io::Workspace;
use groundplan_registry::Login;

use crate::cli::terminal::{Echo, Terminal};

/// Get a token for a private registry, and store it
///
/// It is stored where Terraform and OpenTofu keep theirs: with the credentials helper if there is
/// one, and else in ~/.terraform.d/credentials.tfrc.json.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  groundplan login registry.example.com")]
pub struct LoginArgs {
    /// The registry's host name
    host: String,
}

/// Forget the token that login has stored for a registry
#[derive(clap::Args)]
#[command(after_help = "Example:\n  groundplan logout registry.example.com")]
pub struct LogoutArgs {
    /// The registry's host name
    host: String,
}

pub async fn log_in(
    args: &LoginArgs,
    workspace: &Workspace,
    terminal: &Terminal,
) -> Result<ExitCode> {
    let login = Login::new(&args.host, workspace)?;
    let host = terminal.plain(&args.host);
    let visit = |page: &str| {
        let page = terminal.plain(page);
        terminal.print(&format!(
            "Open this page in a browser on this machine, and log in to {host}:\n    {page}\n\n"
        ));
    };
    let token = match login.authorize(&visit).await? {
        Some(token) => token,
        None => {
            let question = format!("Create a token on {host}, and paste it here.");
            terminal.ask(&question, Echo::Off).await.unwrap_or_default()
        }
    };
    if token.trim().is_empty() {
        let detail = "No token was given, and nothing was stored.";
        return Err(Diagnostic::error(Code::Cancelled, "Login cancelled", detail).into());
    }
    let place = login.store(Some(token.trim())).await?;
    terminal.print(&format!(
        "Stored the token for {host} in {}.\n",
        terminal.plain(&place)
    ));
    Ok(ExitCode::SUCCESS)
}

pub async fn log_out(
    args: &LogoutArgs,
    workspace: &Workspace,
    terminal: &Terminal,
) -> Result<ExitCode> {
    let place = Login::new(&args.host, workspace)?.store(None).await?;
    let line = format!("No token for {} is left in {place}.", args.host);
    terminal.print(&terminal.plain_lines(&[line]));
    Ok(ExitCode::SUCCESS)
}
