//! Aggregates in bodies, and stratified ones in heads.

use super::body::{Body, Variable, split};
use super::domain::{FLOAT, NUMBER, Sort};
use super::joins::{add_fact, add_rule};
use super::piece::Piece;
use super::{Generator, data};
use crate::value::Kind;

const FUNCTIONS: [&str; 7] = ["count", "count", "sum", "sum", "mean", "min", "max"];

/// The sort and the text of something for `function` to fold, over the variables of a body.
fn operand(body: &Body, function: &str) -> Option<(Sort, String)> {
    let generator = body.generator;
    if function == "count" {
        return Some((NUMBER, String::new()));
    }
    let Variable { name, sort } = body.variable_where(|sort| generator.kind(sort) != Kind::Record)?;
    let (sort, term) = match generator.kind(sort) {
        Kind::Symbol => (NUMBER, format!("strlen({name})")),
        _ if generator.random.chance(20) => (sort, body.term(sort, 1)),
        _ => (sort, name),
    };
    let needs_float = function == "mean" && generator.kind(sort) != Kind::Float;
    Some(if needs_float { (FLOAT, format!("to_float({term})")) } else { (sort, term) })
}

/// An aggregate over the variables of `outer`.
struct Aggregate {
    sort: Sort,
    text: String,
    /// The variables that could be its witnesses.
    witnesses: Vec<Variable>,
}

fn aggregate(outer: &mut Body, nesting: usize) -> Option<Aggregate> {
    let random = &outer.generator.random;
    let mut inner = outer.nested();
    if random.chance(25) {
        inner.variables.clear();
    }
    let injected = inner.variables.len();
    match random.below(12) {
        0 => inner.range(),
        1..8 => inner.join_any(),
        _ => (0..random.within(2..=3)).for_each(|_| inner.join_any()),
    }
    if random.chance(35) {
        inner.literals.extend(inner.filter());
    }
    if random.chance(15) {
        inner.define();
    }
    let grounded = inner.variables[injected..].to_vec();
    if nesting > 0 && random.chance(20) {
        add(&mut inner, nesting - 1);
    }

    // A variable of the outer scope would become local by standing in the target.
    let locals = Body { variables: inner.variables[injected..].to_vec(), ..inner.nested() };
    let function = random.pick(&FUNCTIONS);
    let (sort, target) = operand(&locals, function)?;
    outer.next_name = inner.next_name;
    let text = format!("{function} {target} : {{ {} }}", random.shuffled(inner.literals).join(", "));
    // With two zeros, or NaN, it is open which bindings attain the extreme.
    let has_witnesses = matches!(function, "min" | "max") && outer.generator.kind(sort) != Kind::Float;
    Some(Aggregate { sort, text, witnesses: if has_witnesses { grounded } else { Vec::new() } })
}

/// Adds an aggregate that is compared, or defines a variable. Returns its possible witnesses.
pub fn add(body: &mut Body, nesting: usize) -> Vec<Variable> {
    let random = &body.generator.random;
    let Some(Aggregate { sort, text, witnesses }) = aggregate(body, nesting) else { return Vec::new() };
    let literal = if random.chance(20) {
        let equal = if body.generator.kind(sort) == Kind::Float { ">" } else { "=" };
        format!("{} {} {text}", body.term(sort, 0), random.pick(&["<", "<=", ">=", "!=", equal]))
    } else {
        format!("{} = {text}", body.fresh(sort))
    };
    body.literals.push(literal);
    witnesses
}

/// A rule with one or two aggregates in its body, or as an argument of its head.
pub fn in_body(generator: &Generator) -> Option<Piece> {
    let random = &generator.random;
    let mut body = if random.chance(80) { Body::draw(generator, 2) } else { Body::new(generator) };
    let mut shown = body.some_variables(2);
    for _ in 0..random.pick(&[1, 1, 1, 2]) {
        let before = body.variables.len();
        let witnesses = add(&mut body, 2);
        shown.extend_from_slice(&body.variables[before..]);
        shown.extend(witnesses.into_iter().filter(|_| random.chance(50)).take(2));
    }
    if random.chance(20) {
        body.join_any();
    }
    let (mut columns, mut terms) = split(shown);
    if random.chance(15) {
        let Aggregate { sort, text, .. } = aggregate(&mut body, 0)?;
        columns.push(sort);
        terms.push(text);
    }
    if body.literals.is_empty() {
        return None;
    }
    let mut piece = Piece::default();
    let head = piece.declare(generator, columns);
    piece.rule(generator, head.atom(&terms), body.literals);
    Some(piece)
}

/// A relation with an aggregate in the head of some rules, and perhaps plain rules, facts and a file.
pub fn in_head(generator: &Generator) -> Option<Piece> {
    let random = &generator.random;
    let function = random.pick(&FUNCTIONS);
    let mut body = Body::draw(generator, 3);
    if random.chance(10) {
        add(&mut body, 0);
    }
    let (sort, folded) = operand(&body, function)?;
    let (group, mut terms) = split(body.some_variables(random.pick(&[1, 1, 2, 4])));
    terms.push(format!("{function}({folded})"));

    let mut piece = Piece::default();
    let head = piece.declare(generator, [&group[..], &[sort]].concat());
    piece.rule(generator, head.atom(&terms), body.literals);
    if random.chance(35) {
        let mut body = Body::draw(generator, 2);
        let mut terms = body.head_terms(&head.columns);
        terms[group.len()] = format!("{function}({})", if function == "count" { "" } else { &terms[group.len()] });
        piece.rule(generator, head.atom(&terms), body.literals);
    }
    if random.chance(20) {
        add_rule(generator, &mut piece, &head);
    }
    if random.chance(20) {
        add_fact(generator, &mut piece, &head);
    }
    if random.chance(15) {
        let row = |_| head.columns.iter().map(|&sort| random.pick(&generator.domains[sort].values)).collect();
        let rows: Vec<_> = (0..6).map(row).collect();
        data::add_file(generator, &mut piece, &head, &[&rows[..], &rows[..2]].concat());
    }
    Some(piece)
}
