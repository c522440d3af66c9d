//! Steps that make several rows of one without reading anything.

use draupnir_cursors::{BATCH, Batch, Consumer, Result, Word, word};
use draupnir_ir::{FunctorId, Kind, WordSize};

use crate::expr::RangeValues;
use crate::foreign::Returned;
use crate::functions::{Context, Machine, Outbox};
use crate::scalar::exact;

/// Gives each row one new row for each value of its range. `terms` are the start, the end and perhaps the step.
pub(super) fn range(
    kind: Kind,
    size: WordSize,
    terms: &[&[Word]],
    next: &mut Batch,
    consume: &mut Consumer,
) -> Result<()> {
    let values = |row: usize| {
        let step = terms.get(2).map(|step| step[row]);
        RangeValues::new(kind, terms[0][row], terms[1][row], step, size).map(|value| [value])
    };
    generate(terms[0].len(), values, next, consume)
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
    context: Context,
    id: FunctorId,
    columns: &[&[Word]],
    rows: usize,
    next: &mut Batch,
    consume: &mut Consumer,
) -> Result<bool> {
    let mut machine = Machine::new(context, id)?;
    let mut outbox = Outbox::new(context.symbols);
    let mut arguments = vec![0; columns.len()];
    let mut has_failed = false;
    next.len = 0;
    for row in 0..rows {
        arguments.iter_mut().zip(columns).for_each(|(argument, column)| *argument = column[row]);
        let mut emit = |value: Returned| {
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
        has_failed |= machine.call(&mut arguments, &[], &mut emit)?.is_err();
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
