//! `kubeconfig`: issues credentials for a kubeadm cluster.

use std::process::ExitCode;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use groundplan_core::{Result, Value};
use groundplan_engine::stack::Stack;
use groundplan_kubeadm::KubeconfigRequest;
use serde_json::json;

use crate::cli::terminal::Terminal;
use crate::cli::{arguments, clusters, signals};

/// Print a kubeconfig for a kubeadm cluster
///
/// Its certificate is issued on a control-plane host, makes you an administrator, and cannot be
/// revoked before it expires.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  \
                  (umask 077; groundplan kubeconfig kubeadm_cluster.prod > prod.kubeconfig)")]
pub struct KubeconfigArgs {
    /// The cluster, unless there is only one
    address: Option<String>,
    /// How long the certificate lasts
    #[arg(long, value_name = "DURATION", default_value = "24h", value_parser = seconds)]
    valid_for: u64,
    /// The name that the cluster's audit log shows
    #[arg(long, value_name = "NAME", default_value = "groundplan")]
    user: String,
    /// Reach a private API through SSH, and keep running until interrupted
    #[arg(long)]
    tunnel: bool,
}

fn seconds(text: &str) -> Result<u64, &'static str> {
    match arguments::duration(text).map(|duration| duration.as_secs()) {
        Ok(seconds) if (60..=365 * 86400).contains(&seconds) => Ok(seconds),
        _ => Err("write a duration from 1m to 8760h"),
    }
}

pub async fn run(args: KubeconfigArgs, stack: &Stack, terminal: &Terminal) -> Result<ExitCode> {
    let view = stack.read(&stack.settings()?).await?;
    let (_, cluster) = clusters::find(&view.state, args.address.as_deref())?;
    let project = stack.load_for(&view.state).await?;
    let options = view.offline_options();
    let inspection = project.inspect(&view.state, &options).await;

    let request = KubeconfigRequest {
        user: args.user.clone(),
        seconds: args.valid_for,
        tunnel: args.tunnel,
    };
    let identity = cluster.object.identity.clone().unwrap_or_default();
    let reference = request.reference(&cluster.provider, &identity);
    let connection = clusters::resolve(&inspection, &reference).await?;

    let name = cluster.object.attributes.get("name");
    let name = name.and_then(Value::as_str).unwrap_or_default();
    let interrupt = stack.workspace().interrupt();
    signals::listen(interrupt)?;
    terminal.raw(kubeconfig(name, &args.user, &connection).as_bytes());
    if args.tunnel && terminal.output_error().is_none() {
        terminal.print_aside("The tunnel is open until you press Ctrl-C.\n");
        interrupt.requested().await;
    }
    Ok(ExitCode::SUCCESS)
}

fn kubeconfig(name: &str, user: &str, connection: &Value) -> String {
    let text = |field: &str| connection.get(field).and_then(Value::as_str);
    let encoded = |field: &str| STANDARD.encode(text(field).unwrap_or_default());
    let mut cluster = json!({
        "server": text("host"),
        "certificate-authority-data": encoded("cluster_ca_certificate"),
    });
    if let Some(server_name) = text("tls_server_name") {
        cluster["tls-server-name"] = server_name.into();
    }
    let login = json!({
        "client-certificate-data": encoded("client_certificate"),
        "client-key-data": encoded("client_key"),
    });
    let user = format!("{user}@{name}");
    groundplan_yaml::to_string(&Value::from_json(&json!({
        "apiVersion": "v1",
        "kind": "Config",
        "current-context": name,
        "clusters": [{ "name": name, "cluster": cluster }],
        "users": [{ "name": user, "user": login }],
        "contexts": [{ "name": name, "context": { "cluster": name, "user": user } }],
    })))
}
