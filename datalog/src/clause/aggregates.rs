//! Lowers the aggregates of a body.
//!
//! Unless a body is one atom, Soufflé takes bindings that differ only under a `_` for one item. Some programs rely on that,
//! and others lose rows by it. So a checked program also counts the items both ways, and fails where the counts differ.
//! A `_` in a [filter](Lowering::is_filter) plainly means "for some value", and is left alone.

use std::collections::HashMap;

use draupnir_ir::{
    Aggregate, Argument, Atom, Call, Comparison, Expr, Fold, Functor, Kind, Literal, Part, Record, UserFold, VariableId,
};

use super::lower::{Lowering, ONE};
use super::resolved::{self, Form, LiteralId, NodeId};
use crate::ast::TermKind;
use crate::grounding::{Role, rename};

impl Lowering<'_, '_> {
    /// The value of an aggregate, and whether a `_` may merge its items.
    pub fn aggregate(&mut self, node: NodeId, aggregate: &resolved::Aggregate) -> (Expr, bool) {
        let result = self.fresh(node, Role::Generated);
        let span = self.clause.nodes[node].term.span;
        let user = aggregate.user.map(|(fold, initial)| {
            Box::new(UserFold { functor: fold.id, part: Part::Step, terms: vec![self.term(initial)], span })
        });
        let (body, target, has_open_items) = self.scope(aggregate, false);
        let function = aggregate.function;
        let is_checked = self.schema.refuses_merging && !self.is_recount;
        let may_merge = is_checked && !function.is_extreme() && has_open_items;
        self.body.push(Literal::Aggregate(Aggregate { result, function, user, target, injected: Vec::new(), body }));
        (Expr::Variable(result), may_merge)
    }

    /// One side of a comparison. A count that is compared with zero only says whether there is an item, which no
    /// merging changes.
    pub fn side(&mut self, own: NodeId, other: NodeId) -> Expr {
        let nodes = &self.clause.nodes;
        match (&nodes[own].form, &nodes[other].term.kind) {
            (Form::Aggregate(count), TermKind::Integer(0)) if count.function == Fold::Count && count.user.is_none() => {
                self.aggregate(own, count).0
            }
            _ => self.term(own),
        }
    }

    /// A term that has the `value` of an aggregate, and fails if a `_` has merged any of its items.
    pub fn refuse_merging(&mut self, node: NodeId, aggregate: &resolved::Aggregate, value: Expr) -> Expr {
        let is_count = aggregate.function == Fold::Count && aggregate.user.is_none();
        let merged = if is_count { value.clone() } else { self.recount(node, aggregate, false) };
        let apart = self.recount(node, aggregate, true);
        let span = self.clause.nodes[node].term.span;
        let lost = Call::new(Functor::Subtract, [Kind::Number; 2], vec![apart, merged], span);
        let unmerged = |value, kind| {
            let call = Call::new(Functor::Unmerged, [kind; 2], vec![value, Expr::Call(Box::new(lost))], span);
            Expr::Call(Box::new(Call { is_checked: true, ..call }))
        };
        if !self.kinds[node].is_interned() {
            return unmerged(value, self.kinds[node]);
        }
        // Only a number can pass through the check, so beside a symbol or a record it is a literal of its own.
        self.body.push(Literal::Compare(Comparison::Same, unmerged(ONE, Kind::Number), ONE));
        value
    }

    /// The number of items of an aggregate, from a copy of its body that has locals of its own.
    fn recount(&mut self, node: NodeId, aggregate: &resolved::Aggregate, keeps_apart: bool) -> Expr {
        self.is_recount = true;
        let (mut body, ..) = self.scope(aggregate, keeps_apart);
        self.is_recount = false;
        let mut copies = HashMap::new();
        rename(&mut [], &mut body, &mut |variable| {
            let origin = self.variables.origins[variable];
            let kind = self.variables.kinds[variable];
            if origin.depth <= self.depth {
                return variable;
            }
            *copies.entry(variable).or_insert_with(|| self.variables.add(origin, kind))
        });
        let result = self.variables.fresh(self.clause.nodes[node].term.span, self.depth, Role::Generated, Kind::Number);
        let count = Aggregate { result, function: Fold::Count, user: None, target: ONE, injected: Vec::new(), body };
        self.body.push(Literal::Aggregate(count));
        Expr::Variable(result)
    }

    /// The body and the operand of an aggregate, and whether a `_` outside its filters merges items. With `keeps_apart`, none does.
    fn scope(&mut self, aggregate: &resolved::Aggregate, keeps_apart: bool) -> (Vec<Literal>, Expr, bool) {
        let outer = std::mem::take(&mut self.body);
        let mut merges = false;
        self.depth += 1;
        for &literal in &aggregate.body {
            let (first, is_filter) = (self.body.len(), self.is_filter(aggregate, literal));
            self.literals(&[literal], aggregate.folds_tuples || keeps_apart && !is_filter);
            merges |= !aggregate.folds_tuples && !is_filter && self.body[first..].iter().any(has_wildcard);
        }
        let target = aggregate.target.map_or(ONE, |target| self.term(target));
        self.depth -= 1;
        (std::mem::replace(&mut self.body, outer), target, merges)
    }

    /// Whether an atom only tests local variables that other atoms give, as `friend(p, _)` does in
    /// `count : { person(p), friend(p, _) }`. An atom that has a variable of the operand does more.
    fn is_filter(&self, aggregate: &resolved::Aggregate, literal: LiteralId) -> bool {
        let nodes = &self.clause.nodes;
        let locals = |literal: LiteralId| -> Vec<(VariableId, NodeId)> {
            let resolved::Literal::Atom { atom, negated: false, .. } = &self.clause.literals[literal] else {
                return Vec::new();
            };
            let local = |&node: &NodeId| match nodes[node].form {
                Form::Variable(variable) if self.variables.origins[variable].depth >= self.depth => {
                    Some((variable, node))
                }
                _ => None,
            };
            atom.arguments.iter().filter_map(local).collect()
        };
        let is_in_operand = |node: NodeId| {
            aggregate
                .target
                .is_some_and(|target| nodes[target].term.variables().contains(&nodes[node].term.variables()[0]))
        };
        let is_given = |variable: VariableId| {
            aggregate.body.iter().any(|&other| other != literal && locals(other).iter().any(|it| it.0 == variable))
        };
        let own = locals(literal);
        !own.is_empty() && own.into_iter().all(|(variable, node)| is_given(variable) && !is_in_operand(node))
    }
}

fn has_wildcard(literal: &Literal) -> bool {
    match literal {
        Literal::Atom(Atom { arguments, .. }) | Literal::Record(Record { fields: arguments, .. }) => {
            arguments.contains(&Argument::Wildcard)
        }
        _ => false,
    }
}
