//! `watch`: changes in, changes out, as JSON Lines.
//!
//! Each `commit` gets one answer: the changes and a `commit`, or else an `abort`. It holds a few thousand lines at most.

use std::io::{self, BufRead, Read};

use draupnir::{Changes, Database, ErrorKind, Inputs, Transaction};
use serde_json::{Map, Value, json};

use super::row::Row;
use super::{Lines, Stored};
use crate::console::{complain, warn};
use crate::failure::Failure;
use crate::signals;

/// Parsed, a line takes many times its length.
const LONGEST_LINE: usize = 1 << 20;

/// The text of the lines that are handed to the transaction together.
const BATCH_BYTES: usize = 128 << 10;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Edit {
    Insert,
    Delete,
}

enum Line {
    Row(Edit, String, Row),
    /// The end of a transaction. One that is not well formed ends it too, and says what is wrong.
    Commit(Option<String>),
}

/// A line's number, and what is wrong there.
type Fault = (u64, String);

/// The lines since the last `commit`.
struct Open<'a> {
    database: &'a Database,
    transaction: Option<Transaction>,
    /// The lines that the transaction has yet to take, with their numbers. They are all of one edit.
    batch: Vec<(u64, String, Row)>,
    edit: Edit,
    bytes: usize,
    first_line: Option<u64>,
    fault: Option<Fault>,
}

/// The exit status is 1 if a transaction has failed. The time limit holds for each line that it waits for, and each answer.
pub fn run(stored: &Stored) -> Result<u8, Failure> {
    let database = stored.open()?;
    database.lock()?;
    let (mut input, mut text, mut lines) = (io::stdin().lock(), Vec::new(), Lines::new());
    let (mut open, mut status) = (Open::new(&database), 0);
    let unread = |cause| Failure::Io("read standard input".into(), cause);
    for number in 1.. {
        text.clear();
        let waiting = stored.resources.deadline();
        if (&mut input).take(LONGEST_LINE as u64 + 1).read_until(b'\n', &mut text).map_err(unread)? == 0 {
            break;
        }
        let line = if text.len() > LONGEST_LINE && !text.ends_with(b"\n") {
            input.skip_until(b'\n').map_err(unread)?;
            Err("it is longer than 1 MiB; `update` takes such a row from a file".to_owned())
        } else {
            let text = text.strip_prefix(b"\xEF\xBB\xBF").unwrap_or(&text).trim_ascii();
            if text.is_empty() {
                continue;
            }
            parse(text)
        };
        drop(waiting);
        let first = *open.first_line.get_or_insert(number);
        match line {
            Ok(Line::Row(edit, relation, row)) => open.add(edit, (number, relation, row), text.len())?,
            Err(cause) => open.flush().map(|()| open.fail((number, cause)))?,
            Ok(Line::Commit(fault)) => {
                open.flush()?;
                fault.into_iter().for_each(|cause| open.fail((number, cause)));
                let outcome = std::mem::replace(&mut open, Open::new(&database)).commit(number)?;
                let _answering = stored.resources.deadline();
                match outcome {
                    Ok(changes) => answer(&changes, &mut lines).map_err(Failure::after_commit)?,
                    Err((line, cause)) => {
                        status = 1;
                        complain(&format_args!("note: the lines from {first} to {number} have changed nothing"));
                        lines.say(&format!(r#"{{"op":"abort","line":{line},"error":{}}}"#, json!(cause)))?;
                    }
                }
                signals::answered();
            }
        }
    }
    open.flush()?;
    let Some(first) = open.first_line else { return Ok(status) };
    complain(&format_args!("error: no `commit` follows the lines from {first} on, so they have changed nothing"));
    Ok(1)
}

fn answer(changes: &Changes, lines: &mut Lines) -> Result<(), Failure> {
    warn(changes.report().warnings());
    changes.deleted().iter().try_for_each(|relation| lines.json("delete", relation))?;
    changes.inserted().iter().try_for_each(|relation| lines.json("insert", relation))?;
    lines.say(r#"{"op":"commit"}"#)
}

fn parse(text: &[u8]) -> Result<Line, String> {
    const OPERATIONS: &str = r#"`op` must be "insert", "delete" or "commit""#;
    let surplus = |fields: &Map<_, _>| fields.keys().next().map(|key| format!("`{key}` has no meaning here"));
    let not_json = |cause: serde_json::Error| format!("it is not JSON: {}", cause.to_string().replace("line 1 ", ""));
    let Value::Object(mut fields) = serde_json::from_slice(text).map_err(not_json)? else {
        return Err(r#"expected an object, such as {"op":"insert","relation":"edge","row":[1,2]}"#.into());
    };
    let operation = fields.remove("op");
    let mut row = |edit| match (fields.remove("relation"), fields.remove("row")) {
        (Some(Value::String(relation)), Some(row @ (Value::Array(_) | Value::Object(_)))) => {
            Ok(Line::Row(edit, relation, Row::new(row, text).map_err(not_json)?))
        }
        (Some(Value::String(_)), _) => {
            Err("`row` must be an array of the columns, or an object that names them".to_owned())
        }
        _ => Err("`relation` must be the name of a relation".to_owned()),
    };
    let line = match operation.as_ref().and_then(Value::as_str) {
        Some("insert") => row(Edit::Insert)?,
        Some("delete") => row(Edit::Delete)?,
        Some("commit") => return Ok(Line::Commit(surplus(&fields))),
        Some(other) if other.trim().eq_ignore_ascii_case("commit") => return Ok(Line::Commit(Some(OPERATIONS.into()))),
        _ => return Err(OPERATIONS.into()),
    };
    surplus(&fields).map_or(Ok(line), Err)
}

/// The message of an error that is the transaction's own fault. After any other error, the next would fail too.
fn cause_of(error: draupnir::Error) -> Result<String, Failure> {
    match error.kind() {
        ErrorKind::Io | ErrorKind::Damaged | ErrorKind::Interrupted | ErrorKind::Unsynced => Err(error.into()),
        _ => {
            let diagnostic = &error.diagnostics()[0];
            let place =
                diagnostic.location().filter(|_| error.kind() == ErrorKind::Evaluation).map(|it| format!(" at {it}"));
            let hint = diagnostic.hint().map(|hint| format!(" ({hint})"));
            Ok(format!("{}{}{}", diagnostic.message(), place.unwrap_or_default(), hint.unwrap_or_default()))
        }
    }
}

impl<'a> Open<'a> {
    fn new(database: &'a Database) -> Self {
        Self {
            database,
            transaction: None,
            batch: Vec::new(),
            edit: Edit::Insert,
            bytes: 0,
            first_line: None,
            fault: None,
        }
    }

    fn add(&mut self, edit: Edit, row: (u64, String, Row), bytes: usize) -> Result<(), Failure> {
        if edit != self.edit || self.bytes > BATCH_BYTES {
            self.flush()?;
        }
        (self.edit, self.bytes) = (edit, self.bytes + bytes);
        self.batch.push(row);
        Ok(())
    }

    fn fail(&mut self, (line, cause): Fault) {
        if self.fault.is_none() {
            complain(&format_args!("error: line {line}: {cause}"));
            (self.fault, self.transaction) = (Some((line, cause)), None);
        }
    }

    fn flush(&mut self) -> Result<(), Failure> {
        let (batch, _) = (std::mem::take(&mut self.batch), std::mem::take(&mut self.bytes));
        if self.fault.is_some() || batch.is_empty() {
            return Ok(());
        }
        let (mut rest, mut take) = (&batch[..], batch.len());
        // Halving finds the first line that is refused.
        while !rest.is_empty() {
            let rows = &rest[..take.min(rest.len())];
            match self.hand_over(rows) {
                Ok(()) => rest = &rest[rows.len()..],
                Err(error) if rows.len() == 1 => return cause_of(error).map(|cause| self.fail((rows[0].0, cause))),
                Err(_) => take = rows.len() / 2,
            }
        }
        Ok(())
    }

    fn hand_over(&mut self, rows: &[(u64, String, Row)]) -> Result<(), draupnir::Error> {
        let mut relations: Vec<&String> = rows.iter().map(|(_, relation, _)| relation).collect();
        relations.sort_unstable();
        relations.dedup();
        let inputs = relations.into_iter().fold(Inputs::new(), |inputs, name| {
            inputs.rows(name, rows.iter().filter(move |(_, relation, _)| relation == name).map(|(.., row)| row))
        });
        let transaction = match &mut self.transaction {
            Some(transaction) => transaction,
            absent => absent.insert(self.database.transaction()?),
        };
        if self.edit == Edit::Insert { transaction.insert(inputs) } else { transaction.delete(inputs) }
    }

    fn commit(mut self, line: u64) -> Result<Result<Changes, Fault>, Failure> {
        if self.fault.is_none() {
            let transaction = self.transaction.take().map_or_else(|| self.database.transaction(), Ok);
            match signals::settle(transaction.and_then(Transaction::commit)) {
                Ok(changes) => return Ok(Ok(changes)),
                Err(error) => self.fail((line, cause_of(error)?)),
            }
        }
        Ok(Err(self.fault.unwrap_or_default()))
    }
}
