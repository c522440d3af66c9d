//! Finds the groups of a batch of probes in the layers of a keyed backing.
//!
//! It makes several short passes over a stretch of probes, and no pass that misses the cache branches on what it loads
//! or stores where that says. The processor then overlaps the misses of many probes, even where it may not speculate
//! past stores, as in most virtual machines.

use std::cell::RefCell;
use std::hint::select_unpredictable;
use std::ops::Range;
use std::sync::Arc;

use draupnir_cursors::{Probes, Result, Word};

use crate::block::{BLOCKS_AHEAD, Block, Pinned, Row, narrow, narrow_few, narrow_from};
use crate::run::Run;

/// How many look-ups are made before any is unpacked. What they touch stays in the first-level cache.
const STRETCH: usize = 256;

/// With fewer probes, the passes cost more to set up than they save.
const LEAST_STRETCH: usize = 4;

/// Layers up to this size stay in the second-level cache, and gain nothing from a prefetch.
const CACHED_BYTES: usize = 256 << 10;

type Taker<'t> = dyn FnMut(&[Hit]) -> Result<()> + 't;

/// The groups of one block that a probe found.
#[derive(Clone, Copy)]
pub struct Hit<'a> {
    pub block: &'a Block<'a>,
    pub probe: u32,
    start: u16,
    end: u16,
}

impl<'a> Hit<'a> {
    #[inline]
    fn new(block: &'a Block<'a>, probe: usize, groups: Range<usize>) -> Self {
        Self { block, probe: probe as u32, start: groups.start as u16, end: groups.end as u16 }
    }

    #[inline]
    pub fn groups(&self) -> Range<usize> {
        self.start.into()..self.end.into()
    }

    #[inline]
    fn is_empty(&self) -> bool {
        self.start == self.end
    }
}

/// One layer, as a cursor holds it.
pub enum Part<'a> {
    Head(Block<'a>),
    Resident(&'a Run, Arc<[Pinned]>),
    /// Only the block that was read last is pinned.
    Paged(&'a Run, Option<(usize, Pinned)>),
}

impl Part<'_> {
    pub fn blocks(&self) -> usize {
        match self {
            Self::Head(_) => 1,
            Self::Resident(run, _) | Self::Paged(run, _) => run.blocks.len(),
        }
    }

    pub fn rows(&self) -> u64 {
        match self {
            Self::Head(block) => block.groups as u64,
            Self::Resident(run, _) | Self::Paged(run, _) => run.rows,
        }
    }

    #[inline]
    pub fn block(&mut self, index: usize) -> Result<&Block<'_>> {
        Ok(match self {
            Self::Head(block) => block,
            Self::Resident(_, blocks) => blocks[index].block(),
            Self::Paged(run, held) => {
                if held.take_if(|(held, _)| *held != index).is_some_and(|(before, _)| before + 1 == index) {
                    run.blocks.get(index + BLOCKS_AHEAD).into_iter().for_each(|later| later.page.read_ahead());
                }
                match held {
                    Some((_, pinned)) => pinned.block(),
                    None => held.insert((index, run.blocks[index].pin()?)).1.block(),
                }
            }
        })
    }

    /// The blocks that may hold rows from `low` to `high`.
    #[inline]
    pub fn between(&self, low: &[Word], high: &[Word]) -> Range<usize> {
        match self {
            Self::Head(_) => 0..1,
            Self::Resident(run, _) | Self::Paged(run, _) => run.blocks_between(low, high),
        }
    }

    fn is_large(&self) -> bool {
        matches!(self, Self::Resident(run, _) if run.bytes > CACHED_BYTES)
    }

    /// Whether the directories of the blocks at hand tell all first columns apart.
    fn is_direct(&self) -> bool {
        match self {
            Self::Resident(run, _) => run.is_direct,
            _ => self.held().is_none_or(Block::is_direct),
        }
    }

    /// The first block at hand.
    fn held(&self) -> Option<&Block<'_>> {
        match self {
            Self::Head(block) => Some(block),
            Self::Resident(_, blocks) => Some(blocks[0].block()),
            Self::Paged(_, held) => held.as_ref().map(|(_, pinned)| pinned.block()),
        }
    }

    /// Puts at every `stride`th hit the slot of a probe's first column. It says whether a key has further blocks.
    fn find_leads<'h>(&'h self, search: &Search, probes: Range<usize>, hits: &mut [Hit<'h>], stride: usize) -> bool {
        let (leads, mut crosses) = (&search.keys[0][probes.clone()], false);
        match (self, self.held()) {
            (Self::Resident(run, blocks), _) if blocks.len() > 1 => {
                for (at, &lead) in leads.iter().enumerate() {
                    let mut index = run.block_of_lead(lead);
                    if run.continues(index, lead) {
                        let all = search.blocks_of(run, probes.start + at);
                        (index, crosses) = (all.start.min(blocks.len() - 1), crosses || all.len() > 1);
                    }
                    let block = blocks[index].block();
                    hits[at * stride] = Hit::new(block, probes.start + at, block.slot(lead));
                }
            }
            (_, Some(block)) => {
                for (at, &lead) in leads.iter().enumerate() {
                    hits[at * stride] = Hit::new(block, probes.start + at, block.slot(lead));
                }
            }
            (_, None) => {}
        }
        crosses
    }
}

/// What a seek looks for.
pub struct Search<'p> {
    /// The columns that select groups.
    keys: &'p [&'p [Word]],
    /// If the probes are whole rows, their last column.
    values: Option<&'p [Word]>,
    len: usize,
    /// A folded key is in force in the newest layer that has it.
    newest_only: bool,
    /// Whether one hit for each probe is enough, as it is for whole rows.
    any: bool,
    /// The address of a run, the last key that might have crossed its blocks, and those blocks.
    crossing: RefCell<(usize, Row, Range<usize>)>,
}

impl<'p> Search<'p> {
    pub fn new(probes: &Probes<'p>, arity: usize, folded: bool, any: bool) -> Self {
        let newest_only = folded && probes.keys.len() + 1 >= arity;
        let keys = if newest_only { &probes.keys[..arity - 1] } else { probes.keys };
        Self {
            keys,
            values: probes.keys.get(arity - 1).copied(),
            len: probes.len,
            newest_only,
            any,
            crossing: RefCell::default(),
        }
    }

    /// Gives `take` all hits, in the order of the probes.
    #[inline]
    pub fn run(&self, parts: &mut [Part], mut take: impl FnMut(&[Hit]) -> Result<()>) -> Result<()> {
        let paged = parts.iter().any(|part| matches!(part, Part::Paged(..)));
        let (most, mut next) = ((STRETCH / parts.len().max(1)).max(1), 0);
        while next < self.len {
            let mut stretch = next..self.len.min(next + most);
            if paged && stretch.len() >= LEAST_STRETCH {
                stretch.end = self.pin_for(parts, stretch.clone())?;
            }
            if stretch.len() < LEAST_STRETCH || self.keys.is_empty() {
                self.find_one(parts, next, &mut take)?;
                next += 1;
            } else {
                next = stretch.end;
                self.find_many(parts, stretch, &mut take)?;
            }
        }
        Ok(())
    }

    #[inline]
    fn key(&self, probe: usize) -> Row {
        match self.keys {
            [lead] => Row::from_buf_and_len([lead[probe], 0, 0, 0], 1),
            keys => keys.iter().map(|column| column[probe]).collect(),
        }
    }

    #[inline(never)]
    fn blocks_of(&self, run: &Run, probe: usize) -> Range<usize> {
        let key = self.key(probe);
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

    /// Whether the groups hold the probe's value, if it has one.
    #[inline]
    fn has_value(&self, hit: &Hit) -> bool {
        let Some(values) = self.values else { return true };
        let narrowed = self.keys.len() == hit.block.keys.len() && hit.block.is_flat();
        narrowed || hit.block.holds(hit.groups(), values[hit.probe as usize])
    }

    #[inline]
    fn find_one(&self, parts: &mut [Part], probe: usize, take: &mut impl FnMut(&[Hit]) -> Result<()>) -> Result<()> {
        let key = self.key(probe);
        for part in parts {
            let ahead = key.first().filter(|_| part.is_large());
            for index in part.between(&key, &key) {
                let block = part.block(index)?;
                ahead.into_iter().for_each(|&lead| block.prefetch_near(lead));
                let hit = Hit::new(block, probe, block.find(&key));
                if !hit.is_empty() {
                    let found = self.has_value(&hit);
                    if found {
                        take(&[hit])?;
                    }
                    if self.newest_only || (found && self.any) {
                        return Ok(());
                    }
                }
            }
        }
        Ok(())
    }

    /// Pins in each paged layer the block of the first probe, and gives the first probe that needs another.
    fn pin_for(&self, parts: &mut [Part], probes: Range<usize>) -> Result<usize> {
        let Some(leads) = self.keys.first() else { return Ok(probes.start) };
        // The first columns that are known to need no other block in any layer.
        let mut safe = 0..0;
        for probe in probes.clone() {
            if safe.contains(&leads[probe]) {
                continue;
            }
            let key = self.key(probe);
            safe = 0..Word::MAX;
            for part in &mut *parts {
                let &mut Part::Paged(run, ref held) = part else { continue };
                let (held, wanted) = (held.as_ref().map(|held| held.0), run.blocks_between(&key, &key));
                match wanted.len() {
                    0 => {}
                    1 if held == Some(wanted.start) => {}
                    1 if probe == probes.start => drop(part.block(wanted.start)?),
                    _ => return Ok(probe),
                }
                let own = run.leads_only_in(wanted);
                safe = safe.start.max(own.start)..safe.end.min(own.end);
            }
        }
        Ok(probes.end)
    }

    fn find_many(&self, parts: &[Part], probes: Range<usize>, take: &mut Taker) -> Result<()> {
        let Some(block) = parts.iter().find_map(Part::held) else { return Ok(()) };
        // Each probe has one hit for each layer, and most may be empty.
        let (mut room, layers, mut crosses) = ([Hit::new(block, 0, 0..0); STRETCH], parts.len(), false);
        let mut hits = &mut room[..layers * probes.len()];
        for (layer, part) in parts.iter().enumerate() {
            crosses |= part.find_leads(self, probes.clone(), &mut hits[layer..], layers);
        }
        hits = drop_empty(hits);
        let (first_column, large) = (usize::from(parts.iter().all(Part::is_direct)), parts.iter().any(Part::is_large));
        if large && first_column < self.keys.len() {
            hits.iter().for_each(|hit| hit.block.prefetch_keys(hit.start.into()));
        }
        for column in first_column..self.keys.len() {
            self.narrow(column, hits);
            hits = drop_empty(hits);
        }
        if layers > 1 && self.newest_only {
            hits = drop_superseded(hits);
        }
        if crosses && !self.any {
            return self.take_crossing(parts, hits, take);
        }
        if (self.values.is_some() || !self.any) && large {
            for hit in &*hits {
                hit.block.prefetch(hit.start.into(), self.keys.len());
            }
        }
        if self.values.is_some() {
            for hit in &mut *hits {
                hit.end = select_unpredictable(self.has_value(hit), hit.end, hit.start);
            }
            hits = drop_empty(hits);
        }
        take(hits)
    }

    /// Narrows the hits by a column of the key, where their blocks have that among their keys.
    fn narrow(&self, column: usize, hits: &mut [Hit]) {
        // Probes often ascend, so a long search goes on from the last one in the same groups of one of a few blocks.
        let (words, mut previous) = (self.keys[column], [None::<(Hit, Word, usize)>; 8]);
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
            (hit.start, hit.end) = (groups.start as u16, groups.end as u16);
        }
    }

    /// Hands on the hits of a stretch in which some keys have rows in several blocks of a layer.
    fn take_crossing(&self, parts: &[Part], hits: &[Hit], take: &mut Taker) -> Result<()> {
        let mut done = 0;
        for (at, first) in hits.iter().enumerate().filter(|(_, hit)| usize::from(hit.end) == hit.block.groups) {
            let (probe, key) = (first.probe as usize, self.key(first.probe as usize));
            for part in parts {
                if let Part::Resident(run, blocks) = part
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

/// Keeps the first hit of each probe.
fn drop_superseded<'h, 'a>(hits: &'h mut [Hit<'a>]) -> &'h mut [Hit<'a>] {
    let (mut kept, mut previous) = (0, u32::MAX);
    for index in 0..hits.len() {
        let hit = hits[index];
        hits[kept] = hit;
        kept += usize::from(std::mem::replace(&mut previous, hit.probe) != hit.probe);
    }
    &mut hits[..kept]
}

fn drop_empty<'h, 'a>(hits: &'h mut [Hit<'a>]) -> &'h mut [Hit<'a>] {
    let first_empty = hits.iter().take_while(|hit| !hit.is_empty()).count();
    let mut kept = first_empty;
    for index in first_empty..hits.len() {
        let hit = hits[index];
        hits[kept] = hit;
        kept += usize::from(!hit.is_empty());
    }
    &mut hits[..kept]
}
