//! The blocks that say something about some of a bundle's objects.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use globset::{Glob, GlobMatcher};
use groundplan_core::{Code, Diagnostic, Diagnostics, Fields, Path, Value};
use groundplan_sdk::Desired;

use crate::health::restarts;
use crate::object::reference::Reference;
use crate::resources::settings::{check_field_paths, check_wait};
use crate::tree::Tree;

const BLOCKS: [&str; 6] = [
    "ignore",
    "keep",
    "guard",
    "allow_replace",
    "wait_for",
    restarts::BLOCK,
];
const CRITERIA: [&str; 4] = ["kind", "group", "namespace", "name"];

/// One block with a `target`, other than an override.
pub struct Rule {
    block: &'static str,
    /// The block's arguments but for its target.
    settings: Value,
    place: Path,
    matcher: Matcher,
    has_matched: AtomicBool,
}

/// A block's `target`.
#[derive(Default)]
pub struct Matcher(Vec<(&'static str, GlobMatcher)>);

/// Reads all of a bundle's rules. Their faults go to `report`.
pub fn read(config: &Value, report: &mut Diagnostics) -> Vec<Rule> {
    let mut rules = Vec::new();
    for block in BLOCKS {
        for (index, body) in config.items(block).iter().enumerate() {
            let place = Path::keys([block]).join(index);
            report.extend(match block {
                "wait_for" => check_wait(body, &place),
                _ => check_field_paths(body.items("fields"), &place.join("fields")),
            });
            let matcher = report
                .absorb(Matcher::read(body, &place))
                .unwrap_or_default();
            let mut settings = body.clone();
            settings.take("", "target");
            rules.push(Rule {
                block,
                settings,
                place,
                matcher,
                has_matched: AtomicBool::new(false),
            });
        }
    }
    rules
}

/// Gives an object what the rules say about it.
pub fn follow(rules: &[Rule], reference: &Reference, desired: &mut Desired, spec: &mut Fields) {
    for rule in rules.iter().filter(|rule| rule.matcher.matches(reference)) {
        rule.has_matched.store(true, Relaxed);
        match rule.block {
            "keep" => desired.keep = true,
            "guard" => desired.guard = true,
            "ignore" => {
                let earlier = spec.get("ignore").map_or(&[][..], |paths| paths.items(""));
                spec.insert(
                    "ignore",
                    Value::tuple([earlier, rule.settings.items("fields")].concat()),
                );
            }
            "wait_for" => spec.insert("wait", rule.settings.clone()),
            // `allow_replace` and `restart_on_change` become flags of the same name.
            flag => spec.insert(flag, true.into()),
        }
    }
}

fn read_target(target: Option<&Value>) -> Result<Vec<(&'static str, GlobMatcher)>, Diagnostic> {
    let invalid =
        |detail: String| Diagnostic::error(Code::InvalidArgument, "Invalid target", detail);
    let Some(target) = target.filter(|target| !target.is_null() && !target.is_unknown()) else {
        return Ok(Vec::new());
    };
    let example = r#"A target is an object such as { kind = "Deployment", name = "web" }."#;
    let given = target
        .as_fields()
        .ok_or_else(|| invalid(example.to_owned()))?;
    let given = given
        .iter()
        .filter(|(_, value)| !value.is_null() && !value.is_unknown());
    let criteria = given.map(|(key, value)| {
        let criterion = CRITERIA
            .into_iter()
            .find(|each| *each == &**key)
            .ok_or_else(|| {
                invalid(format!(
                    "A target has kind, group, namespace and name, but no {key:?}."
                ))
                .suggesting(key, CRITERIA)
            })?;
        let glob = value.as_str().and_then(|pattern| Glob::new(pattern).ok());
        let glob = glob.ok_or_else(|| {
            invalid(format!(
                "A target's {key} is a string, in which * stands for any text."
            ))
        })?;
        Ok((criterion, glob.compile_matcher()))
    });
    criteria.collect()
}

impl Matcher {
    /// Reads the `target` of the block at `place`.
    pub fn read(block: &Value, place: &Path) -> Result<Self, Diagnostic> {
        read_target(block.get("target"))
            .map(Self)
            .map_err(|error| error.in_argument(place.join("target")))
    }

    /// Whether the object meets every criterion.
    pub fn matches(&self, reference: &Reference) -> bool {
        self.0.iter().all(|(criterion, glob)| {
            glob.is_match(match *criterion {
                "kind" => &reference.kind.name,
                "group" => &reference.kind.group,
                "name" => &reference.name,
                _ => reference.namespace.as_deref().unwrap_or_default(),
            })
        })
    }
}

impl Rule {
    /// The warning for a rule that has matched no object.
    pub fn warning_if_unused(&self) -> Option<Diagnostic> {
        if self.has_matched.load(Relaxed) {
            return None;
        }
        let detail = format!(
            "No object in the bundle matches this {} block, so it has no effect.",
            self.block
        );
        let warning = Diagnostic::warning(Code::NothingMatches, "Target matches nothing", detail);
        Some(warning.in_argument(self.place.join("target")))
    }
}
