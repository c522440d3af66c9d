//! The jobs that find one step of a proof: a binding of a rule that gives a row, from rows of lower ranks.

use std::ops::Range;

use draupnir_ir::{Aggregate, Atom, CallPart, Expr, Kind, Literal, RelationId, Rule, Span, Type};

use super::job::{JobBuilder, bind, bind_ranked, bind_some, fill, rank_below, terms_of};
use super::{Job, Model, Role};
use crate::inspect::{calls_volatile, joins_any};
use crate::lower::Eagerness;
use crate::rules::{as_terms, column, holds, rule_over};
use crate::sort::sort_by_key;

/// Finds the bindings of one rule that give the [`Role::Goal`] of its relation, as its [`Role::Goal`] rows.
pub struct Witness {
    /// The job.
    pub job: Job,
    /// The rule, unless it is one that an `eqrel` implies.
    pub span: Option<Span>,
    /// What the columns of a binding stand for.
    pub premises: Vec<Premise>,
}

/// A literal of a rule that reads relations.
pub enum Premise {
    /// A row, in these columns.
    Row(RelationId, Range<usize>),
    /// A negated atom, with a column for each argument that is no wildcard.
    Absent(RelationId, Vec<Option<usize>>),
    /// The name of an aggregate or of a call with a body, and the column of its value.
    Fold(String, usize),
}

impl Model {
    /// Whether a relation has all the items of a group for premises, and not one.
    pub fn is_total(&self, relation: RelationId) -> bool {
        self.program.relations[relation].aggregate.is_some_and(|aggregate| !aggregate.function.is_extreme())
    }

    /// Whether the proofs of a relation descend ranks.
    pub fn needs_ranks(&self, relation: RelationId) -> bool {
        self.stratum(relation).recursive || self.program.relations[relation].traits.is_equivalence
    }

    /// A witness for each rule that can be tried by itself, those that end a recursion first.
    pub fn witnesses(&self, relation: RelationId) -> Vec<Witness> {
        let mut rules = self.steps(relation);
        sort_by_key(&mut rules, |(rule, _)| joins_any(&rule.body, &self.stratum(relation).relations));
        rules.iter().map(|(rule, is_written)| self.witness(rule, *is_written)).collect()
    }

    fn witness(&self, rule: &Rule, is_written: bool) -> Witness {
        let relation = rule.head;
        let members = &self.stratum(relation).relations;
        let mut job = JobBuilder::new(self);
        let read = &mut |job: &mut JobBuilder, it| {
            if members.contains(&it) { job.external(it, Role::New) } else { job.latest(it) }
        };
        let mut body = job.reading(rule, read);
        let folded = self.program.relations[relation].aggregate.filter(|_| self.is_total(relation));
        bind_goal(&mut job, &mut body, &|column| folded.is_none_or(|it| it.column != column));
        let rank = self.needs_ranks(relation).then(|| bind_ranked(&mut body, job.external(relation, Role::Ranked)).1);
        let mut terms = Vec::new();
        let mut premises = Vec::new();
        let mut shapes = Vec::new();
        for (place, literal) in rule.body.iter().enumerate() {
            let start = terms.len();
            let mut column = |term: Expr| {
                terms.push(term);
                terms.len() - 1
            };
            premises.push(match literal {
                &Literal::Atom(Atom { relation, .. }) => {
                    let row = fill(&mut body, place, &self.program.relations[relation].columns);
                    if let Some(rank) = rank.filter(|_| members.contains(&relation)) {
                        rank_below(&mut body, job.external(relation, Role::Ranked), &row, rank);
                    }
                    terms.extend(terms_of(&row));
                    Premise::Row(relation, start..terms.len())
                }
                Literal::Negated(Atom { relation, arguments }) => {
                    Premise::Absent(*relation, arguments.iter().map(|it| it.term().map(&mut column)).collect())
                }
                Literal::Aggregate(fold) => {
                    let function =
                        fold.user.as_ref().and_then(|it| self.program.functors[it.functor].function.as_ref());
                    if let Some(&Type::Record(shape)) = function.map(|function| &function.result)
                        && rule.variables[fold.result].kind == Kind::Record
                    {
                        shapes.push((start, shape));
                    }
                    Premise::Fold(self.name_of_fold(fold), column(Expr::Variable(fold.result)))
                }
                _ => continue,
            });
        }
        let head = job.for_terms(&body, &terms);
        shapes.into_iter().for_each(|(column, shape)| job.program.relations[head].shapes[column] = Some(shape));
        job.want(head, (relation, Role::Goal));
        job.add_plain(head, Rule { terms, ..body });
        Witness { job: job.finish(Eagerness::Demanded), span: is_written.then_some(rule.span), premises }
    }

    /// What an aggregate or a call with a body is called.
    pub fn name_of_fold(&self, fold: &Aggregate) -> String {
        match fold.user.as_deref().map(|user| (&user.part, &self.program.functors[user.functor].name)) {
            None => fold.function.to_string(),
            Some((CallPart::Step, _)) => "fold".into(),
            Some((CallPart::Call { .. }, callee)) => format!("@{callee}"),
            Some((_, callee)) => format!("{} in @{callee}", fold.function),
        }
    }

    /// Gives [`Role::Ranked`] rows to a stratum that has none stored, by deriving its rows from each other once more.
    /// If it has [groups](Self::group_key), only to that of its [`Role::Goal`].
    pub fn replay(&self, relation: RelationId) -> Job {
        let mut job = JobBuilder::new(self);
        let members = &self.stratum(relation).relations;
        let copies: Vec<RelationId> = members.iter().map(|&member| job.like(member, Role::New)).collect();
        let read =
            &mut |job: &mut JobBuilder, it| members.binary_search(&it).map_or_else(|_| job.latest(it), |at| copies[at]);
        for (&member, &copy) in members.iter().zip(&copies) {
            for (step, _) in self.steps(member) {
                let mut rule = job.reading(&step, read);
                if let Some(key) = self.group_key(member) {
                    bind_goal(&mut job, &mut rule, &|column| key.contains(&column));
                }
                rule.terms = terms_of(&bind(&mut rule, job.external(member, Role::New), step.terms));
                job.add_plain(copy, rule);
            }
            let observer = job.observer(member, copy);
            job.want(observer, (member, Role::Ranked));
        }
        job.finish(if self.group_key(relation).is_some() { Eagerness::Demanded } else { Eagerness::Cheapest })
    }

    /// The rules of a relation whose values do not depend on when they run, each with whether it is written.
    fn steps(&self, relation: RelationId) -> Vec<(Rule, bool)> {
        let written = self.rules(relation).filter(|rule| !calls_volatile(rule)).map(|rule| (rule.clone(), true));
        written.chain(self.laws(relation).into_iter().map(|law| (law, false))).collect()
    }

    /// The rules that an `eqrel` implies.
    pub(super) fn laws(&self, relation: RelationId) -> Vec<Rule> {
        let declared = &self.program.relations[relation];
        let implied = |(head, body): ([usize; 2], &[[usize; 2]])| {
            let variables = ["x", "y", "z"].map(|name| column(name, declared.columns[0].kind));
            let body = body.iter().map(|pair| holds(relation, pair)).collect();
            rule_over(&variables, declared.span, relation, as_terms(&head), body)
        };
        // An equivalence is symmetric, reflexive and transitive.
        let laws: [(_, &[_]); 3] = [([1, 0], &[[0, 1]]), ([0, 0], &[[0, 1]]), ([0, 2], &[[0, 1], [1, 2]])];
        laws.into_iter().filter(|_| declared.traits.is_equivalence).map(implied).collect()
    }
}

/// Adds to the body of a rule of the model that some columns of its head are those of the [`Role::Goal`].
fn bind_goal(job: &mut JobBuilder, rule: &mut Rule, is_bound: &dyn Fn(usize) -> bool) {
    let terms = rule.terms.iter().enumerate().map(|(column, term)| is_bound(column).then(|| term.clone())).collect();
    bind_some(rule, job.external(rule.head, Role::Goal), terms);
}
