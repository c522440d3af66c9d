//! Turns many rules that differ only in their constants into one rule that joins a table of those constants.
//!
//! A program that writes Datalog often emits a rule for each state or opcode. In a recursion each of them would run in each
//! round, and only the table's index can tell the few that match.

use std::borrow::Cow;
use std::collections::BTreeMap;

use draupnir_ir::{Argument, Constant, Expr, Literal, Program, Relation, Rule, Stratum, VariableId};

use crate::flow::columns_of;
use crate::inspect::{calls_volatile, rules_by_head};
use crate::rules::{fresh, holds, projection};

/// Fewer rules stay apart, so that those which people write keep their own plans and their own lines in a profile.
const LEAST_RULES: usize = 32;

pub(super) fn tabulate_constants(program: &mut Cow<Program>) {
    let mut families = BTreeMap::<String, Vec<(usize, Vec<Constant>)>>::new();
    for places in rules_by_head(program, &program.rules).into_iter().filter(|places| places.len() >= LEAST_RULES) {
        for place in places.into_iter().filter(|&place| may_merge(&program.rules[place])) {
            let mut constants = Vec::new();
            let (shape, _) = generalise(&program.rules[place], &mut |constant| {
                constants.push(constant.clone());
                true
            });
            let kinds = Vec::from_iter(shape.variables.iter().map(|variable| variable.kind));
            let text = format!("{:?}", (shape.head, shape.terms, shape.body, kinds));
            families.entry(text).or_default().push((place, constants));
        }
    }
    for family in families.into_values().filter(|family| family.len() >= LEAST_RULES) {
        merge(program.to_mut(), &family);
    }
}

fn may_merge(rule: &Rule) -> bool {
    let is_aggregate = |literal: &Literal| matches!(literal, Literal::Aggregate(_));
    !rule.aggregated && !rule.body.is_empty() && !rule.body.iter().any(is_aggregate) && !calls_volatile(rule)
}

/// A rule with new variables in place of those constants of its head and its atoms that `replaces` picks, and those variables.
fn generalise(rule: &Rule, replaces: &mut dyn FnMut(&Constant) -> bool) -> (Rule, Vec<VariableId>) {
    let mut rule = rule.clone();
    let first = rule.variables.len();
    let mut replace = |constant: &Constant| replaces(constant).then(|| fresh(&mut rule.variables, constant.kind()));
    for term in &mut rule.terms {
        if let Expr::Constant(constant) = term
            && let Some(variable) = replace(constant)
        {
            *term = Expr::Variable(variable);
        }
    }
    for literal in &mut rule.body {
        let (Literal::Atom(atom) | Literal::Negated(atom)) = literal else { continue };
        for argument in &mut atom.arguments {
            if let Argument::Constant(constant) = argument
                && let Some(variable) = replace(constant)
            {
                *argument = Argument::Variable(variable);
            }
        }
    }
    let variables = (first..rule.variables.len()).collect();
    (rule, variables)
}

/// Has each rule of a family add its constants to a new table, and adds the one rule that reads that.
fn merge(program: &mut Program, family: &[(usize, Vec<Constant>)]) {
    let (first, ref ours) = family[0];
    let varies: Vec<bool> = (0..ours.len()).map(|at| family.iter().any(|(_, theirs)| theirs[at] != ours[at])).collect();
    let mut flags = varies.iter();
    let (mut merged, variables) = generalise(&program.rules[first], &mut |_| flags.next() == Some(&true));
    let table = program.relations.len();
    let head = &program.relations[merged.head];
    program.relations.push(Relation {
        columns: columns_of(&merged.variables, &variables),
        shapes: vec![None; variables.len()],
        ..projection(head, format!("{}:constants", head.name), &[])
    });
    program.strata.insert(0, Stratum { relations: vec![table], recursive: false });
    for (place, constants) in family {
        let terms = constants.iter().zip(&varies).filter(|(_, varies)| **varies);
        let terms = terms.map(|(constant, _)| Expr::Constant(constant.clone())).collect();
        let rule = &mut program.rules[*place];
        *rule =
            Rule { head: table, terms, aggregated: false, body: Vec::new(), variables: Vec::new(), span: rule.span };
    }
    merged.body.push(holds(table, &variables));
    program.rules.push(merged);
}
