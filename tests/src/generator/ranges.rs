//! Aggregates over ranges, intervals and bands, alone and in recursions.

use super::Generator;
use super::body::Body;
use super::domain::{NODE, NUMBER, OTHER, Sort, WEIGHT};
use super::piece::Piece;
use crate::value::Kind;

/// A sort of numbers, mostly one that has many.
fn position_sort(generator: &Generator) -> Option<Sort> {
    let sorts = [NODE, NODE, NODE, NODE, NODE, OTHER, NUMBER];
    generator.random.choose(sorts.into_iter().filter(|&sort| generator.is_numeric(sort)))
}

/// Says that one term is at most another, strictly or not, and either way round.
fn below(generator: &Generator, less: &str, greater: &str) -> String {
    let or_equal = generator.random.pick(&["", "="]);
    match generator.random.chance(50) {
        true => format!("{less} <{or_equal} {greater}"),
        false => format!("{greater} >{or_equal} {less}"),
    }
}

/// A variable, perhaps with a constant added or subtracted.
fn near(generator: &Generator, sort: Sort, name: &str, operator: &str) -> String {
    let gap = Body::new(generator).small(generator.kind(sort), generator.random.pick(&[0..=3, 4..=90, 900..=80_000]));
    if generator.random.chance(70) { format!("{name} {operator} {gap}") } else { name.into() }
}

/// An atom with a position, and perhaps the key `k`.
fn placed(generator: &Generator, sort: Sort, name: &str, has_key: bool) -> Option<String> {
    generator.atom_over(&[(NODE, "k"), (sort, name)][usize::from(!has_key)..])
}

/// An atom of intervals, and the term of their end. They start at `lo`.
fn spans(generator: &Generator, sort: Sort) -> Option<(String, String)> {
    Some(match generator.random.below(4) {
        0 if generator.kind(WEIGHT) == generator.kind(sort) => {
            (generator.atom_over(&[(sort, "lo"), (WEIGHT, "hi")])?, "lo + hi".into())
        }
        _ => (generator.atom_over(&[(sort, "lo"), (sort, "hi")])?, "hi".into()),
    })
}

/// An aggregate whose items are limited by `x`.
struct Ranged {
    /// That of its value.
    sort: Sort,
    function: &'static str,
    target: &'static str,
    body: Vec<String>,
}

impl Ranged {
    fn text(self, generator: &Generator) -> String {
        format!("{} {} : {{ {} }}", self.function, self.target, generator.random.shuffled(self.body).join(", "))
    }
}

fn ranged(generator: &Generator, sort: Sort, has_key: bool) -> Option<Ranged> {
    let random = &generator.random;
    let value = random.pick(&[WEIGHT, NODE, OTHER, NUMBER]);
    let terms = [(NODE, "k"), (sort, "y"), (value, "v")];
    let with_value = generator.atom_over(&terms[usize::from(!has_key)..]).filter(|_| generator.is_numeric(value));
    let (value, mut target) = if with_value.is_some() { (value, "v") } else { (sort, "y") };
    let mut body = vec![with_value.or_else(|| placed(generator, sort, "y", has_key))?];
    let position = if random.chance(15) { near(generator, sort, "y", "+") } else { "y".into() };
    let lower = below(generator, &near(generator, sort, "x", "-"), &position);
    let upper = below(generator, &position, &near(generator, sort, "x", "+"));
    match random.below(7) {
        0 => body.push(lower),
        1 | 2 => body.push(upper),
        3 if value == sort && !has_key => {
            let (atom, end) = spans(generator, sort)?;
            body = vec![atom, below(generator, "lo", "x"), below(generator, "x", &end)];
            target = "lo";
        }
        _ => body.extend([lower, upper]),
    }
    if target != "lo" && random.chance(30) {
        let other = generator.atom_over(&[(sort, "y")])?;
        body.push(random.pick(&[format!("!{other}"), other, format!("y < {}", generator.constant(sort))]));
    }
    let function = random.pick(&["count", "count", "sum", "min", "max"]);
    let (sort, target) = if function == "count" { (NUMBER, "") } else { (value, target) };
    Some(Ranged { sort, function, target, body })
}

/// An aggregate over one limit, a band, or the intervals around a point.
pub fn aggregate(generator: &Generator) -> Option<Piece> {
    let sort = position_sort(generator)?;
    let has_key = generator.random.chance(30);
    let mut fold = ranged(generator, sort, has_key)?;
    let outer = placed(generator, sort, "x", has_key)?;
    let is_shiftable = matches!(fold.function, "min" | "max") && generator.kind(fold.sort) == generator.kind(sort);
    if is_shiftable && generator.random.chance(35) {
        let own = fold.target;
        fold.body.push(generator.random.pick(&[
            format!("z = {own} - x"),
            format!("x - {own} = z"),
            format!("z = x + {own}"),
        ]));
        fold.target = "z";
    }
    let mut piece = Piece::default();
    let head = piece.declare(generator, vec![sort, fold.sort]);
    match generator.random.below(8) {
        0 | 1 => {
            let term = format!("{}({})", fold.function, fold.target);
            piece.rule(generator, head.atom(&["x", &term]), fold.body.into_iter().chain([outer]));
        }
        2 => {
            fold.body.push(outer);
            piece.rule(
                generator,
                head.atom(&[&generator.constant(sort), "n"]),
                [format!("n = {}", fold.text(generator))],
            );
        }
        _ => piece.rule(generator, head.atom(&["x", "n"]), [outer, format!("n = {}", fold.text(generator))]),
    }
    Some(piece)
}

/// A count or a test of the symbols before or after each other one, or between two.
pub fn symbols(generator: &Generator) -> Option<Piece> {
    let random = &generator.random;
    let sort = random.choose([NODE, OTHER, WEIGHT].into_iter().filter(|&sort| generator.kind(sort) == Kind::Symbol))?;
    let has_key = random.chance(30);
    let mut outer = vec![placed(generator, sort, "x", has_key)?];
    let (less, greater) = random.pick(&[("x", "y"), ("y", "x")]);
    let mut inner = vec![placed(generator, sort, "y", has_key)?, below(generator, less, greater)];
    if let Some(pair) = generator.atom_over(&[(sort, "x"), (sort, "w")]).filter(|_| random.chance(30)) {
        outer.push(pair);
        inner.push(if less == "x" { below(generator, "y", "w") } else { below(generator, "w", "y") });
    }
    outer.push(if random.chance(30) {
        format!("n = 0, {}", inner.join(", "))
    } else {
        format!("n = count : {{ {} }}", inner.join(", "))
    });
    let mut piece = Piece::default();
    let head = piece.declare(generator, vec![sort, NUMBER]);
    piece.rule(generator, head.atom(&["x", "n"]), outer);
    Some(piece)
}

/// Intervals that overlap, or that contain one another, and perhaps how many do.
pub fn intervals(generator: &Generator) -> Option<Piece> {
    let sort = position_sort(generator)?;
    let (atom, end) = spans(generator, sort)?;
    let (first, last) = generator.random.pick(&[("a", "b"), ("b", "a")]);
    let other = generator.atom_over(&[(sort, "a"), (sort, "b")])?;
    let mut body = vec![atom, other];
    match generator.random.chance(25) {
        true => body.push(below(generator, &format!("max(lo, {last})"), &format!("min({first}, {end})"))),
        false => body.extend([below(generator, "lo", first), below(generator, last, &end)]),
    }
    let mut piece = Piece::default();
    let (value, term) = generator.random.pick(&[(sort, "lo"), (sort, "lo"), (NUMBER, "count()")]);
    let head = piece.declare(generator, vec![sort, value]);
    piece.rule(generator, head.atom(&["a", term]), body);
    Some(piece)
}

/// Says in one of many ways that one variable is not far above another.
fn not_far_above(generator: &Generator, sort: Sort, one: &str, other: &str) -> String {
    let gap = Body::new(generator).small(generator.kind(sort), 0..=70);
    match generator.random.below(7) {
        0 | 1 => below(generator, &format!("{one} - {other}"), &gap),
        2 if generator.kind(sort) == Kind::Number => below(generator, &format!("-{gap}"), &format!("{other} - {one}")),
        3 => below(generator, &format!("max({one} - {other}, {other} - {one})"), &gap),
        4 => below(generator, &near(generator, sort, one, generator.random.pick(&["-", "-", "+"])), other),
        _ => below(generator, one, &near(generator, sort, other, generator.random.pick(&["+", "+", "-"]))),
    }
}

/// Two atoms whose positions are near each other.
pub fn band(generator: &Generator) -> Option<Piece> {
    let sort = position_sort(generator)?;
    let atoms = [placed(generator, sort, "x", false)?, placed(generator, sort, "y", false)?];
    let limits = [not_far_above(generator, sort, "x", "y"), not_far_above(generator, sort, "y", "x")];
    let mut piece = Piece::default();
    let head = piece.declare(generator, vec![sort, sort]);
    piece.rule(generator, head.atom(&["x", "y"]), atoms.into_iter().chain(limits));
    Some(piece)
}

/// A recursion that goes from a position to another through a band, an aggregate, or intervals that may grow too.
pub fn recursion(generator: &Generator) -> Option<Piece> {
    let random = &generator.random;
    let sort = position_sort(generator)?;
    let mut piece = Piece::default();
    let reached = piece.declare(generator, vec![sort]);
    piece.items.extend((0..2).map(|_| reached.atom(&[generator.constant(sort)]) + "."));
    let mut body = vec![reached.atom(&["x"])];
    match random.below(5) {
        0 => body.extend([
            placed(generator, sort, "z", false)?,
            not_far_above(generator, sort, "x", "z"),
            not_far_above(generator, sort, "z", "x"),
        ]),
        1 => {
            let fold = ranged(generator, sort, false)?;
            let step = generator.atom_over(&[(sort, "x"), (sort, "z")])?;
            body.extend([step, format!("{} <= {}", generator.constant(fold.sort), fold.text(generator))]);
        }
        form => {
            let (mut atom, mut end) = spans(generator, sort)?;
            if form > 2 {
                let found = piece.declare(generator, vec![sort, sort]);
                let from = random.pick(&["lo", "w"]);
                let step = generator.atom_over(&[(sort, "w"), (sort, "lo")]).filter(|_| from == "w");
                piece.rule(generator, found.atom(&["lo", &end]), [reached.atom(&[from]), atom].into_iter().chain(step));
                if random.chance(25) {
                    let wider = [below(generator, "c", "a"), below(generator, "b", "d")];
                    piece.rule(generator, format!("{} <= {}", found.atom(&["a", "b"]), found.atom(&["c", "d"])), wider);
                }
                (atom, end) = (found.atom(&["lo", "hi"]), "hi".into());
            }
            let step = generator.atom_over(&[(sort, "lo"), (sort, "z")]).filter(|_| random.chance(40));
            body.extend([atom, below(generator, "lo", "x"), below(generator, "x", &end)]);
            body.push(step.unwrap_or_else(|| format!("z = {end}")));
        }
    }
    piece.rule(generator, reached.atom(&["z"]), body);
    Some(piece)
}
