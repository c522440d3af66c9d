//! Questions about a program and its rules that several parts of the planner ask.

use draupnir_ir::{Atom, Expr, Functor, Literal, Program, Relation, RelationId, Rule, Traits, VariableId};

pub(crate) fn as_variable(term: &Expr) -> Option<VariableId> {
    if let Expr::Variable(variable) = term { Some(*variable) } else { None }
}

/// The variables of some terms, with repeats.
pub(crate) fn variables_of<'a>(terms: impl IntoIterator<Item = &'a Expr>) -> Vec<VariableId> {
    let mut variables = Vec::new();
    terms.into_iter().for_each(|term| add_variables(term, &mut variables));
    variables
}

fn add_variables(term: &Expr, variables: &mut Vec<VariableId>) {
    term.for_each_variable(&mut |variable| variables.push(variable));
}

/// The variables of some literals, inside aggregates too, with repeats.
pub(crate) fn variables_in(literals: &[Literal]) -> Vec<VariableId> {
    let mut variables = Vec::new();
    literals.iter().for_each(|literal| literal.for_each_variable(&mut |variable| variables.push(variable)));
    variables
}

/// How often each of `count` variables is among some.
pub(crate) fn tally(count: usize, variables: impl IntoIterator<Item = VariableId>) -> Vec<usize> {
    let mut counts = vec![0; count];
    variables.into_iter().for_each(|variable| counts[variable] += 1);
    counts
}

/// Says whether a variable has a value yet.
pub(crate) type Bound<'a> = &'a dyn Fn(VariableId) -> bool;

pub(crate) fn is_bound(term: &Expr, bound: Bound) -> bool {
    match term {
        Expr::Call(call) => call.arguments.iter().all(|argument| is_bound(argument, bound)),
        _ => as_variable(term).is_none_or(bound),
    }
}

/// The positive atoms of a body, outside its aggregates.
pub(crate) fn atoms(body: &[Literal]) -> impl Iterator<Item = &Atom> + Clone {
    body.iter().filter_map(|literal| if let Literal::Atom(atom) = literal { Some(atom) } else { None })
}

/// The positive atoms of a body that read one of some ascending relations, each with its place in the body.
pub(crate) fn atoms_of<'a>(body: &'a [Literal], relations: &[RelationId]) -> Vec<(usize, &'a Atom)> {
    let own = |(place, literal): (usize, &'a Literal)| match literal {
        Literal::Atom(atom) if relations.binary_search(&atom.relation).is_ok() => Some((place, atom)),
        _ => None,
    };
    body.iter().enumerate().filter_map(own).collect()
}

/// Whether a body has a positive atom of one of some ascending relations.
pub(crate) fn joins_any(body: &[Literal], relations: &[RelationId]) -> bool {
    atoms(body).any(|atom| relations.binary_search(&atom.relation).is_ok())
}

/// Whether the head of a rule has, in some column, the variable that an atom has there.
pub(crate) fn is_carried(rule: &Rule, atom: &Atom, column: usize) -> bool {
    atom.arguments[column].variable().is_some_and(|variable| rule.terms[column] == Expr::Variable(variable))
}

/// The relations that a body reads, negated or inside aggregates too, with repeats.
pub(crate) fn relations_in(body: &[Literal]) -> Vec<RelationId> {
    let mut relations = Vec::new();
    body.iter().for_each(|literal| literal.for_each_atom(&mut |atom| relations.push(atom.relation)));
    relations
}

/// Whether a range or an aggregate gives a variable its values, so that no atom may.
pub(crate) fn is_generated(body: &[Literal], variable: VariableId) -> bool {
    body.iter().any(|literal| match literal {
        Literal::Range(range) => range.variable == variable,
        Literal::Aggregate(aggregate) => aggregate.result == variable,
        _ => false,
    })
}

/// The functors that number values or bindings: `ord`, its inverse, and `autoinc`.
pub(crate) const NUMBERINGS: [Functor; 3] = [Functor::Ord, Functor::FromOrd, Functor::Counter];

/// Whether the value of a functor depends on what else is derived, or when.
pub(crate) fn is_volatile(functor: Functor) -> bool {
    functor == Functor::Round || NUMBERINGS.contains(&functor)
}

/// Whether a rule calls a functor that [is volatile](is_volatile).
pub(crate) fn calls_volatile(rule: &Rule) -> bool {
    rule.calls(Functor::Round) || NUMBERINGS.iter().any(|&functor| rule.calls(functor))
}

/// Whether a relation is an equivalence, or has a choice or a lattice. A subsumption is not among the traits.
pub(crate) fn needs_reconciling(traits: &Traits) -> bool {
    traits.is_equivalence || !traits.choice_keys.is_empty() || !traits.lattice_joins.is_empty()
}

/// Whether a relation takes all that its rules derive, or folds it.
pub(crate) fn is_set(program: &Program, relation: RelationId) -> bool {
    let traits = &program.relations[relation].traits;
    let is_subsumed = program.subsumptions.iter().any(|clause| clause.head == relation);
    !needs_reconciling(traits) && !is_subsumed && traits.size_limit.is_none() && traits.delta_of.is_none()
}

/// Whether a relation has facts or inputs.
pub(crate) fn has_given_rows(relation: &Relation) -> bool {
    !(relation.inputs.is_empty() && relation.facts.is_empty())
}

/// For each relation, the places of its rules among `rules`.
pub(crate) fn rules_by_head(program: &Program, rules: &[Rule]) -> Vec<Vec<usize>> {
    let mut rules_of = vec![Vec::new(); program.relations.len()];
    rules.iter().enumerate().for_each(|(place, rule)| rules_of[rule.head].push(place));
    rules_of
}

/// For each relation, the place of its stratum.
pub(crate) fn strata_by_relation(program: &Program) -> Vec<usize> {
    let mut stratum_of = vec![0; program.relations.len()];
    for (index, stratum) in program.strata.iter().enumerate() {
        stratum.relations.iter().for_each(|&member| stratum_of[member] = index);
    }
    stratum_of
}
