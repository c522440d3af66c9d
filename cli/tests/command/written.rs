//! What is written reads back equal, or is refused.

use crate::Folder;

const TYPES: &str = "
.type List = [head: symbol, tail: List]
.type Tree = Leaf {} | Node { label: symbol, weight: float }
.decl r(s: symbol, n: number, u: unsigned, f: float, l: List, t: Tree)
.decl one(s: symbol) .decl none(s: symbol) .decl yes() .decl no()
";

const ROWS: &str = r##"
one(""). one(" "). one("\t"). one("a\nb"). one("a\r"). one("\"q\""). one("it's \"so\""). one("# no comment"). one("s").
one("1,5"). one("a;b"). one("\\"). one("é😀"). one("NULL"). one("007"). one("=1+1"). one("'=1"). one("'); DROP TABLE r; --").
r(s, -9223372036854775807 - 1, 18446744073709551615, f, [s, ["]", nil]], $Node(s, f)) :- one(s), f = 0.0 / 0.0.
r("x", 0, 0, f, nil, $Leaf()) :- f = 0.1 ; f = -0.0 ; f = 1.0 / 0.0 ; f = 1.0 / 3.0.
yes().
"##;

#[test]
fn every_format_reads_back_equal() {
    let folder = Folder::new(&format!("{TYPES}{ROWS}")).with("copy.dl", TYPES);
    let flags = |flag: &str, file: &str| {
        ["r", "one", "none", "yes", "no"].map(|name| format!("--{flag} {name}={name}.{file} ")).concat()
    };
    let contents = |file: &str| ["r", "one", "none", "yes", "no"].map(|name| folder.lines(&format!("{name}.{file}")));
    folder.run(&format!("eval rules.dl {}", flags("output", "first.jsonl")), 0);
    assert_eq!(contents("first.jsonl").map(|lines| lines.len()), [22, 18, 0, 1, 0]);
    for format in [
        "csv",
        "tsv",
        "jsonl",
        "json",
        "sqlite",
        "csv.gz",
        "tsv.zst",
        "jsonl.zst",
        "json.gz",
        "CSV",
        "parquet",
        "arrow",
        "arrows",
    ] {
        folder.run(&format!("eval rules.dl {}", flags("output", format)), 0);
        folder.run(&format!("eval copy.dl {} {}", flags("input", format), flags("output", "again.jsonl")), 0);
        assert_eq!(contents("again.jsonl"), contents("first.jsonl"), "{format}");
    }
}

#[test]
fn what_plain_text_cannot_hold_is_refused_with_a_way_out() {
    for (value, parameters, line, cause) in [
        (r#""a\tb", nil"#, "", "a\tb\tnil", "would split the row"),
        (r#""", ["a,b"]"#, "", "\t[a,b]", "needs quotes"),
        (r#""a;", nil"#, "(delimiter=\";;\")", "a;;;nil", "would split the row"),
        (r#""[a", nil"#, "(delimiter=\",\")", "[a,nil", "do not pair up"),
    ] {
        let rules = |output: &str| format!(".type R = [s: symbol] .decl p(s: symbol, r: R) p({value}). {output}");
        let folder = Folder::new(&rules(&format!(".output p{parameters}")));
        let folder =
            folder.with("tsv.dl", rules(".output p(IO=tsv)")).with("block.dl", rules(".output p(rfc4180=true)"));
        folder.fails("eval rules.dl", 1, &["of `p`", cause, "`.output p(IO=tsv)` or `--output p=p.csv`", "--souffle"]);
        assert!(folder.run("eval rules.dl -D-", 1).1.contains("`.output p(rfc4180=true)`"));
        assert_eq!(folder.entries(""), 3);
        ["eval tsv.dl", "eval block.dl -D-", "souffle rules.dl"].iter().for_each(|command| _ = folder.run(command, 0));
        assert_eq!(folder.lines("p.csv"), [line]);
    }
    Folder::new(".decl p(s: symbol) p(\"\\n\"). .output p").run("eval rules.dl --output p=p.csv", 0);
    let numbers = Folder::new(".decl p(a: number, b: number) p(1, -2). .output p(delimiter=\"-\")");
    numbers.fails("eval rules.dl", 1, &["\"-2\"", "another `delimiter`"]);
}

#[test]
fn the_default_output_reads_back_as_an_input() {
    let declaration = ".decl p(a: symbol, b: symbol)";
    let folder = Folder::new(&format!(r##"{declaration} .output p p("\"a\"", "b,c"). p("#d", " e"). p("", "")."##));
    let folder = folder.with("copy.dl", format!("{declaration} .input p .output p"));
    assert_eq!((folder.run("eval rules.dl", 0).1, folder.run("eval copy.dl -D out", 0).1), Default::default());
    assert_eq!(folder.lines("out/p.csv"), folder.lines("p.csv"));
}

#[test]
fn formulas_are_guarded_in_csv_and_on_request_everywhere() {
    let folder = Folder::new(r#".decl p(s: symbol, n: number) p("=1+1", -1). p(" @a,", 2). p("a=b", 3)."#);
    folder.run("eval rules.dl --output p=p.csv --output p=p.facts", 0);
    assert_eq!(folder.lines("p.csv"), ["\"' @a,\",2", "'=1+1,-1", "a=b,3", "s,n"]);
    assert_eq!(folder.lines("p.facts"), [" @a,\t2", "=1+1\t-1", "a=b\t3"]);
    folder.run("eval rules.dl --no-guard-formulas --output p=p.csv", 0);
    assert_eq!(folder.lines("p.csv"), ["\" @a,\",2", "=1+1,-1", "a=b,3", "s,n"]);
    folder.run("eval rules.dl --guard-formulas --output p=p.csv --output p=p.facts", 0);
    assert_eq!(folder.lines("p.csv"), ["\"' @a,\",2", "'=1+1,-1", "a=b,3", "s,n"]);
    assert_eq!(folder.lines("p.facts"), ["' @a,\t2", "'=1+1\t-1", "a=b\t3"]);
    let folder = Folder::new(r#".decl p(s: symbol) p("x;=1,=2")."#);
    folder.run("eval rules.dl --guard-formulas --output p=p.csv --output p=p.facts", 0);
    assert_eq!([folder.lines("p.csv"), folder.lines("p.facts")], [&["\"x;'=1,=2\"", "s"][..], &["x;'=1,'=2"]]);
}

#[test]
fn only_plain_text_and_sqlite_hold_what_is_not_unicode() {
    let folder = Folder::new(".decl w(s: symbol) .input w(IO=facts)").with("w.facts", b"caf\xe9\n");
    for file in ["w.parquet", "w.arrow", "w.csv", "w.tsv", "w.jsonl", "w.json"] {
        folder.fails(&format!("eval rules.dl --output w={file}"), 1, &["\"caf\\xe9\"", "not UTF-8", "`encoding`"]);
    }
    folder.run("eval rules.dl --output w=w.sqlite", 0);
    folder.run("eval rules.dl --input w=w.sqlite --output w=again.facts", 0);
    assert_eq!(std::fs::read(folder.0.path().join("again.facts")).unwrap(), b"caf\xe9\n");
}

#[test]
fn a_damaged_file_of_columns_is_never_a_crash() {
    let declaration = ".decl r(n: number, s: symbol)";
    let folder = Folder::new(&format!("{declaration} r(n, to_string(n % 7)) :- n = range(0, 20)."));
    let folder = folder.with("copy.dl", format!("{declaration} .printsize r"));
    for file in ["r.parquet", "r.arrow", "r.arrows"] {
        folder.run(&format!("eval rules.dl --output r={file}"), 0);
        let path = folder.0.path().join(file);
        let copy = format!("eval copy.dl --memory 32M --input r={file}");
        let bytes = std::fs::read(&path).unwrap();
        for at in (0..bytes.len()).step_by(3) {
            let mut damaged = bytes.clone();
            damaged[at] ^= [0xff, 0x7f, 0x10, 1][at % 4];
            std::fs::write(&path, damaged).unwrap();
            let output = folder.command(&copy).output().unwrap();
            let stderr = String::from_utf8_lossy(&output.stderr);
            let is_refused = output.status.code() == Some(1) && stderr.starts_with("error: ") && stderr.contains(file);
            assert!(output.status.success() || is_refused, "{file} at {at}: {stderr}");
        }
        std::fs::write(&path, &bytes[..bytes.len() - 20]).unwrap();
        folder.fails(&copy, 1, &[file]);
        std::fs::write(&path, "1,2\n3,4\n5,6\n7,8\n").unwrap();
        folder.fails(&copy, 1, &[file, "does not start as"]);
    }
}

#[test]
fn a_damaged_compressed_file_is_an_error() {
    let folder =
        Folder::new(".decl n(x: number) n(range(0, 100000)).").with("copy.dl", ".decl n(x: number) .printsize n");
    for (file, kind) in [("n.csv.zst", "zstd"), ("n.csv.gz", "gzip")] {
        folder.run(&format!("eval rules.dl --output n={file}"), 0);
        let path = folder.0.path().join(file);
        let copy = format!("eval copy.dl --memory 32M --input n={file}");
        assert_eq!(folder.run(&copy, 0).0, "n\t100000\n");
        let bytes = std::fs::read(&path).unwrap();
        std::fs::write(&path, &bytes[..bytes.len() - 5]).unwrap();
        folder.fails(&copy, 1, &[file, kind]);
    }
}
