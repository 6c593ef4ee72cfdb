//! `file`: copies a file or a directory to a host, by the rules of `scp`.

use std::path::Path;

use groundplan_core::{Result, Value};
use groundplan_sdk::ProvisionRequest;
use groundplan_ssh_client::quote;
use walkdir::WalkDir;

use crate::connection::{Connection, quote_path};
use crate::{invalid, text, unreadable};

pub async fn run(request: ProvisionRequest<'_>) -> Result<()> {
    let arguments = request.arguments;
    let destination = text(arguments, "destination");
    let destination = destination.ok_or_else(|| invalid("The destination is empty."))?;
    let target = quote_path(destination);
    if let Some(content) = arguments.get("content").and_then(Value::as_str) {
        let connection = Connection::open(request).await?;
        return put(&connection, &format!("to={target}"), content.as_bytes()).await;
    }
    let source = text(arguments, "source").ok_or_else(|| invalid("The source is empty."))?;
    let root = request.workspace.path_with_home(source);
    if !root.is_dir() {
        let content = std::fs::read(&root).map_err(|error| unreadable(source, error))?;
        let connection = Connection::open(request).await?;
        let mut choice = format!("to={target}");
        if destination.ends_with('/') {
            choice += &quote(&name_of(&root));
        }
        return put(&connection, &choice, &content).await;
    }
    let connection = Connection::open(request).await?;
    // `a/` stands for what is in the directory. `a` is put inside a destination that exists.
    let mut base = target.clone();
    if !source.ends_with('/') && connection.holds(&format!("[ -d {target} ]")).await? {
        base += &quote(&format!("/{}", name_of(&root)));
    }
    for entry in WalkDir::new(&root).follow_links(true).sort_by_file_name() {
        let entry = entry.map_err(|error| unreadable(source, error))?;
        let inner = entry.path().strip_prefix(&root).unwrap_or(entry.path());
        let path = format!("{base}{}", quote(&format!("/{}", inner.to_string_lossy())));
        if entry.file_type().is_dir() {
            connection
                .run(&format!("mkdir -p {path}"), &[], "Making a directory")
                .await?;
        } else {
            let content = std::fs::read(entry.path());
            let content =
                content.map_err(|error| unreadable(&entry.path().to_string_lossy(), error))?;
            put(&connection, &format!("to={path}"), &content).await?;
        }
    }
    Ok(())
}

/// Writes the file that `choice`, a line of script, puts in `$to`. One that exists keeps its mode.
async fn put(connection: &Connection<'_>, choice: &str, content: &[u8]) -> Result<()> {
    let script = format!("{choice}\nmkdir -p \"$(dirname \"$to\")\" && cat >\"$to\"");
    connection.run(&script, content, "Writing the file").await
}

fn name_of(path: &Path) -> String {
    let name = path.file_name().unwrap_or_default();
    name.to_string_lossy().into_owned()
}
