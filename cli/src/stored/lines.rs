//! Prints rows, one on each line.

use std::io::{self, BufWriter, Write};

use draupnir::{Notation, Relation};

use crate::failure::{Failure, unwritten};
use crate::terminal::Stdout;

/// Standard output, behind a buffer of the size of a pipe's.
pub struct RowPrinter(BufWriter<Stdout>);

impl RowPrinter {
    pub fn new() -> Self {
        Self(BufWriter::with_capacity(64 << 10, Stdout::Strict))
    }

    /// Prints some fields and then the columns, with tabs between. A row with none of either is `()`, as in a file of facts.
    pub fn tabbed(&mut self, before: &[&str], relation: &Relation) -> Result<(), Failure> {
        let before = before.join("\t").into_bytes();
        let mut line = Vec::new();
        relation.for_each_text(Notation::Tsv, |texts| {
            line.clone_from(&before);
            for (column, text) in texts.iter().enumerate() {
                line.extend((column > 0 || !before.is_empty()).then_some(b'\t'));
                line.extend_from_slice(text);
            }
            line.extend_from_slice(if before.is_empty() && texts.is_empty() { b"()\n" } else { b"\n" });
            self.0.write_all(&line).map_err(unwritten)
        })
    }

    /// Prints objects with an operation, the relation's name and the row.
    pub fn json(&mut self, operation: &str, relation: &Relation) -> Result<(), Failure> {
        let start = format!(r#"{{"op":"{operation}","relation":{},"row":["#, serde_json::Value::from(relation.name()));
        relation.for_each_text(Notation::Json, |texts| {
            self.0.write_all(&[start.as_bytes(), &texts.join(&b","[..]), b"]}\n"].concat()).map_err(unwritten)
        })
    }

    /// Prints one line, at once.
    pub fn say(&mut self, line: &str) -> Result<(), Failure> {
        writeln!(self.0, "{line}").and_then(|()| self.0.flush()).map_err(unwritten)
    }

    /// A reader that has gone has all that it wants.
    pub fn finish(mut self, written: Result<(), Failure>) -> Result<(), Failure> {
        match written.and_then(|()| self.0.flush().map_err(unwritten)) {
            Err(Failure::Io(_, cause)) if cause.kind() == io::ErrorKind::BrokenPipe => Ok(()),
            outcome => outcome,
        }
    }
}
