//! Turns `limit(n)` into `n = 12` where `limit(12).` is all there is of that relation, and the rule computes with `n`.
//!
//! As an atom it would be a product in the middle of a join, and would hide the range of a probe until it was joined.

use std::borrow::Cow;

use draupnir_ir::{Comparison, Constant, Expr, Literal, Program, Relation, Rule, VariableId};

use crate::inspect::{as_variable, needs_reconciling, variables_of};
use crate::rules::same;

pub(super) fn inline_parameters(program: &mut Cow<Program>) {
    let value = |relation: &Relation| match &relation.facts[..] {
        [row]
            if relation.inputs.is_empty()
                && !relation.traits.is_external
                && !needs_reconciling(&relation.traits)
                && relation.aggregate.is_none() =>
        {
            <&[Constant; 1]>::try_from(&row[..]).ok().map(|[value]| value.clone())
        }
        _ => None,
    };
    let mut values: Vec<Option<Constant>> = program.relations.iter().map(value).collect();
    program.rules.iter().chain(&program.subsumptions).for_each(|rule| values[rule.head] = None);
    for place in 0..program.rules.len() {
        for at in 0..program.rules[place].body.len() {
            let rule = &program.rules[place];
            if let Literal::Atom(atom) = &rule.body[at]
                && let Some(value) = &values[atom.relation]
                && let Some(variable) = atom.arguments[0].variable()
                && computes_with(rule, variable)
            {
                program.to_mut().rules[place].body[at] = same(variable, Expr::Constant(value.clone()));
            }
        }
    }
}

/// Whether a rule does more with a variable than pass it on. Otherwise its values may be mere names, which a constant
/// would keep from being renumbered.
fn computes_with(rule: &Rule, variable: VariableId) -> bool {
    let is_operand = |term: &Expr| as_variable(term).is_none() && variables_of([term]).contains(&variable);
    let is_compared = |literal: &Literal| match literal {
        Literal::Compare(Comparison::Less | Comparison::LessOrEqual, ..) => literal.names(variable),
        Literal::Compare(_, left, right) => is_operand(left) || is_operand(right),
        _ => false,
    };
    rule.terms.iter().any(is_operand) || rule.body.iter().any(is_compared)
}
