//! Terms and tests, from their trees to their values.

use draupnir_cursors::word::{from_number, scramble, to_number};
use draupnir_ir::Functor::*;
use draupnir_ir::Kind::{Float, Number, Symbol, Unsigned};
use draupnir_ir::report::Warnings;
use draupnir_ir::{Call, Comparison, Constant, Expr, Functor, Kind, Span};
use draupnir_storage::Strings;

use super::*;
use crate::dictionary::Dictionary;
use crate::fixtures::{context, symbols};
use crate::scalar::{encode, show};

/// A term and its kind.
type Typed = (Expr, Kind);

fn n(value: i64) -> Typed {
    (Expr::Constant(Constant::Number(value)), Number)
}

fn u(value: u64) -> Typed {
    (Expr::Constant(Constant::Unsigned(value)), Unsigned)
}

fn f(value: f64) -> Typed {
    (Expr::Constant(Constant::Float(value.to_bits())), Float)
}

fn s(text: &str) -> Typed {
    (Expr::Constant(Constant::Symbol(text.as_bytes().into())), Symbol)
}

fn column(index: usize, kind: Kind) -> Typed {
    (Expr::Variable(index), kind)
}

fn typed<const N: usize>(functor: Functor, result: Kind, arguments: [Typed; N]) -> Typed {
    let operand = arguments[0].1;
    let arguments = arguments.map(|(expr, _)| expr).into();
    (Expr::Call(Box::new(Call::new(functor, [operand, result], arguments, Span::default()))), result)
}

fn call<const N: usize>(functor: Functor, arguments: [Typed; N]) -> Typed {
    typed(functor, arguments[0].1, arguments)
}

fn to(result: Kind, argument: Typed) -> Typed {
    typed(Convert, result, [argument])
}

fn compile((expr, _): &Typed, symbols: &Dictionary) -> Term {
    Term::compile(expr, &|variable| variable, context(symbols, &Warnings::default())).unwrap()
}

/// Checks what closed terms show: a value or a failure, with a `!` for each warning.
fn check<const N: usize>(cases: [(Typed, &str); N]) {
    let symbols = symbols();
    let warnings = Warnings::default();
    let mut evaluator = Evaluator::new(context(&symbols, &warnings));
    for (typed, expected) in cases {
        let term = compile(&typed, &symbols);
        let mut out = Vec::new();
        let mut failed = vec![9];
        evaluator.eval(&term, &[], 1, &mut out, &mut failed).unwrap();
        let failure = evaluator.failure(&term, &[], 0).unwrap();
        assert_eq!(failed.len(), failure.iter().len());
        let shown = failure.map_or(show(out[0], typed.1, &symbols).unwrap(), |failure| failure.refusal.message);
        assert_eq!(shown + &"!".repeat(warnings.take().len()), expected, "{:?}", typed.0);
    }
}

const MIN: &str = "-9223372036854775808";

#[test]
fn integers() {
    check([
        (call(Add, [n(i64::MAX), n(1)]), MIN),
        (call(Subtract, [u(0), u(1)]), "18446744073709551615"),
        (call(Multiply, [n(-3), call(Negate, [n(4)])]), "12"),
        (call(Divide, [n(-7), n(2)]), "-3"),
        (call(Remainder, [n(-7), n(2)]), "-1"),
        (call(Remainder, [n(i64::MIN), n(-1)]), "0"),
        (call(Power, [n(2), n(-1)]), "0"),
        (call(Power, [n(2), n(63)]), MIN),
        (call(Power, [u(2), u(63)]), "9223372036854775808"),
        (call(BitAnd, [n(-2), call(BitNot, [n(4)])]), "-6"),
        (call(BitXor, [n(-1), call(BitOr, [n(1), n(2)])]), "-4"),
        (call(ShiftLeft, [n(1), n(-63)]), "2"),
        (call(ShiftRight, [n(-8), n(1)]), "-4"),
        (call(ShiftRight, [u(1 << 63), u(63)]), "1"),
        (call(ShiftRightUnsigned, [n(-1), n(62)]), "3"),
        (call(LogicalXor, [n(5), call(LogicalNot, [n(7)])]), "1"),
        (call(Min, [n(3), n(2), n(-1), n(0)]), "-1"),
    ]);
}

#[test]
fn floats_and_conversions() {
    check([
        (call(Divide, [f(-1.0), f(0.0)]), "-inf"),
        (call(Negate, [f(0.0)]), "-0"),
        (call(Max, [f(-1.0), call(Power, [f(4.0), f(0.5)])]), "2"),
        (to(Number, f(-3.9)), "-3"),
        (to(Number, f(f64::NAN)), MIN),
        (to(Number, u(u64::MAX)), "-1"),
        (to(Float, n(-2)), "-2"),
        (to(Unsigned, f(1e19)), "10000000000000000000"),
        (typed(Reinterpret, Number, [f(-0.0)]), MIN),
        (typed(Reinterpret, Float, [n(1 << 62)]), "2"),
        (to(Symbol, f(2.0)), "\"2.000000\""),
        (to(Number, to(Symbol, s(" 12ab"))), "12"),
        (to(Float, s("1e2x")), "100"),
    ]);
}

#[test]
fn strings() {
    check([
        (call(Cat, [s("a"), to(Symbol, n(-1)), s("")]), "\"a-1\""),
        (typed(Strlen, Number, [s("é")]), "2"),
        (call(Max, [s("z"), s("é"), s("a")]), "\"é\""),
        (call(Substr, [s("hello"), n(1), n(3)]), "\"ell\""),
        (call(Substr, [s("hello"), n(3), n(-1)]), "\"lo\""),
        (call(Substr, [s("hello"), n(5), n(1)]), "\"\""),
        (call(Substr, [s("hello"), n(6), n(1)]), "\"\"!"),
        (call(Substr, [s("hello"), n(-1), n(1)]), "\"\"!"),
    ]);
}

#[test]
fn failures_count_unless_they_are_skipped() {
    let fails = |dividend| call(Divide, [n(dividend), n(0)]);
    check([
        (call(Add, [fails(1), fails(2)]), "division by zero in 1 / 0"),
        (call(Remainder, [u(1), u(0)]), "division by zero in 1 % 0"),
        (call(Divide, [n(i64::MIN), n(-1)]), "overflow in -9223372036854775808 / -1"),
        (to(Unsigned, s("-1")), "cannot convert \"-1\", which is not an unsigned number"),
        (call(Substr, [s(""), to(Number, s("x")), n(1)]), "cannot convert \"x\", which is not a number"),
        (call(LogicalAnd, [n(0), fails(1)]), "0"),
        (call(LogicalOr, [n(2), fails(1)]), "1"),
        (call(LogicalOr, [n(0), fails(1)]), "division by zero in 1 / 0"),
        (call(LogicalAnd, [fails(1), fails(2)]), "division by zero in 1 / 0"),
        (call(Add, [call(LogicalAnd, [n(0), fails(1)]), fails(2)]), "division by zero in 2 / 0"),
    ]);
}

#[test]
fn comparisons() {
    use Comparison::*;
    let cases = [
        (Less, n(-1), n(0), true),
        (Less, u(u64::MAX), u(0), false),
        (Same, f(0.0), f(-0.0), false),
        (Equal, f(0.0), f(-0.0), true),
        (NotEqual, f(f64::NAN), f(f64::NAN), true),
        (LessOrEqual, f(1.0), f(f64::NAN), false),
        (Less, s("z"), s("é"), true),
        (NotEqual, s("a"), s("a"), false),
        (Same, s("ab"), call(Cat, [s("a"), s("b")]), true),
        (Contains, s(""), s(""), true),
        (NotContains, s("abc"), s("b"), true),
        (Matches, call(Cat, [s("a"), s("+")]), s("aa"), true),
        (NotMatches, s("a"), s("aa"), true),
        (Matches, s("("), s("("), false),
        (NotMatches, s("("), s("("), false),
        (NotMatches, call(Cat, [s("["), s("a")]), s("a"), false),
    ];
    let symbols = symbols();
    let warnings = Warnings::default();
    for (comparison, (left, kind), (right, _), holds) in cases {
        let test = Test::compile(
            comparison,
            kind,
            &left,
            &right,
            &|variable| variable,
            context(&symbols, &Warnings::default()),
        )
        .unwrap();
        let mut keep = vec![9];
        Evaluator::new(context(&symbols, &warnings)).select(&test, &[], 1, &mut keep, &mut Vec::new()).unwrap();
        assert_eq!(keep == [0], holds, "{comparison:?} {left:?} {right:?}");
    }
    assert_eq!(warnings.take().len(), 1);
}

#[test]
fn a_selection_spans_chunks_and_leaves_out_failed_rows() {
    let symbols = symbols();
    let warnings = Warnings::default();
    let columns = [Vec::new(), (0..6000).map(|row| from_number(row % 7 - 3)).collect()];
    let quotient = call(Divide, [n(6), column(1, Number)]).0;
    let test = Test::compile(
        Comparison::Less,
        Number,
        &quotient,
        &n(3).0,
        &|variable| variable,
        context(&symbols, &Warnings::default()),
    )
    .unwrap();
    let mut keep = Vec::new();
    let mut failed = Vec::new();
    Evaluator::new(context(&symbols, &warnings)).select(&test, &columns, 5000, &mut keep, &mut failed).unwrap();
    let quotient = |row: &u32| 6i64.checked_div(to_number(columns[1][*row as usize]));
    assert!((0..5000).filter(|row| quotient(row).is_some_and(|quotient| quotient < 3)).eq(keep));
    assert!((0..5000).filter(|row| quotient(row).is_none()).eq(failed));
}

#[test]
fn long_strings_take_many_chunks() {
    let symbols = symbols();
    let warnings = Warnings::default();
    let text = |row: usize| format!("{row}{}", "x".repeat(if row == 77 { 200_000 } else { row % 900 }));
    let mut columns = [Vec::new(), (0..2000).map(|row| row % 5).collect::<Vec<_>>()];
    columns[0].extend((0..2000).map(|row| encode(&Constant::Symbol(text(row).as_bytes().into()), &symbols).unwrap()));
    let quotient = to(Symbol, call(Divide, [u(12), column(1, Unsigned)]));
    let term = compile(&call(Cat, [quotient, column(0, Symbol), column(0, Symbol)]), &symbols);
    let mut out = vec![0; 2001];
    let mut failed = Vec::new();
    let mut strings = Strings::default();
    Evaluator::new(context(&symbols, &warnings)).eval(&term, &columns, 2000, &mut out, &mut failed).unwrap();
    assert_eq!(out.len(), 2001);
    assert!((0..2000).step_by(5).eq(failed));
    symbols.resolve(&out[..2000], &mut strings).unwrap();
    for row in (0..2000).filter(|row| row % 5 != 0) {
        assert_eq!(strings.get(row), format!("{}{}", 12 / (row % 5), text(row).repeat(2)).as_bytes());
    }
}

#[test]
fn an_extreme_keeps_its_first_argument_unless_a_later_one_compares_better() {
    check([
        (call(Max, [f(f64::NAN), f(1.0)]), "nan"),
        (call(Max, [f(1.0), f(f64::NAN)]), "1"),
        (call(Min, [f(f64::NAN), f(1.0)]), "nan"),
        (call(Min, [f(2.0), f(f64::NAN), f(1.0)]), "1"),
        (call(Min, [f(0.0), f(-0.0)]), "0"),
    ]);
}

#[test]
fn a_checked_match_fails_for_the_rows_whose_pattern_is_invalid() {
    let symbols = symbols();
    let warnings = Warnings::default();
    let id = |text: &str| encode(&Constant::Symbol(text.as_bytes().into()), &symbols).unwrap();
    let columns = [Vec::from(["a+", "(", "b", "(", "a."].map(id))];
    let pattern = call(Pattern, [column(0, Symbol)]).0;
    for (comparison, passing) in [(Comparison::Matches, &[0, 4][..]), (Comparison::NotMatches, &[2])] {
        let context = context(&symbols, &warnings);
        let test = Test::compile(comparison, Symbol, &pattern, &s("aa").0, &|variable| variable, context).unwrap();
        let mut keep = Vec::new();
        let mut failed = Vec::new();
        Evaluator::new(context).select(&test, &columns, 5, &mut keep, &mut failed).unwrap();
        assert_eq!(keep, passing);
        assert_eq!(failed, [1, 3]);
    }
    assert!(warnings.take().is_empty());
}

#[test]
fn strings_that_come_again_in_later_rows_and_terms_are_the_right_ones() {
    let symbols = symbols();
    let warnings = Warnings::default();
    let mut evaluator = Evaluator::new(context(&symbols, &warnings));
    let text = |key: u64| format!("{key}{}", "-".repeat(if key % 97 == 1 { 20_000 } else { key as usize % 300 }));
    let [one, other] = [0, 1].map(|at| column(at, Symbol));
    let joined = compile(&call(Cat, [one.clone(), s("+"), other.clone()]), &symbols);
    let length = compile(&typed(Strlen, Number, [call(Cat, [call(Cat, [other, s("?")]), one])]), &symbols);
    for (seed, rows) in [1, 3, 1000, 40, 1000, 1000, 0, 700].into_iter().enumerate() {
        let key = |row: u64, distinct: u64| (scramble(seed as u64 * 9999 + row + distinct) >> 32) % distinct;
        let texts = [30, 3000].map(|distinct| Vec::from_iter((0..rows as u64).map(|row| text(key(row, distinct)))));
        let columns = texts.each_ref().map(|texts| {
            let mut ids = Vec::new();
            symbols.intern(&Vec::from_iter(texts.iter().map(String::as_bytes)), &mut ids).unwrap();
            ids
        });
        let (mut lengths, mut ids, mut strings) = (Vec::new(), Vec::new(), Strings::new());
        evaluator.eval(&length, &columns, rows, &mut lengths, &mut Vec::new()).unwrap();
        evaluator.eval(&joined, &columns, rows, &mut ids, &mut Vec::new()).unwrap();
        symbols.resolve(&ids, &mut strings).unwrap();
        for row in 0..rows {
            let expected = format!("{}+{}", texts[0][row], texts[1][row]);
            assert!(strings.get(row) == expected.as_bytes() && to_number(lengths[row]) == expected.len() as i64);
        }
    }
}
