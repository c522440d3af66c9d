//! What is known of a run before any data is seen: its flows, and the order of the work.

use std::collections::HashMap;
use std::ops::Range;

use draupnir_ir::{Constant, RelationId, Span};
use serde::{Deserialize, Serialize};

use crate::join_hints::JoinHints;
use crate::searches::Searches;
use crate::{Flow, FlowId, OrderedGroups, Query};

/// The part of a program that its outputs depend on.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
pub struct Graph {
    /// Each relation has the flow of its own number. The flows of aggregates and inputs follow.
    pub flows: Vec<Flow>,
    /// The flows that come from files and facts.
    pub loads: Vec<Load>,
    /// A stratum comes after those that it reads.
    pub strata: Vec<Stratum>,
    /// For each flow, the strata that read it, ascending.
    pub readers: Vec<Vec<usize>>,
    /// The flows that an [`OrderedGroups`] operator reads as soon as they are complete.
    pub ordered_groups: HashMap<FlowId, OrderedGroups>,
    /// The flows that start empty, and that the ordered-group operators of any stratum add to.
    pub tables: Vec<FlowId>,
    /// For an output whose tuples are only counted and never stored, the flow whose one value is their number.
    pub sizes: HashMap<RelationId, FlowId>,
    /// Whether a binding for which an operation fails is only dropped, and is never an error.
    pub ignores_failures: bool,
    /// The columns that may be renumbered. A job over stored tables has none.
    pub domains: Vec<NameDomain>,
    pub(crate) searches: Searches,
    pub(crate) join_hints: JoinHints,
}

/// Columns that can be renumbered together, among which are some of a recursion.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
pub struct NameDomain {
    /// Each is a flow and one of its columns, ascending.
    pub columns: Vec<(FlowId, usize)>,
    /// The constants that stand for its values in queries. They need numbers too.
    pub constants: Vec<Constant>,
    /// Whether the numbers must be in the order of the values.
    pub is_ordered: bool,
    /// Whether a query needs the value of a number.
    pub is_decoded: bool,
}

impl Graph {
    /// Gives each task its id.
    pub(crate) fn number_tasks(&mut self) {
        let mut next = 0;
        self.for_each_task(|task| {
            task.id = next;
            next += 1;
        });
    }

    /// Lists the readers of each flow.
    pub(crate) fn find_readers(&mut self) {
        self.readers = vec![Vec::new(); self.flows.len()];
        for (index, stratum) in self.strata.iter().enumerate() {
            stratum.tasks().flat_map(Task::reads).for_each(|flow| self.readers[flow].push(index));
        }
        self.readers.iter_mut().for_each(Vec::dedup);
    }

    /// For each stratum the flows that it reads, ascending.
    pub fn reads(&self) -> Vec<Vec<FlowId>> {
        let mut reads = vec![Vec::new(); self.strata.len()];
        for (flow, readers) in self.readers.iter().enumerate() {
            readers.iter().for_each(|&reader| reads[reader].push(flow));
        }
        reads
    }

    /// Visits each task, fallbacks included.
    pub(crate) fn for_each_task(&mut self, mut visit: impl FnMut(&mut Task)) {
        let mut strata: Vec<&mut Stratum> = self.strata.iter_mut().collect();
        let mut tasks: Vec<&mut Task> = Vec::new();
        while let Some(stratum) = strata.pop() {
            tasks.extend(stratum.once.iter_mut().chain(&mut stratum.rounds).chain(&mut stratum.followers));
            strata.extend(stratum.limits.iter_mut().flat_map(|limit| &mut limit.count));
            for reconciliation in &mut stratum.reconciliations {
                strata.extend(&mut reconciliation.steps);
                tasks.extend(&mut reconciliation.tasks);
            }
        }
        while let Some(task) = tasks.pop() {
            visit(task);
            tasks.extend(task.fallback.as_deref_mut());
        }
    }

    /// For each flow, whether an output depends on it, given those that are known to have no rows.
    pub fn needed_flows(&self, mut is_empty: Vec<bool>) -> Vec<bool> {
        let is_live = |task: &Task, is_empty: &[bool]| task.query.joined().all(|(flow, _)| !is_empty[flow]);
        for stratum in self.strata.iter().filter(|stratum| !stratum.once.is_empty()) {
            if stratum.members.len() == 1 && !stratum.once.iter().any(|task| is_live(task, &is_empty)) {
                is_empty[stratum.members[0]] = stratum.rounds.is_empty();
            }
        }
        let mut is_needed = vec![false; self.flows.len()];
        for stratum in self.strata.iter().rev() {
            let matters = |member: &FlowId| is_needed[*member] || self.ordered_groups.contains_key(member);
            if !stratum.outputs.is_empty() || stratum.members.iter().any(matters) {
                let reads = stratum.tasks().filter(|task| is_live(task, &is_empty)).flat_map(Task::reads);
                reads.chain(stratum.members.iter().copied()).for_each(|flow| is_needed[flow] = true);
            }
        }
        is_needed
    }
}

/// Puts the inputs and the facts of a relation in a flow.
#[derive(Clone, Copy, Debug, Deserialize, Serialize)]
pub struct Load {
    /// The relation whose directives and facts are loaded.
    pub relation: RelationId,
    /// The flow that takes them.
    pub flow: FlowId,
}

/// Flows that are computed together.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
pub struct Stratum {
    /// The flows that are complete when it ends.
    pub members: Vec<FlowId>,
    /// The tasks that run once, first.
    pub once: Vec<Task>,
    /// The tasks that run in each round in which their delta has rows.
    pub rounds: Vec<Task>,
    /// The tasks that run in order after each commit. Each fills a member from the delta of another, so that the old
    /// rows and the new rows of the two correspond. No task of the rounds reads the delta of such a member.
    pub followers: Vec<Task>,
    /// Whether every task of the rounds carries some columns of the one member from its delta to its head, and
    /// reads no other version of it. The rows of each such key then reach their fixpoint alone.
    pub sliced: bool,
    /// If it is sliced, the places of those columns, which are the first or the last that the member stores. Where
    /// it has several others, no task looks at the key.
    pub key: Range<usize>,
    /// What decides, at each barrier, which derived rows some members take.
    pub reconciliations: Vec<Reconciliation>,
    /// A flow whose one value is the number of the round that is running, if a task reads that.
    pub clock: Option<FlowId>,
    /// No round starts once one of these is reached.
    pub limits: Vec<Limit>,
    /// Whether it computes a part of a rule ahead of that rule, and so for bindings that the rule may reject. An
    /// overflow in it is then no error, but spoils its member, and whatever reads that takes its [`Task::fallback`].
    pub is_speculative: bool,
    /// The relations to write or count when it ends.
    pub outputs: Vec<RelationId>,
}

/// Stands between the rules of a relation and its members: a choice, a subsumption, a lattice or an equivalence.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Reconciliation {
    /// Takes what the rules derive in one round.
    pub candidates: FlowId,
    /// What can stand in for its steps and tasks, if the candidates come a few at a time.
    pub kernel: Option<Kernel>,
    /// The strata that run first, in order. Their members live until the reconciliation ends.
    pub steps: Vec<Stratum>,
    /// The tasks that add to the members.
    pub tasks: Vec<Task>,
}

/// A reconciliation that a sink can do as it takes the candidates.
#[derive(Clone, Copy, Debug, Deserialize, Serialize)]
pub enum Kernel {
    /// A choice with one key and nothing else.
    Choice {
        /// It stores its columns as the candidates do: first the key, and then the others in the declared order.
        member: FlowId,
        /// The columns of the key.
        key_len: usize,
    },
    /// An equivalence.
    Equivalence {
        /// Each value with the least number in its class.
        classes: FlowId,
        /// Each value with its own number.
        numbers: FlowId,
    },
}

/// A `.limitsize`.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Limit {
    /// The relation's flow.
    pub flow: FlowId,
    /// Where its rows are not its tuples, a stratum whose member has their number as its one value.
    pub count: Option<Stratum>,
    /// The number of tuples at which the recursion stops.
    pub most: u64,
}

/// One rule, or one semi-naive version of a rule.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Task {
    /// Tells it from the other tasks of its graph, fallbacks included.
    pub id: usize,
    /// The rule, or the declaration of the relation for a task that the planner made up.
    pub span: Span,
    /// The member whose delta it reads.
    pub delta: Option<FlowId>,
    /// Whether one binding leads to a million million more, because the rule counts and nothing looks at the counter.
    pub never_stops: bool,
    /// Whether it derives no tuple, and so runs on the last delta even when a limit has stopped the rounds.
    pub observes: bool,
    /// The queries that fill flows which live only while the task runs, such as the groups of aggregates that depend on
    /// the rule's bindings. The queries of one flow are neighbours.
    pub prelude: Vec<Query>,
    /// The complete flows that the ordered-group operators of its prelude read.
    pub tables: Vec<FlowId>,
    /// The query that adds to a member.
    pub query: Query,
    /// If it reads the member of a [speculative](Stratum::is_speculative) stratum, the same rule without that. Only its
    /// queries and tables count.
    pub fallback: Option<Box<Task>>,
}

impl Task {
    pub(crate) fn once(span: Span, query: Query) -> Self {
        Self {
            id: 0,
            span,
            delta: None,
            never_stops: false,
            observes: false,
            prelude: Vec::new(),
            tables: Vec::new(),
            query,
            fallback: None,
        }
    }

    /// The flows that it or its fallback reads, with repeats.
    pub fn reads(&self) -> impl Iterator<Item = FlowId> {
        let mut flows = Vec::new();
        for task in self.variants() {
            task.queries().for_each(|query| query.reads().for_each(|flow| flows.push(flow)));
            flows.extend(&task.tables);
        }
        flows.into_iter()
    }

    /// The task, and its fallback if it has one.
    fn variants(&self) -> impl Iterator<Item = &Task> {
        [self].into_iter().chain(self.fallback.as_deref())
    }

    /// All its queries, in the order in which they run.
    pub fn queries(&self) -> impl Iterator<Item = &Query> {
        self.prelude.iter().chain([&self.query])
    }
}

impl Stratum {
    /// A stratum of one member that has no rounds.
    pub(crate) fn of(member: FlowId, once: Vec<Task>) -> Self {
        Self { members: vec![member], once, ..Self::default() }
    }

    /// The queries of all its tasks and of their fallbacks.
    pub(crate) fn queries(&self) -> Vec<&Query> {
        self.tasks().flat_map(Task::variants).flat_map(Task::queries).collect()
    }

    /// All its tasks, with those of its reconciliations and limits.
    pub fn tasks(&self) -> impl Iterator<Item = &Task> {
        let mut tasks = Vec::new();
        tasks.extend(self.once.iter().chain(&self.rounds).chain(&self.followers));
        self.inner().for_each(|inner| tasks.extend(inner.once.iter().chain(&inner.rounds)));
        self.reconciliations.iter().for_each(|reconciliation| tasks.extend(&reconciliation.tasks));
        tasks.into_iter()
    }

    /// Whether it does more than stand for a loaded flow. Only such strata get a number when they are shown.
    pub fn has_work(&self) -> bool {
        self.tasks().next().is_some() || !self.outputs.is_empty()
    }

    /// The strata that run at its barriers. They have no reconciliations or limits themselves.
    pub fn inner(&self) -> impl Iterator<Item = &Stratum> {
        let steps = self.reconciliations.iter().flat_map(|reconciliation| &reconciliation.steps);
        steps.chain(self.limits.iter().flat_map(|limit| &limit.count))
    }
}
