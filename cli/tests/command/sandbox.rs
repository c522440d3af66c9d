//! `--sandbox` and `--timeout`.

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
