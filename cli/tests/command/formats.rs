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
    let expected = fs::read(folder.0.path().join("first")).unwrap();
    let mut folder = folder;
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
    folder.fails("eval rules.dl", 1, &["row 2", "null", "--souffle"]);
    folder.run("souffle rules.dl", 0);
    assert_eq!(folder.lines("a.csv"), ["", "b"]);
    folder.with("plain.dl", ".decl a(x: symbol) .output a").fails(
        "eval plain.dl --input a=a.db",
        1,
        &["row 2", "null"],
    );
}

#[test]
fn a_field_of_a_table_is_read_only_into_the_column_of_its_name() {
    let folder = Folder::new(".decl edge(source: number, target: number) .input edge(IO=sqlite) .output edge");
    let database = Connection::open(folder.0.path().join("edge.sqlite")).unwrap();
    database.execute_batch("CREATE TABLE edge (target, origin); INSERT INTO edge VALUES (2, 1)").unwrap();
    folder.fails("eval rules.dl", 1, &["no field is named `source`", "--souffle"]);
    let change = "ALTER TABLE edge RENAME origin TO source; ALTER TABLE edge ADD photo; UPDATE edge SET photo = zeroblob(4000000)";
    database.execute_batch(change).unwrap();
    assert_eq!(folder.run("eval rules.dl --memory 32M --output edge=-", 0).0, "1\t2\n");
}

#[test]
fn columns_hold_for_a_file_of_another_format_unless_its_names_differ() {
    let folder = Folder::new(".decl edge(a: number, b: number) .input edge(columns=\"1:0\") .output edge").with(
        "write.dl",
        ".decl named(a: number, b: number) named(2, 1). .decl other(p: number, q: number) other(2, 1).",
    );
    for format in ["parquet", "arrow", "jsonl", "sqlite"] {
        folder.run(&format!("eval write.dl --output named=named.{format} --output other=other.{format}"), 0);
        assert_eq!(folder.run(&format!("eval rules.dl --input edge=other.{format} --output edge=-"), 0).0, "1\t2\n");
        folder.fails(
            &format!("eval rules.dl --input edge=named.{format}"),
            1,
            &["`columns` picks them in another way"],
        );
    }
}

#[test]
fn gzip_may_be_padded_with_zeros() {
    let folder = Folder::new(".decl r(x: number) r(1).").with("back.dl", ".decl r(x: number) .input r .output r");
    folder.run("eval rules.dl --output r=r.facts.gz", 0);
    let member = fs::read(folder.0.path().join("r.facts.gz")).unwrap();
    let folder = folder.with("r.facts.gz", [&member[..], &[0; 20_000]].concat());
    assert_eq!(folder.run("eval back.dl --output r=-", 0).0, "1\n");
    folder.with("r.facts.gz", [&member[..], b"\0\0rubbish, and more of it"].concat()).fails(
        "eval back.dl",
        1,
        &["gzip"],
    );
}

#[test]
fn the_folders_of_a_data_set_supply_columns() {
    let folder = Folder::new(".decl sale(year: number, city: symbol, amount: number) .output sale")
        .with("write.dl", ".decl part(shop: number, amount: number) part(9, 5).")
        .with("sales/_SUCCESS", "done")
        .with("sales/_temporary/0/year=1/city=x/part.csv", "amount\n1\n")
        .with("sales/year=2023/city=Ulm/part.csv", "amount\n6\n")
        .with("sales/year=2023/city=x/part.jsonl", r#"{"city": "Bonn", "amount": 7}"#)
        .with("sales/year=2024/city=S%C3%A3o%20Paulo/.keep", "");
    folder.run("eval write.dl --output part=sales/year=2024/city=S%C3%A3o%20Paulo/part.parquet", 0);
    for source in ["sales", "sales/**/part.*"] {
        let rows = folder.run(&format!("eval rules.dl --sorted --input sale={source} --output sale=-"), 0);
        assert_eq!(rows, ("2023\tBonn\t7\n2023\tUlm\t6\n2024\tSão Paulo\t5\n".into(), String::new()));
    }
    let folder = folder.with("sales/year=__HIVE_DEFAULT_PARTITION__/city=Ulm/part.csv", "amount\n6\n");
    folder.fails("eval rules.dl --input sale=sales", 1, &["`year`", "null"]);
    folder.with("sales/_delta_log/0.json", "").fails("eval rules.dl --input sale=sales", 1, &["Delta table"]);
}

const PAYMENTS: &str = ".decl pay(account: symbol, amount: number) .input pay .decl total(n: number) .output total";

#[test]
fn rows_that_an_unread_field_keeps_apart_do_not_merge_under_a_sum() {
    let sum = format!("{PAYMENTS} total(sum(v)) :- pay(_a, v).");
    let folder = Folder::new(&sum)
        .with("write.dl", ".decl p(id: number, account: symbol, amount: number) p(1, \"a\", 10). p(2, \"a\", 10).")
        .with("meant.dl", sum.replace(".input pay", ".input pay(distinct=true)"))
        .with("late.jsonl", "{\"account\": \"a\", \"amount\": 10}\n{\"account\": \"a\", \"amount\": 10, \"id\": 2}\n")
        .with("surplus.facts", "a\t10\t1\na\t10\t2\n")
        .with("days/id=1/part.csv", "account,amount\na,10\n")
        .with("days/id=2/part.csv", "account,amount\na,10\n");
    let files = ["p.csv", "p.parquet", "p.arrow", "p.jsonl", "p.json", "p.sqlite"];
    folder.run(&format!("eval write.dl --output p={}", files.join(" --output p=")), 0);
    for file in files.into_iter().chain(["late.jsonl", "surplus.facts", "days"]) {
        let field = if file == "surplus.facts" { "field 3" } else { "`id`" };
        folder.fails(&format!("eval rules.dl --input pay={file}"), 1, &["1 row", field, "`.input pay(distinct=true)`"]);
        assert_eq!(folder.run(&format!("eval meant.dl --input pay={file} --output total=-"), 0).0, "10\n");
    }
    folder.fails("eval rules.dl --input pay=p.csv --db store", 1, &["`id`"]);
    let folder = folder.with("pay.csv", "id,account,amount\n1,a,10\n2,b,10\n");
    assert_eq!(folder.run("eval rules.dl --db store --output total=-", 0).0, "20\n");
    folder.fails("update --db store --insert pay=p.csv", 1, &["`id`"]);
    let folder =
        folder.with("same.csv", "id,account,amount\n3,a,10\n").with("other.csv", "id,account,amount\n3,c,10\n");
    folder.fails("update --db store --insert pay=same.csv", 1, &["some rows", "`id`"]);
    assert_eq!(folder.run("update --db store --insert pay=other.csv", 0).0.lines().count(), 2);
}

#[test]
fn only_what_takes_each_row_minds_that_rows_merge() {
    for (rules, result) in [
        ("total(n) :- n = count : pay(_, _).", None),
        (".decl big(a: symbol, v: number) big(a, v) :- pay(a, v), v > 5. total(sum(v)) :- big(_a, v).", None),
        (
            ".fun all(items: number*): number { var n = 0; for x in items { n = 2 * n + x; } return n; } total(n) :- n = @all(v) : { pay(_, v) }.",
            None,
        ),
        ("total(max(v)) :- pay(_a, v).", Some("10\n")),
        ("total(v) :- pay(_, v).", Some("10\n")),
        (".decl a(x: symbol) a(\"b\"). total(count()) :- a(x), !pay(x, _).", Some("1\n")),
    ] {
        let folder = Folder::new(&format!("{PAYMENTS} {rules}")).with("pay.csv", "id,account,amount\n1,a,10\n2,a,10\n");
        match result {
            Some(total) => assert_eq!(folder.run("eval rules.dl --output total=-", 0).0, total),
            None => folder.fails("eval rules.dl", 1, &["`id`"]),
        }
    }
}

#[test]
fn odd_rows_read_back_equal_from_every_format() {
    let parts = [
        "",
        "a",
        "name",
        "x",
        "Reports to",
        "=1",
        "'",
        "-",
        "@",
        "#",
        "# b",
        " ",
        ",",
        ";",
        "\"",
        "\t",
        "\r",
        "\n",
        "é",
        "7",
        "\u{feff}",
    ];
    let mut state = 1_u64;
    let mut pick = |count: usize| {
        state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        (state >> 33) as usize % count
    };
    let relations: Vec<String> = (0..24).map(|at| format!("r{at}")).collect();
    let mut folder = Folder::new("");
    let mut rules = String::new();
    for (at, relation) in relations.iter().enumerate() {
        let columns = ["name: symbol", "x: symbol", "f: float"][..1 + at % 3].to_vec();
        let row = |_| {
            let value = |column: usize| match column {
                2 => format!("{}e{}", pick(1 << 30), pick(60) as i64 - 30),
                _ => format!("{:?}", (0..1 + pick(2)).map(|_| parts[pick(parts.len())]).collect::<String>())
                    .replace("\\u{feff}", "\\ufeff"),
            };
            format!("[{}]\n", (0..columns.len()).map(value).collect::<Vec<_>>().join(", "))
        };
        folder = folder.with(&format!("given/{relation}.jsonl"), (0..at % 7).map(row).collect::<String>());
        rules += &format!(".decl {relation}({}) .input {relation}\n", columns.join(", "));
    }
    let outputs =
        |name: &str| relations.iter().map(|it| format!(" --output {it}={}", name.replace('*', it))).collect::<String>();
    let rows = |folder: &Folder, name: &str| {
        relations.iter().map(|it| folder.lines(&format!("{name}/{it}.jsonl"))).collect::<Vec<_>>()
    };
    folder = folder
        .with("rules.dl", &rules)
        .with("bare.dl", rules.replace('\n', "(headers=false)\n"))
        .with("first/.keep", "")
        .with("second/.keep", "");
    folder.run(&format!("eval rules.dl -F given{}", outputs("first/*.jsonl")), 0);
    for format in ["csv", "tsv", "json", "parquet", "arrow", "sqlite"] {
        folder = folder.with(&format!("{format}/.keep"), "");
        folder.run(&format!("eval rules.dl -F given{}", outputs(&format!("{format}/*.{format}"))), 0);
        let back = if format == "tsv" { "bare.dl" } else { "rules.dl" };
        assert_eq!(folder.run(&format!("eval {back} -F {format}{}", outputs("second/*.jsonl")), 0).1, "");
        assert_eq!(rows(&folder, "second"), rows(&folder, "first"), "{format}");
    }
}
