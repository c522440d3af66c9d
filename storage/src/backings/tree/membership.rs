//! Shortcuts for a cursor that tests many values against one set. Each is built once the searches that it saves pay
//! for it, and a test that returns `false` leaves the values to an ordinary search.

use std::sync::Arc;

use draupnir_cursors::{Columns, Error, Probes, Result, Set, Word};

use crate::backings::search::{Hit, Layer, Wanted};
use crate::backings::seek::Seeker;
use crate::block::Row;
use crate::bloom::{self, BloomFilter};
use crate::collect::SparseAccumulator;
use crate::members::MemberBitmap;

/// A search in a set costs about as much as marking this many of its entries.
const SEARCH_COST: isize = 8;

/// Making a Bloom filter costs as much as a few thousand searches.
const TESTS_BEFORE_FILTER: u64 = 16 << 10;

/// The most values of a lone column that gets a Bloom filter. It takes 64 KiB, which stay in the second-level cache.
const MOST_VALUES: u64 = 32 << 10;

/// The set of the key that values were last tested against.
struct HotSet {
    key: Row,
    /// What the searches in it have cost, less what marking it would. It is unknown before the first.
    credit: Option<isize>,
    accumulator: SparseAccumulator,
    marked: bool,
}

#[derive(Default)]
pub struct Shortcuts {
    hot: Option<Box<HotSet>>,
    /// For a lone column: the values that were tested against it, and its bitmap once they have paid for that.
    tested: u64,
    members: Option<Arc<MemberBitmap>>,
    asked: bool,
    filter: Option<BloomFilter>,
}

impl Shortcuts {
    /// Tests values against the set of `key` in an accumulator, if that key is asked about often enough to pay for
    /// marking it.
    pub fn test_marked(
        &mut self,
        seeker: &mut Seeker,
        key: &[Word],
        values: &[Word],
        found: &mut [bool],
    ) -> Result<bool> {
        let mut hot = self.hot.take().unwrap_or_else(|| {
            let accumulator = SparseAccumulator::new(
                seeker.builder.workspace.budget(),
                seeker.builder.workspace.accumulator_bytes() / 2,
            );
            Box::new(HotSet { key: key.into(), credit: None, accumulator, marked: false })
        });
        if !hot.key.iter().eq(key) {
            if std::mem::take(&mut hot.marked) {
                hot.accumulator.clear();
            }
            hot.key = key.into();
            hot.credit = None;
        }
        if !hot.marked {
            let saved = SEARCH_COST * values.len() as isize;
            let credit = match hot.credit {
                // Most keys are asked about once, so a few values do not even pay for finding the size of the set.
                None if values.len() < 8 => 0,
                None | Some(0) => saved - entries_of(seeker, key)? - 1,
                Some(credit) => credit + saved,
            };
            hot.credit = Some(credit);
            if credit > 0 {
                hot.marked = true;
                match sets_of(seeker, key, |set| hot.accumulator.unite_in_bitmap(set)) {
                    // The set is too wide for an accumulator, or memory is short.
                    Err(Error::Stopped | Error::Budget { .. }) => {
                        hot.accumulator.clear();
                        hot.marked = false;
                        hot.credit = Some(isize::MIN);
                    }
                    outcome => outcome?,
                }
            }
        }
        if hot.marked {
            hot.accumulator.test_bits(values, found);
        }
        Ok(self.hot.insert(hot).marked)
    }

    /// Tests values against a lone column in a bitmap, if that pays.
    pub fn test_members(&mut self, seeker: &mut Seeker, values: &[Word], found: &mut [bool]) -> Result<bool> {
        self.tested += values.len() as u64;
        let [Layer::Resident(run, blocks)] = &seeker.layers[..] else {
            // A rule may test dozens of small sets, and an accumulator for each would add up.
            let is_small = seeker.layers.iter().map(Layer::rows).sum::<u64>() <= MOST_VALUES;
            return Ok(!is_small && self.test_marked(seeker, &[], values, found)?);
        };
        let pays = SEARCH_COST as u64 * self.tested > run.cells() / 4 + run.bytes as u64 / 3;
        if pays && !std::mem::replace(&mut self.asked, true) {
            self.members = run.members(blocks, &seeker.builder.workspace)?;
        }
        Ok(self.members.as_ref().inspect(|members| members.test(values, found)).is_some())
    }

    /// Tests values against a small lone column that no bitmap can span, if there have been many.
    pub fn test_filtered(&mut self, seeker: &mut Seeker, values: &[Word], found: &mut [bool]) -> Result<bool> {
        let is_small = || seeker.layers.iter().map(Layer::rows).sum::<u64>() <= MOST_VALUES;
        if self.filter.is_none() && self.tested > TESTS_BEFORE_FILTER && is_small() {
            let mut filter = BloomFilter::new(seeker.builder.workspace.budget(), MOST_VALUES)?;
            for layer in &mut seeker.layers {
                (0..layer.blocks()).try_for_each(|index| layer.block(index).map(|block| filter.add(block, 1)))?;
            }
            self.filter = Some(filter);
        }
        let Some(filter) = &self.filter else { return Ok(false) };
        let mut places = vec![0; values.len()];
        let count = filter.candidates(values.iter().map(|&value| bloom::absorb(0, value)), &mut places);
        let passed: Vec<Word> = places[..count].iter().map(|&at| values[at as usize]).collect();
        found.fill(false);
        seeker.find(&Probes::new(&[&passed], passed.len()), Wanted::Any, |hits| {
            hits.iter().for_each(|hit| found[places[hit.probe as usize] as usize] = true);
            Ok(())
        })?;
        Ok(true)
    }
}

/// Lends the set of a key, which has all columns but the last, in pieces.
pub fn sets_of(seeker: &mut Seeker, key: &[Word], mut take: impl FnMut(Set) -> Result<()>) -> Result<()> {
    let keys: Columns = key.chunks(1).collect();
    let lend = |hits: &[Hit]| hits.iter().try_for_each(|hit| hit.block.try_pieces(hit.groups(), &mut take));
    seeker.find(&Probes::new(&keys, 1), Wanted::All, lend)
}

/// The values and masks that are stored for a key.
fn entries_of(seeker: &mut Seeker, key: &[Word]) -> Result<isize> {
    let mut entries = 0;
    for layer in &mut seeker.layers {
        entries += match layer {
            // A lone column is all one set, and its size is known without reading it.
            Layer::Resident(run, _) | Layer::Paged(run, ..) if key.is_empty() => run.bytes / 3,
            _ => layer.between(key, key)?.try_fold(0, |sum, index| {
                let block = layer.block(index)?;
                Ok::<_, Error>(sum + block.entries_of(block.find(key)))
            })?,
        };
    }
    Ok(entries as isize)
}
