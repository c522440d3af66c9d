//! Removes witnesses: variables that the body of a `min` or `max` grounds for a scope outside it.
//!
//! The aggregate gets locals in their place, and a copy of its body is put beside it with the target equated to the
//! result. Inner aggregates go first, so a witness can pass through several.

use std::collections::HashMap;

use super::closure::Closure;
use super::size::Size;
use super::variables::{Origin, Variables, rename};
use super::{aggregates, too_many_literals};
use crate::expansion::Expansion;
use crate::program::{Aggregate, Comparison, Expr, Fold, Kind, Literal, VariableId};
use crate::{Diagnostic, Span, limits};

pub(super) struct Witnesses<'a, 'w> {
    pub variables: &'w mut Variables<'a>,
    pub expansion: &'w mut Expansion,
    /// The literals of the whole rule so far.
    pub literals: usize,
    pub rule: Span,
}

impl Witnesses<'_, '_> {
    /// Rewrites the aggregates of a scope at `depth`, into which the variables in `given` are injected.
    pub fn remove(&mut self, body: &mut Vec<Literal>, depth: usize, given: &[VariableId]) -> Result<(), Diagnostic> {
        let results: Vec<_> = aggregates(body).map(|aggregate| aggregate.result).collect();
        if results.is_empty() {
            return Ok(());
        }
        let without_aggregates = self.closure(body, given.iter().copied());
        let mut copies = Vec::new();
        for literal in body.iter_mut() {
            let Literal::Aggregate(aggregate) = literal else { continue };
            let (mut injected, mut open) = (self.variables.outer(aggregate, depth), Vec::new());
            let may_witness = matches!(aggregate.function, Fold::Min | Fold::Max);
            if may_witness && !injected.iter().all(|&variable| without_aggregates.is_grounded(variable)) {
                let mut outside = without_aggregates.clone();
                results.iter().filter(|&&other| other != aggregate.result).for_each(|&other| outside.assume(other));
                outside.settle();
                (injected, open) = injected.into_iter().partition(|&variable| outside.is_grounded(variable));
            }
            self.remove(&mut aggregate.body, depth + 1, &injected)?;
            if !open.is_empty() {
                let inner_results = aggregates(&aggregate.body).map(|inner| inner.result);
                let inside = self.closure(&aggregate.body, injected.into_iter().chain(inner_results));
                // One that the body does not ground must come from the witnesses of another aggregate.
                open.retain(|&variable| inside.is_grounded(variable));
            }
            if !open.is_empty() {
                copies.extend(self.copy_out(aggregate, depth)?);
                self.make_local(aggregate, depth, &open);
            }
        }
        body.append(&mut copies);
        Ok(())
    }

    fn closure(&self, body: &[Literal], given: impl Iterator<Item = VariableId>) -> Closure {
        let mut closure = Closure::new(body, self.variables);
        given.for_each(|variable| closure.assume(variable));
        closure.settle();
        closure
    }

    /// The literals that hold for the bindings that attain the extreme.
    fn copy_out(&mut self, aggregate: &Aggregate, depth: usize) -> Result<Vec<Literal>, Diagnostic> {
        let size = Size::of(&aggregate.body).plus_term(&aggregate.target);
        self.literals += size.literals + 1;
        if self.literals > limits::BODY_LITERALS {
            return Err(too_many_literals(self.rule));
        }
        self.expansion.spend(size.bytes, self.rule)?;

        let (mut target, mut copy) = (aggregate.target.clone(), aggregate.body.clone());
        self.refresh(&mut target, &mut copy, |_, owner| (owner > depth).then(|| owner - 1));
        let is_ieee = self.variables.kinds[aggregate.result] == Kind::Float;
        let comparison = if is_ieee { Comparison::Equal } else { Comparison::Same };
        copy.push(Literal::Compare(comparison, target, Expr::Variable(aggregate.result)));
        Ok(copy)
    }

    fn make_local(&mut self, aggregate: &mut Aggregate, depth: usize, witnesses: &[VariableId]) {
        let new_depth = |variable, _| witnesses.binary_search(&variable).is_ok().then_some(depth + 1);
        self.refresh(&mut aggregate.target, &mut aggregate.body, new_depth);
    }

    /// Puts a new variable in place of each one for which `new_depth`, given it and its depth, has an answer.
    fn refresh(
        &mut self,
        target: &mut Expr,
        body: &mut [Literal],
        new_depth: impl Fn(VariableId, usize) -> Option<usize>,
    ) {
        let mut fresh = HashMap::new();
        rename(target, body, &mut |variable| {
            let (origin, kind) = (self.variables.origins[variable], self.variables.kinds[variable]);
            let Some(depth) = new_depth(variable, origin.depth) else { return variable };
            *fresh.entry(variable).or_insert_with(|| self.variables.add(Origin { depth, ..origin }, kind))
        });
    }
}
