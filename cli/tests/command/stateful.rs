//! `stateful` functors from a C++ library, which is compiled against the headers that the command writes.

use std::process::Command;
use std::sync::OnceLock;

use assert_cmd::assert::OutputAssertExt;

use crate::Folder;

const LISTS: &str = "
.type Texts = [text: symbol, rest: Texts]
.functor length(Texts): number stateful .functor spell(Texts): symbol stateful .functor is_a(Texts): number stateful";

/// A folder with `libmine.so`. The library is compiled once for each word size.
fn with_library(rules: &str, bits: u32) -> Folder {
    static COMPILED: [OnceLock<Vec<u8>>; 2] = [const { OnceLock::new() }; 2];
    let library = COMPILED[usize::from(bits == 32)].get_or_init(|| {
        let folder = Folder::new("").with("source.cpp", include_str!("stateful.cpp"));
        folder.run("headers include", 0);
        let flags = format!("-std=c++17 -shared -fPIC -pthread -I include -DRAM_DOMAIN_SIZE={bits} source.cpp");
        Command::new("c++").current_dir(&folder.0).args(flags.split(' ')).assert().success();
        std::fs::read(folder.0.path().join("a.out")).unwrap()
    });
    Folder::new(rules).with("libmine.so", library)
}

/// The sorted rows of `r`, which must be the same at both word sizes.
#[track_caller]
fn check(rules: &str, expected: &[&str]) {
    for bits in [32, 64] {
        let folder = with_library(rules, bits);
        folder.run(&format!("souffle rules.dl -l mine --word-size {bits}"), 0);
        assert_eq!(folder.lines("r.csv"), expected, "{bits} bits");
    }
}

#[test]
fn records_cross_both_ways_and_equal_those_of_the_rules() {
    let rules = r#".functor cons(Texts, symbol): Texts stateful
        .decl list(l: Texts) list(nil). list(["a", nil]). list(@cons(@cons(nil, "a"), cat("b", "c"))). list(["bc", ["a", nil]]).
        .decl r(l: Texts, n: number, s: symbol, a: number) .output r
        r(l, @length(l), @spell(l), @is_a(l)) :- list(l)."#;
    check(&format!("{LISTS} {rules}"), &["[a, nil]\t1\ta\t1", "[bc, [a, nil]]\t2\tbca\t0", "nil\t0\t\t0"]);
}

#[test]
fn each_kind_of_field_has_its_own_bits() {
    let rules = r#".type All = [n: number, u: unsigned, f: float, s: symbol] .functor scale(All): All stateful
        .decl r(n: number, u: unsigned, f: float, s: symbol) .output r
        r(n, bnot u, f, s) :- [n, u, f, s] = @scale([21, 1, -1.5, "x"])."#;
    check(rules, &["-42\t1\t-0.75\tx!"]);
}

#[test]
fn branches_are_laid_out_by_the_order_of_their_names() {
    let rules =
        ".type Tree = Value {n: number} | Hole {} | Add {left: Tree, right: Tree} .type Suit = B {} | C {} | A {}
        .functor mirror(Tree): Tree stateful .functor successor(Suit): Suit stateful
        .decl r(t: Tree, s: Suit) .output r
        r(@mirror($Add($Value(1), $Add($Hole(), $Value(-2)))), @successor($A())).";
    check(rules, &["$Add($Add($Value(2), $Hole), $Value(-1))\t$B"]);
    let folder = with_library(&rules.replace("$A()", "$C()"), 64);
    folder.fails("eval rules.dl -l mine", 1, &["rules.dl:4", "`Suit` has no branch with the number 3"]);
}

#[test]
fn lattices_aggregates_and_functions_may_call_one() {
    let rules = ".type Span = [low: number, high: number] .type List = [n: number, rest: List]
        .functor hull(Span, Span): Span stateful .functor cons(List, number): List stateful
        .lattice Span<> { Lub -> @hull(_, _) }
        .fun twice(l: List): List { return @cons([8, l], 9); }
        .decl n(x: number) n(4). n(-1). n(2).
        .decl span(s: Span<>) span([x, x]) :- n(x).
        .decl r(s: Span, l: List) .output r
        r(s, @twice(l)) :- span(s), l = @@cons x : nil, { n(x) }.";
    check(rules, &["[-1, 4]\t[9, [8, [4, [2, [-1, nil]]]]]"]);
}

#[test]
fn many_arguments_and_the_threads_of_a_library_are_served() {
    let types = ["number"; 7].join(", ");
    let rules = format!(
        ".functor digits({types}): number stateful .functor look_up(number): number stateful
        .decl r(a: number, b: number) .output r r(@digits(1, 2, 3, 4, 5, 6, 7), @look_up(0))."
    );
    check(&rules, &["1234567\t1"]);
    with_library(&rules.replace('7', "-7"), 64).fails("eval rules.dl -l mine", 1, &["a negative digit"]);
}

#[test]
fn all_threads_call_while_the_dictionary_spills() {
    let rules = r#".functor cons(Texts, symbol): Texts stateful
        .decl list(n: number, l: Texts)
        list(n, @cons(["-----------------------------------------", nil], cat(to_string(n), "++++++++++++++++++++++++"))) :- n = range(0, 100000).
        .decl right(n: number) .printsize right
        right(n) :- list(n, l), l = [text, [rest, nil]], @spell(l) = cat(text, rest), @length(l) = 2."#;
    let folder = with_library(&format!("{LISTS} {rules}"), 32);
    assert_eq!(folder.run("eval rules.dl -l mine --word-size 32 -j 4 --memory 32M", 0).0, "right\t100000\n");
}

#[test]
fn a_fold_builds_a_list_that_is_longer_than_a_thread_remembers() {
    let rules = ".type List = [n: number, rest: List]
        .functor cons(List, number): List stateful .functor first(List): number stateful
        .decl n(x: number) n(range(0, 50000)).
        .decl r(n: number) .output r r(@first(l)) :- l = @@cons x : nil, { n(x) }.";
    let folder = with_library(rules, 64);
    assert_eq!(folder.run("eval rules.dl -l mine --memory 64M --output r=-", 0).0, "49999\n");
}

#[test]
fn an_exception_or_a_bad_id_is_an_error_at_the_call() {
    for (how, cause) in [
        "it threw a C++ exception: out of luck",
        "it threw a C++ exception\n",
        "no symbol has the id 123456789",
        "the id 0 is `nil`",
        "has the arity 3, not 2",
        "no record has the id -5",
        "no symbol has the id 987654321",
        "no symbol has the id -1",
    ]
    .into_iter()
    .enumerate()
    {
        let rules =
            format!(".functor misbehave(number): Texts stateful .decl r(l: Texts) .output r\nr(@misbehave({how})).");
        for bits in [32, 64] {
            let command = format!("eval rules.dl -l mine --word-size {bits}");
            with_library(&format!("{rules} {LISTS}"), bits).fails(
                &command,
                1,
                &["`@misbehave` failed", "rules.dl:2:3", cause],
            );
        }
    }
}

#[test]
fn a_plain_functor_may_throw_for_a_row_that_its_rule_rejects() {
    let rules = r#".functor parse(symbol): number
        .decl text, good(s: symbol) text("12"). text("twelve"). good("12").
        .decl r(n: number) .output r r(@parse(s)) :- text(s), @parse(s) > 0, good(s)."#;
    check(rules, &["12"]);
    with_library(&rules.replace(", good(s)", ""), 64).fails(
        "eval rules.dl -l mine",
        1,
        &["rules.dl:3", "C++ exception: stoi"],
    );
}

#[test]
fn a_library_of_the_other_word_size_is_refused() {
    let folder =
        with_library(".functor successor(number): number stateful .decl r(n: number) .output r r(@successor(1)).", 32);
    folder.fails("eval rules.dl -l mine", 1, &["words of 32 bits", "-DRAM_DOMAIN_SIZE=64"]);
}

#[test]
fn headers_replace_only_their_own_kind() {
    let folder = Folder::new("").with("theirs/souffle/SymbolTable.h", "// Theirs");
    folder.run("headers ours", 0);
    folder.run("headers ours", 0);
    folder.fails("headers theirs", 1, &["SymbolTable.h", "another header is there already"]);
    assert_eq!(folder.entries("theirs/souffle"), 1);
}
