//! Has a scan come in the order in which a later step seeks ranges by its rows.
//!
//! A seek to a range is a binary search, whose steps miss the cache one after another. The next range of a sorted scan
//! lies beside the last, so sorting the scan costs less than it saves.

use draupnir_ir::VariableId;

use super::model::CostModel;
use crate::inspect::variables_of;
use crate::sets::without_repeats;
use crate::{Read, Step};

/// Fewer rows than a block has stay in the cache, and so many probes are over before a sort has paid for its start.
const LEAST_ROWS: f64 = 16384.0;

impl CostModel<'_> {
    /// The columns by which to sort the scan of an atom, if every row of it goes on to seek a range among many rows.
    pub fn order_for_ranges(&self, index: usize, steps: &[Step]) -> Option<Vec<usize>> {
        let atom = &self.query.atoms[index];
        let is_constant =
            self.estimates.statistics.flows() <= atom.flow || self.estimates.statistics.growth(atom.flow) == 0.0;
        if self.atoms[index].rows < LEAST_ROWS || atom.variables().count() < atom.terms.len() || !is_constant {
            return None;
        }
        let is_large = |read: &Read| self.estimates.rows(&read.atom) >= LEAST_ROWS;
        let keeps_rows = |step: &Step| match step {
            Step::Probe(read, bounds) => bounds.is_none() && read.key_len() == 0,
            Step::Lookup(read, _, finish) => finish.limits().next().is_none() || !is_large(read),
            Step::Define(..) => true,
            _ => false,
        };
        let (before, rest) = steps.split_at(steps.iter().position(|step| !keeps_rows(step))?);
        let (read, limits) = match &rest[0] {
            Step::Probe(read, Some(bounds)) => (read, variables_of(bounds.lower.iter().chain(&bounds.upper))),
            Step::Lookup(read, _, finish) => (read, finish.limits().collect()),
            _ => return None,
        };
        let column_of = |variable: VariableId| sources(variable, before).into_iter().find_map(|it| atom.column_of(it));
        let position = limits.into_iter().find_map(column_of).filter(|_| is_large(read))?;
        let key = variables_of(read.need.prefixes[0].iter().filter_map(|&column| read.term(column)));
        Some(without_repeats(key.into_iter().filter_map(|it| atom.column_of(it)).chain([position])))
    }
}

/// A variable, and those from which some steps compute it.
fn sources(variable: VariableId, steps: &[Step]) -> Vec<VariableId> {
    let mut sources = vec![variable];
    for step in steps.iter().rev() {
        match step {
            Step::Define(defined, term) if sources.contains(defined) => sources.extend(variables_of([term])),
            _ => {}
        }
    }
    sources
}
