//! Checked arithmetic beside 128-bit arithmetic: in rules, in functions and in sums, it agrees or fails.

use draupnir::testing::{Tuning, tune};
use draupnir::{Database, Error, ErrorKind, Inputs, Options, Program, Settings};
use draupnir_tests::random::Random;
use draupnir_tests::seeds::check_seeds;

/// A term over `a`, `b` and `c`.
struct Term {
    text: String,
    /// None where 128 bits do not hold it, or it divides by zero.
    exact: Option<i128>,
    /// Whether it and all its parts are numbers.
    fits: bool,
}

fn edge_value(random: &Random) -> i64 {
    let near = random.pick(&[0, 0, 0, 1 << 21, 1 << 31, 3_037_000_499, 1 << 53, 1 << 62, i64::MAX]);
    let value = near.saturating_add(random.below(7) as i64 - 3);
    if random.chance(35) { !value } else { value }
}

fn term(random: &Random, values: [i64; 3], depth: usize) -> Term {
    if depth == 0 {
        let at = random.below(3);
        return Term { text: ["a", "b", "c"][at].into(), exact: Some(values[at].into()), fits: true };
    }
    let left = term(random, values, depth - 1);
    let right = term(random, values, random.below(depth));
    let both = left.exact.zip(right.exact);
    let (text, exact, uses_right) = match random.pick(&["+", "+", "-", "-", "*", "*", "/", "^", "negate"]) {
        "negate" => (format!("(-{})", left.text), left.exact.and_then(i128::checked_neg), false),
        "^" => (format!("({} ^ 3)", left.text), left.exact.and_then(|it| it.checked_pow(3)), false),
        sign => {
            let apply = match sign {
                "+" => i128::checked_add,
                "-" => i128::checked_sub,
                "*" => i128::checked_mul,
                _ => i128::checked_div,
            };
            (format!("({} {sign} {})", left.text, right.text), both.and_then(|(a, b)| apply(a, b)), true)
        }
    };
    let fits = left.fits && (right.fits || !uses_right) && exact.is_some_and(|it| i64::try_from(it).is_ok());
    Term { text, exact, fits }
}

fn values_of(program: &Program, inputs: Inputs, options: &Options) -> Result<Vec<i64>, Error> {
    program.eval(inputs, options)?.relation("r")?.rows().collect()
}

fn shown(rules: &str, settings: &Settings) -> Result<String, Error> {
    let text = format!("{rules} .output r");
    let results =
        Program::parse_with("values.dl", text, settings)?.eval(Inputs::new(), &Options::new().sorted(true))?;
    let rows = crate::updates::texts(results.relation("r")?)?;
    Ok(rows.join(" "))
}

#[test]
fn a_term_is_exact_or_fails_wherever_it_stands() {
    check_seeds(150, |seed| {
        let random = Random::new(seed);
        let values = [(); 3].map(|()| edge_value(&random));
        let Term { text, exact, fits } = term(&random, values, random.within(1..=3));
        let function = ".fun f(a: number, b: number, c: number): number";
        let places = [
            format!("r({text}) :- v(a, b, c)."),
            format!("r(x) :- x = min {text} : v(a, b, c)."),
            format!("r(sum(x)) :- v(a, b, c), x = {text}."),
            format!("{function} {{ {text} }} r(@f(a, b, c)) :- v(a, b, c)."),
            format!(
                "{function} {{ var x = 0; for _ in range(0, 2) {{ x = {text}; }} x }} r(@f(a, b, c)) :- v(a, b, c)."
            ),
        ];
        for place in places {
            let rules = format!(".decl v(a: number, b: number, c: number) .decl r(x: number) .output r {place}");
            let program = Program::parse("term.dl", &rules).map_err(|error| error.to_string())?;
            let inputs = Inputs::new().rows("v", [(values[0], values[1], values[2])]);
            match values_of(&program, inputs, &Options::new().threads(1)) {
                Ok(rows) if rows.len() == 1 && exact.is_none_or(|exact| exact == rows[0].into()) => {}
                Err(error) if !fits && error.kind() == ErrorKind::Evaluation => {}
                other => return Err(format!("{rules}\nfor {values:?} is {exact:?}, but gave {other:?}")),
            }
        }
        Ok(())
    });
}

/// Items that cancel must not overflow on the way, in whatever order the threads take them.
#[test]
fn a_sum_fails_just_where_its_total_does_not_fit() {
    let head =
        ".decl item(key: number, id: number, n: number) .decl t(key: number, n: number) .decl r(n: number) .output r
        .fun total(all: number*): number { var s = 0; for n in all { s += n; } s }
        r(n) :- t(_, n).";
    let rules = [
        "t(k, sum(n)) :- item(k, _, n).",
        "t(k, s) :- item(k, _, _), s = sum n : item(k, _, n).",
        "t(k, s) :- item(k, _, _), s = @total(n) : { item(k, _, n) }.",
    ];
    let programs = rules.map(|rule| Program::parse("sum.dl", format!("{head} {rule}")).unwrap());
    check_seeds(60, |seed| {
        let random = Random::new(seed);
        let mut items: Vec<(i64, i64)> = Vec::new();
        for key in 0..random.within(1..=3) as i64 {
            let pairs = Vec::from_iter((0..random.pick(&[0, 2, 1500])).map(|_| edge_value(&random).max(-i64::MAX)));
            items.extend(pairs.iter().flat_map(|&value| [(key, value), (key, -value)]));
            items.extend((0..random.within(1..=3)).map(|_| (key, edge_value(&random))));
        }
        let total = |key| items.iter().filter(|it| it.0 == key).map(|it| i128::from(it.1)).sum::<i128>();
        let expected: Option<std::collections::BTreeSet<i64>> = items
            .iter()
            .map(|it| it.0)
            .collect::<std::collections::BTreeSet<_>>()
            .into_iter()
            .map(|key| total(key).try_into().ok())
            .collect();
        let rows: Vec<_> =
            random.shuffled(items.clone()).into_iter().zip(0..).map(|((key, n), id)| (key, id, n)).collect();
        let tuning = Tuning { miniature: true, spill_everything: random.chance(30), ..Tuning::default() };
        let options = tune(Options::new().threads(random.within(1..=4)).memory(256 << 20), tuning);
        for program in &programs {
            match (values_of(program, Inputs::new().rows("item", rows.clone()), &options), &expected) {
                (Ok(totals), Some(expected)) if *expected == totals.iter().copied().collect() => {}
                (Err(error), None) if error.to_string().contains("overflow in a sum") => {}
                (other, _) => return Err(format!("the totals are {expected:?}, but it gave {other:?}")),
            }
        }
        Ok(())
    });
}

/// Each has the rules of `r`, its rows when it is checked or a part of the error, and its rows as Soufflé has them.
#[test]
fn a_value_is_right_or_an_error_that_names_the_switch() {
    const MAX: &str = "9223372036854775807";
    let number = |term: &str| format!(".decl r(x: number) r({term}).");
    let symbol = |term: &str| format!(".decl r(x: symbol) r({term}).");
    let unsigned = |term: &str| format!(".decl r(x: unsigned) r({term}).");
    let least = "[-9223372036854775808]";
    let pay = ".decl pay(id: number, v: number) pay(1, 10). pay(2, 10). .decl ok(v: number) ok(10). .decl r(x: number)";
    let patterns = r#".decl p(s: symbol) p("a"). p("("). .decl r(x: number)"#;
    let cases = [
        (number(&format!("{MAX} + 1")), Err("overflow in 9223372036854775807 + 1"), least),
        (number("3 ^ 35"), Ok("[50031545098999707]"), "[50031545098999704]"),
        (number("10 ^ 19"), Err("overflow in 10 ^ 19"), least),
        (number("0 ^ -1"), Err("division by zero"), least),
        (number("1 bshl 65"), Err("from 0 to 63"), "[2]"),
        (number("to_number(\"1,234\")"), Err("goes on with \",234\""), "[1]"),
        (number("to_number(\"3.000\")"), Err("goes on with \".000\""), "[3]"),
        (number("to_number(\" 12.0 \")"), Ok("[12]"), "[12]"),
        (number("to_number(2.9)"), Ok("[2]"), "[2]"),
        (number("to_number(10.0 ^ 30.0)"), Err("overflow in to_number(1e30)"), least),
        (number("to_number(18446744073709551615u)"), Err("as(x, number)"), "[-1]"),
        (number("to_number(to_float(9007199254740993))"), Err("would lose digits"), "[9007199254740992]"),
        (number("to_number(to_float(4611686018427387904))"), Ok("[4611686018427387904]"), "[4611686018427387904]"),
        (number("to_number(to_float(\"9007199254740993\"))"), Err("more digits"), "[9007199254740992]"),
        (number("to_number(9007199254740993 + 0.0)"), Err("does not fit in `float`"), "[9007199254740992]"),
        (unsigned("to_unsigned(-1)"), Err("as(x, unsigned)"), "[18446744073709551615]"),
        (unsigned("0 - 1"), Ok("[18446744073709551615]"), "[18446744073709551615]"),
        (unsigned("3 ^ 40"), Ok("[12157665459056928801]"), "[12157665459056928768]"),
        (symbol("to_string(1.5)"), Ok("[\"1.500000\"]"), "[\"1.500000\"]"),
        (symbol("to_string(0.0000001)"), Ok("[\"1e-7\"]"), "[\"0.000000\"]"),
        (symbol("substr(\"abc\", 7, 1)"), Ok("[\"\"]"), "[\"\"]"),
        (symbol("substr(\"abc\", -1, 1)"), Err("cannot start at -1"), "[\"\"]"),
        (
            format!(".fun f(x: number): number {{ abs(x) }} {}", number(&format!("@f(-{MAX} - 1)"))),
            Err("in abs("),
            least,
        ),
        (
            format!(
                ".fun f(x: number): number* {{ for i in range(x - 3, x, 2) {{ emit x - i; }} }} {}",
                number(&format!("@f({MAX})"))
            ),
            Ok("[1] [3]"),
            "[1] [3]",
        ),
        (
            format!(".fun f(x: number): bool {{ x > 9 || x * x < 5 }} {}", number(&format!("@f({MAX})"))),
            Ok("[1]"),
            "[1]",
        ),
        (format!(".decl n, r(x: number) n(1). n(2). n({MAX}). r(y) :- n(x), n(y), y = x + 1."), Ok("[2]"), "[2]"),
        (format!("{patterns} r(1) :- p(s), match(s, \"a\")."), Err("the pattern \"(\" has"), "[1]"),
        (format!("{patterns} r(1) :- p(s), !match(s, \"b\"), s != \"(\"."), Ok("[1]"), "[1]"),
        (format!("{patterns} r(1). r(2) :- p(s), match(\"[\", s)."), Err("the pattern \"[\" has"), "[1]"),
        (format!("{pay} r(sum(v)) :- pay(_, v), ok(v)."), Ok("[20]"), "[20]"),
        (format!("{pay} r(s) :- s = sum v : {{ pay(_, v), ok(v) }}."), Err("a `_` merges rows"), "[10]"),
        (format!("{pay} r(1) :- 0 < count : {{ pay(_, v), ok(10) }}."), Ok("[1]"), "[1]"),
        (format!("{pay} r(n) :- ok(v), n = count : {{ pay(_, v), ok(v) }}."), Err("would miss 1"), "[1]"),
        (format!("{pay} r(n) :- n = count : {{ ok(v), pay(_, v) }}."), Ok("[1]"), "[1]"),
        (format!("{pay} r(s) :- s = sum id : {{ pay(id, v), pay(_, v) }}."), Ok("[3]"), "[3]"),
        (
            ".decl n, r(x: number) n(range(0, 65536)). r(count()) :- n(_), n(_a), n(_b), n(_c), n(_d).".into(),
            Err("overflow"),
            "[0]",
        ),
    ];
    for (rules, checked, wrapped) in cases {
        match (shown(&rules, &Settings::new()), checked) {
            (Ok(rows), Ok(expected)) => assert_eq!(rows, expected, "{rules}"),
            (Err(error), Err(part)) => {
                let said = error.to_string();
                assert!(said.contains(part) && said.contains("`--souffle`"), "{rules}\n{said}");
            }
            (outcome, _) => panic!("{rules} gave {outcome:?}"),
        }
        assert_eq!(shown(&rules, &Settings::new().souffle(true)).unwrap(), wrapped, "{rules}");
    }
}

#[test]
fn each_of_two_sums_guards_the_other() {
    // For key 1 the sum of `a` overflows, and for key 2 that of `b`. For key 3 only a part of the sum of `a` does.
    let facts = ".decl a, b(key: number, x: number) .decl k(key: number) .decl r(key: number, s: number, t: number)
        k(1). k(2). k(3).
        a(1, 9223372036854775807). a(1, 1). b(1, -5).
        a(2, -7). b(2, -9223372036854775807). b(2, -2).
        a(3, 9223372036854775807). a(3, 5). a(3, -4294967297). b(3, 2). b(3, 4).";
    let [s, t] = ["s = sum x : { a(key, x)", "t = sum y : { b(key, y)"];
    // A second atom keeps a sum from being computed ahead of its rule.
    for (first, second, more) in [(s, t, ""), (t, s, ""), (s, t, ", k(key)"), (t, s, ", k(key)")] {
        let rules = |tests| format!("{facts} r(key, s, t) :- k(key), {first}{more} }}, {second}{more} }}, {tests}.");
        assert_eq!(shown(&rules("s > 0, t > 0"), &Settings::new()).unwrap(), "[3,9223372032559808515,6]");
        for tests in ["s > 0", "t > 0", "s > 0, t < 0"] {
            let error = shown(&rules(tests), &Settings::new()).unwrap_err();
            assert!(error.to_string().contains("overflow in a sum"), "{tests}: {error}");
        }
    }
}

#[test]
fn a_zone_is_applied_or_refused() {
    let time = |text: &str, form: &str| {
        let function = format!(".fun at(s: symbol): number {{ parse_date(s, \"%Y-%m-%d %H:%M{form}\") }}");
        shown(&format!("{function} .decl r(x: number) r(@at(\"1970-01-01 10:00{text}\"))."), &Settings::new())
    };
    let cases = [("+00", "%z", 10), ("Z", "%z", 10), ("-05", "%z", 15), ("+01:00", "%:z", 9), (" GMT", " %Z", 10)];
    for (text, form, hours) in cases.into_iter().chain([(" +03", " %Z", 7), (" -0500 (EST)", " %z (%Z)", 15)]) {
        assert_eq!(time(text, form).unwrap(), format!("[{}]", hours * 3600), "{text}");
    }
    for zone in [" EST", " Europe/Oslo", " UTC+1"] {
        assert!(time(zone, " %Z").unwrap_err().to_string().contains("has no fixed offset"), "{zone}");
    }
}

#[test]
fn an_update_that_overflows_changes_nothing() {
    let rules = ".decl item(id: number, n: number) .decl r(n: number) .output r
        .fun total(all: number*): number { var s = 0; for n in all { s += n; } s }";
    for rule in ["r(sum(n)) :- item(_, n).", "r(s) :- s = @total(n) : { item(_, n) }."] {
        let folder = tempfile::tempdir().unwrap();
        let program = Program::parse("sum.dl", format!("{rules} {rule}")).unwrap();
        let first = Inputs::new().rows("item", [(0, i64::MAX - 1)]);
        let database = Database::create(folder.path(), &program, first, &Options::new()).unwrap();
        for (id, is_taken) in [(1, true), (2, false)] {
            let mut transaction = database.transaction().unwrap();
            transaction.insert(Inputs::new().rows("item", [(id, 1)])).unwrap();
            assert_eq!(transaction.commit().is_ok(), is_taken, "{rule}");
            let totals: Result<Vec<i64>, _> = database.snapshot().unwrap().relation("r").unwrap().rows().collect();
            assert_eq!(totals.unwrap(), [i64::MAX]);
        }
    }
}

/// Node 2 is first at 1, which leads on to 4, and then at 21, which does not.
#[test]
fn a_stored_extreme_follows_what_came_from_a_value_that_was_bettered() {
    let rules = ".decl edge(x: number, y: number, w: number) .decl far(s: number, x: number, d: number) .output far
        far(1, 1, max(0)).
        far(s, y, max(d + w)) :- far(s, x, d), edge(x, y, w), d < 10.";
    let folder = tempfile::tempdir().unwrap();
    let edges = Inputs::new().rows("edge", [(1, 2, 1), (1, 3, 1), (3, 2, 20), (2, 4, 1)]);
    let options = tune(Options::new(), Tuning { never_recomputes: true, ..Tuning::default() });
    let database = Database::create(folder.path(), &Program::parse("far.dl", rules).unwrap(), edges, &options).unwrap();
    for inserts in [false, true] {
        let mut transaction = database.transaction().unwrap();
        let edge = Inputs::new().rows("edge", [(2, 4, 1)]);
        if inserts { transaction.insert(edge) } else { transaction.delete(edge) }.unwrap();
        transaction.commit().unwrap();
        assert_eq!(database.snapshot().unwrap().query("far(1, 4, 2)").unwrap().len(), u64::from(inserts));
    }
}

#[test]
fn an_overflow_does_not_wait_for_the_end_of_its_rule() {
    let error = shown(".decl r(x: number) r(x * 6364136223846793005) :- x = range(0, 2 ^ 60).", &Settings::new());
    assert!(error.unwrap_err().to_string().contains("overflow in"));
}
