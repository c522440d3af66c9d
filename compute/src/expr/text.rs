//! The strings in flight, and the functors on them.
//!
//! A string is a word that packs its start and end in one buffer. A step that adds strings stops once it has added its
//! allowance, after one row at least, and the rows that it did not reach wait for the next chunk. The strings of
//! symbols outlive their chunk, so that later terms of the stage [know](KnownTexts) them.

use std::ops::Range;

use draupnir_cursors::word::{from_number, to_number};
use draupnir_cursors::{Error, Result, Word};
use draupnir_ir::Kind;
use draupnir_storage::{Reservation, Strings};

use super::code::{FunctionCall, Instruction, OnInvalid, RowChunk, TextOpcode};
use super::known_texts::KnownTexts;
use crate::foreign::Returned;
use crate::functions::{Context, Machine, Outbox};
use crate::scalar::{Arithmetic, Faults, Lane, OUTSIDE, parse, pattern_warning, print, substring, with_patterns};

/// What the steps of one chunk of rows may add between them: it stays in a second-level cache.
const CHUNK_BYTES: usize = 128 << 10;

/// In a large budget they may add this fraction of it, up to a size at which a batch of long strings is one chunk. The
/// dictionary then overlaps more cache misses.
const CHUNK_SHARE: usize = 4096;
const MOST_CHUNK_BYTES: usize = 512 << 10;

/// What the buffer may hold of the slack of its worker.
const FREE_BYTES: usize = 2 * CHUNK_BYTES;

/// The strings of symbols that are kept take this fraction of the budget, and at most those of two batches of long strings.
const KEPT_SHARE: usize = 512;
const MOST_KEPT_BYTES: usize = 384 << 10;

/// The table of the kept strings takes this fraction of what they may.
const KNOWN_SHARE: usize = 4;

/// The empty string.
pub(super) const EMPTY: Word = 0;

pub(super) struct TextArena<'a> {
    context: Context<'a>,
    bytes: Vec<u8>,
    known: KnownTexts,
    /// The end of the last string in the buffer that may be known, and how far that may be before all are forgotten.
    kept: usize,
    most_kept: usize,
    chunk_bytes: usize,
    /// Pays for what the buffer and the known texts hold beyond [`FREE_BYTES`].
    memory: Option<Reservation>,
    allowance: usize,
    resolved: Strings,
    ids: Vec<Word>,
    texts: Vec<Word>,
    /// Always empty: kept for its allocation.
    slices: Vec<&'static [u8]>,
}

fn range(text: Word) -> Range<usize> {
    (text >> 32) as usize..text as u32 as usize
}

fn pack(start: usize, end: usize) -> Word {
    (start as Word) << 32 | end as Word
}

impl<'a> TextArena<'a> {
    pub fn new(context: Context<'a>) -> Self {
        let limit = context.symbols.budget().limit();
        Self {
            context,
            bytes: Vec::new(),
            known: KnownTexts::default(),
            kept: 0,
            most_kept: (limit / KEPT_SHARE).min(MOST_KEPT_BYTES),
            chunk_bytes: (limit / CHUNK_SHARE).clamp(CHUNK_BYTES, MOST_CHUNK_BYTES),
            memory: None,
            allowance: 0,
            resolved: Strings::default(),
            ids: Vec::new(),
            texts: Vec::new(),
            slices: Vec::new(),
        }
    }

    /// Forgets the strings that terms have made, and gives back the room that a huge one took.
    pub fn start_chunk(&mut self, steps: usize) {
        if self.bytes.capacity() > 4 * self.chunk_bytes + self.most_kept {
            *self = Self::new(self.context);
        }
        if self.kept > self.most_kept {
            self.forget();
        }
        self.bytes.truncate(self.kept);
        // A shift instead of a division, because every batch pays for this.
        self.allowance = self.chunk_bytes >> steps.max(1).ilog2();
    }

    fn forget(&mut self) {
        self.kept = 0;
        self.known.reset(self.known.bytes());
    }

    /// Makes room for some more bytes in the buffer, and pays for that if they are past what is free.
    #[inline]
    fn afford(&mut self, more: usize) -> Result<()> {
        let needed = self.bytes.len() + more;
        if needed <= self.bytes.capacity().max(FREE_BYTES) { Ok(()) } else { self.grow(needed + needed / 8) }
    }

    #[cold]
    fn grow(&mut self, capacity: usize) -> Result<()> {
        self.pay_for(capacity + self.known.bytes())?;
        self.bytes.reserve_exact(capacity - self.bytes.len());
        Ok(())
    }

    fn pay_for(&mut self, bytes: usize) -> Result<()> {
        // The strings that the dictionary gives for a larger chunk are past the slack too.
        match (&mut self.memory, (bytes + self.chunk_bytes - CHUNK_BYTES).saturating_sub(FREE_BYTES)) {
            (_, 0) => Ok(()),
            (Some(memory), beyond) => memory.grow_to(beyond),
            (memory, beyond) => self.context.symbols.budget().reserve(beyond).map(|paid| *memory = Some(paid)),
        }
    }

    fn add(&mut self, text: &[u8]) -> Result<Word> {
        self.afford(text.len())?;
        append(&mut self.bytes, text)
    }

    pub fn get(&self, text: Word) -> &[u8] {
        &self.bytes[range(text)]
    }

    /// Replaces strings with their symbols.
    pub fn intern(&mut self, texts: &mut [Word]) -> Result<()> {
        let mut slices: Vec<&[u8]> = std::mem::take(&mut self.slices);
        slices.extend(texts.iter().map(|&text| &self.bytes[range(text)]));
        self.context.symbols.intern(&slices, &mut self.ids)?;
        texts.copy_from_slice(&self.ids);
        slices.clear();
        // Collecting in place keeps the allocation, and ends the borrow.
        self.slices = slices.into_iter().map(|_| &[][..]).collect();
        Ok(())
    }

    /// Runs a step, and returns how many rows it did.
    pub fn run(
        &mut self,
        opcode: &TextOpcode,
        step: &Instruction,
        chunk: RowChunk<'_>,
        out: &mut [Word],
        faults: &mut Faults,
    ) -> Result<usize> {
        let lane = |operand: usize| chunk.lane(step.operands[operand]);
        match opcode {
            TextOpcode::Resolve => return self.resolve(lane(0), out),
            &TextOpcode::Print(kind, arithmetic) => {
                return self.build(out, |this, row| {
                    let start = this.bytes.len();
                    print(lane(0).get(row), kind, arithmetic, &mut this.bytes);
                    since(start, &this.bytes)
                });
            }
            TextOpcode::Cat => {
                let longest = self.context.symbols.longest_string();
                return self.build(out, |this, row| this.cat(step, chunk, row, longest));
            }
            &TextOpcode::Foreign(id) => return self.call_foreign(id, step, chunk, out, faults),
            TextOpcode::Function(call) => {
                return self.call_function(call, &Vec::from_iter((0..step.operands.len()).map(lane)), out, faults);
            }
            &TextOpcode::Match(on_invalid) => self.matches(on_invalid, [0, 1].map(lane), out, faults)?,
            TextOpcode::Literal(text) => out.fill(append(&mut self.bytes, text)?),
            TextOpcode::Strlen => lane(0).map(out, |text| from_number(range(text).len() as i64)),
            TextOpcode::Least => lane(0).combine(lane(1), out, |a, b| if self.get(b) < self.get(a) { b } else { a }),
            TextOpcode::Greatest => lane(0).combine(lane(1), out, |a, b| if self.get(a) < self.get(b) { b } else { a }),
            &TextOpcode::Substr(arithmetic) => self.substr(step, arithmetic, [0, 1, 2].map(lane), out, faults),
            TextOpcode::Pattern => {
                lane(0).map(out, |text| text);
                with_patterns(self.context.symbols.budget(), |cache| {
                    for (row, &text) in out.iter().enumerate() {
                        if !cache.get(self.get(text), self.context.symbols.budget())?.is_valid() {
                            faults.mark(row);
                        }
                    }
                    Ok(())
                })?;
            }
            &TextOpcode::Parse(kind, arithmetic) => {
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

    /// Reads from the dictionary only the strings that are not known, and each of those once.
    fn resolve(&mut self, ids: Lane<'_>, out: &mut [Word]) -> Result<usize> {
        let known_bytes = self.known.bytes_for(out.len(), self.most_kept / KNOWN_SHARE);
        if known_bytes > self.known.bytes() {
            self.pay_for(self.bytes.capacity() + known_bytes)?;
            self.known.reset(known_bytes);
        }
        ids.map(out, |id| id);
        self.known.recall(out, &mut self.ids);
        self.texts.clear();
        let outcome = if self.ids.is_empty() { Ok(()) } else { self.read_missing() };
        let rows = self.known.learn(out, &self.ids, &self.texts);
        outcome.map(|()| rows)
    }

    fn read_missing(&mut self) -> Result<()> {
        self.context.symbols.resolve_some(&self.ids, self.allowance, &mut self.resolved)?;
        self.afford(self.resolved.total_bytes())?;
        for text in self.resolved.iter() {
            self.texts.push(append(&mut self.bytes, text)?);
            self.kept = self.bytes.len();
        }
        Ok(())
    }

    /// Makes the value of each row until the allowance is spent, and returns how many it made.
    #[inline]
    fn build(&mut self, out: &mut [Word], mut make: impl FnMut(&mut Self, usize) -> Result<Word>) -> Result<usize> {
        let limit = self.bytes.len() + self.allowance;
        for (row, out) in out.iter_mut().enumerate() {
            if self.bytes.len() > limit {
                return Ok(row);
            }
            *out = make(self, row)?;
        }
        Ok(out.len())
    }

    /// Joins the operands of a row.
    #[inline]
    fn cat(&mut self, step: &Instruction, chunk: RowChunk<'_>, row: usize, longest: usize) -> Result<Word> {
        let start = self.bytes.len();
        let parts = step.operands.iter().map(|&part| range(chunk.lane(part).get(row)));
        for part in parts.clone() {
            if self.bytes.len() - start + part.len() > longest {
                return Err(self.context.symbols.too_long("the result of `cat`", parts.map(|part| part.len()).sum()));
            }
            self.afford(part.len())?;
            self.bytes.extend_from_within(part);
        }
        since(start, &self.bytes)
    }

    /// Calls a closure or a C function for each row until the allowance is spent, and returns how many it did.
    fn call_foreign(
        &mut self,
        id: usize,
        step: &Instruction,
        chunk: RowChunk,
        out: &mut [Word],
        faults: &mut Faults,
    ) -> Result<usize> {
        let Context { budget, symbols, functors, .. } = self.context;
        let mut caller = functors.caller(id, symbols)?;
        self.build(out, |this, row| {
            // A call may be slow, and must not see the stand-in for a value that has failed.
            budget.check_interrupt()?;
            if faults.step_of(row).is_some() {
                return Ok(EMPTY);
            }
            let argument = |at: usize| chunk.lane(step.operands[at]).get(row);
            match caller.call(argument, |at| this.get(argument(at)))? {
                Ok(Returned::Word(word)) => Ok(word),
                Ok(Returned::Bytes(text)) if text.len() <= symbols.longest_string() => this.add(text),
                Ok(Returned::Bytes(text)) => {
                    Err(symbols.too_long(&format!("the result of `@{}`", functors.declared(id).name), text.len()))
                }
                Err(refusal) => {
                    faults.mark_call(row, refusal.at(step.span));
                    Ok(EMPTY)
                }
            }
        })
    }

    /// Calls a `.fun` for each row until the allowance is spent, and returns how many it did.
    fn call_function(
        &mut self,
        call: &FunctionCall,
        lanes: &[Lane],
        out: &mut [Word],
        faults: &mut Faults,
    ) -> Result<usize> {
        let mut machine = Machine::new(self.context, call.id)?;
        let mut outbox = Outbox::new(self.context.symbols);
        let mut arguments = vec![0; lanes.len()];
        let result = machine.function.result.kind();
        let limit = self.bytes.len() + self.allowance;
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
                _ => call.texts.iter().map(|&at| (at, self.get(arguments[at]))).collect(),
            };
            match machine.call(&mut arguments, &texts, &mut |_| Ok(()))? {
                // A function that emits is called here only to see whether it fails.
                Ok(_) if machine.function.emits => {}
                Ok(value) if result == Kind::Symbol => out[row] = self.add(&machine.text_of(value)?)?,
                Ok(value) if result != Kind::Record => out[row] = value,
                Ok(value) if call.is_outermost => machine.hand_out(value, &mut |it| outbox.put(it, out, row))?,
                Ok(value) => out[row] = machine.intern(value)?,
                Err(failure) => faults.mark_call(row, failure),
            }
        }
        outbox.deliver(out).map(|()| out.len())
    }

    /// Rows that follow each other with one pattern, as all do with a literal, look it up once.
    fn matches(&self, on_invalid: OnInvalid, lanes: [Lane; 2], out: &mut [Word], faults: &mut Faults) -> Result<()> {
        let [patterns, subjects] = lanes;
        let rows: Vec<usize> = (0..out.len()).filter(|&row| faults.step_of(row).is_none()).collect();
        let mut last_invalid = None;
        out.fill(Word::MAX);
        with_patterns(self.context.symbols.budget(), |cache| {
            for run in rows.chunk_by(|&one, &next| patterns.get(one) == patterns.get(next)) {
                let source = self.get(patterns.get(run[0]));
                let pattern = cache.get(source, self.context.symbols.budget())?;
                for &row in run {
                    // A pattern may be slow to compile, and one with a back-reference to match.
                    self.context.budget.check_interrupt()?;
                    match (pattern.matches(self.get(subjects.get(row)))?, on_invalid) {
                        (Ok(verdict), _) => out[row] = verdict.into(),
                        (Err(_), OnInvalid::Fail) => faults.mark(row),
                        (Err(fault), OnInvalid::Warn) if last_invalid.replace(source) != Some(source) => {
                            self.context.warnings.add(None, pattern_warning(fault));
                        }
                        _ => {}
                    }
                }
            }
            Ok(())
        })
    }

    fn substr(
        &self,
        step: &Instruction,
        arithmetic: Arithmetic,
        lanes: [Lane<'_>; 3],
        out: &mut [Word],
        faults: &mut Faults,
    ) {
        let [texts, starts, lengths] = lanes;
        let mut outside = false;
        for (row, out) in out.iter_mut().enumerate() {
            let part = substring(range(texts.get(row)), starts.get(row), lengths.get(row));
            outside |= part.is_none() && faults.step_of(row).is_none();
            *out = part.map_or(EMPTY, |part| pack(part.start, part.end));
        }
        if outside && arithmetic == Arithmetic::Checked {
            faults.mark_where(out.len(), |row| to_number(starts.get(row)) < 0);
        } else if outside {
            self.context.warnings.add(Some(step.span), OUTSIDE.to_owned());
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
    if bytes.len() >= u32::MAX as usize {
        return Err(Error::Limit("the strings of one term take more than the limit of 4 GiB".to_owned()));
    }
    Ok(pack(start, bytes.len()))
}
