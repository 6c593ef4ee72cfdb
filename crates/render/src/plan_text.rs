//! A plan for the terminal.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use anstyle::Style;
use groundplan_core::{Address, NoteKind, Place, Redactor, Scrubbed};
use groundplan_model::{Action, Change, Drift, Plan, PlanMode, Reason, Totals};

use crate::diff::{self, Layout, Node, Printer};
use crate::escape::{plain, quoted, visible};
use crate::harm::{deletions, has_note, loses_data};
use crate::holds;
use crate::style::{BOLD, CYAN, FAINT, GREEN, PLAIN, RED, YELLOW, paint};
use crate::wording::{self, block_header, counted};

/// A plan of more lines than a screen holds repeats its deletions at the end.
const SCREEN_LINES: usize = 50;
const LISTED_DELETIONS: usize = 20;
/// If more places than this have no change, they are only counted.
const LISTED_UNCHANGED_PLACES: usize = 5;

#[derive(Clone, Debug, Default)]
pub struct PlanOptions {
    /// Nothing is shortened.
    pub full: bool,
}

/// The drift, changes, places, outputs, summary and digest. It leaves out the warnings.
pub fn plan(plan: &Plan, options: &PlanOptions, redactor: &Redactor) -> String {
    let mut page = TextPage {
        out: String::new(),
        redactor,
        full: options.full,
        is_shortened: false,
    };
    let changes: Vec<&Change> = plan
        .changes
        .iter()
        .filter(|change| change.is_visible())
        .collect();
    if let Some(rollback) = &plan.rollback {
        page.paragraph(&holds::rollback_sentence(rollback, |it| {
            visible(it).into_owned()
        }));
    }
    page.redrawn(&changes);
    page.drift(plan);
    if !changes.is_empty() {
        page.changes(plan, &changes);
    }
    if page.out.lines().nth(SCREEN_LINES).is_some() {
        page.deletions(&changes);
    }
    page.places(plan);
    page.holds(plan);
    page.policy(plan);
    page.summary(plan, &changes);
    if page.is_shortened {
        let hint = "Some long values are shortened. Add -full to see all of them.";
        page.paragraph(&paint(FAINT, hint));
    }
    for caveat in wording::caveats(plan) {
        page.paragraph(caveat);
    }
    if plan.has_changes() {
        page.paragraph(&format!("Plan digest: {}", plan.digest));
    }
    page.out
}

struct TextPage<'a> {
    out: String,
    redactor: &'a Redactor,
    full: bool,
    is_shortened: bool,
}

impl TextPage<'_> {
    fn line(&mut self, text: &str) {
        self.out.push_str(text);
        self.out.push('\n');
    }

    fn paragraph(&mut self, text: &str) {
        if !self.out.is_empty() {
            self.out.push('\n');
        }
        self.line(text);
    }

    /// A comment in brackets, under the heading of a change.
    fn aside(&mut self, style: Style, text: &str) {
        self.line(&format!("  {}", paint(style, format_args!("# ({text})"))));
    }

    fn nodes(&mut self, mut nodes: Vec<Node>, indent: usize) {
        if !self.full {
            self.is_shortened |= diff::shorten(&mut nodes);
        }
        let mut printer = Printer::new(&mut self.out, Layout::Terminal, self.full);
        printer.print(&nodes, indent);
        self.is_shortened |= printer.has_clipped;
    }

    fn block(&mut self, action: Action, address: &Address, nodes: Vec<Node>) {
        let opening = format!("{} {} {{", symbol(action), block_header(address));
        if nodes.is_empty() {
            self.line(&format!("{opening}}}"));
        } else {
            self.line(&opening);
            self.nodes(nodes, 6);
            self.line("    }");
        }
    }

    fn drift(&mut self, plan: &Plan) {
        if plan.drift.is_empty() {
            return;
        }
        let label = paint(CYAN.bold(), "Note:");
        self.paragraph(&format!(
            "{label} Objects have changed outside of Groundplan"
        ));
        for drift in &plan.drift {
            self.drifted_object(drift);
        }
        self.paragraph(&paint(FAINT, "─".repeat(77)));
    }

    fn drifted_object(&mut self, drift: &Drift) {
        let name = title(&drift.address);
        if let Some(owner) = &drift.new_owner {
            self.paragraph(&format!("  {name} now belongs to {}", visible(owner)));
            self.aside(FAINT, "it is left as it is, and this state forgets it");
            return;
        }
        if drift.after.is_null() {
            self.paragraph(&format!("  {name} has been deleted"));
            return;
        }
        self.paragraph(&format!("  {name} has changed"));
        if drift.overwritten {
            self.aside(YELLOW, "this plan overwrites it");
        }
        let nodes = diff::of_objects(&drift.before, &drift.after);
        self.block(Action::Update, &drift.address, nodes);
    }

    fn changes(&mut self, plan: &Plan, changes: &[&Change]) {
        let actions: BTreeSet<Action> = changes.iter().map(|change| change.action).collect();
        let legend: Vec<String> = actions.into_iter().filter_map(legend).collect();
        if !legend.is_empty() {
            self.paragraph("Resource actions are indicated with the following symbols:");
            for entry in &legend {
                self.line(entry);
            }
        }
        self.paragraph("Groundplan will perform the following actions:");
        let overwritten = plan.drift.iter().filter(|drift| drift.overwritten);
        let drifted: HashSet<&Address> = overwritten.map(|drift| &drift.address).collect();
        for change in changes {
            self.heading(change);
            if drifted.contains(&change.address) {
                let text = "it was changed outside of Groundplan, as shown above";
                self.aside(YELLOW, text);
            }
            self.notes(change);
            self.block(change.action, &change.address, diff::of_change(change));
        }
    }

    fn heading(&mut self, change: &Change) {
        if let Some(from) = &change.moved_from
            && change.action == Action::NoOp
        {
            let to = paint(BOLD, wording::address(&change.address));
            self.paragraph(&format!("  {} has moved to {to}", title(from)));
        } else {
            let style = if change.action.deletes() {
                RED.bold()
            } else {
                PLAIN
            };
            let what_happens = paint(style, wording::what_happens(change));
            self.paragraph(&format!("  {} {what_happens}", title(&change.address)));
            if let Some(from) = &change.moved_from {
                self.aside(PLAIN, &format!("moved from {}", wording::address(from)));
            }
        }
        if let Some(identity) = &change.importing
            && change.action != Action::NoOp
        {
            self.aside(PLAIN, &format!("imported from {}", quoted(identity)));
        }
        let heading_gives_reason = matches!(
            change.reason,
            Some(Reason::Tainted | Reason::Requested | Reason::Triggered)
        );
        if !heading_gives_reason && let Some(reason) = wording::reason(change) {
            self.aside(PLAIN, &format!("because {}", visible(&reason)));
        }
    }

    fn notes(&mut self, change: &Change) {
        for note in &change.notes {
            let (style, label) = match note.kind {
                NoteKind::DataLoss => (RED.bold(), "loses data: "),
                NoteKind::Redrawn => (RED.bold(), ""),
                NoteKind::Restart | NoteKind::Hook => (YELLOW, ""),
                NoteKind::Rollout | NoteKind::Replacement | NoteKind::Information => (PLAIN, ""),
            };
            let text = plain(note.text.trim_end_matches('.'), self.redactor);
            self.aside(style, &format!("{label}{text}"));
        }
        if let Some(reason) = &change.unchecked {
            let reason = plain(reason.trim_end_matches('.'), self.redactor);
            self.aside(FAINT, &format!("not checked by the server: {reason}"));
        }
        if let Some(source) = &change.source
            && change.address.object.is_some()
        {
            let file = visible(&source.file);
            match source.line {
                0 => self.aside(FAINT, &format!("from {file}")),
                line => self.aside(FAINT, &format!("from {file}:{line}")),
            }
        }
    }

    /// It comes first, since a diff shows a new password as just another unknown value.
    fn redrawn(&mut self, changes: &[&Change]) {
        let mut redrawn = changes
            .iter()
            .filter(|it| has_note(it, NoteKind::Redrawn))
            .peekable();
        if redrawn.peek().is_some() {
            let heading = "This plan draws new passwords, keys or certificates for:";
            self.paragraph(&paint(RED.bold(), heading));
        }
        for change in redrawn {
            self.line(&format!("  {}", visible(&change.address.to_string())));
        }
    }

    fn deletions(&mut self, changes: &[&Change]) {
        let deletions = deletions(changes);
        if deletions.is_empty() {
            return;
        }
        let heading = format!("This plan destroys {}:", counted(deletions.len(), "object"));
        self.paragraph(&paint(RED.bold(), heading));
        let listed = if self.full {
            deletions.len()
        } else {
            deletions.len().min(LISTED_DELETIONS)
        };
        for change in &deletions[..listed] {
            let address = wording::address(&change.address);
            let mut line = format!("{} {address}", symbol(change.action));
            if loses_data(change) {
                line += &paint(RED.bold(), " (loses data)");
            }
            self.line(&line);
        }
        if listed < deletions.len() {
            self.line(&format!("    and {} more", deletions.len() - listed));
        }
    }

    fn places(&mut self, plan: &Plan) {
        let mut counts: BTreeMap<&Place<Scrubbed>, usize> = BTreeMap::new();
        for change in &plan.changes {
            if let Some(place) = &change.place {
                *counts.entry(place).or_default() += usize::from(change.is_visible());
            }
        }
        let unchanged = counts.values().filter(|count| **count == 0).count();
        let lists_unchanged = self.full || unchanged <= LISTED_UNCHANGED_PLACES;
        let mut lines = Vec::new();
        for (place, count) in counts {
            if count > 0 || lists_unchanged {
                lines.push(place_line(place, count));
            }
        }
        if !lists_unchanged {
            let places = counted(unchanged, "place");
            lines.push(format!("Nothing changes in {places}."));
        }
        if !lines.is_empty() {
            self.paragraph(&lines.join("\n"));
        }
    }

    /// It comes late, so that it is on the screen when the question is asked.
    fn holds(&mut self, plan: &Plan) {
        if !plan.holds.is_empty() {
            self.paragraph(&paint(CYAN.bold(), "Holds:"));
            for line in holds::hold_lines(&plan.holds, plan.created, self.full) {
                self.line(&plain(&line, self.redactor));
            }
        }
        for sentence in holds::on_failure_sentences(plan, |it| visible(it).into_owned()) {
            self.paragraph(&sentence);
        }
        let Some(rollback) = &plan.rollback else {
            return;
        };
        if !rollback.limits.is_empty() {
            self.paragraph(&paint(YELLOW.bold(), "This cannot be undone:"));
        }
        for limit in &rollback.limits {
            self.line(&format!("  {}", wording::address(&limit.address)));
            self.line(&format!("    {}", plain(&limit.text, self.redactor)));
        }
        if let Some(sentence) = holds::held_afterwards(rollback) {
            self.paragraph(&sentence);
        }
    }

    fn policy(&mut self, plan: &Plan) {
        let Some(policy) = &plan.policy else {
            return;
        };
        if policy.denials.is_empty() && policy.warnings.is_empty() {
            return self.paragraph(&format!(
                "Policies: {} passed.",
                counted(policy.rules, "rule")
            ));
        }
        self.paragraph(&paint(BOLD, "Policies:"));
        for (style, label, messages) in [
            (RED.bold(), "Denied:", &policy.denials),
            (YELLOW, "Warning:", &policy.warnings),
        ] {
            for message in messages {
                self.line(&format!(
                    "  {} {}",
                    paint(style, label),
                    plain(message, self.redactor)
                ));
            }
        }
    }

    fn summary(&mut self, plan: &Plan, changes: &[&Change]) {
        if !plan.has_changes() {
            let verdict = paint(GREEN.bold(), "No changes.");
            let reason = paint(BOLD, wording::nothing_to_do(plan));
            self.paragraph(&format!("{verdict} {reason}"));
            return;
        }
        if !changes.is_empty() {
            self.totals(&plan.totals(), changes);
        }
        let outputs: Vec<Node> = plan.outputs.iter().filter_map(diff::of_output).collect();
        if !outputs.is_empty() {
            self.paragraph(&paint(BOLD, "Changes to Outputs:"));
            self.nodes(outputs, 2);
        }
        if plan.mode == PlanMode::RefreshOnly {
            self.paragraph(
                "This is a refresh-only plan: applying it records what was found, and changes no \
                 infrastructure.",
            );
        } else if changes.is_empty() && plan.rollback.is_some() {
            self.paragraph("Applying this plan changes only the state, and no infrastructure.");
        } else if changes.is_empty() {
            self.paragraph(
                "Applying this plan saves these output values, and changes no infrastructure.",
            );
        }
    }

    fn totals(&mut self, totals: &Totals, changes: &[&Change]) {
        let label = paint(BOLD, "Plan:");
        self.paragraph(&format!("{label} {}", wording::planned_totals(totals)));
        if let Some(cost) = wording::monthly_cost(changes) {
            self.line(&format!("Monthly cost: {cost}"));
        }
    }
}

/// `# ADDRESS`, which starts the heading of a change.
fn title(address: &Address) -> String {
    paint(BOLD, format_args!("# {}", wording::address(address)))
}

fn place_line(place: &Place<Scrubbed>, changes: usize) -> String {
    let name = paint(BOLD, visible(place.title()));
    let mut line = format!("On {} {name}", visible(&place.kind));
    if !place.description.is_empty() {
        line += &format!(" ({})", visible(&place.description));
    }
    format!("{line}: {}", counted(changes, "change"))
}

/// The action's sign in colour, three columns wide.
fn symbol(action: Action) -> String {
    let symbol = wording::symbol(action);
    let parts = symbol.chars().map(|part| match part {
        '+' => paint(GREEN, part),
        '-' | '.' => paint(RED, part),
        '~' => paint(YELLOW, part),
        '<' | '=' => paint(CYAN, part),
        _ => part.to_string(),
    });
    " ".repeat(3 - symbol.len()) + &parts.collect::<String>()
}

fn legend(action: Action) -> Option<String> {
    let meaning = match action {
        Action::NoOp => return None,
        Action::Create => "create",
        Action::Read => "read (data resources)",
        Action::Update => "update in-place",
        Action::DeleteThenCreate => "destroy and then create replacement",
        Action::CreateThenDelete => "create replacement and then destroy",
        Action::Delete => "destroy",
        Action::Forget => "forget",
    };
    Some(format!("{} {meaning}", symbol(action)))
}
