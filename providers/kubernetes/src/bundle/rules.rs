//! The blocks that say something about some of a bundle's objects.

use globset::{Glob, GlobMatcher};
use groundplan_sdk::{Diagnostic, Diagnostics, Path, Value};

use crate::diff::fields::FieldPath;
use crate::manifest::reference::Reference;
use crate::tree::Tree;

const BLOCKS: [&str; 4] = ["ignore", "keep", "guard", "allow_replace"];
const CRITERIA: [&str; 4] = ["kind", "group", "namespace", "name"];

pub struct Rule {
    pub block: &'static str,
    pub fields: Vec<Value>,
    place: Path,
    criteria: Vec<(&'static str, GlobMatcher)>,
    has_matched: bool,
}

pub fn read(config: &Value, report: &mut Diagnostics) -> Vec<Rule> {
    let mut rules = Vec::new();
    for block in BLOCKS {
        for (index, body) in config.items(block).iter().enumerate() {
            let place = Path::keys([block]).join(index);
            let fields = body.items("fields").to_vec();
            report.extend(check_field_paths(&fields, &place.join("fields")));
            let criteria =
                read_target(body.get("target")).map_err(|error| error.in_argument(place.join("target")));
            let criteria = report.absorb(criteria).unwrap_or_default();
            rules.push(Rule { block, fields, place, criteria, has_matched: false });
        }
    }
    rules
}

pub fn check_field_paths(paths: &[Value], argument: &Path) -> Diagnostics {
    let problems = paths.iter().filter_map(|path| path.as_str()?.parse::<FieldPath>().err());
    problems
        .map(|detail| Diagnostic::error("Invalid field path", detail).in_argument(argument.clone()))
        .collect()
}

fn read_target(target: Option<&Value>) -> Result<Vec<(&'static str, GlobMatcher)>, Diagnostic> {
    let invalid = |detail: String| Diagnostic::error("Invalid target", detail);
    let Some(target) = target.filter(|target| !target.is_null() && !target.is_unknown()) else {
        return Ok(Vec::new());
    };
    let example = r#"A target is an object such as { kind = "Deployment", name = "web" }."#;
    let given = target.as_fields().ok_or_else(|| invalid(example.to_owned()))?;
    let given = given.iter().filter(|(_, value)| !value.is_null() && !value.is_unknown());
    let criteria = given.map(|(key, value)| {
        let criterion = CRITERIA.into_iter().find(|each| *each == &**key).ok_or_else(|| {
            invalid(format!("A target has kind, group, namespace and name, but no {key:?}."))
                .suggesting(key, CRITERIA)
        })?;
        let glob = value.as_str().and_then(|pattern| Glob::new(pattern).ok());
        let glob = glob.ok_or_else(|| {
            invalid(format!("A target's {key} is a string, in which * stands for any text."))
        })?;
        Ok((criterion, glob.compile_matcher()))
    });
    criteria.collect()
}

impl Rule {
    pub fn applies_to(&mut self, reference: &Reference) -> bool {
        let applies = self.criteria.iter().all(|(criterion, glob)| {
            glob.is_match(match *criterion {
                "kind" => &reference.kind.name,
                "group" => &reference.kind.group,
                "name" => &reference.name,
                _ => reference.namespace.as_deref().unwrap_or_default(),
            })
        });
        self.has_matched |= applies;
        applies
    }

    pub fn warning_if_unused(&self) -> Option<Diagnostic> {
        let detail = format!(
            "No object in the bundle's files matches this {} block, so it has no effect.",
            self.block
        );
        (!self.has_matched).then(|| {
            Diagnostic::warning("Target matches nothing", detail).in_argument(self.place.join("target"))
        })
    }
}
