//! Writes the outputs of a dataflow, or keeps them for the host. Files are staged, and take their places later.

mod destination;
mod lines;
mod sorted;

use std::collections::HashMap;
use std::io::Write;
use std::sync::Arc;

use draupnir_compute::Dictionary;
use draupnir_ir::report::Error;
use draupnir_ir::{Format, Io, Place, Relation, RelationId};
use draupnir_runtime::{OutputRows, Outputs, Shares, Sign, SortedRows, morsels};
use draupnir_storage::{Spool, Workspace};
use parking_lot::Mutex;

use self::lines::LineWriter;
use self::sorted::write_sorted;
use crate::kept::Kept;
use crate::layouts::Layouts;
use crate::paths::OutputForm;
use crate::session::Session;

pub use self::destination::Staged;
pub(crate) use self::lines::OpenOutput;

/// The nanoseconds that printing a row takes, roughly.
const PRINT_COST: f64 = 30.0;

/// The lines of a morsel should fit the buffer of its writer, which can then format them before its turn.
const ROWS_IN_TURN: usize = 2048;

/// The [`Outputs`] that carry out directives.
pub struct OutputWriter<'a> {
    session: Session<'a>,
    layouts: &'a Layouts,
    stdout: &'a mut (dyn Write + Send),
    sign: Sign,
    /// The rows of the kept relations that had to be written out.
    spools: HashMap<RelationId, Spool>,
    kept: Vec<(Sign, RelationId, Kept)>,
    staged: Vec<Staged>,
}

/// What the outputs of an epoch have come to.
pub struct Written {
    /// The files, which are yet to take their places.
    pub staged: Vec<Staged>,
    /// The rows that have come to the kept relations, in the order of their declarations.
    pub inserted: Vec<Kept>,
    /// The rows that have gone from them, in that order.
    pub deleted: Vec<Kept>,
}

impl<'a> OutputWriter<'a> {
    /// `stdout` stands for standard output.
    pub fn new(session: Session<'a>, layouts: &'a Layouts, stdout: &'a mut (dyn Write + Send)) -> Self {
        Self {
            session,
            layouts,
            stdout,
            sign: Sign::Insert,
            spools: HashMap::new(),
            kept: Vec::new(),
            staged: Vec::new(),
        }
    }

    /// All that it has taken.
    pub fn finish(mut self) -> Written {
        self.kept.sort_by_key(|&(_, id, _)| id);
        let deleted = self.kept.extract_if(.., |(sign, ..)| *sign == Sign::Delete).map(|(.., kept)| kept).collect();
        Written { staged: self.staged, inserted: self.kept.into_iter().map(|(.., kept)| kept).collect(), deleted }
    }

    /// Whether the rows of a relation are wanted in the order of their values.
    fn is_by_value(&self, relation: &Relation) -> bool {
        let options = self.session.options;
        let is_json =
            |io: &Io| matches!(OutputForm::of_output(io, options).format, Format::JsonArrays | Format::JsonObjects);
        options.sorted || relation.outputs.iter().any(is_json)
    }
}

impl Outputs for OutputWriter<'_> {
    fn begin(&mut self, sign: Sign) {
        self.sign = sign;
    }

    fn wants_sorted(&self, relation: &Relation) -> bool {
        self.is_by_value(relation) && relation.columns.iter().all(|column| !column.kind.is_interned())
    }

    fn write(&mut self, id: RelationId, rows: &OutputRows) -> Result<(), Error> {
        let workspace = self.session.execution.workspace;
        let by_words = self.wants_sorted(rows.relation);
        let by_texts = self.is_by_value(rows.relation) && !by_words;
        let is_direct = !by_texts && !rows.has_spilled_texts;
        for io in rows.relation.outputs.iter().filter(|io| io.place != Place::Kept || !is_direct) {
            let output =
                OpenOutput::create(io, rows.relation, self.layouts, (self.session.options, workspace), self.stdout)?;
            if by_texts {
                write_sorted(workspace, rows, &output)?;
            } else {
                write_as_stored(workspace, rows, &output, by_words)?;
            }
            match output.finish()? {
                Staged::Kept(spool) => _ = self.spools.insert(id, spool),
                other => self.staged.push(other),
            }
        }
        Ok(())
    }

    fn keep(
        &mut self,
        id: RelationId,
        relation: &Relation,
        rows: SortedRows,
        symbols: &Dictionary,
    ) -> Result<(), Error> {
        let kept = relation.outputs.iter().find(|io| io.place == Place::Kept).map(|io| Kept {
            name: relation.name.clone(),
            layout: self.layouts.of_host(io, relation),
            symbols: symbols.clone(),
            workspace: self.session.execution.workspace.clone(),
            table: Arc::new(rows),
            written: self.spools.remove(&id),
            indexes: Mutex::default(),
        });
        self.kept.extend(kept.map(|kept| (self.sign, id, kept)));
        Ok(())
    }
}

/// Writes the rows on all workers, which take turns if the order of the morsels must be kept.
fn write_as_stored(workspace: &Workspace, rows: &OutputRows, output: &OpenOutput, ordered: bool) -> Result<(), Error> {
    let count = match morsels(workspace, rows.count(), PRINT_COST).count() {
        2.. if ordered => (rows.count() as usize).div_ceil(workspace.scaled(ROWS_IN_TURN, 7)),
        count => count,
    };
    let morsels = rows.prefetch(workspace, Shares::of(count))?;
    let work = |tasks: &mut dyn Iterator<Item = usize>| {
        let mut writer = output.writer(&rows.environment.symbols, workspace.budget());
        let mut cursor = rows.cursor()?;
        for index in tasks {
            let mut scan = |writer: &mut LineWriter| {
                rows.scan(cursor.as_mut(), &morsels, index, &mut |columns, len| writer.push(columns, len))
            };
            if ordered { writer.in_turn(index, scan) } else { scan(&mut writer) }?;
        }
        writer.finish()
    };
    workspace.share(morsels.shares.count(), |tasks| work(tasks).inspect_err(|_| output.abandon()))
}
