//! Places the conditions of a query as early as their inputs allow, and guesses what they leave of the rows.

use draupnir_ir::Constant::{Number, Unsigned};
use draupnir_ir::{Argument, Comparison, Expr, VariableId};

use super::estimate::cost;
use super::inversion::solution;
use super::model::{Columns, CostModel};
use super::prefix::{Move, Prefix};
use crate::{Atom, Condition};

impl CostModel<'_> {
    /// Applies every condition that can be: cheap tests first, then what can fail, then what multiplies rows.
    /// A value that only the head needs waits for the `last` call.
    pub fn settle(&self, state: &mut Prefix, last: bool) {
        while !self.is_stopped() {
            let ready = state.open_conditions().filter_map(|index| Some((self.rank(state, index, last)?, index)));
            let Some((_, index)) = ready.min() else { return };
            self.apply(state, index);
        }
    }

    /// How soon a condition should be applied, if it can be.
    fn rank(&self, state: &Prefix, index: usize, last: bool) -> Option<usize> {
        let condition = &self.query.conditions[index];
        let facts = &self.conditions[index];
        let is_wanted = |variable: VariableId| !self.generated[variable] && (last || self.uses[variable] > 1);
        let bound = |variable| state.is_bound(variable);
        let mut unbound = facts.inputs.iter().copied().filter(|&variable| !bound(variable));
        let is_ready = match (condition, unbound.next()) {
            (Condition::Record(record), _) if bound(record.variable) => true,
            (Condition::Split(_), None) => last,
            _ if facts.comes_last && !last => false,
            (_, None) => true,
            (_, Some(open)) if !is_wanted(open) || unbound.next().is_some() => false,
            (Condition::Record(record), _) => !record.fields.contains(&Argument::Wildcard),
            _ => condition.definition(&bound).is_some() || solution(condition, &self.solvable, &bound).is_some(),
        };
        is_ready.then(|| match condition {
            Condition::Range(_) | Condition::Split(_) => 3,
            _ if facts.can_fail => 2,
            // Making a record fills the dictionary, so every test that can spare that goes first.
            Condition::Record(record) => 1 + usize::from(!bound(record.variable)),
            _ => usize::from(condition.atom().is_some()),
        })
    }

    fn apply(&self, state: &mut Prefix, index: usize) {
        let condition = &self.query.conditions[index];
        let inputs = &self.conditions[index].inputs;
        let defined: Columns = inputs.iter().copied().filter(|&input| !state.is_bound(input)).collect();
        let values = inputs.iter().map(|&input| state.distinct[input].max(1.0));
        let combinations = values.clone().product::<f64>().min(state.rows).max(1.0);
        let most = values.fold(1.0, f64::max);
        let cost_per_row = match condition {
            Condition::Record(_) => cost::DICTIONARY,
            _ if condition.atom().is_some() => cost::SEEK,
            _ => cost::CONDITION,
        };
        state.cost += state.rows * cost_per_row;
        let has_inputs = |atom: &Atom| inputs.iter().all(|&input| atom.has(input));
        let is_within_a_row = || inputs.len() > 1 && self.query.atoms.iter().any(has_inputs);
        // No statistics apply to a condition, so the constant shares here are guesses.
        state.scale(match condition {
            Condition::Record(record) if state.is_bound(record.variable) => {
                let known = record.fields.iter().filter_map(Argument::variable).map(|field| state.distinct[field]);
                let is_pattern = record.fields.iter().any(|field| matches!(field, Argument::Constant(_)));
                1.0 / known.fold(if is_pattern { 4.0 } else { 1.0 }, f64::max)
            }
            Condition::Record(_) => 1.0,
            _ if !defined.is_empty() => 1.0,
            // Two columns of one row are equal for a reason, and not by chance.
            Condition::Compare(Comparison::Same | Comparison::Equal, ..) if !is_within_a_row() => 1.0 / most,
            Condition::Compare(Comparison::NotEqual, ..) | Condition::Lookup { .. } => 1.0,
            Condition::Member { .. } => 0.7,
            Condition::Compare(..) | Condition::Fails(_) => 0.3,
            Condition::Range(range) => range_size(&range.terms),
            Condition::Split(_) => 2.0,
        });
        let generated = if matches!(condition, Condition::Range(_)) { state.rows.max(1.0) } else { combinations };
        defined.iter().for_each(|&variable| state.determine(variable));
        defined.into_iter().chain(condition.generated()).for_each(|variable| state.distinct[variable] = generated);
        state.push(Move::Condition(index));
    }
}

/// The length of a range between two literals, else a guess.
fn range_size(terms: &[Expr]) -> f64 {
    match terms {
        [Expr::Constant(Number(from)), Expr::Constant(Number(to)), ..] => from.abs_diff(*to) as f64,
        [Expr::Constant(Unsigned(from)), Expr::Constant(Unsigned(to)), ..] => from.abs_diff(*to) as f64,
        _ => 10.0,
    }
}
