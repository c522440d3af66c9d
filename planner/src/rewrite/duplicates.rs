//! Computes once what several strata would compute alike, as the instances of one component often do.
//!
//! The strata are taken in order. One that only copies a relation, or that equals an earlier one but for the names of its
//! members, is a duplicate. Later rules read the original in its place, so whole chains of strata come to be equal.

use std::borrow::Cow;
use std::collections::HashMap;

use draupnir_ir::{Argument, Expr, Functor, Literal, Program, RelationId, Rule, Stratum, Traits};

use crate::inspect::{has_given_rows, is_set, relations_in, rules_by_head};
use crate::rules::{copy_rule, for_each_atom_mut};
use crate::sets::sorted_set;

/// The earlier strata of one outline that a stratum is compared with. It keeps the search linear, and a component
/// seldom has more instances that differ only in their constants.
const MOST_COMPARED: usize = 8;

/// What equal strata have in common, and unequal ones seldom do: for each member its facts, and for each of its rules
/// the relations that it reads.
type Outline = Vec<(usize, Vec<Vec<RelationId>>)>;

struct Duplicates<'p> {
    program: &'p Program,
    /// For each relation, the places of its rules and of its subsumption clauses.
    rules_of: [Vec<Vec<usize>>; 2],
    /// For each relation, the one that is read in its place.
    originals: Vec<RelationId>,
}

pub(super) fn share_duplicates(program: &mut Cow<Program>) {
    let originals = Duplicates::find(program);
    let is_duplicate = |relation: RelationId| originals[relation] != relation;
    if !(0..originals.len()).any(is_duplicate) {
        return;
    }
    let Program { relations, rules, subsumptions, join_hints, strata, .. } = program.to_mut();
    join_hints.iter_mut().flatten().for_each(|relation| *relation = originals[*relation]);
    for rules in [&mut *rules, subsumptions] {
        rules.retain(|rule| !is_duplicate(rule.head));
        rules
            .iter_mut()
            .for_each(|rule| for_each_atom_mut(&mut rule.body, &mut |it| it.relation = originals[it.relation]));
    }
    for (id, relation) in relations.iter_mut().enumerate().filter(|&(id, _)| is_duplicate(id)) {
        relation.traits = Traits::default();
        relation.aggregate = None;
        relation.facts.clear();
        rules.push(copy_rule(relation, id, originals[id]));
    }
    for stratum in std::mem::take(strata) {
        match is_duplicate(stratum.relations[0]) {
            true => {
                strata.extend(stratum.relations.iter().map(|&id| Stratum { relations: vec![id], recursive: false }))
            }
            false => strata.push(stratum),
        }
    }
}

impl<'p> Duplicates<'p> {
    /// For each relation the first that is equal to it.
    fn find(program: &'p Program) -> Vec<RelationId> {
        let rules_of = [&program.rules, &program.subsumptions].map(|rules| rules_by_head(program, rules));
        let mut this = Self { program, rules_of, originals: (0..program.relations.len()).collect() };
        let mut is_open = program.needed_relations();
        program.relations.iter().filter_map(|it| it.traits.delta_of).for_each(|observed| is_open[observed] = false);
        let mut seen = HashMap::<Outline, Vec<&Stratum>>::new();
        for stratum in &program.strata {
            let members = &stratum.relations;
            if !members.iter().all(|&member| is_open[member] && this.may_share(member)) {
                continue;
            }
            if let Some(source) = this.copied(stratum) {
                this.originals[members[0]] = this.originals[source];
                continue;
            }
            let alike = seen.entry(this.outline(members)).or_default();
            match alike.iter().find(|earlier| this.are_equal(&earlier.relations, members)) {
                Some(earlier) => {
                    members.iter().zip(&earlier.relations).for_each(|(&it, &first)| this.originals[it] = first)
                }
                None => alike.extend((alike.len() < MOST_COMPARED).then_some(stratum)),
            }
        }
        this.originals
    }

    /// The rules of a relation, and then its subsumption clauses.
    fn rules(&self, relation: RelationId) -> impl Iterator<Item = &'p Rule> {
        let lists = [&self.program.rules, &self.program.subsumptions].into_iter().zip(&self.rules_of);
        lists.flat_map(move |(rules, places)| places[relation].iter().map(move |&place| &rules[place]))
    }

    /// Whether its rules and facts alone determine a relation, and a copy of it would be no larger than it is stored.
    fn may_share(&self, id: RelationId) -> bool {
        let relation = &self.program.relations[id];
        let traits = &relation.traits;
        relation.inputs.is_empty()
            && !traits.is_external
            && traits.delta_of.is_none()
            && traits.magic.is_none()
            && !(traits.is_equivalence && relation.is_output())
            && !self.rules(id).any(|rule| rule.calls(Functor::Counter))
    }

    /// The relation that a stratum does nothing but copy. An output needs a flow of its own in any case.
    fn copied(&self, stratum: &Stratum) -> Option<RelationId> {
        let id = stratum.relations[0];
        let relation = &self.program.relations[id];
        let &[place] = &self.rules_of[0][id][..] else { return None };
        let Rule { terms, body, .. } = &self.program.rules[place];
        let [Literal::Atom(atom)] = &body[..] else { return None };
        let variables: Vec<_> = atom.arguments.iter().filter_map(Argument::variable).collect();
        let is_copy = sorted_set(variables.clone()).len() == atom.arguments.len()
            && variables.into_iter().map(Expr::Variable).eq(terms.iter().cloned());
        let is_plain = || is_set(self.program, id) && relation.aggregate.is_none() && !has_given_rows(relation);
        (is_copy && !stratum.recursive && !relation.is_output() && is_plain()).then_some(atom.relation)
    }

    /// A number for a relation that is the same in equal strata. Members count down from the greatest.
    fn neutral(&self, members: &[RelationId], relation: RelationId) -> RelationId {
        members.binary_search(&relation).map_or(self.originals[relation], |place| RelationId::MAX - place)
    }

    fn outline(&self, members: &[RelationId]) -> Outline {
        let reads = |rule: &Rule| relations_in(&rule.body).into_iter().map(|it| self.neutral(members, it)).collect();
        let member = |&id: &RelationId| (self.program.relations[id].facts.len(), self.rules(id).map(reads).collect());
        members.iter().map(member).collect()
    }

    /// Whether two strata of one outline give the same rows in each round.
    fn are_equal(&self, ours: &[RelationId], theirs: &[RelationId]) -> bool {
        let body = |members: &[RelationId], rule: &Rule| {
            let mut body = rule.body.clone();
            for_each_atom_mut(&mut body, &mut |atom| atom.relation = self.neutral(members, atom.relation));
            body
        };
        let rules_are_equal = |(one, other): (&Rule, &Rule)| {
            (&one.terms, one.aggregated) == (&other.terms, other.aggregated)
                && one.variables.iter().map(|it| it.kind).eq(other.variables.iter().map(|it| it.kind))
                && body(ours, one) == body(theirs, other)
        };
        ours.iter().zip(theirs).all(|(&our, &their)| {
            let [one, other] = [our, their].map(|id| &self.program.relations[id]);
            (&one.traits, one.aggregate, &one.facts) == (&other.traits, other.aggregate, &other.facts)
                && one.columns.iter().map(|it| it.kind).eq(other.columns.iter().map(|it| it.kind))
                && self.rules_of[0][our].len() == self.rules_of[0][their].len()
                && self.rules(our).zip(self.rules(their)).all(rules_are_equal)
        })
    }
}
