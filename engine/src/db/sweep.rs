//! Drops the symbols and records that no row has any more: the given rows move to a new dictionary, and all else is
//! computed again.

use draupnir_cursors::{Backing, Merge, Result as Stored};
use draupnir_formats::FieldKind;
use draupnir_ir::RelationId;
use draupnir_storage::{Budget, Frozen, Tree};

use super::State;
use super::work::Work;
use crate::Error;
use crate::io::{Builder, Layouts, Resolver};
use crate::table::Table;

impl State {
    /// The rows that refer to the dictionary.
    pub(super) fn interned_rows(&self) -> u64 {
        let all = self.design.model.program.relations.iter().zip(&self.entries);
        let interned = all.filter(|(relation, _)| relation.columns.iter().any(|column| column.kind.is_interned()));
        interned.filter_map(|(_, entry)| Some(entry.table.as_ref()?.rows.rows())).sum()
    }

    /// Whether a dictionary of this size has twice the bytes for each row that it had when it was made.
    pub(super) fn is_littered(&self, bytes: u64, slack: u64) -> bool {
        let Some((bytes_then, rows_then)) = self.swept else { return false };
        let needed = bytes_then as f64 * self.interned_rows() as f64 / rows_then.max(1) as f64;
        bytes as f64 > 2.0 * needed + slack as f64
    }

    pub(super) fn swept(&self, work: &Work, lasting: &Budget) -> Result<Self, Error> {
        if self.symbols.is_empty() {
            return Ok(self.clone());
        }
        let mut state = Self { is_pristine: self.is_pristine, ..Self::blank(self.design.clone(), lasting) };
        let model = &self.design.model;
        for holder in model.given.values().copied().chain(model.partial.values().map(|partial| partial.keys)) {
            let mut entry = self.entries[holder].clone();
            for table in entry.table.iter_mut().chain(&mut entry.ranks) {
                *table = Table::of(work.workspace(), self.translated(work, holder, table.rows.clone(), &state)?, None)?;
            }
            state.entries[holder] = entry;
        }
        state.complete(work).map(|()| state)
    }

    fn translated(&self, work: &Work, relation: RelationId, rows: Frozen, to: &State) -> Stored<Frozen> {
        let (program, budget) = (&self.design.model.program, work.workspace().budget());
        let layout = &Layouts::new(program, work.site.options).of_rows(&program.relations[relation]);
        let interned: Vec<usize> = (0..layout.fields.len()).filter(|&at| layout.fields[at].has_bytes()).collect();
        if interned.is_empty() {
            return Ok(rows);
        }
        let (old, new, tree) =
            (work.dictionary(self), work.dictionary(to), Tree::new(work.workspace(), rows.arity(), Merge::Distinct));
        let (mut sink, mut builder) = (tree.sink_of_new_rows()?, Builder::new(&new, &layout.shapes, budget)?);
        let (mut ids, mut words) = (Vec::new(), Vec::new());
        rows.scan(work.workspace(), |batch| {
            for &column in &interned {
                words.clear();
                let mut resolver = Resolver::new(&old, layout, budget, vec![column]);
                resolver.for_each(&batch.leading(rows.arity()), batch.len, |_, texts| {
                    let text = texts.iter().next().unwrap_or_default();
                    match layout.fields[column] {
                        FieldKind::Nested(shape) => builder.build(shape, [text].into_iter(), &mut ids),
                        _ => new.intern(&[text], &mut ids),
                    }
                    .map(|()| words.push(ids[0]))
                })?;
                batch.columns[column][..batch.len].copy_from_slice(&words);
            }
            sink.push(&batch.leading(rows.arity()), batch.len)
        })?;
        sink.finish()?;
        tree.freeze()
    }
}
