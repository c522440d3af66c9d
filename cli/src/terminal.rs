//! Standard output and standard error, either of which may be closed at any time.
//!
//! A terminal may show a *status*: a few lines that are drawn over and over. The cursor rests at their start, so one
//! code erases them however they have wrapped since, and all else that is printed erases them first.

use std::env;
use std::fmt::Display;
use std::io::{self, IsTerminal, Write};
use std::sync::LazyLock;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use rustix::fs::{FileType, fstat};

/// The code that erases to the end of the screen.
const ERASE_BELOW: &str = "\x1b[J";

/// The code that erases to the end of the line.
const ERASE_LINE: &str = "\x1b[K";

/// The status stays away for this long after a result, so that it does not flicker between rows.
const AFTER_RESULTS: Duration = Duration::from_millis(500);

/// Whether warnings are hidden.
static QUIET: AtomicBool = AtomicBool::new(false);

static SCREEN: Mutex<Screen> = Mutex::new(Screen { has_status: false, is_taken: false, last_result: None });

struct Screen {
    has_status: bool,
    /// Whether results may be on their way to the screen, or a line of them is unfinished.
    is_taken: bool,
    last_result: Option<Instant>,
}

impl Screen {
    fn erase(&mut self) {
        if std::mem::take(&mut self.has_status) {
            to_stderr(&format!("\r{ERASE_BELOW}"));
        }
    }
}

fn to_stderr(text: &str) {
    // There is nowhere left to report a failure to report.
    let _ = io::stderr().write_all(text.as_bytes());
}

pub fn set_quiet(quiet: bool) {
    QUIET.store(quiet, Ordering::Relaxed);
}

/// Whether standard error is a terminal that has colours and can move its cursor.
pub fn obeys_codes() -> bool {
    io::stderr().is_terminal() && env::var_os("TERM").is_none_or(|name| name != "dumb")
}

/// Prints a diagnostic or an error, whose alternate form has colours.
pub fn complain(message: &impl Display) {
    let colour = obeys_codes() && env::var_os("NO_COLOR").is_none_or(|value| value.is_empty());
    let mut screen = SCREEN.lock();
    screen.erase();
    to_stderr(&if colour { format!("{message:#}\n") } else { format!("{message}\n") });
}

/// Prints a line of a log.
pub fn log(line: &str) {
    to_stderr(&format!("{line}\n"));
}

/// Draws the status, unless results have the terminal. Each line must be narrower than the terminal.
pub fn show_status(lines: &[String]) {
    let mut screen = SCREEN.lock();
    if screen.is_taken || screen.last_result.is_some_and(|time| time.elapsed() < AFTER_RESULTS) {
        return;
    }
    let up = if lines.len() > 1 { format!("\x1b[{}A", lines.len() - 1) } else { String::new() };
    to_stderr(&format!("\r{}{ERASE_BELOW}{up}\r", lines.join(&format!("{ERASE_LINE}\r\n"))));
    screen.has_status = true;
}

pub fn erase_status() {
    SCREEN.lock().erase();
}

/// Gives up a status that others have since written over.
pub fn forget_status() {
    SCREEN.lock().has_status = false;
}

/// A text in which no byte steers a terminal. Tabs and line feeds stay.
pub fn inert(text: &[u8]) -> String {
    let mut shown = String::with_capacity(text.len());
    for piece in text.utf8_chunks() {
        for character in piece.valid().chars() {
            match character.is_control() && !matches!(character, '\t' | '\n') {
                true => shown.extend(character.escape_default()),
                false => shown.push(character),
            }
        }
        shown.extend(piece.invalid().escape_ascii().map(char::from));
    }
    shown
}

/// Standard output, which keeps clear of the status. A terminal is shown the control characters of a value, and does not
/// obey them.
#[derive(PartialEq)]
pub enum Stdout {
    /// A pipe that nobody reads any more is an error.
    Strict,
    /// What nobody reads any more is discarded, so that the run goes on to write its files.
    Lenient,
}

impl Write for Stdout {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        write_stdout(bytes).or_else(|error| self.excuse(error).map(|()| bytes.len()))
    }

    fn flush(&mut self) -> io::Result<()> {
        io::stdout().flush().or_else(|error| self.excuse(error))
    }
}

impl Stdout {
    fn excuse(&self, error: io::Error) -> io::Result<()> {
        if *self == Self::Lenient && error.kind() == io::ErrorKind::BrokenPipe { Ok(()) } else { Err(error) }
    }
}

fn write_stdout(bytes: &[u8]) -> io::Result<usize> {
    static IS_TERMINAL: LazyLock<bool> = LazyLock::new(|| io::stdout().is_terminal());
    static IS_PIPE: LazyLock<bool> = LazyLock::new(|| {
        let kind = fstat(io::stdout()).map(|found| FileType::from_raw_mode(found.st_mode));
        matches!(kind, Ok(FileType::Fifo | FileType::Socket))
    });
    if *IS_TERMINAL || *IS_PIPE {
        // Whoever reads a pipe may print to the terminal at any later time, so the status never comes back.
        let mut screen = SCREEN.lock();
        screen.erase();
        screen.is_taken = true;
    }
    if !*IS_TERMINAL {
        return io::stdout().write(bytes);
    }
    io::stdout().write_all(inert(bytes).as_bytes())?;
    if bytes.ends_with(b"\n") {
        io::stdout().flush()?;
        *SCREEN.lock() = Screen { has_status: false, is_taken: false, last_result: Some(Instant::now()) };
    }
    Ok(bytes.len())
}

/// Shows warnings, unless `--quiet` is given.
pub fn warn<'a>(warnings: impl IntoIterator<Item = &'a draupnir::Diagnostic>) {
    for warning in warnings.into_iter().filter(|_| !QUIET.load(Ordering::Relaxed)) {
        complain(warning);
        complain(&"");
    }
}
