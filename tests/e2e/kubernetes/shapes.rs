//! What plans cost the server where objects are in many namespaces, or in a chain of blocks.

use std::collections::BTreeSet;
use std::sync::{Condvar, Mutex};
use std::time::Duration;

use groundplan_lab::{ApiRequest, Response};
use serde_json::json;

use super::Stage;

/// More than are listed one by one.
const NAMESPACES: usize = 10;

/// A Namespace with a ConfigMap and a Secret. The ConfigMaps share a name and differ in content.
fn tenant(number: usize) -> String {
    format!(
        "{{apiVersion: v1, kind: Namespace, metadata: {{name: NAMESPACE-{number}}}}}
---
{{apiVersion: v1, kind: ConfigMap, metadata: {{name: own, namespace: NAMESPACE-{number}}}, data: {{number: '{number}'}}}}
---
{{apiVersion: v1, kind: Secret, metadata: {{name: own, namespace: NAMESPACE-{number}}}}}"
    )
}

/// The namespace of each request for a kind. It is empty for the whole cluster.
fn scopes<'a>(requests: &'a [ApiRequest], resource: &str) -> Vec<&'a str> {
    let of_kind = requests.iter().filter(|it| it.resource == resource);
    of_kind.map(|it| it.namespace.as_str()).collect()
}

#[test]
fn many_namespaces_are_listed_together_where_the_server_allows_that() {
    let tenants: Vec<String> = (0..NAMESPACES).map(tenant).collect();
    let stage = Stage::new(&Vec::from_iter(tenants.iter().map(String::as_str)));
    stage.apply();

    let requests = stage.requests_of(|| stage.assert_in_sync());
    assert_eq!(scopes(&requests, "configmaps")[0], "");
    assert!(!scopes(&requests, "secrets").contains(&""));

    // A Namespace may hold any kind, and the plan looks for all of them.
    let requests = stage.requests_of(|| stage.run(&["plan", "-destroy"]).success());
    assert_eq!(scopes(&requests, "services"), [""]);

    // Other tests' objects would decide how many pages a real list has, so a proxy answers it.
    let own_path = |number| format!("/api/v1/namespaces/{}-{number}/configmaps", stage.namespace);
    let lists = (0..NAMESPACES).map(|number| stage.cluster.get(&own_path(number)).json());
    let items: Vec<_> = lists
        .flat_map(|list| list["items"].as_array().unwrap().clone())
        .collect();
    let list = |items: &[_]| json!({"kind": "ConfigMapList", "metadata": {}, "items": items});
    let forbidden = json!({"kind": "Status", "reason": "Forbidden"});
    for (answer, one_by_one) in [
        (Response::with_json(200, &list(&items)), 0),
        // As from a proxy that filters such lists.
        (Response::with_json(200, &list(&[])), NAMESPACES),
        (Response::with_json(403, &forbidden), NAMESPACES),
        // None of these is tried again, or held against the server.
        (Response::new(429, ""), NAMESPACES),
        (Response::new(504, ""), NAMESPACES),
        (Response::HANG_UP, NAMESPACES),
    ] {
        let proxy = stage.cluster.proxy(move |request, pass_on| {
            if request.path == "/api/v1/configmaps" {
                answer.clone()
            } else {
                pass_on()
            }
        });
        stage.through(&proxy, "").assert_in_sync();
        let mut requests = proxy.requests();
        requests.retain(|it| it.path.ends_with("/configmaps"));
        assert_eq!(requests.len(), 1 + one_by_one);
    }

    let change = json!({"data": {"number": "edited"}});
    stage.patch_as("kubectl-edit", &format!("{}/own", own_path(3)), change);
    stage.delete(&format!("{}/own", own_path(5)));
    stage.bundle("").plan().says("1 to add, 1 to change");
}

#[test]
fn the_objects_of_chained_blocks_are_all_asked_for_before_any_is_answered() {
    const LINKS: [(&str, &str); 4] = [
        ("ConfigMap", "configmaps"),
        ("ServiceAccount", "serviceaccounts"),
        ("Secret", "secrets"),
        ("LimitRange", "limitranges"),
    ];
    let mut chain = String::new();
    let mut before = String::new();
    for (kind, plural) in LINKS {
        chain += &format!(
            r#"resource "kubernetes_manifest" "{plural}" {{
              manifest = {{
                apiVersion = "v1"
                kind       = "{kind}"
                metadata   = {{ name = "link", namespace = "NAMESPACE" }}
              }}
              depends_on = [{before}]
            }}
            "#
        );
        before = format!("kubernetes_manifest.{plural}");
    }
    let stage = Stage::bare();
    stage.configure(&chain).apply();

    let asked = (Mutex::new(BTreeSet::new()), Condvar::new());
    let proxy = stage.cluster.proxy(move |request, pass_on| {
        if !LINKS.iter().any(|(_, it)| request.path.ends_with(it)) {
            return pass_on();
        }
        let (paths, arrival) = &asked;
        let mut paths = paths.lock().unwrap();
        paths.insert(request.path.clone());
        arrival.notify_all();
        let waited = arrival.wait_timeout_while(paths, Duration::from_secs(30), |paths| {
            paths.len() < LINKS.len()
        });
        if waited.unwrap().1.timed_out() {
            return Response::new(400, "asked for one after the other");
        }
        pass_on()
    });
    let provider = format!("provider \"kubernetes\" {{ host = {:?} }}\n", proxy.url());
    stage.configure(&(provider + &chain)).assert_in_sync();
    // The cluster's id, discovery, and one for each object.
    assert_eq!(proxy.requests().len(), 2 + LINKS.len());
}
