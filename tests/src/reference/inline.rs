//! Puts the clauses of each `inline` relation in the place of its atoms.

use std::collections::BTreeMap;

use draupnir_datalog::ast::{Atom, Constraint, Formula, Program, Term, TermKind};
use draupnir_ir::Test;

/// The heads and bodies of each inline relation.
type Definitions = BTreeMap<String, Vec<(Atom, Formula)>>;

pub fn substitute(program: &mut Program) {
    let inline = program.declarations.iter().filter(|declaration| declaration.qualifiers.inline.is_some());
    let mut definitions: Definitions =
        inline.flat_map(|it| &it.names).map(|it| (it.text.clone(), Vec::new())).collect();
    let mut is_kept = |head: &Atom, body: &Formula| {
        definitions.get_mut(&head.relation.text).map(|clauses| clauses.push((head.clone(), body.clone()))).is_none()
    };
    program.facts.retain(|fact| is_kept(fact, &Formula::Truth(true)));
    for rule in &mut program.rules {
        rule.heads.retain(|head| is_kept(head, &rule.body));
    }
    let mut copies = 0;
    program.rules.iter_mut().for_each(|rule| expand(&mut rule.body, &definitions, &mut copies));
}

fn expand(formula: &mut Formula, definitions: &Definitions, copies: &mut usize) {
    match formula {
        Formula::Atom(atom) => {
            if let Some(clauses) = definitions.get(&atom.relation.text) {
                *formula = Formula::Any(clauses.iter().map(|clause| instance(clause, atom, copies)).collect());
                expand(formula, definitions, copies);
            }
        }
        Formula::Not(inner) => expand(inner, definitions, copies),
        Formula::All(parts) | Formula::Any(parts) => parts.iter_mut().for_each(|it| expand(it, definitions, copies)),
        Formula::Constraint(_) | Formula::Truth(_) => {}
    }
}

/// What one clause says of the arguments of an atom.
fn instance((head, body): &(Atom, Formula), atom: &Atom, copies: &mut usize) -> Formula {
    *copies += 1;
    let (mut given, mut others) = (BTreeMap::new(), Vec::new());
    // A pattern may be copied, and each `_` in it is still one variable.
    let name_wildcard = |term: &mut Term| {
        if let TermKind::Wildcard = term.kind {
            term.kind = TermKind::Variable(format!("{:?}'{copies}", term.span));
        }
    };
    let mut arguments = atom.arguments.clone();
    arguments.iter_mut().for_each(|argument| change_term(argument, &name_wildcard));
    for (parameter, argument) in head.arguments.iter().zip(&arguments) {
        match &parameter.kind {
            TermKind::Variable(name) if !given.contains_key(name) => _ = given.insert(name, argument),
            _ => others.push((parameter.clone(), argument.clone())),
        }
    }
    let rename = |term: &mut Term| {
        if let TermKind::Variable(name) = &term.kind {
            term.kind = given.get(name).map_or(TermKind::Variable(format!("{name}'{copies}")), |it| it.kind.clone());
        }
    };
    let mut parts = vec![body.clone()];
    change_formula(&mut parts[0], &rename);
    for (mut left, right) in others {
        change_term(&mut left, &rename);
        parts.push(Formula::Constraint(Box::new(Constraint { test: Test::Equal, left, right, span: atom.span })));
    }
    Formula::All(parts)
}

fn change_formula(formula: &mut Formula, change: &impl Fn(&mut Term)) {
    match formula {
        Formula::Atom(atom) => atom.arguments.iter_mut().for_each(|term| change_term(term, change)),
        Formula::Constraint(test) => {
            [&mut test.left, &mut test.right].into_iter().for_each(|it| change_term(it, change))
        }
        Formula::Not(inner) => change_formula(inner, change),
        Formula::All(parts) | Formula::Any(parts) => parts.iter_mut().for_each(|part| change_formula(part, change)),
        Formula::Truth(_) => {}
    }
}

/// Changes each term that has no parts.
fn change_term(term: &mut Term, change: &impl Fn(&mut Term)) {
    match &mut term.kind {
        TermKind::Call(_, parts) | TermKind::Record(parts) | TermKind::Branch(_, parts) | TermKind::User(_, parts) => {
            parts.iter_mut().for_each(|part| change_term(part, change));
        }
        TermKind::Cast(operand, _) => change_term(operand, change),
        TermKind::Aggregate(aggregate) => {
            aggregate.target.iter_mut().for_each(|target| change_term(target, change));
            aggregate.user.iter_mut().for_each(|(_, initial)| change_term(initial, change));
            if let Some(call) = &mut aggregate.streaming {
                let keys = call.order.iter_mut().map(|(key, _)| key);
                call.arguments.iter_mut().chain(keys).for_each(|part| change_term(part, change));
            }
            change_formula(&mut aggregate.body, change);
        }
        _ => change(term),
    }
}
