//! Standard output and standard error, either of which may be closed at any time.

use std::env;
use std::fmt::Display;
use std::io::{self, IsTerminal, Write};

/// Prints a diagnostic or an error, whose alternate form has colours.
pub fn complain(message: &impl Display) {
    let colour = io::stderr().is_terminal()
        && env::var_os("NO_COLOR").is_none_or(|value| value.is_empty())
        && env::var_os("TERM").is_none_or(|name| name != "dumb");
    let text = if colour { format!("{message:#}\n") } else { format!("{message}\n") };
    // There is nowhere left to report a failure to report.
    let _ = io::stderr().write_all(text.as_bytes());
}

/// Standard output that discards what nobody reads any more, so that the run goes on to write its files.
pub struct LenientStdout;

impl Write for LenientStdout {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        unless_closed(io::stdout().write(bytes), bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        unless_closed(io::stdout().flush(), ())
    }
}

fn unless_closed<T>(result: io::Result<T>, instead: T) -> io::Result<T> {
    result.or_else(|error| if error.kind() == io::ErrorKind::BrokenPipe { Ok(instead) } else { Err(error) })
}
