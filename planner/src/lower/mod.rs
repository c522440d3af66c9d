//! From a checked program to a [`Graph`]: what to load, and the tasks of each stratum.
//!
//! Each type uses only those below it in this table.
//!
//! | Type | Lives for | Makes |
//! |---|---|---|
//! | [`StratumLowering`] | a program | the strata, and the order of their columns |
//! | `Reconciler` | a relation | the steps of a choice, a subsumption, a lattice or an equivalence |
//! | `RuleLowering` | a program | the semi-naive tasks of each rule |
//! | `BodyLowering`, `AggregateLowering`, `RangedAggregate`, `Sorting`, `Numbering` | a body, or one literal | atoms and conditions |
//! | `Hoisting` | a query | strata for the parts that can be computed ahead of it |
//! | `TaskBuilder` | a task | its variables and its queries |
//! | `GraphBuilder` | a program | the flows, and the list of strata |

mod bands;
mod body;
mod builder;
mod circular;
mod copies;
mod endless;
mod expand;
mod factor;
mod hoist;
mod intervals;
mod layout;
mod liveness;
mod reconciliation;
mod rule;
mod stratum;
mod task;
mod totals;
mod transitive;

use draupnir_ir::Program;

use self::stratum::StratumLowering;
use crate::join_hints::JoinHints;
use crate::searches::Searches;
use crate::{Graph, Task};

pub(crate) use self::rule::MOST_VERSIONS;
pub(crate) use self::task::Eagerness;
pub(crate) use self::transitive::composes;

/// Lowers the part of a program that its outputs depend on.
pub fn lower(program: &Program) -> Graph {
    lower_until(program, &|| false)
}

/// Like [`lower`], but gives up with an empty graph once `is_stopped`.
pub fn lower_until(program: &Program, is_stopped: &dyn Fn() -> bool) -> Graph {
    let graph = lower_with(program, Eagerness::Cheapest, is_stopped);
    Graph { domains: graph.find_domains(), ..graph }
}

pub(crate) fn lower_with(program: &Program, eagerness: Eagerness, is_stopped: &dyn Fn() -> bool) -> Graph {
    let program = &crate::rewrite::rewrite(program);
    let mut graph = StratumLowering::lower_all(program, eagerness, is_stopped);
    if is_stopped() {
        return Graph::default();
    }
    layout::drop_unread_columns(&mut graph);
    graph.find_readers();
    graph.number_tasks();
    let queries = graph.strata.iter().flat_map(|stratum| stratum.tasks()).flat_map(Task::queries);
    graph.searches = Searches::of(graph.flows.len(), queries);
    graph.join_hints = JoinHints::new(&program.join_hints);
    graph
}
