//! `eval`, `check` and `explain`: their flags, their messages and how they end.

use std::io::Read;
use std::process::{Command, Stdio};
use std::{fs, io};

use assert_cmd::assert::OutputAssertExt;

use crate::{CLOSURE, Folder};

#[test]
fn eval_writes_files_and_prints_sizes() {
    let folder = Folder::new(CLOSURE).with("facts/edge.facts", "1\t2\n2\t3\n");
    let printed = folder.run("eval rules.dl -F facts -D new/out -j 2 --memory 32M --temp-dir facts", 0);
    assert_eq!(printed, ("path\t3\n".into(), String::new()));
    assert_eq!(folder.lines("new/out/path.csv"), ["1\t2", "1\t3", "2\t3"]);
    assert_eq!((folder.entries("new/out"), folder.entries("facts")), (1, 1));
}

#[test]
fn a_dash_sends_outputs_to_stdout() {
    let folder = Folder::new(CLOSURE).with("edge.facts", "1\t2\n");
    let (stdout, _) = folder.run("eval rules.dl -D-", 0);
    assert_eq!(stdout, "---------------\npath\nfrom\tto\n===============\n1\t2\n===============\npath\t1\n");
    assert_eq!(folder.entries(""), 2);
}

#[test]
fn check_and_explain_need_no_facts_and_write_nothing() {
    let folder = Folder::new(CLOSURE);
    assert_eq!(folder.run("check rules.dl", 0), Default::default());
    assert!(folder.run("explain rules.dl --memory 1G -F .", 0).0.contains("path"));
    assert!(folder.run("explain rules.dl --format dot", 0).0.starts_with("digraph"));
    assert!(folder.run("explain rules.dl --format json", 0).0.starts_with('{'));
    assert_eq!(folder.entries(""), 1);
}

#[test]
fn warnings_go_to_stderr_and_do_not_fail() {
    let folder = Folder::new(".decl r(s: symbol)\n.decl empty(s: symbol)\n.printsize r\nr(substr(\"a\", 5, 1)).\n");
    let (stdout, stderr) = folder.run("eval rules.dl --souffle", 0);
    assert_eq!(stdout, "r\t1\n");
    assert!(stderr.contains("rules.dl:2:") && stderr.contains("rules.dl:4:"), "{stderr}");
}

#[test]
fn a_wrong_command_line_exits_with_two() {
    let folder = Folder::new(CLOSURE);
    folder.fails("", 2, &["Usage", "Examples"]);
    folder.fails("eval", 2, &["<PROGRAM>"]);
    folder.fails("eval rules.dl --fast", 2, &["--fast"]);
    for jobs in ["-j0", "-j x", "-j -1"] {
        folder.fails(&format!("eval rules.dl {jobs}"), 2, &["--jobs", "from 1 up, or `auto`"]);
    }
    folder.fails("eval rules.dl -j 100000", 2, &["threads", "4096"]);
    folder.fails("eval rules.dl --memory lots", 2, &["512M"]);
    folder.fails("eval rules.dl --memory 31M", 2, &["minimum is 32 MiB"]);
    folder.fails("explain rules.dl --format svg", 2, &["dot"]);
}

#[test]
fn a_bad_program_exits_with_one() {
    let folder = Folder::new(".decl r(x: number)\nr(x) :- s(x).\nr(1, 2).\n");
    for command in ["check", "eval", "explain"] {
        folder.fails(&format!("{command} rules.dl"), 1, &["rules.dl:2:9", "r(x) :- s(x).", "rules.dl:3:"]);
        folder.fails(&format!("{command} missing.dl"), 1, &["cannot read missing.dl"]);
    }
}

#[test]
fn bad_facts_exit_with_one() {
    let folder = Folder::new(CLOSURE).with("bad/edge.facts", "1\t2\n2\tthree\n").with("commas/edge.facts", "1,2\n");
    folder.fails("eval rules.dl", 1, &["cannot open edge.facts", "rules.dl:4:8", "`-F`"]);
    folder.fails("eval rules.dl -F bad", 1, &["edge.facts:2:3", "\"three\"", "not a number", "`to`"]);
    folder.fails("souffle rules.dl -F commas", 1, &["edge.facts:1:", "delimiter"]);
}

#[test]
fn hints_fit_the_bad_line() {
    for (facts, expected) in [
        ("from\tto\n", "headers=true"),
        ("1\t1.5\n", "not an integer"),
        ("1\t99999999999999999999\n", "outside the range"),
        ("1\t2x\n", "not a number"),
        ("1\t2\n\n", "every line is a row"),
        ("1\t2\r2\t3\r", "bare CR"),
    ] {
        let (_, stderr) = Folder::new(CLOSURE).with("edge.facts", facts).run("souffle rules.dl", 1);
        assert!(stderr.contains(expected) && stderr.contains("edge.facts:"), "{stderr}");
        assert_eq!(stderr.contains("headers"), expected == "headers=true", "{stderr}");
    }
}

#[test]
fn surplus_fields_give_one_warning() {
    let folder = Folder::new(CLOSURE).with("edge.facts", "1\t2\n2\t3\tx\n3\t4\ty\n");
    let (stdout, stderr) = folder.run("eval rules.dl -j auto", 0);
    assert_eq!((stdout.as_str(), stderr.matches("warning").count()), ("path\t6\n", 1));
    assert!(stderr.contains("edge.facts:2 has more fields"), "{stderr}");
}

#[test]
fn an_invalid_pattern_is_an_error_or_for_souffle_one_warning() {
    let program = |body| Folder::new(&format!(".decl r(x: number)\n.printsize r\nr(1) :- {body}.\n"));
    let literal = program(r#"match("(", "a"), (true ; 1 < 2)"#);
    let checked = literal.run("check rules.dl --souffle", 0).1;
    let evaluated = literal.run("eval rules.dl --souffle", 0).1;
    literal.fails("check rules.dl", 1, &["rules.dl:3:15", "never closed", "`--souffle`"]);
    assert!(checked.contains("rules.dl:3:15") && checked.matches("warning").count() == 1, "{checked}");
    assert_eq!(checked, evaluated);
    for body in [r#"p = "(", match(p, "a")"#, r#"!match(as("(", symbol), "a")"#, r#"match(cat("(", ""), "a")"#] {
        program(body).fails("eval rules.dl", 1, &["never closed", "`--souffle`"]);
        assert_eq!(program(body).run("eval rules.dl --souffle", 0).1.matches("never closed").count(), 1, "{body}");
    }
}

#[test]
fn two_outputs_to_one_file_are_refused_unless_as_in_souffle() {
    let folder =
        Folder::new(".decl a, b(x: number)\na(1). b(2).\n.output a(filename=\"x\")\n.output b(filename=\"./x\")\n");
    assert!(folder.run("check rules.dl", 0).1.contains("two outputs go to"));
    folder.fails("eval rules.dl", 1, &["so one would be lost", "--souffle"]);
    assert_eq!(folder.entries(""), 1);
    folder.run("souffle rules.dl", 0);
    assert_eq!(folder.lines("x").len(), 1);
}

#[test]
fn explain_says_when_it_guesses_sizes() {
    let folder = Folder::new(CLOSURE).with("facts/edge.facts", "1\t2\n");
    assert!(folder.run("explain rules.dl", 0).1.contains("edge.facts is not there, so the plan assumes 100000 rows"));
    assert_eq!(folder.run("explain rules.dl -F facts", 0).1, "");
}

#[test]
fn unusable_folders_are_refused_before_any_fact_is_read() {
    let folder = Folder::new(CLOSURE).with("taken/path.csv/file", "");
    folder.fails("eval rules.dl -D rules.dl", 1, &["output folder rules.dl"]);
    folder.fails("eval rules.dl -D taken", 1, &["path.csv", "is a directory"]);
    folder.fails("eval rules.dl --temp-dir missing", 1, &["scratch files in missing"]);
}

#[test]
fn a_failed_run_leaves_older_outputs_intact() {
    let rules = ".decl a(x: number)\n.decl b(x: number)\n.output a, b\na(0).\nb(7 / x) :- a(x).\n";
    let folder = Folder::new(rules).with("out/a.csv", "old a\n").with("out/b.csv", "old b\n");
    folder.fails("eval rules.dl -D out", 1, &["rules.dl:5:", "division by zero"]);
    assert_eq!([folder.lines("out/a.csv"), folder.lines("out/b.csv")], [["old a"], ["old b"]]);
    assert_eq!(folder.entries("out"), 2);
}

#[test]
fn a_closed_pipe_ends_quietly_and_files_are_still_written() {
    let folder = Folder::new(&format!("{CLOSURE}.output edge(IO=stdout)\n")).with("edge.facts", "1\t2\n");
    for arguments in ["eval rules.dl -D-", "eval rules.dl", "explain rules.dl", "--help"] {
        let (_, writer) = io::pipe().unwrap();
        folder.command(arguments).stdout(writer).assert().success().stderr("");
    }
    assert_eq!(folder.lines("path.csv"), ["1\t2"]);
}

#[test]
fn an_output_to_dev_stdout_shares_a_redirected_stdout() {
    let folder = Folder::new(".decl r(x: number)\n.output r(filename=\"/dev/stdout\")\n.printsize r\nr(12345).\n");
    let log = fs::File::create(folder.0.path().join("log")).unwrap();
    folder.command("eval rules.dl").stdout(log).assert().success();
    assert_eq!(folder.lines("log"), ["12345", "r\t1"]);
}

#[test]
fn sorted_outputs_are_in_the_order_of_their_values() {
    let rules = ".decl r(s: symbol, n: number)\n.decl q(n: number, f: float)\n.input r\n.output r, q\nq(n, 0.5 - to_float(strlen(s))) :- r(s, n).";
    let folder = Folder::new(rules).with("r.facts", "b\t10\na\0\t1\nb\t-3\nab\t9\na\t9\n\t10\n");
    folder.run("eval rules.dl --sorted", 0);
    let text = |name| fs::read_to_string(folder.0.path().join(name)).unwrap();
    assert_eq!(text("r.csv"), "\t10\na\t9\na\0\t1\nab\t9\nb\t-3\nb\t10\n");
    assert_eq!(text("q.csv"), "-3\t-0.5\n1\t-1.5\n9\t-1.5\n9\t-0.5\n10\t-0.5\n10\t0.5\n");
}

#[test]
fn long_symbols_are_sorted_in_the_smallest_budget() {
    let lines: Vec<String> = (0..60).map(|at| format!("{:02}{}\n", at * 7 % 60, "x".repeat(400_000))).collect();
    let folder = Folder::new(".decl s(text: symbol)\n.input s\n.output s").with("s.facts", lines.concat());
    folder.run("eval rules.dl --sorted --memory 32M", 0);
    let text = fs::read_to_string(folder.0.path().join("s.csv")).unwrap();
    assert!(text.lines().map(|line| (line[..2].parse(), line.len())).eq((0..60).map(|at| (Ok(at), 400_002))));
}

/// It has written one output, and then spills without end.
const ENDLESS: &str = ".pragma \"souffle\" \"arithmetic\"
.decl early, late(x: number)
.output early, late
.output early(IO=stdout)
early(1).
late(x * 6364136223846793005) :- early(_), x = range(0, 1000000000000).
";

#[test]
fn a_signal_stops_the_run_and_leaves_nothing() {
    for (signal, status) in [("INT", Some(130)), ("TERM", Some(143)), ("KILL", None)] {
        let folder = Folder::new(ENDLESS).with("out/early.csv", "older\n");
        let mut command = folder.command("eval rules.dl -D out --temp-dir out --memory 32M");
        let mut child = command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
        child.stdout.as_mut().unwrap().read_exact(&mut [0]).unwrap();
        Command::new("sh").args(["-c", &format!("kill -{signal} {}", child.id())]).assert().success();
        assert_eq!(child.wait().unwrap().code(), status);
        assert_eq!((folder.entries("out"), folder.lines("out/early.csv")), (1, vec!["older".to_owned()]));
    }
}

#[test]
fn the_limits_of_the_process_and_of_the_disk_are_errors() {
    let folder = Folder::new(ENDLESS).with("out/early.csv", "older\n");
    for (limit, flags, expected) in [
        ("true", "--max-disk 1M", "limit of 1 MiB, while this rule was adding to `late`"),
        ("ulimit -f 2048", "--max-disk 9M", "File too large"),
        ("ulimit -n 5", "--max-disk 9M", "Too many open files"),
    ] {
        let script = format!("{limit}; exec \"$0\" eval rules.dl -D out --temp-dir out --memory 32M {flags}");
        let mut command = Command::new("sh");
        command.current_dir(&folder.0).args(["-c", &script, env!("CARGO_BIN_EXE_draupnir")]);
        let stderr = String::from_utf8(command.assert().code(1).get_output().stderr.clone()).unwrap();
        assert!(stderr.contains(expected), "{stderr}");
        assert_eq!((folder.entries("out"), folder.lines("out/early.csv")), (1, vec!["older".to_owned()]));
    }
}

#[test]
fn a_choice_takes_the_record_that_is_nested_least_in_whichever_field() {
    let rules = "
        .type List = [item: number, rest: List]
        .type Pair = [left: List, right: List]
        .decl list(length: number, l: List)
        list(0, nil).
        list(n + 1, [7 * n, l]) :- list(n, l), n < 300.
        .decl shortest(least: number, l: List) choice-domain least
        shortest(k, l) :- list(n, l), (k = 0; k = 1; k = 256), n >= k.
        .decl flattest(key: number, p: Pair) choice-domain key
        flattest(0, [a, b]) :- list(m, a), list(n, b), m + n = 40.
        .decl lengths(m: number, n: number)
        lengths(k, n) :- shortest(k, l), list(n, l).
        lengths(m, n) :- flattest(_, [a, b]), list(m, a), list(n, b).
        .output lengths";
    let folder = Folder::new(rules);
    for flags in ["-j 1", "-j 4", "--db db"] {
        folder.run(&format!("eval rules.dl {flags}"), 0);
        assert_eq!(folder.lines("lengths.csv"), ["0\t0", "1\t1", "20\t20", "256\t256"], "{flags}");
    }
}
