//! Sends requests, with a time limit, retries, and a bound on how many run at once.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use futures::future::BoxFuture;
use groundplan_io::Workspace;
use groundplan_io::http::{USER_AGENT, retry_after};
use groundplan_io::retry::{Backoff, Progress, retry};
use groundplan_kubeconfig::{Connection, TransportFailure, classify, explain};
use http::{Method, header};
use serde::de::DeserializeOwned;

use super::availability::Availability;
use super::cause::Cause;
use super::error::ApiError;
use super::throttle::Throttle;

/// These retries take about three seconds in all.
const RETRIES: u32 = 4;
/// A server that answers "too many requests" is given a minute or two.
const RETRIES_WHEN_THROTTLED: u32 = 20;
const BACKOFF: Backoff = Backoff {
    first: Duration::from_millis(270),
    longest: Duration::from_millis(8500),
};
/// How long all requests pause after "too many requests", if the server does not say.
const DEFAULT_THROTTLE_PAUSE: Duration = Duration::from_millis(200);
const LONGEST_RETRY_AFTER: Duration = Duration::from_secs(60);
/// Any answer to this shows that the server and its storage work, even a refusal.
const PROBE_PATH: &str = "/api/v1/namespaces/kube-system";
const PROBE_LIMIT: Duration = Duration::from_secs(5);
const JSON: &str = "application/json";

/// Sends the requests for one API server.
pub struct Client {
    pub connection: Connection,
    pub(super) timeout: Duration,
    throttle: Throttle,
    pub(super) availability: Availability,
    workspace: Workspace,
    /// What the run says that it is waiting for.
    subject: String,
}

/// One request.
pub struct Call {
    pub method: Method,
    /// The path, with its query.
    pub path: String,
    pub accept: &'static str,
    pub content_type: &'static str,
    pub body: Vec<u8>,
    /// Whether the request is repeated while the server is unavailable. If not, its failure says
    /// nothing about the server as a whole.
    pub retries_outages: bool,
    /// Whether it is repeated after "too many requests".
    pub waits_its_turn: bool,
}

/// A successful answer.
pub struct Reply<Body = String> {
    pub body: Body,
    /// What the server's `Warning` headers say.
    pub warnings: Vec<String>,
}

type BinaryReply = Reply<Vec<u8>>;

/// The failure of one attempt, with what decides whether there is another.
struct FailedAttempt {
    error: ApiError,
    /// The pause that the server asked for.
    retry_after: Option<Duration>,
    timed_out: bool,
}

impl Call {
    /// A GET that accepts JSON. The other constructors start from this one.
    pub fn get(path: String) -> Self {
        Self {
            method: Method::GET,
            path,
            accept: JSON,
            content_type: JSON,
            body: Vec::new(),
            retries_outages: true,
            waits_its_turn: true,
        }
    }

    /// A GET that only spares other requests. It is sent once, since they can take its place.
    pub fn shortcut(path: String) -> Self {
        Self {
            retries_outages: false,
            waits_its_turn: false,
            ..Self::get(path)
        }
    }

    /// A DELETE without options.
    pub fn delete(path: String) -> Self {
        Self {
            method: Method::DELETE,
            ..Self::get(path)
        }
    }

    /// A request that sends JSON.
    pub fn with_body(method: Method, path: String, body: &serde_json::Value) -> Self {
        Self {
            method,
            body: body.to_string().into_bytes(),
            ..Self::get(path)
        }
    }

    /// A server-side apply. The caller puts the field manager in the query.
    pub fn server_side_apply(path: String, object: &serde_json::Value) -> Self {
        Self {
            method: Method::PATCH,
            content_type: "application/apply-patch+yaml",
            body: groundplan_yaml::from_json(&object.to_string()).into_bytes(),
            ..Self::get(path)
        }
    }

    /// A JSON merge patch (RFC 7386).
    pub fn merge_patch(path: String, patch: &serde_json::Value) -> Self {
        Self {
            content_type: "application/merge-patch+json",
            ..Self::with_body(Method::PATCH, path, patch)
        }
    }
}

impl Client {
    /// `timeout` is the limit for each attempt.
    pub fn new(connection: Connection, timeout: Duration, workspace: Workspace) -> Self {
        Self {
            subject: format!("the Kubernetes cluster at {}", connection.server),
            connection,
            timeout,
            throttle: Throttle::new(),
            availability: Availability::default(),
            workspace,
        }
    }

    /// Sends the request, and repeats it after a failure that may pass.
    ///
    /// Repeating a write is safe, because each one names the version of the object that it expects.
    /// Once the server is given up, all requests fail with one and the same error.
    pub async fn send(&self, call: &Call) -> Result<Reply, ApiError> {
        let Reply { body, warnings } = self.send_for_bytes(call).await?;
        let body = String::from_utf8(body)
            .unwrap_or_else(|error| String::from_utf8_lossy(error.as_bytes()).into_owned());
        Ok(Reply { body, warnings })
    }

    /// Like [`Client::send`], for an answer that is not text.
    pub fn send_for_bytes<'a>(
        &'a self,
        call: &'a Call,
    ) -> BoxFuture<'a, Result<BinaryReply, ApiError>> {
        Box::pin(async move {
            // A write may have taken effect at any attempt, and not only at the last.
            let uncertain = AtomicBool::new(false);
            let request = async {
                self.availability.check(self.probe()).await?;
                tokio::select! {
                    biased;
                    error = self.availability.outage.given_up() => Err(error),
                    outcome = self.send_with_retries(call, &uncertain) => outcome,
                }
            };
            let outcome = self.workspace.waits.request(&self.subject, request).await;
            let outcome =
                outcome.unwrap_or_else(|abandoned| Err(ApiError::other(abandoned.to_string())));
            outcome.map_err(|error| ApiError {
                uncertain: uncertain.load(Ordering::Relaxed),
                redactor: self.workspace.redactor.clone(),
                ..error
            })
        })
    }

    /// Sends the request, and parses its answer as JSON.
    pub async fn json<T: DeserializeOwned>(&self, call: Call) -> Result<T, ApiError> {
        let reply = self.send(&call).await?;
        serde_json::from_str(&reply.body).map_err(|_| {
            ApiError::other(format!(
                "the answer to {} is not from a Kubernetes API",
                call.path
            ))
        })
    }

    async fn send_with_retries(
        &self,
        call: &Call,
        uncertain: &AtomicBool,
    ) -> Result<BinaryReply, ApiError> {
        let outage = &self.availability.outage;
        let pause_after = |failed: &FailedAttempt, progress: Progress| {
            if !failed.is_outage() {
                outage.answered();
            } else if call.retries_outages {
                outage.missed();
            }
            if progress.retries >= failed.retries_allowed(call) {
                return None;
            }
            tracing::debug!(path = call.path, code = failed.error.code, "retrying");
            Some(failed.retry_after.unwrap_or_default().max(progress.backoff))
        };
        let failed = match retry(BACKOFF, || self.attempt(call, uncertain), pause_after).await {
            Ok(reply) => {
                outage.answered();
                return Ok(reply);
            }
            Err(failed) => failed,
        };
        if call.retries_outages && failed.is_outage() {
            self.consider_giving_up(&failed).await;
        }
        Err(failed.error)
    }

    /// One object or one API group can fail on a server that works, so a probe has to fail too.
    /// Timeouts cost too much for that benefit of the doubt.
    async fn consider_giving_up(&self, failed: &FailedAttempt) {
        let error = ApiError {
            redactor: self.workspace.redactor.clone(),
            ..failed.error.clone()
        };
        let began = Instant::now();
        if failed.timed_out {
            self.availability.give_up(&error, self.timeout);
        } else if self.probe().await {
            self.availability.outage.answered();
        } else {
            self.availability.give_up(&error, began.elapsed());
        }
    }

    /// Whether the server works.
    async fn probe(&self) -> bool {
        let call = Call::get(PROBE_PATH.to_owned());
        let answer = Box::pin(self.exchange_within(PROBE_LIMIT.min(self.timeout), &call));
        answer.await.err().is_none_or(|failed| !failed.is_outage())
    }

    async fn attempt(
        &self,
        call: &Call,
        uncertain: &AtomicBool,
    ) -> Result<BinaryReply, FailedAttempt> {
        let permit = self.throttle.acquire().await;
        let renewed = self.connection.renew_credentials().await;
        renewed.map_err(|error| FailedAttempt::in_transport(&error))?;
        // It stays set if this attempt is abandoned.
        let was_uncertain = uncertain.swap(true, Ordering::Relaxed);
        let outcome = self.exchange_within(self.timeout, call).await;
        if let Err(failed) = &outcome {
            uncertain.store(was_uncertain || failed.error.uncertain, Ordering::Relaxed);
            if failed.error.code == 429 {
                permit.refused(failed.retry_after.unwrap_or(DEFAULT_THROTTLE_PAUSE));
            }
        }
        outcome
    }

    async fn exchange_within(
        &self,
        limit: Duration,
        call: &Call,
    ) -> Result<BinaryReply, FailedAttempt> {
        tracing::debug!(method = %call.method, path = call.path, "request");
        let (head, body) = match tokio::time::timeout(limit, self.exchange(call)).await {
            Ok(Ok(answer)) => answer,
            Ok(Err(error)) => return Err(FailedAttempt::in_transport(&error)),
            Err(_) => return Err(FailedAttempt::timed_out_after(limit)),
        };
        if head.status.is_success() {
            let warnings = head.headers.get_all(header::WARNING).iter();
            let warnings = warnings.filter_map(warning_text).collect();
            return Ok(Reply { body, warnings });
        }
        let mut error = ApiError::from_answer(head.status, &String::from_utf8_lossy(&body));
        error.uncertain =
            head.status.is_server_error() && !error.is_refusal() && !error.is_webhook_down();
        let retry_after = retry_after(&head.headers).map(|pause| pause.min(LONGEST_RETRY_AFTER));
        Err(FailedAttempt {
            error,
            retry_after,
            timed_out: false,
        })
    }

    async fn exchange(&self, call: &Call) -> Result<(http::response::Parts, Vec<u8>), kube::Error> {
        let request = http::Request::builder()
            .method(&call.method)
            .uri(&call.path)
            .header(header::ACCEPT, call.accept)
            .header(header::CONTENT_TYPE, call.content_type)
            .header(header::USER_AGENT, USER_AGENT)
            .body(call.body.clone().into())
            .map_err(kube::Error::HttpError)?;
        let (head, body) = self.connection.client.send(request).await?.into_parts();
        Ok((head, body.collect_bytes().await?.into()))
    }
}

impl FailedAttempt {
    fn in_transport(error: &kube::Error) -> Self {
        let cause = classify(error);
        let error = ApiError {
            uncertain: cause.may_have_been_sent(),
            is_credentials: cause == TransportFailure::Credentials,
            ..ApiError::other(explain(error))
        };
        Self {
            error,
            retry_after: None,
            timed_out: false,
        }
    }

    fn timed_out_after(limit: Duration) -> Self {
        let error = ApiError {
            uncertain: true,
            ..ApiError::other(format!("no answer came in {limit:?}"))
        };
        Self {
            error,
            retry_after: None,
            timed_out: true,
        }
    }

    /// Whether it can be the server or the credentials that fail, and not this one request.
    fn is_outage(&self) -> bool {
        match self.error.code {
            0 | 401 | 429 | 502..=504 => true,
            500 => self.error.has_cause(Cause::Etcd) && !self.error.is_refusal(),
            _ => false,
        }
    }

    fn retries_allowed(&self, call: &Call) -> u32 {
        let may_pass = match self.error.code {
            429 if call.waits_its_turn => return RETRIES_WHEN_THROTTLED,
            // Neither a certificate nor a credential plugin gets better by trying again.
            0 | 502..=504 => !self.timed_out && !self.error.is_credentials,
            500 => self.retry_after.is_some() || self.error.has_cause(Cause::Etcd),
            _ => false,
        };
        if may_pass && call.retries_outages {
            RETRIES
        } else {
            0
        }
    }
}

/// The text of a header such as `299 - "text"`.
fn warning_text(header: &header::HeaderValue) -> Option<String> {
    let quoted = header.to_str().ok()?.splitn(3, ' ').nth(2)?;
    serde_json::from_str(quoted).ok()
}
