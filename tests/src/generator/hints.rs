//! Pieces for `inline` and `magic`.

use super::body::{Body, split};
use super::domain::NODE;
use super::joins::project;
use super::piece::{Piece, Signature};
use super::{Draw, Generator, aggregates, extremes, joins, reconciled, records, recursion};
use crate::value::Kind;

/// Declares an inline relation. Its rules have atoms and variables of their own, or else only test their arguments.
fn declare_inline(generator: &Generator, piece: &mut Piece, outer: &Body, is_test: bool) -> Option<Signature> {
    let random = &generator.random;
    // Substitution decides whether floats are compared by their bits or by their values.
    let columns = split(outer.some_variables(2)).0.into_iter().filter(|&sort| generator.kind(sort) != Kind::Float);
    let relation = piece.declare_hidden(generator, columns.collect());
    piece.qualifiers.push((relation.id, "inline".into()));
    for _ in 0..random.within(1..=2) {
        let mut body = if is_test { Body::new(generator) } else { Body::draw(generator, 2) };
        let terms = match is_test {
            true => relation.columns.iter().map(|&sort| body.fresh(sort)).collect(),
            false => body.head_terms(&relation.columns),
        };
        if is_test {
            let pairs: Vec<_> = relation.columns.iter().copied().zip(terms.iter().map(String::as_str)).collect();
            let atom = generator.atom_over(&pairs).filter(|atom| !atom.contains('_') && random.chance(50));
            body.literals.extend([atom.or_else(|| body.comparison())?].into_iter().chain(body.comparison()));
        }
        piece.rule(generator, relation.atom(&terms), body.literals);
    }
    Some(relation)
}

/// A rule, perhaps recursive, that reads inline relations.
pub fn inline(generator: &Generator) -> Option<Piece> {
    let random = &generator.random;
    let (mut body, mut piece) = (Body::draw(generator, 1), Piece::default());
    for _ in 0..random.within(1..=2) {
        let is_test = random.chance(50);
        let relation = declare_inline(generator, &mut piece, &body, is_test)?;
        if is_test {
            let terms: Vec<String> = relation.columns.iter().map(|&sort| body.variable(sort)).collect::<Option<_>>()?;
            body.literals.push(random.pick(&["", "!"]).to_owned() + &relation.atom(&terms));
        } else {
            body.join(&relation);
        }
    }
    let head = project(&mut piece, body, 3);
    if random.chance(40) && head.columns.first() == Some(&NODE) {
        let mut row: Vec<String> = (0..head.columns.len()).map(|column| format!("x{column}")).collect();
        let step = piece.declare_hidden(generator, head.columns.clone());
        piece.qualifiers.push((step.id, "inline".into()));
        let body = [head.atom(&row), generator.edge("x0", "y")?];
        row[0] = "y".into();
        piece.rule(generator, step.atom(&row), body);
        piece.rule(generator, head.atom(&row), [step.atom(&row)]);
    }
    Some(piece)
}

/// Relations that are read only for a constant, or for the values that another relation has.
pub fn point_query(generator: &Generator) -> Option<Piece> {
    let bases: [Draw; 14] = [
        joins::rules,
        records::nested,
        recursion::carried,
        recursion::on_graphs,
        recursion::on_graphs,
        recursion::any,
        aggregates::in_body,
        aggregates::in_head,
        extremes::best_paths,
        reconciled::choice,
        reconciled::subsumption,
        reconciled::equivalence,
        reconciled::limit,
        reconciled::rounds,
    ];
    let random = &generator.random;
    let mut piece = random.pick(&bases)(generator).filter(|_| generator.has_magic)?;
    let asked = random.pick(&piece.relations);
    for relation in &mut piece.relations {
        relation.is_hidden = true;
        piece.qualifiers.extend(relation.delta_of.is_none().then(|| (relation.id, "magic".into())));
    }
    let mut body = Body::new(generator);
    for _ in 0..random.within(1..=2) {
        let column = random.choose(0..asked.columns.len())?;
        let mut terms: Vec<String> = asked.columns.iter().map(|&sort| body.fresh(sort)).collect();
        if random.chance(50) {
            body.variables.retain(|variable| variable.name != terms[column]);
            terms[column] = generator.constant(asked.columns[column]);
        } else {
            body.literals.push(generator.atom_over(&[(asked.columns[column], &terms[column])])?);
        }
        body.literals.push(asked.atom(&terms));
    }
    if random.chance(25) {
        let terms: Vec<String> = asked.columns.iter().map(|&sort| body.term(sort, 0)).collect();
        let atom = asked.atom(&terms);
        let literal = if random.chance(50) { format!("!{atom}") } else { format!("0 = count : {{ {atom} }}") };
        body.literals.push(literal);
    }
    project(&mut piece, body, 3);
    Some(piece)
}
