//! Point queries on relations that are far too large to derive in full. The limit on disk makes that an error.

use crate::Folder;

/// Every two of 300,000 nodes are joined by a path.
const CHAIN: &str = ".decl edge, path(a: number, b: number) .decl answer(n: number) .printsize answer
    edge(x * 7919, (x + 1) * 7919) :- x = range(0, 300000).
    path(x, y) :- edge(x, y).";

const LEFT: &str = "path(x, z) :- path(x, y), edge(y, z).";
const RIGHT: &str = "path(x, z) :- edge(x, y), path(y, z).";

#[track_caller]
fn answers(rules: &str) -> String {
    Folder::new(&format!("{CHAIN} {rules}")).run("eval rules.dl --memory 32M --max-disk 32M", 0).0
}

fn is_copied(rules: &str) -> bool {
    Folder::new(&format!("{CHAIN} {rules}")).run("explain rules.dl", 0).0.contains("path:by(")
}

#[test]
fn a_constant_is_enough() {
    for recursion in [LEFT, RIGHT] {
        assert_eq!(answers(&format!("{recursion} answer(y) :- path(299900 * 7919, y).")), "answer\t100\n");
        assert_eq!(answers(&format!("{recursion} answer(x) :- path(x, y), y = 7919 * 50.")), "answer\t50\n");
        assert_eq!(
            answers(&format!("{recursion} answer(x) :- x = range(0, 100000), !path(x, 15838).")),
            "answer\t99998\n"
        );
    }
}

#[test]
fn magic_takes_keys_from_other_atoms_through_negations_and_aggregates() {
    let start = ".pragma \"magic-transform\" \"*\" .decl start(n: number) start(7919 * range(299990, 299995)).";
    let doubling = "path(x, z) :- path(x, y), path(y, z).";
    for recursion in [LEFT, RIGHT, doubling] {
        assert_eq!(
            answers(&format!("{start} {recursion} answer(z) :- start(x), path(x, y), path(y, z).")),
            "answer\t9\n"
        );
        assert_eq!(
            answers(&format!("{start} {recursion} answer(n) :- start(x), n = count : path(x, _).")),
            "answer\t5\n"
        );
    }
}

#[test]
fn nothing_is_copied_where_that_is_forbidden_or_may_not_pay() {
    let query = "answer(y) :- path(0, y).";
    assert!(is_copied(&format!("{LEFT} {query}")));
    for rest in [
        ".printsize path",
        "answer(x) :- path(x, x).",
        ".pragma \"magic-transform-exclude\" \"path\"",
        "path(x, z) :- path(x, y), path(y, z).",
        "path(x, 1 / y) :- edge(x, y).",
    ] {
        assert!(!is_copied(&format!("{LEFT} {query} {rest}")), "{rest}");
    }
}
