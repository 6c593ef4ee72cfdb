//! One process works on several directories at once, through the engine's `Stack`.

use async_trait::async_trait;
use groundplan_engine::stack::{ApplySettings, Confirmation, Operator, Stack};
use groundplan_engine::{PlanOptions, Providers};
use groundplan_io::{Clock, Environment, Workspace};
use groundplan_model::Plan;
use tokio::sync::Barrier;

use crate::harness::Project;

const CONFIGURATION: &str = r#"
variable "team" {}

variable "password" {
  sensitive = true
}

resource "local_file" "report" {
  filename = "out/report.txt"
  content  = "${var.team} runs ${file("service.txt")} since ${plantimestamp()}"
}

resource "local_sensitive_file" "password" {
  filename = "out/password"
  content  = var.password
}
"#;

/// A directory, with an environment and a clock that the process does not have.
struct Team {
    project: Project,
    stack: Stack,
}

impl Team {
    fn new(name: &str, service: &str, now: &str) -> Self {
        let project = Project::with(CONFIGURATION);
        project.write("service.txt", service);
        let environment = Environment::from_iter([
            ("TF_VAR_team", name.to_owned()),
            ("TF_VAR_password", format!("password-of-{name}")),
        ]);
        let workspace = Workspace {
            clock: Clock::fixed(now.parse().unwrap()),
            ..Workspace::new(project.path(""), environment)
        };
        let providers = Providers::new(groundplan_builtin::providers());
        let stack = Stack::new(workspace, providers);
        Self { project, stack }
    }

    async fn apply(&self, operator: &dyn Operator) {
        let stack = &self.stack;
        let project = stack.load_with_inputs().await.unwrap();
        let prepared = stack.prepare(project, PlanOptions::default()).await;
        let settings = ApplySettings::default();
        let applied = stack.apply(prepared.unwrap(), &settings, operator).await;
        let outcome = applied.unwrap().outcome;
        assert!(outcome.has_succeeded(), "{outcome:?}");
    }

    async fn plan(&self) -> Plan {
        let stack = &self.stack;
        let project = stack.load_with_inputs().await.unwrap();
        let snapshot = stack.read(&project.config.settings).await.unwrap();
        let proposal = stack.plan(&project, &snapshot, PlanOptions::default());
        proposal.await.unwrap().plan
    }

    fn masks(&self, text: &str) -> bool {
        self.stack.workspace().redactor.mask(text) != text
    }
}

/// Approves only once every stack holds its lock and has a plan, so that the runs overlap.
struct ApprovesTogether(Barrier);

#[async_trait]
impl Operator for ApprovesTogether {
    async fn confirm(&self, _plan: &Plan) -> Confirmation {
        self.0.wait().await;
        Confirmation::Yes
    }
}

#[tokio::test]
async fn two_stacks_run_at_once_with_their_own_files_variables_clocks_and_secrets() {
    let shop = Team::new("shop", "the till", "2030-01-01T00:00:00Z");
    let mail = Team::new("mail", "the relay", "2031-02-02T00:00:00Z");

    let operator = ApprovesTogether(Barrier::new(2));
    tokio::join!(shop.apply(&operator), mail.apply(&operator));

    assert_eq!(
        shop.project.read("out/report.txt"),
        "shop runs the till since 2030-01-01T00:00:00Z"
    );
    assert_eq!(
        mail.project.read("out/report.txt"),
        "mail runs the relay since 2031-02-02T00:00:00Z"
    );
    assert_eq!(shop.project.read("out/password"), "password-of-shop");
    assert_eq!(mail.project.read("out/password"), "password-of-mail");

    assert!(shop.masks("password-of-shop") && !shop.masks("password-of-mail"));
    assert!(mail.masks("password-of-mail") && !mail.masks("password-of-shop"));

    let (shop_plan, mail_plan) = tokio::join!(shop.plan(), mail.plan());
    assert!(!shop_plan.has_changes());
    assert!(!mail_plan.has_changes());

    // The binary finds each state where it would have put it.
    for team in [shop, mail] {
        let listed = team.project.run(&["state", "list"]).success();
        assert_eq!(
            listed.stdout,
            "local_file.report\nlocal_sensitive_file.password\n"
        );
    }
}
