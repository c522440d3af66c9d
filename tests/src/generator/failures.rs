//! Operations that can fail, with literals that may or may not keep the bad bindings from them.

use super::Generator;
use super::body::{Body, split};
use super::domain::{NODE, NUMBER, PAIR, SYMBOL, Sort};
use super::piece::Piece;

/// A piece whose guard keeps every bad binding away, wherever the two are written.
pub fn guarded(generator: &Generator) -> Option<Piece> {
    draw(generator, true)
}

/// A piece that fails unless its data or its other literals happen to spare it.
pub fn unguarded(generator: &Generator) -> Option<Piece> {
    Some(Piece { may_fail: true, ..draw(generator, false)? })
}

/// A piece that overflows for the values that its rule rejects, in a part that the planner likes to compute ahead of it.
pub fn guarded_overflow(generator: &Generator) -> Option<Piece> {
    let random = &generator.random;
    let mut piece = Piece::default();
    let [risky, safe] = [(); 2].map(|()| piece.declare(generator, vec![NODE, NUMBER]));
    let source = generator.atom_over(&[(NODE, "x")])?;
    let is_good = format!("x {} {}", random.pick(&["!=", "=", "!="]), generator.constant(NODE));
    let limit = if generator.is_narrow() { i32::MAX.into() } else { i64::MAX };
    piece.rule(generator, risky.atom(&["x", "range(1, 4)"]), [source.clone(), is_good.clone()]);
    piece.rule(
        generator,
        risky.atom(&["x", &format!("{limit} - range(0, 2)")]),
        [source.clone(), format!("!({is_good})")],
    );
    piece.rule(generator, safe.atom(&["x", "range(1, 3)"]), [source, is_good]);
    let (each, guard) = (risky.atom(&["x", "n"]), safe.atom(&["x", "m"]));
    let fold = |what: &str| format!("t = {what} : {{ {each} }}");
    let (value, mut body) = match random.below(8) {
        0 => ("t", vec![fold("sum n")]),
        1 => ("t", vec![fold(random.pick(&["sum n * 3", "min n * n", "max n + 2"]))]),
        2 => ("t", vec![format!("t = sum n : {{ {each}, {} }}", safe.atom(&["x", "_k"]))]),
        3 => ("sum(n)", vec![each]),
        4 => ("max(n * 2)", vec![each]),
        5 => ("t", vec![each, "k = n * 4".into(), format!("t = count : {{ {}, j < k }}", safe.atom(&["_y", "j"]))]),
        6 => ("n", vec![each, safe.atom(&["_y", "j"]), "(n * 2) % 3 = (j + 1) % 3".into()]),
        _ => ("t", vec![format!("t = max u : {{ u = sum n : {{ {each} }} }}")]),
    };
    body.push(guard);
    let head = piece.declare(generator, vec![NODE, NUMBER]);
    if !value.contains('(') && random.chance(40) {
        piece.rule(generator, head.atom(&["x", "m"]), [safe.atom(&["x", "m"]), generator.edge("x", "_")?]);
        body.extend([head.atom(&["w", "_"]), generator.edge("w", "x")?]);
    }
    piece.rule(generator, head.atom(&["x", value]), body);
    Some(piece)
}

fn draw(generator: &Generator, guarded: bool) -> Option<Piece> {
    // Whether an operation is tried at all depends on what is demanded.
    if generator.has_magic {
        return None;
    }
    let random = &generator.random;
    let mut piece = Piece::default();
    let mut body = Body::new(generator);
    let sort = if random.chance(30) && generator.relation_with(SYMBOL, 1).is_some() { SYMBOL } else { NUMBER };
    body.join(generator.relation_with(sort, 1)?);
    let risky = body.variable(sort)?;
    for _ in 0..random.below(3) {
        body.join_any();
    }
    body.decorate();

    let (operation, guard) = if sort == SYMBOL {
        (format!("to_number({risky})"), format!("match(\"-?[0-9]+.*\", {risky})"))
    } else {
        let bad = generator.constant(NUMBER);
        let operation = format!("({} {} ({risky} - {bad}))", body.term(NUMBER, 0), random.pick(&["/", "%"]));
        (operation, format!("{risky} {} {bad}", random.pick(&["!=", ">"])))
    };
    if guarded && random.chance(50) {
        body.literals.push(guard);
    } else if guarded && random.chance(50) {
        body.literals.push(indirect(&body, sort, &risky, &guard));
    } else if guarded {
        // The guard is another relation, which has to be joined before the operation is tried.
        let safe = piece.declare(generator, vec![sort]);
        piece.rule(generator, safe.atom(&[&risky]), [generator.atom_over(&[(sort, &risky)])?, guard]);
        body.literals.push(safe.atom(&[&risky]));
    }

    if random.chance(25) {
        // A second operation, which fails for other values or for none.
        let divisor = format!("({} + {})", body.term(NUMBER, 0), random.pick(&[3, 1000]));
        body.literals.push(format!("12 / {divisor} {} 2", random.pick(&["<", "!="])));
    }

    let (mut columns, mut terms) = split(body.some_variables(2));
    let shown = match random.below(12) {
        0 | 1 => Some(operation),
        2 => {
            body.literals.push(format!("{operation} {} {}", random.pick(&["<", ">=", "!="]), body.term(NUMBER, 0)));
            None
        }
        3 => {
            body.literals.push(random.pick(&["", "!"]).to_owned() + &generator.atom_over(&[(NUMBER, &operation)])?);
            None
        }
        4 => {
            let atom = generator.atom_over(&[(NUMBER, "local")])?;
            body.literals.push(format!("total = sum part : {{ {atom}, part = local + {operation} }}"));
            Some("total".into())
        }
        5 => {
            terms.push(format!("[{}, {operation}]", body.term(NODE, 0)));
            columns.push(PAIR);
            None
        }
        6 => {
            let text = format!("ord(to_string({operation})) != ord({})", body.term(SYMBOL, 0));
            body.literals.push(text);
            None
        }
        7 | 8 => {
            let (atom, function) = (generator.atom_over(&[(NUMBER, "local")])?, random.pick(&["min", "max", "sum"]));
            let test = random.pick(&["local < key", "local = key"]);
            let inner = generator.atom_over(&[(NUMBER, "key")]).filter(|_| random.chance(50));
            let fold =
                inner.map_or(format!("{function} local : {{ {atom}, {test} }}"), |it| format!("{function} 1 : {it}"));
            body.literals.extend([format!("key = {operation}"), format!("total = {fold}")]);
            Some("total".into())
        }
        9 => {
            body.literals.push(format!("result = {operation}"));
            Some("result + 0 * autoinc()".into())
        }
        _ => {
            let result = body.fresh(NUMBER);
            body.literals.push(format!("{result} = {operation}"));
            body.literals.extend(body.filter());
            random.chance(80).then_some(result)
        }
    };
    columns.extend(shown.iter().map(|_| NUMBER));
    terms.extend(shown);
    let head = piece.declare(generator, columns);
    piece.rule(generator, head.atom(&terms), body.literals);
    Some(piece)
}

/// A literal that says what a guard does by way of an aggregate, or of an operation that could fail itself.
fn indirect(body: &Body, sort: Sort, risky: &str, guard: &str) -> String {
    match guard.split_once(" != ") {
        Some((_, bad)) if sort == NUMBER && body.generator.random.chance(70) => {
            format!("7 / (1 + lnot ({risky} - {bad})) = 7")
        }
        _ => format!("1 = count : {{ {guard} }}"),
    }
}
