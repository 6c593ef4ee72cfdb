//! The one JSON document that holds all the files of a state.

use std::collections::BTreeMap;
use std::io::{Read, Write};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use flate2::Compression;
use flate2::read::GzDecoder;
use flate2::write::GzEncoder;
use groundplan_core::{Code, Diagnostic};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value as Json;

use crate::lock::LockInfo;

const FORMAT: &str = "groundplan-http-state";
/// A string, which makes Terraform refuse the document. It would take a number for an old state.
const VERSION: &str = "1";
const MAX_UNPACKED_BYTES: u64 = 4 << 30;

/// What the address holds.
#[derive(Clone)]
pub(super) enum Content {
    /// Also for an address that holds nothing yet.
    Ours(Document),
    Terraforms(Vec<u8>),
}

#[derive(Clone, Default)]
pub(super) struct Document {
    /// Rises with each write. GitLab takes each number only once.
    pub serial: u64,
    /// Tells one write from another with the same serial.
    pub write: String,
    /// Who had the lock for this write, and until when that holds without another.
    pub lease: Option<(LockInfo, Timestamp)>,
    pub files: BTreeMap<String, String>,
}

#[derive(Serialize, Deserialize)]
struct Stored {
    format: String,
    version: String,
    serial: u64,
    write: String,
    lease: Option<(LockInfo, Timestamp)>,
    /// A JSON object of the files' texts, compressed with gzip, in base64.
    files: String,
}

impl Content {
    pub fn parse(bytes: Option<Vec<u8>>, location: &str) -> Result<Self, Diagnostic> {
        let Some(bytes) = bytes else {
            return Ok(Self::Ours(Document::default()));
        };
        let damaged = |reason: &str| {
            let detail = format!("What {location} holds {reason}. Nothing was changed.");
            Diagnostic::error(Code::DamagedState, "Damaged state", detail)
        };
        let json: Json = serde_json::from_slice(&bytes).map_err(|_| damaged("is not JSON"))?;
        if json["format"] != FORMAT {
            if json.get("lineage").is_none() && json.get("terraform_version").is_none() {
                return Err(damaged("is not a state"));
            }
            return Ok(Self::Terraforms(bytes));
        }
        if json["version"] != VERSION {
            let detail =
                format!("A newer release wrote the state at {location}. Upgrade Groundplan.");
            return Err(Diagnostic::error(
                Code::NewerFormat,
                "State is newer than this release",
                detail,
            ));
        }
        let document = serde_json::from_value(json).ok().and_then(Document::unpack);
        document
            .map(Self::Ours)
            .ok_or_else(|| damaged("was cut short or edited"))
    }
}

impl Document {
    fn unpack(stored: Stored) -> Option<Self> {
        let packed = STANDARD.decode(stored.files).ok()?;
        let mut files = Vec::new();
        GzDecoder::new(&packed[..])
            .take(MAX_UNPACKED_BYTES)
            .read_to_end(&mut files)
            .ok()?;
        Some(Self {
            serial: stored.serial,
            write: stored.write,
            lease: stored.lease,
            files: serde_json::from_slice(&files).ok()?,
        })
    }

    pub fn to_bytes(&self) -> std::io::Result<Vec<u8>> {
        let mut packed = GzEncoder::new(Vec::new(), Compression::fast());
        packed.write_all(&serde_json::to_vec(&self.files)?)?;
        Ok(serde_json::to_vec(&Stored {
            format: FORMAT.to_owned(),
            version: VERSION.to_owned(),
            serial: self.serial,
            write: self.write.clone(),
            lease: self.lease.clone(),
            files: STANDARD.encode(packed.finish()?),
        })?)
    }
}
