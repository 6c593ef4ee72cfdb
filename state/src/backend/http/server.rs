//! The requests of Terraform's HTTP protocol.

use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use groundplan_core::{Diagnostics, Result};
use groundplan_io::retry::{Backoff, Progress, retry};
use groundplan_io::{Workspace, http};
use md5::{Digest, Md5};
use reqwest::header::CONTENT_TYPE;
use reqwest::{Client, Method, StatusCode, Url};

use crate::store::unavailable;

const MAX_DOCUMENT_BYTES: usize = 1 << 30;
/// A request gets a second more for each so many bytes that it sends.
const SLOWEST_BYTES_A_SECOND: usize = 100_000;
/// How many times its usual limit an answer may take to arrive in full.
const BODY_PATIENCE: u32 = 10;

#[derive(Clone)]
pub(super) struct Call {
    pub method: Method,
    pub url: Url,
}

pub(super) struct Server {
    pub client: Client,
    pub update: Call,
    /// The calls that lock and unlock.
    pub lock: Option<(Call, Call)>,
    pub login: Option<(String, String)>,
    pub retries: u32,
    pub backoff: Backoff,
    pub request_timeout: Duration,
    pub workspace: Workspace,
}

pub(super) struct Answer {
    pub status: StatusCode,
    pub body: Vec<u8>,
}

impl Answer {
    /// Whether the server says that someone else has the lock.
    pub fn is_conflict(&self) -> bool {
        matches!(self.status, StatusCode::CONFLICT | StatusCode::LOCKED)
    }
}

impl Server {
    /// The address without a password or a query, which may be credentials.
    pub fn location(&self) -> String {
        let url = &self.update.url;
        format!("{}{}", url.origin().ascii_serialization(), url.path())
    }

    /// The document, unless there is none.
    pub async fn get(&self) -> Result<Option<Vec<u8>>> {
        let call = Call {
            method: Method::GET,
            url: self.update.url.clone(),
        };
        let answer = self.send(&call, &[], "read").await?;
        match answer.status {
            StatusCode::OK => Ok(Some(answer.body).filter(|body| !body.is_empty())),
            StatusCode::NO_CONTENT | StatusCode::NOT_FOUND => Ok(None),
            _ => Err(self.refused("read", &answer)),
        }
    }

    /// Sends a request, again if the server fails. `verb` says what for, in an error.
    pub async fn send(&self, call: &Call, body: &[u8], verb: &str) -> Result<Answer> {
        let attempt = || async {
            match self.send_once(call, body).await {
                Ok(answer)
                    if answer.status.is_server_error()
                        || answer.status == StatusCode::TOO_MANY_REQUESTS =>
                {
                    Err(self.refused(verb, &answer))
                }
                Ok(answer) => Ok(answer),
                Err(reason) => Err(unavailable(verb, format!("{}: {reason}.", self.location()))),
            }
        };
        let pause_after = |_: &Diagnostics, Progress { retries, backoff }| {
            (retries < self.retries).then_some(backoff)
        };
        let subject = format!("the state at {}", self.location());
        let answer = self
            .workspace
            .waits
            .request(&subject, retry(self.backoff, attempt, pause_after))
            .await;
        answer.unwrap_or_else(|abandoned| {
            Err(unavailable(
                verb,
                format!("{}: {abandoned}.", self.location()),
            ))
        })
    }

    async fn send_once(&self, call: &Call, body: &[u8]) -> Result<Answer, String> {
        let limit = self.request_timeout
            + Duration::from_secs((body.len() / SLOWEST_BYTES_A_SECOND) as u64);
        let request = self.client.request(call.method.clone(), call.url.clone());
        let mut request = request.timeout(limit * BODY_PATIENCE);
        if let Some((user, password)) = &self.login {
            request = request.basic_auth(user, Some(password));
        }
        if !body.is_empty() {
            request = request
                .header(CONTENT_TYPE, "application/json")
                .header("Content-MD5", STANDARD.encode(Md5::digest(body)))
                .body(body.to_vec());
        }
        let cause = |error: reqwest::Error| {
            let error = error.without_url();
            http::causes(&error)
                .last()
                .map(ToString::to_string)
                .unwrap_or_default()
        };
        let response = tokio::time::timeout(limit, request.send()).await;
        let mut response = response
            .map_err(|_| format!("no answer within {limit:?}"))?
            .map_err(cause)?;
        let body = http::body(&mut response, MAX_DOCUMENT_BYTES)
            .await
            .map_err(cause)?;
        Ok(Answer {
            status: response.status(),
            body: body.ok_or("its answer is over 1 GiB")?,
        })
    }

    pub fn refused(&self, verb: &str, answer: &Answer) -> Diagnostics {
        let advice = match answer.status {
            StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN => {
                " Check username and password, and what that user may do."
            }
            StatusCode::METHOD_NOT_ALLOWED => {
                " Check update_method, lock_method and unlock_method."
            }
            status if status.is_redirection() => " Give the address that it redirects to.",
            _ => "",
        };
        unavailable(
            verb,
            format!("{} answered {}.{advice}", self.location(), answer.status),
        )
    }
}
