//! Recursions of many tiny rounds, which the small-delta loop takes over, leaves and takes over again.

use draupnir_tests::outcome::{Files, Outcome};
use draupnir_tests::reference;

use crate::check::check;

/// A path of 150 links, with a shortcut from each seventh node and a way back from each eleventh.
const LINKS: &str = "
.decl link(from: number, to: number, weight: number)
link(x, x + 1, 1 + x * 5 % 3) :- x = range(0, 150).
link(x, x + 2, 9) :- x = range(0, 148, 7).
link(x, x - 5, 2) :- x = range(11, 150, 11).
";

/// Holds the engine to the reference, for a program that has `least_rows` in its outputs.
fn agree(rules: &str, least_rows: usize) {
    let program = format!("{LINKS}{rules}");
    let expected = reference::evaluate(&program, &Files::default()).expect(&program);
    let Outcome::Finished(results) = &expected else { panic!("the reference fails on {rules}") };
    assert!(results.outputs.values().map(|rows| rows.len()).sum::<usize>() >= least_rows, "{rules}");
    check(&program, &Files::default(), &expected).unwrap_or_else(|difference| panic!("{rules}\n{difference}"));
}

#[test]
fn rules_may_join_several_members() {
    agree(
        ".decl near, far(x: number) .decl via(x: number, y: number) .output near, far, via
        near(0). far(0). far(y) :- near(x), far(x), link(x, y, _).
        via(x, y) :- far(y), link(x, y, _), near(x). near(y) :- via(x, y), via(_, x). near(1) :- via(0, 1).",
        400,
    );
}

#[test]
fn a_join_sees_only_the_best_value_of_a_key() {
    agree(
        ".decl d(x: number, n: number) .decl seen(x: number, n: number) .output d, seen
        d(0, 0). d(y, min(n + w)) :- seen(x, _), d(x, n), link(x, y, w). seen(x, n) :- d(x, n).",
        300,
    );
}

#[test]
fn classes_grow_and_unite() {
    agree(
        ".decl same(a: number, b: number) eqrel .decl front(x: number) .decl of(a: number, b: number) .output of
        front(0). front(y) :- front(x), same(x, _), link(x, y, w), w < 9.
        same(x, x) :- front(x). same(x, x - 3) :- front(x), x % 16 > 2, x % 5 != 0.
        same(x + 1000, x + 2000), same(x + 2000, x - 40) :- front(x), x % 20 = 19.
        of(a, b) :- same(a, b).",
        500,
    );
}

#[test]
fn tuples_are_subsumed() {
    let rules = ".decl d(x: number, n: number, last: number) .output d
        d(0, 0, 0). d(y, n + w, w) :- d(x, n, _), link(x, y, w), n < 400.";
    agree(&format!("{rules} d(x, a, _) <= d(x, b, last) :- b < a, last != 9."), 150);
    agree(&format!("{rules} d(x, a, _) <= d(x, b, _) :- b < a, link(x, _, _)."), 150);
    agree(&format!("{rules} d(x, a, p) <= d(x, b, q) :- b <= a, q <= p."), 150);
}

#[test]
fn the_greatest_value_may_be_the_threshold() {
    agree(
        ".decl d(x: number, n: unsigned) .output d
        d(0, 0). d(y, n + to_unsigned(w)) :- d(x, n), d(x, m), m <= n, link(x, y, w), x < y.
        d(x, a) <= d(x, b) :- a <= b, b % 4 != 1.",
        150,
    );
}

#[test]
fn an_aggregate_may_depend_on_the_delta() {
    agree(
        ".decl p(x: number, n: number) .output p
        p(0, 0). p(y, n) :- p(x, _), link(x, y, _), n = count : { link(a, b, _), a + b < 2 * y, a % 9 = y % 9 }.",
        150,
    );
}

#[test]
fn followers_keep_up() {
    agree(
        ".type Span = [lo: number, hi: number] .decl span(s: Span) .decl p(x: number) .output p
        p(0). span([x, y]) :- p(x), link(x, y, _). p(y) :- p(x), span(s), s = [x, y].",
        150,
    );
    agree(
        ".decl span(lo: number, hi: number) .decl p, q(x: number) .output p, q
        p(0). span(x, y) :- p(x), link(x, y, _). q(x + 1) :- p(x). p(x) :- q(x), span(lo, hi), lo < x, x <= hi.",
        300,
    );
}

#[test]
fn a_round_that_is_given_up_leaves_no_trace() {
    agree(
        ".decl d(x: number, n: number) .decl flood(x: number) .output d .printsize flood
        d(0, 0). d(y, n + w) :- d(x, n), link(x, y, w). d(x, a) <= d(x, b) :- b < a, a > 3.
        flood(y) :- d(140, _), y = range(0, 9000). d(x, x) :- flood(x), x < 0.",
        150,
    );
}

#[test]
fn a_range_of_the_recursion_is_sought_with_a_key_and_without() {
    let start =
        ".decl seen(kind: number, x: number) .decl p(x: number) .decl near(x: number, y: number) .output p, near
        p(0). seen(x % 3, x * 37 % 151) :- p(x). p(y) :- near(x, _), link(x, y, _). near(x, x) :- p(x).";
    agree(&format!("{start} near(x, y) :- p(x), seen(x % 3, y), x - 9 < y, y <= x + 4."), 500);
    agree(&format!("{start} near(x, y) :- p(x), seen(_, y), y >= x + 130."), 400);
    agree(&format!("{start} near(x, y) :- p(x), seen(_, y), y < x - 135."), 400);
}
