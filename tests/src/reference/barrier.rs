//! What becomes of the tuples that a round derives: `choice-domain`, `eqrel` and subsumption.

use std::collections::{BTreeMap, BTreeSet};

use super::Relation;
use super::Result;
use super::clause::{Clause, Literal};
use super::solve::{Solver, Work};
use crate::value::{Tuple, Tuples, Value};

/// The candidates, taken in the order of their values, that share no key with a tuple held or taken before.
pub fn choose(keys: &[Vec<usize>], held: &Tuples, mut candidates: Tuples) -> Tuples {
    let keys_of = |tuple: &Tuple| -> Vec<(usize, Tuple)> {
        keys.iter().map(|key| key.iter().map(|&column| tuple[column].clone()).collect()).enumerate().collect()
    };
    let mut taken: BTreeSet<_> = held.iter().flat_map(keys_of).collect();
    candidates.retain(|tuple| {
        let is_free = !keys_of(tuple).iter().any(|key| taken.contains(key));
        taken.extend(keys_of(tuple).into_iter().filter(|_| is_free));
        is_free
    });
    candidates
}

/// The least equivalence that has these pairs.
pub fn close(pairs: &Tuples, work: &Work) -> Result<Tuples> {
    let mut neighbours: BTreeMap<&Value, Vec<&Value>> = BTreeMap::new();
    for pair in pairs {
        neighbours.entry(&pair[0]).or_default().push(&pair[1]);
        neighbours.entry(&pair[1]).or_default().push(&pair[0]);
    }
    let mut closed = Tuples::new();
    while let Some((first, mut waiting)) = neighbours.pop_first() {
        let mut class = vec![first];
        while let Some(value) = waiting.pop() {
            if let Some(others) = neighbours.remove(value) {
                class.push(value);
                waiting.extend(others);
            }
        }
        work.spend(class.len().pow(2))?;
        closed.extend(class.iter().flat_map(|&one| class.iter().map(|&other| vec![one.clone(), other.clone()])));
    }
    Ok(closed)
}

/// What a relation holds once some new tuples have met its subsumptions.
pub fn subsume(id: usize, new: &Tuples, relations: &[Relation], clauses: &[&Clause], work: &Work) -> Result<Tuples> {
    let held = &*relations[id].tuples;
    let all = held | new;
    let dominated = |lower: &Tuples, upper: &Tuples, seen: &Tuples| -> Result<Tuples> {
        let (mut found, sources) = (Tuples::new(), [lower, upper, seen]);
        for clause in clauses {
            let (mut clause, first) = (Clause::clone(clause), relations.len());
            let mut places = [first, first + 1].into_iter().chain(std::iter::repeat(first + 2));
            for literal in &mut clause.body {
                if let Literal::Atom(atom) = literal
                    && atom.relation == id
                {
                    atom.relation = places.next().unwrap_or(id);
                }
            }
            found.extend(Solver::new(relations, &sources, &clause, 0, work).heads(&[])?);
        }
        Ok(found)
    };
    let survivors = new - &dominated(new, &all, &all)?;
    // A body may have come to hold for two tuples since the later of them came.
    let deleted = &dominated(held, &survivors, &all)? | &dominated(held, held, held)?;
    Ok(&(held - &deleted) | &survivors)
}
