//! Random rows, and the many ways to push them.

use std::collections::{BTreeMap, BTreeSet};

use draupnir_cursors::{Backing, Bitmap, Packed, Result, Set, Sink, Word};
use draupnir_tests::random::Random;

use crate::model::Model;
use crate::{Row, Scenario};

/// The longest bitmap that is pushed with no positions.
const MOST_CELLS: u64 = 2_000;

/// The words of one column: `count` of them, `step` apart from `start`, wrapping.
#[derive(Debug)]
pub struct Domain {
    start: Word,
    step: Word,
    count: Word,
}

impl Domain {
    pub fn draw(random: &Random) -> Self {
        let count: Word = random.pick(&[1, 2, 4, 4, 30, 30, 300, 300, 5_000, 1 << 40]);
        // It starts at 0, ends at the greatest word, wraps around both, or lies across the zero of a `number`.
        let start = random.pick(&[0, 0, count.wrapping_neg(), (count / 2).wrapping_neg(), (1 << 63) - count / 2]);
        Self { start, step: random.pick(&[1, 1, 1, 1, 3, 64, 100_003, 1 << 33, random.word()]), count }
    }

    /// A word of the domain. Its first is a hub.
    pub fn word(&self, random: &Random) -> Word {
        let index = if random.chance(10) { 0 } else { random.word() % self.count };
        self.start.wrapping_add(index.wrapping_mul(self.step))
    }
}

/// One call of a sink.
pub enum Write {
    Rows(Vec<Row>),
    Set { key: Row, values: Vec<Word>, form: SetForm },
    EndRange,
}

/// How a set is lent. One that is too widely spread for its form goes as plain words.
#[derive(Clone, Copy)]
pub enum SetForm {
    Words,
    Packed,
    Bitmap,
    SparseBitmap,
}

impl Write {
    pub fn rows(&self) -> Vec<Row> {
        match self {
            Self::Rows(rows) => rows.clone(),
            Self::Set { key, values, .. } => values.iter().map(|&value| [&key[..], &[value]].concat()).collect(),
            Self::EndRange => Vec::new(),
        }
    }
}

/// The calls of each of a few threads, for about `size` rows. Some of the rows, or of their keys, are known ones.
pub fn draw(scenario: &Scenario, random: &Random, size: usize, model: &Model) -> Vec<Vec<Write>> {
    let known: Vec<&Row> = model.rows().collect();
    let repeats = random.pick(&[0, 20, 95]);
    let extremes = random.pick(&[0, 0, 2]);
    let row = |_| {
        let word =
            |domain: &Domain| if random.chance(extremes) { random.pick(&[0, Word::MAX]) } else { domain.word(random) };
        let mut row: Row = scenario.domains.iter().map(word).collect();
        if !known.is_empty() && random.chance(repeats) {
            let shared = scenario.arity - random.below(2);
            row[..shared].copy_from_slice(&random.pick(&known)[..shared]);
        }
        row
    };
    let mut rows: Vec<Row> = (0..size).map(row).collect();

    // Stretches go to the threads in turn. They are ranges of keys if the rows are sorted first, and overlap if not.
    let sort_by = |rows: &mut [Row]| {
        let columns = random.pick(&[0, 1, scenario.arity, scenario.arity]);
        rows.sort_by(|left, right| left[..columns].cmp(&right[..columns]));
    };
    sort_by(&mut rows);
    let mut threads: Vec<Vec<Write>> = (0..random.within(1..=scenario.workers)).map(|_| Vec::new()).collect();
    let sets = random.pick(&[0, 50, 100]);
    let hints = random.pick(&[0, 50, 100]);
    for stretch in rows.chunks_mut(1 + size / random.within(1..=8)) {
        sort_by(stretch);
        let thread = random.below(threads.len());
        for call in stretch.chunks(random.pick(&[1 + size / 50, 7 + size / 8, 1024, 3000])) {
            threads[thread].extend(if random.chance(sets) {
                as_sets(call, random)
            } else {
                vec![Write::Rows(call.to_vec())]
            });
        }
        threads[thread].extend(random.chance(hints).then_some(Write::EndRange));
        threads[thread].extend(random.chance(5).then_some(Write::Rows(Vec::new())));
    }
    threads
}

/// A set for each key, in the order in which the keys first come.
fn as_sets(rows: &[Row], random: &Random) -> Vec<Write> {
    let last = rows[0].len() - 1;
    let mut sets: BTreeMap<&[Word], BTreeSet<Word>> = BTreeMap::new();
    for row in rows {
        sets.entry(&row[..last]).or_default().insert(row[last]);
    }
    let write = |row: &Row| {
        let values = sets.remove(&row[..last])?.into_iter().filter(|_| !random.chance(1)).collect();
        let form = random.pick(&[SetForm::Words, SetForm::Packed, SetForm::Bitmap, SetForm::SparseBitmap]);
        Some(Write::Set { key: row[..last].to_vec(), values, form })
    };
    rows.iter().filter_map(write).collect()
}

/// Makes each list of calls on a thread and a sink of its own.
pub fn apply(backing: &dyn Backing, arity: usize, threads: &[Vec<Write>]) -> Result<()> {
    let run = |writes: &[Write]| {
        let mut sink = backing.sink()?;
        for write in writes {
            match write {
                Write::Rows(rows) => {
                    let columns = columns_of(rows, arity);
                    sink.push(&Vec::from_iter(columns.iter().map(Vec::as_slice)), rows.len())?;
                }
                Write::Set { key, values, form } => push_set(&mut *sink, key, values, *form)?,
                Write::EndRange => sink.end_range()?,
            }
        }
        sink.finish()
    };
    std::thread::scope(|scope| {
        let running: Vec<_> = threads.iter().map(|writes| scope.spawn(move || run(writes))).collect();
        running
            .into_iter()
            .try_for_each(|thread| thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
    })
}

pub fn columns_of(rows: &[Row], width: usize) -> Vec<Vec<Word>> {
    (0..width).map(|column| rows.iter().map(|row| row[column]).collect()).collect()
}

fn push_set(sink: &mut dyn Sink, key: &[Word], values: &[Word], form: SetForm) -> Result<()> {
    let least = values.first().copied().unwrap_or(0);
    let greatest = values.last().copied().unwrap_or(0);
    // Bitmaps start with an empty mask where there is room for one.
    let origin = (least / 64).saturating_sub(1);
    let mut cells = BTreeMap::from([(0, 0)]);
    for value in values {
        *cells.entry(value / 64 - origin).or_default() |= 1 << (value % 64);
    }
    let span = greatest / 64 - origin;
    match form {
        SetForm::Packed => {
            let width = Packed::width_for(greatest - least);
            let mut bytes = vec![0xff; values.len() * width + Packed::PADDING];
            Packed::write(values, least, width, &mut bytes);
            sink.push_set(key, Set::Array(Packed::new(&bytes, values.len(), least, width)))
        }
        SetForm::Bitmap if span < MOST_CELLS => {
            let masks: Vec<u64> = (0..=span).map(|cell| cells.get(&cell).copied().unwrap_or(0)).collect();
            sink.push_set(key, Set::Bitmap(Bitmap { origin, masks: &masks, positions: None }))
        }
        SetForm::SparseBitmap if u32::try_from(span).is_ok() => {
            let (positions, masks): (Vec<u32>, Vec<u64>) =
                cells.iter().map(|(&cell, &mask)| (cell as u32, mask)).unzip();
            sink.push_set(key, Set::Bitmap(Bitmap { origin, masks: &masks, positions: Some(&positions) }))
        }
        _ => sink.push_set(key, Set::of_words(values)),
    }
}
