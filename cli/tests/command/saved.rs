//! One sample, saved in all the ways that people save files. Each gives the clean rows, or a message with the cause.

use crate::Folder;

const TOWNS: &str = ".decl town(name: symbol, people: number, area: float) .input town .output town";
const CLEAN: &str = "Köln\t1084831\t405.02\nSão Paulo\t-3\t1521\nUlm\t126\t0.5\n";
const CSV: &str = "name,people,area\nKöln,1084831,405.02\nSão Paulo,-3,1521\nUlm,126,0.5\n";

const LINKS: &str = ".decl link(from: symbol, to: symbol) .input link .output link";
const EDGES: &str = ".decl edge(from: number, to: number) .input edge .output edge";
const WORDS: &str = ".decl word(text: symbol) .input word .output word";
const AGES: &str = ".decl age(name: symbol, years: number) .input age .output age";
const SIZES: &str = ".decl size(bytes: number) .input size .output size";

/// The rows that a file gives, and the warnings.
#[track_caller]
fn read(rules: &str, file: &str, text: impl AsRef<[u8]>) -> (String, String) {
    let relation = file.split('.').next().unwrap();
    Folder::new(rules).with(file, text).run(&format!("eval rules.dl --sorted --output {relation}=-"), 0)
}

#[track_caller]
fn is_quiet(rules: &str, file: &str, text: impl AsRef<[u8]>, rows: &str) {
    let shown = text.as_ref().escape_ascii().to_string();
    assert_eq!(read(rules, file, text), (rows.to_owned(), String::new()), "{file}: {shown}");
}

#[track_caller]
fn warns(rules: &str, file: &str, text: impl AsRef<[u8]>, rows: &str, warning: &str) {
    let (stdout, stderr) = read(rules, file, text);
    assert_eq!((stdout.as_str(), stderr.matches("warning:").count()), (rows, 1), "{stderr}");
    assert!(stderr.contains(warning), "{stderr}");
}

#[track_caller]
fn fails(rules: &str, file: &str, text: impl AsRef<[u8]>, parts: &[&str]) {
    Folder::new(rules).with(file, text).fails("eval rules.dl -D out", 1, parts);
}

fn with(rules: &str, parameters: &str) -> String {
    rules.replace(" .output", &format!("({parameters}) .output"))
}

/// The file is refused with a hint that shows each of some parameters, and with those it gives their rows.
#[track_caller]
fn is_settled_by(rules: &str, file: &str, text: &str, ways: &[(&str, &str)]) {
    fails(rules, file, text, &ways.iter().map(|way| way.0).collect::<Vec<_>>());
    ways.iter().for_each(|(parameters, rows)| is_quiet(&with(rules, parameters), file, text, rows));
}

fn utf16(text: &str, bytes: fn(u16) -> [u8; 2]) -> Vec<u8> {
    text.encode_utf16().flat_map(bytes).collect()
}

fn windows_1252(text: &str) -> Vec<u8> {
    text.chars().map(|character| if character == '€' { 0x80 } else { character as u8 }).collect()
}

#[test]
fn each_way_of_saving_gives_the_clean_rows() {
    let rows = CSV.split_once('\n').unwrap().1;
    let each_line =
        |text: &str, change: fn(&str) -> String| text.lines().map(|it| change(it) + "\n").collect::<String>();
    let forms = [
        CSV.to_owned(),
        rows.to_owned(),
        CSV.trim_end().to_owned(),
        CSV.replace('\n', "\r\n"),
        CSV.replace('\n', "\r"),
        CSV.replace('\n', "\r\r\n"),
        format!("\u{feff}{CSV}"),
        CSV.replace("Ulm", "\u{feff}name,people,area\nUlm"),
        format!("NAME,People,Area\n{rows}"),
        format!("Towns of the world\nAs of May, 2020,,\n\n{CSV}"),
        format!("# Made by a script, \"twice\n#\n{}", CSV.replace("Ulm", "# and in the south\nUlm")),
        format!("# name,people,area\n{rows}"),
        format!("\n{}\n , ,\n", CSV.replace('\n', "\n\n")),
        each_line(CSV, |line| format!("\"{}\"", line.replace(',', "\",\""))),
        each_line(CSV, |line| format!("{line},")),
        each_line(rows, |line| format!("{line},")),
        CSV.replace(",126,", ",  126 ,").replace(",0.5", ", 0.5  "),
        CSV.replace(",126,", ",+0126.0,").replace("-3", "-3.00"),
        "area,note,name,people\n405.02,,Köln,1084831\n1521,\"a\nb\",São Paulo,-3\n.5,c,Ulm,126\n".to_owned(),
    ];
    for text in forms {
        for delimiter in [",", ";", "\t", "|", ", "] {
            for file in ["town.csv", "town.tsv", "town.facts"] {
                let text = text.replace(',', delimiter);
                is_quiet(TOWNS, file, text, CLEAN);
            }
        }
    }
    is_quiet(TOWNS, "town.csv", " Köln   1084831 405.02\n\"São Paulo\" -3  1521 \nUlm 126 0.5\n", CLEAN);
    is_quiet(TOWNS, "town.csv", format!("sep=;\n{}", CSV.replace(',', ";")), CLEAN);
    is_quiet(TOWNS, "town.csv", format!("sep=;\n{}", rows.replace(',', ";")), CLEAN);
}

#[test]
fn the_encodings_of_spreadsheets_are_decoded() {
    let text = CSV.replace(',', "\t").replace('\n', "\r\n");
    for file in ["town.csv", "town.facts"] {
        for bytes in [u16::to_le_bytes, u16::to_be_bytes] {
            is_quiet(TOWNS, file, utf16(&format!("\u{feff}{text}"), bytes), CLEAN);
            fails(TOWNS, file, utf16(&text, bytes), &["UTF-16", "encoding=\"utf-16le\""]);
        }
        is_quiet(&with(TOWNS, "encoding=\"utf-16le\""), file, utf16(&text, u16::to_le_bytes), CLEAN);
        is_quiet(&with(TOWNS, "encoding=\"utf-16be\""), file, utf16(&text, u16::to_be_bytes), CLEAN);
        let western = with(TOWNS, "encoding=\"windows-1252\"");
        let marked = format!("\u{feff}{CSV}");
        fails(TOWNS, file, windows_1252(CSV), &[":2:2", "not UTF-8", "encoding=\"windows-1252\""]);
        is_quiet(&western, file, windows_1252(&CSV.replace("Ulm", "U€")), &CLEAN.replace("Ulm", "U€"));
        is_quiet(&western, file, marked, CLEAN);
    }
    is_quiet(&with(WORDS, "encoding=\"koi8-r\""), "word.facts", b"\xc4\xc1\n", "да\n");
    fails(&with(WORDS, "encoding=\"klingon\""), "word.facts", "a\n", &["no encoding is called `klingon`"]);
    fails(WORDS, "word.csv", b"\xff\xfea\0\n\0b", &["word.csv:2:1", "no character"]);
    fails(WORDS, "word.csv", b"\xc3\xa9\n\xe9\n", &["word.csv:2:1", "not UTF-8", "encoding="]);
}

#[test]
fn graphs_load_as_they_are_published() {
    let snap = "# Directed graph (each pair once): a.txt\n# Nodes: 3 Edges: 2\n# FromNodeId\tToNodeId\n1\t2\n2\t3\n";
    for (rules, relation) in [(EDGES, "edge"), (LINKS, "link")] {
        for text in [snap.to_owned(), snap.replace('\t', " ")] {
            is_quiet(rules, &format!("{relation}.facts"), &text, "1\t2\n2\t3\n");
            is_quiet(rules, &format!("{relation}.tsv"), &text, "1\t2\n2\t3\n");
        }
    }
    is_quiet(EDGES, "edge.tsv", "# to from\n1 2\n3\t4\n", "2\t1\n4\t3\n");
    warns(EDGES, "edge.tsv", "1 2 1700000000\n2 3 1700000001\n", "1\t2\n2\t3\n", "more fields");
    warns(EDGES, "edge.csv", ",src,dst\n0,1,2\n1,2,3\n", "1\t2\n2\t3\n", "edge.csv:1: the fields \"\", \"src\"");
    is_quiet(&with(EDGES, "columns=\"2:1\", headers=true"), "edge.csv", "id,src,dst\n7,1,2\n", "2\t1\n");
}

#[test]
fn facts_that_souffle_reads_keep_their_meaning() {
    let same = |rules, file, text: &str, warning| warns(rules, file, text, text, warning);
    same(LINKS, "link.facts", "\"a\"\tb\n\"c\"\td\n", "rfc4180=true");
    same(LINKS, "link.facts", "# a\tnote\nb\tc\n", "looks like a comment");
    warns(WORDS, "word.facts", "a\n\n", "\na\n", "word.facts:2: the blank line");
    is_quiet(&with(WORDS, "skip_empty=true"), "word.facts", "a\n\n", "a\n");
    is_quiet(&with(LINKS, "comments=true"), "link.facts", "# a\tnote\nb\tc\n", "b\tc\n");
    is_quiet(LINKS, "link.facts", "Employee\tBoss\nann\tbob\n", "Employee\tBoss\nann\tbob\n");
    warns(EDGES, "edge.facts", "1\t2\t3\n", "1\t2\n", "more fields");
    is_quiet(LINKS, "link.facts", " a \t\"b\n#rust\t\n", " a \t\"b\n#rust\t\n");
    let folder = Folder::new(WORDS).with("word.facts", b"caf\xe9\n");
    assert_eq!(folder.run("eval rules.dl -D out", 0), Default::default());
    assert_eq!(std::fs::read(folder.0.path().join("out/word.csv")).unwrap(), b"caf\xe9\n");
}

#[test]
fn facts_that_are_plainly_meant_otherwise_name_the_switch() {
    for (text, rows) in [("From\tTo\na\tb\n", "From\tTo\na\tb\n"), ("a\tb\nc\td\te\n", "a\tb\nc\td\n")] {
        fails(LINKS, "link.facts", text, &["--souffle"]);
        let folder = Folder::new(LINKS).with("link.facts", text);
        folder.run("souffle rules.dl", 0);
        assert_eq!(folder.lines("link.csv"), rows.lines().collect::<Vec<_>>());
    }
    is_quiet(&with(LINKS, "columns=\"0:1\""), "link.facts", "a\tb\nc\td\te\n", "a\tb\nc\td\n");
    is_quiet(&with(EDGES, "headers=true"), "edge.facts", "to\tfrom\n1\t2\n", "2\t1\n");
    fails(&with(EDGES, "headers=true"), "edge.facts", "to\tsrc\n1\t2\n", &["no field is named `from`", "--souffle"]);
}

#[test]
fn a_line_of_words_above_words_is_refused_until_it_is_settled() {
    let as_row = "Employee\tReports to\nann\tbob\n";
    let as_header = "ann\tbob\n";
    let ways = [("headers=true", as_header), ("headers=false", as_row)];
    is_settled_by(LINKS, "link.csv", "Employee,Reports to\nann,bob\n", &ways);
    is_settled_by(LINKS, "link.tsv", as_row, &ways);
    is_settled_by(WORDS, "word.csv", "Name\nann\n", &[("headers=true", "ann\n"), ("headers=false", "Name\nann\n")]);
    for header in ["0,1", "Employee,2024", "Name,#", "to,7"] {
        fails(LINKS, "link.csv", format!("{header}\nann,bob\n"), &["headers"]);
    }
    is_quiet(&with(LINKS, "headers=true"), "link.csv", "Report\n\nEmployee,2024\nann,bob\n", as_header);
    fails(LINKS, "link.csv", "Employee,Boss\nann,bob\nEmployee,Boss\ncy,dan\n", &["headers"]);
    fails(".decl r(a: symbol, b: symbol) .input r .output r", "r.csv", "a,b\nb,c\n", &["headers"]);
    fails(LINKS, "link.csv", "from\tto\nto\td\n", &["headers"]);
    fails(LINKS, "link.tsv", "# a\n".repeat(20000) + "to\tfrom\n", &["has no row"]);
    // Values that come again, or that no name looks like, show that there is no header.
    is_quiet(LINKS, "link.csv", "ann,bob\nbob,cy\n", "ann\tbob\nbob\tcy\n");
    is_quiet(LINKS, "link.csv", "n1,m2\nn3,m4\n", "n1\tm2\nn3\tm4\n");
    is_quiet(LINKS, "link.csv", "ann,2020-01-02\n", "ann\t2020-01-02\n");
    // This is what an `.output` writes by default.
    is_quiet(LINKS, "link.csv", as_row, as_row);
    is_quiet(LINKS, "link.csv", "'=a\t b\n", "'=a\t b\n");
}

#[test]
fn a_row_is_never_taken_for_a_header_or_a_title() {
    for (rules, file, text) in [
        (EDGES, "edge.facts", "1\t2\n3\t4\n"),
        (EDGES, "edge.csv", "1,NA\n3,4\n"),
        (LINKS, "link.csv", "ann,bob\nbob,cy\n"),
    ] {
        fails(&with(rules, "headers=true"), file, text, &["looks like a row", "`headers=false`", "`skip=1`"]);
    }
    is_quiet(&with(EDGES, "headers=false, skip=1"), "edge.csv", "2023,2024\n3,4\n", "3\t4\n");
    is_quiet(&with(LINKS, "headers=false"), "link.csv", "from,to\n", "from\tto\n");
    let ways = [("skip=1", "a\tb\n"), ("headers=false", "As of May\t2020\na\tb\nfrom\tto\n")];
    is_settled_by(LINKS, "link.csv", "As of May,2020\nfrom,to\na,b\n", &ways);
    let ways = [("skip=1, headers=false", "a\tb\nc\td\nfrom\tto\n")];
    is_settled_by(LINKS, "link.csv", "from,to\na,b\nfrom,to\nc,d\n", &ways);
    fails(&with(LINKS, "headers=true"), "link.csv", "ann\nk,l\nm,n\n", &["link.csv:1:1", "title"]);
    is_quiet(LINKS, "link.csv", "from,to\nto,fro\n\"from\",to\n", "from\tto\nto\tfro\n");
}

#[test]
fn a_first_row_with_a_word_for_a_number_is_not_lost_unseen() {
    for first in ["Ada,unknown", "ada,Missing", "Ada,thirty", "Bob,Thirty"] {
        let text = format!("{first}\nBob,31\nCy,4\n");
        is_settled_by(AGES, "age.csv", &text, &[("headers=true", "Bob\t31\nCy\t4\n")]);
        fails(AGES, "age.tsv", text.replace(',', "\t"), &["age.tsv:1:1", "a word in the place of a number"]);
        fails(&with(AGES, "columns=\"0:1\""), "age.csv", &text, &["age.csv:1:1", "headers=true"]);
    }
    fails(AGES, "age.csv", "n7,old\nn8,3\n", &["age.csv:1:1", "headers=true"]);
    fails(SIZES, "size.csv", "unknown\n3\n", &["size.csv:1:1", "headers=true"]);
    // Nothing but their meaning tells these words from a row.
    for rules in [AGES, &with(AGES, "columns=\"0:1\"")] {
        warns(rules, "age.csv", "Person,Age\nBob,31\n", "Bob\t31\n", "`headers=true`");
        warns(rules, "age.csv", "person,age\nBob,31\n", "Bob\t31\n", "`headers=true`");
    }
}

#[test]
fn a_header_with_years_is_not_taken_for_a_row() {
    let ways = [("headers=true", "France\t68\n"), ("headers=false", "Country\t2024\nFrance\t68\n")];
    is_settled_by(AGES, "age.csv", "Country,2024\nFrance,68\n", &ways);
    is_settled_by(AGES, "age.tsv", "Country\t2024\nFrance\t68\n", &ways);
    is_settled_by(LINKS, "link.csv", "Country,2024\nFrance,68\n", &ways);
    is_settled_by(TOWNS, "town.csv", "Town,2023,2024\nUlm,126,0.5\n", &[("headers=true", "Ulm\t126\t0.5\n")]);
    // The years are values if the rows below have years too, or the same words.
    is_quiet(AGES, "age.csv", "Ada,1990\nBob,2001\n", "Ada\t1990\nBob\t2001\n");
    is_quiet(AGES, "age.csv", "Ada,2000\nAda,7\n", "Ada\t7\nAda\t2000\n");
    is_quiet(AGES, "age.csv", "n1,2000\nn2,7\n", "n1\t2000\nn2\t7\n");
    is_quiet(AGES, "age.csv", "Ada,2000\n", "Ada\t2000\n");
    is_quiet(EDGES, "edge.csv", "2023,2024\n3,4\n", "3\t4\n2023\t2024\n");
}

#[test]
fn a_line_is_a_header_only_for_good_reason() {
    is_quiet(&with(EDGES, "headers=true"), "edge.csv", "# of items,city\n1,2\n3,4\n", "1\t2\n3\t4\n");
    warns(EDGES, "edge.csv", "#,src,dst\n1,20,10\n", "20\t10\n", "read in order");
    warns(EDGES, "edge.tsv", "# to follows from\n1 2 5\n", "1\t2\n", "more fields");
    is_quiet(LINKS, "link.csv", "from\tto\nc\td\n", "c\td\n");
    is_quiet(LINKS, "link.tsv", "\"to\"\t\"from\"\n\"c\"\t\"d\"\n", "d\tc\n");
    warns(LINKS, "link.csv", ",src,dst\n0,x,u\n1,y,v\n", "x\tu\ny\tv\n", "read in order");
    warns(EDGES, "edge.csv", ",0,1\n0,10,20\n", "10\t20\n", "read in order");
    is_quiet(WORDS, "word.tsv", "1\ny\nz\ntext,b\nq\n", "1\nq\ntext,b\ny\nz\n");
}

#[test]
fn a_row_is_never_taken_for_a_comment_or_a_gap() {
    is_quiet(LINKS, "link.csv", "from,to\n#rust,a\n# of items,b\n", "# of items\tb\n#rust\ta\n");
    is_quiet(WORDS, "word.csv", "text\n# of items\nprice\n", "# of items\nprice\n");
    let ways = [("comments=true", "b\tc\n"), ("comments=false", "# of items\ta\nb\tc\n")];
    is_settled_by(LINKS, "link.csv", "# note\nfrom,to\n# of items,a\nb,c\n", &ways);
    is_settled_by(EDGES, "edge.csv", "1,2\n#3,4\n", &[("comments=true", "1\t2\n")]);
    fails(TOWNS, "town.csv", format!("{CSV}# of towns,NA,1\n"), &["town.csv:5:1"]);
    is_settled_by(EDGES, "edge.csv", "from,to\n1,2\n,\n3,4\n", &[("skip_empty=true", "1\t2\n3\t4\n")]);
    is_settled_by(SIZES, "size.csv", "bytes\n1\n\n2\n", &[("skip_empty=true", "1\n2\n")]);
    let ways = [("skip_empty=true", "a\nb\n"), ("skip_empty=false", "\na\nb\n")];
    is_settled_by(WORDS, "word.csv", "text\na\n\nb\n", &ways);
    let ways = [("skip_empty=true", "a\tb\n"), ("skip_empty=false", "\t\na\tb\n")];
    is_settled_by(LINKS, "link.csv", "from,to\na,b\n,\n", &ways);
    is_quiet(WORDS, "word.csv", "text\na\n\n\n", "a\n");
}

#[test]
fn blanks_quotes_and_commas_are_never_dropped_unseen() {
    is_quiet(LINKS, "link.csv", "from,to\na,  if x:\nb,    return\nc, d\n", "a\t  if x:\nb\t    return\nc\t d\n");
    let ways = [("rfc4180=true", "1\t b\n2\t c\n"), ("delimiter=\", \"", "1\tb\n2\tc\n")];
    is_settled_by(LINKS, "link.csv", "1, b\n2, c\n", &ways);
    is_settled_by(LINKS, "link.tsv", "\"1\"\tb\n", &[("rfc4180=true", "1\tb\n"), ("rfc4180=false", "\"1\"\tb\n")]);
    is_quiet(LINKS, "link.tsv", "1 \"hi\"\t\"a\"\n", "1 \"hi\"\t\"a\"\n");
    is_quiet(LINKS, "link.tsv", "1 \"hi\"\t\"\"\"a\"\n", "1 \"hi\"\t\"a\n");
    let ways = [("columns=\"0\"", "a\nb\n"), ("delimiter=\"\\t\"", "a,1\nb,2\n")];
    fails(WORDS, "word.csv", "a,1\nb,2\n", &[ways[0].0, ways[1].0]);
    for (parameter, rows) in ways {
        is_quiet(&with(WORDS, &format!("{parameter}, headers=false")), "word.csv", "a,1\nb,2\n", rows);
    }
    is_quiet(LINKS, "link.csv", "from,to\n'=1+1,'a\n\"''@b\",-5\n", "'@b\t-5\n=1+1\t'a\n");
}

#[test]
fn a_carriage_return_ends_a_line_only_outside_quotes() {
    let folder = Folder::new(WORDS).with("word.csv", "text\r\"a\rb\"\r\"c\nd\"\re\r\n");
    folder.run("eval rules.dl --sorted --output word=out.jsonl", 0);
    assert_eq!(folder.lines("out.jsonl"), [r#"{"text": "a\rb"}"#, r#"{"text": "c\nd"}"#, r#"{"text": "e"}"#]);
    fails(WORDS, "word.csv", "text\na\nb\rc\n", &["word.csv:3:1", "bare CR"]);
}

#[test]
fn a_pipe_does_not_split_a_quoted_field_unseen() {
    let piped = |rules: &str| {
        let folder = Folder::new(rules);
        let mut command =
            assert_cmd::Command::from_std(folder.command("eval rules.dl --input link=- --output link=/dev/null"));
        command.write_stdin("1\t\"first\n2\tsecond\"\n").output().unwrap()
    };
    assert!(String::from_utf8_lossy(&piped(LINKS).stderr).contains("rfc4180=true"));
    assert!(piped(&with(LINKS, "rfc4180=false")).status.success());
}

#[test]
fn a_stray_quote_in_a_large_file_is_named() {
    let rows = "aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa,b\n".repeat(300_000);
    let folder = Folder::new(LINKS).with("link.csv", format!("from,to\n{rows}\"oops,b\n{rows}"));
    folder.fails("eval rules.dl -D out --memory 32M", 1, &["link.csv:300002:1", "quote"]);
}

#[test]
fn what_is_ambiguous_names_its_place_its_value_and_the_way_out() {
    for (old, new, parts) in [
        ("126", "\"1,234\"", ["town.csv:4:5", "\"1,234\", which is ambiguous", "as 1234"]),
        ("126", "1,234", ["town.csv:4:11", "\"Ulm,1,234,0.5\" has more than 3 fields", "as 1234"]),
        ("126", "1.000", ["town.csv:4:5", "\"1.000\", which is ambiguous", "`people`"]),
        ("126", "", ["town.csv:4:5", "\"\", which is a missing value", "fill in or remove"]),
        ("126", "NULL", ["town.csv:4:5", "\"NULL\", which is a missing value", "fill in or remove"]),
        ("126", "1.23457E+11", ["town.csv:4:5", "digits may have been lost", "all its digits"]),
        ("126", "1.5", ["town.csv:4:5", "not an integer", "a `float` column"]),
        ("0.5", "\"0,5\"", ["town.csv:4:9", "ambiguous", "decimal=\",\""]),
        ("126,", "", ["town.csv:4:8", "only 2 of 3 fields", "\",\""]),
        ("Ulm", "\"Ulm", ["town.csv:4:1", "closing quote", "rfc4180=false"]),
        ("name,people", "people,town", ["town.csv:1:1", "no field is named `name`", "columns="]),
    ] {
        fails(TOWNS, "town.csv", CSV.replace(old, new), &parts);
    }
    fails(SIZES, "size.csv", "1,234\n5,678\n", &["size.csv:1:1", "ambiguous"]);
    fails(SIZES, "size.facts", "12\n1,234\n7\n", &["size.facts:2:1", "ambiguous"]);
    fails(SIZES, "size.csv", "bytes\n1\n#N/A\n", &["size.csv:3:1", "missing value"]);
    fails(LINKS, "link.csv", "a,b;c\nd,e;f\n", &["by \",\" or by \";\"", "`delimiter`"]);
    fails(LINKS, "link.csv", "John Smith,Rome\nRome,Ann Lee\nBo Ek\n", &["link.csv:3:6", "only 1 of 2"]);
    fails(LINKS, "link.csv", "ann Mary Jo\nbob New York\n", &["ambiguous", "in quotes"]);
    fails(EDGES, "edge.csv", "id,src,dst\n0,1,2\n", &["no field is named `from`"]);
    fails(EDGES, "edge.csv", b"PK\x03\x04", &["a zip archive or a workbook"]);
    let prices = ".decl price(item: symbol, euros: float) .input price .output price";
    fails(prices, "price.csv", "tea;1,5\nrye;2,25\n", &["price.csv:1:5", "decimal=\",\""]);
    is_quiet(&with(prices, "decimal=\",\""), "price.csv", "tea;1,5\nrye;2,25\n", "rye\t2.25\ntea\t1.5\n");
    fails(&with(prices, "decimal=\",\""), "price.csv", "tea;1,5\nrye;2.250\n", &["price.csv:2:5", "ambiguous"]);
}

#[test]
fn the_start_fixes_the_form() {
    let start = "from,to\n".to_owned() + &"aaaaaaaaaa,bbbbbbbbbb\n".repeat(4000);
    is_quiet(LINKS, "link.csv", format!("{start}\n# late\n\"c,\",d\n"), "aaaaaaaaaa\tbbbbbbbbbb\nc,\td\n");
    fails(LINKS, "link.csv", format!("{start}c;d\n"), &["link.csv:4002:4", "only 1 of 2"]);
    fails(LINKS, "link.csv", windows_1252(&format!("{start}c,é\n")), &["link.csv:4002:3", "`encoding`"]);
    let start = "1000000\t2000000\n".repeat(5000);
    fails(EDGES, "edge.facts", format!("{start}1,2\n"), &["edge.facts:5001:4"]);
    fails(EDGES, "edge.tsv", format!("from\tto\n{start}to\tfrom\n"), &["edge.tsv:5002:1"]);
    is_quiet(EDGES, "edge.facts", format!("{start}\n"), "1000000\t2000000\n");
}

#[test]
fn json_is_matched_by_name() {
    let rows = [
        r#"{"Name": "K\u00f6ln", "people": 1084831.0, "area": 405.02, "tags": [1, {"a": null}]}"#,
        r#"{"area": 1521, "Name": "São Paulo", "people": "-3"}"#,
        r#"["Ulm", 126, 0.5]"#,
    ];
    is_quiet(TOWNS, "town.jsonl", format!("\u{feff}{}\r\n\r\n", rows.join("\r\n")), CLEAN);
    is_quiet(TOWNS, "town.json", rows.join("\n"), CLEAN);
    is_quiet(TOWNS, "town.json", format!("[{}]", rows.join(",\n")), CLEAN);
    is_quiet(LINKS, "link.ndjson", "{\"column0\": 1, \"column1\": true}\n", "1\ttrue\n");
    fails(
        EDGES,
        "edge.jsonl",
        "[1, 2]\n{\"from\": 1, \"to\": null}\n",
        &["edge.jsonl:2:19", "null", "`to`", "fill in"],
    );
    fails(EDGES, "edge.jsonl", "[1, 2]\n{\"from\": 1}\n", &["edge.jsonl:2:1", "the key to"]);
    fails(EDGES, "edge.jsonl", "{\"dst\": 1, \"src\": 2}\n", &["no field is named `from`", "columns="]);
    is_quiet(&with(EDGES, "columns=\"1:0\""), "edge.jsonl", "{\"dst\": 1, \"src\": 2}\n[3, 4, 5]", "2\t1\n4\t3\n");
    fails(EDGES, "edge.jsonl", "{\"a\": 1, \"b\": 2, \"c\": 3}\n", &["no field is named `from`"]);
}

#[test]
fn json_is_read_as_tools_print_it() {
    for text in [
        "{\n  \"from\": 1e3,\n  \"to\": 2.000\n}\n{\n  \"from\": 3,\n  \"to\": 0.4E+1\n}\n",
        "{\"from\":1000,\"to\":2}{\"from\":3,\"to\":4}",
        "[1000, 2] [3, 4]\n",
        "[\n  1000,\n  2\n]\n[\n  3,\n  4\n]\n",
    ] {
        is_quiet(EDGES, "edge.json", text, "3\t4\n1000\t2\n");
        is_quiet(EDGES, "edge.jsonl", text, "3\t4\n1000\t2\n");
    }
    is_quiet(EDGES, "edge.json", "[[1, 2]]\n[]\n[{\"to\": 4, \"from\": 3}]", "1\t2\n3\t4\n");
    is_quiet(SIZES, "size.json", "[1, 2e0 ,3]", "1\n2\n3\n");
    is_quiet(WORDS, "word.json", "\"a\"\n\"b\"\n", "a\nb\n");
    for number in ["1.5", "1e-1", "1e19", "1.2345678901234568e18"] {
        fails(SIZES, "size.json", format!("[[{number}]]"), &["size.json:1:3"]);
    }
    fails(EDGES, "edge.json", r#"{"from":{"0":1},"to":{"0":2}}"#, &["orient=\"records\""]);
    fails(EDGES, "edge.json", r#"{"columns":["from","to"],"data":[[1,2]]}"#, &["orient=\"records\""]);
    let many: String =
        (0..30_000).map(|n| format!("{{\n \"bytes\": {n},\n \"big\": 1{}\n}}\n", "0".repeat(40))).collect();
    let counted = Folder::new(".decl size(bytes: number) .input size .printsize size").with("size.json", many);
    assert_eq!(counted.run("eval rules.dl --memory 32M", 0).0, "size\t30000\n");
}

#[test]
fn a_float_column_rounds_no_integer() {
    let floats = ".decl x(value: float) .input x .output x";
    for (file, text) in
        [("x.facts", "9007199254740993\n"), ("x.csv", "value\n9007199254740993\n"), ("x.json", "[9007199254740993]")]
    {
        fails(floats, file, text, &["digits than a float keeps"]);
    }
    is_quiet(
        floats,
        "x.facts",
        "9007199254740994\n123456789012345680000\n",
        "9007199254740994\n1.2345678901234568e20\n",
    );
}

#[test]
fn souffle_never_guesses() {
    for text in ["1,2\n", "from\tto\n1\t2\n", "# note\n1\t2\n", "1\t2.0\n", "1\t2\n\n"] {
        let folder = Folder::new(EDGES).with("edge.facts", text);
        folder.fails("souffle rules.dl", 1, &["edge.facts:"]);
        Folder::new(&with(EDGES, "IO=facts")).with("edge.facts", text).fails("eval rules.dl", 1, &["edge.facts:"]);
        assert_eq!(folder.run("eval rules.dl --output edge=-", 0).0, "1\t2\n");
    }
    Folder::new(EDGES).with("edge.tsv", "1\t2\n").fails("souffle rules.dl", 1, &["cannot open edge.facts"]);
}

#[test]
fn padding_may_lack_before_a_quote() {
    is_quiet(LINKS, "link.csv", "from, to\na,\"b, c\"\nd, e\nf, g\n", "a\tb, c\nd\te\nf\tg\n");
}

#[test]
fn a_header_that_is_like_its_values_is_not_taken_for_a_row() {
    for text in ["user1,user2\nuser17,user42\n", "Field,Type\nid,Integer\nkind,Type\n"] {
        let folder = Folder::new(".decl r(from: symbol, to: symbol) .input r .printsize r").with("r.csv", text);
        folder.fails("eval rules.dl", 1, &["r.csv:1", "`headers=true`"]);
    }
    let folder = Folder::new(".decl r(who: symbol) .input r .printsize r").with("r.csv", "ada@x.org\nbob@x.org\n");
    assert_eq!(folder.run("eval rules.dl", 0).0, "r\t2\n");
}

#[test]
fn what_souffles_text_has_under_the_name_csv_reads_back() {
    for (columns, facts, parameters, written) in [
        ("s: symbol", r#"r("1"). r("'=1")."#, "", "'=1"),
        ("s: symbol, t: symbol", r##"r("# a", " ")."##, "", "# a\t "),
        ("s: symbol, n: number", r#"r("=1+1", 2)."#, r#"(filename="r.csv", delimiter=",")"#, "'=1+1,2"),
    ] {
        let folder = Folder::new(&format!(".decl r({columns}) {facts} .output r{parameters}"))
            .with("back.dl", format!(".decl r({columns}) .input r{parameters} .output r"));
        folder.run("eval rules.dl --output r=rows.jsonl", 0);
        folder.run("eval rules.dl --sorted", 0);
        assert_eq!(folder.lines("r.csv")[0], written);
        folder.run("eval back.dl --output r=back.jsonl", 0);
        assert_eq!(folder.lines("back.jsonl"), folder.lines("rows.jsonl"));
    }
}

#[test]
fn a_partition_may_be_a_link() {
    let folder = Folder::new(".decl r(n: number, year: number) .input r .output r")
        .with("sales/year=2024/a.csv", "n\n1\n")
        .with("other/a.csv", "n\n2\n");
    for (link, target) in [("sales/year=2025", "../other"), ("other/again", "../sales")] {
        std::os::unix::fs::symlink(target, folder.0.path().join(link)).unwrap();
    }
    assert_eq!(folder.run("eval rules.dl --input r=sales --sorted --output r=-", 0).0, "1\t2024\n2\t2025\n");
}

#[test]
fn a_loop_of_a_function_takes_each_row() {
    let rules = ".decl pay(account: symbol, amount: number) .input pay .decl r(n: number) .output r r(@total()).
        .fun total(): number { var s = 0; for pay(_a, v) { s += v; } s }";
    Folder::new(rules).with("pay.csv", "id,account,amount\n1,a,10\n2,a,10\n").fails("eval rules.dl", 1, &["`id`"]);
}
