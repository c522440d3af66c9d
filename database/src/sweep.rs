//! Drops the symbols and records that no row has any more: the given rows move to a new dictionary, and all else is
//! computed again.

use std::sync::Arc;

use draupnir_connectors::{Layouts, RecordBuilder, Resolver, Session};
use draupnir_cursors::Result as Stored;
use draupnir_formats::FieldKind;
use draupnir_ir::RelationId;
use draupnir_ir::report::Error;
use draupnir_runtime::{Table, Views};
use draupnir_storage::{Budget, Frozen, Symbols};

use crate::state::State;

impl State {
    /// The rows that refer to the dictionary.
    pub(crate) fn interned_rows(&self) -> u64 {
        let all = self.views.catalog.model.program.relations.iter().zip(&self.views.entries);
        let interned = all.filter(|(relation, _)| relation.columns.iter().any(|column| column.kind.is_interned()));
        interned.filter_map(|(_, entry)| Some(entry.table.as_ref()?.rows.rows())).sum()
    }

    /// Whether a dictionary of this size has twice the bytes for each row that it had when it was made.
    pub(crate) fn is_littered(&self, bytes: u64, slack: u64) -> bool {
        let Some((bytes_then, rows_then)) = self.swept else { return false };
        let needed = bytes_then as f64 * self.interned_rows() as f64 / rows_then.max(1) as f64;
        bytes as f64 > 2.0 * needed + slack as f64
    }

    pub(crate) fn swept(&self, session: Session, lasting: &Budget) -> Result<Self, Error> {
        if self.views.symbols.is_empty() {
            return Ok(self.clone());
        }
        let mut views = Views::blank(self.views.catalog.clone(), Arc::new(Symbols::new(lasting)), self.views.digests);
        for holder in self.views.catalog.holders() {
            let mut view = self.views.entries[holder].clone();
            for table in view.table.iter_mut().chain(&mut view.ranks) {
                *table = Table::of(
                    session.execution.workspace,
                    self.translated(session, holder, table.rows.clone(), &views)?,
                    None,
                )?;
            }
            views.entries[holder] = view;
        }
        views.complete(session.execution).map(|()| Self { is_pristine: self.is_pristine, ..Self::new(views) })
    }

    fn translated(&self, session: Session, relation: RelationId, rows: Frozen, to: &Views) -> Stored<Frozen> {
        let program = &self.views.catalog.model.program;
        let budget = session.execution.workspace.budget();
        let layout = &Layouts::new(program, session.options).of_rows(&program.relations[relation]);
        let interned: Vec<usize> = (0..layout.fields.len()).filter(|&at| layout.fields[at].has_bytes()).collect();
        if interned.is_empty() {
            return Ok(rows);
        }
        let old = self.views.dictionary(session.execution);
        let new = to.dictionary(session.execution);
        let mut builder = RecordBuilder::new(&new, &layout.shapes, budget)?;
        let mut ids = Vec::new();
        let mut words = Vec::new();
        Frozen::collect(session.execution.workspace, rows.arity(), |sink| {
            rows.scan(session.execution.workspace, |batch| {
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
            })
        })
    }
}
