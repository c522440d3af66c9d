//! Keeps the least or the greatest symbol of each key. A key may span several morsels, so one key uses all workers.

use draupnir_compute::BestSymbols;
use draupnir_cursors::{Access, End, Result, Version, Word};
use draupnir_planner::{FlowId, OrderedGroups, Read};
use parking_lot::Mutex;

use crate::flows::{Flows, Prefetched, ScannedTexts, morsels};

/// The nanoseconds that fetching and comparing a text takes, roughly.
const ROW_COST: f64 = 50.0;

/// Fills the target of a flow's groups and commits it.
pub(super) fn keep_best(flows: &mut Flows, flow: FlowId, groups: &OrderedGroups, end: End) -> Result<()> {
    let at = flows.ensure(&Read::sorted(flow, flows.graph.flows[flow].order.clone()))?;
    let rows = flows.states[flow].operators[at].backing.as_ref();
    let operator = BestSymbols { environment: &flows.environment, key_len: groups.key_len, end };
    let shares = morsels(flows.workspace, flows.rows(flow), ROW_COST).at_most(flows.workspace.workers());
    let fetched = flows.would_thrash(flows.rows(flow) as f64).then_some(groups.key_len);
    let fetched = ScannedTexts { depth: groups.key_len + 1, columns: fetched.as_slice(), whole: None };
    let prefetched = Prefetched::of_scan((flows.workspace, &flows.environment), (rows, Version::All), fetched, shares)?;
    let count = prefetched.shares.count();
    let outer: Vec<Mutex<Vec<Vec<Word>>>> = (0..count).map(|_| Mutex::default()).collect();
    flows.workspace.share(count, |tasks| {
        let mut cursor = rows.cursor(Version::All, Access::Paged)?;
        let mut sink = flows.receiver(groups.target).sink()?;
        for index in tasks {
            prefetched.during(&flows.environment.symbols, index, || {
                *outer[index].lock() =
                    operator.push_inner(cursor.as_mut(), prefetched.shares.get(index), sink.as_mut())?;
                Ok(())
            })?;
        }
        sink.finish()
    })?;
    drop(prefetched);
    let mut sink = flows.receiver(groups.target).sink()?;
    operator.push_outer(&Vec::from_iter(outer.into_iter().flat_map(Mutex::into_inner)), sink.as_mut())?;
    sink.finish()?;
    flows.commit(groups.target)
}
