//! `ord` and `autoinc`, whose values must not depend on the threads or the plan.
//!
//! Before a rule runs, what it will need numbered is gathered in a flow, and a pass numbers that in the order of the
//! values. The rule then joins with the numbers.

use draupnir_cursors::Merge;
use draupnir_ir::{Call, Column, Comparison, Constant, Expr, Functor, Kind, VariableId};

use super::Lowering;
use super::aggregate::demand_body;
use super::body::{Body, Draft, apply};
use crate::query::{Atom, Condition};
use crate::{Action, Flow, FlowId, OrderedGroups};

/// Whether a functor is lowered here. Each call is alone on the right of a `Same`, and its argument is a variable.
pub(super) fn is_numbering(functor: Functor) -> bool {
    matches!(functor, Functor::Ord | Functor::FromOrd | Functor::Counter)
}

pub(super) fn number_column() -> Column {
    Column { name: "number".into(), kind: Kind::Number }
}

impl Lowering<'_> {
    /// Has a pass read `source`, and gives the new flow that it fills.
    pub(super) fn add_pass(&mut self, source: FlowId, key_len: usize, action: Action, columns: Vec<Column>) -> FlowId {
        let target = self.add_flow(Flow::set(format!("{}:passed", self.graph.flows[source].name), columns));
        self.growing.extend([source, target]);
        self.graph.ordered_groups.insert(source, OrderedGroups { key_len, action, target });
        target
    }

    /// Adds to `body` what binds `result` to the `ord` of a value, or to the value of an `ord`.
    pub(super) fn ordinal(&mut self, draft: &mut Draft, body: &mut Body, result: VariableId, call: &Call) {
        let given = draft.name(body, call.arguments[0].clone());
        if call.functor == Functor::FromOrd {
            return body.atoms.push(Atom::over(self.ordinals(draft, call.result), [result, given]));
        }
        let table = self.ordinals(draft, call.operand);
        let is_new = Condition::Member { atom: Atom::over(table, [given]), negated: true };
        // Numbering all that one atom holds is done once, and spares the rule a second join.
        let holder = body.atoms.iter().find(|atom| self.is_complete(atom) && atom.column_of(given).is_some());
        let new = if let Some(holder) = holder {
            let values = Body { atoms: vec![holder.clone()], conditions: vec![is_new] };
            self.add_part(draft, "unnumbered", values, &[given], Merge::Distinct).flow
        } else {
            let mut values = demand_body(body, &[given], draft.variables.len());
            values.conditions.push(is_new);
            self.add_prelude(draft, "unnumbered", values, &[given])
        };
        self.graph.ordered_groups.insert(new, OrderedGroups { key_len: 0, action: Action::Append, target: table });
        body.atoms.push(Atom { inputs: vec![given], ..Atom::over(table, [given, result]) });
    }

    /// The table of the values of a kind that have an `ord`. That of `nil` is 0.
    fn ordinals(&mut self, draft: &mut Draft, kind: Kind) -> FlowId {
        if let Some(&table) = self.graph.tables.iter().find(|&&table| self.graph.flows[table].columns[0].kind == kind) {
            return table;
        }
        let table = self
            .add_flow(Flow::set(format!("ord:{kind}"), vec![Column { name: "value".into(), kind }, number_column()]));
        self.graph.tables.push(table);
        if kind == Kind::Record {
            let mut body = Body::default();
            let nil = draft.name(&mut body, Expr::Constant(Constant::Nil));
            // The table is freed after its last reader, so it needs one here.
            body.conditions.push(Condition::Member { atom: Atom::over(table, [nil]), negated: true });
            let first = self.add_part(draft, "unnumbered", body, &[nil], Merge::Distinct).flow;
            self.graph
                .ordered_groups
                .insert(first, OrderedGroups { key_len: 0, action: Action::Append, target: table });
        }
        table
    }

    /// Adds to `body` what gives each of its bindings one value of the counter for each of `results`.
    pub(super) fn count_bindings(&mut self, draft: &mut Draft, body: &mut Body, results: &[VariableId]) {
        for atom in &mut body.atoms {
            let columns = &self.graph.flows[atom.flow].columns;
            let unnamed: Vec<usize> = (0..columns.len()).filter(|column| !atom.columns().contains(column)).collect();
            atom.terms.extend(unnamed.into_iter().map(|at| (at, Expr::Variable(draft.fresh(columns[at].kind)))));
            atom.terms.sort_by_key(|&(column, _)| column);
        }
        let (bindings, bound) = body.clone().evaluable(draft.variables.len());
        let mut variables: Vec<VariableId> = (0..bound.len()).filter(|&variable| bound[variable]).collect();
        // The order in which the body is written must not show, so the order is that of the names.
        variables.sort_by_key(|&at| (draft.variables[at].name.starts_with('$'), draft.variables[at].name.clone()));
        let source = self.add_prelude(draft, "bindings", bindings, &variables);
        draft.report_last_failures();
        let columns = [&self.graph.flows[source].columns[..], &[number_column()]].concat();
        let counted = self.add_pass(source, 0, Action::Count(results.len() as u64), columns);
        let generated: Vec<VariableId> = body.conditions.iter().flat_map(Condition::generated).collect();
        for variable in variables.iter_mut().filter(|variable| generated.contains(variable)) {
            let original = std::mem::replace(variable, draft.fresh(draft.variables[*variable].kind));
            body.conditions.push(Condition::Compare(
                Comparison::Same,
                Expr::Variable(*variable),
                Expr::Variable(original),
            ));
        }
        body.atoms.push(Atom::over(counted, variables.into_iter().chain([results[0]])));
        for (offset, &result) in (1..).zip(&results[1..]) {
            let operands = vec![Expr::Variable(results[0]), Expr::Constant(Constant::Number(offset))];
            let value = apply(Functor::Add, Kind::Number, operands, draft.span);
            body.conditions.push(Condition::Compare(Comparison::Same, Expr::Variable(result), value));
        }
    }
}
