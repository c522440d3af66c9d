//! Rows as JSON: in one array, or as values that follow each other, as those of JSON Lines and of `jq` do.

mod read;
mod template;
mod tokens;
mod write;

pub(super) use read::{JsonParser, first_keys, keeps_to_lines, rows_end, starts_with_row};
pub use write::JSON_SEPARATOR;
pub(super) use write::{print_row, print_value};
