//! Finds the sums of numbers that overflow, exactly and in whatever order their items come.
//!
//! A data operator sums with wrapping, which gives the right total if that fits. None can overflow while the magnitudes of
//! all items together stay within an allowance, and that is the usual case. Items beyond the allowance also go, by their
//! high bits, to a second data operator. That one then has each total to within little more than the allowance, whereas a
//! total that has wrapped is off by 2^64 or more.

use std::sync::OnceLock;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use draupnir_compute::Refusal;
use draupnir_cursors::word::{from_number, to_number};
use draupnir_cursors::{
    Access, BATCH, Backing, Columns, Error, Merge, Morsel, Probes, Property, Result, Sink, Version, Word,
};
use draupnir_planner::FlowId;
use draupnir_storage::Workspace;

use super::Flows;
use crate::choice::Demand;

/// How a flow coalesces if it sums numbers. Sums of `unsigned` wrap.
const SUM: Merge = Merge::Sum { zero: from_number(0) };

/// Half of the error that would hide an overflow. The other half is for the low bits that the estimates leave out.
const ALLOWANCE: u64 = 1 << 62;

/// An item is estimated by two parts that start at these bits. Neither they nor the bits below them overflow a sum of
/// 2^40 items.
const SHIFTS: [u32; 2] = [42, 21];

/// What is known of the items of a flow's sums.
#[derive(Default)]
pub(crate) struct Magnitudes {
    /// How much of the allowance they have used.
    used: AtomicU64,
    /// For each key and shift, the sum of that part of the items beyond the allowance.
    estimates: OnceLock<Box<dyn Backing>>,
}

struct CheckedSink<'a> {
    workspace: &'a Workspace,
    magnitudes: &'a Magnitudes,
    totals: Box<dyn Sink + 'a>,
    estimates: Option<Box<dyn Sink + 'a>>,
}

impl Flows<'_> {
    /// Opens the sink by which a stage adds to a flow.
    pub fn sink_of(&self, flow: FlowId) -> Result<Box<dyn Sink + '_>> {
        let state = &self.states[flow];
        let totals = state.receiver().sink(false)?;
        if !self.program.is_checked || self.graph.flows.get(flow).is_none_or(|flow| flow.merge != Some(SUM)) {
            return Ok(totals);
        }
        Ok(Box::new(CheckedSink { workspace: self.workspace, magnitudes: &state.magnitudes, totals, estimates: None }))
    }

    /// The error of a flow that has had its commit, if it has a total that does not fit.
    pub fn overflow(&mut self, flow: FlowId) -> Result<Option<Refusal>> {
        let Some(mut estimates) = self.states[flow].magnitudes.estimates.take() else { return Ok(None) };
        estimates.commit()?;
        estimates.close()?;
        let Some(mut key) = self.first_overflow(flow, estimates.as_ref())? else { return Ok(None) };
        let declared = &self.graph.flows[flow];
        for (&column, word) in declared.order.iter().zip(&mut key) {
            if let Some(originals) = self.originals.get(&(flow, column)) {
                *word = originals.pin()?.words()[*word as usize];
            }
        }
        let row = self.environment.for_row(declared.order.iter().map(|&column| &declared.columns[column]).zip(key))?;
        Ok(Some(Refusal::overflow(format!("overflow in a sum, whose total does not fit a `number`{row}"))))
    }

    /// The key of the first total that is far from its estimate.
    fn first_overflow(&self, flow: FlowId, estimates: &dyn Backing) -> Result<Option<Vec<Word>>> {
        let key_len = self.graph.flows[flow].order.len() - 1;
        let mut batches = self.environment.batches.take(&[key_len + 1, 2])?;
        let (totals, parts) = batches.split_at_mut(1);
        let mut cursor = estimates.cursor(Version::All, Access::Paged)?;
        let mut found = None;
        let mut scan = self.states[flow].receiver().backing.cursor(Version::All, Access::Paged)?;
        let outcome = scan.scan(Morsel::WHOLE, key_len + 1, &mut totals[0], &mut |totals| {
            let mut errors: Vec<i128> =
                totals.columns[key_len][..totals.len].iter().map(|&it| to_number(it).into()).collect();
            cursor.seek_to_key(
                &Probes::new(&totals.leading(key_len), totals.len),
                key_len + 2,
                &mut parts[0],
                &mut |parts| {
                    for row in 0..parts.len {
                        errors[parts.probes[row] as usize] -=
                            i128::from(to_number(parts.columns[1][row])) << parts.columns[0][row];
                    }
                    Ok(())
                },
            )?;
            let Some(row) = errors.iter().position(|error| error.unsigned_abs() > (2 * ALLOWANCE).into()) else {
                return Ok(());
            };
            found = Some(totals.columns[..key_len].iter().map(|column| column[row]).collect());
            Err(Error::Stopped)
        });
        self.environment.batches.give_back(batches);
        if found.is_some() { Ok(found) } else { outcome.map(|()| None) }
    }
}

impl CheckedSink<'_> {
    #[cold]
    fn estimate(&mut self, columns: &[&[Word]], rows: usize) -> Result<()> {
        let (key, items) = columns.split_at(columns.len() - 1);
        let sink = match &mut self.estimates {
            Some(sink) => sink,
            None => {
                let properties = &[Property::Sorted(key.len() + 1)];
                let demand = Demand { arity: key.len() + 2, merge: Some(SUM), properties, fits: false };
                let backing = self.magnitudes.estimates.get_or_init(|| demand.build(self.workspace, None));
                self.estimates.insert(backing.sink()?)
            }
        };
        for start in (0..rows).step_by(BATCH) {
            let range = start..rows.min(start + BATCH);
            let mut rests: Vec<i64> = items[0][range.clone()].iter().map(|&item| to_number(item)).collect();
            for shift in SHIFTS {
                let shifts = vec![shift.into(); rests.len()];
                let parts: Vec<Word> = rests.iter().map(|rest| from_number(rest >> shift)).collect();
                let key = key.iter().map(|column| &column[range.clone()]);
                sink.push(&key.chain([&shifts[..], &parts]).collect::<Columns>(), rests.len())?;
                rests.iter_mut().for_each(|rest| *rest &= (1 << shift) - 1);
            }
        }
        Ok(())
    }
}

impl Sink for CheckedSink<'_> {
    fn push(&mut self, columns: &[&[Word]], rows: usize) -> Result<()> {
        // No magnitude is above the union of their bits, which vector instructions find.
        let items = columns[columns.len() - 1][..rows].iter().map(|&item| to_number(item));
        let bound = items.fold(0, |bits, item| bits | (item ^ (item >> 63))) as u64 + 1;
        let claim = |used: u64| bound.checked_mul(rows as u64)?.checked_add(used).filter(|&used| used <= ALLOWANCE);
        if self.magnitudes.used.fetch_update(Relaxed, Relaxed, claim).is_err() {
            self.estimate(columns, rows)?;
        }
        self.totals.push(columns, rows)
    }

    fn end_range(&mut self) -> Result<()> {
        self.totals.end_range()
    }

    fn finish(self: Box<Self>) -> Result<()> {
        self.estimates.map_or(Ok(()), |sink| sink.finish())?;
        self.totals.finish()
    }
}
