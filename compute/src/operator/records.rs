//! The steps that make records and take them apart.

use draupnir_cursors::{Batch, Result};
use draupnir_ir::Kind;

use crate::dictionary::{Dictionary, Workbench};

/// What becomes of a field of a record that is taken apart.
pub(super) enum Field {
    Ignored,
    /// It goes to this column.
    Bound(usize),
    /// It must equal this column.
    Tested(usize),
}

/// Fills `column` with the records of some others.
pub(super) fn pack(
    dictionary: &Dictionary,
    tag: u32,
    fields: &[(Kind, usize)],
    column: usize,
    batch: &mut Batch,
    bench: &mut Workbench,
) -> Result<()> {
    let mut records = std::mem::take(&mut batch.columns[column]);
    let fields: Vec<_> = fields.iter().map(|&(kind, field)| (kind, &batch.columns[field][..batch.len])).collect();
    let outcome = dictionary.pack(tag, &fields, &mut records[..batch.len], bench);
    batch.columns[column] = records;
    outcome
}

/// Says in `found` which of the records in `column` match.
pub(super) fn unpack(
    dictionary: &Dictionary,
    tag: u32,
    fields: &[Field],
    column: usize,
    batch: &mut Batch,
    bench: &mut Workbench,
    found: &mut [bool],
) -> Result<()> {
    let records = batch.columns[column][..batch.len].to_vec();
    dictionary.unpack(&records, bench, |row, stored| {
        // A cast can give a record the type of another.
        found[row] = stored.filter(|it| it.tag == tag && it.arity() == fields.len()).is_some_and(|stored| {
            fields.iter().enumerate().all(|(at, field)| match *field {
                Field::Ignored => true,
                Field::Tested(column) => batch.columns[column][row] == stored.field(at),
                Field::Bound(column) => {
                    batch.columns[column][row] = stored.field(at);
                    true
                }
            })
        });
    })
}
