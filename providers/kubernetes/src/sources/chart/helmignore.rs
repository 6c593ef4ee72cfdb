//! The files that a chart's `.helmignore` leaves out, by Helm's rules, which are not Git's.

use globset::{GlobBuilder, GlobMatcher};

use super::package::as_written;

/// Helm adds this to every chart's rules.
const HIDDEN_TEMPLATES: &str = "templates/.?*";

pub struct Ignored(Vec<Rule>);

struct Rule {
    pattern: GlobMatcher,
    is_negated: bool,
    is_for_folders: bool,
    /// A pattern with a slash is for the whole path, and any other for the last name in it.
    is_for_paths: bool,
}

impl Ignored {
    pub fn parse(text: &str) -> Self {
        let text = as_written(text);
        let lines = text.lines().map(str::trim).chain([HIDDEN_TEMPLATES]);
        let lines = lines.filter(|line| !line.is_empty() && !line.starts_with('#'));
        Self(lines.filter_map(Rule::parse).collect())
    }

    pub fn has(&self, path: &str, is_folder: bool) -> bool {
        self.0.iter().any(|rule| {
            let name = path.rsplit('/').next().filter(|_| !rule.is_for_paths);
            let matches =
                (is_folder || !rule.is_for_folders) && rule.pattern.is_match(name.unwrap_or(path));
            matches != rule.is_negated
        })
    }
}

impl Rule {
    fn parse(line: &str) -> Option<Self> {
        let pattern = line.trim_start_matches('!').trim_end_matches('/');
        let glob = GlobBuilder::new(pattern.trim_start_matches('/'))
            .literal_separator(true)
            .build();
        Some(Self {
            pattern: glob.ok()?.compile_matcher(),
            is_negated: line.starts_with('!'),
            is_for_folders: line.ends_with('/'),
            is_for_paths: pattern.contains('/'),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn patterns_are_for_names_paths_or_folders() {
        let ignored = Ignored::parse("\u{feff}*.bak\r\n# note\r\n/top\r\nci/\r\ndocs/*.md");
        let files = [
            "a/b.bak",
            "top",
            "a/top",
            "ci",
            "docs/a.md",
            "docs/a/b.md",
            "templates/.swp",
        ];
        let expected = [true, true, false, false, true, false, true];
        assert_eq!(files.map(|path| ignored.has(path, false)), expected);
        assert!(ignored.has("a/ci", true));
    }
}
