//! The commands that work on a database.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::process::{Child, Stdio};
use std::time::Duration;

use serde_json::{Value, json};

use crate::{CLOSURE, Folder};

const KILLS: u64 = 200;

impl Folder {
    pub fn stored(rules: &str, edges: &str) -> Self {
        let folder = Self::new(rules).with("edge.facts", edges);
        folder.run("eval rules.dl --db db", 0);
        folder
    }

    /// The last argument may have blanks.
    pub fn ask(&self, arguments: &str, last: &str, input: &str, status: i32) -> (String, String) {
        let mut command = self.command(arguments);
        command.args(Some(last).filter(|last| !last.is_empty()));
        let output =
            assert_cmd::Command::from_std(command).write_stdin(input).assert().code(status).get_output().clone();
        (String::from_utf8(output.stdout).unwrap(), String::from_utf8(output.stderr).unwrap())
    }

    pub fn query(&self, query: &str) -> String {
        self.ask("query --db db --sorted", query, "", 0).0
    }

    fn watch(&self) -> Child {
        self.command("watch --db db").stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap()
    }
}

fn line(op: &str, row: Value) -> String {
    format!("{}\n", json!({"op": op, "relation": "edge", "row": row}))
}

const COMMIT: &str = "{\"op\":\"commit\"}\n";

#[test]
fn an_update_prints_the_net_change() {
    let folder =
        Folder::stored(CLOSURE, "1\t2\n2\t3\n3\t1\n").with("old.csv", "to,from\n1,3\n9,9\n").with("new.tsv", "3\t4\n");
    assert_eq!(folder.lines("path.csv").len(), 9);
    let (stdout, _) = folder.run("update --db db --insert edge=new.tsv --delete edge=old.csv --sorted", 0);
    let expected =
        "- path 1 1,- path 2 1,- path 2 2,- path 3 1,- path 3 2,- path 3 3,+ path 1 4,+ path 2 4,+ path 3 4,";
    assert_eq!(stdout, expected.replace(' ', "\t").replace(',', "\n"));
    assert_eq!(folder.run("update --db db --insert edge=new.tsv", 0).0, "");
}

#[test]
fn an_update_that_fails_changes_nothing() {
    let rules = format!("{CLOSURE} .decl ratio(x: number) ratio(10 / y) :- path(1, y).");
    let folder = Folder::stored(&rules, "1\t2\n").with("bad.tsv", "5\t6\n7\tx\n").with("zero.tsv", "2\t0\n");
    folder.fails("update --db db --delete edge=edge.facts --insert edge=bad.tsv", 1, &["bad.tsv:2"]);
    folder.fails("update --db db --insert edge=zero.tsv", 1, &["division by zero", "y = 0"]);
    folder.fails("update --db db --insert path=zero.tsv", 2, &["`path` is derived"]);
    folder.fails("update --db db --insert egde=zero.tsv", 2, &["did you mean `edge`"]);
    assert_eq!(folder.query("path(x, y)"), "1\t2\n");
}

#[test]
fn a_query_is_an_atom_or_a_conjunction() {
    let folder = Folder::stored(CLOSURE, "1\t2\n2\t3\n3\t4\n");
    assert_eq!(folder.query("path(2, _)."), "2\t3\n2\t4\n");
    assert_eq!(folder.query("path(y, x), !edge(y, x), x > 3"), "1\t4\n2\t4\n");
    assert_eq!(folder.query("edge(x, _), n = count : path(x, _)"), "1\t3\n2\t2\n3\t1\n");
    assert_eq!([folder.query("edge(1, 2), edge(2, 3)"), folder.query("edge(2, 1)")], ["()\n", ""]);
    for (query, cause) in [("pth(1, y)", "query:1:1"), ("path(1, y). edge(1, 2)", "one atom"), ("!edge(x, 1)", "`x`")] {
        assert!(folder.ask("query --db db", query, "", 1).1.contains(cause), "{query}");
    }
}

#[test]
fn a_partial_relation_is_computed_for_its_keys() {
    let rules = ".decl edge, upto(from: number, to: number) .input edge .output upto .partial upto(from)
        upto(x, y) :- edge(x, n), y = range(0, n).";
    let folder = Folder::new(rules).with("edge.facts", "1\t2\n2\t1000000000000\n").with("new.tsv", "1\t3\n3\t1\n");
    assert!(folder.run("eval rules.dl --db db", 0).1.contains("`upto` is `.partial`"));
    assert_eq!(folder.query("upto(1, y)"), "1\t0\n1\t1\n");
    assert_eq!(folder.run("update --db db --insert edge=new.tsv", 0).0, "+\tupto\t1\t2\n");
    assert_eq!(folder.query("upto(3, y)"), "3\t0\n");
}

#[test]
fn a_proof_goes_down_to_the_inputs() {
    let folder = Folder::stored(CLOSURE, "1\t2\n2\t3\n3\t1\n");
    let expected = "\
path(1, 3)  by rules.dl:8  path(x, z) :- path(x, y), edge(y, z).
  path(1, 2)  by rules.dl:7  path(x, y) :- edge(x, y).
    edge(1, 2)  input
  edge(2, 3)  input
";
    assert_eq!(folder.ask("why --db db", "path(1, 3)", "", 0).0, expected);
    let tree: Value = serde_json::from_str(&folder.ask("why --db db --format json", "path(1, 3)", "", 0).0).unwrap();
    assert_eq!((&tree["rule"]["line"], &tree["premises"][0]["premises"][0]["row"]), (&json!(8), &json!([1, 2])));
    assert_eq!((&tree["premises"][1]["kind"], &tree["premises"][1]["relation"]), (&json!("input"), &json!("edge")));
    let (stdout, stderr) = folder.run("why --db db path(1,9)", 1);
    assert!(stdout.contains("edge(1, 9)  fails: no row matches") && stderr.contains("`path(1, 9)` does not hold"));
}

#[test]
fn watch_answers_each_commit() {
    let folder = Folder::stored(CLOSURE, "1\t2\n");
    let first = line("insert", json!([2, 3]));
    let bad = line("insert", json!([2, "x"]));
    let input = [
        &first,
        &first,
        &bad,
        &first,
        COMMIT,
        "{\n",
        COMMIT,
        &line("delete", json!({"to": 2, "from": 1})),
        &first,
        COMMIT,
        &first,
    ];
    let (stdout, stderr) = folder.ask("watch --db db", "", &input.concat(), 1);
    let answers: Vec<Value> = stdout.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert_eq!([&answers[0]["op"], &answers[0]["line"], &answers[1]["line"]], [&json!("abort"), &json!(3), &json!(6)]);
    let change = |op, row| json!({"op": op, "relation": "path", "row": row});
    assert_eq!(answers[2..], [change("delete", [1, 2]), change("insert", [2, 3]), json!({"op": "commit"})]);
    assert!(["line 3", "line 6", "from 11 on"].iter().all(|part| stderr.contains(part)), "{stderr}");
}

#[test]
fn watch_drops_no_transaction_unseen() {
    let folder = Folder::stored(CLOSURE, "");
    let row = |node: u64| line("insert", json!([node, 0]));
    let input = [&row(1), "{\"op\":\"commit\",\"id\":1}\n", &row(2), "{\"op\":\"COMMIT\"}\n", &row(3), COMMIT].concat();
    let (stdout, _) = folder.ask("watch --db db", "", &input, 1);
    let operation = |line: &str| serde_json::from_str::<Value>(line).unwrap()["op"].clone();
    assert_eq!(stdout.lines().map(operation).collect::<Vec<_>>(), ["abort", "abort", "insert", "commit"]);
    assert!(folder.ask("watch --db db", "", &row(4), 1).1.contains("error: no `commit` follows"));
    assert_eq!(folder.query("edge(x, _)"), "3\t0\n");
}

#[test]
fn watch_refuses_a_key_that_occurs_twice() {
    let folder = Folder::stored(CLOSURE, "");
    for (key, lines) in [
        ("row", r#"{"op":"insert","relation":"edge","row":[1,2],"row":[3,4]}"#),
        ("op", r#"{"op":"delete","relation":"edge","row":[1,2],"\u006fp":"insert"}"#),
        ("to", r#"{"op":"insert","relation":"edge","row":{"from":1,"to":2,"to":3}}"#),
    ] {
        let answer: Value = folder.ask("watch --db db", "", &format!("{lines}\n{COMMIT}"), 1).0.parse().unwrap();
        let error = format!("the key `{key}` occurs twice in one object");
        assert_eq!(answer, json!({"op": "abort", "line": 1, "error": error}));
    }
    let input = line("insert", json!([1, 2])) + r#"{"op":"insert","op":"commit"}"#;
    assert!(folder.ask("watch --db db", "", &input, 1).0.contains(r#""abort","line":2"#));
    assert_eq!(folder.query("edge(x, y)"), "");
}

#[test]
fn a_number_means_the_same_in_watch_and_in_a_file() {
    let floats = (1..300_u64).map(|at| (at.wrapping_mul(0x9e37_79b9_7f4a_7c15) as f64 / 3e15).to_string());
    let texts = Vec::from_iter(floats.chain(["1.10", "2.0", "1e-3", "18446744073709551616"].map(String::from)));
    let facts: String = texts.iter().map(|text| format!("{text}\t{text}\t3\t1000\n")).collect();
    let folder = Folder::stored(".decl edge(f: float, s: symbol, n: number, m: number) .input edge", &facts);
    let delete = |text| format!("{{\"op\":\"delete\",\"relation\":\"edge\",\"row\":[{text},{text},3.0,1e3]}}\n");
    folder.ask("watch --db db", "", &(texts.iter().map(delete).collect::<String>() + COMMIT), 0);
    assert_eq!(folder.query("edge(_, _, _, _)"), "");
}

#[test]
fn what_update_and_query_print_reads_back() {
    let rules = r#".type P = [s: symbol, n: number] .decl edge(n: number, s: symbol, p: P) .output edge
        edge(1, "a\n2\tb", nil). edge(2, "\"q\"", ["c, d", 1]). edge(3, "'=x", ["\n", 2]). edge(4, "=y", ["e", 3])."#;
    let folder = Folder::stored(&rules.replace(".output edge", ".output edge(IO=jsonl)"), "");
    let rows = [
        "1\t\"a\n2\tb\"\tnil\n",
        "2\t\"\"\"q\"\"\"\t[\"c, d\", 1]\n",
        "3\t\"''=x\"\t\"[\"\"\n\"\", 2]\"\n",
        "4\t=y\t[e, 3]\n",
    ];
    assert_eq!(folder.query("edge(_, _, _)"), rows.concat());
    let folder = folder.with("rows.tsv", rows.concat());
    let (changes, _) = folder.run("update --db db --sorted --delete edge=rows.tsv", 0);
    assert_eq!(changes, rows.map(|row| format!("-\tedge\t{row}")).concat());
}

#[test]
fn a_proof_and_json_escape_what_is_no_text() {
    let folder = Folder::new(
        ".decl edge(s: symbol) .input edge(IO=facts) .decl all(s: symbol) .output all(IO=sqlite)
        .decl on() all(s) :- edge(s), on().",
    );
    let folder = folder.with("edge.facts", b"caf\xe9\x1b[2J\n");
    folder.run("eval rules.dl --db db", 0);
    assert_eq!(folder.run("why --db db edge(_)", 0).0, "edge(\"caf\\xe9\\u001b[2J\")  input\n");
    let input = format!("{{\"op\":\"insert\",\"relation\":\"on\",\"row\":[]}}\n{COMMIT}");
    assert!(folder.ask("watch --db db", "", &input, 0).0.contains(r#"["caf\udce9\u001b[2J"]"#));
}

#[test]
fn an_input_that_no_output_needs_may_be_missing() {
    let folder = Folder::new(&format!("{CLOSURE} .decl spare(x: number) .input spare"));
    folder.fails("eval rules.dl --db db", 1, &["edge.facts"]);
    let folder = folder.with("edge.facts", "1\t2\n").with("new.facts", "7\n");
    folder.fails("eval rules.dl --db db --input spare=typo.facts", 1, &["typo.facts"]);
    assert!(folder.run("eval rules.dl --db db", 0).1.contains("the input of `spare` is not there"));
    folder.run("update --db db --insert spare=new.facts", 0);
    assert_eq!(folder.query("spare(x)"), "7\n");
}

#[test]
fn watch_reads_what_it_writes() {
    let rules = ".type P = [n: number, s: symbol] .type T = Leaf {} | Node {p: P, f: float} .type C = Red {} | Blue {}
        .decl edge(p: P, t: T, c: C, f: float, u: unsigned, s: symbol) .input edge .output edge";
    let rows = [
        json!([[1, "a, b"], "$Node([2, \"q\\\"\"], 0.5)", "$Red", "nan", u64::MAX, "t\tab"]),
        json!([null, "$Leaf", "$Blue", 1e300, 0, ""]),
    ];
    let folder = Folder::stored(rules, "");
    let input = rows.map(|row| line("insert", row)).concat() + COMMIT;
    let (added, _) = folder.ask("watch --db db", "", &input, 0);
    let (removed, _) = folder.ask("watch --db db", "", &added.replace("insert", "delete"), 0);
    assert_eq!((added.lines().count(), removed.replace("delete", "insert")), (3, added));
}

#[test]
fn there_is_one_writer_and_any_number_of_readers() {
    let folder = Folder::stored(CLOSURE, "1\t2\n");
    let mut watch = folder.watch();
    write!(watch.stdin.as_ref().unwrap(), "{COMMIT}{}", line("insert", json!([2, 3]))).unwrap();
    BufReader::new(watch.stdout.as_mut().unwrap()).read_line(&mut String::new()).unwrap();
    folder.fails("update --db db --delete edge=edge.facts", 1, &["another writer"]);
    assert_eq!(folder.query("path(x, y)"), "1\t2\n");
    write!(watch.stdin.as_ref().unwrap(), "{COMMIT}").unwrap();
    assert!(watch.wait().unwrap().success());
}

/// Commit `n` moves a window of eight edges on, so that it ends at node `n + 8`.
#[test]
fn a_kill_loses_no_commit_that_was_answered() {
    let rules =
        CLOSURE.replace("to: number", "to: number, note: symbol").replace("y)", "y, s)").replace("(x, z)", "(x, z, s)");
    let edge = |node: u64| json!([node, node + 1, format!("{node:0>4000}")]);
    let folder = Folder::stored(&rules.replace("(y, z)", "(y, z, _)"), "");
    folder.ask("watch --db db", "", &((0..8).map(|node| line("insert", edge(node))).collect::<String>() + COMMIT), 0);
    let mut first = 0;
    for kill in 0..KILLS {
        let mut watch = folder.watch();
        let mut stdin = watch.stdin.take().unwrap();
        let stdout = watch.stdout.take().unwrap();
        let step = move |at: u64| [&line("delete", edge(at)), &line("insert", edge(at + 8)), COMMIT].concat();
        let writer = std::thread::spawn(move || (first..).try_for_each(|at| stdin.write_all(step(at).as_bytes())));
        let mut answers = BufReader::new(stdout).lines().map(Result::unwrap).filter(|line| line == COMMIT.trim());
        let awaited = answers.by_ref().take(kill as usize % 3).count() as u64;
        std::thread::sleep(Duration::from_micros(kill * 7919 % 9000));
        watch.kill().unwrap();
        let answered = first + awaited + answers.count() as u64;
        assert!(watch.wait().unwrap().code().is_none() && writer.join().unwrap().is_err());
        let found = folder.query("path(x, y, _), true");
        first = found.split('\t').next().unwrap().parse().unwrap();
        let paths = (first..first + 8).flat_map(|from| (from + 1..=first + 8).map(move |to| format!("{from}\t{to}\n")));
        assert_eq!(found, paths.collect::<String>());
        assert!((answered..=answered + 1).contains(&first), "{first} commits, of which {answered} were answered");
    }
    folder.run("verify --db db", 0);
    assert!(first > KILLS / 2 && fs::metadata(folder.0.path().join("db/draupnir.db")).unwrap().len() < 4 << 20);
}

#[test]
fn a_large_program_is_queried_in_the_budget_that_stored_it() {
    let rules: String =
        (0..1500).map(|at| format!(".decl r{0}(x: number) r{0}(x + 1) :- r{at}(x).\n", at + 1)).collect();
    let folder = Folder::new(&format!(".decl r0(x: number) r0(1). .output r1\n{rules}"));
    folder.run("eval rules.dl --db db --memory 96M", 0);
    assert_eq!(folder.run("query --db db --memory 96M r5(x)", 0).0, "6\n");
}

#[test]
fn another_folder_is_left_alone() {
    let folder =
        Folder::new(CLOSURE).with("edge.facts", "1\t2\n").with("mine/notes", "").with("odd/draupnir.db", "text");
    folder.fails("eval rules.dl --db mine", 1, &["is not a database", "notes"]);
    folder.fails("eval rules.dl --db odd", 1, &["is not a database"]);
    folder.fails("query --db mine path(x,y)", 1, &["there is no database in"]);
    assert_eq!((folder.entries("mine"), folder.lines("odd/draupnir.db")), (1, vec!["text".to_owned()]));
}

#[test]
fn the_repl_takes_facts_rules_and_questions() {
    let entries = "edge(7, 8). -edge(7, 8). edge(2, 3).\n.decl far(to: number)\nfar(y) :-\n path(x, y), !edge(x, y).\nfar(y)\n-edge(1, 2).\nfar(3)\n:why path(2, 3)\nfra(x)\n";
    let folder = Folder::new(CLOSURE).with("edge.facts", "1\t2\n");
    let (stdout, stderr) = folder.ask("repl rules.dl --db db", "", entries, 1);
    let untimed: Vec<&str> = stdout.lines().map(|line| line.split(" in ").next().unwrap()).collect();
    let expected =
        ["committed, +2 path", "added", "added", "to", "--", "3", "1 row", "committed, -2 path", "to", "--", "0 rows"];
    assert_eq!(untimed[..expected.len()], expected);
    assert!(stdout.contains("edge(2, 3)  input") && stderr.contains("did you mean `far`"), "{stdout}{stderr}");
    assert_eq!(folder.query("edge(x, y), !far(y)"), "2\t3\n");
}

#[test]
fn an_inline_relation_that_is_not_substituted_has_its_rows() {
    let data =
        ".decl e(k: number, x: number) e(1, 10). e(2, 20). .decl i(k: number) inline .decl r(n: number) .output r";
    let wide = "i(k) :- e(k, _); e(_, k); k = 3; k = 4; k = 5.";
    for (rules, before, after) in [
        ("i(x) :- e(_, x), x > 5. r(sum(x)) :- i(x).".to_owned(), "30", "37"),
        ("i(1). i(7). r(count()) :- i(x), e(x, _).".into(), "1", "2"),
        (format!("{wide} i(6). r(x) :- i(x), i(y), i(z), i(w), x < y, y < z, z < w, x > 4."), "5", "5 6"),
        ("r(1). i(x) :- r(x); r(k), e(k, x); x = 3; x = 4. r(x) :- i(x), i(y), i(z), i(w), x > y, y > z, z > w, x < 9.".into(), "1", "1"),
    ] {
        let folder = Folder::new(&format!("{data} {rules}")).with("new.facts", "7\t7\n");
        folder.run("eval rules.dl --db db", 0);
        assert_eq!(folder.lines("r.csv").join(" "), before, "{rules}");
        folder.run("update --db db --insert e=new.facts", 0);
        let rows = folder.run("query --db db --sorted r(n)", 0).0;
        assert_eq!(rows.split_whitespace().collect::<Vec<_>>().join(" "), after, "{rules}");
    }
}

#[test]
fn a_query_does_not_take_a_missing_input_for_an_empty_one() {
    let rules =
        ".decl user, banned, allowed(x: number) .input banned user(1). .output user allowed(x) :- user(x), !banned(x).";
    let folder = Folder::new(rules).with("none.facts", "");
    folder.run("eval rules.dl --db db", 0);
    assert_eq!(folder.run("query --db db user(x)", 0).0, "1\n");
    folder.fails("query --db db allowed(x)", 1, &["depends on `banned`", "`update --insert banned=FILE`"]);
    folder.run("update --db db --insert banned=none.facts", 0);
    assert_eq!(folder.run("query --db db allowed(x)", 0).0, "1\n");
}

#[test]
fn an_update_takes_the_parameters_that_a_hint_names() {
    let folder = Folder::new(".decl boss(worker: symbol, manager: symbol) .input boss .output boss")
        .with("boss.facts", "")
        .with("new.csv", "Eve,Dan\n");
    folder.run("eval rules.dl --db db", 0);
    folder.fails("update --db db --insert boss=new.csv", 1, &["new.csv:1", "`headers=false`", "`--with`"]);
    folder.fails("update --db db --insert boss=new.csv --with haeders=false", 2, &["headers"]);
    assert_eq!(folder.run("update --db db --insert boss=new.csv --with headers=false", 0).0, "+\tboss\tEve\tDan\n");
}
