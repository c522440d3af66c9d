//! Lowers the aggregates of a body.
//!
//! Unless a body is one atom, Soufflé takes bindings that differ only under a `_` for one item. Some programs rely on that,
//! and others lose rows by it. So a checked program also counts the items both ways, and fails where the counts differ.

use std::collections::HashMap;

use super::lower::{Lowering, ONE};
use super::resolved::{self, Form, NodeId};
use crate::ast::TermKind;
use crate::grounding::{Role, rename};
use crate::program::{
    Aggregate, Argument, Atom, Call, Comparison, Expr, Fold, Functor, Kind, Literal, Part, Record, UserFold,
};

impl Lowering<'_, '_> {
    /// The value of an aggregate, and whether a `_` may merge its items.
    pub fn aggregate(&mut self, node: NodeId, aggregate: &resolved::Aggregate) -> (Expr, bool) {
        let result = self.fresh(node, Role::Generated);
        let span = self.clause.nodes[node].term.span;
        let user = aggregate.user.map(|(fold, initial)| {
            Box::new(UserFold { functor: fold.id, part: Part::Step, terms: vec![self.term(initial)], span })
        });
        let (body, target) = self.scope(aggregate, aggregate.folds_tuples);
        let function = aggregate.function;
        let is_checked = self.schema.refuses_merging && !self.is_recount;
        let may_merge =
            is_checked && !function.is_extreme() && !aggregate.folds_tuples && body.iter().any(has_wildcard);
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
    fn recount(&mut self, node: NodeId, aggregate: &resolved::Aggregate, folds_tuples: bool) -> Expr {
        self.is_recount = true;
        let (mut body, _) = self.scope(aggregate, folds_tuples);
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

    /// The body and the operand of an aggregate.
    fn scope(&mut self, aggregate: &resolved::Aggregate, folds_tuples: bool) -> (Vec<Literal>, Expr) {
        let outer = std::mem::take(&mut self.body);
        self.depth += 1;
        self.literals(&aggregate.body, folds_tuples);
        let target = aggregate.target.map_or(ONE, |target| self.term(target));
        self.depth -= 1;
        (std::mem::replace(&mut self.body, outer), target)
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
