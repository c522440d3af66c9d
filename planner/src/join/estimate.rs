//! Sizes and costs, for the flows of the graph and for the temporaries of a plan alike.

use draupnir_cursors::Version;
use draupnir_ir::VariableId;

use crate::need::Need;
use crate::{Atom, Flow, FlowId, Graph, Index, Promise, Side, Spread, Statistics};

/// Rough nanoseconds for each row, from the kernel benchmarks. Only their ratios matter.
pub(super) mod cost {
    pub const ROW: f64 = 1.5;
    pub const CONDITION: f64 = 1.0;
    /// Making a record, or taking one apart.
    pub const DICTIONARY: f64 = 30.0;
    /// A seek by one column, and what a longer key adds.
    pub const SEEK: f64 = 8.0;
    pub const LONG_KEY: f64 = 25.0;
    /// Testing a value against a flow of one column, which is mostly a bitmap.
    pub const TEST: f64 = 3.0;
    /// What a seek adds when its data operator is far larger than the cache.
    pub const MISS: f64 = 20.0;
    /// Sorting a probe first, for a flow that is on disk.
    pub const SPILLED_SEEK: f64 = 40.0;
    /// A row that reaches its target key by key, that is folded, and that must be sorted.
    pub const MARK: f64 = 2.5;
    pub const FOLD: f64 = 8.0;
    pub const SORT: f64 = 16.0;
    /// Each value of a set that is moved whole.
    pub const UNITE: f64 = 0.3;
    /// A row of a new index.
    pub const BUILD: f64 = 45.0;
    /// A row that an index of a growing flow takes, and then merges again and again.
    pub const MAINTENANCE: f64 = 120.0;
    /// Making a temporary, whatever its rows.
    pub const TEMPORARY: f64 = 3e3;
    /// One search for more than the obvious plan.
    pub const PLANNING: f64 = 1e5;
}

/// A guess from sizes alone counts for as much as this many matches between samples.
const GUESS_MATCHES: f64 = 2.0;

/// A flow between two stages, with its expected size.
#[derive(Clone)]
pub(super) struct Temporary {
    pub flow: Flow,
    pub rows: f64,
    /// The different values in each column.
    pub distinct: Vec<f64>,
    /// The atoms that its rows come from, none of which reads a temporary that is yet to be filled.
    pub sources: Vec<Atom>,
}

pub(super) struct Estimates<'a> {
    pub graph: &'a Graph,
    pub statistics: &'a dyn Statistics,
    pub temporaries: &'a [Temporary],
    pub runs: f64,
}

impl Estimates<'_> {
    fn temporary(&self, flow: FlowId) -> Option<&Temporary> {
        self.temporaries.get(flow.checked_sub(self.statistics.flows())?)
    }

    pub fn rows(&self, atom: &Atom) -> f64 {
        self.temporary(atom.flow).map_or_else(|| self.statistics.rows(atom.flow, atom.version), |own| own.rows).max(1.0)
    }

    pub fn spread(&self, atom: &Atom, columns: &[usize]) -> Spread {
        let rows = self.rows(atom);
        let distinct = match self.temporary(atom.flow) {
            _ if columns.is_empty() => 1.0,
            Some(own) if columns.len() == own.distinct.len() => rows,
            Some(own) => columns.iter().map(|&column| own.distinct[column]).product::<f64>().min(rows),
            None => {
                let Spread { distinct, crowd } = self.statistics.spread(atom.flow, atom.version, columns);
                let distinct = distinct.clamp(1.0, rows);
                return Spread { distinct, crowd: crowd.max(rows / distinct) };
            }
        };
        Spread { distinct, crowd: rows / distinct }
    }

    pub fn distinct(&self, atom: &Atom, columns: &[usize]) -> f64 {
        self.spread(atom, columns).distinct
    }

    /// Corrects `guess`, the rows of `atom` that a row of `source` finds by the variables of `key`, from samples.
    pub fn fan_out(&self, source: &Atom, atom: &Atom, key: &[(usize, VariableId)], guess: f64) -> f64 {
        let (Some(probes), Some(sought)) = (self.sampled(source, key), self.sampled(atom, key)) else { return guess };
        let side = |atom: &Atom| {
            let columns = key.iter().filter_map(|&(_, variable)| atom.column_of(variable)).collect();
            Side { flow: atom.flow, version: atom.version, columns }
        };
        let trial = self.statistics.trial(&side(probes), &side(sought));
        (trial.matches + GUESS_MATCHES) / (trial.weight * self.rows(sought) / self.rows(atom) + GUESS_MATCHES / guess)
    }

    /// The atom whose sample stands for a key of `atom`: itself, or for a temporary the widest source that has the key.
    fn sampled<'s>(&'s self, atom: &'s Atom, key: &[(usize, VariableId)]) -> Option<&'s Atom> {
        let Some(own) = self.temporary(atom.flow) else { return Some(atom) };
        let has_key = |source: &&Atom| key.iter().all(|&(_, variable)| source.has(variable));
        // A temporary has each key once if that is all it has, however crowded its sources are.
        let sources = own.sources.iter().filter(|_| key.len() < own.distinct.len());
        sources.filter(has_key).max_by_key(|source| source.terms.len())
    }

    /// The atoms behind those of a query, with each temporary replaced by its sources.
    pub fn sources<'s>(&'s self, atoms: &'s [Atom]) -> Vec<Atom> {
        let behind = |atom: &'s Atom| self.temporary(atom.flow).map_or(std::slice::from_ref(atom), |own| &own.sources);
        atoms.iter().flat_map(behind).cloned().collect()
    }

    /// Whether the flow has one column, and is dense enough for a bitmap.
    pub fn is_one_set(&self, atom: &Atom) -> bool {
        let flow = self.graph.flows.get(atom.flow).or(self.temporary(atom.flow).map(|own| &own.flow));
        flow.is_some_and(|flow| flow.order.len() == 1)
            && (self.temporary(atom.flow).is_some() || self.statistics.is_bitmap(atom.flow, atom.version))
    }

    pub fn fits(&self, atom: &Atom) -> bool {
        self.temporary(atom.flow).is_some() || self.statistics.fits(atom.flow, atom.version)
    }

    pub fn indexes_of_temporary(flow: &Flow) -> Vec<(Index, Promise)> {
        vec![(Index { order: flow.order.clone(), delta_only: false }, Promise::Sorted)]
    }

    /// One run's share of building the data operator for a need, and of keeping it in step with its flow.
    pub fn build_cost(&self, atom: &Atom, need: &Need) -> f64 {
        let own = self.temporary(atom.flow);
        let indexes =
            own.map_or_else(|| self.statistics.indexes(atom.flow), |own| Self::indexes_of_temporary(&own.flow));
        let maintenance = if own.is_some() { 0.0 } else { cost::MAINTENANCE * self.statistics.growth(atom.flow) };
        let build = cost::TEMPORARY + cost::BUILD * self.rows(atom);
        match indexes.iter().position(|index| need.is_served_by(atom.version, index)) {
            Some(0) => 0.0,
            // Other reads may be paying for it too.
            Some(_) => maintenance / 2.0,
            None if atom.version == Version::New || atom.flow >= self.graph.flows.len() => build,
            None => maintenance + build / self.runs.max(self.statistics.scans(atom.flow)),
        }
    }
}
