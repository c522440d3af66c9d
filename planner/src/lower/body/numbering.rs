//! `ord` and `autoinc`, whose values must not depend on the threads or the plan.
//!
//! Before a rule runs, what it will need numbered is gathered in a flow, and an ordered-group operator numbers that in
//! the order of the values. The rule then joins with the numbers. Each call is alone on the right of a `Same`, and its
//! argument is a variable.

use draupnir_ir::{Call, Constant, Expr, Functor, Kind, VariableId};

use crate::lower::task::{Body, TaskBuilder};
use crate::rules::{apply, column, integer};
use crate::sort::sort_by_key;
use crate::{Atom, Condition, Flow, FlowId, GroupAction};

pub(super) struct Numbering<'t, 'a> {
    pub task: &'t mut TaskBuilder<'a>,
    /// The body that the calls are in.
    pub body: &'t mut Body,
}

impl Numbering<'_, '_> {
    /// Adds to the body what binds `result` to the `ord` of a value, or to the value of an `ord`.
    pub fn ordinal(mut self, result: VariableId, call: &Call) {
        let given = self.task.name(self.body, call.arguments[0].clone());
        let table = self.table(if call.functor == Functor::FromOrd { call.result } else { call.operand });
        let Self { task, body } = self;
        if call.functor == Functor::FromOrd {
            return body.atoms.push(Atom::over(table, &[result, given]));
        }
        // Numbering all that one atom holds is done once, and spares the rule a second join.
        let holder = body.atoms.iter().find(|atom| task.builder.is_complete(atom) && atom.column_of(given).is_some());
        let mut values = holder.cloned().map_or_else(|| task.body_for_key(body, &[given]), Body::of);
        values.conditions.push(Condition::Member { atom: Atom::over(table, &[given]), negated: true });
        let add = if holder.is_some() { TaskBuilder::add_part } else { TaskBuilder::add_prelude };
        let new = add(task, "unnumbered", values, &[given]);
        task.builder.append_numbered(new.flow, 0, table);
        body.atoms.push(Atom { inputs: vec![given], ..Atom::over(table, &[given, result]) });
    }

    /// The table of the values of a kind that have an `ord`. The `ord` of `nil` is 0.
    fn table(&mut self, kind: Kind) -> FlowId {
        let builder = &mut *self.task.builder;
        if let Some(&table) = builder.graph.tables.iter().find(|&&table| builder.columns(table)[0].kind == kind) {
            return table;
        }
        let columns = vec![column("value", kind), column("number", Kind::Number)];
        let table = builder.add_flow(Flow::set(format!("ord:{kind}"), columns));
        builder.graph.tables.push(table);
        if kind == Kind::Record {
            let mut body = Body::default();
            let nil = self.task.name(&mut body, Expr::Constant(Constant::Nil));
            // The table is freed after its last reader, so it needs one here.
            body.conditions.push(Condition::Member { atom: Atom::over(table, &[nil]), negated: true });
            let first = self.task.add_part("unnumbered", body, &[nil]);
            self.task.builder.append_numbered(first.flow, 0, table);
        }
        table
    }

    /// Adds to the body what gives each of its bindings one value of the counter for each of `results`.
    pub fn count_bindings(self, results: &[VariableId]) {
        let Self { task, body } = self;
        body.atoms.iter_mut().for_each(|atom| task.name_wildcards(atom));
        let (bindings, mut row) = task.evaluable(body);
        // The order in which the body is written must not show, so the order is that of the names.
        sort_by_key(&mut row, |&at| (task.variables[at].name.starts_with('$'), &task.variables[at].name));
        let source = task.materialise("bindings", bindings, &row).flow;
        let columns = [task.builder.columns(source), &[column("number", Kind::Number)]].concat();
        let counted = task.builder.add_ordered(source, 0, GroupAction::Count(results.len() as u64), columns);
        let generated: Vec<VariableId> = body.conditions.iter().flat_map(Condition::generated).collect();
        for variable in row.iter_mut().filter(|variable| generated.contains(variable)) {
            *variable = task.copy(body, Expr::Variable(*variable));
        }
        row.push(results[0]);
        body.atoms.push(Atom::over(counted, &row));
        for (offset, &result) in results.iter().enumerate().skip(1) {
            let operands = vec![Expr::Variable(results[0]), integer(Kind::Number, offset)];
            body.equate(result, apply(Functor::Add, Kind::Number, operands, task.span));
        }
    }
}
