//! Counts what one thread pushes, and times a pipeline that takes turns with others.
//!
//! Counts reach the record in large steps, so threads hardly meet at its lock. What would cost as much to measure as to
//! do is sampled: the bits of a bitmap, and the time of a tiny batch.

use std::time::{Duration, Instant};

use draupnir_cursors::{Error, Result, Set, Sink, Word};

/// Rows and set entries that take a few hundred microseconds to push, against some tens of nanoseconds for the lock.
const ENTRIES_PER_NOTE: u64 = 1 << 16;

/// So many bitmaps are counted before sampling starts, so the counts of a small run are exact.
const MEASURED_FIRST: u32 = 64;

/// One bitmap or turn in so many is measured. It is prime, to stay out of step with the data.
const SAMPLED: u32 = 61;

/// A turn of this length hides the two readings of the clock.
const LONG_TURN: Duration = Duration::from_micros(10);

/// Measured time waits for the record until there is this much.
const TIME_PER_NOTE: Duration = Duration::from_millis(1);

/// The bits that are set in each word, as far as they were counted.
#[derive(Default)]
struct Density {
    calls: u32,
    until_sample: u32,
    bits_per_word: f64,
    bits: u64,
    words: u64,
}

impl Density {
    /// The bits that are set in some words, counted or estimated.
    #[inline]
    fn bits(&mut self, words: &[Word]) -> u64 {
        if self.until_sample > 0 {
            self.until_sample -= 1;
            return (words.len() as f64 * self.bits_per_word + 0.5) as u64;
        }
        let bits = words.iter().map(|word| u64::from(word.count_ones())).sum();
        // Older samples fade, since the sets of one stretch of keys are alike.
        self.bits = self.bits - self.bits / 8 + bits;
        self.words = self.words - self.words / 8 + words.len() as u64;
        self.bits_per_word = self.bits as f64 / self.words.max(1) as f64;
        self.calls = self.calls.saturating_add(1);
        self.until_sample = if self.calls < MEASURED_FIRST { 0 } else { SAMPLED - 1 };
        bits
    }
}

/// Takes what a [`Meter`] has measured.
pub trait Observer {
    /// Takes some more rows, and the time that their turns took.
    fn observe(&self, rows: u64, time: Duration);

    /// Is told that a turn has ended in an error.
    fn blame(&self) {}
}

/// Counts the rows of one thread, and perhaps times its turns.
pub struct Meter<'a> {
    observer: Box<dyn Observer + 'a>,
    rows: u64,
    entries: u64,
    density: Density,
    /// The column of a row that is a set of lanes, each of which stands for a tuple, if one is.
    pub(crate) lane_column: Option<usize>,
    /// Whether its pipeline takes turns with others, so that its time must be measured.
    is_timed: bool,
    /// The turns that pass before the next is timed.
    untimed: u32,
    /// The turns that the next timed one stands for.
    weight: u32,
    time: Duration,
}

impl<'a> Meter<'a> {
    /// A meter that has counted nothing.
    pub fn new(observer: Box<dyn Observer + 'a>, is_timed: bool) -> Self {
        Self {
            observer,
            rows: 0,
            entries: 0,
            density: Density::default(),
            lane_column: None,
            is_timed,
            untimed: 0,
            weight: 1,
            time: Duration::ZERO,
        }
    }

    /// A sink that counts what it hands on to `sink`.
    pub fn around(self, sink: Box<dyn Sink + 'a>) -> Box<dyn Sink + 'a> {
        Box::new(MeteredSink { meter: self, sink })
    }

    #[inline]
    pub(crate) fn count_rows(&mut self, columns: &[&[Word]], rows: usize) {
        let tuples = self.lane_column.map_or(rows as u64, |at| self.density.bits(&columns[at][..rows]));
        self.add(tuples, rows);
    }

    #[inline]
    pub(crate) fn count_set(&mut self, set: &Set) {
        let tuples = match set {
            Set::Array(array) => array.len() as u64,
            Set::Bitmap(bitmap) => self.density.bits(bitmap.masks),
        };
        self.add(tuples, set.entries());
    }

    #[inline]
    fn add(&mut self, rows: u64, entries: usize) {
        self.rows += rows;
        self.entries += entries as u64;
        if self.entries >= ENTRIES_PER_NOTE {
            self.flush();
        }
    }

    /// The start of a turn, if it is to be timed.
    #[inline]
    pub(crate) fn begin_turn(&mut self) -> Option<Instant> {
        if !self.is_timed {
            return None;
        }
        let is_due = self.untimed == 0;
        self.untimed = self.untimed.saturating_sub(1);
        is_due.then(Instant::now)
    }

    #[inline]
    pub(crate) fn end_turn(&mut self, start: Option<Instant>, outcome: &Result<()>) {
        if let Some(start) = start {
            self.time_turn(start.elapsed());
        }
        if outcome.as_ref().is_err_and(|error| !matches!(error, Error::Stopped)) {
            self.observer.blame();
        }
    }

    #[cold]
    fn time_turn(&mut self, time: Duration) {
        self.time += time * self.weight;
        self.weight = if time >= LONG_TURN { 1 } else { SAMPLED };
        self.untimed = self.weight - 1;
        if self.time >= TIME_PER_NOTE {
            self.flush();
        }
    }

    #[cold]
    fn flush(&mut self) {
        self.entries = 0;
        self.observer.observe(std::mem::take(&mut self.rows), std::mem::take(&mut self.time));
    }
}

impl Drop for Meter<'_> {
    fn drop(&mut self) {
        if self.rows > 0 || !self.time.is_zero() {
            self.flush();
        }
    }
}

struct MeteredSink<'a> {
    meter: Meter<'a>,
    sink: Box<dyn Sink + 'a>,
}

impl Sink for MeteredSink<'_> {
    fn push(&mut self, columns: &[&[Word]], rows: usize) -> Result<()> {
        self.meter.count_rows(columns, rows);
        self.sink.push(columns, rows)
    }

    fn push_set(&mut self, key: &[Word], set: Set<'_>) -> Result<()> {
        self.meter.count_set(&set);
        self.sink.push_set(key, set)
    }

    fn end_range(&mut self) -> Result<()> {
        self.sink.end_range()
    }

    fn finish(self: Box<Self>) -> Result<()> {
        self.sink.finish()
    }
}
