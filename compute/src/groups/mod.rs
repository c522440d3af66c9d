//! The compute operators that take each group of rows in order, from a `Sorted` cursor.
//!
//! Groups are independent, so each thread runs an operator of its own on some of them.

mod best;
mod calls;
mod fold;
mod summary;

pub use self::best::BestSymbols;
pub use self::calls::GroupCalls;
pub use self::fold::GroupFold;
pub use self::summary::{RunningFold, Summariser};
