//! `--sandbox` and `--timeout`.

use std::process::Stdio;

use crate::{CLOSURE, Folder};

#[test]
fn only_the_folders_that_flags_name_are_open() {
    let folder = Folder::new(&format!(".pragma \"output-dir\" \"made\"\n{CLOSURE}")).with("edge.facts", "1\t2\n");
    folder.fails("eval rules.dl --sandbox", 1, &["cannot read edge.facts", "no folder of facts"]);
    folder.fails("eval rules.dl --sandbox -F .", 1, &["cannot write path.csv", "no output folder"]);
    folder.fails("souffle rules.dl --sandbox -F .", 1, &["cannot write path.csv"]);
    assert!(!folder.0.path().join("made").exists());
    assert_eq!(folder.run("eval rules.dl --sandbox --input edge=edge.facts --output path=-", 0).0, "1\t2\npath\t1\n");
    folder.run("eval rules.dl --sandbox -F . -D out", 0);
    assert_eq!(folder.lines("out/path.csv"), ["1\t2"]);
    folder.fails("eval rules.dl --sandbox -l functors", 2, &["--libraries"]);
    folder.fails("souffle rules.dl --sandbox -o program", 2, &["not confined"]);
}

#[test]
fn a_run_ends_at_its_timeout() {
    let folder = Folder::new(".decl n(x: number) .output n n(0). n(x + 1) :- n(x), x < 1000000000000.");
    folder.fails("eval rules.dl --timeout 50ms", 1, &["time limit of 50ms"]);
    folder.fails("eval rules.dl --timeout soon", 2, &["such as 10m"]);
}

#[test]
fn a_run_that_waits_for_a_pipe_ends_at_its_timeout() {
    let folder = Folder::new(CLOSURE);
    let mut command = folder.command("eval rules.dl --input edge=- --timeout 50ms");
    let mut child = command.stdin(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let _left_open = child.stdin.take();
    let output = child.wait_with_output().unwrap();
    assert_eq!(output.status.code(), Some(1));
    assert!(String::from_utf8(output.stderr).unwrap().contains("time limit of 50ms"));
}
