//! Terms that build records and values of ADTs, patterns that take them apart, and pieces that are about them.

use super::Generator;
use super::body::Body;
use super::domain::{LIST, NODE, NUMBER, PAIR, Sort, TREE, UNSIGNED, compose};
use super::joins::project;
use super::piece::Piece;
use crate::value::Kind;

impl Body<'_> {
    /// A record or a branch whose fields have at most `depth` levels.
    pub fn construct(&self, sort: Sort, depth: usize) -> String {
        let random = &self.generator.random;
        let (tag, fields) = random.pick(&self.generator.domains[sort].shapes);
        compose(tag, fields.iter().map(|&field| self.term(field, random.within(0..=depth))))
    }

    /// A term that grounds new variables, and tests those of `known`.
    pub fn pattern(&mut self, sort: Sort, known: &Body, depth: usize) -> String {
        let generator = self.generator;
        let (tag, fields) = generator.random.pick(&generator.domains[sort].shapes);
        let field = |&sort: &Sort| {
            let term = match generator.random.below(20) {
                0..3 => Some("_".into()),
                3..8 => known.variable(sort),
                8 => self.variable(sort),
                9 => Some(generator.constant(sort)),
                10..15 if depth > 0 && generator.kind(sort) == Kind::Record => {
                    Some(self.pattern(sort, known, depth - 1))
                }
                _ => None,
            };
            term.unwrap_or_else(|| self.fresh(sort))
        };
        compose(tag, fields.iter().map(field))
    }

    /// Adds an equation that takes a variable apart, if one is a record.
    pub fn unpack(&mut self) {
        if let Some(whole) = self.variable_where(|sort| self.generator.kind(sort) == Kind::Record) {
            let pattern = self.pattern(whole.sort, &self.clone(), 1);
            self.literals.push(self.generator.random.shuffled([whole.name, pattern]).join(" = "));
        }
    }
}

/// Rules that take records apart, join on their fields and build others.
pub fn reshaped(generator: &Generator) -> Option<Piece> {
    let random = &generator.random;
    let is_record = |&sort: &Sort| generator.kind(sort) == Kind::Record;
    let (mut body, mut piece) = (Body::new(generator), Piece::default());
    body.join(generator.relation_where(|relation| relation.columns.iter().any(is_record))?);
    for _ in 0..random.within(1..=3) {
        match random.below(4) {
            0 => body.unpack(),
            1 => body.define_of(random.pick(&[PAIR, LIST, TREE])),
            _ => body.join_any(),
        }
    }
    body.decorate();
    project(&mut piece, body, 4);
    Some(piece)
}

/// One recursion that builds the lists or trees of short paths, and one that walks down them.
pub fn nested(generator: &Generator) -> Option<Piece> {
    let random = &generator.random;
    let (sort, seed, grown, shrunk) = random.pick(&[
        (LIST, "nil", "[x, t]", "[_, t]"),
        (LIST, "[x, nil]", "[y, t]", "[_, [_, t]]"),
        (TREE, "$Leaf()", "$Fork(t, $Tip(y))", "$Fork(t, _)"),
        (TREE, "$Tip(x)", "$Fork($Tagged([x, n], $Red()), t)", "$Fork($Tagged([_, _], _), t)"),
    ]);
    let mut piece = Piece::default();
    let (paths, parts) =
        (piece.declare(generator, vec![NODE, sort, NUMBER]), piece.declare(generator, vec![NODE, sort]));
    piece.rule(generator, paths.atom(&["x", seed, "0"]), [generator.atom_over(&[(NODE, "x")])?]);
    let step = [paths.atom(&["x", "t", "n"]), generator.edge("x", "y")?, format!("n < {}", random.within(1..=5))];
    piece.rule(generator, paths.atom(&["y", grown, "n + 1"]), step);
    piece.rule(generator, parts.atom(&["x", "t"]), [paths.atom(&["x", "t", random.pick(&["_", "1", "2"])])]);
    piece.rule(generator, parts.atom(&["x", "t"]), [parts.atom(&["x", shrunk])]);
    Some(piece)
}

/// A recursion that searches one of its own relations by a field, and perhaps records the round of each row.
pub fn searched(generator: &Generator) -> Option<Piece> {
    let random = &generator.random;
    let mut piece = Piece::default();
    let reached = piece.declare(generator, vec![NODE, UNSIGNED]);
    let open = piece.declare(generator, vec![LIST]);
    let round = random.pick(&["0u", "recursive_iteration_cnt()"]);
    piece.qualifiers.extend((round != "0u").then(|| (reached.id, "choice-domain c0".into())));
    piece.rule(generator, reached.atom(&["x", "0u"]), [generator.atom_over(&[(NODE, "x")])?]);
    let steps = [[("x", "y"), ("x", "y")], [("x", "y"), ("y", "x")]];
    let [(from, to), (known, next)] = random.pick(&steps);
    let step = |one, other| open.atom(&[format!("[{one}, [{other}, nil]]")]);
    piece.rule(generator, step(from, to), [reached.atom(&["x", "_"]), generator.edge("x", "y")?]);
    piece.rule(generator, reached.atom(&["y", round]), [reached.atom(&["x", "_"]), step(known, next)]);
    if random.chance(50) {
        piece.rule(generator, step("y", "x"), [step("x", "m"), step("m", "y"), generator.edge("x", "_")?]);
    }
    Some(piece)
}
