//! Puts a job together.

use std::collections::HashMap;

use draupnir_ir::{
    Argument, Atom, Column, Comparison, Expr, Io, Kind, Literal, Origin, Place, Program, Relation, RelationId, Rule,
    Variable, VariableId,
};

use super::{Model, plain_like};
use crate::lower::{Groups, lower_with};
use crate::{FlowId, Graph};

/// Some rows that have to do with a relation of the model.
pub type Slot = (RelationId, Role);

/// Which rows.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Role {
    /// The rows before an update.
    Old,
    /// The latest.
    New,
    /// The rows that the update adds.
    Added,
    /// The rows that the update takes away.
    Removed,
    /// The latest as the start of a recursion, which adds to a copy.
    Growing,
    /// Each with its rank after it.
    Ranked,
    /// The rows that have lost their support so far, each with its rank after it.
    Dead,
    /// The rows that lost their support in the last round, each with its rank after it.
    Dying,
    /// One row that is asked about.
    Goal,
    /// One number that is above all ranks.
    Clock,
}

/// A small program, ready to run.
pub struct Job {
    /// The job's rules.
    pub program: Program,
    /// The flows of the job's rules.
    pub graph: Graph,
    /// The flows whose rows are supplied.
    pub tables: Vec<(FlowId, Slot)>,
    /// The flows that are wanted as they are stored. Other outputs are as their directives say.
    pub results: Vec<(FlowId, Slot)>,
}

pub(super) struct Draft<'m> {
    pub model: &'m Model,
    pub program: Program,
    mounts: HashMap<Slot, RelationId>,
    results: Vec<(FlowId, Slot)>,
    /// The relations of the model that it derives by their own rules, and those whose rules it has yet to take.
    derived: HashMap<RelationId, RelationId>,
    waiting: Vec<RelationId>,
}

impl<'m> Draft<'m> {
    pub fn new(model: &'m Model) -> Self {
        let &Program { ref shapes, ref functors, word_size, is_checked, text, .. } = &model.program;
        let (shapes, functors) = (shapes.clone(), functors.clone());
        let program = Program { shapes, functors, word_size, is_checked, text, ..Program::default() };
        let (mounts, results, derived, waiting) = Default::default();
        Self { model, program, mounts, results, derived, waiting }
    }

    pub fn add(&mut self, mut relation: Relation) -> RelationId {
        relation.traits.magic.get_or_insert(false);
        self.program.relations.push(relation);
        self.program.relations.len() - 1
    }

    /// A new relation with the columns of a slot.
    pub fn like(&mut self, (relation, role): Slot) -> RelationId {
        let declared = &self.model.program.relations[relation];
        let mut relation = plain_like(declared, declared.name.clone());
        if role == Role::Clock {
            (relation.columns, relation.shapes) = Default::default();
        }
        if matches!(role, Role::Ranked | Role::Dead | Role::Dying | Role::Clock) {
            relation.columns.push(Column { name: "rank".into(), kind: Kind::Unsigned });
            relation.shapes.push(None);
        }
        self.add(relation)
    }

    /// A new relation with a column for each of some terms of a rule.
    pub fn for_terms(&mut self, rule: &Rule, terms: &[Expr]) -> RelationId {
        let declared = &self.model.program.relations[rule.head];
        let column = |term: &Expr| Column { name: "value".into(), kind: term.kind(&rule.variables) };
        let (columns, shapes) = (terms.iter().map(column).collect(), vec![None; terms.len()]);
        self.add(Relation { columns, shapes, ..plain_like(declared, declared.name.clone()) })
    }

    pub fn mount(&mut self, slot: Slot) -> RelationId {
        if let Some(&id) = self.mounts.get(&slot) {
            return id;
        }
        let id = self.like(slot);
        self.program.relations[id].traits.is_external = true;
        self.mounts.insert(slot, id);
        id
    }

    /// A new relation whose rows are wanted.
    pub fn result(&mut self, slot: Slot) -> RelationId {
        let id = self.like(slot);
        self.want(id, slot);
        id
    }

    pub fn want(&mut self, id: RelationId, slot: Slot) {
        let relation = &mut self.program.relations[id];
        relation.outputs.push(kept(relation));
        self.results.push((id, slot));
    }

    /// A relation of the model as it is declared, with its rules.
    pub fn derive(&mut self, relation: RelationId) -> RelationId {
        if let Some(&id) = self.derived.get(&relation) {
            return id;
        }
        let mut declared = self.model.program.relations[relation].clone();
        declared.traits.magic = Some(self.model.is_transient[relation]);
        let id = self.add(declared);
        self.derived.insert(relation, id);
        self.waiting.push(relation);
        id
    }

    /// The latest rows of a relation, which are derived if they are not stored.
    pub fn latest(&mut self, relation: RelationId) -> RelationId {
        let is_derived = self.derived.contains_key(&relation) || self.model.is_transient[relation];
        if is_derived { self.derive(relation) } else { self.mount((relation, Role::New)) }
    }

    /// A rule of the model whose atoms read what `read` says. Its head is still the model's.
    pub fn reading(&mut self, rule: &Rule, mut read: impl FnMut(&mut Self, RelationId) -> RelationId) -> Rule {
        let mut rule = rule.clone();
        for_each_atom_mut(&mut rule.body, &mut |atom| atom.relation = read(self, atom.relation));
        rule
    }

    /// Adds a rule that does not aggregate.
    pub fn rule(&mut self, head: RelationId, terms: Vec<Expr>, body: Rule) {
        self.program.rules.push(Rule { head, terms, aggregated: false, ..body });
    }

    /// A new relation of each row of a recursive one with the round in which it came.
    pub fn observer(&mut self, relation: RelationId, observed: RelationId) -> RelationId {
        let id = self.like((relation, Role::Ranked));
        self.program.relations[id].traits.delta_of = Some(observed);
        id
    }

    pub fn finish(mut self, groups: Groups) -> Job {
        let model = self.model;
        while let Some(relation) = self.waiting.pop() {
            let head = self.derived[&relation];
            for rule in model.rules(relation) {
                let rule = self.reading(rule, Self::latest);
                self.program.rules.push(Rule { head, ..rule });
            }
            for clause in model.program.subsumptions.iter().filter(|clause| clause.head == relation) {
                let clause = self.reading(clause, Self::latest);
                self.program.subsumptions.push(Rule { head, ..clause });
            }
            let observed = model.program.relations[relation].traits.delta_of.map(|observed| self.latest(observed));
            self.program.relations[head].traits.delta_of = observed;
        }
        let mut program = self.program;
        program.strata = program.strata_of(&Vec::from_iter(0..program.relations.len()));
        // The numbers of `ord` and `autoinc` follow the order of the strata.
        let places: HashMap<_, _> = self.derived.iter().map(|(&own, &id)| (id, 1 + model.stratum_of[own])).collect();
        let relations = &program.relations;
        let unplaced = |id: RelationId| if relations[id].traits.is_external { 0 } else { usize::MAX };
        if !places.is_empty() {
            program.strata.sort_by_key(|it| places.get(&it.relations[0]).copied().unwrap_or(unplaced(it.relations[0])));
        }
        let mounts = self.mounts.into_iter().map(|(slot, id)| (id, slot)).collect();
        Job { graph: lower_with(&program, groups, &|| false), program, tables: mounts, results: self.results }
    }
}

/// The directive that leaves a relation for the caller.
pub(super) fn kept(relation: &Relation) -> Io {
    Io::new(Place::Kept, Origin::Caller, relation.name.clone(), relation.span)
}

pub(super) fn for_each_atom_mut(body: &mut [Literal], visit: &mut impl FnMut(&mut Atom)) {
    for literal in body {
        match literal {
            Literal::Atom(atom) | Literal::Negated(atom) => visit(atom),
            Literal::Aggregate(aggregate) => for_each_atom_mut(&mut aggregate.body, visit),
            Literal::Compare(..) | Literal::Range(_) | Literal::Record(_) => {}
        }
    }
}

pub(super) fn fresh(rule: &mut Rule, kind: Kind) -> VariableId {
    rule.variables.push(Variable { name: format!("${}", rule.variables.len()), kind });
    rule.variables.len() - 1
}

/// Adds to a body that a relation has a row of some terms, or for `None` of anything. It gives that atom's arguments.
pub(super) fn bind(
    rule: &mut Rule,
    relation: RelationId,
    terms: impl IntoIterator<Item = Option<Expr>>,
) -> Vec<Argument> {
    let generates = |literal: &Literal, variable: VariableId| match literal {
        Literal::Range(range) => range.variable == variable,
        Literal::Aggregate(aggregate) => aggregate.result == variable,
        _ => false,
    };
    let argument = |term: Option<Expr>| match term {
        None => Argument::Wildcard,
        Some(Expr::Constant(constant)) => Argument::Constant(constant),
        Some(Expr::Variable(it)) if !rule.body.iter().any(|literal| generates(literal, it)) => Argument::Variable(it),
        Some(term) => {
            let variable = fresh(rule, term.kind(&rule.variables));
            rule.body.push(Literal::Compare(Comparison::Same, Expr::Variable(variable), term));
            Argument::Variable(variable)
        }
    };
    let arguments: Vec<Argument> = terms.into_iter().map(argument).collect();
    rule.body.push(Literal::Atom(Atom { relation, arguments: arguments.clone() }));
    arguments
}

/// Gives the wildcards of a positive atom variables, and gives its arguments.
pub(super) fn fill(rule: &mut Rule, place: usize, columns: &[Column]) -> Vec<Argument> {
    let Literal::Atom(mut atom) = rule.body[place].clone() else { return Vec::new() };
    for (argument, column) in atom.arguments.iter_mut().zip(columns).filter(|(it, _)| **it == Argument::Wildcard) {
        *argument = Argument::Variable(fresh(rule, column.kind));
    }
    rule.body[place] = Literal::Atom(atom.clone());
    atom.arguments
}

/// A copy of `arguments` with `last` after them.
pub(super) fn and(arguments: &[Argument], last: Argument) -> Vec<Argument> {
    arguments.iter().cloned().chain([last]).collect()
}

pub(super) fn terms_of(arguments: &[Argument]) -> Vec<Expr> {
    arguments.iter().filter_map(Argument::term).collect()
}

/// Binds the head of a rule to the rows of a ranked relation. It gives their arguments, of which the rank is the last.
pub(super) fn bind_ranked(rule: &mut Rule, ranked: RelationId) -> (Vec<Argument>, VariableId) {
    let rank = fresh(rule, Kind::Unsigned);
    let terms: Vec<Expr> = rule.terms.iter().cloned().chain([Expr::Variable(rank)]).collect();
    (bind(rule, ranked, terms.into_iter().map(Some)), rank)
}

/// Adds to a body that a ranked relation has some arguments with a rank below another.
pub(super) fn rank_below(rule: &mut Rule, relation: RelationId, arguments: &[Argument], above: VariableId) {
    let rank = fresh(rule, Kind::Unsigned);
    rule.body.push(Literal::Atom(Atom { relation, arguments: and(arguments, Argument::Variable(rank)) }));
    rule.body.push(Literal::Compare(Comparison::Less, Expr::Variable(rank), Expr::Variable(above)));
}
