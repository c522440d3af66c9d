//! Memory and disk over time, in all and for the largest data operators.
//!
//! When the series is full, it keeps the fuller of each two samples and takes them half as often.

use std::cmp::Reverse;
use std::time::Duration;

use serde::Serialize;

use super::json::JsonId;

/// The series has a sample for every few pixels of a chart.
const MOST_SAMPLES: usize = 256;

/// The data operators that a sample keeps, the largest first: more than a chart has colours.
const MOST_OPERATORS: usize = 16;

/// At this interval the series is first full after a second.
const FIRST_INTERVAL: Duration = Duration::from_millis(4);

/// However long the interval has become, peaks are looked for this often.
pub(super) const LONGEST_PAUSE: Duration = Duration::from_secs(1);

/// The most that the series takes, with the copy from which a profile is written.
pub(super) const BYTES: usize =
    2 * MOST_SAMPLES * (size_of::<UsageSample>() + MOST_OPERATORS * size_of::<(JsonId<'D'>, usize, usize)>());

#[derive(Clone, Default, Serialize)]
pub(super) struct UsageSample {
    pub at: f64,
    pub memory: usize,
    pub disk: usize,
    pub tuples: u64,
    pub derived: u64,
    /// The memory and the disk of the symbols.
    pub symbols: (usize, usize),
    /// Data operators, each with its memory and its disk.
    pub data_operators: Vec<(JsonId<'D'>, usize, usize)>,
}

#[derive(Clone, Default, Serialize)]
#[serde(transparent)]
pub(super) struct UsageSeries {
    taken: Vec<UsageSample>,
    #[serde(skip)]
    halvings: u32,
}

impl UsageSeries {
    pub fn interval(&self) -> Duration {
        FIRST_INTERVAL.saturating_mul(1 << self.halvings.min(31))
    }

    pub fn push(&mut self, mut sample: UsageSample) {
        sample.data_operators.sort_unstable_by_key(|&(_, memory, disk)| Reverse(memory + disk));
        sample.data_operators.truncate(MOST_OPERATORS);
        sample.data_operators.shrink_to_fit();
        self.taken.push(sample);
        loop {
            let interval = self.interval().as_secs_f64();
            self.taken.dedup_by(|next, kept| {
                let is_same_interval = (next.at / interval) as u64 == (kept.at / interval) as u64;
                if is_same_interval && next.memory + next.disk > kept.memory + kept.disk {
                    std::mem::swap(next, kept);
                }
                is_same_interval
            });
            if self.taken.len() < MOST_SAMPLES {
                break;
            }
            self.halvings += 1;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_hour_keeps_its_peak_and_its_length() {
        let mut samples = UsageSeries::default();
        for tick in 0..36_000 {
            let memory = if tick == 1234 { 99 } else { 1 };
            samples.push(UsageSample { at: f64::from(tick) / 10.0, memory, ..UsageSample::default() });
        }
        let taken = &samples.taken;
        assert!((MOST_SAMPLES / 2..MOST_SAMPLES).contains(&taken.len()), "{}", taken.len());
        assert!(taken.iter().any(|sample| sample.memory == 99));
        assert!(taken[0].at < 30.0 && taken[taken.len() - 1].at > 3570.0);
    }
}
