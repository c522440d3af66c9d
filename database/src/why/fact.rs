//! The fact that is asked about, from a query or from a row as a query prints it.

use std::sync::Arc;

use draupnir_connectors::{Layouts, RecordBuilder, Session};
use draupnir_cursors::{Version, Word};
use draupnir_formats::{FieldKind, parse_tsv_row};
use draupnir_ir::RelationId;
use draupnir_ir::report::{Error, ErrorKind};
use draupnir_planner::stored::Attempt;

use super::proof::Proof;
use super::prove::prove;
use super::refute::refute;
use super::search::{Pattern, Search};
use super::steps::StepList;
use crate::query::Question;
use crate::state::State;
use crate::store::Store;

/// A row of a relation, or a pattern that none of its rows matches.
pub struct Fact {
    relation: RelationId,
    row: Pattern,
    /// Whether the relation has the row.
    pub holds: bool,
}

impl Fact {
    /// The one row that a question matches, or what it asks for if it matches none. `text` is the question as it was written.
    pub fn of_question(
        session: Session,
        store: &Store,
        state: &mut Arc<State>,
        question: &Question,
        text: &str,
    ) -> Result<Self, Error> {
        let relations = &state.views.catalog.model.program.relations;
        let Some(relation) = question.atom.filter(|&id| !relations[id].traits.is_inline) else {
            let message = "a proof is of one fact of a relation that has rows, such as `path(1, 9)`";
            return Err(Error::new(ErrorKind::BadProgram, message));
        };
        let table = question.answer(session, store, state)?.table;
        let mut row = vec![None; table.order.len()];
        match table.rows() {
            0 => {
                let search = Search { execution: session.execution, views: &state.views };
                let attempt =
                    question.rule().and_then(|rule| Attempt::of_arguments(&state.views.catalog.model, rule, relation));
                let asked = attempt.map(|it| search.run(&it, &row).map(|outcome| outcome.head(&it))).transpose()?;
                let hint = "to learn why not, give each column a value or `_`".to_owned();
                let unclear =
                    || Error::with_hint(ErrorKind::NotFound, format!("`{}` does not hold", text.trim()), hint);
                asked.flatten().map(|row| Self { relation, row, holds: false }).ok_or_else(unclear)
            }
            1 => {
                let stored = table.backing.sample(Version::All, table.order.len().max(1), 1)?;
                table.order.iter().zip(stored).for_each(|(&column, word)| row[column] = Some(word));
                Ok(Self { relation, row, holds: true })
            }
            count => {
                let message = format!("`{}` matches {count} facts, and a proof is of one", text.trim());
                Err(Error::new(ErrorKind::BadProgram, message))
            }
        }
    }

    /// A row of the relation of some name, from its fields with tabs between.
    pub fn of_row(session: Session, state: &State, name: &str, line: &[u8]) -> Result<Self, Error> {
        let relation = state.views.catalog.declared(name)?;
        state.check_given([relation])?;
        let program = &state.program().checked;
        let layout = Layouts::new(program, session.options).of_rows(&program.relations[relation]);
        let cells = parse_tsv_row(&layout, line).map_err(|problem| {
            let hint = "give the row as `query` prints it, with a tab between each two values".to_owned();
            Error::with_hint(ErrorKind::BadData, format!("this is no row of `{name}`: {problem}"), hint)
        })?;
        let symbols = state.views.dictionary(session.execution);
        let word = |(&kind, (word, bytes)): (&FieldKind, (Word, Vec<u8>))| {
            let mut ids = Vec::new();
            match kind {
                FieldKind::Symbol => symbols.intern(&[&bytes], &mut ids)?,
                FieldKind::Nested(shape) => {
                    let mut records = RecordBuilder::new(&symbols, &layout.shapes, session.execution.budget())?;
                    records.build(shape, [&bytes[..]].into_iter(), &mut ids)?;
                }
                _ => ids.push(word),
            }
            Ok(ids.pop())
        };
        let row: Pattern = layout.fields.iter().zip(cells).map(word).collect::<Result<_, Error>>()?;
        let holds = Search { execution: session.execution, views: &state.views }.find(relation, &row)?.is_some();
        Ok(Self { relation, row, holds })
    }

    /// Why it holds, in steps that are no deeper than `depth`, or else why it does not.
    pub fn why(&self, session: Session, state: &State, depth: usize) -> Result<Proof, Error> {
        let steps = StepList::new(session, &state.views)?;
        if self.holds {
            let row = self.row.iter().flatten().copied().collect();
            return prove(session.execution, state.views.clone(), steps, (self.relation, row), depth);
        }
        refute(Search { execution: session.execution, views: &state.views }, steps, self.relation, &self.row)
    }
}
