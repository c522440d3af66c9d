//! A run of one column as one plain bitmap, in which a test is a single look.

use draupnir_cursors::{Result, Word};

use crate::block::Pinned;
use crate::{Budget, Buffer, kernels};

/// It holds a word for each cell from the least value to the greatest.
pub struct Members {
    origin: u64,
    masks: Buffer,
}

impl Members {
    pub(super) fn new(budget: &Budget, origin: u64, cells: u64, blocks: &[Pinned]) -> Result<Self> {
        let mut buffer = budget.allocate_zeroed(size_of::<u64>() * cells as usize)?;
        let masks = buffer.words_mut();
        for block in blocks.iter().map(Pinned::block) {
            block.try_pieces(0..block.groups, |set| {
                (0..set.entries()).for_each(|index| masks[(set.cell(index) - origin) as usize] |= set.mask(index));
                Ok(())
            })?;
        }
        Ok(Self { origin, masks: buffer })
    }

    /// Says which values are among them.
    pub fn test(&self, values: &[Word], found: &mut [bool]) {
        kernels::test_bits(self.masks.words(), self.origin, values, found);
    }
}
