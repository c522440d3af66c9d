//! The jobs that find one step of a proof: a binding of a rule that gives a row, from rows of lower ranks.

use std::ops::Range;

use draupnir_ir::{Argument, Atom, Expr, Functor, Kind, Literal, Part, RelationId, Rule, Span, Type, Variable};

use super::draft::{Draft, bind, bind_ranked, fill, rank_below, terms_of};
use super::{Job, Model, Role, is_numbered};
use crate::lower::Groups;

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
        let members = &self.stratum(relation).relations;
        let mut rules = self.steps(relation);
        rules.sort_by_key(|(rule, _)| {
            rule.body.iter().any(|it| matches!(it, Literal::Atom(it) if members.contains(&it.relation)))
        });
        let witness = |(rule, is_written): (Rule, bool)| {
            let mut draft = Draft::new(self);
            let mut body = draft.reading(&rule, |draft, read| match members.contains(&read) {
                true => draft.mount((read, Role::New)),
                false => draft.latest(read),
            });
            let folded =
                self.program.relations[relation].aggregate.filter(|_| self.is_total(relation)).map(|it| it.column);
            let goal =
                rule.terms.iter().enumerate().map(|(column, term)| (Some(column) != folded).then(|| term.clone()));
            bind(&mut body, draft.mount((relation, Role::Goal)), goal);
            let rank =
                self.needs_ranks(relation).then(|| bind_ranked(&mut body, draft.mount((relation, Role::Ranked))).1);
            let (mut terms, mut premises, mut shapes) = (Vec::new(), Vec::new(), Vec::new());
            for (place, literal) in rule.body.iter().enumerate() {
                let start = terms.len();
                let mut column = |term: Expr| {
                    terms.push(term);
                    terms.len() - 1
                };
                premises.push(match literal {
                    Literal::Atom(Atom { relation, .. }) => {
                        let row = fill(&mut body, place, &self.program.relations[*relation].columns);
                        if let Some(rank) = rank.filter(|_| members.contains(relation)) {
                            rank_below(&mut body, draft.mount((*relation, Role::Ranked)), &row, rank);
                        }
                        terms.extend(terms_of(&row));
                        Premise::Row(*relation, start..terms.len())
                    }
                    Literal::Negated(atom) => Premise::Absent(
                        atom.relation,
                        atom.arguments.iter().map(|it| it.term().map(&mut column)).collect(),
                    ),
                    Literal::Aggregate(it) => {
                        let name =
                            match it.user.as_deref().map(|user| (&user.part, &self.program.functors[user.functor])) {
                                None => it.function.to_string(),
                                Some((Part::Step, _)) => "fold".into(),
                                Some((Part::Call { .. }, callee)) => format!("@{}", callee.name),
                                Some((_, callee)) => format!("{} in @{}", it.function, callee.name),
                            };
                        let function =
                            it.user.as_ref().and_then(|it| self.program.functors[it.functor].function.as_ref());
                        if let Some(&Type::Record(shape)) = function.map(|function| &function.result)
                            && rule.variables[it.result].kind == Kind::Record
                        {
                            shapes.push((start, shape));
                        }
                        Premise::Fold(name, column(Expr::Variable(it.result)))
                    }
                    _ => continue,
                });
            }
            let head = draft.for_terms(&body, &terms);
            shapes.into_iter().for_each(|(column, shape)| draft.program.relations[head].shapes[column] = Some(shape));
            draft.want(head, (relation, Role::Goal));
            draft.rule(head, terms, body);
            Witness { job: draft.finish(Groups::Demanded), span: is_written.then_some(rule.span), premises }
        };
        rules.into_iter().map(witness).collect()
    }

    /// Gives [`Role::Ranked`] rows to a stratum that has none stored, by deriving its rows from each other once more.
    /// If it has [groups](Self::group_key), only to that of its [`Role::Goal`].
    pub fn replay(&self, relation: RelationId) -> Job {
        let (mut draft, members) = (Draft::new(self), &self.stratum(relation).relations);
        let copies: Vec<RelationId> = members.iter().map(|&member| draft.like((member, Role::New))).collect();
        for (&member, &copy) in members.iter().zip(&copies) {
            for (rule, _) in self.steps(member) {
                let mut rule = draft.reading(&rule, |draft, read| match members.binary_search(&read) {
                    Ok(at) => copies[at],
                    Err(_) => draft.latest(read),
                });
                let terms = rule.terms.clone();
                if let Some(key) = self.group_key(member) {
                    let goal =
                        terms.iter().enumerate().map(|(column, term)| key.contains(&column).then(|| term.clone()));
                    bind(&mut rule, draft.mount((member, Role::Goal)), goal);
                }
                let row = bind(&mut rule, draft.mount((member, Role::New)), terms.into_iter().map(Some));
                draft.rule(copy, terms_of(&row), rule);
            }
            let observer = draft.observer(member, copy);
            draft.want(observer, (member, Role::Ranked));
        }
        draft.finish(if self.group_key(relation).is_some() { Groups::Demanded } else { Groups::Cheapest })
    }

    /// The rules of a relation whose values do not depend on when they run, each with whether it is written.
    fn steps(&self, relation: RelationId) -> Vec<(Rule, bool)> {
        let is_timeless = |rule: &&Rule| !is_numbered(rule) && !rule.calls(Functor::Round);
        let written = self.rules(relation).filter(is_timeless).map(|rule| (rule.clone(), true));
        let declared = &self.program.relations[relation];
        let implied = |(head, body): ([usize; 2], &[[usize; 2]])| {
            let atom =
                |pair: &[usize; 2]| Literal::Atom(Atom { relation, arguments: pair.map(Argument::Variable).into() });
            let variables =
                ["x", "y", "z"].map(|name| Variable { name: name.into(), kind: declared.columns[0].kind }).into();
            let (terms, body) = (head.map(Expr::Variable).into(), body.iter().map(atom).collect());
            (Rule { head: relation, terms, aggregated: false, body, variables, span: declared.span }, false)
        };
        let laws: [(_, &[_]); 3] = [([1, 0], &[[0, 1]]), ([0, 0], &[[0, 1]]), ([0, 2], &[[0, 1], [1, 2]])];
        written.chain(laws.into_iter().filter(|_| declared.traits.is_equivalence).map(implied)).collect()
    }
}
