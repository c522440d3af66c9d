//! One thread running a compute operator.

use draupnir_cursors::{Batch, Consumer, Cursor, Morsel, Probes, Result, Sink, Word};
use draupnir_planner::StepRows;
use draupnir_storage::{Patcher, Reservation};

use super::compile::{Expansion, Op, Operator};
use super::environment::Environment;
use super::step_cursor::{CursorOpener, StepCursor};
use super::union::SetSender;
use super::{Cursors, gather, generate, intersect};
use crate::dictionary::Workbench;
use crate::expr::Evaluator;
use crate::meter::Meter;

/// The cursors, batches and scratch of one thread.
pub struct Pipeline<'a> {
    operator: &'a Operator,
    environment: &'a Environment,
    /// The cursors of the steps, in order.
    cursors: Vec<StepCursor<'a>>,
    batches: Vec<Batch>,
    scratch: Scratch<'a>,
    /// The column of the scan that has provisional ids, and what replaces them.
    patcher: Option<(usize, Patcher<'a>)>,
    _text: Option<Reservation>,
}

/// When a pipeline gives up, because its plan has proved far worse than its estimate.
#[derive(Clone, Copy)]
pub struct Patience {
    /// The rows that its steps may make.
    pub rows: u64,
    /// The scanned rows after which giving up would lose so much that it is allowed more.
    pub until_scanned: u64,
    /// The further rows that it may make once it has scanned so many.
    pub bonus: u64,
}

impl Patience {
    /// It never gives up.
    pub const ENDLESS: Self = Self { rows: u64::MAX, until_scanned: u64::MAX, bonus: 0 };
}

/// The buffers that one step at a time uses, and never across a call to the next step.
struct Scratch<'a> {
    environment: &'a Environment,
    opener: CursorOpener<'a>,
    evaluator: Evaluator<'a>,
    bench: Workbench,
    keep: Vec<u32>,
    failed: Vec<u32>,
    found: Vec<bool>,
    /// Whether a row was dropped because an operation failed.
    has_failed: bool,
    /// Whether the batch after a failure is `Stopped`, at whichever step it starts.
    stops_at_failure: bool,
    /// Whether a test of constants has failed, so that no row of a scan can pass.
    rejects_all: bool,
    meter: Option<Meter<'a>>,
    /// The rows of each operation, from the last to the first.
    rows: Vec<StepRows>,
    /// What is left of its patience.
    patience: Patience,
    /// Says whether to end with `Stopped` before a batch.
    must_stop: Option<&'a dyn Fn() -> bool>,
}

impl<'a> Pipeline<'a> {
    /// A pipeline with no cursor open yet.
    pub fn new(
        operator: &'a Operator,
        environment: &'a Environment,
        opener: CursorOpener<'a>,
        meter: Option<Meter<'a>>,
    ) -> Result<Self> {
        let scratch = Scratch {
            environment,
            opener,
            evaluator: Evaluator::new(environment.context()),
            bench: Workbench::default(),
            keep: Vec::new(),
            failed: Vec::new(),
            found: Vec::new(),
            has_failed: false,
            stops_at_failure: false,
            rejects_all: false,
            meter,
            rows: vec![StepRows::default(); operator.ops.len()],
            patience: Patience::ENDLESS,
            must_stop: None,
        };
        // A string is fetched whole, before a term pays for its own copy.
        let text = operator.reads_text.then(|| environment.budget.reserve(environment.symbols.longest_seen()));
        let _text = text.transpose()?;
        let batches = environment.batches.take(&operator.widths)?;
        let cursors = (0..operator.ops.iter().map(Op::cursors).sum()).map(StepCursor::new).collect();
        Ok(Self { operator, environment, cursors, batches, scratch, patcher: None, _text })
    }

    /// Runs one morsel of the scan. It ends with `Stopped` once it is known that no further row can pass.
    pub fn scan(&mut self, scan: &mut dyn Cursor, morsel: Morsel, sink: &mut dyn Sink) -> Result<()> {
        let (first, later) = self.batches.split_at_mut(1);
        let mut consume = |batch: &mut Batch| {
            let scanned = batch.len as u64;
            if let Some((column, patcher)) = &mut self.patcher {
                patcher.patch(&mut batch.columns[*column][..batch.len])?;
            }
            self.environment.symbols.will_read_next(batch.len)?;
            self.scratch.run(&self.operator.ops, batch, later, &mut self.cursors, sink)?;
            if self.scratch.rejects_all {
                return Err(draupnir_cursors::Error::Stopped);
            }
            let patience = &mut self.scratch.patience;
            match patience.until_scanned.checked_sub(scanned) {
                Some(left) => patience.until_scanned = left,
                None => {
                    *patience = Patience { rows: patience.rows.saturating_add(patience.bonus), ..Patience::ENDLESS }
                }
            }
            Ok(())
        };
        scan.scan(morsel, self.operator.scan_depth, &mut first[0], &mut consume)
    }

    /// Runs the rows of a batch, as if the scan had given them.
    pub fn feed(&mut self, columns: &[Vec<Word>], rows: usize, sink: &mut dyn Sink) -> Result<()> {
        let (first, later) = self.batches.split_at_mut(1);
        for (ours, theirs) in first[0].columns.iter_mut().zip(&columns[..self.operator.scan_depth]) {
            ours[..rows].copy_from_slice(&theirs[..rows]);
        }
        first[0].len = rows;
        let start = self.scratch.meter.as_mut().and_then(Meter::begin_turn);
        let outcome = self.scratch.run(&self.operator.ops, &mut first[0], later, &mut self.cursors, sink);
        self.scratch.meter.iter_mut().for_each(|meter| meter.end_turn(start, &outcome));
        outcome
    }

    /// Tells its meter which column of its rows is a set of lanes, if one is.
    pub fn count_lanes(&mut self, column: Option<usize>) {
        self.scratch.meter.iter_mut().for_each(|meter| meter.lane_column = column);
    }

    /// Has it replace the provisional ids in a column of its scan.
    pub fn patch_scan(&mut self, column: usize, patcher: Patcher<'a>) {
        self.patcher = Some((column, patcher));
    }

    /// Says whether it ends with `Stopped` soon after an operation has failed.
    pub fn stop_at_failure(&mut self, enabled: bool) {
        self.scratch.stops_at_failure = enabled;
    }

    /// Says when it ends with `Stopped` because it makes too many rows.
    pub fn set_patience(&mut self, patience: Patience) {
        self.scratch.patience = patience;
    }

    /// Has it end with `Stopped` at the first batch, of whichever step, for which `must_stop` is true.
    pub fn stop_if(&mut self, must_stop: &'a dyn Fn() -> bool) {
        self.scratch.must_stop = Some(must_stop);
    }

    /// Whether it has ended for lack of patience.
    pub fn has_given_up(&self) -> bool {
        self.scratch.patience.rows == 0
    }

    /// Adds to `totals` the rows that each step that reads has taken and given.
    pub fn add_rows_to(&self, totals: &mut [StepRows]) {
        let rows = &self.scratch.rows;
        for (total, &end) in totals.iter_mut().zip(&self.operator.step_ends).filter(|(_, end)| **end > 0) {
            total.taken += rows[rows.len() - end].taken;
            total.given += rows[rows.len() - end].given;
        }
    }

    /// Whether an operation has failed, which may or may not be an error.
    pub fn is_suspect(&self) -> bool {
        self.scratch.has_failed
    }
}

impl Drop for Pipeline<'_> {
    fn drop(&mut self) {
        if self.scratch.has_failed {
            self.environment.failed.lock().extend(&self.scratch.evaluator.failed_at);
        }
        self.environment.batches.give_back(std::mem::take(&mut self.batches));
    }
}

impl<'a> Scratch<'a> {
    fn run(
        &mut self,
        ops: &[Op],
        batch: &mut Batch,
        later: &mut [Batch],
        mut cursors: Cursors<'_, 'a>,
        sink: &mut dyn Sink,
    ) -> Result<()> {
        self.environment.budget.check_interrupt()?;
        if self.stops_at_failure && self.has_failed || self.must_stop.is_some_and(|must_stop| must_stop()) {
            return Err(draupnir_cursors::Error::Stopped);
        }
        for (index, op) in ops.iter().enumerate() {
            if batch.len == 0 {
                break;
            }
            let (own, others) = cursors.split_at_mut(op.cursors());
            cursors = others;
            own.iter_mut().try_for_each(|cursor| cursor.open(&self.opener))?;
            let later_ops = ops.len() - index - 1;
            match op {
                Op::Expand { expansion, carry } => {
                    let (next, later) = later.split_at_mut(1);
                    let mut expanded = 0;
                    let has_failed = expand(expansion, batch, own, self.environment, &mut next[0], &mut |next| {
                        expanded = next.probes[..next.len].last().map_or(expanded, |&probe| probe as usize + 1);
                        self.rows[later_ops].given += next.len as u64;
                        self.patience.rows = self.patience.rows.saturating_sub(next.len as u64);
                        if self.patience.rows == 0 {
                            return Err(draupnir_cursors::Error::Stopped);
                        }
                        for &(from, to) in carry {
                            gather(&batch.columns[from], &next.probes[..next.len], &mut next.columns[to]);
                        }
                        self.run(&ops[index + 1..], next, later, cursors, sink)
                    });
                    self.rows[later_ops].taken += if has_failed.is_ok() { batch.len } else { expanded } as u64;
                    return has_failed.map(|has_failed| self.has_failed |= has_failed);
                }
                Op::Push { output } => {
                    let columns = &batch.pick(output);
                    self.meter.iter_mut().for_each(|meter| meter.count_rows(columns, batch.len));
                    return sink.push(columns, batch.len);
                }
                Op::Union { key, head_key } => {
                    let sender = SetSender { batch, head_key, rows: &mut later[0], sink, meter: self.meter.as_mut() };
                    return sender.run(&mut *own[0], key);
                }
                _ => {
                    self.rows[later_ops].taken += batch.len as u64;
                    self.in_place(op, batch, later, own)?;
                    self.rows[later_ops].given += batch.len as u64;
                }
            }
        }
        Ok(())
    }

    /// Runs a step that computes a column or drops rows.
    fn in_place(&mut self, op: &Op, batch: &mut Batch, later: &mut [Batch], cursors: Cursors) -> Result<()> {
        let live = match op {
            Op::Define { term, column, live } | Op::Fails { term, column, live } => {
                let mut values = std::mem::take(&mut batch.columns[*column]);
                let outcome = self.evaluator.eval(term, &batch.columns, batch.len, &mut values, &mut self.failed);
                batch.columns[*column] = values;
                outcome?;
                if matches!(op, Op::Fails { .. }) {
                    self.keep.clone_from(&self.failed);
                } else if self.failed.is_empty() {
                    return Ok(());
                } else {
                    self.has_failed = true;
                    self.keep.clear();
                    self.keep.extend((0..batch.len as u32).filter(|row| self.failed.binary_search(row).is_err()));
                }
                live
            }
            &Op::Nudge { from, to, up } => {
                for row in 0..batch.len {
                    batch.columns[to][row] = batch.columns[from][row].saturating_add_signed(if up { 1 } else { -1 });
                }
                return Ok(());
            }
            Op::Filter { test, live } => {
                self.evaluator.select(test, &batch.columns, batch.len, &mut self.keep, &mut self.failed)?;
                self.has_failed |= !self.failed.is_empty();
                live
            }
            Op::Pack(pack) => return pack.run(&self.environment.symbols, batch, &mut self.bench),
            Op::Unpack { unpack, live } => {
                self.found.resize(batch.len, false);
                unpack.run(&self.environment.symbols, batch, &mut self.bench, &mut self.found)?;
                self.keep_found(true);
                live
            }
            Op::Exists { key, is_constant, negated, live } => {
                self.found.resize(batch.len, false);
                cursors[0].contains(&Probes::new(&batch.pick(key), batch.len), &mut self.found)?;
                self.keep_found(!negated);
                self.rejects_all |= *is_constant && self.keep.is_empty();
                live
            }
            Op::Lookup { lookup, live } => {
                self.found.resize(batch.len, false);
                let spare = later.len() - 1;
                lookup.run(&mut *cursors[0], batch, &mut later[spare], &mut self.found)?;
                self.keep_found(true);
                live
            }
            Op::Expand { .. } | Op::Union { .. } | Op::Push { .. } => return Ok(()),
        };
        if self.keep.len() < batch.len {
            for &column in live {
                let values = &mut batch.columns[column][..];
                self.keep.iter().enumerate().for_each(|(to, &from)| values[to] = values[from as usize]);
            }
            batch.len = self.keep.len();
        }
        Ok(())
    }

    fn keep_found(&mut self, wanted: bool) {
        self.keep.resize(self.found.len(), 0);
        let mut kept = 0;
        for (row, &found) in self.found.iter().enumerate() {
            self.keep[kept] = row as u32;
            kept += usize::from(found == wanted);
        }
        self.keep.truncate(kept);
    }
}

impl Op {
    fn cursors(&self) -> usize {
        match self {
            Self::Expand { expansion: Expansion::Intersect { keys }, .. } => keys.len(),
            Self::Expand { expansion: Expansion::Probe { .. }, .. }
            | Self::Exists { .. }
            | Self::Lookup { .. }
            | Self::Union { .. } => 1,
            _ => 0,
        }
    }
}

/// Gives `consume` the rows that an expansion makes of a batch, and says whether an operation failed.
fn expand(
    expansion: &Expansion,
    batch: &Batch,
    cursors: Cursors,
    environment: &Environment,
    next: &mut Batch,
    consume: &mut Consumer,
) -> Result<bool> {
    let column = |column: usize| &batch.columns[column][..batch.len];
    match *expansion {
        Expansion::Probe { ref key, lower, upper, end, depth } => {
            let keys = &batch.pick(key);
            let probes = Probes { keys, len: batch.len, lower: lower.map(column), upper: upper.map(column), end };
            cursors[0].seek_to_key(&probes, depth, next, consume)?;
        }
        Expansion::Intersect { ref keys } => intersect::run(cursors, batch, keys, next, consume)?,
        Expansion::Range { kind, ref terms } => {
            generate::range(kind, environment.context().word_size, &batch.pick(terms), next, consume)?;
        }
        Expansion::Split { value, counted } => generate::split(column(value), counted, next, consume)?,
        Expansion::Function { id, ref arguments } => {
            return generate::emitted(environment.context(), id, &batch.pick(arguments), batch.len, next, consume);
        }
    }
    Ok(false)
}
