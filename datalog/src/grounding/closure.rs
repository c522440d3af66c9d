//! The variables that one conjunction grounds: a least fixpoint, in time proportional to its size.
//!
//! Some steps are a last resort: an `=` between floats, which is better left an IEEE test, and the undoing of a cast.
//! They are taken only when no other step is left, and then all that are ready at once, so the order of the body
//! cannot show.

use draupnir_ir::{Argument, Comparison, Expr, Functor, Literal, VariableId};

use super::variables::Variables;

/// One way to ground a variable.
#[derive(Clone)]
struct Derivation {
    gives: VariableId,
    /// The occurrences of variables that it still waits for.
    missing: usize,
    last_resort: Option<Equation>,
}

/// An `=` that grounds the variable on one of its sides.
#[derive(Clone, Copy)]
pub(super) struct Equation {
    /// An index into the body.
    pub literal: usize,
    pub variable: VariableId,
    pub is_left: bool,
}

/// A clone goes on from the same point.
#[derive(Clone, Default)]
pub(crate) struct Groundness {
    grounded: Vec<bool>,
    steps: Vec<Derivation>,
    /// A variable and a step that waits for it, sorted.
    waiting: Vec<(VariableId, usize)>,
    /// Grounded variables whose steps have not been told.
    news: Vec<VariableId>,
    /// Last resorts that wait for nothing.
    ready: Vec<Equation>,
    /// The last resorts that were needed.
    pub(super) definitions: Vec<Equation>,
}

impl Groundness {
    /// No steps, for variables below `count`.
    pub fn empty(count: usize) -> Groundness {
        Groundness { grounded: vec![false; count], ..Groundness::default() }
    }

    /// The steps of a body but for its aggregates, which the caller adds or assumes.
    pub(super) fn new(body: &[Literal], variables: &Variables) -> Groundness {
        let mut closure = Groundness::empty(variables.origins.len());
        for (index, literal) in body.iter().enumerate() {
            match literal {
                Literal::Atom(_) => literal.for_each_variable(&mut |variable| closure.assume(variable)),
                Literal::Compare(comparison @ (Comparison::Same | Comparison::Equal), left, right) => {
                    for (side, other, is_left) in [(left, right, true), (right, left, false)] {
                        let Some(variable) = under_casts(side).filter(|&it| !variables.is_generated(it)) else {
                            continue;
                        };
                        let is_plain = *comparison == Comparison::Same && matches!(side, Expr::Variable(_));
                        let last_resort = (!is_plain).then_some(Equation { literal: index, variable, is_left });
                        closure.add_step(variable, std::slice::from_ref(other), last_resort);
                    }
                }
                Literal::Range(range) => closure.add_step(range.variable, &range.terms, None),
                Literal::Record(record) => {
                    let whole = [Expr::Variable(record.variable)];
                    let parts = record.fields.iter();
                    parts.clone().filter_map(Argument::variable).for_each(|part| closure.add_step(part, &whole, None));
                    if let Some(parts) = parts.map(Argument::term).collect::<Option<Vec<_>>>() {
                        closure.add_step(record.variable, &parts, None);
                    }
                }
                _ => {}
            }
        }
        closure
    }

    /// Grounds `result` once its `arguments` are. It must be called before the first [`Groundness::settle`].
    pub fn add_function(&mut self, result: VariableId, arguments: &[VariableId]) {
        let needs: Vec<_> = arguments.iter().copied().map(Expr::Variable).collect();
        self.add_step(result, &needs, None);
    }

    fn add_step(&mut self, gives: VariableId, needs: &[Expr], last_resort: Option<Equation>) {
        let step = self.steps.len();
        let before = self.waiting.len();
        needs.iter().for_each(|term| term.for_each_variable(&mut |variable| self.waiting.push((variable, step))));
        self.steps.push(Derivation { gives, missing: self.waiting.len() - before, last_resort });
        self.take_if_ready(step);
    }

    fn take_if_ready(&mut self, step: usize) {
        match self.steps[step] {
            Derivation { missing: 1.., .. } => {}
            Derivation { last_resort: Some(definition), .. } => self.ready.push(definition),
            Derivation { gives, .. } => self.assume(gives),
        }
    }

    pub fn assume(&mut self, variable: VariableId) {
        if !std::mem::replace(&mut self.grounded[variable], true) {
            self.news.push(variable);
        }
    }

    /// Assumes some variables, and draws every consequence.
    pub fn given<'v>(mut self, variables: impl IntoIterator<Item = &'v VariableId>) -> Self {
        variables.into_iter().for_each(|&variable| self.assume(variable));
        self.settle();
        self
    }

    /// Draws every consequence of what has been assumed.
    pub fn settle(&mut self) {
        self.waiting.sort_unstable();
        while !self.news.is_empty() || !self.ready.is_empty() {
            while let Some(variable) = self.news.pop() {
                let mut next = self.waiting.partition_point(|&(awaited, _)| awaited < variable);
                while let Some(&(_, step)) = self.waiting.get(next).filter(|&&(awaited, _)| awaited == variable) {
                    self.steps[step].missing -= 1;
                    self.take_if_ready(step);
                    next += 1;
                }
            }
            let mut needed = std::mem::take(&mut self.ready);
            needed.retain(|definition| !self.grounded[definition.variable]);
            needed.iter().for_each(|definition| self.assume(definition.variable));
            self.definitions.append(&mut needed);
        }
    }

    pub fn is_grounded(&self, variable: VariableId) -> bool {
        self.grounded[variable]
    }

    pub fn grounded(&self) -> impl Iterator<Item = VariableId> {
        (0..self.grounded.len()).filter(|&variable| self.grounded[variable])
    }

    /// The variables that some step would ground, if it had what it waits for.
    pub fn definable(&self) -> impl Iterator<Item = VariableId> {
        self.steps.iter().map(|step| step.gives)
    }
}

/// The variable of a term that is nothing else but casts.
fn under_casts(term: &Expr) -> Option<VariableId> {
    match term {
        Expr::Variable(variable) => Some(*variable),
        Expr::Call(it) if matches!(it.functor, Functor::Reinterpret | Functor::FromOrd) => {
            under_casts(&it.arguments[0])
        }
        _ => None,
    }
}
