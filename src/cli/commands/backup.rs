//! `backup`: takes a backup of a kubeadm cluster now, or lists those in its bucket.

use std::process::ExitCode;

use groundplan_core::Result;
use groundplan_engine::stack::Stack;
use groundplan_kubeadm::Errand;
use serde_json::Value as Json;

use crate::cli::terminal::Terminal;
use crate::cli::{clusters, tables};

/// Back up etcd and the certificates of a kubeadm cluster
///
/// The backup is encrypted, and goes to the bucket of the cluster's `backup` block or to a file.
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  \
                  groundplan backup\n  \
                  groundplan backup -out=prod.backup -recipient=age1…\n  \
                  groundplan backup -list")]
pub struct BackupArgs {
    /// The cluster, unless there is only one
    address: Option<String>,
    /// Write the backup to this file, and not to the bucket
    #[arg(long, value_name = "FILE")]
    out: Option<String>,
    /// An age public key that can open the file, in place of the block's; may be repeated
    #[arg(long, value_name = "KEY", requires = "out")]
    recipient: Vec<String>,
    /// Only list the backups in the bucket
    #[arg(long, conflicts_with = "out")]
    list: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub async fn run(args: BackupArgs, stack: &Stack, terminal: &Terminal) -> Result<ExitCode> {
    let view = stack.read(&stack.settings()?).await?;
    let (_, cluster) = clusters::find(&view.state, args.address.as_deref())?;
    let project = stack.load_for(&view.state).await?;
    let options = view.offline_options();
    let inspection = project.inspect(&view.state, &options).await;
    let errand = match args.out {
        Some(path) => Errand::BackUpToFile {
            path,
            recipients: args.recipient,
        },
        None if args.list => Errand::ListBackups,
        None => Errand::BackUp,
    };
    let mut answer = clusters::ask(&inspection, cluster, &errand).await?;
    if args.json {
        answer["format_version"] = "1.0".into();
        terminal.json([answer]);
        return Ok(ExitCode::SUCCESS);
    }
    let lines = match answer["backups"].as_array() {
        Some(backups) if backups.is_empty() => vec!["The bucket holds no backup.".to_owned()],
        Some(backups) => tables::lines(["TAKEN", "SIZE", "NAME", ""], backups.iter().map(row)),
        None => vec![format!("The backup is {}.", tables::text(&answer["name"]))],
    };
    terminal.print(&terminal.plain_lines(&lines));
    Ok(ExitCode::SUCCESS)
}

fn row(backup: &Json) -> [String; 4] {
    let is_own = backup["is_of_this_cluster"] == true;
    [
        tables::text(&backup["taken"]),
        tables::size(&backup["bytes"]),
        tables::text(&backup["name"]),
        if is_own {
            ""
        } else {
            "of another cluster with this name"
        }
        .to_owned(),
    ]
}
