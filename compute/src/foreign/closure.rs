//! Functors that are closures of the host.
//!
//! A call that fails is made again to tell whether that is an error. So failures are remembered, lest a closure that
//! fails only now and then lose a row in silence.

use std::collections::HashMap;
use std::fmt;
use std::panic::{self, AssertUnwindSafe};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use draupnir_cursors::Word;
use draupnir_ir::{Kind, UserFunctor};
use parking_lot::RwLock;
use smallvec::SmallVec;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::Returned;
use crate::scalar::Fault;

/// An error of Python holds its frames, a few KiB in all.
const REMEMBERED_FAILURES: usize = 256;

/// Why a closure has failed.
type Cause = Box<dyn std::error::Error + Send + Sync>;

/// A functor that the host gives as its own code.
pub trait Closure: fmt::Debug + Send + Sync {
    /// The closure with the types that a program declares for it.
    fn typed(&self, declared: &UserFunctor, is_narrow: bool) -> Box<dyn TypedClosure>;
}

/// A closure that knows how to convert its arguments and its value.
pub trait TypedClosure: fmt::Debug + Send + Sync {
    /// The means to call it from one thread.
    fn caller(&self) -> Box<Call<'_>>;
}

/// Takes each argument as a word or as the bytes of a symbol. It gives a word, or appends a symbol to the buffer.
pub type Call<'a> = dyn FnMut(&[(Word, &[u8])], &mut Vec<u8>) -> Result<Word, Cause> + 'a;

/// A closure as one run declares it.
#[derive(Debug)]
pub(super) struct Bound {
    closure: Box<dyn TypedClosure>,
    parameters: Vec<Kind>,
    result: Kind,
    has_failed: AtomicBool,
    /// By the hash of their arguments.
    failures: RwLock<HashMap<u64, Fault>>,
}

impl Bound {
    pub fn new(closure: &dyn Closure, declared: &UserFunctor, is_narrow: bool) -> Self {
        Self {
            closure: closure.typed(declared, is_narrow),
            parameters: declared.parameters.clone(),
            result: declared.result,
            has_failed: AtomicBool::new(false),
            failures: RwLock::default(),
        }
    }
}

/// The buffers of one thread's calls.
pub(crate) struct Frame<'a> {
    bound: &'a Bound,
    call: Box<Call<'a>>,
    text: Vec<u8>,
}

impl<'a> Frame<'a> {
    pub(super) fn new(bound: &'a Bound) -> Self {
        Self { bound, call: bound.closure.caller(), text: Vec::new() }
    }

    /// `word` gives each argument, and `text` the bytes of one that is a symbol.
    pub fn call<'t>(&mut self, word: impl Fn(usize) -> Word, text: impl Fn(Word) -> &'t [u8]) -> Returned<'_> {
        let Bound { parameters, result, has_failed, failures, .. } = self.bound;
        let argument =
            |(at, kind): (usize, &Kind)| if kind.is_interned() { (0, text(word(at))) } else { (word(at), &[][..]) };
        let arguments: SmallVec<[_; 8]> = parameters.iter().enumerate().map(argument).collect();
        let absorb =
            |hash, &(word, text): &(Word, &[u8])| xxh3_64_with_seed(text, xxh3_64_with_seed(&word.to_le_bytes(), hash));
        let hash = || arguments.iter().fold(0, absorb);
        if let Some(fault) = has_failed.load(Relaxed).then(|| failures.read().get(&hash()).cloned()).flatten() {
            return Returned::Failed(fault);
        }
        match self.invoke(&arguments) {
            Ok(_) if result.is_interned() => Returned::Text(&self.text),
            Ok(word) => Returned::Word(word),
            Err(cause) => {
                let (fault, mut failures) = (Fault::from(cause), failures.write());
                if failures.len() < REMEMBERED_FAILURES {
                    failures.insert(hash(), fault.clone());
                    has_failed.store(true, Relaxed);
                }
                Returned::Failed(fault)
            }
        }
    }

    fn invoke(&mut self, arguments: &[(Word, &[u8])]) -> Result<Word, Cause> {
        self.text.clear();
        panic::catch_unwind(AssertUnwindSafe(|| (self.call)(arguments, &mut self.text))).map_err(|panic| {
            let text = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
            format!("it panicked: {}", text.unwrap_or("no message"))
        })?
    }
}
