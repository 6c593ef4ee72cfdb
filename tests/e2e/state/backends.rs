//! One suite for all backends, through the library.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use groundplan_core::{Object, Result, Value};
use groundplan_lab::{Cluster, HttpServer, Minio, Postgres, Response};
use groundplan_state::{Backend, Edit, Entry, Journal, LockId, LockInfo, LockRequest, Record};
use serde_json::json;

use super::place::Place;

on_each_backend!(
    a_state_of_several_megabytes_is_kept_and_read_without_write_access,
    a_live_holder_is_named_and_waited_for,
    a_dead_holders_lock_frees_itself,
    force_unlock_needs_the_id_and_stops_the_holder,
    workspaces_are_listed_kept_apart_and_deleted,
);

fn put(value: impl Into<Value>) -> Vec<Entry> {
    let object = Object {
        attributes: value.into(),
        ..Object::default()
    };
    let record = Arc::new(Record {
        object,
        ..Record::default()
    });
    vec![Entry::Commit {
        operation: None,
        edits: vec![Edit::Put {
            address: "thing.a".parse().unwrap(),
            record,
        }],
    }]
}

async fn store(backend: &Backend, value: impl Into<Value>) -> Result<()> {
    let locked = backend.lock(LockRequest::new("apply")).await?;
    locked.append(put(value)).await?;
    locked.release().await
}

async fn stored(backend: &Backend) -> Option<Value> {
    backend
        .read()
        .await
        .unwrap()
        .state
        .records
        .values()
        .next()
        .map(|record| record.object.attributes.clone())
}

fn error_of<T>(result: Result<T>) -> String {
    result.map(drop).unwrap_err().unmasked_text()
}

#[tokio::main]
async fn a_state_of_several_megabytes_is_kept_and_read_without_write_access(place: &Place) {
    let backend = place.open().await;
    let reader = place.read_only().open().await;
    assert_eq!(stored(&reader).await, None);
    let mut random = fastrand::Rng::with_seed(1);
    let large = String::from_iter((0..2_000_000).map(|_| random.alphanumeric()));
    store(&backend, large.as_str()).await.unwrap();
    assert!(stored(&reader).await == Some(large.into()));
    if place.kind != "local" {
        assert!(error_of(store(&reader, 1).await).starts_with("Cannot"));
    }
    backend
        .delete(LockRequest::new("delete"), true)
        .await
        .unwrap();
    assert_eq!(stored(&reader).await, None);
    // The protocol of the http backend can only empty its document.
    if place.kind != "http" {
        assert_eq!(leftovers(place), Vec::<String>::new());
    }
}

fn leftovers(place: &Place) -> Vec<String> {
    match place.kind {
        "pg" => {
            let query = format!(
                "SELECT name FROM {}.states_groundplan",
                place.setting("schema_name")
            );
            Postgres::shared()
                .query(&query)
                .lines()
                .map(str::to_owned)
                .collect()
        }
        "s3" => Minio::shared().keys(place.setting("bucket")),
        "kubernetes" => {
            let arguments = [
                "get",
                "secrets,leases",
                "-o",
                "name",
                "-n",
                place.setting("namespace"),
            ];
            Cluster::shared()
                .kubectl(&arguments)
                .success()
                .stdout
                .lines()
                .map(str::to_owned)
                .collect()
        }
        _ => {
            let entries = std::fs::read_dir(place.setting("workspace_dir")).unwrap();
            entries
                .map(|entry| entry.unwrap().path().display().to_string())
                .collect()
        }
    }
}

#[tokio::main]
async fn a_live_holder_is_named_and_waited_for(place: &Place) {
    let backend = place.with_lease(600).open().await;
    // Over HTTP, each run has its own view of the document, and sees a holder by its writes.
    let own = place
        .with_lease(if place.kind == "http" { 4 } else { 600 })
        .open()
        .await;
    let first = own.lock(LockRequest::new("destroy")).await.unwrap();
    first.append(put("begun")).await.unwrap();
    let holder = backend.read().await.unwrap().holder.unwrap();
    let error = error_of(backend.lock(LockRequest::new("apply")).await);
    assert!(
        [holder.id.as_str(), &holder.who, "for destroy since"]
            .iter()
            .all(|part| error.contains(part)),
        "{error}"
    );

    let waiting = tokio::sync::Notify::new();
    let on_wait = |_: &LockInfo| waiting.notify_one();
    let second = backend.lock(LockRequest {
        operation: "apply",
        timeout: Duration::from_secs(600),
        on_wait: &on_wait,
    });
    let finish = async {
        waiting.notified().await;
        first.append(put("first")).await.unwrap();
        first.release().await.unwrap();
    };
    let second = tokio::join!(second, finish).0.unwrap();
    assert_eq!(second.state().records.len(), 1);
    second.release().await.unwrap();
    assert_eq!(backend.read().await.unwrap().holder, None);
}

#[tokio::main]
async fn a_dead_holders_lock_frees_itself(place: &Place) {
    let backend = place.open().await;
    let dead = backend.lock(LockRequest::new("apply")).await.unwrap();
    dead.append(put("before")).await.unwrap();
    drop(dead);
    // The timeout only covers the moment that the dropped holder's tasks need to end.
    let request = LockRequest {
        timeout: Duration::from_secs(60),
        ..LockRequest::new("apply")
    };
    assert_eq!(
        backend.lock(request).await.unwrap().state().records.len(),
        1
    );
}

#[tokio::main]
async fn force_unlock_needs_the_id_and_stops_the_holder(place: &Place) {
    let backend = place.with_lease(600).open().await;
    assert!(error_of(backend.force_unlock(&LockId::new("any")).await).contains("not locked"));
    let old = place.with_lease(600).open().await;
    let old = old.lock(LockRequest::new("apply")).await.unwrap();
    old.append(put("old")).await.unwrap();
    let id = backend.read().await.unwrap().holder.unwrap().id;
    assert!(error_of(backend.force_unlock(&LockId::new("another")).await).contains(id.as_str()));
    backend.force_unlock(&id).await.unwrap();

    let new = backend.lock(LockRequest::new("apply")).await.unwrap();
    new.append(put("new")).await.unwrap();
    assert!(error_of(old.append(put("too late")).await).contains("Lost the state lock"));
    old.release().await.unwrap();
    assert!(
        backend
            .read()
            .await
            .unwrap()
            .holder
            .is_some_and(|holder| holder.id != id)
    );
    new.release().await.unwrap();
    assert_eq!(stored(&backend).await, Some("new".into()));
}

#[tokio::main]
async fn workspaces_are_listed_kept_apart_and_deleted(place: &Place) {
    let backend = place.open().await;
    if place.kind == "http" {
        return assert!(
            error_of(backend.in_workspace("blue")).contains("only the default workspace")
        );
    }
    let request = LockRequest::new("workspace");
    let empty = backend.in_workspace("Blue_1").unwrap();
    let used = backend.in_workspace("blue").unwrap();
    assert!(empty.create(request).await.unwrap() && !empty.create(request).await.unwrap());
    store(&used, 1).await.unwrap();
    assert_eq!(
        Vec::from_iter(backend.workspaces().await.unwrap()),
        ["Blue_1", "blue", "default"]
    );
    assert_eq!((stored(&backend).await, stored(&empty).await), (None, None));
    assert!(error_of(used.delete(request, false).await).contains("still tracks objects"));
    empty.delete(request, false).await.unwrap();
    assert_eq!(
        Vec::from_iter(backend.workspaces().await.unwrap()),
        ["blue", "default"]
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn the_documented_role_is_enough_for_the_kubernetes_backend() {
    let place = Place::kubernetes().with_rights(json!([
        {"apiGroups": [""], "resources": ["secrets"], "verbs": ["get", "list", "create", "delete"]},
        {
            "apiGroups": ["coordination.k8s.io"],
            "resources": ["leases"],
            "verbs": ["get", "create", "update", "delete"],
        },
    ]));
    let backend = place.open().await;
    store(&backend, 1).await.unwrap();
    backend
        .home(&backend.read().await.unwrap().state, &|_, _| None)
        .await
        .unwrap();
    backend
        .delete(LockRequest::new("delete"), true)
        .await
        .unwrap();
}

/// Stands between the backend and MinIO. The signature covers the `Host` header, which is passed
/// on.
pub(super) fn in_front_of_minio(
    handler: impl Fn(&groundplan_lab::Request, &dyn Fn() -> Response) -> Response
    + Send
    + Sync
    + 'static,
) -> (HttpServer, Place) {
    let server = HttpServer::start(move |request| {
        handler(request, &|| {
            let headers = Vec::from_iter(
                request
                    .headers
                    .iter()
                    .map(|(name, value)| (name.as_str(), value.as_str())),
            );
            let url = format!(
                "{}{}?{}",
                Minio::shared().endpoint(),
                request.path,
                request.query
            );
            groundplan_lab::fetch(&request.method, &url, &headers, &request.body)
        })
    });
    let place = Place::s3().with(json!({ "key": "k", "endpoints": { "s3": server.url() } }));
    (server, place)
}

#[tokio::test(flavor = "multi_thread")]
async fn a_store_that_ignores_the_condition_is_refused() {
    let (_server, place) = in_front_of_minio(|request, forward| match request.method.as_str() {
        "PUT" => Minio::shared().request("PUT", &request.path, &request.body),
        _ => forward(),
    });
    assert!(error_of(store(&place.open().await, 1).await).contains("ignores conditional writes"));
    assert_eq!(leftovers(&place), Vec::<String>::new());
}

#[tokio::test(flavor = "multi_thread")]
async fn a_write_whose_reply_was_lost_counts_once() {
    let lost = Arc::new(AtomicUsize::new(0));
    let counter = lost.clone();
    let (_server, place) = in_front_of_minio(move |request, forward| {
        let answer = forward();
        let is_renewal = request.path.contains("/lock/") && !request.path.ends_with("01.json");
        let is_lost = request.method == "PUT" && answer.status == 200 && !is_renewal;
        counter.fetch_add(is_lost.into(), Ordering::Relaxed);
        if is_lost {
            Response::new(503, "")
        } else {
            answer
        }
    });
    let backend = place.open().await;
    store(&backend, 7).await.unwrap();
    let view = backend.read().await.unwrap();
    assert_eq!(
        (view.state.serial, view.holder, stored(&backend).await),
        (1, None, Some(7.into()))
    );
    assert!(lost.load(Ordering::Relaxed) >= 4);
}

#[tokio::test(flavor = "multi_thread")]
async fn an_unreachable_or_refusing_backend_is_never_an_empty_state() {
    for (status, body) in [
        (401, ""),
        (403, ""),
        (404, "<html>Not found</html>"),
        (200, "<html>Sign in</html>"),
    ] {
        let server = HttpServer::start(move |_| Response::new(status, body));
        let s3 = Place::s3().with(json!({ "endpoints": { "s3": server.url() }, "max_retries": 0 }));
        let kubernetes =
            Place::kubernetes().with(json!({ "config_path": null, "host": server.url() }));
        for place in [s3, kubernetes] {
            assert!(
                place.open().await.read().await.is_err(),
                "{} answered {status}",
                place.kind
            );
        }
    }
    let error = error_of(
        Place::s3()
            .with(json!({ "bucket": "no-such-bucket" }))
            .open()
            .await
            .read()
            .await,
    );
    assert!(error.contains("NoSuchBucket"), "{error}");
}
