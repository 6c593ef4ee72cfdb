//! Finds drift, and writes it into the configuration's files.
//!
//! No edit is trusted by itself. The configuration is planned with it first, and it is written only
//! if that plan leaves its field as it is, and does not carry the value to another object.

use std::collections::{BTreeMap, HashMap};
use std::io::{self, Write};
use std::sync::Arc;

use groundplan_config::Inputs;
use groundplan_core::{
    Address, Code, Diagnostic, FieldChange, FileKind, Files, Replacement, Result, SourceFile,
};
use groundplan_model::{DriftReport, DriftedObject, Plan, WriteBack};

use super::{Member, Stack, StateView};
use crate::plan::{FileEdit, WriteBackDraft};
use crate::{Disk, HoldUse, PlanOptions, Project};

type Contents = BTreeMap<String, Arc<[u8]>>;

/// The files on disk, with new contents for some.
struct Edited {
    disk: Disk,
    contents: Contents,
}

impl Files for Edited {
    fn read(&self, path: &str) -> io::Result<Arc<[u8]>> {
        let real = self.disk.resolve(path).canonicalize()?;
        let is_same = |other: &String| {
            self.disk
                .resolve(other)
                .canonicalize()
                .is_ok_and(|it| it == real)
        };
        match self.contents.iter().find(|(other, _)| is_same(other)) {
            Some((_, content)) => Ok(content.clone()),
            None => self.disk.read(path),
        }
    }

    fn kind(&self, path: &str) -> io::Result<Option<FileKind>> {
        self.disk.kind(path)
    }

    fn list(&self, directory: &str) -> io::Result<Vec<(String, FileKind)>> {
        self.disk.list(directory)
    }

    fn withhold(&self, _path: &str) {}
}

/// Plans the configuration with edits, and compares that with the plan without them.
struct Trial<'a> {
    stack: &'a Stack,
    view: &'a StateView,
    inputs: &'a Inputs,
    unedited: Plan,
}

impl Stack {
    /// What has changed outside since each object was last written. It takes no lock.
    pub async fn drift(
        &self,
        project: &Project,
        view: &StateView,
        options: PlanOptions,
    ) -> Result<DriftReport> {
        let options = self
            .complete_options(options, &view.backend, &view.state)
            .await?;
        Ok(project.find_drift(&view.state, &options, false).await?.0)
    }

    /// Like [`Stack::drift`], and it writes each change that it can into the file that it belongs in.
    ///
    /// It writes to no file that one of the `others` reads too.
    pub async fn write_drift(
        &self,
        project: &Project,
        view: &StateView,
        options: PlanOptions,
        others: &[&Member],
    ) -> Result<DriftReport> {
        let options = self
            .complete_options(options, &view.backend, &view.state)
            .await?;
        let (mut report, mut drafts) = project.find_drift(&view.state, &options, true).await?;
        for draft in &mut drafts {
            let shared = draft.edits.iter().find_map(|edit| {
                let file = self.disk().resolve(edit.path()).canonicalize().ok()?;
                let other = others.iter().find(|it| it.reads_file(&file))?;
                Some(format!(
                    "{} serves the stack {} too",
                    edit.path(),
                    other.name
                ))
            });
            if let Some(reason) = shared {
                draft.refuse(&reason);
            }
        }
        if drafts.iter().any(|draft| !draft.edits.is_empty()) {
            let inputs = &project.inputs;
            let unedited = self.plan_edited(view, inputs, Contents::new()).await?;
            let trial = Trial {
                stack: self,
                view,
                inputs,
                unedited,
            };
            for (path, content) in trial.sift(&report.objects, &mut drafts).await {
                self.overwrite(&path, &content).map_err(|error| {
                    Diagnostic::error(
                        Code::FileError,
                        "Cannot write the file",
                        format!("{path}: {error}."),
                    )
                })?;
            }
        }
        for (object, draft) in report.objects.iter_mut().zip(drafts) {
            for (field, outcome) in object.fields.iter_mut().zip(draft.fields) {
                field.write_back = Some(match outcome {
                    Ok(files) if files.is_empty() => WriteBack::AlreadyThere,
                    Ok(files) => WriteBack::Written(files),
                    Err(reason) => WriteBack::Refused(self.workspace.redactor.scrub(&reason)),
                });
            }
        }
        Ok(report)
    }

    /// Replaces a file whole. It keeps its mode, and a link to it stays a link.
    fn overwrite(&self, path: &str, content: &[u8]) -> io::Result<()> {
        let real = self.disk().resolve(path).canonicalize()?;
        let mut file =
            tempfile::NamedTempFile::new_in(real.parent().ok_or(io::ErrorKind::NotFound)?)?;
        file.write_all(content)?;
        file.as_file()
            .set_permissions(real.metadata()?.permissions())?;
        file.persist(real)?;
        Ok(())
    }

    async fn plan_edited(
        &self,
        view: &StateView,
        inputs: &Inputs,
        contents: Contents,
    ) -> Result<Plan> {
        let disk = self.disk();
        let mut project = self.load_from(Arc::new(Edited { disk, contents })).await?;
        project.inputs = inputs.clone();
        self.add_plugins_of(&mut project, &view.state).await?;
        let options = PlanOptions {
            holds: HoldUse::Ignore,
            skip_unreachable: true,
            ..PlanOptions::default()
        };
        let options = self
            .complete_options(options, &view.backend, &view.state)
            .await?;
        Ok(project.plan(&view.state, &options).await?.plan)
    }
}

impl Trial<'_> {
    /// Refuses the drafts that do not hold up, and returns the files as the others leave them.
    async fn sift(&self, objects: &[DriftedObject], drafts: &mut [WriteBackDraft]) -> Contents {
        let mut all: Vec<usize> = (0..drafts.len()).collect();
        all.retain(|index| !drafts[*index].edits.is_empty());
        if all.len() > 1
            && let Ok(contents) = self.check(objects, drafts, &all).await
        {
            return contents;
        }
        let mut accepted = Vec::new();
        let mut contents = Contents::new();
        for index in all {
            accepted.push(index);
            match self.check(objects, drafts, &accepted).await {
                Ok(edited) => contents = edited,
                Err(reason) => {
                    accepted.pop();
                    drafts[index].refuse(&reason);
                }
            }
        }
        contents
    }

    /// The files with the edits of the `chosen` drafts, or what is wrong with those.
    async fn check(
        &self,
        objects: &[DriftedObject],
        drafts: &[WriteBackDraft],
        chosen: &[usize],
    ) -> Result<Contents, String> {
        let edits = chosen.iter().flat_map(|index| &drafts[*index].edits);
        let contents = edited_files(&self.stack.disk(), edits)?;
        let plan = self
            .stack
            .plan_edited(self.view, self.inputs, contents.clone())
            .await;
        let plan = plan.map_err(|errors| {
            let first = errors.0.iter().find(|it| it.is_error());
            format!(
                "the plan would fail with it: {}",
                first.map_or("", |it| &it.summary)
            )
        })?;

        let before = changed_fields(&self.unedited);
        let after = changed_fields(&plan);
        // The last is the one on trial, so the reason should name its file.
        for index in chosen.iter().rev() {
            let object = &objects[*index];
            let outcomes = object.fields.iter().zip(&drafts[*index].fields);
            for (field, files) in
                outcomes.filter_map(|(field, it)| Some((field, it.as_ref().ok()?.first()?)))
            {
                for (address, changes) in &after {
                    let Some(change) = changes
                        .iter()
                        .find(|it| overlap(&it.field.to_string(), &field.name))
                    else {
                        continue;
                    };
                    if **address == object.address {
                        return Err(format!("an edit to {files} would not give it this value"));
                    }
                    let mut earlier = before.get(address).into_iter().flatten();
                    if !earlier.any(|it| it.field == change.field && it.after == change.after) {
                        return Err(format!(
                            "{files} serves {address} too, which would change with it"
                        ));
                    }
                }
            }
        }
        Ok(contents)
    }
}

/// Whether two names are of the same field, or one is of a part of the other.
fn overlap(left: &str, right: &str) -> bool {
    let is_within = |inner: &str, outer: &str| {
        inner
            .strip_prefix(outer)
            .is_some_and(|rest| rest.is_empty() || rest.starts_with(['.', '[']))
    };
    is_within(left, right) || is_within(right, left)
}

/// The fields that a plan changes, or sets in new objects. Those that only apply knows are left out.
fn changed_fields(plan: &Plan) -> BTreeMap<&Address, Vec<FieldChange>> {
    let visible = plan.changes.iter().filter(|change| change.is_visible());
    visible
        .map(|change| {
            let (before, after) = change.shown();
            let mut fields = FieldChange::between(before, after);
            fields.retain(|it| !it.after.as_ref().is_some_and(|value| value.is_unknown()));
            (&change.address, fields)
        })
        .collect()
}

fn edited_files<'e>(
    disk: &Disk,
    edits: impl Iterator<Item = &'e FileEdit>,
) -> Result<Contents, String> {
    let mut parts: HashMap<&str, Vec<Replacement>> = HashMap::new();
    let mut contents = Contents::new();
    for edit in edits {
        let path = edit.path();
        let is_fetched = path
            .split('/')
            .any(|it| matches!(it, ".groundplan" | ".terraform"));
        if is_fetched {
            return Err(format!("{path} is part of a module that was fetched"));
        }
        match edit {
            FileEdit::Part(replacement) => parts.entry(path).or_default().push(replacement.clone()),
            FileEdit::Whole { content, .. } => {
                let earlier = contents.insert(path.to_owned(), content.as_slice().into());
                if earlier.is_some_and(|it| *it != **content) {
                    return Err(conflict(path));
                }
            }
        }
    }
    for (path, replacements) in parts {
        let original = &replacements[0].span.file;
        let bytes = disk
            .read(path)
            .map_err(|error| format!("{path} cannot be read: {error}"))?;
        // What is left of the file is its byte order mark.
        let Some(mark) = bytes
            .strip_suffix(original.text.as_bytes())
            .filter(|it| it.len() <= 3)
        else {
            return Err(format!(
                "{path} is encrypted, is not UTF-8, or has changed meanwhile"
            ));
        };
        let text =
            Replacement::apply_all(&original.text, &replacements).ok_or_else(|| conflict(path))?;
        let text = formatted_like(original, text);
        contents.insert(path.to_owned(), [mark, text.as_bytes()].concat().into());
    }
    Ok(contents)
}

fn conflict(path: &str) -> String {
    format!("{path} serves another object too, which has been changed in another way")
}

/// A file that passed `fmt -check` still does, so the lines beside a new one may be aligned again.
fn formatted_like(original: &Arc<SourceFile>, text: String) -> String {
    let is_formatted = original.name.ends_with(".tf")
        && groundplan_lang::format(original).is_ok_and(|it| it == *original.text);
    let edited = SourceFile::new(original.name.clone(), text.as_str(), true);
    let formatted = is_formatted.then(|| groundplan_lang::format(&edited).ok());
    formatted.flatten().unwrap_or(text)
}
