//! Where outputs go, and whether they can. This is settled before any work is done.

use std::collections::HashMap;
use std::path::PathBuf;

use draupnir_datalog::program::{Io, Origin, Place, Program};
use draupnir_datalog::{Diagnostic, Sources};
use draupnir_formats::Target;

use super::{input_files, is_uri, path_in};
use crate::{Error, ErrorKind, Options};

/// The file of an `.output` directive, unless it goes to standard output.
pub(super) fn output_path(io: &Io, options: &Options) -> Option<PathBuf> {
    match &io.place {
        Place::File(name) if io.origin == Origin::Caller => Some(name.into()),
        Place::File(name) => options.output_folder().map(|folder| path_in(folder, io, name)),
        Place::Standard | Place::Given(_) | Place::Kept => None,
    }
}

/// The files that were found for inputs that name none, each with its relation.
fn found_inputs<'p>(program: &'p Program, options: &Options) -> HashMap<PathBuf, &'p str> {
    let writes_files = program.relations.iter().flat_map(|it| &it.outputs).any(|io| io.origin == Origin::Default);
    let inputs = program.relations.iter().flat_map(|relation| relation.inputs.iter().map(move |io| (relation, io)));
    let found = inputs.filter(|(_, io)| writes_files && io.origin == Origin::Default).filter_map(|(relation, io)| {
        let Place::File(name) = &io.place else { return None };
        let file = input_files(io, name, options).ok()?.files.swap_remove(0);
        // Soufflé's own choice stands.
        Some((file.canonicalize().ok().filter(|_| !file.ends_with(name))?, relation.name.as_str()))
    });
    found.collect()
}

/// Refuses an output that cannot be written, and two that would replace each other with no warning.
///
/// The front end warns of two outputs that name one file, but cannot see that different names lead to one.
pub(crate) fn check_outputs(program: &Program, sources: &Sources, options: &Options) -> Result<(), Error> {
    let (mut claimed, found) = (HashMap::new(), found_inputs(program, options));
    for relation in &program.relations {
        for io in &relation.outputs {
            let is_path = matches!(&io.place, Place::File(name) if !is_uri(io, name));
            let Some(path) = output_path(io, options).filter(|_| is_path) else { continue };
            let target = Target::resolve(&path).map_err(|error| {
                let diagnostic = Diagnostic::error(io.span, error.to_string());
                Error::in_program(ErrorKind::Io, &diagnostic, sources).caused_by(&error.source)
            })?;
            let refuse = |kind, message, hint| {
                Err(Error::in_program(kind, &Diagnostic::error(io.span, message).with_hint(hint), sources))
            };
            if !options.exact_files && super::Form::of_output(io, options).belies(&path) {
                let message = format!("{} would not be what its name says", path.display());
                return refuse(
                    ErrorKind::BadOption,
                    message,
                    "it may end in .csv, .tsv or .jsonl, also with .gz or .zst, or in .parquet, .arrow or .sqlite",
                );
            }
            let Target::File(file) = target else { continue };
            if let Some(input) = found.get(&file).filter(|_| io.origin == Origin::Default) {
                let message = format!("this output would replace {}, from which `{input}` is read", path.display());
                return refuse(ErrorKind::Io, message, "`-D` names another folder for the outputs");
            }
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
