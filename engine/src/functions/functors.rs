//! All that the rules of a program can call: the host's closures, C functions and `.fun`s.

use std::collections::HashMap;
use std::sync::Arc;

use draupnir_cursors::Error;
use draupnir_ir::{Diagnostic, FunctorId, Program, Shape, Sources, UserFunctor, closest};
use parking_lot::Mutex;

use super::{CodeCache, Runtime};
use crate::dictionary::Dictionary;
use crate::foreign::{Closure, Fatal, Functor, Libraries};
use crate::scalar::{Arithmetic, Failure};
use crate::{ErrorKind, Options};

/// What a program can call, and keeps from one run to the next.
#[derive(Clone, Debug, Default)]
pub(crate) struct Closures {
    /// The host's functors, by name.
    pub given: HashMap<String, Closure>,
    pub code: CodeCache,
}

/// The functors and the functions of one run.
#[derive(Default)]
pub(crate) struct Functors {
    all: Vec<Arc<Functor>>,
    fatal: Arc<Fatal>,
    /// What a runtime is made from, and that once a function is first needed.
    functions: (CodeCache, Arc<[Shape]>, Arithmetic),
    runtime: Mutex<Option<Arc<Runtime>>>,
}

/// A hint at a closure that the program does not declare, and whose name is nearly that of a functor.
pub(crate) fn misspelling(name: &str, program: &Program, closures: &Closures) -> Option<String> {
    let is_unused = |given: &&str| program.functors.iter().all(|declared| declared.name != *given);
    let mut unused: Vec<&str> = closures.given.keys().map(String::as_str).filter(is_unused).collect();
    unused.sort_unstable();
    closest(name, unused).map(|given| format!("a functor `{given}` was given; is that meant to be `{name}`?"))
}

fn advice(name: &str, program: &Program, options: &Options, closures: &Closures) -> String {
    misspelling(name, program, closures).unwrap_or_else(|| match options.keeps_outputs && options.libraries.is_empty() {
        true => format!("give the program a functor `{name}` when it is compiled"),
        false => {
            "`-l NAME` takes functors from libNAME.so, and `-L` names its folder; in C++ they must be `extern \"C\"`".into()
        }
    })
}

impl Functors {
    pub fn new(program: &Program, options: &Options, closures: &Closures) -> Self {
        let libraries = Libraries::new(&options.libraries, &options.library_dirs);
        let functor = |declared: &UserFunctor| {
            let closure = closures.given.get(&declared.name);
            Functor::new(
                declared,
                program.word_size,
                closure,
                &libraries,
                advice(&declared.name, program, options, closures),
            )
        };
        let has_functions = program.functors.iter().any(|declared| declared.function.is_some());
        let functions = (
            closures.code.clone(),
            if has_functions { program.shapes[..].into() } else { Arc::default() },
            Arithmetic::new(program.word_size, program.is_checked),
        );
        Self { all: program.functors.iter().map(functor).map(Arc::new).collect(), functions, ..Self::default() }
    }

    /// The functions as native code. They are compiled if no run has needed them before.
    pub fn runtime(&self, symbols: &Dictionary) -> Result<Arc<Runtime>, Error> {
        let ((cache, shapes, arithmetic), mut runtime) = (&self.functions, self.runtime.lock());
        let new = || Runtime::new(cache, &self.all, (shapes, *arithmetic), symbols, self.fatal.clone()).map(Arc::new);
        let known = runtime.clone().map_or_else(new, Ok)?;
        Ok(runtime.insert(known).clone())
    }

    pub fn get(&self, id: FunctorId) -> Arc<Functor> {
        self.all[id].clone()
    }

    /// Whether a call that fails may be slow.
    pub fn has_closures(&self) -> bool {
        self.all.iter().any(|it| it.is_closure() || it.declared.function.as_ref().is_some_and(|it| it.effects.can_fail))
    }

    /// Ends the run for a call that has failed. [`Self::failure`] explains the error.
    pub fn fail(&self, failure: Option<Failure>) -> Error {
        let unexplained = Error::Limit("a functor failed, and did not when it was called again".into());
        failure.map_or(unexplained, |failure| self.fatal.end(failure, ErrorKind::Evaluation))
    }

    /// Why a call could not be made or has ended the run, if that is so.
    pub fn failure(&self, sources: &Sources) -> Option<crate::Error> {
        let error = |diagnostic| crate::Error::in_program(ErrorKind::Evaluation, &diagnostic, sources);
        if let Some((Failure { span, refusal }, kind)) = self.fatal.cause() {
            let diagnostic =
                refusal.hint.iter().fold(Diagnostic::error(*span, &refusal.message), Diagnostic::with_hint);
            return Some(crate::Error::in_program(*kind, &diagnostic, sources).with_source(refusal.source.clone()));
        }
        self.all.iter().find_map(|functor| {
            let (message, hint) = functor.fault()?;
            Some(error(Diagnostic::error(functor.declared.span, message).with_hint(hint)))
        })
    }
}
