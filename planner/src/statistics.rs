//! What the planner may ask about the data at hand.

use draupnir_cursors::{Property, Version};

use draupnir_ir::Constant;

use crate::FlowId;

/// A data operator of a flow.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Index {
    /// The columns that it holds, in its order.
    pub order: Vec<usize>,
    /// Whether it holds only the current delta, and is made anew in each round.
    pub delta_only: bool,
}

/// The properties that the cursors of a data operator have, beside `Closed`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Promise {
    /// No property.
    Nothing,
    /// `Coalesced`, and `Clustered` by this many columns or more.
    Clustered(usize),
    /// Every property.
    Sorted,
}

impl Promise {
    /// Whether it includes a property.
    pub fn serves(self, property: Property) -> bool {
        match (self, property) {
            (Self::Sorted, _) | (_, Property::Closed) | (Self::Clustered(_), Property::Coalesced) => true,
            (Self::Clustered(least), Property::Clustered(key_len)) => key_len >= least,
            _ => false,
        }
    }
}

/// How the rows of a flow spread over the values of some columns.
#[derive(Clone, Copy, Debug)]
pub struct Spread {
    /// The number of different values.
    pub distinct: f64,
    /// The number of rows that share the value of a row picked at random. Skew puts it above the mean.
    pub crowd: f64,
}

/// Some columns of a flow, in the order in which they are matched.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Side {
    /// The flow.
    pub flow: FlowId,
    /// Which of its rows.
    pub version: Version,
    /// The columns.
    pub columns: Vec<usize>,
}

/// What came of joining two samples.
#[derive(Clone, Copy, Debug, Default)]
pub struct JoinSample {
    /// The pairs of rows that matched.
    pub matches: f64,
    /// The matches to expect if each probe found one row of the whole flow.
    pub weight: f64,
}

/// Sizes, real or assumed, and the data operators that exist.
pub trait Statistics {
    /// The number of flows: those of the graph, and then the temporaries that have been filled.
    fn flows(&self) -> usize;

    /// Whether the run is to stop, so that no plan is needed any more.
    fn is_stopped(&self) -> bool {
        false
    }

    /// The number of rows.
    fn rows(&self, flow: FlowId, version: Version) -> f64;

    /// An estimate for some ascending columns.
    fn spread(&self, flow: FlowId, version: Version, columns: &[usize]) -> Spread;

    /// The share of the rows that have some constants in some columns, if a sample shows it.
    fn share(&self, _flow: FlowId, _version: Version, _constants: &[(usize, &Constant)]) -> Option<f64> {
        None
    }

    /// Evidence of how many rows of `sought` a row of `probes` finds. Only this sees keys that are crowded on both
    /// sides.
    fn trial(&self, _probes: &Side, _sought: &Side) -> JoinSample {
        JoinSample::default()
    }

    /// The rows that a flow gains in a round, and that each of its indexes must take. A complete flow gains none.
    fn growth(&self, _flow: FlowId) -> f64 {
        0.0
    }

    /// How often all of a flow has been scanned. The more often that was, the more runs an index is likely to serve.
    fn scans(&self, _flow: FlowId) -> f64 {
        0.0
    }

    /// Whether a value can be sought in a bitmap of the first column, for a flow that has one row for each such value.
    fn is_bitmap(&self, _flow: FlowId, _version: Version) -> bool {
        true
    }

    /// The data operators of a flow, the receiving one first.
    fn indexes(&self, flow: FlowId) -> Vec<(Index, Promise)>;

    /// Whether a data operator with these rows can stay in memory while it is probed.
    fn fits(&self, flow: FlowId, version: Version) -> bool;
}
