//! Finds the values of a release that must reach no file.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use groundplan_core::{Path, SourceFile, Step, Value};

use crate::object::fields::scalar_text;
use crate::object::secrets::is_secret;
use crate::tree::Tree;

/// How the keys of secrets end, in lower case.
const SECRET_ENDINGS: [&str; 8] = [
    "password",
    "passphrase",
    "token",
    "accesskey",
    "apikey",
    "secretkey",
    "privatekey",
    "clientsecret",
];
/// Words that end the key of a secret, but also that of a Secret's name or of a setting.
const AMBIGUOUS_WORDS: [&str; 8] = [
    "credentials",
    "pass",
    "passwd",
    "passwords",
    "pw",
    "pwd",
    "secret",
    "tokens",
];
/// Shorter values occur inside other text by chance.
const SHORTEST_INSIDE_TEXT: usize = 6;

/// The scalar values in what Helm rendered, by whether they are in a Secret.
#[derive(Default)]
struct RenderedTexts {
    secret: Vec<String>,
    public: Vec<String>,
}

/// The paths of the release's secret values, or `None` if its manifests cannot be read.
///
/// A value is secret if its key clearly says so. It is also secret if its key may say so or a
/// Secret holds it, unless some other object shows it in clear.
pub fn secret_paths(release: &Value) -> Option<Vec<Path>> {
    let mut rendered = RenderedTexts::default();
    for source in [release].into_iter().chain(release.items("hooks")) {
        let file = SourceFile::new(
            "the release",
            source.text("manifest").unwrap_or_default(),
            true,
        );
        for document in groundplan_yaml::parse(&file).ok()?.documents {
            rendered.add(&document.value);
        }
    }
    let Some(values) = release.get("config") else {
        return Some(Vec::new());
    };
    let mut paths = values.paths_where(&|part| leaf_text(part).is_some());
    paths.retain(|path| {
        let text = values.at(path).and_then(leaf_text).unwrap_or_default();
        let key = path.0.iter().rev().find_map(|step| match step {
            Step::Key(key) => Some(&**key),
            Step::Index(_) => None,
        });
        let is_suspect = key.is_some_and(may_name_a_secret) || holds(&rendered.secret, &text);
        key.is_some_and(names_a_secret)
            || is_secret_variable(values, path)
            || (is_suspect && !rendered.public.contains(&text))
    });
    Some(paths)
}

/// Whether the value at `path` is that of an environment variable whose name says that it is
/// secret, or is a URL with a password. A variable is a `name` and a `value`, a key, or `NAME=…`.
pub fn is_secret_variable(values: &Value, path: &Path) -> bool {
    let (Some(text), Some((last, outer))) =
        (values.at(path).and_then(leaf_text), path.0.split_last())
    else {
        return false;
    };
    let (name, text) = match last {
        Step::Key(key) if &**key == "value" => {
            let item = values.at(&Path(outer.to_vec()));
            (
                item.and_then(|it| it.text("name")).unwrap_or_default(),
                &*text,
            )
        }
        Step::Key(key) => (&**key, &*text),
        Step::Index(_) => text.split_once('=').unwrap_or(("", &text)),
    };
    let is_variable = !name.contains(char::is_lowercase);
    let says_so = names_a_secret(name)
        || (is_variable && (may_name_a_secret(name) || name.ends_with("_KEY")));
    // These name a file, another variable or a setting.
    let is_path = text.starts_with('/') && text.contains('.') && !text.contains(char::is_uppercase);
    let is_reference = text.starts_with("$(") && text.ends_with(')');
    let is_indirect = is_path || is_reference || matches!(text, "" | "true" | "false");
    let has_password = reqwest::Url::parse(text)
        .is_ok_and(|url| url.password().is_some_and(|it| !it.starts_with("$(")));
    (says_so && !is_indirect) || has_password
}

/// The values that can go into a file, and the rest. A list is replaced and not merged, so one with
/// a secret goes with the rest as a whole.
pub fn split(values: &Value, secrets: &[Path]) -> (Value, Value) {
    let mut public = values.clone();
    let mut rest = Value::NULL;
    for secret in secrets {
        let keys = secret.0.iter().map_while(|step| match step {
            Step::Key(key) => Some(&**key),
            Step::Index(_) => None,
        });
        let keys: Vec<&str> = keys.collect();
        if let Some(value) = take(&mut public, &keys) {
            rest.put(&keys, value);
        }
    }
    (public, rest)
}

/// Removes a field, and each object that this leaves empty.
fn take(values: &mut Value, keys: &[&str]) -> Option<Value> {
    let (first, inner) = keys.split_first()?;
    let fields = values.fields_mut()?;
    if inner.is_empty() {
        return fields.remove(first);
    }
    let child = fields.get_mut(first)?;
    let taken = take(child, inner);
    if child.children().next().is_none() {
        fields.remove(first);
    }
    taken
}

fn leaf_text(value: &Value) -> Option<String> {
    scalar_text(value).filter(|text| value.as_bool().is_none() && !text.is_empty())
}

fn may_name_a_secret(key: &str) -> bool {
    let after = |marks: &dyn Fn(char) -> bool| key.rfind(marks).map_or(key, |start| &key[start..]);
    let last_words = [
        after(&|letter| "_-.".contains(letter)).trim_start_matches(['_', '-', '.']),
        after(&char::is_uppercase),
    ];
    !key.starts_with("existing")
        && last_words
            .iter()
            .any(|word| AMBIGUOUS_WORDS.contains(&&*word.to_lowercase()))
}

fn names_a_secret(key: &str) -> bool {
    let key = key.to_lowercase().replace(['_', '-'], "");
    SECRET_ENDINGS.iter().any(|ending| key.ends_with(ending))
}

fn holds(texts: &[String], value: &str) -> bool {
    let value = value.trim();
    // Nested YAML or JSON indents or escapes a value of several lines.
    let longest_line = value
        .lines()
        .max_by_key(|line| line.len())
        .unwrap_or_default()
        .trim();
    texts.iter().any(|text| {
        text.trim() == value
            || (longest_line.len() >= SHORTEST_INSIDE_TEXT && text.contains(longest_line))
    })
}

impl RenderedTexts {
    fn add(&mut self, part: &Value) {
        if !is_secret(part) {
            if let Some(text) = scalar_text(part) {
                self.public.push(text);
            }
            for (_, child) in part.children() {
                self.add(child);
            }
            return;
        }
        for field in ["data", "stringData"] {
            let values = part.get(field).into_iter().flat_map(Value::children);
            for text in values.filter_map(|(_, value)| scalar_text(value)) {
                if field == "data"
                    && let Ok(bytes) = STANDARD.decode(text.replace(['\r', '\n'], ""))
                {
                    self.secret
                        .push(String::from_utf8_lossy(&bytes).into_owned());
                }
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
        let paths: Vec<String> = secret_paths(&release)
            .unwrap()
            .iter()
            .map(Path::to_string)
            .collect();
        assert_eq!(paths, ["admin_token", "dsn", "pin"]);
    }

    #[test]
    fn a_value_that_is_hashed_or_unused_is_secret_unless_it_names_something() {
        let release = yaml(
            "config: {DB_PASS: a, adminPw: b, secretAccessKey: c, passwords: [d], bypass: e, existingSecret: f, tlsSecret: g}
manifest: '{apiVersion: v1, kind: Pod, secretName: g}'",
        );
        let paths: Vec<String> = secret_paths(&release)
            .unwrap()
            .iter()
            .map(Path::to_string)
            .collect();
        assert_eq!(
            paths,
            ["DB_PASS", "adminPw", "passwords[0]", "secretAccessKey"]
        );
    }
}
