//! Progress on a terminal, `--quiet` and `--verbose`.

use std::fs::File;
use std::io::{Read, Write};
use std::process::{Child, Command, Stdio};

use rustix::process::Signal;
use rustix::pty::{OpenptFlags, grantpt, ioctl_tiocgptpeer, openpt, unlockpt};
use rustix::termios::{Winsize, tcsetwinsize};

use crate::profile::{ENDLESS_STAGE, send};
use crate::{CLOSURE, Folder};

/// A run whose output goes to a pseudo-terminal.
struct Terminal {
    child: Child,
    master: File,
    received: Vec<u8>,
}

impl Terminal {
    fn start(mut command: Command, name: &str, columns: u16) -> Self {
        let flags = OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC;
        let master = openpt(flags).unwrap();
        grantpt(&master).and_then(|()| unlockpt(&master)).unwrap();
        tcsetwinsize(&master, Winsize { ws_row: 24, ws_col: columns, ws_xpixel: 0, ws_ypixel: 0 }).unwrap();
        let slave = || ioctl_tiocgptpeer(&master, flags).unwrap();
        command.env("TERM", name).env("NO_COLOR", "1").stdin(Stdio::piped()).stdout(slave()).stderr(slave());
        Self { child: command.spawn().unwrap(), master: master.into(), received: Vec::new() }
    }

    /// Says whether the run still has the terminal open.
    fn receive(&mut self) -> bool {
        let mut bytes = [0; 4096];
        let count = self.master.read(&mut bytes).unwrap_or(0);
        self.received.extend(&bytes[..count]);
        count > 0
    }

    /// Gives the first screen that passes a test.
    fn until(&mut self, test: impl Fn(&str) -> bool) -> String {
        while !test(&self.screen()) {
            assert!(self.receive(), "{}", self.screen());
        }
        self.screen()
    }

    fn finish(&mut self, status: i32) -> String {
        while self.receive() {}
        assert_eq!(self.child.wait().unwrap().code(), Some(status));
        self.screen()
    }

    /// What a terminal would show. It knows the few codes that the command may send, and refuses all others.
    fn screen(&self) -> String {
        let text = String::from_utf8_lossy(&self.received);
        let mut lines = vec![Vec::new()];
        let mut characters = text.chars();
        let mut row = 0;
        let mut column = 0;
        while let Some(character) = characters.next() {
            match character {
                '\r' => column = 0,
                '\n' => row += 1,
                '\x1b' => {
                    let rest = characters.as_str();
                    let Some(end) = rest.find(|it: char| it.is_ascii_alphabetic()) else { break };
                    match &rest[..=end] {
                        "[K" => lines[row].truncate(column),
                        "[J" => (_, _) = (lines.drain(row + 1..).count(), lines[row].split_off(column)),
                        code => row -= code[1..].strip_suffix('A').expect(code).parse::<usize>().unwrap(),
                    }
                    characters = rest[end + 1..].chars();
                }
                _ => {
                    assert!(character == '\t' || !character.is_control(), "{text:?}");
                    let end = lines[row].len().min(column + 1);
                    lines[row].splice(column..end, [character]);
                    column += 1;
                }
            }
            lines.resize(lines.len().max(row + 1), Vec::new());
        }
        lines.iter().map(String::from_iter).collect::<Vec<_>>().join("\n")
    }
}

/// A test that fails must not leave an endless run behind.
impl Drop for Terminal {
    fn drop(&mut self) {
        let _ = self.child.kill().and_then(|()| self.child.wait());
    }
}

#[test]
fn one_long_stage_stays_alive_and_leaves_a_clean_terminal() {
    let folder = Folder::new(ENDLESS_STAGE);
    let mut terminal = Terminal::start(folder.command("eval rules.dl --memory 64M"), "xterm", 120);
    let first = terminal.until(|screen| screen.contains("rules.dl:4: never(y) :- few(x), y = range"));
    assert!(["stratum 2/2", "2 tuples", "/s)", "of 64.0 MiB"].iter().all(|part| first.contains(part)), "{first}");
    terminal.until(|screen| screen[..4] != first[..4]);
    send(&terminal.child, Signal::INT);
    assert_eq!(terminal.finish(130), "error: the run was interrupted\n");
}

#[test]
fn slices_and_small_deltas_show_their_counts_grow() {
    let sliced = ".decl e(x: number, y: number) .decl p(x: number, y: number) .printsize p
        e(x, (x + 1) % 300000) :- x = range(0, 300000). p(x, y) :- e(x, y). p(x, z) :- p(x, y), e(y, z).";
    let counting = ".decl n(x: number, y: number) .printsize n n(0, 0). n(x + 1, y + 2) :- n(x, y), x < 1000000000000.";
    for (rules, unit) in [(sliced, "tuples"), (counting, "round")] {
        let folder = Folder::new(rules);
        let mut terminal = Terminal::start(folder.command("eval rules.dl -j1 --memory 256M"), "xterm", 120);
        let count = |screen: &str| screen.split("   ").find(|fact| fact.contains(unit)).map(str::to_owned);
        let first = terminal.until(|screen| screen.contains("round") && screen.contains(":-"));
        terminal.until(|screen| screen.contains(":-") && count(screen) != count(&first));
    }
}

#[test]
fn a_narrow_terminal_is_never_overrun_or_commanded() {
    let folder = Folder::new(&ENDLESS_STAGE.replace("never(y) :-", "never(y) :- \"\x1b[2J\x07\" != to_string(x),"));
    let mut terminal = Terminal::start(folder.command("eval rules.dl"), "xterm", 36);
    let screen = terminal.until(|screen| screen.contains("rules.dl:4: never(y) :- \"?[2J?\" ..."));
    assert!(screen.contains("memory") && screen.lines().all(|line| line.len() < 36), "{screen}");
}

#[test]
fn results_and_errors_are_not_garbled() {
    let rules = ".decl n(x: number) .input n(IO=stdin) .output n .decl q(x: number) .output q q(6 / x) :- n(x).";
    let folder = Folder::new(rules);
    for (rows, status) in [("2\n", 0), ("0\n", 1)] {
        let mut terminal = Terminal::start(folder.command("eval rules.dl -D-"), "xterm", 80);
        terminal.until(|screen| screen.contains("loading n"));
        terminal.child.stdin.take().unwrap().write_all(rows.as_bytes()).unwrap();
        let plain = assert_cmd::Command::from(folder.command("eval rules.dl -D-")).write_stdin(rows).output().unwrap();
        assert_eq!(terminal.finish(status).into_bytes(), [plain.stdout, plain.stderr].concat());
    }
}

#[test]
fn there_is_none_where_it_is_not_wanted() {
    let folder = Folder::new(".decl n(x: number) .input n(IO=stdin) .printsize n");
    let start = |arguments: &str, name: &str| Terminal::start(folder.command(arguments), name, 80);
    let silent =
        [start("eval rules.dl -q", "xterm"), start("eval rules.dl", "dumb"), start("souffle rules.dl", "xterm")];
    let piped =
        folder.command("eval rules.dl").stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn();
    // They have all waited longer than this one, which shows progress.
    let mut shown = start("eval rules.dl", "xterm");
    let first = shown.until(|screen| screen.contains("loading n"));
    shown.until(|screen| screen[..4] != first[..4]);
    for mut terminal in silent {
        drop(terminal.child.stdin.take());
        terminal.finish(0);
        assert_eq!(terminal.received, b"n\t0\r\n");
    }
    assert_eq!(piped.unwrap().wait_with_output().unwrap().stderr, b"");
}

#[test]
fn quiet_hides_warnings_and_never_errors() {
    let folder = Folder::new(".decl n(x: number) .decl q(x: number) .printsize q n(1). q(x) :- n(x), n(lonely).");
    assert!(folder.run("eval rules.dl", 0).1.contains("warning"));
    assert_eq!(folder.run("eval rules.dl --quiet", 0), ("q\t1\n".into(), "".into()));
    folder.fails("eval missing.dl --quiet", 1, &["missing.dl"]);
    folder.fails("eval rules.dl --quiet --verbose", 2, &["--verbose"]);
}

#[test]
fn verbose_logs_plain_lines() {
    let folder = Folder::new(CLOSURE).with("edge.facts", "1\t2\n2\t3\n");
    let (stdout, stderr) = folder.run("eval rules.dl --verbose", 0);
    assert_eq!(stdout, "path\t3\n");
    assert!(stderr.ends_with("] finished: 5 tuples, 3 derived\n") && !stderr.contains(['\x1b', '\r']), "{stderr}");
}
