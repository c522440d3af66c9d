//! Closures as functors.

use std::error::Error;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use draupnir::{ErrorKind, Inputs, Program, Results, Settings};

use crate::{fails, small, sorted};

fn eval(rules: &str, settings: Settings) -> Result<Results, draupnir::Error> {
    Program::parse_with("rules.dl", rules, &settings)?.eval(Inputs::new(), &small())
}

fn numbers(rules: &str, settings: Settings) -> Vec<i64> {
    sorted(&eval(rules, settings).unwrap().relations()[0])
}

const PARSED: &str = r#"
.functor parse(text: symbol): number
.decl word(text: symbol, is_number: number) word("12", 1). word("twelve", 0).
.decl n(x: number) .output n
"#;

fn parsing() -> Settings {
    Settings::new().try_functor("parse", |text: String| text.parse::<i64>())
}

#[test]
fn a_failure_counts_only_for_a_binding_that_passes_the_rest() {
    assert_eq!(numbers(&format!("{PARSED} n(x) :- word(w, k), x = @parse(w), k * k = 1."), parsing()), [12]);
    let outcome = eval(&format!("{PARSED} n(@parse(w)) :- word(w, _)."), parsing());
    let error =
        fails(outcome, ErrorKind::Evaluation, &["`@parse` failed: invalid digit", "w = \"twelve\"", "rules.dl:5"]);
    assert!(error.source().unwrap().is::<std::num::ParseIntError>());
}

#[test]
fn a_closure_that_fails_only_once_loses_no_row() {
    let has_failed = AtomicBool::new(false);
    let flaky = move |_: String| if has_failed.swap(true, Ordering::Relaxed) { Ok(1) } else { Err("not now") };
    let outcome = eval(&format!("{PARSED} n(@parse(w)) :- word(w, _)."), Settings::new().try_functor("parse", flaky));
    fails(outcome, ErrorKind::Evaluation, &["not now"]);
}

#[test]
fn a_panic_and_a_wrong_type_are_errors() {
    let rules = format!("{PARSED} n(@parse(w)) :- word(w, 0).");
    let run = |settings, part| fails(eval(&rules, settings), ErrorKind::Evaluation, &[part]);
    run(Settings::new().functor("parse", |text: String| -> i64 { panic!("no {text}") }), "panicked: no twelve");
    run(Settings::new().functor("parse", |text: String| text), "not of the declared type");
    run(Settings::new().functor("parse", |(a, b): (i64, i64)| a + b), "cannot take its arguments");
}

#[test]
fn closures_serve_aggregates_and_lattices() {
    let bits = || {
        let either = |(a, b): (i64, i64)| if b < 0 { Err("negative") } else { Ok(a | b) };
        Settings::new().try_functor("either", either).functor("both", |(a, b): (i64, i64)| a & b)
    };
    let types = "
        .type Bits <: number .functor either(a: Bits, b: Bits): Bits .functor both(a: Bits, b: Bits): Bits
        .lattice Bits<> { Bottom -> 0, Lub -> @either(_, _), Glb -> @both(_, _) }
        .decl n(x: Bits) .output n .decl b(x: Bits) b(1). b(4).";
    let (fold, lattice) = ("n(m) :- m = @@either x : 8, { b(x) }.", ".decl l(x: Bits<>) l(x) :- b(x). n(x) :- l(x).");
    assert_eq!([fold, lattice].map(|rules| numbers(&format!("{types} {rules}"), bits())), [[13], [5]]);
    let error = fails(eval(&format!("{types} b(-1). {fold}"), bits()), ErrorKind::Evaluation, &["`@either` failed"]);
    assert_eq!(error.source().unwrap().to_string(), "negative");
}

const MANY: &str = ".functor f(x: number): number .decl m, n(x: number) .output n m(range(0, 200000)).";

#[test]
fn a_closure_that_always_fails_is_not_called_for_every_row() {
    let calls = Arc::new(AtomicUsize::new(0));
    let counter = calls.clone();
    let failing = move |_: i64| Err::<i64, _>(format!("call {}", counter.fetch_add(1, Ordering::Relaxed)));
    let program = Program::parse_with(
        "rules.dl",
        format!("{MANY} n(@f(x)) :- m(x)."),
        &Settings::new().try_functor("f", failing),
    );
    fails(program.unwrap().eval(Inputs::new(), &small().threads(2)), ErrorKind::Evaluation, &["`@f` failed"]);
    assert!(calls.load(Ordering::Relaxed) < 20_000, "{calls:?}");
}

#[test]
fn failures_that_do_not_count_lose_no_row() {
    let halve = || Settings::new().try_functor("f", |x: i64| if x % 2 == 0 { Ok(x / 2) } else { Err("odd") });
    let body = "m(x), y = @f(x), y >= 0, even(x)";
    let even = ".decl even(x: number) even(range(0, 2000000, 2)).";
    assert!(numbers(&format!("{MANY} {even} n(y) :- {body}."), halve()).into_iter().eq(0..100_000));
    assert_eq!(numbers(&format!("{MANY} {even} n(c) :- c = count : {{ {body} }}."), halve()), [100_000]);
}

#[test]
fn a_misspelt_closure_is_pointed_out() {
    let (rules, misspelt) =
        (format!("{PARSED} n(@parse(w)) :- word(w, 1)."), Settings::new().functor("prase", |x: i64| x));
    fails(eval(&rules, misspelt.clone()), ErrorKind::Evaluation, &["a functor `prase` was given"]);
    fails(eval(&rules, misspelt.sandbox(true)), ErrorKind::Denied, &["a functor `prase` was given"]);
}
