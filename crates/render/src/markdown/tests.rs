//! The comments for a pull request.

use groundplan_core::{NoteKind, Path, Redactor};
use groundplan_model::{Action, Change, Plan, Reason};
use insta::assert_snapshot;
use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};
use serde_json::{Value as Json, json};

use super::{MarkdownOptions, notices};
use crate::samples::{awkward_plan, awkward_text, noted, object, plan_of, scrubbed};

fn markdown(plan: &Plan, options: &MarkdownOptions) -> String {
    super::markdown(plan, options, &Redactor::default())
}

fn update(cluster: &str, name: &str, before: &str, after: &str) -> Change {
    let deployment = |image| json!({"kind": "Deployment", "spec": {"image": image}});
    object(
        cluster,
        &format!("Deployment.apps/shop/{name}"),
        Action::Update,
        deployment(before),
        deployment(after),
    )
}

fn deletion(name: &str) -> Change {
    object(
        "prod",
        &format!("PersistentVolumeClaim/shop/{name}"),
        Action::Delete,
        json!({"size": "1Gi"}),
        Json::Null,
    )
}

/// Reads a comment as a forge does. Outside code there may be only our own words, tags and links.
fn assert_inert(comment: &str) {
    let mut in_code = false;
    for event in Parser::new_ext(
        comment,
        Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH | Options::ENABLE_MATH,
    ) {
        match event {
            Event::Start(Tag::CodeBlock(_)) => in_code = true,
            Event::End(TagEnd::CodeBlock) => in_code = false,
            Event::Text(text) if in_code => {
                assert!(
                    !text.contains("Plan digest: `"),
                    "a fence is open:\n{comment}"
                )
            }
            Event::Text(text) => assert!(
                !text.contains(['@', '#', '`', '<', '|', '/']) && !text.contains("www."),
                "{text:?} in\n{comment}"
            ),
            Event::Html(html) => {
                let outside_code = html.split("<code>").map(|part| {
                    part.split_once("</code>").map_or(part, |(code, rest)| {
                        assert!(!code.contains('<'), "{html}");
                        rest
                    })
                });
                let ours = [
                    "<details>",
                    "<details open>",
                    "</details>",
                    "<summary>",
                    "</summary>",
                    "<b>",
                    "</b>",
                ];
                let rest = ours
                    .iter()
                    .fold(outside_code.collect::<String>(), |rest, tag| {
                        rest.replace(tag, "")
                    });
                assert!(!rest.contains(['<', '@', '`']), "{html} in\n{comment}");
            }
            Event::Start(Tag::Link { dest_url, .. }) => {
                assert!(dest_url.starts_with("https://forge.example/"), "{comment}")
            }
            Event::InlineHtml(_)
            | Event::InlineMath(_)
            | Event::Start(Tag::Image { .. } | Tag::Emphasis) => {
                panic!("{event:?} in\n{comment}")
            }
            _ => {}
        }
    }
    let lines_starting = |start: &str| {
        comment
            .lines()
            .filter(|line| line.starts_with(start))
            .count()
    };
    assert_eq!(
        lines_starting("<details"),
        lines_starting("</details>"),
        "{comment}"
    );
    assert_eq!(lines_starting("/"), 0, "{comment}");
}

#[test]
fn what_can_hurt_comes_first() {
    let replace = Change {
        action: Action::DeleteThenCreate,
        reason: Some(Reason::CannotUpdate),
        replace_paths: vec![Path::keys(["spec", "image"])],
        monthly_cents: Some(1200),
        ..update("prod", "migrate", "db:1", "db:2")
    };
    let restart = noted(
        update("prod", "web", "web:1", "web:2"),
        NoteKind::Restart,
        "Its pods restart.",
    );
    let plan = plan_of([
        Change {
            unchecked: Some(scrubbed("The credentials are read-only.")),
            ..restart
        },
        replace,
        noted(
            deletion("db"),
            NoteKind::DataLoss,
            "The volume pv-7 is deleted.",
        ),
    ]);
    let options = MarkdownOptions {
        title: Some("envs/prod".into()),
        directory: "envs/prod".into(),
        ..Default::default()
    };
    assert_snapshot!(markdown(&plan, &options), @r#"
    ### 🔴 `envs/prod`: destroys 1 object and replaces 1; data is lost

    **Plan: 1 to add, 1 to change, 2 to destroy** · 1 losing data · 1 restarting · 1 not checked by the server · monthly cost `+$12.00`

    #### Destroyed or replaced (2)

    - **Destroy** `PersistentVolumeClaim/shop/db`, because it is no longer part of `kubernetes_bundle.shop`
      - **Loses data:** The volume `pv-7` is deleted.
    - **Replace** `Deployment.apps/shop/migrate`, because `spec.image` cannot change in place · `envs/app/web.yaml:12`

    #### Restarts

    - `Deployment.apps/shop/web`: Its pods restart.

    #### Not checked by the server

    - `Deployment.apps/shop/web`: The credentials are read-only.

    #### Changes on cluster `prod`

    <details open><summary>🔴 Replace <code>Deployment.apps/shop/migrate</code>: <code>image</code></summary>

    ```diff
    - spec.image = "db:1"
    + spec.image = "db:2" # forces replacement
    ```
    - Because `spec.image` cannot change in place.
    - From `envs/app/web.yaml:12` in `kubernetes_bundle.shop`

    </details>

    <details><summary>🔴 Destroy <code>PersistentVolumeClaim/shop/db</code></summary>

    ```diff
    - size = "1Gi"
    ```
    - Because it is no longer part of `kubernetes_bundle.shop`.
    - Loses data: The volume `pv-7` is deleted.
    - From `kubernetes_bundle.shop`

    </details>


    <details open><summary>🔵 Change <code>Deployment.apps/shop/web</code>: <code>image</code></summary>

    ```diff
    - spec.image = "web:1"
    + spec.image = "web:2"
    ```
    - Not checked by the server.
    - Restarts: Its pods restart.
    - From `envs/app/web.yaml:12` in `kubernetes_bundle.shop`

    </details>

    Plan digest: `15d61c69cbe868bcde776d350a56102f`
    "#);
}

#[test]
fn the_same_change_on_many_clusters_is_shown_once_with_the_list() {
    let changes = (0..40).map(|number| update(&format!("edge-{number}"), "web", "web:1", "web:2"));
    let comment = markdown(
        &plan_of(changes.chain([update("lab", "web", "web:1", "web:3")])),
        &Default::default(),
    );
    assert_eq!(
        (
            comment.matches("web:2").count(),
            comment.matches("web:3").count()
        ),
        (1, 1),
        "{comment}"
    );
    assert!(
        comment.contains("| cluster `edge-7` |  | 1 |  |  |"),
        "{comment}"
    );
    let list = comment
        .lines()
        .find(|line| line.starts_with("- On "))
        .unwrap();
    assert!(
        (0..40).all(|number| list.contains(&format!("`edge-{number}`"))) && !list.contains("lab"),
        "{list}"
    );
}

#[test]
fn a_large_change_is_summed_up_by_kind_and_by_key() {
    let labelled = |kind: &str, number: usize| {
        // The objects differ in how much stays the same, which must not keep their edits apart.
        let side = |team: &str| {
            let mut labels = json!({"team": team, "owner": team});
            labels[format!("own-{}", number % 2)] = "x".into();
            labels["own-0"] = "x".into();
            json!({"metadata": {"labels": labels}})
        };
        object(
            "prod",
            &format!("{kind}/shop/n{number}"),
            Action::Update,
            side("a"),
            side("b"),
        )
    };
    let restarted = (0..20).map(|number| {
        noted(
            update("prod", &format!("web-{number}"), "web:1", "web:2"),
            NoteKind::Restart,
            "Its pods restart.",
        )
    });
    let others =
        (0..30).map(|number| labelled(if number < 18 { "Service" } else { "Role" }, number));
    let comment = markdown(&plan_of(restarted.chain(others)), &Default::default());
    for expected in [
        "- 20 `Deployment.apps`, such as `Deployment.apps/shop/web-0`: Its pods restart.",
        "| `Role` |  | 12 |  |  |",
        "<code>Deployment.apps/shop/web-0</code> and 19 more alike: <code>image</code></summary>",
        "18 <code>Service</code> and 12 <code>Role</code>: \
         <code>owner</code> and <code>team</code></summary>",
    ] {
        assert!(
            comment.contains(expected),
            "{expected} is not in\n{comment}"
        );
    }
}

#[test]
fn read_only_credentials_are_mentioned_once_and_leave_a_harmless_plan_green() {
    let unchecked = |name| Change {
        unchecked: Some(scrubbed("it is read-only")),
        ..update("prod", name, "1", name)
    };
    let comment = markdown(&plan_of(["a", "b"].map(unchecked)), &Default::default());
    assert!(
        comment.starts_with("### 🟢") && comment.contains("2 not checked by the server"),
        "{comment}"
    );
    assert!(
        comment.contains("- Every change: it is read-only."),
        "{comment}"
    );
    assert_eq!(comment.matches("Not checked").count(), 1, "{comment}");
}

#[test]
fn a_deletion_that_sorts_last_of_hundreds_stays_on_top() {
    let script =
        |number: usize, word: &str| format!("```\n{}", format!("{word} {number}\n").repeat(20));
    let updates = (0..400).map(|number| {
        update(
            "prod",
            &format!("app-{number}"),
            &script(number, "old"),
            &script(number, "new"),
        )
    });
    let comment = markdown(
        &plan_of(updates.chain([deletion("zz")])),
        &Default::default(),
    );
    assert!(
        (55_000..=65_536).contains(&comment.len()),
        "{}",
        comment.len()
    );
    let top = &comment[..comment.find("| Kind").unwrap()];
    assert!(
        top.contains("0 to add, 400 to change, 1 to destroy")
            && top.contains("`PersistentVolumeClaim/shop/zz`"),
        "{top}"
    );
    assert!(
        (0..400).all(|number| comment.contains(&format!("/app-{number}<"))
            || comment.contains(&format!("/app-{number}`")))
    );
    assert!(comment.contains("Left out to fit: the diffs of "));
    assert_inert(&comment);
}

#[test]
fn deletions_lose_their_reasons_then_their_names_and_never_their_count() {
    let comment = |count: usize| {
        let last = noted(
            deletion("precious"),
            NoteKind::DataLoss,
            "The volume is deleted.",
        );
        markdown(
            &plan_of(
                (1..count)
                    .map(|number| deletion(&format!("c{number}.")))
                    .chain([last]),
            ),
            &Default::default(),
        )
    };
    let named = comment(1200);
    assert!(
        (1..1200).all(|number| named.contains(&format!("/c{number}."))),
        "{named}"
    );
    let counted = comment(5000);
    assert!(counted.len() <= 65_536 && counted.contains("destroys 5,000 objects; data is lost"));
    assert!(counted[..500].contains("precious"));
    let top = &counted[..counted
        .find(" more objects whose names do not fit")
        .unwrap()];
    let unnamed: usize = top
        .rsplit("**And ")
        .next()
        .unwrap()
        .replace(',', "")
        .parse()
        .unwrap();
    assert_eq!(
        top.matches("PersistentVolumeClaim/shop/").count() + unnamed,
        5000
    );
}

#[test]
fn any_plan_fits_any_limit_and_stays_inert() {
    for seed in 0..200 {
        let mut random = fastrand::Rng::with_seed(seed);
        let plan = awkward_plan(&mut random);
        let options = MarkdownOptions {
            max_bytes: [65_536, random.usize(2000..20_000), random.usize(..2000)]
                [random.usize(..3)],
            title: Some(awkward_text(&mut random)),
            directory: awkward_text(&mut random),
            source_url: Some("https://forge.example/a (b)/blob/1".into()),
            commit: Some(awkward_text(&mut random)),
        };
        let comment = markdown(&plan, &options);
        assert!(comment.len() <= options.max_bytes, "seed {seed}");
        if options.max_bytes < 2000 {
            continue;
        }
        assert_inert(&comment);
        assert!(
            comment.ends_with(&format!("Plan digest: `{}`\n", plan.digest)),
            "seed {seed}"
        );
        assert!(
            !plan.has_changes()
                || comment.contains(&format!("{} to destroy", plan.totals().destroy)),
            "seed {seed}"
        );
        let top = comment.split("#### Changes").next().unwrap();
        for (number, _) in plan
            .changes
            .iter()
            .enumerate()
            .filter(|(_, change)| change.action.deletes())
        {
            assert!(
                top.contains(&format!("/n{number}.")) || options.max_bytes < 65_536,
                "seed {seed}: {top}"
            );
        }

        let failure = notices::failed_plan(
            &awkward_text(&mut random).repeat(300),
            &plan.base.workspace,
            &options,
            &Redactor::default(),
        );
        let differences = notices::Differences {
            altered: plan
                .changes
                .iter()
                .map(|it| it.address.to_string())
                .collect(),
            ..Default::default()
        };
        for notice in [
            failure,
            notices::refused(
                super::Subject::One(&plan),
                plan.digest,
                &differences,
                &options,
                &Redactor::default(),
            ),
        ] {
            assert!(notice.len() <= options.max_bytes, "seed {seed}");
            assert_inert(&notice);
        }
    }
}

#[test]
fn a_document_that_changes_in_more_than_its_structure_says_so() {
    let before = "{\n\"a\": 1,\n\"b\": 1\n}";
    let reformatted = update("prod", "one", before, r#"{"a":2,"b":1}"#);
    let edited = update("prod", "two", before, &before.replacen('1', "2", 1));
    let comment = markdown(&plan_of([reformatted, edited]), &Default::default());
    assert_eq!(
        comment
            .matches("formatting or comments may differ too")
            .count(),
        1,
        "{comment}"
    );
    assert!(!comment.contains("more alike"), "{comment}");
}

#[test]
fn only_files_in_the_repository_are_linked() {
    let is_linked = |directory: &str, file: &str| {
        let mut change = update("prod", "web", "web:1", "web:2");
        change.source.as_mut().unwrap().file = file.into();
        let source_url = Some("https://forge.example/blob/1".into());
        let options = MarkdownOptions {
            directory: directory.into(),
            source_url,
            ..Default::default()
        };
        markdown(&plan_of([change]), &options).contains("](https://forge.example/")
    };
    assert!(is_linked("envs/prod", "../web.yaml") && is_linked(".infra", "web.yaml"));
    for file in [
        ".groundplan/modules/0a/web.yaml",
        "../../../web.yaml",
        "/srv/web.yaml",
    ] {
        assert!(!is_linked("envs/prod", file), "{file}");
    }
}

#[test]
fn a_rolling_update_is_green_and_downtime_or_leaving_management_is_not() {
    let comment = |change| markdown(&plan_of([change]), &MarkdownOptions::default());
    let restarting = |kind| noted(update("prod", "web", "a", "b"), kind, "Its pods restart.");
    assert!(comment(restarting(NoteKind::Rollout)).starts_with("### 🟢"));
    assert!(comment(restarting(NoteKind::Restart)).starts_with("### 🟡"));

    let text = comment(Change {
        action: Action::Forget,
        reason: Some(Reason::Removed),
        ..deletion("data")
    });
    assert!(text.starts_with("### 🟡"), "{text}");
    let section = text.split("#### ").nth(1).unwrap();
    assert!(
        section.starts_with("Leaves management") && section.contains("shop/data"),
        "{text}"
    );
}

#[test]
fn a_warning_keeps_its_list_and_its_code_spans() {
    let detail = "Run `groundplan state rm x` for:\n  a.first\n  @second\n/close them.";
    let warning = groundplan_core::Diagnostic::warning(groundplan_core::Code::Held, "Left", detail);
    let mut plan = plan_of([]);
    plan.warnings.push(warning.scrubbed(&Redactor::default()));
    let text = markdown(&plan, &MarkdownOptions::default());
    assert!(
        text.contains("Run `groundplan state rm x` for:\n  - ▸ `a.first`\n  - ▸ `@second`\n"),
        "{text}"
    );
    assert_inert(&text);
}
