//! Asking why, and editing rules in the REPL.

use serde_json::{Value, json};

use crate::{CLOSURE, Folder};

/// Each symbol is hard to print or to read back in its own way.
const AWKWARD: &str = r#".type Pair = [s: symbol, x: number]
.decl word(s: symbol) .decl row(s: symbol, p: Pair, x: float)
word(""). word("a b"). word("a  b"). word(" a"). word("(x)"). word("f(x"). word("-x"). word("'=1"). word("a\tb"). word("a\nb").
word("\"q\""). word("a\\b"). word("a, b]"). word("http://x :- y.").
row(s, [s, -1], -0.5) :- word(s)."#;

#[test]
fn a_missing_fact_has_its_causes_as_json() {
    let folder = Folder::stored(CLOSURE, "1\t2\n");
    let tree: Value = folder.run("why --db db --format json path 1 -9", 1).0.parse().unwrap();
    let attempt = &tree["premises"][1];
    assert_eq!(
        [&tree["kind"], &attempt["kind"], &attempt["rule"]["line"]],
        [&json!("missing"), &json!("attempt"), &json!(8)]
    );
    let failed = &attempt["premises"][1];
    assert_eq!([&failed["row"], &failed["values"]], [&json!([2, -9]), &json!({"x": 1, "y": 2, "z": -9})]);
}

#[test]
fn a_row_that_a_query_prints_can_be_pasted() {
    let folder = Folder::stored(AWKWARD, "");
    for (name, query) in [("word", "word(_)"), ("row", "row(_, _, _)")] {
        let printed = folder.query(query);
        let mut rows = printed.split_inclusive('\n');
        while let Some(line) = rows.next() {
            let mut row = line.to_owned();
            while row.starts_with('"') && row.matches('"').count() % 2 == 1 {
                row += rows.next().unwrap();
            }
            let proof = folder.ask(&format!("why --db db {name} -"), "", &row, 0).0;
            assert_eq!(folder.ask(&format!("why --db db -- {name}"), &row, "", 0).0, proof);
        }
    }
    assert!(folder.ask("why --db db word -", "", "", 2).1.contains("no row"));
}

#[test]
fn a_row_of_a_table_can_be_pasted() {
    let folder = Folder::stored(AWKWARD, "");
    for (name, query) in [("word", "word(_)"), ("row", "row(_, _, _)")] {
        let table = folder.ask("repl --db db", "", query, 0).0;
        let entries: String = table.lines().skip(2).take(14).map(|line| format!(":why {name} {line}\n")).collect();
        let proofs = folder.ask("repl --db db", "", &format!(":depth 0\n{entries}:why word (\"a b\")"), 0).0;
        let mut facts: Vec<_> = proofs.lines().step_by(2).take(14).collect();
        facts.sort_unstable();
        facts.dedup();
        assert_eq!(facts.len(), 14, "{proofs}");
    }
}

#[test]
fn the_repl_replaces_and_removes_rules() {
    let folder = Folder::stored(CLOSURE, "1\t2\n2\t3\n");
    folder.ask("repl --db db", "", ":replace 1 path(x, x) :-\n edge(x, _).", 0);
    assert_eq!(folder.query("path(1, _)"), "1\t1\n1\t2\n1\t3\n");
    let stdout = folder.ask("repl --db db", "", ":remove 2\n:rules path\n:rules edge", 0).0;
    assert!(stdout.ends_with(" ms\n1  entry:1  path(x, x) :- edge(x, _).\nno rules\n"), "{stdout}");
    for (entry, cause) in [
        (":remove 2", "no rule has the number `2`"),
        (":remove", "takes the number"),
        (":replace 1", "and then the new rule"),
        (":replace 1 path(x, y) :- edge(x, _).", "entry:1:9"),
        (":rules pth", "no relation `pth`"),
        (":depth -1", "takes a number"),
        (":why", "takes a fact"),
        (":why path 1 3", "`path(1, 3)` does not hold"),
    ] {
        assert!(folder.ask("repl --db db", "", entry, 1).1.contains(cause), "{entry}");
    }
    let (_, stderr) = folder.ask("repl --db db", "", ":replace 1 path(x, y) :- edge(x, y)\n:rules", 1);
    assert!(!stderr.contains(":rules"), "{stderr}");
    assert_eq!(folder.query("path(_, _)"), "1\t1\n2\t2\n");
    folder.fails("eval rules.dl --db db", 1, &["--replace"]);
}
