//! Strata, and the rounds that take each to its fixpoint.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use draupnir_datalog::ast::Fold;

use super::clause::{Clause, relations_in};
use super::fold::fold;
use super::solve::{Solver, Work};
use super::{Relation, Result, Stop};
use crate::value::{Tuple, Tuples, Value};

/// Relations that depend on each other.
pub type Stratum = BTreeSet<usize>;

/// The strata of the relations from `first` on that an output depends on, each after those that it reads.
pub fn strata(relations: &[Relation], clauses: &[Clause], first: usize) -> Vec<Stratum> {
    let mut reads = vec![BTreeSet::new(); relations.len()];
    clauses.iter().for_each(|clause| reads[clause.head].extend(relations_in(&clause.body)));
    let reach_of = |start: usize| {
        let (mut reached, mut waiting) = (BTreeSet::from([start]), vec![start]);
        while let Some(relation) = waiting.pop() {
            waiting.extend(reads[relation].iter().filter(|&&other| reached.insert(other)));
        }
        reached
    };
    let reach: Vec<_> = (0..relations.len()).map(reach_of).collect();

    // Relations that depend on each other reach the same relations, and more than any stratum below them does.
    let mut strata: BTreeMap<_, Stratum> = BTreeMap::new();
    let shown = (0..relations.len()).filter(|&id| relations[id].output || relations[id].print_size);
    for &id in shown.flat_map(|id| &reach[id]).filter(|&&id| id >= first) {
        strata.entry((reach[id].len(), &reach[id])).or_default().insert(id);
    }
    strata.into_values().collect()
}

/// Evaluates the strata, whose relations hold their input.
pub fn run(relations: &mut [Relation], clauses: &[Clause], strata: &[Stratum], steps: u64) -> Result<()> {
    let work = Work::new(steps);
    for stratum in strata {
        let own = clauses.iter().filter(|clause| stratum.contains(&clause.head));
        let recursive = own.clone().flat_map(|clause| relations_in(&clause.body)).any(|id| stratum.contains(&id));
        let mut folds = own.filter_map(|clause| clause.fold);
        if recursive && folds.any(|(_, function)| !matches!(function, Fold::Min | Fold::Max)) {
            return Err(Stop::Invalid("only `min` and `max` may be recursive".into()));
        }
        loop {
            let next: Result<Vec<Tuples>> = stratum.iter().map(|&id| round(id, relations, clauses, &work)).collect();
            let mut changed = false;
            for (&id, tuples) in stratum.iter().zip(next?) {
                changed |= *relations[id].tuples != tuples;
                relations[id].tuples = Arc::new(tuples);
                work.forget_indexes(id);
            }
            if !(recursive && changed) {
                break;
            }
        }
    }
    Ok(())
}

/// What a relation holds after all its clauses have run once more.
fn round(id: usize, relations: &[Relation], clauses: &[Clause], work: &Work) -> Result<Tuples> {
    let mut plain = Tuples::clone(&relations[id].tuples);
    work.spend(plain.len())?;
    let (mut items, mut folded) = (Vec::new(), None);
    for clause in clauses.iter().filter(|clause| clause.head == id) {
        let solver = Solver::new(relations, clause, work);
        let counted = if clause.fold.is_some() { &clause.named[..] } else { &[] };
        let heads = solver.items(&clause.body, clause.constants.clone(), &clause.terms, counted)?;
        let heads = heads.into_iter().map(|(head, _)| head);
        match clause.fold {
            Some(_) => items.extend(heads),
            None => plain.extend(heads),
        }
        folded = folded.or(clause.fold);
    }
    let Some((column, function)) = folded else { return Ok(plain) };

    let mut groups: BTreeMap<Tuple, Vec<Value>> = BTreeMap::new();
    for mut tuple in plain.into_iter().chain(items) {
        let value = tuple.remove(column);
        groups.entry(tuple).or_default().push(value);
    }
    let finished = groups.into_iter().filter_map(|(mut tuple, values)| {
        tuple.insert(column, fold(function, relations[id].kinds[column], &values)?);
        Some(tuple)
    });
    Ok(finished.collect())
}
