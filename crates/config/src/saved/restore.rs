//! Loads a saved configuration, with its cuts filled from the files on disk.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use groundplan_core::{Code, Diagnostic, Digest, Location, Result, SourceFile};
use groundplan_lang::Expr;

use super::format::{Cut, Digester, PLACEHOLDER, SavedFile, SavedSources, digest_at};
use super::places::places;
use crate::config::Config;
use crate::gaps::Gaps;
use crate::load::{self, Load};
use crate::settings::Settings;
use crate::source::{self, Disk, Package, Receipt, Repository, Sources};

impl SavedSources {
    /// Loads the saved text, with each cut filled from the files on disk.
    ///
    /// A secret that is missing or has changed does not fail the load. Evaluating it fails.
    pub fn load(&self, load: &Load, digest: Digester) -> Result<Config> {
        self.build(load, digest, Gaps::default())
    }

    /// Like [`SavedSources::load`], for an apply that may be long past.
    ///
    /// A secret that has changed takes today's value. Whatever cannot be evaluated is unknown.
    pub fn load_as_revision(&self, load: &Load, digest: Digester) -> Result<Config> {
        self.build(load, digest, Gaps::tolerated())
    }

    fn build(&self, load: &Load, digest: Digester, mut gaps: Gaps) -> Result<Config> {
        let directories = self.directories.keys();
        let restored = self.restore(directories, &load.disk(), Some(digest), &mut gaps);
        load::build(&restored, load, &self.variables, gaps)
    }

    /// Puts every fetched module on disk as it was for the plan, for programs that read its files.
    pub fn fetch_modules(&self, load: &Load) -> Result<()> {
        self.fetch_where(&load.disk(), |_| true)
    }

    /// Fetches the packages whose folders `is_needed` accepts.
    fn fetch_where(&self, disk: &Disk, is_needed: impl Fn(&str) -> bool) -> Result<()> {
        for repository in &self.repositories {
            if is_needed(&source::checkout_of(repository)) {
                disk.cache.check_out(repository)?;
            }
        }
        for (key, receipt) in &self.packages {
            if is_needed(&format!("{}/", source::folder_of(key))) {
                disk.cache.restore(key, receipt)?;
            }
        }
        Ok(())
    }

    /// The saved settings, with the credentials that are on disk.
    ///
    /// It takes no digester, since the key for digests is in the state that these settings open.
    pub fn settings(&self, load: &Load) -> Result<Settings> {
        let root = self.directories.keys().filter(|each| *each == source::ROOT);
        let mut gaps = Gaps::default();
        let restored = self.restore(root, &load.disk(), None, &mut gaps);
        let (settings, credentials) = load::read_settings(&restored, load, &self.variables)?;
        for expr in &credentials {
            gaps.check(expr)?;
        }
        Ok(settings)
    }

    fn restore<'a>(
        &self,
        directories: impl Iterator<Item = &'a String>,
        disk: &Disk,
        digest: Option<Digester>,
        gaps: &mut Gaps,
    ) -> Restored<'_> {
        let mut restored = HashMap::new();
        for directory in directories {
            let saved = &self.directories[directory];
            let has_cuts = saved.iter().any(|file| !file.cuts.is_empty());
            let mut current = CurrentExpressions {
                by_place: HashMap::new(),
                digest,
                by_digest: HashMap::new(),
            };
            // A file that cannot be read fills no cut, which leaves gaps.
            if has_cuts && let Ok(files) = self.read_current(directory, disk) {
                for place in files.iter().flatten().flat_map(places) {
                    current.by_place.insert(place.name, place.expr);
                }
            }
            let mut files = Vec::new();
            for file in saved {
                files.push(fill(file, &mut current, gaps));
            }
            restored.insert(directory.clone(), files);
        }
        Restored {
            files: restored,
            receipts: &self.packages,
        }
    }

    fn read_current(&self, directory: &str, disk: &Disk) -> Result<Vec<Result<Arc<SourceFile>>>> {
        self.fetch_where(disk, |folder| directory.starts_with(folder))?;
        disk.read(directory)
    }
}

/// The whole text of a file. Each cut that cannot be filled is added to `gaps`.
fn fill(saved: &SavedFile, current: &mut CurrentExpressions, gaps: &mut Gaps) -> Arc<SourceFile> {
    let mut text = String::new();
    let mut missing = Vec::new();
    for (before, cut) in &saved.cuts {
        text.push_str(before);
        let found = current.find(cut);
        let rotated = || current.successor_of(cut).filter(|_| gaps.are_tolerated());
        if let Some(secret) = found.or_else(rotated) {
            text.push_str(&secret);
        } else {
            missing.push((text.len(), cut));
            text.push_str(PLACEHOLDER);
        }
    }
    let file = SourceFile::new(saved.name.as_str(), text + &saved.text, false);
    for (offset, cut) in missing {
        let error = changed_secret(cut, &file.name, gaps.are_tolerated());
        gaps.add(&file, offset, error);
    }
    file
}

fn changed_secret(cut: &Cut, file: &Arc<str>, is_in_revision: bool) -> Diagnostic {
    if is_in_revision {
        let detail = format!(
            "The state holds no secret, so the value of {} is taken from today's {file}, and \
             that lacks it. Put it there.",
            cut.place
        );
        return Diagnostic::error(Code::SecretUnavailable, "A secret is missing", detail);
    }
    let detail = format!(
        "A saved plan holds no secret, so the value of {} is read again from the configuration, \
         and there it is missing or not what it was. Restore it, or make a new plan.",
        cut.place
    );
    let location = Location {
        file: file.clone(),
        line: cut.line,
        column: 1,
    };
    Diagnostic::error(Code::StalePlan, "Secret changed since the plan", detail).near(location)
}

/// The expressions that one directory has on disk.
struct CurrentExpressions<'a> {
    /// Where override files set the same argument, this has the last.
    by_place: HashMap<String, Expr>,
    digest: Option<Digester<'a>>,
    /// For each place that has been searched, every expression inside it.
    by_digest: HashMap<String, HashMap<Digest, Expr>>,
}

impl CurrentExpressions<'_> {
    /// The literal that is now where the secret of `cut` was.
    fn successor_of(&self, cut: &Cut) -> Option<String> {
        let whole = self.by_place.get(&cut.place).filter(|_| cut.is_whole)?;
        let is_literal = whole.references().is_empty() && whole.calls().is_empty();
        is_literal.then(|| credential_text(whole, &cut.place))
    }

    /// The text that fills `cut`.
    fn find(&mut self, cut: &Cut) -> Option<String> {
        let whole = self.by_place.get(&cut.place)?;
        let Some(wanted) = cut.digest else {
            return Some(credential_text(whole, &cut.place));
        };
        let digest = self.digest?;
        let inside = self.by_digest.entry(cut.place.clone()).or_insert_with(|| {
            let mut found = HashMap::new();
            let mut pending = vec![whole.clone()];
            while let Some(expr) = pending.pop() {
                pending.extend(expr.operands().into_iter().map(|operand| operand.expr));
                found.insert(digest_at(&cut.place, expr.span().text(), digest), expr);
            }
            found
        });
        Some(inside.get(&wanted)?.span().text().to_owned())
    }
}

fn credential_text(expr: &Expr, place: &str) -> String {
    let span = expr.span();
    let text = span.text();
    // A heredoc must end its line, but the saved file may go on after the cut.
    let is_heredoc = text.contains("<<") && text.contains('\n') && !place.starts_with("JSON");
    if is_heredoc {
        format!("({text}\n)")
    } else {
        text.to_owned()
    }
}

/// The modules of a saved plan.
struct Restored<'a> {
    /// The filled files, by directory.
    files: HashMap<String, Vec<Arc<SourceFile>>>,
    receipts: &'a BTreeMap<String, Receipt>,
}

impl Sources for Restored<'_> {
    fn read(&self, directory: &str) -> Result<Vec<Result<Arc<SourceFile>>>> {
        let Some(files) = self.files.get(directory) else {
            let detail = format!("It lacks the module in {directory:?}.");
            return Err(Diagnostic::error(Code::DamagedPlan, "Damaged plan", detail).into());
        };
        Ok(files.iter().cloned().map(Ok).collect())
    }

    fn check_out(&self, _repository: &Repository) -> Result<()> {
        Ok(())
    }

    fn provide(&self, key: &str, package: &Package) -> Result<Receipt> {
        let receipt = self.receipts.get(key).filter(|it| it.package == *package);
        receipt.cloned().ok_or_else(|| {
            let detail = format!("It was not made with {package}. Make a new plan.");
            Diagnostic::error(Code::StalePlan, "Cannot apply this plan", detail).into()
        })
    }

    fn subdirectories(&self, directory: &str) -> Vec<String> {
        let prefix = format!("{directory}/");
        let inside = self.files.keys().filter_map(|it| it.strip_prefix(&prefix));
        let names: BTreeSet<&str> = inside.filter_map(|it| it.split('/').next()).collect();
        names.into_iter().map(str::to_owned).collect()
    }
}
