//! One sample, saved in all the ways that people save files. Each gives the clean rows, or a message with the cause.

use crate::Folder;

const TOWNS: &str = ".decl town(name: symbol, people: number, area: float) .input town .output town";
const CLEAN: &str = "Köln\t1084831\t405.02\nSão Paulo\t-3\t1521\nUlm\t126\t0.5\n";
const CSV: &str = "name,people,area\nKöln,1084831,405.02\nSão Paulo,-3,1521\nUlm,126,0.5\n";

const LINKS: &str = ".decl link(from: symbol, to: symbol) .input link .output link";
const EDGES: &str = ".decl edge(from: number, to: number) .input edge .output edge";
const WORDS: &str = ".decl word(text: symbol) .input word .output word";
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
        format!("\u{feff}{CSV}"),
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
                // Soufflé reads this one, with a surplus field.
                if file == "town.facts" && text.starts_with("Köln") && text.ends_with("\t\n") {
                    warns(TOWNS, file, text, CLEAN, "more fields");
                } else if !(text.starts_with("Köln") && text.ends_with("\t\n") && file == "town.csv") {
                    is_quiet(TOWNS, file, text, CLEAN);
                } else {
                    assert_eq!(read(TOWNS, file, text).0, CLEAN);
                }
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
            is_quiet(TOWNS, file, utf16(&text, bytes), CLEAN);
        }
        warns(TOWNS, file, windows_1252(&CSV.replace("Ulm", "U€")), &CLEAN.replace("Ulm", "U€"), "Windows-1252");
    }
    is_quiet(&with(WORDS, "encoding=\"koi8-r\""), "word.facts", b"\xc4\xc1\n", "да\n");
    fails(&with(WORDS, "encoding=\"klingon\""), "word.facts", "a\n", &["no encoding is called `klingon`"]);
    fails(WORDS, "word.csv", b"\xff\xfea\0\n\0b", &["word.csv", "no UTF-16LE"]);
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
    warns(EDGES, "edge.csv", ",src,dst\n0,1,2\n1,2,3\n", "1\t2\n2\t3\n", "edge.csv:1: the line \",src,dst\" is taken");
    is_quiet(&with(EDGES, "columns=\"2:1\", headers=true"), "edge.csv", "id,src,dst\n7,1,2\n", "2\t1\n");
}

#[test]
fn facts_that_souffle_reads_keep_their_meaning() {
    let same = |rules, file, text: &str, warning| warns(rules, file, text, text, warning);
    same(LINKS, "link.facts", "From\tTo\na\tb\n", "link.facts:1: the line \"From\\tTo\" is read as a row");
    same(LINKS, "link.facts", "\"a\"\tb\n\"c\"\td\n", "rfc4180=true");
    same(LINKS, "link.facts", "# a\tnote\nb\tc\n", "looks like a comment");
    same(WORDS, "word.facts", "a,1\nb,2\n", "looks like several fields");
    warns(WORDS, "word.facts", "a\n\n", "\na\n", "word.facts:2: the blank line");
    warns(&with(EDGES, "headers=true"), "edge.facts", "to\tfrom\n1\t2\n", "1\t2\n", "another order");
    is_quiet(LINKS, "link.facts", " a \t\"b\n#rust\t\n", " a \t\"b\n#rust\t\n");
    let folder = Folder::new(WORDS).with("word.facts", b"caf\xe9\n");
    assert!(folder.run("eval rules.dl -D out", 0).1.contains("not UTF-8, and its bytes are kept"));
    assert_eq!(std::fs::read(folder.0.path().join("out/word.csv")).unwrap(), b"caf\xe9\n");
}

#[test]
fn what_could_be_a_row_is_never_dropped_or_changed_in_silence() {
    is_quiet(LINKS, "link.csv", "from,to\n#rust,a\n", "#rust\ta\n");
    is_quiet(WORDS, "word.tsv", "the text is long\nSmith, John\n", "Smith, John\nthe text is long\n");
    is_quiet(LINKS, "link.tsv", "say \"hi\"\t\"a\"\n", "say \"hi\"\t\"a\"\n");
    warns(
        LINKS,
        "link.csv",
        "from,to\n# of items,a\nb,c\n",
        "b\tc\n",
        "link.csv:2: the line \"# of items,a\" is skipped",
    );
    warns(LINKS, "link.csv", "Employee,Boss\nann,bob\n", "Employee\tBoss\nann\tbob\n", "looks like a header");
    warns(LINKS, "link.csv", "from,to\nto,fro\n", "to\tfro\n", "could be a row");
    warns(LINKS, "link.tsv", "\"a\"\tb\n", "a\tb\n", "rfc4180=false");
    warns(WORDS, "word.tsv", "a\n\nb\n", "a\nb\n", "word.tsv:2");
    warns(EDGES, "edge.csv", "1,2\n#3,4\n", "1\t2\n", "edge.csv:2");
    is_quiet(&with(LINKS, "headers=false"), "link.csv", "from,to\n", "from\tto\n");
}

#[test]
fn a_line_is_a_header_only_for_good_reason() {
    let declared = with(EDGES, "headers=true");
    is_quiet(&declared, "edge.csv", "# of items,city\n1,2\n3,4\n", "1\t2\n3\t4\n");
    warns(&with(LINKS, "headers=true"), "link.csv", "ann\nk,l\nm,n\n", "m\tn\n", "link.csv:2");
    warns(EDGES, "edge.csv", "#,src,dst\n1,20,10\n", "20\t10\n", "is taken for a header");
    warns(EDGES, "edge.tsv", "# to follows from\n1 2 5\n", "1\t2\n", "more fields");
    warns(LINKS, "link.csv", "from\tto\nc\td\n", "c\td\n", "could be a row");
    is_quiet(LINKS, "link.tsv", "\"to\"\t\"from\"\n\"c\"\t\"d\"\n", "d\tc\n");
    warns(LINKS, "link.tsv", "# a\n".repeat(20000) + "to\tfrom\n", "to\tfrom\n", "has no row");
    warns(LINKS, "link.csv", ",src,dst\n0,x,u\n1,y,v\n", "x\tu\ny\tv\n", "is taken for a header");
    warns(EDGES, "edge.csv", ",0,1\n0,10,20\n", "10\t20\n", "is taken for a header");
    is_quiet(WORDS, "word.tsv", "x\ny\nz\ntext,b\nq\n", "q\ntext,b\nx\ny\nz\n");
    warns(EDGES, "edge.jsonl", "{\"dst\": 1, \"src\": 2}\n", "1\t2\n", "\"dst\", \"src\" do not have the names");
}

#[test]
fn a_row_of_nulls_is_not_dropped_in_silence() {
    warns(EDGES, "edge.csv", "from,to\n1,2\n,\n3,4\n", "1\t2\n3\t4\n", "edge.csv:3");
    warns(SIZES, "size.csv", "bytes\n1\n\n2\n", "1\n2\n", "size.csv:3");
}

#[test]
fn a_stray_quote_in_a_large_file_is_named() {
    let rows = "aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa,b\n".repeat(300_000);
    let folder = Folder::new(LINKS).with("link.csv", format!("{rows}\"oops,b\n{rows}"));
    folder.fails("eval rules.dl -D out --memory 32M", 1, &["link.csv:300001:1", "quote"]);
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
    fails(LINKS, "link.csv", "John Smith,Paris\nAnn Lee,Rome\nBo Ek\n", &["link.csv:3:6", "only 1 of 2"]);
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
    fails(LINKS, "link.csv", windows_1252(&format!("{start}c,é\n")), &["link.csv:4002:3", "first 64 KiB"]);
    let start = "1000000\t2000000\n".repeat(5000);
    fails(EDGES, "edge.facts", format!("{start}1,2\n"), &["edge.facts:5001:4"]);
    fails(EDGES, "edge.tsv", format!("from\tto\n{start}from\tto\n"), &["edge.tsv:5002:1"]);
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
    fails(EDGES, "edge.jsonl", "[1, 2] [3, 4]\n", &["edge.jsonl:1:8", "one row on each line"]);
    fails(EDGES, "edge.jsonl", "{\"a\": 1, \"b\": 2, \"c\": 3}\n", &["no field is named `from`"]);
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
