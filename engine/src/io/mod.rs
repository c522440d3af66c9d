//! Carries out `.input` and `.output`: joins the file formats to the dictionary, the budget and the threads.

mod advice;
mod destination;
mod doubts;
mod facts;
mod folders;
mod forms;
mod given;
mod glob;
mod input;
mod layouts;
mod loader;
mod merges;
mod output;
mod partitions;
mod passes;
mod records;
mod redirect;
mod resolver;
mod search;
mod targets;
#[cfg(test)]
mod tests;

pub(crate) use self::folders::Folders;

use std::path::{Path, PathBuf};

use draupnir_formats::IoError;
use draupnir_ir::{Format, Io, Origin};

use crate::Error;

pub(crate) use advice::merged_rows;
pub(crate) use destination::Staged;
pub(crate) use doubts::Doubts;
pub(crate) use facts::encode_facts;
pub(crate) use forms::Form;
pub(crate) use input::Loading;
pub(crate) use layouts::Layouts;
pub(crate) use merges::Merges;
pub(crate) use output::{Output, Writer};
pub(crate) use passes::{Passes, Push};
pub(crate) use records::Builder;
pub(crate) use redirect::{inputs_apart, redirect};
pub(crate) use resolver::Resolver;
pub(crate) use search::input_files;
pub(crate) use targets::check_outputs;

/// Whether the file of a directive is one of SQLite's own names, and no path.
pub(crate) fn is_uri(io: &Io, name: &str) -> bool {
    io.format == Some(Format::Sqlite) && (name.starts_with("file:") || name.starts_with(":memory:"))
}

fn path_in(folder: &Path, io: &Io, name: &str) -> PathBuf {
    if is_uri(io, name) || io.origin == Origin::Caller { name.into() } else { folder.join(name) }
}

fn io_error(error: IoError, relation: &str) -> Error {
    Error::io(format_args!("{} {} for `{relation}`", error.action, error.path.display()), &error.source)
}
