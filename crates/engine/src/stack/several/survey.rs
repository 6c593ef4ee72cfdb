//! What a stack reads, as far as its configuration alone says: files, and other stacks' states.

use std::collections::BTreeSet;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use groundplan_config::{ItemId, ItemKind, Stage};
use groundplan_core::{Diagnostics, FileKind, Files, Mode, Result, SourceFile, Value};
use groundplan_state::{BackendOptions, without_dots};
use parking_lot::Mutex;

use super::StackAddress;
use crate::evaluation::{Evaluation, unknown_attributes};
use crate::stack::Stack;
use crate::{Disk, Project};

/// All paths are absolute.
#[derive(Default)]
pub(super) struct Survey {
    pub place: String,
    /// The places of the states that it reads.
    pub states: BTreeSet<String>,
    /// The blocks that read a state which only an apply can name.
    pub unknown_states: Vec<String>,
    /// The names of the stacks that it follows, as they are written.
    pub follows: Vec<String>,
    /// The files that it reads or looks for, and the folders of which it may read everything.
    pub files: BTreeSet<PathBuf>,
    /// The folders whose files it lists.
    pub listed: BTreeSet<PathBuf>,
    /// Something could not be evaluated, so it may read more.
    pub is_incomplete: bool,
    /// Functions are asking, and not the loader or a provider, which pick files by their endings.
    is_evaluating: bool,
    /// How often functions have asked for something.
    requests: usize,
}

/// The files on disk, noting what is asked of them.
struct Noting {
    disk: Disk,
    survey: Mutex<Survey>,
}

impl Noting {
    /// A link counts under its own path, and under the one that it leads to.
    fn paths(&self, path: &str) -> impl Iterator<Item = PathBuf> + use<> {
        let path = self.disk.resolve(if path.is_empty() { "." } else { path });
        [without_dots(&path)].into_iter().chain(path.canonicalize())
    }

    /// Takes each text in `value` that names a file or a folder to be read by some program.
    fn note_named(&self, value: &Value, folder: &Path, index_files: &[&str]) {
        for path in value.paths_where(&|part| part.as_str().is_some()) {
            let text = value.at(&path).and_then(Value::as_str).unwrap_or_default();
            // A kustomization has `KEY=FILE`, and a chart `file://FOLDER`.
            let text = text
                .rsplit(['=', ':'])
                .next()
                .unwrap_or_default()
                .trim_start_matches("//");
            let named = folder.join(text).display().to_string();
            // A text such as "/" or "/home" is a path on some other machine.
            let is_around =
                Path::new(text).is_absolute() && self.disk.resolve(".").starts_with(text);
            if text.is_empty() || is_around || self.disk.kind(&named).ok().flatten().is_none() {
                continue;
            }
            let mut survey = self.survey.lock();
            let new: Vec<PathBuf> = self
                .paths(&named)
                .filter(|it| survey.files.insert(it.clone()))
                .collect();
            drop(survey);
            for index in new
                .iter()
                .take(1)
                .flat_map(|it| index_files.iter().map(|name| it.join(name)))
            {
                self.note_index(&index, index_files);
            }
        }
    }

    fn note_index(&self, file: &Path, index_files: &[&str]) -> Option<()> {
        let name = file.display().to_string();
        let text = groundplan_yaml::decode_text(&name, &self.disk.read(&name).ok()?).ok()?;
        for document in groundplan_yaml::parse(&SourceFile::new(name, text, true))
            .ok()?
            .documents
        {
            self.note_named(&document.value, file.parent()?, index_files);
        }
        Some(())
    }
}

impl Files for Noting {
    fn read(&self, path: &str) -> io::Result<Arc<[u8]>> {
        let mut survey = self.survey.lock();
        survey.requests += usize::from(survey.is_evaluating);
        survey.files.extend(self.paths(path));
        self.disk.read(path)
    }

    fn kind(&self, path: &str) -> io::Result<Option<FileKind>> {
        let kind = self.disk.kind(path)?;
        if kind != Some(FileKind::Directory) {
            self.survey.lock().files.extend(self.paths(path));
        }
        Ok(kind)
    }

    fn list(&self, directory: &str) -> io::Result<Vec<(String, FileKind)>> {
        let mut survey = self.survey.lock();
        if survey.is_evaluating {
            survey.requests += 1;
            survey.files.extend(self.paths(directory));
        } else {
            survey.listed.extend(self.paths(directory));
        }
        self.disk.list(directory)
    }

    fn withhold(&self, _path: &str) {}
}

impl Survey {
    pub async fn of(stack: &Stack, address: &StackAddress) -> Result<Self> {
        let settings = stack.settings()?;
        let declared = settings
            .stacks
            .iter()
            .filter(|it| Some(&it.name) == address.label.as_ref());
        let follows = settings
            .follows
            .iter()
            .chain(declared.flat_map(|it| &it.follows));
        let survey = Self {
            place: stack.backends().place(&settings).await?,
            follows: follows.cloned().collect(),
            ..Self::default()
        };
        let files = Arc::new(Noting {
            disk: stack.disk(),
            survey: Mutex::new(survey),
        });
        let policies = settings
            .policy
            .iter()
            .flat_map(|it| it.paths.iter().chain(&it.data));
        let named = policies.map(String::as_str).chain([".terraform.lock.hcl"]);
        files
            .survey
            .lock()
            .files
            .extend(named.flat_map(|path| files.paths(path)));

        // Plugins have nothing to say about files, and would have to be downloaded.
        let without_plugins = Stack {
            plugins: None,
            ..stack.clone()
        };
        let mut project = without_plugins
            .load_partly_from(files.clone())
            .await
            .project?;
        let environment = &stack.workspace.environment;
        project.inputs = groundplan_config::read_inputs(
            &project.config,
            &*files,
            environment,
            &stack.assignments,
        )?;
        let states = evaluate(
            &project,
            &stack.backends().workdir().workspace_name()?,
            &files,
        );

        let mut survey = std::mem::take(&mut *files.survey.lock());
        for (name, arguments) in states {
            // Only its credentials may be unknown, since they say nothing about which state it is.
            let unknown = arguments.paths_where(&|part| part.is_unknown() && !part.is_sensitive());
            let names_state = |path: &groundplan_core::Path| {
                !path.starts_with(&groundplan_core::Path::keys(["outputs"]))
                    && !path.starts_with(&groundplan_core::Path::keys(["defaults"]))
            };
            if unknown.iter().any(names_state) {
                survey.unknown_states.push(name);
            } else {
                survey.states.extend(
                    BackendOptions::of_remote_state(&arguments, &stack.workspace)
                        .place()
                        .await,
                );
            }
        }
        Ok(survey)
    }
}

/// Evaluates all that can be with no object known. Returns each block that reads a state.
fn evaluate(project: &Project, workspace_name: &str, files: &Noting) -> Vec<(String, Value)> {
    let mut inputs = project.inputs.clone();
    for prompt in project.inputs.missing(&project.config) {
        inputs.values.insert(
            prompt.name,
            Ok(Value::UNKNOWN.sensitive_if(prompt.sensitive)),
        );
    }
    let now = project.workspace().clock.now();
    let mut evaluation =
        Evaluation::with_inputs(project, &inputs, Stage::Plan, workspace_name, now);
    let mut states = Vec::new();
    let mut failed = project.config.items.filled(false);
    let mut rests_on_objects = project.config.items.filled(false);
    for (id, item) in project.config.items.enumerated() {
        let uses_objects = item.uses.iter().any(|used| rests_on_objects[*used]);
        rests_on_objects[id] = uses_objects || project.resource(id).is_some();
        let mut survey = files.survey.lock();
        (survey.is_evaluating, survey.requests) = (true, 0);
        drop(survey);
        failed[id] = item.uses.iter().any(|used| failed[*used])
            || match &item.kind {
                ItemKind::Value(_) | ItemKind::Output { .. } => evaluation.value(id).is_err(),
                ItemKind::Provider(_) => false,
                ItemKind::Resource(_) => {
                    block(project, &mut evaluation, id, files, &mut states).is_err()
                }
            };
        let resource = project.resource(id).filter(|_| failed[id]);
        let schema = resource.and_then(|it| project.providers().schema_of(&it.address).ok());
        if schema.is_some_and(|it| it.reads_other_state) {
            states.push((item.name.clone(), Value::UNKNOWN));
        }
        // A call is passed over if its path, or the loop around it, is not known yet.
        let mut survey = files.survey.lock();
        let has_skipped = uses_objects && survey.requests < project.config.file_calls(id);
        survey.is_incomplete |= failed[id] || has_skipped;
    }
    states
}

fn block(
    project: &Project,
    evaluation: &mut Evaluation,
    item: ItemId,
    files: &Noting,
    states: &mut Vec<(String, Value)>,
) -> Result<(), Diagnostics> {
    let instances = evaluation.instances(item)?;
    files.survey.lock().is_evaluating = false;
    let mut values = Vec::new();
    for instance in &instances {
        let Ok((provider, schema)) = project.providers().of(&instance.address) else {
            files.note_named(&instance.config, Path::new(""), &[]);
            values.push(Value::UNKNOWN);
            continue;
        };
        if schema.reads_other_state && instance.address.mode == Mode::Data {
            states.push((instance.address.to_string(), instance.config.clone()));
        } else {
            // Its provider reads what it can check, such as the files that a glob matches.
            evaluation.validate(provider, item, instance);
            files.note_named(&instance.config, Path::new(""), schema.index_files);
        }
        values.push(unknown_attributes(&schema.block, &instance.config));
    }
    evaluation.set_values(item, &instances, &values);
    Ok(())
}
