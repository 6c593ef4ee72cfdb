//! `status -live`: what each kubeadm cluster says about itself.

use futures::future::try_join_all;
use groundplan_core::Result;
use groundplan_engine::stack::{Stack, StateView};
use groundplan_kubeadm::{Errand, TYPE_NAME};
use serde_json::Value as Json;

use crate::cli::clusters;
use crate::cli::tables::{self, size, text};

pub async fn reports(view: &StateView, stack: &Stack) -> Result<Vec<Json>> {
    let mut clusters = clusters::all(&view.state);
    // One whose creation was cut short has no id, and is among the unfinished objects.
    clusters.retain(|(_, record)| {
        record
            .object
            .attributes
            .get("id")
            .is_some_and(|id| !id.is_null())
    });
    if clusters.is_empty() {
        return Ok(Vec::new());
    }
    let project = stack.load_for(&view.state).await?;
    let options = view.offline_options();
    let inspection = project.inspect(&view.state, &options).await;
    let asking = clusters
        .iter()
        .map(|(_, record)| clusters::ask(&inspection, record, &Errand::Status));
    let mut reports = try_join_all(asking).await?;
    let redactor = &stack.workspace().redactor;
    for (report, (address, _)) in reports.iter_mut().zip(&clusters) {
        report["address"] = address.to_string().into();
        let warnings = items(&report["warnings"]).map(|it| redactor.mask(&text(it)).into_owned());
        report["warnings"] = warnings.collect();
    }
    Ok(reports)
}

fn items(list: &Json) -> impl Iterator<Item = &Json> {
    list.as_array().into_iter().flatten()
}

pub fn lines(reports: &[Json]) -> Vec<String> {
    if reports.is_empty() {
        return vec![String::new(), format!("State has no {TYPE_NAME} to ask.")];
    }
    reports.iter().flat_map(cluster_lines).collect()
}

fn cluster_lines(report: &Json) -> Vec<String> {
    let backup = match report["last_backup"].as_str() {
        _ if report["has_backup_schedule"] == false => "none is scheduled",
        time => time.unwrap_or("none yet"),
    };
    let secrets = if report["encrypts_secrets"] == true {
        "encrypted"
    } else {
        "not encrypted"
    };
    let mut lines = vec![
        String::new(),
        format!(
            "Cluster:   {} at {}",
            text(&report["address"]),
            text(&report["endpoint"])
        ),
        format!("Backup:    {backup}"),
        format!("Secrets:   {secrets}"),
        format!("Authority: expires {}", date(&report["authority_expires"])),
        String::new(),
    ];
    let headings = [
        "NODE",
        "ROLE",
        "STATUS",
        "KUBELET",
        "API SERVER",
        "CONTAINERD",
        "CERTS EXPIRE",
        "REBOOT",
        "CONDITION",
    ];
    lines.extend(tables::lines(
        headings,
        items(&report["nodes"]).map(node_row),
    ));
    if items(&report["etcd"]).next().is_some() {
        lines.push(String::new());
        let headings = [
            "ETCD MEMBER",
            "STATUS",
            "VERSION",
            "SIZE",
            "IN USE",
            "ALARMS",
        ];
        lines.extend(tables::lines(
            headings,
            items(&report["etcd"]).map(member_row),
        ));
    }
    for warning in items(&report["warnings"]) {
        lines.push(String::new());
        lines.extend(
            format!("Warning: {}", text(warning))
                .lines()
                .map(str::to_owned),
        );
    }
    lines
}

fn date(time: &Json) -> String {
    text(time).split('T').next().unwrap_or_default().to_owned()
}

/// The first word if the flag is true, the second if it is false, and otherwise a dash.
fn either(flag: &Json, words: [&str; 2]) -> String {
    flag.as_bool()
        .map_or("-", |it| words[usize::from(!it)])
        .to_owned()
}

fn node_row(node: &Json) -> [String; 9] {
    let mut status = either(&node["is_ready"], ["Ready", "NotReady"]);
    if node["is_cordoned"] == true {
        status += ", cordoned";
    }
    [
        text(&node["name"]),
        text(&node["role"]),
        status,
        text(&node["kubelet"]),
        text(&node["api_server"]),
        text(&node["containerd"]),
        date(&node["certificates_expire"]),
        either(&node["needs_reboot"], ["pending", "no"]),
        text(&node["condition"]),
    ]
}

fn member_row(member: &Json) -> [String; 6] {
    let mut status = either(&member["is_healthy"], ["healthy", "unhealthy"]);
    for role in ["leader", "learner"] {
        if member[format!("is_{role}")] == true {
            status += &format!(", {role}");
        }
    }
    let alarms = Vec::from_iter(items(&member["alarms"]).map(text)).join(", ");
    [
        text(&member["name"]),
        status,
        text(&member["version"]),
        size(&member["bytes"]),
        size(&member["bytes_in_use"]),
        if alarms.is_empty() {
            "none".to_owned()
        } else {
            alarms
        },
    ]
}
