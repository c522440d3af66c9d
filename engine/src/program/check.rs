//! From a text to a [`Definition`]: the front end, and the checks that need more than it knows.

use std::sync::Arc;

use draupnir_compute::{Closures, WITHOUT_FEATURE, misspelling, pattern_fault, pattern_warning};
use draupnir_database::Compiler;
use draupnir_datalog::{self as datalog, limits};
use draupnir_ir::{Diagnostic, Program, Room, Sources, report};
use draupnir_runtime::{Definition, Dialect};

use super::settings::Settings;
use crate::{Error, ErrorKind};

impl Compiler for Settings {
    /// The functors and the sandbox are those of these settings, and all else is as the dialect says.
    fn compile(&self, sources: Sources, file: u32, dialect: &Dialect, room: &Room) -> Result<Definition, Error> {
        let Dialect { word_size, pragmas, no_preprocessor, is_sandboxed } = dialect.clone();
        let io_functors = self.text.io_functors.clone();
        let text = datalog::Settings {
            word_size,
            pragmas,
            no_preprocessor,
            io_functors,
            room: Some(room.clone()),
            ..Default::default()
        };
        let settings = Settings { text, ..self.clone() }.sandbox(is_sandboxed || self.is_sandboxed);
        define(datalog::compile_assembled(&sources, file, &settings.text), sources, &settings)
    }
}

/// Finishes what the front end has made of a text.
pub(super) fn define(compiled: datalog::Compiled, sources: Sources, settings: &Settings) -> Result<Definition, Error> {
    let datalog::Compiled { program: checked, diagnostics: mut found } = compiled;
    let checked = checked.filter(|checked| check_patterns(checked, &mut found));
    let confined = checked.as_ref().filter(|_| settings.is_sandboxed);
    let foreign = confined.and_then(|checked| foreign_functor(checked, &settings.closures));
    let function = checked.iter().flat_map(|checked| &checked.functors).find(|it| it.function.is_some());
    let lacking =
        function.filter(|_| !cfg!(feature = "functions")).map(|it| Diagnostic::error(it.span, WITHOUT_FEATURE));
    let checked = checked.filter(|_| foreign.is_none() && lacking.is_none()).map(|it| optimised(it, settings));
    found.extend(foreign.into_iter().chain(lacking));
    let warnings: Vec<_> =
        found.iter().map(|diagnostic| report::Diagnostic::in_program(diagnostic, &sources)).collect();
    let has = |name| warnings.iter().any(|diagnostic| diagnostic.name() == Some(name));
    let Some(checked) = checked else {
        let kind = match () {
            () if has(datalog::TOO_LARGE) => ErrorKind::Budget,
            () if has(datalog::DENIED) => ErrorKind::Denied,
            () => ErrorKind::BadProgram,
        };
        return Err(Error::from_diagnostics(kind, warnings));
    };
    Ok(assemble(checked, sources, warnings, settings))
}

/// The definition of a program that has passed all checks under these settings.
pub(super) fn assemble(
    checked: Program,
    sources: Sources,
    warnings: Vec<report::Diagnostic>,
    settings: &Settings,
) -> Definition {
    let datalog::Settings { word_size, ref pragmas, no_preprocessor, .. } = settings.text;
    Definition {
        checked,
        sources: Arc::new(sources),
        warnings,
        closures: settings.closures.of_host(),
        dialect: Dialect { word_size, pragmas: pragmas.clone(), no_preprocessor, is_sandboxed: settings.is_sandboxed },
    }
}

#[cfg_attr(not(feature = "functions"), expect(unused_mut))]
fn optimised(mut program: Program, settings: &Settings) -> Program {
    if !settings.is_unoptimised {
        #[cfg(feature = "functions")]
        draupnir_planner::optimise(&mut program);
    }
    program
}

/// Reports each literal pattern that is invalid, in the order of the text, while there is room. It says whether the program
/// can run.
fn check_patterns(program: &Program, found: &mut Vec<Diagnostic>) -> bool {
    let invalid = program.patterns.iter().filter_map(|(&span, source)| Some((span, pattern_fault(source)?)));
    let mut is_runnable = true;
    for (span, fault) in invalid.take(limits::DIAGNOSTICS.saturating_sub(found.len()).max(1)) {
        let diagnostic = match program.is_checked {
            true => fault.hint.iter().fold(Diagnostic::error(span, fault.message), Diagnostic::with_hint),
            false => Diagnostic::warning(span, pattern_warning(&fault.message)),
        };
        found.insert(found.partition_point(|other| other.span <= span), diagnostic);
        is_runnable = !program.is_checked;
    }
    is_runnable
}

/// The error for a functor that would have to come from a library.
fn foreign_functor(program: &Program, closures: &Closures) -> Option<Diagnostic> {
    let functor = program
        .functors
        .iter()
        .find(|functor| functor.function.is_none() && !closures.given.contains_key(&functor.name))?;
    let message = format!("a program in a sandbox cannot load `@{}` from a library", functor.name);
    let hint = misspelling(&functor.name, program, closures);
    let hint = hint.unwrap_or_else(|| "it can call only the functors that its host provides".into());
    Some(Diagnostic::error(functor.span, message).with_hint(hint).named(datalog::DENIED))
}
