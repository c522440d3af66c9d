//! How an aggregate over a range of positions is answered without visiting its items.
//!
//! The items are folded for each key and position, an ordered-group operator makes a [`Summary`] of them, and a look-up
//! finds the fold of a [`FoldedRange`] there with a few seeks.

use draupnir_cursors::Merge;
use draupnir_ir::VariableId;
use serde::{Deserialize, Serialize};

/// The form of a flow that summarises the items of each key.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize)]
pub enum Summary {
    /// Each position, with the fold of all items up to it. That serves a range with no lower limit, and any range of a
    /// sum, as the difference of two rows.
    Running,
    /// A tree of blocks of neighbouring positions: each row has a level, the last position of a block, and its fold. A
    /// block of level 0 is one position, and any other is made of whole blocks of the level below.
    Blocks,
}

impl Summary {
    /// The blocks that make one of the next level. Reading that many rows costs about as much as a seek.
    pub const FAN_OUT: usize = 16;

    /// The levels of blocks. One of the highest has a million positions, so a look-up reads few of them.
    pub const LEVELS: usize = 6;
}

/// One end of a range.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize)]
pub struct RangeLimit {
    /// Has the value at which the range ends.
    pub variable: VariableId,
    /// Whether that value itself is outside.
    pub is_strict: bool,
}

/// The positions whose items a look-up folds. An empty range has a sum of zero, and no extreme.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize)]
pub struct FoldedRange {
    /// Where it starts, unless that is before all positions.
    pub lower: Option<RangeLimit>,
    /// Where it ends.
    pub upper: RangeLimit,
    /// Whether the positions are floats, whose zeros are equal and whose NaN is in no range.
    pub is_float: bool,
    /// A sum, or an extreme.
    pub merge: Merge,
    /// The form of the flow that is read.
    pub summary: Summary,
}
