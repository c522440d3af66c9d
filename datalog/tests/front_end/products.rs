//! Which rules the warning `cross-product` is about.

use crate::compile_text;

const DECLARATIONS: &str = "
    .decl a, b(x: number) .decl e(x: number, y: number) .decl on() .input a, b, e, on
    .type Pair = [x: number, y: number] .decl pairs(p: Pair) .decl s(x: number) .decl p(x: number, y: number)";

/// The hint of each such warning.
#[track_caller]
fn hints(rules: &str) -> Vec<String> {
    let (_, compiled) = compile_text("a.dl", format!("{DECLARATIONS}\n{rules}"));
    assert!(compiled.program.is_some(), "{rules}: {:?}", compiled.diagnostics);
    compiled.diagnostics.into_iter().filter(|it| it.name == Some("cross-product")).filter_map(|it| it.hint).collect()
}

#[test]
fn groups_that_multiply_rows_are_warned_of() {
    for rules in [
        "p(x, y) :- a(x), b(y).",
        "p(x, y) :- a(x), b(y), x > 0, !a(y), on().",
        "p(x, y) :- a(x), (e(x, y) ; b(y)).",
        "p(x, z) :- a(x), b(y), z = y + 1.",
        "p(x, count()) :- a(x), b(y).",
        "p(x, min(y)) :- a(x), b(y).",
        "p(x, y) :- a(x), s(y). s(range(0, 1000)).",
        "p(x, y) :- a(x), s(y). s(0). s(x + 1) :- s(x), x < 1000.",
        "p(x, y) :- a(x), s(y). s(0). s(x) :- b(x).",
        "p(x, y) :- a(x), b(y). .pragma \"cross-product\" \"s\"",
        ".comp C { .decl q(x: number, y: number) q(x, y) :- a(x), b(y). } .init c = C .init d = C",
    ] {
        assert_eq!(hints(rules).len(), 1, "{rules}");
    }
}

#[test]
fn what_is_connected_harmless_or_meant_is_not() {
    for rules in [
        "p(x, y) :- a(x), b(y), x != y.",
        "p(x, y) :- a(x), b(y), !e(x, y).",
        "p(x, y) :- a(x), b(y), e(x + y, _).",
        "p(x, y) :- a(x), b(y), 0 < count : { e(x, z), e(z, y) }.",
        "s(x + y) :- a(x), b(y).",
        "pairs([x, y]) :- a(x), b(y).",
        "s(x) :- a(x), on(), b(1), e(_, _).",
        "s(x) :- a(x), e(y, y).",
        "p(x, y) :- a(x), b(y), y = 3.",
        "p(x, y) :- a(x), s(y). s(1). s(2). s(3).",
        "p(x, y) :- a(x), s(y). s(range(0, 4)).",
        "p(x, y) :- a(x), s(y). s(n) :- n = count : b(_).",
        "p(x, y) :- a(x), s(y). s(max(y)) :- b(y).",
        "p(x, y) :- a(x), b(y), false.",
        "p(x, y) :- a(x), b(y). .pragma \"cross-product\" \"b\"",
        ".decl q(x: number, y: number) inline q(x, y) :- a(x), b(y). p(x, y) :- e(x, y), q(x, y).",
        "p(x, y) :- a(x), b(y). .pragma \"cross-product\" \"p\" .pragma \"cross-product\" \"s\"",
        "p(x, y) :- a(x), b(y). .pragma \"wno\" \"cross-product\"",
        ".comp C { .decl q(x: number, y: number) q(x, y) :- a(x), b(y). } .init c = C .pragma \"cross-product\" \"q\"",
    ] {
        assert_eq!(hints(rules), [""; 0], "{rules}");
    }
}

#[test]
fn the_likely_cause_is_named() {
    for (rule, hint) in [
        ("p(x, z) :- e(x, y), e(w, z).", "`y` and `w` each occur once"),
        ("p(x, z) :- e(x, node), a(node), e(nod, z).", "did you mean `node` for `nod`?"),
        ("p(x, count()) :- e(x, y), a(y), b(Y).", "did you mean `y` for `Y`?"),
        ("p(row1, row2) :- a(row1), b(row2).", "to join them"),
    ] {
        assert!(hints(rule)[0].starts_with(hint), "{rule}: {:?}", hints(rule));
    }
}
