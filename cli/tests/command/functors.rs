//! Functors from a C library, and the lattices and aggregates over them.

use std::process::Command;

use assert_cmd::assert::OutputAssertExt;

use crate::Folder;

const LIBRARY: &str = r#"
#include <stdint.h>
#include <stdio.h>
#if BITS == 32
typedef int32_t N; typedef uint32_t U; typedef float F;
#else
typedef int64_t N; typedef uint64_t U; typedef double F;
#endif
N answer(void) { return -42; }
U invert(U x) { return ~x; }
N join(N a, N b) { return a | b; }
N meet(N a, N b) { return a & b; }
N add(N a, N b) { return a + b; }
const char *nothing(N x) { return 0; }
const char *label(const char *s, F f, N n) {
    static __thread char text[64];
    snprintf(text, sizeof text, "%s:%g:%d", s, (double)f, (int)n);
    return text;
}
/* More of both classes than there are registers. */
F many(N a, F b, N c, F d, N e, F f, N g, F h, N i, F j, N k, F l, N m, F n, N o, F p, N q, F r, N s, F t) {
    F all[] = {a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, q, r, s, t}, total = 0;
    for (int at = 0; at < 20; at++) total += all[at] * (at + 1);
    return total;
}
"#;

fn with_library(rules: &str, bits: u32) -> Folder {
    let folder = Folder::new(rules).with("lib/source.c", LIBRARY);
    let flags = format!("-shared -fPIC -DBITS={bits} -o lib/libmine.so lib/source.c");
    Command::new("cc").current_dir(&folder.0).args(flags.split(' ')).assert().success();
    folder
}

#[test]
fn every_kind_of_value_crosses_at_both_word_sizes() {
    let types = ["number, float"; 10].join(", ");
    let values = (1..=20).map(|it| it.to_string()).collect::<Vec<_>>().join(", ");
    let rules = format!(
        r#".functor answer(): number .functor invert(unsigned): unsigned .functor many({types}): float
        .functor label(text: symbol, float, number): symbol
        .decl r(a: number, b: unsigned, c: symbol, d: float) .output r
        r(@answer(), @invert(1), @label(@label(cat("a", "b"), 0.5, -1), 2, 3), @many({values})).
        .decl labels(s: symbol) .printsize labels
        labels(@label("x", 1, range(0, 50000)))."#
    );
    for (bits, inverted) in [(32, u64::from(u32::MAX) - 1), (64, u64::MAX - 1)] {
        let folder = with_library(&rules, bits);
        assert_eq!(folder.run(&format!("eval rules.dl -L lib -l mine --word-size {bits}"), 0).0, "labels\t50000\n");
        assert_eq!(folder.lines("r.csv"), [format!("-42\t{inverted}\tab:0.5:-1:2:3\t2870")]);
    }
}

#[test]
fn a_lattice_joins_through_a_recursion_and_atoms_meet() {
    let rules = r#"
        .pragma "libraries" "mine" .pragma "library-dir" "lib"
        .type Bits <: number
        .functor join(Bits, Bits): Bits .functor meet(Bits, Bits): Bits .functor add(number, number): number
        .lattice Bits<> { Bottom -> 0, Lub -> @join(_, _), Glb -> @meet(_, _) }
        .decl edge(a: number, b: number)
        edge(1, 2). edge(2, 3). edge(3, 2). edge(4, 3). edge(5, 6).
        .decl reach, mask(node: number, bits: Bits<>)
        reach(1, 1). reach(4, 2). reach(5, 4). mask(2, 6). mask(6, 3).
        reach(b, v) :- reach(a, v), edge(a, b).
        .decl both(node: number, bits: Bits) .decl has, lacks(node: number) .decl total(node: number, n: number)
        both(n, v) :- reach(n, v), mask(n, v).
        has(n) :- reach(n, 2).
        lacks(n) :- n = range(1, 8), !reach(n, 3).
        total(b, n) :- b = range(1, 4), n = @@add a : b * 100, edge(a, b).
        .output reach, both, has, lacks, total"#;
    let folder = with_library(rules, 64);
    folder.run("souffle -o run rules.dl", 0);
    Command::new(folder.0.path().join("run")).current_dir(&folder.0).assert().success();
    assert_eq!(folder.lines("reach.csv"), ["1\t1", "2\t3", "3\t3", "4\t2", "5\t4", "6\t4"]);
    assert_eq!(folder.lines("both.csv"), ["2\t2"]);
    assert_eq!(folder.lines("has.csv"), ["2", "3", "4"]);
    assert_eq!(folder.lines("lacks.csv"), ["5", "6", "7"]);
    assert_eq!(folder.lines("total.csv"), ["1\t100", "2\t204", "3\t306"]);
}

#[test]
fn a_functor_that_cannot_be_called_matters_only_when_it_is() {
    let rules = |declaration: &str| {
        format!(
            ".functor {declaration}\n.decl n(x: number) .input n .decl s(x: symbol) .output s\ns(@{}(x)) :- n(x).",
            &declaration[..7]
        )
    };
    let mut folder = with_library("", 64);
    for (declaration, flags, parts) in [
        ("missing(number): symbol stateful", "-L lib -l mine", ["rules.dl:1:10", "libmine.so does not have it"]),
        ("missing(number): symbol", "-L lib -l mine", ["rules.dl:1:10", "libmine.so does not have it"]),
        ("nothing(number): symbol", "", ["rules.dl:1:10", "`-l NAME`"]),
        ("nothing(number): symbol", "-L lib -l mine", ["rules.dl:3", "null pointer"]),
    ] {
        folder = folder.with("rules.dl", rules(declaration)).with("n.facts", "");
        folder.run(&format!("eval rules.dl {flags}"), 0);
        folder = folder.with("n.facts", "1\n");
        folder.fails(&format!("eval rules.dl {flags}"), 1, &parts);
    }
}

#[test]
fn only_souffle_loads_a_library_that_is_not_named() {
    let folder = with_library(".functor answer(): number .decl r(x: number) .output r r(@answer()).", 64);
    std::fs::rename(folder.0.path().join("lib/libmine.so"), folder.0.path().join("libfunctors.so")).unwrap();
    folder.fails("eval rules.dl", 1, &["`-l NAME`"]);
    for command in ["eval rules.dl -l functors", "souffle rules.dl"] {
        folder.run(command, 0);
        assert_eq!(folder.lines("r.csv"), ["-42"]);
    }
}

#[test]
fn a_library_that_cannot_start_without_its_input_does_not_stop_a_program_from_being_written() {
    let source = "#include <stdlib.h>
        __attribute__((constructor)) static void start(void) { if (!getenv(\"NEXT\")) exit(1); }
        long next(void) { return atol(getenv(\"NEXT\")); }";
    let folder = Folder::new(".functor next(): number .decl r(x: number) .output r r(@next()).").with("next.c", source);
    Command::new("cc").current_dir(&folder.0).args("-shared -fPIC -o libnext.so next.c".split(' ')).assert().success();
    folder.run("souffle -l next -o run rules.dl", 0);
    Command::new(folder.0.path().join("run")).current_dir(&folder.0).env("NEXT", "7").assert().success();
    assert_eq!(folder.lines("r.csv"), ["7"]);
}

#[test]
fn a_library_may_need_one_that_is_named_after_it() {
    let folder = with_library(".functor next(): number .decl r(x: number) .output r r(@next()).", 64)
        .with("lib/next.c", "long answer(void); long next(void) { return answer() + 1; }");
    let flags = "-shared -fPIC -o lib/libnext.so lib/next.c";
    Command::new("cc").current_dir(&folder.0).args(flags.split(' ')).assert().success();
    for libraries in ["-l next -l mine", "-l mine -l next"] {
        folder.run(&format!("eval rules.dl -L lib {libraries}"), 0);
        assert_eq!(folder.lines("r.csv"), ["-41"]);
    }
}
