//! Programs that outgrow what they were given.

use draupnir::{Error, ErrorKind, MINIMUM_MEMORY, Options, Program};

fn run(rules: &str) -> Result<u64, Error> {
    let options = Options::new().memory(MINIMUM_MEMORY).max_disk(1 << 20).threads(2);
    let report = Program::parse("runaway.dl", rules.trim())?.run(&options)?;
    Ok(report.sizes().map(|(_, size)| size).sum())
}

#[test]
fn a_runaway_recursion_names_its_rule_and_relation() {
    let error = run("
.pragma \"souffle\" .decl seen, grown(x: number, y: number)
.printsize seen
grown(1, 1).
seen(0, 0) :- grown(1, 1).
grown(x, y) :- seen(x, y).
grown(x * 6364136223846793005 + k, y * 31 + x) :- grown(x, y), k = range(0, 9).
")
    .expect_err("it has no end");
    let (message, place) = (error.diagnostics()[0].message(), error.diagnostics()[0].location().expect("a place"));
    assert_eq!((error.kind(), place.line()), (ErrorKind::Budget, 6), "{error}");
    assert!(message.contains("limit of 1 MiB") && message.contains("`grown`"), "{error}");
}

#[test]
fn a_large_join_names_its_rule() {
    let error = run("
.pragma \"souffle\" .decl n(x: number)
.decl pair(x: number, y: number)
.printsize pair
n(x * 6364136223846793005) :- x = range(0, 100000).
pair(0, x) :- n(x).
pair(x, y) :- n(x), n(y).
")
    .expect_err("it is too large");
    assert_eq!(error.diagnostics()[0].location().expect("a place").line(), 6, "{error}");
}

#[test]
fn a_counter_with_no_bound_is_an_error_once_it_starts() {
    let counter = |rule: &str| run(&format!(".decl n(key: number, x: number)\n.printsize n\nn(1, 0).\n{rule}"));
    for rule in ["n(k, x + 1) :- n(k, x).", "n(1, x - 2) :- n(1, x).", "n(k + 1, 3 + x) :- n(k, x)."] {
        let error = counter(rule).expect_err(rule).to_string();
        assert!(error.contains("never stops adding to `n`") && error.contains("runaway.dl:4:1"), "{error}");
    }
    for (rule, rows) in [
        ("n(k, x + 1) :- n(k, x), x < 5.", 6),
        ("n(k, x + 1) :- n(k, x), k = 2.", 1),
        ("n(2, x + 1) :- n(1, x).", 2),
        ("n(k, x + 0) :- n(k, x).", 1),
        (".pragma \"souffle\" n(k, x + 4611686018427387904) :- n(k, x).", 4),
    ] {
        assert_eq!(counter(rule).ok(), Some(rows), "{rule}");
    }
}
