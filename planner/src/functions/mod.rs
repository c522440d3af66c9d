//! Looks inside functions, and makes of each call the cheapest thing that is proved to mean the same.
//!
//! | Module | Job |
//! |---|---|
//! | [`language`], [`algebra`], [`laws`] | terms in an e-graph, and the equalities that it is saturated with |
//! | [`symbolic`] | from statements to such terms |
//! | [`simplify`] | smaller bodies, and new functions from parts of one |
//! | [`inline`] | calls as terms and comparisons of their rules |
//! | [`items`] | streams with no record around their fields, and with no item that the loop skips |
//! | [`folds`] | loops as aggregates |

mod algebra;
mod folds;
mod inline;
mod items;
mod language;
mod laws;
mod simplify;
mod symbolic;

use std::sync::Arc;

use draupnir_ir::{
    Aggregate, CallPart, Expr, Function, FunctorId, Literal, Program, Rule, Shape, Span, UserFunctor, Variable,
    WordSize,
};

use self::algebra::Algebra;
use crate::sort::sort_by_key;

/// The steps that one program gets, each a term that is added or a match of a law. They take about a second. After
/// that, what is left runs as it is written.
const EFFORT: usize = 300_000;

struct Optimiser<'a> {
    functors: &'a mut Vec<UserFunctor>,
    shapes: &'a [Shape],
    word_size: WordSize,
    is_checked: bool,
    remarks: &'a mut Vec<(Span, String)>,
    effort: usize,
}

/// Rewrites the functions of a program and the rules that call them. No result changes, but which steps overflow may: a
/// sum that is folded fails by the total of its items, and not by what it has come to on the way.
pub fn optimise(program: &mut Program) {
    if program.functors.iter().all(|functor| functor.function.is_none()) {
        return;
    }
    let Program { functors, shapes, word_size, is_checked, remarks, rules, subsumptions, .. } = program;
    let mut optimiser =
        Optimiser { functors, shapes, word_size: *word_size, is_checked: *is_checked, remarks, effort: EFFORT };
    let declared = optimiser.functors.len();
    for Rule { terms, body, variables, .. } in rules.iter_mut().chain(subsumptions) {
        optimiser.conjunction(body, variables);
        terms.iter_mut().for_each(|term| optimiser.inline(term, variables));
    }
    for id in 0..declared {
        if let Some(mut function) = optimiser.function(id).map(Arc::unwrap_or_clone) {
            optimiser.simplify(&mut function);
            optimiser.functors[id].function = Some(Arc::new(function));
        }
    }
    sort_by_key(&mut program.remarks, |&(span, _)| span);
    program.remarks.dedup();
}

impl Optimiser<'_> {
    fn function(&self, id: FunctorId) -> Option<Arc<Function>> {
        self.functors[id].function.clone()
    }

    /// An algebra whose terms may take the place of those that they equal.
    fn algebra(&self) -> Algebra {
        Algebra::new(self.word_size, self.is_checked, !self.is_checked)
    }

    fn conjunction(&mut self, body: &mut Vec<Literal>, variables: &mut Vec<Variable>) {
        let mut literals = Vec::new();
        for literal in std::mem::take(body) {
            match literal {
                Literal::Aggregate(call) if matches!(call.part(), Some(CallPart::Call { .. })) => {
                    literals.extend(self.call(call, variables));
                }
                other => literals.push(other),
            }
        }
        for mut literal in literals {
            if let Some(filters) = self.filters(&literal, variables) {
                body.extend(filters);
                continue;
            }
            match &mut literal {
                Literal::Compare(_, left, right) => [left, right].into_iter().for_each(|it| self.inline(it, variables)),
                Literal::Range(range) => range.terms.iter_mut().for_each(|term| self.inline(term, variables)),
                Literal::Aggregate(aggregate) => {
                    self.conjunction(&mut aggregate.body, variables);
                    self.inline(&mut aggregate.target, variables);
                }
                _ => {}
            }
            body.push(literal);
        }
    }

    /// What stands for the call of a function that reads streams or relations.
    fn call(&mut self, mut call: Aggregate, variables: &mut Vec<Variable>) -> Vec<Literal> {
        self.spread(&mut call);
        let (id, _, span) = callee(&call);
        let Some(function) = self.function(id) else { return Vec::new() };
        if function.streams.is_empty() {
            self.remark(span, id, "reads a relation, so it runs once for each set of arguments");
            return vec![Literal::Aggregate(call)];
        }
        self.fold(&call, &function, variables).unwrap_or_else(|(place, reason)| {
            let properties = if function.replays { "Sorted and Closed" } else { "Sorted" };
            self.remark(span, id, &format!("takes its items {properties}, because it is not proved to be a fold"));
            self.remark(place, id, &format!("is no fold: {reason}"));
            self.filter_items(&mut call, &function);
            vec![Literal::Aggregate(call)]
        })
    }

    /// Has `explain` say something of a function.
    fn remark(&mut self, span: Span, id: FunctorId, what: &str) {
        self.remarks.push((span, format!("`@{}` {what}", self.functors[id].name)));
    }
}

/// The function of a call, its arguments that are no streams, and its place.
fn callee(call: &Aggregate) -> (FunctorId, &[Expr], Span) {
    call.user.as_ref().map(|user| (user.functor, &user.terms[..], user.span)).unwrap_or_default()
}

/// The columns of an item of a stream of a function.
fn item<'a>(stream: &'a Aggregate, function: &Function) -> &'a [Expr] {
    let terms = callee(stream).1;
    &terms[terms.len() - function.streams[0].len()..]
}
