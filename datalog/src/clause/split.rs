//! Writes a body as alternatives that are each a conjunction, with negation pushed down to the literals.
//!
//! The result is measured before it is built, so a body that would blow up costs only one walk.

use draupnir_ir::Span;

use crate::ast::{Atom, Constraint, Formula, Rule, Term};
use crate::grounding::too_many_literals;
use crate::growth::Growth;
use crate::limits;
use crate::report::Fallible;

/// A member of a conjunction, as written.
#[derive(Clone, Copy)]
pub(super) enum Conjunct<'a> {
    Atom { atom: &'a Atom, negated: bool },
    Constraint { constraint: &'a Constraint, negated: bool },
    False,
}

/// The arguments of the atoms and the sides of the constraints.
pub(super) fn terms<'a: 'b, 'b>(body: impl IntoIterator<Item = &'b Conjunct<'a>>) -> impl Iterator<Item = &'a Term> {
    body.into_iter().flat_map(|conjunct| match *conjunct {
        Conjunct::Atom { atom, .. } => atom.arguments.iter().chain(None),
        Conjunct::Constraint { constraint: it, .. } => std::slice::from_ref(&it.left).iter().chain(Some(&it.right)),
        Conjunct::False => [].iter().chain(None),
    })
}

/// The alternatives of a rule's body.
pub(super) fn alternatives<'a>(rule: &'a Rule, growth: &Growth) -> Fallible<Vec<Vec<Conjunct<'a>>>> {
    let size = DnfSize::of(&rule.body, false);
    if size.alternatives.saturating_mul(rule.heads.len()) > limits::ALTERNATIVES {
        let message = format!("this clause stands for more than {} rules", limits::ALTERNATIVES);
        let hint = "each head with each choice among the `;` is a rule: give some disjunctions relations of their own";
        return Err(rule.span.error(message).with_hint(hint));
    }
    if size.longest > limits::BODY_LITERALS {
        return Err(too_many_literals(rule.span));
    }
    let heads: usize = rule.heads.iter().chain(&rule.dominating).map(|head| bytes(head.span)).sum();
    let plans: usize = rule.plans.iter().map(|plan| bytes(plan.span)).sum();
    let written_out = (size.bytes + plans * size.alternatives) * rule.heads.len() + heads * size.alternatives;
    let items = growth.add_items((size.alternatives * rule.heads.len()).saturating_sub(1), rule.span);
    growth.spend(written_out.saturating_sub(bytes(rule.span) + plans), rule.span).and(items)?;
    Ok(expand(&rule.body, false))
}

/// The body of an aggregate, unless it has several alternatives.
pub(super) fn conjunction(formula: &Formula) -> Option<Vec<Conjunct<'_>>> {
    if DnfSize::of(formula, false).alternatives == 1 { expand(formula, false).pop() } else { None }
}

fn expand(formula: &Formula, negated: bool) -> Vec<Vec<Conjunct<'_>>> {
    match formula {
        Formula::Atom(atom) => vec![vec![Conjunct::Atom { atom, negated }]],
        Formula::Constraint(constraint) => vec![vec![Conjunct::Constraint { constraint, negated }]],
        Formula::Truth(truth) if *truth == negated => vec![vec![Conjunct::False]],
        Formula::Truth(_) => vec![Vec::new()],
        Formula::Not(inner) => expand(inner, !negated),
        Formula::All(parts) | Formula::Any(parts) if is_conjunction(formula, negated) => {
            parts.iter().map(|part| expand(part, negated)).fold(vec![Vec::new()], product)
        }
        Formula::All(parts) | Formula::Any(parts) => parts.iter().flat_map(|part| expand(part, negated)).collect(),
    }
}

fn is_conjunction(formula: &Formula, negated: bool) -> bool {
    matches!(formula, Formula::All(_)) != negated
}

fn product<'a>(mut left: Vec<Vec<Conjunct<'a>>>, right: Vec<Vec<Conjunct<'a>>>) -> Vec<Vec<Conjunct<'a>>> {
    if let [only] = &right[..] {
        left.iter_mut().for_each(|alternative| alternative.extend(only));
        return left;
    }
    left.iter().flat_map(|first| right.iter().map(move |second| [&first[..], &second[..]].concat())).collect()
}

fn bytes(span: Span) -> usize {
    (span.end - span.start) as usize
}

/// The size of a formula's alternatives. The sums saturate.
#[derive(Clone, Copy, Default)]
struct DnfSize {
    alternatives: usize,
    /// The text of them all.
    bytes: usize,
    /// The most literals in one.
    longest: usize,
}

impl DnfSize {
    fn of(formula: &Formula, negated: bool) -> DnfSize {
        let literal = |bytes| DnfSize { alternatives: 1, bytes, longest: 1 };
        let sizes = formula.parts().iter().map(|part| DnfSize::of(part, negated));
        match formula {
            Formula::Atom(atom) => literal(bytes(atom.span)),
            Formula::Constraint(constraint) => literal(bytes(constraint.span)),
            Formula::Truth(_) => literal("true".len()),
            Formula::Not(inner) => DnfSize::of(inner, !negated),
            _ if is_conjunction(formula, negated) => {
                sizes.fold(DnfSize { alternatives: 1, ..DnfSize::default() }, DnfSize::and)
            }
            _ => sizes.fold(DnfSize::default(), DnfSize::or),
        }
    }

    fn and(self, other: DnfSize) -> DnfSize {
        let copies = |one: DnfSize, another: DnfSize| one.bytes.saturating_mul(another.alternatives);
        let alternatives = self.alternatives.saturating_mul(other.alternatives);
        let bytes = copies(self, other).saturating_add(copies(other, self));
        DnfSize { alternatives, bytes, longest: self.longest + other.longest }
    }

    fn or(self, other: DnfSize) -> DnfSize {
        let alternatives = self.alternatives.saturating_add(other.alternatives);
        DnfSize {
            alternatives,
            bytes: self.bytes.saturating_add(other.bytes),
            longest: self.longest.max(other.longest),
        }
    }
}
