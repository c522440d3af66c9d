//! Runs each `.fun` as native code.
//!
//! That code does the arithmetic and the control flow. For all else it calls a [`Service`] of its thread's [`Machine`],
//! which is safe Rust. The only memory that it touches itself is its stack, its [`Registers`](machine::Registers), the
//! constants, and the rows and the elements of a vector that the machine has shown it.
//!
//! | Module | Job |
//! |---|---|
//! | `native` | from functions to machine code, with Cranelift |
//! | [`machine`] | calls into that code and back |
//! | [`heap`], [`values`] | the strings, records and containers of one call, in memory from the budget |
//! | [`quota`] | how the calls that run at once share that memory |
//! | [`builtins`], [`containers`], [`strings`], `dates` | the operations on them |
//! | [`rows`] | the items of a group and the tuples of a relation |
//! | [`outbox`] | the values that leave a call |
#![cfg_attr(not(feature = "functions"), allow(dead_code, reason = "no program with a function is accepted"))]

mod builtins;
mod containers;
#[cfg(feature = "functions")]
mod dates;
mod functors;
mod heap;
mod machine;
#[cfg(feature = "functions")]
mod native;
mod outbox;
mod quota;
mod rows;
mod strings;
mod values;

use std::any::Any;
use std::collections::HashMap;
use std::fmt;
use std::sync::Arc;
use std::thread::ThreadId;

use draupnir_cursors::{Result, Word};
use draupnir_ir::{Constant, Form, Function, Op, Shape, Span, Type};
use draupnir_storage::Reservation;
use parking_lot::Mutex;

use self::quota::Quota;
use crate::dictionary::Dictionary;
use crate::foreign::{Fatal, Functor};
use crate::scalar::{Arithmetic, encode};

pub use self::functors::{Closures, Functors, Linkage, misspelling};
pub(crate) use self::machine::Machine;
pub(crate) use self::native::compile;
pub(crate) use self::outbox::{Leaving, Outbox};
pub(crate) use self::rows::Table;

/// The pages of the compiler's own code, which stay in memory once it has run.
const COMPILER_BYTES: usize = 3 << 20;

/// What it holds for each operation of the function at hand, as measured on long ones.
const NODE_BYTES: usize = 1 << 10;

/// What stays of each function, whose code may have pages of its own, and of each operation.
const CODE_BYTES: [usize; 2] = [1 << 10, 256];

/// Takes the registers and the words of its arguments, and gives the word of its result.
type Entry = unsafe extern "C" fn(*mut machine::Registers, *const Word) -> Word;

/// The machine code of the functions of a program.
pub(crate) struct Code {
    /// What it was made from, by id.
    functions: Vec<Option<Arc<Function>>>,
    entries: Vec<Option<Entry>>,
    sites: Vec<Site>,
    /// The constants that have an id in the dictionary.
    constants: Vec<Constant>,
    _pages: Box<dyn Any + Send + Sync>,
}

/// Keeps the code of a program from one run to the next.
#[derive(Clone, Default)]
pub(crate) struct CodeCache(Arc<Mutex<Option<Arc<Code>>>>);

/// A place in the code that calls a service.
struct Site {
    service: Service,
    operands: Vec<Type>,
    result: Type,
    span: Span,
}

/// What the code cannot do itself.
enum Service {
    /// An operation. That of a loop gives a reader of its rows, and an `Accumulate` takes a sum before its operand.
    Node(Op),
    /// Looks whether the run is to stop.
    Poll,
    /// Lets the stack grow.
    Deepen,
    /// Shows the next rows of a reader, and says whether there are any.
    Advance,
    /// Gives an exact sum that starts with a float, and rounds it.
    StartSum,
    EndSum,
    /// Has all that is emitted go to a new vector, and gives that.
    Gather,
    Gathered,
}

/// The code with what it needs of one run.
pub(crate) struct Runtime {
    code: Arc<Code>,
    functors: Vec<Arc<Functor>>,
    symbols: Dictionary,
    arithmetic: Arithmetic,
    /// The words of [`Code::constants`].
    constants: Vec<Word>,
    shapes: Arc<[Shape]>,
    /// By shape and tag.
    fields: Vec<Vec<Vec<Type>>>,
    fatal: Arc<Fatal>,
    quota: Quota,
    /// How much of its stack each thread has been let touch. That stays in memory, and so is paid for until the run ends.
    memory: Mutex<(HashMap<ThreadId, usize>, Reservation)>,
}

impl Runtime {
    pub fn new(
        cache: &CodeCache,
        functors: &[Arc<Functor>],
        (shapes, arithmetic): (&Arc<[Shape]>, Arithmetic),
        symbols: &Dictionary,
        fatal: Arc<Fatal>,
    ) -> Result<Self> {
        let functions: Vec<_> = functors.iter().map(|functor| functor.declared.function.clone()).collect();
        let addresses =
            |all: &[Option<Arc<Function>>]| Vec::from_iter(all.iter().map(|it| it.as_ref().map(Arc::as_ptr)));
        let sizes = || functions.iter().flatten().map(|function| function.body.size());
        let code_bytes: usize = sizes().map(|size| CODE_BYTES[0] + CODE_BYTES[1] * size).sum();
        let (memory, mut cached) = (symbols.budget().reserve(COMPILER_BYTES + code_bytes)?, cache.0.lock());
        let code = match cached.as_ref().filter(|code| addresses(&code.functions) == addresses(&functions)) {
            Some(code) => code.clone(),
            None => {
                let _scratch = symbols.budget().reserve(NODE_BYTES * sizes().max().unwrap_or(0))?;
                cached.insert(Arc::new(compile(functions, arithmetic, symbols)?)).clone()
            }
        };
        let constants = code.constants.iter().map(|constant| encode(constant, symbols)).collect::<Result<_>>()?;
        let tags = |shape: &Shape| if let Form::Branches(branches) = &shape.form { branches.len() as u32 } else { 1 };
        let types =
            |shape: &Shape, tag| shape.fields(tag).iter().map(|field| Type::of(field.kind, field.shape)).collect();
        let fields = shapes.iter().map(|shape| (0..tags(shape)).map(|tag| types(shape, tag)).collect()).collect();
        let (functors, symbols, memory) = (functors.to_vec(), symbols.clone(), Mutex::new((HashMap::new(), memory)));
        let (shapes, quota) = (shapes.clone(), Quota::new(symbols.budget()));
        Ok(Self { code, functors, symbols, arithmetic, constants, shapes, fields, fatal, quota, memory })
    }
}

#[cfg(not(feature = "functions"))]
fn compile(_: Vec<Option<Arc<Function>>>, _: Arithmetic, _: &Dictionary) -> Result<Code> {
    Err(draupnir_cursors::Error::Limit(WITHOUT_FEATURE.into()))
}

/// Why a function is refused, if the feature is off.
pub const WITHOUT_FEATURE: &str = "this build of Draupnir cannot run a `.fun`, because its feature `functions` is off";

/// The words that an item of any stream of a function has in a window: the tag, if there are several, and its columns.
pub(crate) fn item_width(function: &Function) -> usize {
    usize::from(function.streams.len() > 1) + function.streams.iter().map(Vec::len).max().unwrap_or(0)
}

impl fmt::Debug for Runtime {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("Runtime")
    }
}

impl fmt::Debug for CodeCache {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("CodeCache")
    }
}
