//! Each folder of `examples/` against its `expected.txt`, which is what `-D-` prints, in any order.

use std::fs;
use std::path::Path;

use draupnir::{Options, Program};
use draupnir_tests::outcome::{Files, Outcome, Results};
use draupnir_tests::reference::declarations;

use crate::check::check;

/// Reads the blocks of a standard output.
fn read_blocks(program: &str, text: &str) -> Result<Outcome, String> {
    let relations = declarations(program).map_err(|stop| format!("{stop:?}"))?;
    let mut results = Results::default();
    for block in text.split("---------------\n").skip(1) {
        let [heading, rows, ""] = block.split("===============\n").collect::<Vec<_>>()[..] else {
            return Err(format!("a block is not framed:\n{block}"));
        };
        let relation = relations.iter().find(|relation| heading.lines().next() == Some(&relation.name));
        let relation = relation.ok_or_else(|| format!("a block names no relation: {heading}"))?;
        let rows = relation.read_lines(rows.as_bytes(), b'\t')?;
        results.outputs.insert(relation.name.clone(), rows.into_iter().collect());
    }
    Ok(Outcome::Finished(results))
}

#[test]
fn each_example_prints_what_is_expected() {
    let mut checked = 0;
    for entry in fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("../examples")).unwrap() {
        let folder = entry.unwrap().path();
        // The examples that embed the engine have tests of their own.
        if !folder.is_dir() || folder.ends_with("rust") || folder.ends_with("python") {
            continue;
        }
        let read = |entry: fs::DirEntry| (entry.file_name().into_string().unwrap(), fs::read(entry.path()).unwrap());
        let files: Files = fs::read_dir(&folder).unwrap().map(|entry| read(entry.unwrap())).collect();
        let name = folder.file_name().unwrap().display();
        let program = str::from_utf8(&files[&format!("{name}.dl")]).unwrap();
        let expected = read_blocks(program, str::from_utf8(&files["expected.txt"]).unwrap()).unwrap();

        check(program, &files, &expected).unwrap_or_else(|error| panic!("{name}: {error}"));

        let (options, mut stdout) = (Options::new().fact_dir(&folder).outputs_to_stdout(true), Vec::new());
        let parsed = Program::parse("example.dl", program).unwrap();
        assert!(parsed.warnings().is_empty(), "{name} has warnings");
        parsed.run_with_stdout(&options, &mut stdout).unwrap();
        let printed = read_blocks(program, str::from_utf8(&stdout).unwrap()).unwrap();
        assert_eq!(expected.difference(&printed), None, "{name}");
        checked += 1;
    }
    assert!(checked > 0);
}
