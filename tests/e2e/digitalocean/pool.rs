//! `digitalocean_droplet_pool`.

use serde_json::json;

use super::{PUBLIC_KEY, account_with, droplet_events, droplet_path, is, names, text};

const POOL: &str = r#"
resource "digitalocean_droplet_pool" "web" {
  name      = "web"
  replicas  = 3
  region    = "ams3"
  size      = "s-1vcpu-1gb"
  image     = "debian-13-x64"
  user_data = "first boot script"
  tags      = ["shop"]
}
output "names" {
  value = join(" ", digitalocean_droplet_pool.web.hosts[*].name)
}
"#;

#[test]
fn the_fixture_templates_workers_with_the_control_planes_address_in_one_apply() {
    let (cloud, mut project) = account_with("");
    project
        .env("TF_VAR_public_key", PUBLIC_KEY)
        .copy_from("fixtures/droplet-pools");
    project
        .run(&["plan", "-out=plan"])
        .success()
        .says("6 to add")
        .says(r#"workers.object["workers-1"]"#);
    project.run(&["apply", "plan"]).success();

    let control = cloud.named("droplets", "control-0");
    let private = text(&control["networks"]["v4"][0]["ip_address"]);
    let creates = cloud
        .exchanges()
        .into_iter()
        .filter(|(request, _)| is(request, "POST", "/v2/droplets"));
    let joining = creates
        .filter(|(it, _)| text(&it.json()["user_data"]).contains(&format!("{private}:6443")));
    assert_eq!(joining.count(), 2);
    let balancer = cloud.named("load_balancers", "api");
    assert_eq!(balancer["droplet_ids"], json!([control["id"]]));
    project
        .run(&["output", "api_endpoint"])
        .success()
        .says(&format!("https://{}:6443", text(&balancer["ip"])));
    project.assert_in_sync();

    // The workers' user_data is unknown while their control plane is made again, so they roll with
    // it.
    cloud.by_hand("DELETE", &droplet_path(&cloud, "control-0"), json!(null));
    project.apply();
    assert_eq!(
        names(&cloud, "droplets"),
        ["control-1", "workers-2", "workers-3"]
    );
    project.assert_in_sync();
    project.destroy();
    assert_eq!(names(&cloud, "droplets"), [""; 0]);
}

#[test]
fn scaling_touches_only_the_difference_and_never_reuses_an_ordinal() {
    let (cloud, project) = account_with(POOL);
    project.apply().says("web-0 web-1 web-2");
    assert_eq!(
        cloud.named("droplets", "web-1")["tags"],
        json!(["shop", "web"])
    );
    let mark = cloud.exchanges().len();
    let second = cloud.named("droplets", "web-1")["id"].clone();

    project
        .edit(
            "main.tf",
            "replicas  = 3",
            "replicas = 2\nremove = [\"web-1\"]",
        )
        .apply()
        .says("web-0 web-2");
    assert_eq!(droplet_events(&cloud, mark), [format!("delete {second}")]);
    project
        .edit("main.tf", "replicas = 2", "replicas = 1")
        .apply();
    project
        .edit("main.tf", "replicas = 1", "replicas = 2")
        .apply()
        .says("web-0 web-3");
    project
        .edit("main.tf", "replicas = 2", "replicas = 0")
        .apply();
    assert_eq!(names(&cloud, "droplets"), [""; 0]);
    project.assert_in_sync();
    project
        .edit("main.tf", "replicas = 0", "replicas = 1")
        .apply();
    assert_eq!(names(&cloud, "droplets"), ["web-4"]);
    project.assert_in_sync();
    project
        .edit("main.tf", "web-1", "web-10")
        .plan()
        .says("never had a member \"web-10\"");
    project
        .edit("main.tf", "web-10", "webs-4")
        .plan()
        .says("never had a member \"webs-4\"");
}

#[test]
fn a_member_that_is_replaced_on_request_gets_a_new_name() {
    let (cloud, project) = account_with(POOL);
    project.apply();
    project
        .run(&[
            "plan",
            "-out=plan",
            "-replace=digitalocean_droplet_pool.web.object[\"web-1\"]",
        ])
        .success();
    project
        .run(&["apply", "plan"])
        .success()
        .says("web-0 web-2 web-3");
    project.assert_in_sync();
    project
        .run(&[
            "apply",
            "-auto-approve",
            "-replace=digitalocean_droplet_pool.web",
        ])
        .success();
    assert_eq!(names(&cloud, "droplets"), ["web-4", "web-5", "web-6"]);
    project.assert_in_sync();
}

#[test]
fn a_deleted_member_is_made_again_alone_and_a_stranger_is_only_reported() {
    let (cloud, project) = account_with(POOL);
    project.apply();
    let stranger =
        json!({"name": "guest", "size": "s-1vcpu-1gb", "image": "debian-13-x64", "tags": ["web"]});
    cloud.by_hand("POST", "/v2/droplets", stranger);
    cloud.by_hand("DELETE", &droplet_path(&cloud, "web-1"), json!(null));
    let rename = json!({"type": "rename", "name": "renamed"});
    cloud.by_hand(
        "POST",
        &format!("{}/actions", droplet_path(&cloud, "web-2")),
        rename,
    );

    project
        .apply()
        .says("Strangers have the pool's tag")
        .says("guest (id")
        .says("1 added, 1 changed, 0 destroyed");
    assert_eq!(
        names(&cloud, "droplets"),
        ["guest", "web-0", "web-2", "web-3"]
    );
    project.assert_in_sync();
    project.destroy();
    assert_eq!(names(&cloud, "droplets"), ["guest"]);
}

#[test]
fn new_user_data_brings_up_every_new_member_before_an_old_one_goes() {
    let (cloud, project) = account_with(POOL);
    project.apply();
    let mark = cloud.exchanges().len();
    project
        .edit("main.tf", "first boot", "second boot")
        .apply()
        .says("because user_data cannot change in place")
        .never_says("boot script");
    let kinds: Vec<String> = droplet_events(&cloud, mark)
        .iter()
        .map(|event| event[..6].to_owned())
        .collect();
    assert_eq!(
        kinds,
        ["create", "create", "create", "delete", "delete", "delete"]
    );
    assert_eq!(names(&cloud, "droplets"), ["web-3", "web-4", "web-5"]);
    project.assert_only_these_hold("second boot script", &["main.tf"]);
    project.roll_back().never_says("will be destroyed");
    assert_eq!(names(&cloud, "droplets"), ["web-3", "web-4", "web-5"]);
    project.assert_in_sync();

    project.edit(
        "main.tf",
        "debian-13-x64\"",
        "ubuntu-24-04-x64\"\nlifecycle { ignore_changes = [image] }",
    );
    project.assert_in_sync();
}

#[test]
fn a_resize_rolls_within_max_unavailable() {
    let (cloud, project) =
        account_with(&POOL.replace("replicas  = 3", "replicas = 4\nmax_unavailable = 1"));
    project.apply();
    for (most, from, to) in [(1, "1vcpu-1gb", "1vcpu-2gb"), (2, "1vcpu-2gb", "2vcpu-2gb")] {
        let mark = cloud.exchanges().len();
        project.edit(
            "main.tf",
            "max_unavailable = 1",
            &format!("max_unavailable = {most}"),
        );
        project
            .edit("main.tf", from, to)
            .apply()
            .says("0 added, 4 changed, 0 destroyed");
        let mut off = 0;
        for event in droplet_events(&cloud, mark) {
            off +=
                i32::from(event.starts_with("shutdown")) - i32::from(event.starts_with("power_on"));
            assert!(off <= most, "{off} members were off at once");
        }
        assert!(
            cloud
                .all("droplets")
                .iter()
                .all(|it| it["size_slug"] == format!("s-{to}") && it["status"] == "active")
        );
        project.assert_in_sync();
    }
}
