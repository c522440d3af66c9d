//! Warnings about variables that are probably misspelt.

use draupnir_ir::{Diagnostic, Span, near_miss};
use foldhash::HashMap;

use crate::ast::{Rule, Term, TermKind};
use crate::report::Reporter;

const NAME: &str = "var-appears-once";

/// The most variables among which a misspelt one is sought. A rule with more is generated, and the search is quadratic.
const TYPED_VARIABLES: usize = 100;

/// The warning about a variable that occurs once, and may be meant to be one of some `others`.
pub(crate) fn unused_variable<'a>(name: &str, span: Span, others: impl Iterator<Item = &'a str>) -> Diagnostic {
    let hint = format!("{}call it `_{name}`", unless_misspelt(name, others, "if that is meant, "));
    span.warning(format!("the variable `{name}` occurs only once")).with_hint(hint).named(NAME)
}

/// How a hint about a name starts: with the near miss among `others` if there is one, and else with `otherwise`.
pub(super) fn unless_misspelt<'a>(name: &str, others: impl Iterator<Item = &'a str>, otherwise: &str) -> String {
    near_miss(name, others).map_or(otherwise.into(), |meant| format!("did you mean `{meant}`? If not, "))
}

/// Warns of a variable that occurs once, and of one that claims to by its `_` but does not.
pub(super) fn check_occurrences<'a>(rule: &'a Rule, report: &mut Reporter) {
    // For each name, its first occurrence and its second.
    let mut occurrences: HashMap<&str, (Span, Option<Span>)> = HashMap::default();
    let mut note = |term: &'a Term| {
        let Some(name) = term.variable() else { return };
        occurrences.entry(name).and_modify(|it| it.1 = it.1.or(Some(term.span))).or_insert((term.span, None));
    };
    let mut heads = rule.heads.iter().chain(&rule.dominating).flat_map(|head| &head.arguments);
    heads.clone().for_each(|term| term.walk(&mut note));
    rule.body.for_each_term(&mut |term| term.walk(&mut note));
    // A head with an aggregate other than `min` or `max` folds the bindings of the named variables, so naming one is a
    // use of it.
    let names_count = heads.any(|term| matches!(term.kind, TermKind::HeadAggregate(fold, _) if !fold.is_extreme()));
    let mut names: Vec<_> = occurrences.into_iter().map(|(name, (first, second))| (first, second, name)).collect();
    names.sort_unstable();
    for &(first, second, name) in &names {
        if let Some(second) = second.filter(|_| name.starts_with('_')) {
            let warning = second.warning(format!("`{name}` is marked as unused, but occurs again")).named(NAME);
            report
                .add(warning.with_label(first, "first here").with_hint("only a lone `_` is a new variable each time"));
        } else if second.is_none() && !name.starts_with('_') && !names_count {
            let known = if names.len() <= TYPED_VARIABLES { &names[..] } else { &[] };
            // A name that occurs again is the likelier to be right.
            let ranked = known.iter().filter(|it| it.1.is_some()).chain(known.iter().filter(|it| it.1.is_none()));
            report.add(unused_variable(name, first, ranked.map(|it| it.2).filter(|other| !other.starts_with('_'))));
        }
    }
}
