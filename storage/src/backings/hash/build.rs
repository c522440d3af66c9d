//! Builds a run of the hash table: splits blocks into partitions, in passes, and then makes each partition's table.
//!
//! All that lies between two passes is blocks, which may be evicted. A worker holds one sort's worth of rows.

use draupnir_cursors::{BATCH, Result};
use parking_lot::Mutex;

use super::locate::{Partitions, partition_of};
use crate::block::{Fragments, buckets::absorb};
use crate::block::{LeafRef, Row};
use crate::collect::SortBuffer;
use crate::run::{KnownRows, Run, RunBuilder};

/// The blocks of each partition. The number of partitions is a power of two.
pub type Partitioned = Vec<Vec<LeafRef>>;

/// A pass writes to 2^8 partitions at most, whose open cache lines then fit the first-level cache.
const MOST_BITS_PER_PASS: u32 = 8;

/// A task of a pass leaves a partly filled block in each partition, so it should read at least this many.
const LEAST_TASK_BLOCKS: usize = 16;

/// Makes one run of some inputs, without the rows that are `known`.
pub fn run(
    builder: &RunBuilder,
    inputs: Vec<Partitioned>,
    known: Option<KnownRows>,
) -> Result<Option<Run<Partitions>>> {
    // A bitmap takes room by its bytes, whatever the number of its rows.
    let weight: usize = inputs.iter().flatten().flatten().map(|block| block.rows.min(block.page.len() / 2)).sum();
    // An eighth of a block is left for the partitions that chance makes larger than the mean.
    let count = weight.div_ceil(builder.workspace.block_rows(builder.arity) * 7 / 8).next_power_of_two();
    let mut partitions: Vec<Mutex<Vec<LeafRef>>> = (0..count).map(|_| Mutex::default()).collect();
    for mut input in inputs {
        while input.len() < count {
            input = split(builder, input, count)?;
        }
        let surplus = input.len() / count;
        input.into_iter().enumerate().for_each(|(at, blocks)| partitions[at / surplus].get_mut().extend(blocks));
    }
    builder.workspace.share(count, |tasks| -> Result<()> {
        let mut known = known.map(|open| open()).transpose()?;
        let mut sort_buffer = [builder.sort_buffer()];
        let mut writer = builder.writer();
        for task in tasks {
            let mut blocks = partitions[task].lock();
            if known.is_none() && blocks.len() <= 1 && blocks.iter().all(|block| !block.is_intermediate) {
                continue;
            }
            let mut fragments = Fragments::new(builder.merge);
            let mut flush = |_, sort_buffer: &mut SortBuffer| {
                sort_buffer.drain(known.as_deref_mut(), &mut writer)?;
                fragments.push(writer.finish()?)
            };
            scatter(builder, std::mem::take(&mut blocks), 0, &mut sort_buffer, &mut flush)?;
            *blocks = builder.merge_fragments(fragments, None)?.into_vec()?;
        }
        Ok(())
    })?;
    Partitions::run(&builder.page_group, partitions.into_iter().map(Mutex::into_inner).collect())
}

/// Splits each partition by the next bits of the hash, as one of the fewest passes that lead to `goal` partitions.
fn split(builder: &RunBuilder, input: Partitioned, goal: usize) -> Result<Partitioned> {
    let workspace = &builder.workspace;
    // The rows of one sort are shared out among the partitions, and each should still write a batch at a time.
    let most_bits = (workspace.sort_rows(builder.arity) / BATCH).max(4).ilog2().min(MOST_BITS_PER_PASS);
    let used_bits = input.len().ilog2();
    let missing_bits = goal.ilog2() - used_bits;
    let fan_out = 1 << missing_bits.div_ceil(missing_bits.div_ceil(most_bits));
    let task_blocks = input.iter().map(Vec::len).sum::<usize>().div_ceil(workspace.workers()).max(LEAST_TASK_BLOCKS);
    let mut output = vec![Vec::new(); input.len() * fan_out];
    let mut tasks = Vec::new();
    for (parent, blocks) in input.into_iter().enumerate() {
        tasks.extend(blocks.chunks(task_blocks).map(|blocks| (parent, blocks.to_vec())));
    }
    let output_of_tasks = workspace.map(tasks, |(parent, blocks)| {
        let mut sort_buffers: Vec<_> = (0..fan_out).map(|_| builder.sort_buffer()).collect();
        let mut writer = builder.writer();
        writer.intermediate = true;
        let mut written = Vec::new();
        scatter(builder, blocks, used_bits, &mut sort_buffers, &mut |child, sort_buffer| {
            // A buffer that has had sets, or most of a block, gives its memory back, since all buffers may in turn.
            let is_grown = sort_buffer.entries() > sort_buffer.rows.len().min(2 * share_of(builder, fan_out));
            sort_buffer.drain_unsorted(&mut writer)?;
            if is_grown {
                *sort_buffer = builder.sort_buffer();
            }
            written.extend(writer.finish()?.into_vec()?.into_iter().map(|block| (parent * fan_out + child, block)));
            Ok(())
        })?;
        Ok(written)
    })?;
    output_of_tasks.into_iter().flatten().for_each(|(partition, block)| output[partition].push(block));
    Ok(output)
}

/// The entries that one of `count` buffers may hold. A lone one sorts, and the others only wait for a block to fill.
fn share_of(builder: &RunBuilder, count: usize) -> usize {
    let share = builder.workspace.sort_rows(builder.arity) / count;
    if count == 1 { share } else { share.min(builder.workspace.block_rows(builder.arity) / 2) }
}

/// Moves the rows of some blocks to the buffers that the bits of their hashes after `used_bits` pick. It calls `flush`
/// with the number of each buffer that has had its share, and at the end with all that hold anything.
fn scatter(
    builder: &RunBuilder,
    blocks: Vec<LeafRef>,
    used_bits: u32,
    buffers: &mut [SortBuffer],
    flush: &mut dyn FnMut(usize, &mut SortBuffer) -> Result<()>,
) -> Result<()> {
    let share = share_of(builder, buffers.len());
    let bits = buffers.len().ilog2();
    let mut flush_from = |least: usize, at: usize, buffer: &mut SortBuffer| {
        if buffer.entries() >= least || buffer.is_full() { flush(at, buffer) } else { Ok(()) }
    };
    for leaf in blocks {
        let pinned = leaf.pin()?;
        let block = pinned.block();
        let mut targets = builder.workspace.budget().allocate_zeroed(size_of::<u64>() * block.groups)?;
        let targets = targets.words_mut();
        if bits > 0 {
            for column in &block.keys[..builder.hashed_len.unwrap_or(0)] {
                targets.iter_mut().zip(column.iter()).for_each(|(hash, word)| *hash = absorb(*hash, word));
            }
            targets.iter_mut().for_each(|hash| *hash = partition_of(*hash << used_bits, bits) as u64);
        }
        if !block.is_flat() {
            for (group, &at) in targets.iter().enumerate() {
                buffers[at as usize].push_set(&block.key(group).collect::<Row>(), block.set(group))?;
                flush_from(share, at as usize, &mut buffers[at as usize])?;
            }
            continue;
        }
        if let [only] = buffers {
            only.rows.extend_from_packed(&block.keys, 0..block.groups)?;
        } else {
            let mut counts = vec![0; buffers.len()];
            targets.iter().for_each(|&at| counts[at as usize] += 1);
            for (column, packed) in block.keys.iter().enumerate() {
                let rooms =
                    buffers.iter_mut().zip(&counts).map(|(buffer, &rows)| buffer.rows.columns[column].append(rows));
                let mut rooms = rooms.map(|room| Ok(room?.iter_mut())).collect::<Result<Vec<_>>>()?;
                for (word, &at) in packed.iter().zip(&*targets) {
                    rooms[at as usize].next().into_iter().for_each(|place| *place = word);
                }
            }
        }
        buffers.iter_mut().enumerate().try_for_each(|(at, buffer)| flush_from(share, at, buffer))?;
    }
    buffers.iter_mut().enumerate().try_for_each(|(at, buffer)| flush_from(1, at, buffer))
}
