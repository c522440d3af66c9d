//! The values that columns hold. Only columns of one domain are joined, so that joins find rows.

use std::collections::BTreeSet;

use crate::random::Random;
use crate::value::{Kind, Value, WordSize};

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
/// What tells nodes apart when they are records.
const KEY: Sort = 7;
/// Records of a node and a number.
pub const PAIR: Sort = 8;
/// An ADT with no fields.
pub const COLOUR: Sort = 9;
/// Lists of nodes.
pub const LIST: Sort = 10;
/// A recursive ADT that holds nodes, pairs and colours.
pub const TREE: Sort = 11;

/// The tag of a branch, which is empty for a record, and the sorts of its fields.
type Shape = (&'static str, &'static [Sort]);

/// Symbols that are empty, prefixes of each other, not ASCII, or nearly numbers.
const ODD_SYMBOLS: [&str; 17] =
    ["", "a", "ab", "abc", "b", "B", "a b", "é", "日本", "q\"", "x\\y", "z\\", "0", "12", "-3", "7up", "2.5"];

/// Floats that compare oddly, or whose sum depends on the order unless it is exact.
const ODD_FLOATS: [f64; 12] =
    [0.0, -0.0, f64::NAN, f64::INFINITY, f64::NEG_INFINITY, 1e20, -1e20, 1e-20, 0.1, 0.2, 0.3, 1.0];

pub struct Domain {
    pub kind: Kind,
    pub values: Vec<Value>,
    /// None, unless its kind is that of records.
    pub shapes: Vec<Shape>,
}

/// The name of the type of a sort.
pub fn type_name(domains: &[Domain], sort: Sort) -> String {
    if domains[sort].shapes.is_empty() { domains[sort].kind.to_string() } else { format!("T{sort}") }
}

/// The `.type` of each sort that needs one.
pub fn declarations(domains: &[Domain]) -> String {
    let shape = |&(tag, fields): &Shape| {
        let field = |(index, &sort): (usize, &Sort)| format!("f{index}: {}", type_name(domains, sort));
        let fields = fields.iter().enumerate().map(field).collect::<Vec<_>>().join(", ");
        if tag.is_empty() { format!("[{fields}]") } else { format!("{tag} {{{fields}}}") }
    };
    let declare = |sort: Sort| {
        format!(".type T{sort} = {}\n", domains[sort].shapes.iter().map(shape).collect::<Vec<_>>().join(" | "))
    };
    (0..domains.len()).filter(|&sort| !domains[sort].shapes.is_empty()).map(declare).collect()
}

/// A record or a branch as a term.
pub fn compose(tag: &str, fields: impl Iterator<Item = String>) -> String {
    let fields = fields.collect::<Vec<_>>().join(", ");
    if tag.is_empty() { format!("[{fields}]") } else { format!("${tag}({fields})") }
}

/// The domain of each sort.
pub fn draw(random: &Random, size: WordSize) -> Vec<Domain> {
    let any_kind = || random.pick(&[Kind::Number, Kind::Number, Kind::Unsigned, Kind::Float, Kind::Symbol]);
    let nodes = random.within(random.pick(&[3..=8, 10..=40, 10..=40, 70..=150, 70..=150, 300..=700, 300..=1500]));
    let weight = random.pick(&[Kind::Number, Kind::Number, Kind::Unsigned, Kind::Float]);
    let weights = (0..8).map(|step| match weight {
        Kind::Float => Value::float(f64::from(step) * 0.7).cut(size),
        _ => Value::integer(weight, step.into()),
    });
    let domain = |random, kind, count| domain(random, kind, count, size);
    let mut domains = vec![
        domain(random, any_kind(), nodes),
        domain(random, any_kind(), random.within(random.pick(&[2..=5, 6..=30, 100..=300]))),
        Domain { kind: weight, values: weights.collect(), shapes: Vec::new() },
        Domain { kind: Kind::Number, values: (-3..=5).map(Value::Number).collect(), shapes: Vec::new() },
        domain(random, Kind::Unsigned, 6),
        domain(random, Kind::Float, 8),
        Domain {
            kind: Kind::Symbol,
            values: random.shuffled(ODD_SYMBOLS)[..9].iter().map(Value::symbol).collect(),
            shapes: Vec::new(),
        },
        domain(random, any_kind(), nodes),
    ];
    domains.resize_with(TREE + 1, || Domain { kind: Kind::Record, values: Vec::new(), shapes: Vec::new() });
    if random.chance(20) {
        let shapes: [&[Shape]; 2] = [&[("", &[KEY, NUMBER])], &[("Near", &[KEY]), ("Far", &[SYMBOL, KEY])]];
        fill(random, &mut domains, NODE, random.pick(&shapes), nodes);
    }
    fill(random, &mut domains, PAIR, &[("", &[NODE, NUMBER])], nodes);
    fill(random, &mut domains, COLOUR, &[("Red", &[]), ("Green", &[]), ("Blue", &[])], 9);
    fill(random, &mut domains, LIST, &[("", &[NODE, LIST])], 20);
    let branches: [Shape; 4] = [("Leaf", &[]), ("Tip", &[NODE]), ("Tagged", &[PAIR, COLOUR]), ("Fork", &[TREE, TREE])];
    fill(random, &mut domains, TREE, &branches, 30);
    domains
}

/// Makes a domain one of records. Its first value has the first shape, or is `nil`.
fn fill(random: &Random, domains: &mut [Domain], sort: Sort, shapes: &[Shape], count: usize) {
    let values = Vec::from_iter(shapes[0].0.is_empty().then_some(Value::Nil));
    domains[sort] = Domain { kind: Kind::Record, values, shapes: shapes.to_vec() };
    for index in 0..count {
        let (tag, fields) = shapes[index % shapes.len()];
        let value = Value::record(tag, fields.iter().map(|&field| random.pick(&domains[field].values)).collect());
        if value.size() < 20 && !domains[sort].values.contains(&value) {
            domains[sort].values.push(value);
        }
    }
}

/// The small domain of a kind.
pub fn sort_of(kind: Kind) -> Sort {
    match kind {
        Kind::Record => PAIR,
        Kind::Number => NUMBER,
        Kind::Unsigned => UNSIGNED,
        Kind::Float => FLOAT,
        Kind::Symbol => SYMBOL,
    }
}

fn domain(random: &Random, kind: Kind, size: usize, word_size: WordSize) -> Domain {
    let top = 1i128 << (word_size.bits() - 1);
    let mut values: BTreeSet<Value> = match kind {
        Kind::Float => {
            let step = random.pick(&[1.0, 0.25, 0.1, 1e9]);
            (0..size).map(|index| Value::float((index as f64 - 2.0) * step)).collect()
        }
        Kind::Symbol => {
            let prefix = random.pick(&["n", "", "a/rather/long/path/that/they/all/share/"]);
            (0..size).map(|index| Value::symbol(format!("{prefix}{index}"))).collect()
        }
        _ => integers(random, size, word_size).map(|value| Value::integer(kind, value)).collect(),
    };
    if random.chance(35) {
        values.extend((0..4).map(|_| match kind {
            Kind::Float => Value::float(random.pick(&ODD_FLOATS)),
            Kind::Symbol => Value::symbol(random.pick(&ODD_SYMBOLS)),
            _ => Value::integer(kind, random.pick(&[0, -1, -top, top - 1])),
        }));
    }
    let values: BTreeSet<Value> = values.into_iter().map(|value| value.cut(word_size)).collect();
    let values = if random.chance(50) { random.shuffled(values) } else { Vec::from_iter(values) };
    Domain { kind, values, shapes: Vec::new() }
}

/// Dense from some start, evenly spaced, in distant clusters, or anywhere.
fn integers(random: &Random, size: usize, word_size: WordSize) -> impl Iterator<Item = i128> {
    let (half, bits) = (size as i128 / 2, word_size.bits());
    let start = random.pick(&[0, 0, 1, -half, -half, 1000, (1 << (bits / 2)) - half, (1 << (bits - 1)) - half]);
    let (spread, gap) = (random.below(8), random.pick(&[3, 64, 1000, 70_000]));
    (0..size as i128).map(move |index| match spread {
        0..=4 => start + index,
        5 => start + index * gap,
        6 => start + index / 3 + ((index % 3) << (bits * 7 / 10)),
        _ => random.word().into(),
    })
}

/// A value as a term of a program, unless it is a symbol that is not UTF-8.
pub fn literal(value: &Value) -> Option<String> {
    Some(match value {
        Value::Nil => "nil".into(),
        Value::Record(record) => {
            compose(&record.0, record.1.iter().map(literal).collect::<Option<Vec<_>>>()?.into_iter())
        }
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
