//! Turns an aggregate in a body into a `Coalesced` flow of its groups, which the body then reads.
//!
//! Where the aggregate's own body binds its key cheaply, all groups are computed once, in a stratum of their own, and
//! equal aggregates share them. Otherwise only the groups that the rule asks for are computed, each time it runs.

use draupnir_cursors::{Merge, word};
use draupnir_datalog::program::{Aggregate, Argument, Column, Expr, Fold, Kind, Literal, VariableId};

use super::Lowering;
use super::body::{Body, Draft};
use crate::query::{Atom, Condition, Finish, Query, Split, can_fail, ground};
use crate::{Flow, FlowId};

/// An aggregate as text, with its variables numbered in the order in which they appear.
#[derive(PartialEq, Eq, Hash)]
pub(super) struct SharedFold(String);

/// How rows fold. Floats are summed as integers, in buckets.
pub(super) fn merge_of(function: Fold, kind: Kind) -> Merge {
    match function {
        Fold::Min => Merge::Min,
        Fold::Max => Merge::Max,
        _ => Merge::Sum { zero: if kind == Kind::Unsigned { 0 } else { word::from_number(0) } },
    }
}

fn needs_buckets(function: Fold, kind: Kind) -> bool {
    kind == Kind::Float && !function.is_extreme()
}

impl Lowering<'_> {
    /// Adds to `body` what binds the result of an aggregate.
    pub(super) fn aggregate(&mut self, draft: &mut Draft, body: &mut Body, aggregate: &Aggregate) {
        let flow = if stands_alone(aggregate) {
            self.all_groups(draft, aggregate)
        } else {
            self.demanded_groups(draft, body, aggregate)
        };
        let (key, result) = (aggregate.injected.iter().copied(), aggregate.result);
        let finish = match (aggregate.function, draft.variables[result].kind) {
            (Fold::Min | Fold::Max, _) => return body.atoms.push(Atom::over(flow, key.chain([result]))),
            (Fold::Mean, _) => Finish::Mean,
            (_, Kind::Float) => Finish::FloatSum,
            (_, kind) => Finish::OrZero(kind),
        };
        body.conditions.push(Condition::Lookup { atom: Atom::over(flow, key), result, finish });
    }

    fn all_groups(&mut self, outer: &Draft, aggregate: &Aggregate) -> FlowId {
        let text = canonical(aggregate);
        if let Some(&flow) = text.as_ref().and_then(|text| self.shared_folds.get(text)) {
            return flow;
        }
        let mut draft = Draft::new(outer.variables.clone(), outer.span);
        let query = self.groups(&mut draft, aggregate, Vec::new());
        let flow = query.target;
        self.add_stratum(flow, vec![draft.task(query)]);
        self.shared_folds.extend(text.map(|text| (text, flow)));
        flow
    }

    fn demanded_groups(&mut self, draft: &mut Draft, outer: &Body, aggregate: &Aggregate) -> FlowId {
        let (name, columns) = (format!("demand:{}", self.graph.flows.len()), key_columns(draft, &aggregate.injected));
        let flow = Flow { name, order: (0..columns.len()).collect(), columns, merge: Some(Merge::Distinct) };
        let demand = self.add_flow(flow);
        self.growing.insert(demand);
        let key = aggregate.injected.iter().copied();
        let body = demand_body(outer, &aggregate.injected, draft.variables.len());
        let keys = draft.query(body, demand, &self.graph.flows[demand], key.clone().map(Expr::Variable).collect());
        draft.prelude.push(Query { reports_failures: false, ..keys });
        let groups = self.groups(draft, aggregate, vec![Atom::over(demand, key)]);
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
        let body = self.body(draft, &aggregate.body, &[], given);
        let key = aggregate.injected.iter().copied().map(Expr::Variable).collect();
        let query = self.fold_query(draft, body, flow, key, aggregate.function, aggregate.target.clone());
        self.hoist(draft, query)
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

fn key_columns(draft: &Draft, key: &[VariableId]) -> Vec<Column> {
    key.iter().map(|&at| Column { name: draft.variables[at].name.clone(), kind: draft.variables[at].kind }).collect()
}

/// Whether to compute all groups: if there is one, or one atom holds every key, and nothing can fail for a group that
/// the rule would not have asked for.
fn stands_alone(aggregate: &Aggregate) -> bool {
    let atoms =
        aggregate.body.iter().filter_map(|literal| if let Literal::Atom(atom) = literal { Some(atom) } else { None });
    let keyed = match atoms.collect::<Vec<_>>()[..] {
        _ if aggregate.injected.is_empty() => true,
        [atom] => aggregate.injected.iter().all(|&outer| atom.arguments.contains(&Argument::Variable(outer))),
        _ => false,
    };
    keyed && !fold_can_fail(aggregate)
}

fn fold_can_fail(aggregate: &Aggregate) -> bool {
    let fails = |literal: &Literal| match literal {
        Literal::Atom(_) | Literal::Negated(_) => false,
        Literal::Compare(_, left, right) => can_fail(left) || can_fail(right),
        Literal::Range(range) => [&range.from, &range.to].into_iter().chain(&range.step).any(can_fail),
        Literal::Aggregate(inner) => fold_can_fail(inner),
    };
    can_fail(&aggregate.target) || aggregate.body.iter().any(fails)
}

/// The part of a body that can be evaluated so far, without what can fail if the key is bound without it.
fn demand_body(outer: &Body, key: &[VariableId], variables: usize) -> Body {
    let evaluable = |mut conditions: Vec<Condition>| {
        let (bound, ready) = ground(&outer.atoms, &conditions, variables);
        let mut ready = ready.into_iter();
        conditions.retain(|_| ready.next() == Some(true));
        (conditions, key.iter().all(|&variable| bound[variable]))
    };
    let safe = outer.conditions.iter().filter(|condition| condition.fallible().is_none()).cloned().collect();
    let conditions = match evaluable(safe) {
        (conditions, true) => conditions,
        _ => evaluable(outer.conditions.clone()).0,
    };
    Body { atoms: outer.atoms.clone(), conditions }
}

/// The text by which equal aggregates are found. One with a generator inside has none.
fn canonical(aggregate: &Aggregate) -> Option<SharedFold> {
    let mut order = aggregate.injected.clone();
    aggregate.body.iter().for_each(|literal| literal.for_each_variable(&mut |variable| order.push(variable)));
    let name = |variable: VariableId| format!("v{:?}", order.iter().position(|&other| other == variable));
    let mut text =
        format!("{:?} {} {}", aggregate.function, aggregate.injected.len(), term_text(&aggregate.target, &name));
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
            Literal::Range(_) | Literal::Aggregate(_) => return None,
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
