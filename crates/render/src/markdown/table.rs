//! A table that counts the changes by cluster, host or module.
//!
//! If there are many changes and all are in one such place, it counts them by kind.

use std::collections::BTreeMap;

use groundplan_model::{Action, Change};

use super::inert::{cell, folded};
use super::names::kind;
use super::page::{Page, within};
use crate::wording::{counted, monthly_cost, with_commas};

const VISIBLE_ROWS: usize = 10;

#[derive(Clone, Copy)]
struct Column {
    title: &'static str,
    counts: fn(&Change) -> bool,
    is_bold: bool,
}

impl Column {
    const fn new(title: &'static str, counts: fn(&Change) -> bool) -> Self {
        Self {
            title,
            counts,
            is_bold: false,
        }
    }

    const fn bold(self) -> Self {
        Self {
            is_bold: true,
            ..self
        }
    }

    fn count(&self, changes: &[&Change]) -> usize {
        changes.iter().filter(|each| (self.counts)(each)).count()
    }
}

const USUAL_COLUMNS: [Column; 4] = [
    Column::new("Add", |change| change.action == Action::Create),
    Column::new("Change", |change| change.action == Action::Update),
    Column::new("Replace", |change| change.action.is_replace()).bold(),
    Column::new("Destroy", |change| change.action == Action::Delete).bold(),
];
/// These are shown only if they count something.
const RARE_COLUMNS: [Column; 3] = [
    Column::new("Import", |change| change.importing.is_some()),
    Column::new("Move", |change| change.moved_from.is_some()),
    Column::new("Forget", |change| change.action == Action::Forget),
];

pub fn write(page: &mut Page, changes: &[&Change]) {
    let by_place = rows_by(changes, place_name);
    let (title, noun, rows) = if by_place.len() > 1 {
        ("Where", "place", by_place)
    } else if changes.len() > VISIBLE_ROWS {
        let by_kind = rows_by(changes, |change| cell(&kind(change)));
        ("Kind", "kind", by_kind)
    } else {
        return;
    };

    let mut columns = USUAL_COLUMNS.to_vec();
    columns.extend(RARE_COLUMNS.iter().filter(|it| it.count(changes) > 0));
    let is_priced = monthly_cost(changes).is_some();
    let mut titles: Vec<&str> = columns.iter().map(|column| column.title).collect();
    if is_priced {
        titles.push("Monthly");
    }

    let lines = rows
        .iter()
        .map(|(name, changes)| row(name, changes, &columns, is_priced));
    let lines = within(page.room / 4, lines);
    let mut table = format!("| {title} | {} |\n", titles.join(" | "));
    table += &format!("|:--|{}\n", "--:|".repeat(titles.len()));
    table += &lines.concat();
    let block = if lines.len() > VISIBLE_ROWS {
        let summary = format!("Changes in {}", counted(rows.len(), noun));
        folded(&summary, &table, false)
    } else {
        table + "\n"
    };

    let mut left_out = rows.len();
    if !lines.is_empty() && page.add(&block) {
        left_out -= lines.len();
    }
    if left_out > 0 {
        let rows = counted(left_out, "row");
        page.omissions.push(format!("{rows} of the table"));
    }
}

/// The changes by the name of their row. Rows that destroy something come first.
fn rows_by<'a>(
    changes: &[&'a Change],
    name: fn(&Change) -> String,
) -> Vec<(String, Vec<&'a Change>)> {
    let mut rows: BTreeMap<String, Vec<&Change>> = BTreeMap::new();
    for change in changes {
        rows.entry(name(change)).or_default().push(change);
    }
    let mut rows = Vec::from_iter(rows);
    rows.sort_by_key(|(_, changes)| !changes.iter().any(|change| change.action.deletes()));
    rows
}

/// Such as `` on cluster `prod` ``, for a plan whose changes are all there.
pub fn only_place(changes: &[&Change]) -> Option<String> {
    let first = changes.first()?;
    let name = &first.place.as_ref()?.name;
    for change in changes {
        if change.place.as_ref()?.name != *name {
            return None;
        }
    }
    Some(format!(" on {}", place_name(first)))
}

fn place_name(change: &Change) -> String {
    match &change.place {
        Some(place) if place.kind.chars().all(char::is_alphabetic) => {
            format!("{} {}", place.kind, cell(place.title()))
        }
        Some(place) => cell(place.title()),
        None if change.address.module.is_root() => "root module".to_owned(),
        None => cell(&change.address.module.to_string()),
    }
}

fn row(name: &str, changes: &[&Change], columns: &[Column], is_priced: bool) -> String {
    let mut cells = Vec::new();
    for column in columns {
        cells.push(match column.count(changes) {
            0 => String::new(),
            count if column.is_bold => format!("**{}**", with_commas(count)),
            count => with_commas(count),
        });
    }
    if is_priced {
        let cost = monthly_cost(changes).map(|cost| cell(&cost));
        cells.push(cost.unwrap_or_default());
    }
    format!("| {name} | {} |\n", cells.join(" | "))
}
