//! Reads one version of a backing in every way, and holds the answers to the model.

use std::collections::BTreeSet;
use std::error::Error;

use draupnir_cursors::{Access, BATCH, Backing, Batch, Consumer, Cursor, Morsel, Probes, Property, Version, Word};
use draupnir_tests::random::Random;

use crate::model::{View, starting_with};
use crate::writes::columns_of;
use crate::{Row, Scenario};

/// A batch of probes ends once it finds this many rows: a few batches of them.
const MOST_FOUND: usize = 3 * BATCH;

/// What is in a column that a cursor must leave alone, and what a consumer leaves behind in the others.
const JUNK: Word = 0x5a5a_5a5a_5a5a_5a5a;

type Checked<T = ()> = Result<T, Box<dyn Error>>;

macro_rules! ensure {
    ($condition:expr, $($message:tt)*) => {
        let holds: bool = $condition;
        if !holds {
            return Err(format!($($message)*).into());
        }
    };
}

pub struct VersionCheck<'a> {
    pub scenario: &'a Scenario,
    pub random: &'a Random,
    pub backing: &'a dyn Backing,
    pub version: Version,
    pub access: Access,
    pub view: &'a View,
}

impl VersionCheck<'_> {
    /// Everything goes through one cursor, so that what a call leaves behind meets the next.
    pub fn check(&self) -> Checked {
        let arity = self.scenario.arity;
        let cursor = &mut *self.backing.cursor(self.version, self.access)?;
        for len in self.random.shuffled(0..=arity).into_iter().take(6).chain([arity]) {
            self.scan(cursor, len).map_err(|error| format!("scan to depth {len}: {error}"))?;
            if !self.backing.serves(Property::Clustered(len)) {
                continue;
            }
            self.seek(cursor, len).map_err(|error| format!("seek_to_key: {error}"))?;
            self.contains(cursor, len).map_err(|error| format!("contains: {error}"))?;
            if len + 1 == arity {
                self.sets(cursor).map_err(|error| format!("sets: {error}"))?;
                self.intersect(cursor).map_err(|error| format!("intersect: {error}"))?;
            }
        }
        let sample = self.backing.sample(self.version, arity, 20)?;
        let unknown = sample.chunks(arity).find(|row| starting_with(&self.view.any, row).is_empty());
        ensure!(unknown.is_none(), "the sample has {unknown:?}");
        Ok(())
    }

    fn scan(&self, cursor: &mut dyn Cursor, depth: usize) -> Checked {
        let count = self.random.pick(&[1, 1, 2, 3, 7, 64]);
        let mut rows = Vec::new();
        for index in self.random.shuffled(0..count) {
            let found = gather(depth, |batch, consume| cursor.scan(Morsel { index, count }, depth, batch, consume))?;
            rows.extend(found.into_iter().map(|(_, row)| row));
        }
        let whole = depth == self.scenario.arity;
        let stated = self.backing.rows(self.version);
        ensure!(!whole || rows.len() as u64 == stated, "{} rows came, but `rows` says {stated}", rows.len());
        if whole && self.scenario.merge.is_none() {
            rows.sort();
            ensure!(rows == self.view.live, "{} rows are not the {} of the bag", rows.len(), self.view.live.len());
            return Ok(());
        }
        self.compare(&[], rows, depth, self.view.live.iter(), &self.view.any)
    }

    fn seek(&self, cursor: &mut dyn Cursor, len: usize) -> Checked {
        let random = self.random;
        let arity = self.scenario.arity;
        let depth = if random.chance(50) { arity } else { random.within(len..=arity) };
        let keys = self.keys(len);
        let takes_range = depth > len && self.backing.serves(Property::Sorted(len + 1));
        let bounds = || (takes_range && random.chance(50)).then(|| keys.iter().map(|key| self.near(key)).collect());
        let lower: Option<Vec<Word>> = bounds();
        let upper: Option<Vec<Word>> = bounds();

        let found = with_probes(&keys, len, |probes| {
            let probes = Probes { lower: lower.as_deref(), upper: upper.as_deref(), ..*probes };
            gather(depth - len, |batch, consume| cursor.seek_to_key(&probes, depth, batch, consume))
        })?;
        for (probe, rows) in by_probe(found, keys.len())?.into_iter().enumerate() {
            let in_range = |row: &&Row| {
                lower.as_ref().is_none_or(|lower| lower[probe] <= row[len])
                    && upper.as_ref().is_none_or(|upper| row[len] <= upper[probe])
            };
            let key = &keys[probe];
            self.compare(
                key,
                rows,
                depth,
                starting_with(&self.view.live, key).iter().filter(in_range),
                self.allowed(key),
            )?;
        }
        Ok(())
    }

    fn contains(&self, cursor: &mut dyn Cursor, len: usize) -> Checked {
        let keys = self.keys(len);
        let mut found: Vec<bool> = keys.iter().map(|_| self.random.chance(50)).collect();
        with_probes(&keys, len, |probes| cursor.contains(probes, &mut found))?;
        keys.iter().zip(found).try_for_each(|(key, found)| self.compare_flag(key, found))
    }

    fn sets(&self, cursor: &mut dyn Cursor) -> Checked {
        let arity = self.scenario.arity;
        let keys = self.keys(arity - 1);
        let mut found = Vec::new();
        let mut ascending = true;
        with_probes(&keys, arity - 1, |probes| {
            cursor.sets(probes, &mut |probe, set| {
                let start = found.len();
                set.for_each(|value| found.push((probe, vec![value])));
                ascending &= found[start..].is_sorted();
                Ok(())
            })
        })?;
        ensure!(ascending, "a set does not ascend");
        let mut sizes = vec![usize::MAX; keys.len()];
        with_probes(&keys, arity - 1, |probes| cursor.weigh(probes, &mut sizes))?;
        keys.iter().zip(sizes).try_for_each(|(key, size)| self.compare_flag(key, size > 0))?;
        keys.iter().zip(by_probe(found, keys.len())?).try_for_each(|(key, rows)| {
            self.compare(key, rows, arity, starting_with(&self.view.live, key).iter(), self.allowed(key))
        })
    }

    fn intersect(&self, cursor: &mut dyn Cursor) -> Checked {
        for key in self.keys(self.scenario.arity - 1).iter().take(5) {
            let values: BTreeSet<Word> = (0..self.random.pick(&[0, 1, 10, 400])).map(|_| self.near(key)).collect();
            let mut found: Vec<bool> = values.iter().map(|_| self.random.chance(50)).collect();
            cursor.intersect(key, &Vec::from_iter(values.iter().copied()), &mut found)?;
            for (&value, found) in values.iter().zip(found) {
                self.compare_flag(&[&key[..], &[value]].concat(), found)?;
            }
        }
        Ok(())
    }

    /// Keys of `len` columns: some present, some just missed and some repeated, sorted or not.
    fn keys(&self, len: usize) -> Vec<Row> {
        let mut keys: Vec<Row> = Vec::new();
        let mut found: usize = 0;
        let wanted = self.random.pick(&[0, 1, 3, 20, 100, Batch::CAPACITY - 1]).min(8 + 4 * self.view.any.len());
        while keys.len() < wanted && found < MOST_FOUND {
            let mut key = match self.view.any.len() {
                0 => Vec::new(),
                rows => self.view.any[self.random.below(rows)][..len].to_vec(),
            };
            if self.random.chance(40) {
                key.truncate(self.random.within(0..=len));
            }
            while key.len() < len {
                key.push(self.near(&key));
            }
            let copies = if self.random.chance(10) { 2.min(wanted - keys.len()) } else { 1 };
            found += starting_with(&self.view.any, &key).len();
            keys.extend(std::iter::repeat_n(key, copies));
        }
        if self.random.chance(50) {
            keys.sort();
        }
        keys
    }

    /// A word for the column after `key`: one that is there, one beside it, an extreme, or any of the domain.
    fn near(&self, key: &[Word]) -> Word {
        let rows = starting_with(&self.view.any, key);
        match self.random.below(10) {
            0 => self.random.pick(&[0, Word::MAX]),
            1..8 if !rows.is_empty() => {
                rows[self.random.below(rows.len())][key.len()].wrapping_add_signed(self.random.pick(&[0, 0, 0, 1, -1]))
            }
            _ => self.scenario.domains[key.len()].word(self.random),
        }
    }

    /// The rows that a probe may find.
    fn allowed(&self, key: &[Word]) -> &[Row] {
        let is_whole = key.len() >= self.scenario.merge().key_len(self.scenario.arity);
        starting_with(if is_whole { &self.view.keyed } else { &self.view.any }, key)
    }

    fn compare_flag(&self, key: &[Word], found: bool) -> Checked {
        ensure!(found || starting_with(&self.view.live, key).is_empty(), "{key:?} is not found");
        ensure!(!found || !self.allowed(key).is_empty(), "{key:?} is found");
        Ok(())
    }

    /// Holds what came for a key, which is the columns after it up to `depth`, between what must and what may come.
    fn compare<'r>(
        &self,
        key: &[Word],
        mut rows: Vec<Row>,
        depth: usize,
        mut required: impl Iterator<Item = &'r Row>,
        allowed: &[Row],
    ) -> Checked {
        rows.sort();
        let twice = rows.windows(2).find(|pair| depth == self.scenario.arity && pair[0] == pair[1]);
        ensure!(twice.is_none(), "key {key:?} gives {twice:?}");
        let columns = key.len()..depth;
        let missing = required.find(|row| rows.binary_search_by(|other| other[..].cmp(&row[columns.clone()])).is_err());
        ensure!(missing.is_none(), "key {key:?} to depth {depth} lacks {missing:?}");
        let surplus =
            rows.iter().find(|row| allowed.binary_search_by(|other| other[columns.clone()].cmp(row)).is_err());
        ensure!(surplus.is_none(), "key {key:?} to depth {depth} gives the surplus {surplus:?}");
        Ok(())
    }
}

fn with_probes<T>(keys: &[Row], len: usize, action: impl FnOnce(&Probes) -> T) -> T {
    let columns = columns_of(keys, len);
    action(&Probes::new(&Vec::from_iter(columns.iter().map(Vec::as_slice)), keys.len()))
}

/// The rows of `width` columns that a call gives, each with its probe. The consumer spoils each batch, as it may.
fn gather(
    width: usize,
    call: impl FnOnce(&mut Batch, &mut Consumer) -> draupnir_cursors::Result<()>,
) -> Checked<Vec<(usize, Row)>> {
    let mut batch = Batch::new(width + 1);
    let mut found = Vec::new();
    batch.columns[width].fill(JUNK);
    call(&mut batch, &mut |batch| {
        let row = |index: usize| batch.columns[..width].iter().map(|column| column[index]).collect();
        found.extend((0..batch.len).map(|index| (batch.probes[index] as usize, row(index))));
        batch.columns[..width].iter_mut().for_each(|column| column.fill(JUNK));
        batch.probes.fill(u32::MAX);
        batch.len /= 2;
        Ok(())
    })?;
    ensure!(batch.columns[width].iter().all(|&word| word == JUNK), "a column past the wanted ones was written");
    Ok(found)
}

fn by_probe(found: Vec<(usize, Row)>, probes: usize) -> Checked<Vec<Vec<Row>>> {
    ensure!(found.is_sorted_by_key(|&(probe, _)| probe), "probes are answered out of order");
    let mut rows = vec![Vec::new(); probes];
    for (probe, row) in found {
        rows.get_mut(probe).ok_or("a row names no probe")?.push(row);
    }
    Ok(rows)
}
