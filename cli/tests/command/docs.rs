//! The manual: its tutorial is followed as a reader would, and its links lead somewhere.

use std::fs;
use std::path::{Path, PathBuf};

use crate::Folder;

fn root() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("..")
}

#[test]
fn the_tutorial_prints_what_it_shows() {
    let page = fs::read_to_string(root().join("docs/tutorial.md")).unwrap();
    let mut folder = Folder::new("");
    let mut commands = 0;
    for (info, text) in page.split("```").skip(1).step_by(2).map(|block| block.split_once('\n').unwrap()) {
        if let Some(name) = info.split('"').nth(1) {
            folder = folder.with(name, text);
            continue;
        }
        for (command, shown) in text.split("$ ").skip(1).map(|step| step.split_once('\n').unwrap()) {
            let printed = match command.split_once(' ').unwrap() {
                ("cat", name) => fs::read_to_string(folder.0.path().join(name)).unwrap(),
                (_, arguments) => {
                    let (stdout, stderr) = folder.run(arguments, i32::from(shown.starts_with("error")));
                    stdout + &stderr
                }
            };
            assert_eq!(printed.trim_end(), shown.trim_end(), "{command}");
            commands += 1;
        }
    }
    assert!(commands > 5, "{commands}");
}

/// The anchors that GitHub gives the headings of a page.
fn anchors(page: &str) -> Vec<String> {
    let anchor = |heading: &str| {
        let kept =
            heading.trim_start_matches('#').trim().replace(|it: char| !it.is_alphanumeric() && !" -_".contains(it), "");
        kept.to_lowercase().replace(' ', "-")
    };
    page.lines().filter(|line| line.starts_with('#')).map(anchor).collect()
}

#[test]
fn every_link_leads_to_a_page_and_a_heading() {
    let in_docs = fs::read_dir(root().join("docs")).unwrap().map(|entry| entry.unwrap().path());
    let pages = in_docs.chain(["README.md", "CHANGELOG.md"].map(|name| root().join(name)));
    let mut broken = Vec::new();
    for page in pages.filter(|path| path.extension().is_some_and(|it| it == "md")) {
        let text = fs::read_to_string(&page).unwrap();
        let prose: String = text.split('`').step_by(2).collect();
        for link in prose.split("](").skip(1).map(|rest| rest.split_once(')').unwrap().0) {
            let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() { page.clone() } else { page.with_file_name(file) };
            let has_heading = || anchors(&fs::read_to_string(&target).unwrap()).contains(&anchor.to_owned());
            if !link.contains("://") && !(target.exists() && (anchor.is_empty() || has_heading())) {
                broken.push(format!("{}: {link}", page.display()));
            }
        }
    }
    assert!(broken.is_empty(), "{broken:#?}");
}
