//! Recursive pieces with no aggregate in a head.

use super::body::{Body, Variable};
use super::domain::{NODE, NUMBER, OTHER, Sort, WEIGHT};
use super::joins::{add_fact, add_rule, project};
use super::piece::Piece;
use super::{Generator, aggregates};

/// Perhaps a filter on the named variables.
fn side_condition(generator: &Generator, names: &[(Sort, &str)]) -> Option<String> {
    let variables = names.iter().map(|&(sort, name)| Variable { name: name.into(), sort }).collect();
    Body { variables, ..Body::new(generator) }.filter().filter(|_| generator.random.chance(30))
}

/// Linear recursion that moves along edges in one column and passes the others through, in one relation or two.
pub fn carried(generator: &Generator) -> Option<Piece> {
    let random = &generator.random;
    let sorts = random.pick(&[&[NODE][..], &[NODE], &[NODE], &[OTHER], &[NODE, WEIGHT], &[]]);
    let carried: Vec<(Sort, &str)> = sorts.iter().copied().zip(["a", "b"]).collect();
    let with = |node: &'static str| [&carried[..], &[(NODE, node)]].concat();
    let terms = |node| with(node).into_iter().map(|(_, name)| name).collect::<Vec<_>>();

    let mut piece = Piece::default();
    let count = if random.chance(25) { 2 } else { 1 };
    let relations: Vec<_> = (0..count).map(|_| piece.declare(generator, [sorts, &[NODE]].concat())).collect();
    let start = generator.atom_over(&[(NODE, "x")]).filter(|_| random.chance(30));
    piece.rule(generator, relations[0].atom(&terms("x")), start.into_iter().chain([generator.atom_over(&with("x"))?]));
    if random.chance(15) {
        add_fact(generator, &mut piece, &random.pick(&relations));
    }
    for index in 0..random.within(count..=count + 1) {
        let mut body = vec![relations[index % count].atom(&terms("x"))];
        match random.below(8) {
            0 => body.extend([generator.edge("x", "m")?, generator.edge("m", "y")?]),
            1 => body.extend([generator.edge("x", "y")?, generator.atom_over(&with("_"))?]),
            _ => body.push(generator.edge("x", "y")?),
        }
        body.extend(side_condition(generator, &[with("x"), vec![(NODE, "y")]].concat()));
        piece.rule(generator, relations[(index + 1) % count].atom(&terms("y")), body);
    }
    Some(piece)
}

/// Rules from the closures and program analyses that people write, mixed over one or two relations.
pub fn on_graphs(generator: &Generator) -> Option<Piece> {
    /// The links of a body for the head `(x, y)`. Those with `true` are recursive.
    const BODIES: [&[(bool, &str, &str)]; 10] = [
        &[(true, "x", "m"), (true, "m", "y")],
        &[(true, "x", "m"), (false, "m", "y")],
        &[(false, "x", "m"), (true, "m", "y")],
        &[(true, "y", "x")],
        &[(false, "m", "x"), (true, "m", "n"), (false, "n", "y")],
        &[(false, "x", "m"), (true, "m", "n"), (true, "n", "y")],
        &[(false, "m", "n"), (true, "m", "x"), (true, "n", "y")],
        &[(true, "m", "x"), (true, "m", "y")],
        &[(true, "x", "m"), (true, "m", "n"), (true, "n", "y")],
        &[(true, "x", "m"), (true, "m", "y"), (false, "x", "y")],
    ];
    let random = &generator.random;
    let mut piece = Piece::default();
    let relations: Vec<_> = (0..random.within(1..=2)).map(|_| piece.declare(generator, vec![NODE, NODE])).collect();
    let start = generator.atom_over(&[(NODE, "x")]).filter(|_| random.chance(50));
    piece.rule(generator, relations[0].atom(&["x", "y"]), start.into_iter().chain([generator.edge("x", "y")?]));
    for index in 0..relations.len() + random.below(3) {
        let link = |&(recursive, from, to): &(bool, &str, &str)| match recursive {
            true => Some(random.pick(&relations).atom(&[from, to])),
            false => generator.edge(from, to),
        };
        let mut body: Vec<String> = random.pick(&BODIES).iter().map(link).collect::<Option<_>>()?;
        body.extend(side_condition(generator, &[(NODE, "x"), (NODE, "y")]));
        piece.rule(generator, relations[index % relations.len()].atom(&["x", "y"]), body);
    }
    Some(piece)
}

/// Linear recursion that carries a key, and changes a node and one or two states.
pub fn automaton(generator: &Generator) -> Option<Piece> {
    let random = &generator.random;
    let mut piece = Piece::default();
    let columns = random.pick(&[&[NODE, NODE, NUMBER][..], &[NODE, NODE, NUMBER, NODE], &[NODE, NODE, NUMBER, NODE]]);
    let head = piece.declare(generator, columns.to_vec());
    piece.rule(generator, head.atom(&["a", "x", "0", "a"]), [generator.edge("a", "x")?]);
    for _ in 0..random.within(1..=2) {
        let (state, next) = random.pick(&[("n", "(n + 1) % 3"), ("n", "1 - n"), ("_", "2"), ("0", "1"), ("n", "n")]);
        let mut body = vec![head.atom(&["a", "x", state, "b"]), generator.edge("x", "y")?];
        body.extend(side_condition(generator, &[(NODE, "x"), (NODE, "y")]));
        piece.rule(generator, head.atom(&["a", "y", next, random.pick(&["b", "b", "x"])]), body);
    }
    Some(piece)
}

/// A closure, and a relation that does more with its nodes than join them.
pub fn used_closure(generator: &Generator) -> Option<Piece> {
    let random = &generator.random;
    let mut piece = Piece::default();
    let path = piece.declare(generator, vec![NODE, NODE]);
    let start = if random.chance(20) { generator.constant(NODE) } else { "x".into() };
    piece.rule(generator, path.atom(&[&start, "y"]), [generator.edge("x", "y")?, generator.atom_over(&[(NODE, "x")])?]);
    let condition = side_condition(generator, &[(NODE, "x"), (NODE, "y")]);
    let step = [path.atom(&["x", "m"]), generator.edge("m", "y")?];
    piece.rule(generator, path.atom(&["x", "y"]), step.into_iter().chain(condition));
    let mut body = Body::new(generator);
    body.join(&path);
    match random.below(6) {
        0 | 1 => body.literals.extend(body.comparison()),
        2 => body.define(),
        3 => _ = aggregates::add(&mut body, 0),
        4 if generator.is_numeric(NODE) => {
            let fold = random.pick(&["min", "max", "sum"]);
            let (key, value) = (body.variable(NODE)?, body.fresh(NODE));
            body.literals.push(format!("{value} = {fold} z : {{ {} }}", path.atom(&[&key, "z"])));
        }
        _ => body.decorate(),
    }
    project(&mut piece, body, 3);
    Some(piece)
}

/// Up to three relations of any columns, whose rules read each other in any way.
pub fn any(generator: &Generator) -> Option<Piece> {
    let random = &generator.random;
    let mut piece = Piece::default();
    let relations: Vec<_> = (0..random.pick(&[1, 1, 2, 2, 3]))
        .map(|_| project(&mut piece, Body::draw(generator, 2), random.pick(&[2, 3, 5])))
        .collect();
    for index in 0..relations.len() + random.below(3) {
        let mut body = Body::new(generator);
        body.join(&relations[(index + 1) % relations.len()]);
        for _ in 0..random.within(0..=2) {
            if random.chance(35) { body.join(&random.pick(&relations)) } else { body.join_any() }
        }
        body.decorate();
        if random.chance(15) {
            aggregates::add(&mut body, 0);
        }
        let head = &relations[index % relations.len()];
        let terms = body.head_terms(&head.columns);
        piece.rule(generator, head.atom(&terms), body.literals);
    }
    if random.chance(20) {
        add_rule(generator, &mut piece, &relations[0]);
    }
    Some(piece)
}

/// Recursion that makes new values, up to a bound.
pub fn counting(generator: &Generator) -> Option<Piece> {
    let random = &generator.random;
    let mut piece = Piece::default();
    if random.chance(30) {
        let head = piece.declare(generator, vec![NUMBER]);
        piece.items.push(head.atom(&["-5"]) + ".");
        let next = random.pick(&["n + 1", "n + range(1, 4)", "(n * 7 + 3) % 199"]);
        piece.rule(generator, head.atom(&[next]), [head.atom(&["n"]), format!("n < {}", random.within(20..=200))]);
        return Some(piece);
    }
    let head = piece.declare(generator, vec![NODE, NUMBER]);
    piece.rule(generator, head.atom(&["x", "0"]), [generator.atom_over(&[(NODE, "x")])?]);
    let (next, bound) = random.pick(&[("n + 1", "n < 5"), ("(n + 1) % 3", "true"), ("n - 2", "n > -9")]);
    piece.rule(generator, head.atom(&["y", next]), [head.atom(&["x", "n"]), generator.edge("x", "y")?, bound.into()]);
    Some(piece)
}
