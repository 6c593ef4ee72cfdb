//! Runs one command in a directory of its own, and takes its measure.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::PathBuf;
use std::process::Command;
use std::time::Instant;

use groundplan_lab::{Cluster, Run, Sandbox, program};

/// The kernel counts what a process writes in units of this size.
const BLOCK_BYTES: f64 = 512.0;

#[derive(Clone, Copy)]
pub struct Sample {
    pub seconds: f64,
    /// Processor time outside the kernel, on all cores together.
    pub user_seconds: f64,
    pub kernel_seconds: f64,
    /// The peak memory of the largest single process.
    pub peak_bytes: f64,
    pub written_bytes: f64,
    pub requests: Option<usize>,
}

/// A sandbox in which each command is measured.
pub struct Project<'a> {
    sandbox: Sandbox,
    /// The cluster whose requests are counted.
    cluster: Option<&'a Cluster>,
}

impl<'a> Project<'a> {
    pub fn new() -> Self {
        // The temporary directory may be in memory, where a journal costs nothing, so this is under
        // `target`.
        let mut sandbox = Sandbox::inside(env!("CARGO_TARGET_TMPDIR"));
        sandbox
            .env("LANG", "C.UTF-8")
            .env("CHECKPOINT_DISABLE", "1");
        Self {
            sandbox,
            cluster: None,
        }
    }

    pub fn on(cluster: &'a Cluster) -> Self {
        let mut project = Self::new();
        project.cluster = Some(cluster);
        project
            .sandbox
            .env("KUBECONFIG", cluster.kubeconfig())
            .env("KUBE_CONFIG_PATH", cluster.kubeconfig());
        project
    }

    /// A project that finds the plugin `hashicorp/NAME` in a mirror, and can reach no registry.
    pub fn with_plugin(name: &str, version: &str) -> Self {
        let mut project = Self::new();
        let mirror = project.sandbox.root().join("mirror");
        let platform = groundplan_registry::Platform::current();
        let release = format!("registry.opentofu.org/hashicorp/{name}/{version}/{platform}");
        let file = format!("terraform-provider-{name}_v{version}");
        fs::create_dir_all(mirror.join(&release)).unwrap();
        let executable = program(&file).canonicalize().unwrap();
        symlink(executable, mirror.join(release).join(file)).unwrap();
        let methods =
            format!("provider_installation {{\nfilesystem_mirror {{ path = {mirror:?} }}\n}}\n");
        let configuration = project.write("cli.tfrc", methods).path("cli.tfrc");
        (project.sandbox)
            .env("TF_CLI_CONFIG_FILE", configuration)
            .env("AWS_EC2_METADATA_DISABLED", "true");
        project
    }

    pub fn env(&mut self, name: &str, value: &str) {
        self.sandbox.env(name, value);
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.sandbox.path(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> &Self {
        self.sandbox.write(name, content);
        self
    }

    /// The size of the snapshots, the journal and the revisions.
    pub fn stored_bytes(&self) -> u64 {
        let folders = ["snapshots", "journal", "revisions"]
            .map(|it| self.path(&format!(".groundplan/state/default/{it}")));
        let files = folders.iter().flat_map(fs::read_dir).flatten();
        files
            .filter_map(|it| Some(it.ok()?.metadata().ok()?.len()))
            .sum()
    }

    /// The command must succeed and print `expected`, so that a run which did not do the work is
    /// never counted.
    #[track_caller]
    pub fn measure(&self, name: &str, arguments: &[&str], expected: &str) -> Sample {
        let usage = self.sandbox.root().join("usage");
        let mut command = Command::new(program("time"));
        command
            .args(["--format=%M %O %U %S", "--output"])
            .arg(&usage)
            .arg(program(name))
            .args(arguments);
        self.sandbox.confine(&mut command);
        let mut timed = || {
            let start = Instant::now();
            let run = Run::of(&mut command);
            (run, start.elapsed().as_secs_f64())
        };
        let ((run, seconds), requests) = match self.cluster {
            Some(cluster) => {
                let (outcome, count) = cluster.count_requests(timed);
                (outcome, Some(count))
            }
            None => (timed(), None),
        };
        let run = run.success();
        assert!(
            run.output().contains(expected),
            "expected {name} to say {expected:?}\n{run:?}"
        );
        let usage = fs::read_to_string(usage).unwrap();
        let numbers = usage.split_whitespace().map(|it| it.parse().unwrap());
        let [kibibytes, blocks, user, system]: [f64; 4] =
            Vec::from_iter(numbers).try_into().unwrap();
        Sample {
            seconds,
            user_seconds: user,
            kernel_seconds: system,
            peak_bytes: kibibytes * 1024.0,
            written_bytes: blocks * BLOCK_BYTES,
            requests,
        }
    }

    #[track_caller]
    pub fn groundplan(&self, arguments: &[&str], expected: &str) -> Sample {
        let binary = std::env::var("GROUNDPLAN_BINARY").expect("tests/bench names the binary");
        self.measure(&binary, arguments, expected)
    }

    #[track_caller]
    pub fn create(&self, objects: usize) -> Sample {
        self.groundplan(&["apply", "-auto-approve"], &format!("{objects} added"))
    }

    /// Like [`Project::create`], without reads and dry runs, for an apply that is not measured.
    #[track_caller]
    pub fn fill(&self, objects: usize) {
        let arguments = ["apply", "-auto-approve", "-refresh=false"];
        self.groundplan(&arguments, &format!("{objects} added"));
    }

    #[track_caller]
    pub fn empty_plan(&self) -> Sample {
        self.groundplan(&["plan", "-detailed-exitcode"], "No changes.")
    }

    #[track_caller]
    pub fn tofu(&self, arguments: &[&str], expected: &str) -> Sample {
        // As many at once as Groundplan sends.
        let flags: &[&str] = if arguments[0] == "init" {
            &["-no-color"]
        } else {
            &["-no-color", "-parallelism=32"]
        };
        self.measure("tofu", &[arguments, flags].concat(), expected)
    }
}

/// Gives each contender's median run. They take turns, so that a change in the machine's speed
/// affects them all alike.
pub fn medians<const N: usize>(rounds: usize, contenders: [&dyn Fn() -> Sample; N]) -> [Sample; N] {
    let rounds: Vec<[Sample; N]> = (0..rounds)
        .map(|_| contenders.map(|contender| contender()))
        .collect();
    std::array::from_fn(|contender| {
        let mut samples: Vec<Sample> = rounds.iter().map(|round| round[contender]).collect();
        samples.sort_by(|left, right| left.seconds.total_cmp(&right.seconds));
        samples[samples.len() / 2]
    })
}
