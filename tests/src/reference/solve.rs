//! Finds the bindings that satisfy a conjunction, by backtracking.
//!
//! A literal whose operation fails is set aside and the search goes on without it. If the binding then passes all the
//! literals that can still be tried, which are those that do not depend on the operation, the failure is an error.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;
use std::sync::Arc;

use super::clause::{Aggregate, Atom, Binding, Clause, Expr, Literal, Variable, definition};
use super::fold::fold;
use super::functor::{Patterns, evaluate, passes, range};
use super::{Relation, Result, Stop};
use crate::types::Types;
use crate::value::{Tuple, Tuples, Value};

/// The most values in one record. A recursion can double their number in each round.
const LARGEST_RECORD: usize = 200;

/// The ways in which a literal holds: each row gives values to the same variables.
type Rows = Rc<Vec<Tuple>>;

/// The rows of a relation, by their values in some columns.
type Index = BTreeMap<Tuple, Rows>;

/// By relation and columns.
type Indexes = RefCell<BTreeMap<(usize, Vec<usize>), Index>>;

/// What the clauses of one evaluation share.
pub struct Work {
    steps_left: Cell<u64>,
    indexes: Indexes,
    patterns: Patterns,
    pub types: Arc<Types>,
    /// The next value of `autoinc`.
    pub counter: Cell<i64>,
}

impl Work {
    pub fn new(steps: u64, types: Arc<Types>) -> Self {
        let (indexes, patterns, counter) = Default::default();
        Self { steps_left: Cell::new(steps), indexes, patterns, types, counter }
    }

    pub fn spend(&self, steps: usize) -> Result<()> {
        self.steps_left.set(self.steps_left.get().checked_sub(steps as u64).ok_or(Stop::TooLong)?);
        Ok(())
    }

    pub fn forget_indexes(&self, relation: usize) {
        self.indexes.borrow_mut().retain(|(indexed, _), _| *indexed != relation);
    }
}

/// One run of one clause.
pub struct Solver<'a> {
    relations: &'a [Relation],
    /// Further sets of tuples, whose numbers follow those of the relations.
    extras: &'a [&'a Tuples],
    extra_indexes: Indexes,
    clause: &'a Clause,
    constants: Binding,
    work: &'a Work,
    /// What each aggregate gave, by its address and its injected values.
    folds: RefCell<BTreeMap<(*const Aggregate, Tuple), Result<Rows>>>,
}

impl<'a> Solver<'a> {
    pub fn new(
        relations: &'a [Relation],
        extras: &'a [&'a Tuples],
        clause: &'a Clause,
        round: u64,
        work: &'a Work,
    ) -> Self {
        let (mut constants, (extra_indexes, folds)) = (clause.constants.clone(), Default::default());
        clause.round.into_iter().for_each(|variable| constants[variable] = Some(Value::Unsigned(round)));
        Self { relations, extras, extra_indexes, clause, constants, work, folds }
    }

    /// Each head that the clause gives, once for each binding of `counted`.
    pub fn heads(&self, counted: &[Variable]) -> Result<Vec<Tuple>> {
        let items = self.items(&self.clause.body, self.constants.clone(), &self.clause.terms, counted)?;
        Ok(items.into_iter().map(|(head, _)| head).collect())
    }

    /// The distinct values of `terms` and `counted` over the bindings that extend `binding` and satisfy `body`.
    fn items(
        &self,
        body: &[Literal],
        mut binding: Binding,
        terms: &[Expr],
        counted: &[Variable],
    ) -> Result<BTreeSet<(Tuple, Tuple)>> {
        let mut items = BTreeSet::new();
        self.search(&Vec::from_iter(body), &mut binding, None, &mut |binding| {
            let values = terms.iter().map(|term| evaluate(term, binding, self.work)).collect::<Result<_>>()?;
            items.insert((values, values_of(counted.iter().copied(), binding)?));
            Ok(())
        })?;
        Ok(items)
    }

    fn search(
        &self,
        pending: &[&Literal],
        binding: &mut Binding,
        failure: Option<&Stop>,
        found: &mut dyn FnMut(&Binding) -> Result<()>,
    ) -> Result<()> {
        let Some(next) = self.choose(pending, binding) else {
            return match failure {
                Some(failure) => Err(failure.clone()),
                None if pending.is_empty() => found(binding),
                None => Err(Stop::Invalid("a variable is not grounded".into())),
            };
        };
        let rest = [&pending[..next], &pending[next + 1..]].concat();
        let (variables, rows) = match self.ways(pending[next], binding) {
            Err(failure @ Stop::Failed(_)) => return self.search(&rest, binding, Some(&failure), found),
            ways => ways?,
        };
        self.work.spend(rows.len().max(1))?;
        let unbound: Vec<Variable> = variables.iter().flatten().copied().filter(|&id| binding[id].is_none()).collect();
        for row in rows.iter() {
            let agrees = variables.iter().zip(row).all(|(variable, value)| match *variable {
                Some(variable) => binding[variable].get_or_insert_with(|| value.clone()) == value,
                None => true,
            });
            if agrees {
                self.search(&rest, binding, failure, found)?;
            }
            unbound.iter().for_each(|&variable| binding[variable] = None);
        }
        Ok(())
    }

    /// A literal that can be tried now. Which one changes only the time: tests first, then the smallest atom.
    fn choose(&self, pending: &[&Literal], binding: &Binding) -> Option<usize> {
        let bound = |variable: Variable| binding[variable].is_some();
        let all_bound = |terms: &[Expr]| terms.iter().all(|term| term.is_bound(&bound));
        let is_ready = |literal: &&Literal| match literal {
            Literal::Atom(_) => false,
            Literal::Negated(atom) => atom.arguments.iter().flatten().all(|&variable| bound(variable)),
            Literal::Same { sides, .. } => all_bound(sides) || definition(sides, &bound).is_some(),
            Literal::Test { sides, .. } => all_bound(sides),
            Literal::Range(_, limits) => all_bound(limits),
            Literal::Record(whole, _, fields) => bound(*whole) || fields.iter().copied().all(bound),
            Literal::Aggregate(aggregate) => aggregate.injected().all(bound),
            Literal::False => true,
        };
        pending.iter().position(is_ready).or_else(|| {
            let sizes = pending.iter().enumerate().filter_map(|(index, literal)| match literal {
                Literal::Atom(atom) => Some((self.matches(atom, binding).len(), index)),
                _ => None,
            });
            sizes.min().map(|(_, index)| index)
        })
    }

    /// The variables that a literal speaks of, and their values for each way in which it holds.
    fn ways(&self, literal: &Literal, binding: &Binding) -> Result<(Vec<Option<Variable>>, Rows)> {
        let only_if = |holds: bool| (Vec::new(), Rc::new(vec![Vec::new(); usize::from(holds)]));
        let values =
            |terms: &[Expr]| terms.iter().map(|term| evaluate(term, binding, self.work)).collect::<Result<Tuple>>();
        Ok(match literal {
            Literal::Atom(atom) => (atom.arguments.clone(), self.matches(atom, binding)),
            Literal::Negated(atom) => only_if(self.matches(atom, binding).is_empty()),
            Literal::Same { sides, .. } => match definition(sides, &|variable| binding[variable].is_some()) {
                Some((variable, value)) => {
                    (vec![Some(variable)], Rc::new(vec![vec![evaluate(value, binding, self.work)?]]))
                }
                None => only_if(values(&sides[..1])? == values(&sides[1..])?),
            },
            Literal::Test { test, sides, negated } => {
                let sides = values(sides)?;
                only_if(passes(*test, *negated, &sides[0], &sides[1], &self.work.patterns))
            }
            Literal::Range(variable, limits) => {
                let steps = range(&values(limits)?, self.work.types.word_size)
                    .map(|value| self.work.spend(1).map(|()| vec![value]));
                (vec![Some(*variable)], Rc::new(steps.collect::<Result<_>>()?))
            }
            Literal::Record(whole, tag, fields) => match &binding[*whole] {
                Some(Value::Record(record)) if record.0 == *tag => {
                    (fields.iter().copied().map(Some).collect(), Rc::new(vec![record.1.clone()]))
                }
                Some(_) => only_if(false),
                None => match Value::record(tag, values_of(fields.iter().copied(), binding)?) {
                    record if record.size() > LARGEST_RECORD => return Err(Stop::TooLong),
                    record => (vec![Some(*whole)], Rc::new(vec![vec![record]])),
                },
            },
            Literal::Aggregate(aggregate) => {
                let key = (std::ptr::from_ref(aggregate), values_of(aggregate.injected(), binding)?);
                let known = self.folds.borrow().get(&key).cloned();
                let rows = known.unwrap_or_else(|| self.aggregate(aggregate, binding));
                self.folds.borrow_mut().insert(key, rows.clone());
                (aggregate.witnesses.keys().chain([&aggregate.result]).map(|&id| Some(id)).collect(), rows?)
            }
            Literal::False => only_if(false),
        })
    }

    /// The tuples that agree with the bound arguments of an atom.
    fn matches(&self, atom: &Atom, binding: &Binding) -> Rows {
        let known = |(column, argument): (usize, &Option<Variable>)| Some((column, binding[(*argument)?].clone()?));
        let (columns, key): (Vec<usize>, Tuple) = atom.arguments.iter().enumerate().filter_map(known).unzip();
        let (tuples, mut indexes) = match self.relations.get(atom.relation) {
            Some(relation) => (&*relation.tuples, self.work.indexes.borrow_mut()),
            None => (self.extras[atom.relation - self.relations.len()], self.extra_indexes.borrow_mut()),
        };
        let index = indexes.entry((atom.relation, columns)).or_insert_with_key(|(_, columns)| {
            let mut index = Index::new();
            for tuple in tuples {
                let key = columns.iter().map(|&column| tuple[column].clone()).collect();
                Rc::make_mut(index.entry(key).or_default()).push(tuple.clone());
            }
            index
        });
        index.get(&key).cloned().unwrap_or_default()
    }

    /// Rows of the witnesses and then the result.
    fn aggregate(&self, aggregate: &Aggregate, outer: &Binding) -> Result<Rows> {
        let mut binding = self.constants.clone();
        aggregate.injected().for_each(|variable| binding[variable].clone_from(&outer[variable]));
        let counted: Vec<Variable> = aggregate.witnesses.values().chain(&aggregate.counted).copied().collect();
        let items = self.items(&aggregate.body, binding, std::slice::from_ref(&aggregate.target), &counted)?;

        let targets: Tuple = items.iter().map(|(target, _)| target[0].clone()).collect();
        let Some(result) =
            fold(aggregate.function, self.clause.kinds[aggregate.result], &targets, self.work.types.word_size)
        else {
            return Ok(Rows::default());
        };
        if aggregate.witnesses.is_empty() {
            return Ok(Rc::new(vec![vec![result]]));
        }
        let extreme = items.iter().filter(|(target, _)| target[0] == result);
        Ok(Rc::new(extreme.map(|(target, values)| [&values[..aggregate.witnesses.len()], target].concat()).collect()))
    }
}

fn values_of(variables: impl Iterator<Item = Variable>, binding: &Binding) -> Result<Tuple> {
    variables
        .map(|variable| binding[variable].clone().ok_or_else(|| Stop::Invalid("a variable is not grounded".into())))
        .collect()
}
