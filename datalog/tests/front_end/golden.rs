//! Each `.dl` file under `tests/golden` shows one behaviour, and the `.snap` file beside it holds what it gives.
//!
//! After adding or changing one, run the tests with `INSTA_UPDATE=always` and read the difference.

use std::fs;
use std::path::{Path, PathBuf};

use crate::{accepted, compile_text, listing};

fn folder(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/golden").join(name)
}

/// The name and text of each program in a folder, by name.
pub fn fixtures(name: &str) -> Vec<(String, Vec<u8>)> {
    let paths = fs::read_dir(folder(name)).expect("the folder exists").map(|entry| entry.expect("it is listed").path());
    let mut fixtures: Vec<_> = paths
        .filter(|path| path.extension().is_some_and(|extension| extension == "dl"))
        .map(|path| (path.file_stem().unwrap_or_default().display().to_string(), fs::read(&path).expect("it is read")))
        .collect();
    assert!(!fixtures.is_empty());
    fixtures.sort();
    fixtures
}

fn assert_golden(folder_name: &str, name: &str, found: &str) {
    let mut settings = insta::Settings::clone_current();
    settings.set_snapshot_path(folder(folder_name));
    settings.set_prepend_module_to_snapshot(false);
    settings.set_omit_expression(true);
    settings.bind(|| insta::assert_snapshot!(name, found));
}

#[test]
fn diagnostics() {
    for (name, text) in fixtures("diagnostics") {
        let (sources, compiled) = compile_text(&format!("{name}.dl"), text);
        assert_eq!(compiled.program.is_some(), name.starts_with("warning_"), "{name}");
        let rendered: Vec<_> = compiled.diagnostics.iter().map(|it| it.render(&sources, false)).collect();
        assert_golden("diagnostics", &name, &rendered.join("\n\n"));
    }
}

#[test]
fn lowering() {
    for (name, text) in fixtures("lowering") {
        assert_golden("lowering", &name, &listing::program(&accepted(text)));
    }
}
