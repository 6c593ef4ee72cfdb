//! The provider block, and the environment variables that stand in for its arguments.

use std::time::Duration;

use groundplan_core::schema::{Attribute, BlockSchema};
use groundplan_core::{Code, Diagnostic, Path, Result, Type, Value};
use groundplan_io::{Environment, Workspace};
use reqwest::Url;

const ENDPOINT: &str = "https://api.digitalocean.com";
const LARGEST_NUMBER: f64 = 86_400.0;
/// The service allows 250 a minute. The rest is a margin, since it counts by its own clock.
const DEFAULT_RATE: Rate = Rate {
    requests: 240,
    period: Duration::from_secs(60),
};

/// How one provider block reaches the API.
pub struct Settings {
    /// False while part of the block is unknown. Nothing is contacted then.
    pub is_known: bool,
    pub token: Option<String>,
    pub endpoint: String,
    /// Absent if there is no limit.
    pub rate: Option<Rate>,
    /// How often a failed request is sent again.
    pub retries: u32,
    pub shortest_backoff: Duration,
    pub longest_backoff: Duration,
    pub poll_interval: Duration,
    /// How long something that was created or changed may take to show in reads.
    pub settle_time: Duration,
}

/// At most so many requests in any such period.
#[derive(Clone, Copy)]
pub struct Rate {
    pub requests: usize,
    pub period: Duration,
}

/// What the provider block accepts.
pub fn schema() -> BlockSchema {
    let string = |name, description| Attribute::optional(name, Type::String, description);
    let number = |name, description| Attribute::optional(name, Type::Number, description);
    let unused = |name| string(name, "Accepted and unused: Spaces is not supported.");
    BlockSchema::of(vec![
        string("token", "The API token. Default: DIGITALOCEAN_TOKEN.").sensitive(),
        string(
            "api_endpoint",
            "The API's URL. Default: DIGITALOCEAN_API_URL.",
        ),
        number(
            "requests_per_second",
            "0 for no limit. Default: 240 requests in any minute.",
        ),
        number(
            "http_retry_max",
            "How often a failed request is sent again. Default: 4.",
        ),
        number(
            "http_retry_wait_min",
            "The first pause between attempts, in seconds. Default: 1.",
        ),
        number(
            "http_retry_wait_max",
            "The longest pause between attempts, in seconds. Default: 30.",
        ),
        unused("spaces_endpoint"),
        unused("spaces_access_id").sensitive(),
        unused("spaces_secret_key").sensitive(),
    ])
}

impl Settings {
    /// Reads a provider block's values. What they leave out comes from the workspace's environment.
    pub fn read(config: &Value, workspace: &Workspace) -> Result<Self> {
        let environment = &workspace.environment;
        let argument = |name| number_argument(config, name, environment);
        // The poll interval and the settle time have a variable, and no argument to point at.
        let variable = |name| number_variable(name, "", environment);
        let seconds =
            |given: Option<f64>, default| Duration::from_secs_f64(given.unwrap_or(default));

        let rate = match argument("requests_per_second")? {
            None => Some(DEFAULT_RATE),
            Some(per_second) if per_second > 0.0 => Some(Rate {
                requests: 1,
                period: Duration::from_secs_f64(per_second.max(0.001).recip()),
            }),
            Some(_) => None,
        };
        Ok(Self {
            is_known: config.is_wholly_known() && !config.has_withheld(),
            token: token(config, workspace)?,
            endpoint: endpoint(config, environment)?,
            rate,
            retries: argument("http_retry_max")?.map_or(4, |count| count as u32),
            shortest_backoff: seconds(argument("http_retry_wait_min")?, 1.0),
            longest_backoff: seconds(argument("http_retry_wait_max")?, 30.0),
            poll_interval: seconds(variable("GROUNDPLAN_DIGITALOCEAN_POLL_INTERVAL")?, 3.0),
            settle_time: seconds(variable("GROUNDPLAN_DIGITALOCEAN_SETTLE_TIME")?, 30.0),
        })
    }
}

fn token(config: &Value, workspace: &Workspace) -> Result<Option<String>> {
    let given = text_argument(config, "token")
        .or_else(|| text_variable("DIGITALOCEAN_TOKEN", &workspace.environment))
        .or_else(|| text_variable("DIGITALOCEAN_ACCESS_TOKEN", &workspace.environment));
    let Some(token) = given else {
        return Ok(None);
    };
    let token = token.trim().trim_matches('\'');
    workspace.redactor.remember(token);
    if !token.bytes().all(|byte| byte.is_ascii_graphic()) {
        let detail = "The token holds a space, a line break or a character outside ASCII.";
        return Err(invalid("token", detail).into());
    }
    Ok((!token.is_empty()).then(|| token.to_owned()))
}

fn endpoint(config: &Value, environment: &Environment) -> Result<String> {
    let text = text_argument(config, "api_endpoint")
        .or_else(|| text_variable("DIGITALOCEAN_API_URL", environment))
        .unwrap_or(ENDPOINT);
    match Url::parse(text.trim()) {
        Ok(url) if is_plain_url(&url) => Ok(url.as_str().trim_end_matches('/').to_owned()),
        _ => {
            let detail =
                format!("api_endpoint or DIGITALOCEAN_API_URL must be a URL like {ENDPOINT}.");
            Err(invalid("api_endpoint", detail).into())
        }
    }
}

fn is_plain_url(url: &Url) -> bool {
    matches!(url.scheme(), "http" | "https")
        && url.query().is_none()
        && url.fragment().is_none()
        && url.username().is_empty()
        && url.password().is_none()
}

fn text_argument<'a>(config: &'a Value, name: &str) -> Option<&'a str> {
    config.get(name)?.as_str()
}

fn text_variable<'a>(name: &str, environment: &'a Environment) -> Option<&'a str> {
    environment.get(name).filter(|text| !text.trim().is_empty())
}

/// The argument `name`, or else the variable `DIGITALOCEAN_NAME`.
fn number_argument(config: &Value, name: &str, environment: &Environment) -> Result<Option<f64>> {
    if let Some(number) = config.get(name).and_then(Value::as_number) {
        return in_range(Some(number.to_f64()), name, name).map(Some);
    }
    let variable = format!("DIGITALOCEAN_{}", name.to_uppercase());
    number_variable(&variable, name, environment)
}

fn number_variable(name: &str, argument: &str, environment: &Environment) -> Result<Option<f64>> {
    let Some(text) = text_variable(name, environment) else {
        return Ok(None);
    };
    in_range(text.trim().parse().ok(), name, argument).map(Some)
}

/// `source` is the name of the argument or variable that gave the number.
fn in_range(number: Option<f64>, source: &str, argument: &str) -> Result<f64> {
    match number {
        Some(number) if (0.0..=LARGEST_NUMBER).contains(&number) => Ok(number),
        _ => {
            let detail = format!("{source} must be a number from 0 to {LARGEST_NUMBER}.");
            Err(invalid(argument, detail).into())
        }
    }
}

fn invalid(argument: &str, detail: impl Into<String>) -> Diagnostic {
    Diagnostic::error(
        Code::InvalidArgument,
        "Invalid DigitalOcean setting",
        detail,
    )
    .in_argument(Path::keys([argument]))
}

#[cfg(test)]
mod tests {
    use groundplan_core::MASK;

    use super::*;

    #[test]
    fn the_block_comes_before_the_workspace_and_the_token_is_masked() {
        let environment = Environment::from_iter([
            ("DIGITALOCEAN_TOKEN", " "),
            ("DIGITALOCEAN_ACCESS_TOKEN", "'canary-4417'\n"),
            ("DIGITALOCEAN_API_URL", "https://api.example/"),
            ("DIGITALOCEAN_HTTP_RETRY_MAX", "9"),
        ]);
        let workspace = Workspace::new("/", environment);
        let config = Value::object([("http_retry_max", 2.into())]);
        let settings = Settings::read(&config, &workspace).unwrap();

        assert_eq!(settings.token.as_deref(), Some("canary-4417"));
        assert_eq!(settings.endpoint, "https://api.example");
        assert_eq!(settings.retries, 2);
        assert_eq!(workspace.redactor.mask("canary-4417"), MASK);
    }
}
