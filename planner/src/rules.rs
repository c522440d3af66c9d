//! Writes the terms, rules and relations that the planner makes up.
//!
//! During lowering, the atoms of such a rule name flows, of which the relations are the first.

use std::ops::RangeInclusive;

use draupnir_ir::{
    Argument, Atom, Call, Column, Comparison, Constant, Expr, Functor, Kind, Literal, Relation, RelationId, Rule, Span,
    Traits, Variable, VariableId, WordSize,
};

/// Stands for `_` among the variables of [`holds`] and [`lacks`].
pub(crate) const ANY: VariableId = VariableId::MAX;

/// Adds a variable whose name no program can write.
pub(crate) fn fresh(variables: &mut Vec<Variable>, kind: Kind) -> VariableId {
    variables.push(Variable { name: format!("${}", variables.len()), kind });
    variables.len() - 1
}

pub(crate) fn column(name: &str, kind: Kind) -> Column {
    Column { name: name.into(), kind }
}

/// An `unsigned` constant for that kind, and a `number` for any other.
pub(crate) fn integer(kind: Kind, value: usize) -> Expr {
    Expr::Constant(if kind == Kind::Unsigned {
        Constant::Unsigned(value as u64)
    } else {
        Constant::Number(value as i64)
    })
}

/// The values of `unsigned` for that kind, and of `number` for any other.
pub(crate) fn integer_range(kind: Kind, size: WordSize) -> RangeInclusive<i128> {
    let half = 1 << (size.bits() - 1);
    if kind == Kind::Unsigned { 0..=2 * half - 1 } else { -half..=half - 1 }
}

/// A built-in functor, from operands of the first kind to a value of the second.
pub(crate) fn call(functor: Functor, kinds: [Kind; 2], arguments: Vec<Expr>, span: Span, is_checked: bool) -> Expr {
    Expr::Call(Box::new(Call { is_checked, ..Call::new(functor, kinds, arguments, span) }))
}

/// An unchecked functor whose operands and value have one kind.
pub(crate) fn apply(functor: Functor, kind: Kind, arguments: Vec<Expr>, span: Span) -> Expr {
    call(functor, [kind; 2], arguments, span, false)
}

pub(crate) fn as_terms(variables: &[VariableId]) -> Vec<Expr> {
    variables.iter().copied().map(Expr::Variable).collect()
}

pub(crate) fn same(variable: VariableId, term: Expr) -> Literal {
    Literal::Compare(Comparison::Same, Expr::Variable(variable), term)
}

pub(crate) fn less(one: VariableId, other: VariableId) -> Literal {
    Literal::Compare(Comparison::Less, Expr::Variable(one), Expr::Variable(other))
}

pub(crate) fn positive(relation: RelationId, arguments: Vec<Argument>) -> Literal {
    Literal::Atom(Atom { relation, arguments })
}

pub(crate) fn negated(relation: RelationId, arguments: Vec<Argument>) -> Literal {
    Literal::Negated(Atom { relation, arguments })
}

pub(crate) fn holds(relation: RelationId, variables: &[VariableId]) -> Literal {
    positive(relation, as_arguments(variables))
}

pub(crate) fn lacks(relation: RelationId, variables: &[VariableId]) -> Literal {
    negated(relation, as_arguments(variables))
}

fn as_arguments(variables: &[VariableId]) -> Vec<Argument> {
    variables.iter().map(|&it| if it == ANY { Argument::Wildcard } else { Argument::Variable(it) }).collect()
}

/// A rule with one variable for each of some columns, numbered as the columns are.
pub(crate) fn rule_over(
    columns: &[Column],
    span: Span,
    head: RelationId,
    terms: Vec<Expr>,
    body: Vec<Literal>,
) -> Rule {
    let variables = columns.iter().map(|it| Variable { name: it.name.clone(), kind: it.kind }).collect();
    Rule { head, terms, aggregated: false, body, variables, span }
}

/// `head(x, y) :- from(x, y).`, for the columns of `relation`.
pub(crate) fn copy_rule(relation: &Relation, head: RelationId, from: RelationId) -> Rule {
    let row = Vec::from_iter(0..relation.columns.len());
    rule_over(&relation.columns, relation.span, head, as_terms(&row), vec![holds(from, &row)])
}

/// A plain set with the columns of a relation, and with no facts or directives.
pub(crate) fn plain_like(relation: &Relation, name: String) -> Relation {
    projection(relation, name, &Vec::from_iter(0..relation.columns.len()))
}

/// A plain set with some columns of a relation, and with no facts or directives.
pub(crate) fn projection(relation: &Relation, name: String, columns: &[usize]) -> Relation {
    Relation {
        name,
        columns: columns.iter().map(|&column| relation.columns[column].clone()).collect(),
        shapes: columns.iter().map(|&column| relation.shapes[column]).collect(),
        traits: Traits::default(),
        aggregate: None,
        facts: Vec::new(),
        inputs: Vec::new(),
        outputs: Vec::new(),
        print_size: false,
        span: relation.span,
    }
}

/// Visits each atom of a body, negated or not, inside aggregates too.
pub(crate) fn for_each_atom_mut(body: &mut [Literal], visit: &mut dyn FnMut(&mut Atom)) {
    for literal in body {
        match literal {
            Literal::Atom(atom) | Literal::Negated(atom) => visit(atom),
            Literal::Aggregate(aggregate) => for_each_atom_mut(&mut aggregate.body, visit),
            Literal::Compare(..) | Literal::Range(_) | Literal::Record(_) => {}
        }
    }
}
