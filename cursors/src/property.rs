//! What a cursor promises. Compute operators ask for properties, never for a structure.

use crate::Word;

/// A promise about the rows of a data operator. Keys are leading columns, given by their number.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Property {
    /// One row for each key, folded by the data operator's [`Merge`].
    Coalesced,
    /// Rows that agree on this many columns are found together by a seek.
    Clustered(usize),
    /// Rows are in the order of the words of this many columns, so a seek takes any shorter key and a range after it.
    /// For numbers that is the order of the values.
    Sorted(usize),
    /// Nothing changes while the cursor lives, so it can be read again from its head.
    Closed,
}

/// How a `Coalesced` data operator folds rows. All but `Distinct` fold the last column and take the others as the key.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Merge {
    /// Equal rows are one row.
    Distinct,
    /// The least word.
    Min,
    /// The greatest word.
    Max,
    /// The wrapping sum. A sum cannot be recursive, so all its rows come before its one commit.
    Sum {
        /// The word that encodes zero.
        zero: Word,
    },
    /// Another operation on integers, which takes its rows as a sum does.
    By {
        /// Which.
        operation: Operation,
        /// The word that encodes zero.
        zero: Word,
    },
}

/// The associative and commutative operations that only the loops of functions fold by.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Operation {
    /// It wraps.
    Product,
    /// Of each bit.
    And,
    /// Of each bit.
    Or,
    /// Of each bit.
    Xor,
}

impl Merge {
    /// Folds the last columns of two rows with one key.
    #[inline]
    pub fn combine(self, left: Word, right: Word) -> Word {
        match self {
            Self::Distinct => left,
            Self::Min => left.min(right),
            Self::Max => left.max(right),
            Self::Sum { zero } => left.wrapping_add(right).wrapping_sub(zero),
            Self::By { operation, zero } => {
                let (left, right) = (left ^ zero, right ^ zero);
                zero ^ match operation {
                    Operation::Product => left.wrapping_mul(right),
                    Operation::And => left & right,
                    Operation::Or => left | right,
                    Operation::Xor => left ^ right,
                }
            }
        }
    }

    /// Whether each row must come exactly once, and before the one commit.
    pub fn is_exact(self) -> bool {
        matches!(self, Self::Sum { .. } | Self::By { .. })
    }

    /// How many of `arity` columns are the key.
    #[inline]
    pub fn key_len(self, arity: usize) -> usize {
        if self == Self::Distinct { arity } else { arity - 1 }
    }
}
