//! Functions that encode and decode: Base64, gzip, CSV, JSON, URLs and YAML.

use std::collections::HashSet;
use std::io::{Read, Write};

use base64::Engine;
use base64::engine::general_purpose::{GeneralPurpose, PAD, STANDARD};
use encoding_rs::{Encoding, UTF_16BE, UTF_16LE};
use groundplan_core::{AttributeType, Type, Value};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};

use super::arguments::{check_length, text};
use super::error::{CallError, failed, invalid};
use super::{Arguments, Definition, Outcome, define, json_decode, yaml_decode, yaml_encode};
use crate::json;
use crate::limits::{MAX_STRING_BYTES, check_document};
use crate::unicode::normalized;

pub const FUNCTIONS: &[Definition] = &[
    define(
        "base64decode(encoded string) string",
        "Decodes Base64 that holds UTF-8 text.",
        |call| utf8(&from_base64(call, 0)?),
    ),
    define(
        "base64encode(text string) string",
        "Encodes as Base64.",
        |call| Ok(base64(call.text(0))),
    ),
    define(
        "base64gunzip(encoded string) string",
        "Decodes Base64 and decompresses it with gzip.",
        gunzip,
    ),
    define(
        "base64gzip(text string) string",
        "Compresses with gzip and encodes as Base64.",
        gzip,
    ),
    define(
        "csvdecode(text string) any",
        "A list with an object for each row. The first row names the attributes.",
        csv,
    ),
    define(
        "jsondecode(text string) any",
        "The value that JSON text stands for.",
        json_decode::decode,
    ),
    define(
        "jsonencode(value any?) string",
        "Compact JSON, with the keys in order.",
        |call| text(&json::encode(&call[0])),
    ),
    define(
        "textdecodebase64(encoded string, encoding string) string",
        "Decodes Base64 that holds text in an encoding such as `UTF-16LE`.",
        decode_text,
    ),
    define(
        "textencodebase64(text string, encoding string) string",
        "Encodes text in an encoding such as `UTF-16LE`, then as Base64.",
        encode_text,
    ),
    define(
        "urldecode(encoded string) string",
        "Decodes a part of a URL's query.",
        decode_url,
    ),
    define(
        "urlencode(text string) string",
        "Encodes text for a URL's query.",
        encode_url,
    ),
    define(
        "yamldecode(text string) any",
        "The value that one YAML document stands for.",
        yaml_decode::decode,
    ),
    define(
        "yamlencode(value any?) string",
        "YAML in block style, with every string quoted.",
        |call| text(&yaml_encode::encode(&call[0])),
    ),
];

pub fn base64(bytes: impl AsRef<[u8]>) -> Value {
    STANDARD.encode(bytes).into()
}

/// Line ends are skipped, since tools wrap Base64.
pub fn from_base64(call: &Arguments, index: usize) -> Outcome<Vec<u8>> {
    let engine = GeneralPurpose::new(
        &base64::alphabet::STANDARD,
        PAD.with_decode_allow_trailing_bits(true),
    );
    engine
        .decode(call.text(index).replace(['\r', '\n'], ""))
        .map_err(|_| invalid(index, "not valid Base64"))
}

pub fn utf8(bytes: &[u8]) -> Outcome {
    text(str::from_utf8(bytes).map_err(|_| failed("the result is not UTF-8 text"))?)
}

fn gzip(call: &mut Arguments) -> Outcome {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::default());
    let compressed = encoder
        .write_all(call.text(0).as_bytes())
        .and_then(|()| encoder.finish());
    compressed
        .map(base64)
        .map_err(|error| failed(error.to_string()))
}

fn gunzip(call: &mut Arguments) -> Outcome {
    let compressed = from_base64(call, 0)?;
    let mut bytes = Vec::new();
    let mut decoder =
        flate2::read::MultiGzDecoder::new(&*compressed).take(MAX_STRING_BYTES as u64 + 1);
    decoder
        .read_to_end(&mut bytes)
        .map_err(|_| invalid(0, "not gzip data"))?;
    check_length(bytes.len())?;
    utf8(&bytes)
}

/// Counts the rows and their cells, as far as the first row that cannot be read.
fn count_csv_parts(text: &str) -> usize {
    let mut reader = csv::Reader::from_reader(text.as_bytes());
    let mut row = csv::ByteRecord::new();
    let mut parts = 1;
    while let Ok(true) = reader.read_byte_record(&mut row) {
        parts += 1 + row.len();
    }
    parts
}

fn csv(call: &mut Arguments) -> Outcome {
    check_document(call.document(0), count_csv_parts).map_err(CallError::Limit)?;
    let source = call.document(0).replace("\r\n", "\n");
    if source.matches('"').count() % 2 == 1 {
        return Err(invalid(0, "a quote is not closed"));
    }
    let mut records = csv::ReaderBuilder::new()
        .has_headers(false)
        .from_reader(source.as_bytes())
        .into_records();
    let rejected = |error| call.rejected(0, "not valid CSV", error);
    let header = records
        .next()
        .ok_or_else(|| invalid(0, "there is no row of names"))?
        .map_err(rejected)?;
    let mut seen = HashSet::new();
    if let Some(name) = header.iter().find(|name| !seen.insert(*name)) {
        return Err(invalid(
            0,
            format!("two columns are named {}", call.quote(name)),
        ));
    }
    let mut rows = Vec::new();
    for record in records {
        let record = record.map_err(rejected)?;
        let cells = record.iter().map(normalized);
        rows.push(Value::object(header.iter().zip(cells)));
    }
    let columns = header
        .iter()
        .map(|name| (name, AttributeType::required(Type::String)));
    Ok(Value::list(Type::object(columns), rows))
}

fn encode_url(call: &mut Arguments) -> Outcome {
    const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC
        .remove(b'-')
        .remove(b'_')
        .remove(b'.')
        .remove(b'~')
        .remove(b' ');
    let encoded = utf8_percent_encode(call.text(0), ESCAPED).to_string();
    text(&encoded.replace(' ', "+"))
}

fn decode_url(call: &mut Arguments) -> Outcome {
    let is_escape = |after: &str| {
        after
            .as_bytes()
            .get(..2)
            .is_some_and(|digits| digits.iter().all(u8::is_ascii_hexdigit))
    };
    if !call.text(0).split('%').skip(1).all(is_escape) {
        return Err(invalid(0, "a % is not followed by two hexadecimal digits"));
    }
    utf8(&percent_decode_str(&call.text(0).replace('+', " ")).collect::<Vec<_>>())
}

/// An encoding as IANA names it.
///
/// `encoding_rs` follows browsers, which read ASCII and Latin-1 as Windows-1252, so those are
/// handled here.
enum Charset {
    /// Each byte up to this one is its own code point.
    Bytes(u8),
    /// With a byte order mark.
    Utf16,
    Other(&'static Encoding),
}

fn charset(call: &Arguments) -> Outcome<Charset> {
    match call.text(1).trim().to_lowercase().as_str() {
        "us-ascii" | "us" | "csascii" => Ok(Charset::Bytes(0x7f)),
        "iso-8859-1" | "iso_8859-1" | "latin1" | "l1" | "cp819" | "ibm819" => {
            Ok(Charset::Bytes(0xff))
        }
        "utf-16" => Ok(Charset::Utf16),
        // IANA has these names for GBK, and the web's list does not.
        "cp936" | "ms936" | "windows-936" => Ok(Charset::Other(encoding_rs::GBK)),
        name => Encoding::for_label_no_replacement(name.as_bytes())
            .map(Charset::Other)
            .ok_or_else(|| {
                invalid(
                    1,
                    format!("{} is not a supported encoding", call.quote(call.text(1))),
                )
            }),
    }
}

fn encode_text(call: &mut Arguments) -> Outcome {
    let source = call.text(0);
    let units = call.text(0).encode_utf16();
    let bytes: Option<Vec<u8>> = match charset(call)? {
        Charset::Bytes(last) => source
            .chars()
            .map(|each| u8::try_from(each).ok().filter(|byte| *byte <= last))
            .collect(),
        Charset::Utf16 => {
            let marked = std::iter::once(0xfeff).chain(units);
            Some(marked.flat_map(u16::to_be_bytes).collect())
        }
        Charset::Other(encoding) if encoding == UTF_16BE => {
            Some(units.flat_map(u16::to_be_bytes).collect())
        }
        Charset::Other(encoding) if encoding == UTF_16LE => {
            Some(units.flat_map(u16::to_le_bytes).collect())
        }
        Charset::Other(encoding) => {
            let (bytes, _, is_lossy) = encoding.encode(source);
            (!is_lossy).then(|| bytes.into())
        }
    };
    bytes
        .map(base64)
        .ok_or_else(|| invalid(0, "it has characters that the encoding lacks"))
}

fn decode_text(call: &mut Arguments) -> Outcome {
    let bytes = from_base64(call, 0)?;
    let decoded = match charset(call)? {
        Charset::Bytes(last) => bytes
            .iter()
            .map(|byte| (*byte <= last).then_some(char::from(*byte)))
            .collect(),
        Charset::Utf16 => {
            let (text, _, is_lossy) = UTF_16BE.decode(&bytes);
            (!is_lossy).then(|| text.into_owned())
        }
        Charset::Other(encoding) => encoding
            .decode_without_bom_handling_and_without_replacement(&bytes)
            .map(String::from),
    };
    text(&decoded.ok_or_else(|| invalid(0, "it is not text in that encoding"))?)
}
