//! The command, run as a user runs it.
#![expect(clippy::unwrap_used, reason = "a failure here is a failed test")]

mod demand;
mod docs;
mod eval;
mod formats;
mod functors;
mod loading;
mod places;
mod profile;
mod progress;
mod safety;
mod sandbox;
mod saved;
mod souffle;
mod stateful;
mod stored;
mod why;
mod written;

use std::fs;
use std::process::Command;

use assert_cmd::assert::OutputAssertExt;
use tempfile::TempDir;

const CLOSURE: &str = "
.decl edge(from: number, to: number)
.decl path(from: number, to: number)
.input edge
.output path
.printsize path
path(x, y) :- edge(x, y).
path(x, z) :- path(x, y), edge(y, z).
";

/// A working directory with `rules.dl` in it.
struct Folder(TempDir);

impl Folder {
    fn new(rules: &str) -> Self {
        Self(tempfile::tempdir().unwrap()).with("rules.dl", rules)
    }

    fn with(self, name: &str, text: impl AsRef<[u8]>) -> Self {
        let path = self.0.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
        self
    }

    fn lines(&self, name: &str) -> Vec<String> {
        let mut lines: Vec<_> = fs::read_to_string(self.0.path().join(name)).unwrap().lines().map(Into::into).collect();
        lines.sort();
        lines
    }

    fn entries(&self, name: &str) -> usize {
        fs::read_dir(self.0.path().join(name)).unwrap().count()
    }

    fn command(&self, arguments: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_draupnir"));
        command.current_dir(&self.0).args(arguments.split_whitespace());
        command
    }

    /// Checks the status, and returns stdout and stderr.
    fn run(&self, arguments: &str, status: i32) -> (String, String) {
        let output = self.command(arguments).assert().code(status).get_output().clone();
        (String::from_utf8(output.stdout).unwrap(), String::from_utf8(output.stderr).unwrap())
    }

    #[track_caller]
    fn fails(&self, arguments: &str, status: i32, expected: &[&str]) {
        let (stdout, stderr) = self.run(arguments, status);
        assert_eq!(stdout, "");
        assert!(expected.iter().all(|part| stderr.contains(part)) && !stderr.contains('\x1b'), "{stderr}");
    }
}
