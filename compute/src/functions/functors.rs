//! All that the rules of a program can call: the host's closures, C functions and `.fun`s.

use std::collections::HashMap;
use std::sync::{Arc, OnceLock};

use draupnir_cursors::{Error, Result};
use draupnir_ir::report::{ErrorKind, Warnings};
use draupnir_ir::{Diagnostic, FunctorId, Program, Shape, Sources, UserFunctor, WordSize, closest, report};
use draupnir_storage::Budget;
use parking_lot::Mutex;

use super::{CodeCache, LinkedCode};
use crate::dictionary::Dictionary;
use crate::foreign::{Callee, Closure, ForeignCaller, Linkage, Linker};
use crate::scalar::{Arithmetic, Failure};

/// What terms and calls need of their run. A compiled term keeps none of it but the ids of its constants.
#[derive(Clone, Copy)]
pub(crate) struct Context<'a> {
    /// Says when to stop, which for an attempt is sooner than the budget of the dictionary does.
    pub budget: &'a Budget,
    pub symbols: &'a Dictionary,
    pub word_size: WordSize,
    pub functors: &'a Functors,
    pub warnings: &'a Warnings,
}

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

/// The functors and the functions of one run.
#[derive(Default)]
pub struct Functors {
    linker: Linker,
    /// The first call that failed where no literal can excuse that.
    fatal: OnceLock<(Failure, ErrorKind)>,
    cache: CodeCache,
    /// The record types, if the program has functions.
    pub(super) shapes: Vec<Shape>,
    pub(super) arithmetic: Arithmetic,
    /// The code of the functions, once one of them is needed.
    linked: OnceLock<LinkedCode>,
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
        let callee = |declared: &UserFunctor| {
            let closure = closures.given.get(&declared.name).cloned();
            Callee::new(declared, closure, advice(&declared.name, program, linkage, closures))
        };
        let callees = program.functors.iter().map(callee).collect();
        let has_functions = program.functors.iter().any(|declared| declared.function.is_some());
        Self {
            linker: Linker::new(callees, linkage, program),
            cache: closures.code.clone(),
            shapes: if has_functions { program.shapes.to_vec() } else { Vec::new() },
            arithmetic: Arithmetic::new(program.word_size, program.is_checked),
            ..Self::default()
        }
    }

    /// The functions as native code. They are compiled if no run has needed them before.
    pub(super) fn linked(&self, symbols: &Dictionary) -> Result<&LinkedCode> {
        let _alone = self.linked.get().is_none().then(|| self.compiling.lock());
        if let Some(linked) = self.linked.get() {
            return Ok(linked);
        }
        let functions = self.linker.callees.iter().map(|callee| callee.declared.function.clone()).collect();
        let linked = LinkedCode::new(&self.cache, functions, &self.shapes, self.arithmetic, symbols)?;
        Ok(self.linked.get_or_init(|| linked))
    }

    /// Makes the functions ready to call. Their constants get ids, so this comes before any stage that defers ids.
    pub fn prepare(&self, symbols: &Dictionary) -> Result<()> {
        self.linked(symbols).map(drop)
    }

    /// Whether a recursion has touched more of some thread's stack than each thread is charged for.
    pub fn has_grown_stacks(&self) -> bool {
        self.linked.get().is_some_and(|linked| !linked.memory.lock().0.is_empty())
    }

    pub(crate) fn declared(&self, id: FunctorId) -> &UserFunctor {
        &self.linker.callees[id].declared
    }

    /// The means to call a closure or a C function from one thread. [`Self::failure`] explains an error.
    pub(crate) fn caller(&self, id: FunctorId, symbols: &Dictionary) -> Result<ForeignCaller<'_>> {
        let span = self.declared(id).span;
        self.linker.caller(id, symbols).map_err(|refusal| self.end(refusal.clone().at(span), ErrorKind::Evaluation))
    }

    /// Whether a functor is C code that can be called. No other that a rule calls is sure to be quick, and not to end the run.
    pub fn is_linked_c(&self, id: FunctorId, symbols: &Dictionary) -> bool {
        let callee = &self.linker.callees[id];
        callee.closure.is_none() && callee.declared.function.is_none() && self.linker.caller(id, symbols).is_ok()
    }

    /// Why a functor could not be taken from a library, if it has to be. It opens the libraries.
    pub fn link_error(&self, id: FunctorId) -> Option<Diagnostic> {
        self.linker.probe(id).err().map(|refusal| refusal.diagnostic(self.declared(id).span))
    }

    /// Whether a call that fails may be slow.
    pub fn has_closures(&self) -> bool {
        let can_fail = |callee: &Callee| callee.declared.function.as_ref().is_some_and(|it| it.effects.can_fail);
        self.linker.callees.iter().any(|callee| callee.closure.is_some() || can_fail(callee))
    }

    /// Ends the run for a call that has failed. [`Self::failure`] explains the error.
    pub fn fail(&self, failure: Option<Failure>) -> Error {
        let unexplained = Error::Limit("a functor failed, and did not when it was called again".into());
        failure.map_or(unexplained, |failure| self.end(failure, ErrorKind::Evaluation))
    }

    pub(super) fn end(&self, failure: Failure, kind: ErrorKind) -> Error {
        Error::Limit(self.fatal.get_or_init(|| (failure, kind)).0.refusal.message.clone())
    }

    /// Why a call could not be made or has ended the run, if that is so.
    pub fn failure(&self, sources: &Sources) -> Option<report::Error> {
        let (Failure { span, refusal }, kind) = self.fatal.get()?;
        Some(report::Error::in_program(*kind, &refusal.diagnostic(*span), sources).with_source(refusal.source.clone()))
    }
}
