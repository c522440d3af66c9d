//! Pieces with no recursion and no aggregate.

use super::Generator;
use super::body::{Body, split};
use super::domain::{NODE, Sort};
use super::piece::{Piece, Signature};
use crate::value::Kind;

/// Declares a relation for some of the variables of a body, and adds the rule that fills it.
pub fn project(piece: &mut Piece, body: Body, most_columns: usize) -> Signature {
    let generator = body.generator;
    let (mut columns, mut terms) = split(body.some_variables(most_columns));
    if generator.random.chance(20) {
        let sort = body.variable_where(|_| true).map_or(NODE, |variable| variable.sort);
        columns.push(sort);
        terms.push(body.term(sort, generator.random.below(2)));
    }
    let head = piece.declare(generator, columns);
    piece.rule(generator, head.atom(&terms), body.literals);
    head
}

/// Adds a rule with any body to a relation.
pub fn add_rule(generator: &Generator, piece: &mut Piece, head: &Signature) {
    let mut body = Body::draw(generator, 2);
    let terms = body.head_terms(&head.columns);
    piece.rule(generator, head.atom(&terms), body.literals);
}

/// Adds a fact to a relation.
pub fn add_fact(generator: &Generator, piece: &mut Piece, head: &Signature) {
    let body = Body::new(generator);
    let terms: Vec<String> = head.columns.iter().map(|&sort| body.term(sort, generator.random.below(5) / 4)).collect();
    piece.items.push(head.atom(&terms) + ".");
}

/// One relation with a few rules of any shape.
pub fn rules(generator: &Generator) -> Option<Piece> {
    let random = &generator.random;
    let mut piece = Piece::default();
    let head = project(&mut piece, Body::draw(generator, 4), random.pick(&[2, 2, 3, 3, 6, 14]));
    for _ in 0..random.pick(&[0, 0, 1, 1, 2]) {
        add_rule(generator, &mut piece, &head);
    }
    if random.chance(15) {
        add_fact(generator, &mut piece, &head);
    }
    Some(piece)
}

/// Links new nodes as `links` say, and keeps some of them.
fn pattern(generator: &Generator, nodes: usize, links: &[(usize, usize)]) -> Option<Piece> {
    let random = &generator.random;
    let mut body = Body::new(generator);
    let names: Vec<String> = (0..nodes).map(|_| body.fresh(NODE)).collect();
    let common = generator.edge("<from>", "<to>")?;
    for &(from, to) in links {
        let (from, to) = if random.chance(80) { (&names[from], &names[to]) } else { (&names[to], &names[from]) };
        let own = generator.edge(from, to).filter(|_| random.chance(25));
        body.literals.push(own.unwrap_or_else(|| common.replace("<from>", from).replace("<to>", to)));
    }
    body.decorate();
    let mut piece = Piece::default();
    project(&mut piece, body, 4);
    Some(piece)
}

/// A ring, perhaps with chords.
pub fn cycle(generator: &Generator) -> Option<Piece> {
    let nodes = generator.random.pick(&[2, 3, 3, 3, 4, 4, 5]);
    let mut links: Vec<_> = (0..nodes).map(|node| (node, (node + 1) % nodes)).collect();
    if nodes > 3 {
        links.extend([(0, 2), (1, 3)].into_iter().filter(|_| generator.random.chance(50)));
    }
    pattern(generator, nodes, &links)
}

/// A long path, perhaps with branches.
pub fn chain(generator: &Generator) -> Option<Piece> {
    let random = &generator.random;
    let nodes = random.within(5..=12);
    let link = |node: usize| (if random.chance(85) { node - 1 } else { random.below(node) }, node);
    pattern(generator, nodes, &(1..nodes).map(link).collect::<Vec<_>>())
}

/// Two atoms that are joined by inequalities, and perhaps by a node too.
pub fn inequality(generator: &Generator) -> Option<Piece> {
    let random = &generator.random;
    let sort: Sort = random.choose(&generator.relation_where(|_| true)?.columns).copied()?;
    if generator.kind(sort) == Kind::Record {
        return None;
    }
    let mut body = Body::new(generator);
    let (left, right) = (body.fresh(sort), body.fresh(sort));
    let key = random.chance(50).then(|| body.fresh(NODE));
    for side in [&left, &right] {
        let terms: Vec<_> = key.iter().map(|key| (NODE, key.as_str())).chain([(sort, side.as_str())]).collect();
        body.literals.push(generator.atom_over(&terms)?);
    }
    body.literals.push(format!("{left} {} {right}", random.pick(&["<", "<=", ">", ">="])));
    if random.chance(60) {
        body.literals.push(format!("{right} {} {}", random.pick(&["<", "<=", ">="]), body.term(sort, random.below(2))));
    }
    let mut piece = Piece::default();
    project(&mut piece, body, 3);
    Some(piece)
}

/// Bodies that share no variable.
pub fn product(generator: &Generator) -> Option<Piece> {
    let mut body = Body::new(generator);
    for _ in 0..generator.random.within(2..=3) {
        let mut factor = Body { next_name: body.next_name, ..Body::new(generator) };
        factor.join_any();
        body.literals.extend(factor.literals);
        body.variables.extend(factor.variables);
        body.next_name = factor.next_name;
    }
    let mut piece = Piece::default();
    project(&mut piece, body, 4);
    Some(piece)
}

/// A head that is computed.
pub fn functors(generator: &Generator) -> Option<Piece> {
    let random = &generator.random;
    let mut body = Body::draw(generator, 2);
    body.define();
    let (mut columns, mut terms) = split(body.some_variables(2));
    for _ in 0..random.within(1..=3) {
        let sort = random.below(generator.domains.len());
        columns.push(sort);
        terms.push(body.term(sort, random.within(1..=3)));
    }
    let mut piece = Piece::default();
    let head = piece.declare(generator, columns);
    piece.rule(generator, head.atom(&terms), body.literals);
    Some(piece)
}

/// One body with two heads.
pub fn two_heads(generator: &Generator) -> Option<Piece> {
    let body = Body::draw(generator, 3);
    let mut piece = Piece::default();
    let heads = [(); 2].map(|()| {
        let (columns, terms) = split(body.some_variables(3));
        piece.declare(generator, columns).atom(&terms)
    });
    piece.rule(generator, heads.join(", "), body.literals);
    Some(piece)
}
