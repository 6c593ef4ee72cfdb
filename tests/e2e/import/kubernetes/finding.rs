//! What `import kubernetes` takes, skips and writes.

use serde_json::json;

use super::{EMPTY_PLAN, SETTINGS, Site, WEB, wait_until_served};

const SERVICE: &str =
    "{apiVersion: v1, kind: Service, metadata: {name: web}, spec: {type: NodePort, ports: [{port: 80}]}}";
const AUTOSCALER: &str = "{apiVersion: autoscaling/v2, kind: HorizontalPodAutoscaler, metadata: {name: web},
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
    let site = Site::new();
    site.send("apply", &[WEB, SERVICE, AUTOSCALER, GADGETS]);
    wait_until_served(site.cluster, &format!("/apis/{}.example.test/v1/gadgets", site.namespace));
    let gadget =
        "{apiVersion: NAMESPACE.example.test/v1, kind: Gadget, metadata: {name: a}, spec: {size: 2}}";
    site.send("create", &[gadget]);
    let noted = json!({"metadata": {"annotations": {"example.test/observed": "1"}}});
    site.cluster
        .api("PATCH", &(site.url("deployments/web") + "?fieldManager=web-operator"), &noted)
        .success();

    let asked = site.run_with_input(&["import", "kubernetes", "-namespace", &site.namespace], "no\n");
    asked.failure().says("Importing 5 objects");
    assert!(!site.path("kubernetes").exists());
    site.import(&[]).success().says(EMPTY_PLAN);
    assert_eq!(site.read(&site.file("deployment-web")), WRITTEN.replace("NAMESPACE", &site.namespace));
    assert!(
        site.read(&site.file("service-web")).ends_with("spec:\n  ports:\n  - port: 80\n  type: NodePort\n")
    );
    assert!(site.read(&site.file("gadget-a")).ends_with("spec:\n  size: 2\n"));
    site.import(&[]).success().says("Nothing to import.");

    let blocks = site.read("kubernetes.tf");
    site.send("create", &[SETTINGS]).import(&[]).success().says("1 object imported").says(EMPTY_PLAN);
    assert!(site.read(&site.file("configmap-settings")).contains("colour: green"));
    assert!(site.read("kubernetes.tf") == blocks && !site.path("kubernetes-2.tf").exists());
    site.assert_in_sync();
    site.assert_only_reads();
}

#[test]
fn what_others_manage_is_listed_apart_and_taken_on_request() {
    let site = Site::new();
    let map = |name: &str, metadata: &str| {
        format!("{{apiVersion: v1, kind: ConfigMap, metadata: {{name: {name}, {metadata}}}, data: {{a: b}}}}")
    };
    site.send(
        "create",
        &[
            &map("of-helm", "annotations: {meta.helm.sh/release-name: shop}"),
            &map("of-argo", "annotations: {argocd.argoproj.io/tracking-id: 'shop:/ConfigMap:a/b'}"),
            &map("of-flux", "labels: {kustomize.toolkit.fluxcd.io/name: shop}"),
            &map("of-a-state", "annotations: {groundplan.dev/lineage: other}"),
            &map("chosen", "labels: {team: a}"),
        ],
    );
    site.send("create --field-manager=cache-controller", &[&map("of-a-controller", "labels: {}")]);

    site.import(&["-selector", "team in (a, b)", "-context", "lab"]).success().says("1 object imported");
    assert!(site.read("kubernetes.tf").contains("context = \"lab\""));
    let run = site.import(&["-kind", "configmaps", "-context", "lab"]).success().says("Nothing to import.");
    let run = run.says("Helm manages it").says("Argo CD manages it").says("Flux manages it");
    run.says("Another Groundplan state").says("A controller made it");
    let taken = site.import(&["-kind", "ConfigMap", "-context", "lab", "-take-from=argocd,flux"]).success();
    taken.says("2 objects imported").says("Another tool manages").says(EMPTY_PLAN);
    site.assert_in_sync();
}

#[test]
fn forbidden_kinds_are_reported_and_the_rest_goes_on() {
    let mut site = Site::new();
    let user = format!("{}-reader", site.namespace);
    let role = "{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: reader},
      rules: [{apiGroups: [''], resources: [configmaps], verbs: [get, list]}]}";
    let binding = "{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: reader},
      roleRef: {kind: Role, name: reader}, subjects: [{kind: User, name: NAMESPACE-reader}]}";
    site.send("create", &[role, binding, SETTINGS, WEB]);
    let kubeconfig = site.cluster.kubeconfig_for(&user);
    site.env("KUBECONFIG", kubeconfig);
    groundplan_lab::eventually("the role to hold", || {
        site.import(&[]).output().contains("1 object imported")
    });
    site.import(&[]).success().says("Some kinds are forbidden").says("deployments.apps");
    site.assert_in_sync();
}

#[test]
fn a_wrong_flag_or_a_folder_in_the_way_loses_nothing() {
    let site = Site::new();
    site.import(&["-kind", "Deploymnet"]).failure().says("Did you mean \"Deployment\"?");
    site.import(&["-kind", "cm"]).failure().says("stores no kind");
    site.import(&["-kind", "secret", "-selector", "a in"]).failure().says("Invalid selector");
    site.import(&["-namespace", "no/such"]).failure().says("has no namespace");
    site.import(&["-context", "nowhere"]).failure().says("nowhere");

    site.write(&site.file("notes"), "mine");
    site.send("create", &[SETTINGS]).import(&["-kind", "configmap"]).success().says(EMPTY_PLAN);
    assert_eq!(site.read(&site.file("notes")), "mine");
    assert!(site.path(&format!("kubernetes/{}_2/configmap-settings.yaml", site.namespace)).exists());
}

#[test]
fn more_objects_than_a_page_holds_take_no_request_each() {
    let site = Site::new();
    for number in 0..520 {
        let body = json!({"metadata": {"name": format!("m{number}")}});
        site.cluster.api("POST", &site.url("configmaps"), &body).success();
    }
    site.import(&["-kind", "configmap"]).success().says("520 objects imported").says(EMPTY_PLAN);
    let requests = site.cluster.requests_by(&site.namespace);
    let about_maps: Vec<_> = requests.iter().filter(|it| it.resource == "configmaps").collect();
    assert!(about_maps.len() <= 4 && about_maps.iter().all(|it| it.verb == "list"), "{about_maps:#?}");
}
