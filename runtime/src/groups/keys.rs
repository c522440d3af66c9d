//! The keys that the winners of a choice hold so far. They are data operators, so they spill.

use std::collections::HashSet;

use draupnir_cursors::{Access, Backing, Columns, Merge, Probes, Result, Sink, Version, Word};
use draupnir_planner::Flow;
use smallvec::SmallVec;

use crate::flows::{BLOCK_BYTES, DataOperator, Flows};

/// A sink that hands on, in order, each row whose keys are all free, and takes those keys.
pub(super) struct FreeKeys<'a> {
    taken: Vec<(&'a [usize], DataOperator)>,
    sink: Box<dyn Sink + 'a>,
}

impl<'a> FreeKeys<'a> {
    pub fn new(flows: &Flows, source: &Flow, keys: &'a [Vec<usize>], sink: Box<dyn Sink + 'a>) -> Self {
        let empty = |key: &'a Vec<usize>| {
            let columns = key.iter().map(|&column| source.columns[column].clone()).collect();
            let flow =
                Flow { name: String::new(), columns, order: (0..key.len()).collect(), merge: Some(Merge::Distinct) };
            (&key[..], flows.empty(&flow).operators.swap_remove(0))
        };
        Self { taken: keys.iter().map(empty).collect(), sink }
    }
}

impl Sink for FreeKeys<'_> {
    fn push(&mut self, columns: &[&[Word]], rows: usize) -> Result<()> {
        let mut free = None;
        for (key, taken) in &self.taken {
            let key: Columns = key.iter().map(|&at| &columns[at][..rows]).collect();
            let left = free_rows(taken.backing.as_ref(), &key, rows, free.take())?;
            if free.insert(left).is_empty() {
                return Ok(());
            }
        }
        let mut in_batch = vec![HashSet::new(); self.taken.len()];
        let mut winners = vec![Vec::new(); columns.len()];
        let mut latest = None;
        for row in free.unwrap_or_default() {
            let shares_key = |other: usize| {
                self.taken.iter().any(|(key, _)| key.iter().all(|&at| columns[at][row] == columns[at][other]))
            };
            if latest.is_some_and(shares_key) {
                continue;
            }
            let words =
                |(key, _): &(&[usize], _)| key.iter().map(|&at| columns[at][row]).collect::<SmallVec<[Word; 2]>>();
            if self.taken.iter().zip(&in_batch).all(|(key, taken)| !taken.contains(&words(key))) {
                self.taken.iter().zip(&mut in_batch).for_each(|(key, taken)| _ = taken.insert(words(key)));
                winners.iter_mut().zip(columns).for_each(|(winners, column)| winners.push(column[row]));
                latest = Some(row);
            }
        }
        let count = winners[0].len();
        for (key, taken) in &mut self.taken {
            let mut sink = taken.backing.sink()?;
            sink.push(&key.iter().map(|&at| &winners[at][..]).collect::<Columns>(), count)?;
            sink.finish()?;
            taken.backing_mut().commit()?;
        }
        self.sink.push(&winners.iter().map(Vec::as_slice).collect::<Columns>(), count)
    }

    fn finish(self: Box<Self>) -> Result<()> {
        self.sink.finish()
    }
}

/// Of the rows `among` a batch of `len`, or else of all, those whose key is not taken.
fn free_rows(taken: &dyn Backing, key: &[&[Word]], len: usize, among: Option<Vec<usize>>) -> Result<Vec<usize>> {
    let is_small = taken.footprint(Version::All).bytes as f64 <= BLOCK_BYTES;
    let mut cursor = taken.cursor(Version::All, if is_small { Access::Resident } else { Access::Paged })?;
    let all = || (0..len).collect();
    // The rows are sorted, so the leading key mostly has one value in all of them, and otherwise long runs of each.
    if key.iter().all(|column| is_constant(column)) {
        let mut found = [false];
        cursor.contains(&Probes::new(key, len.min(1)), &mut found[..len.min(1)])?;
        return Ok(if found[0] { Vec::new() } else { among.unwrap_or_else(all) });
    }
    let rows = among.unwrap_or_else(all);
    let runs: Vec<&[usize]> = rows.chunk_by(|&one, &other| key.iter().all(|it| it[one] == it[other])).collect();
    let sought: Vec<Vec<Word>> = key.iter().map(|column| runs.iter().map(|run| column[run[0]]).collect()).collect();
    let mut found = vec![false; runs.len()];
    cursor.contains(&Probes::new(&sought.iter().map(Vec::as_slice).collect::<Columns>(), runs.len()), &mut found)?;
    Ok(runs.into_iter().zip(found).filter(|(_, found)| !found).flat_map(|(run, _)| run).copied().collect())
}

/// Whether all words are the same. It has no branch, so that it is made of vector instructions.
pub(super) fn is_constant(words: &[Word]) -> bool {
    words.first().is_none_or(|first| words.iter().fold(0, |bits, word| bits | word ^ first) == 0)
}
