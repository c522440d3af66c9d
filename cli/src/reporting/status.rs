//! The few lines of progress that a terminal shows, fitted to its width.

use std::env;
use std::io::{self, IsTerminal};

use draupnir::{Phase, Progress};
use rustix::{process, termios};

use super::amounts::time;
use super::words::{self, fit};
use crate::console;

/// The size of a terminal that does not tell.
const USUAL_SIZE: (usize, usize) = (80, 24);

const GAP: &str = "   ";

/// Whether standard error is a terminal that can move its cursor.
pub fn is_possible() -> bool {
    io::stderr().is_terminal() && env::var_os("TERM").is_none_or(|name| name != "dumb")
}

pub fn show(progress: &Progress, rate: Option<u64>) {
    // The terminal belongs to the shell, or to someone who may be typing rows.
    let is_in_background = termios::tcgetpgrp(io::stderr()).is_ok_and(|group| group != process::getpgrp());
    let is_waiting = progress.phase() == Phase::Loading && progress.transferred() == 0 && io::stdin().is_terminal();
    if is_in_background {
        return console::forget_status();
    }
    if is_waiting {
        return console::erase_status();
    }
    let size = termios::tcgetwinsize(io::stderr()).ok().filter(|size| size.ws_col > 0 && size.ws_row > 0);
    let (columns, rows) = size.map_or(USUAL_SIZE, |size| (size.ws_col.into(), size.ws_row.into()));
    // Some terminals wrap as soon as the last column is filled.
    let mut lines = lines(progress, rate, columns - 1);
    lines.truncate(rows);
    console::show_status(&lines);
}

/// The facts flow into as many lines as they need. The rule has one of its own.
fn lines(progress: &Progress, rate: Option<u64>, columns: usize) -> Vec<String> {
    let head = vec![time(progress.elapsed()), words::activity(progress)];
    let mut lines: Vec<String> = Vec::new();
    for fact in [head, words::work(progress, rate), words::space(progress)].concat() {
        let fact = fit(&fact, columns);
        match lines.last_mut() {
            // No character has fewer bytes than columns.
            Some(line) if line.len() + GAP.len() + fact.len() <= columns => line.extend([GAP, &fact]),
            _ => lines.push(fact),
        }
    }
    lines.extend(words::rule(progress).map(|rule| fit(&rule, columns)));
    lines
}
