//! The calls of functions that read streams or relations. A pass makes them, for each key that the rule asks for.
//!
//! What a function reads is in flows whose words are in the order that it must see. The id of a symbol or a record says
//! nothing of that order, so such values are numbered first, and their numbers are sorted.

use draupnir_ir::{
    Aggregate, Column, Comparison, Constant, Expr, Functor, Kind, Literal, Lookup, Part, UserFold, VariableId,
};

use super::aggregate::stands_alone;
use super::body::{Body, Draft, apply};
use super::numbering::number_column;
use super::{Groups, Lowering};
use crate::query::{Atom, Condition, Query, as_variable};
use crate::stage::temporary;
use crate::{Action, Apply, Flow, FlowId, Ordered};

/// The rows of one stream, or of a table.
struct Source<'a> {
    body: Body,
    /// Each with whether it descends.
    order: Vec<(&'a Expr, bool)>,
    ties: &'a [Expr],
    taken: &'a [Expr],
}

impl Lowering<'_> {
    /// Adds to `outer` what binds the result of a call.
    pub(super) fn call(&mut self, draft: &mut Draft, outer: &mut Body, call: &Aggregate, user: &UserFold) {
        let (demand, declared) = (self.demand(draft, outer, call), &self.program.functors[user.functor]);
        let (mut streams, mut tables, mut key) = (Vec::new(), Vec::new(), Vec::new());
        for literal in &call.body {
            let Literal::Aggregate(part @ Aggregate { user: Some(own), .. }) = literal else { continue };
            match &own.part {
                Part::Stream { descending } => streams.push((part, &own.terms, descending)),
                Part::Table(lookup) => tables.push((lookup.clone(), self.table(draft, part, lookup, &own.terms))),
                _ => {}
            }
            key.extend(&part.injected);
        }
        key.sort_unstable();
        key.dedup();
        // In a recursion, all groups would be sorted again in each round.
        let may_do_all =
            self.groups == Groups::Cheapest && outer.atoms.iter().all(|it| !self.members.contains(&it.flow));
        let items = declared.function.iter().flat_map(|function| &function.streams);
        let source = |(&(stream, terms, descending), item): (&(&Aggregate, _, &Vec<bool>), &Vec<_>)| {
            let takes_all = may_do_all && stream.injected == key && stands_alone(stream) && !may_overflow(stream);
            let body = self.body(draft, &stream.body, &[], Vec::from_iter((!takes_all).then(|| demand.clone())));
            let terms: &Vec<Expr> = terms;
            let (ties, taken) = terms[descending.len()..].split_at(terms.len() - descending.len() - item.len());
            Source { body, order: terms.iter().zip(descending.iter().copied()).collect(), ties, taken }
        };
        let sources: Vec<Source> = streams.iter().zip(items).map(source).collect();
        let row: Vec<VariableId> =
            key.iter().chain(call.injected.iter().filter(|it| !key.contains(it))).copied().collect();
        let (mut calls, mut items) = (demand.flow, None);
        if !sources.is_empty() {
            let (ordered, queries) = self.ordered(draft, "items", &key, sources);
            draft.prelude.extend(queries);
            self.growing.insert(items.insert(ordered).flow);
            calls = self.add_prelude(draft, "calls", Body { atoms: vec![demand], conditions: Vec::new() }, &row);
        }
        let column =
            |term: &Expr| row.iter().position(|&it| Some(it) == as_variable(term)).map_or(term.clone(), Expr::Variable);
        let (name, arguments) = (declared.name.clone(), user.terms.iter().map(column).collect());
        let action = Action::Apply(Box::new(Apply { function: user.functor, name, arguments, items, tables }));
        let row = [&row[..], &[call.result]].concat();
        let values = self.add_pass(calls, key.len(), action, temporary(&draft.variables, &row, String::new()).columns);
        outer.atoms.push(Atom { inputs: call.injected.clone(), ..Atom::over(values, row) });
    }

    /// Has a stratum of its own put the rows of a relation in order.
    fn table(&mut self, outer: &mut Draft, table: &Aggregate, lookup: &Lookup, terms: &[Expr]) -> Ordered {
        let mut known = (Vec::new(), lookup.clone());
        table.body.iter().for_each(|literal| literal.for_each_atom(&mut |atom| known.0.push(atom.relation)));
        if !self.shared_tables.contains_key(&known) {
            let (mut draft, (key, taken)) =
                (Draft::new(outer.variables.clone(), outer.span), terms.split_at(lookup.key.len()));
            let source = Source {
                body: self.body(&mut draft, &table.body, &[], Vec::new()),
                order: Vec::new(),
                ties: taken,
                taken,
            };
            let key: Vec<VariableId> = key.iter().filter_map(as_variable).collect();
            let (ordered, mut queries) = self.ordered(&mut draft, "table", &key, vec![source]);
            self.add_stratum(ordered.flow, vec![draft.task(queries.remove(0))]);
            self.shared_tables.insert(known.clone(), ordered);
        }
        outer.tables.push(self.shared_tables[&known].flow);
        self.shared_tables[&known].clone()
    }

    /// A new flow of the rows of some sources, and a query for each that adds them.
    fn ordered(
        &mut self,
        draft: &mut Draft,
        name: &str,
        key: &[VariableId],
        sources: Vec<Source>,
    ) -> (Ordered, Vec<Query>) {
        let numbers = [Kind::Symbol, Kind::Record].map(|kind| self.numbers(draft, kind, key, &sources));
        let (tag, mut rows, mut taken) =
            ((sources.len() > 1).then_some(sources[0].order.len()), Vec::new(), Vec::new());
        for (index, mut source) in sources.into_iter().enumerate() {
            let keys: Vec<(&Expr, bool)> = source.keys(key);
            let mut row: Vec<Expr> = keys
                .iter()
                .map(|&(term, descends)| sortable(draft, &mut source.body, term, descends, numbers))
                .collect();
            tag.inspect(|&at| row.insert(at, Expr::Constant(Constant::Unsigned(index as u64))));
            let mut place = |term: &Expr| {
                let found = row.iter().position(|other| other == term).unwrap_or(row.len());
                row.extend((found == row.len()).then(|| term.clone()));
                found
            };
            taken.push(source.taken.iter().map(&mut place).collect());
            rows.push((source.body, key.iter().copied().map(Expr::Variable).chain(row).collect::<Vec<_>>()));
        }
        let column = |term: &Expr| Column {
            name: term.display(&|it| &draft.variables[it].name),
            kind: term.kind(&draft.variables),
        };
        let widest = rows.iter().map(|(_, row)| row).max_by_key(|row| row.len());
        let columns: Vec<Column> = widest.into_iter().flatten().map(column).collect();
        let flow = self.add_flow(Flow::set(format!("{name}:{}", self.graph.flows.len()), columns));
        let query = |(body, mut row): (Body, Vec<Expr>)| {
            row.resize(self.graph.flows[flow].columns.len(), Expr::Constant(Constant::Unsigned(0)));
            draft.query(body, flow, &self.graph.flows[flow], row)
        };
        (Ordered { flow, key_len: key.len(), tag, taken }, rows.into_iter().map(query).collect())
    }

    /// Adds to the prelude a flow of the values of a kind that some sources are sorted by, each with its place among them.
    fn numbers(&mut self, draft: &mut Draft, kind: Kind, key: &[VariableId], sources: &[Source]) -> Option<FlowId> {
        let mut values = None;
        for source in sources {
            for (term, _) in source.keys(key) {
                if term.kind(&draft.variables) != kind {
                    continue;
                }
                let mut body = source.body.clone();
                let value = [draft.name(&mut body, term.clone())];
                match values {
                    Some(flow) => self.fill_in_prelude(draft, flow, body, &value),
                    None => values = Some(self.add_prelude(draft, "values", body, &value)),
                }
            }
        }
        let columns = vec![Column { name: "value".into(), kind }, number_column()];
        Some(self.add_pass(values?, 0, Action::Number, columns))
    }
}

impl<'a> Source<'a> {
    /// The sort keys: the terms of the source's order, and the ties that can tell two rows of a group apart.
    fn keys(&self, group: &[VariableId]) -> Vec<(&'a Expr, bool)> {
        let mut keys = self.order.clone();
        for tie in self.ties.iter().filter(|tie| as_variable(tie).is_some_and(|it| !group.contains(&it))) {
            keys.extend(keys.iter().all(|(other, _)| *other != tie).then_some((tie, false)));
        }
        keys
    }
}

/// Whether an item of a stream may overflow, or an aggregate in its body may.
fn may_overflow(stream: &Aggregate) -> bool {
    stream.body.iter().any(|literal| matches!(literal, Literal::Aggregate(_)) || literal.may_overflow())
}

/// A term whose words are in the order of another's values. `numbers` are those of symbols and of records.
fn sortable(draft: &mut Draft, body: &mut Body, term: &Expr, descends: bool, numbers: [Option<FlowId>; 2]) -> Expr {
    let (mut term, mut kind) = (term.clone(), term.kind(&draft.variables));
    if let Some(flow) = numbers[usize::from(kind == Kind::Record)].filter(|_| kind.is_interned()) {
        let (mut value, number) = (draft.name(body, term.clone()), draft.fresh(Kind::Number));
        if body.conditions.iter().any(|condition| condition.generated().contains(&value)) {
            value = draft.fresh(kind);
            body.conditions.push(Condition::Compare(Comparison::Same, Expr::Variable(value), term));
        }
        body.atoms.push(Atom { inputs: vec![value], ..Atom::over(flow, [value, number]) });
        (term, kind) = (Expr::Variable(number), Kind::Number);
    }
    let turn = if kind == Kind::Float { Functor::Negate } else { Functor::BitNot };
    if descends { apply(turn, kind, vec![term], draft.span) } else { term }
}
