//! Runs the compute operators of [`OrderedGroups`], each over the `Sorted` data operators that it needs.

mod best;
mod keys;
mod order;
mod ranks;
mod summary;

use std::sync::atomic::AtomicU64;

use draupnir_compute::{DigestForm, GroupCalls, GroupFold};
use draupnir_cursors::{Access, Backing, Batch, Cursor, Morsel, Result, Sink, Version};
use draupnir_ir::Kind;
use draupnir_planner::{Apply, Flow, FlowId, Graph, GroupAction, OrderedGroups, Read};

use self::best::keep_best;
use self::keys::FreeKeys;
use self::order::{SortedByValue, Texts};
use self::ranks::SortedByRank;
use self::summary::summarise;
use crate::flows::{Flows, Prefetched, SLOW_CALL_COST, morsels};

/// The nanoseconds that a call of a function takes, and each of its items, roughly.
const CALL_COST: f64 = 200.0;
const ITEM_COST: f64 = 20.0;

/// The digests that the records of a graph need, which is none unless it puts them in order.
pub(crate) fn digests_for(graph: &Graph) -> DigestForm {
    let ordered = graph.ordered_groups.iter().filter(|(_, groups)| !matches!(groups.action, GroupAction::Apply(_)));
    let mut columns = ordered.flat_map(|(&source, groups)| &graph.flows[source].columns[groups.key_len..]);
    if columns.any(|column| column.kind == Kind::Record) { DigestForm::HashAndDepth } else { DigestForm::Absent }
}

/// Takes the groups of a complete flow, and fills their target. `counter` is the next value of `autoinc`. It says
/// whether the target has sums that may have overflowed.
pub(crate) fn run_groups(flows: &mut Flows, flow: FlowId, groups: &OrderedGroups, counter: &mut u64) -> Result<bool> {
    // These number rows by what came before, or call code whose failure ends the run.
    if let GroupAction::Append
    | GroupAction::Count(_)
    | GroupAction::Apply(_)
    | GroupAction::Join(_)
    | GroupAction::Fold(_) = groups.action
    {
        flows.require_turn()?;
    }
    let mut may_overflow = false;
    let appends = matches!(groups.action, GroupAction::Append);
    if !appends {
        flows.open(groups.target);
    }
    if flows.rows(flow) > 0 {
        note(flows, flow, groups);
        match &groups.action {
            GroupAction::Apply(call) => call_all(flows, flow, groups.target, call)?,
            GroupAction::Summarise(summary) => may_overflow = summarise(flows, flow, groups, *summary)?,
            GroupAction::BestSymbol(end) => keep_best(flows, flow, groups, *end)?,
            GroupAction::Choose(keys) => choose_all(flows, flow, groups.target, keys)?,
            GroupAction::Count(step) => {
                fold_all(flows, flow, groups, *counter)?;
                *counter += step * flows.rows(flow);
            }
            _ => fold_all(flows, flow, groups, flows.rows(groups.target))?,
        }
    }
    if !appends {
        flows.complete(groups.target, flows.graph.flows[groups.target].merge)?;
    }
    Ok(may_overflow)
}

/// Has the time from now on go to the groups of a flow.
fn note(flows: &Flows, flow: FlowId, groups: &OrderedGroups) {
    if flows.recorder.is_profiling {
        let items = if let GroupAction::Apply(call) = &groups.action { call.items.as_ref() } else { None };
        let from = flows.noted(items.map_or(flow, |items| items.flow));
        flows.recorder.note(|record| record.begin_groups(groups.action.describe(), from, flows.noted(groups.target)));
    }
}

/// Fills the target from the groups in the order of their values, and commits it. Numbers start at `first`.
fn fold_all(flows: &mut Flows, flow: FlowId, groups: &OrderedGroups, first: u64) -> Result<()> {
    let texts = if matches!(groups.action, GroupAction::Rank) { Texts::Whole } else { Texts::Abridged };
    let columns = &flows.graph.flows[flow].columns;
    let sorted = SortedByValue::of(flows, flows.states[flow].receiver(), columns, groups.key_len, texts)?;
    let counter = AtomicU64::new(first);
    let arity = |flow: FlowId| flows.graph.flows[flow].columns.len();
    let count = sorted.morsels();
    flows.workspace.share(count, |tasks| {
        let sink = flows.receiver(groups.target).sink()?;
        let mut fold = GroupFold::new(&flows.environment, groups, &counter, arity(groups.target), sink)?;
        for index in tasks {
            fold.scan(&mut &sorted, Morsel { index, count }, arity(flow))?;
        }
        fold.finish()
    })?;
    drop(sorted);
    flows.commit(groups.target)
}

/// Fills the target with each row, in the order of the values, whose keys are free, and commits it.
fn choose_all(flows: &mut Flows, flow: FlowId, target: FlowId, keys: &[Vec<usize>]) -> Result<()> {
    let ranked = SortedByRank::of(flows, flow)?;
    let declared = &flows.graph.flows[flow];
    let arity = declared.columns.len();
    let mut batches = flows.environment.batches.take(&[arity])?;
    let mut winners = flows.receiver(target).sink()?;
    if let Some(ranked) = &ranked {
        winners = ranked.restoring(flows, winners)?;
    }
    let mut sink = Box::new(FreeKeys::new(flows, declared, keys, winners));
    let mut take = |batch: &mut Batch| sink.push(&batch.leading(arity), batch.len);
    if let Some(ranked) = ranked {
        ranked.scan(flows, &mut batches[0], &mut take)?;
    } else {
        let sorted = SortedByValue::of(flows, flows.states[flow].receiver(), &declared.columns, 0, Texts::Abridged)?;
        let count = sorted.morsels();
        (0..count).try_for_each(|index| (&sorted).scan(Morsel { index, count }, arity, &mut batches[0], &mut take))?;
    }
    sink.finish()?;
    flows.environment.batches.give_back(batches);
    flows.commit(target)
}

/// Calls a function for each row of a flow, and commits the target.
fn call_all(flows: &mut Flows, flow: FlowId, target: FlowId, call: &Apply) -> Result<()> {
    let graph = flows.graph;
    let declared = &graph.flows[target];
    let last = declared.columns.len() - 1;
    let items = call.items.as_ref().map_or(0, |items| flows.rows(items.flow));
    let defers_ids = declared.columns[last].kind.is_interned()
        && (flows.will_spill(items.max(flows.rows(flow)) as f64) || flows.symbols_on_disk().is_some());
    if defers_ids {
        flows.states[target] = flows.empty(&Flow { merge: None, ..declared.clone() });
    }
    let mut room = flows.room();
    let mut sorted = |flow: FlowId| Ok((flow, flows.ensure(&Read::sorted(flow, graph.flows[flow].order.clone()))?));
    let places: Vec<_> =
        [flow].into_iter().chain(call.reads().map(|read| read.flow)).map(&mut sorted).collect::<Result<_>>()?;
    // The calls and their items are read in order. The tables are held in memory as far as they fit.
    let place = |(index, &(flow, at)): (usize, &(FlowId, usize))| {
        let backing = flows.states[flow].operators[at].backing.as_ref();
        let left = room.checked_sub(backing.footprint(Version::All).bytes).filter(|_| index > call.items.iter().len());
        room = left.unwrap_or(room);
        (backing, left.map_or(Access::Paged, |_| Access::Resident))
    };
    let reads: Vec<(&dyn Backing, Access)> = places.iter().enumerate().map(place).collect();

    let calls = GroupCalls::new(&flows.environment, call, &graph.flows, &graph.flows[flow].columns)?;
    let rows = reads[0].0.rows(Version::All);
    let may_be_slow = flows.program.functors[call.function].function.as_ref().is_some_and(|it| it.may_be_slow());
    let cost = if may_be_slow { SLOW_CALL_COST } else { CALL_COST } + ITEM_COST * items as f64 / rows as f64;
    let shares = morsels(flows.workspace, rows, cost);
    let prefetched = if calls.takes_texts() && flows.would_thrash(items as f64) {
        Prefetched::new(flows.workspace, (&flows.environment.symbols, &flows.program.shapes), shares, |morsel, ask| {
            let [rows, items] = [0, 1].map(|at| reads[at].0.cursor(Version::All, Access::Paged));
            calls.request_texts(rows?.as_mut(), morsel, items?.as_mut(), ask)
        })?
    } else {
        Prefetched::nothing(shares)
    };
    let work = || {
        let shares = prefetched.shares;
        flows.workspace.share(shares.count(), |tasks| {
            let cursors = reads.iter().map(|(backing, access)| backing.cursor(Version::All, *access));
            let mut cursors = cursors.collect::<Result<Vec<_>>>()?;
            let mut rows = cursors.remove(0);
            let sink = flows.receiver(target).sink()?;
            calls.run(rows.as_mut(), tasks.map(|task| shares.get(task)), cursors, sink, prefetched.texts.as_ref())
        })
    };
    if defers_ids {
        flows.require_exclusive().and_then(|()| flows.environment.symbols.deferring(work))
    } else {
        work()
    }?;
    drop(prefetched);
    if defers_ids { flows.settle_ids(target, declared, Some(last)) } else { flows.commit(target) }
}
