//! Steps that make several rows of one without reading anything.

use draupnir_cursors::{BATCH, Batch, Consumer, Result, Word, word};
use draupnir_ir::{FunctorId, Kind, WordSize};

use crate::expr::RangeValues;
use crate::functions::{Leaving, Machine};
use crate::scalar::exact;

/// Gives each row one new row for each value of its range.
pub(super) fn range(
    (kind, word_size): (Kind, WordSize),
    from: &[Word],
    to: &[Word],
    step: Option<&[Word]>,
    next: &mut Batch,
    consume: &mut Consumer,
) -> Result<()> {
    let values = |row: usize| {
        RangeValues::new(kind, from[row], to[row], step.map(|step| step[row]), word_size).map(|value| [value])
    };
    generate(from.len(), values, next, consume)
}

/// Gives each float its buckets and addends.
pub(super) fn split(floats: &[Word], counted: bool, next: &mut Batch, consume: &mut Consumer) -> Result<()> {
    let parts = |row: usize| {
        let addends = exact::split(floats[row]).into_iter().chain(counted.then_some((exact::COUNT, 1)));
        addends.map(|(bucket, addend)| [bucket, word::from_number(addend)])
    };
    generate(floats.len(), parts, next, consume)
}

/// Gives each row one new row for each value that a function emits, and says whether a call failed.
pub(super) fn emitted(
    mut machine: Machine,
    id: FunctorId,
    (columns, rows): (&[&[Word]], usize),
    next: &mut Batch,
    consume: &mut Consumer,
) -> Result<bool> {
    let (mut arguments, mut has_failed, mut outbox) = (vec![0; columns.len()], false, machine.outbox());
    next.len = 0;
    for row in 0..rows {
        arguments.iter_mut().zip(columns).for_each(|(argument, column)| *argument = column[row]);
        let mut emit = |value: Leaving| {
            outbox.put(value, &mut next.columns[0], next.len)?;
            next.probes[next.len] = row as u32;
            next.len += 1;
            if next.len == BATCH {
                outbox.deliver(&mut next.columns[0])?;
                consume(next)?;
                next.len = 0;
            }
            Ok(())
        };
        has_failed |= machine.call(id, &mut arguments, &[], &mut emit)?.is_err();
    }
    outbox.deliver(&mut next.columns[0])?;
    consume(next).map(|()| has_failed)
}

fn generate<const N: usize, I: Iterator<Item = [Word; N]>>(
    rows: usize,
    values: impl Fn(usize) -> I,
    next: &mut Batch,
    consume: &mut Consumer,
) -> Result<()> {
    next.len = 0;
    for row in 0..rows {
        for words in values(row) {
            next.columns.iter_mut().zip(words).for_each(|(column, word)| column[next.len] = word);
            next.probes[next.len] = row as u32;
            next.len += 1;
            if next.len == BATCH {
                consume(next)?;
                next.len = 0;
            }
        }
    }
    consume(next)
}
