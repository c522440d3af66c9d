//! What a `.fun` computes, how it fails, and that it keeps to its limits.

use std::time::Duration;

use draupnir::{Database, ErrorKind, ExplainFormat, Inputs, Program, Settings};

use crate::{fails, output, program, rows, small, sorted};

/// A program whose one row is what a body gives.
fn giving(of: &str, body: &str) -> String {
    format!(
        ".type Pair = [a: number, b: symbol] .type List = [head: number, tail: List]
        .type Tree = Leaf {{}} | Node {{left: Tree, value: number, right: Tree}}
        .fun f(zero: number): {of} {{\n{body}\n}}
        .decl zero(x: number) .decl out(x: {of}) .output out
        zero(0). out(@f(z)) :- zero(z)."
    )
}

#[test]
fn numbers_come_from_loops_containers_and_patterns() {
    for (body, expected) in [
        ("var s = zero; for i in range(10, 0, -3) { s = s * 100 + i; } s", 10_07_04_01),
        ("var n = 27; var k = zero; while n != 1 { n = if n % 2 = 0 { n / 2 } else { 3 * n + 1 }; k += 1; } k", 111),
        ("var s = zero; for i in range(0, 9) { if i = 2 { continue; } if i = 5 { break; } s += i; } s", 8),
        ("var v = [3, 1, 2]; let w = v; v[0] = 9; push(v, zero); 100 * w[0] + 10 * sort(v)[3] + len(v)", 394),
        ("var v = repeat([zero], 2); v[0][0] = 7; v[0][0] * 10 + v[1][0]", 70),
        (r#"var d = {"b": 1}; for w in split("a b a", " ") { d[w] = get(d, w, 0) + 1; } d["a"] * 10 + d["b"]"#, 22),
        ("var d = {2: 5, 1: 6}; remove(d, 3); var s = zero; for k, x in d { s = s * 100 + 10 * k + x; } s", 1625),
        (r#"var p: Pair = [1, "x"]; let q = p; p.a += 4; let [a, _] = p; a * 10 + q.a"#, 51),
        ("match $Node($Leaf(), 4, $Leaf()) { $Node(_, 3, _) => 1, $Node($Leaf(), v, _) if v > 3 => v, _ => 2 }", 4),
        (r#"find("banana", "nan") + 10 * len(trim("  ab "))"#, 22),
        (r#"weekday(date(2024, 2, 29)) + 10 * hour(parse_date("2001-09-09 01:46", "%Y-%m-%d %H:%M"))"#, 14),
        ("to_number(round(sqrt(2.0) * 1000.0)) + abs(zero - 1)", 1415),
        ("var v:vec<number>=[1, 2, zero,]; var d:dict<number,number>={1: 2,}; len(v) * 10 + len(d)", 31),
        ("var v = [1, 2]; var s = zero; for x in v { push(v, x); v[1] = 9; s = s * 10 + x; } s * 10 + len(v)", 124),
        ("var v = [5, 7, 2]; v[pop(v)] * 10 + len(v)", 22),
        // Each vector fits only once the last is gone, and has no room for a copy.
        ("var s = zero; for i in range(0, 3) { var v = repeat(i, 700000); for x in v { s += x; } } s", 2_100_000),
        // Far more garbage than the budget, with a list that lives through all collections.
        (
            r#"var l: List = nil; for i in range(0, 300000) { let s = cat("x", to_string(i)); if i % 1000 = 0 { l = [len(s), l]; } }
            var s = zero; while l != nil { s += l.head; l = l.tail; } s"#,
            2 + 9 * 5 + 90 * 6 + 200 * 7,
        ),
    ] {
        assert_eq!(rows::<i64>(&output(&giving("number", body), Inputs::new(), &small())), [expected], "{body}");
    }
}

#[test]
fn symbols_come_from_strings_and_dates() {
    for (body, expected) in [
        (r#"join(reverse(split("añb", "")), "-")"#, "b-ñ-a"),
        (r#"upper(replace("straße 1", " ", "_"))"#, "STRASSE_1"),
        (r#"format_date(1000000000 + zero, "%F %T")"#, "2001-09-09 01:46:40"),
        (r#"cat(substr("hello", 1, 3), to_string(zero), min("b", "ab"))"#, "ell0ab"),
        (r#"if matches("a.*", "abc") && !starts_with("abc", "b") { "yes" } else { "no" }"#, "yes"),
    ] {
        assert_eq!(rows::<String>(&output(&giving("symbol", body), Inputs::new(), &small())), [expected], "{body}");
    }
}

#[test]
fn a_failure_has_its_place_in_the_function() {
    for (body, kind, cause) in [
        ("let v = [1, 2]; v[zero + 2]", ErrorKind::Evaluation, "the index 2 is outside"),
        ("let d = {1: 2}; d[zero]", ErrorKind::Evaluation, "has no key 0"),
        ("let l: List = nil; l.head", ErrorKind::Evaluation, "`nil` has no fields"),
        ("7 / zero", ErrorKind::Evaluation, "division by zero"),
        ("match zero { 1 => 2 }", ErrorKind::Evaluation, "no pattern takes 0"),
        (
            "match $Node($Leaf(), 2, $Leaf()) { $Leaf() => 0, $Node(_, 1, _) => 1 }",
            ErrorKind::Evaluation,
            "$Node($Leaf(), 2, $Leaf())",
        ),
        (r#"fail("no luck")"#, ErrorKind::Evaluation, "no luck"),
        ("date(2023, 2, 29)", ErrorKind::Evaluation, "no date 2023-2-29"),
        ("1 + @f(zero + 1)", ErrorKind::Evaluation, "recursion is too deep"),
        ("var v = [zero]; while true { push(v, 1); }", ErrorKind::Budget, "outgrows the memory budget"),
        (r#"var s = "x"; while true { s = cat(s, s); }"#, ErrorKind::Budget, "outgrows the memory budget"),
        ("len(repeat(zero, 1000000000000))", ErrorKind::Budget, "outgrows the memory budget"),
    ] {
        fails(program(&giving("number", body)).eval(Inputs::new(), &small()), kind, &[cause, "rules.dl:4:"]);
    }
}

#[test]
fn loops_over_streams_and_relations_take_each_item() {
    for (functions, item, expected) in [
        (".fun f(xs: number*): number { var s = 0; for i, x in xs { s += i * x; } s }", "x", 3 + 2 * 8),
        (".fun f(xs: number*): number { var s = 0; for x in xs { for sale(x, _, a) { s += a; } } s }", "x", 10),
        (".fun f(xs: number*): number { var s = 0; for x in xs { for sale(x, _, _) { s += 1; } } s }", "x", 2),
        (".fun f(xs: number*): number { var d = {0: 0, 1: 0}; for x in xs { d[x % 2] += 1; } d[1] }", "x", 2),
        (".fun f(xs: number*): number { var s = 0; for x in xs { if seen([x, [x, nil]]) { s += x; } } s }", "x", 3),
        (
            r#".fun f(xs: number*): number {
                var last = ""; var n = 0;
                for x in xs { n += 1; var s = ""; for i in range(0, x) { s += "a"; n += 1; } last = cat(s, to_string(n)); }
                len(last)
            }"#,
            "x",
            8 + 2,
        ),
        (
            ".fun g(xs: float*): float* { for x in xs { emit x; } emit 0.0; }
            .fun f(xs: float*): number { var s = 0.0; for y in @g(xs) { s += y; break; } to_number(s) }",
            "to_float(x)",
            1,
        ),
        (
            ".type E = A {x: number} | B {p: symbol, q: number}
            .fun f(es: E*): number { var s = 0; for e in es { s += match e { $A(x) => x, $B(p, q) => len(p) + q }; } s }",
            "$A(x)",
            12,
        ),
    ] {
        let rules = format!(
            "{functions} .type List = [head: number, tail: List] .decl seen(l: List) seen([3, [3, nil]]).
            .decl sale(x: number, day: number, amount: number) sale(1, 1, 5). sale(1, 2, 5).
            .decl item, out(x: number) .output out item(1). item(3). item(8).
            out(v) :- v = @f({item}) : {{ item(x) }}."
        );
        assert_eq!(rows::<i64>(&output(&rules, Inputs::new(), &small())), [expected], "{functions}");
    }
}

#[test]
fn an_item_that_the_loop_skips_can_still_fail() {
    let rules = ".fun f(xs: number*): number* { for x in xs { if x != 0 { emit x; } } }
        .decl item, out(x: number) .output out item(0). item(2).
        out(v) :- v = @f(x) order by 10 / x : { item(x) }.";
    fails(program(rules).eval(Inputs::new(), &small()), ErrorKind::Evaluation, &["division by zero"]);
}

#[test]
fn a_slow_call_before_a_loop_is_not_made_for_each_item() {
    let rules = ".fun fib(n: number): number { if n < 2 { n } else { @fib(n - 1) + @fib(n - 2) } }
        .fun above(xs: number*): number { let t = @fib(25); var n = 0; for x in xs { if x > t { n += 1; } } n }
        .decl item, out(x: number) .input item .output out
        out(n) :- n = @above(x) : { item(x) }.";
    let plan = program(rules).explain(ExplainFormat::Text, &small()).unwrap();
    assert!(plan.contains("would be made again for each item"), "{plan}");
}

#[test]
fn calls_that_fit_alone_take_turns() {
    let rules = ".fun f(x: number): number { var v = repeat(x, 700000); var s = 0; for y in v { s += y; } s }
        .decl group, out(x: number) .output out group(range(0, 64)).
        out(@f(x)) :- group(x).";
    let expected = Vec::from_iter((0..64).map(|x| 700_000 * x));
    assert_eq!(sorted::<i64>(&output(rules, Inputs::new(), &small().threads(4))), expected);
}

#[test]
fn a_proof_shows_the_record_that_a_function_gives() {
    let rules = r#".type Mark = [n: number, name: symbol]
        .fun f(xs: number*): Mark* { for i, x in xs { emit [i, to_string(x)]; } }
        .decl item, out(x: number) item(5). item(6).
        out(n) :- [n, _] = @f(x) : { item(x) }."#;
    let folder = tempfile::tempdir().unwrap();
    let database = Database::create(folder.path().join("db"), &program(rules), Inputs::new(), &small()).unwrap();
    let proof = database.snapshot().unwrap().why("out(1)").unwrap().to_string();
    assert!(proof.contains(r#"@f = [1, "6"]"#), "{proof}");
}

#[test]
fn a_failure_is_excused_by_the_rest_of_its_rule() {
    let rules = ".fun nth(i: number): number { let v = [10, 20]; v[i] }
        .decl n, small, out(x: number) .output out
        n(range(0, 5)). small(0). small(1).
        out(y) :- n(x), y = @nth(x), small(x).";
    assert_eq!(sorted::<i64>(&output(rules, Inputs::new(), &small())), [10, 20]);
}

#[test]
fn a_time_limit_ends_a_loop_and_a_recursion() {
    for body in
        ["var n = zero; while n >= 0 { n = n * 1; } n", "if zero > 90 { 1 } else { @f(zero + 1) + @f(zero + 1) }"]
    {
        let confined = Program::parse_with("rules.dl", giving("number", body), &Settings::new().sandbox(true)).unwrap();
        fails(confined.eval(Inputs::new(), &small().time_limit(Duration::from_millis(300))), ErrorKind::TimedOut, &[]);
    }
}

#[test]
fn a_group_larger_than_the_budget_streams_and_replays() {
    let rules = ".fun falls(xs: number*): number replay {
            var last = 0; var n = 0;
            for x in xs { if x < last { n += 1; } last = x; }
            for x in xs { n += 10; }
            n
        }
        .decl item(t: number, x: number) .input item .decl out(n: number) .output out
        out(n) :- n = @falls(x) order by t desc : { item(t, x) }.";
    let count = 3_000_000_i64;
    let items = Inputs::new().rows("item", (0..count).map(|t| (t, t % 1000)));
    assert_eq!(rows::<i64>(&output(rules, items, &small())), [10 * count + count / 1000 * 999]);
}

#[test]
fn what_functions_make_has_one_id_in_a_dictionary_on_disk() {
    let rules = r#".type Mark = [time: number, name: symbol]
        .fun pieces(text: symbol): symbol* { for piece in split(text, " ") { emit piece; } }
        .fun mark(time: number): Mark { var late = time; while late < 0 { late += 1; } [late, "m"] }
        .fun marks(times: number*): Mark* { for time in times { emit [time, "m"]; } }
        .decl item(g: number, time: number) .input item
        .decl word(w: symbol) .decl marked(m: Mark) .decl out(words: number, marks: number, times: number) .output out
        word(cat(w, "!")) :- item(_, t), w = @pieces(cat("a long word", to_string(t), " word", to_string(t + 1))).
        marked(m) :- g = range(0, 7), m = @marks(t) : { item(g, t) }.
        marked(@mark(t + 1)) :- item(_, t).
        out(w, m, s) :- w = count : word(_), m = count : marked(_), s = sum t : marked([t, "m"])."#;
    let count = 300_000_i64;
    let out = output(rules, Inputs::new().rows("item", (0..count).map(|t| (t % 7, t))), &small());
    assert_eq!(rows::<(i64, i64, i64)>(&out), [(count + 3, count + 1, count * (count + 1) / 2)]);
}

#[test]
fn products_and_bits_are_folded_over_a_join() {
    for (start, step, fold, expected) in [
        (2, "s *= x;", "product", [2 * 36 * 25 * 49 * 9, 2]),
        (-1, "if x > 0 { s = s band x; }", "band", [4, -1]),
        (8, "s = x * x bor s;", "bor", [8 | 36 | 25 | 49 | 9, 8]),
        (1, "s = s bxor x;", "bxor", [1, 1]),
    ] {
        // A product that is checked for overflow depends on the order of its factors.
        let pragma = if fold == "product" { ".pragma \"souffle\"" } else { "" };
        let rules = format!(
            "{pragma} .fun f(xs: number*): number {{ var s = {start}; for x in xs {{ {step} }} s }}
            .decl group(g: number) .decl item, twin(g: number, x: number) .decl out(g: number, s: number) .output out
            group(0). group(1). item(0, 6). item(0, 5). item(0, 7). item(0, -3). twin(0, 1). twin(0, 2).
            out(g, s) :- group(g), s = @f(x) : {{ item(g, x), twin(g, y), y > 0 }}."
        );
        assert_eq!(
            sorted::<(i64, i64)>(&output(&rules, Inputs::new(), &small())),
            [(0, expected[0]), (1, expected[1])]
        );
        let plan = program(&rules).explain(ExplainFormat::Text, &small()).unwrap();
        assert!(plan.contains(&format!("Coalesced, by `{fold}`")), "{plan}");
    }
}

#[test]
fn a_query_may_call_a_function() {
    let rules = ".fun total(xs: number*): number { var s = 0; for x in xs { s += x; } s }
        .decl item(g: number, x: number) item(1, 2). item(1, 3). item(2, 7).";
    let folder = tempfile::tempdir().unwrap();
    let database = Database::create(folder.path().join("db"), &program(rules), Inputs::new(), &small()).unwrap();
    let answer = database.snapshot().unwrap().query("item(g, _), s = @total(x) : { item(g, x) }").unwrap();
    assert_eq!(sorted::<(i64, i64)>(&answer), [(1, 5), (2, 7)]);
}

#[test]
fn a_function_calls_the_functors_of_its_host() {
    let settings = Settings::new().functor("shout", |word: String| word.to_uppercase());
    let rules = r#".functor shout(word: symbol): symbol
        .fun words(text: symbol): symbol* { for w in split(text, " ") { emit @shout(w); } }
        .decl out(w: symbol) .output out
        out(w) :- w = @words("b a b")."#;
    let results = Program::parse_with("rules.dl", rules, &settings).unwrap().eval(Inputs::new(), &small()).unwrap();
    assert_eq!(sorted::<String>(&results.relations()[0]), ["A", "B"]);
}
