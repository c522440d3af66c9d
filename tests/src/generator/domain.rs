//! The values that columns hold. Only columns of one domain are joined, so that joins find rows.

use std::collections::BTreeSet;

use crate::random::Random;
use crate::value::{Kind, Value};

/// An index into the domains of a program.
pub type Sort = usize;

/// The vertices of the graphs, of any kind. There may be hundreds.
pub const NODE: Sort = 0;
/// A second domain of any kind.
pub const OTHER: Sort = 1;
/// A few small numbers, none negative, of any numeric kind.
pub const WEIGHT: Sort = 2;
/// A few `number`s around zero.
pub const NUMBER: Sort = 3;
/// A few `unsigned`s.
pub const UNSIGNED: Sort = 4;
/// A few `float`s.
pub const FLOAT: Sort = 5;
/// A few `symbol`s, some of which spell numbers.
pub const SYMBOL: Sort = 6;

/// Symbols that are empty, prefixes of each other, not ASCII, or nearly numbers.
const ODD_SYMBOLS: [&str; 16] =
    ["", "a", "ab", "abc", "b", "B", "a b", "é", "日本", "q\"", "x\\y", "0", "12", "-3", "7up", "2.5"];

/// Floats that compare oddly, or whose sum depends on the order unless it is exact.
const ODD_FLOATS: [f64; 12] =
    [0.0, -0.0, f64::NAN, f64::INFINITY, f64::NEG_INFINITY, 1e20, -1e20, 1e-20, 0.1, 0.2, 0.3, 1.0];

pub struct Domain {
    pub kind: Kind,
    pub values: Vec<Value>,
}

/// The domain of each sort.
pub fn draw(random: &Random) -> Vec<Domain> {
    let any_kind = || random.pick(&[Kind::Number, Kind::Number, Kind::Unsigned, Kind::Float, Kind::Symbol]);
    let nodes = random.within(random.pick(&[3..=8, 10..=40, 10..=40, 70..=150, 70..=150, 300..=700, 300..=1500]));
    let weight = random.pick(&[Kind::Number, Kind::Number, Kind::Unsigned, Kind::Float]);
    let weights = (0..8).map(|step| match weight {
        Kind::Float => Value::float(f64::from(step) * 0.7),
        _ => Value::integer(weight, step.into()),
    });
    vec![
        domain(random, any_kind(), nodes),
        domain(random, any_kind(), random.within(random.pick(&[2..=5, 6..=30, 100..=300]))),
        Domain { kind: weight, values: weights.collect() },
        Domain { kind: Kind::Number, values: (-3..=5).map(Value::Number).collect() },
        domain(random, Kind::Unsigned, 6),
        domain(random, Kind::Float, 8),
        Domain { kind: Kind::Symbol, values: random.shuffled(ODD_SYMBOLS)[..9].iter().map(Value::symbol).collect() },
    ]
}

/// The small domain of a kind.
pub fn sort_of(kind: Kind) -> Sort {
    match kind {
        Kind::Record => unreachable!("no test has records yet"),
        Kind::Number => NUMBER,
        Kind::Unsigned => UNSIGNED,
        Kind::Float => FLOAT,
        Kind::Symbol => SYMBOL,
    }
}

fn domain(random: &Random, kind: Kind, size: usize) -> Domain {
    let mut values: BTreeSet<Value> = match kind {
        Kind::Record => unreachable!("no test has records yet"),
        Kind::Number | Kind::Unsigned => integers(random, size).map(|value| Value::integer(kind, value)).collect(),
        Kind::Float => {
            let step = random.pick(&[1.0, 0.25, 0.1, 1e9]);
            (0..size).map(|index| Value::float((index as f64 - 2.0) * step)).collect()
        }
        Kind::Symbol => {
            let prefix = random.pick(&["n", "", "a/rather/long/path/that/they/all/share/"]);
            (0..size).map(|index| Value::symbol(format!("{prefix}{index}"))).collect()
        }
    };
    if random.chance(35) {
        values.extend((0..4).map(|_| match kind {
            Kind::Float => Value::float(random.pick(&ODD_FLOATS)),
            Kind::Symbol => Value::symbol(random.pick(&ODD_SYMBOLS)),
            _ => Value::integer(kind, random.pick(&[0, -1, i64::MIN, i64::MAX]).into()),
        }));
    }
    Domain { kind, values: if random.chance(50) { random.shuffled(values) } else { Vec::from_iter(values) } }
}

/// Dense from some start, evenly spaced, in distant clusters, or anywhere.
fn integers(random: &Random, size: usize) -> impl Iterator<Item = i128> {
    let half = size as i128 / 2;
    let start = random.pick(&[0, 0, 1, -half, -half, 1000, (1 << 32) - half, (1 << 63) - half]);
    let (spread, gap) = (random.below(8), random.pick(&[3, 64, 1000, 70_000]));
    (0..size as i128).map(move |index| match spread {
        0..=4 => start + index,
        5 => start + index * gap,
        6 => start + index / 3 + ((index % 3) << 45),
        _ => random.word().into(),
    })
}

/// A value as a term of a program, unless it is a symbol that is not UTF-8.
pub fn literal(value: &Value) -> Option<String> {
    Some(match value {
        Value::Number(number) => number.to_string(),
        Value::Unsigned(number) => format!("{number}u"),
        Value::Float(real) => match real.get() {
            real if real.is_nan() => "(0.0 / 0.0)".into(),
            real if real.is_infinite() => format!("({:.1} / 0.0)", real.signum()),
            real if real.fract() == 0.0 => format!("{real}.0"),
            real => real.to_string(),
        },
        Value::Symbol(bytes) => {
            format!("\"{}\"", str::from_utf8(bytes).ok()?.replace('\\', "\\\\").replace('"', "\\\""))
        }
    })
}
