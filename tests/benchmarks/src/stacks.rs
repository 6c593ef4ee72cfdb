//! Fifty small stacks, beside one stack with the same objects.

use groundplan_lab::Cluster;

use crate::Options;
use crate::measure::{Project, medians};
use crate::report::Baseline;

const STACKS: usize = 50;
const OBJECTS_IN_EACH: usize = 20;

/// One bundle in a namespace of its own. `folder` ends with a slash, unless it is empty.
fn add_bundle(project: &Project, folder: &str, name: &str) {
    let config_maps = (0..OBJECTS_IN_EACH).map(|number| {
        format!("---\n{{apiVersion: v1, kind: ConfigMap, metadata: {{name: c{number}}}, data: {{a: b}}}}\n")
    });
    let namespace = format!("{{apiVersion: v1, kind: Namespace, metadata: {{name: {name}}}}}\n");
    project.write(
        &format!("{folder}{name}.yaml"),
        namespace + &String::from_iter(config_maps),
    );
    project.write(
        &format!("{folder}{name}.tf"),
        format!("resource \"kubernetes_bundle\" \"{name}\" {{\n  paths = [\"{name}.yaml\"]\n  namespace = \"{name}\"\n}}\n"),
    );
}

pub fn run(options: &Options) {
    let cluster = Cluster::without_controllers();
    let one = Project::on(&cluster);
    let many = Project::on(&cluster);
    for number in 0..STACKS {
        add_bundle(&one, "", &format!("one-{number}"));
        add_bundle(
            &many,
            &format!("stack-{number}/"),
            &format!("many-{number}"),
        );
    }
    one.create(STACKS * (OBJECTS_IN_EACH + 1));
    many.groundplan(
        &["apply", "-all", "-auto-approve"],
        "50 of 50 stacks applied",
    );

    let plan_all = || many.groundplan(&["plan", "-all"], "No changes in 50 stacks");
    let [one_stack, all_stacks] = medians(11, [&|| one.empty_plan(), &plan_all]);
    Baseline::new(
        "Empty plan, 1,050 objects in 50 namespaces",
        "One stack",
        one_stack,
    )
    .compare("50 stacks", all_stacks);
    options.hold(&many);
}
