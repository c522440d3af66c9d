//! Shortcuts for a cursor that tests many values against one set. Each is built once the searches that it saves pay
//! for it, and a test that returns `false` leaves the values to an ordinary search.

use std::sync::Arc;

use draupnir_cursors::{Error, Probes, Result, Word};

use super::bloom::{BloomFilter, MOST_VALUES};
use super::locate::Part;
use super::seek::Seeker;
use crate::block::Row;
use crate::collect::SparseAccumulator;
use crate::members::Members;

/// A search in a set costs about as much as marking this many of its entries.
const SEARCH_COST: isize = 8;

/// Making a Bloom filter costs as much as a few thousand searches.
const TESTS_BEFORE_FILTER: u64 = 16 << 10;

/// The set of the key that values were last tested against.
struct Hot {
    key: Row,
    /// What the searches in it have cost, less what marking it would. It is unknown before the first.
    credit: Option<isize>,
    accumulator: SparseAccumulator,
    marked: bool,
}

#[derive(Default)]
pub struct Shortcuts {
    hot: Option<Box<Hot>>,
    /// For a lone column: the values that were tested against it, and its bitmap once they have paid for that.
    tested: u64,
    members: Option<Arc<Members>>,
    asked: bool,
    filter: Option<BloomFilter>,
}

impl Seeker<'_> {
    /// Tests values against the set of `key` in an accumulator, if that key is asked about often enough to pay for
    /// marking it.
    pub(super) fn test_marked(&mut self, key: &[Word], values: &[Word], found: &mut [bool]) -> Result<bool> {
        let mut hot = self.shortcuts.hot.take().unwrap_or_else(|| {
            let accumulator = SparseAccumulator::new(self.workspace.budget(), self.workspace.accumulator_bytes() / 2);
            Box::new(Hot { key: key.into(), credit: None, accumulator, marked: false })
        });
        if !hot.key.iter().eq(key) {
            if std::mem::take(&mut hot.marked) {
                hot.accumulator.clear();
            }
            (hot.key, hot.credit) = (key.into(), None);
        }
        if !hot.marked {
            let saved = SEARCH_COST * values.len() as isize;
            let credit = match hot.credit {
                // Most keys are asked about once, so a few values do not even pay for finding the size of the set.
                None if values.len() < 8 => 0,
                None | Some(0) => saved - self.entries_of(key)? - 1,
                Some(credit) => credit + saved,
            };
            hot.credit = Some(credit);
            if credit > 0 {
                hot.marked = true;
                match self.sets_of(key, |set| hot.accumulator.unite_in_bitmap(set)) {
                    // The set is too wide for an accumulator, or memory is short.
                    Err(Error::Stopped | Error::Budget { .. }) => {
                        hot.accumulator.clear();
                        (hot.marked, hot.credit) = (false, Some(isize::MIN));
                    }
                    outcome => outcome?,
                }
            }
        }
        if hot.marked {
            hot.accumulator.test_bits(values, found);
        }
        Ok(self.shortcuts.hot.insert(hot).marked)
    }

    /// Tests values against a lone column in a bitmap, if that pays.
    pub(super) fn test_members(&mut self, values: &[Word], found: &mut [bool]) -> Result<bool> {
        self.shortcuts.tested += values.len() as u64;
        let [Part::Resident(run, blocks)] = &self.parts[..] else {
            // A rule may test dozens of small sets, and an accumulator for each would add up.
            let is_small = self.parts.iter().map(Part::rows).sum::<u64>() <= MOST_VALUES;
            return Ok(!is_small && self.test_marked(&[], values, found)?);
        };
        let pays = SEARCH_COST as u64 * self.shortcuts.tested > run.cells() / 4 + run.bytes as u64 / 3;
        if pays && !std::mem::replace(&mut self.shortcuts.asked, true) {
            self.shortcuts.members = run.members(blocks, self.workspace)?;
        }
        Ok(self.shortcuts.members.as_ref().inspect(|members| members.test(values, found)).is_some())
    }

    /// Tests values against a small lone column that no bitmap can span, if there have been many.
    pub(super) fn test_filtered(&mut self, values: &[Word], found: &mut [bool]) -> Result<bool> {
        if self.shortcuts.filter.is_none() && self.shortcuts.tested > TESTS_BEFORE_FILTER {
            self.shortcuts.filter = BloomFilter::new(self.workspace.budget(), &mut self.parts)?;
        }
        let Some(places) = self.shortcuts.filter.as_ref().map(|filter| filter.pass(values)) else { return Ok(false) };
        let passed: Vec<Word> = places.iter().map(|&at| values[at]).collect();
        found.fill(false);
        self.find(&Probes::new(&[&passed], passed.len()), true, |hits| {
            hits.iter().for_each(|hit| found[places[hit.probe as usize]] = true);
            Ok(())
        })?;
        Ok(true)
    }

    fn entries_of(&mut self, key: &[Word]) -> Result<isize> {
        let mut entries = 0;
        for part in &mut self.parts {
            entries += match part {
                // A lone column is all one set, and its size is known without reading it.
                Part::Resident(run, _) | Part::Paged(run, _) if key.is_empty() => run.bytes / 3,
                _ => part.between(key, key).try_fold(0, |sum, index| {
                    let block = part.block(index)?;
                    Ok::<_, Error>(sum + block.entries_of(block.find(key)))
                })?,
            };
        }
        Ok(entries as isize)
    }
}
