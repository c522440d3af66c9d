//! Answers the planner from the data: exact counts of rows, and spreads estimated from small samples.

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, OnceLock};

use draupnir_compute::encode;
use draupnir_cursors::{Error, Version, Word, word};
use draupnir_ir::Constant;
use draupnir_planner::{FlowId, Index, JoinSample, Promise, Side, Spread, Statistics};
use draupnir_storage::{Page, Pin, has_room_for_members};
use parking_lot::{Mutex, MutexGuard};

use super::Flows;
use crate::table::sample_rows;

/// Bounds the memory of one thread's planning, at up to 16 KiB each.
const MOST_HASHED_SAMPLES: usize = 24;

/// A sample takes one row in so many, so that it costs less than a scan of a small flow, and at least so many rows.
const ROWS_PER_SAMPLED: usize = 32;
const LEAST_SAMPLED: usize = 96;

/// The spreads of a flow's delta and of all its rows, as far as they were asked for.
#[derive(Default)]
pub(crate) struct Samples(OnceLock<Arc<Mutex<[Spreads; 2]>>>);

#[derive(Default)]
struct Spreads {
    /// The rows that there were when the sample was drawn.
    rows: u64,
    sample: Option<Page>,
    /// From the least first column of the sample to the greatest.
    range: u64,
    by_columns: HashMap<Vec<usize>, Spread>,
}

impl Samples {
    fn lock(&self) -> MutexGuard<'_, [Spreads; 2]> {
        self.0.get_or_init(Arc::default).lock()
    }

    /// The same samples, for another state of a complete flow.
    pub fn alias(&self) -> Self {
        Self(self.0.get_or_init(Arc::default).clone().into())
    }

    /// Forgets what a commit has outdated.
    pub fn note_commit(&mut self, rows: u64) {
        let Some(spreads) = self.0.get() else { return };
        let [delta, all] = &mut *spreads.lock();
        if delta.sample.is_some() {
            *delta = Spreads::default();
        }
        if all.sample.is_some() && rows > all.rows + all.rows / 2 {
            *all = Spreads::default();
        }
    }
}

/// The statistics that one search for plans asks for.
pub(crate) struct FlowStatistics<'a> {
    flows: &'a Flows<'a>,
    /// The ascending hashes of some columns of a sample.
    hashes: RefCell<HashMap<Side, Rc<[u32]>>>,
    trials: RefCell<HashMap<[Side; 2], JoinSample>>,
    /// A sample that could not be read. The planner got a guess instead.
    pub failure: RefCell<Option<Error>>,
}

impl<'a> FlowStatistics<'a> {
    pub fn new(flows: &'a Flows<'a>) -> Self {
        Self { flows, hashes: RefCell::default(), trials: RefCell::default(), failure: RefCell::default() }
    }

    fn hashes(&self, side: &Side) -> Rc<[u32]> {
        let side = Side { version: sampled(side.version), ..side.clone() };
        let mut known = self.hashes.borrow_mut();
        if known.len() > MOST_HASHED_SAMPLES {
            known.clear();
        }
        let hash = |side: &Side| self.hash_sample(side).map_err(|error| self.failure.replace(Some(error)));
        known.entry(side).or_insert_with_key(|side| hash(side).unwrap_or_default()).clone()
    }

    /// The sample of a flow, in the order of its receiver.
    fn sample(&self, flow: FlowId, version: Version) -> Result<Pin, Error> {
        let state = &self.flows.states[flow];
        let arity = state.receiver().index.order.len();
        let mut samples = state.samples.lock();
        let spreads = &mut samples[slot(version)];
        if let Some(sample) = &spreads.sample {
            return sample.pin();
        }
        spreads.rows = state.rows(version);
        let size = (spreads.rows as usize / ROWS_PER_SAMPLED).clamp(LEAST_SAMPLED, sample_rows(arity));
        let words = state.receiver().backing.sample(version, arity, size)?;
        let mut buffer = self.flows.workspace.budget().allocate(size_of_val(&words[..]).max(1))?;
        buffer.words_mut().copy_from_slice(&words);
        let leads = words.iter().step_by(arity.max(1));
        spreads.range = leads.clone().max().zip(leads.min()).map_or(0, |(greatest, least)| greatest - least);
        spreads.sample.insert(self.flows.samples.put(buffer)?).pin()
    }

    /// The rows of a sample that have some constants, and all its rows.
    fn count_matches(
        &self,
        flow: FlowId,
        version: Version,
        constants: &[(usize, &Constant)],
    ) -> Result<[usize; 2], Error> {
        let order = &self.flows.states[flow].receiver().index.order;
        let mut sought = Vec::new();
        for (column, constant) in constants {
            let word = encode(constant, &self.flows.environment.symbols)?;
            sought.extend(order.iter().position(|other| other == column).map(|place| (place, word)));
        }
        let sample = self.sample(flow, sampled(version))?;
        let rows = sample.words().chunks(order.len());
        Ok([rows.clone().filter(|row| sought.iter().all(|&(place, word)| row[place] == word)).count(), rows.len()])
    }

    fn hash_sample(&self, side: &Side) -> Result<Rc<[u32]>, Error> {
        let order = &self.flows.states[side.flow].receiver().index.order;
        let sample = self.sample(side.flow, side.version)?;
        let place = |column: &usize| order.iter().position(|other| other == column);
        let places: Vec<usize> = side.columns.iter().filter_map(place).collect();
        let hash = |row: &[Word]| (places.iter().fold(0, |hash, &at| word::scramble(hash ^ row[at])) >> 32) as u32;
        let mut hashes: Vec<u32> = sample.words().chunks(order.len()).map(hash).collect();
        hashes.sort_unstable();
        Ok(hashes.into())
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

/// The older rows are taken to be like all rows.
fn sampled(version: Version) -> Version {
    if version == Version::New { version } else { Version::All }
}

fn slot(version: Version) -> usize {
    usize::from(version != Version::New)
}

/// The pairs of equal values in two ascending lists.
fn matches(one: &[u32], other: &[u32]) -> usize {
    let mut rest = other;
    let mut pairs = 0;
    for same in one.chunk_by(|one, other| one == other) {
        rest = &rest[rest.iter().take_while(|&&value| value < same[0]).count()..];
        pairs += same.len() * rest.iter().take_while(|&&value| value == same[0]).count();
    }
    pairs
}

/// Estimates the spread of `rows` values from an ascending random sample of them.
fn spread_of(sample: &[u32], rows: f64) -> Spread {
    if sample.len() < 2 {
        return Spread { distinct: rows, crowd: 1.0 };
    }
    let mut seen = 0.0;
    let mut once = 0.0;
    let mut twice = 0.0;
    let mut pairs = 0.0;
    for count in sample.chunk_by(|one, other| one == other).map(<[u32]>::len) {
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

impl Statistics for FlowStatistics<'_> {
    fn is_stopped(&self) -> bool {
        self.flows.workspace.budget().check_interrupt().is_err()
    }

    fn flows(&self) -> usize {
        self.flows.states.len()
    }

    fn rows(&self, flow: FlowId, version: Version) -> f64 {
        self.flows.states[flow].rows(version) as f64 * self.distortion(flow, version, &[])
    }

    fn spread(&self, flow: FlowId, version: Version, columns: &[usize]) -> Spread {
        let state = &self.flows.states[flow];
        let receiver = state.receiver();
        let factor = self.distortion(flow, version, columns);
        if columns.len() == receiver.index.order.len() && receiver.promise != Promise::Nothing {
            return Spread { distinct: self.rows(flow, version), crowd: 1.0 };
        }
        let known = state.samples.lock()[slot(version)].by_columns.get(columns).copied();
        let spread = known.unwrap_or_else(|| {
            let hashes = self.hashes(&Side { flow, version, columns: columns.to_vec() });
            let spreads = &mut state.samples.lock()[slot(version)];
            let spread = spread_of(&hashes, spreads.rows as f64);
            // The guess for a sample that could not be read is not for other searches.
            if self.failure.borrow().is_none() {
                spreads.by_columns.insert(columns.to_vec(), spread);
            }
            spread
        });
        Spread { distinct: spread.distinct * factor, ..spread }
    }

    fn share(&self, flow: FlowId, version: Version, constants: &[(usize, &Constant)]) -> Option<f64> {
        let counted = self.count_matches(flow, version, constants).map_err(|error| self.failure.replace(Some(error)));
        let [matches, rows] = counted.ok()?;
        // Constants that the sample lacks count as half a row of it.
        Some((matches as f64).max(0.5) / rows.max(1) as f64)
    }

    fn trial(&self, probes: &Side, sought: &Side) -> JoinSample {
        let run = || {
            let ours = self.hashes(probes);
            let theirs = self.hashes(sought);
            let rows = self.flows.states[sought.flow].rows(sought.version).max(1) as f64;
            let weight = (ours.len() * theirs.len()) as f64 / rows;
            // In one sample each row meets itself, which two samples would seldom show.
            let excess = if Rc::ptr_eq(&ours, &theirs) { ours.len() as f64 - weight } else { 0.0 };
            JoinSample { matches: matches(&ours, &theirs) as f64 - excess, weight }
        };
        *self.trials.borrow_mut().entry([probes.clone(), sought.clone()]).or_insert_with(run)
    }

    fn is_bitmap(&self, flow: FlowId, version: Version) -> bool {
        let state = &self.flows.states[flow];
        if state.samples.lock()[slot(version)].sample.is_none() {
            self.hashes(&Side { flow, version, columns: Vec::new() });
        }
        let cells = state.samples.lock()[slot(version)].range / 64;
        let is_ranked = state.receiver().index.order.len() != 1;
        let block_bytes = is_ranked.then(|| state.receiver().backing.footprint(version).bytes as u64);
        // A second column is found by rank only in a single run.
        let is_one_run = version == Version::New || state.complete;
        (!is_ranked || is_one_run) && has_room_for_members(self.flows.workspace, cells, block_bytes)
    }

    fn scans(&self, flow: FlowId) -> f64 {
        self.flows.states[flow].scans.load(Relaxed) as f64
    }

    fn growth(&self, flow: FlowId) -> f64 {
        let state = &self.flows.states[flow];
        if state.complete { 0.0 } else { state.mean_delta }
    }

    fn indexes(&self, flow: FlowId) -> Vec<(Index, Promise)> {
        // An index of a delta must be paid for again in the next round, so it is not offered as free.
        let lasting = self.flows.states[flow].operators.iter().filter(|operator| !operator.index.delta_only);
        lasting.map(|operator| (operator.index.clone(), operator.promise)).collect()
    }

    fn fits(&self, flow: FlowId, version: Version) -> bool {
        self.flows.fits(flow, version)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sample(value_of_row: impl Fn(u64) -> u64) -> Spread {
        let value = |draw| value_of_row((word::scramble(draw) >> 8) % 1_000_000) as u32;
        let mut values: Vec<u32> = (1..=2048).map(value).collect();
        values.sort_unstable();
        spread_of(&values, 1e6)
    }

    #[test]
    fn crowded_keys_match_in_pairs() {
        assert_eq!(matches(&[1, 3, 3, 3, 7, 9], &[0, 3, 3, 8, 9]), 7);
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
