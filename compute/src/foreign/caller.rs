//! One thread's calls of a foreign functor.
//!
//! A call that fails is made again to tell whether that is an error. So failures are remembered, lest a closure that
//! fails only now and then lose a row in silence.

use std::collections::HashMap;
use std::panic::{self, AssertUnwindSafe};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use draupnir_cursors::{Error, Result, Word};
use draupnir_ir::{Kind, UserFunctor};
use parking_lot::RwLock;
use smallvec::SmallVec;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::closure::{Call, Cause, NullPointer, TypedClosure};
use crate::scalar::{Fault, Refusal};

/// An error of Python holds its frames, a few KiB in all, so this many take about 1 MiB.
const REMEMBERED_FAILURES: usize = 256;

/// A value that leaves a call.
#[derive(Clone, Copy)]
pub(crate) enum Returned<'v> {
    Word(Word),
    /// A symbol or a record, as the dictionary holds it.
    Bytes(&'v [u8]),
}

/// The failed calls of one functor, which all threads share.
#[derive(Default)]
pub(super) struct FailedCalls {
    /// Spares the calls of a functor that never fails the lock and the hash.
    has_any: AtomicBool,
    by_hash: RwLock<HashMap<u64, Fault>>,
}

/// The means to call a foreign functor from one thread.
pub(crate) struct ForeignCaller<'a> {
    pub declared: &'a UserFunctor,
    failed: &'a FailedCalls,
    call: Box<Call<'a>>,
    /// The symbol that the last call gave.
    text: Vec<u8>,
}

impl<'a> ForeignCaller<'a> {
    pub(super) fn new(declared: &'a UserFunctor, closure: &'a dyn TypedClosure, failed: &'a FailedCalls) -> Self {
        Self { declared, failed, call: closure.caller(), text: Vec::new() }
    }

    /// `word` gives the argument at a place, and `text` the bytes of the symbol at a place.
    pub fn call<'t>(
        &mut self,
        word: impl Fn(usize) -> Word,
        text: impl Fn(usize) -> &'t [u8],
    ) -> Result<std::result::Result<Returned<'_>, Refusal>> {
        let UserFunctor { name, parameters, result, .. } = self.declared;
        let FailedCalls { has_any, by_hash } = self.failed;
        let argument = |(at, &kind)| if kind == Kind::Symbol { (0, text(at)) } else { (word(at), &[][..]) };
        let arguments: SmallVec<[_; 8]> = parameters.iter().enumerate().map(argument).collect();
        let absorb =
            |hash, &(word, text): &(Word, &[u8])| xxh3_64_with_seed(text, xxh3_64_with_seed(&word.to_le_bytes(), hash));
        let hash = || arguments.iter().fold(0, absorb);
        if let Some(fault) = has_any.load(Relaxed).then(|| by_hash.read().get(&hash()).cloned()).flatten() {
            return Ok(Err(Refusal::of_closure(name, fault)));
        }
        let fault = match self.invoke(&arguments) {
            Ok(_) if *result == Kind::Symbol => return Ok(Ok(Returned::Bytes(&self.text))),
            Ok(word) => return Ok(Ok(Returned::Word(word))),
            Err(cause) if cause.is::<NullPointer>() => return Err(Error::Limit(format!("`@{name}` gave {cause}"))),
            // A failure of the dictionary, under the tables of a `stateful` functor, ends the run for any row too.
            Err(cause) => match cause.downcast::<Error>() {
                Ok(error) => return Err(*error),
                Err(cause) => Fault::from(cause),
            },
        };
        let mut by_hash = by_hash.write();
        if by_hash.len() < REMEMBERED_FAILURES {
            by_hash.insert(hash(), fault.clone());
            has_any.store(true, Relaxed);
        }
        Ok(Err(Refusal::of_closure(name, fault)))
    }

    fn invoke(&mut self, arguments: &[(Word, &[u8])]) -> std::result::Result<Word, Cause> {
        self.text.clear();
        panic::catch_unwind(AssertUnwindSafe(|| (self.call)(arguments, &mut self.text))).map_err(|panic| {
            let text = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
            format!("it panicked: {}", text.unwrap_or("no message"))
        })?
    }
}
