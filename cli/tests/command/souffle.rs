//! `draupnir souffle`, as the scripts that drive Soufflé use it.

use std::fs;
use std::process::Command;

use assert_cmd::assert::OutputAssertExt;

use crate::{CLOSURE, Folder};

const NUMBERS: &str = ".decl n(i: number, f: float) .output n n(2147483647 + 1, 0.1).";

#[test]
fn a_link_named_souffle_takes_its_flags_in_any_order() {
    let folder = Folder::new(CLOSURE).with("in/edge.facts", "1\t2\n2\t3\n").with("out/older", "");
    let link = folder.0.path().join("souffle");
    std::os::unix::fs::symlink(env!("CARGO_BIN_EXE_draupnir"), &link).unwrap();
    let flags = "-Fin -c rules.dl --output-dir=out -j auto -v -z Pass -t none -m * --legacy";
    Command::new(link).current_dir(&folder.0).args(flags.split(' ')).assert().success().stdout("path\t3\n").stderr("");
    assert_eq!(folder.lines("out/path.csv"), ["1\t2", "1\t3", "2\t3"]);
}

#[test]
fn floats_have_fixed_digits_at_either_word_size() {
    let folder = Folder::new(NUMBERS);
    for (command, size, row) in [
        ("eval", "64", "2147483648\t0.1"),
        ("eval", "32", "-2147483648\t0.1"),
        ("souffle", "64", "2147483648\t0.10000000000000001"),
        ("souffle", "32", "-2147483648\t0.100000001"),
    ] {
        folder.command(&format!("{command} rules.dl")).env("DRAUPNIR_WORD_SIZE", size).assert().success();
        assert_eq!(folder.lines("n.csv"), [row]);
    }
    let (version, _) = folder.run("souffle --version --word-size 32", 0);
    assert!(version.contains("\nVersion: 2.5\nWord size: 32 bits\n") && version.contains("Draupnir"), "{version}");
}

#[test]
fn what_cannot_be_honoured_is_refused_by_name() {
    let folder = Folder::new(NUMBERS);
    for (flags, name) in [("-g a.cpp", "--generate"), ("-t explain", "--provenance"), ("--show=initial-ram", "--show")]
    {
        folder.fails(&format!("souffle rules.dl {flags}"), 2, &[name, "cannot be honoured"]);
    }
    folder.fails("souffle rules.dl -F a -F b", 2, &["multiple times"]);
    folder.fails("souffle rules.dl -D missing", 1, &["no folder"]);
    folder.fails("souffle rules.dl -I missing", 1, &["missing"]);
    folder.fails("souffle -o rules.dl rules.dl", 1, &["no executable"]);
    folder.fails("souffle other.dl", 1, &["other.dl"]);
    assert_eq!(folder.entries(""), 1);
}

#[test]
fn warnings_can_be_turned_off_and_then_a_missing_input_is_empty() {
    let folder = Folder::new(&format!("{CLOSURE} .type Old path(1, 1) :- edge(lone, _)."));
    folder.fails("souffle rules.dl", 1, &["deprecated", "only once", "edge.facts"]);
    assert_eq!(folder.run("souffle -w rules.dl", 0), ("path\t0\n".into(), String::new()));
    for flags in ["--wno deprecated-type-decl", "--wno all -W var-appears-once"] {
        let (_, warnings) = folder.run(&format!("souffle --show=parse-errors {flags} rules.dl"), 0);
        assert!(warnings.contains("only once") && !warnings.contains("deprecated"), "{warnings}");
    }
    for flag in ["--show=parse-errors", "--parse-errors"] {
        Folder::new("a(. b(. c(.").fails(&format!("souffle {flag} rules.dl"), 3, &["expected"]);
    }
}

#[test]
fn a_cross_product_is_warned_of_only_on_request() {
    let rules = ".pragma \"wno\" \"var-appears-once\" path(x, z) :- edge(x, y), edge(w, z).";
    let folder = Folder::new(&format!("{CLOSURE} {rules}"));
    assert_eq!(folder.run("souffle --show=parse-errors rules.dl", 0).1, "");
    for command in ["souffle --show=parse-errors -W cross-product rules.dl", "check rules.dl"] {
        assert!(folder.run(command, 0).1.contains("every combination"), "{command}");
    }
}

#[test]
fn a_flag_wins_over_a_pragma() {
    let folder = Folder::new(&format!(".pragma \"fact-dir\" \"one\" {CLOSURE}"));
    let folder = folder.with("one/edge.facts", "1\t2\n").with("none/edge.facts", "");
    for (flags, size) in [("", 1), ("-F none", 0), ("-P fact-dir:none", 0)] {
        assert_eq!(folder.run(&format!("souffle rules.dl {flags}"), 0).0, format!("path\t{size}\n"));
    }
}

#[test]
fn an_executable_outlives_its_sources() {
    let folder = Folder::new("#include \"types.dl\"\n.include \"more.dl\"\n/// a comment\nn(x + STEP) :- m(x).");
    let folder = folder.with("lib/types.dl", ".decl m, n(x: number)").with("more.dl", ".input m .output n");
    let folder = folder.with("it's/m.facts", "2147483647\n").with("other/m.facts", "5\n");
    assert_eq!(folder.run("souffle -o run -I lib -M STEP=1 --word-size 32 -F it's rules.dl", 0), Default::default());
    assert!(!folder.0.path().join("n.csv").exists());
    ["rules.dl", "more.dl", "lib/types.dl"]
        .iter()
        .for_each(|name| fs::remove_file(folder.0.path().join(name)).unwrap());
    for (flags, output, row) in [("", "n.csv", "-2147483648"), ("--facts=other --output=lib -j2", "lib/n.csv", "6")] {
        let mut command = Command::new(folder.0.path().join("run"));
        command.current_dir(&folder.0).args(flags.split_whitespace()).assert().success().stderr("");
        assert_eq!(folder.lines(output), [row]);
    }
    assert!(run_written(&folder, &["-M", "STEP=2"], 2).contains("`--macro` cannot be honoured"));
}

/// Runs the executable `run` of a folder, checks its status, and returns stderr.
#[track_caller]
fn run_written(folder: &Folder, flags: &[&str], status: i32) -> String {
    let mut command = Command::new(folder.0.path().join("run"));
    let output = command.current_dir(&folder.0).args(flags).assert().code(status).get_output().clone();
    String::from_utf8(output.stderr).unwrap()
}

#[test]
fn the_errors_of_an_executable_point_into_its_sources_under_any_build() {
    let folder = Folder::new("#include \"lib.dl\"\n.input m .output n").with("m.facts", "0\n");
    let folder = folder.with("lib.dl", "#define INVERSE(x) 1 / x\n.decl m, n(x: number)\nn(INVERSE(x)) :- m(x).");
    folder.run("souffle -o run rules.dl", 0);
    fs::remove_file(folder.0.path().join("lib.dl")).unwrap();
    // Another pragma has the text checked again, as another build does.
    for flags in [&[][..], &["-m", "*"]] {
        let said = run_written(&folder, flags, 1);
        assert!(said.contains("lib.dl:3:3") && said.contains("n(INVERSE(x)) :- m(x)."), "{said}");
    }
    let whole = fs::read(folder.0.path().join("run")).unwrap();
    let folder = folder.with("cut", &whole[..whole.len() - 1]);
    folder.fails("souffle --executable cut", 1, &["damaged"]);
}

#[test]
fn a_command_whose_own_file_is_named_souffle_writes_an_executable() {
    let folder = Folder::new(NUMBERS);
    let place = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    let command = place.path().join("souffle");
    fs::hard_link(env!("CARGO_BIN_EXE_draupnir"), &command).unwrap();
    Command::new(command).current_dir(&folder.0).args(["-o", "run", "rules.dl"]).assert().success();
    run_written(&folder, &[], 0);
    assert_eq!(folder.lines("n.csv").len(), 1);
}

#[test]
fn an_executable_of_the_first_release_still_runs() {
    let script = "#!/bin/sh\nexec draupnir souffle --executable \"$0\"\n# The program follows.\n";
    let folder = Folder::new(&format!("{script}{NUMBERS}"));
    folder.run("souffle --word-size=64 --pragma=cross-product:* --executable rules.dl", 0);
    assert_eq!(folder.lines("n.csv"), ["2147483648\t0.10000000000000001"]);
}

#[test]
fn an_empty_output_folder_is_the_default() {
    let folder = Folder::new(NUMBERS).with("out/older", "");
    folder.command("souffle rules.dl -D").arg("").assert().success();
    folder.run("souffle -o run -D out -N space rules.dl", 0);
    run_written(&folder, &["-D", ""], 0);
    assert_eq!(folder.lines("out/n.csv"), folder.lines("n.csv"));
}

#[test]
fn a_script_or_its_environment_asks_for_a_profile() {
    let folder = Folder::new(NUMBERS).with("all/older", "").with("log", "{\n \"root\": {\n  \"program\": {}}}");
    let holds = |name: &str, part: &str| folder.lines(name).iter().any(|line| line.contains(part));
    folder.run("souffle rules.dl -p log --profile-frequency --live-profile --emit-statistics", 0);
    assert!(holds("log", "\"draupnir\""));
    folder.run("souffle rules.dl -o run -p built.json", 0);
    run_written(&folder, &["-p", "given.html"], 0);
    assert!(holds("given.html", "<html") && !folder.0.path().join("built.json").exists());
    for _ in 0..2 {
        folder.command("souffle rules.dl").env("DRAUPNIR_PROFILE", "all/%n-%p.json").assert().success();
    }
    assert_eq!(folder.entries("all"), 3);
    run_written(&folder, &[], 0);
    assert!(holds("built.json", "\"draupnir\""));
    folder.fails("souffle rules.dl -p rules.dl", 1, &["would be lost"]);
}

#[test]
fn a_missing_functor_is_reported_before_any_work() {
    let rules = ".functor needed(number): number .functor unused(number): number
        .decl m, n, idle(x: number) .output n n(@needed(x)) :- m(x). idle(@unused(1)). m(x) :- n(x).";
    let folder = Folder::new(rules);
    for flags in ["-o run", "-c"] {
        let (_, said) = folder.run(&format!("souffle rules.dl {flags}"), 1);
        assert!(said.starts_with("error: cannot call `@needed`") && !said.contains("`@unused`"), "{said}");
    }
    assert_eq!(folder.entries(""), 1);
    for command in ["souffle rules.dl", "eval rules.dl"] {
        assert!(folder.run(command, 0).1.starts_with("warning: cannot call `@needed`"), "{command}");
    }
}

#[test]
fn a_missing_fact_folder_is_an_error_in_a_written_program_too() {
    let folder = Folder::new(".decl n(x: number) .input n .output n");
    folder.fails("souffle rules.dl -F nowhere", 1, &["nowhere"]);
    folder.run("souffle -o run rules.dl", 0);
    let mut run = std::process::Command::new(folder.0.path().join("run"));
    assert_eq!(run.current_dir(&folder.0).args(["-F", "nowhere"]).output().unwrap().status.code(), Some(1));
}

#[test]
fn the_switch_brings_wrapping_to_eval() {
    let folder = Folder::new(".decl r(x: number) .output r r(9223372036854775807 + 1).");
    folder.fails("eval rules.dl", 1, &["overflow in 9223372036854775807 + 1", "`--souffle`"]);
    for command in ["eval rules.dl --souffle", "souffle rules.dl", "eval rules.dl --souffle --db db"] {
        folder.run(command, 0);
        assert_eq!(folder.lines("r.csv"), ["-9223372036854775808"]);
    }
}

#[test]
fn a_macro_keeps_the_blanks_between_its_quotes() {
    let folder = Folder::new(".decl r(s: symbol, n: number) .output r r(CITY, N).");
    assert!(folder.command("eval rules.dl -M").arg("CITY=\"New York\" N=2").output().unwrap().status.success());
    assert_eq!(folder.lines("r.csv"), ["New York\t2"]);
}
