//! What a `chart` block accepts.

use groundplan_core::schema::{Attribute, NestedBlock};
use groundplan_core::{Code, Diagnostic, Diagnostics, FileKind, Files, Type, Value};

use crate::arguments::{optional_string, optional_strings, single_block, switch};
use crate::sources::download::{check_sha256, has_credentials};
use crate::tree::{Tree, path};

/// The `chart` block of a bundle.
pub fn block() -> NestedBlock {
    let attributes = vec![
        Attribute::required(
            "release",
            Type::String,
            "The release's name, from which charts make their objects'.",
        ),
        optional_string("path", "A local chart: its folder or archive."),
        optional_string(
            "repository",
            "The URL of a chart repository, or oci:// and a registry's path.",
        ),
        optional_string("name", "The chart's name in the repository."),
        optional_string("version", "Its exact version."),
        optional_string("sha256", "The SHA-256 that its archive must have."),
        switch("plain_http", "Reach an OCI registry without TLS."),
        optional_strings("values_files", "Files of values; later ones win."),
        Attribute::optional("values", Type::Any, "Values, which win over the files."),
        optional_string(
            "kube_version",
            "The Kubernetes version to render for, if not the cluster's.",
        ),
        optional_strings(
            "api_versions",
            "APIs to render for beside the cluster's, such as monitoring.coreos.com/v1.",
        ),
        optional_strings(
            "skip_hooks",
            "Names of hooks to leave out, in which * stands for any text.",
        ),
        switch(
            "keep_random_values",
            "An upgrade keeps the random values that the cluster has, or stops if it cannot.",
        ),
        switch(
            "hooks_after_ready",
            "Hooks that come last wait for the objects to be ready, as under helm --wait.",
        ),
        switch(
            "allow_lookup",
            "It has no effect, since the cluster answers every lookup.",
        ),
    ];
    single_block("chart", "A Helm chart.", attributes)
}

/// Checks what is known of a `chart` block.
pub fn check(block: &Value, files: &dyn Files) -> Diagnostics {
    let mut problems = Diagnostics::new();
    if block.as_fields().is_none() {
        return problems;
    }
    let mut invalid = |argument: &str, detail: String| {
        problems.push(
            Diagnostic::error(Code::InvalidManifest, "Invalid chart", detail)
                .in_argument(path(&format!("chart.{argument}"))),
        );
    };
    let has = |name| block.get(name).is_some_and(|value| !value.is_null());
    let remote = ["repository", "name", "version"];
    let is_local = has("path") && !remote.into_iter().any(has) && !has("sha256");
    let is_remote = !has("path") && remote.into_iter().all(has);
    if !is_local && !is_remote {
        invalid(
            "",
            "A chart has either `path`, or all of `repository`, `name` and `version`.".into(),
        );
    }
    if block
        .text("version")
        .is_some_and(|version| semver::Version::parse(version.trim_start_matches('v')).is_err())
    {
        invalid(
            "version",
            "A plan must be repeatable, so version is exact, such as 1.2.3, and no range.".into(),
        );
    }
    let is_plain = |url: reqwest::Url| {
        matches!(url.scheme(), "http" | "https" | "oci") && !has_credentials(&url)
    };
    if block
        .text("repository")
        .is_some_and(|url| !reqwest::Url::parse(url).is_ok_and(is_plain))
    {
        invalid(
            "repository",
            "repository starts with https://, http:// or oci://, and holds no user, password or \
             token."
                .into(),
        );
    }
    if block
        .get("values")
        .is_some_and(|values| has("values") && !values.is_unknown() && values.as_fields().is_none())
    {
        invalid(
            "values",
            "values is an object. Use yamldecode() for YAML text, or values_files.".into(),
        );
    }
    let kind = |name| files.kind(name).ok().flatten();
    if let Some(missing) = block.text("path").filter(|name| kind(name).is_none()) {
        invalid("path", format!("There is no file or folder {missing}."));
    }
    let values_files = block.strings("values_files");
    for missing in values_files.filter(|name| kind(name) != Some(FileKind::File)) {
        invalid("values_files", format!("There is no file {missing}."));
    }
    for pattern in block.strings("skip_hooks") {
        if globset::Glob::new(pattern).is_err() {
            invalid("skip_hooks", format!("{pattern:?} is not a valid pattern."));
        }
    }
    problems.absorb(check_sha256(block, &path("chart")));
    problems
}
