//! Where outputs go, and whether they can. This is settled before any work is done.

use std::collections::HashMap;
use std::path::PathBuf;

use draupnir_datalog::program::{Io, Origin, Place, Program};
use draupnir_datalog::{Diagnostic, Sources};
use draupnir_formats::Target;

use super::{is_uri, path_in};
use crate::{Error, ErrorKind, Options};

/// The file of an `.output` directive, unless it goes to standard output.
pub(super) fn output_path(io: &Io, options: &Options) -> Option<PathBuf> {
    match &io.place {
        Place::File(name) if io.origin == Origin::Caller => Some(name.into()),
        Place::File(name) => options.output_folder().map(|folder| path_in(folder, io, name)),
        Place::Standard => None,
    }
}

/// Refuses an output that cannot be written, and two that would replace each other with no warning.
///
/// The front end warns of two outputs that name one file, but cannot see that different names lead to one.
pub(crate) fn check_outputs(program: &Program, sources: &Sources, options: &Options) -> Result<(), Error> {
    let mut claimed = HashMap::new();
    for relation in &program.relations {
        for io in &relation.outputs {
            let is_path = matches!(&io.place, Place::File(name) if !is_uri(io, name));
            let Some(path) = output_path(io, options).filter(|_| is_path) else { continue };
            let target = Target::resolve(&path).map_err(|error| {
                let diagnostic = Diagnostic::error(io.span, error.to_string());
                Error::in_program(ErrorKind::Io, &diagnostic, sources).caused_by(&error.source)
            })?;
            let Target::File(file) = target else { continue };
            // A directive that merely repeats another loses nothing.
            let format = |io: &Io| Io { format: Some(super::Form::of_output(io, options).format), ..io.clone() };
            let is_new = |other: &Io| [other.origin, io.origin].contains(&Origin::Caller);
            if let Some((other_name, other)) = claimed.insert(file, (&relation.name, io))
                && !format(other).can_share_with(&format(io), *other_name == relation.name)
                && (other.place.path() != io.place.path() || is_new(other))
            {
                let diagnostic = Diagnostic::error(io.span, format!("two outputs go to {}", path.display()))
                    .with_label(other.span, "this one goes there too")
                    .with_hint("give one of them another `filename`");
                return Err(Error::in_program(ErrorKind::BadProgram, &diagnostic, sources));
            }
        }
    }
    Ok(())
}
