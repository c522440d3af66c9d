//! The relations that a program starts from: their columns, their rows, and whether those are facts or files.

use super::Generator;
use super::domain::{COLOUR, FLOAT, LIST, NODE, NUMBER, OTHER, PAIR, SYMBOL, Sort, TREE, UNSIGNED, WEIGHT, literal};
use super::piece::{Piece, Signature};
use crate::value::{Tuple, Value};

/// More facts than this would bury the rules when a program is printed.
const MOST_FACTS: usize = 25;

/// The columns of each relation. The first few are what the forms of pieces rely on.
pub fn schema(generator: &Generator) -> Vec<Vec<Sort>> {
    let random = &generator.random;
    let mut schema = vec![vec![NODE, NODE], vec![NODE, NODE], vec![NODE, NODE, WEIGHT], vec![NODE, OTHER], vec![NODE]];
    schema.push(vec![random.pick(&[NODE, OTHER]), NUMBER, random.pick(&[FLOAT, SYMBOL, UNSIGNED])]);
    for _ in 0..random.within(1..=3) {
        let arity = if random.chance(12) { random.within(7..=32) } else { random.within(0..=6) };
        let sorts = [NODE, NODE, OTHER, OTHER, WEIGHT, NUMBER, UNSIGNED, FLOAT, FLOAT, SYMBOL];
        schema.push((0..arity).map(|_| random.pick(&sorts)).collect());
    }
    if random.chance(50) {
        let composite = || random.pick(&[PAIR, PAIR, COLOUR, LIST, TREE, TREE]);
        schema.extend([vec![composite(), random.pick(&[NODE, OTHER])], vec![composite(), composite()]]);
    }
    schema
}

pub fn relation(generator: &Generator, columns: Vec<Sort>) -> Piece {
    let random = &generator.random;
    let mut piece = Piece::default();
    let relation = piece.declare(generator, columns);
    let mut rows = if random.chance(3) { Vec::new() } else { rows(generator, &relation.columns) };
    if random.chance(60) {
        rows.extend_from_within(..rows.len() / 4);
        rows = random.shuffled(rows);
    }

    let facts = match random.below(3) {
        0 => 0,
        1 => random.below(rows.len().min(MOST_FACTS) / 2 + 1),
        _ => rows.len().min(MOST_FACTS),
    };
    let written = rows[..facts].iter().map(|row| relation.atom(&Vec::from_iter(row.iter().filter_map(literal))) + ".");
    piece.items.push(written.collect::<Vec<_>>().join(" "));
    if facts < rows.len() || random.chance(20) {
        // The file may repeat some of the facts.
        add_file(generator, &mut piece, &relation, &rows[facts - random.below(facts / 2 + 1)..]);
    }
    piece
}

pub fn add_file(generator: &Generator, piece: &mut Piece, relation: &Signature, rows: &[Tuple]) {
    let ending: &[u8] = if generator.random.chance(10) { b"\r\n" } else { b"\n" };
    let mut text = Vec::new();
    for row in rows {
        let fields: Vec<Vec<u8>> = relation.arrange(row).map(Value::to_field).collect();
        text.extend(if row.is_empty() { b"()".to_vec() } else { fields.join(&b'\t') });
        text.extend(ending);
    }
    // The last line needs no ending, unless it is empty.
    if generator.random.chance(10) && rows.last().is_some_and(|row| row.len() > 1) {
        text.truncate(text.len() - ending.len());
    }
    piece.items.push(format!(".input {}", relation.name()));
    piece.files.insert(format!("{}.facts", relation.name()), text);
}

/// Rows whose first two columns have the shape of some kind of graph.
fn rows(generator: &Generator, columns: &[Sort]) -> Vec<Tuple> {
    let random = &generator.random;
    let size = |column: usize| columns.get(column).map_or(1, |&sort| generator.domains[sort].values.len());
    let (sources, targets) = (size(0), size(1));
    let scattered = |count: usize| (0..count).map(|_| (random.below(sources), random.below(targets)));
    let mut pairs: Vec<(usize, usize)> = Vec::new();
    match random.below(7) {
        _ if columns.len() < 2 => pairs.extend(scattered(1 + sources / random.pick(&[1, 3, 20]))),
        0 | 1 => pairs.extend(scattered(2 + sources * random.within(1..=6) / 2)),
        // A few hubs that each reach, or are reached from, a good part of everything.
        2 | 3 => {
            pairs.extend(scattered(sources / 3));
            for _ in 0..random.within(1..=4) {
                let (from, to, percent) = (random.below(sources), random.below(targets), random.within(30..=100));
                match random.chance(60) {
                    true => pairs.extend((0..targets).filter(|_| random.chance(percent)).map(|to| (from, to))),
                    false => pairs.extend((0..sources).filter(|_| random.chance(percent)).map(|from| (from, to))),
                }
            }
        }
        // Paths, which take many rounds, with a few links between them.
        4 => {
            let length = random.within(3..=30);
            pairs.extend((1..sources).filter(|node| node % length != 0).map(|node| (node - 1, node)));
            pairs.extend(scattered(random.below(4)));
        }
        // A tree.
        5 => pairs.extend((1..sources).map(|node| (random.below(node), node))),
        // Small, dense clusters, which are full of cycles.
        _ => {
            let width = random.within(3..=8);
            let near = |node: usize| (node, node / width * width + random.below(width));
            pairs.extend((0..sources * 3).map(|index| near(index / 3)));
        }
    }
    let row = |(first, second): (usize, usize)| {
        let indexes = [first, second].into_iter().chain(std::iter::repeat_with(|| random.word() as usize));
        let domains = columns.iter().map(|&sort| &generator.domains[sort].values);
        domains.zip(indexes).map(|(values, index)| values[index % values.len()].clone()).collect()
    };
    pairs.into_iter().map(row).collect()
}
