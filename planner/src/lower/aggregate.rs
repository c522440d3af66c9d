//! Turns an aggregate in a body into a `Coalesced` flow of its groups, which the body then reads.
//!
//! Where the aggregate's own body binds its key cheaply, all groups are computed once, in a stratum of their own, and
//! equal aggregates share them. Otherwise only the groups that the rule asks for are computed, each time it runs.

use draupnir_cursors::{Merge, Operation, word};
use draupnir_ir::{
    Aggregate, Argument, Column, Comparison, Constant, Expr, Fold, Functor, Kind, Literal, Part, UserFold, VariableId,
    WordSize,
};

use super::body::{Body, Draft, apply};
use super::{Groups, Lowering};
use crate::query::{Atom, Condition, Finish, Query, Split};
use crate::stage::temporary;
use crate::{Action, Flow, FlowId};

/// An aggregate as text, with its variables numbered in the order in which they appear.
#[derive(PartialEq, Eq, Hash)]
pub(super) struct SharedFold(String);

/// How rows fold. Floats are summed as integers, in buckets.
pub(super) fn merge_of(function: Fold, kind: Kind) -> Merge {
    let zero = if kind == Kind::Unsigned { 0 } else { word::from_number(0) };
    let operation = match function {
        Fold::Min => return Merge::Min,
        Fold::Max => return Merge::Max,
        Fold::Count | Fold::Sum | Fold::Mean => return Merge::Sum { zero },
        Fold::By(Functor::Multiply) => Operation::Product,
        Fold::By(Functor::BitAnd) => Operation::And,
        Fold::By(Functor::BitOr) => Operation::Or,
        Fold::By(_) => Operation::Xor,
    };
    Merge::By { operation, zero }
}

fn needs_buckets(function: Fold, kind: Kind) -> bool {
    kind == Kind::Float && !function.is_extreme()
}

impl Lowering<'_> {
    /// Adds to `body` what binds the result of an aggregate.
    pub(super) fn aggregate(&mut self, draft: &mut Draft, body: &mut Body, aggregate: &Aggregate) {
        match aggregate.user.as_deref() {
            Some(user @ UserFold { part: Part::Step, .. }) => return self.user_aggregate(draft, body, aggregate, user),
            Some(user @ UserFold { part: Part::Call { .. }, .. }) => return self.call(draft, body, aggregate, user),
            _ => {}
        }
        // An extreme is joined, and so could give its key values without the operation that should.
        let may_lack_key =
            aggregate.function.is_extreme() && demand_body(body, &aggregate.injected, draft.variables.len()).can_fail();
        let may_do_all =
            self.groups == Groups::Cheapest || self.groups == Groups::Demanded && aggregate.injected.is_empty();
        let (flow, inputs) = if may_do_all && stands_alone(aggregate) && !may_lack_key {
            (self.all_groups(draft, aggregate), Vec::new())
        } else {
            (self.demanded_groups(draft, body, aggregate), aggregate.injected.clone())
        };
        let (key, result) = (aggregate.injected.iter().copied(), aggregate.result);
        let start = aggregate.user.as_ref().filter(|user| user.part == Part::Variable).map(|user| &user.terms[0]);
        let finish = match (aggregate.function, draft.variables[result].kind) {
            _ if let Some(Expr::Constant(Constant::Number(start))) = start => Finish::Or(word::from_number(*start)),
            _ if let Some(Expr::Constant(Constant::Unsigned(start))) = start => Finish::Or(*start),
            (Fold::Min | Fold::Max, _) => {
                return body.atoms.push(Atom { inputs, ..Atom::over(flow, key.chain([result])) });
            }
            (Fold::Mean, _) => Finish::Mean,
            (_, Kind::Float) => Finish::FloatSum,
            (_, kind) => Finish::or_zero(kind),
        };
        let result = self.before_narrowing(draft, body, result);
        body.conditions.push(Condition::Lookup { atom: Atom::over(flow, key), result, finish });
    }

    /// The variable for a sum at 64 bits, from which `result` follows at the program's word size.
    pub(super) fn before_narrowing(&self, draft: &mut Draft, body: &mut Body, result: VariableId) -> VariableId {
        if self.program.word_size == WordSize::Bits64 {
            return result;
        }
        let kind = draft.variables[result].kind;
        let wide = draft.fresh(kind);
        let narrow = apply(Functor::Narrow, kind, vec![Expr::Variable(wide)], draft.span);
        body.conditions.push(Condition::Compare(Comparison::Same, Expr::Variable(result), narrow));
        wide
    }

    /// Counts how often each item occurs in each group that the rule asks for, and has a pass fold them.
    fn user_aggregate(&mut self, draft: &mut Draft, outer: &mut Body, aggregate: &Aggregate, user: &UserFold) {
        let demand = self.demand(draft, outer, aggregate);
        let (kind, item_kind) = (draft.variables[aggregate.result].kind, aggregate.target.kind(&draft.variables));
        let (key, column) =
            (key_columns(draft, &aggregate.injected), |name: &str, kind| Column { name: name.into(), kind });
        let columns = [&key[..], &[column("initial", kind), column("item", item_kind)]].concat();
        let items = self.add_fold(format!("items:{}", self.graph.flows.len()), columns, Fold::Count, Kind::Number);
        let given = Body { atoms: vec![demand.clone()], conditions: Vec::new() };
        let body = self.items(draft, &aggregate.body, vec![demand]);
        // An item that occurs no times gives an empty group a row.
        for (body, item, count) in
            [(given, Expr::Constant(any_value(item_kind)), 0), (body, aggregate.target.clone(), 1)]
        {
            let rest = [user.terms[0].clone(), item, Expr::Constant(Constant::Number(count))];
            let terms = aggregate.injected.iter().copied().map(Expr::Variable).chain(rest).collect();
            let query = draft.query(body, items, &self.graph.flows[items], terms);
            draft.prelude.push(query);
        }
        let step = apply(Functor::User(user.functor), kind, [0, 1].map(Expr::Variable).into(), user.span);
        let columns = [&key[..], &[column("fold", kind)]].concat();
        let folds = self.add_pass(items, key.len() + 1, Action::Fold(step), columns);
        let atom = Atom::over(folds, aggregate.injected.iter().copied().chain([aggregate.result]));
        outer.atoms.push(Atom { inputs: aggregate.injected.clone(), ..atom });
    }

    /// Adds to the prelude a flow of the keys that a body asks an aggregate for, and gives the atom that reads it.
    pub(super) fn demand(&mut self, draft: &mut Draft, outer: &Body, aggregate: &Aggregate) -> Atom {
        let (key, variables) = (&aggregate.injected[..], draft.variables.len());
        // A surplus key could be an error.
        let body = if self.needs_guards(aggregate) {
            outer.clone().evaluable(variables).0
        } else {
            demand_body(outer, key, variables)
        };
        Atom::over(self.add_prelude(draft, "demand", body, key), key.iter().copied())
    }

    /// Adds to the prelude a flow of some variables of a body that the task evaluates again.
    pub(super) fn add_prelude(
        &mut self,
        draft: &mut Draft,
        name: &str,
        body: Body,
        variables: &[VariableId],
    ) -> FlowId {
        let flow = self.add_flow(temporary(&draft.variables, variables, format!("{name}:{}", self.graph.flows.len())));
        self.growing.insert(flow);
        self.fill_in_prelude(draft, flow, body, variables);
        flow
    }

    /// Whether a fold can fail or overflow, so that it must be asked only for keys that pass the rest of its rule.
    pub(super) fn needs_guards(&self, aggregate: &Aggregate) -> bool {
        let sums =
            |it: &Aggregate| it.function == Fold::Sum || it.body.iter().any(|it| matches!(it, Literal::Aggregate(_)));
        let may_overflow = || aggregate.target.may_overflow() || aggregate.body.iter().any(Literal::may_overflow);
        fold_can_fail(aggregate) || self.program.is_checked && (sums(aggregate) || may_overflow())
    }

    pub(super) fn fill_in_prelude(&self, draft: &mut Draft, flow: FlowId, body: Body, variables: &[VariableId]) {
        let terms = variables.iter().copied().map(Expr::Variable).collect();
        let query = draft.query(body, flow, &self.graph.flows[flow], terms);
        draft.prelude.push(Query { reports_failures: false, ..query });
    }

    fn all_groups(&mut self, outer: &Draft, aggregate: &Aggregate) -> FlowId {
        let text = canonical(aggregate);
        if let Some(&flow) = text.as_ref().and_then(|text| self.shared_folds.get(text)) {
            return flow;
        }
        let mut draft = Draft::new(outer.variables.clone(), outer.span);
        let query = self.groups(&mut draft, aggregate, Vec::new());
        let flow = query.target;
        self.add_stratum_ahead(draft.task(query));
        self.shared_folds.extend(text.map(|text| (text, flow)));
        flow
    }

    fn demanded_groups(&mut self, draft: &mut Draft, outer: &Body, aggregate: &Aggregate) -> FlowId {
        let demand = self.demand(draft, outer, aggregate);
        let groups = self.groups(draft, aggregate, vec![demand]);
        let flow = groups.target;
        self.growing.insert(flow);
        draft.prelude.push(groups);
        flow
    }

    /// The query that fills a new flow with the groups of an aggregate.
    fn groups(&mut self, draft: &mut Draft, aggregate: &Aggregate, given: Vec<Atom>) -> Query {
        let name = format!("{}:{}", aggregate.function, self.graph.flows.len());
        let kind = draft.variables[aggregate.result].kind;
        let flow = self.add_fold(name, key_columns(draft, &aggregate.injected), aggregate.function, kind);
        let body = self.items(draft, &aggregate.body, given);
        let key = aggregate.injected.iter().copied().map(Expr::Variable);
        let key = key
            .chain(aggregate.user.iter().filter(|it| it.part == Part::Buckets).map(|it| it.terms[0].clone()))
            .collect();
        let query = self.fold_query(draft, body, flow, key, aggregate.function, aggregate.target.clone());
        self.hoist(draft, query)
    }

    /// Lowers a body whose bindings are the items of a fold. A record that has a `_` does not keep them apart,
    /// and a value that a function emits twice is one.
    pub(super) fn items(&mut self, draft: &mut Draft, literals: &[Literal], given: Vec<Atom>) -> Body {
        let (body, mut ignored) = (self.body(draft, literals, &[], given), Vec::new());
        // An inner record comes before the one that holds it.
        for literal in literals {
            let is_open = |field: &Argument| {
                *field == Argument::Wildcard || field.variable().is_some_and(|it| ignored.contains(&it))
            };
            if let Literal::Record(record) = literal
                && draft.variables[record.variable].name.starts_with('$')
                && record.fields.iter().any(is_open)
            {
                ignored.push(record.variable);
            }
        }
        if ignored.is_empty() && !literals.iter().any(|it| matches!(it, Literal::Range(it) if it.call().is_some())) {
            return body;
        }
        let (_, bound) = body.clone().evaluable(draft.variables.len());
        let kept: Vec<VariableId> =
            (0..bound.len()).filter(|variable| bound[*variable] && !ignored.contains(variable)).collect();
        let flow = self.add_prelude(draft, "items", body, &kept);
        draft.report_last_failures();
        Body { atoms: vec![Atom::over(flow, kept)], conditions: Vec::new() }
    }

    /// Adds a flow that folds values of one kind for each key.
    pub(super) fn add_fold(&mut self, name: String, mut columns: Vec<Column>, function: Fold, kind: Kind) -> FlowId {
        let column = |name: &str, kind| Column { name: name.into(), kind };
        if needs_buckets(function, kind) {
            columns.extend([column("bucket", Kind::Unsigned), column("total", Kind::Number)]);
        } else {
            columns.push(column(&function.to_string(), kind));
        }
        let merge = Some(merge_of(function, kind));
        self.add_flow(Flow { name, order: (0..columns.len()).collect(), columns, merge })
    }

    /// The query that adds `value` to the group `key` of such a flow.
    pub(super) fn fold_query(
        &self,
        draft: &mut Draft,
        mut body: Body,
        flow: FlowId,
        mut key: Vec<Expr>,
        function: Fold,
        value: Expr,
    ) -> Query {
        if needs_buckets(function, value.kind(&draft.variables)) {
            let value = draft.name(&mut body, value);
            let (bucket, addend) = (draft.fresh(Kind::Unsigned), draft.fresh(Kind::Number));
            body.conditions.push(Condition::Split(Split { value, bucket, addend, counted: function == Fold::Mean }));
            key.extend([bucket, addend].map(Expr::Variable));
        } else {
            key.push(value);
        }
        draft.query(body, flow, &self.graph.flows[flow], key)
    }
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

fn key_columns(draft: &Draft, key: &[VariableId]) -> Vec<Column> {
    temporary(&draft.variables, key, String::new()).columns
}

/// Whether to compute all groups: if there is one, or one atom holds every key, and nothing can fail for a group that
/// the rule would not have asked for.
pub(super) fn stands_alone(aggregate: &Aggregate) -> bool {
    let atoms =
        aggregate.body.iter().filter_map(|literal| if let Literal::Atom(atom) = literal { Some(atom) } else { None });
    let keyed = match atoms.collect::<Vec<_>>()[..] {
        _ if aggregate.injected.is_empty() => true,
        [atom] => aggregate.injected.iter().all(|&outer| atom.arguments.contains(&Argument::Variable(outer))),
        _ => false,
    };
    keyed && !fold_can_fail(aggregate)
}

pub(super) fn fold_can_fail(aggregate: &Aggregate) -> bool {
    let calls = aggregate.part() == Some(&Part::Call { can_fail: true });
    calls || aggregate.target.can_fail() || aggregate.body.iter().any(Literal::can_fail)
}

/// The part of a body that can be evaluated so far, without each operation that can fail unless the key needs it.
pub(super) fn demand_body(outer: &Body, key: &[VariableId], variables: usize) -> Body {
    let mut body = outer.clone();
    for index in (0..body.conditions.len()).rev().filter(|&at| outer.conditions[at].fallible().is_some()) {
        let condition = body.conditions.remove(index);
        if !body.binds(key, variables) {
            body.conditions.insert(index, condition);
        }
    }
    body.evaluable(variables).0
}

/// The text by which equal aggregates are found. One with a generator inside has none.
fn canonical(aggregate: &Aggregate) -> Option<SharedFold> {
    let mut order = aggregate.injected.clone();
    aggregate.body.iter().for_each(|literal| literal.for_each_variable(&mut |variable| order.push(variable)));
    let name = |variable: VariableId| format!("v{:?}", order.iter().position(|&other| other == variable));
    let terms: Vec<String> = aggregate.terms().map(|term| term_text(term, &name)).collect();
    let mut text = format!("{:?} {} {terms:?}", aggregate.function, aggregate.injected.len());
    for literal in &aggregate.body {
        text += &match literal {
            Literal::Atom(atom) | Literal::Negated(atom) => {
                let argument = |argument: &Argument| match argument {
                    Argument::Variable(variable) => name(*variable),
                    other => format!("{other:?}"),
                };
                let arguments: Vec<String> = atom.arguments.iter().map(argument).collect();
                format!("; {} {} {arguments:?}", matches!(literal, Literal::Atom(_)), atom.relation)
            }
            Literal::Compare(test, left, right) => {
                format!("; {test:?} {} {}", term_text(left, &name), term_text(right, &name))
            }
            Literal::Range(_) | Literal::Aggregate(_) | Literal::Record(_) => return None,
        };
    }
    Some(SharedFold(text))
}

fn term_text(term: &Expr, name: &impl Fn(VariableId) -> String) -> String {
    match term {
        Expr::Variable(variable) => name(*variable),
        Expr::Constant(constant) => format!("{constant:?}"),
        Expr::Call(call) => {
            let arguments: Vec<String> = call.arguments.iter().map(|argument| term_text(argument, name)).collect();
            format!("{:?}{:?}({})", call.functor, call.result, arguments.join(","))
        }
    }
}
