//! The outer layer of a plan file: its format, its version and a checksum of its body.

use groundplan_core::{Code, Diagnostic, Digest};
use serde::{Deserialize, Serialize};
use serde_json::value::{RawValue, to_raw_value};

const FORMAT: &str = "groundplan-plan";
/// The latest version. The second adds plugins, ephemeral values, provisioners, fetched packages
/// and the revisions of charts. The third adds holds, rollbacks, policies and rolling updates.
const VERSION: u32 = 3;
/// How a zip archive starts, which is what Terraform's plan files are.
const ZIP_SIGNATURE: &[u8] = b"PK";

#[derive(Serialize, Deserialize)]
struct Envelope<'a> {
    format: &'a str,
    version: u32,
    /// The digest of the body's text. It detects damage, and does not prove who wrote the file.
    checksum: Option<Digest>,
    #[serde(borrow)]
    body: Option<&'a RawValue>,
}

/// The content of a plan file with this body.
///
/// `version` is the lowest that serves, so that earlier releases can apply what they understand.
pub(super) fn wrap(body: &impl Serialize, version: u32) -> serde_json::Result<Vec<u8>> {
    wrap_as(FORMAT, body, version)
}

pub(crate) fn wrap_as(
    format: &str,
    body: &impl Serialize,
    version: u32,
) -> serde_json::Result<Vec<u8>> {
    let body = to_raw_value(body)?;
    serde_json::to_vec(&Envelope {
        format,
        version,
        checksum: Some(Digest::of(body.get().as_bytes())),
        body: Some(&body),
    })
}

/// The JSON of the body in a plan file's content. `name` is the file's, for errors.
pub(super) fn open<'a>(name: &str, bytes: &'a [u8]) -> Result<&'a [u8], Diagnostic> {
    open_as(FORMAT, VERSION, name, bytes)
}

/// Like [`open`], for a format whose latest version is `latest`.
pub(crate) fn open_as<'a>(
    format: &str,
    latest: u32,
    name: &str,
    bytes: &'a [u8],
) -> Result<&'a [u8], Diagnostic> {
    let envelope = match serde_json::from_slice::<Envelope>(bytes) {
        Ok(envelope) if envelope.format == format => envelope,
        _ => return Err(unrecognized(name, bytes)),
    };
    if envelope.version > latest {
        let summary = "Plan file is newer than this release";
        let detail = format!(
            "{name} has format version {}, and this release reads up to {latest}. Upgrade \
             Groundplan.",
            envelope.version
        );
        return Err(Diagnostic::error(Code::NewerFormat, summary, detail));
    }
    match envelope.body.map(|body| body.get().as_bytes()) {
        Some(body) if envelope.checksum == Some(Digest::of(body)) => Ok(body),
        _ => Err(damaged(name)),
    }
}

/// The error for a file that is one of our plans, and cannot be read.
pub(super) fn damaged(name: &str) -> Diagnostic {
    let detail = format!("{name} was cut short or edited. Make a new plan.");
    Diagnostic::error(Code::DamagedPlan, "Damaged plan file", detail)
}

/// Guesses from its first bytes what a file without an envelope is.
fn unrecognized(name: &str, bytes: &[u8]) -> Diagnostic {
    let our_start = format!("{{\"format\":\"{FORMAT}");
    if bytes.starts_with(our_start.as_bytes()) {
        damaged(name)
    } else if bytes.starts_with(ZIP_SIGNATURE) {
        let detail = format!("{name} looks like Terraform's. Use `groundplan plan -out=FILE`.");
        Diagnostic::error(Code::DamagedPlan, "Not a Groundplan plan", detail)
    } else {
        let detail = format!("{name} was not written by `groundplan plan -out=FILE`.");
        Diagnostic::error(Code::DamagedPlan, "Not a plan file", detail)
    }
}
