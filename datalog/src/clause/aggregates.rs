//! Lowers the aggregates of a body.
//!
//! Unless a body is one atom, Soufflé takes bindings that differ only under a `_` for one item. Some programs rely on that,
//! and others lose rows by it. So a checked program also counts the items both ways, and fails where the counts differ.
//! A `_` in a [filter](RuleBuilder::is_filter) plainly means "for some value", and is left alone.

use draupnir_ir::{Aggregate, Argument, Atom, Call, CallPart, Expr, Functor, Kind, Literal, Record, UserFold};

use super::lower::RuleBuilder;
use super::resolved::{self, LiteralId, NodeId, NodeKind};
use crate::ast::TermKind;
use crate::grounding::{ONE, Role, count, same};

impl RuleBuilder<'_, '_> {
    /// The value of an aggregate, and whether a `_` may merge its items.
    pub fn aggregate(&mut self, node: NodeId, aggregate: &resolved::Aggregate) -> (Expr, bool) {
        let result = self.fresh(node, Role::Generated);
        let span = self.clause.span(node);
        let user = aggregate.user.map(|(fold, initial)| {
            Box::new(UserFold { functor: fold.id, part: CallPart::Step, terms: vec![self.term(initial)], span })
        });
        let (body, target, has_open_items) = self.scope(aggregate, false);
        let function = aggregate.function;
        let may_merge = self.schema.refuses_merging && !self.is_recount && !function.is_extreme() && has_open_items;
        self.body.push(Literal::Aggregate(Aggregate { function, user, target, ..count(result, body) }));
        (Expr::Variable(result), may_merge)
    }

    /// One side of a comparison. A count that is compared with zero only says whether there is an item, which no
    /// merging changes.
    pub fn side(&mut self, own: NodeId, other: NodeId) -> Expr {
        match (self.clause.form(own), &self.clause.nodes[other].term.kind) {
            (NodeKind::Aggregate(count), TermKind::Integer(0)) if count.is_count() => self.aggregate(own, count).0,
            _ => self.term(own),
        }
    }

    /// A term that has the `value` of an aggregate, and fails if a `_` has merged any of its items.
    pub fn refuse_merging(&mut self, node: NodeId, aggregate: &resolved::Aggregate, value: Expr) -> Expr {
        let merged = if aggregate.is_count() { value.clone() } else { self.recount(node, aggregate, false) };
        let apart = self.recount(node, aggregate, true);
        let span = self.clause.span(node);
        let lost = Call::new(Functor::Subtract, [Kind::Number; 2], vec![apart, merged], span).into();
        let unmerged = |value, kind| Call::new(Functor::Unmerged, [kind; 2], vec![value, lost], span).checked(true);
        if !self.kinds[node].is_interned() {
            return unmerged(value, self.kinds[node]);
        }
        // Only a number can pass through the check, so beside a symbol or a record it is a literal of its own.
        self.body.push(same(unmerged(ONE, Kind::Number), ONE));
        value
    }

    /// The number of items of an aggregate, from a copy of its body that has locals of its own.
    fn recount(&mut self, node: NodeId, aggregate: &resolved::Aggregate, keeps_apart: bool) -> Expr {
        self.is_recount = true;
        let (mut body, ..) = self.scope(aggregate, keeps_apart);
        self.is_recount = false;
        self.variables.refresh(&mut [], &mut body, &|_, depth| (depth > self.depth).then_some(depth));
        let result = self.variables.fresh(self.clause.span(node), self.depth, Role::Generated, Kind::Number);
        self.body.push(Literal::Aggregate(count(result, body)));
        Expr::Variable(result)
    }

    /// The body and the operand of an aggregate, and whether a `_` outside its filters merges items. With `keeps_apart`, none does.
    fn scope(&mut self, aggregate: &resolved::Aggregate, keeps_apart: bool) -> (Vec<Literal>, Expr, bool) {
        let outer = std::mem::take(&mut self.body);
        let mut merges = false;
        self.depth += 1;
        for &literal in &aggregate.body {
            let first = self.body.len();
            let is_filter = self.is_filter(aggregate, literal);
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
        let clause = self.clause;
        let locals = |literal: LiteralId| {
            let arguments = clause.positive_atom(literal).into_iter().flat_map(|atom| &atom.arguments);
            arguments.filter_map(|&node| clause.variable(node)).filter(|&it| clause.variables[it].depth >= self.depth)
        };
        let operand = aggregate.target.map(|target| clause.nodes[target].term.variables()).unwrap_or_default();
        let is_given = |local| aggregate.body.iter().any(|&it| it != literal && locals(it).any(|other| other == local));
        let mut own = locals(literal).peekable();
        own.peek().is_some() && own.all(|local| is_given(local) && !operand.contains(&clause.variables[local].name))
    }
}

fn has_wildcard(literal: &Literal) -> bool {
    matches!(literal, Literal::Atom(Atom { arguments, .. }) | Literal::Record(Record { fields: arguments, .. })
        if arguments.contains(&Argument::Wildcard))
}
