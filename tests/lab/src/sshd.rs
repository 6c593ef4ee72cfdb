//! OpenSSH's server on a loopback port, without privileges, and an agent and keys for it.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::process::{Directory, Server};
use crate::{Run, free_port, program};

/// As root, sshd wants a system account and directory of its own. So it gets a private user list,
/// and a user namespace in which it is an ordinary user who owns root's files.
const AS_TESTER: &str =
    r#"mount --bind passwd /etc/passwd && exec unshare --map-user=1000 --map-group=1000 "$@""#;

/// Finds an OpenSSH tool. One beside the server is preferred, since it is of the same release.
fn openssh(name: &str) -> PathBuf {
    let beside = program("sshd").canonicalize().unwrap().with_file_name(name);
    if beside.exists() {
        beside
    } else {
        program(name)
    }
}

/// A directory of key pairs.
pub struct Keys(Directory);

impl Default for Keys {
    fn default() -> Self {
        Self(Directory::new("ssh"))
    }
}

impl Keys {
    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    /// Runs `ssh-keygen` in the directory.
    #[track_caller]
    pub fn keygen(&self, arguments: &[&str]) {
        Run::of(
            self.0
                .command(openssh("ssh-keygen"))
                .arg("-q")
                .args(arguments),
        )
        .success();
    }

    /// Makes a pair, which is an unencrypted Ed25519 one unless `options` say otherwise.
    #[track_caller]
    pub fn generate(&self, name: &str, options: &[&str]) -> PathBuf {
        self.keygen(
            &[
                &["-t", "ed25519", "-N", "", "-C", name, "-f", name],
                options,
            ]
            .concat(),
        );
        self.path(name)
    }

    /// `TYPE BASE64`.
    pub fn public(&self, name: &str) -> String {
        let line = fs::read_to_string(self.path(&format!("{name}.pub"))).unwrap();
        line.split_whitespace()
            .take(2)
            .collect::<Vec<_>>()
            .join(" ")
    }
}

pub struct Sshd {
    server: Option<Server>,
    /// Holds the pairs `host` and `user`, and the files `authorized_keys` and `home/`.
    pub keys: Keys,
    pub port: u16,
    pub user: String,
    /// As `/etc/passwd` has it.
    password_hash: String,
}

impl Sshd {
    pub fn start() -> Self {
        let keys = Keys::default();
        keys.generate("host", &[]);
        keys.generate("user", &[]);
        keys.0.write("authorized_keys", keys.public("user") + "\n");
        fs::create_dir(keys.path("home")).unwrap();
        let user = if is_root(&keys) {
            "tester".to_owned()
        } else {
            let id = Run::of(Command::new("id").arg("-un")).success();
            id.stdout.trim().to_owned()
        };
        let mut sshd = Self {
            server: None,
            keys,
            port: free_port(),
            user,
            password_hash: "*".to_owned(),
        };
        sshd.restart("");
        sshd
    }

    /// Starts again, and takes only this password. It needs root, for a user list of its own.
    pub fn ask_for_password(&mut self, password: &str) {
        assert!(is_root(&self.keys), "only root can give sshd a password");
        let hash = Run::of(Command::new(program("openssl")).args(["passwd", "-6", password]));
        self.password_hash = hash.success().stdout.trim().to_owned();
        self.restart("AuthenticationMethods password");
    }

    /// Starts again on the same port, with an empty log. `settings` are lines of `sshd_config`, and
    /// win.
    pub fn restart(&mut self, settings: &str) {
        self.stop();
        let directory = &self.keys.0;
        let port = self.port;
        let here = directory.path().display();
        let configuration = format!(
            "{settings}\n\
             ListenAddress 127.0.0.1:{port}\n\
             HostKey {here}/host\n\
             PidFile none\n\
             StrictModes no\n\
             AuthorizedKeysFile {here}/authorized_keys\n\
             AuthenticationMethods publickey\n\
             PermitUserRC no\n\
             SetEnv HOME={here}/home\n\
             LogLevel VERBOSE\n"
        );
        let configuration = directory.write("sshd_config", configuration);
        let sshd = program("sshd").canonicalize().unwrap();
        let mut command = directory.server(if is_root(&self.keys) {
            program("unshare")
        } else {
            sshd.clone()
        });
        if is_root(&self.keys) {
            directory.write(
                "passwd",
                format!(
                    "tester:{}:1000:1000::{here}/home:/bin/bash\n",
                    self.password_hash
                ),
            );
            command
                .args(["--mount", "sh", "-c", AS_TESTER, "sh"])
                .arg(&sshd);
        }
        // Releases that lock out an address after failed logins would lock out the tests.
        let lenient = ["-o", "PerSourcePenalties=no"];
        let probe = Run::of(
            directory
                .command(&sshd)
                .args(lenient)
                .arg("-G")
                .arg("-f")
                .arg(&configuration),
        );
        if probe.code == 0 {
            command.args(lenient);
        }
        command.args(["-D", "-e", "-f"]).arg(configuration);
        let server = Server::start("sshd", directory, &mut command);
        self.server = Some(server.until(|| self.log().contains("Server listening")));
    }

    /// Closes the port. Connections that are open stay so.
    pub fn stop(&mut self) {
        self.server = None;
        crate::eventually("sshd to stop", || {
            std::net::TcpStream::connect(("127.0.0.1", self.port)).is_err()
        });
    }

    pub fn log(&self) -> String {
        fs::read_to_string(self.keys.path("sshd.log")).unwrap_or_default()
    }

    /// `USER@127.0.0.1:PORT`.
    pub fn address(&self) -> String {
        format!("{}@127.0.0.1:{}", self.user, self.port)
    }

    /// A host value in HCL that needs no other setting.
    pub fn host(&self, name: &str) -> String {
        let address = self.address();
        let key = self.keys.public("host");
        let file = self.keys.path("user");
        format!(
            "{{ name = {name:?}, address = {address:?}, host_key = {key:?}, \
             private_key_file = {file:?} }}"
        )
    }
}

fn is_root(keys: &Keys) -> bool {
    keys.0.path().metadata().unwrap().uid() == 0
}

pub struct Agent {
    _server: Server,
    directory: Directory,
}

impl Agent {
    /// An agent that holds these private keys, in this order.
    pub fn holding(keys: &[impl AsRef<Path>]) -> Self {
        let directory = Directory::new("agent");
        let socket = directory.path().join("socket");
        let mut agent = directory.server(openssh("ssh-agent"));
        let server = Server::start(
            "ssh-agent",
            &directory,
            agent.args(["-D", "-a"]).arg(&socket),
        );
        let server = server.until(|| std::os::unix::net::UnixStream::connect(&socket).is_ok());
        let mut add = directory.command(openssh("ssh-add"));
        Run::of(
            add.env("SSH_AUTH_SOCK", &socket)
                .args(keys.iter().map(AsRef::as_ref)),
        )
        .success();
        Self {
            _server: server,
            directory,
        }
    }

    pub fn socket(&self) -> PathBuf {
        self.directory.path().join("socket")
    }
}
