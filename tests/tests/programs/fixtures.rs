//! The programs in `fixtures/`. Each shows one behaviour, and states its data and its right result in comments.
//!
//! | Comment | Meaning |
//! |---|---|
//! | `//< edge: 1 2 \| 2 3` | the lines of `edge.facts` |
//! | `//= path: 1 2 \| 1 3` | the rows of an output; `""` is the empty symbol and `()` the row of no columns |
//! | `//# path: 3` | the figure of a `.printsize` |
//! | `//? fails` | an operation fails |
//! | `//@ 32 bits` | the word size |

use std::fs;
use std::path::Path;

use draupnir_tests::outcome::{Files, Outcome, Results};
use draupnir_tests::reference::declarations;

use crate::check::check;

/// The name and the rest of each comment that starts with `marker`.
fn comments<'a>(program: &'a str, marker: &'a str) -> impl Iterator<Item = (String, &'a str)> {
    let pairs = program.lines().filter_map(move |line| line.strip_prefix(marker)?.split_once(':'));
    pairs.map(|(name, rest)| (name.trim().to_owned(), rest.trim()))
}

fn as_file(rows: &str) -> Vec<u8> {
    let line = |row: &str| row.trim().replace(' ', "\t").replace("\"\"", "") + "\n";
    rows.split_terminator('|').map(line).collect::<String>().into_bytes()
}

fn check_fixture(program: &str) -> Result<(), String> {
    let files: Files = comments(program, "//<").map(|(name, rows)| (name + ".facts", as_file(rows))).collect();
    if program.contains("//? fails") {
        return check(program, &files, &Outcome::Failed("the fixture says so".into()));
    }
    let relations = declarations(program).map_err(|stop| format!("{stop:?}"))?;
    let mut results = Results::default();
    for (name, rows) in comments(program, "//=") {
        let relation = relations.iter().find(|relation| relation.name == name).ok_or("a result names no relation")?;
        results.outputs.insert(name, relation.read_lines(&as_file(rows), b'\t')?.into_iter().collect());
    }
    for (name, size) in comments(program, "//#") {
        results.sizes.insert(name, size.parse().map_err(|_| "a size is no number")?);
    }
    check(program, &files, &Outcome::Finished(results))
}

#[test]
fn each_fixture_gives_its_stated_result() {
    let (mut checked, mut failures) = (0, Vec::new());
    for entry in fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("fixtures")).unwrap() {
        let path = entry.unwrap().path();
        checked += 1;
        if let Err(error) = check_fixture(&fs::read_to_string(&path).unwrap()) {
            failures.push(format!("{}: {error}", path.display()));
        }
    }
    assert!(checked > 0);
    assert!(failures.is_empty(), "\n{}", failures.join("\n\n"));
}
