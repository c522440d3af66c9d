//! The keys that the winners of a choice hold so far. They are data operators, so they spill.

use std::collections::HashSet;

use draupnir_cursors::{Access, Batch, Merge, Probes, Result, Version, Word};
use draupnir_planner::Flow;
use smallvec::SmallVec;

use crate::schedule::flows::{FlowState, Flows};

pub(super) struct TakenKeys<'a>(Vec<(&'a [usize], FlowState)>);

impl<'a> TakenKeys<'a> {
    pub fn new(flows: &Flows, source: &Flow, keys: &'a [Vec<usize>]) -> Self {
        let empty = |key: &'a Vec<usize>| {
            let columns = key.iter().map(|&column| source.columns[column].clone()).collect();
            let (name, order) = (String::new(), (0..key.len()).collect());
            (&key[..], flows.empty(&Flow { name, columns, order, merge: Some(Merge::Distinct) }))
        };
        Self(keys.iter().map(empty).collect())
    }

    /// Keeps in order the rows whose keys are all free, and takes those keys.
    pub fn admit(&mut self, batch: &mut Batch) -> Result<()> {
        if self.0.is_empty() {
            return Ok(());
        }
        let (mut blocked, mut found) = (vec![false; batch.len], vec![false; batch.len]);
        for (key, taken) in &self.0 {
            let mut cursor = taken.receiver().backing.cursor(Version::All, Access::Paged)?;
            cursor.contains(&Probes::new(&batch.pick(key), batch.len), &mut found)?;
            blocked.iter_mut().zip(&found).for_each(|(blocked, found)| *blocked |= found);
        }
        let (mut in_batch, mut kept) = (vec![HashSet::new(); self.0.len()], 0);
        for row in (0..batch.len).filter(|&row| !blocked[row]) {
            let words = |(key, _): &(&[usize], _)| {
                key.iter().map(|&at| batch.columns[at][row]).collect::<SmallVec<[Word; 2]>>()
            };
            if self.0.iter().zip(&in_batch).all(|(key, taken)| !taken.contains(&words(key))) {
                self.0.iter().zip(&mut in_batch).for_each(|(key, taken)| _ = taken.insert(words(key)));
                batch.columns.iter_mut().for_each(|column| column[kept] = column[row]);
                kept += 1;
            }
        }
        batch.len = kept;
        for (key, taken) in &mut self.0 {
            let backing = &mut taken.operators[0].backing;
            let mut sink = backing.sink()?;
            sink.push(&batch.pick(key), batch.len)?;
            sink.finish()?;
            backing.commit()?;
        }
        Ok(())
    }
}
