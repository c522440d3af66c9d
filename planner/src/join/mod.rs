//! Plans queries from the sizes at hand. The order in which a body is written plays no part.
//!
//! [`search`] finds the cheapest order for one stage. Two rewrites add stages where they pay:
//!
//! - A *cut* coalesces the bindings in a temporary once a variable has died, so that duplicates are joined only once.
//! - A *set move* first pairs the keys of the head with the keys of the one atom that supplies its last column, and
//!   then unites whole sets, key by key.

mod conditions;
mod estimate;
mod inversion;
mod prefix;
mod reads;
mod search;

use draupnir_cursors::{Merge, Version};
use draupnir_ir::{Expr, VariableId};

use self::estimate::{Estimates, Temporary, cost};
use self::prefix::{Move, Prefix};
use self::search::{Goal, JoinSearch};
use crate::flow::columns_of;
use crate::inspect::{as_variable, variables_of};
use crate::sets::{union, without_repeats};
use crate::{Atom, Flow, FlowId, Graph, Plan, PlanShape, PlanSuffix, Query, Stage, Statistics, Task, merging};

/// Planning each rest of a longer body again would be cubic in its length.
const MOST_REPLANNED_ATOMS: usize = 16;

/// A body of up to this many atoms has so few orders that it gets no search for [`Goal::EveryCut`].
const SHORT_BODY: usize = 4;

/// A query to plan.
#[derive(Clone, Copy, Debug)]
pub struct PlanRequest<'a> {
    /// The query.
    pub query: &'a Query,
    /// How many times the plan is likely to run, which spreads the cost of the indexes that it builds.
    pub runs: f64,
    /// The plans that it may have.
    pub shape: PlanShape,
}

/// Gives the reads of some plans that run together their data operators, which they share where they can.
pub fn merge_flows(graph: &Graph, statistics: &dyn Statistics, plans: &mut [Plan]) {
    let mut shared = Vec::new();
    let first = statistics.flows();
    for Plan { temporaries, stages, .. } in plans {
        let (own, others): (Vec<_>, Vec<_>) =
            stages.iter_mut().flat_map(Stage::reads_mut).partition(|read| read.flow() >= first);
        let indexes = |flow: FlowId| Estimates::indexes_of_temporary(&temporaries[flow - first]);
        merging::assign(own, &indexes, &|_, _| Vec::new());
        shared.extend(others);
    }
    merging::assign(shared, &|flow| statistics.indexes(flow), &|flow, key| read_beside(graph, flow, key));
}

/// The columns of all joined atoms that could search `flow` by `key`.
fn read_beside(graph: &Graph, flow: FlowId, key: &[usize]) -> Vec<usize> {
    let mut columns = Vec::new();
    let readers = graph.readers.get(flow).into_iter().flatten();
    for query in readers.flat_map(|&stratum| graph.strata[stratum].tasks()).flat_map(Task::queries) {
        for (index, atom) in query.atoms.iter().enumerate().filter(|(_, atom)| atom.flow == flow) {
            let others = || query.atoms.iter().enumerate().filter(|&(other, _)| other != index);
            let joined = |term| as_variable(term).is_none_or(|v| others().any(|(_, other)| other.has(v)));
            if key.iter().all(|column| atom.terms.iter().any(|(at, term)| at == column && joined(term))) {
                columns = union(&columns, &atom.columns());
            }
        }
    }
    columns
}

/// Plans one query. The plan can run only after [`merge_flows`]. It may have no stages once the run
/// [is stopped](Statistics::is_stopped).
pub fn plan(graph: &Graph, statistics: &dyn Statistics, request: &PlanRequest) -> Plan {
    let base = Estimates { graph, statistics, temporaries: &[], runs: request.runs };
    let empty = PlanBuilder { base: &base, temporaries: Vec::new(), plan: Plan::default() };
    let PlanBuilder { temporaries, plan, .. } = empty.cheapest(request).unwrap_or(empty);
    let rest = plan.rest.filter(|rest| rest.query.atoms.len() <= MOST_REPLANNED_ATOMS);
    Plan { temporaries: temporaries.into_iter().map(|temporary| temporary.flow).collect(), rest, ..plan }
}

/// A plan in the making. Its methods give `None` once the run is to stop, or where their rewrite does not apply.
#[derive(Clone)]
struct PlanBuilder<'a> {
    /// The estimates for the flows that exist before the plan.
    base: &'a Estimates<'a>,
    temporaries: Vec<Temporary>,
    /// The stages so far, and what they cost.
    plan: Plan,
}

impl PlanBuilder<'_> {
    /// The best way to continue an empty plan that a search worth its time finds.
    fn cheapest(&self, &PlanRequest { query, runs, shape }: &PlanRequest) -> Option<Self> {
        let mut best = self.clone();
        match shape {
            PlanShape::Any => best.add_stage(query, Goal::Quick)?,
            PlanShape::OneStage => best.add_stage(query, Goal::Thorough)?,
            PlanShape::Sliced => best.add_stage(query, Goal::Sliced)?,
        };
        if shape == PlanShape::Any && best.plan.cost * runs > cost::PLANNING {
            best = self.clone().uncut(query)?;
            if !query.is_exact() {
                let search = JoinSearch::new(query, self.base);
                let eager = if query.atoms.len() > SHORT_BODY { search.run(Goal::EveryCut) } else { Vec::new() };
                for state in search.run(Goal::WithCuts).iter().chain(eager.first()).filter(|state| state.has_cuts()) {
                    best = best.or_cheaper(self.clone().with_cuts(query, state)?);
                }
            }
        }
        Some(best)
    }

    fn or_cheaper(self, other: Self) -> Self {
        if other.plan.cost < self.plan.cost { other } else { self }
    }

    /// Adds one stage for a query, and gives the estimates at its end.
    fn add_stage(&mut self, query: &Query, goal: Goal) -> Option<Prefix> {
        let estimates = Estimates { temporaries: &self.temporaries, ..*self.base };
        let search = JoinSearch::new(query, &estimates);
        let state = search.run(goal).into_iter().next()?;
        self.plan.stages.push(search.stage(&state));
        self.plan.cost += state.cost;
        if let Some(own) = query.target.checked_sub(self.base.statistics.flows()) {
            self.temporaries[own].sources = estimates.sources(&query.atoms);
        }
        Some(state)
    }

    /// Adds one stage, or a set move if that is cheaper.
    fn uncut(mut self, query: &Query) -> Option<Self> {
        let moved = self.clone().set_move(query);
        self.add_stage(query, Goal::Thorough)?;
        Some(moved.into_iter().fold(self, Self::or_cheaper))
    }

    /// Adds a temporary of some variables, and gives the atom that reads it.
    fn add_temporary(&mut self, query: &Query, carried: &[VariableId]) -> Atom {
        let name = format!("temporary:{}", self.temporaries.len() + 1);
        let flow = Flow::set(name, columns_of(&query.variables, carried));
        self.temporaries.push(Temporary { flow, rows: 1.0, distinct: vec![1.0; carried.len()], sources: Vec::new() });
        self.plan.cost += cost::TEMPORARY;
        Atom::over(self.base.statistics.flows() + self.temporaries.len() - 1, carried)
    }

    fn record_size(&mut self, atom: &Atom, rows: f64, distinct: &[f64]) {
        let temporary = &mut self.temporaries[atom.flow - self.base.statistics.flows()];
        temporary.rows = rows;
        temporary.distinct = atom.variables().map(|variable| distinct[variable].min(rows).max(1.0)).collect();
    }

    fn set_move(mut self, query: &Query) -> Option<Self> {
        let (last, head_key) = query.output.split_last().filter(|_| query.merge == Merge::Distinct)?;
        let moved = as_variable(last).filter(|&moved| query.occurrences()[moved] == 2)?;
        let at = query.atoms.iter().position(|atom| atom.has(moved))?;
        let source = &query.atoms[at];
        let mut pairs = query.clone();
        pairs.atoms[at].terms.retain(|(_, term)| term != last);
        pairs.atoms[at].also_holds = source.column_of(moved).filter(|_| source.version == Version::New);
        let carried = without_repeats(variables_of(head_key).into_iter().chain(pairs.atoms[at].variables()));
        let reader = self.add_temporary(query, &carried);
        let state = self.add_stage(&filling(pairs, &reader), Goal::Thorough)?;
        self.record_size(&reader, state.distinct_rows(&carried), &state.distinct);
        let unions = Query { atoms: vec![reader, source.clone()], conditions: Vec::new(), ..query.clone() };
        let after = self.plan.stages.len();
        let cost = self.add_stage(&unions, Goal::Thorough)?.cost;
        self.plan.rest = Some(PlanSuffix { after, query: unions, shape: PlanShape::OneStage, cost });
        Some(self)
    }

    /// Plans each stretch between the cuts of a search's result as a query of its own.
    fn with_cuts(mut self, query: &Query, state: &Prefix) -> Option<Self> {
        let blank = || Query { atoms: Vec::new(), conditions: Vec::new(), ..query.clone() };
        let mut queries = Vec::new();
        let mut rest = blank();
        let mut current = blank();
        let mut end = state.moves.len();
        // The order of a temporary suits its reader, so the stretches are built from the last.
        for (index, step) in state.moves.iter().enumerate().rev() {
            let Move::Cut(cut) = step else { continue };
            state.collect(query, index + 1..end, &mut current);
            let reader = self.add_temporary(query, &order_for(&current, &cut.live));
            self.record_size(&reader, cut.rows, &cut.distinct);
            let earlier = filling(blank(), &reader);
            rest = Query { atoms: vec![reader.clone()], ..blank() };
            state.collect(query, index + 1..state.moves.len(), &mut rest);
            current.atoms.push(reader);
            queries.push(std::mem::replace(&mut current, earlier));
            end = index;
        }
        state.collect(query, 0..end, &mut current);
        self = self.uncut(&current)?;
        let after = self.plan.stages.len();
        let before = self.plan.cost;
        self = queries.iter().rev().try_fold(self, Self::uncut)?;
        self.plan.rest = Some(PlanSuffix { after, query: rest, shape: PlanShape::Any, cost: self.plan.cost - before });
        Some(self)
    }
}

/// The query with its output replaced by the temporary that `reader` reads.
fn filling(query: Query, reader: &Atom) -> Query {
    let output = reader.variables().map(Expr::Variable).collect();
    Query { target: reader.flow, output, merge: Merge::Distinct, ..query }
}

/// An order for the live variables: ready to be moved as sets if the head's last column only passes through, and
/// otherwise ready to be scanned by the key of the head.
fn order_for(reader: &Query, live: &[VariableId]) -> Vec<VariableId> {
    let head = variables_of(&reader.output);
    let occurrences = reader.occurrences();
    let moved = head.last().copied().filter(|last| live.contains(last) && occurrences[*last] == 1);
    let joined = live.iter().copied().filter(|&variable| reader.atoms.iter().any(|atom| atom.has(variable)));
    let mut order = [if moved.is_some() { joined.collect() } else { head }, live.to_vec()].concat();
    order.retain(|&other| live.contains(&other) && Some(other) != moved);
    without_repeats(order.into_iter().chain(moved))
}
