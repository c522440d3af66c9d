//! One value of any kind, to and from the text that a field holds.

mod lenient;
mod parse;
mod print;

pub(crate) use lenient::is_null;
pub(crate) use parse::{Unexpected, parse, parse_number, parse_prefix, parse_whole};
pub(crate) use print::{print, print_nested, print_parts, print_word, quote_nested_symbol};
