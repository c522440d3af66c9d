//! `watch`: changes in, changes out, as JSON Lines.
//!
//! Each `commit` gets one answer: the changes and a `commit`, or else an `abort`. The command holds a few thousand lines at most.

use std::collections::BTreeSet;
use std::io::{self, BufRead, Read};

use draupnir::{Changes, Database, ErrorKind, Inputs, Transaction};
use serde_json::{Map, Value, json};

use super::keys::repeated_key;
use super::row::JsonRow;
use super::{DatabaseFlags, LONGEST_ROW, RowPrinter, signed};
use crate::failure::{Failure, cannot};
use crate::signals;
use crate::terminal::{complain, warn};

/// The text of the lines that are handed to the transaction together: a few thousand usual ones.
const BATCH_BYTES: usize = 128 << 10;

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Edit {
    #[default]
    Insert,
    Delete,
}

enum InputLine {
    Row(Edit, String, JsonRow),
    /// The end of a transaction. A `commit` that is not well formed ends it too, and says what is wrong.
    Commit(Option<String>),
}

/// A line's number, and what is wrong there.
type LineError = (u64, String);

/// A line's number, its relation and its row.
type NumberedRow = (u64, String, JsonRow);

/// The lines since the last `commit`.
#[derive(Default)]
struct PendingTransaction {
    transaction: Option<Transaction>,
    /// The lines that the transaction has yet to take, with their numbers. They are all of one edit.
    batch: Vec<NumberedRow>,
    edit: Edit,
    bytes: usize,
    first_line: Option<u64>,
    fault: Option<LineError>,
}

/// The exit status is 1 if a transaction has failed. The time limit holds for each line that it waits for, and each answer.
pub fn run(stored: &DatabaseFlags) -> Result<(), Failure> {
    let database = &stored.open()?;
    database.lock()?;
    let mut input = io::stdin().lock();
    let mut text = Vec::new();
    let mut lines = RowPrinter::new();
    let mut open = PendingTransaction::default();
    let mut status = Ok(());
    let unread = &cannot("read standard input");
    for number in 1.. {
        text.clear();
        let waiting = stored.resources.deadline();
        if (&mut input).take(LONGEST_ROW as u64 + 1).read_until(b'\n', &mut text).map_err(unread)? == 0 {
            break;
        }
        let line = if text.len() > LONGEST_ROW && !text.ends_with(b"\n") {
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
            Ok(InputLine::Row(edit, relation, row)) => open.add(database, edit, (number, relation, row), text.len())?,
            Err(cause) => open.flush(database).map(|()| open.fail((number, cause)))?,
            Ok(InputLine::Commit(fault)) => {
                open.flush(database)?;
                fault.into_iter().for_each(|cause| open.fail((number, cause)));
                let outcome = std::mem::take(&mut open).commit(database, number)?;
                let _answering = stored.resources.deadline();
                match outcome {
                    Ok(changes) => answer(&changes, &mut lines).map_err(Failure::after_commit)?,
                    Err((line, cause)) => {
                        status = Err(Failure::Status(1));
                        complain(&format_args!("note: the lines from {first} to {number} have changed nothing"));
                        lines.say(&format!(r#"{{"op":"abort","line":{line},"error":{}}}"#, json!(cause)))?;
                    }
                }
                signals::answered();
            }
        }
    }
    open.flush(database)?;
    let Some(first) = open.first_line else { return status };
    complain(&format_args!("error: no `commit` follows the lines from {first} on, so they have changed nothing"));
    Err(Failure::Status(1))
}

fn answer(changes: &Changes, lines: &mut RowPrinter) -> Result<(), Failure> {
    warn(changes.report().warnings());
    signed(changes, "delete", "insert").try_for_each(|(operation, relation)| lines.json(operation, relation))?;
    lines.say(r#"{"op":"commit"}"#)
}

fn parse(text: &[u8]) -> Result<InputLine, String> {
    const OPERATIONS: &str = r#"`op` must be "insert", "delete" or "commit""#;
    let surplus = |fields: &Map<_, _>| fields.keys().next().map(|key| format!("`{key}` has no meaning here"));
    let not_json = |cause: serde_json::Error| format!("it is not JSON: {}", cause.to_string().replace("line 1 ", ""));
    let Value::Object(mut fields) = serde_json::from_slice(text).map_err(not_json)? else {
        return Err(r#"expected an object, such as {"op":"insert","relation":"edge","row":[1,2]}"#.into());
    };
    let repeated = repeated_key(text).map(|key| format!("the key `{key}` occurs twice in one object"));
    let operation = fields.remove("op");
    let mut row = |edit| match (fields.remove("relation"), fields.remove("row")) {
        (Some(Value::String(relation)), Some(row @ (Value::Array(_) | Value::Object(_)))) => {
            Ok(InputLine::Row(edit, relation, JsonRow::new(row, text).map_err(not_json)?))
        }
        (Some(Value::String(_)), _) => {
            Err("`row` must be an array of the columns, or an object that names them".to_owned())
        }
        _ => Err("`relation` must be the name of a relation".to_owned()),
    };
    let line = match operation.as_ref().and_then(Value::as_str) {
        Some("insert") => row(Edit::Insert)?,
        Some("delete") => row(Edit::Delete)?,
        Some("commit") => return Ok(InputLine::Commit(repeated.or_else(|| surplus(&fields)))),
        Some(other) if other.trim().eq_ignore_ascii_case("commit") => {
            return Ok(InputLine::Commit(Some(OPERATIONS.into())));
        }
        _ => return Err(OPERATIONS.into()),
    };
    repeated.or_else(|| surplus(&fields)).map_or(Ok(line), Err)
}

/// The message of an error that is the transaction's own fault. After any other error, the next would fail too.
fn cause_of(error: draupnir::Error) -> Result<String, Failure> {
    match error.kind() {
        ErrorKind::Io | ErrorKind::Damaged | ErrorKind::Interrupted | ErrorKind::Unsynced => Err(error.into()),
        kind => {
            let diagnostic = &error.diagnostics()[0];
            let mut cause = diagnostic.message().to_owned();
            cause.extend(diagnostic.location().filter(|_| kind == ErrorKind::Evaluation).map(|it| format!(" at {it}")));
            cause.extend(diagnostic.hint().map(|hint| format!(" ({hint})")));
            Ok(cause)
        }
    }
}

impl PendingTransaction {
    fn add(&mut self, database: &Database, edit: Edit, row: NumberedRow, bytes: usize) -> Result<(), Failure> {
        if edit != self.edit || self.bytes > BATCH_BYTES {
            self.flush(database)?;
        }
        self.edit = edit;
        self.bytes += bytes;
        self.batch.push(row);
        Ok(())
    }

    fn fail(&mut self, (line, cause): LineError) {
        if self.fault.is_none() {
            complain(&format_args!("error: line {line}: {cause}"));
            self.fault = Some((line, cause));
            self.transaction = None;
        }
    }

    fn flush(&mut self, database: &Database) -> Result<(), Failure> {
        let batch = std::mem::take(&mut self.batch);
        self.bytes = 0;
        if self.fault.is_some() {
            return Ok(());
        }
        let mut rest = &batch[..];
        let mut take = batch.len();
        // Halving finds the first line that is refused.
        while !rest.is_empty() {
            let rows = &rest[..take.min(rest.len())];
            match self.hand_over(database, rows) {
                Ok(()) => rest = &rest[rows.len()..],
                Err(error) if rows.len() == 1 => return cause_of(error).map(|cause| self.fail((rows[0].0, cause))),
                Err(_) => take = rows.len() / 2,
            }
        }
        Ok(())
    }

    fn hand_over(&mut self, database: &Database, rows: &[NumberedRow]) -> Result<(), draupnir::Error> {
        let relations: BTreeSet<&String> = rows.iter().map(|(_, relation, _)| relation).collect();
        let inputs = relations.into_iter().fold(Inputs::new(), |inputs, name| {
            inputs.rows(name, rows.iter().filter(move |(_, relation, _)| relation == name).map(|(.., row)| row))
        });
        let transaction = match &mut self.transaction {
            Some(transaction) => transaction,
            absent => absent.insert(database.transaction()?),
        };
        if self.edit == Edit::Insert { transaction.insert(inputs) } else { transaction.delete(inputs) }
    }

    fn commit(mut self, database: &Database, line: u64) -> Result<Result<Changes, LineError>, Failure> {
        if self.fault.is_none() {
            let transaction = self.transaction.take().map_or_else(|| database.transaction(), Ok);
            match signals::settle(transaction.and_then(Transaction::commit)) {
                Ok(changes) => return Ok(Ok(changes)),
                Err(error) => self.fail((line, cause_of(error)?)),
            }
        }
        Ok(Err(self.fault.unwrap_or_default()))
    }
}
