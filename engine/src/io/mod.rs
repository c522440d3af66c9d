//! Carries out `.input` and `.output`: joins the file formats to the dictionary, the budget and the threads.

mod facts;
mod input;
mod output;
mod passes;
mod resolver;
mod targets;
#[cfg(test)]
mod tests;

use draupnir_datalog::program::{Io, Relation};
use draupnir_formats::{IoError, Layout};

pub(crate) use facts::encode_facts;
pub(crate) use input::load;
pub(crate) use output::{Output, Staged, Writer};
pub(crate) use passes::{Passes, Push};
pub(crate) use targets::check_outputs;

use crate::Error;
use crate::expr::field_kind;

fn layout(io: &Io, relation: &Relation) -> Layout {
    let fields = relation.columns.iter().map(|column| field_kind(column.kind)).collect();
    Layout { fields, delimiter: io.delimiter.clone(), headers: io.headers }
}

fn io_error(error: IoError, relation: &str) -> Error {
    Error::io(format_args!("{} {} for `{relation}`", error.action, error.path.display()), &error.source)
}
