//! Turns an aggregate in a body into a `Coalesced` flow of its groups, which the body then reads.
//!
//! Where the aggregate's own body binds its key cheaply, all groups are computed once, in a stratum of their own, and
//! equal aggregates share them. Otherwise only the groups that the rule asks for are computed, each time it runs.

use draupnir_cursors::word;
use draupnir_ir::{
    Aggregate, Argument, CallPart, Comparison, Constant, Expr, Fold, Functor, Kind, Literal, Program, UserFold,
    VariableId,
};

use super::{Items, lower_items, nest_range};
use crate::flow::columns_of;
use crate::inspect::{as_variable, atoms, variables_in};
use crate::lower::builder::finish_of;
use crate::lower::hoist::hoist;
use crate::lower::task::{Body, Eagerness, TaskBuilder};
use crate::rules::{apply, as_terms, call, column, integer};
use crate::sets::is_subset;
use crate::{Atom, Condition, Finish, FlowId, GroupAction, Query};

pub(super) struct AggregateLowering<'t, 'a> {
    pub task: &'t mut TaskBuilder<'a>,
    /// The body that the aggregate is in.
    pub outer: &'t mut Body,
    pub aggregate: &'t Aggregate,
    /// Whether an aggregate that is lowered after this one may reject a binding, and so guard this one.
    pub has_later_guard: bool,
}

impl AggregateLowering<'_, '_> {
    /// Adds to the outer body what binds the result of the aggregate.
    pub fn lower(mut self) {
        let &Aggregate { result, function, injected: ref key, ref user, .. } = self.aggregate;
        // The variable of a loop has its own value for a group with no rows.
        let empty = match user.as_deref() {
            Some(user @ UserFold { part: CallPart::Step, .. }) => return self.fold_in_order(user),
            Some(UserFold { part: CallPart::Variable, terms, .. }) => match terms[0] {
                Expr::Constant(Constant::Number(start)) => Some(Finish::Or(word::from_number(start))),
                Expr::Constant(Constant::Unsigned(start)) => Some(Finish::Or(start)),
                _ => None,
            },
            _ => None,
        };
        // An extreme is joined, and so could give its key values without the operation that should.
        let may_lack_key = function.is_extreme()
            && self.task.body_for_key(self.outer, key).conditions.iter().any(|it| it.fallible().is_some());
        let eagerness = self.task.eagerness;
        let may_do_all = eagerness == Eagerness::Cheapest || eagerness == Eagerness::Demanded && key.is_empty();
        let does_all = may_do_all && stands_alone(self.aggregate) && !may_lack_key;
        let is_checked_sum = self.task.program.is_checked && function == Fold::Sum && user.is_none();
        if self.has_later_guard && !does_all && is_checked_sum && self.task.variables[result].kind == Kind::Number {
            return self.sum_in_halves();
        }
        let flow = if does_all { self.all_groups() } else { self.demanded_groups() };
        if function.is_extreme() && empty.is_none() {
            self.join_result(flow, if does_all { &[] } else { key });
        } else {
            let finish = empty.unwrap_or(finish_of(function, self.task.variables[result].kind));
            self.task.read_total(self.outer, Atom::over(flow, key), result, finish);
        }
    }

    /// Sums the high and the low halves of the items apart. Neither overflows in a group of up to 2^31 items, so an overflow
    /// of the total is that of a term of the rule, which any other literal may guard.
    fn sum_in_halves(self) {
        let Self { task, outer, aggregate, .. } = self;
        let halves = [(Functor::ShiftRight, 32), (Functor::BitAnd, u32::MAX as usize)].map(|(functor, operand)| {
            let arguments = vec![aggregate.target.clone(), integer(Kind::Number, operand)];
            let target = apply(functor, Kind::Number, arguments, task.span);
            let half = Aggregate { result: task.fresh(Kind::Number), target, ..aggregate.clone() };
            let flow = AggregateLowering { task, outer, aggregate: &half, has_later_guard: false }.demanded_groups();
            (flow, half.result)
        });
        for (flow, half) in halves {
            task.read_total(outer, Atom::over(flow, &aggregate.injected), half, finish_of(Fold::Sum, Kind::Number));
        }
        let halves = as_terms(&halves.map(|(_, half)| half));
        outer.equate(aggregate.result, call(Functor::Total, [Kind::Number; 2], halves, task.span, true));
    }

    /// Joins the outer body with a flow of each key and its result, which was filled for the values of `inputs`.
    fn join_result(&mut self, flow: FlowId, inputs: &[VariableId]) {
        let row = [&self.aggregate.injected[..], &[self.aggregate.result]].concat();
        self.outer.atoms.push(Atom { inputs: inputs.to_vec(), ..Atom::over(flow, &row) });
    }

    fn all_groups(&mut self) -> FlowId {
        let text = canonical(self.aggregate);
        if let Some(&flow) = text.as_ref().and_then(|text| self.task.builder.shared_flows.get(text)) {
            return flow;
        }
        let mut ahead = self.task.nested();
        let query = groups(&mut ahead, self.aggregate, None);
        let ahead = ahead.finish(query);
        let flow = self.task.add_stratum_ahead(ahead);
        self.task.builder.shared_flows.extend(text.map(|text| (text, flow)));
        flow
    }

    fn demanded_groups(&mut self) -> FlowId {
        let demand = demand(self.task, self.outer, self.aggregate);
        let query = groups(self.task, self.aggregate, Some(demand));
        let flow = query.target;
        self.task.builder.growing.insert(flow);
        self.task.prelude.push(query);
        flow
    }

    /// Counts how often each item occurs in each group that the rule asks for, and has an ordered-group operator fold
    /// the items with a functor of the user's.
    fn fold_in_order(&mut self, user: &UserFold) {
        let Self { ref mut task, aggregate, .. } = *self;
        let demand = demand(task, self.outer, aggregate);
        let kind = task.variables[aggregate.result].kind;
        let item_kind = aggregate.target.kind(&task.variables);
        let key = columns_of(&task.variables, &aggregate.injected);
        let columns = [&key[..], &[column("initial", kind), column("item", item_kind)]].concat();
        let items = task.builder.add_fold(task.builder.next_name("items"), columns, Fold::Count, Kind::Number);
        // An item that occurs no times gives an empty group a row.
        let absent = (Body::of(demand.clone()), Expr::Constant(any_value(item_kind)), 0);
        let present = (lower_items(task, &aggregate.body, Some(demand)), aggregate.target.clone(), 1);
        for (body, item, count) in [absent, present] {
            let rest = vec![user.terms[0].clone(), item, integer(Kind::Number, count)];
            let query = task.query(body, items, &[as_terms(&aggregate.injected), rest].concat());
            task.prelude.push(query);
        }
        let step = apply(Functor::User(user.functor), kind, as_terms(&[0, 1]), user.span);
        let columns = [&key[..], &[column("fold", kind)]].concat();
        let folds = task.builder.add_ordered(items, key.len() + 1, GroupAction::Fold(step), columns);
        self.join_result(folds, &aggregate.injected);
    }
}

/// The query that fills a new flow with the groups of an aggregate: all, or those whose keys are `given`.
pub(super) fn groups(task: &mut TaskBuilder, aggregate: &Aggregate, given: Option<Atom>) -> Query {
    let name = task.builder.next_name(&aggregate.function.to_string());
    let columns = columns_of(&task.variables, &aggregate.injected);
    let flow = task.builder.add_fold(name, columns, aggregate.function, task.variables[aggregate.result].kind);
    let Aggregate { function, injected, body, target, user, .. } = aggregate;
    let nested = user.is_none().then(|| nest_range(task, *function, injected, body, target)).flatten();
    let (body, value) = nested.as_ref().map_or((body, target), |Items { body, value }| (body, value));
    let body = lower_items(task, body, given);
    let mut key = as_terms(&aggregate.injected);
    key.extend(aggregate.user.iter().filter(|it| it.part == CallPart::Buckets).map(|it| it.terms[0].clone()));
    let query = task.fold_query(body, flow, key, *function, value.clone());
    hoist(task, query)
}

/// Adds to the prelude a flow of the keys that a body asks an aggregate for, and gives the atom that reads it.
pub(super) fn demand(task: &mut TaskBuilder, outer: &Body, aggregate: &Aggregate) -> Atom {
    let key = &aggregate.injected;
    // A surplus key could be an error.
    let body = if needs_guards(task.program, aggregate) {
        task.evaluable(outer).0
    } else {
        // An atom that is joined by the result is mostly joined by nothing else, and would make a product.
        let mut before = outer.clone();
        let result = Expr::Variable(aggregate.result);
        let names = outer.conditions.iter().filter_map(|condition| match condition {
            Condition::Compare(Comparison::Same, left, right) if *left == result => as_variable(right),
            Condition::Compare(Comparison::Same, left, right) if *right == result => as_variable(left),
            _ => None,
        });
        before.atoms.retain(|atom| !names.clone().chain([aggregate.result]).any(|name| atom.has(name)));
        task.body_for_key(if is_subset(key, &task.evaluable(&before).1) { &before } else { outer }, key)
    };
    task.add_prelude("demand", body, key)
}

fn any_value(kind: Kind) -> Constant {
    match kind {
        Kind::Number => Constant::Number(0),
        Kind::Unsigned => Constant::Unsigned(0),
        Kind::Float => Constant::Float(0),
        Kind::Symbol => Constant::Symbol(Box::default()),
        Kind::Record => Constant::Nil,
    }
}

/// Whether to compute all groups: if there is one, or one atom holds every key, and nothing can fail for a group that
/// the rule would not have asked for.
pub(super) fn stands_alone(aggregate: &Aggregate) -> bool {
    let atoms: Vec<_> = atoms(&aggregate.body).collect();
    let is_held = |&key: &VariableId| matches!(atoms[..], [only] if only.arguments.contains(&Argument::Variable(key)));
    aggregate.injected.iter().all(is_held) && !fold_can_fail(aggregate)
}

pub(super) fn fold_can_fail(aggregate: &Aggregate) -> bool {
    let calls = aggregate.part() == Some(&CallPart::Call { can_fail: true });
    calls || aggregate.target.can_fail() || aggregate.body.iter().any(Literal::can_fail)
}

/// Whether a term in the body of an aggregate may overflow, or an aggregate in that body may.
pub(super) fn body_may_overflow(aggregate: &Aggregate) -> bool {
    aggregate.body.iter().any(|literal| matches!(literal, Literal::Aggregate(_)) || literal.may_overflow())
}

/// Whether a fold can fail or overflow, so that it must be asked only for keys that pass the rest of its rule.
pub(super) fn needs_guards(program: &Program, fold: &Aggregate) -> bool {
    let may_overflow = || fold.function == Fold::Sum || fold.target.may_overflow() || body_may_overflow(fold);
    fold_can_fail(fold) || program.is_checked && may_overflow()
}

/// The text by which equal aggregates are found, with the variables numbered in the order in which they appear. An
/// aggregate that has a generator or a record inside has none.
pub(super) fn canonical(aggregate: &Aggregate) -> Option<String> {
    let order = [aggregate.injected.clone(), variables_in(&aggregate.body)].concat();
    let terms: Vec<String> = aggregate.terms().map(|term| term_text(term, &order)).collect();
    let mut text = format!("{:?} {} {terms:?}", aggregate.function, aggregate.injected.len());
    for literal in &aggregate.body {
        text += &match literal {
            Literal::Atom(atom) | Literal::Negated(atom) => {
                let arguments: Vec<_> = atom.arguments.iter().map(|it| Some(term_text(&it.term()?, &order))).collect();
                format!("; {} {} {arguments:?}", matches!(literal, Literal::Atom(_)), atom.relation)
            }
            Literal::Compare(test, left, right) => {
                format!("; {test:?} {:?}", [left, right].map(|it| term_text(it, &order)))
            }
            Literal::Range(_) | Literal::Aggregate(_) | Literal::Record(_) => return None,
        };
    }
    Some(text)
}

fn term_text(term: &Expr, order: &[VariableId]) -> String {
    match term {
        Expr::Variable(variable) => format!("v{:?}", order.iter().position(|other| other == variable)),
        Expr::Constant(constant) => format!("{constant:?}"),
        Expr::Call(call) => {
            let arguments: Vec<String> = call.arguments.iter().map(|argument| term_text(argument, order)).collect();
            format!("{:?}{:?}({})", call.functor, call.result, arguments.join(","))
        }
    }
}
