//! Shortcuts for a cursor that tests many values against one set, or seeks many keys of one column.
//! Each is built once the searches that it saves pay
//! for it, and a test that returns `false` leaves the values to an ordinary search.

use std::sync::Arc;

use draupnir_cursors::{Batch, Columns, Consumer, Error, Probes, Result, Set, Word};
use parking_lot::Mutex;

use crate::backings::search::{Hit, Layer, Wanted};
use crate::backings::seek::Seeker;
use crate::block::{Block, Pinned, Row};
use crate::bloom::{self, BloomFilter};
use crate::collect::SparseAccumulator;
use crate::members::MemberBitmap;

/// A search in a set costs about as much as marking this many of its entries.
const SEARCH_COST: isize = 8;

/// Making even the smallest bitmap costs about so many searches.
const LEAST_TESTS: usize = 256;

/// What a seek costs beside its keys, since it waits for the cache misses of the first.
const SEARCHES_PER_SEEK: usize = 12;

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
    /// The values that were sought in the first column, and its bitmap once they have paid for that.
    tested: u64,
    members: Option<Arc<MemberBitmap>>,
    /// The number of those values at which to look at the bitmap again.
    due: u64,
    may_be_unique: Option<bool>,
    /// Stands in for the run that would keep the bitmap, where the rows are not one run.
    own_members: Mutex<Option<Arc<MemberBitmap>>>,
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

    /// Tests values against the first column in a bitmap, if that pays.
    pub fn test_members(&mut self, seeker: &mut Seeker, values: &[Word], found: &mut [bool]) -> Result<bool> {
        if let Some(members) = self.members_after(seeker, values.len())? {
            members.test(values, found);
            return Ok(true);
        }
        // A rule may test dozens of small sets, and an accumulator for each would add up.
        let is_marked =
            seeker.builder.arity == 1 && !matches!(seeker.layers[..], [Layer::Resident(..)]) && !is_small(seeker);
        Ok(is_marked && self.test_marked(seeker, &[], values, found)?)
    }

    /// Finds the second of two columns by the rank of the first in a bitmap, if each key has one row and that pays.
    #[inline]
    pub fn seek_by_rank(
        &mut self,
        seeker: &Seeker,
        keys: &[Word],
        batch: &mut Batch,
        consume: &mut Consumer,
    ) -> Result<bool> {
        if *self.may_be_unique.get_or_insert_with(|| may_be_unique(seeker))
            && let Some(members) = self.members_after(seeker, keys.len() + SEARCHES_PER_SEEK)?
            && let Some(values) = &members.values
        {
            return members.seek(values, keys, batch, consume).map(|()| true);
        }
        Ok(false)
    }

    /// Counts some more searches in the first column, and gives its bitmap if they have paid for that and it has room.
    fn members_after(&mut self, seeker: &Seeker, searches: usize) -> Result<Option<&MemberBitmap>> {
        self.tested += searches as u64;
        if self.tested >= self.due {
            self.due = self.make_members(seeker)?;
        }
        Ok(self.members.as_deref())
    }

    /// Makes the bitmap if that pays by now. It gives the searches after which it would, if there are any.
    #[cold]
    fn make_members(&mut self, seeker: &Seeker) -> Result<u64> {
        let cache = match &seeker.layers[..] {
            [Layer::Resident(run, _)] => run.members(),
            _ if is_small(seeker) => &self.own_members,
            _ => return Ok(u64::MAX),
        };
        let (mut least, mut greatest, mut bytes) = (Word::MAX, 0, 0);
        for layer in &seeker.layers {
            let (ends, own) = match layer {
                Layer::Head(block) => ((block.keys[0].get(0), block.keys[0].get(block.groups - 1)), 0),
                Layer::Resident(run, _) => (run.leads(), run.bytes as u64),
                Layer::Paged(..) => return Ok(u64::MAX),
            };
            (least, greatest, bytes) = (least.min(ends.0), greatest.max(ends.1), bytes + own);
        }
        if least > greatest {
            return Ok(u64::MAX);
        }
        let cells = greatest / 64 - least / 64 + 1;
        let workspace = &seeker.builder.workspace;
        let due = (cells / 4 + bytes / 3) / SEARCH_COST as u64 + workspace.scaled(LEAST_TESTS, 0) as u64;
        if self.tested < due {
            return Ok(due);
        }
        let has_values = seeker.builder.arity == 2 && may_be_unique(seeker);
        let make = || {
            let blocks: Vec<&Block> = seeker.layers.iter().flat_map(blocks_at_hand).collect();
            let members = MemberBitmap::new(workspace.budget(), &blocks, least..=greatest)?;
            if has_values { members.with_values(workspace.budget(), &blocks) } else { Ok(members) }
        };
        let words = MemberBitmap::words(cells, has_values.then_some(bytes));
        self.members = workspace.bitmaps_in_use().lend(cache, words, workspace.most_member_cells(), make)?;
        Ok(u64::MAX)
    }

    /// Tests values against a small lone column that no bitmap can span, if there have been many.
    pub fn test_filtered(&mut self, seeker: &mut Seeker, values: &[Word], found: &mut [bool]) -> Result<bool> {
        if self.filter.is_none() && self.tested > TESTS_BEFORE_FILTER && is_small(seeker) {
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

/// Whether the rows are one layer, in which each first column may be in just one.
fn may_be_unique(seeker: &Seeker) -> bool {
    match &seeker.layers[..] {
        [Layer::Head(_)] => true,
        [Layer::Resident(run, blocks)] => blocks[0].block().is_flat() && run.rows - 1 <= run.leads().1 - run.leads().0,
        _ => false,
    }
}

fn is_small(seeker: &Seeker) -> bool {
    seeker.layers.iter().map(Layer::rows).sum::<u64>() <= MOST_VALUES
}

fn blocks_at_hand<'l>(layer: &'l Layer) -> impl Iterator<Item = &'l Block<'l>> {
    let (head, pinned): (Option<&Block>, &[Pinned]) = match layer {
        Layer::Head(block) => (Some(block), &[]),
        Layer::Resident(_, blocks) => (None, blocks),
        Layer::Paged(..) => (None, &[]),
    };
    head.into_iter().chain(pinned.iter().map(Pinned::block))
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
