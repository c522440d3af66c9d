//! Turns an aggregate that its rule only limits by inequalities into a look-up in a [`Summary`] of its items.
//!
//! | Limits | Example | Look-ups |
//! |---|---|---|
//! | one | `max v : { b(y, v), y < x }` | one in running folds |
//! | a band | `count : { b(y), x - 5 <= y, y <= x + 5 }` | one in running folds, or for an extreme in a tree of blocks |
//! | around a point | `count : { b(lo, hi), lo <= x, x < hi }` | the intervals that have started, less those that have ended |
//!
//! Equal keys may come on top of each. Any other aggregate visits its items for each group that the rule asks for.

use draupnir_ir::{Aggregate, Argument, Comparison, Expr, Fold, Functor, Kind, Literal, VariableId};

use super::aggregate::{body_may_overflow, canonical, demand, fold_can_fail, groups};
use super::lower_items;
use crate::flow::columns_of;
use crate::inspect::{as_variable, atoms, is_volatile, variables_of};
use crate::lower::builder::{merge_of, needs_buckets};
use crate::lower::hoist::hoist;
use crate::lower::task::{Body, Eagerness, TaskBuilder};
use crate::rules::{apply, as_terms, column};
use crate::{Atom, Condition, Finish, FlowId, FoldedRange, GroupAction, Query, RangeLimit, Summary};

/// An inequality between a term of the items and a term of the rule.
#[derive(Clone)]
struct Inequality {
    position: Expr,
    limit: Expr,
    is_strict: bool,
}

/// An aggregate, taken apart.
pub(super) struct RangedAggregate<'a> {
    whole: &'a Aggregate,
    /// The aggregate without its inequalities. It is grouped by the variables of the rule that its atoms hold.
    items: Aggregate,
    lower: Option<Inequality>,
    upper: Option<Inequality>,
    /// Whether all keys are summarised ahead of the rule. Otherwise those that it asks for are, each time it runs.
    is_ahead: bool,
}

impl<'a> RangedAggregate<'a> {
    /// Takes an aggregate apart, if it has one of the forms and a summary is likely to pay.
    pub fn of(task: &TaskBuilder, whole: &'a Aggregate) -> Option<Self> {
        let is_held =
            |&it: &VariableId| atoms(&whole.body).any(|atom| atom.arguments.contains(&Argument::Variable(it)));
        let (key, free): (Vec<_>, Vec<_>) = whole.injected.iter().copied().partition(is_held);
        if free.is_empty() || task.eagerness != Eagerness::Cheapest || !is_plain(task, whole) {
            return None;
        }
        let names_free = |term: &Expr| variables_of([term]).iter().any(|it| free.contains(it));
        let is_outer = |term: &Expr| variables_of([term]).iter().all(|it| whole.injected.contains(it));
        let items = Aggregate { injected: key, body: Vec::new(), ..whole.clone() };
        let mut this = Self { whole, items, lower: None, upper: None, is_ahead: false };
        for literal in &whole.body {
            if !free.iter().any(|&it| literal.names(it)) {
                this.items.body.push(literal.clone());
                continue;
            }
            let Literal::Compare(comparison @ (Comparison::Less | Comparison::LessOrEqual), left, right) = literal
            else {
                return None;
            };
            let is_upper = names_free(right);
            let (position, limit) = if is_upper { (left, right) } else { (right, left) };
            let is_strict = *comparison == Comparison::Less;
            let inequality = Inequality { position: position.clone(), limit: limit.clone(), is_strict };
            let side = if is_upper { &mut this.upper } else { &mut this.lower };
            let suits = !names_free(position) && is_outer(limit) && !position.kind(&task.variables).is_interned();
            if !suits || wrapping(limit).is_none() || side.replace(inequality).is_some() {
                return None;
            }
        }
        let has_form = match (&this.lower, &this.upper) {
            (Some(lower), Some(upper)) if lower.position != upper.position => {
                lower.limit == upper.limit && !whole.function.is_extreme()
            }
            (lower, upper) => lower.is_some() || upper.is_some(),
        };
        // A join of all keys, or of all positions for the sake of a narrow band, may be far more than the rule needs.
        let is_one_sided = this.inequalities().count() == 1;
        this.is_ahead = this.is_within_one_atom() || is_one_sided && this.items.injected.is_empty();
        let pays = this.is_ahead || is_one_sided && !(task.program.is_checked && this.items_may_overflow());
        (has_form && pays && !names_free(&whole.target) && !this.is_one_seek(task)).then_some(this)
    }

    fn inequalities(&self) -> impl Iterator<Item = &Inequality> {
        self.lower.iter().chain(&self.upper)
    }

    /// Whether one atom has the variables of all others, so that there are no more items than it has rows.
    fn is_within_one_atom(&self) -> bool {
        let atoms = atoms(&self.items.body);
        let joined = || atoms.clone().flat_map(|atom| &atom.arguments).filter(|it| it.variable().is_some());
        atoms.clone().any(|atom| joined().all(|variable| atom.arguments.contains(variable)))
    }

    /// Whether it is the extreme of the limited column of one atom, which a probe finds at the end of its range.
    fn is_one_seek(&self, task: &TaskBuilder) -> bool {
        let Aggregate { function, target, body, .. } = &self.items;
        let is_column = matches!(body[..], [Literal::Atom(_)]) && as_variable(target).is_some();
        let is_integer = target.kind(&task.variables) != Kind::Float;
        function.is_extreme() && is_column && is_integer && self.inequalities().all(|it| it.position == *target)
    }

    fn items_may_overflow(&self) -> bool {
        let mut terms = self.inequalities().map(|it| &it.position).chain([&self.items.target]);
        self.items.function == Fold::Sum || body_may_overflow(&self.items) || terms.any(Expr::may_overflow)
    }

    /// Adds to the outer body what binds the result of the aggregate.
    pub fn lower(mut self, task: &mut TaskBuilder, outer: &mut Body) {
        self.check_limits(task, outer);
        let result = self.whole.result;
        match (self.lower.take(), self.upper.take()) {
            (Some(end), Some(start)) if end.position != start.position => {
                let comparison =
                    if start.is_strict && end.is_strict { Comparison::Less } else { Comparison::LessOrEqual };
                self.items.body.push(Literal::Compare(comparison, start.position.clone(), end.position.clone()));
                let kind = task.variables[result].kind;
                let [started, ended] = [(); 2].map(|()| task.fresh(kind));
                self.look_up(task, outer, None, start, started);
                self.look_up(task, outer, None, Inequality { is_strict: !end.is_strict, ..end }, ended);
                outer.equate(result, apply(Functor::Subtract, kind, as_terms(&[started, ended]), task.span));
            }
            (lower, Some(upper)) => self.look_up(task, outer, lower, upper, result),
            (lower, None) => {
                lower.into_iter().for_each(|it| self.look_up(task, outer, None, reversed(task, it), result))
            }
        }
    }

    /// Has the aggregate run as it is written wherever a limit overflows. That is an error if any item passes the rest
    /// of its body. If none does, the range is empty whatever the limit has wrapped to.
    fn check_limits(&self, task: &mut TaskBuilder, outer: &Body) {
        let limits = self.inequalities().map(|it| it.limit.clone()).filter(Expr::may_overflow);
        let either = |one: Expr, other| apply(Functor::Max, one.kind(&task.variables), vec![one, other], task.span);
        let Some(limits) = limits.reduce(either) else { return };
        let mut failing = outer.clone();
        failing.conditions.push(Condition::Fails(limits));
        let keys = demand(task, &failing, self.whole);
        // There are nearly never any such keys, so nothing is computed ahead for them.
        let eagerness = std::mem::replace(&mut task.eagerness, Eagerness::Demanded);
        let query = groups(task, self.whole, Some(keys));
        task.eagerness = eagerness;
        task.builder.growing.insert(query.target);
        task.prelude.push(query);
    }

    /// Binds `result` to the fold of the items between two limits on one position.
    fn look_up(
        &self,
        task: &mut TaskBuilder,
        outer: &mut Body,
        lower: Option<Inequality>,
        upper: Inequality,
        result: VariableId,
    ) {
        let function = self.items.function;
        let summary = if lower.is_some() && function.is_extreme() { Summary::Blocks } else { Summary::Running };
        let flow = match self.is_ahead {
            true => self.summarise_ahead(task, &upper.position, summary),
            false => self.summarise_demanded(task, outer, &upper.position, summary),
        };
        let is_float = upper.position.kind(&task.variables) == Kind::Float;
        let merge = merge_of(function, task.variables[result].kind);
        let mut limit = |Inequality { limit, is_strict, .. }| RangeLimit {
            variable: task.name(outer, wrapping(&limit).unwrap_or(limit)),
            is_strict,
        };
        let range = FoldedRange { lower: lower.map(&mut limit), upper: limit(upper), is_float, merge, summary };
        task.read_total(outer, Atom::over(flow, &self.items.injected), result, Finish::Range(range));
    }

    fn summarise_ahead(&self, task: &mut TaskBuilder, position: &Expr, summary: Summary) -> FlowId {
        let mut placed = self.items.clone();
        placed.body.push(Literal::Compare(Comparison::Same, position.clone(), position.clone()));
        let text = canonical(&placed).map(|text| format!("{summary:?} {text}"));
        let items = text.as_ref().and_then(|text| task.builder.shared_flows.get(text).copied()).unwrap_or_else(|| {
            let mut ahead = task.nested();
            let query = self.fold_items(&mut ahead, position, summary, None);
            let ahead = ahead.finish(query);
            task.add_stratum_ahead(ahead)
        });
        task.builder.shared_flows.extend(text.map(|text| (text, items)));
        // It is the items that an overflow spoils, so the rule must count as their reader.
        task.tables.extend(task.builder.speculative.get(&items));
        task.builder.graph.ordered_groups[&items].target
    }

    fn summarise_demanded(&self, task: &mut TaskBuilder, outer: &Body, position: &Expr, summary: Summary) -> FlowId {
        let keys = demand(task, outer, &self.items);
        let query = self.fold_items(task, position, summary, Some(keys));
        let target = task.builder.graph.ordered_groups[&query.target].target;
        task.builder.growing.extend([query.target, target]);
        task.prelude.push(query);
        target
    }

    /// The query that folds the items of each key and position into a new flow, which is then summarised.
    fn fold_items(&self, task: &mut TaskBuilder, position: &Expr, summary: Summary, given: Option<Atom>) -> Query {
        let Aggregate { result, function, ref target, injected: ref key, ref body, .. } = self.items;
        let name = task.builder.next_name(&function.to_string());
        let mut columns = columns_of(&task.variables, key);
        columns.push(column("$position", position.kind(&task.variables)));
        let items = task.builder.add_fold(name, columns, function, task.variables[result].kind);
        let mut columns = task.builder.columns(items).to_vec();
        if summary == Summary::Blocks {
            columns.insert(key.len(), column("$level", Kind::Unsigned));
        }
        task.builder.add_ordered_ahead(items, key.len(), GroupAction::Summarise(summary), columns);
        let body = lower_items(task, body, given);
        let key = [as_terms(key), vec![position.clone()]].concat();
        let query = task.fold_query(body, items, key, function, target.clone());
        hoist(task, query)
    }
}

/// Whether an aggregate folds by one word, and whether computing more of its items than it needs cannot show.
fn is_plain(task: &TaskBuilder, aggregate: &Aggregate) -> bool {
    let mut is_pure = true;
    for literal in &aggregate.body {
        is_pure &= !matches!(literal, Literal::Range(_) | Literal::Aggregate(_));
        literal.for_each_call(&mut |call| is_pure &= !is_volatile(call.functor) && call.functor != Functor::Substr);
    }
    let has_buckets = needs_buckets(aggregate.function, task.variables[aggregate.result].kind);
    is_pure && aggregate.user.is_none() && !has_buckets && !fold_can_fail(aggregate)
}

/// The upper limit on the mirrored position that says what a lower limit does.
fn reversed(task: &TaskBuilder, Inequality { position, limit, is_strict, .. }: Inequality) -> Inequality {
    let kind = position.kind(&task.variables);
    let functor = if kind == Kind::Float { Functor::Negate } else { Functor::BitNot };
    let [position, limit] = [position, limit].map(|term| apply(functor, kind, vec![term], task.span));
    Inequality { position, limit, is_strict }
}

/// A term that wraps where this one overflows, and has its value elsewhere.
fn wrapping(term: &Expr) -> Option<Expr> {
    let Expr::Call(call) = term else { return Some(term.clone()) };
    let wraps = matches!(call.functor, Functor::Add | Functor::Subtract | Functor::Multiply | Functor::Negate);
    let mut call = call.clone();
    call.arguments = call.arguments.iter().map(wrapping).collect::<Option<_>>()?;
    call.is_checked &= !wraps;
    (!call.may_overflow()).then_some(Expr::Call(call))
}
