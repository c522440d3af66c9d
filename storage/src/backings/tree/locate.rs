//! Finds the groups of a batch of probes in the layers of a B-tree.
//!
//! The search makes several short passes over a stretch of probes, and no pass that misses the cache branches on what
//! it loads or stores where that says. The processor then overlaps the misses of many probes, even where it may not
//! speculate past stores, as in most virtual machines.

use std::cell::RefCell;
use std::ops::Range;
use std::sync::Arc;

use draupnir_cursors::{Result, Word};

use crate::backings::search::{
    Hit, KeySearch, LEAST_STRETCH, Layer, Locate, STRETCH, Taker, Wanted, drop_empty, drop_superseded,
};
use crate::block::{Block, Row, narrow, narrow_few, narrow_from};
use crate::bloom::{self, BloomFilter};
use crate::run::{InnerLevel, Run};

/// Fewer probes do not pay for fetching the Bloom filters.
const LEAST_FILTERED: usize = 16;

/// The hits of a few probes. Setting up room for a whole stretch would take longer than finding them.
const SHORT_STRETCH: usize = 32;

impl Layer<'_, InnerLevel> {
    /// The blocks that may hold rows from `low` to `high`.
    #[inline]
    pub fn between(&mut self, low: &[Word], high: &[Word]) -> Result<Range<usize>> {
        match self {
            Self::Head(_) => Ok(0..1),
            Self::Paged(_, _, Some(spilled)) => spilled.blocks_between(low, high),
            Self::Resident(run, _) | Self::Paged(run, _, None) => Ok(run.blocks_between(low, high)),
        }
    }

    /// Whether the directories of the blocks at hand tell all first columns apart.
    fn is_direct(&self) -> bool {
        match self {
            Self::Resident(run, _) => run.directory.is_direct,
            _ => self.held().is_none_or(Block::is_direct),
        }
    }

    /// The first block at hand.
    fn held(&self) -> Option<&Block<'_>> {
        match self {
            Self::Head(block) => Some(block),
            Self::Resident(_, blocks) => Some(blocks[0].block()),
            Self::Paged(_, held, _) => held.as_ref().map(|(_, pinned)| pinned.block()),
        }
    }

    /// For the probes at some places of a stretch, puts at every `stride`th hit the slot of the first column. It says
    /// whether a key has further blocks.
    #[inline]
    fn find_leads<'h>(
        &'h self,
        tree: &TreeSearch,
        probes: Range<usize>,
        places: impl Iterator<Item = usize>,
        hits: &mut [Hit<'h>],
        stride: usize,
    ) -> bool {
        let leads = &tree.search.keys[0][probes.clone()];
        let mut crosses = false;
        match (self, self.held()) {
            (Self::Resident(run, blocks), _) if blocks.len() > 1 => {
                for at in places {
                    let lead = leads[at];
                    let mut index = run.block_of_lead(lead);
                    if run.continues(index, lead) {
                        let all = tree.blocks_of(run, probes.start + at);
                        index = all.start.min(blocks.len() - 1);
                        crosses = crosses || all.len() > 1;
                    }
                    let block = blocks[index].block();
                    hits[at * stride] = Hit::new(block, probes.start + at, block.slot(lead));
                }
            }
            (_, Some(block)) => {
                places.for_each(|at| hits[at * stride] = Hit::new(block, probes.start + at, block.slot(leads[at])));
            }
            (_, None) => {}
        }
        crosses
    }
}

impl Locate for InnerLevel {
    #[inline]
    fn locate(search: &KeySearch, layers: &mut [Layer], take: impl FnMut(&[Hit]) -> Result<()>) -> Result<()> {
        TreeSearch { search: *search, filters: filters_for(search, layers)?, crossing: RefCell::default() }
            .run(layers, take)
    }
}

/// The Bloom filter of each layer, or no list at all unless the search is by several columns and is likely to miss.
#[inline]
fn filters_for(search: &KeySearch, layers: &[Layer]) -> Result<Vec<Option<Arc<BloomFilter>>>> {
    if search.keys.len() < 2 || search.len < LEAST_FILTERED || (layers.len() == 1 && search.wanted != Wanted::Any) {
        return Ok(Vec::new());
    }
    let filter = |layer: &Layer| match layer {
        Layer::Resident(run, blocks) => run.filter(blocks, search.keys.len(), search.len),
        _ => Ok(None),
    };
    let mut filters = layers.iter().map(filter).collect::<Result<Vec<_>>>()?;
    filters.truncate(if filters.iter().any(Option::is_some) { layers.len() } else { 0 });
    Ok(filters)
}

/// A search under way in the layers of a B-tree.
struct TreeSearch<'p> {
    search: KeySearch<'p>,
    filters: Vec<Option<Arc<BloomFilter>>>,
    /// The address of a run, the last key that might have crossed its blocks, and those blocks.
    crossing: RefCell<(usize, Row, Range<usize>)>,
}

impl TreeSearch<'_> {
    #[inline]
    fn run(&self, layers: &mut [Layer], mut take: impl FnMut(&[Hit]) -> Result<()>) -> Result<()> {
        let paged = layers.iter().any(|layer| matches!(layer, Layer::Paged(..)));
        let most = (STRETCH / layers.len().max(1)).max(1);
        let mut next = 0;
        while next < self.search.len {
            let mut stretch = next..self.search.len.min(next + most);
            if paged && stretch.len() >= LEAST_STRETCH {
                stretch.end = self.pin_for(layers, stretch.clone())?;
            }
            if stretch.len() < LEAST_STRETCH || self.search.keys.is_empty() {
                self.find_one(layers, next, &mut take)?;
                next += 1;
            } else {
                next = stretch.end;
                if layers.len() * stretch.len() <= SHORT_STRETCH {
                    self.find_many::<SHORT_STRETCH>(layers, stretch, &mut take)?;
                } else {
                    self.find_many::<STRETCH>(layers, stretch, &mut take)?;
                }
            }
        }
        Ok(())
    }

    #[inline(never)]
    fn blocks_of(&self, run: &Run, probe: usize) -> Range<usize> {
        let key = self.search.key(probe);
        // A key that crosses blocks is a hub, and so likely to be asked for again.
        match &mut *self.crossing.borrow_mut() {
            (address, known, blocks) if *address == std::ptr::from_ref(run).addr() && known.iter().eq(&key) => {
                blocks.clone()
            }
            memo => {
                *memo = (std::ptr::from_ref(run).addr(), key.clone(), run.blocks_between(&key, &key));
                memo.2.clone()
            }
        }
    }

    #[inline]
    fn find_one(&self, layers: &mut [Layer], probe: usize, take: &mut impl FnMut(&[Hit]) -> Result<()>) -> Result<()> {
        let key = self.search.key(probe);
        for layer in layers {
            let ahead = key.first().filter(|_| layer.is_large());
            for index in layer.between(&key, &key)? {
                let block = layer.block(index)?;
                ahead.into_iter().for_each(|&lead| block.prefetch_near(lead));
                if self.search.deliver_one(Hit::new(block, probe, block.find(&key)), take)? {
                    return Ok(());
                }
            }
        }
        Ok(())
    }

    /// Pins in each paged layer the block of the first probe, and gives the first probe that needs another.
    fn pin_for(&self, layers: &mut [Layer], probes: Range<usize>) -> Result<usize> {
        let Some(leads) = self.search.keys.first() else { return Ok(probes.start) };
        // The first columns that are known to need no other block in any layer.
        let mut safe = 0..0;
        for probe in probes.clone() {
            if safe.contains(&leads[probe]) {
                continue;
            }
            let key = self.search.key(probe);
            safe = 0..Word::MAX;
            for layer in &mut *layers {
                let Layer::Paged(_, held, _) = layer else { continue };
                let held = held.as_ref().map(|held| held.0);
                let wanted = layer.between(&key, &key)?;
                match wanted.len() {
                    0 => {}
                    1 if held == Some(wanted.start) => {}
                    1 if probe == probes.start => drop(layer.block(wanted.start)?),
                    _ => return Ok(probe),
                }
                let own = match layer {
                    Layer::Paged(_, _, Some(spilled)) => spilled.leads_only_in(wanted)?,
                    // Past the end of a run the search names the gap before its last block.
                    Layer::Paged(run, _, None) if leads[probe] > run.leads().1 => run.leads().1 + 1..Word::MAX,
                    Layer::Paged(run, _, None) => run.leads_only_in(wanted),
                    _ => continue,
                };
                safe = safe.start.max(own.start)..safe.end.min(own.end);
            }
        }
        Ok(probes.end)
    }

    /// `HITS` is at least the number of layers times that of the probes.
    fn find_many<const HITS: usize>(&self, layers: &[Layer], probes: Range<usize>, take: &mut Taker) -> Result<()> {
        let Some(block) = layers.iter().find_map(Layer::held) else { return Ok(()) };
        // Each probe has one hit for each layer, and most may be empty.
        let mut room = [Hit::new(block, 0, 0..0); HITS];
        let mut hits = &mut room[..layers.len() * probes.len()];
        let mut crosses = false;
        if self.filters.is_empty() {
            for (at, layer) in layers.iter().enumerate() {
                crosses |= layer.find_leads(self, probes.clone(), 0..probes.len(), &mut hits[at..], layers.len());
            }
        } else {
            crosses = self.find_filtered_leads(layers, probes, hits);
        }
        hits = drop_empty(hits);
        let first_column = usize::from(layers.iter().all(Layer::is_direct));
        let large = layers.iter().any(Layer::is_large);
        if large && first_column < self.search.keys.len() {
            hits.iter().for_each(|hit| hit.block.prefetch_keys(hit.start.into()));
        }
        for column in first_column..self.search.keys.len() {
            self.narrow(column, hits);
            hits = drop_empty(hits);
        }
        if layers.len() > 1 && self.search.newest_only {
            hits = drop_superseded(hits);
        }
        if crosses && self.search.wanted == Wanted::All {
            return self.take_crossing(layers, hits, take);
        }
        self.search.deliver(hits, large, take)
    }

    /// Finds the leads of the probes that pass each layer's Bloom filter, and says whether a key has further blocks.
    #[inline(never)]
    fn find_filtered_leads<'h>(&self, layers: &'h [Layer], probes: Range<usize>, hits: &mut [Hit<'h>]) -> bool {
        let hashes = &mut [0; STRETCH][..probes.len()];
        for column in self.search.keys {
            hashes.iter_mut().zip(&column[probes.clone()]).for_each(|(hash, &word)| *hash = bloom::absorb(*hash, word));
        }
        let places = &mut [0; STRETCH];
        let mut crosses = false;
        for (at, (layer, filter)) in layers.iter().zip(&self.filters).enumerate() {
            let hits = &mut hits[at..];
            crosses |= match filter {
                Some(filter) => {
                    let count = filter.candidates(hashes.iter().copied(), places);
                    let places = places[..count].iter().map(|&place| place as usize);
                    layer.find_leads(self, probes.clone(), places, hits, layers.len())
                }
                None => layer.find_leads(self, probes.clone(), 0..probes.len(), hits, layers.len()),
            };
        }
        crosses
    }

    /// Narrows the hits by a column of the key, where their blocks have that among their keys.
    fn narrow(&self, column: usize, hits: &mut [Hit]) {
        // Probes often ascend, so a long search goes on from the last one in the same groups of one of a few blocks.
        let words = self.search.keys[column];
        let mut previous = [None::<(Hit, Word, usize)>; 8];
        for hit in hits {
            let (Some(stored), false) = (hit.block.keys.get(column), column == 0 && hit.block.is_direct()) else {
                continue;
            };
            let word = words[hit.probe as usize];
            let groups = if hit.end - hit.start <= 4 {
                narrow_few(stored, hit.groups(), word)
            } else {
                let previous = &mut previous[hit.block.groups % 8];
                let found = match *previous {
                    Some((asked, sought, from))
                        if std::ptr::eq(asked.block, hit.block) && asked.start == hit.start && sought <= word =>
                    {
                        narrow_from(stored, from..hit.end.into(), word)
                    }
                    _ => narrow(stored, hit.groups(), word),
                };
                *previous = Some((*hit, word, found.start));
                found
            };
            hit.start = groups.start as u16;
            hit.end = groups.end as u16;
        }
    }

    /// Hands on the hits of a stretch in which some keys have rows in several blocks of a layer.
    fn take_crossing(&self, layers: &[Layer], hits: &[Hit], take: &mut Taker) -> Result<()> {
        let mut done = 0;
        for (at, first) in hits.iter().enumerate().filter(|(_, hit)| usize::from(hit.end) == hit.block.groups) {
            let probe = first.probe as usize;
            let key = self.search.key(first.probe as usize);
            for layer in layers {
                if let Layer::Resident(run, blocks) = layer
                    && let [own, later @ ..] = &blocks[self.blocks_of(run, probe)]
                    && std::ptr::eq(own.block(), first.block)
                {
                    take(&hits[std::mem::replace(&mut done, at + 1)..=at])?;
                    later.iter().try_for_each(|it| take(&[Hit::new(it.block(), probe, it.block().find(&key))]))?;
                }
            }
        }
        take(&hits[done..])
    }
}
