//! Functors that are closures of the host, or C functions in shared libraries. A library is opened when one of its
//! functors is first called.

mod call;
mod closure;

use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use draupnir_cursors::{Error, Word};
use draupnir_ir::report::ErrorKind;
use draupnir_ir::{Kind, UserFunctor, WordSize};
use libloading::os::unix::{Library, RTLD_GLOBAL, RTLD_LAZY, RTLD_LOCAL};

use self::call::{Address, MOST_PARAMETERS};
use self::closure::Bound;
use crate::scalar::{Failure, Fault};

pub use self::closure::{Call, Closure, TypedClosure};

/// A call that failed where no literal can excuse that.
#[derive(Default)]
pub(crate) struct Fatal(OnceLock<(Failure, ErrorKind)>);

impl Fatal {
    pub fn cause(&self) -> Option<&(Failure, ErrorKind)> {
        self.0.get()
    }

    /// Ends the run. `Functors::failure` explains the error.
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

/// A foreign functor: a closure of the host, or a C function.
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
pub(crate) struct Libraries {
    names: Vec<String>,
    folders: Vec<PathBuf>,
    /// The library for each name, or else why it could not be opened.
    opened: OnceLock<Vec<Result<Library, String>>>,
}

impl Functor {
    /// Without a `closure`, it is sought in the libraries when it is first called.
    pub fn new(
        declared: &UserFunctor,
        word_size: WordSize,
        closure: Option<&Arc<dyn Closure>>,
        libraries: &Arc<Libraries>,
        advice: String,
    ) -> Self {
        let is_narrow = word_size == WordSize::Bits32;
        let closure = closure.map(|closure| Bound::new(closure.as_ref(), declared, is_narrow));
        Self {
            declared: declared.clone(),
            is_narrow,
            closure,
            advice,
            libraries: libraries.clone(),
            address: OnceLock::new(),
        }
    }

    pub fn is_closure(&self) -> bool {
        self.closure.is_some()
    }

    /// Why a call of it could not be made, and what to do about that.
    pub fn fault(&self) -> Option<&(String, String)> {
        self.address.get()?.as_ref().err()
    }

    /// The means to call it from one thread. `Functors::failure` explains an error.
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
    /// With no folders, they are sought in the working directory.
    pub fn new(names: &[String], folders: &[PathBuf]) -> Arc<Self> {
        let folders = if folders.is_empty() { vec![".".into()] } else { folders.to_vec() };
        Arc::new(Self { names: names.to_vec(), folders, opened: OnceLock::new() })
    }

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
        // A library that is alone keeps its symbols to itself, since other runs in the process may use the same names.
        let scope = if self.names.len() > 1 { RTLD_GLOBAL } else { RTLD_LOCAL };
        // SAFETY: opening a library runs its code, which whoever names it vouches for.
        unsafe { Library::open(Some(path.unwrap_or(file)), RTLD_LAZY | scope) }
            .map_err(|error| std::error::Error::source(&error).map_or(error.to_string(), ToString::to_string))
    }
}
