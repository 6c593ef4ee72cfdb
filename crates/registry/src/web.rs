//! Requests to registries and mirrors, with their tokens, retries and limits.

use std::collections::HashMap;
use std::path::Path;
use std::time::Duration;

use groundplan_io::retry::{Backoff, retry};
use groundplan_io::{Workspace, http, json};
use reqwest::{Client, Response, StatusCode, Url};
use serde::de::DeserializeOwned;
use tokio::io::AsyncWriteExt;
use tokio::sync::{Mutex, OnceCell};

use crate::Attempt;
use crate::credentials::Credentials;
use crate::files::at;
use crate::netrc;
use reqwest::header::HeaderMap;

const MAX_DOCUMENT_BYTES: usize = 32 << 20;
const MAX_ARCHIVE_BYTES: u64 = 2 << 30;
const DOCUMENT_TIME: Duration = Duration::from_secs(30);
const ARCHIVE_TIME: Duration = Duration::from_secs(3600);
const CONNECT_TIME: Duration = Duration::from_secs(10);
/// How long a download may stand still.
const SILENCE: Duration = Duration::from_secs(30);
const RETRIES: u32 = 2;
const BACKOFF: Backoff = Backoff {
    first: Duration::from_millis(500),
    longest: Duration::from_secs(10),
};

/// An HTTP client, which is made at the first request.
pub struct Web {
    workspace: Workspace,
    credentials: Credentials,
    client: OnceCell<Client>,
    tokens: Mutex<HashMap<String, Option<String>>>,
}

/// A URL, and the host whose token it may be sent.
#[derive(Clone)]
pub struct Link {
    pub url: Url,
    token_of: Option<String>,
}

/// An answer that is small enough to keep in memory.
pub struct Document {
    pub bytes: Vec<u8>,
    pub headers: HeaderMap,
    /// Where it was found, after redirects.
    pub link: Link,
}

/// Why one try failed.
enum Failure {
    /// Another may succeed, after the pause that the server asked for if it did.
    Passing(String, Option<Duration>),
    Final(String),
}

impl Link {
    /// A URL that the configuration of `host` names. A token is never sent in clear.
    pub fn of_host(host: &str, url: Url) -> Self {
        let token_of = (url.scheme() == "https").then(|| host.to_owned());
        Self { url, token_of }
    }

    /// A URL that gets no token.
    pub fn public(url: Url) -> Self {
        Self {
            url,
            token_of: None,
        }
    }

    /// Where a reference in this link's document leads. Another server does not get the token.
    pub fn join(&self, reference: &str) -> Attempt<Self> {
        let url = self.url.join(reference).ok();
        let url = url.filter(|url| matches!(url.scheme(), "https" | "http"));
        let url = url.ok_or_else(|| format!("{self} refers to something that is no HTTP URL."))?;
        let is_same_server = url.origin() == self.url.origin();
        let token_of = self.token_of.clone().filter(|_| is_same_server);
        Ok(Self { url, token_of })
    }
}

/// It leaves out the query and the password, which may be credentials.
impl std::fmt::Display for Link {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let origin = self.url.origin().ascii_serialization();
        write!(f, "{origin}{}", self.url.path())
    }
}

/// `url` as a directory, so that what is joined to it keeps its last segment.
pub fn as_base(mut url: Url) -> Url {
    if !url.path().ends_with('/') {
        url.set_path(&format!("{}/", url.path()));
    }
    url
}

impl Web {
    pub fn new(workspace: &Workspace, credentials: Credentials) -> Self {
        Self {
            workspace: workspace.clone(),
            credentials,
            client: OnceCell::new(),
            tokens: Mutex::default(),
        }
    }

    /// A JSON document and where it was found after redirects, or `None` if there is none.
    pub async fn json<T: DeserializeOwned>(&self, link: &Link) -> Attempt<Option<(T, Link)>> {
        let Some(Document {
            bytes,
            link: found_at,
            ..
        }) = self.document(link).await?
        else {
            return Ok(None);
        };
        let document = json::parse(&bytes)
            .map_err(|error| format!("{link} does not hold the JSON that it should: {error}."))?;
        Ok(Some((document, found_at)))
    }

    /// A small file that must exist.
    pub async fn bytes(&self, link: &Link) -> Attempt<Vec<u8>> {
        let found = self.document(link).await?;
        found
            .map(|document| document.bytes)
            .ok_or_else(|| absent(link))
    }

    /// Saves an archive at `path`. `progress` hears the bytes so far, and the total if it is known.
    pub async fn download(
        &self,
        link: &Link,
        path: &Path,
        progress: &(dyn Fn(u64, Option<u64>) + Sync),
    ) -> Attempt<()> {
        let unwritable = |error| Failure::Final(at(path)(error));
        let download = || async {
            let response = self.get(link, ARCHIVE_TIME).await?;
            let mut response = response.ok_or_else(|| Failure::Final(absent(link)))?;
            let total = response.content_length();
            let mut file = tokio::fs::File::create(path).await.map_err(unwritable)?;
            let mut done = 0;
            loop {
                if total.unwrap_or_default().max(done) > MAX_ARCHIVE_BYTES {
                    let limit = MAX_ARCHIVE_BYTES >> 30;
                    return Err(Failure::Final(format!("{link} is over {limit} GiB.")));
                }
                progress(done, total);
                let chunk = response.chunk().await;
                let Some(chunk) = chunk.map_err(|error| broken(link, error))? else {
                    return file.flush().await.map_err(unwritable);
                };
                file.write_all(&chunk).await.map_err(unwritable)?;
                done += chunk.len() as u64;
            }
        };
        with_retries(download).await
    }

    /// `None` if there is none.
    pub async fn document(&self, link: &Link) -> Attempt<Option<Document>> {
        let fetch = || async {
            let Some(mut response) = self.get(link, DOCUMENT_TIME).await? else {
                return Ok(None);
            };
            let found_at = link.join(response.url().as_str()).map_err(Failure::Final)?;
            let body = http::body(&mut response, MAX_DOCUMENT_BYTES).await;
            let body = body.map_err(|error| broken(link, error))?.ok_or_else(|| {
                Failure::Final(format!("{link} is over {} MiB.", MAX_DOCUMENT_BYTES >> 20))
            })?;
            Ok(Some(Document {
                bytes: body,
                headers: response.headers().clone(),
                link: found_at,
            }))
        };
        let origin = link.url.origin().ascii_serialization();
        let _wait = self.workspace.waits.begin(&origin);
        with_retries(fetch).await
    }

    async fn get(&self, link: &Link, time_limit: Duration) -> Result<Option<Response>, Failure> {
        let client = self.client().await.map_err(Failure::Final)?;
        let mut request = client.get(link.url.clone()).timeout(time_limit);
        let token = self.token(link).await.map_err(Failure::Final)?;
        if let Some(token) = &token {
            request = request.bearer_auth(token);
        } else if link.token_of.is_none()
            && let Some((user, password)) = netrc::login_for(&link.url, &self.workspace)
        {
            request = request.basic_auth(user, Some(password));
        }
        let response = request.send().await.map_err(|error| broken(link, error))?;
        let status = response.status();
        let answered = format!("{link} answered {status}.");
        match (status, &link.token_of) {
            (StatusCode::OK | StatusCode::NO_CONTENT, _) => Ok(Some(response)),
            (StatusCode::NOT_FOUND, _) => Ok(None),
            (StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN, Some(host)) => {
                let verb = if token.is_some() {
                    "Check the"
                } else {
                    "Give a"
                };
                Err(Failure::Final(format!(
                    "{answered} {verb} token in {}, or in a credentials block for {host:?} in the \
                     CLI configuration.",
                    Credentials::variable(host)
                )))
            }
            _ if status.is_server_error() || status == StatusCode::TOO_MANY_REQUESTS => {
                let pause = http::retry_after(response.headers());
                Err(Failure::Passing(answered, pause))
            }
            _ => Err(Failure::Final(answered)),
        }
    }

    pub async fn client(&self) -> Attempt<&Client> {
        let make = || async {
            // Documents say what to trust, so a redirect must not take them out of TLS.
            let redirects = reqwest::redirect::Policy::custom(|attempt| {
                let was_secure = attempt.previous().iter().any(|url| url.scheme() == "https");
                if was_secure && attempt.url().scheme() != "https" {
                    return attempt.error("it redirects from HTTPS to HTTP");
                }
                reqwest::redirect::Policy::default().redirect(attempt)
            });
            let builder = http::client(ARCHIVE_TIME).redirect(redirects);
            let builder = builder.connect_timeout(CONNECT_TIME).read_timeout(SILENCE);
            let client = builder.build();
            client.map_err(|error| format!("No HTTP client can be made: {}.", cause(error)))
        };
        self.client.get_or_try_init(make).await
    }

    /// A helper is asked once for each host, since it may ask the user in turn.
    async fn token(&self, link: &Link) -> Attempt<Option<String>> {
        let Some(host) = &link.token_of else {
            return Ok(None);
        };
        let mut tokens = self.tokens.lock().await;
        if !tokens.contains_key(host) {
            let token = self.credentials.token(host, &self.workspace).await?;
            tokens.insert(host.clone(), token);
        }
        Ok(tokens[host].clone())
    }
}

async fn with_retries<T, Try>(attempt: impl FnMut() -> Try) -> Attempt<T>
where
    Try: Future<Output = Result<T, Failure>>,
{
    let result = retry(BACKOFF, attempt, |failure, progress| match failure {
        Failure::Passing(_, asked) if progress.retries < RETRIES => {
            Some(asked.unwrap_or(progress.backoff).min(BACKOFF.longest))
        }
        Failure::Passing(..) | Failure::Final(_) => None,
    });
    result
        .await
        .map_err(|(Failure::Passing(reason, _) | Failure::Final(reason))| reason)
}

fn absent(link: &Link) -> String {
    format!("{link} answered {}.", StatusCode::NOT_FOUND)
}

fn broken(link: &Link, error: reqwest::Error) -> Failure {
    // A server that cannot be reached in ten seconds is not worth another twenty.
    let is_final =
        error.is_builder() || error.is_redirect() || (error.is_connect() && error.is_timeout());
    let reason = format!("{link} cannot be fetched: {}.", cause(error));
    if is_final {
        Failure::Final(reason)
    } else {
        Failure::Passing(reason, None)
    }
}

pub fn cause(error: reqwest::Error) -> String {
    let error = error.without_url();
    let last = http::causes(&error).last();
    last.map(ToString::to_string).unwrap_or_default()
}
