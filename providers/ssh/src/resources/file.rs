//! `ssh_file`: one file, with its content, mode, owner and group.

use std::sync::Arc;

use async_trait::async_trait;
use groundplan_core::schema::Attribute;
use groundplan_core::{Code, Diagnostic, Files, Type, Value};
use groundplan_sdk::{Amendment, ResourceDefinition, WriteBackRequest};
use groundplan_ssh_client::{Upload, quote, sha256};

use crate::checks::{check, check_path};
use crate::content::{Blobs, as_text, check_size, read_source, ticket, tidy_script};
use crate::host_resource::{HostResource, Specs};
use crate::lifecycle;
use crate::ownership::{self, parse_mode};
use crate::probe::{Body, Probe, parse_file};
use crate::schema::optional_text;
use crate::session::HostSession;
use crate::values::{field, is_true, non_null, text, with};
use crate::write_context::{ApplyResult, Change, Deletion, WriteContext};

/// The watched values that describe the content. An observed file has exactly one of them.
const CONTENT_FIELDS: [&str; 3] = ["content", "sha256", "link_to"];

pub fn definition() -> ResourceDefinition<HostSession> {
    let attributes = vec![
        Attribute::required(
            "path",
            Type::String,
            "The absolute path. Missing directories are made.",
        ),
        optional_text("content", "The text."),
        optional_text("source", "A local file to copy, in place of `content`."),
        optional_text("mode", "The permissions, in octal."),
        optional_text("owner", "The user, by name or number."),
        optional_text("group", "The group, by name or number."),
        optional_text(
            "validate",
            "A script that must succeed for the new file, `$1`, before it is put in place.",
        ),
        Attribute::optional("sensitive", Type::Bool, "Whether the content is a secret."),
    ];
    lifecycle::define(&File, "A file on each host.", attributes)
}

struct File;

#[async_trait]
impl HostResource for File {
    fn type_name(&self) -> &'static str {
        "ssh_file"
    }

    fn identity_argument(&self) -> Option<&'static str> {
        Some("path")
    }

    fn validate(&self, config: &Value) -> Result<(), Diagnostic> {
        let sources = [field(config, "content"), field(config, "source")];
        if sources.iter().all(|source| source.is_null())
            || sources.iter().all(|source| source.as_str().is_some())
        {
            return Err(Diagnostic::error(
                Code::InvalidArgument,
                "Invalid file content",
                "Set exactly one of content and source.",
            ));
        }
        let names_file = |script: &str| script.contains("$1") || script.contains("${1");
        check(
            config,
            "validate",
            names_file,
            "a script that checks the file \"$1\", such as visudo -cf \"$1\"",
        )?;
        check_path(config, "path")?;
        ownership::validate(config)
    }

    fn to_spec(
        &self,
        config: &Value,
        files: &dyn Files,
        blobs: &Blobs,
    ) -> Result<Value, Diagnostic> {
        let is_secret = is_true(config, "sensitive")
            || field(config, "sensitive").is_unknown()
            || non_null(config, &["content", "source"]).has_secret();
        let bytes: Option<Arc<[u8]>> = if let Some(content) = text(config, "content") {
            check_size(content.len())?;
            Some(content.as_bytes().into())
        } else if let Some(source) = text(config, "source") {
            Some(read_source(files, source, is_secret)?)
        } else {
            None
        };
        let mut changes = content_fields(bytes, is_secret, blobs);
        // The path of the source may differ from one checkout to the next.
        changes.push(("source", Value::NULL));
        if let Some(mode) = text(config, "mode").and_then(parse_mode) {
            changes.push(("mode", format!("{mode:04o}").into()));
        }
        Ok(with(config, changes))
    }

    fn paths(&self, spec: &Value) -> Vec<String> {
        Vec::from_iter(text(spec, "path").map(str::to_owned))
    }

    fn probe(&self, specs: Specs<'_>) -> Option<Probe> {
        Some(Probe::File(text(specs.spec, "path")?.to_owned()))
    }

    fn observe(&self, specs: Specs<'_>, output: &[u8]) -> Value {
        let (info, body) = parse_file(output);
        let secret = |text: &str| Value::from(text).sensitive_if(specs.iter().any(is_secret));
        let content = match body {
            Body::LinkTo(target) => ("link_to", target.into()),
            Body::Checksum(checksum) => ("sha256", secret(&checksum)),
            Body::Bytes(bytes) => match as_text(bytes) {
                Some(content) => ("content", secret(content)),
                None => ("sha256", secret(&sha256(bytes))),
            },
        };
        with(&ownership::parse(specs.spec, &info), [content])
    }

    fn wanted(&self, spec: &Value) -> Value {
        let content = CONTENT_FIELDS.map(|name| (name, field(spec, name).clone()));
        with(&non_null(spec, &["mode", "owner", "group"]), content)
    }

    fn overwrites(&self) -> bool {
        true
    }

    fn write_back(&self, request: WriteBackRequest<'_>) -> Result<Vec<Amendment>, String> {
        let mut amendments = Vec::new();
        let mut arguments = Vec::new();
        for change in request.changes {
            let content = change.after.as_ref().and_then(Value::as_str);
            match (
                change.field.attribute(),
                content,
                text(request.config, "source"),
            ) {
                (Some("sha256" | "link_to"), ..) | (Some("content"), None, _) => {
                    return Err("the file is a link, binary or over 128 KiB on one side".to_owned());
                }
                (Some("content"), Some(content), Some(source)) => {
                    amendments.push(Amendment::File {
                        path: source.to_owned(),
                        content: content.as_bytes().to_vec(),
                    })
                }
                _ => arguments.push(change.clone()),
            }
        }
        amendments.extend((!arguments.is_empty()).then_some(Amendment::Arguments(arguments)));
        Ok(amendments)
    }

    async fn write(&self, context: &WriteContext<'_>, change: &Change<'_>) -> ApplyResult {
        let path = text(context.spec, "path").unwrap_or_default();
        let mode = change.wanted("mode");
        let owner = change.wanted("owner");
        let group = change.wanted("group");
        if !CONTENT_FIELDS.iter().any(|name| change.differs(name)) {
            // Where the content is ignored, the path may be a link, which chmod would follow.
            let script = format!(
                "[ ! -L {} ] || {{ echo 'It is a symbolic link, which is never followed.'; exit \
                 1; }}\n\
                 {}",
                quote(path),
                ownership::script(path, mode, owner, group)
            );
            return context
                .run("Setting a file's owner and mode", &script)
                .await;
        }
        let content = match change.wanted("content") {
            Some(content) => content.as_bytes().into(),
            None => context.blobs.get(change.wanted("sha256"))?,
        };
        let validate = text(context.spec, "validate").map(tidy_script);
        let upload = Upload {
            path,
            content: &content,
            mode,
            owner,
            group,
            is_secret: is_secret(context.spec),
            validate: validate.as_deref(),
        };
        context.upload(&[upload]).await
    }

    async fn delete(&self, context: &WriteContext<'_>, deletion: &Deletion) -> ApplyResult {
        context.remove_files(&deletion.paths).await
    }
}

/// How a spec holds content: as text if state can take it, and otherwise as the checksum of a blob.
///
/// `bytes` is `None` while the content is unknown.
fn content_fields(
    bytes: Option<Arc<[u8]>>,
    is_secret: bool,
    blobs: &Blobs,
) -> Vec<(&'static str, Value)> {
    let secret = |value: Value| value.sensitive_if(is_secret);
    let fields = |content, checksum, ticket| {
        vec![
            ("content", content),
            ("sha256", checksum),
            ("ticket", ticket),
        ]
    };
    let Some(bytes) = bytes else {
        let unknown = secret(Value::UNKNOWN);
        return fields(unknown.clone(), unknown, Value::UNKNOWN);
    };
    if let Some(content) = as_text(&bytes) {
        return fields(secret(content.into()), Value::NULL, Value::NULL);
    }
    let checksum = blobs.store(bytes);
    let ticket = ticket(&checksum);
    fields(Value::NULL, secret(checksum.into()), ticket)
}

fn is_secret(spec: &Value) -> bool {
    field(spec, "content").is_sensitive() || field(spec, "sha256").is_sensitive()
}
