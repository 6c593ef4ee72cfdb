//! The user's `.netrc` file, which has the passwords for servers of archives.

use groundplan_io::Workspace;
use groundplan_io::text::without_bom;
use reqwest::Url;

/// The user and the password that the file has for the host of `url`.
pub fn login_for(url: &Url, workspace: &Workspace) -> Option<(String, String)> {
    let path = workspace.environment.get("NETRC").unwrap_or("~/.netrc");
    let text = std::fs::read_to_string(workspace.path_with_home(path)).ok()?;
    let (user, password) = find(without_bom(&text), url.host_str()?)?;
    workspace.redactor.remember(password);
    Some((user.to_owned(), password.to_owned()))
}

/// A `default` entry is ignored, since a module could send its password anywhere.
fn find<'a>(text: &'a str, host: &str) -> Option<(&'a str, &'a str)> {
    let lines = text
        .lines()
        .filter(|line| !line.trim_start().starts_with('#'));
    let words: Vec<&str> = lines.flat_map(str::split_whitespace).collect();
    let start = words
        .windows(2)
        .position(|pair| pair == ["machine", host])?;
    let entry = words[start + 2..].chunks_exact(2);
    let entry = entry.take_while(|pair| !matches!(pair[0], "machine" | "default" | "macdef"));
    let value = |name| {
        entry
            .clone()
            .find(|pair| pair[0] == name)
            .map(|pair| pair[1])
    };
    Some((value("login").unwrap_or_default(), value("password")?))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_entry_of_the_host_counts() {
        let text = "machine a.test login ann\r\n# machine b.test password old\r\n\
                    machine b.test\r\n\tpassword machine login bob\r\ndefault login c password d";
        assert_eq!(find(text, "b.test"), Some(("bob", "machine")));
        assert_eq!(find(text, "a.test"), None);
        assert_eq!(find(text, "c.test"), None);
    }
}
