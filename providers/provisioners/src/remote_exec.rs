//! `remote-exec`: uploads scripts to a host, and runs them there.

use groundplan_core::Result;
use groundplan_io::random;
use groundplan_sdk::ProvisionRequest;

use crate::connection::{Connection, quote_path};
use crate::{text, texts, unreadable};

const DEFAULT_SCRIPT_PATH: &str = "/tmp/terraform_%RAND%.sh";

pub async fn run(request: ProvisionRequest<'_>) -> Result<()> {
    let scripts = scripts(request)?;
    let connection = Connection::open(request).await?;
    for (name, mut script) in scripts {
        if !script.starts_with(b"#!") {
            script.splice(..0, *b"#!/bin/sh\n");
        }
        let pattern = text(request.connection, "script_path").unwrap_or(DEFAULT_SCRIPT_PATH);
        let number = u32::from_le_bytes(random::bytes()?) >> 1;
        let path = quote_path(&pattern.replace("%RAND%", &number.to_string()));
        // The script may hold secrets, so only its user can read it, and it is removed afterwards.
        // Its length shows whether it arrived whole.
        let wrapper = format!(
            "(umask 077; rm -f {path}; set -C; cat >{path}) || exit\n\
             [ $(wc -c <{path}) -eq {} ] && chmod 700 {path} && {path} </dev/null\n\
             status=$?; rm -f {path}; exit $status",
            script.len()
        );
        connection.run(&wrapper, &script, &name).await?;
    }
    Ok(())
}

/// What to call each script in an error, and its content.
fn scripts(request: ProvisionRequest<'_>) -> Result<Vec<(String, Vec<u8>)>> {
    let arguments = request.arguments;
    let mut scripts = Vec::new();
    if arguments.get("inline").is_some_and(|it| !it.is_null()) {
        let lines = texts(arguments, "inline")?.join("\n") + "\n";
        scripts.push(("The inline script".to_owned(), lines.into_bytes()));
    }
    for path in text(arguments, "script")
        .into_iter()
        .chain(texts(arguments, "scripts")?)
    {
        let content = std::fs::read(request.workspace.path_with_home(path));
        scripts.push((
            format!("The script {path}"),
            content.map_err(|it| unreadable(path, it))?,
        ));
    }
    Ok(scripts)
}
