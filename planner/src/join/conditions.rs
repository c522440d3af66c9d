//! Places the conditions of a query as early as their inputs allow, and guesses what they leave of the rows.

use draupnir_ir::Constant::Number;
use draupnir_ir::{Argument, Comparison, Expr, VariableId};

use super::estimate::cost;
use super::inversion::solution;
use super::prefix::{Move, Prefix};
use super::search::JoinSearch;
use crate::Condition;

impl JoinSearch<'_> {
    /// Applies every condition that can be: cheap tests first, then what can fail, then what multiplies rows.
    /// A value that only the head needs waits for the `last` call.
    pub fn settle(&self, state: &mut Prefix, last: bool) {
        while !self.is_stopped() {
            let ready = |index: usize| {
                let condition = &self.query.conditions[index];
                let is_wanted = |variable: VariableId| !self.generated[variable] && (last || self.uses[variable] > 1);
                let bound = |variable| state.is_bound(variable);
                let solved = || solution(condition, &self.solvable, &bound).map(|(variable, _)| variable);
                let (ready, defined) = match (condition, condition.definition(&bound).map(|it| it.0).or_else(solved)) {
                    (_, Some(variable)) => (is_wanted(variable), vec![variable]),
                    (Condition::Record(it), _) => {
                        (bound(it.variable) || is_wanted(it.variable), condition.binds(&bound)?)
                    }
                    _ => (self.inputs[index].iter().all(|&variable| state.is_bound(variable)), Vec::new()),
                };
                let rank = match condition {
                    Condition::Split(_) if !last => return None,
                    Condition::Range(_) | Condition::Split(_) => 3,
                    _ if !ready || condition.fallible().is_some() => 2,
                    // Making a record fills the dictionary, so every test that can spare that goes first.
                    Condition::Record(record) => 1 + usize::from(!state.is_bound(record.variable)),
                    _ => usize::from(condition.atom().is_some()),
                };
                ready.then_some((rank, index, defined))
            };
            let open = (0..state.settled.len()).filter(|&index| !state.settled[index]);
            let Some((_, index, defined)) = open.filter_map(ready).min() else { return };
            self.apply(state, index, defined);
        }
    }

    fn apply(&self, state: &mut Prefix, index: usize, defined: Vec<VariableId>) {
        let condition = &self.query.conditions[index];
        let values = self.inputs[index].iter().map(|&input| state.distinct[input].max(1.0));
        let combinations = values.clone().product::<f64>().min(state.rows).max(1.0);
        let most = values.fold(1.0, f64::max);
        let cost_per_row = match condition {
            Condition::Record(_) => cost::DICTIONARY,
            _ if condition.atom().is_some() => cost::SEEK,
            _ => cost::CONDITION,
        };
        state.cost += state.rows * cost_per_row;
        // No statistics apply to a condition, so the constant shares here are guesses.
        state.scale(match condition {
            Condition::Record(record) if state.is_bound(record.variable) => {
                let known = record.fields.iter().filter_map(Argument::variable).map(|field| state.distinct[field]);
                let is_pattern = record.fields.iter().any(|field| matches!(field, Argument::Constant(_)));
                1.0 / known.fold(if is_pattern { 4.0 } else { 1.0 }, f64::max)
            }
            Condition::Record(_) => 1.0,
            _ if !defined.is_empty() => 1.0,
            Condition::Compare(Comparison::Same | Comparison::Equal, ..) => 1.0 / most,
            Condition::Compare(Comparison::NotEqual, ..) | Condition::Lookup { .. } => 1.0,
            Condition::Member { .. } => 0.7,
            Condition::Compare(..) | Condition::Fails(_) => 0.3,
            Condition::Range(range) => range_size(&range.terms),
            Condition::Split(_) => 2.0,
        });
        let generated = if matches!(condition, Condition::Range(_)) { state.rows.max(1.0) } else { combinations };
        defined.into_iter().chain(condition.generated()).for_each(|variable| state.distinct[variable] = generated);
        state.settled[index] = true;
        state.moves.push(Move::Condition(index));
    }
}

/// The length of a range between two literals, else a guess.
fn range_size(terms: &[Expr]) -> f64 {
    match terms {
        [Expr::Constant(Number(from)), Expr::Constant(Number(to)), ..] => from.abs_diff(*to) as f64,
        _ => 10.0,
    }
}
