//! Memory and disk over time, in all and for the largest data operators.
//!
//! When the series is full, it keeps the fuller of each two samples and takes them half as often.

use std::cmp::Reverse;
use std::sync::Weak;
use std::time::Duration;

use draupnir_cursors::Usage;

use super::graph::DataId;
use super::record::Record;

/// A sample for every few pixels of a chart.
const MOST_SAMPLES: usize = 256;

/// The data operators that a sample keeps, the largest first.
const MOST_OPERATORS: usize = 16;

const FIRST_INTERVAL: Duration = Duration::from_millis(4);

/// However long the interval has become, peaks are looked for this often.
pub(super) const LONGEST_PAUSE: Duration = Duration::from_secs(1);

/// The most that the series takes, with the copy from which a profile is written.
pub(super) const BYTES: usize =
    2 * MOST_SAMPLES * (size_of::<Sample>() + MOST_OPERATORS * size_of::<(DataId, Usage)>());

#[derive(Clone)]
pub(super) struct Sample {
    pub at: f64,
    pub total: Usage,
    pub symbols: Usage,
    pub tuples: u64,
    pub derived: u64,
    pub operators: Box<[(DataId, Usage)]>,
}

fn size(usage: Usage) -> usize {
    usage.memory + usage.disk
}

#[derive(Clone, Default)]
pub(super) struct Samples {
    pub taken: Vec<Sample>,
    halvings: u32,
}

impl Samples {
    fn interval(&self) -> Duration {
        FIRST_INTERVAL.saturating_mul(1 << self.halvings.min(31))
    }

    fn push(&mut self, sample: Sample) {
        let slot = |sample: &Sample, interval: Duration| (sample.at / interval.as_secs_f64()) as u64;
        let fuller = |next: &mut Sample, kept: &mut Sample, interval| {
            let is_shared = slot(next, interval) == slot(kept, interval);
            if is_shared && size(next.total) > size(kept.total) {
                std::mem::swap(next, kept);
            }
            is_shared
        };
        self.taken.push(sample);
        loop {
            let interval = self.interval();
            self.taken.dedup_by(|next, kept| fuller(next, kept, interval));
            if self.taken.len() < MOST_SAMPLES {
                break;
            }
            self.halvings += 1;
        }
    }
}

impl Record {
    /// Takes a sample, and says when the next is due.
    pub(super) fn sample(&mut self) -> Duration {
        if let Some(budget) = self.budget.as_ref().filter(|_| self.profile.is_detailed) {
            let total = Usage { memory: self.memory(), disk: budget.bytes_on_disk() };
            let symbols = self.symbols.as_ref().and_then(Weak::upgrade).map(|it| it.usage()).unwrap_or_default();
            let mut operators = Vec::new();
            self.keys.gauged.retain(|&id| {
                let data = &mut self.profile.operators.data[id];
                let usage = data.measure();
                operators.extend(usage.filter(|&usage| size(usage) > 0).map(|usage| (id, usage)));
                data.gauge.take_if(|_| usage.is_none()).is_none()
            });
            operators.sort_unstable_by_key(|&(_, usage)| Reverse(size(usage)));
            let operators = operators[..operators.len().min(MOST_OPERATORS)].into();
            self.settle();
            let at = self.profile.seconds;
            let tuples = self.profile.tuples + self.in_flight;
            let derived = self.profile.derived;
            self.profile.samples.push(Sample { at, total, symbols, tuples, derived, operators });
        }
        self.profile.samples.interval()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_hour_keeps_its_peak_and_its_length() {
        let mut samples = Samples::default();
        for tick in 0..36_000 {
            let total = Usage { memory: if tick == 1234 { 99 } else { 1 }, disk: 0 };
            let (symbols, tuples, derived, operators) = Default::default();
            samples.push(Sample { at: f64::from(tick) / 10.0, total, symbols, tuples, derived, operators });
        }
        let taken = &samples.taken;
        assert!((MOST_SAMPLES / 2..MOST_SAMPLES).contains(&taken.len()), "{}", taken.len());
        assert!(taken.iter().any(|sample| sample.total.memory == 99));
        assert!(taken[0].at < 30.0 && taken[taken.len() - 1].at > 3570.0);
    }
}
