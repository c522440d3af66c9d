//! Whole kinds of program that must not run.

use draupnir::Program;

#[test]
fn a_functor_grounds_none_of_its_operands() {
    let terms = ["-(-x)", "x + 0", "min(x, 9)", "max(1, x, x)", "to_number(x)", "range(0, x)", "as(x * 1, number)"];
    let places = ["n(TERM)", "n(y), y = TERM", "r([TERM])", "n(_), !n(TERM)", "0 < count : n(TERM)"];
    for (term, place) in terms.into_iter().flat_map(|term| places.map(|place| (term, place))) {
        let parse = |rest: &str| {
            let declarations = ".type R = [a: number] .decl r(a: R) .decl n, p(a: number) .output p";
            Program::parse("refused.dl", format!("{declarations} p(1) :- {}{rest}.", place.replace("TERM", term)))
        };
        assert!(parse(", n(x)").is_ok(), "{term} in {place}");
        let error = parse("").err().unwrap_or_else(|| panic!("{term} in {place} is accepted"));
        assert!(error.diagnostics().iter().any(|it| it.message().contains("`x` is not grounded")), "{error}");
    }
}
