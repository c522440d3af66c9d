//! A Bloom filter with one hash function, for a small, scattered set. It rules out most other values in one look.

use draupnir_cursors::word::GOLDEN_RATIO;
use draupnir_cursors::{Result, Word};

use crate::backings::search::Layer;
use crate::{Budget, Buffer};

/// 64 KiB, which stay in the second-level cache.
const BITS: u32 = 19;

/// With more values than this, over a sixteenth of the others would pass.
pub const MOST_VALUES: u64 = 1 << (BITS - 4);

pub struct BloomFilter(Buffer);

#[inline]
fn bit_of(value: Word) -> usize {
    (value.wrapping_mul(GOLDEN_RATIO) >> (u64::BITS - BITS)) as usize
}

impl BloomFilter {
    /// The filter of a lone column, if that is small enough.
    pub fn new(budget: &Budget, layers: &mut [Layer]) -> Result<Option<Self>> {
        if layers.iter().map(Layer::rows).sum::<u64>() > MOST_VALUES {
            return Ok(None);
        }
        let mut buffer = budget.allocate_zeroed(1 << (BITS - 3))?;
        for layer in layers {
            for index in 0..layer.blocks() {
                let block = layer.block(index)?;
                block.try_pieces(0..block.groups, |set| {
                    set.for_each(|value| buffer[bit_of(value) / 8] |= 1 << (bit_of(value) % 8));
                    Ok(())
                })?;
            }
        }
        Ok(Some(Self(buffer)))
    }

    /// The places of the values that may be in the set.
    pub fn candidates(&self, values: &[Word]) -> Vec<usize> {
        let bits = &self.0[..1 << (BITS - 3)];
        (0..values.len()).filter(|&at| bits[bit_of(values[at]) / 8] >> (bit_of(values[at]) % 8) & 1 == 1).collect()
    }
}
