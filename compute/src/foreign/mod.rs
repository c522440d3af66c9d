//! Functors that are closures of the host, or C functions in shared libraries. Both are called as a [`TypedClosure`].

#[cfg(feature = "ffi")]
mod c;
mod caller;
mod closure;
#[cfg(feature = "ffi")]
mod libraries;

use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use draupnir_ir::{Kind, UserFunctor};

use self::caller::FailedCalls;
use crate::scalar::Refusal;

pub(crate) use self::caller::{ForeignCaller, Returned};
pub use self::closure::{Call, Closure, TypedClosure};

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
    #[cfg(feature = "ffi")]
    libraries: libraries::Libraries,
    pub callees: Vec<Callee>,
}

/// A functor or a function that the program declares.
pub(crate) struct Callee {
    pub declared: UserFunctor,
    pub closure: Option<Arc<dyn Closure>>,
    /// What to do if it is nowhere to be found.
    advice: String,
    /// Its code once it has been called, or else why it cannot be.
    linked: OnceLock<Result<Box<dyn TypedClosure>, Refusal>>,
    failed: FailedCalls,
}

impl Callee {
    /// Without a `closure`, it is sought in the libraries.
    pub fn new(declared: &UserFunctor, closure: Option<Arc<dyn Closure>>, advice: String) -> Self {
        Self { declared: declared.clone(), closure, advice, linked: OnceLock::new(), failed: FailedCalls::default() }
    }
}

impl Linker {
    /// It opens no library yet.
    #[cfg_attr(not(feature = "ffi"), allow(clippy::needless_update, reason = "the libraries are left out"))]
    pub fn new(callees: Vec<Callee>, linkage: &Linkage, is_narrow: bool) -> Self {
        Self { linkage: linkage.clone(), is_narrow, callees, ..Self::default() }
    }

    /// The means to call a functor from one thread.
    pub fn caller(&self, id: usize) -> Result<ForeignCaller<'_>, &Refusal> {
        let callee = &self.callees[id];
        let linked = callee.linked.get_or_init(|| self.link(callee)).as_ref()?;
        Ok(ForeignCaller::new(&callee.declared, linked.as_ref(), &callee.failed))
    }

    fn link(&self, Callee { declared, closure, advice, .. }: &Callee) -> Result<Box<dyn TypedClosure>, Refusal> {
        let refusal =
            |rest: &str, hint: &str| Refusal::with_hint(format!("cannot call `@{}`{rest}", declared.name), hint);
        match closure {
            Some(_) if declared.parameters.contains(&Kind::Record) || declared.result == Kind::Record => {
                Err(refusal(" with a record, or for one", "pass its fields"))
            }
            Some(closure) => Ok(closure.typed(declared, self.is_narrow)),
            None if declared.is_stateful => Err(refusal(
                ": a `stateful` functor needs the C++ symbol and record tables of Soufflé",
                "a plain functor, which takes and gives numbers and C strings, can be called",
            )),
            None => self.link_c(declared).map_err(|cause| refusal(&format!(": {cause}"), advice)),
        }
    }

    #[cfg(feature = "ffi")]
    fn link_c(&self, declared: &UserFunctor) -> Result<Box<dyn TypedClosure>, String> {
        let address = self.libraries.find(&declared.name, &self.linkage)?;
        // SAFETY: the function is called only through this linker, which keeps its library open. That it has the
        // signature that the program declares is the word of whoever names that library.
        Ok(Box::new(unsafe { c::CFunction::new(address, &declared.parameters, declared.result, self.is_narrow) }))
    }

    #[cfg(not(feature = "ffi"))]
    fn link_c(&self, _: &UserFunctor) -> Result<Box<dyn TypedClosure>, String> {
        Err("this build of Draupnir cannot call C functors, because its feature `ffi` is off".into())
    }
}
