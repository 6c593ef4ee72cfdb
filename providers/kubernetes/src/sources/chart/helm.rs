//! Has `helm template` render a chart.

use std::fs;
use std::sync::LazyLock;

use groundplan_core::{Result, Value};
use groundplan_io::Workspace;
use regex::Regex;
use tempfile::TempDir;

use super::gateway::Gateway;
use super::hooks;
use super::inputs::Inputs;
use super::package::unreadable;
use crate::api::Cluster;
use crate::lifecycle::Capabilities;
use crate::sources::documents::parse_rendered;

const SOURCE: &str = "\n---\n# Source: ";
/// Helm runs the templates with the deepest paths first, and no chart nests this deep.
const FIRST_TEMPLATE_DEPTH: usize = 60;
/// These would send Helm to another server than the gateway.
const CONNECTION_VARIABLES: [&str; 8] = [
    "HELM_KUBEAPISERVER",
    "HELM_KUBEASGROUPS",
    "HELM_KUBEASUSER",
    "HELM_KUBECAFILE",
    "HELM_KUBECONTEXT",
    "HELM_KUBEINSECURE_SKIP_TLS_VERIFY",
    "HELM_KUBETLS_SERVER_NAME",
    "HELM_KUBETOKEN",
];

static UNSERVED_KIND: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"no matches for kind "([^"]+)" in version "([^"]+)""#).expect("it is valid")
});

/// One object that a chart renders to.
#[derive(Clone)]
pub struct Document {
    pub value: Value,
    /// The file that it comes from, starting with the chart's name.
    pub template: String,
}

impl Document {
    pub fn is_from_crds(&self) -> bool {
        self.template.contains("/crds/") && !self.template.contains("/templates/")
    }
}

/// Renders one revision of one release, as often as it is asked to.
pub struct Helm<'a> {
    inputs: &'a Inputs<'a>,
    arguments: Vec<String>,
    /// Without one, `lookup` finds nothing.
    pub gateway: Option<Gateway<'a>>,
    pub capabilities: Capabilities,
    folder: TempDir,
}

impl<'a> Helm<'a> {
    /// The first revision is an install, and any other an upgrade.
    pub async fn new(
        inputs: &'a Inputs<'a>,
        namespace: &str,
        revision: u32,
        capabilities: Capabilities,
        cluster: Option<&'a Cluster>,
    ) -> Result<Self> {
        let folder = tempfile::Builder::new()
            .prefix("groundplan-chart-")
            .tempdir();
        let folder = folder.map_err(unreadable)?;
        let write = |name: &str, content: &[u8]| {
            let path = folder.path().join(name);
            fs::write(&path, content).map_err(unreadable)?;
            Ok::<_, groundplan_core::Diagnostic>(path.to_string_lossy().into_owned())
        };
        let mut arguments = vec!["--include-crds".into(), format!("--namespace={namespace}")];
        let mut gateway = None;
        if let Some(cluster) = cluster {
            let opened = Gateway::open(cluster, &capabilities)
                .await
                .map_err(unreadable)?;
            let kubeconfig = opened.kubeconfig().map_err(unreadable)?;
            arguments.push(format!(
                "--kubeconfig={}",
                write("kubeconfig", kubeconfig.as_bytes())?
            ));
            // For an install, Helm would check that no object exists yet.
            let flags = [
                "--dry-run=server",
                "--is-upgrade",
                "--disable-openapi-validation",
                "--qps=10000",
                "--burst-limit=10000",
            ];
            arguments.extend(flags.map(str::to_owned));
            gateway = Some(opened);
        }
        for (index, (name, content)) in inputs.values_files.iter().enumerate() {
            let name = name.rsplit('/').next().unwrap_or_default();
            let copy = write(&format!("{index}-{name}"), content)?;
            arguments.push(format!("--values={}", quoted(&copy)));
        }
        let template = format!("templates/{}release", "_/".repeat(FIRST_TEMPLATE_DEPTH));
        let package = inputs.package().await?;
        let archive = package.archive_with(&template, release_template(revision).as_bytes());
        let archive = write("chart.tgz", &archive.map_err(unreadable)?)?;
        arguments.extend([
            "--values=-".into(),
            "--".into(),
            inputs.release.into(),
            archive,
        ]);
        Ok(Self {
            inputs,
            arguments,
            gateway,
            capabilities,
            folder,
        })
    }

    /// The documents, without the hooks that only `helm test` or `helm rollback` would run.
    pub async fn render(&mut self, values: &Value) -> Result<Vec<Document>> {
        let input = if values.is_null() {
            "{}".to_owned()
        } else {
            groundplan_yaml::from_json(&values.reveal_json().to_string())
        };
        let runner = self.inputs.sources.runner();
        let mut arguments = vec!["template".to_owned()];
        match &mut self.gateway {
            Some(gateway) => drop(gateway.serve(&self.capabilities.apis)),
            None => {
                let Capabilities { version, apis, .. } = &self.capabilities;
                arguments.extend(version.iter().map(|it| format!("--kube-version={it}")));
                arguments.extend(
                    apis.iter()
                        .map(|it| format!("--api-versions={}", quoted(it))),
                );
            }
        }
        arguments.extend_from_slice(&self.arguments);
        let cache = self.folder.path().join("cache");
        let output = loop {
            let run = runner.run_with("helm", &arguments, |program| {
                let program = program.without_variables(&CONNECTION_VARIABLES);
                program
                    .variable("KUBECACHEDIR", &cache)
                    .input(input.clone())
            });
            let Some(gateway) = &mut self.gateway else {
                break run.await?;
            };
            match gateway.during(run).await {
                Ok(output) => break output,
                // The same plan may define the kind. If it does not, the plan says so later.
                Err(error) if gateway.serve(&unserved_kinds(&error.detail)) => {
                    fs::remove_dir_all(&cache).ok();
                }
                Err(error) => return Err(error.into()),
            }
        };
        // The next rendering may be for other APIs.
        fs::remove_dir_all(&cache).ok();
        documents_in(&String::from_utf8_lossy(&output), runner.workspace)
    }
}

/// `helm template` has no flag for the revision, but all templates share one `.Release`.
fn release_template(revision: u32) -> String {
    let set =
        |name: &str, value: String| format!("{{{{- $_ := set .Release {name:?} {value} -}}}}");
    set("Revision", revision.to_string())
        + &set("IsInstall", (revision == 1).to_string())
        + &set("IsUpgrade", (revision != 1).to_string())
}

fn unserved_kinds(message: &str) -> Vec<String> {
    let found = UNSERVED_KIND.captures_iter(message);
    found.map(|it| format!("{}/{}", &it[2], &it[1])).collect()
}

/// Quotes the value of a flag that can be repeated, which Helm reads as a line of CSV.
fn quoted(text: &str) -> String {
    format!("\"{}\"", text.replace('"', "\"\""))
}

/// Splits Helm's output at the comments that name each document's template.
pub fn documents_in(output: &str, workspace: &Workspace) -> Result<Vec<Document>> {
    let output = format!("\n{output}");
    let mut documents = Vec::new();
    for part in output.split(SOURCE).skip(1) {
        let (template, text) = part.split_once('\n').unwrap_or((part, ""));
        // Splitting took the newline off the last line, and a block scalar needs it.
        let parsed = parse_rendered(
            &format!("what Helm makes of {template}"),
            format!("{text}\n").as_bytes(),
            workspace,
        )?;
        documents.extend(
            parsed
                .into_iter()
                .filter(hooks::is_ever_applied)
                .map(|value| Document {
                    value,
                    template: template.to_owned(),
                }),
        );
    }
    Ok(documents)
}
