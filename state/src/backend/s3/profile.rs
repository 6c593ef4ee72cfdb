//! Reads a profile from AWS's config and credentials files.

use std::collections::BTreeMap;

use groundplan_core::Result;
use groundplan_io::text::without_bom;

use super::settings::S3Settings;
use crate::backend::arguments::invalid;
use crate::disk::absent_as_none;

/// The chosen profile's entries, from all the files.
pub(super) struct Profile {
    pub name: String,
    entries: BTreeMap<String, String>,
}

impl Profile {
    /// A profile that is named must exist. The default one may be empty.
    pub fn load(settings: &S3Settings) -> Result<Self> {
        let named = settings.get("profile", &["AWS_PROFILE", "AWS_DEFAULT_PROFILE"]);
        Self::named(named, settings)
    }

    pub fn named(named: Option<&str>, settings: &S3Settings) -> Result<Self> {
        let name = named.unwrap_or("default");
        let files = files(settings);
        let mut entries = BTreeMap::new();
        for path in &files {
            let bytes = absent_as_none(std::fs::read(settings.workspace.path_with_home(path)))
                .map_err(|error| invalid(format!("{path} cannot be read: {error}.")))?
                .unwrap_or_default();
            entries.extend(section(&String::from_utf8_lossy(&bytes), name));
        }
        if named.is_some() && entries.is_empty() {
            let searched = files.join(" or ");
            return Err(invalid(format!("There is no AWS profile {name:?} in {searched}.")).into());
        }
        Ok(Self {
            name: name.to_owned(),
            entries,
        })
    }

    /// An entry, unless it is absent or empty.
    pub fn get(&self, key: &str) -> Option<&str> {
        let value = self.entries.get(key)?;
        (!value.is_empty()).then_some(value)
    }
}

/// The config files, and then the credentials files, whose entries win.
fn files<'a>(settings: &'a S3Settings) -> Vec<&'a str> {
    let mut configs = settings.arguments.texts("shared_config_files");
    if configs.is_empty() {
        let named = settings.variable("AWS_CONFIG_FILE");
        configs.push(named.unwrap_or("~/.aws/config"));
    }
    let mut credentials = settings.arguments.texts("shared_credentials_files");
    if credentials.is_empty() {
        let named = settings.get("shared_credentials_file", &["AWS_SHARED_CREDENTIALS_FILE"]);
        credentials.push(named.unwrap_or("~/.aws/credentials"));
    }
    [configs, credentials].concat()
}

/// The entries under `[NAME]` or `[profile NAME]`.
///
/// An entry with no value, such as `s3 =`, has the indented lines below it as its own settings.
/// Those are skipped.
fn section(text: &str, name: &str) -> Vec<(String, String)> {
    let mut entries = Vec::new();
    let mut is_inside = false;
    let mut is_nested = false;
    for line in without_bom(text).lines() {
        let trimmed = line.trim();
        if let Some(header) = section_name(trimmed) {
            is_inside = header == name;
            is_nested = false;
            continue;
        }
        let is_comment = trimmed.starts_with(['#', ';']);
        let is_indented = line.starts_with([' ', '\t']);
        if !is_inside || is_comment || (is_nested && is_indented) {
            continue;
        }
        if let Some((key, value)) = trimmed.split_once('=') {
            let value = without_comment(value).trim();
            is_nested = value.is_empty();
            let key = key.trim().to_lowercase();
            // The quotes in a command are the shell's.
            let value = if key == "credential_process" {
                value
            } else {
                value.trim_matches('"')
            };
            entries.push((key, value.to_owned()));
        }
    }
    entries
}

/// The profile that a line starts, if it is a section's header.
fn section_name(line: &str) -> Option<&str> {
    let (header, _) = line.strip_prefix('[')?.split_once(']')?;
    let header = header.trim();
    let name = header.strip_prefix("profile ").unwrap_or(header);
    Some(name.trim().trim_matches('"'))
}

fn without_comment(value: &str) -> &str {
    let marks = [" #", " ;", "\t#", "\t;"];
    let start = marks.iter().filter_map(|mark| value.find(mark)).min();
    &value[..start.unwrap_or(value.len())]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_profile_reads_the_same_however_it_was_saved() {
        let clean = "[default]\nregion = a\n[profile ops]\ns3 =\n  region = nested\n\
                     region = b\n[x]\nregion = c\n";
        let untidy = "\u{feff}[ profile  ops ] # ours\r\n; region = old\r\n\
                      s3=\r\n\tregion=nested\r\nREGION\t=\tb ; why";
        for text in [clean, untidy] {
            assert_eq!(
                section(text, "ops"),
                [("s3".into(), String::new()), ("region".into(), "b".into())]
            );
        }
    }
}
