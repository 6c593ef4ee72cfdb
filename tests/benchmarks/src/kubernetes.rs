//! Plans, applies and imports against a real API server.

use groundplan_lab::Cluster;
use serde_json::json;

use crate::Options;
use crate::measure::{Project, Sample, medians};
use crate::report::Baseline;
use crate::shop::{self, Shop};

pub const LISTS: &str = "The four LISTs";
const APPLY: [&str; 2] = ["apply", "--server-side"];
const APPLIED: &str = "serverside-applied";

struct TofuSamples {
    apply: Sample,
    empty_plan: Sample,
}

fn measure_tofu(shop: Shop, objects: usize) -> TofuSamples {
    let project = shop.for_tofu().project;
    let apply = project.tofu(&["apply", "-auto-approve"], &format!("{objects} added"));
    let empty_plan = project.tofu(&["plan"], "No changes.");
    TofuSamples { apply, empty_plan }
}

pub fn thousand(options: &Options) {
    const OBJECTS: usize = 1_000;
    let cluster = Cluster::without_controllers();
    let new_shop = || Shop::new(&cluster, OBJECTS);
    let shop = new_shop();
    shop.project.create(OBJECTS);
    let tofu = if options.alone {
        None
    } else {
        Some(measure_tofu(new_shop(), OBJECTS))
    };

    let [lists, plan] = medians(21, [&|| shop.lists(), &|| shop.project.empty_plan()]);
    let work = Baseline::new("Empty plan, 1,000 objects", LISTS, lists);
    work.compare("Groundplan", plan);
    if let Some(tofu) = &tofu {
        let peer = new_shop();
        peer.kubectl(&APPLY, APPLIED);
        work.compare(
            "`kubectl diff`",
            peer.kubectl(&["diff", "--server-side"], ""),
        )
        .compare("OpenTofu", tofu.empty_plan);
    }

    shop.set_image(10, "shop:2");
    let plan_changes = || shop.project.groundplan(&["plan"], "10 to change");
    let [lists, plan] = medians(21, [&|| shop.lists(), &plan_changes]);
    Baseline::new("Plan with 10 changes", LISTS, lists).compare("Groundplan", plan);
    shop.set_image(10, "shop:1");

    let annotate = ["annotate", "--field-manager=operator", "seen=yes"];
    shop.kubectl(&annotate, "annotated");
    let [lists, plan] = medians(21, [&|| shop.lists(), &|| shop.project.empty_plan()]);
    Baseline::new("Empty plan, where no stamp fits", LISTS, lists).compare("Groundplan", plan);

    let with_kubectl = || new_shop().kubectl(&APPLY, APPLIED);
    let with_groundplan = || new_shop().project.create(OBJECTS);
    let [kubectl, apply] = medians(5, [&with_kubectl, &with_groundplan]);
    let work = Baseline::new(
        "Plan and apply, 1,000 new",
        "`kubectl apply --server-side`",
        kubectl,
    );
    work.compare("Groundplan", apply);
    if let Some(tofu) = &tofu {
        work.compare("OpenTofu", tofu.apply);
    }
    options.hold(&shop.project);
}

pub fn ten_thousand(options: &Options) {
    const OBJECTS: usize = 10_000;
    let cluster = Cluster::without_controllers();
    let shop = Shop::new(&cluster, OBJECTS);
    shop.project.fill(OBJECTS);
    let [lists, plan] = medians(11, [&|| shop.lists(), &|| shop.project.empty_plan()]);
    Baseline::new("Empty plan, 10,000 objects", LISTS, lists).compare("Groundplan", plan);

    roll_back_one(&shop);

    let existing = Shop::new(&cluster, OBJECTS);
    let importer = Project::on(&cluster);
    existing.kubectl(&APPLY, APPLIED);
    let arguments = [
        "import",
        "kubernetes",
        "-auto-approve",
        "-namespace",
        &existing.namespace,
    ];
    // The Namespace comes with them.
    let import = importer.groundplan(&arguments, "10,001 objects imported");
    importer.empty_plan();
    let [lists] = medians(3, [&|| existing.lists()]);
    Baseline::new("Import, 10,000 objects", LISTS, lists).compare("Groundplan", import);
    options.hold(&shop.project);
}

pub fn hundred_thousand(options: &Options) {
    let cluster = Cluster::without_controllers();
    let [small, large] = [10_000, 100_000].map(|objects| {
        let shop = Shop::new(&cluster, objects);
        shop.project.fill(objects);
        shop
    });
    let plan_small = || small.project.empty_plan();
    let plan_large = || large.project.empty_plan();
    let [few, many, lists] = medians(3, [&plan_small, &plan_large, &|| large.lists()]);
    Baseline::new(
        "Empty plan, ten times the objects",
        "Groundplan, 10,000",
        few,
    )
    .compare("Groundplan, 100,000", many)
    .compare("The four LISTs, 100,000", lists);
    options.hold(&large.project);
}

/// Applies a change to one object, and plans a return from it.
fn roll_back_one(shop: &Shop) {
    // The first apply leaves a journal file behind, which the next one deletes.
    let apply = || {
        shop.project
            .groundplan(&["apply", "-auto-approve"], "1 changed")
    };
    shop.set_image(1, "shop:2");
    apply();
    let before = shop.project.stored_bytes();
    shop.set_image(1, "shop:3");
    apply();
    let added = shop.project.stored_bytes().saturating_sub(before);

    shop.set_image(1, "shop:2");
    let plan = |command| {
        shop.project
            .groundplan(&[command, "-out=saved"], "1 to change")
    };
    let [ordinary, rollback] = medians(11, [&|| plan("plan"), &|| plan("rollback")]);
    let work = format!(
        "Saved plan with 1 change of 10,000, whose apply stores {} kB",
        added / 1000
    );
    Baseline::new(&work, "`plan`", ordinary).compare("`rollback`", rollback);
}

pub fn few_in_a_crowd(options: &Options) {
    const CROWD: usize = 50_000;
    let cluster = Cluster::without_controllers();
    let shop = Shop::new(&cluster, 0);
    let config_map = |name: &str| {
        json!({
            "apiVersion": "v1",
            "kind": "ConfigMap",
            "metadata": {"name": name},
            "data": {"name": name},
        })
    };
    let url = shop.url("api/v1", "configmaps");
    let credentials = shop::credentials(&cluster);
    let requests = (0..CROWD).map(|number| {
        let body = config_map(&format!("crowd-{number}")).to_string();
        let header = "Content-Type: application/json";
        format!(
            "{credentials}url = {url:?}\noutput = /dev/null\nheader = {header:?}\ndata = {body:?}\n"
        )
    });
    // In batches, since curl slows down with the number of requests that it has been given.
    for batch in requests.collect::<Vec<_>>().chunks(1_000) {
        shop::curl(&shop.project, &batch.join("next\n"));
    }
    // They sort after the crowd, so that no first page holds them.
    for name in ["x", "y", "z"] {
        shop.project.write(
            &format!("manifests/{name}.json"),
            config_map(name).to_string(),
        );
    }
    shop.project.create(3);
    let [lists, plan] = medians(5, [&|| shop.lists(), &|| shop.project.empty_plan()]);
    Baseline::new("Empty plan, 3 objects among 50,000", LISTS, lists).compare("Groundplan", plan);
    options.hold(&shop.project);
}
