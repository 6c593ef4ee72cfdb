//! CLI configurations as people and tools write them.

use std::fs;

use super::*;

const NATIVE: &str = r#"
# Shared by the team.
disable_checkpoint = true
plugin_cache_dir   = "$HOME/cache/${TEAM}"
credentials "App.Example.com" { token = "first" }
credentials_helper "vault" { args = ["--mount", "ci",] }
host "app.example.com" {
  services = { "providers.v1" = "https://app.example.com/p/", }
}
provider_installation {
  dev_overrides { "acme/demo" = "/src/demo" } // while it is written
  filesystem_mirror {
    path    = "/srv/mirror"
    include = ["example.com/*/*", "Acme/*"]
  }
  /* all the rest */
  direct { exclude = ["example.com/*/*"] }
}
"#;

const JSON: &str = r#"{
  "plugin_cache_dir": "$HOME/cache/${TEAM}",
  "credentials": {"App.Example.com": {"token": "first"}},
  "credentials_helper": {"vault": {"args": ["--mount", "ci"]}},
  "host": {"app.example.com": {"services": {"providers.v1": "https://app.example.com/p/"}}},
  "provider_installation": [{
    "dev_overrides": {"acme/demo": "/src/demo"},
    "filesystem_mirror": [{"path": "/srv/mirror", "include": ["example.com/*/*", "Acme/*"]}],
    "direct": [{"exclude": ["example.com/*/*"]}]
  }]
}"#;

/// Reads a home directory that holds `files`.
fn read(home: &Path, files: &[(&str, &str)]) -> Result<CliConfig> {
    fs::create_dir_all(home.join(".terraform.d")).unwrap();
    for (name, text) in files {
        fs::write(home.join(name), text).unwrap();
    }
    let variables = [("HOME", home.to_str().unwrap()), ("TEAM", "shop")];
    CliConfig::read(&Workspace::new(home, Environment::from_iter(variables)))
}

#[test]
fn each_way_of_writing_a_file_gives_the_same_settings() {
    let home = tempfile::tempdir().unwrap();
    let windows = format!("\u{feff}{}", NATIVE.trim().replace('\n', "\r\n"));
    for text in [NATIVE, JSON, &windows] {
        let config = read(home.path(), &[(".terraformrc", text)]).unwrap();
        assert_eq!(config.cache, Some(home.path().join("cache/shop")));
        assert_eq!(config.tokens["app.example.com"], "first");
        assert_eq!(config.helper.unwrap().1, ["--mount", "ci"]);
        assert_eq!(
            config.registries[&("app.example.com".into(), "providers.v1".into())],
            "https://app.example.com/p/"
        );

        let Installation { methods, overrides } = config.installation.unwrap();
        let source = |text| SourceAddress::parse(text).unwrap();
        assert_eq!(overrides[&source("acme/demo")], Path::new("/src/demo"));
        for (plugin, served) in [
            ("example.com/a/b", [true, false]),
            ("acme/b", [true, true]),
            ("hashicorp/b", [false, true]),
        ] {
            let serves = methods.iter().map(|each| each.serves(&source(plugin)));
            assert_eq!(Vec::from_iter(serves), served, "{plugin}");
        }
    }
}

#[test]
fn opentofus_file_comes_before_terraforms_and_a_login_comes_last() {
    let home = tempfile::tempdir().unwrap();
    let login = r#"{"credentials": {"app.example.com": {"token": "second"}}}"#;
    let files = [
        (".tofurc", NATIVE),
        (".terraformrc", "not read {"),
        (".terraform.d/credentials.tfrc.json", login),
    ];
    let config = read(home.path(), &files).unwrap();
    assert_eq!(config.tokens["app.example.com"], "second");
}

#[test]
fn a_mistake_is_reported_at_its_line_and_no_token_is_quoted() {
    let home = tempfile::tempdir().unwrap();
    let nested = format!("a = {}", "[".repeat(100_000));
    for (from, to, line, says) in [
        ("\"first\"", "\"first", 5, "a string that ends"),
        ("\"first\"", "first", 5, "in double quotes"),
        ("App.Example.com", "https://app.example.com", 5, "no scheme"),
        (
            "provider_installation",
            "provider_instalation",
            10,
            "Did you mean",
        ),
        ("path ", "dir ", 12, "needs a path"),
        ("Acme/*", "*/demo", 14, "not a pattern"),
        ("exclude", "excludes", 17, "Did you mean"),
        ("direct", "indirect", 17, "holds only"),
        (
            "direct {",
            "network_mirror { url = \"http://m/\"",
            17,
            "https://",
        ),
        ("disable_checkpoint = true", &nested, 3, "levels of nesting"),
    ] {
        let files = [(".tofurc", &*NATIVE.replace(from, to))];
        let errors = read(home.path(), &files).err().unwrap();
        let error = &errors.0[0];
        assert_eq!(error.location.as_ref().unwrap().line, line, "{says}");
        assert!(error.detail.contains(says), "{}", error.detail);
        assert!(error.excerpt.is_none() && !error.detail.contains("first"));
    }
}
