//! Chooses the columns that the receiving data operator of each relation holds, and their order.
//!
//! The last column is stored as one set for each key, so the order decides what can move as a whole set.

use std::borrow::Cow;
use std::collections::HashMap;
use std::ops::Range;

use draupnir_cursors::Merge;
use draupnir_ir::{self as ir, Argument, Expr, Program, RelationId, Rule};

use super::builder::merge_of;
use crate::inspect::{atoms, atoms_of, is_carried, is_set, tally, variables_in, variables_of};
use crate::{Flow, Graph};

/// A slice joins in one stage, with no intermediate flow, so a long body would enumerate every path through it.
const MOST_SLICED_ATOMS: usize = 3;

/// Moves a column last, and has it folded.
pub(super) fn fold_last(flow: &mut Flow, column: usize, merge: Merge) {
    flow.order.retain(|&other| other != column);
    flow.order.push(column);
    flow.merge = Some(merge);
}

/// Orders the members of a stratum. If it can run in slices, it gives the places of the stored columns that are the key.
pub(super) fn choose_orders(
    program: &Program,
    stratum: &ir::Stratum,
    rules: &[Cow<Rule>],
    flows: &mut [Flow],
) -> Option<Range<usize>> {
    let changing = changing_columns(program, stratum, rules);
    let scores = set_scores(stratum, rules);
    for &member in stratum.relations.iter().filter(|&&member| !program.relations[member].traits.is_external) {
        let relation = &program.relations[member];
        changing.iter().flatten().for_each(|&column| fold_last(&mut flows[member], column, Merge::Distinct));
        if let Some(aggregate) = relation.aggregate {
            let merge = merge_of(aggregate.function, relation.columns[aggregate.column].kind);
            fold_last(&mut flows[member], aggregate.column, merge);
        } else if changing.is_none()
            && let Some(last) = (0..relation.columns.len()).max_by_key(|&at| scores.get(&(member, at)))
        {
            fold_last(&mut flows[member], last, Merge::Distinct);
        }
    }
    let flow = &mut flows[stratum.relations[0]];
    let others = changing?.len();
    let key_len = flow.columns.len() - others;
    if others == 1 || flow.merge != Some(Merge::Distinct) {
        return Some(0..key_len);
    }
    // The keys that reach a tuple are a set, which rounds can move whole if slices give way to them.
    flow.order.rotate_left(key_len);
    Some(others..others + key_len)
}

/// In a linear recursion of one relation that can run in slices, the columns that are not its key.
///
/// Either its rules carry all columns but one, or they carry some that they never look at.
fn changing_columns(program: &Program, stratum: &ir::Stratum, rules: &[Cow<Rule>]) -> Option<Vec<usize>> {
    let &[member] = &stratum.relations[..] else { return None };
    let relation = Some(&program.relations[member]).filter(|_| stratum.recursive)?;
    let mut recursive = Vec::new();
    for rule in rules {
        match atoms_of(&rule.body, &[member])[..] {
            [] => {}
            [(_, atom)] if atoms(&rule.body).count() <= MOST_SLICED_ATOMS => recursive.push((&**rule, atom)),
            _ => return None,
        }
    }
    let columns = 0..relation.columns.len();
    let changes = |&column: &usize| recursive.iter().any(|(rule, atom)| !is_carried(rule, atom, column));
    let changing: Vec<usize> = columns.clone().filter(changes).collect();
    if relation.aggregate.is_none() && changing.len() <= 1 {
        return Some(changing).filter(|changing| !changing.is_empty());
    }
    let folded = relation.aggregate.map(|aggregate| aggregate.column);
    let is_key = |&column: &usize| {
        let is_unread = |(rule, _): &(&Rule, _)| occurrences(rule)[variables_of([&rule.terms[column]])[0]] == 2;
        Some(column) != folded && !changing.contains(&column) && recursive.iter().all(is_unread)
    };
    let others: Vec<usize> = columns.filter(|column| !is_key(column)).collect();
    let has_both = others.len() < relation.columns.len() && others.len() > 1;
    (has_both && !relation.traits.is_external && is_set(program, member)).then_some(others)
}

/// How often each variable of a rule occurs.
fn occurrences(rule: &Rule) -> Vec<usize> {
    tally(rule.variables.len(), [variables_in(&rule.body), variables_of(&rule.terms)].concat())
}

/// For each column, how often a variable goes untouched between it and a column of the same recursion.
fn set_scores(stratum: &ir::Stratum, rules: &[Cow<Rule>]) -> HashMap<(RelationId, usize), usize> {
    let mut scores = HashMap::new();
    for rule in rules {
        let occurrences = occurrences(rule);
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
