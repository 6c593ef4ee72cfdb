//! Trades one set of keys for those of a role, with STS's `AssumeRole`.

use std::time::Duration;

use async_trait::async_trait;
use groundplan_core::{Result, Value};
use groundplan_io::duration;
use http::header::CONTENT_TYPE;
use http::{Request, Uri};
use object_store::aws::{AwsAuthorizer, AwsCredentialProvider};
use object_store::client::{HttpClient, HttpRequestBody};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde::Deserialize;

use super::profile::Profile;
use super::temporary::{KeySource, Keys};
use crate::backend::arguments::{Arguments, invalid};

/// The parameters of the request.
pub(super) struct Role(Vec<(String, String)>);

impl Role {
    fn new(arn: &str, session_name: Option<&str>) -> Self {
        let mut role = Self(Vec::new());
        role.set("Action", Some("AssumeRole"));
        role.set("Version", Some("2011-06-15"));
        role.set("RoleArn", Some(arn));
        role.set("RoleSessionName", session_name.or(Some("groundplan")));
        role
    }

    fn set(&mut self, name: &str, value: Option<&str>) {
        self.0
            .extend(value.map(|value| (name.to_owned(), value.to_owned())));
    }

    /// The role in the `assume_role` block, or in the older arguments beside it.
    pub fn of_arguments(arguments: &Arguments) -> Result<Option<Self>> {
        let block = arguments.nested("assume_role");
        let text = |name| block.text(name).or(arguments.text(name));
        let Some(arn) = text("role_arn") else {
            return Ok(None);
        };
        let mut role = Self::new(arn, text("session_name"));
        role.set("ExternalId", text("external_id"));
        role.set("Policy", block.text("policy"));
        role.set("SourceIdentity", block.text("source_identity"));
        if let Some(text) = block.text("duration") {
            let duration = duration::parse_limit(text, Duration::from_hours(12));
            let duration = duration.filter(|it| *it >= Duration::from_mins(15));
            let duration =
                duration.ok_or_else(|| invalid("A role's duration must be from 15m to 12h."))?;
            role.set("DurationSeconds", Some(&duration.as_secs().to_string()));
        }
        for (arn, number) in block.texts("policy_arns").into_iter().zip(1..) {
            role.set(&format!("PolicyArns.member.{number}.arn"), Some(arn));
        }
        for (key, number) in block.texts("transitive_tag_keys").into_iter().zip(1..) {
            role.set(&format!("TransitiveTagKeys.member.{number}"), Some(key));
        }
        let tags = block.get("tags").and_then(Value::as_fields);
        for ((key, value), number) in tags.into_iter().flat_map(|it| it.iter()).zip(1..) {
            role.set(&format!("Tags.member.{number}.Key"), Some(key));
            role.set(&format!("Tags.member.{number}.Value"), value.as_str());
        }
        Ok(Some(role))
    }

    pub fn of_profile(profile: &Profile) -> Option<Self> {
        let mut role = Self::new(profile.get("role_arn")?, profile.get("role_session_name"));
        role.set("ExternalId", profile.get("external_id"));
        role.set("DurationSeconds", profile.get("duration_seconds"));
        Some(role)
    }

    fn form(&self) -> String {
        let pair = |(name, value): &(String, String)| {
            format!("{name}={}", utf8_percent_encode(value, NON_ALPHANUMERIC))
        };
        self.0.iter().map(pair).collect::<Vec<_>>().join("&")
    }
}

pub(super) struct AssumedRole {
    pub role: Role,
    /// The keys that may assume it.
    pub base: AwsCredentialProvider,
    pub client: HttpClient,
    pub endpoint: Uri,
    pub region: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Response {
    assume_role_result: Option<Granted>,
    error: Option<Refusal>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Granted {
    credentials: Keys,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Refusal {
    message: String,
}

impl AssumedRole {
    async fn ask(&self) -> Result<Keys, Box<dyn std::error::Error + Send + Sync>> {
        let base = self.base.get_credential().await?;
        let mut request = Request::post(self.endpoint.clone())
            .header(CONTENT_TYPE, "application/x-www-form-urlencoded")
            .body(HttpRequestBody::from(self.role.form()))?;
        AwsAuthorizer::new(&base, "sts", &self.region).try_authorize(&mut request, None)?;
        let answer = self.client.execute(request).await?;
        let status = answer.status();
        let body = answer.into_body().bytes().await?;
        // The parser's own words might quote a key.
        match quick_xml::de::from_reader(&body[..]) {
            Ok(Response {
                assume_role_result: Some(granted),
                ..
            }) => Ok(granted.credentials),
            Ok(Response {
                error: Some(refusal),
                ..
            }) => Err(refusal.message.into()),
            _ => Err(format!("it answered {status}").into()),
        }
    }
}

#[async_trait]
impl KeySource for AssumedRole {
    async fn fetch(&self) -> Result<Keys, String> {
        let keys = self.ask().await;
        keys.map_err(|error| format!("assuming the role at {} failed: {error}", self.endpoint))
    }
}
