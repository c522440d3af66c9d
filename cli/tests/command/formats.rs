//! Each way in and out, with records among the values.

use std::fs;

use rusqlite::Connection;

use crate::Folder;

const TYPES: &str = ".type List = [head: symbol, tail: List] .type Sign = Plus {} | Minus {}
    .decl r(n: number, s: symbol, f: float, l: List, e: Sign)";

#[test]
fn a_relation_passes_through_every_format_unchanged() {
    let rows = "r(n, to_string(n % 7), to_float(n) / 8, [to_string(n % 1000), [\"x\", nil]], $Plus()) :- n = range(-5, 20000).";
    let folder = Folder::new(&format!("{TYPES} {rows} r(1, \"\", 0, nil, $Minus()). .output r(filename=\"first\")"));
    folder.run("eval rules.dl --sorted", 0);
    let (expected, mut folder) = (fs::read(folder.0.path().join("first")).unwrap(), folder);
    assert!(expected.starts_with(b"-5\t-5\t-0.625\t[-5, [x, nil]]\t$Plus\n"));
    let mut from = "filename=\"first\"".to_owned();
    for parameters in [
        "compress=true, headers=true",
        "rfc4180=true",
        "IO=jsonfile",
        "IO=jsonfile, format=object",
        "IO=sqlite",
        "IO=file",
    ] {
        let to = format!("{parameters}, filename=\"{}\"", parameters.len());
        folder = folder.with("rules.dl", format!("{TYPES} .input r({from}) .output r({to})"));
        assert_eq!(folder.run("eval rules.dl --sorted --memory 32M", 0), Default::default(), "{parameters}");
        from = to;
    }
    assert!(fs::read(folder.0.path().join("7")).unwrap() == expected);
}

#[test]
fn standard_streams_take_text_and_json_and_json_is_in_value_order() {
    let declarations = ".type List = [head: number, tail: List] .decl r(l: List)";
    for (input, text) in [
        ("stdin", "[10, nil]\n[-1, [2, nil]]\nnil\n[-1, nil]"),
        ("json", "[[[10, null]], [[-1, [2, null]]], [null], [[-1, null]]]"),
    ] {
        let folder = Folder::new(&format!("{declarations} .input r(IO={input}) .output r(IO=json)"));
        let expected = "[[null],\n[[-1, null]],\n[[-1, [2, null]]],\n[[10, null]]]\n";
        assert_cmd::Command::from_std(folder.command("eval rules.dl"))
            .write_stdin(text)
            .assert()
            .success()
            .stdout(expected);
    }
}

#[test]
fn a_record_may_be_very_deep_in_the_smallest_budget() {
    let text = format!("{}nil{}\n", "[1, ".repeat(100_000), "]".repeat(100_000));
    let folder = Folder::new(".type List = [head: number, tail: List] .decl r(l: List) .input r .output r")
        .with("r.facts", &text);
    folder.run("eval rules.dl --memory 32M", 0);
    assert!(folder.lines("r.csv") == [text.trim_end()]);
}

#[test]
fn a_record_that_is_too_large_to_write_is_refused() {
    let rules = ".type Tree = [left: Tree, right: Tree] .decl t(depth: number, tree: Tree) .output t
        t(0, nil). t(n + 1, [x, x]) :- t(n, x), n < 80.";
    Folder::new(rules).fails("eval rules.dl --memory 32M", 1, &["writing `t`"]);
}

#[test]
fn no_database_is_written_unless_all_can_be_and_a_damaged_one_is_refused() {
    let folder = Folder::new(".decl p, q(s: symbol) p(\"a\"). .output p, q(IO=sqlite)");
    let path = folder.0.path().join("q.sqlite");
    Connection::open(&path)
        .unwrap()
        .execute_batch("CREATE TABLE q (s); INSERT INTO q VALUES (zeroblob(4000000))")
        .unwrap();
    folder.fails("eval rules.dl", 1, &["it has a table `q`"]);
    assert_eq!(folder.entries(""), 2);
    let folder = folder.with("rules.dl", ".decl q(s: symbol) .input q(IO=sqlite) .output q");
    folder.fails("eval rules.dl --memory 32M", 1, &["a value is longer than"]);
    fs::File::options().write(true).open(&path).unwrap().set_len(path.metadata().unwrap().len() - 1000).unwrap();
    folder.fails("eval rules.dl", 1, &["middle of a page"]);
}

#[test]
fn a_database_keeps_its_other_tables_and_is_untouched_by_a_failed_run() {
    let rules = r#".decl person(name: symbol, age: unsigned) .input person(IO=sqlite, dbname="all.db", name="people")
        .decl adult(name: symbol, share: float) .decl some() .output adult, some(IO=sqlite, dbname="all.db")
        adult(n, to_float(36 / a)) :- person(n, a). some() :- adult(_, _)."#;
    let folder = Folder::new(rules);
    let database = Connection::open(folder.0.path().join("all.db")).unwrap();
    let ask = |query: &str| database.query_row(query, [], |row| row.get::<_, String>(0)).unwrap();
    let adults = || ask("SELECT group_concat(name || ':' || share) || (SELECT count(*) FROM some) FROM adult");
    folder.fails("eval rules.dl", 1, &["no table `people`"]);
    database.execute_batch("CREATE TABLE people (n, a); INSERT INTO people VALUES ('O''Neil', '18')").unwrap();
    for _ in 0..2 {
        assert_eq!(folder.run("eval rules.dl", 0), Default::default());
        assert_eq!(adults(), "O'Neil:2.01");
    }
    for (age, parts) in [("0", ["division by zero"]), ("NULL", ["row 1 in all.db"])] {
        database.execute_batch(&format!("UPDATE people SET a = {age}")).unwrap();
        folder.fails("eval rules.dl", 1, &parts);
        assert_eq!((adults(), ask("SELECT n FROM people")), ("O'Neil:2.01".into(), "O'Neil".into()));
    }
}

#[test]
fn a_null_is_an_empty_symbol_only_where_souffle_would_read_it() {
    let folder = Folder::new(".decl a(x: symbol) .input a(IO=sqlite, filename=\"a.db\") .output a");
    let database = rusqlite::Connection::open(folder.0.path().join("a.db")).unwrap();
    database.execute_batch("CREATE TABLE a (x); INSERT INTO a VALUES ('b'), (NULL);").unwrap();
    assert!(folder.run("eval rules.dl", 0).1.contains("row 2 has a NULL"));
    assert_eq!(folder.lines("a.csv"), ["", "b"]);
    folder.with("plain.dl", ".decl a(x: symbol) .output a").fails(
        "eval plain.dl --input a=a.db",
        1,
        &["row 2", "null"],
    );
}
