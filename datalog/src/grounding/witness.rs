//! Removes witnesses: variables that the body of a `min` or `max` grounds for a scope outside it.
//!
//! The aggregate gets locals in their place, and a copy of its body is put beside it with the target equated to the
//! result. Inner aggregates go first, so a witness can pass through several. It cannot pass through a `count`, `sum`
//! or `mean` in that way, so a `min` or `max` that uses none of their locals is moved out of them beforehand.
//!
//! In Soufflé the copy keeps the names of the aggregate's other variables, and so injects them. A program that computes as
//! Soufflé does gets the same groups.

use std::slice::from_mut;

use draupnir_ir::{Aggregate, Comparison, Expr, Kind, Literal, Span, VariableId};
use foldhash::HashSet;

use super::closure::Groundness;
use super::size::BodySize;
use super::variables::{Origin, Role, Variables, variables_in};
use super::{aggregates, aggregates_mut, too_many_literals};
use crate::growth::Growth;
use crate::limits;
use crate::report::Fallible;

pub(super) struct Witnesses<'a, 'w> {
    pub variables: &'w mut Variables<'a>,
    pub growth: &'w Growth<'w>,
    /// The literals of the whole rule so far.
    pub literals: usize,
    pub rule: Span,
    pub groups_by_locals: bool,
}

/// A scope, seen from its aggregates.
struct OuterScope {
    depth: usize,
    /// What it grounds with no aggregate.
    closure: Groundness,
    results: Vec<VariableId>,
}

/// The variables that an aggregate shares with the scopes around it, ascending.
struct OuterVariables {
    /// The shared variables that are grounded without the aggregate.
    injected: Vec<VariableId>,
    /// The rest: its witnesses, those of another aggregate, or errors.
    open: Vec<VariableId>,
}

impl Witnesses<'_, '_> {
    /// Rewrites the aggregates of a scope at `depth`, into which the variables in `given` are injected.
    pub fn remove(&mut self, body: &mut Vec<Literal>, depth: usize, given: &[VariableId]) -> Fallible<()> {
        if aggregates(body).next().is_none() {
            return Ok(());
        }
        let scope = self.scope(body, depth, given);
        let mut added = Vec::new();
        for fold in aggregates_mut(body).filter(|it| !it.function.is_extreme() && aggregates(&it.body).count() > 0) {
            let shared = self.shared(fold, &scope);
            added.extend(self.move_out(&mut fold.body, depth + 1, depth, &shared));
        }
        body.append(&mut added);

        let scope = self.scope(body, depth, given);
        for aggregate in aggregates_mut(body) {
            if !aggregate.function.is_extreme() {
                let injected = self.variables.outer(aggregate, depth);
                self.remove(&mut aggregate.body, depth + 1, &injected)?;
                continue;
            }
            let shared = self.shared(aggregate, &scope);
            let may_group = self.groups_by_locals && !shared.open.is_empty();
            let locals = if may_group { self.grouping_locals(aggregate, depth, &shared) } else { Vec::new() };
            self.remove(&mut aggregate.body, depth + 1, &shared.injected)?;
            let witnesses = self.witnesses(aggregate, &shared);
            if !witnesses.is_empty() {
                locals.into_iter().for_each(|local| self.variables.origins[local].depth = depth);
                added.extend(self.copy_out(aggregate, depth)?);
                let new_depth = |variable, _| witnesses.binary_search(&variable).is_ok().then_some(depth + 1);
                self.variables.refresh(from_mut(&mut aggregate.target), &mut aggregate.body, &new_depth);
            }
        }
        body.append(&mut added);
        Ok(())
    }

    fn scope(&self, body: &[Literal], depth: usize, given: &[VariableId]) -> OuterScope {
        let closure = Groundness::new(body, self.variables).given(given);
        OuterScope { depth, closure, results: aggregates(body).map(|aggregate| aggregate.result).collect() }
    }

    fn shared(&self, aggregate: &Aggregate, scope: &OuterScope) -> OuterVariables {
        let outer = self.variables.outer(aggregate, scope.depth);
        if outer.iter().all(|&variable| scope.closure.is_grounded(variable)) {
            return OuterVariables { injected: outer, open: Vec::new() };
        }
        let outside = scope.closure.clone().given(scope.results.iter().filter(|&&other| other != aggregate.result));
        let (injected, open) = outer.into_iter().partition(|&variable| outside.is_grounded(variable));
        OuterVariables { injected, open }
    }

    /// The open variables that the aggregate's body grounds.
    fn witnesses(&self, aggregate: &Aggregate, shared: &OuterVariables) -> Vec<VariableId> {
        if shared.open.is_empty() {
            return Vec::new();
        }
        let results = aggregates(&aggregate.body).map(|inner| &inner.result);
        let inside = Groundness::new(&aggregate.body, self.variables).given(shared.injected.iter().chain(results));
        shared.open.iter().copied().filter(|&variable| inside.is_grounded(variable)).collect()
    }

    /// The named locals of an extreme that do not get their values from its target. There are none unless the target is a
    /// variable that no equation has to define, since Soufflé aborts on any other.
    fn grouping_locals(&self, aggregate: &Aggregate, depth: usize, shared: &OuterVariables) -> Vec<VariableId> {
        let Expr::Variable(target) = aggregate.target else { return Vec::new() };
        let is_apart = |it: &&Literal| matches!(it, Literal::Atom(_) | Literal::Record(_)) || !it.names(target);
        let apart: Vec<Literal> = aggregate.body.iter().filter(is_apart).cloned().collect();
        let closure = Groundness::new(&apart, self.variables).given(&shared.injected);
        let is_named = |Origin { role, depth: owner, .. }| role == Role::Named && owner == depth + 1;
        let groups = |it: VariableId| is_named(self.variables.origins[it]) && closure.is_grounded(it);
        if closure.is_grounded(target) { variables_in([], &apart, &groups) } else { Vec::new() }
    }

    /// Takes from a body at depth `from`, and from those inside it, each extreme with a witness for depth `to`.
    fn move_out(&mut self, body: &mut Vec<Literal>, from: usize, to: usize, shared: &OuterVariables) -> Vec<Literal> {
        let can_move = |literal: &mut Literal| {
            let Literal::Aggregate(inner) = literal else { return false };
            inner.function.is_extreme()
                && !self.witnesses(inner, shared).is_empty()
                && self.variables.outer(inner, from).iter().all(|&outer| self.variables.origins[outer].depth <= to)
        };
        let mut found: Vec<_> = body.extract_if(.., can_move).collect();
        let mut seen = HashSet::default();
        for literal in &found {
            literal.for_each_variable(&mut |variable| {
                let depth = &mut self.variables.origins[variable].depth;
                if *depth >= from && seen.insert(variable) {
                    *depth -= from - to;
                }
            });
        }
        aggregates_mut(body).for_each(|inner| found.extend(self.move_out(&mut inner.body, from + 1, to, shared)));
        found
    }

    /// The literals that hold for the bindings that attain the extreme.
    fn copy_out(&mut self, aggregate: &Aggregate, depth: usize) -> Fallible<Vec<Literal>> {
        let size = BodySize::of(&aggregate.body).plus_term(&aggregate.target);
        self.literals += size.literals + 1;
        if self.literals > limits::BODY_LITERALS {
            return Err(too_many_literals(self.rule));
        }
        self.growth.spend(size.bytes, self.rule)?;

        let mut target = aggregate.target.clone();
        let mut copy = aggregate.body.clone();
        self.variables.refresh(from_mut(&mut target), &mut copy, &|_, owner| (owner > depth).then(|| owner - 1));
        let is_ieee = self.variables.kinds[aggregate.result] == Kind::Float;
        let comparison = if is_ieee { Comparison::Equal } else { Comparison::Same };
        copy.push(Literal::Compare(comparison, target, Expr::Variable(aggregate.result)));
        Ok(copy)
    }
}
