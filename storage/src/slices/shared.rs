//! Slices for rules that never look at the key, so that 64 keys can share each row.
//!
//! The first column of a row in flight is a set of lanes, one bit each. A value that many keys reach is then joined
//! once for all of them, provided that they reach it together. So values that were joined before, for other lanes, go
//! first: the lanes that lag catch up with those that lead, and travel on with them.

use draupnir_cursors::{BATCH, Batch, Error, Result, Sink, Word, word};

use super::Lanes;
use super::lanes::{LEAST_LAGGING, hand_over, lane_of};
use crate::block::Row;
use crate::words::Words;
use crate::{Budget, Workspace};

/// A slot, and the lists and the matrix for the half of a value that it holds at most.
const BYTES_PER_SLOT: usize = 64;

/// A value, the lanes that have reached it, and those among them for which it is yet to be joined. No lanes: no value.
type Slot = [Word; 3];

/// Slices for rules that pass the key through unread. It holds a hash table of the values that its keys have reached.
pub struct SharedLanes {
    budget: Budget,
    arity: usize,
    keys: Vec<Row>,
    slots: Words,
    most_slots: usize,
    /// The slots in use. Those from `led` on have never been joined.
    used: Words,
    led: usize,
    lagging: Words,
}

impl SharedLanes {
    /// Lanes for distinct rows of `arity` columns, two at least.
    pub fn new(workspace: &Workspace, arity: usize) -> Self {
        let budget = workspace.budget().clone();
        // The cache of the sink stays unused, since all that it gets is whole sets.
        let most_slots =
            workspace.scaled((workspace.accumulator_bytes() + workspace.cache_bytes()) / BYTES_PER_SLOT, 128);
        Self {
            arity,
            keys: Vec::new(),
            slots: Words::new(&budget),
            most_slots,
            used: Words::new(&budget),
            led: 0,
            lagging: Words::new(&budget),
            budget,
        }
    }

    /// Says that some lanes have reached a value.
    #[inline]
    fn reach(&mut self, lanes: u64, value: Word) -> Result<()> {
        if 6 * self.used.len() >= self.slots.len() {
            self.grow()?;
        }
        let slots = self.slots.as_chunks_mut().0;
        let at = find(slots, value);
        let [_, seen, waiting] = slots[at];
        let new = lanes & !seen;
        slots[at] = [value, seen | new, waiting | new];
        match (new, seen, waiting) {
            (_, 0, _) => self.used.push(at as Word),
            (1.., _, 0) => self.lagging.push(at as Word),
            _ => Ok(()),
        }
    }

    #[cold]
    fn grow(&mut self) -> Result<()> {
        let len = (2 * self.slots.len() / 3).max(64);
        if len > self.most_slots {
            return Err(Error::Stopped);
        }
        let old = std::mem::replace(&mut self.slots, Words::new(&self.budget));
        self.slots.append(3 * len)?.fill(0);
        let old: &[Slot] = old.as_chunks().0;
        let new = self.slots.as_chunks_mut().0;
        for at in self.used.iter_mut().chain(self.lagging.iter_mut()) {
            let slot = old[*at as usize];
            *at = find(new, slot[0]) as Word;
            new[*at as usize] = slot;
        }
        Ok(())
    }
}

/// The slot of a value, or the empty one where it belongs. Neighbouring values get neighbouring slots.
#[inline]
fn find(slots: &[Slot], value: Word) -> usize {
    let mask = slots.len() - 1;
    let bits = slots.len().trailing_zeros();
    let mut at = value.wrapping_add(word::scramble(value >> bits) >> 32) as usize & mask;
    while (slots[at][0] != value) & (slots[at][1] != 0) {
        at = (at + ((word::scramble(value) >> 32) as usize | 1)) & mask;
    }
    at
}

impl Lanes for SharedLanes {
    fn admit(&mut self, seeds: &[&[Word]]) -> Result<usize> {
        let keys = &seeds[..self.arity - 1];
        let values = seeds[self.arity - 1];
        for (row, &value) in values.iter().enumerate() {
            let Some(lane) = lane_of(&mut self.keys, keys, row) else { return Ok(row) };
            self.reach(lane, value)?;
        }
        Ok(values.len())
    }

    fn pop(&mut self, batch: &mut Batch) -> Result<()> {
        let kept = self.lagging.len().saturating_sub(BATCH);
        let lagging = &self.lagging[kept..];
        let room = if lagging.len() < LEAST_LAGGING { BATCH - lagging.len() } else { 0 };
        let leading = &self.used[self.led..self.used.len().min(self.led + room)];
        let slots = self.slots.as_chunks_mut::<3>().0;
        let (lanes, values) = batch.columns.split_at_mut(self.arity - 1);
        for ((&at, lanes), value) in lagging.iter().chain(leading).zip(&mut lanes[0]).zip(&mut values[0]) {
            let slot = &mut slots[at as usize];
            *value = slot[0];
            *lanes = std::mem::take(&mut slot[2]);
        }
        batch.len = lagging.len() + leading.len();
        self.led += leading.len();
        self.lagging.truncate(kept);
        Ok(())
    }

    fn retire(&mut self, sink: &mut dyn Sink) -> Result<()> {
        if !self.used.is_empty() {
            let slots = self.slots.as_chunks_mut::<3>().0;
            let mut reached = Words::new(&self.budget);
            let pairs = reached.append(2 * self.used.len())?.as_chunks_mut().0;
            let mut take = |slot: &mut Slot, row: usize| {
                pairs[row] = [slot[0], slot[1]];
                *slot = [0; 3];
            };
            if 16 * self.used.len() < slots.len() {
                self.used.iter().enumerate().for_each(|(row, &at)| take(&mut slots[at as usize], row));
                pairs.sort_unstable_by_key(|pair| pair[0]);
            } else {
                // In the order of the slots, dense values form a few ascending runs, which this sort merely merges.
                slots.iter_mut().filter(|slot| slot[1] != 0).enumerate().for_each(|(row, slot)| take(slot, row));
                let _spare = self.budget.reserve(size_of_val(pairs))?;
                pairs.sort_by_key(|pair| pair[0]);
            }
            hand_over(sink, &self.budget, &self.keys, pairs)?;
        }
        self.keys.clear();
        self.used.clear();
        self.lagging.clear();
        self.led = 0;
        Ok(())
    }

    fn push(&mut self, columns: &[&[Word]], rows: usize) -> Result<()> {
        let mut rows = columns[0][..rows].iter().zip(columns[self.arity - 1]);
        rows.try_for_each(|(&lanes, &value)| self.reach(lanes, value))
    }
}
