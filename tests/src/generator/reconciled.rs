//! Pieces of other forms, given a choice, a subsumption or an equivalence, or something that shows their rounds.

use super::body::Body;
use super::domain::{NODE, NUMBER, OTHER, SYMBOL, Sort, UNSIGNED, WEIGHT};
use super::joins::add_fact;
use super::piece::{Piece, Signature};
use super::{Draw, Generator, aggregates, data, extremes, joins, records, recursion};
use crate::value::Kind;

/// Changes a piece, if one of its relations suits.
type Feature = fn(&Generator, &mut Piece) -> Option<()>;

const BASES: [Draw; 10] = [
    given,
    joins::rules,
    records::nested,
    recursion::carried,
    recursion::carried,
    recursion::on_graphs,
    recursion::on_graphs,
    recursion::any,
    recursion::counting,
    costs,
];

pub fn choice(generator: &Generator) -> Option<Piece> {
    with(generator, &BASES, add_choice)
}

pub fn subsumption(generator: &Generator) -> Option<Piece> {
    with(generator, &[&BASES[..], &[costs, costs]].concat(), add_subsumption)
}

/// A subsumption whose body reads what the recursion derives from the two tuples, one round or two after them.
pub fn late_subsumption(generator: &Generator) -> Option<Piece> {
    let random = &generator.random;
    let mut piece = random.pick(&[given, costs, recursion::carried, recursion::on_graphs])(generator)?;
    let is_ordered = |it: &Signature| it.columns.last().is_some_and(|&sort| generator.kind(sort) != Kind::Record);
    let relation = target(generator, &piece, is_ordered)?;
    let last = relation.columns.len() - 1;
    let key: Vec<String> = (0..last).map(|column| format!("k{column}")).collect();
    let row = |values: &[&str]| key.iter().cloned().chain(values.iter().map(|it| it.to_string())).collect::<Vec<_>>();
    let [lower, upper] = ["a", "b"].map(|value| relation.atom(&row(&[value])));
    let mut body = vec![lower.clone(), upper.clone(), format!("b {} a", random.pick(&["<", ">"]))];
    for _ in 0..random.within(1..=2) {
        let columns = [&relation.columns[..], &relation.columns[last..]].concat();
        let replaces = piece.declare(generator, columns).atom(&row(&["a", "b"]));
        piece.rule(generator, replaces.clone(), body);
        body = vec![replaces];
    }
    piece.rule(generator, format!("{lower} <= {upper}"), body);
    piece.shows_repeats = true;
    if random.chance(15) {
        add_limit(generator, &mut piece);
    }
    Some(piece)
}

pub fn equivalence(generator: &Generator) -> Option<Piece> {
    with(
        generator,
        &[given, joins::rules, pairs, pairs, recursion::carried, recursion::on_graphs, recursion::any],
        add_eqrel,
    )
}

/// A choice among the pairs of an equivalence, of a join or of a product.
pub fn choice_among_pairs(generator: &Generator) -> Option<Piece> {
    let random = &generator.random;
    let mut piece = Piece::default();
    let other = random.choose([NODE, OTHER].into_iter().filter(|&sort| generator.kind(sort) != Kind::Record))?;
    let body = match random.below(3) {
        0 if other == NODE => {
            let same = piece.declare(generator, vec![NODE, NODE]);
            piece.qualifiers.push((same.id, "eqrel".into()));
            piece.rule(generator, same.atom(&["x", "y"]), [generator.edge("x", "y")?]);
            vec![same.atom(&["x", "y"]), generator.atom_over(&[(NODE, "x"), (WEIGHT, "w")])?]
        }
        1 => vec![generator.atom_over(&[(NODE, "x"), (WEIGHT, "w")])?, generator.atom_over(&[(other, "y")])?],
        _ => {
            let rest = [(NODE, "m"), (other, "y"), (WEIGHT, "w")];
            let split = || Some(vec![generator.atom_over(&rest[..2])?, generator.atom_over(&[rest[0], rest[2]])?]);
            [vec![generator.edge("x", "m")?], generator.atom_over(&rest).map(|it| vec![it]).or_else(split)?].concat()
        }
    };
    let head = piece.declare(generator, [NODE, other, WEIGHT][..random.within(2..=3)].to_vec());
    let keys = if generator.kind(NODE) != Kind::Record && random.chance(40) { "c0, c1" } else { "c0" };
    piece.qualifiers.push((head.id, format!("choice-domain {keys}")));
    piece.rule(generator, head.atom(&["x", "y", "w"]), body);
    Some(piece)
}

/// A linear recursion from a few nodes that chooses one way to each node, in one relation or in two that take turns.
pub fn spanning_forest(generator: &Generator) -> Option<Piece> {
    let random = &generator.random;
    let mut piece = Piece::default();
    let columns = &[NODE, NODE, NUMBER][..random.within(2..=3)];
    let relations: Vec<_> = (0..random.within(1..=2)).map(|_| piece.declare(generator, columns.to_vec())).collect();
    let choosers = relations[..random.within(1..=relations.len())].iter();
    piece.qualifiers.extend(choosers.map(|it| (it.id, "choice-domain c0".into())));
    let roots = (0..3).map(|_| generator.constant(NODE));
    piece.items.extend(roots.map(|root| relations[0].atom(&[&root, &root, "0"]) + "."));
    for (index, (from, to)) in [("x", "y"), ("y", "x")].into_iter().enumerate() {
        let body = [relations[index % relations.len()].atom(&["x", "_", "n"]), generator.edge(from, to)?];
        piece.rule(generator, relations[(index + 1) % relations.len()].atom(&["y", "x", "(n + 2) % 3"]), body);
    }
    (generator.kind(NODE) != Kind::Record).then_some(piece)
}

/// A subsumption that keeps the least or the greatest symbols, and perhaps spreads them along edges.
pub fn best_symbol(generator: &Generator) -> Option<Piece> {
    let random = &generator.random;
    let sort = random.choose([NODE, OTHER, SYMBOL].into_iter().filter(|&it| generator.kind(it) == Kind::Symbol))?;
    let mut piece = Piece::default();
    let head = piece.declare(generator, [NODE, sort, WEIGHT][..random.within(2..=3)].to_vec());
    let mut body = vec![generator.atom_over(&[(NODE, "x"), (WEIGHT, "w")])?];
    body.push(generator.atom_over(&[(NODE, "x"), (sort, "a")]).or_else(|| generator.atom_over(&[(sort, "a")]))?);
    piece.rule(generator, head.atom(&["x", "a", "w"]), body);
    if random.chance(50) {
        piece.rule(generator, head.atom(&["y", "a", "w"]), [head.atom(&["x", "a", "w"]), generator.edge("x", "y")?]);
    }
    let mut tests = vec![format!("b {} a", random.pick(&["<", "<=", ">", ">="]))];
    tests.extend((head.columns.len() > 2 && random.chance(50)).then(|| "v <= w".into()));
    tests.extend(random.chance(20).then(|| format!("b != {}", generator.constant(sort))));
    piece.rule(generator, format!("{} <= {}", head.atom(&["x", "a", "w"]), head.atom(&["x", "b", "v"])), tests);
    Some(piece)
}

pub fn limit(generator: &Generator) -> Option<Piece> {
    with(generator, &[&BASES[2..], &[extremes::best_paths, extremes::labels]].concat(), add_limit)
}

pub fn deltas(generator: &Generator) -> Option<Piece> {
    with(generator, &[&BASES[..], &[extremes::best_paths, extremes::labels]].concat(), add_delta)
}

pub fn rounds(generator: &Generator) -> Option<Piece> {
    with(generator, &BASES[2..], add_round)
}

/// Features in combinations whose results are open.
pub fn open_mixture(generator: &Generator) -> Option<Piece> {
    let mut piece = generator.random.pick(&[&BASES[2..], &[pairs, pairs]].concat())(generator)?;
    piece.is_open = true;
    let features: [Feature; 5] = [add_eqrel, add_round, add_choice, add_delta, add_limit];
    features.iter().filter(|_| generator.random.chance(60)).for_each(|feature| _ = feature(generator, &mut piece));
    piece.rename_as_open();
    Some(piece)
}

/// A piece with one feature, and often with others.
fn with(generator: &Generator, bases: &[Draw], feature: Feature) -> Option<Piece> {
    let random = &generator.random;
    let mut piece = random.pick(bases)(generator)?;
    feature(generator, &mut piece)?;
    let is_folded = piece.items.iter().any(|item| item.contains("min(a") || item.contains("max(a"));
    let others: &[Feature] = &[add_limit, add_delta, add_choice, add_subsumption, add_eqrel, add_round, add_data];
    for other in &others[..if is_folded { 2 } else { others.len() }] {
        if random.chance(15) {
            other(generator, &mut piece);
        }
    }
    Some(piece)
}

/// A relation that has only facts and a file.
fn given(generator: &Generator) -> Option<Piece> {
    let columns = generator.random.pick(&[&[NODE, NODE][..], &[NODE, NODE], &[NODE, WEIGHT], &[NODE, NODE, WEIGHT]]);
    Some(data::relation(generator, columns.to_vec()))
}

/// Paths with one cost or two, up to a bound.
fn costs(generator: &Generator) -> Option<Piece> {
    let mut piece = Piece::default();
    let columns = &[NODE, WEIGHT, NUMBER][..generator.random.within(2..=3)];
    let head = piece.declare(generator, columns.to_vec());
    let step = |from, to| generator.atom_over(&[(NODE, from), (NODE, to), (WEIGHT, "b")]);
    let bound = Body::new(generator).small(generator.kind(WEIGHT), 4..=14);
    piece.rule(generator, head.atom(&["y", "b", "0"]), [generator.atom_over(&[(NODE, "x")])?, step("x", "y")?]);
    let body = [head.atom(&["x", "a", "n"]), step("x", "y")?, format!("a < {bound}")];
    piece.rule(generator, head.atom(&["y", "a + b", generator.random.pick(&["min(n + 1, 6)", "(n + 1) % 3"])]), body);
    Some(piece)
}

/// Some pairs of nodes, and perhaps those that they lead to in step, as in a congruence closure.
fn pairs(generator: &Generator) -> Option<Piece> {
    let mut piece = Piece::default();
    let head = piece.declare(generator, vec![NODE, NODE]);
    piece.rule(generator, head.atom(&["x", "y"]), [generator.edge("x", "y")?, generator.atom_over(&[(NODE, "x")])?]);
    if generator.random.chance(50) {
        let body = [head.atom(&["m", "n"]), generator.edge("m", "x")?, generator.edge("n", "y")?];
        piece.rule(generator, head.atom(&["x", "y"]), body);
    }
    Some(piece)
}

/// One of the relations that the rules of a piece fill.
fn target(generator: &Generator, piece: &Piece, suits: impl Fn(&Signature) -> bool) -> Option<Signature> {
    generator.random.choose(piece.relations.iter().filter(|it| it.delta_of.is_none() && suits(it))).cloned()
}

fn add_choice(generator: &Generator, piece: &mut Piece) -> Option<()> {
    let random = &generator.random;
    let relation = target(generator, piece, |it| !it.columns.is_empty() && !piece.has(it, ""))?;
    let arity = relation.columns.len();
    let mut keys: Vec<Vec<usize>> = (0..random.pick(&[1, 1, 2, 2, 3]))
        .map(|_| random.shuffled(0..arity)[..random.within(1..=arity.min(3)).min(random.within(1..=2))].to_vec())
        .collect();
    // The order of records is open, so rivals must agree in them.
    for key in keys.iter_mut().filter(|_| !piece.is_open) {
        let is_missing =
            |column: &usize| generator.kind(relation.columns[*column]) == Kind::Record && !key.contains(column);
        key.extend((0..arity).filter(is_missing).collect::<Vec<_>>());
    }
    let name = |column: &usize| format!("c{column}");
    let keys = keys.iter().map(|key| format!("({})", key.iter().map(name).collect::<Vec<_>>().join(", ")));
    piece.qualifiers.push((relation.id, format!("choice-domain {}", keys.collect::<Vec<_>>().join(", "))));
    Some(())
}

/// Which pairs of an equivalence are joined again when classes unite is open, so nothing may show that.
fn add_eqrel(generator: &Generator, piece: &mut Piece) -> Option<()> {
    let is_pair = |it: &Signature| it.columns.len() == 2 && it.columns[0] == it.columns[1] && !piece.has(it, "");
    let relation = target(generator, piece, is_pair).filter(|_| !piece.shows_repeats)?;
    piece.qualifiers.push((relation.id, "eqrel".into()));
    Some(())
}

fn may_show_repeats(piece: &Piece) -> bool {
    piece.is_open || !piece.relations.iter().any(|relation| piece.has(relation, "eqrel"))
}

fn add_subsumption(generator: &Generator, piece: &mut Piece) -> Option<()> {
    let random = &generator.random;
    let relation = target(generator, piece, |it| !it.columns.is_empty() && may_show_repeats(piece))?;
    let mut body = Body::new(generator);
    let (mut lower, mut upper) = (Vec::new(), Vec::new());
    let compared = &random.shuffled(0..relation.columns.len())[..random.pick(&[1, 1, 2]).min(relation.columns.len())];
    for (column, &sort) in relation.columns.iter().enumerate() {
        if !compared.contains(&column) && random.chance(15) {
            let term = match generator.kind(sort) {
                Kind::Record => body.pattern(sort, &body.clone(), 1),
                _ => generator.constant(sort),
            };
            upper.push(if random.chance(70) { term.clone() } else { "_".into() });
            lower.push(term);
            continue;
        }
        let one = if !compared.contains(&column) && random.chance(12) { "_".into() } else { body.fresh(sort) };
        let other = if compared.contains(&column) { body.fresh(sort) } else { one.clone() };
        if compared.contains(&column) {
            let test = dominance(generator, sort, [&one, &other], compared.len() > 1);
            body.literals.push(test);
        }
        lower.push(one);
        upper.push(other);
    }
    match random.below(10) {
        0 => body.literals.extend(body.filter()),
        1 => body.join_any(),
        2 => body.join(&target(generator, piece, |_| true)?),
        3 => body.decorate(),
        4 => _ = aggregates::add(&mut body, 0),
        _ => {}
    }
    piece.rule(generator, format!("{} <= {}", relation.atom(&lower), relation.atom(&upper)), body.literals);
    piece.shows_repeats = true;
    Some(())
}

/// When one value gives way to another. It need not be an order.
fn dominance(generator: &Generator, sort: Sort, [one, other]: [&str; 2], is_pareto: bool) -> String {
    let random = &generator.random;
    let linked = generator.atom_over(&[(sort, one), (sort, other)]).filter(|_| random.chance(20));
    linked.unwrap_or_else(|| match generator.kind(sort) {
        Kind::Record => format!("{other} {} {}", random.pick(&["=", "!="]), generator.constant(sort)),
        _ if is_pareto => format!("{other} {} {one}", random.pick(&["<=", ">="])),
        _ => format!("{other} {} {one}", random.pick(&["<", "<", "<", ">", ">", "<=", ">="])),
    })
}

fn add_limit(generator: &Generator, piece: &mut Piece) -> Option<()> {
    let start = |relation: &Signature| format!(".limitsize {}(", relation.name());
    let relation = target(generator, piece, |it| !piece.items.iter().any(|item| item.starts_with(&start(it))))?;
    let most = generator.random.within(1..=generator.domains[NODE].values.len() * generator.random.pick(&[1, 2, 6]));
    piece.items.push(format!("{}n={most})", start(&relation)));
    Some(())
}

fn add_delta(generator: &Generator, piece: &mut Piece) -> Option<()> {
    let observed = target(generator, piece, |_| true)?;
    let (id, delta_of) = (generator.relations.len() + piece.relations.len(), Some(observed.name()));
    let (columns, order) =
        ([&observed.columns[..], &[UNSIGNED]].concat(), [&observed.order[..], &[observed.order.len()]].concat());
    piece.relations.push(Signature { id, columns, order, delta_of, ..observed });
    Some(())
}

/// Makes a recursive rule depend on the round, or adds a relation of the same recursion that records it.
fn add_round(generator: &Generator, piece: &mut Piece) -> Option<()> {
    let random = &generator.random;
    let relation = target(generator, piece, |_| may_show_repeats(piece))?;
    let atom = format!("{}(", relation.name());
    let is_recursive = |rule: &&mut String| {
        rule.split_once(":-")
            .is_some_and(|(head, body)| head.starts_with(&atom) && !head.contains("<=") && body.contains(&atom))
    };
    let rule = random.choose(piece.items.iter_mut().filter(is_recursive))?;
    rule.pop();
    *rule += &format!(", recursive_iteration_cnt() {} {}u.", random.pick(&["<", "!=", "% 4u <"]), random.within(2..=5));
    if let Some(atom) = generator.atom_over(&[(UNSIGNED, "u")]).filter(|_| random.chance(30)) {
        rule.pop();
        *rule += &format!(", 0 < count : {{ {atom}, u % 5u != recursive_iteration_cnt() }}.");
    }
    if random.chance(60) {
        let mut body = Body::new(generator);
        let row: Vec<String> = relation.columns.iter().map(|&sort| body.fresh(sort)).collect();
        let stamped = piece.declare(generator, [&relation.columns[..], &[UNSIGNED]].concat());
        let with = |round: &str| stamped.atom(&[&row[..], &[round.into()]].concat());
        piece.rule(generator, with("recursive_iteration_cnt()"), [relation.atom(&row)]);
        piece.rule(generator, relation.atom(&row), [with("2u")]);
    }
    piece.shows_repeats = true;
    Some(())
}

/// Facts and a file, which meet the same reconciliation as what is derived.
fn add_data(generator: &Generator, piece: &mut Piece) -> Option<()> {
    let relation = target(generator, piece, |_| piece.files.is_empty())?;
    add_fact(generator, piece, &relation);
    let row = |_| relation.columns.iter().map(|&sort| generator.random.pick(&generator.domains[sort].values)).collect();
    data::add_file(generator, piece, &relation, &(0..generator.random.within(1..=30)).map(row).collect::<Vec<_>>());
    Some(())
}
