//! The blocks and files that describe one release.

use groundplan_core::{Code, Diagnostic, Path, Step, Value};
use groundplan_sdk::{DiscoverRequest, Discovery, FoundBlock, FoundVariable};

use super::{edits, origin, stored_chart, unreadable, values};
use crate::api::Cluster;
use crate::fleet::ClusterTarget;
use crate::import::source::{SourceCluster, identifier};
use crate::import::text;
use crate::lifecycle::PrivateData;
use crate::object::fields::scalar_text;
use crate::resources::{bundle, helm_retirement};
use crate::tree::{Tree, nested, path};

const ROOT: &str = "releases";

/// Adds releases to what an importer has found.
pub struct ReleaseWriter<'a> {
    pub source: &'a SourceCluster<'a>,
    pub cluster: &'a Cluster,
    pub request: &'a DiscoverRequest<'a>,
}

impl ReleaseWriter<'_> {
    /// The bundle that has the release already, if there is one.
    pub fn bundle_of(&self, namespace: &str, name: &str) -> Option<String> {
        let recorded = self.request.managed.iter().find(|(_, object)| {
            let memo = PrivateData::read(&object.private).chart;
            memo.is_some_and(|it| it.release == name && it.namespace == namespace)
                && ClusterTarget::of(&object.spec).name == self.source.name
        });
        let long_name = self.long_name(namespace, name);
        let mut blocks = self.request.blocks.iter();
        let named = blocks.find(|it| &*it.type_name == bundle::NAME && *it.name == long_name);
        recorded
            .map(|(address, _)| address.block())
            .or(named.cloned())
            .map(|it| it.to_string())
    }

    /// What version 1 called the release's blocks and variables.
    fn long_name(&self, namespace: &str, name: &str) -> String {
        self.source.block_name(&format!("helm_{namespace}_{name}"))
    }

    fn free_name(&self, namespace: &str, name: &str, found: &Discovery) -> String {
        let is_free = |wanted: &String| {
            self.request.blocks.iter().all(|it| *it.name != **wanted)
                && !found.in_own_files.contains(wanted)
        };
        let other = if namespace == name {
            "release"
        } else {
            namespace
        };
        let names = [name.to_owned(), format!("{name}_{other}")];
        let mut names = names.iter().map(|it| self.source.block_name(it));
        names
            .find(is_free)
            .unwrap_or_else(|| self.long_name(namespace, name))
    }

    /// `release` is Helm's record. Nothing is added if it fails.
    pub async fn add(&self, release: &Value, found: &mut Discovery) -> Result<(), Diagnostic> {
        let [name, namespace] =
            ["name", "namespace"].map(|it| release.text(it).unwrap_or_default());
        let block_name = self.free_name(namespace, name, found);
        let folder = format!("{ROOT}/{block_name}");
        let secrets = values::secret_paths(release).ok_or_else(|| unreadable(name))?;
        let options = self.request.options;
        let mut chart = match origin::named(release, options)? {
            Some(chart) => chart,
            None => {
                let files = stored_chart::files(release).ok_or_else(|| origin::unknown(release))?;
                found.files.extend(
                    files
                        .into_iter()
                        .map(|(path, content)| (format!("{folder}/chart/{path}"), content)),
                );
                Value::object([("path", format!("{folder}/chart").into())])
            }
        };
        let config = release.cloned_at("config");
        let (public, with_secrets) = values::split(&config, &secrets);
        if public.children().next().is_some() {
            let file = format!("{folder}/values.yaml");
            found
                .files
                .push((file.clone(), text::write(&public).into_bytes()));
            chart.put(&["values_files"], Value::tuple([file.into()]));
        }
        chart.put(&["release"], name.into());
        chart.put(&["values"], with_secrets);
        chart.put(&["keep_random_values"], true.into());
        let variables =
            self.variable_names(&block_name, &self.long_name(namespace, name), &secrets);
        let block = |type_name: &str, config| FoundBlock {
            type_name: type_name.into(),
            name: block_name.clone(),
            id: format!("{namespace}/{name}"),
            config,
            expressions: Vec::new(),
        };
        let arguments = [
            ("chart", chart),
            ("namespace", namespace.into()),
            ("clusters", self.source.clusters_argument()),
        ];
        let mut bundle = block(bundle::NAME, Value::object(arguments));
        for (secret, variable) in secrets.iter().zip(&variables) {
            bundle.expressions.push((
                nested(&path("chart.values"), secret),
                format!("var.{variable}"),
            ));
            let value = config.at(secret).and_then(scalar_text).unwrap_or_default();
            found.variables.push(FoundVariable {
                name: variable.clone(),
                block: block_name.clone(),
                value: Value::from(value).sensitive(),
            });
        }
        let retirement = [
            ("release", name.into()),
            ("namespace", namespace.into()),
            ("cluster", self.source.cluster_argument()),
        ];
        found.blocks.extend([
            bundle,
            block(helm_retirement::NAME, Value::object(retirement)),
        ]);
        found.in_own_files.push(block_name);
        let local = options.text("chart");
        found.warnings.extend(
            local.and_then(|folder| origin::other_version(release, folder, self.request.files)),
        );
        found
            .warnings
            .extend(edits::warning(self.cluster, release).await);
        found
            .warnings
            .extend(secret_values(release, &secrets, &variables));
        Ok(())
    }

    /// A variable's name for each secret value. They are distinct, and fit for the environment.
    fn variable_names(&self, block_name: &str, long_name: &str, secrets: &[Path]) -> Vec<String> {
        let mut names: Vec<String> = Vec::new();
        for secret in secrets {
            let steps = secret.0.iter().map(|step| match step {
                Step::Key(key) => format!("_{key}"),
                Step::Index(index) => format!("_{index}"),
            });
            let steps: String = steps.collect();
            let [short, long] = [block_name, long_name]
                .map(|it| identifier(&format!("{it}{steps}")).replace('-', "_"));
            // A script that was written for version 1 sets the long one.
            let is_set = self
                .cluster
                .workspace
                .environment
                .get(&format!("TF_VAR_{long}"))
                .is_some();
            let mut name = if is_set { long } else { short };
            while names.contains(&name) {
                name.push('_');
            }
            names.push(name);
        }
        names
    }
}

fn secret_values(release: &Value, secrets: &[Path], variables: &[String]) -> Option<Diagnostic> {
    let lines = secrets
        .iter()
        .zip(variables)
        .map(|(secret, name)| format!("\n  {secret}: TF_VAR_{name}"));
    let detail = format!(
        "These values are secrets, so they become variables, which every plan needs. Until the \
         first apply, `helm get values {} -n {}` shows them.{}",
        release.text("name")?,
        release.text("namespace")?,
        String::from_iter(lines)
    );
    (!secrets.is_empty())
        .then(|| Diagnostic::warning(Code::PartialResult, "Some values are not written", detail))
}
