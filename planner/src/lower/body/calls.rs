//! The calls of functions that read streams or relations. An ordered-group operator makes them, for each key that the
//! rule asks for.
//!
//! What a function reads is in flows whose words are in the order that it must see. The id of a symbol or a record says
//! nothing of that order, so such values are numbered first, and their numbers are sorted.

use draupnir_ir::{Aggregate, CallPart, Expr, Functor, Kind, Literal, Lookup, UserFold, VariableId};

use super::aggregate::{body_may_overflow, demand, stands_alone};
use super::lower_body;
use crate::flow::columns_of;
use crate::inspect::{as_variable, relations_in};
use crate::lower::task::{Body, Eagerness, TaskBuilder};
use crate::rules::{apply, as_terms, column, integer};
use crate::sets::{sorted_set, without_repeats};
use crate::{Apply, Atom, Flow, FlowId, GroupAction, Ordered, Query};

/// Adds to `outer` what binds the result of a call.
pub(super) fn lower(task: &mut TaskBuilder, outer: &mut Body, call: &Aggregate, user: &UserFold) {
    let declared = &task.program.functors[user.functor];
    let demand = demand(task, outer, call);
    let mut streams = Vec::new();
    let mut tables = Vec::new();
    let mut key = Vec::new();
    for literal in &call.body {
        let Literal::Aggregate(part @ Aggregate { user: Some(own), .. }) = literal else { continue };
        match &own.part {
            CallPart::Stream { descending } => streams.push((part, &own.terms, descending)),
            CallPart::Table(lookup) => tables.push((lookup.clone(), table(task, part, lookup, &own.terms))),
            _ => {}
        }
        key.extend(&part.injected);
    }
    let key = sorted_set(key);
    // In a recursion, all groups would be sorted again in each round.
    let is_recursive = outer.atoms.iter().any(|it| task.builder.members.binary_search(&it.flow).is_ok());
    let may_do_all = task.eagerness == Eagerness::Cheapest && !is_recursive;
    let mut inputs = Vec::new();
    for ((stream, terms, descending), item) in
        streams.into_iter().zip(declared.function.iter().flat_map(|it| &it.streams))
    {
        let takes_all = may_do_all && stream.injected == key && stands_alone(stream) && !body_may_overflow(stream);
        let body = lower_body(task, &stream.body, &[], (!takes_all).then(|| demand.clone()));
        let (ties, taken) = terms[descending.len()..].split_at(terms.len() - descending.len() - item.len());
        inputs.push(SortInput { body, order: terms.iter().zip(descending.iter().copied()).collect(), ties, taken });
    }
    let mut row = without_repeats([&key[..], &call.injected].concat());
    let mut calls = demand.flow;
    let mut items = None;
    if !inputs.is_empty() {
        let (ordered, queries) = Sorting { task, key: &key, inputs }.add_flow("items");
        task.prelude.extend(queries);
        task.builder.growing.insert(items.insert(ordered).flow);
        calls = task.add_prelude("calls", Body::of(demand), &row).flow;
    }
    let column =
        |term: &Expr| row.iter().position(|&it| Some(it) == as_variable(term)).map_or(term.clone(), Expr::Variable);
    let arguments = user.terms.iter().map(column).collect();
    let apply = Apply { function: user.functor, name: declared.name.clone(), arguments, items, tables };
    row.push(call.result);
    let columns = columns_of(&task.variables, &row);
    let values = task.builder.add_ordered(calls, key.len(), GroupAction::Apply(Box::new(apply)), columns);
    outer.atoms.push(Atom { inputs: call.injected.clone(), ..Atom::over(values, &row) });
}

/// Has a stratum of its own put the rows of a relation in order.
fn table(outer: &mut TaskBuilder, table: &Aggregate, lookup: &Lookup, terms: &[Expr]) -> Ordered {
    let known = (relations_in(&table.body), lookup.clone());
    if !outer.builder.shared_tables.contains_key(&known) {
        let mut task = outer.nested();
        let (key, taken) = terms.split_at(lookup.key.len());
        let key: Vec<VariableId> = key.iter().filter_map(as_variable).collect();
        let body = lower_body(&mut task, &table.body, &[], None);
        let inputs = vec![SortInput { body, order: Vec::new(), ties: taken, taken }];
        let (ordered, mut queries) = Sorting { task: &mut task, key: &key, inputs }.add_flow("table");
        let task = task.finish(queries.remove(0));
        outer.builder.add_stratum(ordered.flow, vec![task]);
        outer.builder.shared_tables.insert(known.clone(), ordered);
    }
    outer.tables.push(outer.builder.shared_tables[&known].flow);
    outer.builder.shared_tables[&known].clone()
}

/// A term that rows are sorted by, and whether it descends.
type SortKey<'t> = (&'t Expr, bool);

/// The rows of one stream, or of a table.
struct SortInput<'t> {
    body: Body,
    order: Vec<SortKey<'t>>,
    /// The terms that break ties in that order.
    ties: &'t [Expr],
    /// The terms that the function takes.
    taken: &'t [Expr],
}

impl<'t> SortInput<'t> {
    /// The sort keys: the terms of the order, and the ties that can tell two rows of a group apart.
    fn keys(&self, group: &[VariableId]) -> Vec<SortKey<'t>> {
        let mut keys = self.order.clone();
        for tie in self.ties.iter().filter(|tie| as_variable(tie).is_some_and(|it| !group.contains(&it))) {
            keys.extend(keys.iter().all(|(other, _)| *other != tie).then_some((tie, false)));
        }
        keys
    }
}

/// Puts the rows of some inputs in one flow, grouped by a key.
struct Sorting<'t, 'a> {
    task: &'t mut TaskBuilder<'a>,
    key: &'t [VariableId],
    inputs: Vec<SortInput<'t>>,
}

impl Sorting<'_, '_> {
    /// Adds the flow, and gives a query for each input that adds its rows.
    fn add_flow(mut self, stem: &str) -> (Ordered, Vec<Query>) {
        let numbers = [Kind::Symbol, Kind::Record].map(|kind| self.numbers(kind));
        let Self { task, key, inputs } = self;
        let tag = (inputs.len() > 1).then_some(inputs[0].order.len());
        let mut rows = Vec::new();
        let mut taken = Vec::new();
        for (index, mut input) in inputs.into_iter().enumerate() {
            let keys = input.keys(key).into_iter();
            let mut row: Vec<Expr> = keys.map(|key| sortable(task, &mut input.body, key, numbers)).collect();
            tag.inspect(|&at| row.insert(at, integer(Kind::Unsigned, index)));
            let place = |term: &Expr| {
                let found = row.iter().position(|other| other == term).unwrap_or(row.len());
                row.extend((found == row.len()).then(|| term.clone()));
                found
            };
            taken.push(input.taken.iter().map(place).collect());
            rows.push((input.body, [as_terms(key), row].concat()));
        }
        let widest = rows.iter().map(|(_, row)| row).max_by_key(|row| row.len()).into_iter().flatten();
        let columns = widest.map(|it| column(&it.display(&|it| &task.variables[it].name), it.kind(&task.variables)));
        let flow = task.builder.add_flow(Flow::set(task.builder.next_name(stem), columns.collect()));
        let query = |(body, mut row): (Body, Vec<Expr>)| {
            row.resize(task.builder.columns(flow).len(), integer(Kind::Unsigned, 0));
            task.query(body, flow, &row)
        };
        (Ordered { flow, key_len: key.len(), tag, taken }, rows.into_iter().map(query).collect())
    }

    /// Adds to the prelude a flow of the values of a kind that the inputs are sorted by, each with its place among
    /// them.
    fn numbers(&mut self, kind: Kind) -> Option<FlowId> {
        let mut values = None;
        for input in &self.inputs {
            for (term, _) in input.keys(self.key) {
                if term.kind(&self.task.variables) == kind {
                    let mut body = input.body.clone();
                    let value = [self.task.name(&mut body, term.clone())];
                    match values {
                        Some(flow) => self.task.fill_in_prelude(flow, body, &value),
                        None => values = Some(self.task.add_prelude("values", body, &value).flow),
                    }
                }
            }
        }
        let columns = vec![column("value", kind), column("number", Kind::Number)];
        Some(self.task.builder.add_ordered(values?, 0, GroupAction::Number, columns))
    }
}

/// A term whose words are in the order of a sort key. `numbers` are the flows that number symbols and records.
fn sortable(task: &mut TaskBuilder, body: &mut Body, (term, descends): SortKey, numbers: [Option<FlowId>; 2]) -> Expr {
    let mut term = term.clone();
    let kind = term.kind(&task.variables);
    if let Some(flow) = numbers[usize::from(kind == Kind::Record)].filter(|_| kind.is_interned()) {
        let mut value = task.name(body, term.clone());
        let number = task.fresh(Kind::Number);
        if body.conditions.iter().any(|condition| condition.generated().contains(&value)) {
            value = task.copy(body, term);
        }
        body.atoms.push(Atom { inputs: vec![value], ..Atom::over(flow, &[value, number]) });
        term = Expr::Variable(number);
    }
    let reverse = if kind == Kind::Float { Functor::Negate } else { Functor::BitNot };
    if descends { apply(reverse, term.kind(&task.variables), vec![term], task.span) } else { term }
}
