//! Functors that are closures of the host, or C functions in shared libraries. A library is opened when one of its
//! functors is first called.

mod call;
mod closure;

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use draupnir_cursors::{Error, Word};
use draupnir_datalog::program::{FunctorId, Kind, Program, Shape, UserFunctor};
use draupnir_datalog::{Diagnostic, Sources, WordSize, closest};
use libloading::os::unix::{Library, RTLD_GLOBAL, RTLD_LAZY, RTLD_LOCAL};
use parking_lot::Mutex;

use self::call::{Address, MOST_PARAMETERS};
use self::closure::Bound;
pub(crate) use self::closure::{Closure, Fault};
use crate::dictionary::Dictionary;
use crate::expr::{Arithmetic, Failure};
use crate::functions::{CodeCache, Runtime};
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

/// A call that failed where no literal can excuse that.
#[derive(Default)]
pub(crate) struct Fatal(OnceLock<(Failure, ErrorKind)>);

impl Fatal {
    /// Ends the run. [`Functors::failure`] explains the error.
    pub fn end(&self, failure: Failure, kind: ErrorKind) -> Error {
        Error::Limit(self.0.get_or_init(|| (failure, kind)).0.refusal.message.clone())
    }
}

/// The means to call one of them from one thread.
pub(crate) enum Frame<'a> {
    Native(call::Frame<'a>),
    Closure(closure::Frame<'a>),
}

/// What a call gives.
pub(crate) enum Returned<'a> {
    Word(Word),
    /// It must be copied at once.
    Text(&'a [u8]),
    /// A null pointer in the place of a symbol.
    Nothing,
    Failed(Fault),
}

impl Frame<'_> {
    /// `word` gives each argument, and `text` the bytes of one that is a symbol.
    #[inline]
    pub fn call<'t>(&mut self, word: impl Fn(usize) -> Word, text: impl Fn(Word) -> &'t [u8]) -> Returned<'_> {
        match self {
            Self::Native(frame) => frame.call(word, text),
            Self::Closure(frame) => frame.call(word, text),
        }
    }
}

/// One of them.
#[derive(Debug)]
pub(crate) struct Functor {
    pub declared: UserFunctor,
    is_narrow: bool,
    closure: Option<Bound>,
    /// What to do if it is nowhere to be found.
    advice: String,
    libraries: Arc<Libraries>,
    /// Or else why it cannot be called, and what to do about that.
    address: OnceLock<Result<Address, (String, String)>>,
}

#[derive(Debug)]
struct Libraries {
    names: Vec<String>,
    folders: Vec<PathBuf>,
    /// One for each name, or else why it could not be opened.
    opened: OnceLock<Vec<Result<Library, String>>>,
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
        let names = options.libraries.clone();
        let folders = if options.library_dirs.is_empty() { vec![".".into()] } else { options.library_dirs.clone() };
        let (libraries, is_narrow) =
            (Arc::new(Libraries { names, folders, opened: OnceLock::new() }), program.word_size == WordSize::Bits32);
        let functor = |declared: &UserFunctor| Functor {
            declared: declared.clone(),
            is_narrow,
            closure: closures.given.get(&declared.name).map(|closure| Bound::new(closure.clone(), declared, is_narrow)),
            advice: advice(&declared.name, program, options, closures),
            libraries: libraries.clone(),
            address: OnceLock::new(),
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
        self.all
            .iter()
            .any(|it| it.closure.is_some() || it.declared.function.as_ref().is_some_and(|it| it.effects.can_fail))
    }

    /// Ends the run for a call that has failed. [`Self::failure`] explains the error.
    pub fn fail(&self, failure: Option<Failure>) -> Error {
        let unexplained = Error::Limit("a functor failed, and did not when it was called again".into());
        failure.map_or(unexplained, |failure| self.fatal.end(failure, ErrorKind::Evaluation))
    }

    /// Why a call could not be made or has ended the run, if that is so.
    pub fn failure(&self, sources: &Sources) -> Option<crate::Error> {
        let error = |diagnostic| crate::Error::in_program(ErrorKind::Evaluation, &diagnostic, sources);
        if let Some((Failure { span, refusal }, kind)) = self.fatal.0.get() {
            let diagnostic =
                refusal.hint.iter().fold(Diagnostic::error(*span, &refusal.message), Diagnostic::with_hint);
            return Some(crate::Error::in_program(*kind, &diagnostic, sources).with_source(refusal.source.clone()));
        }
        self.all.iter().find_map(|functor| {
            let (message, hint) = functor.address.get()?.as_ref().err()?;
            Some(error(Diagnostic::error(functor.declared.span, message).with_hint(hint)))
        })
    }
}

impl Functor {
    /// The means to call it from one thread. [`Functors::failure`] explains an error.
    pub fn frame(&self) -> Result<Frame<'_>, Error> {
        let is_plain = || !self.declared.parameters.contains(&Kind::Record) && self.declared.result != Kind::Record;
        if let Some(closure) = self.closure.as_ref().filter(|_| is_plain()) {
            return Ok(Frame::Closure(closure::Frame::new(closure)));
        }
        let address =
            self.address.get_or_init(|| self.find()).as_ref().map_err(|(message, _)| Error::Limit(message.clone()))?;
        Ok(Frame::Native(call::Frame::new(*address, &self.declared, self.is_narrow)))
    }

    fn find(&self) -> Result<Address, (String, String)> {
        let name = &self.declared.name;
        if self.closure.is_some() {
            return Err((format!("cannot call `@{name}` with a record, or for one"), "pass its fields".into()));
        }
        if self.declared.is_stateful {
            let message = format!(
                "cannot call `@{name}`: a `stateful` functor needs the C++ symbol and record tables of Soufflé"
            );
            return Err((
                message,
                "a plain functor, which takes and gives numbers and C strings, can be called".into(),
            ));
        }
        if !call::IS_SUPPORTED || self.declared.parameters.len() > MOST_PARAMETERS {
            let hint = "functors are called on Linux, on x86-64 and AArch64";
            return Err((
                format!("cannot call `@{name}` here, or with more than {MOST_PARAMETERS} parameters"),
                hint.into(),
            ));
        }
        if self.libraries.names.is_empty() {
            return Err((format!("cannot call `@{name}`: no library is named"), self.advice.clone()));
        }
        let libraries = self.libraries.opened.get_or_init(|| self.libraries.open_all());
        // SAFETY: the symbol is only taken as an address, and its library stays open as long as this functor lives.
        let symbol = |library: &Library| unsafe { library.get::<Address>(name.as_bytes()) }.ok().map(|symbol| *symbol);
        libraries.iter().flatten().find_map(symbol).ok_or_else(|| {
            let reason = |(library, opened): (&String, &Result<Library, String>)| {
                opened.as_ref().err().cloned().unwrap_or(format!("lib{library}.so does not have it"))
            };
            let reasons: Vec<String> = self.libraries.names.iter().zip(libraries).map(reason).collect();
            (format!("cannot call `@{name}`: {}", reasons.join("; ")), self.advice.clone())
        })
    }
}

impl Libraries {
    /// A library may use what another defines, in whichever order they are named. So one that cannot be opened is tried
    /// again as long as others have been since.
    fn open_all(&self) -> Vec<Result<Library, String>> {
        let mut opened: Vec<_> = self.names.iter().map(|name| self.open(name)).collect();
        let mut has_more = opened.iter().any(Result::is_ok);
        while std::mem::take(&mut has_more) {
            for (library, name) in opened.iter_mut().zip(&self.names).filter(|(library, _)| library.is_err()) {
                *library = self.open(name);
                has_more |= library.is_ok();
            }
        }
        opened
    }

    fn open(&self, name: &str) -> Result<Library, String> {
        let file = PathBuf::from(format!("lib{name}.so"));
        let path =
            self.folders.iter().map(|folder| PathBuf::from(".").join(folder).join(&file)).find(|path| path.exists());
        // One that is alone keeps its symbols to itself, since other runs in the process may use the same names.
        let scope = if self.names.len() > 1 { RTLD_GLOBAL } else { RTLD_LOCAL };
        // SAFETY: opening a library runs its code, which whoever names it vouches for.
        unsafe { Library::open(Some(path.unwrap_or(file)), RTLD_LAZY | scope) }
            .map_err(|error| std::error::Error::source(&error).map_or(error.to_string(), ToString::to_string))
    }
}
