//! Finds the data operator that serves a read, and builds it when a plan first needs it.

use std::sync::atomic::Ordering::Relaxed;

use draupnir_cursors::{Error, Merge, Property, Result, Version};
use draupnir_planner::{FlowId, Promise, Read};

use super::{COPY_COST, DataOperator, Flows, LEAST_SHARED_WORK};
use crate::choice::{self, Demand};
use crate::profile::{Activity, Tag};

impl Flows<'_> {
    /// Finds or builds the data operator of a read, and gives its place among those of the flow.
    pub fn ensure(&mut self, read: &Read) -> Result<usize> {
        let at = match self.ready(read) {
            Some(at) => at,
            None if self.states.is_shared(read.flow()) => return Err(Error::NotAlone),
            None => self.make_ready(read)?,
        };
        self.states[read.flow()].operators[at].unread_rows.store(0, Relaxed);
        Ok(at)
    }

    /// The place of the data operator of a read, if that can be read as it is.
    pub fn ready(&self, read: &Read) -> Option<usize> {
        let operators = &self.states[read.flow()].operators;
        let at = operators.iter().position(|operator| operator.serves(read))?;
        (!self.has_outgrown(&operators[at]) && !self.must_close(read, at)).then_some(at)
    }

    fn make_ready(&mut self, read: &Read) -> Result<usize> {
        let state = &self.states[read.flow()];
        let at = state.operators.iter().position(|operator| operator.serves(read)).unwrap_or(state.operators.len());
        match state.operators.get(at) {
            None => {
                let operator = self.build(read, self.will_fit(read), Activity::Index)?;
                self.states[read.flow()].operators.push(operator);
            }
            Some(operator) if self.has_outgrown(operator) => {
                self.states[read.flow()].operators[at] = self.build(read, false, Activity::Index)?;
            }
            Some(_) => {}
        }
        if self.must_close(read, at) {
            self.recorder.during(Activity::Index(None), || self.states[read.flow()].operators[at].close())?;
        }
        Ok(at)
    }

    fn must_close(&self, read: &Read, at: usize) -> bool {
        let state = &self.states[read.flow()];
        let is_keyed = || read.properties().iter().any(|it| matches!(it, Property::Clustered(_) | Property::Sorted(_)));
        state.complete && !state.operators[at].closed && (is_keyed() || !state.operators[at].backing.is_evictable())
    }

    /// Whether some versions of data operators, each given by its flow and its place there, can all be in memory at once.
    pub fn fit_together(&self, operators: impl IntoIterator<Item = (FlowId, usize, Version)>) -> bool {
        let size = |(flow, at, version): (FlowId, usize, Version)| {
            (flow, at, self.states[flow].operators[at].backing.footprint(version).bytes)
        };
        let mut held: Vec<_> = operators.into_iter().map(size).collect();
        held.sort_unstable();
        held.dedup();
        held.iter().map(|&(.., bytes)| bytes).sum::<usize>() <= self.room()
    }

    /// Builds side by side the data operators that some reads lack. Each read comes with the tag of its stage.
    pub fn ensure_all<'r>(&mut self, reads: impl Iterator<Item = (&'r Read, Tag)>) -> Result<()> {
        let mut missing: Vec<(&Read, Tag)> = Vec::new();
        for (read, tag) in reads {
            let is_same = |(other, _): &(&Read, _)| other.flow() == read.flow() && other.index == read.index;
            if !self.states[read.flow()].operators.iter().any(|it| it.serves(read)) && !missing.iter().any(is_same) {
                missing.push((read, tag));
            }
        }
        let rows: u64 = missing.iter().map(|(read, _)| self.states[read.flow()].rows(read.version())).sum();
        if missing.len() < 2 || rows as f64 * COPY_COST < self.workspace.scaled(LEAST_SHARED_WORK, 0) as f64 {
            return Ok(());
        }
        let built = self.workspace.map(missing, |(read, tag)| {
            Ok((read.flow(), self.build(read, self.will_fit(read), |copy| Activity::IndexFor(tag.rule, copy))?))
        })?;
        built.into_iter().for_each(|(flow, operator)| self.states[flow].operators.push(operator));
        Ok(())
    }

    fn will_fit(&self, read: &Read) -> bool {
        // An index has all versions, whichever its first reader wants.
        let rows = self.states[read.flow()].rows(if read.index.delta_only { Version::New } else { Version::All });
        choice::likely_fits(rows as f64, read.index.order.len(), self.room() / 2)
    }

    /// Whether a data operator that has no order has become too large to be probed in memory.
    fn has_outgrown(&self, operator: &DataOperator) -> bool {
        matches!(operator.promise, Promise::Clustered(_))
            && self.tuning.forced.is_none()
            && operator.backing.footprint(Version::All).bytes > self.room()
    }

    /// Builds the data operator of a read. `activity` says whose time that takes, given the copy's entry in the profile.
    fn build(&self, read: &Read, fits: bool, activity: impl Fn(Option<usize>) -> Activity) -> Result<DataOperator> {
        let properties = &[read.properties(), &read.shared_with].concat();
        let demand = Demand { arity: read.index.order.len(), merge: Some(Merge::Distinct), properties, fits };
        let state = &self.states[read.flow()];
        let mut operator = self.operator(read.index.clone(), &demand, state.has_rounds.then_some(state.commits));
        let versions: &[Version] = match () {
            () if read.index.delta_only => &[Version::New],
            () if state.complete => &[Version::All],
            () => &[Version::Old, Version::New],
        };
        let recorder = self.recorder;
        let copy = recorder.note(|record| {
            let (data, copy) = record.indexed(state.receiver().noted?, &operator.index, demand.choose())?;
            record.backed(data, operator.backing.gauge());
            operator.noted = Some(data);
            copy
        });
        let fill = |&version: &Version| self.copy(state.receiver(), version, &mut operator, &|| None);
        recorder.during(activity(copy), || versions.iter().try_for_each(fill))?;
        if let Some(data) = operator.noted {
            recorder.note(|record| record.built(data, operator.backing.rows(Version::All)));
        }
        Ok(operator)
    }
}
