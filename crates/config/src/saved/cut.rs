//! Cuts the secrets out of a configuration's files.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};
use std::ops::Range;
use std::sync::Arc;

use groundplan_core::SourceFile;

use super::format::{Cut, Digester, PLACEHOLDER, SavedFile, SavedSources, digest_at};
use super::places::{Place, places};
use crate::config::Config;
use crate::secrets::{SecretUse, Secrets};

/// Why text is left out. Where two reasons apply to the same text, the earlier one counts.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Reason {
    /// An override file replaced it. It is never evaluated, so it is dropped for good.
    Overridden,
    /// It must be the same at apply.
    Secret,
    /// It may have changed by the time of the apply.
    Credential,
}

/// A part of a file to leave out.
struct Omission {
    range: Range<usize>,
    reason: Reason,
}

impl Config {
    /// The text of the configuration without `secrets`, for a saved plan.
    pub fn save(&self, secrets: &Secrets, digest: Digester) -> SavedSources {
        let literals = secrets
            .literals
            .iter()
            .map(|(span, used_as)| match used_as {
                SecretUse::Credential => (span, Reason::Credential),
                SecretUse::Value => (span, Reason::Secret),
            });
        let overridden = self
            .overridden
            .iter()
            .map(|span| (span, Reason::Overridden));
        let mut by_file: HashMap<&str, Vec<Omission>> = HashMap::new();
        for (span, reason) in literals.chain(overridden) {
            let range = span.range.clone();
            let omissions = by_file.entry(&span.file.name).or_default();
            omissions.push(Omission { range, reason });
        }

        let mut directories = BTreeMap::new();
        for module in self.nodes.iter().map(|node| &node.module) {
            if directories.contains_key(&*module.directory) {
                continue;
            }
            let mut files = Vec::new();
            for file in &module.files {
                let omissions = by_file.remove(&*file.name).unwrap_or_default();
                files.push(cut_file(file, omissions, digest));
            }
            directories.insert(module.directory.to_string(), files);
        }
        let mut variables = self.early.variables.clone();
        variables.retain(|name, value| !value.has_secret() && !secrets.variables.contains(name));
        SavedSources {
            directories,
            packages: self.receipts.clone(),
            variables,
            repositories: self.repositories.clone(),
        }
    }
}

fn cut_file(file: &Arc<SourceFile>, mut omissions: Vec<Omission>, digest: Digester) -> SavedFile {
    let places = if omissions.is_empty() {
        Vec::new()
    } else {
        places(file)
    };
    // A credential has no digest to be found by, so the whole of its place is cut.
    for omission in &mut omissions {
        if omission.reason == Reason::Credential
            && let Some(place) = place_around(&places, &omission.range)
        {
            omission.range = place.expr.span().range;
        }
    }

    let mut cuts = Vec::new();
    let mut text = String::new();
    let mut copied = 0;
    for Omission { range, reason } in outermost(omissions) {
        text.push_str(&file.text[copied..range.start]);
        copied = range.end;
        let secret = &file.text[range.clone()];
        if reason == Reason::Overridden {
            text.push_str(&blank(secret, &file.name));
            continue;
        }
        let place = place_around(&places, &range);
        let is_whole = place.is_some_and(|it| it.expr.span().range == range);
        let place = place.map(|it| it.name.clone()).unwrap_or_default();
        let digest = (reason == Reason::Secret).then(|| digest_at(&place, secret, digest));
        let line = file.locate(range.start).line;
        let cut = Cut {
            place,
            line,
            digest,
            is_whole: is_whole && digest.is_some(),
        };
        cuts.push((std::mem::take(&mut text), cut));
    }
    text.push_str(&file.text[copied..]);
    SavedFile {
        name: file.name.to_string(),
        cuts,
        text,
    }
}

/// The innermost of `places` that holds all of `range`.
fn place_around<'a>(places: &'a [Place], range: &Range<usize>) -> Option<&'a Place> {
    let before = places.partition_point(|place| place.expr.span().range.start <= range.start);
    places[..before]
        .iter()
        .rfind(|place| place.expr.span().range.end >= range.end)
}

/// The omissions in order, without those inside another.
///
/// A credential with a secret inside it becomes a secret, so that a change to it is noticed.
fn outermost(mut omissions: Vec<Omission>) -> Vec<Omission> {
    omissions.sort_by_key(|each| (each.range.start, Reverse(each.range.end), each.reason));
    omissions.dedup_by(|inner, outer| {
        let is_inside = inner.range.start < outer.range.end;
        if is_inside && inner.reason == Reason::Secret && outer.reason == Reason::Credential {
            outer.reason = Reason::Secret;
        }
        is_inside
    });
    omissions
}

/// A null on as many lines as `text`, so that the lines after it keep their numbers.
fn blank(text: &str, file: &str) -> String {
    let lines = "\n".repeat(text.matches('\n').count());
    if file.ends_with(".json") {
        format!("{PLACEHOLDER}{lines}")
    } else {
        format!("({PLACEHOLDER}{lines})")
    }
}
