//! Checks `.plan` hints. They are then dropped, since joins are ordered by real sizes.

use std::collections::HashMap;

use crate::Diagnostic;
use crate::ast::Plan;
use crate::diagnostic::{Report, counted};
use crate::program::{RelationId, Stratum};

/// One head and one alternative of a clause that has a `.plan`.
pub(crate) struct Planned<'a> {
    pub plans: &'a [Plan],
    pub head: RelationId,
    /// The relation of each positive atom, as written.
    pub atoms: Vec<RelationId>,
}

pub(crate) fn check_plans(planned: &[Planned], strata: &[Stratum], report: &mut Report) {
    if planned.is_empty() {
        return;
    }
    let members =
        strata.iter().enumerate().flat_map(|(index, stratum)| stratum.relations.iter().map(move |id| (id, index)));
    let stratum: HashMap<_, _> = members.collect();
    for Planned { plans, head, atoms } in planned {
        let recursive = atoms.iter().filter(|atom| stratum[atom] == stratum[head]).count();
        for plan in *plans {
            let mut order = plan.order.clone();
            order.sort_unstable();
            let message = if !order.into_iter().eq(1..=atoms.len()) {
                format!("this order must name each positive atom once, and the rule has {}", atoms.len())
            } else if recursive == 0 {
                "only a recursive rule can have a `.plan`".to_owned()
            } else if plan.version >= recursive {
                format!("there is no version {}: the rule has {}", plan.version, counted(recursive, "recursive atom"))
            } else {
                continue;
            };
            report.add(Diagnostic::error(plan.span, message).with_hint("a plan changes nothing here, so it can go"));
        }
    }
}
