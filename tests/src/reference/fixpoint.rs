//! Strata, and the rounds that take each to its fixpoint.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use draupnir_datalog::ast::Fold;

use super::barrier::{choose, close, subsume};
use super::clause::{Clause, Literal, relations_in};
use super::fold::{check_sum, fold};
use super::functions::Caller;
use super::solve::{Solver, Work};
use super::{Relation, Result, Stop, lattice};
use crate::value::{Tuple, Tuples, Value};

/// Relations that depend on each other.
pub type Stratum = BTreeSet<usize>;

/// The strata of the relations from `first` on that an output depends on, each after those that it reads.
pub fn strata(relations: &[Relation], clauses: &[Clause], first: usize) -> Vec<Stratum> {
    let mut reads = vec![BTreeSet::new(); relations.len()];
    clauses.iter().for_each(|clause| reads[clause.head].extend(relations_in(&clause.body)));
    relations.iter().zip(&mut reads).for_each(|(relation, reads)| reads.extend(relation.delta_of));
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
pub fn run(relations: &mut [Relation], clauses: &[Clause], strata: &[Stratum], work: &Work) -> Result<()> {
    for stratum in strata {
        let own = clauses.iter().filter(|clause| stratum.contains(&clause.head));
        let (subsumptions, rules): (Vec<_>, Vec<_>) = own.partition(|clause| clause.is_subsumption);
        let reads_stratum = |rule: &&Clause| relations_in(&rule.body).iter().any(|id| stratum.contains(id));
        let (recursive, first): (Vec<&Clause>, Vec<&Clause>) = rules.iter().copied().partition(reads_stratum);
        let mut folds = rules.iter().filter_map(|rule| rule.fold);
        if !recursive.is_empty() && folds.any(|(_, function)| !matches!(function, Fold::Min | Fold::Max)) {
            return Err(Stop::Invalid("only `min` and `max` may be recursive".into()));
        }
        let take = |&id: &usize| (id, Arc::unwrap_or_clone(std::mem::take(&mut relations[id].tuples)));
        let (deltas, dead) = (stratum.iter().map(take).collect(), BTreeMap::new());
        let mut rounds = Rounds { rules, subsumptions, deltas, dead, number: 0, work };
        rounds.advance(relations, &first)?;
        let is_full = |relation: &Relation| relation.size_limit.is_some_and(|most| relation.tuples.len() >= most);
        while !recursive.is_empty()
            && rounds.deltas.values().any(|delta| !delta.is_empty())
            && !stratum.iter().any(|&id| is_full(&relations[id]))
        {
            rounds.advance(relations, &recursive)?;
        }
        // What a limit has cut short still loses the tuples that its last round has made dominated.
        if !recursive.is_empty() && !rounds.subsumptions.is_empty() {
            rounds.advance(relations, &[])?;
        }
    }
    Ok(())
}

/// One stratum on its way to the fixpoint.
struct Rounds<'a> {
    rules: Vec<&'a Clause>,
    subsumptions: Vec<&'a Clause>,
    /// What each member gained in the last round. Before the first, its input.
    deltas: BTreeMap<usize, Tuples>,
    /// What each member has lost, which never returns.
    dead: BTreeMap<usize, Tuples>,
    number: u64,
    work: &'a Work,
}

impl Rounds<'_> {
    /// Runs some rules against the relations as they are, and then changes all members at once.
    fn advance(&mut self, relations: &mut [Relation], rules: &[&Clause]) -> Result<()> {
        let next: Result<Vec<_>> = self.deltas.keys().map(|&id| Ok((id, self.next(id, relations, rules)?))).collect();
        for (id, tuples) in next? {
            let delta = &tuples - &relations[id].tuples;
            self.dead.entry(id).or_default().extend(relations[id].tuples.difference(&tuples).cloned());
            for observer in relations.iter_mut().filter(|relation| relation.delta_of == Some(id)) {
                let stamped = delta.iter().map(|tuple| [&tuple[..], &[Value::Unsigned(self.number)]].concat());
                Arc::make_mut(&mut observer.tuples).extend(stamped);
            }
            self.deltas.insert(id, delta);
            relations[id].tuples = Arc::new(tuples);
            self.work.forget_indexes(id);
        }
        self.number += 1;
        Ok(())
    }

    /// What a member holds after this round.
    fn next(&self, id: usize, relations: &[Relation], rules: &[&Clause]) -> Result<Tuples> {
        let (relation, held) = (&relations[id], &*relations[id].tuples);
        self.work.spend(held.len())?;
        let (mut items, mut new) =
            (Vec::new(), if self.number == 0 { self.deltas[&id].clone() } else { Tuples::new() });
        for rule in rules.iter().filter(|rule| rule.head == id) {
            let heads = self.heads(rule, relations)?;
            if rule.fold.is_some() { items.extend(heads) } else { new.extend(heads) }
        }
        if let Some(folded) = self.rules.iter().filter(|rule| rule.head == id).find_map(|rule| rule.fold) {
            return fold_groups(relation, folded, (held | &new).into_iter().chain(items));
        }
        if !relation.lattices.is_empty() {
            return lattice::join(relation, held.iter().cloned().chain(new), Caller::new(relations, self.work));
        }
        new.retain(|tuple| !held.contains(tuple) && !self.dead.get(&id).is_some_and(|dead| dead.contains(tuple)));
        let new = choose(&relation.choice_keys, held, new);
        let subsumptions: Vec<&Clause> = self.subsumptions.iter().copied().filter(|it| it.head == id).collect();
        match relation.is_equivalence {
            true => close(&(held | &new), self.work),
            false if subsumptions.is_empty() => Ok(held | &new),
            false => subsume(id, &new, relations, &subsumptions, self.work),
        }
    }

    /// A rule fires for a binding in the round after its last tuple came. Firing again shows only if something reads
    /// the round or deletes tuples, so only then is it prevented.
    fn heads(&self, rule: &Clause, relations: &[Relation]) -> Result<Vec<Tuple>> {
        if self.number == 0 || (rule.round.is_none() && self.subsumptions.is_empty()) {
            let counted = if rule.fold.is_some() { &rule.named[..] } else { &[] };
            return Solver::new(relations, &[], rule, self.number, self.work).heads(counted);
        }
        let mut heads = Vec::new();
        for place in 0..rule.body.len() {
            let mut version = rule.clone();
            if let Literal::Atom(atom) = &mut version.body[place]
                && let Some(delta) = self.deltas.get(&atom.relation)
            {
                atom.relation = relations.len();
                heads.extend(Solver::new(relations, &[delta], &version, self.number, self.work).heads(&[])?);
            }
        }
        Ok(heads)
    }
}

fn fold_groups(
    relation: &Relation,
    (column, function): (usize, Fold),
    items: impl Iterator<Item = Tuple>,
) -> Result<Tuples> {
    let mut groups: BTreeMap<Tuple, Vec<Value>> = BTreeMap::new();
    for mut tuple in items {
        let value = tuple.remove(column);
        groups.entry(tuple).or_default().push(value);
    }
    groups.values().try_for_each(|values| check_sum(function, relation.kinds[column], values, &relation.types))?;
    let finished = groups.into_iter().filter_map(|(mut tuple, values)| {
        tuple.insert(column, fold(function, relation.kinds[column], &values, relation.types.word_size)?);
        Some(tuple)
    });
    Ok(finished.collect())
}
