//! The hints that show code. Each test meets one, takes the code from the message, and runs it.

use draupnir::{Error, Inputs, Options, Program};

use crate::updates::texts;

const DATA: &str = r#"
    .type Pair = [a: number, b: number] .type Small <: number .type Shape = Dot {} | Line {n: number}
    .decl n(x: number) n(1). n(2). n(5).
    .decl r(x: number) .output r
"#;

/// The rows of `r`, and all warnings.
fn run(text: &str) -> Result<(String, String), Error> {
    let program = Program::parse("hint.dl", text)?;
    let results = program.eval(Inputs::new(), &Options::new().threads(1).sorted(true))?;
    let warnings = program.warnings().iter().map(ToString::to_string).collect();
    Ok((texts(results.relation("r")?)?.join(" "), warnings))
}

/// All that is said of a program.
fn said(text: &str) -> String {
    run(text).map_or_else(|error| error.to_string(), |(_, warnings)| warnings)
}

/// The lines of a hint that are set off as code.
fn block(text: &str) -> String {
    let error = run(text).expect_err(text);
    let hint = error.diagnostics().iter().find_map(|it| it.hint().filter(|hint| hint.contains("\n    "))).expect(text);
    hint.lines().filter(|line| line.starts_with("    ")).collect::<Vec<_>>().join("\n")
}

/// Each has some rules, the code that their hint shows, the rules with that code in them, and the rows that those give.
#[rustfmt::skip]
const CASES: &[(&str, &str, &str, &str)] = &[
    ("r(abs(x - 3)) :- n(x).", "max(x, -x)", "r(max(x, -x)) :- n(y), x = y - 3.", "[1] [2]"),
    ("r(s) :- k = 2, s = sum x * k : n(x).", "sum z : { p(x), z = x * k }", ".decl p(x: number) p(3). r(s) :- k = 2, s = sum z : { p(x), z = x * k }.", "[6]"),
    ("r(x) :- n(x), 1 < x < 5.", "a < b, b < c", "r(b) :- n(b), a = 1, c = 5, a < b, b < c.", "[2]"),
    ("r(x) :- n(x), not n(x + 1).", "!p(x)", ".decl p(x: number) p(1). r(x) :- n(x), !p(x).", "[2] [5]"),
    (".decl done() done(). r(1) :- done.", "done()", ".decl done() done() :- n(1). r(1) :- done().", "[1]"),
    ("r(x) :- x = 1 << 2.", "bshl", "r(x) :- x = 1 bshl 2.", "[4]"),
    ("r(x) :- n(x), x <> 2.", "!=", "r(x) :- n(x), x != 2.", "[1] [5]"),
    ("r($) :- n(_).", "autoinc()", "r(autoinc()) :- n(_).", "[0] [1] [2]"),
    (".decl s(x: Shape) s($Dot).", "$Dot()", ".decl s(x: Shape) s($Dot()). r(1) :- s($Dot()).", "[1]"),
    (".type T r(1).", ".type T <: symbol", ".type T <: symbol r(1).", "[1]"),
    (".decl s(x: Small) s(x) :- n(x).", "as(..., Small)", ".decl s(x: Small) s(as(x, Small)) :- n(x). r(x) :- s(x).", "[1] [2] [5]"),
    ("r(x) :- x = \"12\".", "to_number(...)", "r(to_number(x)) :- x = \"12\".", "[12]"),
    ("r(1) :- x = [1, 2], x != nil.", "as([...], T)", "r(1) :- x = as([1, 2], Pair), x != nil.", "[1]"),
    ("r(x) :- x = sum(y), n(y).", "sum x : { ... }", "r(s) :- s = sum x : { n(x) }.", "[8]"),
    ("r(x) :- n(x), n(y).", "_y", "r(x) :- n(x), n(_y).", "[1] [2] [5]"),
    (".decl s(x: symbol) s(Oslo).", "\"Oslo\"", "r(strlen(\"Oslo\")).", "[4]"),
    (".lattice Small<> { Bottom -> 0 }", "Lub -> @f(_, _)", ".fun f(a: number, b: number): Small { as(max(a, b), Small) } .lattice Small<> { Bottom -> 0, Lub -> @f(_, _), Glb -> @f(_, _) } .decl s(x: Small<>) s(1). s(4). r(x) :- s(x).", "[4]"),
    (".type U = Pair | Shape", ".type T = A {a: ...} | B {b: ...}", ".type T = A {a: Pair} | B {b: Shape} r(a) :- $A([a, _]) = $A([3, 4]).", "[3]"),
    (".fun f(xs: number*): number { 0 } r(@f(1)).", "@f(x) : { p(x) }", ".decl p(x: number) p(1). .fun f(xs: number*): number { var s = 0; for x in xs { s += x; } s } r(s) :- s = @f(x) : { p(x) }.", "[1]"),
    (".fun f(a: number, b: number, c: number): bool { a < b < c }", "a < b && b < c", ".fun f(a: number, b: number, c: number): bool { a < b && b < c } r(x) :- n(x), @f(1, x, 5).", "[2]"),
    (".fun f(): number { var n = 0; n++; n }", "n += 1;", ".fun f(): number { var n = 0; n += 1; n } r(@f()).", "[1]"),
    (".fun f(): number* { for i in 0..2 { emit i; } }", "range(from, to)", ".fun f(from: number, to: number): number* { for i in range(from, to) { emit i; } } r(@f(0, 2)).", "[0] [1]"),
    (".fun f(x: number): number { pow(x, 2) }", "x ^ y", ".fun f(x: number, y: number): number { x ^ y } r(@f(3, 2)).", "[9]"),
    (".fun f(): number { var d = {1: 2}; insert(d, 3, 4); len(d) }", "d[key] = value;", ".fun f(key: number, value: number): number { var d = {1: 2}; d[key] = value; len(d) } r(@f(3, 4)).", "[2]"),
    (".fun f(x: number): number { x += 1; x }", "var x = x;", ".fun f(x: number): number { var x = x; x += 1; x } r(@f(1)).", "[2]"),
    (".fun f(): number { var v = []; len(v) }", "var v: vec<number> = [];", ".fun f(): number { var v: vec<number> = []; len(v) } r(@f()).", "[0]"),
    (".fun f(x: number): number* { return x; }", "emit x;", ".fun f(x: number): number* { emit x; return; } r(@f(7)).", "[7]"),
    (".fun f(s: symbol): bool { s.matches(\"a\") }", "matches(pattern, text)", ".fun f(pattern: symbol, text: symbol): bool { matches(pattern, text) } r(@f(\"a+\", \"aa\")).", "[1]"),
    (".fun f(xs: number*): number { var w = [0]; for x in xs { push(w, x); } len(w) }", "w[i % k] = x;", ".fun f(xs: number*, k: number): number { var w = repeat(0, k); for i, x in xs { w[i % k] = x; } w[0] + w[1] } r(s) :- s = @f(x, 2) : { n(x) }.", "[7]"),
    (".fun f(xs: number*, ys: number*): number { var s = 0; for x in xs { s += x; } for y in ys { s += y; } s }", "merge { a in xs => ... b in ys => ... }", ".fun f(xs: number*, ys: number*): number { var s = 0; merge { a in xs => { s += a; } b in ys => { s += b; } } s } r(s) :- s = @f(x, y) : { n(x) ; n(y) }.", "[16]"),
    (".fun g(xs: number*): number* { for x in xs { emit x; } } .fun h(xs: number*): number { 0 } .fun f(xs: number*): number { @h(@g(xs)) }", "for y in @g(...) { ... }", ".fun g(xs: number*): number* { for x in xs { emit x; } } .fun f(xs: number*): number { var s = 0; for y in @g(xs) { s += y; } s } r(s) :- s = @f(x) : { n(x) }.", "[8]"),
    ("r(x bshl n) :- x = 1, n = 66.", "x bshl (n band 63)", "r(x bshl (n band 63)) :- x = 1, n = 66.", "[4]"),
    ("r(to_number(to_float(x))) :- x = 9223372036854775807.", "to_float(x / 2048) * 2048.0", "r(to_number(to_float(x / 2048) * 2048.0)) :- x = 9223372036854775807.", "[9223372036854773760]"),
    ("r(to_number(x)) :- x = 18446744073709551615u.", "as(x, number)", "r(as(x, number)) :- x = 18446744073709551615u.", "[-1]"),
    ("r(to_number(s)) :- s = \"3.9\".", "to_number(to_float(s))", "r(to_number(to_float(s))) :- s = \"3.9\".", "[3]"),
    ("r(strlen(substr(\"abc\", -2, 2))).", "substr(s, max(0, strlen(s) - n), n)", "r(to_number(substr(s, max(0, strlen(s) - n), n))) :- s = \"123\", n = 2.", "[23]"),
    ("r(c) :- c = count : { n(_), n(1) }.", "_id", "r(c) :- c = count : { n(_id), n(1) }.", "[3]"),
    ("r(9223372036854775807 + 1).", ".pragma \"souffle\"", ".pragma \"souffle\" r(9223372036854775807 + 1).", "[-9223372036854775808]"),
    (".decl m(x: number) m(range(0, 99)). r(1) :- m(0). .decl p(a: number, b: number) p(a, b) :- m(a), m(b).", ".pragma \"cross-product\" \"p\"", ".pragma \"cross-product\" \"p\" .decl m(x: number) m(range(0, 99)). r(1) :- m(0). .decl p(a: number, b: number) p(a, b) :- m(a), m(b).", "[1]"),
];

#[test]
fn the_code_in_a_hint_works() {
    let mut faults = Vec::new();
    for (wrong, shown, right, rows) in CASES {
        let message = said(&format!("{DATA}{wrong}"));
        // What a hint leaves open, the rules fill in.
        let is_used = shown.split("...").all(|part| right.contains(part.trim_end_matches("T)")));
        match run(&format!("{DATA}{right}")) {
            _ if !message.contains(&format!("`{shown}`")) => faults.push(format!("`{shown}` is not in\n{message}")),
            Ok((given, warnings)) if is_used && given == *rows && warnings.is_empty() => {}
            other => faults.push(format!("{right} gave {other:?}")),
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n\n"));
}

/// Two paths lead from the cart to the bolt with the same amount, and two more share all their nodes.
#[test]
fn the_hint_for_a_recursive_sum_counts_every_path() {
    let data = r#".decl part, total(from: symbol, to: symbol, n: number) .decl r(n: number) .output r
        part("cart", "left", 1). part("cart", "right", 1). part("left", "wheel", 2). part("right", "wheel", 2).
        part("left", "wheel", 3). part("wheel", "bolt", 3). part("wheel", "bolt", 2).
        r(n) :- total("cart", "bolt", n)."#;
    let refused = "total(x, y, sum(n)) :- part(x, y, n). total(x, z, sum(n * m)) :- total(x, y, n), part(y, z, m).";
    let code = block(&format!("{data} {refused}"));
    assert_eq!(run(&format!("{data}\n{code}")).unwrap().0, "[35]");
}

#[test]
fn the_hint_for_an_extreme_of_dates_finds_it() {
    let data = r#".decl p, r(key: number, s: symbol) .output r
        p(1, "2024-01-31"). p(1, "2024-11-02"). p(1, "2024-02-01")."#;
    for (function, date) in [("min", "2024-01-31"), ("max", "2024-11-02")] {
        let wrong = format!("{data} r(key, {function}(s)) :- p(key, s).");
        let call = "b = @best(s) : { p(key, s) }";
        assert!(said(&wrong).contains(call));
        let right = format!("{data}\n{}\nr(key, b) :- p(key, _), {call}.", block(&wrong));
        assert_eq!(run(&right).unwrap().0, format!("[1,\"{date}\"]"));
    }
}

#[test]
fn the_hint_for_a_function_in_a_rule_lets_the_rule_call_it() {
    let cases = [
        ("r(parse_date(\"1970-01-02\", \"%Y-%m-%d\")).", "parse_date", "[86400]"),
        ("r(@year(0)).", "year", "[1970]"),
        ("r(to_number(sqrt(9.0))).", "sqrt", "[3]"),
        ("r(1) :- starts_with(\"ab\", \"a\").", "starts_with", "[1]"),
    ];
    for (rule, name, rows) in cases {
        let code = block(&format!("{DATA}{rule}"));
        let called = rule.replace('@', "").replace(name, &format!("@{name}"));
        assert_eq!(run(&format!("{DATA}{code}\n{called}")).unwrap().0, rows);
    }
}
