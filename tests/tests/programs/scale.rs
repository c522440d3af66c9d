//! Programs at a size where a wrong plan would not end, or a wrong buffer would not fit the smallest budget.

use draupnir::{MINIMUM_MEMORY, Options, Program};

/// `n` is 0, 3, 6 and so on, and `star` has edges both ways between 0 and each other `n`.
const SHARED: &str = "
.decl n, p(x: number)
.decl star(x: number, y: number)
.decl q(x: number, y: number)
.printsize p, q
n(range(0, 300000, 3)).
star(0, x), star(x, 0) :- n(x), x > 0.
";

/// The rows of `p` and `q` together.
fn rows(rules: &str) -> u64 {
    rows_with(rules, &Options::new().memory(MINIMUM_MEMORY).threads(2))
}

fn rows_with(rules: &str, options: &Options) -> u64 {
    let program = Program::parse("scale.dl", format!("{SHARED}{rules}")).expect(rules);
    let report = program.run(options).expect(rules);
    report.sizes().map(|(_, size)| size).sum()
}

#[test]
fn one_set_may_be_larger_than_an_accumulator() {
    assert_eq!(rows("p(range(0, 30000000))."), 30_000_000);
    assert_eq!(rows("p(1000000000000). p(range(0, 4000000)). p(-x) :- x = range(0, 4000000)."), 8_000_000);
    assert_eq!(rows("q(1, as(to_unsigned(x) * 6364136223846793005, number)) :- x = range(0, 3000000)."), 3_000_000);
}

#[test]
fn a_set_on_disk_is_not_read_again_for_each_piece_that_joins_it() {
    let odd = "6364136223846793005";
    let rules = format!(
        ".decl seed(x: number) seed(as(to_unsigned(x) * {odd}, number)) :- x = range(0, 1500000).
        p(x) :- seed(x). p(x + 1) :- p(x), seed(x). p(x - 1) :- p(x), seed(x - 1)."
    );
    assert_eq!(rows(&rules), 3_000_000);
}

#[test]
fn an_inequality_that_needs_one_value_seeks_to_it() {
    assert_eq!(rows("p(x) :- n(x), y = min z : { n(z), z > x }, y = x + 3."), 99_999);
    assert_eq!(rows("p(x) :- n(x), y = max z : { n(z), z < x }, y = x - 3."), 99_999);
    assert_eq!(rows("p(x) :- n(x), n(y), y > x + 3."), 99_998);
}

#[test]
fn an_aggregate_over_a_range_does_not_visit_its_items() {
    assert_eq!(rows("p(x) :- n(x), x / 3 = count : { n(y), y < x }."), 100_000);
    assert_eq!(rows("p(x) :- n(x), x / 3 * (x + 3) / 2 = sum y : { n(y), y <= x }."), 100_000);
    assert_eq!(rows("p(x) :- n(x), x + 3 = min y : { n(y), y > x, y % 2 = 1 }."), 50_000);
    assert_eq!(rows("p(x) :- n(x), 90000 - x = max v : { n(y), v = -y, x - 90000 <= y, y < x }."), 70_000);
    assert_eq!(rows("p(x) :- n(x), 30000 = count : { n(y), y <= x, x < y + 90000 }."), 70_001);
}

/// Ranges are read together if they are close, and one by one if they are not.
#[test]
fn ranges_may_come_in_any_order_and_at_any_distance() {
    let items = ".decl v(k: number, y: number, w: number) v(k, y, 7 - y) :- n(y), k = y % 2.";
    for (count, step) in [(40, 7001), (3000, 2), (3000, 97), (20_000, 11)] {
        let probes =
            format!(".decl at(i: number, x: number) at(i, 20 + i * 7919 % {count} * {step}) :- i = range(0, {count}).");
        for test in [
            "(x + 2) / 3 = count : { n(y), y < x }",
            "100000 - (x + 2) / 3 = count : { n(y), x <= y }",
            "x / 6 + 1 = count : { v(k, y, _), y <= x }",
            "x / 3 - half / 3 = count : { n(y), half < y, y <= x }",
            "7 - x / 3 * 3 = min w : { v(_, y, w), x - 50000 < y, y <= x }",
            "1 - half / 6 * 6 = max w : { v(k, y, w), half < y, y <= x }",
        ] {
            let rule = format!("p(i) :- at(i, x), k = 0, half = x / 2, {test}.");
            assert_eq!(rows(&format!("{items} {probes} {rule}")), count, "{step}: {test}");
        }
    }
}

#[test]
fn a_fold_of_pairs_that_an_inequality_joins_does_not_visit_them() {
    let folded = |head: &str, body: &str, test: &str| {
        rows(&format!(".decl f(x: number, m: number) f(x, {head}) :- {body}. p(x) :- f(x, m), {test}."))
    };
    assert_eq!(folded("count()", "n(x), n(y), y < x", "m = x / 3"), 99_999);
    assert_eq!(folded("max(-y)", "n(x), n(y), x < y, y < x + 90000", "m = -x - 3"), 99_999);
    assert_eq!(rows("p(1) :- 4999950000 = count : { n(x), n(y), y < x }."), 1);
}

#[test]
fn a_term_of_the_rule_leaves_the_target_of_an_extreme() {
    assert_eq!(rows("p(x) :- n(x), 3 = min z : { n(y), y > x, z = y - x }."), 99_999);
    assert_eq!(rows("p(x) :- n(x), x = max z : { n(y), y <= x, z = x - y }."), 100_000);
}

#[test]
fn inequalities_between_symbols_do_not_compare_all_pairs() {
    let names = ".decl s(name: symbol, x: number) s(to_string(1000000 + x), x) :- n(x).";
    assert_eq!(rows(&format!("{names} p(x) :- s(a, x), x / 3 = count : {{ s(b, _), b < a }}.")), 100_000);
    assert_eq!(rows(&format!("{names} p(x) :- s(a, x), x + 3 = min y : {{ s(b, y), a < b }}.")), 99_999);
    assert_eq!(rows(&format!("{names} p(x) :- s(a, x), s(b, _), a < b.")), 99_999);
}

#[test]
fn every_byte_of_a_long_symbol_counts_in_an_inequality() {
    let names = format!(
        ".decl s(name: symbol, x: number) s(cat(\"{}\", to_string(100 + x)), x) :- x = range(0, 300).",
        "a".repeat(400)
    );
    assert_eq!(rows(&format!("{names} p(x) :- s(a, x), x = count : {{ s(b, _), b < a }}.")), 300);
    let least = ".decl t(name: symbol) t(a) :- s(a, _). t(a) <= t(b) :- b < a. p(x) :- t(a), s(a, x). q(0, 0) :- p(0).";
    assert_eq!(rows(&format!("{names} {least}")), 2);
}

#[test]
fn a_test_of_constants_that_fails_ends_its_scan() {
    assert_eq!(rows("p(0). q(x, x + 2) :- n(x), p(0). p(b + 1) :- p(a), q(a, b), a < 90000."), 100_000 + 30_001);
}

#[test]
fn a_range_that_no_atom_needs_waits_for_the_joins() {
    let rule = "p(z + y) :- n(x), z = range(0, x + 1), star(x, y), star(y, w), w = 3, x < w + 3 * y + 1, star(w, y).";
    assert_eq!(rows(rule), 4);
}

#[test]
fn bands_and_intervals_join_through_an_index() {
    assert_eq!(rows("q(x, y) :- n(x), n(y), x - y < 4, y - x < 4."), 299_998);
    assert_eq!(rows(".pragma \"souffle\" q(x, y) :- n(x), n(y), x - y < 4, y - x < 4."), 299_998);
    let spans = ".decl s(lo: number, hi: number) s(x, x + 4) :- n(x). s(0, 300000).";
    assert_eq!(rows(&format!("{spans} q(a, c) :- s(a, b), s(c, d), a < d, c < b.")), 299_998 + 2 * 99_998);
    let by_extremes = "q(a, c) :- s(a, b), s(c, d), max(a, c) < min(b, d).";
    assert_eq!(rows(&format!("{spans} {by_extremes}")), 299_998 + 2 * 99_998);
    assert_eq!(rows(&format!("{spans} p(3). p(hi) :- p(x), s(lo, hi), lo < x, x <= hi.")), 100_002);
}

#[test]
fn a_recursion_searches_its_own_intervals_and_records_through_an_index() {
    let start = "p(0). s(x, x + 2) :- n(x). s(x, 0) :- p(x), x < 0. p(hi + 1) :- p(x), s(lo, hi), lo <= x, x < hi.";
    assert_eq!(rows(&format!(".decl s(lo: number, hi: number) {start}")), 100_001);
    let steps = "p(0). s([x, x + 3]) :- n(x). s([x, 0]) :- p(x), x < 0. p(y) :- p(x), s([x, y]).";
    assert_eq!(rows(&format!(".type Step = [from: number, to: number] .decl s(step: Step) {steps}")), 100_001);
}

#[test]
fn computed_terms_join_through_an_index() {
    assert_eq!(rows("q(x, y) :- n(x), n(y), y - 1 = x + 2."), 99_999);
    assert_eq!(rows(".decl f(x: float) f(to_float(x)) :- n(x). p(to_number(x)) :- f(x), f(y), x = y + 3.0."), 99_999);
}

#[test]
fn an_unrelated_part_of_a_body_needs_one_witness() {
    assert_eq!(rows("p(x) :- n(x), star(a, b), star(c, d), a + d < b + c."), 100_000);
    assert_eq!(rows("p(x) :- q(x, _), n(y), n(z), y bxor z = -1."), 0);
}

#[test]
fn aggregates_move_across_joins() {
    let paths = 99_999u64 * 99_999 + 99_999;
    assert_eq!(rows(&format!("p(1) :- {paths} = count : {{ star(x, y), star(y, z) }}.")), 1);
    assert_eq!(rows("q(x, count()) :- star(x, y), star(y, z). p(x) :- q(x, 99999)."), 200_000);
    assert_eq!(rows("q(x, max(z)) :- star(x, y), star(y, z). p(x) :- q(x, 299997)."), 199_999);
}

#[test]
fn a_cycle_through_a_hub_is_not_quadratic() {
    assert_eq!(rows("q(x, y) :- star(x, y), star(y, z), star(z, x)."), 0);
    assert_eq!(rows("p(x) :- star(x, y), star(y, z), star(z, x)."), 0);
}

#[test]
fn a_long_body_does_not_visit_every_path() {
    let atoms: Vec<String> = (0..24).map(|at| format!("e(x{at}, x{})", at + 1)).collect();
    let edges = ".decl e(x: number, y: number) e(x, (x + k) % 50) :- x = range(0, 50), k = range(0, 4).";
    assert_eq!(rows(&format!("{edges} q(x0, x24) :- {}.", atoms.join(", "))), 2500);
}

#[test]
fn a_recursion_that_doubles_costs_what_a_linear_one_does() {
    assert_eq!(rows("q(x, x + 1) :- x = range(0, 6000). q(x, z) :- q(y, z), q(x, y)."), 6000 * 6001 / 2);
}

#[test]
fn a_rule_may_test_many_wide_sets() {
    let set = |at| format!(".decl s{at}(x: number) s{at}(x * 18000 + {}) :- x = range(0, 1000).", 3 * at);
    let (sets, tests): (String, String) = (0..12).map(|at| (set(at), format!(", !s{at}(x)"))).unzip();
    assert_eq!(rows(&format!("{sets} p(x) :- n(x){tests}.")), 100_000 - 12 * 17);
}

#[test]
fn hundreds_of_rules_share_one_recursion() {
    let rules: String = (1..=300).map(|step| format!("q(x, y + {step}) :- q(x, y), n(y), y < 9.\n")).collect();
    assert_eq!(rows(&format!("q(1, 0). {rules}")), 307);
}

#[test]
fn many_small_deltas_may_end_in_a_large_one() {
    let mut rules = String::from("p(0). p(x + 1) :- p(x), x < 300.");
    for flood in 0..8 {
        rules += &format!(
            ".decl m{flood}(x: number) m{flood}(y) :- p(x), x = 300, y = range(0, 140000).
            p(x) :- m{flood}(x), x < 0. q({flood}, x) :- m{flood}(x)."
        );
    }
    assert_eq!(rows(&rules), 301 + 8 * 140_000);
}

#[test]
fn a_recursion_may_have_very_many_rounds() {
    assert_eq!(rows("p(0). p(x + 3) :- p(x), x < 600000."), 200_001);
}

#[test]
fn wildcards_ask_only_whether_a_row_exists() {
    let sales = ".decl s(a: number, b: number, c: number) s(range(0, 2), range(0, 3), range(0, 500)).";
    let body = "s(x, 0, _), s(x, 1, _), s(x, 2, _), s(x, _, _), s(_, 1, _), s(_, 2, _), n(x)";
    assert_eq!(rows(&format!("{sales} p(x) :- {body}.")), 1);
}

#[test]
fn an_equivalence_is_not_stored_as_pairs() {
    let class = ".decl e(x: number, y: number) eqrel e(x * 7 % 200000, (x + 1) * 7 % 200000) :- x = range(0, 199999).";
    let rows = |rules: &str| rows(&format!("{class} {rules}"));
    assert_eq!(rows(".printsize e"), 200_000 * 200_000);
    assert_eq!(rows("p(1) :- 40000000000 = count : e(_, _)."), 1);
    assert_eq!(rows("p(x) :- e(5, x). q(x, 0) :- n(x), !e(x, 5)."), 200_000 + 33_333);
    assert_eq!(rows("q(x, c) :- n(x), c = count : e(x, _). p(x) :- q(x, 200000)."), 100_000 + 66_667);
    assert_eq!(rows("q(x, m) :- n(x), m = min y : e(x, y). p(x) :- e(x, x)."), 66_667 + 200_000);
    assert_eq!(rows("q(x, y) :- star(x, y), e(x, y)."), 2 * 66_666);
    assert_eq!(rows(".limitsize e(n=40000400001) e(x, x + 1) :- e(x, _). p(x) :- e(_, x)."), 200_001);
}

#[test]
fn a_choice_has_room_for_many_keys() {
    let offers = "c(x, x + range(0, 9, 3)) :- n(x). q(x, y) :- c(x, y), x = y.";
    assert_eq!(rows(&format!(".decl c(x: number, y: number) choice-domain x {offers}")), 100_000);
    assert_eq!(rows(&format!(".decl c(x: number, y: number) choice-domain x, y {offers}")), 100_000);
    let named = "c(to_string(x), to_string(y)) :- star(x, y). q(to_number(x), to_number(y)) :- c(x, y).";
    assert_eq!(rows(&format!(".decl c(x: symbol, y: symbol) choice-domain x, y {named}")), 2);
}

#[test]
fn a_choice_does_not_derive_the_candidates_that_cannot_win() {
    for (kind, name) in [("number", ""), ("symbol", "to_string")] {
        let rules = format!(
            ".decl e(x: {kind}, y: {kind}) eqrel e({name}(x), {name}(x % 2)) :- n(x).
            .decl c(x: {kind}, y: {kind}) choice-domain x c(x, y) :- e(x, y).
            p(x) :- n(x), c({name}(x), {name}(x % 2))."
        );
        assert_eq!(rows(&rules), 100_000);
    }
}

#[test]
fn tiny_rounds_of_a_choice_keep_sparse_ids() {
    let edges: String = (0..2500u64).map(|at| format!("e({}, {}). ", at << 40, (at + 1) << 40)).collect();
    let rules = format!(
        ".decl e, t(x: number, y: number) {edges} t(x, y) :- e(x, y). t(x, z) :- t(x, y), e(y, z). q(x, y) :- t(x, y).
        .decl c(x: number, n: number, y: number) choice-domain x
        c(0, 0, 0). c(y, n + 1, x) :- c(x, n, _), e(x, y).
        p(n) :- c(x, n, _), x = n bshl 40."
    );
    assert_eq!(rows(&rules), 2501 + 2500 * 2501 / 2);
}

#[test]
fn a_choice_with_two_keys_matches_in_order() {
    for (kind, name) in [("number", ""), ("symbol", "to_string")] {
        let rules = format!(
            ".decl c(x: {kind}, y: {kind}) choice-domain x, y
            c({name}(x), {name}(y)) :- x = range(100, 400), y = range(1000, 4000).
            p(x) :- x = range(100, 400), c({name}(x), {name}(x + 900))."
        );
        assert_eq!(rows(&rules), 300);
    }
}

#[test]
fn a_subsumption_finds_the_best_of_many_symbols() {
    for (test, best) in [("b < a", 0), ("b >= a", 99_999)] {
        let rules = format!(
            ".decl s(k: number, name: symbol) s(1, to_string(x)) :- n(x). s(k, a) <= s(k, b) :- {test}.
            q(k, to_number(name)) :- s(k, name). p(1) :- q(1, {best})."
        );
        assert_eq!(rows(&rules), 2);
    }
}

#[test]
fn a_pareto_front_has_room_for_many_groups() {
    let rules = ".decl f(k: number, a: number, b: number)
        f(k, a, 4 - a + range(0, 2)) :- n(k), k < 60000, a = range(0, 5).
        f(k, a - 1, b) :- f(k, a, b), a = 4.
        f(k, a, b) <= f(k, c, d) :- c <= a, d <= b.
        q(k, a * 10 + b) :- f(k, a, b).";
    assert_eq!(rows(rules), 20_000 * 4);
}

#[test]
fn records_spill_with_the_dictionary() {
    let rules = ".type Pair = [a: number, b: symbol] .type List = [head: Pair, tail: List]
        .decl l(x: List)
        l([[x, to_string(x % 1000)], nil]) :- n(x).
        l([[a + 1, b], [[a, b], t]]) :- l([[a, b], t]), a % 3 < 2.
        p(a) :- l([[a, b], _]), to_number(b) = (a - a % 3) % 1000.
        q(a, c) :- l([[a, _], [_, [[c, b], nil]]]), l([[c, b], nil]).";
    assert_eq!(rows(rules), 300_000 + 100_000);
}

#[test]
fn many_values_get_distinct_numbers() {
    assert_eq!(rows("q(x, autoinc()) :- star(x, _). p(k) :- q(_, k)."), 2 * 199_998);
    assert_eq!(rows(".decl s(x: symbol) s(to_string(range(0, 300000))). p(ord(x)) :- s(x)."), 300_000);
}

#[test]
fn a_reconciled_recursion_may_have_many_rounds() {
    let walk = "c(0, 0). c(x + 1, y + range(0, 2)) :- c(x, y), x < 5000. q(x, y) :- c(x, y), y = 0.";
    assert_eq!(rows(&format!(".decl c(x: number, y: number) choice-domain x {walk}")), 5001);
    assert_eq!(rows(&format!(".decl c(x: number, y: number) c(x, a) <= c(x, b) :- b + 0 < a. {walk}")), 5001);
    let chain = "c(0, 1). c(y, y + 1) :- c(0, y), y < 5000. p(y) :- c(7, y).";
    assert_eq!(rows(&format!(".decl c(x: number, y: number) eqrel {chain}")), 5001);
}

/// The size of `p` is a checksum of which record got which number, and of which won a choice.
#[test]
fn open_values_do_not_depend_on_the_budget() {
    let rules = ".type Named = [name: symbol, x: number]
        .decl r(v: Named) r([cat(\"a/long/path/\", to_string(x)), x]) :- x = range(0, 300000).
        .decl o(k: number, x: number)
        o(ord(v), x), o(ord(s), x) :- r(v), v = [s, x].
        o(autoinc(), x) :- r([_, x]).
        .decl c(k: number, v: Named) choice-domain k c(x % 1000, v) :- r(v), v = [_, x].
        o(k, x) :- c(k, [_, x]).
        p(range(-1, s % 100003)) :- s = sum k * x % 1000003 : o(k, x).";
    assert_eq!(rows(rules), rows_with(rules, &Options::new().memory(512 << 20).threads(3)));
}
