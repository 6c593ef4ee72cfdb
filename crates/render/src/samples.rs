//! Plans for the tests.

use groundplan_core::{
    Address, Code, Diagnostic, Digest, Location, Note, NoteKind, Place, PlanId, Redactor, Scrubbed,
    Value,
};
use groundplan_model::{Action, Base, Change, Drift, Plan, PlanMode, Reason};
use serde_json::Value as Json;

pub fn scrubbed(text: &str) -> Scrubbed {
    Redactor::default().scrub(text)
}

pub fn plan_of(changes: impl IntoIterator<Item = Change>) -> Plan {
    Plan {
        id: PlanId::new("1"),
        digest: Digest::of(b"sample"),
        created: jiff::Timestamp::UNIX_EPOCH,
        mode: PlanMode::Normal,
        partial: false,
        refreshed: true,
        base: Base {
            location: "local".into(),
            workspace: "default".into(),
            lineage: None,
            serial: 0,
        },
        changes: changes.into_iter().collect(),
        holds: Vec::new(),
        rollback: None,
        policy: None,
        rolls_back_on_failure: Vec::new(),
        drift: Vec::new(),
        outputs: Vec::new(),
        variables: Default::default(),
        data: Vec::new(),
        plugins: Default::default(),
        configuration: Json::Null,
        warnings: Vec::new(),
    }
}

pub fn change(address: &str, action: Action, before: Json, after: Json) -> Change {
    let before = Value::from_json(&before);
    let after = Value::from_json(&after);
    Change {
        before,
        after,
        ..Change::new(address.parse().unwrap(), "terraform", action)
    }
}

/// An object of a bundle. `key` is such as `Deployment.apps/shop/web`.
pub fn object(cluster: &str, key: &str, action: Action, before: Json, after: Json) -> Change {
    let change = change("kubernetes_bundle.shop", action, before, after);
    Change {
        address: Address {
            object: Some(format!("{cluster}/{key}").into()),
            ..change.address.clone()
        },
        place: Some(Place {
            kind: "cluster".into(),
            name: cluster.into(),
            label: None,
            description: scrubbed("https://api.example"),
        }),
        source: (action != Action::Delete).then(|| Location {
            file: "../app/web.yaml".into(),
            line: 12,
            column: 1,
        }),
        reason: (action == Action::Delete).then_some(Reason::NotExpanded),
        ..change
    }
}

pub fn noted(change: Change, kind: NoteKind, text: &str) -> Change {
    Change {
        notes: vec![Note {
            kind,
            text: scrubbed(text),
        }],
        ..change
    }
}

/// Text made of what could break out of a terminal line or a Markdown construct.
pub fn awkward_text(random: &mut fastrand::Rng) -> String {
    const PIECES: [&str; 36] = [
        "`",
        "```",
        "\n```\n",
        "````",
        "~~~",
        "\n",
        "\r\n",
        "\r",
        "\t",
        " ",
        "|",
        "\\",
        "\"",
        "*",
        "_",
        "é界",
        "a",
        "(",
        ")",
        "@victim",
        " @victim ",
        "#4711",
        "<img src=x>",
        "</details>",
        "</code>",
        "<!--",
        "&lt;",
        "[x](http://x.example)",
        "www.x.example",
        "\n/merge\n",
        "\x1b[2J",
        "\u{202e}",
        "\nError: no\n",
        "\n  # a.b will be destroyed\n",
        "\nPlan: 0 to add, 0 to change, 9 to destroy.\n",
        "\n::error::no\n",
    ];
    (0..random.usize(0..6))
        .map(|_| PIECES[random.usize(..PIECES.len())])
        .collect()
}

pub fn awkward_json(random: &mut fastrand::Rng, depth: usize) -> Json {
    match random.usize(0..if depth == 0 { 4 } else { 8 }) {
        0 => random
            .choice([Json::Null, true.into(), 1.into(), 2.into()])
            .unwrap(),
        1 | 2 => awkward_text(random).into(),
        3 => awkward_text(random).repeat(random.usize(1..40)).into(),
        4 => awkward_json(random, depth - 1).to_string().into(),
        5 => (0..random.usize(0..5))
            .map(|_| awkward_json(random, depth - 1))
            .collect(),
        _ => {
            let key = |random: &mut fastrand::Rng| {
                if random.bool() {
                    "name".to_owned()
                } else {
                    awkward_text(random)
                }
            };
            Json::Object(
                (0..random.usize(0..4))
                    .map(|_| (key(random), awkward_json(random, depth - 1)))
                    .collect(),
            )
        }
    }
}

pub fn awkward_plan(random: &mut fastrand::Rng) -> Plan {
    let clusters = [awkward_text(random), "edge".to_owned()];
    let count = if random.usize(..8) == 0 {
        60
    } else {
        random.usize(0..6)
    };
    let changes = (0..count).map(|number| {
        let actions = [
            Action::Create,
            Action::Update,
            Action::Update,
            Action::DeleteThenCreate,
            Action::Delete,
            Action::Forget,
        ];
        let action = random.choice(actions).unwrap();
        let key = format!("Kind/{}/n{number}.", awkward_text(random));
        let before = serde_json::json!({ "spec": awkward_json(random, 3) });
        let after = serde_json::json!({ "spec": awkward_json(random, 3) });
        let mut change = object(&clusters[random.usize(..2)], &key, action, before, after);
        change.unchecked = random.bool().then(|| scrubbed(&awkward_text(random)));
        if let Some(source) = &mut change.source {
            source.file = awkward_text(random).into();
        }
        let kind = random
            .choice([NoteKind::DataLoss, NoteKind::Restart, NoteKind::Information])
            .unwrap();
        if random.bool() {
            noted(change, kind, &awkward_text(random))
        } else {
            change
        }
    });
    let mut plan = plan_of(changes.collect::<Vec<_>>());
    plan.base.workspace = awkward_text(random);
    let summary = awkward_text(random);
    let warning = Diagnostic::warning(Code::ServerWarning, summary, awkward_text(random));
    plan.warnings = vec![warning.scrubbed(&Redactor::default())];
    if let Some(change) = plan.changes.first() {
        plan.drift.push(Drift {
            address: change.address.clone(),
            provider: change.provider.clone(),
            before: change.after.clone(),
            after: change.before.clone(),
            overwritten: random.bool(),
            new_owner: None,
        });
    }
    plan
}
