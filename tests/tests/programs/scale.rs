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
    let program = Program::parse("scale.dl", format!("{SHARED}{rules}")).expect(rules);
    let report = program.run(&Options::new().memory(MINIMUM_MEMORY).threads(2)).expect(rules);
    report.sizes().map(|(_, size)| size).sum()
}

#[test]
fn one_set_may_be_larger_than_a_marker() {
    assert_eq!(rows("p(range(0, 30000000))."), 30_000_000);
    assert_eq!(rows("p(1000000000000). p(range(0, 4000000)). p(-x) :- x = range(0, 4000000)."), 8_000_000);
    assert_eq!(rows("q(1, x * 6364136223846793005) :- x = range(0, 3000000)."), 3_000_000);
}

#[test]
fn a_set_on_disk_is_not_read_again_for_each_piece_that_joins_it() {
    let odd = "6364136223846793005";
    let rules = format!(
        ".decl seed(x: number) seed(x * {odd}) :- x = range(0, 1500000).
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
fn a_long_trickle_may_end_in_a_flood() {
    let mut rules = String::from("p(0). p(x + 1) :- p(x), x < 300.");
    for flood in 0..8 {
        rules += &format!(
            ".decl m{flood}(x: number) m{flood}(y) :- p(x), x = 300, y = range(0, 140000).
            p(x) :- m{flood}(x), x < 0. q({flood}, x) :- m{flood}(x)."
        );
    }
    assert_eq!(rows(&rules), 301 + 8 * 140_000);
}
