//! One thread's way into native code, and that code's way back.

use std::panic::{self, AssertUnwindSafe};
use std::{ptr, slice, thread};

use draupnir_cursors::{Error, Result, Word, show_bytes};
use draupnir_ir::report::ErrorKind;
use draupnir_ir::{Function, FunctorId, Op, Span};

use super::builtins::operate;
use super::functors::Context;
use super::halt::{Halt, Served, fail};
use super::heap::Object;
use super::inputs::Inputs;
use super::outbox::Receiver;
use super::values::{Values, truth};
use super::{Entry, Service, Site};
use crate::scalar::{ExactSum, Failure, Refusal};

/// The turns and calls between two looks at whether to stop: some tens of microseconds.
const FUEL: i64 = 1 << 14;

/// The stack that a call has at first, which the slack of each worker covers.
const FIRST_STACK_BYTES: usize = 64 << 10;

/// The stack that a call may grow to: half that of a worker.
const MOST_STACK_BYTES: usize = 16 << 20;

/// What native code reads and writes.
#[derive(Default)]
#[repr(C)]
pub(super) struct Registers {
    /// Not zero once a service has failed. Every function then returns at once.
    pub halted: u64,
    /// The code polls when this reaches zero.
    pub fuel: i64,
    /// The code asks for more stack below this address.
    pub stack_end: usize,
    /// The values that the innermost function holds: the address of the next such frame, their number, and the values.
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
    sites: &'m [Site],
    emit: Receiver<'m>,
    halt: Option<(Halt, Span)>,
}

/// One thread's calls of one function.
pub(crate) struct Machine<'a> {
    pub function: &'a Function,
    entry: Entry,
    values: Values<'a>,
    pub inputs: Inputs<'a>,
    /// The vectors that take what is emitted, the innermost last.
    gathering: Vec<Word>,
    /// The stack that calls may take without asking.
    stack_bytes: usize,
}

impl<'a> Machine<'a> {
    pub fn new(context: Context<'a>, id: FunctorId) -> Result<Self> {
        let values = Values::new(context)?;
        let code = &values.linked.code;
        let (Some(entry), Some(function)) = (code.entries[id], &code.functions[id]) else {
            unreachable!("only a function is called so")
        };
        let inputs = Inputs::new(super::item_width(function));
        Ok(Self { function, entry, values, inputs, gathering: Vec::new(), stack_bytes: FIRST_STACK_BYTES })
    }

    /// Calls the function. Its value is the machine's own until [`Self::hand_out`], [`Self::intern`] or [`Self::text_of`]
    /// takes it. The `texts` come in the place of those `arguments` that they name.
    #[inline]
    pub fn call(
        &mut self,
        arguments: &mut [Word],
        texts: &[(usize, &[u8])],
        emit: Receiver,
    ) -> Result<std::result::Result<Word, Failure>> {
        let Self { function, entry, values: Values { linked, .. }, .. } = *self;
        assert_eq!(arguments.len(), function.parameters.len());
        self.values.heap.clear();
        for &(at, text) in texts {
            arguments[at] = self.values.heap.add_text(text).map_err(|halt| self.fatal(halt, function.body.span))?;
        }
        let registers = Registers {
            fuel: FUEL,
            stack_end: ptr::from_ref(&entry).addr().saturating_sub(self.stack_bytes),
            constants: linked.constants.as_ptr(),
            ..Registers::default()
        };
        let mut activation = Activation { registers, machine: self, sites: &linked.code.sites, emit, halt: None };
        // SAFETY: the code was made from this function, which reads as many arguments, and items as wide, as it is given.
        let value = unsafe { entry(ptr::from_mut(&mut activation).cast(), arguments.as_ptr()) };
        let Some((halt, span)) = activation.halt else { return Ok(Ok(value)) };
        self.gathering.clear();
        match halt {
            Halt::Failed(refusal) => Ok(Err(refusal.at(span))),
            other => Err(self.fatal(other, span)),
        }
    }

    /// Gives the value of the last call as if it had been emitted.
    #[inline]
    pub fn hand_out(&mut self, value: Word, give: Receiver) -> Result<()> {
        self.values.export(value, &self.function.result, give).map_err(|halt| self.fatal(halt, self.function.body.span))
    }

    /// The id of the record that the last call gave, which is not provisional.
    pub fn intern(&mut self, value: Word) -> Result<Word> {
        self.values.intern(value, &self.function.result).map_err(|halt| self.fatal(halt, self.function.body.span))
    }

    /// The bytes of the symbol that the last call gave.
    pub fn text_of(&mut self, value: Word) -> Result<std::rc::Rc<[u8]>> {
        self.values.text(value)
    }

    #[cold]
    fn fatal(&self, halt: Halt, span: Span) -> Error {
        let message = match halt {
            Halt::Error(error) => return error,
            Halt::Panic(payload) => panic::resume_unwind(payload),
            Halt::Failed(refusal) => refusal.message,
            Halt::Full(limit) => format!(
                "the state of this function outgrows the memory budget, so try one of {}; it may take {} MiB of this one",
                self.values.symbols.budget().advise(limit.saturating_mul(2)),
                self.values.heap.most_bytes() >> 20
            ),
        };
        self.values.functors.end(Refusal::new(message).at(span), ErrorKind::Budget)
    }

    /// Doubles the stack that calls may take, and gives what is added.
    fn deepen(&mut self) -> Served<usize> {
        let budget = self.values.symbols.budget();
        let most = MOST_STACK_BYTES.min(budget.limit() / 4) >> 20 << 20;
        let bytes = most.min(2 * self.stack_bytes);
        if bytes <= self.stack_bytes {
            let stack = show_bytes(most as u64);
            return fail(match most < MOST_STACK_BYTES {
                true => format!(
                    "this recursion is too deep, unless in a memory budget of {}: it takes more than {stack} of stack",
                    budget.advise(4 * MOST_STACK_BYTES)
                ),
                false => format!("this recursion is too deep: it takes more than {stack} of stack"),
            });
        }
        let (touched, memory) = &mut *self.values.linked.memory.lock();
        let touched = touched.entry(thread::current().id()).or_default();
        memory.grow(bytes.saturating_sub(*touched)).map_err(|error| self.values.heap.refusal(error))?;
        *touched = bytes.max(*touched);
        Ok(bytes - std::mem::replace(&mut self.stack_bytes, bytes))
    }
}

impl Activation<'_, '_> {
    #[inline]
    fn serve(&mut self, site: &Site, operands: &[Word]) -> Served {
        self.machine.values.symbols.check_interrupt()?;
        let may_collect = matches!(site.service, Service::Node(_) | Service::StartSum);
        if self.machine.values.heap.is_due() && may_collect {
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
        let Machine { values: Values { heap, .. }, gathering, .. } = &mut *self.machine;
        let innermost = self.registers.frame;
        // SAFETY: each function that is running has linked a frame on its stack, and has written all of it.
        let frames = std::iter::successors(unsafe { frame(innermost) }, |&(next, _)| unsafe { frame(next) });
        heap.collect(frames.flat_map(|(_, values)| values).chain(operands).chain(&*gathering).copied());
    }

    #[inline]
    fn attempt(&mut self, site: &Site, operands: &[Word]) -> Served {
        let Machine { values, inputs, gathering, .. } = &mut *self.machine;
        let registers = &mut self.registers;
        match &site.service {
            Service::Node(Op::Emit) => match gathering.last() {
                Some(&vector) => values.heap.push(vector, operands[0]).map(|()| 0),
                None => values.export(operands[0], &site.operands[0], self.emit).map(|()| 0),
            },
            Service::Node(Op::Items(_)) => inputs.read_items(&mut values.heap),
            Service::Node(Op::Tuples(lookup, _)) => inputs.read_tuples(values, lookup, site, operands),
            Service::Node(Op::Holds(lookup)) => inputs.holds(values, lookup, site, operands).map(truth),
            Service::Node(op) => operate(values, op, site, operands),
            Service::Poll => Ok((registers.fuel = FUEL, 0).1),
            Service::Deepen => self.machine.deepen().map(|more| (registers.stack_end -= more, 0).1),
            Service::Advance => {
                let rows = values.heap.reader(operands[0]).advance(&inputs.items, values.symbols)?.as_ptr_range();
                registers.window = [rows.start, rows.end];
                Ok(truth(!rows.is_empty()))
            }
            Service::StartSum => {
                let mut sum = Box::<ExactSum>::default();
                sum.add_float(operands[0]);
                values.heap.add(Object::Sum(sum))
            }
            Service::EndSum => Ok(values.arithmetic.round(values.heap.sum(operands[0]).sum())),
            Service::Gather => values.heap.add(Object::Vector(Vec::new())).inspect(|&it| gathering.push(it)),
            Service::Gathered => Ok(gathering.pop().unwrap_or_default()),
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
    let site = &activation.sites[site];
    // SAFETY: the emitter has written a word there for each operand of this site.
    let operands = unsafe { slice::from_raw_parts(operands, site.operands.len()) };
    let served = panic::catch_unwind(AssertUnwindSafe(|| activation.serve(site, operands)));
    served.unwrap_or_else(|payload| Err(Halt::Panic(payload))).unwrap_or_else(|halt| {
        activation.halt = Some((halt, site.span));
        activation.registers.halted = 1;
        0
    })
}

/// Where the elements of a vector start. They stay there until the next service.
///
/// # Safety
///
/// `registers` are those that the code was given.
pub(super) unsafe extern "C" fn elements(registers: *mut Registers, vector: Word, _: Word) -> *mut Word {
    // SAFETY: the registers are the first field of an activation, which nothing else uses while the code runs.
    let activation = unsafe { &mut *registers.cast::<Activation>() };
    let elements = activation.machine.values.heap.elements(vector);
    activation.registers.length = elements.len();
    elements.as_mut_ptr()
}
