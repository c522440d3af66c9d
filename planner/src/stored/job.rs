//! A job, and what puts one together.

use std::collections::HashMap;

use draupnir_ir::{
    Argument, ChosenBy, Column, Expr, Io, Kind, Literal, Place, Program, Relation, RelationId, Rule, VariableId,
};

use super::Model;
use crate::inspect::is_generated;
use crate::lower::{Eagerness, lower_with};
use crate::rules::{column, for_each_atom_mut, fresh, less, positive, projection, same};
use crate::sort::sort_by_key;
use crate::{FlowId, Graph};

/// Some rows that have to do with a relation of the model.
pub type Slot = (RelationId, Role);

/// Which rows of a relation a slot holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Role {
    /// The rows before an update.
    Old,
    /// The latest rows.
    New,
    /// The rows that the update adds.
    Added,
    /// The rows that the update takes away.
    Removed,
    /// The latest rows as the start of a recursion, which adds to a copy.
    Growing,
    /// The rows, each with its rank after it.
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

pub(super) struct JobBuilder<'m> {
    pub model: &'m Model,
    pub program: Program,
    externals: HashMap<Slot, RelationId>,
    results: Vec<(FlowId, Slot)>,
    /// The relations of the model that it derives by their own rules, and those whose rules it has yet to take.
    derived: HashMap<RelationId, RelationId>,
    waiting: Vec<RelationId>,
}

impl<'m> JobBuilder<'m> {
    pub fn new(model: &'m Model) -> Self {
        let &Program { ref shapes, ref functors, word_size, is_checked, text, .. } = &model.program;
        let shapes = shapes.clone();
        let program = Program { shapes, functors: functors.clone(), word_size, is_checked, text, ..Program::default() };
        Self {
            model,
            program,
            externals: HashMap::new(),
            results: Vec::new(),
            derived: HashMap::new(),
            waiting: Vec::new(),
        }
    }

    pub fn add(&mut self, mut relation: Relation) -> RelationId {
        relation.traits.magic.get_or_insert(false);
        self.program.relations.push(relation);
        self.program.relations.len() - 1
    }

    /// A new relation with the columns of a slot.
    pub fn like(&mut self, relation: RelationId, role: Role) -> RelationId {
        let declared = &self.model.program.relations[relation];
        let columns = if role == Role::Clock { 0..0 } else { 0..declared.columns.len() };
        let mut relation = projection(declared, declared.name.clone(), &Vec::from_iter(columns));
        if matches!(role, Role::Ranked | Role::Dead | Role::Dying | Role::Clock) {
            relation.columns.push(column("rank", Kind::Unsigned));
            relation.shapes.push(None);
        }
        self.add(relation)
    }

    /// A new relation with a column for each of some terms of a rule.
    pub fn for_terms(&mut self, rule: &Rule, terms: &[Expr]) -> RelationId {
        self.add(of_terms(&self.model.program.relations[rule.head], rule, terms))
    }

    /// The relation that stands for the rows of a slot, which the caller supplies.
    pub fn external(&mut self, relation: RelationId, role: Role) -> RelationId {
        if let Some(&id) = self.externals.get(&(relation, role)) {
            return id;
        }
        let id = self.like(relation, role);
        self.program.relations[id].traits.is_external = true;
        self.externals.insert((relation, role), id);
        id
    }

    /// A new relation whose rows are wanted.
    pub fn result(&mut self, relation: RelationId, role: Role) -> RelationId {
        let id = self.like(relation, role);
        self.want(id, (relation, role));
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
        if is_derived { self.derive(relation) } else { self.external(relation, Role::New) }
    }

    /// A rule of the model whose atoms read what `read` says. Its head is still the model's.
    pub fn reading(&mut self, rule: &Rule, read: &mut dyn FnMut(&mut Self, RelationId) -> RelationId) -> Rule {
        let mut rule = rule.clone();
        for_each_atom_mut(&mut rule.body, &mut |atom| atom.relation = read(self, atom.relation));
        rule
    }

    pub fn add_rule(&mut self, head: RelationId, rule: Rule) {
        self.program.rules.push(Rule { head, ..rule });
    }

    /// Adds a rule that does not aggregate.
    pub fn add_plain(&mut self, head: RelationId, rule: Rule) {
        self.add_rule(head, Rule { aggregated: false, ..rule });
    }

    /// A new relation of each row of a recursive one with the round in which it came.
    pub fn observer(&mut self, relation: RelationId, observed: RelationId) -> RelationId {
        let id = self.like(relation, Role::Ranked);
        self.program.relations[id].traits.delta_of = Some(observed);
        id
    }

    pub fn finish(mut self, eagerness: Eagerness) -> Job {
        let model = self.model;
        while let Some(relation) = self.waiting.pop() {
            let head = self.derived[&relation];
            for rule in model.rules(relation) {
                let rule = self.reading(rule, &mut Self::latest);
                self.program.rules.push(Rule { head, ..rule });
            }
            for clause in model.program.subsumptions.iter().filter(|clause| clause.head == relation) {
                let clause = self.reading(clause, &mut Self::latest);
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
        let place = |id: RelationId| places.get(&id).copied().or(relations[id].traits.is_external.then_some(0));
        if !places.is_empty() {
            sort_by_key(&mut program.strata, |stratum| place(stratum.relations[0]).unwrap_or(usize::MAX));
        }
        let externals = self.externals.into_iter().map(|(slot, id)| (id, slot)).collect();
        Job { graph: lower_with(&program, eagerness, &|| false), program, tables: externals, results: self.results }
    }
}

/// The directive that leaves a relation for the caller.
pub(super) fn kept(relation: &Relation) -> Io {
    Io::new(Place::Kept, ChosenBy::Caller, relation.name.clone(), relation.span)
}

/// A plain set that is named after the head of a rule, with a column for each of some terms of that rule.
pub(super) fn of_terms(head: &Relation, rule: &Rule, terms: &[Expr]) -> Relation {
    let columns = terms.iter().map(|term| column("value", term.kind(&rule.variables))).collect();
    Relation { columns, shapes: vec![None; terms.len()], ..projection(head, head.name.clone(), &[]) }
}

/// Adds to a body that a relation has a row of some terms. It gives that atom's arguments.
pub(super) fn bind(rule: &mut Rule, relation: RelationId, terms: Vec<Expr>) -> Vec<Argument> {
    bind_some(rule, relation, terms.into_iter().map(Some).collect())
}

/// Like [`bind`], with `None` for a column that may hold anything.
pub(super) fn bind_some(rule: &mut Rule, relation: RelationId, terms: Vec<Option<Expr>>) -> Vec<Argument> {
    let argument = |term: Option<Expr>| match term {
        None => Argument::Wildcard,
        Some(Expr::Constant(constant)) => Argument::Constant(constant),
        Some(Expr::Variable(it)) if !is_generated(&rule.body, it) => Argument::Variable(it),
        Some(term) => {
            let kind = term.kind(&rule.variables);
            let variable = fresh(&mut rule.variables, kind);
            rule.body.push(same(variable, term));
            Argument::Variable(variable)
        }
    };
    let arguments: Vec<Argument> = terms.into_iter().map(argument).collect();
    rule.body.push(positive(relation, arguments.clone()));
    arguments
}

/// Gives the wildcards of a positive atom variables, and gives its arguments.
pub(super) fn fill(rule: &mut Rule, place: usize, columns: &[Column]) -> Vec<Argument> {
    let Literal::Atom(mut atom) = rule.body[place].clone() else { return Vec::new() };
    for (argument, column) in atom.arguments.iter_mut().zip(columns).filter(|(it, _)| **it == Argument::Wildcard) {
        *argument = Argument::Variable(fresh(&mut rule.variables, column.kind));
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
    let rank = fresh(&mut rule.variables, Kind::Unsigned);
    (bind(rule, ranked, [&rule.terms[..], &[Expr::Variable(rank)]].concat()), rank)
}

/// Adds to a body that a ranked relation has some arguments with a rank below another.
pub(super) fn rank_below(rule: &mut Rule, relation: RelationId, arguments: &[Argument], above: VariableId) {
    let rank = fresh(&mut rule.variables, Kind::Unsigned);
    rule.body.extend([positive(relation, and(arguments, Argument::Variable(rank))), less(rank, above)]);
}
