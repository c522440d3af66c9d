//! Closures as functors.

use std::error::Error;
use std::sync::atomic::{AtomicBool, Ordering};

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
