//! Runs the examples of the manual. Each page is followed from top to bottom in an empty folder, as a reader would.
//!
//! The words after a block's opening fence say what to do with it. A reader does not see them.
//!
//! | Fence | What the test does |
//! |---|---|
//! | `LANGUAGE title="FILE"` | Saves the block as that file. A later command must evaluate a `.dl` file, or show its error |
//! | `console` | Runs each `$` line in bash, and compares what it prints with the lines below it |
//! | `console numbers="vary"` | Runs and compares as for `console`, but lets any number stand for any other |
//! | `sh` | Runs each line in bash, and ignores what it prints |
//! | `rust` | Checks that `examples/rust` has the page among its doctests |
//! | `python`, `pycon` | Nothing, because `python/tests/test_package.py` runs these blocks on every page |
//! | `LANGUAGE skip="REASON"` | Nothing |
//!
//! Any other block fails the test. A command must exit with status 1 if the page shows an error, and with 0 otherwise.
//! A block inside an HTML comment runs too, so a page can prepare files that the reader need not see.

use std::collections::BTreeSet;
use std::path::Path;
use std::time::Duration;
use std::{env, fs, iter};

use assert_cmd::Command;
use tempfile::TempDir;

use super::{pages, root};

/// Ends a command that hangs. The slowest example takes about a second.
const TIME_LIMIT: Duration = Duration::from_secs(120);

/// A fenced block of a page.
struct Block<'a> {
    line: usize,
    /// The words after the opening fence.
    info: &'a str,
    lines: Vec<&'a str>,
}

impl<'a> Block<'a> {
    fn all(page: &'a str) -> Vec<Self> {
        let mut lines = page.lines().zip(1..);
        let mut blocks = Vec::new();
        while let Some((text, line)) = lines.next() {
            if let Some(info) = text.trim_start().strip_prefix("```") {
                let inside = lines.by_ref().map(|(text, _)| text).take_while(|text| text.trim() != "```");
                blocks.push(Self { line, info, lines: inside.collect() });
            }
        }
        blocks
    }

    fn attribute(&self, name: &str) -> Option<&'a str> {
        let (_, rest) = self.info.split_once(&format!(" {name}=\""))?;
        rest.split('"').next()
    }
}

/// The folder in which one page is followed.
struct Walkthrough {
    folder: TempDir,
    /// The programs that the page has saved and has yet to run.
    unevaluated: BTreeSet<String>,
    is_doctest: bool,
}

impl Walkthrough {
    fn follow(&mut self, block: &Block) -> Result<(), String> {
        if let Some(name) = block.attribute("title") {
            return self.save(name, &block.lines);
        }
        match block.info {
            "console" => self.compare(&block.lines, str::to_owned),
            r#"console numbers="vary""# => self.compare(&block.lines, without_numbers),
            "sh" => block.lines.iter().try_for_each(|command| self.run(command, 0).map(drop)),
            "rust" if self.is_doctest => Ok(()),
            "rust" => Err("examples/rust/src/lib.rs does not include this page".into()),
            "python" | "pycon" => Ok(()),
            _ if block.attribute("skip").is_some_and(|reason| !reason.is_empty()) => Ok(()),
            info => Err(format!("nothing runs a block of the kind `{info}`")),
        }
    }

    fn save(&mut self, name: &str, lines: &[&str]) -> Result<(), String> {
        let path = self.folder.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, lines.join("\n") + "\n").unwrap();
        if name.ends_with(".dl") && !self.unevaluated.insert(name.into()) {
            return Err(format!("no command evaluates the earlier {name}"));
        }
        Ok(())
    }

    fn compare(&mut self, lines: &[&str], normalize: fn(&str) -> String) -> Result<(), String> {
        for step in lines.chunk_by(|_, next| !next.starts_with("$ ")) {
            let command = step[0].strip_prefix("$ ").ok_or("the block does not start with a command")?;
            let shown = &step[1..];
            let printed = self.run(command, i32::from(shown.iter().any(|line| line.starts_with("error"))))?;
            if !printed.trim_end().lines().map(str::trim_end).map(normalize).eq(shown.iter().copied().map(normalize)) {
                return Err(format!("`{command}` prints\n{printed}"));
            }
        }
        Ok(())
    }

    /// Checks the exit status, and returns stdout and stderr as a terminal would mix them.
    fn run(&mut self, command: &str, status: i32) -> Result<String, String> {
        if command.contains("draupnir eval ") || status != 0 {
            self.unevaluated.retain(|name| !command.split(' ').any(|word| word == name));
        }
        let built = Path::new(env!("CARGO_BIN_EXE_draupnir")).parent().unwrap();
        let path = env::var_os("PATH").unwrap_or_default();
        let output = Command::new("bash")
            .args(["-e", "-o", "pipefail", "-c", &format!("exec 2>&1\n{command}")])
            .current_dir(&self.folder)
            .env("PATH", env::join_paths(iter::once(built.into()).chain(env::split_paths(&path))).unwrap())
            .env("XDG_STATE_HOME", self.folder.path())
            .timeout(TIME_LIMIT)
            .output()
            .unwrap();
        let printed = String::from_utf8_lossy(&output.stdout).into_owned();
        if output.status.code() != Some(status) {
            return Err(format!("`{command}` ends with {}, and prints\n{printed}", output.status));
        }
        Ok(printed)
    }
}

fn without_numbers(line: &str) -> String {
    line.replace(|it: char| it.is_ascii_digit(), "")
}

/// Follows a page, and describes each example that does not do what the page shows.
fn failures(page: &str, is_doctest: bool) -> Vec<String> {
    let mut walkthrough =
        Walkthrough { folder: tempfile::tempdir().unwrap(), unevaluated: BTreeSet::new(), is_doctest };
    let mut failures = Vec::new();
    for block in Block::all(page) {
        if let Err(reason) = walkthrough.follow(&block) {
            failures.push(format!("line {}: {reason}", block.line));
        }
    }
    failures.extend(walkthrough.unevaluated.iter().map(|name| format!("no command evaluates {name}")));
    failures
}

#[test]
fn every_example_does_what_its_page_shows() {
    let doctests = fs::read_to_string(root().join("examples/rust/src/lib.rs")).unwrap();
    let mut report = Vec::new();
    for page in pages() {
        let name = page.strip_prefix(root()).unwrap().display().to_string();
        let found = failures(&fs::read_to_string(&page).unwrap(), doctests.contains(&format!("/{name}\"")));
        report.extend(found.iter().map(|failure| format!("{name}, {failure}")));
    }
    assert!(report.is_empty(), "{}", report.join("\n"));
}

#[test]
fn a_wrong_example_is_found() {
    let program = "```prolog title=\"a.dl\"\n.decl n(x: number) .printsize n n(1).\n```\n";
    let run = "```console\n$ draupnir eval a.dl\nn\t1\n```\n";
    assert!(failures(&format!("{program}{run}"), false).is_empty());
    for (page, expected) in [
        (format!("{program}{}", run.replace('1', "2")), "prints\nn\t1"),
        (format!("{program}{}", run.replace("n\t1", "error: no")), "exit status: 0"),
        (format!("{program}{program}{run}"), "no command evaluates the earlier a.dl"),
        (format!("{program}```sh\ndraupnir check a.dl\n```"), "no command evaluates a.dl"),
        ("```sh\ndraupnir eval absent.dl\n```".into(), "exit status: 1"),
        ("```prolog\nn(1).\n```".into(), "nothing runs"),
        ("```rust\nlet x = 1;\n```".into(), "does not include this page"),
    ] {
        let found = failures(&page, false);
        assert!(found.len() == 1 && found[0].contains(expected), "{page}\n{found:?}");
    }
}
