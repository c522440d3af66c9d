//! Which files are read and written: the search by name, globs, `--input` and `--output`.

use rusqlite::Connection;

use crate::{CLOSURE, Folder};

#[test]
fn a_relation_finds_its_file_and_says_if_there_are_several() {
    let folder = Folder::new(CLOSURE);
    folder.fails("eval rules.dl", 1, &["cannot open edge.facts", "edge.parquet", "--input edge=FILE"]);
    let folder = folder.with("edge.jsonl", "[1, 2]\n");
    assert_eq!(folder.run("eval rules.dl", 0), ("path\t1\n".into(), String::new()));
    assert_eq!(folder.run("explain rules.dl", 0).1, "");
    let folder = folder.with("edge.csv", "1,2\n");
    folder.fails("eval rules.dl", 1, &["edge.csv and edge.jsonl", "--input edge=FILE"]);
    let (stdout, stderr) = folder.with("edge.facts", "1\t2\n2\t3\n").run("eval rules.dl", 0);
    assert_eq!(stdout, "path\t3\n");
    assert!(stderr.contains("several files") && stderr.contains("otherwise edge.facts"), "{stderr}");
}

#[test]
fn a_glob_reads_each_file_in_its_own_form() {
    let mut folder = Folder::new(&CLOSURE.replace(".input edge", ".input edge(filename=\"p*\")"));
    for part in 0..40 {
        let text = [format!("to,from\n{},{part}\n", part + 1), format!("{part}\t{}\n", part + 1)];
        folder = folder.with(&format!("in[1]/p{part:02}.{}", ["csv", "tsv"][part % 2]), &text[part % 2]);
    }
    let folder = folder.with("in[1]/.p.csv", "not a part").with("in[1]/past/old.csv", "nor this");
    assert_eq!(folder.run("eval rules.dl -F in[1] -j 3", 0), ("path\t820\n".into(), String::new()));
    assert_eq!(folder.run("eval rules.dl --input edge=in*/p0[0-2].*", 0).0, "path\t6\n");
    folder.fails("eval rules.dl --input edge=in*/q*", 1, &["in*/q*", "no file matches"]);
    folder.fails("eval rules.dl --input edge=in[1]", 1, &["past/old.csv:1"]);
    folder.fails("souffle rules.dl -F in[1]", 1, &["cannot open in[1]/p*"]);
    let folder = folder.with("in[1]/p07.tsv", "1\t2\nx\n").with("in[1]/p08.csv", "y\n");
    folder.fails("eval rules.dl -F in[1] -j 3", 1, &["p07.tsv:2"]);
}

#[test]
fn flags_replace_directives_and_need_none() {
    let folder =
        Folder::new(CLOSURE).with("a.csv", "from,to\n1,2\n").with("b.txt", "2 3\n").with("in/edge.facts", "7\t8\n");
    let flags = "--input edge=a.csv --input edge=b.txt --output path=p.csv --output path=- --output edge=e.jsonl";
    let (stdout, _) = folder.run(&format!("eval rules.dl -F in -D out --sorted {flags}"), 0);
    assert_eq!((stdout.as_str(), folder.entries("out")), ("1\t2\n1\t3\n2\t3\npath\t3\n", 0));
    assert_eq!(folder.lines("p.csv"), ["1,2", "1,3", "2,3", "from,to"]);
    assert_eq!(folder.lines("e.jsonl"), [r#"{"from": 1, "to": 2}"#, r#"{"from": 2, "to": 3}"#]);

    let bare = Folder::new(".decl a(x: number) .decl b(x: number) b(x + 1) :- a(x).");
    let mut command = assert_cmd::Command::from(bare.command("eval rules.dl --input a=- --output b=-"));
    command.write_stdin("X\n1\n").assert().success().stdout("2\n").stderr("");
}

#[test]
fn a_flag_keeps_the_parameters_that_suit_its_file() {
    let rules = ".decl e(a: number, b: number) .input e(columns=\"1:0\", delimiter=\":\") .output e(IO=jsonl)";
    let folder = Folder::new(rules).with("e.txt", "1:2\n").with("e.csv", "3,4\n").with("e.jsonl", "[5, 6]\n");
    let (stdout, _) =
        folder.run("eval rules.dl --sorted --input e=e.txt --input e=e.csv --input e=e.jsonl --output e=-", 0);
    assert_eq!(stdout, "{\"a\": 2, \"b\": 1}\n{\"a\": 4, \"b\": 3}\n{\"a\": 6, \"b\": 5}\n");
}

#[test]
fn wrong_flags_are_refused_before_any_work() {
    let folder = Folder::new(&format!("{CLOSURE} .decl near(x: number) inline near(x) :- edge(x, _)."));
    folder.fails("eval rules.dl --input edge", 2, &["edge=roads.csv"]);
    folder.fails("eval rules.dl --input egde=a.csv", 2, &["no relation `egde`", "did you mean `edge`?"]);
    folder.fails("eval rules.dl --output near=a.csv", 2, &["`inline`"]);
    folder.fails("eval rules.dl --input edge=- --input path=-", 2, &["only one input"]);
    folder.fails("eval rules.dl --output edge=path.csv", 1, &["two outputs go to path.csv"]);
    folder.fails("eval rules.dl --output path=missing/p.csv", 1, &["no folder"]);
}

#[test]
fn no_input_is_replaced_by_accident() {
    let folder = Folder::new(&format!("{CLOSURE} .output edge")).with("edge.csv", "note,from,to\nmine,1,2\n");
    folder.fails("eval rules.dl", 1, &["would replace edge.csv, from which `edge` is read"]);
    let folder = folder.with("edge.facts", "1\t2\n").with("e.json", "[[1, 2]]");
    assert_eq!(folder.run("eval rules.dl", 0).1, "");
    folder.fails("eval rules.dl --input edge=e.json --profile e.json", 1, &["e.json", "would be lost"]);
    folder.fails("eval rules.dl --output path=p.json --profile p.json", 1, &["p.json", "would be lost"]);
    assert_eq!(folder.lines("e.json"), ["[[1, 2]]"]);
    assert!(!folder.0.path().join("p.json").exists());
    for file in ["p.parquet.gz", "p.csv.bz2"] {
        folder.fails(&format!("eval rules.dl --output path={file}"), 2, &["would not be what its name says"]);
    }
}

#[test]
fn each_kind_of_doubt_is_told_once_for_a_glob() {
    let folder = Folder::new(CLOSURE).with("in/z/z.csv", "1,2,34\n");
    let folder = (0..40).fold(folder, |folder, part| folder.with(&format!("in/{part}.csv"), "src,dst\n1,2\n"));
    let (_, stderr) = folder.run("eval rules.dl --input edge=in/**", 0);
    assert!(stderr.contains("z.csv:1") && stderr.contains("39 more files"), "{stderr}");
    assert_eq!(stderr.matches("warning:").count(), 2);
}

#[test]
fn a_table_is_matched_by_name() {
    let folder = Folder::new(CLOSURE);
    let database = Connection::open(folder.0.path().join("g.db")).unwrap();
    let run = "eval rules.dl --input edge=g.db --output path=-";
    database.execute_batch(r#"CREATE TABLE roads (id, "To", "FROM"); INSERT INTO roads VALUES (0, 2.0, 1)"#).unwrap();
    assert_eq!(folder.run(run, 0).0, "1\t2\npath\t1\n");
    database.execute_batch("INSERT INTO roads VALUES (1, NULL, 2)").unwrap();
    folder.fails(run, 1, &["row 2 in g.db", "null", "fill in"]);
    database.execute_batch("CREATE TABLE towns (a)").unwrap();
    folder.fails(run, 1, &["no table `edge`, but `roads`, `towns`"]);
}

#[test]
fn completions_know_the_flags() {
    for shell in ["bash", "zsh", "fish"] {
        assert!(Folder::new("").run(&format!("completions {shell}"), 0).0.contains("guard-formulas"));
    }
}
