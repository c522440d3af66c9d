//! Which files the directives of a program mean, and in which formats.

use std::path::{Path, PathBuf};

use draupnir_formats::IoError;
use draupnir_ir::report::Error;
use draupnir_ir::{ChosenBy, Format, Io};

mod folders;
pub(crate) mod forms;
mod glob;
mod redirect;
mod search;
mod sizes;
mod targets;

pub use self::folders::Folders;
pub(crate) use self::forms::{OutputForm, named_form, output_path};
pub use self::redirect::{inputs_apart, redirect};
pub(crate) use self::search::InputFiles;
pub use self::search::input_files;
pub use self::sizes::{given_rows, missing_inputs};
pub use self::targets::{check_outputs, is_input_file, is_output_file};

/// Whether the file of a directive is one of SQLite's own names, and no path.
pub fn is_uri(io: &Io, name: &str) -> bool {
    io.format == Some(Format::Sqlite) && (name.starts_with("file:") || name.starts_with(":memory:"))
}

pub(crate) fn path_in(folder: &Path, io: &Io, name: &str) -> PathBuf {
    if is_uri(io, name) || io.origin == ChosenBy::Caller { name.into() } else { folder.join(name) }
}

pub(crate) fn io_error(error: IoError, relation: &str) -> Error {
    Error::io(format_args!("{} {} for `{relation}`", error.action, error.path.display()), &error.source)
}
