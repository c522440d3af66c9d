//! What a seek in a keyed backing looks for, where it looks, and what it finds.

use std::hint::select_unpredictable;
use std::ops::Range;
use std::sync::Arc;

use draupnir_cursors::{Probes, Result, Word};

use crate::block::{BLOCKS_AHEAD, Block, Pinned, Row};
use crate::run::{InnerLevel, Run, RunBuilder, SpilledReader};

/// How many look-ups are made before any is unpacked. What they touch stays in the first-level cache.
pub const STRETCH: usize = 256;

/// With fewer probes, the passes over a stretch cost more to set up than they save.
pub const LEAST_STRETCH: usize = 4;

/// Layers up to this size stay in the second-level cache, and gain nothing from a prefetch.
const CACHED_BYTES: usize = 256 << 10;

pub type Taker<'t> = dyn FnMut(&[Hit]) -> Result<()> + 't;

/// The directory of a run, as a cursor uses it.
pub trait Locate: Sized {
    /// Gives `take` the hits in some layers, the newest of which comes first.
    fn locate(search: &KeySearch, layers: &mut [Layer<Self>], take: impl FnMut(&[Hit]) -> Result<()>) -> Result<()>;
}

/// The groups of one block that a probe found.
#[derive(Clone, Copy)]
pub struct Hit<'a> {
    pub block: &'a Block<'a>,
    pub probe: u32,
    pub start: u16,
    pub end: u16,
}

impl<'a> Hit<'a> {
    #[inline]
    pub fn new(block: &'a Block<'a>, probe: usize, groups: Range<usize>) -> Self {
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

/// The head or one run of a keyed backing, as a cursor holds it.
pub enum Layer<'a, D = InnerLevel> {
    Head(Block<'a>),
    Resident(&'a Run<D>, Arc<[Pinned]>),
    /// Only the block that was read last is pinned. The reader is there if the run's list has spilled.
    Paged(&'a Run<D>, Option<(usize, Pinned)>, Option<SpilledReader<'a>>),
}

impl<D> Layer<'_, D> {
    pub fn blocks(&self) -> usize {
        match self {
            Self::Head(_) => 1,
            Self::Resident(run, _) | Self::Paged(run, ..) => run.len(),
        }
    }

    pub fn rows(&self) -> u64 {
        match self {
            Self::Head(block) => block.groups as u64,
            Self::Resident(run, _) | Self::Paged(run, ..) => run.rows,
        }
    }

    #[inline]
    pub fn block(&mut self, index: usize) -> Result<&Block<'_>> {
        Ok(match self {
            Self::Head(block) => block,
            Self::Resident(_, blocks) => blocks[index].block(),
            Self::Paged(run, held, spilled) => {
                let follows = held.take_if(|(held, _)| *held != index).is_some_and(|(before, _)| before + 1 == index);
                match (held, spilled) {
                    (Some((_, pinned)), _) => pinned.block(),
                    (held, Some(spilled)) => held.insert((index, spilled.pin(index, follows)?)).1.block(),
                    (held, None) => {
                        let later = run.blocks.get(index + BLOCKS_AHEAD).filter(|_| follows);
                        later.into_iter().for_each(|later| later.page.read_ahead());
                        held.insert((index, run.blocks[index].pin()?)).1.block()
                    }
                }
            }
        })
    }

    pub fn is_large(&self) -> bool {
        matches!(self, Self::Resident(run, _) if run.bytes > CACHED_BYTES)
    }
}

/// Which hits the caller of a search needs.
#[derive(Clone, Copy, PartialEq)]
pub enum Wanted {
    /// All hits, in the order of the probes.
    All,
    /// One hit for each probe that has any, in the order of the probes.
    First,
    /// One hit for each probe that has any, in any order.
    Any,
}

/// What a seek looks for.
#[derive(Clone, Copy)]
pub struct KeySearch<'p> {
    /// The columns that select groups.
    pub keys: &'p [&'p [Word]],
    /// If the probes are whole rows, their last column.
    pub values: Option<&'p [Word]>,
    pub len: usize,
    /// A folded key is in force in the newest layer that has it.
    pub newest_only: bool,
    pub wanted: Wanted,
    /// For a hash table, the number of columns that are hashed.
    pub hashed_len: usize,
}

impl<'p> KeySearch<'p> {
    #[inline]
    pub fn new(probes: &Probes<'p>, builder: &RunBuilder, wanted: Wanted) -> Self {
        let key_len = builder.merge.key_len(builder.arity);
        Self {
            keys: &probes.keys[..key_len.min(probes.keys.len())],
            values: probes.keys.get(builder.arity - 1).copied(),
            len: probes.len,
            newest_only: builder.merge.state_len() > 0 && probes.keys.len() >= key_len,
            wanted,
            hashed_len: builder.hashed_len.unwrap_or(0),
        }
    }

    #[inline]
    pub fn key(&self, probe: usize) -> Row {
        match self.keys {
            [lead] => Row::from_buf_and_len([lead[probe], 0, 0, 0], 1),
            keys => keys.iter().map(|column| column[probe]).collect(),
        }
    }

    /// Whether the groups hold the probe's value, if it has one.
    #[inline]
    fn has_value(&self, hit: &Hit) -> bool {
        let Some(values) = self.values else { return true };
        let narrowed = self.keys.len() == hit.block.keys.len() && hit.block.is_flat();
        narrowed || hit.block.holds(hit.groups(), values[hit.probe as usize])
    }

    /// Hands on a hit if it has the probe's rows, and says whether the search for that probe is over.
    #[inline(always)]
    pub fn deliver_one(&self, hit: Hit, take: &mut impl FnMut(&[Hit]) -> Result<()>) -> Result<bool> {
        if hit.is_empty() {
            return Ok(false);
        }
        let found = self.has_value(&hit);
        if found {
            take(&[hit])?;
        }
        Ok(self.newest_only || (found && self.wanted != Wanted::All))
    }

    /// Hands on the hits that have their probes' rows. If the layers are `large`, it first starts to load those rows.
    #[inline]
    pub fn deliver(&self, mut hits: &mut [Hit], large: bool, take: &mut Taker) -> Result<()> {
        if (self.values.is_some() || self.wanted == Wanted::All) && large {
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
}

/// Keeps the first hit of each probe.
#[inline]
pub fn drop_superseded<'h, 'a>(hits: &'h mut [Hit<'a>]) -> &'h mut [Hit<'a>] {
    let mut kept = 0;
    let mut previous = u32::MAX;
    for index in 0..hits.len() {
        let hit = hits[index];
        hits[kept] = hit;
        kept += usize::from(std::mem::replace(&mut previous, hit.probe) != hit.probe);
    }
    &mut hits[..kept]
}

#[inline]
pub fn drop_empty<'h, 'a>(hits: &'h mut [Hit<'a>]) -> &'h mut [Hit<'a>] {
    let first_empty = hits.iter().take_while(|hit| !hit.is_empty()).count();
    let mut kept = first_empty;
    for index in first_empty..hits.len() {
        let hit = hits[index];
        hits[kept] = hit;
        kept += usize::from(!hit.is_empty());
    }
    &mut hits[..kept]
}
