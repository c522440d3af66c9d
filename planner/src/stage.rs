//! Plans: compute operators, and how each reads its data operators.

use std::sync::Arc;

use draupnir_cursors::{End, Property, Version};
use draupnir_ir::{Comparison, Expr, FunctorId, Kind, Range, Record, Variable, VariableId};

use crate::flow::columns_of;
use crate::inspect::{as_variable, variables_of};
use crate::need::Need;
use crate::query::{Atom, Finish, Split, record_variables};
use crate::rules::{as_terms, column};
use crate::sets::without_repeats;
use crate::{Flow, FlowId, Index, Query};

/// How one query is evaluated.
#[derive(Clone, Debug, Default)]
pub struct Plan {
    /// The flows between its stages, numbered from [`Statistics::flows`](crate::Statistics::flows) on.
    pub temporaries: Vec<Flow>,
    /// Each but the last fills one temporary. The last adds to the target of the query.
    pub stages: Vec<Stage>,
    /// What the later stages stand for, if there are several.
    pub rest: Option<PlanSuffix>,
    /// A guess at the nanoseconds of a run.
    pub cost: f64,
}

/// The end of a plan as a query, which can be planned anew once the size of its temporary is known.
#[derive(Clone, Debug)]
pub struct PlanSuffix {
    /// The stages that come before it.
    pub after: usize,
    /// The query, which reads the temporary that the last of the earlier stages fills.
    pub query: Query,
    /// The plans that it may have.
    pub shape: PlanShape,
    /// A guess at its nanoseconds.
    pub cost: f64,
}

/// A compute operator: a scan, fused with the steps that each batch then takes.
#[derive(Clone, Debug)]
pub struct Stage {
    /// What drives it. With none, it starts from one row of no columns.
    pub scan: Option<Read>,
    /// What then happens to each row, in order.
    pub steps: Vec<Step>,
    /// The flow that takes the rows.
    pub target: FlowId,
    /// Variables and constants, in the order in which the target stores its columns.
    pub output: Vec<Expr>,
    /// The variables that its terms name.
    pub variables: Arc<[Variable]>,
    /// Whether each binding must give exactly one row.
    pub exact: bool,
    /// Whether all bindings give the same row, and none can fail.
    pub one_row_is_enough: bool,
    /// A guess at the nanoseconds that each scanned row takes.
    pub cost_per_row: f64,
}

/// What happens to each row.
#[derive(Clone, Debug)]
pub enum Step {
    /// An index-nested loop.
    Probe(Read, Option<Bounds>),
    /// Keeps the rows whose key is present, or with `true` those whose key is absent.
    Exists(Read, bool),
    /// Binds a variable to each value that all the keys have in their last column, walking the smallest set.
    Intersect(VariableId, Vec<Read>),
    /// Binds a variable to the value of an aggregate's group.
    Lookup(Read, VariableId, Finish),
    /// Sends the key's last column to the target as a whole set. It is the last step.
    Union(Read),
    /// Keeps the rows that pass.
    Filter(Comparison, Expr, Expr),
    /// Binds a variable to a term.
    Define(VariableId, Expr),
    /// Binds a record to its fields.
    Pack(Record),
    /// Keeps the rows whose record has the tag and the fields that are known, and binds the others.
    Unpack(Record),
    /// Keeps the rows for which a term fails.
    Fails(Expr),
    /// Binds a variable to each value of a range, or that a function emits.
    Range(Range),
    /// Binds two variables to each bucket and addend of a float.
    Split(Split),
}

/// Limits on the column after the key of a probe. They are hints: the inequalities stay as filters.
#[derive(Clone, Debug)]
pub struct Bounds {
    pub(crate) column: usize,
    /// The least value that can pass.
    pub lower: Option<Expr>,
    /// The greatest value that can pass.
    pub upper: Option<Expr>,
    /// The end of the range, if only the value nearest to it that passes matters.
    pub end: Option<End>,
}

/// One cursor of a compute operator.
#[derive(Clone, Debug)]
pub struct Read {
    /// The data operator that serves it.
    pub index: Index,
    /// What the other reads of that data operator ask for, if it is yet to be built.
    pub shared_with: Vec<Property>,
    pub(crate) atom: Atom,
    pub(crate) need: Need,
}

impl Read {
    pub(crate) fn new(atom: Atom, need: Need) -> Self {
        Self { index: Index::default(), shared_with: Vec::new(), atom, need }
    }

    /// Reads all of a flow in an order, coalesced, as often as it likes.
    pub fn whole(flow: FlowId, order: Vec<usize>) -> Self {
        let atom = Atom::over(flow, &Vec::from_iter(0..order.len()));
        let mut need = Need::scan(&atom).exactly();
        need.properties.push(Property::Closed);
        Self { index: Index { order, delta_only: false }, ..Self::new(atom, need) }
    }

    /// Reads all of a flow in the order of its words.
    pub fn sorted(flow: FlowId, order: Vec<usize>) -> Self {
        let mut read = Self::whole(flow, order);
        read.need.properties.push(Property::Sorted(read.index.order.len()));
        read
    }

    /// The flow.
    pub fn flow(&self) -> FlowId {
        self.atom.flow
    }

    /// Which of its rows.
    pub fn version(&self) -> Version {
        self.atom.version
    }

    /// What the cursor must promise.
    pub fn properties(&self) -> &[Property] {
        &self.need.properties
    }

    /// The number of columns that are sought.
    pub fn key_len(&self) -> usize {
        self.need.key_len
    }

    /// The number of leading columns that are sought or read.
    pub fn depth(&self) -> usize {
        self.index.order.iter().rposition(|&column| self.term(column).is_some()).map_or(0, |last| last + 1)
    }

    /// The term of a column of the flow, unless it is a wildcard.
    pub fn term(&self, column: usize) -> Option<&Expr> {
        self.atom.terms.iter().find(|&&(at, _)| at == column).map(|(_, term)| term)
    }

    /// Whether a column is matched to a variable.
    pub fn names(&self, variable: VariableId) -> bool {
        self.atom.has(variable)
    }

    /// What is sought, in the order of the index.
    pub fn key(&self) -> impl Iterator<Item = &Expr> {
        self.index.order[..self.key_len()].iter().filter_map(|&column| self.term(column))
    }

    /// The variables among what is sought.
    pub fn key_variables(&self) -> Vec<VariableId> {
        variables_of(self.key())
    }

    /// What the columns after the key are matched to. Only a scan has constants there.
    pub fn binds(&self) -> impl Iterator<Item = Option<&Expr>> {
        self.index.order[self.key_len()..self.depth()].iter().map(|&column| self.term(column))
    }
}

impl Step {
    /// The step's cursors.
    pub fn reads(&self) -> &[Read] {
        match self {
            Self::Probe(read, ..) | Self::Exists(read, _) | Self::Lookup(read, ..) | Self::Union(read) => {
                std::slice::from_ref(read)
            }
            Self::Intersect(_, reads) => reads,
            _ => &[],
        }
    }

    fn reads_mut(&mut self) -> &mut [Read] {
        match self {
            Self::Probe(read, ..) | Self::Exists(read, _) | Self::Lookup(read, ..) | Self::Union(read) => {
                std::slice::from_mut(read)
            }
            Self::Intersect(_, reads) => reads,
            _ => &mut [],
        }
    }

    /// The terms that it computes and that may call a functor.
    pub fn terms(&self) -> Vec<&Expr> {
        match self {
            Self::Filter(_, left, right) => vec![left, right],
            Self::Define(_, term) | Self::Fails(term) => vec![term],
            Self::Range(range) => Vec::from_iter(range.call()),
            _ => Vec::new(),
        }
    }

    /// The variables by whose order the seeks of one of its cursors go through that in sequence.
    pub fn sought_by(&self, read: &Read) -> Vec<VariableId> {
        let mut variables = read.key_variables();
        if let Self::Lookup(_, _, finish) = self {
            variables.extend(finish.limits());
        }
        variables
    }

    /// Every variable that it reads or binds, with repeats.
    pub fn variables(&self) -> Vec<VariableId> {
        let mut variables = match self {
            Self::Probe(_, bounds) => variables_of(bounds.iter().flat_map(|it| it.lower.iter().chain(&it.upper))),
            Self::Exists(..) | Self::Intersect(..) | Self::Union(_) => Vec::new(),
            Self::Lookup(_, result, finish) => finish.limits().chain([*result]).collect(),
            Self::Filter(_, left, right) => variables_of([left, right]),
            Self::Define(variable, term) => variables_of([&Expr::Variable(*variable), term]),
            Self::Fails(term) => variables_of([term]),
            Self::Pack(record) | Self::Unpack(record) => record_variables(record).collect(),
            Self::Range(range) => variables_of([&Expr::Variable(range.variable)].into_iter().chain(&range.terms)),
            Self::Split(split) => vec![split.value, split.bucket, split.addend],
        };
        variables.extend(self.reads().iter().flat_map(|read| read.atom.variables()));
        variables
    }
}

impl Stage {
    /// The stage's cursors, the scan first.
    pub fn reads(&self) -> impl Iterator<Item = &Read> {
        self.scan.iter().chain(self.steps.iter().flat_map(Step::reads))
    }

    pub(crate) fn reads_mut(&mut self) -> impl Iterator<Item = &mut Read> {
        self.scan.iter_mut().chain(self.steps.iter_mut().flat_map(Step::reads_mut))
    }

    /// For each variable, one past the last step that names it. The output comes after all steps.
    pub fn lifetimes(&self) -> Vec<usize> {
        let mut ends = vec![0; self.variables.len()];
        for (index, step) in self.steps.iter().enumerate() {
            step.variables().into_iter().for_each(|variable| ends[variable] = index + 1);
        }
        variables_of(&self.output).into_iter().for_each(|variable| ends[variable] = self.steps.len() + 1);
        ends
    }

    /// For how many of these variables, from the first, the rows come in the order of the scan's index.
    pub fn follows_scan(&self, variables: &[VariableId]) -> usize {
        let scanned = self.scan.iter().flat_map(Read::binds).filter(|term| !matches!(term, Some(Expr::Constant(_))));
        scanned.zip(variables).take_while(|(term, sought)| term.and_then(as_variable) == Some(**sought)).count()
    }

    /// Whether each part of the scan gives its own range of the target's keys.
    pub fn keeps_ranges(&self) -> bool {
        self.output.len() > 1 && self.follows_scan(&variables_of(&self.output[..self.output.len() - 1])) > 0
    }

    /// For a stage of a sliced recursion, whether the key only passes from the scan to the output.
    pub fn ignores_key(&self, key: std::ops::Range<usize>) -> bool {
        let rest = self.output[..key.start].iter().chain(&self.output[key.end..]);
        let named: Vec<VariableId> = self.steps.iter().flat_map(Step::variables).chain(variables_of(rest)).collect();
        let scanned = self.scan.iter().flat_map(Read::binds).skip(key.start);
        let passes = |(output, scanned): (&Expr, Option<&Expr>)| {
            scanned == Some(output) && as_variable(output).is_some_and(|variable| !named.contains(&variable))
        };
        self.output[key.clone()].iter().zip(scanned).filter(|&pair| passes(pair)).count() == key.len()
    }

    /// Whether the rows come in the order of some variables, if the scan's index is sorted.
    pub fn is_ordered_by(&self, key: &[VariableId]) -> bool {
        self.follows_scan(key) == key.len()
    }

    /// The column of the scan's batches that has a variable.
    pub fn scanned_column(&self, variable: VariableId) -> Option<usize> {
        self.scan.iter().flat_map(Read::binds).position(|term| term == Some(&Expr::Variable(variable)))
    }

    /// The symbols whose texts a step looks at, or the records that it takes apart, with repeats.
    pub fn texts_read_by(&self, step: usize) -> Vec<VariableId> {
        let mut terms = self.steps[step].terms();
        match &self.steps[step] {
            // A text that has no id is compared with the text of the other side.
            Step::Filter(..) if terms.iter().any(|it| matches!(it, Expr::Call(call) if call.result.is_interned())) => {}
            Step::Filter(Comparison::Same | Comparison::Equal | Comparison::NotEqual, ..) | Step::Define(..) => {
                terms.retain(|term| matches!(term, Expr::Call(_)));
            }
            Step::Unpack(record) => return vec![record.variable],
            Step::Fails(_) => return Vec::new(),
            _ => {}
        }
        variables_of(terms).into_iter().filter(|&variable| self.variables[variable].kind.is_interned()).collect()
    }

    /// Whether any step calls a functor or a function that passes a test.
    pub fn calls(&self, test: impl Fn(FunctorId) -> bool) -> bool {
        let mut found = false;
        for term in self.steps.iter().flat_map(Step::terms) {
            term.for_each_call(&mut |call| found |= call.functor.callee().is_some_and(&test));
        }
        found
    }

    /// Whether any step reads the dictionary or adds to it.
    pub fn uses_dictionary(&self) -> bool {
        (0..self.steps.len()).any(|step| !self.texts_read_by(step).is_empty() || self.interned_by(step).is_some())
    }

    /// The symbol or record that a step makes, and so looks up in the dictionary.
    pub fn interned_by(&self, step: usize) -> Option<VariableId> {
        match &self.steps[step] {
            Step::Pack(record) => Some(record.variable),
            Step::Range(range) if self.variables[range.variable].kind.is_interned() => Some(range.variable),
            Step::Define(variable, Expr::Call(call)) if call.result.is_interned() => Some(*variable),
            _ => None,
        }
    }

    /// Breaks the stage before a step, and sorts its rows so far by `key`, so that what the step looks up by that is
    /// read in sequence. It gives the flow between the two stages, whose number is `flow`.
    pub fn order_probes(&self, step: usize, key: &[VariableId], flow: FlowId) -> (Self, Flow, Self) {
        let lifetimes = self.lifetimes();
        let scanned = self.scan.iter().flat_map(|scan| scan.atom.variables());
        let bound = scanned.chain(self.steps[..step].iter().flat_map(Step::variables));
        let live = bound.filter(|&variable| self.exact || lifetimes[variable] > step);
        let carried = without_repeats(key.iter().copied().chain(live));
        let between = Flow::set("probes".into(), columns_of(&self.variables, &carried));
        let scan = Read { atom: Atom::over(flow, &carried), ..Read::sorted(flow, between.order.clone()) };
        let output = as_terms(&carried);
        let before =
            Self { steps: self.steps[..step].to_vec(), target: flow, output, one_row_is_enough: false, ..self.clone() };
        (before, between, Self { scan: Some(scan), steps: self.steps[step..].to_vec(), ..self.clone() })
    }

    /// The stage with a scan that takes the rows of its data operator as they come.
    pub fn unordered(mut self) -> Self {
        self.scan.iter_mut().for_each(|scan| scan.need.properties.clear());
        self
    }

    /// Like [`Self::order_probes`] for one symbol or record, which the flow has twice. The second stage does not read the
    /// first column, so the data operator is free to put there where the value is stored.
    pub fn order_texts(&self, step: usize, variable: VariableId, flow: FlowId) -> (Self, Flow, Self) {
        let (mut before, between, mut after) = self.order_probes(step, &[variable], flow);
        before.output.insert(0, Expr::Variable(variable));
        let between = Flow::set(between.name, [&[column("shard", Kind::Unsigned)], &between.columns[..]].concat());
        let terms = before.output.iter().cloned().enumerate().skip(1).collect();
        let atom = Atom { terms, ..Atom::over(flow, &[]) };
        after.scan = Some(Read { atom, ..Read::sorted(flow, between.order.clone()) });
        (before, between, after)
    }
}

/// A limit on the form of a plan.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PlanShape {
    /// The plan may have any form.
    Any,
    /// One stage.
    OneStage,
    /// One stage that is driven by its delta, in the receiving order, and pushes only rows.
    Sliced,
}
