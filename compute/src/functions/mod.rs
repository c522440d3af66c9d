//! Runs each `.fun` as native code.
//!
//! That code does the arithmetic and the control flow. For all else it calls a [`Service`] of its thread's [`Machine`],
//! which is safe Rust. The only memory that it touches itself is its stack, its [`Registers`](machine::Registers), the
//! constants, and the rows and the elements of a vector that the machine has shown it.
//!
//! | Module | Job |
//! |---|---|
//! | `native` | from functions to machine code, with Cranelift |
//! | [`machine`], [`halt`] | calls into that code and back, and why one ends early |
//! | [`heap`], [`values`] | the strings, records and containers of one call, in memory from the budget |
//! | [`admission`] | how the calls that run at once share that memory |
//! | [`builtins`], [`containers`], [`strings`], `dates` | the operations on them |
//! | [`rows`], [`inputs`] | the items of a group and the tuples of a relation |
//! | [`outbox`] | the values that leave a call |
#![cfg_attr(not(feature = "functions"), allow(dead_code, reason = "no program with a function is accepted"))]

mod admission;
mod builtins;
mod containers;
#[cfg(feature = "functions")]
mod dates;
mod functors;
mod halt;
mod heap;
mod inputs;
mod machine;
#[cfg(feature = "functions")]
mod native;
mod outbox;
mod rows;
mod strings;
mod values;

use std::any::Any;
use std::collections::HashMap;
use std::fmt;
use std::sync::Arc;
use std::thread::ThreadId;

use draupnir_cursors::{Result, Word};
use draupnir_ir::{Constant, Function, Op, Shape, ShapeKind, Span, Type};
use draupnir_storage::Reservation;
use parking_lot::Mutex;

use self::admission::Admission;
#[cfg(feature = "functions")]
use self::native::compile;
use crate::dictionary::Dictionary;
use crate::scalar::{Arithmetic, encode};

pub(crate) use self::functors::Context;
pub use self::functors::{Closures, Functors, misspelling};
pub(crate) use self::inputs::RelationReader;
pub(crate) use self::machine::Machine;
pub(crate) use self::outbox::Outbox;

/// The pages of the compiler's own code, which stay in memory once it has run.
const COMPILER_BYTES: usize = 3 << 20;

/// What the compiler holds for each operation of the function at hand, as measured on long ones.
const NODE_BYTES: usize = 1 << 10;

/// What stays in memory of each function, whose code may have pages of its own.
const FUNCTION_CODE_BYTES: usize = 1 << 10;

/// What stays in memory of each operation: its instructions and its [`Site`].
const NODE_CODE_BYTES: usize = 256;

/// Takes the registers and the words of its arguments, and gives the word of its result.
type Entry = unsafe extern "C" fn(*mut machine::Registers, *const Word) -> Word;

/// The machine code of the functions of a program.
struct NativeCode {
    /// The functions that the code was made from, by id.
    functions: Vec<Option<Arc<Function>>>,
    entries: Vec<Option<Entry>>,
    sites: Vec<Site>,
    /// The constants that have an id in the dictionary.
    constants: Vec<Constant>,
    _pages: Box<dyn Any + Send + Sync>,
}

/// Keeps the code of a program from one run to the next.
#[derive(Clone, Default)]
pub(crate) struct CodeCache(Arc<Mutex<Option<Arc<NativeCode>>>>);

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
    /// Gives an exact sum that starts with a float.
    StartSum,
    /// Rounds an exact sum.
    EndSum,
    /// Has all that is emitted go to a new vector.
    Gather,
    /// Gives the vector of the last `Gather`.
    Gathered,
}

/// The code with what it needs of one run.
struct LinkedCode {
    code: Arc<NativeCode>,
    /// The words of [`NativeCode::constants`].
    constants: Vec<Word>,
    /// The types of the fields of each record type, by shape and tag.
    fields: Vec<Vec<Vec<Type>>>,
    admission: Admission,
    /// How much of its stack each thread has been let touch. That stays in memory, and so is paid for until the run ends.
    memory: Mutex<(HashMap<ThreadId, usize>, Reservation)>,
}

impl LinkedCode {
    /// Compiles the functions, unless the cache has their code.
    fn new(
        cache: &CodeCache,
        functions: Vec<Option<Arc<Function>>>,
        shapes: &[Shape],
        arithmetic: Arithmetic,
        symbols: &Dictionary,
    ) -> Result<Self> {
        // The cached code holds its functions, so no other function can have come to have one of their addresses.
        let addresses =
            |all: &[Option<Arc<Function>>]| Vec::from_iter(all.iter().map(|it| it.as_ref().map(Arc::as_ptr)));
        let sizes = || functions.iter().flatten().map(|function| function.body.size());
        let code_bytes: usize = sizes().map(|size| FUNCTION_CODE_BYTES + NODE_CODE_BYTES * size).sum();
        let memory = Mutex::new((HashMap::new(), symbols.budget().reserve(COMPILER_BYTES + code_bytes)?));
        let mut cached = cache.0.lock();
        let code = match cached.as_ref().filter(|code| addresses(&code.functions) == addresses(&functions)) {
            Some(code) => code.clone(),
            None => {
                let _scratch = symbols.budget().reserve(NODE_BYTES * sizes().max().unwrap_or(0))?;
                cached.insert(Arc::new(compile(functions, arithmetic, symbols)?)).clone()
            }
        };
        let constants = code.constants.iter().map(|constant| encode(constant, symbols)).collect::<Result<_>>()?;
        let tags =
            |shape: &Shape| if let ShapeKind::Branches(branches) = &shape.form { branches.len() as u32 } else { 1 };
        let types =
            |shape: &Shape, tag| shape.fields(tag).iter().map(|field| Type::of(field.kind, field.shape)).collect();
        let fields = shapes.iter().map(|shape| (0..tags(shape)).map(|tag| types(shape, tag)).collect()).collect();
        Ok(Self { code, constants, fields, admission: Admission::new(symbols.budget()), memory })
    }
}

#[cfg(not(feature = "functions"))]
fn compile(_: Vec<Option<Arc<Function>>>, _: Arithmetic, _: &Dictionary) -> Result<NativeCode> {
    Err(draupnir_cursors::Error::Limit(WITHOUT_FEATURE.into()))
}

/// Why a function is refused, if the feature is off.
pub const WITHOUT_FEATURE: &str = "this build of Draupnir cannot run a `.fun`, because its feature `functions` is off";

/// The words that an item of any stream of a function has in a window: the tag, if there are several, and its columns.
pub(crate) fn item_width(function: &Function) -> usize {
    usize::from(function.streams.len() > 1) + function.streams.iter().map(Vec::len).max().unwrap_or(0)
}

impl fmt::Debug for CodeCache {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("CodeCache")
    }
}
