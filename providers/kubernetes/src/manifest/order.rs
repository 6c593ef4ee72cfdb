//! The tokens that say which objects are written before which. Deletion runs the other way.
//!
//! Namespaces and CRDs come first, then accounts, roles and configuration, and then workloads.
//! Custom resources follow, since their finalizers need a running operator. Whatever intercepts
//! requests comes last, since it needs a workload to answer them.
//!
//! A change that makes way for another goes before it all the same: see `admission`.

use groundplan_core::{Token, Value, shared_text};
use groundplan_sdk::Need;

use crate::object::reference::{GroupKind, Reference};
use crate::tree::Tree;

/// Kinds that other objects name.
const NAMED_KINDS: [&str; 13] = [
    "ClusterRole",
    "ConfigMap",
    "IngressClass",
    "Namespace",
    "PersistentVolume",
    "PersistentVolumeClaim",
    "PriorityClass",
    "Role",
    "RuntimeClass",
    "Secret",
    "Service",
    "ServiceAccount",
    "StorageClass",
];

const WORKLOADS: &str = "workloads";
const ORDINARY: &str = "objects";

/// Makes the tokens of one cluster.
pub struct OrderTokens(String);

/// Something that a manifest refers to, or that admission applies to it.
pub struct Dependency<'a> {
    pub token: Token,
    /// The name by which a server's message would mention it. It is absent for the quotas, limits
    /// and network policies of a namespace, which a manifest does not name.
    pub name: Option<&'a str>,
}

impl OrderTokens {
    /// `cluster` is what identities call the cluster.
    pub fn new(cluster: &str) -> Self {
        // Every record holds several tokens, so they are kept short.
        Self(format!(
            "k8s:{}:",
            &blake3::hash(cluster.as_bytes()).to_hex()[..8]
        ))
    }

    fn token(&self, parts: &[&str]) -> Token {
        Token::new(shared_text(&[&*self.0, &parts.join("/")].concat()))
    }

    fn object(&self, kind: &str, namespace: Option<&str>, name: &str) -> Token {
        match namespace {
            Some(namespace) => self.token(&[kind, namespace, name]),
            None => self.token(&[kind, name]),
        }
    }

    /// The token of a Namespace.
    pub fn namespace(&self, name: &str) -> Token {
        self.object("Namespace", None, name)
    }

    /// The two tokens by which the server can come to know a kind: that of its CRD, and that of its
    /// group's APIService.
    pub fn kind(&self, kind: &GroupKind) -> [Token; 2] {
        [
            self.token(&["kind", &kind.to_string()]),
            self.token(&["api", &kind.group]),
        ]
    }

    /// The token of something that one change removes for another.
    pub fn gate(&self, name: &str) -> Token {
        self.token(&["gate", name])
    }

    /// The quotas, limits and network policies of a namespace.
    fn policy(&self, namespace: &str) -> Token {
        self.token(&["policy", namespace])
    }

    /// Whether a token stands for a whole class of objects, such as all workloads.
    pub fn is_general(&self, token: &Token) -> bool {
        *token == self.token(&[WORKLOADS]) || *token == self.token(&[ORDINARY])
    }

    /// The tokens that an object gives to others.
    pub fn provided_by(&self, reference: &Reference, manifest: &Value) -> Vec<Token> {
        let kind = reference.kind.built_in();
        let namespace = reference.namespace.as_deref();
        let mut tokens = Vec::new();
        if NAMED_KINDS.contains(&kind) {
            tokens.push(self.object(kind, namespace, &reference.name));
        }
        match kind {
            "CustomResourceDefinition" => {
                if let Some(defined) = GroupKind::defined_by(manifest) {
                    let [definition, _] = self.kind(&defined);
                    tokens.push(definition);
                }
            }
            "APIService" => {
                if let Some(group) = public(manifest, "spec.group") {
                    tokens.push(self.token(&["api", group]));
                }
            }
            "LimitRange" | "NetworkPolicy" | "ResourceQuota" => {
                if let Some(namespace) = namespace {
                    tokens.push(self.policy(namespace));
                }
            }
            "ClusterRoleBinding" | "RoleBinding" => {
                for subject in manifest.items("subjects") {
                    if subject.text("kind") == Some("ServiceAccount")
                        && let Some(namespace) = public(subject, "namespace").or(namespace)
                        && let Some(account) = public(subject, "name")
                    {
                        tokens.push(self.token(&["rights", namespace, account]));
                    }
                }
            }
            _ if reference.kind.pod_spec().is_some() => tokens.push(self.token(&[WORKLOADS])),
            _ => {}
        }
        if !intercepts_requests(kind) {
            tokens.push(self.token(&[ORDINARY]));
        }
        tokens
    }

    /// The tokens that an object waits for.
    pub fn needed_by(&self, reference: &Reference, manifest: &Value) -> Vec<Need> {
        let mut required: Vec<Token> = reference
            .namespace
            .iter()
            .map(|name| self.namespace(name))
            .collect();
        let dependencies = self.dependencies(reference, manifest);
        let mut preferred: Vec<Token> = dependencies.into_iter().map(|each| each.token).collect();
        if !reference.kind.is_built_in() {
            let [definition, api] = self.kind(&reference.kind);
            required.push(definition);
            preferred.extend([api, self.token(&[WORKLOADS])]);
        } else if intercepts_requests(reference.kind.built_in()) {
            preferred.push(self.token(&[ORDINARY]));
        } else if reference.kind.name == "APIService" {
            preferred.push(self.token(&[WORKLOADS]));
        }
        preferred.sort();
        preferred.dedup();
        required
            .into_iter()
            .map(Need::Required)
            .chain(preferred.into_iter().map(Need::Preferred))
            .collect()
    }

    /// The objects that a manifest names, and the policies that admission applies to it.
    pub fn dependencies<'a>(
        &self,
        reference: &Reference,
        manifest: &'a Value,
    ) -> Vec<Dependency<'a>> {
        let namespace = reference.namespace.as_deref();
        if let Some(place) = reference.kind.pod_spec()
            && let Some(pod) = manifest.dig(place)
        {
            return self.dependencies_of_pod(namespace.unwrap_or_default(), pod);
        }
        let named = |kind, namespace, field| {
            public(manifest, field).map(|name| self.on_object(kind, namespace, name))
        };
        let dependencies = match reference.kind.built_in() {
            "ClusterRoleBinding" | "RoleBinding" => match manifest.text("roleRef.kind") {
                Some("Role") => vec![named("Role", namespace, "roleRef.name")],
                _ => vec![named("ClusterRole", None, "roleRef.name")],
            },
            "PersistentVolumeClaim" => vec![
                named("StorageClass", None, "spec.storageClassName"),
                named("PersistentVolume", None, "spec.volumeName"),
                namespace.map(|name| self.on_policy(name)),
            ],
            "Secret" => {
                let account = token_account(manifest);
                vec![account.map(|name| self.on_object("ServiceAccount", namespace, name))]
            }
            "Ingress" => vec![named("IngressClass", None, "spec.ingressClassName")],
            "APIService" => {
                let namespace = public(manifest, "spec.service.namespace");
                vec![named("Service", namespace, "spec.service.name")]
            }
            _ => Vec::new(),
        };
        dependencies.into_iter().flatten().collect()
    }

    fn dependencies_of_pod<'a>(&self, namespace: &str, pod: &'a Value) -> Vec<Dependency<'a>> {
        let account = public(pod, "serviceAccountName")
            .or(public(pod, "serviceAccount"))
            .unwrap_or("default");
        let role_bindings = Dependency {
            token: self.token(&["rights", namespace, account]),
            name: Some(account),
        };
        let mut dependencies = vec![
            self.on_object("ServiceAccount", Some(namespace), account),
            role_bindings,
            self.on_policy(namespace),
        ];
        for (kind, field) in [
            ("PriorityClass", "priorityClassName"),
            ("RuntimeClass", "runtimeClassName"),
        ] {
            if let Some(name) = public(pod, field) {
                dependencies.push(self.on_object(kind, None, name));
            }
        }
        let mut mounted = Vec::new();
        collect_mounted(pod, &mut mounted);
        for (kind, name) in mounted {
            dependencies.push(self.on_object(kind, Some(namespace), name));
        }
        dependencies
    }

    fn on_object<'a>(&self, kind: &str, namespace: Option<&str>, name: &'a str) -> Dependency<'a> {
        Dependency {
            token: self.object(kind, namespace, name),
            name: Some(name),
        }
    }

    fn on_policy(&self, namespace: &str) -> Dependency<'static> {
        Dependency {
            token: self.policy(namespace),
            name: None,
        }
    }
}

/// The ServiceAccount that a token Secret belongs to. Without it, a controller deletes the Secret.
pub fn token_account(secret: &Value) -> Option<&str> {
    let name = secret
        .dig("metadata.annotations")?
        .get("kubernetes.io/service-account.name")?;
    public(name, "").filter(|_| secret.text("type") == Some("kubernetes.io/service-account-token"))
}

fn intercepts_requests(kind: &str) -> bool {
    kind.ends_with("WebhookConfiguration") || kind.ends_with("AdmissionPolicyBinding")
}

/// The name at `field`, unless it is secret. Tokens are stored in clear, so a secret name gives
/// none.
fn public<'a>(value: &'a Value, field: &str) -> Option<&'a str> {
    value
        .dig(field)
        .filter(|name| !name.is_sensitive())?
        .as_str()
}

/// Adds the kind and name of each ConfigMap, Secret and claim that a part of a pod's spec uses.
pub fn collect_mounted<'a>(part: &'a Value, found: &mut Vec<(&'static str, &'a str)>) {
    for (key, child) in part.entries("") {
        let (kind, name) = match &**key {
            "configMap" | "configMapKeyRef" | "configMapRef" => {
                ("ConfigMap", public(child, "name"))
            }
            "secret" | "secretKeyRef" | "secretRef" => (
                "Secret",
                public(child, "name").or(public(child, "secretName")),
            ),
            "persistentVolumeClaim" => ("PersistentVolumeClaim", public(child, "claimName")),
            "imagePullSecrets" => {
                for secret in child.items("") {
                    if let Some(name) = public(secret, "name") {
                        found.push(("Secret", name));
                    }
                }
                continue;
            }
            _ => {
                collect_mounted(child, found);
                continue;
            }
        };
        if let Some(name) = name {
            found.push((kind, name));
        }
    }
    for item in part.items("") {
        collect_mounted(item, found);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::tree::yaml;

    #[test]
    fn a_pods_tokens_are_spelled_as_in_stored_records() {
        let pod = yaml(
            "{apiVersion: v1, kind: Pod, metadata: {name: web, namespace: shop}, \
             spec: {volumes: [{secret: {secretName: tls}}]}}",
        );
        let reference = Reference::of(&pod).unwrap();
        let prefix = format!("k8s:{}:", &blake3::hash(b"edge").to_hex()[..8]);
        let expected = [
            ("ServiceAccount/shop/default", Some("default")),
            ("rights/shop/default", Some("default")),
            ("policy/shop", None),
            ("Secret/shop/tls", Some("tls")),
        ];

        let dependencies = OrderTokens::new("edge").dependencies(&reference, &pod);

        assert_eq!(dependencies.len(), expected.len());
        for (dependency, (token, name)) in dependencies.iter().zip(expected) {
            assert_eq!(dependency.token.as_str(), format!("{prefix}{token}"));
            assert_eq!(dependency.name, name);
        }
    }
}
