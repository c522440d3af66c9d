//! Matches the patterns of one record with each other, field by field. That grounds more, and builds fewer records.

use draupnir_ir::{Argument, Expr, Kind, Literal, VariableId};
use foldhash::HashMap;

use super::{BodySize, OpenRule, Role, Variables, aggregates_mut, records, same};
use crate::limits;

impl OpenRule<'_> {
    /// Whether a variable stands for a `_`, or for a record that has one.
    pub fn has_wildcard(&self, variable: VariableId) -> bool {
        let is_open = |field: &Argument| {
            field.variable().map_or(*field == Argument::Wildcard, |inner| inner < variable && self.has_wildcard(inner))
        };
        let is_record = self.variables.is_record(variable);
        self.variables.origins[variable].role == Role::Wildcard
            || is_record && records(&self.body).any(|it| it.variable == variable && it.fields.iter().any(is_open))
    }

    pub fn unify_records(&mut self) {
        // A rule that is too long is refused when it is grounded.
        if !self.variables.kinds.contains(&Kind::Record) || BodySize::of(&self.body).literals > limits::BODY_LITERALS {
            return;
        }
        unify(&mut self.body, &self.variables);
        // A record that nothing else names always exists.
        let mut uses = vec![0_usize; self.variables.origins.len()];
        self.terms.iter().for_each(|term| term.for_each_variable(&mut |variable| uses[variable] += 1));
        self.body.iter().for_each(|literal| literal.for_each_variable(&mut |variable| uses[variable] += 1));
        for at in (0..self.body.len()).rev() {
            let Literal::Record(record) = &self.body[at] else { continue };
            if uses[record.variable] == 1 && self.variables.is_record(record.variable) {
                self.body.remove(at).for_each_variable(&mut |variable| uses[variable] -= 1);
            }
        }
    }
}

fn unify(body: &mut Vec<Literal>, variables: &Variables) {
    aggregates_mut(body).for_each(|aggregate| unify(&mut aggregate.body, variables));
    while let Some((first, second)) = first_pair(body) {
        let (Literal::Record(other), Literal::Record(kept)) = (body.remove(second), &mut body[first]) else { return };
        let mut pairs: Vec<(Expr, Expr)> = Vec::new();
        for (known, field) in kept.fields.iter_mut().zip(other.fields) {
            pairs.extend(known.term().zip(field.term()).filter(|(known, field)| known != field));
            if *known == Argument::Wildcard {
                *known = field;
            }
        }
        pairs.into_iter().for_each(|(known, field)| equate(known, field, body, variables));
    }
}

/// The places of two patterns of one record.
fn first_pair(body: &[Literal]) -> Option<(usize, usize)> {
    let mut firsts = HashMap::default();
    body.iter().enumerate().find_map(|(at, literal)| {
        let Literal::Record(record) = literal else { return None };
        Some((firsts.insert((record.variable, record.tag, record.fields.len()), at)?, at))
    })
}

/// Adds an equation. The patterns of a record on its right become patterns of its left side, and so match in turn.
fn equate(left: Expr, right: Expr, body: &mut Vec<Literal>, variables: &Variables) {
    if let (&Expr::Variable(kept), &Expr::Variable(other)) = (&left, &right)
        && variables.is_record(other)
    {
        let patterns = body.iter_mut().filter_map(|it| if let Literal::Record(it) = it { Some(it) } else { None });
        let movable = patterns.filter(|it| it.variable == other && !it.fields.contains(&Argument::Variable(kept)));
        movable.for_each(|pattern| pattern.variable = kept);
    }
    body.push(same(left, right));
}
