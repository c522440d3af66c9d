//! Breaks a stage in two where it would read the disk for each row, so that the disk is read in sequence instead.

use draupnir_cursors::{Access, Result};
use draupnir_ir::{Expr, VariableId};
use draupnir_planner::{Flow, Promise, Stage};

use super::placement::Placed;
use super::{Compiled, Destination, Half};
use crate::flows::{DataOperator, Flows, morsels};

pub(super) enum Break {
    /// The rows are sorted by what a step looks up.
    Before(usize, Vec<VariableId>),
    /// The rows are sorted by where the strings of a variable, which a step reads, lie on disk.
    ByShard(usize, VariableId),
    /// The symbols or records that a step makes get their ids together, shard by shard. No earlier step makes any.
    After(usize, VariableId),
}

impl Break {
    /// The first step that would read blocks again and again. Those before `ordered` have their rows in order.
    pub fn first(flows: &Flows, placed: &Placed, probes: f64, ordered: usize) -> Option<Self> {
        let stage = &placed.compiled.stage;
        let is_resident =
            placed.places[stage.scan.iter().len()..].iter().all(|&(_, access)| access == Access::Resident);
        if is_resident && flows.symbols_on_disk().is_none() && !flows.will_spill(probes) {
            return None;
        }
        let sorted_scan = placed.scanned(flows).is_some_and(|operator| operator.promise == Promise::Sorted);
        let mut placement = placed.places.iter().enumerate().skip(stage.scan.iter().len());
        stage.steps.iter().enumerate().find_map(|(index, step)| {
            let reads = step.reads().iter().zip(&mut placement);
            let paged =
                reads.filter(|(_, (index, (_, access)))| *access == Access::Paged && !placed.sparse.contains(index));
            let sized = paged.map(|(read, (_, &(at, _)))| {
                let DataOperator { backing, block_bytes, .. } = &flows.states[read.flow()].operators[at];
                (backing.footprint(read.version()).bytes as f64 / block_bytes.max(1.0), read)
            });
            let sought =
                sized.max_by_key(|&(blocks, _)| blocks.to_bits()).map(|(blocks, read)| (blocks, step.sought_by(read)));
            let before = match sought {
                Some((blocks, key)) if probes >= blocks && !(sorted_scan && stage.is_ordered_by(&key)) => {
                    Some(Break::Before(index, key))
                }
                None if flows.would_thrash(probes) => {
                    placed.text_order_for(flows, index).map(|it| Break::ByShard(index, it))
                }
                _ => None,
            };
            if before.is_some() && index >= ordered {
                return before;
            }
            let made = stage.interned_by(index)?;
            // A join may derive the same few values again and again, so its guessed size is not trusted if it can start again.
            let rows =
                if stage.scan.is_some() && !stage.exact { placed.compiled.scanned_rows(flows) as f64 } else { probes };
            (flows.will_spill(rows) || flows.would_thrash(probes)).then_some(Break::After(index, made))
        })
    }

    /// Runs the two halves of a stage, and says whether an operation failed.
    pub fn run(self, flows: &mut Flows, whole: &Compiled, destination: Destination) -> Result<bool> {
        let flow = flows.states.len();
        let (before, between, after) = match &self {
            Self::Before(step, key) => whole.stage.order_probes(*step, key, flow),
            &Self::ByShard(step, variable) => whole.stage.order_texts(step, variable, flow),
            Self::After(step, _) => whole.stage.order_probes(step + 1, &[], flow),
        };
        let mut before = half(flows, before, whole, Half::First)?;
        let has_failed;
        if let Self::After(_, made) = self {
            // Provisional ids are cheap to replace in the order in which they were given out.
            flows.states.push(flows.empty(&Flow { merge: None, ..between.clone() }));
            let shares = morsels(flows.workspace, whole.scanned_rows(flows), whole.row_cost());
            let placed = Placed::new(flows, &before, f64::MAX)?;
            let once = Destination { may_restart: false, ..destination.inner() };
            has_failed = flows.environment.symbols.deferring(|| placed.run(flows, shares, once))?.has_failed;
            let column = before.stage.output.iter().position(|term| *term == Expr::Variable(made));
            if !after.uses_dictionary() && after.steps.iter().all(|step| step.reads().is_empty()) {
                let after = half(flows, after.unordered(), whole, Half::Second)?;
                let fails = run_patched(flows, &after, column, destination)?;
                flows.states.truncate(flow);
                return Ok(has_failed || fails);
            }
            flows.settle_ids(flow, &between, column)?;
        } else {
            flows.states.push(flows.empty(&between));
            flows.states[flow].operators[0].is_by_shard = matches!(self, Self::ByShard(..));
            has_failed = before.run(flows, destination.inner(), 0)?;
            flows.commit(flow)?;
        }
        flows.complete(flow, between.merge)?;
        let ordered = usize::from(!matches!(self, Self::After(..)));
        let fails = half(flows, after, whole, Half::Second)?.run(flows, destination, ordered)?;
        flows.states.truncate(flow);
        Ok(has_failed || fails)
    }
}

/// Runs a second half that looks nothing up, and so needs its rows in no order. It replaces their ids as it scans them.
fn run_patched(flows: &mut Flows, half: &Compiled, column: Option<usize>, destination: Destination) -> Result<bool> {
    half.stage.scan.iter().try_for_each(|scan| flows.commit(scan.flow()))?;
    let settled = flows.environment.symbols.settle(flows.workspace.workers())?;
    let rows = half.scanned_rows(flows);
    let placed = Placed { provisional: column.zip(settled.as_ref()), ..Placed::new(flows, half, rows as f64)? };
    Ok(placed.run(flows, morsels(flows.workspace, rows, half.row_cost()), destination)?.has_failed)
}

fn half(flows: &Flows, stage: Stage, whole: &Compiled, half: Half) -> Result<Compiled> {
    // Both halves of a first half end between two halves.
    let half = whole.half.filter(|&outer| outer == Half::First).or(Some(half));
    Ok(Compiled { tag: whole.tag, half, ..Compiled::new(flows, stage)? })
}
