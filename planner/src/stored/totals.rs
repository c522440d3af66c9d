//! The sums that the loops of functions have become. Each is a relation of its own, to which a change is simply added.

use std::ops::Range;

use draupnir_ir::{
    Aggregate, Argument, Atom, Call, Column, Comparison, Constant, Expr, Fold, Functor, HeadAggregate, Kind, Literal,
    Part, Program, Relation, RelationId, Rule, Stratum, WordSize,
};

use super::draft::{Draft, bind, fresh};
use super::{Job, Model, Role, copy_rule, plain_like};
use crate::lower::Groups;

/// Adds a relation for each sum that can be kept so, has its rule read that, and gives their ids. The rules of
/// `asked` are left alone.
pub(super) fn separate(program: &mut Program, is_transient: &[bool], asked: Option<RelationId>) -> Range<RelationId> {
    let (first, is_wide) = (program.relations.len(), program.word_size == WordSize::Bits64);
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
    Literal::Aggregate(sum.clone()).for_each_call(&mut |call| {
        let is_numbered = matches!(call.functor, Functor::Ord | Functor::FromOrd | Functor::Counter | Functor::Round);
        is_timeless &= !is_numbered && !call.can_fail();
    });
    (sum.function, sum.part()) == (Fold::Sum, Some(&Part::Variable))
        && is_timeless
        && sum.body.iter().all(is_plain)
        && sum.injected.iter().all(is_grouped)
}

fn keep(program: &mut Program, first: RelationId, (index, place): (usize, usize), mut sum: Aggregate) {
    let (id, rule) = (program.relations.len(), &mut program.rules[index]);
    let (is_float, key) =
        (rule.variables[sum.result].kind == Kind::Float, sum.injected.iter().copied().map(Expr::Variable));
    let of_target = |functor, kind| {
        Expr::Call(Box::new(Call::new(functor, [Kind::Float, kind], vec![sum.target.clone()], rule.span)))
    };
    let split =
        |high| vec![of_target(Functor::Bucket(high), Kind::Unsigned), of_target(Functor::Addend(high), Kind::Number)];
    let values = if is_float { vec![split(false), split(true)] } else { vec![vec![sum.target.clone()]] };
    let adding = |value| Rule {
        head: id,
        terms: key.clone().chain(value).collect(),
        aggregated: true,
        body: sum.body.clone(),
        ..rule.clone()
    };
    let rules: Vec<Rule> = values.into_iter().map(adding).collect();
    let column = |term: &Expr| Column { name: "value".into(), kind: term.kind(&rule.variables) };
    let columns: Vec<Column> = rules[0].terms.iter().map(column).collect();

    let mut held: Vec<usize> = columns[sum.injected.len()..].iter().map(|column| fresh(rule, column.kind)).collect();
    let arguments = sum.injected.iter().chain(&held).copied().map(Argument::Variable).collect();
    (sum.body, sum.target) =
        (vec![Literal::Atom(Atom { relation: id, arguments })], Expr::Variable(held.remove(held.len() - 1)));
    for (user, &bucket) in sum.user.iter_mut().zip(&held) {
        (user.part, user.terms) = (Part::Buckets, vec![Expr::Variable(bucket)]);
    }
    // A rule that is added later may come before this one, but never in the text.
    let call = sum.user.as_ref().map_or(0, |user| user.span.start);
    rule.body[place] = Literal::Aggregate(sum);

    let (head, stem) = (rule.head, format!("{}:total{call}.", program.relations[rule.head].name));
    let name = format!("{stem}{}", program.relations[first..].iter().filter(|it| it.name.starts_with(&stem)).count());
    let (aggregate, shapes) =
        (Some(HeadAggregate { column: columns.len() - 1, function: Fold::Sum }), vec![None; columns.len()]);
    program.relations.push(Relation { columns, shapes, aggregate, ..plain_like(&program.relations[head], name) });
    let before = program.strata.iter().position(|stratum| stratum.relations.contains(&head)).unwrap_or_default();
    program.strata.insert(before, Stratum { relations: vec![id], recursive: false });
    program.rules.extend(rules);
}

impl Model {
    /// Gives the [`Role::Old`] and the [`Role::New`] rows of the sums that have changed. One that is now zero has no row.
    ///
    /// The change of a join is, for each atom, its own change joined with the new rows of those before it and the old rows
    /// of those after.
    pub(super) fn change_totals(&self, member: RelationId) -> Job {
        let (mut draft, declared) = (Draft::new(self), &self.program.relations[member]);
        let [change, next] = [(); 2].map(|()| draft.like((member, Role::New)));
        [change, next].into_iter().for_each(|id| draft.program.relations[id].aggregate = declared.aggregate);
        let (last, kind) = (declared.columns.len() - 1, declared.columns[declared.columns.len() - 1].kind);
        let zero = Expr::Constant(if kind == Kind::Unsigned { Constant::Unsigned(0) } else { Constant::Number(0) });
        for rule in self.rules(member) {
            let atoms = rule.body.iter().filter(|literal| matches!(literal, Literal::Atom(_))).count();
            for (changed, role) in (0..atoms).flat_map(|atom| [(atom, Role::Added), (atom, Role::Removed)]) {
                let mut roles = std::iter::repeat_n(Role::New, changed).chain([role]);
                let mut step =
                    draft.reading(rule, |draft, read| draft.mount((read, roles.next().unwrap_or(Role::Old))));
                if role == Role::Removed {
                    let operands = vec![zero.clone(), step.terms[last].clone()];
                    let negation = Call::new(Functor::Subtract, [kind; 2], operands, rule.span);
                    step.terms[last] = Expr::Call(Box::new(Call { is_checked: self.program.is_checked, ..negation }));
                }
                draft.program.rules.push(Rule { head: change, ..step });
            }
        }
        let (stale, renewed) = (draft.result((member, Role::Old)), draft.result((member, Role::New)));
        let mut old = copy_rule(declared, stale, draft.mount((member, Role::Old)));
        bind(&mut old, change, (0..=last).map(|column| (column < last).then_some(Expr::Variable(column))));
        let mut new = copy_rule(declared, renewed, next);
        new.body.push(Literal::Compare(Comparison::NotEqual, Expr::Variable(last), zero));
        let sums = [stale, change].map(|from| Rule { aggregated: true, ..copy_rule(declared, next, from) });
        draft.program.rules.extend([old, new].into_iter().chain(sums));
        draft.finish(Groups::Demanded)
    }
}
