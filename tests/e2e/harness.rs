//! A directory of configuration, and the real binary run in it with none of the user's environment.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::process::Command;

use base64::Engine;
use base64::engine::general_purpose::{STANDARD, STANDARD_NO_PAD};
use groundplan_digitalocean_simulator::Simulator;
pub use groundplan_lab::Run;
use groundplan_lab::{Cluster, Lab, Sandbox, program};

pub const GROUNDPLAN: &str = env!("CARGO_BIN_EXE_groundplan");

/// A directory of configuration. Its commands see only the variables that the test gives them.
pub struct Project {
    sandbox: Sandbox,
    lab: Option<Lab>,
}

impl Default for Project {
    fn default() -> Self {
        Self::new()
    }
}

impl Project {
    pub fn new() -> Self {
        let mut sandbox = Sandbox::inside(std::env::temp_dir());
        let kubeconfig = sandbox.home().join("kubeconfig");
        let temporary = sandbox.root().join("tmp");
        fs::write(&kubeconfig, "").unwrap();
        fs::create_dir(&temporary).unwrap();
        // With only a mirror to look in, no command can reach a real registry.
        let cli_configuration = sandbox.root().join("cli.tfrc");
        let mirror = sandbox.root().join("mirror");
        let installation =
            format!("provider_installation {{\n  filesystem_mirror {{ path = {mirror:?} }}\n}}\n");
        fs::write(&cli_configuration, installation).unwrap();
        fs::create_dir(mirror).unwrap();
        sandbox
            .env("TF_CLI_CONFIG_FILE", cli_configuration)
            .env("USER", "tester")
            .env("KUBECONFIG", kubeconfig)
            .env("TMPDIR", temporary)
            .env("AWS_EC2_METADATA_DISABLED", "true")
            .env("GIT_CONFIG_NOSYSTEM", "1");
        Self { sandbox, lab: None }
    }

    /// A project whose `main.tf` is `configuration`.
    pub fn with(configuration: &str) -> Self {
        let project = Self::new();
        project.write("main.tf", configuration);
        project
    }

    /// `""` is the working directory itself.
    pub fn path(&self, name: &str) -> PathBuf {
        self.sandbox.path(name)
    }

    /// The only place where this project's commands find plugins. It starts empty.
    pub fn mirror(&self) -> PathBuf {
        self.sandbox.root().join("mirror")
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> &Self {
        self.sandbox.write(name, content);
        self
    }

    #[track_caller]
    pub fn read(&self, name: &str) -> String {
        match fs::read_to_string(self.path(name)) {
            Ok(text) => text,
            Err(error) => panic!("cannot read {name}: {error}"),
        }
    }

    /// The permission bits.
    #[track_caller]
    pub fn mode(&self, name: &str) -> u32 {
        self.path(name).metadata().unwrap().permissions().mode() & 0o7777
    }

    /// Replaces text that must be there.
    #[track_caller]
    pub fn edit(&self, name: &str, from: &str, to: &str) -> &Self {
        let text = self.read(name);
        assert!(text.contains(from), "{name} does not hold {from:?}");
        self.write(name, text.replace(from, to))
    }

    /// Removes a file, or a directory with all that is in it.
    pub fn remove(&self, name: &str) -> &Self {
        let path = self.path(name);
        if path.is_dir() {
            fs::remove_dir_all(path).unwrap();
        } else {
            fs::remove_file(path).unwrap();
        }
        self
    }

    /// Copies in a directory of the repository, such as `fixtures/quickstart`, without any state.
    pub fn copy_from(&self, directory: &str) -> &Self {
        let source = Path::new(env!("CARGO_MANIFEST_DIR")).join(directory);
        for file in files_under(&source) {
            let name = file.strip_prefix(&source).unwrap().to_str().unwrap();
            if !name.starts_with(".groundplan/") && !name.starts_with("out/") {
                self.write(name, fs::read(&file).unwrap());
            }
        }
        self
    }

    /// Sets a variable for every later command.
    pub fn env(&mut self, name: &str, value: impl AsRef<OsStr>) -> &mut Self {
        self.sandbox.env(name, value);
        self
    }

    #[must_use]
    pub fn with_cluster(mut self, cluster: &Cluster) -> Self {
        self.env("KUBECONFIG", cluster.kubeconfig());
        self
    }

    #[must_use]
    pub fn with_cloud(mut self, cloud: &Simulator) -> Self {
        for (name, value) in cloud.environment() {
            self.env(name, value);
        }
        self
    }

    /// Gives every later command the key that logs in as root on the hosts of `lab`.
    #[must_use]
    pub fn with_key_of(mut self, lab: &Lab) -> Self {
        let key = fs::read_to_string(lab.key_file()).unwrap();
        self.env("GROUNDPLAN_SSH_KEY", key);
        self
    }

    /// Links one of Terraform's providers from `PATH` into `directory`, for
    /// `tofu init -plugin-dir`.
    pub fn link_plugin(&self, directory: &str, plugin: &str) {
        let directory = self.path(directory);
        fs::create_dir_all(&directory).unwrap();
        symlink(program(plugin), directory.join(plugin)).unwrap();
    }

    /// Runs every later command as the client of `lab`, cut off from all other networks.
    #[must_use]
    pub fn in_lab(self, lab: &Lab) -> Self {
        Self {
            lab: Some(lab.clone()),
            ..self
        }
    }

    /// Any program, by name or path, in this project's directory and environment.
    pub fn tool(&self, name: &str, arguments: &[&str]) -> Command {
        let mut command = match &self.lab {
            Some(lab) => lab.command(program(name)),
            None => Command::new(program(name)),
        };
        self.sandbox.confine(command.args(arguments));
        command
    }

    pub fn command(&self, arguments: &[&str]) -> Command {
        self.tool(GROUNDPLAN, arguments)
    }

    pub fn run(&self, arguments: &[&str]) -> Run {
        Run::of(&mut self.command(arguments))
    }

    pub fn run_with_input(&self, arguments: &[&str], input: &str) -> Run {
        Run::with_input(&mut self.command(arguments), input)
    }

    pub fn tofu(&self, arguments: &[&str]) -> Run {
        Run::of(
            self.tool("tofu", arguments)
                .env("TF_IN_AUTOMATION", "1")
                .env("CHECKPOINT_DISABLE", "1"),
        )
    }

    /// Runs Git, which must succeed, and returns what it printed, trimmed.
    #[track_caller]
    pub fn git(&self, arguments: &[&str]) -> String {
        let identity = [
            "-c",
            "user.name=tester",
            "-c",
            "user.email=tester@example.test",
        ];
        Run::of(&mut self.tool("git", &[&identity, arguments].concat()))
            .success()
            .stdout
            .trim()
            .to_owned()
    }

    /// Plans, and must succeed.
    #[track_caller]
    pub fn plan(&self) -> Run {
        self.run(&["plan"]).success()
    }

    /// Applies without asking, and must succeed.
    #[track_caller]
    pub fn apply(&self) -> Run {
        self.run(&["apply", "-auto-approve"]).success()
    }

    /// Destroys without asking, and must succeed.
    #[track_caller]
    pub fn roll_back(&self) -> Run {
        self.run(&["rollback", "-auto-approve"]).success()
    }

    /// The serial at which the last run ended.
    pub fn serial(&self) -> String {
        self.run(&["status", "-json"]).success().json()["serial"].to_string()
    }

    /// The addresses that `status` names as held.
    pub fn held(&self) -> Vec<String> {
        let status = self.run(&["status", "-json"]).success().json();
        let holds = status["holds"].as_array().unwrap().iter();
        holds
            .map(|it| it["address"].as_str().unwrap().to_owned())
            .collect()
    }

    #[track_caller]
    pub fn destroy(&self) -> Run {
        self.run(&["destroy", "-auto-approve"]).success()
    }

    /// A plan finds nothing to do.
    #[track_caller]
    pub fn assert_in_sync(&self) {
        self.run(&["plan", "-detailed-exitcode"])
            .success()
            .says("No changes.");
    }

    /// No file in the working, home or temporary directory holds `text`, in clear, hex or base64.
    #[track_caller]
    pub fn assert_no_file_holds(&self, text: &str) {
        self.assert_only_these_hold(text, &[]);
    }

    #[track_caller]
    pub fn assert_only_these_hold(&self, text: &str, allowed: &[&str]) {
        let spellings = spellings(text);
        for file in files_under(self.sandbox.root()) {
            let content = String::from_utf8_lossy(&fs::read(&file).unwrap()).into_owned();
            let found = spellings
                .iter()
                .find(|spelling| content.contains(*spelling));
            let is_allowed = allowed.iter().any(|name| self.path(name) == file);
            assert!(
                found.is_none() || is_allowed,
                "{} holds {found:?}:\n{content}",
                file.display()
            );
        }
    }
}

/// A `PATH` on which `groundplan` is the binary under test.
pub fn path_with_groundplan() -> String {
    let directory = Path::new(GROUNDPLAN).parent().unwrap().display();
    format!("{directory}:{}", std::env::var("PATH").unwrap())
}

/// The digest that a plan printed.
#[track_caller]
pub fn digest_of(plan: &Run) -> String {
    let digest = plan
        .stdout
        .lines()
        .find_map(|line| line.strip_prefix("Plan digest: "));
    digest
        .unwrap_or_else(|| panic!("no digest in {plan:?}"))
        .to_owned()
}

/// The text behind a base64 string, such as a value in a Secret's `data`.
#[track_caller]
pub fn decoded(text: &serde_json::Value) -> String {
    String::from_utf8(STANDARD.decode(text.as_str().unwrap()).unwrap()).unwrap()
}

/// `text` in clear, in hex, and in base64 at each of the three places where it can start in a
/// longer text.
pub fn spellings(text: &str) -> Vec<String> {
    let mut spellings = Vec::new();
    for skip in 0..3 {
        let rest = text.as_bytes().get(skip..).unwrap_or_default();
        let whole_groups = &rest[..rest.len() / 3 * 3];
        // Anything shorter would be found by chance.
        if whole_groups.len() >= 6 {
            spellings.push(STANDARD_NO_PAD.encode(whole_groups));
        }
    }
    spellings.push(text.to_owned());
    spellings.push(text.bytes().map(|byte| format!("{byte:02x}")).collect());
    spellings
}

fn files_under(directory: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(directory).unwrap().map(Result::unwrap);
    let files = entries.flat_map(|entry| match entry.file_type().unwrap() {
        kind if kind.is_dir() => files_under(&entry.path()),
        kind if kind.is_file() => vec![entry.path()],
        _ => Vec::new(),
    });
    files.collect()
}
