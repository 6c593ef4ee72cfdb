use groundplan_core::{Replacement, SourceFile, Value};

use crate::parse;

/// The text after its first document has been given the value of the first one in `wanted`.
fn edited(text: &str, wanted: &str) -> Option<String> {
    let first = |text: &str| {
        parse(&SourceFile::new("a.yaml", text, false))
            .unwrap()
            .documents
            .remove(0)
    };
    Replacement::apply_all(text, &first(text).edits_to(&first(wanted).value)?)
}

/// Editing `before` to the value of `after` gives the very text of `after`, however lines end.
#[track_caller]
fn assert_edit(before: &str, after: &str) {
    let crlf = |text: &str| text.replace('\n', "\r\n");
    let unended = |text: &str| format!("{text}end: 1");
    assert_eq!(edited(before, after).as_deref(), Some(after));
    assert_eq!(edited(&crlf(before), after), Some(crlf(after)));
    if !before.starts_with('{') {
        assert_eq!(
            edited(&unended(before), &unended(after)),
            Some(unended(after))
        );
    }
}

#[test]
fn a_scalar_keeps_its_quotes_and_its_comment() {
    assert_edit(
        "# top\nb:   1   # why\na: 'x' # é\nc: \"y\"\nd: z\ne: [1, two]\n",
        "# top\nb:   25   # why\na: 'it''s' # é\nc: \"new\\n\"\nd: \"true\"\ne: [1, \"a, b\"]\n",
    );
}

#[test]
fn keys_come_and_go() {
    assert_edit(
        "a:\n    # first\n    x: 1 # one\n    gone: 2 # two\n    z: 3 # three\nb: 1\n",
        "a:\n    # first\n    x: 1 # one\n    z: 3 # three\n    new:\n      deep: text\nb: 1\n",
    );
    assert_edit(
        "a:\n  gone: 1\n  # stays\n  z: 3\n",
        "a:\n  # stays\n  z: 3\n",
    );
    assert_edit(
        "- gone: 1\n  z: 3\n".replace("- ", "l:\n- ").as_str(),
        "l:\n- z: 3\n",
    );
    assert_edit("a: {x: 1, z: 2} # c\n", "a: {z: 2, w: \"v\"} # c\n");
    assert_edit("a:\nb: 1\n", "a:\n  x: 1\nb: 1\n");
    assert_edit("a:\n  x: 1\nb: 1\n", "a: {}\nb: 1\n");
}

#[test]
fn items_are_followed_by_their_names() {
    assert_edit(
        "env:\n  - name: A # a\n    value: \"1\"\n  # about B\n  - name: B\n    value: \"2\"\n",
        "env:\n  # about B\n  - name: B\n    value: \"3\"\n  - name: C\n    value: x\n",
    );
    assert_edit(
        "args:\n- -a # first\n- -c\n",
        "args:\n- -a # first\n- b\n- -c\n",
    );
}

#[test]
fn a_block_scalar_stays_one() {
    assert_edit(
        "a: | # note\n    one\n\n    two\n\nb: 1\n",
        "a: | # note\n    one\n\n    three\n      four\n\nb: 1\n",
    );
    assert_edit("a: one # note\n", "a: | # note\n  one\n  two\n");
    assert_edit("a:\n  b: |\n    one\n", "a:\n  b: |\n    one\n  c: 2\n");
}

#[test]
fn json_stays_json() {
    assert_edit(
        "{\n  \"a\": {\"x\": 1},\n  \"gone\": [1],\n  \"z\": \"old\"\n}\n",
        "{\n  \"a\": {\"x\": 2, \"y\": [\"v\"]},\n  \"z\": \"new\",\n  \"zz\": true\n}\n",
    );
}

#[test]
fn only_the_document_that_is_meant_changes() {
    assert_eq!(
        edited("a: 1\n---\na: 1", "a: 2").as_deref(),
        Some("a: 2\n---\na: 1")
    );
    assert_eq!(edited("a: 1\nb: 2", "a: 1").as_deref(), Some("a: 1"));
}

#[test]
fn an_anchor_that_others_use_is_not_changed() {
    let text = "a: &shared {x: 1}\nb: *shared\n";
    assert_eq!(edited(text, "a: {x: 2}\nb: {x: 1}"), None);
    let merged = "a: &shared\n  x: 1\nb:\n  <<: *shared\n";
    assert_eq!(
        edited(merged, "a: {x: 1}\nb: {x: 2}"),
        Some(format!("{merged}  x: 2\n"))
    );
}

fn random_value(random: &mut fastrand::Rng, depth: usize) -> Value {
    let texts = [
        "a",
        "two words",
        "007",
        "x: y",
        "# no",
        "one\ntwo\n",
        "",
        "é'\"",
        "- z",
        "[b]",
    ];
    let count = random.usize(0..4);
    match random.usize(0..if depth == 0 { 2 } else { 5 }) {
        0 => random.i64(0..3).into(),
        1 => texts[random.usize(..texts.len())].into(),
        2 => Value::tuple(Vec::from_iter(
            (0..count).map(|_| random_value(random, depth - 1)),
        )),
        _ => {
            let entry = |_| {
                (
                    ["name", "p", "q", "r"][random.usize(..4)],
                    random_value(random, depth - 1),
                )
            };
            Value::object(Vec::from_iter((0..count).map(entry)))
        }
    }
}

#[test]
fn any_value_can_be_edited_into_any_other() {
    let mut random = fastrand::Rng::with_seed(20);
    for _ in 0..1500 {
        let [before, after] =
            [(); 2].map(|()| Value::object([("a", random_value(&mut random, 3))]));
        let wanted = crate::to_string(&after);
        for text in [crate::to_string(&before), before.reveal_json().to_string()] {
            assert!(
                edited(&text, &wanted).is_some(),
                "from\n{text}\nto\n{wanted}"
            );
        }
    }
}
