//! The default way to install, against a signed apt repository that is laid out like pkgs.k8s.io.

use std::fs::File;
use std::path::Path;
use std::process::Command;

use groundplan_lab::{Host, HostSpec, Lab, NodeArtifacts, program};

use crate::harness::{Project, Run};

/// Packs the binaries in `/srv/bin` with units like upstream's, and prints the `Release` file.
const PACK: &str = r#"
set -e
mkdir -p "$repository" && cd "$repository"
for name in kubeadm kubelet kubectl; do
  root=/srv/$name
  mkdir -p $root/DEBIAN $root/usr/bin $root/lib/systemd/system/kubelet.service.d
  install -m 755 /srv/bin/$name $root/usr/bin
  printf 'Package: %s\nVersion: %s-1.1\nArchitecture: amd64\nMaintainer: lab\nDescription: lab\n' $name $version >$root/DEBIAN/control
done
printf '[Service]\nExecStart=/usr/bin/kubelet\nRestart=always\n[Install]\nWantedBy=multi-user.target\n' \
  >/srv/kubelet/lib/systemd/system/kubelet.service
cat >/srv/kubeadm/lib/systemd/system/kubelet.service.d/10-kubeadm.conf <<'END'
[Service]
EnvironmentFile=-/var/lib/kubelet/kubeadm-flags.env
EnvironmentFile=-/etc/default/kubelet
ExecStart=
ExecStart=/usr/bin/kubelet --bootstrap-kubeconfig=/etc/kubernetes/bootstrap-kubelet.conf --kubeconfig=/etc/kubernetes/kubelet.conf --config=/var/lib/kubelet/config.yaml $KUBELET_KUBEADM_ARGS $KUBELET_EXTRA_ARGS
END
sum() { sha256sum <$1 | cut -d ' ' -f 1; }
for name in kubeadm kubelet kubectl; do
  dpkg-deb -Znone --build /srv/$name $name.deb >&2
  cat /srv/$name/DEBIAN/control
  printf 'Filename: %s\nSize: %s\nSHA256: %s\n\n' $name.deb $(wc -c <$name.deb) $(sum $name.deb)
done >Packages
printf 'Date: %s\nSHA256:\n %s %s Packages\n' "$(date -Ru)" $(sum Packages) $(wc -c <Packages)
"#;

pub fn installs_and_upgrades() {
    let (lab, old, new) = (Lab::start(), NodeArtifacts::previous(), NodeArtifacts::current());
    let host = lab.boot(HostSpec::named("solo").with_pod_network());
    let mut project = Project::new().in_lab(&lab);
    project.env("GROUNDPLAN_SSH_KEY", std::fs::read_to_string(lab.key_file()).unwrap());
    for version in [&old, &new] {
        publish(&host, version);
        let arguments = version.cluster_arguments();
        let (before, rest) = arguments.split_once("air_gapped {").unwrap();
        let (after, address, key) = (rest.split_once('}').unwrap().1, host.address(), host.host_key());
        let block = format!(
            r#"resource "kubeadm_cluster" "solo" {{
                 name               = "solo"
                 control_plane      = [{{ name = "solo", address = "root@{address}", host_key = {key:?} }}]
                 package_repository = "file:///srv/v{{minor}}/deb"
                 {before}{after}
               }}"#
        );
        project.write("main.tf", block).apply();
        host.run("dpkg-query -W kubelet; apt-mark showhold")
            .says(version.version())
            .says("kubeadm kubectl kubelet");
        host.run("kubectl --kubeconfig /etc/kubernetes/admin.conf get nodes").says(version.version());
        project.assert_in_sync();
    }
    project.destroy();
    host.run("test ! -e /etc/kubernetes/pki && ! pgrep -x etcd && ! pgrep -x kubelet").success();
}

/// The images are loaded beforehand, in place of a registry.
fn publish(host: &Host, artifacts: &NodeArtifacts) {
    let send = |script: &str, file: &Path| {
        let status = host.command(&["sh", "-c", script]).stdin(File::open(file).unwrap()).output().unwrap();
        Run::from(status).success();
    };
    let files = |directory| artifacts.directory().join(directory).read_dir().unwrap().map(Result::unwrap);
    host.run("mkdir -p /srv/bin && systemctl start containerd").success();
    files("bin").for_each(|it| send(&format!("cat >/srv/bin/{}", it.file_name().display()), &it.path()));
    files("images")
        .chain(files("control-plane-images"))
        .for_each(|it| send("ctr -n k8s.io images import -", &it.path()));

    let version = artifacts.version();
    let repository = format!("/srv/v{}/deb", version.rsplit_once('.').unwrap().0);
    let release = host.run(&format!("version={version} repository={repository}{PACK}")).success().stdout;
    let home = tempfile::tempdir().unwrap();
    let gpg = |words: &[&str], input: &str| {
        let mut command = Command::new(program("gpg"));
        Run::with_input(command.env("GNUPGHOME", home.path()).arg("--batch").args(words), input)
            .success()
            .stdout
    };
    gpg(&["--passphrase", "", "--quick-generate-key", "lab", "ed25519"], "");
    host.write(&format!("{repository}/InRelease"), &gpg(&["--clearsign"], &release));
    host.write(&format!("{repository}/Release.key"), &gpg(&["--armor", "--export"], ""));
}
