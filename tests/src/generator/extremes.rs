//! Recursive `min` and `max`.
//!
//! Most rules are monotone: a better value in the body never gives a worse one in the head. In the others a worse value
//! passes a test that a better one fails, so the result shows each value that a round has had.

use super::Generator;
use super::body::Body;
use super::domain::{NODE, OTHER, WEIGHT};
use super::joins::add_fact;
use super::piece::Piece;

/// The best path from some sources, or between all pairs, in one relation or in two that take turns.
pub fn best_paths(generator: &Generator) -> Option<Piece> {
    let random = &generator.random;
    let small = |range| Body::new(generator).small(generator.kind(WEIGHT), range);
    // How two values combine, and what keeps the better ones.
    let (function, combined, guard) = match random.below(9) {
        6 => ("min", "a + b".into(), Some(format!("a > {}", small(1..=4)))),
        7 | 8 => ("max", "a + b".into(), Some(format!("a < {}", small(3..=9)))),
        0 | 1 => ("min", "a + b".into(), None),
        2 => ("min", "a + b".into(), Some(format!("a < {}", small(3..=20)))),
        3 => ("min", "max(a, b)".into(), None),
        4 => ("max", "min(a, b)".into(), random.chance(40).then(|| format!("a >= {}", small(1..=3)))),
        _ => ("max", format!("min(a + b, {})", small(8..=25)), None),
    };
    let all_pairs = random.chance(55);
    let mut piece = Piece::default();
    let columns = if all_pairs { vec![NODE, NODE, WEIGHT] } else { vec![NODE, WEIGHT] };
    let relations: Vec<_> =
        (0..random.pick(&[1, 1, 1, 2])).map(|_| piece.declare(generator, columns.clone())).collect();
    let path = |index: usize, from: &str, to: &str, value: &str| {
        relations[index % relations.len()].atom(&[from, to, value][usize::from(!all_pairs)..])
    };
    // Only the input has weights that are sure not to be negative.
    let weighted = generator.relations.iter().find(|relation| relation.columns == [NODE, NODE, WEIGHT])?;

    let first = if random.chance(70) { format!("{function}(a)") } else { "a".into() };
    let start = generator.atom_over(&[(NODE, "x")]).filter(|_| !all_pairs || random.chance(50));
    piece.rule(generator, path(0, "x", "y", &first), start.into_iter().chain([weighted.atom(&["x", "y", "a"])]));
    if random.chance(20) {
        let (from, to) = (generator.constant(NODE), generator.constant(NODE));
        piece.items.push(path(0, &from, &to, &generator.constant(WEIGHT)) + ".");
    }
    for index in 0..relations.len() + random.below(2) {
        let mut body = match random.below(6) {
            0 | 1 if all_pairs => vec![path(index, "x", "m", "a"), path(random.below(2), "m", "y", "b")],
            2 if all_pairs => vec![weighted.atom(&["x", "m", "b"]), path(index, "m", "y", "a")],
            0 | 1 => {
                let sources = [generator.edge("m", "y")?, generator.edge("n", "y")?];
                [[path(index, "x", "m", "a"), path(index, "x", "n", "b")], sources].concat()
            }
            3 => vec![path(index, "x", "m", "a"), generator.edge("m", "y")?, format!("b = {}", small(1..=2))],
            _ => vec![path(index, "x", "m", "a"), weighted.atom(&["m", "y", "b"])],
        };
        body.extend(guard.clone());
        if random.chance(15) {
            body.push(path(0, "x", random.pick(&["y", "_"]), "_"));
        }
        piece.rule(generator, path(index + 1, "x", "y", &format!("{function}({combined})")), body);
    }
    Some(piece)
}

/// Spreads the least or greatest label along edges, as for connected components.
pub fn labels(generator: &Generator) -> Option<Piece> {
    let random = &generator.random;
    let sort = random.choose([NODE, OTHER, WEIGHT].into_iter().filter(|&sort| generator.is_numeric(sort)))?;
    let best = format!("{}(a)", random.pick(&["min", "max"]));
    let mut piece = Piece::default();
    let head = piece.declare(generator, vec![NODE, sort]);
    piece.rule(generator, head.atom(&["x", &best]), [generator.atom_over(&[(NODE, "x"), (sort, "a")])?]);
    for (from, to) in &[("x", "y"), ("y", "x")][..random.within(1..=2)] {
        piece.rule(generator, head.atom(&["y", &best]), [head.atom(&["x", "a"]), generator.edge(from, to)?]);
    }
    if random.chance(20) {
        add_fact(generator, &mut piece, &head);
    }
    Some(piece)
}
