//! A flow graph in the making, and what is known of its flows so far.

use std::collections::{HashMap, HashSet};

use draupnir_cursors::{Merge, Operation};
use draupnir_ir::{Column, Fold, Functor, Kind, Lookup};

use super::liveness::Liveness;
use crate::query::{Atom, Finish, zero_of};
use crate::rules::column;
use crate::{Flow, FlowId, Graph, GroupAction, Ordered, OrderedGroups, Stratum, Task};

#[derive(Default)]
pub(super) struct GraphBuilder {
    pub graph: Graph,
    /// The members of the stratum at hand, ascending.
    pub members: Vec<FlowId>,
    /// The members of the stratum at hand, and the flows that live only while one of its tasks or reconciliations runs.
    pub growing: HashSet<FlowId>,
    /// The [followers](Stratum::followers) of the stratum at hand, while it is a recursion that can take more.
    pub followers: Option<Vec<Task>>,
    /// The members of the [speculative](Stratum::is_speculative) strata.
    pub speculative: HashSet<FlowId>,
    /// The flow of each aggregate whose groups are all computed, and of each copy of an atom, by its canonical text.
    pub shared_flows: HashMap<String, FlowId>,
    /// For each flow of candidates of which only the least row of a key matters, the leading columns that are its key.
    pub choice_key_lens: HashMap<FlowId, usize>,
    /// What is known of each flow of dead rows.
    pub liveness: HashMap<FlowId, Liveness>,
    /// Each table that functions look up, by the flows that it comes from. Equal lookups share it.
    pub shared_tables: HashMap<(Vec<FlowId>, Lookup), Ordered>,
}

impl GraphBuilder {
    pub fn columns(&self, flow: FlowId) -> &[Column] {
        &self.graph.flows[flow].columns
    }

    /// A name for the next flow, which ends in its number.
    pub fn next_name(&self, stem: &str) -> String {
        format!("{stem}:{}", self.graph.flows.len())
    }

    pub fn add_flow(&mut self, flow: Flow) -> FlowId {
        self.graph.flows.push(flow);
        self.graph.flows.len() - 1
    }

    /// Adds a flow that changes while the stratum at hand runs.
    pub fn add_growing(&mut self, flow: Flow) -> FlowId {
        self.growing.insert(self.graph.flows.len());
        self.add_flow(flow)
    }

    /// Makes the target of a [follower](Stratum::followers) a member of the stratum at hand, and gives it.
    pub fn add_follower(&mut self, follower: Task) -> FlowId {
        let member = follower.query.target;
        self.growing.insert(member);
        self.members.push(member);
        self.followers.get_or_insert_default().push(follower);
        member
    }

    /// Adds a flow that folds values of one kind for each key.
    pub fn add_fold(&mut self, name: String, mut columns: Vec<Column>, function: Fold, kind: Kind) -> FlowId {
        if needs_buckets(function, kind) {
            columns.extend([column("bucket", Kind::Unsigned), column("total", Kind::Number)]);
        } else {
            columns.push(column(&function.to_string(), kind));
        }
        self.add_flow(Flow { merge: Some(merge_of(function, kind)), ..Flow::set(name, columns) })
    }

    /// Has an ordered-group operator read `source`, and gives the new flow that it fills.
    pub fn add_ordered(&mut self, source: FlowId, key_len: usize, action: GroupAction, columns: Vec<Column>) -> FlowId {
        let target = self.add_ordered_ahead(source, key_len, action, columns);
        self.growing.extend([source, target]);
        target
    }

    /// Like [`Self::add_ordered`] for the member of a stratum ahead, whose target is complete with it.
    pub fn add_ordered_ahead(
        &mut self,
        source: FlowId,
        key_len: usize,
        action: GroupAction,
        columns: Vec<Column>,
    ) -> FlowId {
        let target = self.add_flow(Flow::set(format!("{}:ordered", self.graph.flows[source].name), columns));
        self.graph.ordered_groups.insert(source, OrderedGroups { key_len, action, target });
        target
    }

    /// Has an ordered-group operator number the rows of `source`, and append them to `target`.
    pub fn append_numbered(&mut self, source: FlowId, key_len: usize, target: FlowId) {
        self.graph.ordered_groups.insert(source, OrderedGroups { key_len, action: GroupAction::Append, target });
    }

    pub fn add_stratum(&mut self, member: FlowId, once: Vec<Task>) {
        self.graph.strata.push(Stratum::of(member, once));
    }

    /// Whether the flow of an atom has all its rows before the stratum at hand starts.
    pub fn is_complete(&self, atom: &Atom) -> bool {
        !self.growing.contains(&atom.flow) && !self.graph.tables.contains(&atom.flow)
    }

    /// Whether a task reads the member of a speculative stratum.
    pub fn speculates(&self, task: &Task) -> bool {
        task.reads().any(|flow| self.speculative.contains(&flow))
    }
}

/// How the rows of an aggregate function fold.
pub(super) fn merge_of(function: Fold, kind: Kind) -> Merge {
    let operation = match function {
        Fold::Min => return Merge::Min,
        Fold::Max => return Merge::Max,
        Fold::Count | Fold::Sum | Fold::Mean => return Merge::Sum { zero: zero_of(kind) },
        Fold::By(Functor::Multiply) => Operation::Product,
        Fold::By(Functor::BitAnd) => Operation::And,
        Fold::By(Functor::BitOr) => Operation::Or,
        Fold::By(_) => Operation::Xor,
    };
    Merge::By { operation, zero: zero_of(kind) }
}

/// Whether a fold sums floats, which it does exactly, as integers in buckets.
pub(super) fn needs_buckets(function: Fold, kind: Kind) -> bool {
    kind == Kind::Float && !function.is_extreme()
}

/// How the rows of a group become the value of a fold that is no extreme.
pub(super) fn finish_of(function: Fold, kind: Kind) -> Finish {
    match (function, kind) {
        (Fold::Mean, _) => Finish::Mean,
        (_, Kind::Float) => Finish::FloatSum,
        _ => Finish::Or(zero_of(kind)),
    }
}
