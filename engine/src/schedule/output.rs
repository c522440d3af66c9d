//! Counts and writes a relation when its stratum ends. Files take their places only when the whole run has.

use std::io::Write;

use draupnir_cursors::{self as cursors, Access, Backing, Batch, Cursor, Morsel, Version};
use draupnir_ir::{Format, Io, Place, RelationId};
use draupnir_planner::{Promise, Read};
use draupnir_storage::{Page, Pin, TextSort};

use super::Scheduler;
use super::flows::Patch;
use super::stages::{BLOCK_BYTES, morsels};
use crate::Error;
use crate::io::{Form, Output, Passes, Push, Staged, Writer};

/// The nanoseconds that printing a row takes, roughly.
const PRINT_COST: f64 = 30.0;

/// The lines of a morsel should fit the buffer of its writer, which can then format them before its turn.
const ROWS_IN_TURN: usize = 2048;

/// The rows of a relation, as they are stored.
struct Rows<'a> {
    backing: &'a dyn Backing,
    /// For each declared column, where it is stored, and the word of each number if it was renumbered.
    places: Vec<usize>,
    originals: Vec<Option<Pin>>,
}

impl Rows<'_> {
    /// Gives the stored columns of a batch their original words.
    fn restore(&self, batch: &mut Batch) {
        for (&place, originals) in self.places.iter().zip(&self.originals) {
            let Some(originals) = originals.as_ref().map(Pin::words) else { continue };
            batch.columns[place][..batch.len].iter_mut().for_each(|word| *word = originals[*word as usize]);
        }
    }
}

impl Scheduler<'_> {
    pub(super) fn output(
        &mut self,
        id: RelationId,
        stdout: &mut (dyn Write + Send),
        sizes: &mut Vec<(String, u64)>,
        staged: &mut Vec<Staged>,
    ) -> Result<(), Error> {
        let relation = &self.program.relations[id];
        let originals = |column: usize| self.originals.get(&(id, column)).filter(|_| !relation.outputs.is_empty());
        let originals = (0..relation.columns.len()).map(|column| originals(column).map(Page::pin).transpose());
        let originals: Vec<Option<Pin>> = originals.collect::<cursors::Result<_>>()?;
        let has_symbols = relation.columns.iter().any(|column| column.kind.is_interned());
        let is_json =
            |io: &Io| matches!(Form::of_output(io, self.options).format, Format::JsonArrays | Format::JsonObjects);
        let by_value = self.options.sorted || relation.outputs.iter().any(is_json);
        let by_words = by_value && !has_symbols && !relation.outputs.is_empty();
        let (declared, is_renumbered) = ((0..relation.columns.len()).collect(), originals.iter().any(Option::is_some));
        let is_kept = relation.outputs.iter().any(|io| io.place == Place::Kept);
        let read = match by_words && !is_renumbered {
            true => Read::sorted(id, declared),
            false if is_kept => Read::sorted(id, self.graph.flows[id].order.clone()),
            false => Read::whole(id, self.graph.flows[id].order.clone()),
        };
        let at = self.flows.ensure(&read)?;
        let (stored, order) = (&self.flows.states[id].operators[at], &read.index.order);
        let rows = stored.backing.rows(Version::All);
        if relation.print_size {
            sizes.push((relation.name.clone(), rows));
        }
        let mut places: Vec<usize> = (0..order.len()).collect();
        places.sort_by_key(|&at| order[at]);
        let scattered = self.symbols_on_disk().is_some_and(|bytes| rows as f64 * BLOCK_BYTES >= bytes as f64);
        let is_sorted = stored.promise == Promise::Sorted;
        let in_order = order.first().filter(|&&first| is_sorted && originals[first].is_none());
        let (mut rows, restored) = (Rows { backing: stored.backing.as_ref(), places, originals }, &mut None);
        if by_words && is_renumbered {
            let restore = |batch: &mut Batch| {
                rows.restore(batch);
                Ok(())
            };
            let patch = || Some(Box::new(restore) as Patch);
            let backing = restored.insert(self.flows.sorted_copy(stored, &patch)?).backing.as_ref();
            rows = Rows { backing, places: (0..order.len()).collect(), originals: Vec::new() };
        }
        let mut written = None;
        for io in &relation.outputs {
            let mut late: Vec<usize> = (0..order.len()).collect();
            late.retain(|column| relation.columns[*column].kind.is_interned() && scattered && Some(column) != in_order);
            let (symbols, sorted) = (&self.environment.symbols, by_value && has_symbols);
            let needs_passes = sorted || !late.is_empty();
            if io.place == Place::Kept && !needs_passes {
                continue;
            }
            let output = Output::create(io, relation, &self.layouts, (self.options, self.workspace), stdout)?;
            if needs_passes {
                let passes = Passes { output: &output, symbols, workspace: self.workspace, late, sorted };
                self.write_in_passes(&rows, &passes)?;
            } else {
                self.write_rows(&rows, &output, by_words)?;
            }
            match output.finish()? {
                Staged::Kept(chunks) => written = Some(chunks),
                other => staged.push(other),
            }
        }
        if is_kept {
            self.keep(id, read, restored.take(), written);
        }
        Ok(())
    }

    fn write_rows(&self, source: &Rows, output: &Output, ordered: bool) -> Result<(), Error> {
        let rows = source.backing.rows(Version::All);
        let count = match morsels(self.workspace, rows, PRINT_COST).len() {
            2.. if ordered => (rows as usize).div_ceil(self.workspace.scaled(ROWS_IN_TURN, 7)),
            count => count,
        };
        let work = |tasks: &mut dyn Iterator<Item = usize>| {
            let mut writer = output.writer(&self.environment.symbols, self.workspace.budget());
            let mut cursor = source.backing.cursor(Version::All, Access::Paged)?;
            for index in tasks {
                let mut scan = |writer: &mut Writer| {
                    let push = &mut |columns: &[&[_]], rows| writer.push(columns, rows);
                    self.scan_rows(cursor.as_mut(), Morsel { index, count }, source, push)
                };
                if ordered { writer.in_turn(index, scan) } else { scan(&mut writer) }?;
            }
            writer.finish()
        };
        self.workspace.share(count, |tasks| work(tasks).inspect_err(|_| output.abandon()))
    }

    fn write_in_passes(&self, source: &Rows, passes: &Passes) -> Result<(), Error> {
        let shares = morsels(self.workspace, source.backing.rows(Version::All), PRINT_COST);
        let sort = TextSort::new(self.workspace);
        self.workspace.share(shares.len(), |tasks| {
            let mut cursor = source.backing.cursor(Version::All, Access::Paged)?;
            passes.first(&sort, |push| {
                tasks.map(|task| shares.get(task)).try_for_each(|it| self.scan_rows(cursor.as_mut(), it, source, push))
            })
        })?;
        passes.finish(sort)
    }

    /// Gives `push` the rows of a morsel, with their original words.
    fn scan_rows(&self, cursor: &mut dyn Cursor, morsel: Morsel, rows: &Rows, push: &mut Push) -> Result<(), Error> {
        let places = &rows.places;
        let (mut batches, mut failure) = (self.environment.batches.take(&[places.len()])?, None);
        let scanned = cursor.scan(morsel, places.len(), &mut batches[0], &mut |batch| {
            rows.restore(batch);
            self.recorder().note(|record| record.transferred(batch.len as u64));
            failure = push(&batch.pick(places), batch.len).err();
            if failure.is_some() { Err(cursors::Error::Stopped) } else { Ok(()) }
        });
        self.environment.batches.give_back(batches);
        scanned.map_err(|error| failure.unwrap_or_else(|| error.into()))
    }
}
