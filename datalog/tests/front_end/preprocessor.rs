//! Macros, conditionals and includes: the text that they give, and the places that errors in it have.

use draupnir_datalog::Settings;

use crate::compile_files;

/// The text of the first file once it is put together, with each run of blanks as one.
#[track_caller]
fn expanded(files: &[(&str, &str)], settings: &Settings) -> String {
    let (sources, compiled) = compile_files(files, settings);
    let program = compiled.program.unwrap_or_else(|| panic!("{}", compiled.diagnostics[0].render(&sources, false)));
    sources.snippet(program.text).split_whitespace().collect::<Vec<_>>().join(" ")
}

/// What some tokens expand to. An annotation may hold any.
#[track_caller]
fn tokens(definitions: &str, text: &str) -> String {
    let text = expanded(&[("a.dl", &format!("{definitions}\n@[ {text}\n] .decl r()"))], &Settings::default());
    text.trim_start_matches("@[").trim_end_matches("] .decl r()").trim().to_owned()
}

fn first_error(files: &[(&str, &str)]) -> String {
    let (sources, compiled) = compile_files(files, &Settings::default());
    let error = compiled.diagnostics.iter().find(|it| it.is_error()).expect("it is refused");
    format!("{}: {}", sources.location(error.span), error.message)
}

#[test]
fn macros_expand_as_in_c() {
    for (definitions, text, expected) in [
        ("#define N 5", "N N1 \"N\" /* N */ ?N a.N", "5 N1 \"N\" /* N */ ?5 a.5"),
        ("#define F(x) [x]", "F F((a, b)) F\n(\n1) F()", "F [(a, b)] [1] []"),
        ("#define F (x)", "F(1)", "(x)(1)"),
        ("#define A A B\n#define B A", "A B", "A A A B"),
        ("#define F(x) x G\n#define G(x) <x>", "F(1)(2)", "1 <2>"),
        ("#define F(x) F(x + 1)", "F(F(0))", "F(F(0 + 1) + 1)"),
        ("#define S(x) #x\n#define T(x) S(x)\n#define N 5", r#"S( N  "\n" ) T(N)"#, r#""N \"\\n\"" "5""#),
        (
            "#define P(a, b) a ## b\n#define xy 1\n#define x 2",
            "P(x, y) P(, x) P(x,) P(,) P(?, v) P(a., b)",
            "1 2 2 ?v a.b",
        ),
        ("#define P(a, b, c) a ## b ## c", "P(u, , w) P(, , w) P(u v, w x, y)", "uw w u vw xy"),
        ("#define V(a, ...) a(__VA_ARGS__) f(a, ## __VA_ARGS__)", "V(p, 1, 2) V(q)", "p(1, 2) f(p, 1, 2) q() f(q)"),
        ("#define V(rest...) {rest}", "V(1, 2)", "{1, 2}"),
        ("#define F(x) a \\\n b \\ \r\n x", "F(1) \"s\\\nt\"", "a b 1 \"st\""),
        ("#define I(x) x\n#define E", "I(a)I(b)c I(/)/ E. d", "a b c / / . d"),
        ("#define N 1\n#undef N", "N linux unix RAM_DOMAIN_SIZE __LINE__ __FILE__", "N linux unix 64 3 \"a.dl\""),
        ("#define F(x) x", "F(\n#ifdef F\n1\n#else\n2\n#endif\n)", "1"),
        (
            "#define V(a, ...) f(a __VA_OPT__(, (__VA_ARGS__)))\n#define E",
            "V(p) V(q, 1, 2) V(r, E)",
            "f(p) f(q , (1, 2)) f(r)",
        ),
        ("#define V(a, ...) x ## __VA_OPT__(a y) ## z\n#define N 5", "V(N) V(N, 1) V(, 1)", "xz x5 yz x yz"),
        ("#define V(a, ...) __VA_OPT__(x a ## a) ## z __VA_OPT__()", "V(, 1) V(b, 1)", "x z x bbz"),
        ("#define V(a, ...) #__VA_OPT__(a ## a a)", "V(b) V(b, 1)", "\"\" \"bb b\""),
        ("#define T(x) x x\n#if __COUNTER__\n#error\n#endif", "__COUNTER__ T(__COUNTER__) __COUNTER__", "1 2 2 3"),
        (
            "#define P(x) _Pragma(#x)\n#define N 1",
            "P(push_macro(\"N\"))\n#undef N\nN P(pop_macro(\"N\")) N _Pragma(\"other\")",
            "N 1",
        ),
        ("#define NONE(x)\n#define VIA(x) NONE(x)", "VIA(_Pragma(\"GCC error \\\"no\\\"\")) a", "a"),
        ("#line 40 \"b.dl\"", "__LINE__ __FILE__", "40 \"b.dl\""),
    ] {
        assert_eq!(tokens(definitions, text), expected, "{definitions}");
    }
}

#[test]
fn conditions_are_those_of_c() {
    let holds = |condition: &str| {
        tokens("#define N 5\n#define D defined(N)\n#define F(x) (x * 2)", &format!("\n#if {condition}\n1\n#endif"))
            == "1"
    };
    for condition in [
        "N",
        "defined N && !defined(M)",
        "D",
        "F(N) == 10",
        "2 + 3 * 4 == 14",
        "010 == 8 && 0x1fUL == 31",
        "1 || 1 / 0",
        "0 ? 1 / 0 : -1 < 0",
        "(1 << 4 | 1) % 5 == 2",
        "~0 == -1",
        "'A' == 65",
        "7 - 2 - 1 == 4",
        "~0u > 0 && -1 > 0u && (0u - 1) / 2 > 0",
        "0xFFFFFFFFFFFFFFFF == -1 && (1 ? -1 : 0u) > 0",
        "-8 >> 1u == -4 && -7 / 2 == -3 && (0u < 1) - 2 < 0",
    ] {
        assert!(holds(condition), "{condition}");
    }
    for condition in ["0", "M", "N > 5", "1 && 0", "defined M", "1 ? 0 : 1", "1 != 1"] {
        assert!(!holds(condition), "{condition}");
    }
    let groups = "\n#if 0\n#error no\n#if 1/0\na\n#else\nb\n#endif\n'\n#elif 1\nc\n#elif 1/0\nd\n#else\ne\n#endif";
    assert_eq!(tokens("", groups), "c");
}

#[test]
fn the_settings_define_macros() {
    let settings =
        Settings { macros: vec![("N".into(), "2".into()), ("F(x)".into(), "x\n+ N".into())], ..Settings::default() };
    assert_eq!(expanded(&[("a.dl", ".decl r(x: number) r(F(1)).")], &settings), ".decl r(x: number) r(1 + 2).");
}

#[test]
fn an_include_is_sought_beside_its_file_and_then_in_the_folders() {
    let files = [
        (
            "src/a.dl",
            "#include \"sub/b.dl\"\n#define NAME <c.dl>\n#include NAME\n#include \"sub/../sub/b.dl\"\n#include \"d.dl\"",
        ),
        ("src/sub/b.dl", "#pragma once\n#include \"c.dl\"\n.decl b() // no line break"),
        ("src/sub/c.dl", ".decl near()"),
        ("src/c.dl", ".decl beside()"),
        ("lib/c.dl", ".decl far()"),
        ("lib/d.dl", ".decl d()"),
    ];
    let settings = Settings { include_dirs: vec!["lib".into()], ..Settings::default() };
    assert_eq!(expanded(&files, &settings), ".decl near() .decl b() // no line break .decl far() .decl d()");
}

#[test]
fn a_file_may_be_asked_for_and_may_include_the_next_of_its_name() {
    let wrapper = |name| {
        format!("_Pragma(\"once\")\n.decl {name}()\n#if __has_include_next(<c.dl>)\n#include_next <c.dl>\n#endif")
    };
    let main = "#define NAME <c.dl>\n#if defined __has_include && __has_include(NAME) && !__has_include(\"d.dl\")
        #include NAME\n#include NAME\n#endif";
    let files = [("a.dl", main), ("one/c.dl", &wrapper("first")), ("three/c.dl", &wrapper("last"))];
    let settings = Settings { include_dirs: ["one", "two", "three"].map(Into::into).into(), ..Settings::default() };
    assert_eq!(expanded(&files, &settings), ".decl first() .decl last()");
}

#[test]
fn a_misused_operator_is_an_error() {
    for (text, expected) in [
        ("#define V(...) __VA_OPT__ x", "1:16: `__VA_OPT__` takes tokens in parentheses"),
        ("#define V(...) __VA_OPT__((x)", "1:16: `__VA_OPT__` takes tokens in parentheses"),
        ("#define V(...) __VA_OPT__(__VA_OPT__())", "1:27: `__VA_OPT__` cannot stand inside another"),
        ("#define V(...) a __VA_OPT__(## b)", "1:29: `##` needs a token on each side"),
        ("__has_include(\"a.dl\")", "1:1: `__has_include` can stand only in an `#if` or an `#elif`"),
        ("#if __has_include(a.dl)", "1:1: `__has_include` takes the name of a file"),
        ("#if __has_include(\"a.dl\"", "1:1: `__has_include` takes an operand in parentheses"),
        ("_Pragma(once)", "1:1: `_Pragma` takes one string"),
        ("_Pragma(\"GCC error \\\"too old\\\"\")", "1:1: too old"),
        ("#pragma push_macro(N)", "1:1: this pragma takes the name of a macro"),
        ("#include_next \"none.dl\"", "1:1: cannot find the included file `none.dl`"),
    ] {
        let error = first_error(&[("a.dl", text)]);
        assert!(error.starts_with(&format!("a.dl:{expected}")), "{error}");
    }
}

#[test]
fn a_native_include_is_not_preprocessed_and_once_holds_for_both_kinds() {
    let files = [
        (
            "a.dl",
            "#define x y\n.decl r(a: symbol)\n.include \"b.dl\"\n.include \"b.dl\"\n#include \"c.dl\"\n#include \"c.dl\"",
        ),
        ("b.dl", "r(__INCL__).\n.once\n.decl x()"),
        ("c.dl", ".once\n.decl z()"),
    ];
    let text = expanded(&files, &Settings::default()).replace(".once ", "");
    assert_eq!(text, ".decl r(a: symbol) r(\"a.dl:3\"). .decl x() r(\"a.dl:4\"). .decl z()");
}

#[test]
fn an_error_is_placed_where_its_text_was_written() {
    let header = "#define BAD(x) \\\n  r(x) :- missing(x).\n#define SAME(x) x\n.decl r(a: number)";
    let with = |rest: &str, other: &str| {
        first_error(&[("a.dl", &format!("#include \"h.dl\"\n{rest}")), ("h.dl", header), ("o.dl", other)])
    };
    let unknown = "the relation `missing` is not declared";
    assert_eq!(with("\n  BAD(1)", ""), format!("a.dl:3:3: {unknown}"));
    assert_eq!(with("SAME(r(1).\n missing(1).)", ""), format!("a.dl:3:2: {unknown}"));
    assert_eq!(with("SAME(\n\n) r(1). \\\n missing(1).", ""), format!("a.dl:5:2: {unknown}"));
    assert_eq!(with(".include \"o.dl\"", "\n missing(1)."), format!("o.dl:2:2: {unknown}"));
    assert_eq!(with("#include \"o.dl\"", "#line 70 \"made.dl\"\n\nmissing(1)."), format!("made.dl:71:1: {unknown}"));
    assert_eq!(with("#include \"o.dl\"\n#endif", "#if 1"), "o.dl:1:1: this has no `#endif`");
    assert!(with(".include \"o.dl\"\n1).", "r(").starts_with("a.dl:2:10: expected a term"));
}

#[test]
fn with_no_preprocessor_a_string_may_hold_a_line_break_and_only_line_marks_count() {
    let settings = Settings { no_preprocessor: true, ..Settings::default() };
    let text = "# 7 \"b.dl\"\n#pragma \"x\n.decl r(a: symbol, b: number)\nr(\"a\n# b\", __LINE__).";
    assert_eq!(expanded(&[("a.dl", text)], &settings), ".decl r(a: symbol, b: number) r(\"a # b\", 10).");
}
