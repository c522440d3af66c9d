//! One thread's way into native code, and that code's way back.

use std::any::Any;
use std::panic::{self, AssertUnwindSafe};
use std::{ptr, slice, thread};

use draupnir_cursors::{Error, Result, Word, show_bytes};
use draupnir_ir::report::{ErrorKind, Warnings};
use draupnir_ir::{FunctorId, Op, Type};

use super::heap::{Heap, Object};
use super::outbox::{Outbox, Receiver};
use super::rows::{RowList, Table};
use super::values::Texts;
use super::{Runtime, Service, Site};
use crate::dictionary::Workbench;
use crate::scalar::{ExactSum, Failure, Refusal};

/// The turns and calls between two looks at whether to stop: some tens of microseconds.
const FUEL: i64 = 1 << 14;

/// The stack that a call has at first, which the slack of each worker covers, and at most: half that of a worker.
const STACK_BYTES: (usize, usize) = (64 << 10, 16 << 20);

/// What native code reads and writes.
#[repr(C)]
pub(super) struct Registers {
    /// Not zero once a service has failed. Every function then returns at once.
    pub halted: u64,
    /// At zero it polls.
    pub fuel: i64,
    /// Below this address it asks for more.
    pub stack_end: usize,
    /// The values that the innermost function holds: the address of the next such frame, their number, and they.
    pub frame: *const Word,
    pub constants: *const Word,
    /// Where the rows start that a reader shows, and where they end.
    pub window: [*const Word; 2],
    /// The length of the vector whose [`elements`] were last asked for.
    pub length: usize,
}

/// One call. Its address is that of its registers.
#[repr(C)]
struct Activation<'m, 'a> {
    registers: Registers,
    machine: &'m mut Machine<'a>,
    runtime: &'m Runtime,
    emit: Receiver<'m>,
    halt: Option<(Halt, &'m Site)>,
}

/// Why a call ends early.
pub(super) enum Halt {
    /// It has no value for these arguments.
    Failed(Refusal),
    /// The call's state does not fit. It would with this limit on the data of the run, unless it grows further.
    Full(usize),
    Error(Error),
    /// This cannot pass through native code, so it goes around.
    Panic(Box<dyn Any + Send>),
}

pub(super) type Served<T = Word> = std::result::Result<T, Halt>;

pub(super) fn fail<T>(message: impl Into<String>) -> Served<T> {
    Err(Halt::Failed(Refusal::new(message)))
}

impl From<Error> for Halt {
    fn from(error: Error) -> Self {
        Self::Error(error)
    }
}

/// What the calls of one thread work with.
pub(crate) struct Machine<'a> {
    pub(super) runtime: &'a Runtime,
    pub(super) warnings: &'a Warnings,
    pub(super) heap: Heap<'a>,
    pub(super) texts: Texts,
    pub(super) bench: Workbench,
    /// The items that the next call reads.
    pub(crate) items: RowList,
    pub(crate) tables: Vec<Table<'a>>,
    /// The vectors that take what is emitted, the innermost last.
    gathering: Vec<Word>,
    stack_bytes: usize,
}

impl<'a> Machine<'a> {
    pub fn new(runtime: &'a Runtime, warnings: &'a Warnings) -> Result<Self> {
        let (heap, items) = (Heap::new(runtime.symbols.budget(), &runtime.quota)?, RowList::default());
        let (texts, bench, tables, gathering) = Default::default();
        Ok(Self { runtime, warnings, heap, texts, bench, items, tables, gathering, stack_bytes: STACK_BYTES.0 })
    }

    pub fn outbox(&self) -> Outbox<'a> {
        Outbox::new(&self.runtime.symbols)
    }

    /// Calls a function. Its value is the machine's own until [`Self::hand_out`], [`Self::share`] or [`Self::text_of`] takes
    /// it. The `texts` come in the place of those `arguments` that they name.
    #[inline]
    pub fn call(
        &mut self,
        id: FunctorId,
        arguments: &mut [Word],
        texts: &[(usize, &[u8])],
        emit: Receiver,
    ) -> Result<std::result::Result<Word, Failure>> {
        let runtime = self.runtime;
        let (Some(entry), Some(function)) = (runtime.code.entries[id], &runtime.code.functions[id]) else {
            unreachable!("only a function is called so")
        };
        assert_eq!(arguments.len(), function.parameters.len());
        assert!(function.streams.is_empty() || self.items.width == super::item_width(function));
        self.heap.clear();
        for &(at, text) in texts {
            arguments[at] = self.heap.add_text(text).map_err(|halt| self.fatal(halt, function.body.span))?;
        }
        let stack_end = ptr::from_ref(&id).addr().saturating_sub(self.stack_bytes);
        let (frame, constants) = (ptr::null(), runtime.constants.as_ptr());
        let registers =
            Registers { halted: 0, fuel: FUEL, stack_end, frame, constants, window: [ptr::null(); 2], length: 0 };
        let mut activation = Activation { registers, machine: self, runtime, emit, halt: None };
        // SAFETY: the code was made from this function, which reads as many arguments, and items as wide, as it is given.
        let value = unsafe { entry(ptr::from_mut(&mut activation).cast(), arguments.as_ptr()) };
        let Some((halt, &Site { span, .. })) = activation.halt else { return Ok(Ok(value)) };
        self.gathering.clear();
        match halt {
            Halt::Failed(refusal) => Ok(Err(refusal.at(span))),
            other => Err(self.fatal(other, span)),
        }
    }

    /// Gives the value of the last call as if it had been emitted.
    #[inline]
    pub fn hand_out(&mut self, id: FunctorId, value: Word, give: Receiver) -> Result<()> {
        let Some(function) = &self.runtime.code.functions[id] else { unreachable!("only a function is called so") };
        self.export(value, &function.result, give).map_err(|halt| self.fatal(halt, function.body.span))
    }

    /// The word that the rest of the engine knows it by, at once and for good.
    #[inline]
    pub fn share(&mut self, id: FunctorId, value: Word) -> Result<Word> {
        let Some(function) = self.runtime.code.functions[id].as_ref().filter(|it| it.result.kind().is_interned())
        else {
            return Ok(value);
        };
        self.intern(value, &function.result).map_err(|halt| self.fatal(halt, function.body.span))
    }

    /// The bytes of such a value that is a symbol.
    pub fn text_of(&mut self, value: Word) -> Result<std::rc::Rc<[u8]>> {
        self.text(value)
    }

    #[cold]
    fn fatal(&self, halt: Halt, span: draupnir_ir::Span) -> Error {
        let message = match halt {
            Halt::Error(error) => return error,
            Halt::Panic(payload) => panic::resume_unwind(payload),
            Halt::Failed(refusal) => refusal.message,
            Halt::Full(limit) => format!(
                "the state of this function outgrows the memory budget, so try one of {}; it may take {} MiB of this one",
                self.runtime.symbols.budget().advise(limit.saturating_mul(2)),
                self.heap.most_bytes() >> 20
            ),
        };
        self.runtime.fatal.end(Refusal::new(message).at(span), ErrorKind::Budget)
    }

    /// Doubles the stack that calls may take, and gives what is added.
    fn deepen(&mut self) -> Served<usize> {
        let budget = self.runtime.symbols.budget();
        let most = STACK_BYTES.1.min(budget.limit() / 4) >> 20 << 20;
        let bytes = most.min(2 * self.stack_bytes);
        if bytes <= self.stack_bytes {
            let stack = show_bytes(most as u64);
            return fail(match most < STACK_BYTES.1 {
                true => format!(
                    "this recursion is too deep, unless in a memory budget of {}: it takes more than {stack} of stack",
                    budget.advise(4 * STACK_BYTES.1)
                ),
                false => format!("this recursion is too deep: it takes more than {stack} of stack"),
            });
        }
        let (touched, memory) = &mut *self.runtime.memory.lock();
        let touched = touched.entry(thread::current().id()).or_default();
        memory.grow(bytes.saturating_sub(*touched)).map_err(|error| self.heap.refusal(error))?;
        *touched = bytes.max(*touched);
        Ok(bytes - std::mem::replace(&mut self.stack_bytes, bytes))
    }
}

impl Activation<'_, '_> {
    #[inline]
    fn serve(&mut self, site: &Site, operands: &[Word]) -> Served {
        self.runtime.symbols.check_interrupt()?;
        let may_collect = matches!(site.service, Service::Node(_) | Service::StartSum);
        if self.machine.heap.is_due() && may_collect {
            self.collect(operands);
        }
        match self.attempt(site, operands) {
            // A service pays before it changes anything, so it can be tried again.
            Err(Halt::Full(_)) if may_collect => self.try_again(site, operands),
            served => served,
        }
    }

    #[cold]
    fn try_again(&mut self, site: &Site, operands: &[Word]) -> Served {
        self.collect(operands);
        self.attempt(site, operands)
    }

    fn collect(&mut self, operands: &[Word]) {
        let (Machine { heap, gathering, .. }, innermost) = (&mut *self.machine, self.registers.frame);
        // SAFETY: each function that is running has linked a frame on its stack, and has written all of it.
        let frames = std::iter::successors(unsafe { frame(innermost) }, |&(next, _)| unsafe { frame(next) });
        heap.collect(frames.flat_map(|(_, values)| values).chain(operands).chain(&*gathering).copied());
    }

    #[inline]
    fn attempt(&mut self, site: &Site, operands: &[Word]) -> Served {
        let (machine, registers) = (&mut *self.machine, &mut self.registers);
        match &site.service {
            Service::Node(Op::Emit) => match machine.gathering.last() {
                Some(&vector) => machine.push(vector, operands[0]).map(|()| 0),
                None => machine.export(operands[0], &site.operands[0], self.emit).map(|()| 0),
            },
            Service::Node(op) => machine.operate(op, site, operands),
            Service::Poll => Ok((registers.fuel = FUEL, 0).1),
            Service::Deepen => machine.deepen().map(|more| (registers.stack_end -= more, 0).1),
            Service::Advance => {
                let rows = machine.advance(operands[0])?.as_ptr_range();
                registers.window = [rows.start, rows.end];
                Ok(super::builtins::truth(!rows.is_empty()))
            }
            Service::StartSum => {
                let mut sum = Box::<ExactSum>::default();
                sum.add_float(operands[0]);
                machine.heap.add(Object::Sum(sum))
            }
            Service::EndSum => {
                let sum = machine.heap.sum(operands[0]).sum();
                Ok(machine.narrow(sum))
            }
            Service::Gather => machine.heap.add(Object::Vector(Vec::new())).inspect(|&it| machine.gathering.push(it)),
            Service::Gathered => Ok(machine.gathering.pop().unwrap_or_default()),
        }
    }
}

/// The address of the next frame, and the values in one.
///
/// # Safety
///
/// `start` is null or the address of a frame that outlives `'f`.
unsafe fn frame<'f>(start: *const Word) -> Option<(*const Word, &'f [Word])> {
    // SAFETY: a frame starts with an address and with the number of the words after those two.
    (!start.is_null()).then(|| unsafe { (*start.cast(), slice::from_raw_parts(start.add(2), *start.add(1) as usize)) })
}

/// What native code calls for each service.
///
/// # Safety
///
/// `registers` are those that the code was given, and there is a word at `operands` for each operand of the site.
pub(super) unsafe extern "C" fn serve(registers: *mut Registers, site: usize, operands: *const Word) -> Word {
    // SAFETY: the registers are the first field of an activation, which nothing else uses while the code runs.
    let activation = unsafe { &mut *registers.cast::<Activation>() };
    let site = &activation.runtime.code.sites[site];
    // SAFETY: the caller says so.
    let operands = unsafe { slice::from_raw_parts(operands, site.operands.len()) };
    let served = panic::catch_unwind(AssertUnwindSafe(|| activation.serve(site, operands)));
    served.unwrap_or_else(|payload| Err(Halt::Panic(payload))).unwrap_or_else(|halt| {
        (activation.halt, activation.registers.halted) = (Some((halt, site)), 1);
        0
    })
}

/// Where the elements of a vector start. They stay there until the next service.
///
/// # Safety
///
/// `registers` are those that the code was given.
pub(super) unsafe extern "C" fn elements(registers: *mut Registers, vector: Word, _: Word) -> *mut Word {
    // SAFETY: as in `serve`.
    let activation = unsafe { &mut *registers.cast::<Activation>() };
    let elements = activation.machine.heap.elements(vector);
    activation.registers.length = elements.len();
    elements.as_mut_ptr()
}

/// Whether the words of a type may be handles of the heap.
pub(super) fn is_held(of: &Type) -> bool {
    of.kind().is_interned()
}
