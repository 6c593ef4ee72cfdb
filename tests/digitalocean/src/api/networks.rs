//! VPCs, firewalls, load balancers and reserved addresses.

use groundplan_lab::Response;
use ipnet::Ipv4Net;
use serde_json::{Value as Json, json};

use super::events::Event;
use super::{account, catalogue, droplets, read, show};
use crate::cloud::{
    Answer, Call, Cloud, id_of, items, matches, now, overlay, refusal, require, text, uuid, with_defaults,
};

const BALANCERS: &str = "load_balancers";

fn add_vpc(cloud: &mut Cloud, body: &Json) -> Result<String, Response> {
    catalogue::region(cloud, &body["region"])?;
    let (id, number) = (uuid(), cloud.number());
    let range = format!("10.{}.{}.0/20", 100 + number / 16 % 100, number % 16 * 16);
    let mut vpc =
        with_defaults(body, json!({"name": "", "description": "", "region": "", "ip_range": range}));
    let network = |vpc: &Json| text(&vpc["ip_range"]).parse::<Ipv4Net>().ok();
    let new = network(&vpc).ok_or_else(|| refusal(422, "invalid ip_range"))?;
    let overlaps =
        cloud.rows("vpcs").iter().filter_map(network).any(|it| it.contains(&new) || new.contains(&it));
    require(!overlaps, 422, "This range/size overlaps with another VPC network in your account.")?;
    let is_first = cloud.rows("vpcs").iter().all(|other| other["region"] != vpc["region"]);
    overlay(
        &mut vpc,
        &json!({"urn": format!("do:vpc:{id}"), "id": id, "default": is_first, "created_at": now()}),
    );
    Ok(cloud.insert("vpcs", vpc))
}

pub(super) fn default_vpc(cloud: &mut Cloud, region: &str) -> Result<String, Response> {
    match cloud.rows("vpcs").iter().find(|vpc| vpc["region"] == region && vpc["default"] == true) {
        Some(vpc) => Ok(id_of(vpc)),
        None => add_vpc(cloud, &json!({"name": format!("default-{region}"), "region": region})),
    }
}

/// The VPC that a new object joins.
pub(super) fn vpc_for(cloud: &mut Cloud, wanted: &Json, region: &Json) -> Result<String, Response> {
    let wanted = text(wanted);
    if wanted.is_empty() {
        return default_vpc(cloud, &text(region));
    }
    let is_there = cloud.find("vpcs", &wanted).is_ok_and(|vpc| vpc["region"] == *region);
    require(is_there, 422, "The VPC does not exist in this region.").map(|()| wanted)
}

pub(super) fn vpcs(cloud: &mut Cloud, call: &Call, rest: &[&str]) -> Answer {
    let name_is_free = cloud.name_is_free("vpcs", &call.body["name"], rest.first().unwrap_or(&""));
    require(name_is_free, 422, "a VPC with the same name already exists")?;
    match (call.method.as_str(), rest) {
        ("POST", []) => {
            let id = add_vpc(cloud, &call.body)?;
            show(cloud, 201, "vpcs", &id)
        }
        ("PUT", [id]) => {
            cloud.change("vpcs", id, with_defaults(&call.body, json!({"name": "", "description": ""})));
            show(cloud, 200, "vpcs", id)
        }
        ("DELETE", [id]) => {
            require(cloud.find("vpcs", id)?["default"] == false, 403, "Can not delete default VPCs")?;
            let mut members =
                ["droplets", BALANCERS, "kubernetes_clusters"].iter().flat_map(|it| cloud.rows(it));
            require(members.all(|it| it["vpc_uuid"] != *id), 409, "Can not delete VPC with members")?;
            cloud.remove("vpcs", id)
        }
        _ => read(cloud, call, "vpcs", rest),
    }
}

fn require_droplets(cloud: &Cloud, ids: &Json) -> Result<(), Response> {
    require(items(ids).iter().all(|id| cloud.find("droplets", &text(id)).is_ok()), 422, "invalid droplet id")
}

fn require_tags(cloud: &Cloud, tags: &Json) -> Result<(), Response> {
    let missing = items(tags).iter().find(|tag| cloud.find("tags", &text(tag)).is_err());
    missing.map_or(Ok(()), |tag| Err(refusal(422, &format!("tag {} does not exist", text(tag)))))
}

fn firewall_settings(cloud: &Cloud, body: &Json, id: &str) -> Result<Json, Response> {
    require(matches(&body["name"], "^[a-zA-Z0-9][a-zA-Z0-9.-]+$"), 422, "invalid name")?;
    require(cloud.name_is_free("firewalls", &body["name"], id), 409, "duplicate name")?;
    require_tags(cloud, &body["tags"])?;
    require_droplets(cloud, &body["droplet_ids"])?;
    let mut firewall = with_defaults(body, json!({"name": "", "droplet_ids": [], "tags": []}));
    for (direction, peers) in [("inbound_rules", "sources"), ("outbound_rules", "destinations")] {
        let rules = items(&body[direction]).iter().map(|rule| {
            require_tags(cloud, &rule[peers]["tags"])?;
            let is_all =
                rule["protocol"] == "icmp" || ["all", "0", "1-65535"].iter().any(|it| rule["ports"] == *it);
            require(is_all || matches(&rule["ports"], "^[0-9]+(-[0-9]+)?$"), 422, "You must specify ports.")?;
            let used =
                rule[peers].as_object().into_iter().flatten().filter(|(_, list)| !items(list).is_empty());
            let used: Json = used.map(|(name, list)| (name.clone(), list.clone())).collect();
            let ports = if is_all { json!("0") } else { rule["ports"].clone() };
            Ok(json!({"protocol": rule["protocol"], "ports": ports, peers: used}))
        });
        firewall[direction] = rules.collect::<Result<_, Response>>()?;
    }
    let has_rules = ["inbound_rules", "outbound_rules"].iter().any(|it| !items(&firewall[it]).is_empty());
    require(has_rules, 422, "must have at least one rule")?;
    overlay(&mut firewall, &json!({"id": id, "status": "waiting", "pending_changes": []}));
    Ok(firewall)
}

/// Rules come in no promised order.
pub(super) fn view_firewall(firewall: &Json) -> Json {
    let mut shown = firewall.clone();
    for direction in ["inbound_rules", "outbound_rules"] {
        shown[direction].as_array_mut().into_iter().for_each(|rules| fastrand::shuffle(rules));
    }
    shown
}

pub(super) fn firewalls(cloud: &mut Cloud, call: &Call, rest: &[&str]) -> Answer {
    let (id, status) = match (call.method.as_str(), rest) {
        ("POST", []) => {
            let mut firewall = firewall_settings(cloud, &call.body, &uuid())?;
            firewall["created_at"] = now().into();
            (cloud.insert("firewalls", firewall), 202)
        }
        ("PUT", [id]) => {
            cloud.change("firewalls", id, firewall_settings(cloud, &call.body, id)?);
            (id.to_string(), 200)
        }
        ("DELETE", [id]) => return cloud.remove("firewalls", id),
        _ => return read(cloud, call, "firewalls", rest),
    };
    cloud.change_later("firewalls", &id, json!({"status": "succeeded"}));
    show(cloud, status, "firewalls", &id)
}

/// Whatever the body leaves out is reset.
fn balancer_settings(cloud: &Cloud, body: &Json, id: &str) -> Result<Json, Response> {
    require(
        cloud.name_is_free(BALANCERS, &body["name"], id),
        422,
        "There is already a load balancer with this name",
    )?;
    require(!items(&body["forwarding_rules"]).is_empty(), 422, "must have at least one forwarding rule")?;
    let is_either = text(&body["tag"]).is_empty() || items(&body["droplet_ids"]).is_empty();
    require(is_either, 422, "You may not specify both a tag and droplet ids.")?;
    require(body["size"].is_null() || body["size_unit"].is_null(), 422, "only one of size and size_unit")?;
    require_droplets(cloud, &body["droplet_ids"])?;
    let defaults = json!({
        "name": "", "tag": "", "droplet_ids": [], "size_unit": 1, "size": null, "algorithm": "round_robin",
        "redirect_http_to_https": false, "enable_proxy_protocol": false, "enable_backend_keepalive": false,
        "disable_lets_encrypt_dns_records": false, "http_idle_timeout_seconds": 60, "firewall": {},
        "project_id": account::default_project(cloud), "tls_cipher_policy": "DEFAULT",
    });
    let health = json!({
        "protocol": "http", "port": 80, "path": if body["health_check"]["protocol"] == "tcp" { "" } else { "/" },
        "check_interval_seconds": 10, "response_timeout_seconds": 5, "healthy_threshold": 3, "unhealthy_threshold": 5,
    });
    let rule = json!({
        "entry_protocol": "", "entry_port": 0, "target_protocol": "", "target_port": 0,
        "certificate_id": "", "tls_passthrough": false,
    });
    let sticky = json!({"type": "none", "cookie_name": null, "cookie_ttl_seconds": null});
    let mut balancer = with_defaults(body, defaults);
    balancer["health_check"] = with_defaults(&body["health_check"], health);
    balancer["sticky_sessions"] = with_defaults(&body["sticky_sessions"], sticky);
    balancer["forwarding_rules"] =
        items(&body["forwarding_rules"]).iter().rev().map(|it| with_defaults(it, rule.clone())).collect();
    Ok(balancer)
}

pub(super) fn view_balancer(cloud: &Cloud, balancer: &Json) -> Json {
    let mut shown = balancer.clone();
    if balancer["tag"] != "" {
        let members =
            cloud.rows("droplets").iter().filter(|it| items(&it["tags"]).contains(&balancer["tag"]));
        shown["droplet_ids"] = members.map(|droplet| droplet["id"].clone()).collect();
    }
    shown
}

pub(super) fn balancers(cloud: &mut Cloud, call: &Call, rest: &[&str]) -> Answer {
    let body = &call.body;
    match (call.method.as_str(), rest) {
        ("POST", []) => {
            let (mut balancer, region) =
                (balancer_settings(cloud, body, "")?, catalogue::region(cloud, &body["region"])?);
            let vpc = vpc_for(cloud, &body["vpc_uuid"], &body["region"])?;
            let fixed = json!({"type": "REGIONAL", "network": "EXTERNAL", "network_stack": "IPV4"});
            overlay(&mut balancer, &with_defaults(body, fixed));
            overlay(
                &mut balancer,
                &json!({"id": uuid(), "status": "new", "region": region, "vpc_uuid": vpc, "created_at": now()}),
            );
            let (id, address) = (cloud.insert(BALANCERS, balancer), cloud.address());
            let starting = id.clone();
            cloud.spawn(move |shared| {
                let address = crate::forwarding::synchronize(shared, &starting).unwrap_or(address);
                shared.after_a_step().change(
                    BALANCERS,
                    &starting,
                    json!({"status": "active", "ip": address}),
                );
            });
            show(cloud, 202, BALANCERS, &id)
        }
        ("PUT", [id]) => {
            catalogue::region(cloud, &body["region"])?;
            cloud.change(BALANCERS, id, balancer_settings(cloud, body, id)?);
            show(cloud, 200, BALANCERS, id)
        }
        ("DELETE", [id]) => cloud.remove(BALANCERS, id),
        _ => read(cloud, call, BALANCERS, rest),
    }
}

pub(super) fn view_reserved_ip(cloud: &Cloud, address: &Json) -> Json {
    let droplet = cloud.find("droplets", &text(&address["droplet"])).ok();
    let mut shown = address.clone();
    shown["droplet"] = droplet.map(|droplet| droplets::view(cloud, droplet)).into();
    shown
}

pub(super) fn reserved_ips(cloud: &mut Cloud, call: &Call, rest: &[&str]) -> Answer {
    match (call.method.as_str(), rest) {
        ("POST", []) => {
            let (region, project) =
                (catalogue::region(cloud, &call.body["region"])?, account::default_project(cloud));
            let row = json!({"ip": cloud.address(), "region": region, "droplet": null, "locked": false, "project_id": project});
            let id = cloud.insert("reserved_ips", row);
            show(cloud, 202, "reserved_ips", &id)
        }
        ("DELETE", [ip]) => cloud.remove("reserved_ips", ip),
        ("POST", [ip, "actions"]) => {
            let address = view_reserved_ip(cloud, cloud.find("reserved_ips", ip)?);
            let (kind, droplet, holder) = match call.body["type"].as_str() {
                Some("assign") => {
                    ("assign_ip", text(&call.body["droplet_id"]), call.body["droplet_id"].clone())
                }
                _ => ("unassign_ip", text(&address["droplet"]["id"]), Json::Null),
            };
            require(!droplet.is_empty(), 422, "The reserved IP is not assigned.")?;
            let is_near = cloud.find("droplets", &droplet)?["region"] == address["region"];
            require(is_near, 422, "The reserved IP and the Droplet must be in the same region.")?;
            let event = Event { kind, droplet: Some(&droplet), region: &address["region"], accepted: 201 };
            let ip = ip.to_string();
            event.start(cloud, move |shared| {
                shared.lock().change("reserved_ips", &ip, json!({"droplet": holder}))
            })
        }
        _ => read(cloud, call, "reserved_ips", rest),
    }
}
