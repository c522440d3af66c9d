//! Summarises the items of an aggregate over ranges. A group may span several morsels, so one group uses all workers.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use draupnir_compute::{RunningFold, Summariser};
use draupnir_cursors::{Access, Merge, Morsel, Result, Version, word};
use draupnir_planner::{FlowId, OrderedGroups, Read, Summary};
use parking_lot::Mutex;

use crate::flows::{Flows, morsels};

/// The nanoseconds that summarising a row takes, roughly.
const ROW_COST: f64 = 20.0;

/// Fills the target of a flow's groups and commits it. It says whether the sum of some range may overflow unseen.
pub(super) fn summarise(flows: &mut Flows, flow: FlowId, groups: &OrderedGroups, summary: Summary) -> Result<bool> {
    let declared = &flows.graph.flows[flow];
    let at = flows.ensure(&Read::sorted(flow, declared.order.clone()))?;
    let items = flows.states[flow].operators[at].backing.as_ref();
    let merge = declared.merge.unwrap_or(Merge::Distinct);
    let summariser = Summariser { environment: &flows.environment, key_len: groups.key_len, merge };
    // Each morsel ends a block of every level, so there are no more than can run at once.
    let count = morsels(flows.workspace, flows.rows(flow), ROW_COST).count().min(flows.workspace.workers());
    let tails: Vec<Mutex<RunningFold>> = (1..count).map(|_| Mutex::default()).collect();
    if summary == Summary::Running && count > 1 {
        flows.workspace.share(tails.len(), |tasks| {
            let mut cursor = items.cursor(Version::All, Access::Paged)?;
            for index in tasks {
                *tails[index].lock() = summariser.tail(cursor.as_mut(), Morsel { index, count })?;
            }
            Ok(())
        })?;
    }
    let tails: Vec<RunningFold> = tails.into_iter().map(Mutex::into_inner).collect();
    let is_exact = AtomicBool::new(true);
    flows.workspace.share(count, |tasks| {
        let mut cursor = items.cursor(Version::All, Access::Paged)?;
        let mut sink = flows.receiver(groups.target).sink_of_new_rows()?;
        for index in tasks {
            let morsel = Morsel { index, count };
            if summary == Summary::Blocks {
                summariser.push_blocks(cursor.as_mut(), morsel, sink.as_mut())?;
                continue;
            }
            let mut before = None;
            tails[..index].iter().flatten().for_each(|tail| summariser.extend(&mut before, tail));
            is_exact.fetch_and(summariser.push_running(cursor.as_mut(), morsel, before, sink.as_mut())?, Relaxed);
        }
        sink.finish()
    })?;
    flows.commit(groups.target)?;
    Ok(flows.program.is_checked && merge == Merge::Sum { zero: word::from_number(0) } && !is_exact.into_inner())
}
