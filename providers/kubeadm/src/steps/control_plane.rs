//! Upgrading and reconfiguring the static pods, one host after another. No kubelet is touched, so all API servers
//! are upgraded before any of them.

use futures::future::try_join_all;
use groundplan_sdk::{Diagnostic, Result};

use super::{Job, Node};
use crate::decide::cluster::Work;
use crate::host::Membership;
use crate::settings::Role;
use crate::spec::ClusterSpec;
use crate::validate::invalid;
use crate::version::Version;

impl Job<'_> {
    pub async fn update_control_plane(&self, spec: &ClusterSpec, work: Work) -> Result<()> {
        if work.restarts() {
            return self.disrupt(Role::ControlPlane, self.restart_control_plane(spec, work)).await.map(drop);
        }
        if work.publishes {
            let machine = self.cluster.gateway().await?.machine;
            let node = Node { facts: machine.current_facts().await?, machine, role: Role::ControlPlane };
            self.publish(&node, self.settings.version()).await?;
        }
        Ok(())
    }

    async fn restart_control_plane(&self, spec: &ClusterSpec, work: Work) -> Result<()> {
        let nodes = self.members_in_order(spec).await?;
        let (Some(leader), wanted) = (nodes.first(), self.settings.version()) else { return Ok(()) };
        let running: Vec<Version> = nodes.iter().filter_map(|node| node.facts.api_server).collect();
        if let Some(refusal) = wanted.refusal(&running, &[]) {
            return Err(invalid("version", refusal).into());
        }
        self.await_etcd().await?;
        try_join_all(nodes.iter().map(|node| async move {
            self.stage(node).await?;
            self.load_images(node).await
        }))
        .await?;
        self.back_up(&leader.machine).await?;
        let mut published = self.cluster.published_version().await?;
        if work.publishes {
            self.change(leader, &["note", "unsettled", "yes"]).await?;
            self.publish(leader, published).await?;
        }
        for node in &nodes {
            if work.reconfigures || published != wanted || node.facts.api_server != Some(wanted) {
                self.unless_cancelled(async { Ok(()) }).await?;
                self.restart_static_pods(node, work, published != wanted).await?;
                published = wanted;
            }
        }
        if work.reconfigures {
            self.refresh_add_ons(leader).await?;
        }
        try_join_all(nodes.iter().map(|node| self.change(node, &["settle"]))).await.map(drop)
    }

    /// The leader, the followers, and then those that are about to leave.
    async fn members_in_order(&self, spec: &ClusterSpec) -> Result<Vec<Node>> {
        let mut hosts = self.cluster.roster().control_plane();
        hosts.sort_by_key(|(name, _)| {
            spec.control_plane.iter().position(|it| it.0 == *name).unwrap_or(usize::MAX)
        });
        let nodes = try_join_all(hosts.iter().map(|(_, host)| self.reach(host, Role::ControlPlane))).await?;
        match nodes.iter().find(|node| self.cluster.membership(&node.facts) != Membership::Member) {
            Some(node) => {
                let detail = format!("{} is not in the cluster. Plan again.", node.name());
                Err(Diagnostic::error("The control plane is not whole", detail).into())
            }
            None => Ok(nodes),
        }
    }

    async fn publish(&self, node: &Node, version: Version) -> Result<()> {
        self.say("storing the configuration in the cluster");
        let documents = self.documents(node)?.cluster(version, None);
        node.machine.ask(&["check_documents", &documents]).await?;
        self.change(node, &["phase", &documents, "upload-config", "all"]).await.map(drop)
    }

    async fn restart_static_pods(&self, node: &Node, work: Work, leads_upgrade: bool) -> Result<()> {
        let (documents, version) = (self.documents(node)?, self.settings.version());
        let verb = if work.upgrades { "upgrading" } else { "reconfiguring" };
        self.say(&format!("{verb} the control plane on {}", node.name()));
        if work.reconfigures {
            self.change(node, &["reissue_serving_certificate", &documents.cluster(version, None)]).await?;
        }
        let (upgrade, target) = (documents.upgrade(), format!("v{version}"));
        let command: &[&str] = if leads_upgrade { &["apply", &target] } else { &["node"] };
        self.change(node, &[&["upgrade", &upgrade], command].concat()).await?;
        self.await_api_server(node, true).await?;
        self.await_etcd().await
    }

    async fn refresh_add_ons(&self, leader: &Node) -> Result<()> {
        let documents = self.documents(leader)?.cluster(self.settings.version(), None);
        let is_on =
            |name| self.settings.flag(&format!("cluster_configuration.{name}.disabled")) != Some(true);
        if is_on("dns") {
            self.change(leader, &["phase", &documents, "addon", "coredns"]).await?;
        }
        if is_on("proxy") {
            self.change(leader, &["phase", &documents, "addon", "kube-proxy"]).await?;
            self.cluster
                .api(&["quick", "-n", "kube-system", "rollout", "restart", "daemonset/kube-proxy"])
                .await?;
        }
        Ok(())
    }
}
