//! Finds the values of a release that must reach no file.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use groundplan_sdk::{Path, SourceFile, Step, Value};

use crate::diff::fields::scalar_text;
use crate::manifest::secrets::is_secret;
use crate::tree::Tree;

/// How the keys of secrets end, in lower case.
const TELLING_ENDINGS: [&str; 7] =
    ["password", "passphrase", "token", "apikey", "secretkey", "privatekey", "clientsecret"];
/// Shorter values occur inside other text by chance.
const SHORTEST_INSIDE_TEXT: usize = 6;

/// The texts in what Helm rendered.
#[derive(Default)]
struct Rendered {
    secret: Vec<String>,
    public: Vec<String>,
}

/// A value is secret if its key says so, or if the chart puts it into a Secret and nowhere else.
/// `None` if the release's manifests cannot be read, so that nobody can tell.
pub fn secret_paths(release: &Value) -> Option<Vec<Path>> {
    let mut rendered = Rendered::default();
    for source in [release].into_iter().chain(release.items("hooks")) {
        let file = SourceFile::new("the release", source.text("manifest").unwrap_or_default(), true);
        groundplan_yaml::parse(&file)
            .ok()?
            .documents
            .iter()
            .for_each(|document| rendered.add(&document.value));
    }
    let Some(values) = release.get("config") else { return Some(Vec::new()) };
    let mut paths = values.paths_where(&|part| leaf_text(part).is_some());
    paths.retain(|path| {
        let text = values.at(path).and_then(leaf_text).unwrap_or_default();
        has_telling_key(path) || (holds(&rendered.secret, &text) && !rendered.public.contains(&text))
    });
    Some(paths)
}

fn leaf_text(value: &Value) -> Option<String> {
    scalar_text(value).filter(|text| value.as_bool().is_none() && !text.is_empty())
}

fn has_telling_key(path: &Path) -> bool {
    let Some(Step::Key(key)) = path.0.last() else { return false };
    let key = key.to_lowercase().replace(['_', '-'], "");
    TELLING_ENDINGS.iter().any(|ending| key.ends_with(ending))
}

fn holds(texts: &[String], value: &str) -> bool {
    let value = value.trim();
    // Nested YAML or JSON indents or escapes a value of several lines.
    let longest_line = value.lines().max_by_key(|line| line.len()).unwrap_or_default().trim();
    texts.iter().any(|it| {
        it.trim() == value || (longest_line.len() >= SHORTEST_INSIDE_TEXT && it.contains(longest_line))
    })
}

impl Rendered {
    fn add(&mut self, part: &Value) {
        if !is_secret(part) {
            self.public.extend(scalar_text(part));
            return part.children().for_each(|(_, child)| self.add(child));
        }
        for field in ["data", "stringData"] {
            for text in
                part.get(field).into_iter().flat_map(Value::children).filter_map(|it| scalar_text(it.1))
            {
                let decoded =
                    STANDARD.decode(text.replace(['\r', '\n'], "")).ok().filter(|_| field == "data");
                self.secret.extend(decoded.map(|bytes| String::from_utf8_lossy(&bytes).into_owned()));
                self.secret.push(text);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::tree::yaml;

    #[test]
    fn a_value_is_secret_by_its_key_or_by_where_it_ends_up() {
        let release = yaml(
            "config: {pin: 4417, dsn: hunter2-long, host: db.example, admin_token: x, noToken: true, colour: red}
manifest: |
  {apiVersion: v1, kind: Secret, data: {pin: NDQxNw==}, stringData: {url: 'pg://hunter2-long@db.example'}}
  ---
  {apiVersion: v1, kind: ConfigMap, data: {host: db.example, colour: red}}",
        );
        let paths: Vec<String> = secret_paths(&release).unwrap().iter().map(Path::to_string).collect();
        assert_eq!(paths, ["admin_token", "dsn", "pin"]);
    }
}
