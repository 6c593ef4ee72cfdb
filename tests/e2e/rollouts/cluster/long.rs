//! A whole incident: a bad release, its rollback, a hotfix, and the way back into the repository.

use groundplan_lab::{Minio, eventually};

use super::{IMAGE, Nodes};
use crate::harness::{Project, Run};
use crate::review::comment;
use crate::review::team::Team;

const BUNDLES: &str = r#"
resource "kubernetes_bundle" "base" {
  paths = ["base.yaml"]
}

resource "kubernetes_bundle" "shop" {
  namespace = "friday"
  chart {
    release = "shop"
    path    = "chart"
    values  = { script = "mkdir /tmp/www; echo good $GREETING >/tmp/www/index.html; exec httpd -f -p 8080 -h /tmp/www" }
  }
}
"#;
const BASE: &str =
    "{apiVersion: v1, kind: Namespace, metadata: {name: friday, labels: {step: one}}}";
const DEPLOYMENT: &str = "
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  strategy: {type: Recreate}
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      terminationGracePeriodSeconds: 0
      containers:
        - name: web
          image: IMAGE
          command: [sh, -c, {{ .Values.script | quote }}]
          env: [{name: GREETING, value: morning}]
          readinessProbe: {tcpSocket: {port: 8080}, periodSeconds: 1}
";

struct Friday {
    team: Team,
    nodes: &'static Nodes,
}

impl Friday {
    fn job(&self, pull_request: Option<u64>) -> Project {
        self.nodes.reached_from(self.team.runner(pull_request))
    }

    /// Has the checkout reviewed in a pull request, and merges that.
    fn merge(&self, branch: &str) -> u64 {
        let number = self.team.open(branch);
        comment(&self.job(Some(number))).success();
        self.team.merge(number, "squash");
        number
    }

    fn apply(&self) -> Run {
        self.job(None).run(&["apply", "-reviewed"])
    }

    fn await_answer(&self, wanted: &str) {
        let ask = "for ip in $(kubectl --kubeconfig=/etc/kubernetes/admin.conf -n friday get pods \
                   -o jsonpath='{.items[*].status.podIP}'); do curl -sm 2 $ip:8080; done";
        eventually(wanted, || {
            self.nodes.control.run(ask).stdout.trim() == wanted
        });
    }
}

#[test]
#[ignore = "takes over a minute"]
fn a_bad_release_is_rolled_back_and_a_hotfix_is_held_and_written_back() {
    let friday = Friday {
        team: Team::start(""),
        nodes: Nodes::shared(),
    };
    let Friday { team, nodes } = &friday;
    nodes.lab.share_loopback(team.gitea.url());
    nodes.lab.share_loopback(Minio::shared().endpoint());
    let checkout = &team.checkout;
    checkout.write("shop.tf", BUNDLES).write("base.yaml", BASE);
    checkout.write(
        "chart/Chart.yaml",
        "{apiVersion: v2, name: shop, version: 1.0.0}",
    );
    checkout.write(
        "chart/templates/web.yaml",
        DEPLOYMENT.replace("IMAGE", IMAGE),
    );
    let first = friday.merge("first");
    friday.apply().success();

    checkout.edit("shop.tf", "mkdir", "exit 3; mkdir");
    friday.merge("crashing");
    friday.apply().failure();
    let on_call = friday.job(None);
    for folder in ["chart", ".git"] {
        std::fs::remove_dir_all(on_call.path(folder)).unwrap();
    }
    on_call.remove("shop.tf").roll_back();
    friday.await_answer("good morning");
    friday.apply().success().says("rolled back to serial");
    checkout.edit("shop.tf", "exit 3; ", "");
    friday.merge("revert");
    friday.apply().success();

    checkout.edit("base.yaml", "one", "two");
    friday.merge("unrelated");
    nodes.kubectl("-n friday set env deployment/web GREETING=evening");
    let refusal = friday.apply().failure().output();
    let hold = refusal
        .lines()
        .find(|line| line.contains("groundplan hold"))
        .unwrap();
    let words = shlex::split(hold).unwrap();
    let on_call = friday.job(None);
    on_call
        .run(&Vec::from_iter(words[1..].iter().map(String::as_str)))
        .success();
    friday
        .apply()
        .success()
        .says("1 changed")
        .says("Changed by hand");
    friday.await_answer("good evening");

    on_call
        .run(&["drift", "-write", "-detailed-exitcode"])
        .success();
    checkout.write("shop.tf", on_call.read("shop.tf"));
    let fix = friday.merge("hotfix");
    friday.apply().success();
    let end = friday.job(None);
    end.assert_in_sync();
    assert_eq!(end.held(), [""; 0]);
    friday.await_answer("good evening");
    end.run(&["blame", "kubernetes_bundle.shop"])
        .says(&format!("pull request {first},"))
        .says(&format!("pull request {fix},"));
    end.destroy();
}
