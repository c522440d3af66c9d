//! Evaluates terms and comparisons over columns, with one dispatch for each operation and batch.
//!
//! A term is compiled to a list of steps over registers of one word per row. A string in flight is a place in the
//! evaluator's own buffer: only the final value of a term enters the dictionary. An operation that fails marks its
//! row and goes on, because the failure is an error only if the row passes the rest of its rule.

mod arithmetic;
mod checked;
mod code;
mod compare;
mod conversions;
mod evaluator;
pub(crate) mod exact;
mod faults;
mod frame;
mod narrow;
mod numeric;
mod pattern;
mod range;
mod refusal;
#[cfg(test)]
mod tests;
mod text;
mod value;
mod warnings;

pub(crate) use arithmetic::Arithmetic;
pub(crate) use code::{Context, Term, Test};
pub(crate) use conversions::{convert, print};
pub(crate) use evaluator::Evaluator;
pub(crate) use exact::ExactSum;
pub(crate) use pattern::{pattern_fault, pattern_warning, with_patterns};
pub(crate) use range::RangeValues;
pub(crate) use refusal::{Failure, Refusal, SWITCH};
pub(crate) use text::{OUTSIDE, negative_start};
pub(crate) use value::{encode, field_kind, show};
pub(crate) use warnings::{KEPT_WARNINGS, Warnings};
