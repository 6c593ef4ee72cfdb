//! What can be told about certificates and password hashes, which rest on other values.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;

/// How the authority key identifier and the subject key identifier start in DER.
const KEY_IDENTIFIERS: [&[u8]; 2] = [
    b"\x55\x1d\x23\x04\x18\x30\x16\x80\x14",
    b"\x55\x1d\x0e\x04\x16\x04\x14",
];
const KEY_IDENTIFIER_BYTES: usize = 20;
const BCRYPT_LENGTH: usize = 60;
/// Each try takes a twentieth of a second.
const MAX_PASSWORDS: usize = 64;

pub fn is_certificate(text: &str) -> bool {
    text.starts_with("-----BEGIN CERTIFICATE-----")
}

/// What tells the authority that signed a certificate, or that it is, from any other.
pub fn authority(pem: &str) -> Option<Vec<u8>> {
    let body = pem.split("-----").nth(2).filter(|_| is_certificate(pem))?;
    let der = STANDARD
        .decode(String::from_iter(body.split_whitespace()))
        .ok()?;
    KEY_IDENTIFIERS.iter().find_map(|marker| {
        let start = der.windows(marker.len()).position(|it| it == *marker)? + marker.len();
        Some(der.get(start..start + KEY_IDENTIFIER_BYTES)?.to_vec())
    })
}

/// Whether the hash in `fresh` is of one of the `passwords`, and that in `earlier` of another.
///
/// A hash has a random salt, so keeping it would hide a change of the password.
pub fn is_of_new_password(fresh: &str, earlier: &str, passwords: &[String]) -> bool {
    let hash = |text: &str| {
        Some(
            text.get(text.find("$2a$")?..)?
                .get(..BCRYPT_LENGTH)?
                .to_owned(),
        )
    };
    let (Some(fresh), Some(earlier)) = (hash(fresh), hash(earlier)) else {
        return false;
    };
    let fits = |password: &str, hash: &str| bcrypt::verify(password, hash).unwrap_or(false);
    let password = passwords
        .iter()
        .take(MAX_PASSWORDS)
        .find(|it| fits(it, &fresh));
    password.is_some_and(|password| !fits(password, &earlier))
}
