//! Where the CLI configuration and hand-installed plugins are looked for.

use std::path::PathBuf;

use groundplan_io::Workspace;

use crate::files;

/// The files to read, in order. A later one's credentials for a host replace an earlier one's.
pub fn files(workspace: &Workspace) -> Vec<PathBuf> {
    let environment = &workspace.environment;
    let named = environment.get("TF_CLI_CONFIG_FILE");
    if let Some(path) = named.or(environment.get("TERRAFORM_CONFIG")) {
        return vec![workspace.started_in.join(path)];
    }
    let home = |name: &str| Some(environment.home()?.join(name));
    let opentofu = under(workspace, "XDG_CONFIG_HOME", "opentofu");
    let in_opentofu = opentofu.as_ref().map(|directory| directory.join("tofurc"));
    let mut paths = Vec::from_iter(first([home(".tofurc"), home(".terraformrc"), in_opentofu]));
    if let Some(directory) = first([home(".terraform.d"), opentofu]) {
        let names = files::names_in(&directory).unwrap_or_default();
        let is_read = |name: &&String| name.ends_with(".tfrc") || name.ends_with(".tfrc.json");
        paths.extend(
            names
                .iter()
                .filter(is_read)
                .map(|name| directory.join(name)),
        );
    }
    paths
}

/// The file in which `login` keeps tokens. It is among [`files`], unless a variable names those.
pub fn credentials_file(workspace: &Workspace) -> Option<PathBuf> {
    let usual = workspace.environment.home()?.join(".terraform.d");
    let opentofu = under(workspace, "XDG_CONFIG_HOME", "opentofu");
    let directory = first([Some(usual.clone()), opentofu]).unwrap_or(usual);
    Some(directory.join("credentials.tfrc.json"))
}

/// The user's directories that are mirrors when no `provider_installation` block says otherwise.
pub fn plugin_directories(workspace: &Workspace) -> Vec<PathBuf> {
    let environment = &workspace.environment;
    let home = |name: &str| Some(environment.home()?.join(name));
    let mut directories = vec![
        home(".terraform.d/plugins"),
        under(workspace, "XDG_DATA_HOME", "opentofu/plugins"),
    ];
    if cfg!(target_os = "macos") {
        let support = "Library/Application Support/io.terraform/plugins";
        directories.extend([home(support), Some(PathBuf::from("/").join(support))]);
    } else {
        let own = under(workspace, "XDG_DATA_HOME", "terraform/plugins");
        directories.push(own.or_else(|| home(".local/share/terraform/plugins")));
        let shared = environment.get("XDG_DATA_DIRS");
        for directory in shared.unwrap_or("/usr/local/share:/usr/share").split(':') {
            directories.push(Some(workspace.path(directory).join("terraform/plugins")));
        }
    }
    directories.into_iter().flatten().collect()
}

/// `name` in the directory that an environment variable names.
fn under(workspace: &Workspace, variable: &str, name: &str) -> Option<PathBuf> {
    let directory = workspace.environment.get(variable)?;
    Some(workspace.path(directory).join(name))
}

fn first(paths: impl IntoIterator<Item = Option<PathBuf>>) -> Option<PathBuf> {
    paths.into_iter().flatten().find(|path| path.exists())
}
