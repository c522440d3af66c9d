//! The sums that the loops of functions have become. Each is a relation of its own, to which a change is simply added.

use std::ops::Range;

use draupnir_ir::{
    Aggregate, Argument, CallPart, Comparison, Expr, Fold, Functor, HeadAggregate, Kind, Literal, Program, Relation,
    RelationId, Rule, Stratum, WordSize,
};

use super::job::{JobBuilder, of_terms};
use super::{Job, Model, Role};
use crate::inspect::{atoms, is_volatile};
use crate::lower::Eagerness;
use crate::rules::{ANY, as_terms, call, copy_rule, fresh, holds, integer};

/// Adds a relation for each sum that can be kept so, has its rule read that, and gives their ids. The rules of
/// `asked` are left alone.
pub(super) fn separate(program: &mut Program, is_transient: &[bool], asked: Option<RelationId>) -> Range<RelationId> {
    let first = program.relations.len();
    let is_wide = program.word_size == WordSize::Bits64;
    for index in (0..program.rules.len()).filter(|_| is_wide) {
        for place in 0..program.rules[index].body.len() {
            let rule = &program.rules[index];
            if let Literal::Aggregate(sum) = &rule.body[place]
                && !is_transient[rule.head]
                && Some(rule.head) != asked
                && can_be_kept(sum, is_transient)
            {
                keep(program, first, (index, place), sum.clone());
            }
        }
    }
    first..program.relations.len()
}

/// Whether each change of an atom adds or takes whole items, of known groups.
fn can_be_kept(sum: &Aggregate, is_transient: &[bool]) -> bool {
    let is_plain = |literal: &Literal| match literal {
        Literal::Atom(atom) => !is_transient[atom.relation] && !atom.arguments.contains(&Argument::Wildcard),
        other => matches!(other, Literal::Compare(..)),
    };
    let is_grouped = |&key: &usize| sum.body.iter().any(|it| matches!(it, Literal::Atom(_)) && it.names(key));
    let mut is_timeless = true;
    Literal::Aggregate(sum.clone()).for_each_call(&mut |it| is_timeless &= !is_volatile(it.functor) && !it.can_fail());
    (sum.function, sum.part()) == (Fold::Sum, Some(&CallPart::Variable))
        && is_timeless
        && sum.body.iter().all(is_plain)
        && sum.injected.iter().all(is_grouped)
}

/// Adds the relation of one sum, which is at a place in the body of a rule, and has that rule read it.
fn keep(program: &mut Program, first: RelationId, (index, place): (usize, usize), mut sum: Aggregate) {
    let id = program.relations.len();
    let rule = &mut program.rules[index];
    let head = rule.head;
    // A rule that is added later may come before this one, but never in the text.
    let stem = format!("{}:total{}.", program.relations[head].name, sum.user.as_ref().map_or(0, |it| it.span.start));
    let name = format!("{stem}{}", program.relations[first..].iter().filter(|it| it.name.starts_with(&stem)).count());

    let of_target = |functor, kind| call(functor, [Kind::Float, kind], vec![sum.target.clone()], rule.span, false);
    let split =
        |high| vec![of_target(Functor::Bucket(high), Kind::Unsigned), of_target(Functor::Addend(high), Kind::Number)];
    let is_float = rule.variables[sum.result].kind == Kind::Float;
    let values = if is_float { vec![split(false), split(true)] } else { vec![vec![sum.target.clone()]] };
    let adding = |value| {
        let terms = [as_terms(&sum.injected), value].concat();
        Rule { head: id, terms, aggregated: true, body: sum.body.clone(), ..rule.clone() }
    };
    let rules: Vec<Rule> = values.into_iter().map(adding).collect();
    let totals = of_terms(&program.relations[head], rule, &rules[0].terms);

    let values = &totals.columns[sum.injected.len()..];
    let held: Vec<usize> = values.iter().map(|column| fresh(&mut rule.variables, column.kind)).collect();
    sum.body = vec![holds(id, &[&sum.injected[..], &held].concat())];
    sum.target = Expr::Variable(held[held.len() - 1]);
    if let Some(user) = sum.user.as_mut().filter(|_| is_float) {
        user.part = CallPart::Buckets;
        user.terms = as_terms(&held[..1]);
    }
    rule.body[place] = Literal::Aggregate(sum);

    let aggregate = Some(HeadAggregate { column: totals.columns.len() - 1, function: Fold::Sum });
    program.relations.push(Relation { name, aggregate, ..totals });
    let before = program.strata.iter().position(|stratum| stratum.relations.contains(&head)).unwrap_or_default();
    program.strata.insert(before, Stratum { relations: vec![id], recursive: false });
    program.rules.extend(rules);
}

impl Model {
    /// Gives the [`Role::Old`] and the [`Role::New`] rows of the sums that have changed. A sum that has come to zero
    /// has no row.
    ///
    /// The change of a join is, for each atom, its own change joined with the new rows of those before it and the old
    /// rows of those after.
    pub(super) fn change_totals(&self, member: RelationId) -> Job {
        let mut job = JobBuilder::new(self);
        let declared = &self.program.relations[member];
        let [change, next] = [(); 2].map(|()| job.like(member, Role::New));
        [change, next].into_iter().for_each(|id| job.program.relations[id].aggregate = declared.aggregate);
        let last = declared.columns.len() - 1;
        let kind = declared.columns[last].kind;
        for rule in self.rules(member) {
            let atoms = 0..atoms(&rule.body).count();
            for (changed, role) in atoms.flat_map(|atom| [(atom, Role::Added), (atom, Role::Removed)]) {
                let mut roles = std::iter::repeat_n(Role::New, changed).chain([role]);
                let mut step =
                    job.reading(rule, &mut |job, read| job.external(read, roles.next().unwrap_or(Role::Old)));
                if role == Role::Removed {
                    let operands = vec![integer(kind, 0), step.terms[last].clone()];
                    step.terms[last] = call(Functor::Subtract, [kind; 2], operands, rule.span, self.program.is_checked);
                }
                job.add_rule(change, step);
            }
        }
        let [stale, renewed] = [Role::Old, Role::New].map(|role| job.result(member, role));
        let mut old = copy_rule(declared, stale, job.external(member, Role::Old));
        old.body.push(holds(change, &Vec::from_iter((0..last).chain([ANY]))));
        let mut new = copy_rule(declared, renewed, next);
        new.body.push(Literal::Compare(Comparison::NotEqual, Expr::Variable(last), integer(kind, 0)));
        let sums = [stale, change].map(|from| Rule { aggregated: true, ..copy_rule(declared, next, from) });
        job.program.rules.extend([old, new].into_iter().chain(sums));
        job.finish(Eagerness::Demanded)
    }
}
