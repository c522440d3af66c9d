//! What a program that the host does not trust may touch.
//!
//! Every path is checked before the run starts. A program cannot make a link or a folder, so it cannot change the outcome.

use std::borrow::Cow;
use std::path::Path;

use draupnir_ir::report::{Error, ErrorKind};
use draupnir_ir::{ChosenBy, DENIED, Diagnostic, Io, Place, Program, Sources};
use draupnir_runtime::{Definition, check_unstarted};

use crate::options::RunOptions;
use crate::paths::{Folders, input_files, is_uri, redirect};

/// Refuses each directive that reaches outside. What the caller names itself is trusted.
fn check_directives(program: &Program, sources: &Sources, options: &RunOptions) -> Result<(), Error> {
    let facts = options.fact_dir.as_deref();
    let outputs = options.output_dir.as_deref();
    let readable = Folders::new(facts);
    let writable = Folders::new(outputs);
    let refuse = |io: &Io, what: String, hint: &str| {
        let diagnostic = Diagnostic::error(io.span, format!("a program in a sandbox cannot {what}")).with_hint(hint);
        Err(Error::in_program(ErrorKind::Denied, &diagnostic.named(DENIED), sources))
    };
    for relation in &program.relations {
        for io in relation.inputs.iter().filter(|io| io.origin != ChosenBy::Caller) {
            check_unstarted(&options.resources)?;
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
                || !named[..if io.origin == ChosenBy::Default { 2 } else { 1 }].iter().all(|path| is_inside(path))
                || !found().iter().all(|path| is_inside(path))
            {
                return refuse(io, format!("read {name}"), hint);
            }
        }
        for io in relation.outputs.iter().filter(|io| io.origin != ChosenBy::Caller) {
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

/// The rules of a program with the inputs and outputs of one run, which are checked if it is in a sandbox.
pub fn redirected<'p>(
    program: &'p Definition,
    options: &RunOptions,
    fed: &[String],
) -> Result<Cow<'p, Program>, Error> {
    let redirected = redirect(&program.checked, options, fed)?;
    confine(program, &redirected, options).map(|()| redirected)
}

/// Checks the directives of a changed copy of a program, if that is in a sandbox.
pub fn confine(original: &Definition, copy: &Program, options: &RunOptions) -> Result<(), Error> {
    if original.dialect.is_sandboxed { check_directives(copy, &original.sources, options) } else { Ok(()) }
}
