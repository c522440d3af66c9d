//! Answers the planner from the data: exact counts of rows, and spreads estimated from small samples.

use std::collections::HashMap;

use draupnir_cursors::{Error, Version, Word, word};
use draupnir_planner::{Catalog, FlowId, Index, Promise, Spread};
use parking_lot::Mutex;

use super::choice;
use super::flows::Flows;

/// Enough to see a key that has a thousandth of the rows, and to count up to a million keys.
const SAMPLE_WORDS: usize = 4096;
const LEAST_SAMPLE_ROWS: usize = 1024;

/// The spreads of a flow's delta and of all its rows, as far as they were asked for.
#[derive(Default)]
pub(super) struct Samples(Mutex<[Spreads; 2]>);

#[derive(Default)]
struct Spreads {
    /// The rows that there were when the first was estimated.
    rows: u64,
    by_columns: HashMap<Vec<usize>, Spread>,
}

impl Samples {
    /// Forgets what a commit has outdated.
    pub fn note_commit(&mut self, rows: u64) {
        let [delta, all] = self.0.get_mut();
        delta.by_columns.clear();
        if rows > all.rows + all.rows / 2 {
            all.by_columns.clear();
        }
    }
}

/// The catalog of one planning. It holds the samples that it draws until it is dropped.
pub(super) struct Statistics<'a> {
    flows: &'a Flows<'a>,
    drawn: Mutex<HashMap<(FlowId, Version), Vec<Word>>>,
    /// A sample that could not be read. The planner got a guess instead.
    pub failure: Mutex<Option<Error>>,
}

impl<'a> Statistics<'a> {
    pub fn new(flows: &'a Flows<'a>) -> Self {
        Self { flows, drawn: Mutex::default(), failure: Mutex::default() }
    }

    fn estimate(&self, flow: FlowId, version: Version, columns: &[usize]) -> Spread {
        let state = &self.flows.states[flow];
        let (order, rows) = (&state.receiver().index.order, state.rows(version) as f64);
        let mut drawn = self.drawn.lock();
        let sample = drawn.entry((flow, version)).or_insert_with(|| {
            let size = (SAMPLE_WORDS / order.len()).max(LEAST_SAMPLE_ROWS);
            let sample = state.receiver().backing.sample(version, order.len(), size);
            sample.map_err(|error| *self.failure.lock() = Some(error)).unwrap_or_default()
        });
        let places: Vec<usize> = (0..order.len()).filter(|&at| columns.contains(&order[at])).collect();
        let hash = |row: &[Word]| places.iter().fold(0, |hash, &at| word::scramble(hash ^ row[at]));
        spread_of(sample.chunks(order.len()).map(hash).collect(), rows)
    }

    /// A factor from 1 to a million that depends on the seed of a test, or 1.
    fn distortion(&self, flow: FlowId, version: Version, columns: &[usize]) -> f64 {
        let Some(seed) = self.flows.tuning.seed else { return 1.0 };
        let hash = [flow, version as usize]
            .iter()
            .chain(columns)
            .fold(!seed, |hash, &part| word::scramble(hash ^ part as u64));
        f64::from(1 << ((hash >> 32) % 20))
    }
}

/// Estimates the spread of `rows` values from a random sample of them.
fn spread_of(mut sample: Vec<u64>, rows: f64) -> Spread {
    if sample.len() < 2 {
        return Spread { distinct: rows, crowd: 1.0 };
    }
    sample.sort_unstable();
    let (mut seen, mut once, mut twice, mut pairs) = (0.0, 0.0, 0.0, 0.0);
    for count in sample.chunk_by(|one, other| one == other).map(<[u64]>::len) {
        seen += 1.0;
        once += f64::from(count == 1);
        twice += f64::from(count == 2);
        pairs += (count * (count - 1)) as f64;
    }
    let size = sample.len() as f64;
    // Chao's estimate of the values that were missed, for a sample drawn without replacement.
    let missed =
        if size >= rows || once == 0.0 { 0.0 } else { once * once / (2.0 * twice + once * size / (rows - size)) };
    Spread { distinct: seen + missed, crowd: 1.0 + (rows - 1.0) * pairs / (size * (size - 1.0)) }
}

impl Catalog for Statistics<'_> {
    fn rows(&self, flow: FlowId, version: Version) -> f64 {
        self.flows.states[flow].rows(version) as f64 * self.distortion(flow, version, &[])
    }

    fn spread(&self, flow: FlowId, version: Version, columns: &[usize]) -> Spread {
        let state = &self.flows.states[flow];
        let (receiver, factor) = (state.receiver(), self.distortion(flow, version, columns));
        if columns.len() == receiver.index.order.len() && receiver.promise != Promise::Nothing {
            return Spread { distinct: self.rows(flow, version), crowd: 1.0 };
        }
        let version = if version == Version::New { version } else { Version::All };
        let spreads = &mut state.samples.0.lock()[usize::from(version == Version::All)];
        if spreads.by_columns.is_empty() {
            spreads.rows = state.rows(version);
        }
        let known = spreads.by_columns.get(columns).copied();
        let spread = known.unwrap_or_else(|| {
            *spreads.by_columns.entry(columns.to_vec()).or_insert(self.estimate(flow, version, columns))
        });
        Spread { distinct: spread.distinct * factor, ..spread }
    }

    fn indexes(&self, flow: FlowId) -> Vec<(Index, Promise)> {
        // An index of a delta must be paid for again in the next round, so it is not offered as free.
        let lasting = self.flows.states[flow].operators.iter().filter(|operator| !operator.index.delta_only);
        lasting.map(|operator| (operator.index.clone(), operator.promise)).collect()
    }

    fn fits(&self, flow: FlowId, version: Version) -> bool {
        let state = &self.flows.states[flow];
        let (receiver, room) = (state.receiver(), self.flows.room());
        receiver.backing.footprint(version).bytes <= room
            || choice::likely_fits(state.rows(version) as f64, receiver.index.order.len(), room)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sample(value_of_row: impl Fn(u64) -> u64) -> Spread {
        spread_of((1..=2048).map(|draw| value_of_row((word::scramble(draw) >> 8) % 1_000_000)).collect(), 1e6)
    }

    #[test]
    fn even_keys_are_counted_within_a_factor_of_two() {
        for keys in [10, 1000, 100_000] {
            let ratio = sample(|row| row % keys).distinct / keys as f64;
            assert!((0.5..2.0).contains(&ratio), "{keys} keys: {ratio}");
        }
    }

    #[test]
    fn a_hub_shows_as_a_crowd() {
        let crowd = sample(|row| if row % 2 == 0 { 0 } else { row }).crowd;
        assert!((200_000.0..300_000.0).contains(&crowd), "{crowd}");
    }
}
