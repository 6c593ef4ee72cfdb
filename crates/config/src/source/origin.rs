//! The `source` argument of a module call.

use groundplan_core::SourceAddress;
use percent_encoding::percent_decode_str;

use super::package::{Package, RegistryModule, Repository};

/// The length of a GitLab token, the shortest that a forge issues. A user name is seldom as long.
const SHORTEST_TOKEN: usize = 26;
const SCHEMES: [&str; 5] = ["https", "http", "ssh", "git", "file"];

/// Where a called module is.
#[derive(Clone, Debug, PartialEq)]
pub enum Origin {
    /// A path from the calling module's directory.
    Local(String),
    Remote {
        package: Package,
        subdirectory: String,
    },
}

impl Origin {
    /// The error is a sentence or two. It never quotes `source`, which may hold a password.
    pub fn parse(source: &str) -> Result<Self, String> {
        let path = source.replace('\\', "/");
        let starts_as_path = ["./", "../", "/"]
            .iter()
            .any(|start| path.starts_with(start));
        if starts_as_path || matches!(&*path, "." | "..") {
            return Ok(Self::Local(path));
        }
        let (package, subdirectory) = Package::parse(source)?;
        if let Package::Git(Repository { url, .. }) | Package::Http(url) | Package::S3(url) =
            &package
        {
            refuse_credentials(url)?;
        }
        Ok(Self::Remote {
            package,
            subdirectory,
        })
    }
}

impl Package {
    /// The package that an address names, and the directory in it. The error never quotes it.
    pub fn parse(source: &str) -> Result<(Self, String), String> {
        let (address, query) = source.split_once('?').unwrap_or((source, ""));
        let git = match address.strip_prefix("git::") {
            Some(explicit) => Some(shorthand(explicit).unwrap_or_else(|| explicit.to_owned())),
            None => shorthand(address),
        };
        let (url, subdirectory) = split_subdirectory(git.as_deref().unwrap_or(address));
        if subdirectory.split('/').any(|part| part == "..") {
            return Err("The directory after // must lie inside the repository.".to_owned());
        }
        let package = if git.is_some() {
            check_url(url)?;
            Self::Git(Repository {
                url: url.to_owned(),
                revision: revision(query)?,
            })
        } else {
            other_package(url, query)?
        };
        Ok((package, subdirectory.trim_matches('/').to_owned()))
    }
}

fn other_package(address: &str, query: &str) -> Result<Package, String> {
    let with_query = |url: &str| match query {
        "" => url.to_owned(),
        _ => format!("{url}?{query}"),
    };
    let is_http = |url: &str| url.starts_with("https://") || url.starts_with("http://");
    let host = address.split('/').next().unwrap_or_default();
    let forced = |kind: &str| address.strip_prefix(kind).filter(|url| is_http(url));
    if let Some(url) = forced("s3::") {
        Ok(Package::S3(with_query(url)))
    } else if host.ends_with(".amazonaws.com") {
        let url = format!("https://{}", address.trim_start_matches("s3::"));
        Ok(Package::S3(with_query(&url)))
    } else if is_http(address) {
        Ok(Package::Http(with_query(address)))
    } else if let Some(url) = forced("http::").or(forced("https::")) {
        Ok(Package::Http(with_query(url)))
    } else if let Some(module) = registry_module(address).filter(|_| query.is_empty()) {
        Ok(Package::Registry(module))
    } else {
        let problem = "A local path must start with ./ or ../. Any other module comes from a \
                       registry (NAMESPACE/NAME/SYSTEM), from git (git::https://HOST/PATH), or \
                       from an archive (https://HOST/PATH.zip or s3::https://HOST/BUCKET/PATH.zip).";
        Err(problem.to_owned())
    }
}

fn registry_module(address: &str) -> Option<RegistryModule> {
    let parts: Vec<&str> = address.split('/').collect();
    let (host, names) = match &parts[..] {
        [_, _, _] => (SourceAddress::DEFAULT_HOST.to_owned(), &parts[..]),
        [host, names @ ..] if names.len() == 3 && host.contains(['.', ':']) => {
            (SourceAddress::normal_host(host)?, names)
        }
        _ => return None,
    };
    let is_name = |name: &&str| {
        let is_allowed = |it: char| it.is_ascii_alphanumeric() || "-_".contains(it);
        !name.is_empty() && name.chars().all(is_allowed)
    };
    names.iter().all(is_name).then(|| RegistryModule {
        host,
        path: names.join("/"),
        constraints: None,
    })
}

/// Expands the forms that Terraform takes for git without being told.
fn shorthand(address: &str) -> Option<String> {
    if address.starts_with("git@") {
        return Some(address.to_owned());
    }
    let mut parts = address.splitn(4, '/');
    let host = parts
        .next()
        .filter(|host| matches!(*host, "github.com" | "bitbucket.org"))?;
    let owner = parts.next()?;
    let name = parts.next()?.trim_end_matches(".git");
    if name.is_empty() {
        return None;
    }
    Some(format!(
        "https://{host}/{owner}/{name}.git//{}",
        parts.next().unwrap_or_default()
    ))
}

fn split_subdirectory(address: &str) -> (&str, &str) {
    let start = address.find("://").map_or(0, |scheme| scheme + "://".len());
    match address[start..].find("//") {
        Some(at) => (&address[..start + at], &address[start + at + "//".len()..]),
        None => (address, ""),
    }
}

/// The scheme, the user and the host of a URL, or of git's `USER@HOST:PATH`.
fn split_url(url: &str) -> (&str, &str, &str) {
    let (scheme, rest) = url.split_once("://").unwrap_or(("ssh", url));
    let authority = rest.split(['/', '?']).next().unwrap_or(rest);
    let (user, host) = authority.rsplit_once('@').unwrap_or(("", authority));
    (scheme, user, host)
}

fn refuse_credentials(url: &str) -> Result<(), String> {
    let (scheme, user, _) = split_url(url);
    // Forges also take a token in the place of the user.
    let has_token = scheme.starts_with("http") && user.len() >= SHORTEST_TOKEN;
    if user.contains(':') || has_token || url.contains("aws_access_") {
        let problem = "The address holds a password or token, which every saved plan would carry. \
                       Leave it out. Git takes it from a credential helper, an HTTP server's \
                       comes from ~/.netrc, and a bucket's from the AWS_* variables.";
        return Err(problem.to_owned());
    }
    Ok(())
}

fn check_url(url: &str) -> Result<(), String> {
    let (scheme, user, host) = split_url(url);
    let is_address = url.contains("://") || url.starts_with('/') || host.contains(':');
    // `name::address` would have git run the program `git-remote-name`.
    let names_a_program = !url.contains("://") && url.contains("::");
    let has_option = user.starts_with('-') || host.starts_with('-');
    if !is_address
        || !SCHEMES.contains(&scheme)
        || names_a_program
        || has_option
        || url.contains(char::is_control)
    {
        let problem = "This is not a git address. Write git::https://HOST/PATH, \
                       git::ssh://USER@HOST/PATH, git::USER@HOST:PATH or git::file:///PATH.";
        return Err(problem.to_owned());
    }
    Ok(())
}

fn revision(query: &str) -> Result<String, String> {
    let mut revision = String::new();
    for pair in query.split('&').filter(|pair| !pair.is_empty()) {
        match pair.split_once('=').unwrap_or((pair, "")) {
            ("ref", name) => revision = percent_decode_str(name).decode_utf8_lossy().into_owned(),
            // Only the one commit is ever fetched.
            ("depth", _) => {}
            _ => {
                let problem = "A git source takes only the parameters ref and depth. Keys come \
                               from the SSH agent or ~/.ssh/config.";
                return Err(problem.to_owned());
            }
        }
    }
    if revision.is_empty() {
        return Ok(Repository::DEFAULT_BRANCH.to_owned());
    }
    let is_allowed = |character: char| character.is_alphanumeric() || "._-/+@".contains(character);
    if revision.starts_with(['-', '+'])
        || revision.contains("..")
        || !revision.chars().all(is_allowed)
    {
        return Err("The ref must be the name of a tag or branch, or a commit id.".to_owned());
    }
    Ok(revision)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_terraforms_git_forms() {
        for (source, url, subdirectory, revision) in [
            (
                "git::https://h.test/r.git//a/b?ref=v1&depth=1",
                "https://h.test/r.git",
                "a/b",
                "v1",
            ),
            (
                "git::ssh://git@h.test:22/r?ref=a%2Fb",
                "ssh://git@h.test:22/r",
                "",
                "a/b",
            ),
            (
                "git@h.test:o/r.git//m?ref=abc123",
                "git@h.test:o/r.git",
                "m",
                "abc123",
            ),
            (
                "github.com/o/r//m?ref=v2",
                "https://github.com/o/r.git",
                "m",
                "v2",
            ),
            (
                "github.com/o/r.git?ref=v2",
                "https://github.com/o/r.git",
                "",
                "v2",
            ),
            ("git::file:///srv/r//m?ref=v2", "file:///srv/r", "m", "v2"),
            ("git::https://h.test/r", "https://h.test/r", "", "HEAD"),
        ] {
            let repository = Repository {
                url: url.to_owned(),
                revision: revision.to_owned(),
            };
            assert_eq!(
                Origin::parse(source),
                Ok(Origin::Remote {
                    package: Package::Git(repository),
                    subdirectory: subdirectory.into()
                })
            );
        }
    }

    #[test]
    fn reads_the_addresses_of_registries_and_archives() {
        let registry = |host: &str| {
            Package::Registry(RegistryModule {
                host: host.to_owned(),
                path: "acme/net/aws".to_owned(),
                constraints: None,
            })
        };
        let http = |url: &str| Package::Http(url.to_owned());
        let s3 = |url: &str| Package::S3(url.to_owned());
        for (source, package, subdirectory) in [
            ("acme/net/aws", registry("registry.opentofu.org"), ""),
            ("R.test/acme/net/aws//a/b", registry("r.test"), "a/b"),
            (
                "https://h.test/m//a?archive=zip",
                http("https://h.test/m?archive=zip"),
                "a",
            ),
            ("s3::http://h.test/b/m.zip", s3("http://h.test/b/m.zip"), ""),
            (
                "b.s3.amazonaws.com/m.zip",
                s3("https://b.s3.amazonaws.com/m.zip"),
                "",
            ),
        ] {
            assert_eq!(
                Package::parse(source),
                Ok((package, subdirectory.to_owned()))
            );
        }
    }

    #[test]
    fn refuses_what_git_could_misread() {
        for (source, reason) in [
            ("https://me:canary@h.test/m.zip", "holds a password"),
            ("git::https://h.test/r?ref=--all", "name of a tag"),
            ("git::https://h.test/r?ref=a:b", "name of a tag"),
            ("git::--version?ref=v1", "not a git address"),
            ("git::ssh://-v/r?ref=v1", "not a git address"),
            ("git::helper::address?ref=v1", "not a git address"),
            (
                "git::https://h.test/r//../x?ref=v1",
                "inside the repository",
            ),
            ("git::https://me:canary@h.test/r?ref=v1", "holds a password"),
            (
                "git::https://canary0123456789abcdef0123456789@h.test/r?ref=v1",
                "password or token",
            ),
            (
                "git::https://h.test/r?ref=v1&sshkey=canary",
                "only the parameters",
            ),
            ("hg::https://h.test/r", "comes from a registry"),
            ("modules/network", "start with ./"),
        ] {
            let error = Origin::parse(source).unwrap_err();
            assert!(
                error.contains(reason) && !error.contains("canary"),
                "{source}: {error}"
            );
        }
    }
}
