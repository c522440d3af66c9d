//! The inputs and outputs of a dataflow. Internal to Draupnir: no stable API.
//!
//! This crate carries out `.input` and `.output`. It joins the formats, which know only bytes and words, to the dictionary,
//! the budget and the workers. Each module uses only those before it.
//!
//! | Module | Job |
//! |---|---|
//! | `quota`, `options` | the options of a call, and the limit on what a sandbox writes |
//! | `paths`, `sandbox` | which files the directives mean, and which of them a program may use |
//! | `layouts`, `records`, `resolver` | relations as the formats see them, and from ids to texts |
//! | `feeds`, `session` | one call, with its way to the host's iterators |
//! | `kept` | the outputs that the host reads |
//! | `input`, `output` | the [`Source`](draupnir_runtime::Source) and the [`Outputs`](draupnir_runtime::Outputs) of a dataflow |

mod feeds;
mod flatten;
mod input;
mod kept;
mod layouts;
mod options;
mod output;
mod paths;
mod quota;
mod records;
mod resolver;
pub mod sandbox;
mod session;
#[cfg(test)]
mod tests;

pub use input::{InputReader, RelationInput};
pub use kept::{Kept, KeptReader, Selection};
pub use layouts::Layouts;
pub use options::RunOptions;
pub use output::{OutputWriter, Staged, Written};
pub use paths::{
    Folders, check_outputs, given_rows, input_files, inputs_apart, is_input_file, is_output_file, is_uri,
    missing_inputs, redirect,
};
pub use records::RecordBuilder;
pub use resolver::Resolver;
pub use session::Session;
