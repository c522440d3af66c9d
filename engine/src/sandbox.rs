//! What a program that the host does not trust may touch.
//!
//! Every path is checked before the run starts. A program cannot make a link or a folder, so it cannot change the outcome.

use std::path::Path;

use draupnir_datalog::DENIED;
use draupnir_ir::{Diagnostic, Io, Origin, Place, Program, Sources};

use crate::functions::{Closures, misspelling};
use crate::io::{Folders, input_files, is_uri};
use crate::options::check_unstarted;
use crate::{Error, ErrorKind, Options};

/// The bytes of a program with its includes, and what it may grow by. Checking is outside the limits of a run, and this
/// keeps it to about a second.
pub(crate) const TEXT_BYTES: usize = 1 << 20;

/// The error for a functor that would have to come from a library.
pub(crate) fn foreign_functor(program: &Program, closures: &Closures) -> Option<Diagnostic> {
    let functor = program
        .functors
        .iter()
        .find(|functor| functor.function.is_none() && !closures.given.contains_key(&functor.name))?;
    let message = format!("a program in a sandbox cannot load `@{}` from a library", functor.name);
    let hint = misspelling(&functor.name, program, closures);
    let hint = hint.unwrap_or_else(|| "it can call only the functors that its host provides".into());
    Some(Diagnostic::error(functor.span, message).with_hint(hint).named(DENIED))
}

/// Refuses each directive that reaches outside. What the caller names itself is trusted.
pub(crate) fn check_directives(program: &Program, sources: &Sources, options: &Options) -> Result<(), Error> {
    let (facts, outputs) = (options.fact_dir.as_deref(), options.output_dir.as_deref());
    let (readable, writable) = (Folders::new(facts), Folders::new(outputs));
    let refuse = |io: &Io, what: String, hint: &str| {
        let diagnostic = Diagnostic::error(io.span, format!("a program in a sandbox cannot {what}")).with_hint(hint);
        Err(Error::in_program(ErrorKind::Denied, &diagnostic.named(DENIED), sources))
    };
    for relation in &program.relations {
        for io in relation.inputs.iter().filter(|io| io.origin != Origin::Caller) {
            check_unstarted(options)?;
            let hint = match facts {
                Some(_) => "it reads only regular files inside the folder of facts",
                None => "it has no folder of facts; whoever runs it can name one, or give it the rows",
            };
            let Place::File(name) = &io.place else { return refuse(io, "read standard input".into(), hint) };
            let found = || input_files(io, name, options).map_or(Vec::new(), |found| found.files);
            let is_inside = |path: &Path| readable.admit(path);
            // A search for the usual names starts from the `name` parameter.
            let named = [name, &io.name].map(|name| options.fact_folder().join(name));
            if is_uri(io, name)
                || !named[..if io.origin == Origin::Default { 2 } else { 1 }].iter().all(|path| is_inside(path))
                || !found().iter().all(|path| is_inside(path))
            {
                return refuse(io, format!("read {name}"), hint);
            }
        }
        for io in relation.outputs.iter().filter(|io| io.origin != Origin::Caller) {
            let (Place::File(name), Some(folder)) = (&io.place, options.output_folder()) else { continue };
            if is_uri(io, name) || !writable.admit(&folder.join(name)) {
                let hint = match outputs {
                    Some(_) => "it writes only regular files inside the output folder",
                    None => "it has no output folder; whoever runs it can name one",
                };
                return refuse(io, format!("write {name}"), hint);
            }
        }
    }
    Ok(())
}
