//! Nothing of the user's is destroyed or opened up, and an exit status says whether a commit stands.

use std::fs::{self, File, Permissions};
use std::io::Write;
use std::os::unix::fs::{MetadataExt, PermissionsExt, chown, symlink};
use std::process::Stdio;

use assert_cmd::assert::OutputAssertExt;
use rusqlite::Connection;

use crate::Folder;

const COPY: &str = ".decl v(x: number) .input v .output v";

impl Folder {
    fn content(&self, name: &str) -> String {
        fs::read_to_string(self.0.path().join(name)).unwrap()
    }

    fn values(&self) -> String {
        self.run("query --db db --sorted v(x)", 0).0
    }
}

#[test]
fn no_output_replaces_a_file_that_the_run_reads() {
    let rules = "#include \"more.dl\"\n.decl v, w(x: number) .input v w(x) :- v(x).";
    let folder =
        Folder::new(rules).with("more.dl", "// mine").with("v.facts", "1\n").with("in/w.csv", "x,note\n2,mine\n");
    symlink("v.facts", folder.0.path().join("link")).unwrap();
    for (flags, cause) in [
        ("--output w=v.facts", "from which `v` is read"),
        ("--output w=link", "from which `v` is read"),
        ("--output w=link --db db", "from which `v` is read"),
        ("--input v=in/*.csv --output w=in/w.csv", "from which `v` is read"),
        ("--input v=in/w.csv --output v=in/../in/w.csv", "from which `v` is read"),
        ("--output w=rules.dl", "part of the program"),
        ("--output w=more.dl", "part of the program"),
        ("--output w=db/draupnir.db --db db", "replace the database"),
    ] {
        folder.fails(&format!("eval rules.dl {flags}"), 1, &[cause]);
    }
    let redirected = File::open(folder.0.path().join("v.facts")).unwrap();
    folder.command("eval rules.dl --input v=- --output w=v.facts").stdin(redirected).assert().code(1);
    let texts = ["rules.dl", "more.dl", "v.facts", "in/w.csv"].map(|name| folder.content(name));
    assert_eq!(texts, [rules, "// mine", "1\n", "x,note\n2,mine\n"]);
}

#[test]
fn no_output_replaces_a_database() {
    let folder = Folder::new(".decl w(x: symbol) w(\"DRAUPNIR is only the start of this row\"). .output w");
    folder.run("eval rules.dl --db db", 0);
    std::os::unix::fs::symlink("db/draupnir.db", folder.0.path().join("link")).unwrap();
    for flags in ["w=db/draupnir.db", "w=link", "w=link --souffle", "w=db/draupnir.db --db other"] {
        folder.fails(&format!("eval rules.dl --output {flags}"), 1, &["would replace the database"]);
    }
    assert_eq!(folder.run("query --db db w(x)", 0).0, folder.content("w.csv"));
    folder.run("eval rules.dl", 0);
}

#[test]
fn only_souffle_lets_a_program_write_to_its_own_input() {
    let rules = ".decl v, w(x: number) v(2). w(3). .input v(filename=\"f\") .output v(filename=\"f\")";
    let folder = Folder::new(rules).with("f", "1\n").with("other.dl", rules.replace(".output v", ".output w"));
    folder.fails("eval rules.dl", 1, &["would replace f", "--souffle"]);
    folder.fails("eval other.dl", 1, &["would replace f", "--souffle"]);
    folder.run("eval rules.dl --souffle", 0);
    assert_eq!(folder.lines("f"), ["1", "2"]);
    folder.run("souffle other.dl", 0);
    assert_eq!(folder.lines("f"), ["3"]);
}

#[test]
fn an_output_to_sqlite_replaces_only_an_earlier_output() {
    let folder = Folder::new(".decl r(s: symbol) r(\"new\").");
    let database = |name: &str, sql: &str| {
        let connection = Connection::open(folder.0.path().join(name)).unwrap();
        connection.execute_batch(sql).map(|()| connection).unwrap()
    };
    for (at, sql) in [
        "CREATE TABLE _r (name)",
        "CREATE TABLE _R (\"0\")",
        "CREATE TABLE r (name)",
        "CREATE TABLE t (name); CREATE VIEW r AS SELECT * FROM t",
        "CREATE TABLE _r (name); CREATE VIEW r AS SELECT * FROM \"_r\" AS r",
        "CREATE TABLE __SymbolTable (name)",
    ]
    .into_iter()
    .enumerate()
    {
        let name = format!("{at}.db");
        drop(database(&name, sql));
        let before = fs::read(folder.0.path().join(&name)).unwrap();
        folder.fails(&format!("eval rules.dl --output r={name}"), 1, &["is not an earlier output"]);
        assert!(fs::read(folder.0.path().join(&name)).unwrap() == before, "{sql}");
    }
    let souffles = "CREATE TABLE '__SymbolTable' (id INTEGER PRIMARY KEY, symbol TEXT UNIQUE); CREATE TABLE '_r' ('0' INTEGER);
        CREATE VIEW 'r' AS SELECT '_symtab_0'.symbol AS 's' FROM '_r','__SymbolTable' AS '_symtab_0' WHERE '_r'.'0' = '_symtab_0'.id;
        CREATE INDEX mine ON _r (\"0\")";
    let connection = database("ours.db", souffles);
    for _ in 0..2 {
        folder.run("eval rules.dl --output r=ours.db", 0);
        let query = "SELECT s || name FROM r, sqlite_schema WHERE type = 'index' AND sql IS NOT NULL";
        assert_eq!(connection.query_row(query, [], |row| row.get(0)), Ok("newmine".to_owned()));
    }
}

#[test]
fn a_replaced_file_keeps_its_owner_and_permissions() {
    let folder = Folder::new(COPY).with("v.facts", "1\n");
    let files = ["v.csv", "db/draupnir.db", "p.html"].map(|name| folder.0.path().join(name));
    let access = || files.clone().map(|file| file.metadata().map(|it| (it.mode(), it.uid(), it.gid())).unwrap());
    let commands = ["eval rules.dl --db db", "eval rules.dl --profile p.html", "compact --db db"];
    commands.iter().for_each(|command| _ = folder.run(command, 0));
    for file in &files {
        fs::set_permissions(file, Permissions::from_mode(0o640)).unwrap();
        // Only root can.
        _ = chown(file, Some(1234), Some(2345));
    }
    let before = access();
    for command in commands {
        folder.run(command, 0);
        assert_eq!(access(), before, "{command}");
    }
}

#[test]
fn updates_are_discarded_only_on_request() {
    let folder = Folder::new(COPY).with("v.facts", "1\n").with("new.facts", "2\n");
    for command in
        ["eval rules.dl --db db", "compact --db db", "update --db db --insert v=v.facts", "eval rules.dl --db db"]
    {
        folder.run(command, 0);
    }
    folder.run("update --db db --insert v=new.facts", 0);
    for _ in 0..2 {
        folder.fails("eval rules.dl --db db", 1, &["updates, which would be lost", "`--replace`"]);
        folder.run("compact --db db", 0);
    }
    assert_eq!(folder.values(), "1\n2\n");
    folder.run("eval rules.dl --db db --replace", 0);
    assert_eq!(folder.values(), "1\n");
    assert_cmd::Command::from(folder.command("repl --db db")).write_stdin(".decl w()\n").assert().success();
    folder.fails("eval rules.dl --db db", 1, &["`--replace`"]);
}

#[test]
fn a_failed_eval_leaves_the_older_database_and_outputs() {
    let folder = Folder::new(COPY).with("v.facts", "1\n").with("text.db", "no database of SQLite's");
    folder.run("eval rules.dl --db db", 0);
    let folder =
        folder.with("v.facts", "2\n").with("rules.dl", format!("{COPY} .decl s(x: symbol) s(\"a\\tb\") :- v(_)."));
    for flags in ["--output s=s.facts", "--output s=text.db", "--output s=missing/s.csv"] {
        folder.run(&format!("eval rules.dl --db db {flags}"), 1);
        assert_eq!([folder.values(), folder.content("v.csv")], ["1\n"; 2], "{flags}");
        assert_eq!(folder.entries("db"), 1);
    }
}

#[test]
fn a_closed_pipe_loses_no_file_and_no_database() {
    let folder = Folder::new(COPY).with("v.facts", "1\n").with("rules.dl", format!("{COPY} .decl w(x: number) w(2)."));
    for flags in ["--db db", "--output w=w.facts"] {
        let (_, writer) = std::io::pipe().unwrap();
        folder.command(&format!("eval rules.dl -D- {flags}")).stdout(writer).assert().success();
    }
    assert_eq!([folder.values(), folder.content("w.facts")], ["1\n", "2\n"]);
}

/// The run waits for its reader while a folder takes the place of its second output.
#[test]
fn a_failure_among_the_renames_says_which_were_replaced() {
    let rules = ".decl a, b(x: number) .output a, b .output b(IO=stdout) a(1). b(x) :- a(_), x = range(0, 100000).";
    let folder = Folder::new(rules);
    let mut child = folder.command("eval rules.dl").stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    std::io::Read::read_exact(child.stdout.as_mut().unwrap(), &mut [0]).unwrap();
    fs::create_dir(folder.0.path().join("b.csv")).unwrap();
    let output = child.wait_with_output().unwrap();
    let stderr = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.code() == Some(1) && stderr.contains("only these have been replaced: a.csv\n"), "{stderr}");
}

#[test]
fn the_status_says_that_a_commit_stands_when_its_changes_cannot_be_printed() {
    let folder = Folder::new(COPY).with("v.facts", "1\n").with("new.facts", "2\n");
    folder.run("eval rules.dl --db db", 0);
    let full = || File::options().write(true).open("/dev/full").unwrap();
    folder.command("update --db db --insert v=new.facts").stdout(full()).assert().code(3);
    let folder = folder.with("lines", "{\"op\":\"insert\",\"relation\":\"v\",\"row\":[3]}\n{\"op\":\"commit\"}\n");
    folder
        .command("watch --db db")
        .stdin(File::open(folder.0.path().join("lines")).unwrap())
        .stdout(full())
        .assert()
        .code(3);
    assert_eq!(folder.values(), "1\n2\n3\n");
}

#[test]
fn a_time_limit_ends_a_command_whose_pipe_has_stalled() {
    let folder = Folder::new(".decl v, many(x: number) .input v .output many many(x) :- v(n), x = range(0, n).");
    let folder = folder.with("v.facts", "50000\n").with("new.facts", "100000\n");
    ["db", "other", "watched"].iter().for_each(|db| _ = folder.run(&format!("eval rules.dl --db {db}"), 0));
    let commands = [
        ("update --db db --insert v=-", 1),
        ("query --db db many(x)", 1),
        ("repl --db db", 1),
        ("watch --db watched", 1),
        ("eval rules.dl -D- --db new", 1),
        ("update --db other --insert v=new.facts", 3),
    ];
    let children = commands.map(|(command, _)| {
        let mut command = folder.command(&format!("{command} --timeout 2"));
        let (reader, writer) = std::io::pipe().unwrap();
        (command.stdin(Stdio::piped()).stderr(writer.try_clone().unwrap()).stdout(writer).spawn().unwrap(), reader)
    });
    for ((mut child, _reader), (command, status)) in children.into_iter().zip(commands) {
        let mut stdin = child.stdin.take().unwrap();
        _ = stdin.write_all(b"7");
        assert_eq!(child.wait().unwrap().code(), Some(status), "{command}");
    }
    assert_eq!([folder.values(), folder.run("query --db other --sorted v(x)", 0).0], ["50000\n", "50000\n100000\n"]);
    folder.fails("verify --db new", 1, &["there is no database"]);
}
