//! Keys that expire, and are fetched again shortly before they do.

use std::fmt;
use std::sync::Arc;

use async_trait::async_trait;
use groundplan_core::Redactor;
use jiff::{SignedDuration, Timestamp};
use object_store::CredentialProvider;
use object_store::aws::{AwsCredential, AwsCredentialProvider};
use serde::Deserialize;
use tokio::sync::Mutex;

const RENEWAL_MARGIN: SignedDuration = SignedDuration::from_mins(2);

/// Keys as both STS and a credential process give them.
#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
pub(super) struct Keys {
    access_key_id: String,
    secret_access_key: String,
    session_token: Option<String>,
    expiration: Option<Timestamp>,
}

#[async_trait]
pub(super) trait KeySource: Send + Sync + 'static {
    /// The error is a clause that says what failed.
    async fn fetch(&self) -> Result<Keys, String>;
}

pub(super) fn provider(source: impl KeySource, redactor: &Redactor) -> AwsCredentialProvider {
    Arc::new(Renewing {
        source: Box::new(source),
        redactor: redactor.clone(),
        current: Mutex::default(),
    })
}

struct Renewing {
    source: Box<dyn KeySource>,
    redactor: Redactor,
    current: Mutex<Option<(Arc<AwsCredential>, Option<Timestamp>)>>,
}

impl fmt::Debug for Renewing {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("temporary keys")
    }
}

impl Renewing {
    fn accept(&self, keys: Keys) -> Result<AwsCredential, String> {
        let token = keys.session_token.filter(|token| !token.is_empty());
        for secret in token.iter().chain([&keys.secret_access_key]) {
            self.redactor.remember(secret);
        }
        // These go into headers, which cannot hold such characters.
        if token
            .iter()
            .chain([&keys.access_key_id])
            .any(|it| it.contains(char::is_control))
        {
            return Err("the temporary keys hold a control character".to_owned());
        }
        Ok(AwsCredential {
            key_id: keys.access_key_id,
            secret_key: keys.secret_access_key,
            token,
        })
    }
}

#[async_trait]
impl CredentialProvider for Renewing {
    type Credential = AwsCredential;

    #[expect(
        clippy::disallowed_methods,
        reason = "the server judges an expiry by the real time"
    )]
    async fn get_credential(&self) -> object_store::Result<Arc<AwsCredential>> {
        let mut current = self.current.lock().await;
        if let Some((credential, expiry)) = &*current
            && expiry.is_none_or(|it| Timestamp::now().duration_until(it) > RENEWAL_MARGIN)
        {
            return Ok(credential.clone());
        }
        let failed = |reason: String| object_store::Error::Generic {
            store: "S3",
            source: reason.into(),
        };
        let keys = self.source.fetch().await.map_err(failed)?;
        let expiry = keys.expiration;
        let credential = Arc::new(self.accept(keys).map_err(failed)?);
        *current = Some((credential.clone(), expiry));
        Ok(credential)
    }
}
