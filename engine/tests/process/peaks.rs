//! Whatever grows with a program, a row or a value stays inside the budget, and a refusal names a budget that does.

use draupnir::{Database, Error, Inputs, MINIMUM_MEMORY, Monitor, Options, Program, Settings};

use crate::allocator::peak_of;
use crate::{advised, ran_alone};

/// The part of a budget that is left for code and stacks, which no allocator sees.
const CODE_BYTES: usize = 10 << 20;

const EDGES: &str = ".decl e(x: number, y: number) e(1, 1). e(1, 2).\n";
const RESULT: &str = ".decl r(x: number) .printsize r\n";

fn repeat(count: usize, separator: &str, part: impl Fn(usize) -> String) -> String {
    (0..count).map(part).collect::<Vec<_>>().join(separator)
}

fn lines(count: usize, line: impl Fn(usize) -> String) -> String {
    repeat(count, "\n", line) + "\n"
}

/// Does some work in the least budget, and then in each that a refusal names, up to a number of `refusals`.
fn stays_inside(shape: &str, refusals: usize, expected: u64, work: impl Fn(usize) -> Result<u64, Error>) {
    let mut budget = MINIMUM_MEMORY;
    for left in (0..=refusals).rev() {
        let (outcome, peak) = peak_of(|| work(budget));
        println!("{shape}: {} KiB of {} MiB", peak >> 10, budget >> 20);
        assert!(peak <= budget - CODE_BYTES, "{shape}: {peak} bytes in a budget of {budget}");
        match outcome {
            Ok(found) => return assert_eq!(found, expected, "{shape}"),
            Err(error) => {
                assert!(left > 0 && advised(&error) > budget, "{shape}, in a budget of {budget}: {error}");
                budget = advised(&error);
            }
        }
    }
}

/// Evaluates a program, whose sizes add up to `expected`.
fn check(shape: &str, refusals: usize, expected: u64, text: &str) {
    check_under(shape, refusals, expected, text, &Options::new());
}

fn check_under(shape: &str, refusals: usize, expected: u64, text: &str, options: &Options) {
    let folder = tempfile::tempdir().unwrap();
    stays_inside(shape, refusals, expected, |budget| {
        let program = Program::parse_with("rules.dl", text, &Settings::new().memory(budget))?;
        let report = program.run(&options.clone().memory(budget).threads(2).output_dir(folder.path()))?;
        Ok(report.sizes().map(|(_, size)| size).sum())
    });
}

#[test]
fn long_texts() {
    if ran_alone(|| Ok(())) {
        return;
    }
    check("facts", 1, 150_000, &(RESULT.to_owned() + &lines(150_000, |i| format!("r({i})."))));
    check("computed facts", 1, 10_000, &(RESULT.to_owned() + &lines(10_000, |i| format!("r({i} + 1)."))));
    let records = lines(30_000, |i| format!("r([{i}, [1, [2, nil]]])."));
    check("records", 1, 30_000, &format!(".type L = [a: number, b: L] .decl r(x: L) .printsize r {records}"));
    check("comments", 1, 1, &format!("{RESULT} r(1). {}", lines(250_000, |_| format!("// {:100}.", ""))));
    let types = lines(15_000, |i| format!(".type T{i} = A{i} {{x: number}} | B{i} {{}}"));
    check("types", 1, 1, &format!("{RESULT} r(1). {types}"));
    let relations = lines(12_000, |i| format!(".decl r{i}(x: number) r{i}(1). .printsize r{i}"));
    check("relations", 1, 12_000, &relations);
    check("outputs", 1, 0, &lines(1500, |i| format!(".decl r{i}(x: number) r{i}(1). .output r{i}")));
}

#[test]
fn shorthands() {
    if ran_alone(|| Ok(())) {
        return;
    }
    let doubled = format!("#define D(x) x x\n{RESULT}{}r(1).{}", "D(".repeat(17), ")".repeat(17));
    check("macros", 2, 1, &doubled);
    let choices = |rule| repeat(11, ", ", |i| format!("(e(x, {i}); e({rule}, x))"));
    check(
        "disjunctions",
        1,
        1,
        &(format!("{EDGES}{RESULT}") + &lines(2, |i| format!("r(x) :- {}, x = 1.", choices(i)))),
    );
    let nested = lines(12, |i| format!(".comp C{} {{ .init a = C{i} .init b = C{i} }}", i + 1));
    let components = format!(".comp C0 {{ {RESULT} r(1). r(x + 1) :- r(x), x < 2. }} {nested} .init c = C12");
    check("components", 2, 2 << 12, &components);
}

#[test]
fn plans() {
    if ran_alone(|| Ok(())) {
        return;
    }
    let steps = lines(400, |i| format!("r({}) :- r({i}), e(1, 1).", i + 1));
    check("many rules", 0, 401, &format!("{EDGES}{RESULT} r(0). {steps}"));
    let joins = lines(600, |i| format!("p(x, y) :- p(x, z), e(z, w), p(w, v), e(v, y), x < {i}."));
    let joins = format!("{EDGES} .decl p(x: number, y: number) .printsize p p(1, 1). {joins}");
    check("many joins", 0, 2, &joins);
    check_under("a profile", 0, 2, &joins, &Options::new().monitor(Monitor::profiling()));
    let chain = |atoms| repeat(atoms, ", ", |i| format!("e(x{i}, x{})", i + 1));
    let long =
        |atoms| format!(".decl e(x: number, y: number) .printsize e e(1, 1). e(x0, x{atoms}) :- {}.", chain(atoms));
    check("a long rule", 1, 1, &long(600));
    let strata = lines(4000, |i| format!(".decl r{}(x: number) r{0}(x) :- r{i}(x).", i + 1));
    check("strata", 1, 1, &format!(".decl r0(x: number) r0(1). .printsize r4000 {strata}"));
    let sums = lines(300, |i| format!("r({i}{}) :- e(x, 1).", " + x".repeat(200)));
    check("long terms", 1, 300, &format!("{EDGES}{RESULT}{sums}"));
    let equivalences = lines(600, |i| format!(".decl r{i}(x: number, y: number) eqrel r{i}(1, 2). .printsize r{i}"));
    check("equivalences", 1, 2400, &equivalences);
    let (columns, row) = (repeat(1500, ", ", |i| format!("c{i}: number")), repeat(1500, ", ", |_| "x".into()));
    check("a wide relation", 1, 2, &format!("{EDGES} .decl r({columns}) .printsize r r({row}) :- e(_, x)."));
    let quotients = repeat(200, ", ", |i| format!("y{i} = {i} / (x - 1)"));
    let total = repeat(200, " + ", |i| format!("y{i}"));
    check("failures", 0, 1, &format!("{EDGES}{RESULT} r({total}) :- e(_, x), {quotients}, !e(x, 1 + 0 * x)."));
}

#[test]
fn databases() {
    if ran_alone(|| Ok(())) {
        return;
    }
    let strata = lines(1500, |i| format!(".decl r{}(x: number) r{0}(x) :- r{i}(x).", i + 1));
    let atoms = repeat(100, ", ", |i| format!("r0(x{i}), x{i} = x{} band 3", (i + 1) % 100));
    for (shape, rules) in [("strata", strata), ("a long rule", format!(".decl r1500(x: number) r1500(x0) :- {atoms}."))]
    {
        let (folder, text) =
            (tempfile::tempdir().unwrap(), format!(".decl r0(x: number) r0(1). .output r1500 {rules}"));
        let program = Program::parse("rules.dl", text).unwrap();
        drop(Database::create(folder.path(), &program, Inputs::new(), &Options::new().memory(64 << 20)).unwrap());
        stays_inside(shape, 1, 2, |budget| {
            let database = Database::open(folder.path(), &Options::new().memory(budget).threads(2))?;
            let mut transaction = database.transaction()?;
            transaction.insert_facts("r0(2).")?;
            transaction.commit()?;
            Ok(database.snapshot()?.query("r1500(x)")?.len())
        });
    }
}

#[test]
fn patterns() {
    if ran_alone(|| Ok(())) {
        return;
    }
    let letter = |at: usize| char::from(b"abcdefghijklmnopqrstuvwxyz"[(at * at / 7 + at * at * at / 11) % 1009 % 26]);
    let texts = lines(8, |row| {
        format!("t(\"{}a{}\").", String::from_iter((0..200).map(|at| letter(131 * row + at))), "z".repeat(13))
    });
    let texts = format!(".decl t(x: symbol) {texts} .decl r(n: number, x: symbol) .printsize r\n");
    let pattern = ".*[a-m].{12}[a-z]+ ?";
    check(
        "literal",
        0,
        800,
        &(texts.clone() + &lines(100, |i| format!("r({i}, x) :- t(x), match(\"{pattern}(?:{i})?\", x)."))),
    );
    let computed = format!("cat(\"{pattern}(?:\", to_string(n), \")?\")");
    check("computed", 0, 800, &format!("{texts} r(n, x) :- t(x), n = range(0, 100), match({computed}, x)."));
    let large = r#"r(n) :- n = range(0, 40), !match(cat("(a{100}){100}", to_string(n)), "a")."#;
    check("large", 0, 40, &format!("{RESULT}{large}"));
    let invalid = r#".pragma "souffle" r(0). r(n) :- n = range(0, 20000), match(cat("(", to_string(n)), "a")."#;
    check("warnings", 0, 1, &format!("{RESULT}{invalid}"));
    let doubled = r#".decl s(n: number, x: symbol) s(0, "ab"). s(n + 1, cat(x, x)) :- s(n, x), n < 16."#;
    check(
        "back-references",
        1,
        1,
        &format!(r#"{RESULT}{doubled} r(n) :- s(n, x), n = 16, match("((a)|(b))*\\2b", x)."#),
    );
    if cfg!(feature = "functions") {
        let function = format!(".fun fits(n: number, x: symbol): bool {{ matches({computed}, x) }}");
        check("in a function", 0, 800, &format!("{texts}{function} r(n, x) :- t(x), n = range(0, 100), @fits(n, x)."));
    }
}

#[test]
fn values() {
    if ran_alone(|| Ok(())) {
        return;
    }
    let doubled =
        |times| format!(r#".decl s(n: number, x: symbol) s(0, "a"). s(n + 1, cat(x, x)) :- s(n, x), n < {times}."#);
    check("a long symbol", 1, 1, &format!("{RESULT}{} r(strlen(x)) :- s(22, x).", doubled(22)));
    let parts = repeat(30, ", ", |_| r#"substr(cat(x, "a"), 0, 1)"#.into());
    check("long strings in a term", 3, 1, &format!("{RESULT}{} r(strlen(cat({parts}))) :- s(20, x).", doubled(20)));
    let deep =
        ".type L = [a: number, b: L] .decl l(n: number, x: L) l(0, nil). l(n + 1, [n, x]) :- l(n, x), n < 50000.";
    check("a deep record", 0, 0, &format!("{deep} .decl r(x: L) .output r r(x) :- l(50000, x)."));
}

#[test]
#[cfg(feature = "functions")]
fn functions() {
    if ran_alone(|| Ok(())) {
        return;
    }
    let call = format!("{EDGES}{RESULT} r(@f0(x)) :- e(x, _).");
    let many =
        lines(1200, |i| format!(".fun f{i}(x: number): number {{ if x < 2 {{ {i} }} else {{ 1 + @f{i}(x / 2) }} }}"));
    check("many functions", 1, 1, &(many + &call));
    let products = repeat(60, " + ", |i| format!("(x + {i}) * (x - {i})"));
    check("the e-graph", 0, 1, &format!(".fun f0(x: number): number {{ {products} }} {call}"));
    let deep = ".fun f0(x: number): number { if x > 60000 { 0 } else { @f0(x + 1) / 2 + x } }";
    check("a deep recursion", 1, 1, &format!("{deep} {call}"));
}
