//! Evaluates terms and comparisons over columns, with one dispatch for each operation and batch.
//!
//! A term is compiled to a list of steps over registers of one word per row. A string in flight is a place in the
//! evaluator's own buffer: only the final value of a term enters the dictionary. An operation that fails marks its
//! row and goes on, because the failure is an error only if the row passes the rest of its rule.

mod code;
mod compare;
mod evaluator;
mod known_texts;
mod range;
#[cfg(test)]
mod tests;
mod text;

pub(crate) use code::{Term, Test};
pub(crate) use evaluator::Evaluator;
pub(crate) use range::RangeValues;
