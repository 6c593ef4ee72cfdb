//! The account's objects, and the work that goes on after a request has been answered.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, Mutex, MutexGuard};
use std::thread;
use std::time::{Duration, Instant};

use groundplan_lab::Response;
use percent_encoding::percent_decode_str;
use serde_json::{Value as Json, json};

use crate::api;
use crate::forwarding::{self, Forwarded};
use crate::hooks::{ClusterAccess, Machine, Machines};

pub struct Behaviour {
    /// How long each stage of anything asynchronous takes.
    pub step: Duration,
    /// How long a new droplet is neither found nor listed.
    pub unseen_for: Duration,
    /// How long a droplet still refuses events after it has its addresses.
    pub busy_after_boot: Duration,
    /// Actions of this type end as `errored`.
    pub failing_action: Option<&'static str>,
    pub droplet_limit: usize,
    /// At most this many requests in any such period.
    pub rate_limit: Option<(usize, Duration)>,
}

#[derive(Default)]
pub(crate) struct Call {
    pub method: String,
    pub origin: String,
    pub path: String,
    pub query: String,
    pub body: Json,
}

pub(crate) type Answer = Result<Response, Response>;
type Job = Box<dyn FnOnce(&Shared) + Send>;

pub(crate) struct Cloud {
    pub behaviour: Behaviour,
    pub machines: Option<Arc<dyn Machines>>,
    pub forwarded: Arc<Mutex<Forwarded>>,
    pub cluster_access: Option<Box<dyn Fn() -> ClusterAccess + Send>>,
    /// What the API never tells about each droplet.
    pub droplets: HashMap<String, Inside>,
    /// The project of each URN that has been assigned to one.
    pub projects: BTreeMap<String, String>,
    pub jobs_running: usize,
    tables: HashMap<String, Vec<Json>>,
    jobs: Vec<Job>,
    last_number: u64,
}

pub(crate) struct Inside {
    pub machine: Machine,
    pub seen_from: Instant,
    pub busy: bool,
}

#[derive(Clone)]
pub(crate) struct Shared(Arc<Mutex<Cloud>>);

impl Shared {
    pub fn new(cloud: Cloud) -> Self {
        Self(Arc::new(Mutex::new(cloud)))
    }

    pub fn lock(&self) -> MutexGuard<'_, Cloud> {
        self.0.lock().unwrap()
    }

    /// Lets one stage pass, and then gives access.
    pub fn after_a_step(&self) -> MutexGuard<'_, Cloud> {
        let step = self.lock().behaviour.step;
        thread::sleep(step);
        self.lock()
    }

    pub fn answer(&self, call: &Call) -> Response {
        let mut cloud = self.lock();
        let answer = api::route(&mut cloud, call);
        if call.method != "GET" && cloud.machines.is_some() {
            // Balancers are brought up to date after every job.
            cloud.spawn(|_| {});
        }
        for job in std::mem::take(&mut cloud.jobs) {
            cloud.jobs_running += 1;
            let shared = self.clone();
            thread::spawn(move || {
                job(&shared);
                forwarding::synchronize(&shared, "");
                shared.lock().jobs_running -= 1;
            });
        }
        answer.unwrap_or_else(|refused| refused)
    }
}

impl Cloud {
    pub fn new() -> Self {
        let step = Duration::from_millis(15);
        let mut cloud = Self {
            behaviour: Behaviour {
                step,
                unseen_for: step,
                busy_after_boot: step,
                failing_action: None,
                droplet_limit: 25,
                rate_limit: None,
            },
            machines: None,
            forwarded: Arc::default(),
            cluster_access: None,
            droplets: HashMap::new(),
            projects: BTreeMap::new(),
            jobs_running: 0,
            tables: HashMap::new(),
            jobs: Vec::new(),
            last_number: 1000,
        };
        api::furnish(&mut cloud);
        cloud
    }

    pub fn number(&mut self) -> u64 {
        self.last_number += 1;
        self.last_number
    }

    /// An address from the range that is set aside for benchmarks, so that it is nobody's.
    pub fn address(&mut self) -> String {
        let number = self.number();
        format!("198.18.{}.{}", number / 250 % 250, number % 250 + 1)
    }

    pub fn rows(&self, kind: &str) -> &[Json] {
        self.tables.get(kind).map_or(&[], Vec::as_slice)
    }

    pub fn rows_mut(&mut self, kind: &str) -> &mut Vec<Json> {
        self.tables.entry(kind.to_owned()).or_default()
    }

    pub fn find(&self, kind: &str, id: &str) -> Result<&Json, Response> {
        self.rows(kind).iter().find(|row| id_of(row) == id).ok_or_else(not_found)
    }

    pub fn find_mut(&mut self, kind: &str, id: &str) -> Result<&mut Json, Response> {
        self.rows_mut(kind).iter_mut().find(|row| id_of(row) == id).ok_or_else(not_found)
    }

    /// Changes an object, unless it has gone.
    pub fn change(&mut self, kind: &str, id: &str, fields: Json) {
        if let Ok(row) = self.find_mut(kind, id) {
            overlay(row, &fields);
        }
    }

    /// Answers with the new object's id.
    pub fn insert(&mut self, kind: &str, row: Json) -> String {
        let id = id_of(&row);
        self.rows_mut(kind).push(row);
        id
    }

    pub fn remove(&mut self, kind: &str, id: &str) -> Answer {
        self.find(kind, id)?;
        self.rows_mut(kind).retain(|row| id_of(row) != id);
        self.projects.retain(|urn, _| !urn.ends_with(&format!(":{id}")));
        no_content()
    }

    pub fn name_is_free(&self, kind: &str, name: &Json, own_id: &str) -> bool {
        !self.rows(kind).iter().any(|row| row["name"] == *name && id_of(row) != own_id)
    }

    pub fn spawn(&mut self, job: impl FnOnce(&Shared) + Send + 'static) {
        self.jobs.push(Box::new(job));
    }

    /// Changes an object once a stage has passed.
    pub fn change_later(&mut self, kind: &'static str, id: &str, fields: Json) {
        let id = id.to_owned();
        self.spawn(move |shared| shared.after_a_step().change(kind, &id, fields));
    }
}

impl Call {
    pub fn parameter(&self, name: &str) -> Option<String> {
        self.query.split('&').find_map(|pair| pair.strip_prefix(name)?.strip_prefix('=')).map(decode)
    }

    /// One page of `rows`.
    pub fn page(&self, envelope: &str, rows: Vec<Json>) -> Answer {
        let number = |name, default| self.parameter(name).and_then(|it| it.parse().ok()).unwrap_or(default);
        let (page, size): (usize, usize) = (number("page", 1).max(1), number("per_page", 20).clamp(1, 200));
        let (total, last) = (rows.len(), rows.len().div_ceil(size));
        let filters = self.query.split('&').filter(|pair| !pair.is_empty() && !pair.starts_with("page="));
        let filters: String = filters.map(|pair| format!("&{pair}")).collect();
        let before = [("first", 1), ("prev", page - 1)].into_iter().filter(|_| page > 1);
        let after = [("next", page + 1), ("last", last)].into_iter().filter(|_| page < last);
        let link = |page| format!("{}{}?page={page}{filters}", self.origin, self.path);
        let pages: Json = before.chain(after).map(|(name, page)| (name, link(page))).collect();
        let links = if last > 1 { json!({"pages": pages}) } else { json!({}) };
        let rows: Json = rows.into_iter().skip((page - 1) * size).take(size).collect();
        reply(200, json!({envelope: rows, "links": links, "meta": {"total": total}}))
    }
}

pub(crate) fn decode(text: &str) -> String {
    percent_decode_str(text).decode_utf8_lossy().into_owned()
}

/// A string as it is, and a number as its digits.
pub(crate) fn text(value: &Json) -> String {
    match value {
        Json::String(text) => text.clone(),
        Json::Null => String::new(),
        other => other.to_string(),
    }
}

pub(crate) fn items(value: &Json) -> &[Json] {
    value.as_array().map_or(&[], Vec::as_slice)
}

pub(crate) fn id_of(row: &Json) -> String {
    ["id", "ip", "slug", "name"].iter().find_map(|key| row.get(key)).map(text).unwrap_or_default()
}

/// Makes `item` a member of the list or not.
pub(crate) fn set_member(list: &mut Json, item: &Json, is_member: bool) {
    let others = items(list).iter().filter(|each| *each != item);
    *list = others.chain(is_member.then_some(item)).cloned().collect();
}

pub(crate) fn overlay(row: &mut Json, fields: &Json) {
    for (name, value) in fields.as_object().into_iter().flatten() {
        row[name] = value.clone();
    }
}

/// `defaults`, with what the body gives for the same fields. Clients send null and "" for "not set".
pub(crate) fn with_defaults(body: &Json, mut defaults: Json) -> Json {
    for (name, value) in defaults.as_object_mut().into_iter().flatten() {
        if !body[name].is_null() && body[name] != "" {
            *value = body[name].clone();
        }
    }
    defaults.as_object_mut().into_iter().for_each(|fields| fields.retain(|_, value| !value.is_null()));
    defaults
}

pub(crate) fn matches(value: &Json, pattern: &str) -> bool {
    static COMPILED: Mutex<BTreeMap<String, regex::Regex>> = Mutex::new(BTreeMap::new());
    let mut compiled = COMPILED.lock().unwrap();
    let pattern = compiled.entry(pattern.to_owned()).or_insert_with(|| regex::Regex::new(pattern).unwrap());
    value.as_str().is_some_and(|text| pattern.is_match(text))
}

pub(crate) fn now() -> String {
    format!("{:.0}", jiff::Timestamp::now())
}

pub(crate) fn uuid() -> String {
    uuid::Uuid::new_v4().to_string()
}

pub(crate) fn reply(status: u16, body: Json) -> Answer {
    Ok(Response::with_json(status, &body))
}

pub(crate) fn no_content() -> Answer {
    Ok(Response::new(204, ""))
}

pub(crate) fn refusal(status: u16, message: &str) -> Response {
    let id = match status {
        400 => "bad_request",
        401 => "unauthorized",
        403 => "forbidden",
        404 => "not_found",
        409 => "conflict",
        412 => "precondition_failed",
        422 => "unprocessable_entity",
        429 => "too_many_requests",
        _ => "server_error",
    };
    let request = uuid();
    let body = json!({"id": id, "message": message, "request_id": request});
    Response::with_json(status, &body).with_header("x-request-id", &request)
}

pub(crate) fn not_found() -> Response {
    refusal(404, "The resource you were accessing could not be found.")
}

pub(crate) fn require(condition: bool, status: u16, message: &str) -> Result<(), Response> {
    if condition { Ok(()) } else { Err(refusal(status, message)) }
}
