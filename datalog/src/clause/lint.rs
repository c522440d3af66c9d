//! Warnings about variables that are probably misspelt.

use std::collections::HashMap;

use draupnir_ir::{Diagnostic, Span, near_miss};

use crate::ast::{Rule, Term, TermKind};
use crate::report::Report;

const NAME: &str = "var-appears-once";

/// The most variables among which a misspelt one is sought. A rule with more is generated, and the search is quadratic.
const TYPED_VARIABLES: usize = 100;

/// The first two occurrences of a name in a clause.
type Occurrences<'a> = HashMap<&'a str, (Span, Option<Span>)>;

/// The warning about a variable that occurs once, and may be meant to be one of some `others`.
pub(crate) fn unused_variable<'a>(name: &str, span: Span, others: impl Iterator<Item = &'a str>) -> Diagnostic {
    let hint = match near_miss(name, others) {
        Some(meant) => format!("did you mean `{meant}`? If not, call it `_{name}`"),
        None => format!("if that is meant, call it `_{name}`"),
    };
    Diagnostic::warning(span, format!("the variable `{name}` occurs only once")).with_hint(hint).named(NAME)
}

/// Warns of a variable that occurs once, and of one that claims to by its `_` but does not.
pub(super) fn check_occurrences(rule: &Rule, report: &mut Report) {
    let mut occurrences = Occurrences::new();
    let heads = rule.heads.iter().chain(&rule.dominating).flat_map(|head| &head.arguments);
    heads.clone().for_each(|term| collect(term, &mut occurrences));
    rule.body.for_each_term(&mut |term| collect(term, &mut occurrences));
    // A head with an aggregate other than `min` or `max` folds the bindings of the named variables, so naming one is a
    // use of it.
    let names_count = heads
        .into_iter()
        .any(|term| matches!(term.kind, TermKind::HeadAggregate(function, _) if !function.is_extreme()));

    // A name that occurs again is the likelier to be right.
    let mut known: Vec<_> =
        occurrences.iter().map(|(&name, &(first, second))| (second.is_none(), first, name)).collect();
    known.retain(|(.., name)| occurrences.len() <= TYPED_VARIABLES && !name.starts_with('_'));
    known.sort_unstable();

    let mut suspects: Vec<_> = (occurrences.into_iter())
        .filter(
            |(name, (_, second))| {
                if name.starts_with('_') { second.is_some() } else { second.is_none() && !names_count }
            },
        )
        .collect();
    suspects.sort_by_key(|&(_, spans)| spans);
    for (name, (first, second)) in suspects {
        let warning = match second {
            None => unused_variable(name, first, known.iter().map(|&(.., other)| other)),
            Some(second) => Diagnostic::warning(second, format!("`{name}` is marked as unused, but occurs again"))
                .with_label(first, "first here")
                .with_hint("only a lone `_` is a new variable each time")
                .named(NAME),
        };
        report.add(warning);
    }
}

fn collect<'a>(term: &'a Term, occurrences: &mut Occurrences<'a>) {
    if let TermKind::Variable(name) = &term.kind {
        let entry = occurrences.entry(name);
        entry.and_modify(|(_, second)| *second = second.or(Some(term.span))).or_insert((term.span, None));
    }
    term.kind.for_each_part(&mut |part| collect(part, occurrences));
}
