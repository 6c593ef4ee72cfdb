//! The configuration that kubeadm, the kubelet and containerd are given.

use std::net::IpAddr;

use serde_json::{Value as Json, json};

use crate::decide::preflight::OWN_CHECKS;
use crate::settings::{API_PORT, Role, Settings};
use crate::version::Version;

const API_VERSION: &str = "kubeadm.k8s.io/v1beta4";
/// Long enough for a join that pulls its images.
const TOKEN_LIFE: &str = "15m";

/// The documents for one node.
#[derive(Clone, Copy)]
pub struct Documents<'a> {
    pub settings: &'a Settings,
    pub node: &'a str,
    pub address: IpAddr,
}

/// What lets one node in, once.
pub struct Invitation {
    pub authority: String,
    pub token: String,
    /// For a control-plane node.
    pub certificate_key: Option<String>,
}

impl Documents<'_> {
    /// For `kubeadm init` and its phases. They differ from the settings in `version` before an upgrade.
    pub fn cluster(&self, version: Version, certificate_key: Option<&str>) -> String {
        let settings = self.settings;
        let mut init = json!({
            "apiVersion": API_VERSION,
            "kind": "InitConfiguration",
            "bootstrapTokens": [{ "ttl": TOKEN_LIFE, "description": "Joins one node for Groundplan" }],
            "nodeRegistration": self.registration(Role::ControlPlane),
            "localAPIEndpoint": self.local_endpoint(),
        });
        merge(&mut init, &json!({ "certificateKey": certificate_key }));
        let cluster = json!({
            "apiVersion": API_VERSION,
            "kind": "ClusterConfiguration",
            "clusterName": settings.name(),
            "kubernetesVersion": format!("v{version}"),
            "controlPlaneEndpoint": settings.text("endpoint"),
            "imageRepository": settings.text("image_repository"),
            "networking": { "podSubnet": settings.text("pod_subnet"), "serviceSubnet": settings.text("service_subnet") },
        });
        let kubelet = json!({ "apiVersion": "kubelet.config.k8s.io/v1beta1", "kind": "KubeletConfiguration", "cgroupDriver": "systemd" });
        let proxy =
            json!({ "apiVersion": "kubeproxy.config.k8s.io/v1alpha1", "kind": "KubeProxyConfiguration" });
        let patched = [(cluster, "cluster"), (kubelet, "kubelet"), (proxy, "kube_proxy")];
        let patched = patched.map(|(base, name)| self.patched(base, name));
        [init].iter().chain(&patched).map(Json::to_string).collect::<Vec<_>>().join("\n---\n")
    }

    pub fn join(&self, role: Role, invitation: &Invitation) -> String {
        let control_plane = invitation.certificate_key.as_ref();
        let mut join = json!({
            "apiVersion": API_VERSION,
            "kind": "JoinConfiguration",
            "nodeRegistration": self.registration(role),
            "discovery": { "bootstrapToken": {
                "apiServerEndpoint": self.settings.text("endpoint"),
                "token": invitation.token,
                "caCertHashes": [invitation.authority],
            } },
        });
        let control_plane = control_plane
            .map(|key| json!({ "localAPIEndpoint": self.local_endpoint(), "certificateKey": key }));
        merge(&mut join, &json!({ "controlPlane": control_plane }));
        join.to_string()
    }

    pub fn upgrade(&self) -> String {
        let mut ignored = self.ignored();
        // kubeadm looks for CoreDNS's version even where it never installed it.
        if self.settings.flag("cluster_configuration.dns.disabled") == Some(true) {
            ignored.extend(["CoreDNSUnsupportedPlugins", "CoreDNSMigration"]);
        }
        // It allows no other name beside this one.
        if ignored.contains(&"all") {
            ignored = vec!["all"];
        }
        let options = json!({ "imagePullPolicy": self.pull_policy(), "ignorePreflightErrors": ignored });
        json!({ "apiVersion": API_VERSION, "kind": "UpgradeConfiguration", "apply": options, "node": options }).to_string()
    }

    pub fn kubelet_flags(&self) -> String {
        let given = self.settings.get("kubelet_args").as_fields().into_iter().flat_map(|it| it.iter());
        let given = given.filter_map(|(name, value)| Some(format!(" --{name}={}", value.as_str()?)));
        format!("--node-ip={}{}", self.address, given.collect::<String>())
    }

    /// Version 2 of the format, which containerd 1.6 to 2 all read.
    pub fn containerd(&self, sandbox_image: &str) -> String {
        let runc = json!({ "runtime_type": "io.containerd.runc.v2", "options": { "SystemdCgroup": true } });
        let cri = json!({
            "sandbox_image": sandbox_image,
            "cni": { "bin_dir": "/opt/cni/bin" },
            "containerd": { "runtimes": { "runc": runc } },
        });
        let base = json!({ "version": 2, "plugins": { "io.containerd.grpc.v1.cri": cri } });
        toml_table(&self.patched(base, "containerd"), "")
    }

    fn patched(&self, mut base: Json, component: &str) -> Json {
        let patch = self.settings.get(&format!("{component}_configuration"));
        if !patch.is_null() {
            merge(&mut base, &patch.reveal_json());
        }
        base
    }

    fn registration(&self, role: Role) -> Json {
        let mut registration = json!({
            "name": self.node,
            "criSocket": "unix:///run/containerd/containerd.sock",
            "imagePullPolicy": self.pull_policy(),
            "ignorePreflightErrors": self.ignored(),
        });
        if role == Role::ControlPlane && self.settings.flag("schedule_on_control_plane") == Some(true) {
            registration["taints"] = json!([]);
        }
        registration
    }

    fn local_endpoint(&self) -> Json {
        json!({ "advertiseAddress": self.address, "bindPort": API_PORT })
    }

    fn pull_policy(&self) -> &'static str {
        if self.settings.is_air_gapped() { "Never" } else { "IfNotPresent" }
    }

    fn ignored(&self) -> Vec<&str> {
        let names = self.settings.texts("ignore_preflight_errors").into_iter();
        names.filter(|name| !OWN_CHECKS.iter().any(|own| own.eq_ignore_ascii_case(name))).collect()
    }
}

/// A JSON merge patch: objects merge, null removes, and everything else replaces.
fn merge(base: &mut Json, patch: &Json) {
    let Json::Object(entries) = patch else { return *base = patch.clone() };
    if !base.is_object() {
        *base = json!({});
    }
    for (name, value) in entries {
        match base.as_object_mut().filter(|_| value.is_null()) {
            Some(fields) => drop(fields.remove(name)),
            None => merge(&mut base[name], value),
        }
    }
}

fn toml_table(table: &Json, path: &str) -> String {
    let (mut values, mut tables) = (String::new(), String::new());
    for (name, value) in table.as_object().into_iter().flatten() {
        if value.is_object() {
            let path = format!("{path}{}", toml_key(name));
            tables += &format!("\n[{path}]\n{}", toml_table(value, &format!("{path}.")));
        } else {
            values += &format!("{} = {}\n", toml_key(name), toml_value(value));
        }
    }
    values + &tables
}

fn toml_key(name: &str) -> String {
    let is_bare = !name.is_empty() && name.chars().all(|it| it.is_ascii_alphanumeric() || "_-".contains(it));
    if is_bare { name.to_owned() } else { toml_value(&name.into()) }
}

/// A JSON scalar is a TOML one, but for the delete character.
fn toml_value(value: &Json) -> String {
    match value {
        Json::Array(items) => {
            let items = items.iter().filter(|it| !it.is_null()).map(toml_value);
            format!("[{}]", items.collect::<Vec<_>>().join(", "))
        }
        Json::Object(fields) => {
            let fields = fields.iter().filter(|it| !it.1.is_null());
            let fields = fields.map(|(name, value)| format!("{} = {}", toml_key(name), toml_value(value)));
            format!("{{ {} }}", fields.collect::<Vec<_>>().join(", "))
        }
        scalar => scalar.to_string().replace('\x7f', "\\u007f"),
    }
}

#[cfg(test)]
mod tests {
    use groundplan_sdk::Value;

    use super::*;

    fn rendered(settings: Json, render: impl Fn(Documents) -> String) -> String {
        let settings = Settings(Value::from_json(&settings));
        render(Documents { settings: &settings, node: "control-0", address: [10, 0, 0, 5].into() })
    }

    #[test]
    fn a_patch_adds_to_what_the_arguments_give() {
        let settings = json!({
            "pod_subnet": "10.244.0.0/16",
            "cluster_configuration": { "networking": { "dnsDomain": "corp.example\n---\nkind: X" } },
            "kubelet_configuration": { "cgroupDriver": null, "maxPods": 50 },
        });
        let text = rendered(settings, |it| it.cluster(crate::version::OLDEST, None));
        let documents: Vec<Json> =
            text.split("\n---\n").map(|it| serde_json::from_str(it).unwrap()).collect();
        assert_eq!(documents.len(), 4);
        assert_eq!(documents[0].get("certificateKey"), None);
        assert_eq!(documents[1]["networking"]["podSubnet"], "10.244.0.0/16");
        assert_eq!(documents[1]["networking"]["dnsDomain"], "corp.example\n---\nkind: X");
        assert_eq!((documents[2].get("cgroupDriver"), &documents[2]["maxPods"]), (None, &json!(50)));
    }

    #[test]
    fn containerd_gets_toml_with_values_before_tables() {
        let mirror = json!({ "mirrors": { "docker.io": { "endpoint": ["https://a.example/\"b\""] } } });
        let patch =
            json!({ "root": "/data", "plugins": { "io.containerd.grpc.v1.cri": { "registry": mirror } } });
        let text = rendered(json!({ "containerd_configuration": patch }), |it| it.containerd("pause:1"));
        let top: Vec<&str> = text.lines().take_while(|line| !line.is_empty()).collect();
        assert_eq!(top, ["root = \"/data\"", "version = 2"]);
        let table = "[plugins.\"io.containerd.grpc.v1.cri\".registry.mirrors.\"docker.io\"]\n";
        assert!(text.contains(&format!("{table}endpoint = [\"https://a.example/\\\"b\\\"\"]\n")), "{text}");
        assert!(text.contains("SystemdCgroup = true") && text.contains("sandbox_image = \"pause:1\""));
    }
}
