//! Terraform's login protocol: OAuth's authorization code grant, with a proof key.

use std::collections::HashMap;
use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use groundplan_io::{json, random};
use reqwest::Url;
use reqwest::header::CONTENT_TYPE;
use ring::digest::{SHA256, digest};
use serde::Deserialize;
use serde_json::Value as Json;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};

use crate::Attempt;
use crate::web::{Link, Web, cause};

const LONGEST_REQUEST: u64 = 64 << 10;
/// A browser may open a connection in advance, and send nothing on it.
const REQUEST_TIME: Duration = Duration::from_secs(3);

/// What a host says under `login.v1`.
#[derive(Deserialize)]
struct Service {
    client: String,
    authz: Option<String>,
    token: String,
    /// The first and the last port on which the browser may come back.
    ports: Option<(u16, u16)>,
    #[serde(default)]
    scopes: Vec<String>,
}

#[derive(Deserialize)]
struct Grant {
    access_token: String,
}

/// `None` if the service has no page to authorize on. `found_at` is the document that describes it.
pub(super) async fn authorize(
    service: Json,
    found_at: &Link,
    web: &Web,
    visit: &(dyn Fn(&str) + Sync),
) -> Attempt<Option<String>> {
    let service: Service = serde_json::from_value(service)
        .map_err(|error| format!("{found_at} describes its login wrongly: {error}."))?;
    let Some(page) = &service.authz else {
        return Ok(None);
    };
    let (listener, port) = listen(service.ports).await?;
    let redirect = format!("http://localhost:{port}/login");
    let state = random::hex::<16>().map_err(|error| error.detail)?;
    let verifier = random::hex::<32>().map_err(|error| error.detail)?;
    let mut page = found_at.join(page)?.url;
    page.query_pairs_mut().extend_pairs([
        ("client_id", service.client.as_str()),
        (
            "code_challenge",
            &URL_SAFE_NO_PAD.encode(digest(&SHA256, verifier.as_bytes())),
        ),
        ("code_challenge_method", "S256"),
        ("redirect_uri", &redirect),
        ("response_type", "code"),
        ("state", &state),
    ]);
    if !service.scopes.is_empty() {
        page.query_pairs_mut()
            .append_pair("scope", &service.scopes.join(" "));
    }
    visit(page.as_str());
    let code = wait_for_code(&listener, &state).await?;
    let form = [
        ("grant_type", "authorization_code"),
        ("client_id", &service.client),
        ("code", &code),
        ("code_verifier", &verifier),
        ("redirect_uri", &redirect),
    ];
    redeem(&found_at.join(&service.token)?, &form, web)
        .await
        .map(Some)
}

async fn listen(ports: Option<(u16, u16)>) -> Attempt<(TcpListener, u16)> {
    let (first, last) = ports.unwrap_or((0, 0));
    for port in first..=last {
        if let Ok(listener) = TcpListener::bind(("127.0.0.1", port)).await
            && let Ok(address) = listener.local_addr()
        {
            return Ok((listener, address.port()));
        }
    }
    Err(format!(
        "No port from {first} to {last} is free for the browser to come back to."
    ))
}

async fn wait_for_code(listener: &TcpListener, state: &str) -> Attempt<String> {
    loop {
        let (mut stream, _) = listener
            .accept()
            .await
            .map_err(|error| format!("{error}."))?;
        let query = tokio::time::timeout(REQUEST_TIME, read_query(&mut stream)).await;
        let mut query = query.ok().flatten().unwrap_or_default();
        // Any page can send a request here, and only the host knows the state.
        let is_answer = query.get("state").is_some_and(|it| it == state);
        let (status, text) = match is_answer {
            true => (
                "200 OK",
                "You can close this page, and go back to Groundplan.",
            ),
            false => ("400 Bad Request", "Groundplan did not ask for this."),
        };
        let reply = format!(
            "HTTP/1.1 {status}\r\nContent-Type: text/plain\r\nConnection: close\r\n\r\n{text}\n"
        );
        stream.write_all(reply.as_bytes()).await.ok();
        if is_answer {
            let reason = query.remove("error").unwrap_or_default();
            return query
                .remove("code")
                .ok_or(format!("The host granted nothing: {reason:?}."));
        }
    }
}

async fn read_query(stream: &mut TcpStream) -> Option<HashMap<String, String>> {
    let mut lines = BufReader::new(stream.take(LONGEST_REQUEST)).lines();
    let request = lines.next_line().await.ok()??;
    while !lines.next_line().await.ok()??.is_empty() {}
    let url = Url::parse("http://localhost")
        .ok()?
        .join(request.split(' ').nth(1)?)
        .ok()?;
    Some(url.query_pairs().into_owned().collect())
}

async fn redeem(link: &Link, form: &[(&str, &str)], web: &Web) -> Attempt<String> {
    // A form is encoded as a query is.
    let mut encoded = link.url.clone();
    encoded.query_pairs_mut().clear().extend_pairs(form);
    let request = web.client().await?.post(link.url.clone());
    let request = request.header(CONTENT_TYPE, "application/x-www-form-urlencoded");
    let request = request.body(encoded.query().unwrap_or_default().to_owned());
    let broken = |error| format!("{link} cannot be reached: {}.", cause(error));
    let response = request.send().await.map_err(broken)?;
    let status = response.status();
    let grant = json::parse::<Grant>(&response.bytes().await.map_err(broken)?);
    let grant = grant.map_err(|_| format!("{link} answered {status}, and gave no token."))?;
    Ok(grant.access_token)
}
