//! The rule with a head aggregate that the error for a recursion suggests.

use crate::{accepted, compile_text};

const DECLARATIONS: &str = "
    .decl node(x: number) .decl edge(x: number, y: number, w: number) .input node, edge
    .decl dist, path, beaten(x: number, d: number) path(0, 0).";

const PATHS: &str = "path(y, d + w) :- dist(x, d), edge(x, y, w).";

/// What is suggested for a program of `rule` and `others`, which is shown to be accepted in the place of `rule`.
#[track_caller]
fn suggested(rule: &str, others: &str) -> Option<String> {
    let (_, compiled) = compile_text("a.dl", format!("{DECLARATIONS} {others} {rule}"));
    let error = compiled.diagnostics.iter().find(|it| it.is_error()).expect("it is refused");
    assert!(error.message.contains("depends on itself"), "{rule}: {}", error.message);
    // The way to total a recursion is an example with relations of its own.
    let hint = error.hint.as_ref().filter(|hint| !hint.contains(".decl"))?;
    let rules: Vec<_> = hint.lines().filter_map(|line| line.strip_prefix("    ")).collect();
    let rules = Some(rules.join(" ")).filter(|rules| !rules.is_empty())?;
    let program = accepted(format!("{DECLARATIONS} {others} {rules}"));
    assert!(program.relations.iter().any(|relation| relation.aggregate.is_some()));
    Some(rules)
}

#[test]
fn an_extreme_in_the_body_moves_to_the_head() {
    for (rule, expected) in [
        (
            "dist(y, d) :- node(y), d = min c + w : { dist(x, c), edge(x, y, w) }.",
            "dist(y, min(c + w)) :- node(y), dist(x, c), edge(x, y, w).",
        ),
        (
            "dist(y, max z : { dist(x, c), edge(x, y, w), z = min(c, w), z > 0 }) :- node(y), !edge(y, y, _).",
            "dist(y, max(z)) :- node(y), !edge(y, y, _), dist(x, c), edge(x, y, w), z = min(c, w), z > 0.",
        ),
        (
            "dist(y, d) :- node(y), d = min c : dist(_, c). dist(0, d) :- d = min (c + 1) * 2 : dist(1, c).",
            "dist(y, min(c)) :- node(y), dist(_, c). dist(0, min((c + 1) * 2)) :- dist(1, c).",
        ),
    ] {
        assert_eq!(suggested(rule, "").as_deref(), Some(expected));
    }
}

#[test]
fn the_ways_to_pick_the_best_row_of_a_helper_are_recognised() {
    let least = "dist(y, min(d)) :- path(y, d).";
    let greatest = "dist(y, max(d)) :- path(y, d).";
    let unbeaten = "dist(y, d) :- path(y, d), !beaten(y, d).";
    for (rule, helper, expected) in [
        ("dist(y, d) :- path(y, _), d = min c : path(y, c).", "", "dist(y, min(c)) :- path(y, _), path(y, c)."),
        ("dist(y, d) :- path(y, d), d = min c : { path(y, c) }.", "", least),
        ("dist(y, d) :- path(y, d), 0 = count : { path(y, c), c > d }.", "", greatest),
        (unbeaten, "beaten(x, a) :- path(x, a), path(x, b), b < a.", least),
        (unbeaten, "beaten(x, a) :- a < b, path(x, b), path(x, a).", greatest),
        (unbeaten, "beaten(x, a) :- path(x, a), dist(x, b), a > b.", least),
    ] {
        assert_eq!(suggested(rule, &format!("{PATHS} {helper}")).as_deref(), Some(expected), "{rule} {helper}");
    }
}

#[test]
fn no_rule_is_suggested_that_means_something_else_or_is_refused() {
    for rule in [
        // Other functions.
        "dist(y, d) :- node(y), d = sum c : { dist(x, c), edge(x, y, _) }.",
        "dist(y, d) :- node(y), d = count : dist(_, _).",
        "dist(y, 1) :- node(y), !dist(y, 0).",
        // Other groups: a witness, and one for each `x`.
        "dist(y, d) :- d = min c + w : { dist(x, c), edge(x, y, w) }.",
        "dist(y, d) :- edge(x, y, _), d = min c : dist(x, c).",
        // The value is used again.
        "dist(y, d) :- node(y), d = min c : dist(_, c), d > 3.",
        "dist(d, d) :- d = min c : dist(_, c).",
        // A better value may derive a worse one, or none.
        "dist(y, d) :- node(y), d = min w - c : { dist(x, c), edge(x, y, w) }.",
        "dist(y, d) :- node(y), d = min c * w : { dist(x, c), edge(x, y, w) }.",
        "dist(y, d) :- node(y), d = min c : { dist(_, c), c > 3 }.",
        "dist(y, d) :- node(y), d = min c : { dist(_, c), node(c) }.",
        "dist(y, d) :- node(y), d = min c : path(y, c). path(d, 1) :- dist(_, d).",
        // It would still be refused.
        "dist(y, d) :- node(y), d = min c : { dist(_, c), !dist(y, 0) }.",
        "dist(y, d) :- node(y), d = min c : dist(_, c). dist(y, max(y)) :- node(y).",
        "dist(y, d) :- node(y), d = min c + autoinc() : dist(_, c).",
    ] {
        assert_eq!(suggested(rule, ""), None, "{rule}");
    }
    for helper in [
        "beaten(x, a) :- path(x, a), path(x, b), b <= a.",
        "beaten(x, a) :- path(x, a), path(_, b), b < a.",
        "beaten(x, a) :- path(x, a), edge(x, _, b), b < a.",
        "beaten(x, a) :- path(x, a), path(x, b), b < a, node(b).",
        "beaten(x, a) :- path(x, a), path(x, b), b < a. beaten(1, 1).",
        "beaten(x, a) :- path(x, a), path(x, b), b < a. path(x, a) :- beaten(a, x).",
    ] {
        assert_eq!(
            suggested("dist(y, d) :- path(y, d), !beaten(y, d).", &format!("{PATHS} {helper}")),
            None,
            "{helper}"
        );
    }
}
