//! The few lines of progress that a terminal shows, fitted to its width.

use std::io::{self, IsTerminal};

use console::Term;
use draupnir::{Phase, Progress};
use rustix::{process, termios};

use super::amounts::time;
use super::text::{self, fit};
use crate::terminal;

const GAP: &str = "   ";

pub fn show(progress: &Progress, rate: Option<u64>) {
    // The terminal belongs to the shell, or to someone who may be typing rows.
    let is_in_background = termios::tcgetpgrp(io::stderr()).is_ok_and(|group| group != process::getpgrp());
    let is_waiting = progress.phase() == Phase::Loading && progress.transferred() == 0 && io::stdin().is_terminal();
    if is_in_background {
        return terminal::forget_status();
    }
    if is_waiting {
        return terminal::erase_status();
    }
    let (rows, columns) = Term::stderr().size();
    // Some terminals wrap as soon as the last column is filled.
    let mut lines = lines(progress, rate, usize::from(columns) - 1);
    lines.truncate(rows.into());
    terminal::show_status(&lines);
}

/// The facts flow into as many lines as they need. The rule has a line of its own.
fn lines(progress: &Progress, rate: Option<u64>, columns: usize) -> Vec<String> {
    let head = vec![time(progress.elapsed()), text::activity(progress)];
    let mut lines: Vec<String> = Vec::new();
    for fact in [head, text::work(progress, rate), text::space(progress)].concat() {
        let fact = fit(&fact, columns);
        match lines.last_mut() {
            // No character has fewer bytes than columns.
            Some(line) if line.len() + GAP.len() + fact.len() <= columns => line.extend([GAP, &fact]),
            _ => lines.push(fact),
        }
    }
    lines.extend(text::rule(progress).into_iter().chain(text::thrashing(progress)).map(|line| fit(&line, columns)));
    lines
}
