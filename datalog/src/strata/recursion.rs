//! The checks of a clause that depend on whether it is recursive: its `.plan` and its `autoinc()`.

use std::ops::RangeInclusive;

use draupnir_ir::{Program, RelationId, Span, counted};

use crate::ast::Plan;
use crate::report::Reporter;

/// One head and one alternative of a clause that has a `.plan` or an `autoinc()`.
pub(crate) struct RuleCheck<'a> {
    pub plans: &'a [Plan],
    /// How many atoms a plan may order. A repeated atom may count or not, and inlining may give any number.
    pub lengths: RangeInclusive<usize>,
    /// Whether the versions of its plans are known. With repeats or inlining they are not, nor for a subsumption.
    pub has_versions: bool,
    pub counter: Option<Span>,
    pub head: RelationId,
    /// The relation of each distinct positive atom.
    pub atoms: Vec<RelationId>,
}

impl RuleCheck<'_> {
    /// The relations in the order of each plan that names as many atoms as the clause has.
    pub fn join_hints(&self) -> impl Iterator<Item = Vec<RelationId>> {
        let plans = self.plans.iter().filter(|plan| plan.order.len() == self.atoms.len());
        plans.filter_map(|plan| plan.order.iter().map(|&at| self.atoms.get(at.checked_sub(1)?).copied()).collect())
    }
}

pub(crate) fn check_recursion(clauses: &[RuleCheck], program: &Program, report: &mut Reporter) {
    if clauses.is_empty() {
        return;
    }
    let mut stratum = vec![0; program.relations.len()];
    for (index, members) in program.strata.iter().enumerate() {
        members.relations.iter().for_each(|&member| stratum[member] = index);
    }
    let needed = program.needed_relations();
    let mut is_empty = Vec::from_iter(program.relations.iter().map(|it| it.facts.is_empty() && it.inputs.is_empty()));
    program.rules.iter().for_each(|rule| is_empty[rule.head] = false);
    for RuleCheck { plans, lengths, has_versions, counter, head, atoms } in clauses {
        let recursive = atoms.iter().filter(|&&atom| stratum[atom] == stratum[*head]).count();
        if let Some(span) = counter.filter(|_| recursive > 0) {
            let error = span.error("a recursive rule cannot use `autoinc()`");
            report.add(error.with_hint("each value is new, so the recursion would never end"));
        }
        // A program that macros configure may leave a plan on a rule that never runs, and so is not recursive.
        let runs = *has_versions && needed[*head] && !atoms.iter().any(|&atom| is_empty[atom]);
        for plan in *plans {
            let mut order = plan.order.clone();
            order.sort_unstable();
            let message = if !lengths.contains(&order.len()) || !order.into_iter().eq(1..=plan.order.len()) {
                format!("this order must name each positive atom once, and the rule has {}", atoms.len())
            } else if runs && recursive == 0 {
                // Soufflé took this until version 2.3, so programs of that time have it.
                let warning = plan.span.warning("this `.plan` is ignored, since its rule is not recursive");
                report.add(warning.with_hint("it can go"));
                continue;
            } else if runs && plan.version >= recursive {
                format!("there is no version {}: the rule has {}", plan.version, counted(recursive, "recursive atom"))
            } else {
                continue;
            };
            report.add(plan.span.error(message).with_hint("Draupnir finds an order without it, so it can go"));
        }
    }
}
