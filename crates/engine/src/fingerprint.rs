//! What the configuration wants for an object, as the digests that a hold compares.

use groundplan_core::{Digest, Value};
use groundplan_sdk::Desired;

use crate::vault::Vault;

/// The fingerprint of an object that the configuration does not want.
pub(crate) fn of_absence() -> Digest {
    Digest::of(b"absent")
}

/// Among a hold's fingerprints, it says that the others rest on values of other held objects.
pub(crate) fn of_dependence() -> Digest {
    Digest::of(b"dependent")
}

pub(crate) fn of_spec(spec: &Value, vault: &Vault) -> Digest {
    vault.digest(&vault.seal(spec))
}

pub(crate) fn of_inputs(desired: &Desired, vault: &Vault) -> Option<Digest> {
    let inputs = desired.made_from.as_ref()?;
    Some(vault.digest_bytes(inputs.as_bytes()))
}

/// That of its spec, and then that of its inputs if its provider names them.
pub(crate) fn of_desired(desired: &Desired, vault: &Vault) -> Vec<Digest> {
    let mut all = vec![of_spec(&desired.spec, vault)];
    all.extend(of_inputs(desired, vault));
    all
}
