//! What is known of a run before any data is seen: its flows, and the order of the work.

use draupnir_cursors::Merge;
use draupnir_datalog::Span;
use draupnir_datalog::program::{Column, RelationId};

use crate::Query;

/// An index into [`Graph::flows`], or past its end into the temporaries of a plan.
pub type FlowId = usize;

/// The part of a program that its outputs depend on.
#[derive(Clone, Debug, Default)]
pub struct Graph {
    /// Each relation has the flow of its own number. The flows of aggregates and inputs follow.
    pub flows: Vec<Flow>,
    /// The flows that come from files and facts.
    pub loads: Vec<Load>,
    /// A stratum comes after those that it reads.
    pub strata: Vec<Stratum>,
    /// For each flow, the strata that read it, ascending.
    pub readers: Vec<Vec<usize>>,
}

/// A set of tuples. One data operator receives it, and others may hold it in other orders.
#[derive(Clone, Debug)]
pub struct Flow {
    /// For people.
    pub name: String,
    /// Its columns.
    pub columns: Vec<Column>,
    /// The columns that the receiving data operator holds, in its order. One that nothing reads may be missing.
    pub order: Vec<usize>,
    /// How that operator coalesces rows, or `None` if it keeps them as they come.
    pub merge: Option<Merge>,
}

/// Puts the inputs and the facts of a relation in a flow.
#[derive(Clone, Copy, Debug)]
pub struct Load {
    /// Whose directives and facts.
    pub relation: RelationId,
    /// Where they go.
    pub flow: FlowId,
}

/// Flows that are computed together.
#[derive(Clone, Debug, Default)]
pub struct Stratum {
    /// The flows that are complete when it ends.
    pub members: Vec<FlowId>,
    /// These run once, first.
    pub once: Vec<Task>,
    /// These run in each round in which their delta has rows.
    pub rounds: Vec<Task>,
    /// Whether every task of the rounds carries all but the last stored column of the one member from its delta to its
    /// head, and reads no other version of it. The rows of each key then reach their fixpoint alone.
    pub sliced: bool,
    /// Whether every task of the rounds is one query that reads no member but through its delta.
    pub linear: bool,
    /// The relations to write or count when it ends.
    pub outputs: Vec<RelationId>,
}

/// One rule, or one semi-naive version of a rule.
#[derive(Clone, Debug)]
pub struct Task {
    /// The rule, or the declaration of the relation for a task that the planner made up.
    pub span: Span,
    /// The member whose delta it reads.
    pub delta: Option<FlowId>,
    /// Whether one binding leads to a million million more, because the rule counts and nothing looks at the counter.
    pub never_stops: bool,
    /// These fill flows that live only while the task runs: the groups of aggregates that depend on the rule's bindings.
    pub prelude: Vec<Query>,
    /// This adds to a member.
    pub query: Query,
}

impl Task {
    pub(crate) fn once(span: Span, query: Query) -> Self {
        Self { span, delta: None, never_stops: false, prelude: Vec::new(), query }
    }

    /// All its queries, in the order in which they run.
    pub fn queries(&self) -> impl Iterator<Item = &Query> {
        self.prelude.iter().chain([&self.query])
    }
}

impl Stratum {
    /// All its tasks.
    pub fn tasks(&self) -> impl Iterator<Item = &Task> {
        self.once.iter().chain(&self.rounds)
    }
}
