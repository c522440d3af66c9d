//! One run of a peer: its folders, its threads and its strings.

use std::fs::File;
use std::io::{BufRead, BufReader, BufWriter, Write};
use std::path::PathBuf;

use crate::row::Row;
use crate::symbols::{Symbol, Symbols};

/// Large enough that system calls do not show in a profile.
const BUFFER_BYTES: usize = 1 << 20;

/// The surroundings of a program. Any failure panics, which the harness reports as a failed run.
pub struct Run {
    facts: PathBuf,
    out: PathBuf,
    threads: usize,
    symbols: Symbols,
}

impl Run {
    /// Reads the command line.
    pub fn start() -> Self {
        let arguments: Vec<String> = std::env::args().collect();
        let [_, facts, out, threads] = &arguments[..] else { panic!("usage: PROGRAM FACTS OUT THREADS") };
        let threads = threads.parse().expect("THREADS is a number");
        Self { facts: facts.into(), out: out.into(), threads, symbols: Symbols::default() }
    }

    /// The threads that the peer may use.
    pub fn threads(&self) -> usize {
        self.threads
    }

    /// The symbol of a constant of the program.
    pub fn symbol(&mut self, text: &str) -> Symbol {
        self.symbols.intern(text)
    }

    /// The tuples of `RELATION.facts`, in whatever collection the peer takes.
    pub fn read<R: Row, C: FromIterator<R>>(&mut self, relation: &str) -> C {
        self.rows(relation).collect()
    }

    /// The tuples of `RELATION.facts`, one at a time.
    pub fn rows<R: Row>(&mut self, relation: &str) -> impl Iterator<Item = R> {
        let path = self.facts.join(format!("{relation}.facts"));
        let file = File::open(&path).unwrap_or_else(|error| panic!("{}: {error}", path.display()));
        let mut reader = BufReader::with_capacity(BUFFER_BYTES, file);
        let mut line = String::new();
        std::iter::from_fn(move || {
            line.clear();
            let length = reader.read_line(&mut line).unwrap_or_else(|error| panic!("{}: {error}", path.display()));
            (length > 0).then(|| {
                R::parse(line.trim_end_matches(['\r', '\n']), &mut self.symbols)
                    .unwrap_or_else(|| panic!("{}: bad row {line:?}", path.display()))
            })
        })
    }

    /// The tuple in one line of tab-separated fields.
    pub fn parse<R: Row>(&mut self, line: &str) -> R {
        R::parse(line, &mut self.symbols).unwrap_or_else(|| panic!("bad row {line:?}"))
    }

    /// Does what `.printsize` does.
    pub fn print_size(&self, relation: &str, size: usize) {
        println!("{relation}\t{size}");
    }

    /// Does what `.output` does.
    pub fn write<R: Row>(&self, relation: &str, rows: impl IntoIterator<Item = R>) {
        let path = self.out.join(format!("{relation}.csv"));
        let written = File::create(&path).and_then(|file| {
            let mut out = BufWriter::with_capacity(BUFFER_BYTES, file);
            rows.into_iter().try_for_each(|row| row.write(&mut out, &self.symbols))?;
            out.flush()
        });
        written.unwrap_or_else(|error| panic!("{}: {error}", path.display()));
    }

    /// Ends the process at once, so that the peer is not charged for freeing its relations.
    pub fn finish(self) -> ! {
        std::process::exit(0)
    }
}
