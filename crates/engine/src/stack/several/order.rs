//! Which stacks come before which, and how work on them runs side by side.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use futures::StreamExt;
use futures::stream::FuturesUnordered;
use groundplan_core::{Code, Diagnostic, Result};
use groundplan_state::without_dots;

use super::survey::Survey;
use super::{Member, invalid};

/// Each stack has connections and perhaps plugins of its own.
const STACKS_AT_ONCE: usize = 16;

/// Fills in what each member reads and follows. Returns warnings.
pub(super) fn link(found: &mut [(Member, Survey)]) -> Result<Vec<Diagnostic>> {
    let mut by_place: BTreeMap<String, String> = BTreeMap::new();
    let mut by_directory = BTreeMap::new();
    for (member, _) in found.iter() {
        if let Some(other) = by_place.insert(member.place.clone(), member.name.clone()) {
            let detail = format!(
                "{other} and {} would keep their state in the same place. Give each a key or a \
                 workspace of its own.",
                member.name
            );
            return Err(invalid("Two stacks have one state", detail));
        }
        let root = member.stack.workspace().root.to_path_buf();
        by_directory.insert((root, member.address.label.clone()), member.name.clone());
    }

    let mut warnings = Vec::new();
    for (member, survey) in found {
        let read = survey.states.iter().filter(|place| **place != member.place);
        member.reads = read
            .filter_map(|place| by_place.get(place))
            .cloned()
            .collect();
        member.reads.sort();
        let root: &Path = &member.stack.workspace().root;
        for written in &survey.follows {
            let key = match written.rsplit_once(':') {
                Some((directory, label)) => {
                    (without_dots(&root.join(directory)), Some(label.to_owned()))
                }
                None if written.contains(['/', '.']) => (without_dots(&root.join(written)), None),
                None => (root.to_owned(), Some(written.clone())),
            };
            let Some(name) = by_directory.get(&key) else {
                let detail = format!(
                    "{} follows {written:?}, which is no stack in or below this directory. Write \
                     a path such as \"../staging\", the name of a stack block beside it, or both, \
                     as in \"../app:staging\".",
                    member.name
                );
                return Err(invalid("No such stack", detail));
            };
            member.follows.push(name.clone());
        }
        for block in &survey.unknown_states {
            let detail = format!(
                "In {}, the configuration alone does not say which state {block} reads. So it \
                 gives the stacks no order, and sees only what has been applied.",
                member.name
            );
            warnings.push(Diagnostic::warning(
                Code::InvalidStack,
                "Unknown order",
                detail,
            ));
        }
    }
    Ok(warnings)
}

/// By name, as far as each comes after those that it reads and follows.
pub(super) fn sorted(mut found: Vec<(Member, Survey)>) -> Result<Vec<(Member, Survey)>> {
    let mut done = BTreeSet::new();
    let mut sorted = Vec::new();
    while !found.is_empty() {
        let is_ready =
            |(member, _): &(Member, Survey)| member.predecessors().all(|it| done.contains(it));
        let Some(position) = found.iter().position(is_ready) else {
            return Err(cycle(&found, &done).into());
        };
        let next = found.remove(position);
        done.insert(next.0.name.clone());
        sorted.push(next);
    }
    Ok(sorted)
}

fn cycle(stuck: &[(Member, Survey)], done: &BTreeSet<String>) -> Diagnostic {
    let mut path: Vec<&str> = Vec::new();
    let mut next = stuck.first();
    while let Some((member, _)) = next {
        if let Some(start) = path.iter().position(|it| *it == member.name) {
            path.drain(..start);
            path.push(&member.name);
            break;
        }
        path.push(&member.name);
        let awaited = member.predecessors().find(|it| !done.contains(*it));
        next = stuck.iter().find(|(other, _)| Some(&other.name) == awaited);
    }
    let detail = format!(
        "Each of these reads or follows the next, so none can be first: {}. Move what they share \
         to a stack of its own.",
        path.join(" → ")
    );
    Diagnostic::error(Code::Cycle, "Cycle among the stacks", detail)
}

impl Member {
    pub(super) fn predecessors(&self) -> impl Iterator<Item = &String> {
        self.reads.iter().chain(&self.follows)
    }
}

/// Starts the work for each position once that for all its `predecessors` has ended.
///
/// `start` sees the results so far.
pub(super) async fn side_by_side<T, Work: Future<Output = T>>(
    predecessors: &[Vec<usize>],
    mut start: impl FnMut(usize, &[Option<T>]) -> Work,
) -> Vec<T> {
    let mut results: Vec<Option<T>> = predecessors.iter().map(|_| None).collect();
    let mut waiting: Vec<usize> = (0..predecessors.len()).collect();
    let mut running = FuturesUnordered::new();
    loop {
        while running.len() < STACKS_AT_ONCE
            && let Some(at) = waiting.iter().position(|it| {
                predecessors[*it]
                    .iter()
                    .all(|before| results[*before].is_some())
            })
        {
            let position = waiting.remove(at);
            let work = Box::pin(start(position, &results));
            running.push(async move { (position, work.await) });
        }
        match running.next().await {
            Some((position, result)) => results[position] = Some(result),
            None => return results.into_iter().flatten().collect(),
        }
    }
}
