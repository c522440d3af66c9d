//! What a cursor promises. Compute operators ask for properties, never for a structure.

use serde::{Deserialize, Serialize};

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

/// How a `Coalesced` data operator folds rows. A row is a key and then a state of [`Merge::state_len`] words.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Deserialize, Serialize)]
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
    /// An [`Operation`] on integers. All its rows come before its one commit.
    By {
        /// The operation.
        operation: Operation,
        /// The word that encodes zero.
        zero: Word,
    },
}

/// The associative and commutative operations that only the loops of functions fold by.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Deserialize, Serialize)]
pub enum Operation {
    /// The wrapping product.
    Product,
    /// The bitwise and.
    And,
    /// The bitwise or.
    Or,
    /// The bitwise exclusive or.
    Xor,
}

impl Merge {
    /// Folds the states of two rows with one key.
    #[inline]
    pub fn combine(self, left: Word, right: Word) -> Word {
        match self {
            Self::Distinct => left,
            Self::Min => left.min(right),
            Self::Max => left.max(right),
            Self::Sum { zero } => left.wrapping_add(right).wrapping_sub(zero),
            Self::By { operation, zero } => {
                let left = left ^ zero;
                let right = right ^ zero;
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
    #[inline]
    pub fn is_exact(self) -> bool {
        matches!(self, Self::Sum { .. } | Self::By { .. })
    }

    /// How many columns at the end of a row are folded.
    #[inline]
    pub fn state_len(self) -> usize {
        usize::from(self != Self::Distinct)
    }

    /// How many of `arity` columns are the key.
    #[inline]
    pub fn key_len(self, arity: usize) -> usize {
        arity - self.state_len()
    }
}
