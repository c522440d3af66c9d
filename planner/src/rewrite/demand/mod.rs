//! Demand-driven evaluation, or magic sets: a relation that is only ever asked for some keys is derived for those alone.
//!
//! Each stratum that asks gets *copies* of its own, guarded by relations of the *demanded* keys. They read only earlier
//! strata and each other, and are complete before it starts. So the strata keep their order, and negation stays sound.
//!
//! With `magic`, keys come from any atom. Without, they come from constants, and a copy is made only where it plainly
//! pays: it is of a recursion, and the keys that it demands do not depend on what it derives.

mod attempt;
mod passing;

use std::borrow::Cow;
use std::collections::HashSet;

use draupnir_ir::{Functor, Program, RelationId, Rule, Stratum};

use self::attempt::Attempt;

/// Each attempt finds the strata that are better evaluated in full, and the next does without copying them. The last is
/// right even if it does some work twice.
const ATTEMPTS: usize = 16;

/// When a stratum may be copied.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Openness {
    Never,
    IfAsked,
    Always,
}

/// What does not change from one attempt to the next.
struct Source<'p> {
    program: &'p Program,
    /// For each relation, the places of its rules, and its stratum.
    rules_of: Vec<Vec<usize>>,
    stratum_of: Vec<usize>,
}

pub(super) fn restrict_to_demand(program: &mut Cow<Program>) {
    let source = Source::of(program);
    let mut openness = source.openness();
    if openness.iter().all(|&open| open == Openness::Never) {
        return;
    }
    let mut attempt = Attempt::run(&source, &openness);
    for _ in 1..ATTEMPTS {
        if !attempt.learn(&mut openness) {
            break;
        }
        attempt = Attempt::run(&source, &openness);
    }
    let Attempt { relations, rules, callers, contexts, is_full, copied, .. } = attempt;
    if relations.is_empty() {
        return;
    }
    // What is left of a relation that is only read through copies is its facts and inputs.
    let is_replaced: Vec<bool> = copied.iter().zip(is_full).map(|(&copies, is_full)| copies > 0 && !is_full).collect();
    let (stratum_of, program) = (source.stratum_of, program.to_mut());
    callers.into_iter().for_each(|(place, rule)| program.rules[place] = rule);
    program.rules.retain(|rule| !is_replaced[stratum_of[rule.head]]);
    program.rules.extend(rules);
    program.relations.extend(relations);
    let mut strata: Vec<Stratum> = Vec::new();
    for (index, stratum) in program.strata.iter().enumerate() {
        strata
            .extend(contexts.get(&index).into_iter().flat_map(|made| program.strata_of(&Vec::from_iter(made.clone()))));
        match is_replaced[index] {
            true => {
                strata.extend(stratum.relations.iter().map(|&id| Stratum { relations: vec![id], recursive: false }))
            }
            false => strata.push(stratum.clone()),
        }
    }
    program.strata = strata;
}

/// Whether the values that a rule gives depend on what else is derived, or when.
fn is_numbered(rule: &Rule) -> bool {
    [Functor::Ord, Functor::FromOrd, Functor::Counter, Functor::Round].into_iter().any(|functor| rule.calls(functor))
}

impl<'p> Source<'p> {
    fn of(program: &'p Program) -> Self {
        let (mut rules_of, mut stratum_of) =
            (vec![Vec::new(); program.relations.len()], vec![0; program.relations.len()]);
        program.rules.iter().enumerate().for_each(|(place, rule)| rules_of[rule.head].push(place));
        for (index, stratum) in program.strata.iter().enumerate() {
            stratum.relations.iter().for_each(|&member| stratum_of[member] = index);
        }
        Source { program, rules_of, stratum_of }
    }

    fn rules(&self, relation: RelationId) -> impl Iterator<Item = (usize, &'p Rule)> {
        self.rules_of[relation].iter().map(|&place| (place, &self.program.rules[place]))
    }

    fn openness(&self) -> Vec<Openness> {
        let program = self.program;
        let observed = program.relations.iter().filter_map(|relation| relation.traits.delta_of);
        let watched: HashSet<RelationId> =
            observed.chain(program.subsumptions.iter().map(|clause| clause.head)).collect();
        let is_plain = |&id: &RelationId| {
            let (relation, traits) = (&program.relations[id], &program.relations[id].traits);
            let is_set = !traits.is_equivalence && traits.choice_keys.is_empty() && traits.lattice_joins.is_empty();
            let is_free = traits.size_limit.is_none() && traits.magic != Some(false) && !watched.contains(&id);
            is_set && is_free && relation.aggregate.is_none() && !relation.is_output() && !self.rules_of[id].is_empty()
        };
        let mut openness: Vec<Openness> = Vec::with_capacity(program.strata.len());
        for stratum in &program.strata {
            let rules = || stratum.relations.iter().flat_map(|&member| self.rules(member)).map(|(_, rule)| rule);
            if !stratum.relations.iter().all(is_plain) || rules().any(is_numbered) {
                openness.push(Openness::Never);
                continue;
            }
            // Deriving less must not hide an error.
            let (mut pays, mut fails) = (stratum.recursive, false);
            for rule in rules() {
                rule.for_each_call(&mut |call| fails |= call.can_fail());
                let is_open = |relation: RelationId| openness.get(self.stratum_of[relation]) == Some(&Openness::Always);
                rule.body.iter().for_each(|literal| literal.for_each_atom(&mut |atom| pays |= is_open(atom.relation)));
            }
            openness.push(if pays && !fails { Openness::Always } else { Openness::IfAsked });
        }
        openness
    }
}
