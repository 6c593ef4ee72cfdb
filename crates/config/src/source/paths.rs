//! Paths as a configuration spells them: from the root module's directory, with slashes.

/// The root module's directory.
pub const ROOT: &str = ".";

/// `path` as seen from the root, without `.` and with as few `..` as possible.
pub fn join(directory: &str, path: &str) -> String {
    let whole = if path.starts_with('/') {
        path.to_owned()
    } else {
        format!("{directory}/{path}")
    };
    let mut parts: Vec<&str> = Vec::new();
    for part in whole.split('/').filter(|part| !matches!(*part, "" | ".")) {
        if part == ".." && parts.last().is_some_and(|last| *last != "..") {
            parts.pop();
        } else {
            parts.push(part);
        }
    }
    match parts.join("/") {
        joined if whole.starts_with('/') => format!("/{joined}"),
        joined if joined.is_empty() => ROOT.to_owned(),
        joined => joined,
    }
}
