//! Swaps secrets for keyed digests, and back.
//!
//! To seal a value is to replace each of its secrets by a digest, after which that part is said to
//! be withheld. To unseal it is to put the secrets back.

use std::borrow::Cow;
use std::collections::HashMap;
use std::sync::Arc;

use groundplan_core::schema::BlockSchema;
use groundplan_core::{Data, Digest, Redactor, Step, Type, Value};
use groundplan_sdk::{Object, Preview};
use groundplan_state::SealedSecrets;
use parking_lot::Mutex;

/// The secrets that this run has seen, by digest. Clones share them.
///
/// Nothing that is stored holds a secret in clear. One comes back when the configuration or the live
/// system gives the very same value again, or when a plugin's record is decrypted.
#[derive(Clone)]
pub(crate) struct Vault {
    key: [u8; 32],
    redactor: Redactor,
    secrets: Arc<Mutex<Secrets>>,
}

#[derive(Default)]
struct Secrets {
    by_digest: HashMap<Digest, Value>,
    /// From the digest of a fresh credential to the digest of the earlier one that it stands in
    /// for. The fresh one is sealed under the earlier digest, so that it is no change.
    stand_ins: HashMap<Digest, Digest>,
}

impl Vault {
    /// `redactor` is told of every secret that the vault sees.
    pub fn new(key: [u8; 32], redactor: &Redactor) -> Self {
        Self {
            key,
            redactor: redactor.clone(),
            secrets: Arc::default(),
        }
    }

    pub fn key(&self) -> [u8; 32] {
        self.key
    }

    /// The keyed digest of a file or a piece of source text.
    pub fn digest_bytes(&self, bytes: &[u8]) -> Digest {
        Digest::finish(blake3::Hasher::new_keyed(&self.key).update(bytes))
    }

    /// The keyed digest of a value. Marks do not change it, but withholding a part does.
    pub fn digest(&self, value: &Value) -> Digest {
        let mut hasher = blake3::Hasher::new_keyed(&self.key);
        value.hash_into(&mut hasher);
        Digest::finish(&hasher)
    }

    /// `value` with every secret withheld, and so fit to store or show.
    ///
    /// An ephemeral part becomes null, since not even its digest may be stored.
    pub fn seal(&self, value: &Value) -> Value {
        if !value.has_secret() {
            return value.clone();
        }
        value.rewrite(&mut |part| {
            if !part.is_sensitive() || part.is_withheld() {
                return None;
            }
            if part.is_null() {
                return Some(part.clone().unmarked());
            }
            self.redactor.remember_secrets_in(part);
            if part.has_ephemeral() {
                return Some(self.seal(&part.without_ephemerals()));
            }
            if !part.is_wholly_known() {
                return Some(Value::unknown(Type::Any).sensitive());
            }
            let digest = self.digest(part);
            let mut secrets = self.secrets.lock();
            let digest = secrets.stand_ins.get(&digest).copied().unwrap_or(digest);
            secrets
                .by_digest
                .entry(digest)
                .or_insert_with(|| part.clone());
            Some(Value::new(Data::Withheld(digest)))
        })
    }

    /// Takes note of the secrets in `value`.
    pub fn learn(&self, value: &Value) {
        self.seal(value);
    }

    /// Takes note of secrets that were stored with their digests.
    pub fn learn_stored(&self, stored: SealedSecrets) {
        for (digest, secret) in stored {
            self.redactor.remember_secrets_in(&secret);
            self.secrets.lock().by_digest.insert(digest, secret);
        }
    }

    /// Adds to `found` the secret behind each digest in `value`. Returns false if any is unknown.
    pub fn collect_secrets(&self, value: &Value, found: &mut SealedSecrets) -> bool {
        let mut is_complete = true;
        value.rewrite(&mut |part| {
            if let Data::Withheld(digest) = part.data() {
                let secret = self.secrets.lock().by_digest.get(digest).cloned();
                match secret {
                    Some(secret) => {
                        is_complete &= self.collect_secrets(&secret, found);
                        found.insert(*digest, secret);
                    }
                    None => is_complete = false,
                }
            }
            None
        });
        is_complete
    }

    /// `value` with every secret that this run has seen put back.
    pub fn unseal(&self, value: &Value) -> Value {
        if !value.has_withheld() {
            return value.clone();
        }
        value.rewrite(&mut |part| match part.data() {
            Data::Withheld(digest) => self.secrets.lock().by_digest.get(digest).cloned(),
            _ => None,
        })
    }

    /// Seals both sides of a diff, each also where the other is secret.
    ///
    /// A value that becomes a secret, or stops being one, is thus never shown.
    pub fn seal_pair(&self, before: &Value, after: &Value) -> (Value, Value) {
        (
            self.seal(&before.marked_like(after)),
            self.seal(&after.marked_like(before)),
        )
    }

    /// A preview of both sides, sealed as by [`Vault::seal_pair`].
    pub fn seal_preview(&self, before: &Value, after: &Value) -> Preview {
        let (before, after) = self.seal_pair(before, after);
        Preview { before, after }
    }

    pub fn seal_object(&self, object: &Object) -> Object {
        map_values(object, |value| self.seal(value))
    }

    /// Like [`Vault::seal_object`]. Most objects have no secrets, and are not copied.
    pub fn sealed_object(&self, object: Object) -> Object {
        if any_value(&object, Value::has_secret) {
            return self.seal_object(&object);
        }
        object
    }

    pub fn unseal_object(&self, object: &Object) -> Object {
        map_values(object, |value| self.unseal(value))
    }

    /// Like [`Vault::unseal_object`]. Most objects have no secrets, and are not copied.
    pub fn unsealed_object<'a>(&self, object: &'a Object) -> Cow<'a, Object> {
        if !any_value(object, Value::has_withheld) {
            return Cow::Borrowed(object);
        }
        Cow::Owned(self.unseal_object(object))
    }

    /// The object with the secrets of its spec put back. Most have none, and are not copied.
    pub fn with_spec_unsealed<'a>(&self, object: &'a Object) -> Cow<'a, Object> {
        if !object.spec.has_withheld() {
            return Cow::Borrowed(object);
        }
        Cow::Owned(Object {
            spec: self.unseal(&object.spec),
            ..object.clone()
        })
    }

    /// Lets the credentials in `fresh` stand in for those that are withheld in `earlier`.
    ///
    /// Each read of a `reissued` attribute gives a new secret, so the earlier one never comes back.
    pub fn renew_credentials(&self, schema: &BlockSchema, earlier: &Value, fresh: &Value) {
        self.learn(fresh);
        let is_reissued = |step: &Step| match step {
            Step::Key(name) => schema.attribute(name).is_some_and(|found| found.reissued),
            Step::Index(_) => false,
        };
        for path in earlier.paths_where(&Value::is_withheld) {
            if path.0.first().is_some_and(is_reissued)
                && let Some(Data::Withheld(digest)) = earlier.at(&path).map(Value::data)
                && let Some(credential) = fresh.at(&path)
                && !credential.is_withheld()
                && !credential.is_null()
            {
                let mut secrets = self.secrets.lock();
                let entry = secrets.by_digest.entry(*digest);
                entry.or_insert_with(|| credential.clone().sensitive());
                secrets.stand_ins.insert(self.digest(credential), *digest);
            }
        }
    }
}

impl groundplan_sdk::Secrets for Vault {
    fn restore(&self, sealed: &Value, candidates: &Value) -> Value {
        self.learn(candidates);
        self.unseal(sealed)
    }
}

/// Hidden data is a secret whatever its marks, so it passes any test.
fn any_value(object: &Object, test: impl Fn(&Value) -> bool) -> bool {
    let values = [&object.spec, &object.attributes, object.watched()];
    !object.hidden.is_null() || values.into_iter().any(test)
}

fn map_values(object: &Object, change: impl Fn(&Value) -> Value) -> Object {
    Object {
        identity: object.identity.clone(),
        spec: change(&object.spec),
        attributes: change(&object.attributes),
        watched: object.watched.as_ref().map(&change),
        private: object.private.clone(),
        hidden: change(&object.hidden.clone().sensitive_if(!object.hidden.is_null())),
        found: object.found,
    }
}

/// Whether a sealed value has an unknown or withheld part, which apply has to fill in.
pub(crate) fn is_incomplete(value: &Value) -> bool {
    !value.is_wholly_known() || value.has_withheld()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_same_secret_under_the_same_key_comes_back() {
        let value = |secret: &str| {
            Value::object([
                ("user", "ops".into()),
                ("token", Value::from(secret).sensitive()),
            ])
        };
        let sealed = Vault::new([1; 32], &Redactor::default()).seal(&value("first-token"));
        assert!(
            !serde_json::to_string(&sealed)
                .unwrap()
                .contains("first-token")
        );

        for (key, secret, comes_back) in [
            (1, "first-token", true),
            (1, "other-token", false),
            (2, "first-token", false),
        ] {
            let later = Vault::new([key; 32], &Redactor::default());
            later.learn(&value(secret));
            assert_eq!(later.unseal(&sealed) == value("first-token"), comes_back);
        }
    }
}
