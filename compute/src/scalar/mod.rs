//! The operations on single values, which rules and functions share: arithmetic, conversions and patterns.
//!
//! Each gives a value or a [`Refusal`]. The kernels of arithmetic take a whole [`Lane`] at once.

mod arithmetic;
mod checked;
mod conversions;
pub(crate) mod exact;
mod faults;
mod lane;
mod narrow;
mod numeric;
mod pattern;
mod refusal;
mod search;
mod value;

pub(crate) use self::arithmetic::Arithmetic;
pub(crate) use self::conversions::{convert, parse, print, substring};
pub(crate) use self::exact::ExactSum;
pub(crate) use self::faults::Faults;
pub(crate) use self::lane::Lane;
pub(crate) use self::numeric::zero_of;
pub(crate) use self::pattern::with_patterns;
pub use self::pattern::{pattern_fault, pattern_warning};
pub use self::refusal::{Failure, Refusal, SWITCH};
pub(crate) use self::refusal::{Fault, OUTSIDE, negative_start};
pub(crate) use self::search::find;
pub use self::value::{encode, show};
