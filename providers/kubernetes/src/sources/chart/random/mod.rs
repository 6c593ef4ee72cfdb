//! Decides the values of what a chart draws at random.
//!
//! A draw is followed by its value and not by its place, so all the fields that hold it stay
//! alike. It is either kept as the cluster has it, or unknown to the plan and drawn at apply.

mod credentials;
mod draws;
mod fields;
mod table;

use groundplan_core::{Code, Diagnostic, Digest, Value};

use self::credentials::{authority, is_certificate, is_of_new_password};
use self::draws::{Draw, draws, has_unexplained_line};
use self::fields::Field;
use self::table::Table;
use super::lookups::decoded_secrets;
use super::rendering::Rendering;
use crate::object::reference::Reference;
use crate::tree::{Tree, path};

/// One document with its random values decided.
pub struct Decided {
    /// What is not kept is unknown here.
    pub planned: Value,
    pub drawn: Value,
    pub is_random: bool,
    /// The fields with a password, key or certificate that is not the cluster's.
    pub redrawn: Vec<String>,
}

/// How far the values that the cluster has are kept.
#[derive(Clone, Copy, PartialEq, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Keeping {
    Nothing,
    WherePossible,
    /// One that cannot be kept is an error.
    Everything,
}

/// Gives objects with random names the same names in every run that has this `seed`.
pub fn fix_names(documents: &mut [Value], twins: &mut [Value], seed: &str) {
    let fields = fields::find(documents, twins);
    let mut table = Table::default();
    let names = fields
        .iter()
        .filter(|field| field.path == path("metadata.name"));
    for field in names {
        for draw in draws(&field.first, &field.second) {
            let digest = Digest::of(format!("{seed} {}", field.document).as_bytes());
            table.add(&draw, &steady_name(&draw, digest));
        }
    }
    for field in &fields {
        let (first, second) = table.applied_to(field, &draws(&field.first, &field.second));
        set(&mut documents[field.document], field, field.value(&first));
        set(&mut twins[field.document], field, field.value(&second));
    }
}

/// The name with other letters in its random word. If only digits differ, it is a time.
fn steady_name(draw: &Draw, digest: Digest) -> String {
    let is_time = draw
        .first
        .chars()
        .zip(draw.second.chars())
        .all(|(left, right)| left == right || left.is_ascii_digit());
    let mut bytes = digest.as_bytes().iter().cycle().copied();
    let letters = draw.first.chars().map(|letter| {
        let byte = bytes.next().unwrap_or_default();
        match letter {
            '0'..='9' if is_time => char::from(b'0' + byte % 10),
            _ if is_time || !letter.is_alphanumeric() => letter,
            _ => char::from(b'a' + byte % 26),
        }
    });
    letters.collect()
}

fn set(document: &mut Value, field: &Field, value: Value) {
    if let Some(part) = document.at_mut(&field.path) {
        *part = value;
    }
}

/// A random field, and what the cluster has in its place.
struct Compared {
    field: Field,
    draws: Vec<Draw>,
    earlier: Option<String>,
    /// It may be drawn again although the others are kept, since what it is made from has changed.
    is_outdated: bool,
}

/// `live` has the object of each document that has a random field, if the cluster has it.
pub fn decide(
    rendering: &Rendering,
    live: &[Option<Value>],
    values: &Value,
    keeping: Keeping,
) -> Result<Vec<Decided>, Diagnostic> {
    let documents: Vec<Value> = rendering
        .documents
        .iter()
        .map(|it| it.value.clone())
        .collect();
    let mut all = compare(&documents, &rendering.twins, live, values);
    let mut table = Table::default();
    if keeping != Keeping::Nothing
        && let Some(field) = learn(&all, &mut table)
    {
        if keeping == Keeping::Everything {
            let reason = "needs a certificate from the same authority as those that are kept, and \
                          the chart does not store that authority's key";
            return Err(cannot_keep(field, &documents, reason));
        }
        table.forget_pem_blocks();
    }
    let mut decided: Vec<Decided> = documents.iter().map(Decided::new).collect();
    // A restart mark comes last, since it depends on how the rest has come out.
    all.sort_by_key(|each| each.field.is_restart_mark());
    for each in &all {
        let Compared {
            field,
            draws,
            earlier,
            ..
        } = each;
        let (mut first, mut second) = table.applied_to(field, draws);
        if field.is_restart_mark()
            && keeping != Keeping::Nothing
            && let Some(earlier) = earlier
                .as_ref()
                .filter(|_| first != second && is_data_unchanged(&decided, live))
        {
            (first, second) = (earlier.clone(), earlier.clone());
        }
        let is_kept = first == second;
        let is_lost = !is_kept
            && draws
                .iter()
                .any(|draw| table.get(draw).is_none() && has_predecessor(each, draw));
        if is_lost
            && keeping == Keeping::Everything
            && !each.is_outdated
            && !field.is_restart_mark()
        {
            let reason = "has changed around its random part, so that cannot be told from the rest";
            return Err(cannot_keep(field, &documents, reason));
        }
        let document = &mut decided[field.document];
        let value = field.value(&first);
        let planned = if is_kept {
            value.clone()
        } else {
            Value::UNKNOWN.sensitive_if(field.is_secret)
        };
        set(&mut document.planned, field, planned);
        set(&mut document.drawn, field, value);
        document.is_random = true;
        if is_lost && !field.is_restart_mark() && !draws.iter().all(Draw::is_time) {
            document.redrawn.push(field.path.to_string());
        }
    }
    Ok(decided)
}

impl Decided {
    fn new(document: &Value) -> Self {
        Self {
            planned: document.clone(),
            drawn: document.clone(),
            is_random: false,
            redrawn: Vec::new(),
        }
    }
}

/// Whether the cluster has an earlier value for the draw. A line that is new has none.
fn has_predecessor(each: &Compared, draw: &Draw) -> bool {
    let Some(earlier) = &each.earlier else {
        return false;
    };
    draw.find_in(earlier).is_some() || has_unexplained_line(&each.field.first, &each.draws, earlier)
}

fn compare(
    documents: &[Value],
    twins: &[Value],
    live: &[Option<Value>],
    values: &Value,
) -> Vec<Compared> {
    let mut passwords: Vec<Value> = documents.iter().flat_map(decoded_secrets).collect();
    let leaves = values.paths_where(&|part| part.as_str().is_some());
    passwords.extend(leaves.iter().filter_map(|path| values.at(path)).cloned());
    passwords.sort_by_key(|it| !it.is_sensitive());
    let mut passwords: Vec<String> = passwords
        .iter()
        .filter_map(Value::as_str)
        .map(str::to_owned)
        .collect();
    let fields = fields::find(documents, twins);
    passwords.retain(|password| fields.iter().all(|field| field.first != *password));
    let mut all: Vec<Compared> = Vec::new();
    for mut field in fields {
        let live = live[field.document].as_ref();
        let earlier = live.and_then(|live| field.text_in(&documents[field.document], live));
        let draws = draws(&field.first, &field.second);
        // What is drawn at random is most often a password, or made from one.
        field.is_secret |= !field.is_restart_mark()
            && !draws
                .iter()
                .all(|it| it.is_time() || is_certificate(&it.first));
        all.push(Compared {
            draws,
            is_outdated: earlier
                .as_ref()
                .is_some_and(|it| is_of_new_password(&field.first, it, &passwords)),
            earlier,
            field,
        });
    }
    all
}

/// Fills the table with what the cluster has. Returns a field whose certificate does not go with it.
fn learn<'a>(all: &'a [Compared], table: &mut Table) -> Option<&'a Field> {
    let mut misfit = None;
    for each in all
        .iter()
        .filter(|it| !it.is_outdated && !it.field.is_restart_mark())
    {
        let (first, second) = table.applied_to(&each.field, &each.draws);
        for draw in &each.draws {
            let Some(earlier) = each.earlier.as_ref().and_then(|it| draw.find_in(it)) else {
                continue;
            };
            match table.get(draw) {
                // Two Secrets from different authorities cannot be mended by copying one field.
                Some(known)
                    if known != earlier && each.field.is_secret && is_certificate(known) =>
                {
                    misfit = Some(&each.field);
                }
                None if first != second => table.add(draw, earlier),
                _ => {}
            }
        }
    }
    let kept: Vec<_> = table.pem_blocks().filter_map(authority).collect();
    let needs_kept_authority = |draw: &Draw| {
        table.get(draw).is_none() && authority(&draw.first).is_some_and(|it| kept.contains(&it))
    };
    let unsigned = all
        .iter()
        .find(|each| each.draws.iter().any(needs_kept_authority));
    misfit.or(unsigned.map(|each| &each.field))
}

/// Whether each random Secret and ConfigMap holds what it does in the cluster. A checksum of one is
/// random too, and has to change when anything in it does.
fn is_data_unchanged(decided: &[Decided], live: &[Option<Value>]) -> bool {
    let mut random = decided.iter().zip(live).filter(|(it, _)| it.is_random);
    random.all(|(document, live)| {
        document.planned.entries("data").all(|(key, value)| {
            let earlier = live
                .as_ref()
                .and_then(|live| live.get("data")?.get(key)?.as_str());
            value.as_str().is_some() && value.as_str() == earlier
        })
    })
}

fn cannot_keep(field: &Field, documents: &[Value], reason: &str) -> Diagnostic {
    let object = Reference::of(&documents[field.document]).unwrap_or_default();
    let detail = format!(
        "{} of {object} {reason}. Set it through the chart's values, or leave out \
         keep_random_values for one apply, which draws every random value again.",
        field.path
    );
    Diagnostic::error(Code::InvalidManifest, "Cannot keep a random value", detail)
}
