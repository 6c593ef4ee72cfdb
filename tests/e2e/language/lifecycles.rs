//! What takes more than one apply to show: providers with `for_each`, and objects that are kept.

use groundplan_digitalocean_simulator::Simulator;

use crate::harness::Project;

#[test]
fn each_instance_of_a_provider_reaches_its_own_account() {
    let clouds = [Simulator::start(), Simulator::start()];
    let project = Project::with(
        r#"variable "accounts" { type = map(map(string)) }
           variable "used" { default = ["blue", "green"] }
           provider "digitalocean" {
             alias        = "each"
             for_each     = var.accounts
             api_endpoint = each.value.DIGITALOCEAN_API_URL
             token        = each.value.DIGITALOCEAN_TOKEN
           }
           resource "digitalocean_tag" "direct" {
             for_each = toset(var.used)
             provider = digitalocean.each[each.key]
             name     = "direct-${each.key}"
           }
           module "m" {
             source    = "./m"
             for_each  = toset(var.used)
             providers = { digitalocean = digitalocean.each[each.key] }
           }"#,
    );
    project.write(
        "m/main.tf",
        r#"resource "digitalocean_tag" "inner" { name = "inner" }"#,
    );
    let [blue, green] = clouds
        .each_ref()
        .map(|it| serde_json::Value::from_iter(it.environment()));
    let accounts = |accounts| serde_json::json!({ "accounts": accounts }).to_string();
    project.write(
        "terraform.tfvars.json",
        accounts(serde_json::json!({ "blue": blue, "green": green })),
    );
    project.run(&["plan", "-out=saved"]).success();
    project.run(&["apply", "saved"]).success();
    let tags = |cloud: &Simulator| {
        let mut names = Vec::from_iter(cloud.all("tags").iter().map(|it| it["name"].to_string()));
        names.sort();
        names.join(" ")
    };
    assert_eq!(
        clouds.each_ref().map(tags),
        [r#""direct-blue" "inner""#, r#""direct-green" "inner""#]
    );
    project.assert_in_sync();

    // Objects can be deleted only while their instance of the provider is still there.
    project.edit("main.tf", r#"["blue", "green"]"#, r#"["blue"]"#);
    project.write(
        "z.auto.tfvars.json",
        accounts(serde_json::json!({ "blue": blue })),
    );
    project.run(&["plan"]).failure().says("green");
    project
        .remove("z.auto.tfvars.json")
        .apply()
        .says("2 destroyed");
    assert_eq!(
        clouds.each_ref().map(tags),
        [r#""direct-blue" "inner""#, ""]
    );
    project.assert_in_sync();
}

#[test]
fn a_variable_decides_on_prevent_destroy() {
    let project = Project::with(
        r#"variable "protected" { default = true }
           resource "terraform_data" "a" {
             lifecycle { prevent_destroy = var.protected }
           }"#,
    );
    project.apply();
    project
        .run(&["destroy", "-auto-approve"])
        .failure()
        .says("prevent_destroy");
    project
        .run(&["destroy", "-auto-approve", "-var=protected=false"])
        .success()
        .says("1 destroyed");
}

#[test]
fn an_object_with_destroy_false_outlives_its_replacement_and_its_block() {
    let project = Project::with(
        r#"resource "local_file" "a" {
             filename = "first"
             content  = ""
             lifecycle { destroy = false }
           }"#,
    );
    project.apply();
    project.edit("main.tf", "first", "second").apply();
    project.assert_in_sync();
    project.write("main.tf", "locals {}").apply();
    assert!(project.path("first").exists() && project.path("second").exists());
    assert_eq!(project.run(&["state", "list"]).success().stdout, "");
    project.assert_in_sync();
}

#[test]
fn a_cloud_block_is_told_how_to_move_its_state() {
    for block in ["cloud {}", "backend \"remote\" {}"] {
        let project = Project::with(&format!("terraform {{\n  {block}\n}}\n"));
        project
            .run(&["plan"])
            .failure()
            .says("state pull")
            .says("import terraform");
    }
}
