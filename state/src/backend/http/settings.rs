//! What a `backend "http"` block accepts: Terraform's arguments, each also as `TF_HTTP_NAME`.

use std::time::Duration;

use groundplan_core::schema::{Attribute, BlockSchema};
use groundplan_core::{Result, Type, Value};
use groundplan_io::retry::Backoff;
use groundplan_io::{Workspace, http};
use reqwest::header::{HeaderMap, HeaderName, HeaderValue};
use reqwest::{Certificate, Client, Identity, Method, Url};

use super::server::{Call, Server};
use crate::backend::arguments::{Arguments, invalid, lease_attribute, timeout_attribute};

pub(in crate::backend) fn schema() -> BlockSchema {
    let text = |name, description| Attribute::optional(name, Type::String, description);
    let number = |name, description| Attribute::optional(name, Type::Number, description);
    BlockSchema::of(vec![
        text(
            "address",
            "The state's URL. Each argument defaults to `TF_HTTP_` and its name.",
        ),
        text("update_method", "Default: `POST`."),
        text("lock_address", "Without it, runs do not take turns."),
        text("lock_method", "Default: `LOCK`. GitLab needs `POST`."),
        text("unlock_address", "It is needed along with `lock_address`."),
        text("unlock_method", "Default: `UNLOCK`. GitLab needs `DELETE`."),
        text("username", "For basic authentication."),
        text("password", "For basic authentication.").sensitive(),
        Attribute::optional(
            "headers",
            Type::map(Type::String),
            "Sent with each request.",
        )
        .sensitive(),
        Attribute::optional(
            "skip_cert_verification",
            Type::Bool,
            "Do not verify the server's certificate.",
        ),
        text("client_ca_certificate_pem", "More authorities to trust."),
        text(
            "client_certificate_pem",
            "The certificate to show to the server.",
        ),
        text("client_private_key_pem", "That certificate's key.").sensitive(),
        number(
            "retry_max",
            "How often a failed request is sent again. Default: 2.",
        ),
        number("retry_wait_min", "The first pause, in seconds. Default: 1."),
        number(
            "retry_wait_max",
            "The longest pause, in seconds. Default: 30.",
        ),
        lease_attribute(),
        timeout_attribute(),
    ])
}

struct Settings<'a> {
    arguments: &'a Arguments,
    workspace: &'a Workspace,
}

pub(super) fn server(arguments: &Arguments, workspace: &Workspace) -> Result<Server> {
    let settings = Settings {
        arguments,
        workspace,
    };
    let update = settings.call("address", "update_method", "POST")?;
    let update =
        update.ok_or_else(|| invalid("The http backend needs address or TF_HTTP_ADDRESS."))?;
    let lock = settings.call("lock_address", "lock_method", "LOCK")?;
    let unlock = settings.call("unlock_address", "unlock_method", "UNLOCK")?;
    if lock.is_some() != unlock.is_some() {
        return Err(invalid("lock_address and unlock_address must be set together.").into());
    }
    let seconds = |name, default| {
        settings
            .number(name, default)
            .map(|it| Duration::from_secs(it.into()))
    };
    let login = settings.text("username").map(|user| {
        let password = settings.text("password").unwrap_or_default();
        workspace.redactor.remember(password);
        (user.to_owned(), password.to_owned())
    });
    Ok(Server {
        client: settings.client()?,
        update,
        lock: lock.zip(unlock),
        login,
        retries: settings.number("retry_max", 2)?.into(),
        backoff: Backoff {
            first: seconds("retry_wait_min", 1)?,
            longest: seconds("retry_wait_max", 30)?,
        },
        request_timeout: arguments.request_timeout()?,
        workspace: workspace.clone(),
    })
}

impl Settings<'_> {
    fn text(&self, name: &str) -> Option<&str> {
        let variable = format!("TF_HTTP_{}", name.to_uppercase());
        self.arguments
            .text(name)
            .or(self.workspace.environment.get(&variable))
    }

    fn number(&self, name: &str, default: u16) -> Result<u16> {
        if let Some(number) = self.arguments.whole_number(name, 0..=3600)? {
            return Ok(number);
        }
        let parsed = self.text(name).map_or(Ok(default), str::parse);
        parsed.map_err(|_| invalid(format!("{name} must be a whole number.")).into())
    }

    fn call(&self, address: &str, method: &str, default: &str) -> Result<Option<Call>> {
        let Some(text) = self.text(address) else {
            return Ok(None);
        };
        // The text is not quoted, since it may hold a password.
        let url = Url::parse(text.trim())
            .ok()
            .filter(|it| matches!(it.scheme(), "http" | "https"));
        let url = url.ok_or_else(|| invalid(format!("{address} must be an HTTP or HTTPS URL.")))?;
        let name = self.text(method).unwrap_or(default);
        let method = Method::from_bytes(name.as_bytes())
            .map_err(|_| invalid(format!("{name:?} is not an HTTP method.")))?;
        Ok(Some(Call { method, url }))
    }

    fn client(&self) -> Result<Client> {
        let unusable =
            |name: &'static str| move |_| invalid(format!("{name} is not in the PEM format."));
        let is_insecure = self.arguments.flag("skip_cert_verification") == Some(true);
        // A redirect would turn a write into a read, which then seems to have succeeded.
        let mut builder = http::client(Duration::MAX)
            .redirect(reqwest::redirect::Policy::none())
            .default_headers(self.headers()?)
            .tls_danger_accept_invalid_certs(is_insecure);
        if let Some(pem) = self.text("client_ca_certificate_pem") {
            let authorities = Certificate::from_pem_bundle(pem.as_bytes());
            builder = builder
                .tls_certs_merge(authorities.map_err(unusable("client_ca_certificate_pem"))?);
        }
        match (
            self.text("client_certificate_pem"),
            self.text("client_private_key_pem"),
        ) {
            (Some(certificate), Some(key)) => {
                let identity = Identity::from_pem(format!("{certificate}\n{key}").as_bytes());
                builder = builder
                    .identity(identity.map_err(unusable("The client's certificate or key"))?);
            }
            (None, None) => {}
            _ => {
                let detail =
                    "client_certificate_pem and client_private_key_pem must be set together.";
                return Err(invalid(detail).into());
            }
        }
        let client = builder.build();
        client
            .map_err(|error| invalid(format!("The http backend cannot be set up: {error}.")).into())
    }

    fn headers(&self) -> Result<HeaderMap> {
        let mut headers = HeaderMap::new();
        let written = self.arguments.get("headers").and_then(Value::as_fields);
        for (name, value) in written.into_iter().flat_map(|it| it.iter()) {
            let value = HeaderValue::from_str(value.as_str().unwrap_or_default()).ok();
            let Some((header, mut value)) = HeaderName::from_bytes(name.as_bytes()).ok().zip(value)
            else {
                return Err(invalid("A name or a value in headers cannot be sent in HTTP.").into());
            };
            value.set_sensitive(true);
            headers.insert(header, value);
        }
        Ok(headers)
    }
}
