//! Finds the bindings that satisfy a conjunction, by backtracking.
//!
//! A literal whose operation fails is set aside and the search goes on without it. If the binding then passes all the
//! literals that can still be tried, which are those that do not depend on the operation, the failure is an error.

use std::cell::{Cell, RefCell};
use std::cmp::Ordering;
use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;
use std::sync::Arc;

use super::clause::{Aggregate, Argument, Atom, Binding, Call, Clause, Expr, Literal, Variable, definition};
use super::fold::{check_sum, fold};
use super::functions::{Caller, Datum, Functions};
use super::functor::{Patterns, evaluate, passes, range};
use super::{Database, Relation, Result, Stop, checked, lattice};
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
    pub patterns: Patterns,
    pub types: Arc<Types>,
    pub functions: Functions,
    /// The next value of `autoinc`.
    pub counter: Cell<i64>,
}

impl Work {
    pub fn new(steps: u64, database: &Database) -> Self {
        let (types, functions) = (database.types.clone(), database.functions.clone());
        let (indexes, patterns, counter) = Default::default();
        Self { steps_left: Cell::new(steps), indexes, patterns, types, functions, counter }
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
    /// What each aggregate and call gave, by its result and its injected values.
    folds: RefCell<BTreeMap<(*const Variable, Tuple), Result<Rows>>>,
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
            Literal::Call(call) => call.injected.iter().copied().all(bound),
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
            Literal::Negated(atom) if self.relations.get(atom.relation).is_some_and(|it| !it.lattices.is_empty()) => {
                let row: Vec<_> = atom.arguments.iter().map(|it| it.and_then(|it| binding[it].as_ref())).collect();
                only_if(lattice::excludes(&self.relations[atom.relation], &row, self.caller())?)
            }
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
                let key = values_of(aggregate.injected(), binding)?;
                let rows = self.once(&aggregate.result, key, || self.aggregate(aggregate, binding));
                (aggregate.witnesses.keys().chain([&aggregate.result]).map(|&id| Some(id)).collect(), rows?)
            }
            Literal::Call(call) => {
                let key = values_of(call.injected.iter().copied(), binding)?;
                (vec![Some(call.result)], self.once(&call.result, key, || self.call(call, binding))?)
            }
            Literal::False => only_if(false),
        })
    }

    fn once(&self, result: &Variable, key: Tuple, compute: impl FnOnce() -> Result<Rows>) -> Result<Rows> {
        let key = (std::ptr::from_ref(result), key);
        let known = self.folds.borrow().get(&key).cloned();
        let rows = known.unwrap_or_else(compute);
        self.folds.borrow_mut().insert(key, rows.clone());
        rows
    }

    fn caller(&self) -> Caller<'a> {
        Caller::new(self.relations, self.work)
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
        let target = std::slice::from_ref(&aggregate.target);
        let items = self.items(&aggregate.body, binding.clone(), target, &counted)?;
        if !aggregate.apart.is_empty()
            && self.items(&aggregate.body, binding, target, &[&counted[..], &aggregate.apart].concat())?.len()
                > items.len()
        {
            return Err(checked::overflow("a `_` merges items"));
        }

        let targets: Tuple = items.iter().map(|(target, _)| target[0].clone()).collect();
        if let Some((function, initial)) = &aggregate.user {
            let step = |so_far, item| self.caller().combine(function, so_far, item);
            return Ok(Rc::new(vec![vec![targets.into_iter().try_fold(evaluate(initial, outer, self.work)?, step)?]]));
        }
        check_sum(aggregate.function, self.clause.kinds[aggregate.result], &targets, &self.work.types)?;
        let Some(result) =
            fold(aggregate.function, self.clause.kinds[aggregate.result], &targets, self.work.types.word_size)
        else {
            return Ok(Rows::default());
        };
        if aggregate.witnesses.is_empty() {
            return Ok(Rc::new(vec![vec![result]]));
        }
        let group_of = |values: &Tuple| -> Tuple {
            let grouping = counted.iter().zip(values).filter(|(variable, _)| aggregate.grouping.contains(variable));
            grouping.map(|(_, value)| value.clone()).collect()
        };
        let mut groups = BTreeMap::<Tuple, Tuple>::new();
        items.iter().for_each(|(target, values)| groups.entry(group_of(values)).or_default().push(target[0].clone()));
        let kind = self.clause.kinds[aggregate.result];
        let fold_of =
            |(key, targets): (_, Tuple)| (key, fold(aggregate.function, kind, &targets, self.work.types.word_size));
        let results: BTreeMap<_, _> = groups.into_iter().map(fold_of).collect();
        let extreme = items.iter().filter(|(target, values)| target.first() == results[&group_of(values)].as_ref());
        Ok(Rc::new(extreme.map(|(target, values)| [&values[..aggregate.witnesses.len()], target].concat()).collect()))
    }

    /// A row for each result.
    fn call(&self, call: &Call, outer: &Binding) -> Result<Rows> {
        let (mut binding, mut merged) = (self.constants.clone(), Vec::new());
        call.injected.iter().for_each(|&variable| binding[variable].clone_from(&outer[variable]));
        let mut arguments = Vec::new();
        for (index, argument) in call.arguments.iter().enumerate() {
            arguments.push(match argument {
                &Argument::Value(variable) => Datum::Plain(evaluate(&Expr::Variable(variable), outer, self.work)?),
                Argument::Stream(stream) => {
                    let items = self.items(&stream.body, binding.clone(), &stream.terms, &stream.counted)?;
                    merged.extend(items.into_iter().map(|(terms, ties)| (terms, (index, ties))));
                    Datum::Stream(Vec::new())
                }
            });
        }
        merged.sort_by(|one, other| by_keys(&call.descending, &one.0, &other.0).then_with(|| one.1.cmp(&other.1)));
        for (place, (mut terms, (index, _))) in merged.into_iter().enumerate() {
            if let Datum::Stream(items) = &mut arguments[index] {
                items.extend(terms.pop().map(|item| (place, item)));
            }
        }
        let values = BTreeSet::from_iter(self.caller().values(&call.function, arguments)?);
        Ok(Rc::new(values.into_iter().map(|value| vec![value]).collect()))
    }
}

fn by_keys(descending: &[bool], one: &[Value], other: &[Value]) -> Ordering {
    let keys = descending.iter().zip(one.iter().zip(other));
    keys.fold(Ordering::Equal, |order, (&descends, (one, other))| {
        order.then(if descends { other.cmp(one) } else { one.cmp(other) })
    })
}

fn values_of(variables: impl Iterator<Item = Variable>, binding: &Binding) -> Result<Tuple> {
    variables
        .map(|variable| binding[variable].clone().ok_or_else(|| Stop::Invalid("a variable is not grounded".into())))
        .collect()
}
