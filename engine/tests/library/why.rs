//! Why a fact does not hold, and proofs that are cut or are asked for by a printed row.

use draupnir::{ErrorKind, Goal, Inputs, Proof, StepKind};

use crate::database::{edges, stored};
use crate::{CLOSURE, fails};

const FACTS: &str = r#"
.type Shape = Circle {r: number} | Dot {}
.type Pair = [x: number, s: symbol]
.decl age(name: symbol, years: number) age("Ada", 36). age("Bob", 12).
.decl banned(name: symbol, cause: symbol) banned("Ada", "spam").
.decl shape(s: Shape) shape($Circle(2)). shape($Dot()).
.decl pair(p: Pair) pair([1, "$a\""]).
.decl n(x: number) n(0). n(1). n(2).
.decl r(x: number) .decl s(name: symbol)
"#;

/// The kind and the text of each step below the root.
fn outline(proof: &Proof) -> String {
    let steps = proof.steps()[1..].iter().map(|step| match step.kind() {
        StepKind::Attempt => "attempt".to_owned(),
        kind => format!("{kind} {}", step.text()),
    });
    steps.collect::<Vec<_>>().join("; ")
}

#[track_caller]
fn check(rules: &str, fact: &str, expected: &str) {
    let (database, _, _folder) = stored(&format!("{FACTS}{rules}"), Inputs::new());
    let proof = database.snapshot().unwrap().why_with(&Goal::fact(fact)).unwrap();
    assert_eq!((proof.holds(), outline(&proof).as_str()), (false, expected), "{proof}");
}

#[test]
fn the_first_literal_that_fails_is_shown_as_it_is_written() {
    let rule = "s(x) :- age(x, y), y >= 18, !banned(x, _).";
    check(rule, r#"s("Cy")"#, r#"attempt; failed age("Cy", y)"#);
    check(rule, r#"s("Bob")"#, r#"attempt; satisfied age("Bob", 12); failed 12 >= 18"#);
    let negated = r#"attempt; satisfied age("Ada", 36); failed !banned("Ada", _); satisfied banned("Ada", "spam")"#;
    check(rule, r#"s("Ada")"#, negated);
    check("r(x) :- n(x), 5 < x; x > 7, n(x).", "r(1)", "attempt; satisfied n(1); failed 5 < 1; attempt; failed 1 > 7");
    check("r(x) :- x = range(0, 5).", "r(7)", "attempt; failed 7 = range(0, 5)");
    check("r(x) :- x = count : n(_).", "r(7)", "attempt; satisfied count : { n(_) } = 3; failed 7 = 3");
    check("r(x) :- n(x), pair([x, \"b\"]).", "r(1)", r#"attempt; satisfied n(1); failed pair([1, "b"])"#);
    check("r(1) :- pair(p), p = nil.", "r(1)", r#"attempt; satisfied pair([1, "$a\""]); failed [1, "$a\""] = nil"#);
}

#[test]
fn a_literal_fails_only_if_no_binding_passes_it() {
    let expected = "attempt; satisfied n(2); satisfied n(1); failed age(_, 2)";
    check("r(z) :- n(x), n(y), z = x - y, y > 0, age(_, x).", "r(1)", expected);
    check("r(1) :- n(x), 10 / x > 7, x > 1.", "r(1)", "attempt; satisfied n(2); failed 10 / 2 > 7");
}

#[test]
fn a_head_is_matched_and_solved() {
    check("r(5) :- n(_).", "r(4)", "attempt; failed r(5)");
    check("r(x + 10) :- n(x).", "r(19)", "attempt; failed n(9)");
    check("r(x) :- n(x), x < 0.", "r(_)", "attempt; satisfied n(0); failed 0 < 0");
    check("", "age(_, 99)", "failed age(_, 99)");
}

#[test]
fn the_row_that_is_kept_instead_is_shown() {
    check("r(max(x)) :- n(x).", "r(1)", "discarded r(1); satisfied n(1); rival r(2)");
    check("r(sum(x)) :- n(x).", "r(1)", "rival r(3)");
    check("r(x) :- n(x). r(x) <= r(y) :- x < y.", "r(1)", "discarded r(1); satisfied n(1); rival r(2)");
    let choice = ".decl c(k: number, x: number) choice-domain k c(1, x) :- n(x).";
    check(choice, "c(1, 2)", "discarded c(1, 2); satisfied n(2); rival c(1, 0)");
}

#[test]
fn the_text_of_a_step_can_be_asked_about() {
    let rules = format!("{FACTS} r(1) :- shape(s), s != $Circle(2), pair(_).");
    let (database, _, _folder) = stored(&rules, Inputs::new());
    let snapshot = database.snapshot().unwrap();
    let proof = snapshot.why("r(1)").unwrap();
    assert_eq!(outline(&proof), r#"input shape($Dot()); input pair([1, "$a\""])"#);
    assert!(proof.steps().iter().all(|step| snapshot.why(step.text()).is_ok()));
}

#[test]
fn a_proof_is_cut_at_a_depth() {
    let (database, _, _folder) = stored(CLOSURE, edges([(1, 2), (2, 3), (3, 4)]));
    let snapshot = database.snapshot().unwrap();
    let cut = |depth| snapshot.why_with(&Goal::row("path", "1\t4\n").depth(depth)).unwrap();
    assert_eq!((cut(0).steps().len(), cut(0).steps()[0].kind(), cut(0).holds()), (1, StepKind::Cut, true));
    assert_eq!(outline(&cut(2)), "derived path(1, 3); cut path(1, 2); input edge(2, 3); input edge(3, 4)");
    assert_eq!(cut(3).to_string(), snapshot.why("path(1, 4)").unwrap().to_string());
}

#[test]
fn a_goal_that_is_no_row_is_refused() {
    let (database, _, _folder) = stored(CLOSURE, edges([(1, 2)]));
    let snapshot = database.snapshot().unwrap();
    for (line, cause) in [("1", "1 value"), ("1\tx", "not a number"), ("1\t2\n3\t4", "one line"), ("\"1\t2", "quote")] {
        fails(snapshot.why_with(&Goal::row("path", line)), ErrorKind::BadData, &["no row of `path`", cause]);
    }
    fails(snapshot.why_with(&Goal::row("pth", "1\t2")), ErrorKind::BadOption, &["`path`"]);
    fails(snapshot.why_with(&Goal::fact("path(x, x)")), ErrorKind::NotFound, &["a value or `_`"]);
    fails(snapshot.why("path(2, 1)"), ErrorKind::NotFound, &["does not hold"]);
}
