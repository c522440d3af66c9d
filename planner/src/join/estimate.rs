//! Sizes and costs, for the flows of the graph and for the temporaries of a plan alike.

use draupnir_cursors::Version;
use draupnir_ir::{Constant, VariableId};

use crate::inspect::as_variable;
use crate::need::Need;
use crate::{Atom, FanOut, Flow, FlowId, Graph, Index, JoinSample, Promise, Side, Spread, Statistics};

/// Rough nanoseconds for each row, from the kernel benchmarks. Only their ratios matter.
pub(super) mod cost {
    pub const ROW: f64 = 1.5;
    pub const CONDITION: f64 = 1.0;
    /// Copying the bindings so far beside a row that a probe has found.
    pub const CARRY: f64 = 3.0;
    /// Making a record, or taking one apart.
    pub const DICTIONARY: f64 = 30.0;
    /// A seek by one column, and what a longer key adds.
    pub const SEEK: f64 = 8.0;
    pub const LONG_KEY: f64 = 25.0;
    /// Testing a value against a flow of one column, which is mostly a bitmap.
    pub const TEST: f64 = 3.0;
    /// What a row of a second column adds, to make it part of such a bitmap and to find it there.
    pub const RANK: f64 = 4.0;
    /// What a seek adds when its data operator is far larger than the cache.
    pub const MISS: f64 = 20.0;
    /// Sorting a probe first, for a flow that is on disk.
    pub const SPILLED_SEEK: f64 = 50.0;
    /// Reading a value of a flow that is on disk, and one of its blocks.
    pub const SPILLED_VALUE: f64 = 1.5;
    pub const SPILLED_BLOCK: f64 = 2e4;
    /// What a value adds to an index that is made on disk. It is written twice and read twice.
    pub const SPILLED_BUILD: f64 = 4.0 * SPILLED_VALUE;
    /// A row that reaches its target key by key, that is folded, and that must be sorted.
    pub const MARK: f64 = 2.5;
    pub const FOLD: f64 = 8.0;
    const SORT: f64 = 16.0;
    /// Each value of a set that is moved whole.
    pub const UNITE: f64 = 0.3;
    /// What each row costs an intersection for each of its sets, which it cannot seek in batches.
    pub const INTERSECT: f64 = 20.0;
    /// A row of a new index of two columns.
    pub const BUILD: f64 = 45.0;
    /// A row that an index of a growing flow takes, and then merges again and again.
    pub const MAINTENANCE: f64 = 120.0;
    /// Making a temporary, whatever its rows.
    pub const TEMPORARY: f64 = 8e3;
    /// One move that the search for a plan tries.
    pub const PLANNING_STEP: f64 = 300.0;

    /// A row of some columns that a cursor gives. The kernel benchmarks have two.
    pub fn row(columns: usize) -> f64 {
        ROW * columns.max(2) as f64 / 2.0
    }

    /// A row of some columns that must be sorted. Past two columns, a row seldom packs into one word.
    pub fn sort(columns: usize) -> f64 {
        SORT * (columns.max(2) - 1) as f64
    }
}

/// A guess at the share of the atoms that could search by a key which will.
const SERVED_SHARE: f64 = 0.5;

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
    pub observed: &'a [FanOut],
    /// Whether the query runs again and again, for a delta whose size changes.
    pub follows_delta: bool,
}

/// Whether an atom has other rows in each run, as a delta and a temporary do.
pub(super) fn is_renewed(graph: &Graph, atom: &Atom) -> bool {
    atom.version == Version::New || atom.flow >= graph.flows.len()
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

    /// The share of an atom's rows that have some constants in some ascending columns.
    pub fn share(&self, atom: &Atom, constants: &[(usize, &Constant)]) -> f64 {
        if constants.is_empty() {
            return 1.0;
        }
        let columns: Vec<usize> = constants.iter().map(|&(column, _)| column).collect();
        let sampled =
            self.temporary(atom.flow).is_none().then(|| self.statistics.share(atom.flow, atom.version, constants));
        sampled.flatten().unwrap_or_else(|| 1.0 / self.spread(atom, &columns).distinct)
    }

    /// Corrects `guess`, the rows that a probe finds, by what the same probe found in an earlier plan.
    ///
    /// Another `driver` gives it other keys, so there a probe is only believed to be as bad as it was, never as good.
    pub fn corrected(
        &self,
        driver: Option<&Atom>,
        atom: &Atom,
        key: &[usize],
        ranged: Option<usize>,
        guess: f64,
    ) -> f64 {
        let is_same = |it: &&FanOut| it.is_of(atom, key) && it.ranged == ranged;
        let mut same = self.observed.iter().filter(is_same).filter(|_| self.temporary(atom.flow).is_none());
        let worst = same.clone().fold(guess, |worst, it| worst.max(it.beside(guess)));
        same.find(|it| it.driver.as_ref() == driver).map_or(worst, |it| it.beside(guess))
    }

    /// Seeks the sample of `atom` with that of `source`, by the variables in some columns of `atom`.
    pub fn trial(&self, source: &Atom, atom: &Atom, key: &[usize]) -> Option<JoinSample> {
        let terms = atom.terms.iter().filter(|(column, _)| key.contains(column));
        let key: Vec<VariableId> = terms.filter_map(|(_, term)| as_variable(term)).collect();
        let probes = self.sampled(source, &key)?;
        let sought = self.sampled(atom, &key)?;
        let side = |atom: &Atom| {
            let columns = key.iter().filter_map(|&variable| atom.column_of(variable)).collect();
            Side { flow: atom.flow, version: atom.version, columns }
        };
        let trial = self.statistics.trial(&side(probes), &side(sought));
        Some(JoinSample { weight: trial.weight * self.rows(sought) / self.rows(atom), ..trial })
    }

    /// The atom whose sample stands for a key of `atom`: itself, or for a temporary the widest source that has the key.
    fn sampled<'s>(&'s self, atom: &'s Atom, key: &[VariableId]) -> Option<&'s Atom> {
        let Some(own) = self.temporary(atom.flow) else { return Some(atom) };
        let has_key = |source: &&Atom| key.iter().all(|&variable| source.has(variable));
        // A temporary has each key once if that is all it has, however crowded its sources are.
        let sources = own.sources.iter().filter(|_| key.len() < own.distinct.len());
        sources.filter(has_key).max_by_key(|source| source.terms.len())
    }

    /// The atoms behind those of a query, with each temporary replaced by its sources.
    pub fn sources<'s>(&'s self, atoms: &'s [Atom]) -> Vec<Atom> {
        let behind = |atom: &'s Atom| self.temporary(atom.flow).map_or(std::slice::from_ref(atom), |own| &own.sources);
        atoms.iter().flat_map(behind).cloned().collect()
    }

    /// The one key column of a flow that has no other, or only a folded one, if it is dense enough for a bitmap.
    pub fn bitmap_column(&self, atom: &Atom) -> Option<usize> {
        let temporary = self.temporary(atom.flow);
        let flow = self.graph.flows.get(atom.flow).or(temporary.map(|own| &own.flow))?;
        let is_folded = flow.order.len() == 2 && flow.merge.is_some_and(|merge| merge.key_len(2) == 1);
        let is_dense = || temporary.map_or_else(|| self.statistics.is_bitmap(atom.flow, atom.version), |_| !is_folded);
        ((flow.order.len() == 1 || is_folded) && is_dense()).then(|| flow.order[0])
    }

    pub fn fits(&self, atom: &Atom) -> bool {
        self.temporary(atom.flow).is_some() || self.statistics.fits(atom.flow, atom.version)
    }

    pub fn indexes_of_temporary(flow: &Flow) -> Vec<(Index, Promise)> {
        vec![(Index { order: flow.order.clone(), delta_only: false }, Promise::Sorted)]
    }

    /// The data operators that an atom's flow has, the receiving one first.
    pub fn indexes(&self, atom: &Atom) -> Vec<(Index, Promise)> {
        let own = self.temporary(atom.flow);
        own.map_or_else(|| self.statistics.indexes(atom.flow), |own| Self::indexes_of_temporary(&own.flow))
    }

    /// One run's share of building the data operator for a need, and of keeping it in step with its flow.
    pub fn build_cost(&self, atom: &Atom, indexes: &[(Index, Promise)], need: &Need) -> f64 {
        let growth = if self.temporary(atom.flow).is_some() { 0.0 } else { self.statistics.growth(atom.flow) };
        let build = |columns: usize| {
            let on_disk = if self.fits(atom) { 0.0 } else { cost::SPILLED_BUILD * columns as f64 };
            cost::TEMPORARY + (cost::BUILD + cost::sort(columns) - cost::sort(2) + on_disk) * self.rows(atom)
        };
        match indexes.iter().position(|index| need.is_served_by(atom.version, index)) {
            Some(0) => 0.0,
            // Other reads may be paying for it too.
            Some(_) => cost::MAINTENANCE * growth / 2.0,
            None if is_renewed(self.graph, atom) => build(need.columns.len()),
            None => {
                let searches = &self.graph.searches;
                let key = need.prefixes.first().map_or(&[][..], |key| key);
                let shared = if need.whole || key.is_empty() { 0 } else { searches.columns(atom.flow, key).len() };
                let readers =
                    self.statistics.scans(atom.flow).min(SERVED_SHARE * searches.count(atom.flow, key) as f64);
                cost::MAINTENANCE * growth + build(need.columns.len().max(shared)) / self.runs.max(readers)
            }
        }
    }
}
