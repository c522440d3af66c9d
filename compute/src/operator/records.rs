//! The steps that make records and take them apart.

use draupnir_cursors::{Batch, Result};
use draupnir_ir::Kind;

use crate::dictionary::{Dictionary, Workbench};

/// Fills `column` with the records of some others.
pub(super) struct Pack {
    pub tag: u32,
    pub fields: Vec<(Kind, usize)>,
    pub column: usize,
}

/// Takes apart the records in `column`.
pub(super) struct Unpack {
    pub tag: u32,
    pub fields: Vec<FieldUse>,
    pub column: usize,
}

/// What becomes of a field of a record that is taken apart.
pub(super) enum FieldUse {
    Ignored,
    /// The field goes to this column.
    Bound(usize),
    /// The field must equal this column.
    Tested(usize),
}

impl Pack {
    pub fn run(&self, dictionary: &Dictionary, batch: &mut Batch, bench: &mut Workbench) -> Result<()> {
        let mut records = std::mem::take(&mut batch.columns[self.column]);
        let fields: Vec<_> = self.fields.iter().map(|&(kind, at)| (kind, &batch.columns[at][..batch.len])).collect();
        let outcome = dictionary.pack(self.tag, &fields, &mut records[..batch.len], bench);
        batch.columns[self.column] = records;
        outcome
    }
}

impl Unpack {
    /// Says in `found` which records match.
    pub fn run(
        &self,
        symbols: &Dictionary,
        batch: &mut Batch,
        bench: &mut Workbench,
        found: &mut [bool],
    ) -> Result<()> {
        let Self { tag, ref fields, column } = *self;
        let records = batch.columns[column][..batch.len].to_vec();
        symbols.unpack(&records, bench, |row, stored| {
            // A cast can give a record the type of another.
            found[row] = stored.filter(|it| it.tag == tag && it.arity() == fields.len()).is_some_and(|stored| {
                fields.iter().enumerate().all(|(at, field)| match *field {
                    FieldUse::Ignored => true,
                    FieldUse::Tested(column) => batch.columns[column][row] == stored.field(at),
                    FieldUse::Bound(column) => {
                        batch.columns[column][row] = stored.field(at);
                        true
                    }
                })
            });
        })
    }
}
