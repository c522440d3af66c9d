//! The strings in flight, and the functors on them.
//!
//! A string is a word that packs its start and end in one buffer. A step that adds strings stops once it has added its
//! allowance, after one row at least, and the rows that it did not reach wait for the next pass.

use std::ops::Range;

use draupnir_cursors::word::{from_number, to_number};
use draupnir_cursors::{Error, Result, Word};
use draupnir_ir::Kind;
use draupnir_ir::report::Warnings;
use draupnir_storage::{Budget, Reservation, Strings};

use super::code::{Context, FunctionCall, Step, TextAction};
use super::frame::Frame;
use crate::dictionary::Dictionary;
use crate::foreign::{self, Returned};
use crate::functions::{Functors, Machine};
use crate::scalar::{Arithmetic, Faults, Lane, OUTSIDE, Refusal, parse, print, with_patterns};

/// What the steps of one pass may add between them: it stays in a second-level cache.
const PASS_BYTES: usize = 128 << 10;

/// What the buffer may hold of the slack of its worker.
const FREE_BYTES: usize = 2 * PASS_BYTES;

/// The empty string.
pub(super) const EMPTY: Word = 0;

pub(super) struct Texts<'a> {
    symbols: &'a Dictionary,
    functors: &'a Functors,
    warnings: &'a Warnings,
    bytes: Vec<u8>,
    /// Pays for what long strings make that buffer hold beyond [`FREE_BYTES`].
    memory: Option<Reservation>,
    allowance: usize,
    resolved: Strings,
    ids: Vec<Word>,
    /// Always empty: kept for its allocation.
    slices: Vec<&'static [u8]>,
}

fn range(text: Word) -> Range<usize> {
    (text >> 32) as usize..text as u32 as usize
}

fn pack(start: usize, end: usize) -> Word {
    (start as Word) << 32 | end as Word
}

impl<'a> Texts<'a> {
    pub fn new(Context { symbols, functors, warnings, .. }: Context<'a>) -> Self {
        let (bytes, ids, slices) = Default::default();
        Self {
            symbols,
            functors,
            warnings,
            bytes,
            memory: None,
            allowance: 0,
            resolved: Strings::default(),
            ids,
            slices,
        }
    }

    /// Forgets all strings, and gives back the room that a huge one took.
    pub fn start_pass(&mut self, steps: usize) {
        if self.bytes.capacity() > 4 * PASS_BYTES {
            (self.bytes, self.resolved, self.memory) = Default::default();
        }
        self.bytes.clear();
        // A shift instead of a division, because every batch pays for this.
        self.allowance = PASS_BYTES >> steps.max(1).ilog2();
    }

    pub fn budget(&self) -> &Budget {
        self.symbols.budget()
    }

    /// Makes room for some more bytes in the buffer, and pays for that if they are past what is free.
    #[inline]
    fn afford(&mut self, more: usize) -> Result<()> {
        let needed = self.bytes.len() + more;
        if needed <= self.bytes.capacity().max(FREE_BYTES) { Ok(()) } else { self.grow(needed + needed / 8) }
    }

    #[cold]
    fn grow(&mut self, capacity: usize) -> Result<()> {
        match &mut self.memory {
            Some(memory) => memory.grow_to(capacity - FREE_BYTES)?,
            None => self.memory = Some(self.symbols.budget().reserve(capacity - FREE_BYTES)?),
        }
        self.bytes.reserve_exact(capacity - self.bytes.len());
        Ok(())
    }

    pub fn get(&self, text: Word) -> &[u8] {
        &self.bytes[range(text)]
    }

    /// Replaces strings with their symbols.
    pub fn intern(&mut self, texts: &mut [Word]) -> Result<()> {
        let mut slices: Vec<&[u8]> = std::mem::take(&mut self.slices);
        slices.extend(texts.iter().map(|&text| &self.bytes[range(text)]));
        self.symbols.intern(&slices, &mut self.ids)?;
        texts.copy_from_slice(&self.ids);
        slices.clear();
        // Collecting in place keeps the allocation, and ends the borrow.
        self.slices = slices.into_iter().map(|_| &[][..]).collect();
        Ok(())
    }

    /// Runs a step, and returns how many rows it did.
    pub fn run(
        &mut self,
        action: &TextAction,
        step: &Step,
        frame: Frame<'_>,
        out: &mut [Word],
        faults: &mut Faults,
    ) -> Result<usize> {
        let lane = |operand: usize| frame.lane(step.operands[operand]);
        match action {
            TextAction::Resolve => return self.resolve(lane(0), out),
            &TextAction::Print(kind, arithmetic) => {
                return self.build(out, |row, bytes| {
                    print(lane(0).get(row), kind, arithmetic, bytes);
                    Ok(())
                });
            }
            TextAction::Cat => return self.cat(step, frame, out),
            TextAction::Foreign(id) => return self.call(self.functors.get(*id), step, &lane, out, faults),
            TextAction::Function(call) => {
                return self.call_function(call, &Vec::from_iter((0..step.operands.len()).map(lane)), out, faults);
            }
            TextAction::Literal(text) => out.fill(append(&mut self.bytes, text)?),
            TextAction::Strlen => lane(0).map(out, |text| from_number(range(text).len() as i64)),
            TextAction::Least => lane(0).combine(lane(1), out, |a, b| if self.get(b) < self.get(a) { b } else { a }),
            TextAction::Greatest => lane(0).combine(lane(1), out, |a, b| if self.get(a) < self.get(b) { b } else { a }),
            &TextAction::Substr(arithmetic) => self.substr(step, arithmetic, [0, 1, 2].map(lane), out, faults),
            TextAction::Pattern => {
                lane(0).map(out, |text| text);
                with_patterns(self.budget(), |cache| {
                    for (row, &text) in out.iter().enumerate() {
                        if !cache.get(self.get(text))?.is_valid() {
                            faults.mark(row);
                        }
                    }
                    Ok(())
                })?;
            }
            &TextAction::Parse(kind, arithmetic) => {
                for (row, out) in out.iter_mut().enumerate() {
                    *out = parse(self.get(lane(0).get(row)), kind, arithmetic).unwrap_or_else(|| {
                        faults.mark(row);
                        0
                    });
                }
            }
        }
        Ok(out.len())
    }

    fn resolve(&mut self, ids: Lane<'_>, out: &mut [Word]) -> Result<usize> {
        ids.map(out, |id| id);
        let rows = self.symbols.resolve_some(out, self.allowance, &mut self.resolved)?;
        self.afford(self.resolved.iter().map(<[u8]>::len).sum())?;
        for (row, out) in out[..rows].iter_mut().enumerate() {
            *out = append(&mut self.bytes, self.resolved.get(row))?;
        }
        Ok(rows)
    }

    /// Joins the operands of each row until the allowance is spent, and returns how many it did.
    fn cat(&mut self, step: &Step, frame: Frame<'_>, out: &mut [Word]) -> Result<usize> {
        let (limit, longest) = (self.bytes.len() + self.allowance, self.symbols.longest_string());
        for (row, out) in out.iter_mut().enumerate() {
            let start = self.bytes.len();
            if start > limit {
                return Ok(row);
            }
            let parts = step.operands.iter().map(|&part| range(frame.lane(part).get(row)));
            for part in parts.clone() {
                if self.bytes.len() - start + part.len() > longest {
                    return Err(self.symbols.too_long("the result of `cat`", parts.map(|part| part.len()).sum()));
                }
                self.afford(part.len())?;
                self.bytes.extend_from_within(part);
            }
            *out = since(start, &self.bytes)?;
        }
        Ok(out.len())
    }

    /// Makes a string for each row until the allowance is spent, and returns how many it made.
    fn build(&mut self, out: &mut [Word], make: impl Fn(usize, &mut Vec<u8>) -> Result<()>) -> Result<usize> {
        let limit = self.bytes.len() + self.allowance;
        for (row, out) in out.iter_mut().enumerate() {
            let start = self.bytes.len();
            if start > limit {
                return Ok(row);
            }
            make(row, &mut self.bytes)?;
            *out = since(start, &self.bytes)?;
        }
        Ok(out.len())
    }

    /// Calls a functor for each row until the allowance is spent, and returns how many it did.
    fn call<'l>(
        &mut self,
        functor: &foreign::Functor,
        step: &Step,
        lane: &dyn Fn(usize) -> Lane<'l>,
        out: &mut [Word],
        faults: &mut Faults,
    ) -> Result<usize> {
        let (mut frame, limit, longest) =
            (functor.frame()?, self.bytes.len() + self.allowance, self.symbols.longest_string());
        let refuse = |fault: &str| Err(Error::Limit(format!("`@{}` gave {fault}", functor.declared.name)));
        for (row, out) in out.iter_mut().enumerate() {
            if self.bytes.len() > limit {
                return Ok(row);
            }
            // A call may be slow, and must not see the stand-in for a value that has failed.
            self.symbols.check_interrupt()?;
            if faults.step_of(row).is_some() {
                *out = EMPTY;
                continue;
            }
            *out = match frame.call(|argument| lane(argument).get(row), |text| &self.bytes[range(text)]) {
                Returned::Word(word) => word,
                Returned::Text(text) if text.len() <= longest => {
                    self.afford(text.len())?;
                    append(&mut self.bytes, text)?
                }
                Returned::Text(text) => {
                    return Err(self
                        .symbols
                        .too_long(&format!("the result of `@{}`", functor.declared.name), text.len()));
                }
                Returned::Failed(fault) => {
                    faults.mark(row);
                    faults.latest = Some(Refusal::of_closure(&functor.declared.name, fault).at(step.span));
                    EMPTY
                }
                Returned::Nothing => return refuse("a null pointer in the place of a symbol"),
            };
        }
        Ok(out.len())
    }

    /// Calls a `.fun` for each row until the allowance is spent, and returns how many it did.
    fn call_function(
        &mut self,
        call: &FunctionCall,
        lanes: &[Lane],
        out: &mut [Word],
        faults: &mut Faults,
    ) -> Result<usize> {
        let (mut machine, limit) =
            (Machine::new(self.functors.runtime(self.symbols)?, self.warnings)?, self.bytes.len() + self.allowance);
        let (mut arguments, mut outbox) = (vec![0; lanes.len()], machine.outbox());
        for row in 0..out.len() {
            if self.bytes.len() > limit {
                return outbox.deliver(out).map(|()| row);
            }
            out[row] = EMPTY;
            if faults.step_of(row).is_some() {
                continue;
            }
            arguments.iter_mut().zip(lanes).for_each(|(argument, lane)| *argument = lane.get(row));
            let texts = match call.texts[..] {
                [] => Vec::new(),
                _ => call.texts.iter().map(|&at| (at, &self.bytes[range(arguments[at])])).collect(),
            };
            match machine.call(call.id, &mut arguments, &texts, &mut |_| Ok(()))? {
                Ok(_) if call.emits => {}
                Ok(value) if call.result == Kind::Symbol => {
                    let text = machine.text_of(value)?;
                    self.afford(text.len())?;
                    out[row] = append(&mut self.bytes, &text)?;
                }
                Ok(value) if call.result != Kind::Record => out[row] = value,
                Ok(value) if call.is_outermost => {
                    machine.hand_out(call.id, value, &mut |it| outbox.put(it, out, row))?
                }
                Ok(value) => out[row] = machine.share(call.id, value)?,
                Err(failure) => {
                    faults.mark(row);
                    faults.latest = Some(failure);
                }
            }
        }
        outbox.deliver(out).map(|()| out.len())
    }

    fn substr(&self, step: &Step, arithmetic: Arithmetic, lanes: [Lane<'_>; 3], out: &mut [Word], faults: &mut Faults) {
        let [texts, starts, lengths] = lanes;
        let mut outside = false;
        for (row, out) in out.iter_mut().enumerate() {
            let whole = range(texts.get(row));
            let [skipped, length] =
                [starts, lengths].map(|lane| usize::try_from(to_number(lane.get(row))).unwrap_or(usize::MAX));
            *out = match whole.len().checked_sub(skipped) {
                Some(rest) => pack(whole.start + skipped, whole.start + skipped + length.min(rest)),
                None => {
                    outside |= faults.step_of(row).is_none();
                    EMPTY
                }
            };
        }
        if outside && arithmetic == Arithmetic::Checked {
            faults.mark_where(out.len(), |row| to_number(starts.get(row)) < 0);
        } else if outside {
            self.warnings.add(Some(step.span), OUTSIDE.to_owned());
        }
    }
}

fn append(bytes: &mut Vec<u8>, text: &[u8]) -> Result<Word> {
    let start = bytes.len();
    bytes.extend_from_slice(text);
    since(start, bytes)
}

/// The string from `start` to the end of the buffer.
fn since(start: usize, bytes: &[u8]) -> Result<Word> {
    if bytes.len() > u32::MAX as usize {
        return Err(Error::Limit("the strings of one term take more than the limit of 4 GiB".to_owned()));
    }
    Ok(pack(start, bytes.len()))
}
