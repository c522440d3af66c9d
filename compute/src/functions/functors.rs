//! All that the rules of a program can call: the host's closures, C functions and `.fun`s.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use draupnir_cursors::Error;
use draupnir_ir::report::ErrorKind;
use draupnir_ir::{Diagnostic, FunctorId, Program, Shape, Sources, UserFunctor, closest, report};
use parking_lot::Mutex;

use super::{CodeCache, Runtime};
use crate::dictionary::Dictionary;
use crate::foreign::{Closure, Fatal, Functor, Libraries};
use crate::scalar::{Arithmetic, Failure};

/// What a program can call, and keeps from one run to the next.
#[derive(Clone, Debug, Default)]
pub struct Closures {
    /// The host's functors, by name.
    pub given: HashMap<String, Arc<dyn Closure>>,
    /// The native code of the program's functions, once a run has needed it.
    pub(crate) code: CodeCache,
}

impl Closures {
    /// The host's functors alone, for another program.
    pub fn of_host(&self) -> Self {
        Self { given: self.given.clone(), code: CodeCache::default() }
    }
}

/// Where a run seeks the functors that are no closures.
#[derive(Clone, Debug, Default)]
pub struct Linkage {
    /// The shared libraries, each as the `name` of `libname.so`.
    pub libraries: Vec<String>,
    /// The folders to look in first.
    pub folders: Vec<PathBuf>,
    /// Whether the host is a program that could have given a closure, which a message then suggests.
    pub is_embedded: bool,
}

/// The functors and the functions of one run.
#[derive(Default)]
pub struct Functors {
    all: Vec<Arc<Functor>>,
    fatal: Arc<Fatal>,
    /// What a runtime is made from, and that once a function is first needed.
    functions: (CodeCache, Arc<[Shape]>, Arithmetic),
    runtime: OnceLock<Runtime>,
    compiling: Mutex<()>,
}

/// A hint at a closure that the program does not declare, and whose name is nearly that of a functor.
pub fn misspelling(name: &str, program: &Program, closures: &Closures) -> Option<String> {
    let is_unused = |given: &&str| program.functors.iter().all(|declared| declared.name != *given);
    let mut unused: Vec<&str> = closures.given.keys().map(String::as_str).filter(is_unused).collect();
    unused.sort_unstable();
    closest(name, unused).map(|given| format!("a functor `{given}` was given; is that meant to be `{name}`?"))
}

fn advice(name: &str, program: &Program, linkage: &Linkage, closures: &Closures) -> String {
    misspelling(name, program, closures).unwrap_or_else(|| match linkage.is_embedded && linkage.libraries.is_empty() {
        true => format!("give the program a functor `{name}` when it is compiled"),
        false => {
            "`-l NAME` takes functors from libNAME.so, and `-L` names its folder; in C++ they must be `extern \"C\"`"
                .into()
        }
    })
}

impl Functors {
    /// All that a program declares. It opens no library and compiles nothing yet.
    pub fn new(program: &Program, linkage: &Linkage, closures: &Closures) -> Self {
        let libraries = Libraries::new(&linkage.libraries, &linkage.folders);
        let functor = |declared: &UserFunctor| {
            let closure = closures.given.get(&declared.name);
            Functor::new(
                declared,
                program.word_size,
                closure,
                &libraries,
                advice(&declared.name, program, linkage, closures),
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
    pub(crate) fn runtime(&self, symbols: &Dictionary) -> Result<&Runtime, Error> {
        let _alone = self.runtime.get().is_none().then(|| self.compiling.lock());
        if let Some(runtime) = self.runtime.get() {
            return Ok(runtime);
        }
        let (cache, shapes, arithmetic) = &self.functions;
        let runtime = Runtime::new(cache, &self.all, (shapes, *arithmetic), symbols, self.fatal.clone())?;
        Ok(self.runtime.get_or_init(|| runtime))
    }

    /// Makes the functions ready to call. Their constants get ids, so this comes before any stage that defers ids.
    pub fn prepare(&self, symbols: &Dictionary) -> Result<(), Error> {
        self.runtime(symbols).map(drop)
    }

    /// Whether a recursion has touched more of some thread's stack than each thread is charged for.
    pub fn has_grown_stacks(&self) -> bool {
        self.runtime.get().is_some_and(|runtime| !runtime.memory.lock().0.is_empty())
    }

    pub(crate) fn get(&self, id: FunctorId) -> &Functor {
        &self.all[id]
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
    pub fn failure(&self, sources: &Sources) -> Option<report::Error> {
        let error = |diagnostic| report::Error::in_program(ErrorKind::Evaluation, &diagnostic, sources);
        if let Some((Failure { span, refusal }, kind)) = self.fatal.cause() {
            let diagnostic =
                refusal.hint.iter().fold(Diagnostic::error(*span, &refusal.message), Diagnostic::with_hint);
            return Some(report::Error::in_program(*kind, &diagnostic, sources).with_source(refusal.source.clone()));
        }
        self.all.iter().find_map(|functor| {
            let (message, hint) = functor.fault()?;
            Some(error(Diagnostic::error(functor.declared.span, message).with_hint(hint)))
        })
    }
}
