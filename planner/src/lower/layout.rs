//! Chooses the columns that the receiving data operator of each relation holds, and their order.
//!
//! The last column is stored as one set for each key, so the order decides what can move as a whole set.

use std::borrow::Cow;
use std::collections::HashMap;

use draupnir_cursors::Merge;
use draupnir_ir::{self as ir, Argument, Expr, Program, RelationId, Rule};

use super::builder::merge_of;
use crate::inspect::{atoms, atoms_of, is_carried, tally, variables_in, variables_of};
use crate::{Flow, Graph};

/// A slice joins in one stage, with no intermediate flow, so a long body would enumerate every path through it.
const MOST_SLICED_ATOMS: usize = 3;

/// Moves a column last, and has it folded.
pub(super) fn fold_last(flow: &mut Flow, column: usize, merge: Merge) {
    flow.order.retain(|&other| other != column);
    flow.order.push(column);
    flow.merge = Some(merge);
}

/// Orders the members of a stratum, and says whether it can run in slices.
pub(super) fn choose_orders(program: &Program, stratum: &ir::Stratum, rules: &[Cow<Rule>], flows: &mut [Flow]) -> bool {
    let changing = changing_column(program, stratum, rules);
    let scores = set_scores(stratum, rules);
    for &member in stratum.relations.iter().filter(|&&member| !program.relations[member].traits.is_external) {
        let relation = &program.relations[member];
        if let Some(aggregate) = relation.aggregate {
            let merge = merge_of(aggregate.function, relation.columns[aggregate.column].kind);
            fold_last(&mut flows[member], aggregate.column, merge);
        } else if let Some(last) = changing.or((0..relation.columns.len()).max_by_key(|&at| scores.get(&(member, at))))
        {
            fold_last(&mut flows[member], last, Merge::Distinct);
        }
    }
    changing.is_some()
}

/// In a linear recursion of one relation that carries all its columns but one, that one.
fn changing_column(program: &Program, stratum: &ir::Stratum, rules: &[Cow<Rule>]) -> Option<usize> {
    let &[member] = &stratum.relations[..] else { return None };
    let relation = &program.relations[member];
    if !stratum.recursive || relation.aggregate.is_some() {
        return None;
    }
    let mut changes = vec![false; relation.columns.len()];
    for rule in rules {
        match atoms_of(&rule.body, &[member])[..] {
            [] => {}
            [(_, atom)] if atoms(&rule.body).count() <= MOST_SLICED_ATOMS => {
                (0..changes.len()).for_each(|column| changes[column] |= !is_carried(rule, atom, column));
            }
            _ => return None,
        }
    }
    let mut changing = (0..changes.len()).filter(|&column| changes[column]);
    changing.next().filter(|_| changing.next().is_none())
}

/// For each column, how often a variable goes untouched between it and a column of the same recursion.
fn set_scores(stratum: &ir::Stratum, rules: &[Cow<Rule>]) -> HashMap<(RelationId, usize), usize> {
    let mut scores = HashMap::new();
    for rule in rules {
        let occurrences = tally(rule.variables.len(), [variables_in(&rule.body), variables_of(&rule.terms)].concat());
        for (_, atom) in atoms_of(&rule.body, &stratum.relations) {
            for (from, argument) in atom.arguments.iter().enumerate() {
                if let &Argument::Variable(variable) = argument
                    && occurrences[variable] == 2
                    && let Some(to) = rule.terms.iter().position(|term| *term == Expr::Variable(variable))
                {
                    // A column that feeds itself moves its sets in every round.
                    let weight = if (atom.relation, from) == (rule.head, to) { 2 } else { 1 };
                    *scores.entry((atom.relation, from)).or_insert(0) += weight;
                    *scores.entry((rule.head, to)).or_insert(0) += weight;
                }
            }
        }
    }
    scores
}

/// Loads only the columns that a query or an output reads.
pub(super) fn drop_unread_columns(graph: &mut Graph) {
    let mut read: Vec<Vec<bool>> = graph.flows.iter().map(|flow| vec![false; flow.columns.len()]).collect();
    for stratum in &graph.strata {
        stratum.outputs.iter().for_each(|&output| read[output].fill(true));
        for atom in stratum.queries().into_iter().flat_map(|query| query.all_atoms()) {
            atom.terms.iter().for_each(|&(column, _)| read[atom.flow][column] = true);
        }
    }
    for load in &graph.loads {
        graph.flows[load.flow].order.retain(|&column| read[load.flow][column]);
    }
}
