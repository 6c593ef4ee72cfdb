//! `ssh_file`.

use std::sync::Arc;

use async_trait::async_trait;
use groundplan_remote::{SYSTEM_ENVIRONMENT, Upload, quote, sha256};
use groundplan_sdk::schema::Attribute;
use groundplan_sdk::{Diagnostic, Files, Type, Value};

use super::{ABSENT, Kind, Specs};
use crate::arguments::{
    check, check_ownership, check_path, field, given, is_set, parse_mode, spelt_like, text, with,
};
use crate::content::{Blobs, MOST_TEXT, as_text, check_size, read_source, ticket};
use crate::job::{Change, Job, Outcome};
use crate::schema::optional_text;

/// For `stat`; [`ownership`] reads it.
pub const OWNERSHIP: &str = "%04a:%U:%u:%G:%g";

pub struct File;

pub fn ownership(spec: &Value, line: &str) -> [(&'static str, Value); 3] {
    let mut parts = line.split(':');
    let [mode, owner, uid, group, gid] = [(); 5].map(|()| parts.next().unwrap_or_default());
    let account = |argument, name, number| {
        spelt_like(field(spec, argument), &[if name == "UNKNOWN" { number } else { name }, number])
    };
    [("mode", mode.into()), ("owner", account("owner", owner, uid)), ("group", account("group", group, gid))]
}

/// Leaves `stat`'s answer in `$info`. Only the system's word that the path is missing counts as absence.
pub fn stat_or_absent(path: &str, options: &str) -> String {
    format!(
        r#"{SYSTEM_ENVIRONMENT}path={}
info=$(stat {options} "$path" 2>&1) || case $info in
  *': No such file or directory') exit {ABSENT} ;;
  *) printf '%s\n' "$info"; exit 1 ;;
esac
"#,
        quote(path)
    )
}

/// The owner comes first, since changing it clears set-id bits.
pub fn set_ownership(path: &str, mode: Option<&str>, owner: Option<&str>, group: Option<&str>) -> String {
    let path = quote(path);
    let account =
        format!("{}{}", owner.unwrap_or_default(), group.map(|it| format!(":{it}")).unwrap_or_default());
    let chown = (!account.is_empty()).then(|| format!("chown -h {} {path}\n", quote(&account)));
    chown.into_iter().chain(mode.map(|mode| format!("chmod {} {path}\n", quote(mode)))).collect()
}

fn is_secret(spec: &Value) -> bool {
    field(spec, "content").is_sensitive() || field(spec, "sha256").is_sensitive()
}

#[async_trait]
impl Kind for File {
    fn name(&self) -> &'static str {
        "ssh_file"
    }

    fn schema(&self) -> (&'static str, Vec<Attribute>) {
        let attributes = vec![
            Attribute::required("path", Type::String, "The absolute path. Missing directories are made."),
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
        ("A file on each host.", attributes)
    }

    fn subject(&self) -> Option<&'static str> {
        Some("path")
    }

    fn validate(&self, config: &Value) -> Result<(), Diagnostic> {
        let sources = [field(config, "content"), field(config, "source")];
        if sources.iter().all(|it| it.is_null()) || sources.iter().all(|it| it.as_str().is_some()) {
            return Err(Diagnostic::error("Invalid file content", "Set exactly one of content and source."));
        }
        let names_file = |script: &str| script.contains("$1") || script.contains("${1");
        check(
            config,
            "validate",
            names_file,
            "a script that checks the file \"$1\", such as visudo -cf \"$1\"",
        )?;
        check_path(config, "path")?;
        check_ownership(config)
    }

    fn prepare(&self, config: &Value, files: &dyn Files, blobs: &Blobs) -> Result<Value, Diagnostic> {
        let is_secret = is_set(config, "sensitive")
            || field(config, "sensitive").is_unknown()
            || given(config, &["content", "source"]).has_secret();
        let bytes: Option<Arc<[u8]>> = match (text(config, "content"), text(config, "source")) {
            (Some(content), _) => Some(check_size(content.len()).map(|()| content.as_bytes().into())?),
            (_, Some(source)) => Some(read_source(files, source, is_secret)?),
            (None, None) => None,
        };
        let secret = |value: Value| value.sensitive_if(is_secret);
        let [content, checksum, ticket] = match bytes.as_ref().map(|bytes| (bytes, as_text(bytes))) {
            None => [secret(Value::UNKNOWN), secret(Value::UNKNOWN), Value::UNKNOWN],
            Some((_, Some(content))) => [secret(content.into()), Value::NULL, Value::NULL],
            Some((bytes, None)) => {
                let checksum = blobs.keep(bytes.clone());
                [Value::NULL, secret(checksum.as_str().into()), ticket(&checksum)]
            }
        };
        let mode =
            text(config, "mode").and_then(parse_mode).map(|mode| ("mode", format!("{mode:04o}").into()));
        // The path of the source may differ from one checkout to the next.
        let changes =
            [("content", content), ("sha256", checksum), ("ticket", ticket), ("source", Value::NULL)];
        Ok(with(config, changes.into_iter().chain(mode)))
    }

    fn probe(&self, specs: Specs<'_>) -> Option<String> {
        let stat = stat_or_absent(text(specs.spec, "path")?, &format!("-c '{OWNERSHIP}:%s'"));
        Some(format!(
            r#"{stat}if [ -L "$path" ]; then printf '%s\nlink\n' "$info"; readlink -n "$path"
elif [ ! -f "$path" ]; then printf '%s is not a regular file\n' "$path"; exit 1
elif [ "${{info##*:}}" -le {MOST_TEXT} ]; then printf '%s\nbytes\n' "$info"; cat "$path"
else printf '%s\nsum\n' "$info"; sha256sum <"$path"
fi"#
        ))
    }

    fn observe(&self, specs: Specs<'_>, output: &[u8]) -> Value {
        let mut parts = output.splitn(3, |byte| *byte == b'\n');
        let [info, form, rest] = [(); 3].map(|()| parts.next().unwrap_or_default());
        let (name, value) = match (form, as_text(rest)) {
            (b"link", _) => ("link_to", String::from_utf8_lossy(rest).into_owned()),
            (b"sum", _) => ("sha256", String::from_utf8_lossy(rest).chars().take(64).collect()),
            (_, Some(content)) => ("content", content.to_owned()),
            (_, None) => ("sha256", sha256(rest)),
        };
        let is_secret = form != b"link" && (is_secret(specs.spec) || specs.recorded.is_some_and(is_secret));
        let content = (name, Value::from(value).sensitive_if(is_secret));
        Value::object(ownership(specs.spec, &String::from_utf8_lossy(info)).into_iter().chain([content]))
    }

    fn wanted(&self, spec: &Value) -> Value {
        let content = ["content", "sha256", "link_to"].map(|name| (name, field(spec, name).clone()));
        with(&given(spec, &["mode", "owner", "group"]), content)
    }

    fn overwrites(&self) -> bool {
        true
    }

    async fn write(&self, job: &Job<'_>, change: &Change<'_>) -> Outcome {
        let path = text(job.spec, "path").unwrap_or_default();
        let [mode, owner, group] = ["mode", "owner", "group"].map(|name| change.wanted(name));
        if !["content", "sha256", "link_to"].into_iter().any(|name| change.differs(name)) {
            // Where the content is ignored, the path may be a link, which chmod would follow.
            let script = format!(
                "[ ! -L {} ] || {{ echo 'It is a symbolic link, which is never followed.'; exit 1; }}\n{}",
                quote(path),
                set_ownership(path, mode, owner, group)
            );
            return job.run("Setting a file's owner and mode", &script).await;
        }
        let content = match change.wanted("content") {
            Some(content) => content.as_bytes().into(),
            None => job.blobs.get(change.wanted("sha256"))?,
        };
        let (is_secret, validate) = (is_secret(job.spec), text(job.spec, "validate"));
        job.upload(&[Upload { path, content: &content, mode, owner, group, is_secret, validate }]).await
    }

    async fn delete(&self, job: &Job<'_>, _existed: bool) -> Outcome {
        job.run("Deleting a file", &format!("rm -f {}", quote(text(job.spec, "path").unwrap_or_default())))
            .await
    }
}
