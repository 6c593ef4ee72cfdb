//! What a `kubeadm_cluster` block accepts.

use groundplan_core::Path;
use groundplan_core::Type;
use groundplan_core::schema::{
    ApiServer, Attribute, BlockSchema, HostRole, NestedBlock, Nesting, Recall, ResourceSchema,
};

use crate::network::API_PORT;
use crate::spec::TYPE_NAME;

/// The type's schema.
pub fn schema() -> ResourceSchema {
    let description = "A Kubernetes cluster on hosts that are reached over SSH.";
    let block = BlockSchema {
        attributes: [
            cluster_attributes(),
            patch_attributes(),
            rollout_attributes(),
        ]
        .concat(),
        blocks: vec![air_gapped()],
        is_open: false,
    };
    ResourceSchema {
        expands: true,
        recall: Recall::Configuration,
        one_way: vec![Path::keys(["settings", "version"])],
        host: Some(HostRole::Occupant),
        api_server: Some(ApiServer {
            attribute: "endpoint".into(),
            default_port: API_PORT,
        }),
        ..ResourceSchema::new(TYPE_NAME, description, block).with_guide("kubeadm.md")
    }
}

fn text(name: &str, description: &str) -> Attribute {
    Attribute::optional(name, Type::String, description)
}

fn texts(name: &str, description: &str) -> Attribute {
    Attribute::optional(name, Type::list(Type::String), description)
}

/// What the cluster is.
fn cluster_attributes() -> Vec<Attribute> {
    vec![
        Attribute::required("name", Type::String, "The cluster's name."),
        Attribute::required(
            "version",
            Type::String,
            "The Kubernetes version, such as 1.34.3.",
        ),
        Attribute {
            filled: true,
            ..text(
                "endpoint",
                "HOST:PORT of the API. With one control-plane host, it defaults to that host.",
            )
        },
        Attribute::required(
            "control_plane",
            Type::Any,
            "The control-plane hosts. The first is the leader.",
        ),
        Attribute::optional("workers", Type::Any, "The worker hosts."),
        Attribute::optional(
            "labels",
            Type::map(Type::String),
            "The labels of `cluster`, for overrides and waves.",
        ),
        text(
            "pod_subnet",
            "The addresses of pods, or \"\" to leave them to the network plugin.",
        )
        .default("10.244.0.0/16"),
        // Narrower than kubeadm's /12, which takes in some of DigitalOcean's default networks.
        text("service_subnet", "The addresses of Services.").default("10.96.0.0/16"),
        text(
            "image_repository",
            "Where the cluster's own images come from.",
        )
        .default("registry.k8s.io"),
        text(
            "package_repository",
            "The apt repository; {minor} stands for a version such as 1.34.",
        )
        .default("https://pkgs.k8s.io/core:/stable:/v{minor}/deb"),
        Attribute::optional(
            "schedule_on_control_plane",
            Type::Bool,
            "Whether any pod may run on the control plane.",
        )
        .default(false),
        Attribute::computed(
            "id",
            Type::String,
            "The hash of the cluster's certificate authority.",
        ),
        Attribute::computed(
            "cluster",
            Type::Any,
            "The cluster, for Kubernetes resources.",
        ),
        Attribute::computed(
            "hosts",
            Type::Any,
            "`leader`, `followers`, `control_plane`, `workers` and `all`.",
        ),
    ]
}

/// What is merged into the configuration of its components.
fn patch_attributes() -> Vec<Attribute> {
    let patch = |name, description| Attribute::optional(name, Type::Any, description);
    vec![
        patch(
            "cluster_configuration",
            "Merged into kubeadm's ClusterConfiguration.",
        ),
        patch(
            "kubelet_configuration",
            "Merged into the KubeletConfiguration.",
        ),
        patch(
            "kube_proxy_configuration",
            "Merged into the KubeProxyConfiguration.",
        ),
        patch(
            "containerd_configuration",
            "Merged into containerd's config.toml, version 2.",
        ),
        Attribute::optional(
            "kubelet_args",
            Type::map(Type::String),
            "The kubelet's flags, without the dashes.",
        ),
    ]
}

/// How changes are made.
fn rollout_attributes() -> Vec<Attribute> {
    vec![
        Attribute::optional(
            "max_unavailable",
            Type::Number,
            "How many workers are drained at once.",
        )
        .default(1),
        text("drain_timeout", "How long a drain may take.").default("10m"),
        text(
            "health_timeout",
            "How long a node may take to become healthy.",
        )
        .default("5m"),
        texts(
            "ignore_preflight_errors",
            "The names of checks that may fail, such as NumCPU.",
        ),
        texts(
            "reset_hosts",
            "The names of hosts that may be wiped though they belong to another cluster.",
        ),
    ]
}

fn air_gapped() -> NestedBlock {
    let attributes = vec![
        Attribute::required(
            "binaries",
            Type::String,
            "A directory with kubeadm, kubelet and kubectl.",
        ),
        texts(
            "images",
            "Image archives, or directories of them, for every node.",
        ),
        texts(
            "control_plane_images",
            "Image archives, or directories of them, for the control plane alone.",
        ),
    ];
    let description = "Installs from files on this machine, and pulls nothing.";
    NestedBlock::new(
        "air_gapped",
        Nesting::Single,
        description,
        BlockSchema::of(attributes),
    )
}
