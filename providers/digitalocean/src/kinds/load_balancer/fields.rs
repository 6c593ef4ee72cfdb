//! What a load balancer's block takes and gives.

use groundplan_sdk::{Result, Type, Value};

use crate::catalogue::refuse;
use crate::fields::{Field, Form, Moves, Rule, block, blocks, field, flag, number, numbers, part, string};
use crate::kinds::common::{TAG_NAME, name, region, urn, vpc};

fn port(name: &'static str) -> Field {
    number(name, "The port.").required().check(Rule::Between(1, 65535))
}

fn protocol(name: &'static str, choices: &'static [&'static str]) -> Field {
    string(name, "The protocol.").required().check(Rule::OneOf(choices))
}

fn forwarding_rule() -> Vec<Field> {
    vec![
        protocol("entry_protocol", &["http", "https", "http2", "http3", "tcp", "udp"]),
        port("entry_port"),
        protocol("target_protocol", &["http", "https", "http2", "tcp", "udp"]),
        port("target_port"),
        string("certificate_name", "The certificate that ends TLS, by name.").filled(),
        string("certificate_id", "The same by id, which changes at each renewal.").filled(),
        flag("tls_passthrough", "Whether TLS is left to the droplets.").or(false),
    ]
}

fn healthcheck() -> Vec<Field> {
    let seconds = |name, default: i64| number(name, "In seconds.").or(default).check(Rule::Between(3, 300));
    let count = |name, default: i64| number(name, "Checks in a row.").or(default).check(Rule::Between(2, 10));
    vec![
        protocol("protocol", &["http", "https", "tcp"]),
        port("port"),
        string("path", "What an HTTP check asks for."),
        seconds("check_interval_seconds", 10),
        seconds("response_timeout_seconds", 5),
        count("unhealthy_threshold", 3),
        count("healthy_threshold", 5),
    ]
}

pub fn all() -> Vec<Field> {
    let sticky = vec![
        string("type", "cookies or none.").or("none").check(Rule::OneOf(&["cookies", "none"])),
        string("cookie_name", "The cookie's name."),
        number("cookie_ttl_seconds", "How long the cookie lasts."),
    ];
    let sources =
        |name| field(name, Form::Value(Type::list(Type::String)), "Such as cidr:10.0.0.0/8.").any_case();
    let fixed =
        |name, choices| string(name, "Fixed at creation.").replaces().any_case().check(Rule::OneOf(choices));
    vec![
        name(),
        region(),
        vpc(),
        blocks("forwarding_rule", "What goes where.", forwarding_rule()).required(),
        block("healthcheck", "How droplets are checked.", healthcheck()).filled(),
        block("sticky_sessions", "Whether a client stays with its droplet.", sticky).filled(),
        block("firewall", "Who may connect.", vec![sources("allow"), sources("deny")]).filled(),
        numbers("droplet_ids", "Its droplets.").filled().moves(Moves::Freely),
        string("droplet_tag", "The tag of its droplets.").any_case().check(TAG_NAME),
        number("size_unit", "Its number of nodes.")
            .filled()
            .moves(Moves::With(&["size"]))
            .check(Rule::Between(1, 200)),
        string("size", "An older way to say size_unit.").input().check(Rule::OneOf(&[
            "lb-small",
            "lb-medium",
            "lb-large",
        ])),
        string("algorithm", "Accepted and unused, as by DigitalOcean.").input(),
        flag("redirect_http_to_https", "Whether port 80 redirects to 443.").or(false),
        flag("enable_proxy_protocol", "Whether droplets get the PROXY protocol.").or(false),
        flag("enable_backend_keepalive", "Whether connections to droplets are kept.").or(false),
        flag("disable_lets_encrypt_dns_records", "Whether a certificate's DNS records are left out.")
            .or(false),
        number("http_idle_timeout_seconds", "How long a connection may idle.")
            .filled()
            .check(Rule::Between(30, 600)),
        string("tls_cipher_policy", "DEFAULT or STRONG.").filled().any_case(),
        string("project_id", "Its project.").filled().moves(Moves::Freely),
        fixed("type", &["REGIONAL", "REGIONAL_NETWORK"]).filled(),
        fixed("network", &["EXTERNAL", "INTERNAL"]).input(),
        fixed("network_stack", &["IPV4", "DUALSTACK"]).input(),
        string("ip", "Its address.").computed(),
        string("ipv6", "Its IPv6 address.").computed(),
        string("status", "new, active or errored.").computed().moves(Moves::Freely),
        urn(),
    ]
}

pub fn validate(config: &Value) -> Result<()> {
    for (one, other) in [("droplet_ids", "droplet_tag"), ("size", "size_unit")] {
        if [one, other].iter().all(|name| !part(config, name).is_null() && !part(config, name).is_unknown()) {
            return Err(refuse(one, "Conflicting arguments", format!("Set {one} or {other}, not both.")));
        }
    }
    let Some([check]) = part(config, "healthcheck").as_items() else { return Ok(()) };
    match (part(check, "protocol").as_str(), part(check, "path")) {
        (Some("tcp"), path) if path.as_str().is_some_and(|path| !path.is_empty()) => {
            Err(refuse("healthcheck", "Invalid healthcheck", "A tcp check takes no path."))
        }
        (Some("http" | "https"), path) if path.is_null() => {
            Err(refuse("healthcheck", "Invalid healthcheck", "An HTTP check needs a path."))
        }
        _ => Ok(()),
    }
}
