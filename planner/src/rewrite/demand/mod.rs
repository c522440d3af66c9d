//! Demand-driven evaluation, or magic sets: a relation that is only ever asked for some keys is derived for those
//! alone.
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

use draupnir_ir::{Argument, Atom, Expr, Literal, Program, Relation, RelationId, Rule, Stratum};

use self::attempt::{Adornment, Attempt, Openness, demanded};
use self::passing::Passing;
use crate::inspect::{
    calls_volatile, has_given_rows, is_generated, needs_reconciling, relations_in, rules_by_head, strata_by_relation,
};
use crate::rules::{copy_rule, holds};

/// Each attempt finds the strata that are better evaluated in full, and the next does without copying them. The last is
/// right even if it does some work twice.
const ATTEMPTS: usize = 16;

/// The program that is rewritten, with what does not change from one attempt to the next.
struct Original<'p> {
    program: &'p Program,
    /// For each relation, the places of its rules, the places of its subsumption clauses, and its stratum.
    rules_of: Vec<Vec<usize>>,
    subsumptions_of: Vec<Vec<usize>>,
    stratum_of: Vec<usize>,
}

pub(super) fn restrict_to_demand(program: &mut Cow<Program>) {
    let [rules_of, subsumptions_of] =
        [&program.rules, &program.subsumptions].map(|rules| rules_by_head(program, rules));
    let original = Original { program, rules_of, subsumptions_of, stratum_of: strata_by_relation(program) };
    let openness = original.openness();
    if openness.iter().all(|&open| open == Openness::Never) {
        return;
    }
    let mut attempt = original.attempt(openness);
    for _ in 1..ATTEMPTS {
        let Some(openness) = attempt.learn() else { break };
        attempt = original.attempt(openness);
    }
    let Attempt { relations, rules, callers, made_for, is_full, copied, .. } = attempt;
    if relations.is_empty() {
        return;
    }
    // What is left of a relation that is only read through copies is its facts and inputs.
    let is_replaced = |stratum: usize| copied[stratum] > 0 && !is_full[stratum];
    let stratum_of = original.stratum_of;
    let program = program.to_mut();
    callers.into_iter().for_each(|(place, rule)| program.rules[place] = rule);
    program.rules.retain(|rule| !is_replaced(stratum_of[rule.head]));
    program.rules.extend(rules);
    program.relations.extend(relations);
    for (index, stratum) in std::mem::take(&mut program.strata).into_iter().enumerate() {
        if !made_for[index].is_empty() {
            program.strata.extend(program.strata_of(&made_for[index]));
        }
        let alone = |&id: &RelationId| Stratum { relations: vec![id], recursive: false };
        match is_replaced(index) {
            true => program.strata.extend(stratum.relations.iter().map(alone)),
            false => program.strata.push(stratum),
        }
    }
}

impl<'p> Original<'p> {
    fn rules(&self, relation: RelationId) -> impl Iterator<Item = &'p Rule> {
        self.rules_of[relation].iter().map(|&place| &self.program.rules[place])
    }

    /// For each stratum, when it may be copied before any attempt has shown more.
    fn openness(&self) -> Vec<Openness> {
        let program = self.program;
        let observed: HashSet<RelationId> = program.relations.iter().filter_map(|it| it.traits.delta_of).collect();
        let is_plain = |&id: &RelationId| {
            let relation @ Relation { traits, .. } = &program.relations[id];
            let is_set = !needs_reconciling(traits) && self.subsumptions_of[id].is_empty();
            let is_free = traits.size_limit.is_none() && traits.magic != Some(false) && !observed.contains(&id);
            is_set && is_free && relation.aggregate.is_none() && !relation.is_output() && !self.rules_of[id].is_empty()
        };
        let mut openness: Vec<Openness> = Vec::with_capacity(program.strata.len());
        for stratum in &program.strata {
            let rules: Vec<&Rule> = stratum.relations.iter().flat_map(|&member| self.rules(member)).collect();
            let is_open = |read: RelationId| openness.get(self.stratum_of[read]) == Some(&Openness::Always);
            let pays =
                || stratum.recursive || rules.iter().any(|rule| relations_in(&rule.body).into_iter().any(is_open));
            // Deriving less must not hide an error.
            let can_fail =
                |rule: &&Rule| rule.terms.iter().any(Expr::can_fail) || rule.body.iter().any(Literal::can_fail);
            openness.push(match stratum.relations.iter().all(is_plain) && !rules.iter().copied().any(calls_volatile) {
                false => Openness::Never,
                true if pays() && !rules.iter().any(can_fail) => Openness::Always,
                true => Openness::IfAsked,
            });
        }
        openness
    }

    /// Walks once from the outputs down, copies what is demanded, and marks what is read in full.
    fn attempt(&self, openness: Vec<Openness>) -> Attempt<'_> {
        let program = self.program;
        let mut attempt = Attempt::new(program, &self.stratum_of, openness);
        for (index, stratum) in program.strata.iter().enumerate().rev() {
            if attempt.is_full[index] {
                let clauses = stratum.relations.iter().flat_map(|&member| &self.subsumptions_of[member]);
                clauses.for_each(|&place| attempt.read_in_full(&program.subsumptions[place].body));
                stratum.relations.iter().for_each(|&member| self.restrict_callers(&mut attempt, member));
                while let Some((key, copy)) = attempt.waiting.pop() {
                    self.fill(&mut attempt, key, copy);
                }
                attempt.finish_stratum(index);
            }
        }
        attempt
    }

    /// Has the rules of a relation that is evaluated in full read copies, where they can.
    fn restrict_callers(&self, attempt: &mut Attempt, relation: RelationId) {
        let traits = &self.program.relations[relation].traits;
        traits.delta_of.inspect(|&observed| attempt.is_full[self.stratum_of[observed]] = true);
        for (&place, rule) in self.rules_of[relation].iter().zip(self.rules(relation)) {
            let may_copy = |read| attempt.mode(read, traits.magic == Some(true)).is_some();
            let is_worth_a_look = relations_in(&rule.body).into_iter().any(may_copy) && !calls_volatile(rule);
            let caller = is_worth_a_look.then(|| Passing::in_caller(attempt, rule));
            attempt.read_in_full(&caller.as_ref().unwrap_or(rule).body);
            attempt.callers.extend(caller.map(|caller| (place, caller)));
        }
    }

    /// Adds the rules of a copy.
    fn fill(&self, attempt: &mut Attempt, (id, is_asked, given): Adornment, copy: RelationId) {
        for rule in self.rules(id) {
            let guarded = Passing::in_copy(attempt, rule, guard(rule, &given, copy), is_asked);
            attempt.read_in_full(&guarded.body);
            attempt.rules.push(Rule { head: copy, ..guarded });
        }
        if has_given_rows(&self.program.relations[id]) {
            let mut rule = copy_rule(&self.program.relations[id], copy, id);
            rule.body.push(holds(demanded(copy), &given));
            attempt.rules.push(rule);
        }
    }
}

/// The atom that says that the head of a rule is demanded. It leaves open what only the body can compute.
fn guard(rule: &Rule, given: &[usize], copy: RelationId) -> Atom {
    let argument = |&column: &usize| match &rule.terms[column] {
        &Expr::Variable(variable) if !is_generated(&rule.body, variable) => Argument::Variable(variable),
        Expr::Constant(constant) => Argument::Constant(constant.clone()),
        _ => Argument::Wildcard,
    };
    Atom { relation: demanded(copy), arguments: given.iter().map(argument).collect() }
}
