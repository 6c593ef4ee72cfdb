//! `export`: writes the files that the providers' exporters give.

mod terraform_state;

use std::process::ExitCode;

use groundplan_core::{Code, Diagnostic, Result};
use groundplan_engine::stack::Stack;
use groundplan_io::Workspace;
use groundplan_render::counted;
use groundplan_sdk::{ExportRequest, ExportedContent};

use crate::cli::objects;
use crate::cli::terminal::Terminal;
use crate::import::{create_file, create_private_file, import_block};

/// Write what other tools need to carry on: YAML, Terraform import blocks and a host inventory
///
/// It changes nothing remote and nothing in state, and writes no secret unless -terraform-state
/// is given.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  groundplan export ../handover")]
pub struct ExportArgs {
    /// A directory that is empty or does not exist yet
    #[arg(value_name = "DIR", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    directory: String,
    /// Also write the objects of plugins as a Terraform state, which holds their secrets in clear
    #[arg(long)]
    terraform_state: bool,
}

pub async fn run(args: ExportArgs, stack: &Stack, terminal: &Terminal) -> Result<ExitCode> {
    check_destination(&args.directory, stack.workspace())?;
    let mut project = stack.load_with_inputs().await?;
    let view = stack.read_for(&mut project).await?;
    let options = view.offline_options();
    let options = stack
        .complete_options(options, &view.backend, &view.state)
        .await?;
    let plan = project.plan(&view.state, &options).await?.plan;
    let request = ExportRequest {
        planned: objects::planned(&plan),
        stored: objects::stored(&view.state, project.providers()),
    };

    let directory = args.directory.trim_end_matches('/');
    let mut written = Vec::new();
    let mut warnings = Vec::new();
    for exporter in stack.providers().exporters() {
        let export = exporter.export(&request);
        for (name, content) in export.files {
            let path = format!("{directory}/{name}");
            create_file(&path, text_of(content).as_bytes(), stack.workspace())?;
            written.push(format!("  {path}"));
        }
        warnings.extend(export.warnings);
    }

    if args.terraform_state {
        let inspection = project.inspect(&view.state, &options).await;
        let text = terraform_state::text(&view.state, project.providers(), &inspection)?;
        let path = format!("{directory}/terraform/terraform.tfstate");
        create_private_file(&path, text.as_bytes(), stack.workspace())?;
        written.push(format!("  {path}"));
        let detail = format!("{path} holds them in clear, as every Terraform state does.");
        warnings.push(Diagnostic::warning(
            Code::SecretExposed,
            "Secrets were written",
            detail,
        ));
    } else if view.state.plugin_objects().next().is_some() {
        let summary = "The objects of plugins are left out";
        let detail = "-terraform-state writes them too, with their secrets in clear.";
        warnings.push(Diagnostic::warning(Code::PartialResult, summary, detail));
    }

    terminal.report(&warnings);
    if written.is_empty() {
        terminal.print("Nothing to export: there is no manifest, DigitalOcean object or host.\n");
    } else {
        let files = counted(written.len(), "file");
        terminal.print(&format!(
            "Wrote {files}:\n{}",
            terminal.plain_lines(&written)
        ));
    }
    Ok(ExitCode::SUCCESS)
}

fn check_destination(directory: &str, workspace: &Workspace) -> Result<()> {
    let path = workspace.path(directory);
    let has_entries = path.read_dir().is_ok_and(|mut all| all.next().is_some());
    if !has_entries && !path.is_file() {
        return Ok(());
    }
    let detail = format!(
        "{directory} is not empty or is a file, and an export overwrites nothing. Name a new \
         directory."
    );
    Err(Diagnostic::error(Code::FileError, "Cannot export there", detail).into())
}

fn text_of(content: ExportedContent) -> String {
    match content {
        ExportedContent::Text(text) => text,
        ExportedContent::Imports { heading, imports } => {
            let mut text = heading;
            for (address, id) in &imports {
                text += &import_block(address, id);
            }
            text
        }
    }
}
