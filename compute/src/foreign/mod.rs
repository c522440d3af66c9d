//! Functors that are closures of the host, or functions in shared libraries. All are called as a [`TypedClosure`].

#[cfg(feature = "ffi")]
mod c;
mod caller;
mod closure;
mod headers;
#[cfg(feature = "ffi")]
mod libraries;
#[cfg(feature = "stateful")]
mod shim;
#[cfg(feature = "ffi")]
mod signature;
#[cfg(feature = "stateful")]
mod stateful;

use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use draupnir_ir::{Kind, Program, Shape, UserFunctor, WordSize};

use self::caller::FailedCalls;
use crate::dictionary::Dictionary;
use crate::scalar::Refusal;

pub(crate) use self::caller::{ForeignCaller, Returned};
pub use self::closure::{Call, Closure, TypedClosure};
pub use self::headers::FUNCTOR_HEADERS;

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

/// Finds the code of each foreign functor of one run.
#[derive(Default)]
pub(crate) struct Linker {
    #[cfg_attr(not(feature = "ffi"), allow(dead_code, reason = "only C functors are in libraries"))]
    linkage: Linkage,
    /// Whether numbers have 32 bits.
    is_narrow: bool,
    /// The record types, if the program has `stateful` functors.
    #[cfg_attr(not(feature = "stateful"), allow(dead_code, reason = "only `stateful` functors take records"))]
    shapes: Arc<[Shape]>,
    #[cfg(feature = "stateful")]
    tables: OnceLock<Arc<stateful::TablePool>>,
    #[cfg(feature = "ffi")]
    libraries: libraries::Libraries,
    pub callees: Vec<Callee>,
}

/// The code of a functor, or else why it cannot be called.
type Linked = Result<Box<dyn TypedClosure>, Refusal>;

/// A functor or a function that the program declares.
pub(crate) struct Callee {
    pub declared: UserFunctor,
    pub closure: Option<Arc<dyn Closure>>,
    /// What to do if it is nowhere to be found.
    advice: String,
    /// It is linked when it is first called.
    linked: OnceLock<Linked>,
    failed: FailedCalls,
}

impl Callee {
    /// Without a `closure`, it is sought in the libraries.
    pub fn new(declared: &UserFunctor, closure: Option<Arc<dyn Closure>>, advice: String) -> Self {
        Self { declared: declared.clone(), closure, advice, linked: OnceLock::new(), failed: FailedCalls::default() }
    }

    fn refusal(&self, cause: &str, hint: Option<&str>) -> Refusal {
        Refusal {
            hint: hint.map(Into::into),
            ..Refusal::new(format!("cannot call `@{}`: {cause}", self.declared.name))
        }
    }
}

impl Linker {
    /// It opens no library yet.
    #[cfg_attr(not(feature = "ffi"), allow(clippy::needless_update, reason = "the libraries are left out"))]
    pub fn new(callees: Vec<Callee>, linkage: &Linkage, program: &Program) -> Self {
        let has_stateful = program.functors.iter().any(|declared| declared.is_stateful);
        let shapes = if has_stateful { program.shapes[..].into() } else { Arc::default() };
        let is_narrow = program.word_size == WordSize::Bits32;
        Self { linkage: linkage.clone(), is_narrow, shapes, callees, ..Self::default() }
    }

    /// The means to call a functor from one thread. `dictionary` is that of the run.
    pub fn caller(&self, id: usize, dictionary: &Dictionary) -> Result<ForeignCaller<'_>, &Refusal> {
        let callee = &self.callees[id];
        let linked = callee.linked.get_or_init(|| self.link(callee, dictionary)).as_ref()?;
        Ok(ForeignCaller::new(&callee.declared, linked.as_ref(), &callee.failed))
    }

    /// Finds out whether a functor that must come from a library is there.
    pub fn probe(&self, id: usize) -> Result<(), Refusal> {
        let callee = &self.callees[id];
        match callee {
            Callee { closure: Some(_), .. } | Callee { declared: UserFunctor { function: Some(_), .. }, .. } => Ok(()),
            _ if callee.declared.is_stateful => self.find_stateful(callee).map(drop),
            _ => self.link_plain(callee).map(drop),
        }
    }

    fn link(&self, callee: &Callee, dictionary: &Dictionary) -> Linked {
        let Callee { declared, closure, .. } = callee;
        match closure {
            Some(_) if declared.parameters.contains(&Kind::Record) || declared.result == Kind::Record => {
                let message = format!("cannot call `@{}` with a record, or for one", declared.name);
                Err(Refusal::with_hint(message, "pass its fields"))
            }
            Some(closure) => Ok(closure.typed(declared, self.is_narrow)),
            None if declared.is_stateful => self.link_stateful(callee, dictionary),
            None => self.link_plain(callee),
        }
    }

    #[cfg(feature = "ffi")]
    fn find(&self, callee: &Callee) -> Result<libraries::Found, Refusal> {
        let found = self.libraries.find(&callee.declared.name, &self.linkage);
        let found = found.map_err(|cause| callee.refusal(&cause, Some(&callee.advice)))?;
        let own = if self.is_narrow { 32 } else { 64 };
        // A plain functor has the types that it is written with, whatever headers its library includes.
        match found.bits.filter(|&bits| bits != own && callee.declared.is_stateful) {
            Some(bits) => Err(callee.refusal(
                &format!("its library is compiled for words of {bits} bits, and the program has {own}"),
                Some(&format!("compile it with `-DRAM_DOMAIN_SIZE={own}`, or run with `--word-size {bits}`")),
            )),
            None => Ok(found),
        }
    }

    #[cfg(feature = "ffi")]
    fn link_plain(&self, callee: &Callee) -> Linked {
        let UserFunctor { parameters, result, .. } = &callee.declared;
        let found = self.find(callee)?;
        // A functor that never throws does as well without the shim.
        #[cfg(feature = "stateful")]
        let guard = found.may_throw.then(|| shim::Shim::get(self.is_narrow).ok()).flatten().map(|shim| shim.guard);
        #[cfg(not(feature = "stateful"))]
        let guard = None;
        // SAFETY: the function is called only through this linker, which keeps its library open. That it has the
        // signature that the program declares is the word of whoever names that library.
        Ok(Box::new(unsafe { c::CFunction::new(found.address, parameters, *result, self.is_narrow, guard) }))
    }

    #[cfg(feature = "stateful")]
    fn find_stateful(&self, callee: &Callee) -> Result<(libraries::Found, &'static shim::Shim), Refusal> {
        Ok((self.find(callee)?, shim::Shim::get(self.is_narrow).map_err(|cause| callee.refusal(&cause, None))?))
    }

    #[cfg(feature = "stateful")]
    fn link_stateful(&self, callee: &Callee, dictionary: &Dictionary) -> Linked {
        let (found, shim) = self.find_stateful(callee)?;
        let new_pool = || Arc::new(stateful::TablePool::new(shim, dictionary, self.shapes.clone(), self.is_narrow));
        let pool = self.tables.get_or_init(new_pool).clone();
        // SAFETY: the function is called only through this linker, which keeps its library open. That it is `stateful`,
        // with so many parameters, is the word of whoever names that library.
        Ok(Box::new(unsafe { stateful::StatefulFunction::new(found.address, &callee.declared, pool) }))
    }

    #[cfg(not(feature = "ffi"))]
    fn link_plain(&self, callee: &Callee) -> Linked {
        let cause = "this build of Draupnir cannot call C functors, because its feature `ffi` is off";
        Err(callee.refusal(cause, Some(&callee.advice)))
    }

    #[cfg(not(feature = "stateful"))]
    fn link_stateful(&self, callee: &Callee, _: &Dictionary) -> Linked {
        self.find_stateful(callee).map(|never| match never {})
    }

    #[cfg(not(feature = "stateful"))]
    fn find_stateful(&self, callee: &Callee) -> Result<std::convert::Infallible, Refusal> {
        Err(callee.refusal(
            "this build of Draupnir cannot call `stateful` functors, because its feature `stateful` is off",
            None,
        ))
    }
}
