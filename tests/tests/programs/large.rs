//! What makes programs of thousands of rules quick: the rewrites that save work, strata that run ahead, and plans that are revised.

use std::sync::Arc;

use draupnir::testing::{Counts, Tuning, tune};
use draupnir::{ExplainFormat, Options, Program};
use draupnir_tests::outcome::Files;
use draupnir_tests::reference;
use parking_lot::Mutex;

use crate::check::check;

const EDGES: &str = "
.decl edge(from: number, to: number)
edge(x, x + 1) :- x = range(0, 30).
edge(x, x * 7 % 11) :- x = range(0, 30, 4).
";

/// Holds the engine to the reference, and gives the plan.
fn checked_plan(rules: &str) -> String {
    let text = format!("{EDGES}{rules}");
    let files = Files::default();
    let expected = reference::evaluate(&text, &files).expect(rules);
    check(&text, &files, &expected).unwrap_or_else(|difference| panic!("{rules}\n{difference}"));
    Program::parse("large.dl", &text).and_then(|it| it.explain(ExplainFormat::Text, &Options::new())).expect(rules)
}

/// The sizes that a program prints, and how often it has planned.
fn sizes_and_plans(rules: &str) -> (Vec<u64>, usize) {
    let counts = Arc::<Mutex<Counts>>::default();
    let options = tune(Options::new().threads(2), Tuning { counts: Some(counts.clone()), ..Tuning::default() });
    let report = Program::parse("large.dl", rules).and_then(|program| program.run(&options)).expect(rules);
    (report.sizes().map(|(_, size)| size).collect(), counts.lock().plans)
}

#[test]
fn equal_strata_are_computed_once() {
    let paths = |name: &str, link: &str| {
        format!(
            ".decl {name}_link, {name}(from: number, to: number)
            {name}_link({link}) :- edge(x, y).
            {name}(x, y) :- {name}_link(x, y).
            {name}(x, z) :- {name}(x, y), {name}_link(y, z).\n"
        )
    };
    let instances = [paths("one", "x, y"), paths("two", "x, y"), paths("other", "y, x")].concat();
    let plan = checked_plan(&format!(
        "{instances} .decl both(from: number, to: number) both(x, y) :- two(x, y), other(x, y). .output one, two, both"
    ));
    assert!(plan.contains("other_link(") && !plan.contains("two_link("), "{plan}");
}

#[test]
fn strata_that_differ_in_anything_stay_apart() {
    checked_plan(
        ".decl a, b, c, d(from: number, to: number)
        .decl e(from: number, to: number) choice-domain from
        .decl f(from: number, to: number)
        a(x, y) :- edge(x, y), x < 9.
        b(x, y) :- edge(x, y), x < 8.
        c(x, y) :- edge(x, y), x < 9.  c(99, 99).
        d(x, y) :- edge(x, y), x < 9.  d(x, y) <= d(x, z) :- z < y.
        e(x, y) :- edge(x, y), x < 9.
        f(y, x) :- edge(x, y), x < 9.
        .output a, b, c, d, e, f",
    );
}

#[test]
fn a_relation_of_one_fact_becomes_a_constant() {
    let plan = checked_plan(
        ".decl limit, two, near, far(n: number)
        limit(5).  two(5). two(6).
        near(x) :- edge(x, _), limit(n), x < n.
        far(x + n) :- edge(x, _), two(n).
        .output near, far",
    );
    assert!(plan.contains("let n = 5") && !plan.contains("limit(n)  [") && plan.contains("two(n)  ["), "{plan}");
}

#[test]
fn equal_record_terms_join_as_one() {
    let plan = checked_plan(
        ".type Pair = [a: number, b: number]
        .decl p, q(pair: Pair)
        .decl r(a: number, b: number)
        p([x, y]) :- edge(x, y).
        q([x, y]) :- edge(x, y), x % 2 = 0.
        r(a, b) :- p([a, b]), !q([a, b]).
        r(a, b) :- p([a, b]), q([b, a]).
        .output r",
    );
    assert!(plan.contains("drop if q("), "{plan}");
}

#[test]
fn rules_that_differ_in_their_constants_become_a_table() {
    let rule = |at: usize| {
        format!("state({}, \"s{}\", y) :- state({at}, _, x), edge(x, y), !edge({at}, x), x != 3.\n", at + 1, at % 3)
    };
    let rules: String = (0..40).map(rule).collect();
    let plan =
        checked_plan(&format!(".decl state(n: number, s: symbol, x: number) .output state state(0, \"\", 4). {rules}"));
    assert!(plan.contains("state:constants"), "{plan}");

    let chain: String = (0..10_000).map(|at| format!("b({}) :- b({at}), a(1).\n", at + 1)).collect();
    assert_eq!(sizes_and_plans(&format!(".decl a, b(x: number) .printsize b a(1). b(0). {chain}")).0, [10_001]);
}

#[test]
fn independent_strata_give_what_they_would_in_turn() {
    let stratum = |at: usize| {
        let earlier = if at < 5 { "edge".into() } else { format!("r{}", at * at % 5 + at / 5 * 5 - 5) };
        format!(
            ".decl r{at}(a: number, b: number) .output r{at}\nr{at}(x, z) :- {earlier}(x, y), edge(y, z), z != {at}.\n"
        )
    };
    checked_plan(&(0..20).map(stratum).collect::<String>());
}

#[test]
fn recursions_that_run_ahead_go_on_where_they_paused() {
    let recursion = |at: u64| {
        let kind = ["", "choice-domain x"][at as usize % 2];
        format!(
            ".decl n{at}(x: number, y: number) {kind} .printsize n{at} n{at}(0, {at}).
            n{at}(x + 1, y) :- n{at}(x, y), n{at}(x / 2, y), x < {}.\n",
            10 + at
        )
    };
    let counts = Arc::<Mutex<Counts>>::default();
    let tuning = Tuning { counts: Some(counts.clone()), miniature: true, ..Tuning::default() };
    let program = Program::parse("large.dl", (0..12).map(recursion).collect::<String>()).unwrap();
    let report = program.run(&tune(Options::new().threads(2), tuning)).unwrap();
    let mut sizes = Vec::from_iter(report.sizes().map(|(_, size)| size));
    sizes.sort_unstable();
    assert_eq!(sizes, Vec::from_iter(11..23));
    assert!(counts.lock().strata_ahead > 0);
}

#[test]
fn large_results_of_small_inputs_do_not_wait_for_each_other() {
    let product = |at: u64| {
        format!(
            ".decl r{at}(x: unsigned, y: unsigned) .printsize r{at} r{at}(x * y * {}, x * 99991 + y) :- a(x), a(y).\n",
            7919 + at
        )
    };
    let rules =
        format!(".decl a(x: unsigned) a(x * 3) :- x = range(1, 701). {}", (0..24).map(product).collect::<String>());
    let options = Options::new().memory(draupnir::MINIMUM_MEMORY).max_disk(16 << 20).threads(2);
    let report = Program::parse("large.dl", &rules).and_then(|program| program.run(&options)).unwrap();
    assert_eq!(report.sizes().filter(|&(_, size)| size == 700 * 700).count(), 24);
}

#[test]
fn the_error_of_the_earliest_stratum_is_reported() {
    let rules = ".decl a, p, q, r, s(x: number) .output q, r, s a(0).
        p(x) :- a(x).  q(1 / x) :- p(x).  r(2 / x) :- a(x).  s(x) :- a(x), x < 5.";
    let program = Program::parse("large.dl", rules).unwrap();
    let plan = program.explain(ExplainFormat::Text, &Options::new()).unwrap();
    let first = if plan.find("1 / x") < plan.find("2 / x") { "1 / 0" } else { "2 / 0" };
    let error = program.eval(draupnir::Inputs::new(), &Options::new()).map(drop).unwrap_err().to_string();
    assert!(error.contains(first), "{error}");
}

#[test]
fn a_stratum_that_runs_ahead_does_not_replace_the_error() {
    let declarations = ".functor missing(x: number): number .decl a, b, p, q, r(x: number) .output q, r a(0). b(0).";
    for later in
        ["r(@missing(x)) :- a(x), b(x).", "r(s) :- s = sum x + 9223372036854775806 : { b(_), x = range(0, 2), a(_) }."]
    {
        let rules = format!("{declarations} p(x) :- a(x), b(x), x < 1. q(1 / x) :- p(x). {later}");
        let program = Program::parse("large.dl", rules).unwrap();
        let error = |threads: usize| {
            let options = tune(Options::new().threads(threads), Tuning { miniature: true, ..Tuning::default() });
            program.eval(draupnir::Inputs::new(), &options).map(drop).unwrap_err().to_string()
        };
        assert_eq!(error(2), error(1));
    }
}

#[test]
fn a_plan_that_is_far_worse_than_its_estimate_is_given_up() {
    // Each filter is guessed to drop most rows and drops none, so the product with `n` looks small.
    let (sizes, plans) = sizes_and_plans(
        ".decl n, hit(x: number)
        .decl next(x: number, y: number)
        .printsize hit
        n(range(0, 100000)).
        next(x, x + 1) :- n(x).
        hit(x) :- n(x), x > -1, x > -2, x > -3, x > -4, x > -5, x > -6, x > -7, x > -8, x > -9, x > -10, x > -11, x > -12,
            n(z), next(x, y), next(y, w), next(z, w).",
    );
    assert_eq!(sizes, [99_999]);
    assert!(plans < 20, "{plans}");
}

#[test]
fn a_plan_with_no_join_is_never_given_up() {
    let rules =
        ".decl n, many(x: number) .printsize many n(range(1, 4)). many(x * 1000000 + range(0, x * 300000)) :- n(x).";
    let ((sizes, plans), (_, plans_of_few)) = (sizes_and_plans(rules), sizes_and_plans(&rules.replace("300000", "3")));
    assert_eq!((sizes, plans), (vec![1_800_000], plans_of_few));
}

#[test]
fn a_plan_hint_that_makes_a_product_is_not_followed() {
    let (sizes, _) = sizes_and_plans(
        ".decl edge, far(from: number, to: number)
        .printsize far
        edge(x, x + 1) :- x = range(0, 200000).
        far(x, y) :- edge(x, y).
        far(w, x) :- far(x, y), edge(y, z), edge(z, w), x < y.
        .plan 0: (1, 3, 2)",
    );
    assert_eq!(sizes, [200_000 + 199_998]);
}

#[test]
fn many_small_rounds_are_planned_a_few_times() {
    let (sizes, plans) = sizes_and_plans(
        ".decl a, b(x: number, y: number)
        .printsize a
        a(0, 0).
        b(x, y + 1) :- a(x, y), y < 3000.
        a(x + 1, y) :- b(x, y), a(x, y - 1).",
    );
    assert_eq!(sizes, [3001]);
    assert!(plans < 100, "{plans}");
}
