//! `ord`, `autoinc` and a choice among records. What they give is open, so it stays in open relations, and what later
//! pieces see is the same whatever they give.

use super::Generator;
use super::body::{Body, split};
use super::domain::{NODE, NUMBER};
use super::piece::Piece;

/// `ord` tells values apart, gives each one number wherever it is called, and orders them somehow.
pub fn ordinals(generator: &Generator) -> Option<Piece> {
    let random = &generator.random;
    let (mut body, mut piece) = (Body::draw(generator, 2), Piece::default());
    let sort = body.variable_where(|_| true)?.sort;
    let (one, other) = (body.term(sort, random.below(2)), body.term(sort, 0));
    let [x, y] = [one, other].map(|term| body.name(sort, term));
    let numbered = piece.declare_open(generator, vec![sort, NUMBER]);
    piece.rule(generator, numbered.atom(&[&x, &format!("ord({x})")]), body.literals.clone());
    if random.chance(40) && sort == NODE {
        let step = [numbered.atom(&["x", "_"]), generator.edge("x", "y")?];
        piece.rule(generator, numbered.atom(&["y", "ord(y)"]), step);
    }
    let head = piece.declare(generator, vec![sort, sort]);
    match random.below(4) {
        0 => piece.rule(generator, head.atom(&["x", "y"]), [numbered.atom(&["x", "n"]), numbered.atom(&["y", "n"])]),
        1 => piece.rule(generator, head.atom(&["x", "x"]), [numbered.atom(&["x", "n"]), "n = ord(x)".into()]),
        2 => {
            body.literals.push(format!("(ord({x}) < ord({y}) ; ord({y}) < ord({x}))"));
            piece.rule(generator, head.atom(&[x, y]), body.literals);
        }
        _ => {
            let least = piece.declare_open(generator, vec![sort]);
            let first = format!("ord(x) = min ord(y) : {{ {} }}", numbered.atom(&["y", "_"]));
            piece.rule(generator, least.atom(&["x"]), [numbered.atom(&["x", "_"]), first]);
            let is_alone = format!("1 = count : {{ {} }}", least.atom(&["_"]));
            piece.rule(generator, head.atom(&["x", "x"]), [numbered.atom(&["x", "_"]), is_alone]);
        }
    }
    Some(piece)
}

/// No two bindings get one value of `autoinc`, also in different rules.
pub fn counters(generator: &Generator) -> Option<Piece> {
    let (mut body, mut piece) = (Body::draw(generator, 2), Piece::default());
    let (columns, terms) = split(body.some_variables(3));
    let numbered = piece.declare_open(generator, [&columns[..], &[NUMBER]].concat());
    let with = |terms: &[String], last: &str| numbered.atom(&[terms, &[last.into()]].concat());
    piece.rule(generator, with(&terms, "autoinc()"), body.literals.clone());
    if generator.random.chance(50) {
        body = Body::draw(generator, 1);
        let terms = body.head_terms(&columns);
        piece.rule(generator, with(&terms, "autoinc()"), body.literals);
    }
    let head = piece.declare(generator, [&columns[..], &[NUMBER]].concat());
    let sharing = format!("k = count : {{ {} }}", with(&vec!["_".into(); terms.len()], "n"));
    piece.rule(generator, head.atom(&[&terms[..], &["k".into()]].concat()), [with(&terms, "n"), sharing]);
    Some(piece)
}

/// Whichever tuple wins a choice, each key has one.
pub fn open_choice(generator: &Generator) -> Option<Piece> {
    let (body, mut piece) = (Body::draw(generator, 2), Piece::default());
    let (columns, terms) = split(body.some_variables(4));
    let chosen = piece.declare_open(generator, columns.clone());
    piece.qualifiers.push((chosen.id, "choice-domain c0".into()));
    piece.rule(generator, chosen.atom(&terms), body.literals);
    let head = piece.declare(generator, vec![*columns.first()?, NUMBER]);
    piece.rule(generator, head.atom(&[&terms[0], "count()"]), [chosen.atom(&terms)]);
    Some(piece)
}
