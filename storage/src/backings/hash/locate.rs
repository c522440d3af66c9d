//! Finds the groups of a batch of probes in the layers of a hash table.
//!
//! A stretch of probes takes three passes: one starts to load the buckets, one starts to load the rows that their tags
//! point to, and one compares the keys. The cache misses of each pass overlap.

use std::ops::Range;

use draupnir_cursors::{Result, Word, prefetch};

use crate::PageGroup;
use crate::backings::search::{
    Hit, KeySearch, LEAST_STRETCH, Layer, Locate, STRETCH, Taker, Wanted, drop_empty, drop_superseded,
};
use crate::block::buckets::{self, Bucket};
use crate::block::{Block, LeafRef, narrow};
use crate::run::Run;

/// The directory of a run of the hash table.
pub struct Partitions {
    /// The logarithm of the number of partitions.
    bits: u32,
    /// The first block of each partition, and then the number of blocks.
    starts: Vec<u32>,
}

/// The partition of a hash, out of `2^bits`.
#[inline(always)]
pub fn partition_of(hash: u64, bits: u32) -> usize {
    (hash >> 1 >> (u64::BITS - 1 - bits)) as usize
}

impl Partitions {
    /// Makes a run of the finished blocks of each partition, if there are any.
    pub fn run(page_group: &PageGroup, partitions: Vec<Vec<LeafRef>>) -> Result<Option<Run<Self>>> {
        let memory = page_group.budget().reserve(size_of::<u32>() * (partitions.len() + 1))?;
        let mut directory = Self { bits: partitions.len().ilog2(), starts: vec![0; partitions.len() + 1] };
        let mut blocks = Vec::new();
        for (partition, end) in partitions.into_iter().zip(&mut directory.starts[1..]) {
            blocks.extend(partition);
            *end = blocks.len() as u32;
        }
        Ok((!blocks.is_empty()).then(|| Run::with_directory(page_group, blocks, directory, memory)))
    }

    pub fn count(&self) -> usize {
        1 << self.bits
    }

    #[inline(always)]
    pub fn blocks(&self, partition: usize) -> Range<usize> {
        self.starts[partition] as usize..self.starts[partition + 1] as usize
    }
}

impl Locate for Partitions {
    fn locate(
        search: &KeySearch,
        layers: &mut [Layer<Self>],
        mut take: impl FnMut(&[Hit]) -> Result<()>,
    ) -> Result<()> {
        let is_paged = layers.iter().any(|layer| matches!(layer, Layer::Paged(..)));
        if is_paged || search.len < LEAST_STRETCH || search.keys.len() < search.hashed_len {
            find_singly(search, layers, &mut take)
        } else {
            find_in_stretches(search, layers, &mut take)
        }
    }
}

#[inline(always)]
fn hash_of(search: &KeySearch, probe: usize) -> u64 {
    search.keys.iter().take(search.hashed_len).fold(0, |hash, column| buckets::absorb(hash, column[probe]))
}

/// The blocks of a run that may hold the rows of a probe.
#[inline(always)]
fn blocks_of(run: &Run<Partitions>, search: &KeySearch, probe: usize, hash: u64) -> Range<usize> {
    let blocks = run.directory.blocks(partition_of(hash, run.directory.bits));
    if blocks.end - blocks.start <= 1 { blocks } else { blocks_among(run, blocks, search, probe) }
}

/// The blocks that may hold the rows of a probe, among the ascending `blocks` of one partition.
#[inline(never)]
fn blocks_among(run: &Run<Partitions>, blocks: Range<usize>, search: &KeySearch, probe: usize) -> Range<usize> {
    let order = |row: &[Word]| row[..search.keys.len()].iter().copied().cmp(search.keys.iter().map(|it| it[probe]));
    let start = blocks.start + run.blocks[blocks.clone()].partition_point(|block| order(&block.last).is_lt());
    let end =
        if search.wanted == Wanted::All || search.values.is_some() { blocks.end } else { blocks.end.min(start + 1) };
    start..start + run.blocks[start..end].partition_point(|block| order(&block.first).is_le())
}

/// The groups of a probe in a block or a head. A head has no buckets, and is searched in its order.
#[inline(always)]
fn find<'a>(block: &'a Block<'a>, search: &KeySearch, probe: usize, hash: u64) -> Hit<'a> {
    let (mut groups, matched) = match search.keys.get(..search.hashed_len) {
        Some(key) if !block.buckets.is_empty() => (block.find_hashed(hash, key, probe), key.len()),
        _ => (0..block.groups, 0),
    };
    for column in matched..block.keys.len().min(search.keys.len()) {
        if !groups.is_empty() {
            groups = narrow(&block.keys[column], groups, search.keys[column][probe]);
        }
    }
    Hit::new(block, probe, groups)
}

/// Takes one probe and one block at a time. Where their order is free, the probes go partition by partition.
fn find_singly(search: &KeySearch, layers: &mut [Layer<Partitions>], mut take: &mut Taker) -> Result<()> {
    let mut probes: smallvec::SmallVec<[_; LEAST_STRETCH]> =
        (0..search.len).map(|at| (hash_of(search, at), at)).collect();
    if search.wanted == Wanted::Any {
        probes.sort_unstable_by_key(|&(hash, _)| hash);
    }
    'probes: for (hash, probe) in probes {
        for layer in &mut *layers {
            let blocks = match layer {
                Layer::Resident(run, _) | Layer::Paged(run, ..) if search.keys.len() >= search.hashed_len => {
                    blocks_of(run, search, probe, hash)
                }
                // A commit may ask for the set of a key that lacks the last hashed column, which any block may have.
                _ => 0..layer.blocks(),
            };
            for index in blocks {
                if search.deliver_one(find(layer.block(index)?, search, probe, hash), &mut take)? {
                    continue 'probes;
                }
            }
        }
    }
    Ok(())
}

/// The search for one probe in one block.
#[derive(Clone, Copy)]
struct Lookup<'a> {
    block: &'a Block<'a>,
    home: &'a Bucket,
    hash: u64,
    probe: usize,
}

/// Takes the probes in stretches. No layer is paged.
fn find_in_stretches(search: &KeySearch, layers: &[Layer<Partitions>], take: &mut Taker) -> Result<()> {
    let is_large = layers.iter().any(Layer::is_large);
    let mut lookups = Vec::with_capacity(STRETCH + layers.len());
    let mut hits = Vec::with_capacity(lookups.capacity());
    for probe in 0..search.len {
        let hash = hash_of(search, probe);
        for layer in layers {
            match layer {
                // One search of the first column, with no branch, rules most keys out of a head.
                Layer::Head(block) if search.keys.first().is_some_and(|lead| !block.has_lead(lead[probe])) => {}
                Layer::Head(block) => lookups.push(Lookup { block, home: &buckets::FULL, hash, probe }),
                Layer::Resident(run, pinned) => {
                    for index in blocks_of(run, search, probe, hash) {
                        let block = pinned[index].block();
                        let home = &block.buckets[buckets::home(hash, block.buckets.len())];
                        // A bucket may lie across two cache lines.
                        prefetch(home, 0);
                        prefetch(home, home.len() - 1);
                        lookups.push(Lookup { block, home, hash, probe });
                    }
                }
                Layer::Paged(..) => unreachable!("paged layers are searched singly"),
            }
        }
        if lookups.len() < STRETCH && probe + 1 < search.len {
            continue;
        }
        drop_absent(&mut lookups);
        if is_large {
            for Lookup { block, home, hash, .. } in &lookups {
                block.prefetch_keys(buckets::first_group(home, buckets::matches(home, *hash)));
            }
        }
        hits.clear();
        hits.extend(lookups.drain(..).map(|lookup| find(lookup.block, search, lookup.probe, lookup.hash)));
        let found = drop_empty(&mut hits);
        search.deliver(if search.newest_only { drop_superseded(found) } else { found }, is_large, take)?;
    }
    Ok(())
}

/// Drops the look-ups whose bucket rules their key out, with no branch on what is loaded.
fn drop_absent(lookups: &mut Vec<Lookup>) {
    let all = &mut lookups[..];
    let mut kept = 0;
    for index in 0..all.len() {
        let lookup = all[index];
        all[kept] = lookup;
        kept += usize::from((buckets::matches(lookup.home, lookup.hash) != 0) | buckets::is_full(lookup.home));
    }
    lookups.truncate(kept);
}
