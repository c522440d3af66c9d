//! Functors that are closures of the host.
//!
//! A call that fails is made again to tell whether that is an error. So failures are remembered, lest a closure that
//! fails only now and then lose a row in silence.

use std::collections::HashMap;
use std::fmt;
use std::panic::{self, AssertUnwindSafe};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use draupnir_cursors::Word;
use draupnir_formats::{Cause, FieldKind, Layout, Rows, Value};
use draupnir_ir::{Kind, UserFunctor};
use parking_lot::RwLock;
use serde::Serialize;
use serde::de::DeserializeOwned;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::Returned;
use crate::scalar::Fault;

/// An error of Python holds its frames, a few KiB in all.
const REMEMBERED_FAILURES: usize = 256;

/// Takes the arguments as one row.
type Erased = dyn Fn(&Layout, &Rows) -> Result<Value, Cause> + Send + Sync;

/// A closure of any type.
#[derive(Clone)]
pub(crate) struct Closure(Arc<Erased>);

impl Closure {
    pub fn new<A: DeserializeOwned, R: Serialize>(
        call: impl Fn(A) -> Result<R, Cause> + Send + Sync + 'static,
    ) -> Self {
        Self(Arc::new(move |layout, rows| {
            let arguments = layout.decode(rows, 0).map_err(|cause| format!("it cannot take its arguments: {cause}"))?;
            Ok(Value::of(&call(arguments)?)?)
        }))
    }
}

impl fmt::Debug for Closure {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("Closure")
    }
}

/// A closure as one run declares it.
#[derive(Debug)]
pub(super) struct Bound {
    closure: Closure,
    parameters: Layout,
    result: Layout,
    has_failed: AtomicBool,
    /// By the hash of their arguments.
    failures: RwLock<HashMap<u64, Fault>>,
}

impl Bound {
    pub fn new(closure: Closure, declared: &UserFunctor, is_narrow: bool) -> Self {
        let layout = |kinds: &[Kind]| Layout {
            names: (1..=kinds.len()).map(|number| format!("argument {number}")).collect(),
            is_narrow,
            ..Layout::plain(kinds.iter().copied().map(FieldKind::from).collect(), ",")
        };
        let (parameters, result) = (layout(&declared.parameters), layout(&[declared.result]));
        Self { closure, parameters, result, has_failed: AtomicBool::new(false), failures: RwLock::default() }
    }
}

/// The buffers of one thread's calls.
pub(crate) struct Frame<'a> {
    bound: &'a Bound,
    arguments: Rows,
    text: Vec<u8>,
}

impl<'a> Frame<'a> {
    pub(super) fn new(bound: &'a Bound) -> Self {
        Self { bound, arguments: Rows::default(), text: Vec::new() }
    }

    /// `word` gives each argument, and `text` the bytes of one that is a symbol.
    pub fn call<'t>(&mut self, word: impl Fn(usize) -> Word, text: impl Fn(Word) -> &'t [u8]) -> Returned<'_> {
        let Bound { parameters, has_failed, failures, .. } = self.bound;
        let cell =
            |at: usize, kind: FieldKind| if kind.has_bytes() { (0, text(word(at))) } else { (word(at), &[][..]) };
        let hash = || {
            let cells = parameters.fields.iter().enumerate().map(|(at, &kind)| cell(at, kind));
            cells.fold(0, |hash, (word, text)| xxh3_64_with_seed(text, xxh3_64_with_seed(&word.to_le_bytes(), hash)))
        };
        if let Some(fault) = has_failed.load(Relaxed).then(|| failures.read().get(&hash()).cloned()).flatten() {
            return Returned::Failed(fault);
        }
        self.arguments.reset(parameters.fields.len());
        self.arguments.push(&parameters.fields, cell);
        match self.invoke() {
            Ok(_) if self.bound.result.fields[0].has_bytes() => Returned::Text(&self.text),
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

    fn invoke(&mut self) -> Result<Word, Cause> {
        let Bound { closure, parameters, result, .. } = self.bound;
        let value = panic::catch_unwind(AssertUnwindSafe(|| closure.0(parameters, &self.arguments)));
        let value = value.map_err(|panic| {
            let text = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
            format!("it panicked: {}", text.unwrap_or("no message"))
        })??;
        self.text.clear();
        let word = result.encode_one(0, &value, &mut self.text);
        Ok(word.map_err(|problem| format!("its value is not of the declared type: {problem}"))?)
    }
}
