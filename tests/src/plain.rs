//! A fourth backing, over the standard library's B-trees.
//!
//! It shows that the planner and the compute operators need nothing but the cursor traits. It holds every row in
//! memory, outside the budget.

use std::collections::{BTreeMap, BTreeSet};

use draupnir_cursors::{
    Access, BATCH, Backing, Batch, Consumer, Cursor, Footprint, Merge, Morsel, Probes, Property, Result, Set,
    SetConsumer, Sink, Version, Word,
};
use parking_lot::Mutex;

type Rows = BTreeSet<Vec<Word>>;

/// Sorted and coalesced rows. A superseded row is gone at once, from `Old` too.
pub struct Plain {
    arity: usize,
    merge: Merge,
    old: Rows,
    /// No key is both here and in `old`.
    new: Rows,
    /// The rows for the next commit, by key.
    pending: Mutex<BTreeMap<Vec<Word>, Vec<Word>>>,
}

impl Plain {
    /// An empty backing.
    pub fn new(arity: usize, merge: Merge) -> Self {
        Self { arity, merge, old: Rows::new(), new: Rows::new(), pending: Mutex::default() }
    }

    fn parts(&self, version: Version) -> Vec<&Rows> {
        match version {
            Version::Old => vec![&self.old],
            Version::New => vec![&self.new],
            Version::All => vec![&self.old, &self.new],
        }
    }

    /// Folds another row of the same key into `row`.
    fn absorb(&self, row: &mut [Word], other: &[Word]) {
        let last = self.arity - 1;
        row[last] = self.merge.combine(row[last], other[last]);
    }
}

fn starting_with<'a>(rows: &'a Rows, key: &[Word]) -> impl Iterator<Item = &'a Vec<Word>> {
    rows.range(key.to_vec()..).take_while(move |row| row.starts_with(key))
}

impl Backing for Plain {
    fn serves(&self, _: Property) -> bool {
        true
    }

    fn sink(&self) -> Result<Box<dyn Sink + '_>> {
        Ok(Box::new(self))
    }

    fn commit(&mut self) -> Result<()> {
        self.old.extend(std::mem::take(&mut self.new));
        for (key, mut row) in std::mem::take(self.pending.get_mut()) {
            let known = starting_with(&self.old, &key).next().cloned();
            if let Some(known) = known {
                self.absorb(&mut row, &known);
                if row == known {
                    continue;
                }
                self.old.remove(&known);
            }
            self.new.insert(row);
        }
        Ok(())
    }

    fn close(&mut self) -> Result<()> {
        self.old.append(&mut self.new);
        Ok(())
    }

    fn cursor(&self, version: Version, _: Access) -> Result<Box<dyn Cursor + '_>> {
        Ok(Box::new(PlainCursor { parts: self.parts(version) }))
    }

    fn rows(&self, version: Version) -> u64 {
        self.parts(version).iter().map(|part| part.len() as u64).sum()
    }

    fn footprint(&self, _: Version) -> Footprint {
        Footprint::default()
    }
}

impl Sink for &Plain {
    fn push(&mut self, columns: &[&[Word]], rows: usize) -> Result<()> {
        let mut pending = self.pending.lock();
        for index in 0..rows {
            let row: Vec<Word> = columns.iter().map(|column| column[index]).collect();
            let key = row[..self.merge.key_len(self.arity)].to_vec();
            pending.entry(key).and_modify(|known| self.absorb(known, &row)).or_insert(row);
        }
        Ok(())
    }

    fn finish(self: Box<Self>) -> Result<()> {
        Ok(())
    }
}

struct PlainCursor<'a> {
    parts: Vec<&'a Rows>,
}

fn key_of(probes: &Probes, probe: usize) -> Vec<Word> {
    probes.keys.iter().map(|column| column[probe]).collect()
}

/// Passes on rows, each with its probe, in full batches and then the rest. A row like the one before is left out.
fn deliver<'a>(
    rows: impl Iterator<Item = (usize, &'a [Word])>,
    batch: &mut Batch,
    consume: &mut Consumer,
) -> Result<()> {
    let mut rows: Vec<_> = rows.collect();
    rows.dedup();
    for chunk in rows.chunks(BATCH) {
        for (index, &(probe, row)) in chunk.iter().enumerate() {
            batch.probes[index] = probe as u32;
            batch.columns.iter_mut().zip(row).for_each(|(column, &word)| column[index] = word);
        }
        batch.len = chunk.len();
        consume(batch)?;
        batch.len = 0;
    }
    Ok(())
}

impl Cursor for PlainCursor<'_> {
    fn scan(&mut self, morsel: Morsel, depth: usize, batch: &mut Batch, consume: &mut Consumer) -> Result<()> {
        let shares = self.parts.iter().flat_map(|part| {
            let share = morsel.share(part.len());
            part.iter().take(share.end).skip(share.start)
        });
        deliver(shares.map(|row| (0, &row[..depth])), batch, consume)
    }

    fn seek_to_key(&mut self, probes: &Probes, depth: usize, batch: &mut Batch, consume: &mut Consumer) -> Result<()> {
        let mut found = Vec::new();
        for probe in 0..probes.len {
            let key = key_of(probes, probe);
            let lower = probes.lower.map_or(Word::MIN, |lower| lower[probe]);
            let upper = probes.upper.map_or(Word::MAX, |upper| upper[probe]);
            let rests = self.parts.iter().flat_map(|part| starting_with(part, &key)).map(|row| &row[key.len()..]);
            let in_range = rests.filter(|rest| rest.first().is_none_or(|word| (lower..=upper).contains(word)));
            found.extend(in_range.map(|rest| (probe, &rest[..depth - key.len()])));
        }
        deliver(found.into_iter(), batch, consume)
    }

    fn contains(&mut self, probes: &Probes, found: &mut [bool]) -> Result<()> {
        for (probe, found) in found[..probes.len].iter_mut().enumerate() {
            let key = key_of(probes, probe);
            *found = self.parts.iter().any(|part| starting_with(part, &key).next().is_some());
        }
        Ok(())
    }

    fn sets(&mut self, probes: &Probes, consume: &mut SetConsumer) -> Result<()> {
        for probe in 0..probes.len {
            let key = key_of(probes, probe);
            for part in &self.parts {
                let values: BTreeSet<Word> = starting_with(part, &key).map(|row| row[row.len() - 1]).collect();
                let values = Vec::from_iter(values);
                if !values.is_empty() {
                    consume(probe, Set::of_words(&values))?;
                }
            }
        }
        Ok(())
    }
}
