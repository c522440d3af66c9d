//! Puts a flow of one group in the order of its values by sorting words, which is far cheaper than sorting texts.
//!
//! The words of numbers are in that order already. A column of few symbols or records is replaced by their ranks.

use draupnir_cursors::{Access, Batch, Columns, Consumer, Cursor, Morsel, Result, Sink, Version, Word};
use draupnir_planner::{FlowId, Read};
use draupnir_storage::{Buffer, Numbering};

use super::keys::is_constant;
use super::order::{SortedByValue, Texts};
use crate::flows::{Flows, Patch};

/// Ranks pay if each value is in this many rows, since ranking a value costs about as much as sorting a row by text.
const LEAST_REPEATS: usize = 4;

/// With less than a batch of rows, making further data operators costs more than sorting texts does.
const LEAST_ROWS: usize = 1000;

/// The ranks of all columns take this fraction of the budget at most, which the buffers of a sort leave free.
const BUDGET_SHARE: usize = 8;

/// A flow that is ready to be read in the order of its values.
pub(super) struct SortedByRank {
    flow: FlowId,
    /// The place of its data operator that is sorted by words.
    sorted: usize,
    /// Each column of symbols or records, with the rank of each of its words.
    ranks: Vec<(usize, Numbering)>,
}

impl SortedByRank {
    /// Ranks the values of a flow, unless they are too many.
    pub fn of(flows: &mut Flows, flow: FlowId) -> Result<Option<Self>> {
        let declared = &flows.graph.flows[flow];
        let rows = flows.rows(flow) as usize;
        let mut room = flows.workspace.budget().limit() / BUDGET_SHARE;
        let mut ranks = Vec::new();
        for (at, column) in declared.columns.iter().enumerate().filter(|(_, column)| column.kind.is_interned()) {
            if rows < flows.workspace.scaled(LEAST_ROWS, 1) {
                return Ok(None);
            }
            let projected = flows.ensure(&Read::sorted(flow, vec![at]))?;
            let values = &flows.states[flow].operators[projected];
            let count = values.backing.rows(Version::All) as usize;
            if LEAST_REPEATS * count > rows || Numbering::bytes_for(count) > room {
                return Ok(None);
            }
            room -= Numbering::bytes_for(count);
            let numbering = Numbering::new(flows.workspace.budget(), count)?;
            let mut fits = true;
            let mut batches = flows.environment.batches.take(&[1])?;
            // One thread adds them, so they are numbered in the order in which they come.
            let in_order = SortedByValue::of(flows, values, std::slice::from_ref(column), 0, Texts::Abridged)?;
            for index in 0..in_order.morsels() {
                (&in_order).scan(Morsel { index, count: in_order.morsels() }, 1, &mut batches[0], &mut |batch| {
                    fits &= numbering.add(&batch.columns[0][..batch.len]);
                    Ok(())
                })?;
            }
            flows.environment.batches.give_back(batches);
            if !fits {
                return Ok(None);
            }
            ranks.push((at, numbering));
        }
        let sorted = if ranks.is_empty() { flows.ensure(&Read::sorted(flow, declared.order.clone()))? } else { 0 };
        Ok(Some(Self { flow, sorted, ranks }))
    }

    /// Gives `consume` all rows in order, with ranks in the place of symbols and records.
    pub fn scan(&self, flows: &Flows, batch: &mut Batch, consume: &mut Consumer) -> Result<()> {
        let rows = &flows.states[self.flow].operators[self.sorted];
        let rank = |batch: &mut Batch| {
            for (at, ranks) in &self.ranks {
                encode(ranks, &mut batch.columns[*at][..batch.len]);
            }
            Ok(())
        };
        let ranked = (!self.ranks.is_empty())
            .then(|| flows.sorted_copy(rows, rows.index.order.clone(), &|| Some(Box::new(rank) as Patch)));
        let ranked = ranked.transpose()?;
        let mut cursor = ranked.as_ref().unwrap_or(rows).backing.cursor(Version::All, Access::Paged)?;
        cursor.scan(Morsel::WHOLE, rows.index.order.len(), batch, &mut |batch| {
            flows.workspace.budget().check_interrupt()?;
            consume(batch)
        })
    }

    /// A sink that takes such rows, and hands them on with their symbols and records.
    pub fn restoring<'a>(&self, flows: &Flows, sink: Box<dyn Sink + 'a>) -> Result<Box<dyn Sink + 'a>> {
        let originals = self.ranks.iter().map(|(at, ranks)| Ok((*at, ranks.originals(flows.workspace.budget())?)));
        Ok(Box::new(Restoring { originals: originals.collect::<Result<_>>()?, sink }))
    }
}

struct Restoring<'a> {
    /// Each column of ranks, with the word of each rank.
    originals: Vec<(usize, Buffer)>,
    sink: Box<dyn Sink + 'a>,
}

impl Sink for Restoring<'_> {
    fn push(&mut self, columns: &[&[Word]], rows: usize) -> Result<()> {
        let mut columns: Vec<Vec<Word>> = columns.iter().map(|column| column[..rows].to_vec()).collect();
        for (at, originals) in &self.originals {
            columns[*at].iter_mut().for_each(|rank| *rank = originals.words()[*rank as usize]);
        }
        self.sink.push(&columns.iter().map(Vec::as_slice).collect::<Columns>(), rows)
    }

    fn finish(self: Box<Self>) -> Result<()> {
        self.sink.finish()
    }
}

/// Replaces words with their ranks. A leading column mostly has one word in a batch, which is looked up once.
fn encode(ranks: &Numbering, words: &mut [Word]) {
    if words.len() > 1 && words[0] == words[words.len() - 1] && is_constant(words) {
        ranks.encode(&mut words[..1]);
        words.fill(words[0]);
    } else {
        ranks.encode(words);
    }
}
