//! Stands in for GitLab's store of Terraform states, since GitLab itself cannot be installed here.
//!
//! It follows `lib/api/terraform/state.rb` and `Terraform::RemoteStateHandler` in GitLab's source.

use std::collections::BTreeMap;
use std::sync::{Mutex, OnceLock};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::{Value as Json, json};

use crate::{HttpServer, Request, Response};

/// GitLab refuses a request for the lock that lacks one of these.
const LOCK_MEMBERS: [&str; 7] = [
    "ID",
    "Operation",
    "Info",
    "Who",
    "Version",
    "Created",
    "Path",
];

pub struct GitlabStates(HttpServer);

#[derive(Default)]
struct Stored {
    /// By serial, which the database takes only once.
    versions: BTreeMap<u64, Vec<u8>>,
    /// The lock's ID, and when it was taken.
    lock: Option<(String, jiff::Timestamp)>,
}

impl GitlabStates {
    /// The user who may write, and the one who may only read. Both have the password `TOKEN`.
    pub const MAINTAINER: &str = "maintainer";
    pub const DEVELOPER: &str = "developer";
    pub const TOKEN: &str = "glpat-only-for-tests";

    /// One server for the whole test process. Give each test its own address.
    pub fn shared() -> &'static Self {
        static SHARED: OnceLock<GitlabStates> = OnceLock::new();
        SHARED.get_or_init(|| {
            let states = Mutex::new(BTreeMap::<String, Stored>::new());
            Self(HttpServer::start(move |request| {
                let name = request.path.trim_end_matches("/lock").to_owned();
                states
                    .lock()
                    .unwrap()
                    .entry(name)
                    .or_default()
                    .answer(request)
            }))
        })
    }

    pub fn new_address(&self) -> String {
        let name = fastrand::u64(..);
        format!(
            "{}/api/v4/projects/7/terraform/state/{name:x}",
            self.0.url()
        )
    }
}

impl Stored {
    fn answer(&mut self, request: &Request) -> Response {
        let is_from = |user: &str| {
            let login = STANDARD.encode(format!("{user}:{}", GitlabStates::TOKEN));
            request.header("authorization") == Some(&format!("Basic {login}"))
        };
        let may_write = is_from(GitlabStates::MAINTAINER);
        if !may_write && !is_from(GitlabStates::DEVELOPER) {
            return refusal(401, "401 Unauthorized");
        }
        match (request.method.as_str(), request.path.ends_with("/lock")) {
            ("GET", false) => match self.versions.last_key_value() {
                Some((_, document)) => Response::new(200, document.clone()),
                None if self.lock.is_some() => Response::new(204, ""),
                None => refusal(404, "404 Not found"),
            },
            _ if !may_write => refusal(403, "403 Forbidden"),
            ("POST", false) => self.write(request),
            ("POST", true) => self.lock(&request.json()),
            ("DELETE", true) => self.unlock(request),
            _ => refusal(405, "405 Not Allowed"),
        }
    }

    fn write(&mut self, request: &Request) -> Response {
        // GitLab raises an error here that its API does not catch.
        if self
            .lock
            .as_ref()
            .is_some_and(|(id, _)| request.parameter("ID") != Some(id))
        {
            return refusal(500, "500 Internal Server Error");
        }
        match request.json()["serial"].as_u64() {
            Some(serial) if !self.versions.contains_key(&serial) => {
                self.versions.values_mut().for_each(Vec::clear);
                self.versions.insert(serial, request.body.clone());
                Response::new(200, "")
            }
            _ => refusal(422, "Validation failed: Version has already been taken"),
        }
    }

    fn lock(&mut self, asked: &Json) -> Response {
        if LOCK_MEMBERS.iter().any(|name| asked.get(name).is_none()) {
            return refusal(400, "A member of the lock is missing");
        }
        let Some((id, since)) = &self.lock else {
            self.lock = Some((
                asked["ID"].as_str().unwrap().to_owned(),
                jiff::Timestamp::now(),
            ));
            return Response::new(200, "");
        };
        // The other members are the contender's own, since GitLab does not store them.
        let mut conflict = asked.clone();
        conflict["ID"] = json!(id);
        conflict["Who"] = json!(GitlabStates::MAINTAINER);
        conflict["Created"] = json!(since.to_string());
        Response::with_json(409, &conflict)
    }

    fn unlock(&mut self, request: &Request) -> Response {
        let asked: Json = serde_json::from_slice(&request.body).unwrap_or_default();
        let held = self.lock.as_ref().map(|(id, _)| id.as_str());
        if asked["ID"].as_str().is_some_and(|id| held != Some(id)) {
            return refusal(409, "409 Conflict");
        }
        self.lock = None;
        Response::new(200, "")
    }
}

fn refusal(status: u16, message: &str) -> Response {
    Response::with_json(status, &json!({ "message": message }))
}
