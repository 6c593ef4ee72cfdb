//! One connection to PostgreSQL, made when it is first needed and again if it breaks.

use std::sync::{Arc, LazyLock};
use std::time::Duration;

use groundplan_core::Result;
use groundplan_io::retry::{Backoff, Progress, retry};
use groundplan_io::{Workspace, http};
use percent_encoding::percent_decode_str;
use regex::Regex;
use tokio::sync::Mutex;
use tokio_postgres::config::Host;
use tokio_postgres::error::SqlState;
use tokio_postgres::types::{ToSql, Type};
use tokio_postgres::{Client, Config, Row};
use tokio_postgres_rustls::MakeRustlsConnect;

use super::tls::TlsSettings;
use crate::backend::arguments::invalid;

const RETRIES: u32 = 4;
const BACKOFF: Backoff = Backoff {
    first: Duration::from_millis(200),
    longest: Duration::from_secs(3),
};

/// The settings about TLS, in a URL's query or as words. The driver knows only some of them.
static TLS_SETTING: LazyLock<Option<Regex>> = LazyLock::new(|| {
    Regex::new(r"(^|[?&\s])(sslmode|sslrootcert|sslcert|sslkey)\s*=\s*('[^']*'|[^&\s]*)&?").ok()
});

pub(super) type Parameters<'a> = &'a [(&'a (dyn ToSql + Sync), Type)];

/// Why a statement gave no rows.
pub(super) struct Failure {
    /// Set if the server itself refused.
    pub code: Option<SqlState>,
    pub reason: String,
}

impl From<tokio_postgres::Error> for Failure {
    fn from(error: tokio_postgres::Error) -> Self {
        let reason = match error.as_db_error() {
            Some(refusal) => refusal.message().to_owned(),
            None => http::causes(&error)
                .map(ToString::to_string)
                .collect::<Vec<_>>()
                .join(": "),
        };
        Self {
            code: error.code().cloned(),
            reason,
        }
    }
}

pub(super) struct Database {
    config: Config,
    tls: MakeRustlsConnect,
    time_limit: Duration,
    workspace: Workspace,
    client: Mutex<Option<Arc<Client>>>,
}

impl Database {
    /// Reads a connection string. What that leaves out comes from the `PG*` variables.
    pub fn new(settings: &str, time_limit: Duration, workspace: &Workspace) -> Result<Self> {
        let (rest, mut tls) = split_off_tls(settings.trim());
        // The driver's error could quote a part of the password.
        let mut config: Config = rest.parse().map_err(|_| {
            invalid("conn_str must be a URL such as postgres://USER@HOST/DATABASE, or settings such as \"host=db user=ci\".")
        })?;
        fill_in(&mut config, workspace)?;
        if let Some(password) = config.get_password() {
            workspace
                .redactor
                .remember(&String::from_utf8_lossy(password));
        }
        tls.fill_in(workspace);
        let is_local = config
            .get_hosts()
            .iter()
            .all(|host| matches!(host, Host::Unix(_)));
        config.ssl_mode(tls.mode(is_local)?);
        Ok(Self {
            config,
            tls: MakeRustlsConnect::new(tls.client_config(workspace)?),
            time_limit,
            workspace: workspace.clone(),
            client: Mutex::default(),
        })
    }

    /// Such as `postgres://db:5432/infra`. It has no user, since several may share a state.
    pub fn name(&self) -> String {
        let host = match self.config.get_hosts().first() {
            Some(Host::Tcp(name)) => name.clone(),
            Some(Host::Unix(directory)) => directory.display().to_string(),
            None => String::new(),
        };
        let port = self.config.get_ports().first().unwrap_or(&5432);
        let database = self.config.get_dbname().or(self.config.get_user());
        format!("postgres://{host}:{port}/{}", database.unwrap_or_default())
    }

    /// Each statement is its own transaction, and may be sent twice if its answer is lost.
    pub async fn query(
        &self,
        statement: &str,
        parameters: Parameters<'_>,
    ) -> Result<Vec<Row>, Failure> {
        let subject = format!("the state's database {}", self.name());
        let is_passing = |failure: &Failure| {
            // Class 57 is a server that is starting or stopping.
            failure
                .code
                .as_ref()
                .is_none_or(|code| code.code().starts_with("57"))
        };
        let attempt = || async {
            let send = async {
                Ok(self
                    .client()
                    .await?
                    .query_typed(statement, parameters)
                    .await?)
            };
            let limit = self.time_limit;
            let answer = tokio::time::timeout(limit, send).await.unwrap_or_else(|_| {
                let reason = format!("no answer within {limit:?}");
                Err(Failure { code: None, reason })
            });
            if answer.as_ref().is_err_and(is_passing)
                && let Ok(mut client) = self.client.try_lock()
            {
                *client = None;
            }
            answer
        };
        let started = tokio::time::Instant::now();
        let pause_after = |failure: &Failure, Progress { retries, backoff }| {
            let has_time = started.elapsed() < self.time_limit * 2;
            (is_passing(failure) && retries < RETRIES && has_time).then_some(backoff)
        };
        let answer = self
            .workspace
            .waits
            .request(&subject, retry(BACKOFF, attempt, pause_after))
            .await;
        answer.unwrap_or_else(|abandoned| {
            let reason = abandoned.to_string();
            Err(Failure { code: None, reason })
        })
    }

    async fn client(&self) -> Result<Arc<Client>, Failure> {
        let mut kept = self.client.lock().await;
        if let Some(client) = kept.as_ref().filter(|client| !client.is_closed()) {
            return Ok(client.clone());
        }
        let (client, connection) = self.config.connect(self.tls.clone()).await?;
        tokio::spawn(connection);
        Ok(kept.insert(Arc::new(client)).clone())
    }
}

/// The connection string without its settings about TLS, and those settings.
fn split_off_tls(settings: &str) -> (String, TlsSettings) {
    let mut tls = TlsSettings::default();
    let mut rest = settings.to_owned();
    while let Some(found) = TLS_SETTING
        .as_ref()
        .and_then(|pattern| pattern.captures(&rest))
    {
        let value = percent_decode_str(found[3].trim_matches('\'')).decode_utf8_lossy();
        tls.set(&found[2], &value);
        let whole = found.get_match().range();
        let before = found[1].to_owned();
        rest.replace_range(whole, &before);
    }
    (rest.trim_end_matches(['?', '&']).to_owned(), tls)
}

fn fill_in(config: &mut Config, workspace: &Workspace) -> Result<()> {
    let variable = |name| workspace.environment.get(name);
    if config.get_hosts().is_empty() {
        let detail = "The pg backend needs a host. Set conn_str, PG_CONN_STR or PGHOST.";
        config.host(variable("PGHOST").ok_or_else(|| invalid(detail))?);
    }
    if let Some(port) = variable("PGPORT").filter(|_| config.get_ports().is_empty()) {
        config.port(port.parse().map_err(|_| invalid("PGPORT is not a port."))?);
    }
    if let Some(user) = variable("PGUSER").filter(|_| config.get_user().is_none()) {
        config.user(user);
    }
    if let Some(password) = variable("PGPASSWORD").filter(|_| config.get_password().is_none()) {
        config.password(password);
    }
    if let Some(name) = variable("PGDATABASE").filter(|_| config.get_dbname().is_none()) {
        config.dbname(name);
    }
    if config.get_application_name().is_none() {
        config.application_name("groundplan");
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_settings_about_tls_are_taken_out_of_both_forms() {
        for (settings, rest) in [
            (
                "postgres://h/d?sslmode=verify-ca&sslrootcert=a%20b",
                "postgres://h/d",
            ),
            (
                "postgres://h/d?sslrootcert=a%20b&user=u&sslmode=verify-ca",
                "postgres://h/d?user=u",
            ),
            ("sslmode = verify-ca host=h sslrootcert='a b'", " host=h "),
        ] {
            let (found, tls) = split_off_tls(settings);
            assert_eq!(found, rest);
            assert_eq!(tls.mode.as_deref(), Some("verify-ca"));
            assert_eq!(tls.authorities.as_deref(), Some("a b"));
        }
    }
}
