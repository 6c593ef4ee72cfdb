//! What `import kubernetes` takes, skips and writes.

use serde_json::json;

use super::{EMPTY_PLAN, SETTINGS, Stage, idle_web, wait_until_served};

const SERVICE: &str = "{apiVersion: v1, kind: Service, metadata: {name: web}, \
    spec: {type: NodePort, ports: [{port: 80}]}}";
const AUTOSCALER: &str =
    "{apiVersion: autoscaling/v2, kind: HorizontalPodAutoscaler, metadata: {name: web},
  spec: {maxReplicas: 5, scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}}}";
const GADGETS: &str = "
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: gadgets.NAMESPACE.example.test}
spec:
  group: NAMESPACE.example.test
  scope: Namespaced
  names: {kind: Gadget, plural: gadgets}
  versions:
    - {name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, properties: {spec: {
        type: object, properties: {size: {type: integer}, colour: {type: string, default: red}}}}}}}
";
const OF_HELM: &str =
    "annotations: {meta.helm.sh/release-name: shop, meta.helm.sh/release-namespace: edge}";
const WRITTEN: &str = "apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
  namespace: NAMESPACE
spec:
  selector:
    matchLabels:
      app: web
  template:
    metadata:
      labels:
        app: web
    spec:
      containers:
      - name: web
        image: shop:4
        env:
        - name: KEEP
          value: a
        - name: DROP
          value: b
        livenessProbe:
          httpGet:
            path: /
            port: 80
";

#[test]
fn files_hold_what_a_person_wrote_and_a_second_run_adds_what_is_new() {
    let stage = Stage::bare();
    stage.send("apply", &[&idle_web(), SERVICE, AUTOSCALER, GADGETS]);
    wait_until_served(
        stage.cluster,
        &format!("/apis/{}.example.test/v1/gadgets", stage.namespace),
    );
    let gadget = "{apiVersion: NAMESPACE.example.test/v1, kind: Gadget, metadata: {name: a}, \
         spec: {size: 2}}";
    stage.send("create", &[gadget]);
    let noted = json!({"metadata": {"annotations": {"example.test/observed": "1"}}});
    stage.patch_as("web-operator", "deployments/web", noted);

    let asked = stage.run_with_input(
        &["import", "kubernetes", "-namespace", &stage.namespace],
        "no\n",
    );
    asked.failure().says("Importing 5 objects");
    assert!(!stage.path("kubernetes").exists());
    stage.import(&[]).success().says(EMPTY_PLAN);
    assert_eq!(
        stage.read(&stage.file("deployment-web")),
        WRITTEN.replace("NAMESPACE", &stage.namespace)
    );
    assert!(
        stage
            .read(&stage.file("service-web"))
            .ends_with("spec:\n  ports:\n  - port: 80\n  type: NodePort\n")
    );
    assert!(
        stage
            .read(&stage.file("gadget-a"))
            .ends_with("spec:\n  size: 2\n")
    );
    stage.import(&[]).success().says("Nothing to import.");

    let blocks = stage.read("kubernetes.tf");
    stage
        .send("create", &[SETTINGS])
        .import(&[])
        .success()
        .says("1 object imported")
        .says(EMPTY_PLAN);
    assert!(
        stage
            .read(&stage.file("configmap-settings"))
            .contains("colour: green")
    );
    assert!(stage.read("kubernetes.tf") == blocks && !stage.path("kubernetes-2.tf").exists());
    stage.assert_in_sync();
    stage.assert_only_reads();
}

#[test]
fn what_others_manage_is_listed_apart_and_taken_on_request() {
    let stage = Stage::bare();
    let map = |name: &str, metadata: &str| {
        format!(
            "{{apiVersion: v1, kind: ConfigMap, metadata: {{name: {name}, {metadata}}}, \
             data: {{a: b}}}}"
        )
    };
    stage.send(
        "create",
        &[
            &map("of-helm", OF_HELM),
            &map(
                "of-argo",
                "annotations: {argocd.argoproj.io/tracking-id: 'shop:/ConfigMap:a/b'}",
            ),
            &map(
                "of-flux",
                "labels: {kustomize.toolkit.fluxcd.io/name: shop}",
            ),
            &map("of-a-state", "annotations: {groundplan.dev/lineage: other}"),
            &map(
                "of-cert-manager",
                "annotations: {cert-manager.io/certificate-name: shop}",
            ),
            &map(
                "of-sops",
                "annotations: {key: 'ENC[AES256_GCM,data:a,type:str]'}",
            ),
            &map("chosen", "labels: {team: a}"),
        ],
    );
    stage.send(
        "create --field-manager=cache-controller",
        &[&map("of-a-controller", "labels: {}")],
    );
    let unready = "{apiVersion: v1, kind: Endpoints, metadata: {name: unready, labels: {team: a}}}";
    stage.send("create --field-manager=kube-controller-manager", &[unready]);

    stage
        .import(&["-selector", "team in (a, b)", "-context", "lab"])
        .success()
        .says("1 object imported");
    assert!(stage.read("kubernetes.tf").contains("context = \"lab\""));
    let run = stage
        .import(&["-kind", "configmaps", "-context", "lab"])
        .success()
        .says("Nothing to import.");
    let run = run
        .says("`import helm shop -namespace edge`")
        .says("Argo CD manages it")
        .says("Flux manages it");
    run.says("Another Groundplan state")
        .says("2 objects. A controller made it")
        .says("SOPS ciphertext");
    let taken = stage
        .import(&[
            "-kind",
            "ConfigMap",
            "-context",
            "lab",
            "-take-from=argocd,flux",
        ])
        .success();
    taken
        .says("2 objects imported")
        .says("Another tool manages")
        .says(EMPTY_PLAN);
    stage.assert_in_sync();
}

#[test]
fn a_second_run_takes_only_what_it_found_and_only_into_a_bundle_that_reads_it() {
    let stage = Stage::bare();
    let import = || stage.import(&["-kind", "configmap"]);
    stage.send("create", &[SETTINGS]);
    import().success();
    let of_helm = format!(
        "{{apiVersion: v1, kind: ConfigMap, metadata: {{name: of-helm, namespace: NAMESPACE, \
         {OF_HELM}}}}}"
    );
    stage.send("create", &[&of_helm, &SETTINGS.replace("settings", "late")]);
    stage.write(&stage.file("configmap-late"), stage.fill(&of_helm));
    import().failure().says("belongs to the Helm release shop");

    let folder = format!("kubernetes/{}\"", stage.namespace);
    let one_file = stage.file("configmap-settings") + "\"";
    stage.edit("kubernetes.tf", &folder, &one_file);
    import().failure().says("Cannot add to the bundle");

    stage
        .edit("kubernetes.tf", &one_file, &folder)
        .write(&stage.file("configmap-late"), "# mine\n");
    import()
        .success()
        .says("1 object imported")
        .says(EMPTY_PLAN);
    assert!(
        stage
            .read(&stage.file("configmap-late_2"))
            .contains("name: late")
    );
    stage.assert_in_sync();
}

#[test]
fn forbidden_kinds_are_reported_and_the_rest_goes_on() {
    let mut stage = Stage::bare();
    let user = format!("{}-reader", stage.namespace);
    let role = "{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: reader},
      rules: [{apiGroups: [''], resources: [configmaps], verbs: [get, list]}]}";
    let binding =
        "{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: reader},
      roleRef: {kind: Role, name: reader}, subjects: [{kind: User, name: NAMESPACE-reader}]}";
    stage.send("create", &[role, binding, SETTINGS, &idle_web()]);
    let kubeconfig = stage.cluster.kubeconfig_for(&user);
    stage.env("KUBECONFIG", kubeconfig);
    groundplan_lab::eventually("the role to hold", || {
        stage.import(&[]).output().contains("1 object imported")
    });
    stage
        .import(&[])
        .success()
        .says("Some kinds are forbidden")
        .says("deployments.apps");
    stage.assert_in_sync();
}

#[test]
fn a_wrong_flag_or_a_folder_in_the_way_loses_nothing() {
    let stage = Stage::bare();
    stage
        .import(&["-kind", "Deploymnet"])
        .failure()
        .says("Did you mean \"Deployment\"?");
    stage
        .import(&["-kind", "cm"])
        .failure()
        .says("stores no kind");
    stage
        .import(&["-kind", "secret", "-selector", "a in"])
        .failure()
        .says("Invalid selector");
    stage
        .import(&["-namespace", "no/such"])
        .failure()
        .says("has no namespace");
    stage
        .run(&["import", "kubernets"])
        .failure()
        .says("name an importer (kubernetes, helm");
    stage
        .import(&["-context", "nowhere"])
        .failure()
        .says("nowhere");

    stage.write(&stage.file("notes"), "mine");
    stage
        .send("create", &[SETTINGS])
        .import(&["-kind", "configmap"])
        .success()
        .says(EMPTY_PLAN);
    assert_eq!(stage.read(&stage.file("notes")), "mine");
    assert!(
        stage
            .path(&format!(
                "kubernetes/{}_2/configmap-settings.yaml",
                stage.namespace
            ))
            .exists()
    );
}

#[test]
fn more_objects_than_a_page_holds_take_no_request_each() {
    let stage = Stage::bare();
    for number in 0..520 {
        let body = json!({"metadata": {"name": format!("m{number}")}});
        stage
            .cluster
            .api("POST", &stage.url("configmaps"), &body)
            .success();
    }
    let run = stage
        .import(&["-kind", "configmap"])
        .success()
        .says("520 objects imported")
        .says(EMPTY_PLAN);
    run.says("Planning with 523 new files...")
        .says(": 520 ConfigMap\n")
        .says("Saving 520 objects...");
    let requests = stage.cluster.requests_by(&stage.namespace);
    let about_maps: Vec<_> = requests
        .iter()
        .filter(|it| it.resource == "configmaps")
        .collect();
    assert!(
        about_maps.len() <= 4 && about_maps.iter().all(|it| it.verb == "list"),
        "{about_maps:#?}"
    );
}
