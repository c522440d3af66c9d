//! Gives each variable of a stage its column, batch by batch, and compiles the terms.

use draupnir_cursors::{End, Result};
use draupnir_ir::{Argument, Comparison, Constant, Expr, FunctorId, Kind, VariableId};
use draupnir_planner::{Read, Stage, Step};
use draupnir_storage::Reservation;

use super::environment::Environment;
use super::lookup::AggregateLookup;
use super::records::{FieldUse, Pack, Unpack};
use crate::expr::{Term, Test};
use crate::functions::Context;

/// A compiled stage.
pub struct Operator {
    pub(super) scan_depth: usize,
    /// The columns of each batch: that of the scan, one for each [`Op::Expand`] and [`Op::Union`], and one that look-ups share.
    pub widths: Vec<usize>,
    pub(super) ops: Vec<Op>,
    /// For each step of the stage, the number of operations up to its end.
    pub(super) step_ends: Vec<usize>,
    pub(super) reads_text: bool,
    /// Pays for the lists of columns, which grow with the steps times the columns.
    lists: Reservation,
}

/// One step. Numbers are columns of the current batch, and a step that reads takes the next cursors in turn. A step that
/// drops rows moves only the `live` columns, which later steps read.
pub(super) enum Op {
    /// Fills a column, and drops the rows for which that fails.
    Define { term: Term, column: usize, live: Vec<usize> },
    /// Copies a column of floats, moved by one word, so that a range which ends at either zero has both.
    Nudge { from: usize, to: usize, up: bool },
    /// Keeps the rows that pass a test.
    Filter { test: Box<Test>, live: Vec<usize> },
    /// Keeps the rows for which a term fails.
    Fails { term: Term, column: usize, live: Vec<usize> },
    /// Fills a column with records.
    Pack(Pack),
    /// Keeps the rows whose record matches, and takes it apart.
    Unpack { unpack: Unpack, live: Vec<usize> },
    /// Keeps the rows whose key a cursor has, or those whose key it lacks.
    Exists { key: Vec<usize>, is_constant: bool, negated: bool, live: Vec<usize> },
    /// Fills a column with the value of an aggregate, and drops the rows that have none.
    Lookup { lookup: AggregateLookup, live: Vec<usize> },
    /// Fills the front of the next batch, and copies to it each pair's first column as its second.
    Expand { expansion: Expansion, carry: Vec<(usize, usize)> },
    /// Sends to the sink, for the head key of each row, the whole set of its key.
    Union { key: Vec<usize>, head_key: Vec<usize> },
    /// Sends some columns to the sink.
    Push { output: Vec<usize> },
}

/// Where the rows of an [`Op::Expand`] come from.
pub(super) enum Expansion {
    Probe { key: Vec<usize>, lower: Option<usize>, upper: Option<usize>, end: Option<End>, depth: usize },
    Intersect { keys: Vec<Vec<usize>> },
    Range { kind: Kind, terms: Vec<usize> },
    Split { value: usize, counted: bool },
    Function { id: FunctorId, arguments: Vec<usize> },
}

struct StageCompiler<'a> {
    stage: &'a Stage,
    context: Context<'a>,
    lifetimes: Vec<usize>,
    /// The variables that the current batch holds, each with its column.
    held: Vec<(VariableId, usize)>,
    /// Columns that the step being compiled has computed for itself.
    own: Vec<usize>,
    /// The steps before the one being compiled.
    done: usize,
    operator: Operator,
}

impl Operator {
    /// Compiles a stage. Its constants get their ids in the dictionary of the environment.
    pub fn compile(stage: &Stage, environment: &Environment) -> Result<Self> {
        let context = environment.context();
        let scan_depth = stage.scan.as_ref().map_or(0, Read::depth);
        let reads_text = (0..stage.steps.len()).any(|step| !stage.texts_read_by(step).is_empty());
        let lists = context.symbols.budget().reserve(0)?;
        let operator =
            Self { scan_depth, widths: vec![scan_depth], ops: Vec::new(), step_ends: Vec::new(), reads_text, lists };
        let lifetimes = stage.lifetimes();
        let mut compiler =
            StageCompiler { stage, context, lifetimes, held: Vec::new(), own: Vec::new(), done: 0, operator };
        if let Some(scan) = &stage.scan {
            compiler.scan(scan)?;
        }
        for step in &stage.steps {
            compiler.step(step)?;
            compiler.operator.step_ends.push(compiler.operator.ops.len());
            compiler.own.clear();
            compiler.done += 1;
        }
        if !matches!(stage.steps.last(), Some(Step::Union(_))) {
            // A flow of no columns is stored as one of zeros.
            let zero = [Expr::Constant(Constant::Unsigned(0))];
            let output = compiler.columns(if stage.output.is_empty() { &zero[..] } else { &stage.output })?;
            compiler.operator.ops.push(Op::Push { output });
        } else {
            compiler.operator.widths.push(stage.output.len());
        }
        if stage.steps.iter().any(|step| matches!(step, Step::Lookup(..))) {
            compiler.operator.widths.push(2);
        }
        Ok(compiler.operator)
    }
}

impl StageCompiler<'_> {
    fn scan(&mut self, scan: &Read) -> Result<()> {
        self.bind(scan);
        let constants = scan.binds().enumerate().filter_map(|(column, term)| match term {
            Some(term @ Expr::Constant(constant)) => Some((column, term, constant.kind())),
            _ => None,
        });
        for (column, term, kind) in constants {
            let test = Test::compile(Comparison::Same, kind, &Expr::Variable(0), term, &|_| column, self.context)?;
            self.add(Op::Filter { test: Box::new(test), live: (0..scan.depth()).collect() })?;
        }
        Ok(())
    }

    fn step(&mut self, step: &Step) -> Result<()> {
        let op = match step {
            Step::Define(variable, term) => {
                let column = self.column(term)?;
                self.held.push((*variable, column));
                return Ok(());
            }
            Step::Filter(comparison, left, right) => {
                let kind = left.kind(&self.stage.variables);
                let test = Test::compile(*comparison, kind, left, right, &|at| self.column_of(at), self.context)?;
                Op::Filter { test: Box::new(test), live: self.live_after() }
            }
            Step::Fails(term) => {
                Op::Fails { term: self.term(term)?, column: self.new_column(), live: self.live_after() }
            }
            Step::Pack(record) => {
                let terms: Vec<Expr> = record.fields.iter().filter_map(Argument::term).collect();
                let kinds: Vec<Kind> = terms.iter().map(|term| term.kind(&self.stage.variables)).collect();
                let fields = kinds.into_iter().zip(self.columns(&terms)?).collect();
                Op::Pack(Pack { tag: record.tag, fields, column: self.column_for(record.variable) })
            }
            Step::Unpack(record) => {
                let fields = record.fields.iter().map(|field| self.field(field)).collect::<Result<_>>()?;
                let unpack = Unpack { tag: record.tag, fields, column: self.column_of(record.variable) };
                Op::Unpack { unpack, live: self.live_after() }
            }
            Step::Exists(read, negated) => {
                let is_constant = read.key_variables().is_empty();
                Op::Exists { key: self.columns(read.key())?, is_constant, negated: *negated, live: self.live_after() }
            }
            Step::Lookup(read, result, finish) => {
                let key = self.columns(read.key())?;
                let limits = finish.limits().map(|limit| self.column_of(limit)).collect();
                let lookup = AggregateLookup { key, limits, finish: *finish, column: self.column_for(*result) };
                Op::Lookup { lookup, live: self.live_after() }
            }
            Step::Union(read) => {
                let head_key = &self.stage.output[..self.stage.output.len() - 1];
                Op::Union { key: self.columns(read.key())?, head_key: self.columns(head_key)? }
            }
            Step::Probe(read, bounds) => {
                let lower = self.limit(bounds.as_ref().and_then(|bounds| bounds.lower.as_ref()), false)?;
                let upper = self.limit(bounds.as_ref().and_then(|bounds| bounds.upper.as_ref()), true)?;
                let end = bounds.as_ref().and_then(|bounds| bounds.end);
                let expansion =
                    Expansion::Probe { key: self.columns(read.key())?, lower, upper, end, depth: read.depth() };
                let op = self.expand(expansion, read.depth() - read.key_len(), &[]);
                self.bind(read);
                op
            }
            Step::Intersect(variable, reads) => {
                let keys = reads.iter().map(|read| self.columns(read.key())).collect::<Result<_>>()?;
                self.expand(Expansion::Intersect { keys }, 1, &[*variable])
            }
            Step::Range(range)
                if let Some(Expr::Call(call)) = range.call()
                    && let Some(id) = call.functor.callee() =>
            {
                let arguments = self.columns(&call.arguments)?;
                self.expand(Expansion::Function { id, arguments }, 1, &[range.variable])
            }
            Step::Range(range) => {
                let kind = self.stage.variables[range.variable].kind;
                let terms = self.columns(&range.terms)?;
                self.expand(Expansion::Range { kind, terms }, 1, &[range.variable])
            }
            Step::Split(split) => {
                let expansion = Expansion::Split { value: self.column_of(split.value), counted: split.counted };
                self.expand(expansion, 2, &[split.bucket, split.addend])
            }
        };
        self.add(op)
    }

    fn add(&mut self, op: Op) -> Result<()> {
        let bytes = match &op {
            Op::Define { live, .. }
            | Op::Filter { live, .. }
            | Op::Fails { live, .. }
            | Op::Unpack { live, .. }
            | Op::Exists { live, .. }
            | Op::Lookup { live, .. } => live.capacity() * size_of::<usize>(),
            Op::Expand { carry, .. } => size_of_val(&carry[..]),
            Op::Nudge { .. } | Op::Pack(_) | Op::Union { .. } | Op::Push { .. } => 0,
        };
        self.operator.lists.grow(bytes)?;
        self.operator.ops.push(op);
        Ok(())
    }

    fn field(&mut self, field: &Argument) -> Result<FieldUse> {
        Ok(match field.term() {
            None => FieldUse::Ignored,
            Some(Expr::Variable(variable)) if self.held.iter().all(|&(held, _)| held != variable) => {
                FieldUse::Bound(self.column_for(variable))
            }
            Some(term) => FieldUse::Tested(self.column(&term)?),
        })
    }

    /// Starts the next batch, with `width` columns from the source, the first of which hold `variables`.
    fn expand(&mut self, expansion: Expansion, width: usize, variables: &[VariableId]) -> Op {
        let carry: Vec<(usize, usize)> = self.live_after().into_iter().zip(width..).collect();
        let moved = |&(variable, column): &(VariableId, usize)| {
            carry.iter().find(|&&(from, _)| from == column).map(|&(_, to)| (variable, to))
        };
        self.held = self.held.iter().filter_map(moved).chain(variables.iter().copied().zip(0..)).collect();
        self.operator.widths.push(width + carry.len());
        Op::Expand { expansion, carry }
    }

    fn bind(&mut self, read: &Read) {
        for (column, term) in read.binds().enumerate() {
            if let Some(Expr::Variable(variable)) = term {
                self.held.push((*variable, column));
            }
        }
    }

    /// The columns of the variables that step `step` or a later one names.
    fn live_from(&self, step: usize) -> Vec<usize> {
        let live = self.held.iter().filter(|&&(variable, _)| self.lifetimes[variable] > step);
        let mut columns: Vec<usize> = live.map(|&(_, column)| column).collect();
        columns.sort_unstable();
        columns.dedup();
        columns
    }

    fn live_after(&self) -> Vec<usize> {
        self.live_from(self.done + 1)
    }

    fn new_column(&mut self) -> usize {
        let last = self.operator.widths.len() - 1;
        self.operator.widths[last] += 1;
        self.operator.widths[last] - 1
    }

    /// A new column that holds a variable.
    fn column_for(&mut self, variable: VariableId) -> usize {
        let column = self.new_column();
        self.held.push((variable, column));
        column
    }

    fn column_of(&self, variable: VariableId) -> usize {
        self.held.iter().find(|&&(held, _)| held == variable).expect("a bound variable").1
    }

    fn term(&self, term: &Expr) -> Result<Term> {
        Term::compile(term, &|variable| self.column_of(variable), self.context)
    }

    /// A column that holds the term.
    fn column(&mut self, term: &Expr) -> Result<usize> {
        if let Expr::Variable(variable) = term {
            return Ok(self.column_of(*variable));
        }
        let term = self.term(term)?;
        let column = self.new_column();
        self.own.push(column);
        let live = [self.live_from(self.done), self.own.clone()].concat();
        self.add(Op::Define { term, column, live })?;
        Ok(column)
    }

    fn columns<'t>(&mut self, terms: impl IntoIterator<Item = &'t Expr>) -> Result<Vec<usize>> {
        terms.into_iter().map(|term| self.column(term)).collect()
    }

    fn limit(&mut self, term: Option<&Expr>, up: bool) -> Result<Option<usize>> {
        let Some(term) = term else { return Ok(None) };
        let from = self.column(term)?;
        if term.kind(&self.stage.variables) != Kind::Float {
            return Ok(Some(from));
        }
        let to = self.new_column();
        self.operator.ops.push(Op::Nudge { from, to, up });
        Ok(Some(to))
    }
}
