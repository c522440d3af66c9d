//! Programs at and past each limit, and programs so long that a quadratic or recursive pass would not finish.

use draupnir_datalog::limits;

use crate::{accepted, compile_text, listing, refused};

const DECLARATIONS: &str = ".decl p(x: number) .decl e(x: number, y: number)\n";

/// The length of a chain that overflows the stack if a pass recurses along it.
const LONG: usize = 100_000;

fn program(clauses: &str) -> String {
    format!("{DECLARATIONS}{clauses}")
}

fn repeat(count: usize, separator: &str, part: impl Fn(usize) -> String) -> String {
    (0..count).map(part).collect::<Vec<_>>().join(separator)
}

#[track_caller]
fn assert_refused(clauses: &str, reason: &str) {
    let errors = refused(program(clauses));
    assert!(errors.len() == 1 && errors[0].contains(reason), "{errors:?}");
}

fn nested_forms(depth: usize) -> Vec<String> {
    let wrap = |open: &str, inside: &str, close: &str| format!("{}{inside}{}", open.repeat(depth), close.repeat(depth));
    vec![
        format!("p({}).", wrap("(", "1", ")")),
        format!("p({}).", wrap("min(0, ", "1", ")")),
        format!("p({}).", wrap("as(", "1", ", number)")),
        format!("p({}).", wrap("bnot ", "1", "")),
        format!("p({}).", wrap("1 ^ ", "1", "")),
        format!("p(1) :- {}.", wrap("!", "e(1, 1)", "")),
        format!("p(1) :- {}.", wrap("(e(1, 1), ", "true", ")")),
    ]
}

fn nested_counts(depth: usize) -> String {
    format!("p({}1{}).", "count : e(_, ".repeat(depth), ")".repeat(depth))
}

#[test]
fn nesting_is_limited() {
    for depth in [limits::NESTING + 1, LONG] {
        nested_forms(depth).iter().for_each(|clause| assert_refused(clause, "levels deep"));
    }
    assert_refused(&nested_counts(limits::AGGREGATE_NESTING + 1), "aggregates are nested");
}

#[test]
fn a_chain_of_operators_is_limited() {
    let chain = |operators: usize| format!("p(1{}).", " + 1".repeat(operators));
    assert_refused(&chain(limits::TERM_HEIGHT + 1), "operators deep");
    assert_refused(&chain(LONG), "operators deep");
    let half = " + 1".repeat(limits::TERM_HEIGHT / 2 + 1);
    assert_refused(&format!("p(count : e(1{half}, _){half})."), "operators deep");
}

#[test]
fn the_deepest_programs_fit_half_the_stack_of_a_thread() {
    let mut clauses = nested_forms(limits::NESTING - 1);
    clauses.push(format!("p(1{}).", " + 1".repeat(limits::TERM_HEIGHT)));
    clauses.push(nested_counts(limits::AGGREGATE_NESTING));
    let check = move || listing::program(&accepted(program(&clauses.join("\n")))).lines().count();
    let lines = std::thread::Builder::new().stack_size(1 << 20).spawn(check).unwrap().join().unwrap();
    assert_eq!(lines, 10);
}

#[test]
fn a_body_is_limited() {
    let body = |atoms: usize| format!("p(x0) :- {}.", repeat(atoms, ", ", |i| format!("e(x{i}, x{})", i + 1)));
    assert_eq!(accepted(program(&body(limits::BODY_LITERALS))).rules[0].body.len(), limits::BODY_LITERALS);
    assert_refused(&body(limits::BODY_LITERALS + 1), "literals");
    assert_refused(&body(LONG), "literals");
}

#[test]
fn very_many_aggregates_in_one_term_are_refused_quickly() {
    let aggregates = repeat(LONG, ", ", |i| format!("x{i}, count : {{ e(x{i}, count : p(_)) }}"));
    assert_refused(&format!("p(max({aggregates})) :- true."), "literals");
}

#[test]
fn the_copies_that_witnesses_need_are_limited() {
    let depth = limits::AGGREGATE_NESTING;
    let open = repeat(depth, "", |i| format!("min x{i} : {{ e(x{i}, _), x{i} = "));
    assert_refused(&format!("p(w) :- _ = {open} 1, e(w, _) {}.", "}".repeat(depth)), "literals");
}

#[test]
fn disjunctions_are_limited() {
    let rule = |choices: usize| format!("p(1) :- {}.\n", repeat(choices, ", ", |i| format!("(e({i}, 0); e({i}, 1))")));
    assert_eq!(accepted(program(&rule(12))).rules.len(), limits::ALTERNATIVES);
    assert_refused(&rule(13), "stands for more");
    assert_refused(&rule(200), "stands for more");
    let long_literal = format!("p(1) :- 0 < strlen(\"{}\"),", "a".repeat(limits::EXPANSION / limits::ALTERNATIVES));
    assert_refused(&rule(12).replace("p(1) :-", &long_literal).repeat(3), "grows by more");
}

#[test]
fn unions_that_include_each_other_are_limited() {
    let types = repeat(6_000, "\n", |i| format!(".type S{i} <: number .type U{} = U{i} | S{i}", i + 1));
    assert_refused(&format!(".type U0 <: number {types}"), "grows by more");
}

#[test]
fn records_and_components_nest_to_a_limit() {
    assert_refused(&format!("p({}).", "[".repeat(LONG)), "levels deep");
    assert!(refused(".comp C {".repeat(LONG))[0].contains("levels deep"));
    let chain = |length| {
        repeat(length, "\n", |i| format!(".comp C{i} {{ .init x = C{} }}", i + 1))
            + &format!(".comp C{length} {{ .decl r() }} .init x = C0")
    };
    assert_eq!(
        accepted(chain(limits::COMPONENT_DEPTH)).relations[0].name,
        "x.".repeat(limits::COMPONENT_DEPTH + 1) + "r"
    );
    assert_refused(&chain(limits::COMPONENT_DEPTH + 1), "levels deep");
}

#[test]
fn components_that_double_are_limited() {
    let levels = |level: &dyn Fn(usize) -> String| repeat(60, "\n", level) + ".comp C60 {} .init x = C0";
    assert_refused(&levels(&|i| format!(".comp C{i} {{ .init a = C{0} .init b = C{0} }}", i + 1)), "grows by more");
    assert!(refused(levels(&|i| format!(".comp C{i} : C{0}, C{0} {{}}", i + 1)))[0].contains("grows by more"));
}

#[test]
fn macros_that_double_or_nest_are_limited() {
    let doubling =
        |body: &str| repeat(60, "", |i| format!("#define M{i}(x) {}\n", body.replace('@', &format!("M{}", i + 1))));
    for body in ["@(x) @(x)", "@(x x)", "@(x ## x)", "@(#x #x)"] {
        assert_refused(&format!("{}#define M60(x)\nM0(a)", doubling(body)), "macros expand to more");
    }
    assert!(refused(format!("#define F(x) x\n{}1{}", "F(".repeat(LONG), ")".repeat(LONG)))[0].contains("macros"));
    assert_refused(
        &format!("#define F(x) x\np({}1{}).", "F(".repeat(limits::NESTING + 1), ")".repeat(limits::NESTING + 1)),
        "levels deep",
    );
    assert_refused(&format!("#if {}1\n#endif", "(".repeat(LONG)), "levels deep");
    let chain = repeat(LONG, "", |i| format!("#define M{i} M{}\n", i + 1));
    assert_eq!(accepted(program(&format!("{chain}#define M{LONG} 7\np(M0)."))).relations[0].facts.len(), 1);
}

#[test]
fn includes_that_double_or_never_end_are_limited() {
    for include in ["#include", ".include"] {
        let message =
            |files: &[(&str, &str)]| crate::compile_files(files, &Default::default()).1.diagnostics[0].message.clone();
        assert!(message(&[("a", &format!("{include} \"a\""))]).contains("nested more than"));
        let files: Vec<_> =
            (0..60).map(|i| (format!("f{i}"), format!("{include} \"f{}\"\n", i + 1).repeat(2))).collect();
        let files: Vec<_> = files.iter().map(|(name, text)| (&**name, &**text)).chain([("f60", "")]).collect();
        assert!(message(&files).contains("MiB again"));
    }
}

#[test]
fn inlining_that_multiplies_stores_what_it_can_and_is_else_limited() {
    let levels = |last: &str| {
        let level = |i| {
            format!(".decl r{i}(x: number) inline r{i}(x) :- r{0}(x), r{0}(x + 1). r{i}(x) :- r{0}(x), x > {i}.", i + 1)
        };
        format!("{} .decl r40(x: number) inline r40(x) :- {last}. p(x) :- e(x, _), r0(x).", repeat(40, "\n", level))
    };
    assert!(accepted(program(&levels("e(x, x)"))).rules.len() < 10_000);
    assert!(!refused(program(&levels("x != 3"))).is_empty());
}

#[test]
fn a_parameter_is_limited() {
    assert_refused(&format!(".input p(filename=\"{}\")", "a".repeat(limits::PARAMETER_BYTES + 1)), "longer than");
}

#[test]
fn errors_are_reported_to_a_limit() {
    for fault in ["p(,).", "q(1).", "p(x)."] {
        let (sources, compiled) = compile_text("a.dl", program(&fault.repeat(LONG)));
        let last = compiled.diagnostics.last().unwrap().render(&sources, false);
        assert_eq!(compiled.diagnostics.len(), limits::DIAGNOSTICS + 1);
        assert!(last.contains("the rest are not shown") && last.len() < 500, "{last}");
    }
}

#[test]
fn a_long_chain_of_relations_is_stratified() {
    let chain = repeat(LONG, "\n", |i| format!(".decl r{i}() r{i}() :- r{}().", i + 1));
    let program = accepted(format!("{chain} .decl r{LONG}()"));
    assert!(program.strata.iter().map(|stratum| stratum.relations[0]).eq((0..=LONG).rev()));

    let (_, cyclic) = compile_text("a.dl", format!("{chain} .decl r{LONG}() r{LONG}() :- !r0()."));
    let hint = cyclic.diagnostics[0].hint.as_ref().unwrap();
    assert!(hint.contains("r100000 -> r0 -> r1 -> r2 -> r3 -> r4 -> (99990 more) -> r99995"), "{hint}");
    assert_eq!(cyclic.diagnostics[0].labels.len(), 10);
}

#[test]
fn many_cross_products_and_near_names_are_warned_of_in_part() {
    let rules = repeat(LONG / 10, "\n", |i| {
        format!(".decl empty{i}(x: number) .decl p{i}(x: number, y: number) p{i}(x, y) :- e(x, pth), e(path, y).")
    });
    let (_, compiled) = compile_text("a.dl", format!(".decl e(x: number, y: number) .input e {rules}"));
    assert_eq!(compiled.diagnostics.len(), draupnir_datalog::limits::DIAGNOSTICS + 1);
}

#[test]
fn a_long_chain_of_subtypes_is_checked() {
    let types = repeat(LONG, "\n", |i| format!(".type T{i} <: T{}", i + 1));
    let declarations = format!("{types} .type T{LONG} = symbol .decl low(x: T0) .decl high(x: T{})", LONG - 1);
    assert_eq!(accepted(format!("{declarations} high(x) :- low(x).")).rules.len(), 1);
    assert_eq!(refused(format!("{declarations} low(x) :- high(x).")).len(), 1);
}

#[test]
fn a_relation_may_be_very_wide() {
    let variables = repeat(LONG, ", ", |i| format!("x{i}"));
    let declaration = format!(".decl w({})", repeat(LONG, ", ", |i| format!("x{i}: number")));
    assert_eq!(accepted(format!("{declaration} w({variables}) :- w({variables}).")).rules[0].variables.len(), LONG);
    assert_eq!(refused(format!("{declaration} w({variables}) :- true.")).len(), limits::DIAGNOSTICS);
}

#[test]
fn facts_of_literals_become_rows() {
    let program = accepted(program(&repeat(LONG, "", |i| format!("e({i}, -{i})."))));
    assert_eq!((program.relations[1].facts.len(), program.rules.len()), (LONG, 0));
}
