//! The keys that the winners of a choice hold so far. They are data operators, so they spill.

use std::collections::HashSet;

use draupnir_cursors::{Access, Backing, Columns, Merge, Probes, Result, Sink, Version, Word};
use draupnir_planner::Flow;
use smallvec::SmallVec;

use crate::flows::Flows;

/// A sink that hands on, in order, each row whose keys are all free, and takes those keys.
pub(super) struct FreeKeys<'a> {
    taken: Vec<(&'a [usize], Box<dyn Backing>)>,
    sink: Box<dyn Sink + 'a>,
}

impl<'a> FreeKeys<'a> {
    pub fn new(flows: &Flows, source: &Flow, keys: &'a [Vec<usize>], sink: Box<dyn Sink + 'a>) -> Self {
        let empty = |key: &'a Vec<usize>| {
            let columns = key.iter().map(|&column| source.columns[column].clone()).collect();
            let flow =
                Flow { name: String::new(), columns, order: (0..key.len()).collect(), merge: Some(Merge::Distinct) };
            (&key[..], flows.empty(&flow).operators.swap_remove(0).backing)
        };
        Self { taken: keys.iter().map(empty).collect(), sink }
    }
}

impl Sink for FreeKeys<'_> {
    fn push(&mut self, columns: &[&[Word]], rows: usize) -> Result<()> {
        let mut blocked = vec![false; rows];
        for (key, taken) in &self.taken {
            // The rows are sorted, so the leading key mostly has one value in all of them.
            let key: Columns = key.iter().map(|&at| &columns[at][..rows]).collect();
            let is_constant = key.iter().all(|column| column.iter().all(|&word| word == column[0]));
            let mut found = vec![false; if is_constant { rows.min(1) } else { rows }];
            taken.cursor(Version::All, Access::Paged)?.contains(&Probes::new(&key, found.len()), &mut found)?;
            found.resize(rows, found.first() == Some(&true));
            blocked.iter_mut().zip(&found).for_each(|(blocked, found)| *blocked |= found);
            if !blocked.contains(&false) {
                return Ok(());
            }
        }
        let mut in_batch = vec![HashSet::new(); self.taken.len()];
        let mut winners = vec![Vec::new(); columns.len()];
        for row in (0..rows).filter(|&row| !blocked[row]) {
            let words =
                |(key, _): &(&[usize], _)| key.iter().map(|&at| columns[at][row]).collect::<SmallVec<[Word; 2]>>();
            if self.taken.iter().zip(&in_batch).all(|(key, taken)| !taken.contains(&words(key))) {
                self.taken.iter().zip(&mut in_batch).for_each(|(key, taken)| _ = taken.insert(words(key)));
                winners.iter_mut().zip(columns).for_each(|(winners, column)| winners.push(column[row]));
            }
        }
        let count = winners[0].len();
        for (key, taken) in &mut self.taken {
            let mut sink = taken.sink()?;
            sink.push(&key.iter().map(|&at| &winners[at][..]).collect::<Columns>(), count)?;
            sink.finish()?;
            taken.commit()?;
        }
        self.sink.push(&winners.iter().map(Vec::as_slice).collect::<Columns>(), count)
    }

    fn finish(self: Box<Self>) -> Result<()> {
        self.sink.finish()
    }
}
