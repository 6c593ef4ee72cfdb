//! Finds the files of policies and of their data.

use groundplan_core::{FileKind, Files, Result, SourceFile};
use groundplan_io::text;

use crate::invalid;

/// Deeper folders are most likely a link that leads back to itself.
const MOST_DEPTH: usize = 32;

/// The text of some policies.
#[derive(Default)]
pub struct Sources {
    /// Each with its path.
    pub(crate) modules: Vec<(String, String)>,
    /// Documents that policies see under `data`, as JSON, each with its path.
    pub(crate) data: Vec<(String, String)>,
}

impl Sources {
    /// Reads the `.rego` files at or below `paths`, and the JSON and YAML files at or below `data`.
    pub fn read(paths: &[String], data: &[String], files: &dyn Files) -> Result<Self> {
        let mut sources = Self::default();
        for path in paths {
            // Tests of policies are for conftest, and may call functions that only it has.
            let names = found_at(path, &[".rego"], files)?.into_iter();
            for name in names.filter(|name| !name.ends_with("_test.rego")) {
                let text = read_text(&name, files)?;
                sources.modules.push((name, text));
            }
        }
        for path in data {
            for name in found_at(path, &[".json", ".yaml", ".yml"], files)? {
                let file = SourceFile::new(name.as_str(), read_text(&name, files)?, false);
                for document in groundplan_yaml::parse(&file)?.documents {
                    sources
                        .data
                        .push((name.clone(), document.value.reveal_json().to_string()));
                }
            }
        }
        Ok(sources)
    }
}

fn read_text(name: &str, files: &dyn Files) -> Result<String> {
    let bytes = files
        .read(name)
        .map_err(|error| invalid(format!("{name}: {error}.")))?;
    let text =
        text::decode(name, &bytes).map_err(|_| invalid(format!("{name} is not UTF-8 text.")))?;
    Ok(text.replace("\r\n", "\n"))
}

/// It is an error if there is none, since a misspelt path would otherwise allow everything.
fn found_at(path: &str, endings: &[&str], files: &dyn Files) -> Result<Vec<String>> {
    let unreadable = |error: std::io::Error| invalid(format!("{path}: {error}."));
    let mut found = Vec::new();
    let start = files.kind(path).map_err(unreadable)?;
    let mut pending =
        Vec::from_iter(start.map(|kind| (path.trim_end_matches('/').to_owned(), kind, 0)));
    while let Some((name, kind, depth)) = pending.pop() {
        if kind == FileKind::File {
            found.extend(endings.iter().any(|it| name.ends_with(it)).then_some(name));
        } else if depth == MOST_DEPTH {
            return Err(invalid(format!(
                "{path} has folders more than {MOST_DEPTH} levels deep."
            )));
        } else {
            let entries = files.list(&name).map_err(unreadable)?.into_iter();
            let shown = entries.filter(|(entry, _)| !entry.starts_with('.'));
            pending.extend(shown.map(|(entry, kind)| (format!("{name}/{entry}"), kind, depth + 1)));
        }
    }
    if found.is_empty() {
        let endings = endings.join(" or ");
        return Err(invalid(format!(
            "There is no {endings} file at {path}. Correct the path."
        )));
    }
    found.sort();
    Ok(found)
}
