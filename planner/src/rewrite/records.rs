//! Gives equal record terms of a rule one variable, so that the atoms which have them join by the whole record.
//!
//! In `p([a, b]), q([a, b])`, one record would otherwise be taken apart and the other made again from its fields.

use std::borrow::Cow;

use draupnir_ir::{Argument, Expr, Literal, Program, Record, Rule, VariableId};

use crate::inspect::{is_generated, variables_of};

/// A longer body is left as it is, because the search is cubic in its length.
const MOST_LITERALS: usize = 64;

pub(super) fn unify_records(program: &mut Cow<Program>) {
    for place in 0..program.rules.len() {
        while let Some((at, repeat, first)) = repeated_record(&program.rules[place]) {
            let rule = &mut program.to_mut().rules[place];
            rule.body.remove(at);
            rename(rule, repeat, first);
        }
    }
}

/// The place and the variable of a record that repeats another, and the variable of that other.
fn repeated_record(rule: &Rule) -> Option<(usize, VariableId, VariableId)> {
    let body = Some(&rule.body).filter(|body| body.len() <= MOST_LITERALS)?;
    // Only a variable that the front end made is renamed, and only where `rename` looks.
    let may_go = |variable: VariableId| {
        let is_argument = |it: &Literal| matches!(it, Literal::Atom(_) | Literal::Negated(_) | Literal::Record(_));
        let is_operand = |term: &Expr| matches!(term, Expr::Call(_)) && variables_of([term]).contains(&variable);
        rule.variables[variable].name.starts_with('$')
            && body.iter().all(|literal| is_argument(literal) || !literal.names(variable))
            && !rule.terms.iter().any(is_operand)
    };
    let records = body.iter().enumerate().filter_map(|(at, literal)| match literal {
        Literal::Record(record) if !record.fields.contains(&Argument::Wildcard) => Some((at, record)),
        _ => None,
    });
    records.clone().find_map(|(at, repeat)| {
        let mut others = records.clone().filter(|&(other, _)| other != at).map(|(_, record)| record);
        let first = others.find(|other| (other.tag, &other.fields) == (repeat.tag, &repeat.fields))?;
        let is_apart = !records.clone().any(|(_, it)| contains_one_in_other(it, [repeat.variable, first.variable]));
        let may_join = is_apart && may_go(repeat.variable) && !is_generated(body, first.variable);
        may_join.then_some((at, repeat.variable, first.variable))
    })
}

/// Whether a record is one of two variables and has one as a field. Made one, it would be a field of itself.
fn contains_one_in_other(record: &Record, pair: [VariableId; 2]) -> bool {
    pair.contains(&record.variable) && record.fields.iter().filter_map(Argument::variable).any(|it| pair.contains(&it))
}

fn rename(rule: &mut Rule, old: VariableId, new: VariableId) {
    rule.terms.iter_mut().filter(|term| **term == Expr::Variable(old)).for_each(|term| *term = Expr::Variable(new));
    for literal in &mut rule.body {
        let arguments = match literal {
            Literal::Atom(atom) | Literal::Negated(atom) => &mut atom.arguments,
            Literal::Record(record) => {
                record.variable = if record.variable == old { new } else { record.variable };
                &mut record.fields
            }
            _ => continue,
        };
        arguments.iter_mut().filter(|it| it.variable() == Some(old)).for_each(|it| *it = Argument::Variable(new));
    }
}
