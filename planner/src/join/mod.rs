//! Plans queries from the sizes at hand. The order in which a body is written plays no part.
//!
//! [`search`] finds the cheapest order for one pass. Two rewrites add passes where they pay:
//!
//! - A *cut* coalesces the bindings in a temporary once a variable has died, so that duplicates are joined only once.
//! - A *set move* first pairs the keys of the head with the keys of the one atom that supplies its last column, and
//!   then unites whole sets, key by key.

mod conditions;
mod estimate;
mod inversion;
mod reads;
mod search;
mod state;

use draupnir_cursors::{Merge, Version};
use draupnir_ir::{Expr, VariableId};

use self::estimate::{Estimates, Temporary, cost};
use self::search::{Goal, Search};
use self::state::{Move, State};
use crate::need::union;
use crate::query::{Atom, Query, as_variable, variables_of};
use crate::stage::temporary;
use crate::{FlowId, Graph, Plan, Rest, Shape, Stage, Statistics, Task, merging};

/// Planning each rest of a longer body again would be cubic in its length.
const MOST_REPLANNED_ATOMS: usize = 16;

/// A query to plan.
#[derive(Clone, Copy, Debug)]
pub struct Request<'a> {
    /// The query.
    pub query: &'a Query,
    /// How many times the plan is likely to run, which spreads the cost of the indexes that it builds.
    pub runs: f64,
    /// The plans that it may have.
    pub shape: Shape,
}

/// Gives the reads of some plans that run together their data operators, which they share where they can.
pub fn merge_flows(graph: &Graph, catalog: &dyn Statistics, plans: &mut [Plan]) {
    let mut shared = Vec::new();
    let first = catalog.flows();
    for Plan { temporaries, stages, .. } in plans {
        let (own, others): (Vec<_>, Vec<_>) =
            stages.iter_mut().flat_map(Stage::reads_mut).partition(|read| read.flow() >= first);
        let indexes = |flow: FlowId| Estimates::indexes_of_temporary(&temporaries[flow - first]);
        merging::assign(own, indexes, |_, _| Vec::new());
        shared.extend(others);
    }
    merging::assign(shared, |flow| catalog.indexes(flow), |flow, key| read_beside(graph, flow, key));
}

/// The columns of all joined atoms that could search `flow` by `key`.
fn read_beside(graph: &Graph, flow: FlowId, key: &[usize]) -> Vec<usize> {
    let mut columns = Vec::new();
    let readers = graph.readers.get(flow).into_iter().flatten();
    for query in readers.flat_map(|&stratum| graph.strata[stratum].tasks()).flat_map(Task::queries) {
        for (index, atom) in query.atoms.iter().enumerate().filter(|(_, atom)| atom.flow == flow) {
            let others = || query.atoms.iter().enumerate().filter(|&(other, _)| other != index);
            let joined =
                |term| as_variable(term).is_none_or(|v| others().any(|(_, other)| other.column_of(v).is_some()));
            if key.iter().all(|column| atom.terms.iter().any(|(at, term)| at == column && joined(term))) {
                columns = union(&columns, &atom.columns());
            }
        }
    }
    columns
}

/// Some stages, and what they cost.
#[derive(Clone)]
struct Draft {
    temporaries: Vec<Temporary>,
    stages: Vec<Stage>,
    rest: Option<Rest>,
    cost: f64,
}

struct Planner<'a> {
    graph: &'a Graph,
    catalog: &'a dyn Statistics,
    runs: f64,
}

/// Plans one query. The plan can run only after [`merge_flows`]. It may have no stages once the catalog
/// [is stopped](Statistics::is_stopped).
pub fn plan(graph: &Graph, catalog: &dyn Statistics, request: &Request) -> Plan {
    let none = || Plan { temporaries: Vec::new(), stages: Vec::new(), rest: None, cost: 0.0 };
    plan_unless_stopped(graph, catalog, request).unwrap_or_else(none)
}

fn plan_unless_stopped(graph: &Graph, catalog: &dyn Statistics, request: &Request) -> Option<Plan> {
    let (planner, query) = (Planner { graph, catalog, runs: request.runs }, request.query);
    let empty = Draft { temporaries: Vec::new(), stages: Vec::new(), rest: None, cost: 0.0 };
    let goal = match request.shape {
        Shape::Any => Goal::Quick,
        Shape::OnePass => Goal::Thorough,
        Shape::Sliced => Goal::Sliced,
    };
    let mut best = planner.one_pass(query, empty.clone(), goal)?.0;
    if request.shape == Shape::Any && best.cost * request.runs > cost::PLANNING {
        best = planner.uncut(query, empty.clone())?;
        if !query.is_exact() {
            let estimates = planner.estimates(&[]);
            let search = Search::new(query, &estimates);
            let eager = (query.atoms.len() > 4).then(|| search.run(Goal::EveryCut).into_iter().next()).flatten();
            for state in search.run(Goal::WithCuts).iter().chain(&eager).filter(|state| state.has_cuts()) {
                best = cheaper(best, planner.with_cuts(query, state, empty.clone())?);
            }
        }
    }
    let rest = best.rest.filter(|rest| rest.query.atoms.len() <= MOST_REPLANNED_ATOMS);
    let temporaries = best.temporaries.into_iter().map(|temporary| temporary.flow).collect();
    Some(Plan { temporaries, stages: best.stages, rest, cost: best.cost })
}

fn cheaper(one: Draft, other: Draft) -> Draft {
    if other.cost < one.cost { other } else { one }
}

impl Planner<'_> {
    fn estimates<'a>(&'a self, temporaries: &'a [Temporary]) -> Estimates<'a> {
        Estimates { graph: self.graph, catalog: self.catalog, temporaries, runs: self.runs }
    }

    /// Adds one stage for a query. It also gives the estimates at its end.
    fn one_pass(&self, query: &Query, mut draft: Draft, goal: Goal) -> Option<(Draft, State)> {
        let estimates = self.estimates(&draft.temporaries);
        let search = Search::new(query, &estimates);
        let state = search.run(goal).into_iter().next()?;
        draft.stages.push(search.stage(&state));
        draft.cost += state.cost;
        let sources = estimates.sources(&query.atoms);
        if let Some(own) = query.target.checked_sub(self.catalog.flows()) {
            draft.temporaries[own].sources = sources;
        }
        Some((draft, state))
    }

    /// Adds one stage, or a set move if that is cheaper.
    fn uncut(&self, query: &Query, draft: Draft) -> Option<Draft> {
        let moved = self.set_move(query, draft.clone());
        Some(moved.into_iter().fold(self.one_pass(query, draft, Goal::Thorough)?.0, cheaper))
    }

    /// Adds a temporary of some variables, and gives the atom that reads it.
    fn add_temporary(&self, query: &Query, carried: &[VariableId], draft: &mut Draft) -> Atom {
        let flow = temporary(&query.variables, carried, format!("temporary:{}", draft.temporaries.len() + 1));
        draft.temporaries.push(Temporary { flow, rows: 1.0, distinct: vec![1.0; carried.len()], sources: Vec::new() });
        draft.cost += cost::TEMPORARY;
        Atom::over(self.catalog.flows() + draft.temporaries.len() - 1, carried.iter().copied())
    }

    fn record_size(&self, draft: &mut Draft, atom: &Atom, rows: f64, distinct: &[f64]) {
        let temporary = &mut draft.temporaries[atom.flow - self.catalog.flows()];
        temporary.rows = rows;
        temporary.distinct = atom.variables().map(|variable| distinct[variable].min(rows).max(1.0)).collect();
    }

    fn set_move(&self, query: &Query, mut draft: Draft) -> Option<Draft> {
        let (last, head_key) = query.output.split_last()?;
        let moved =
            as_variable(last).filter(|&moved| query.merge == Merge::Distinct && query.occurrences()[moved] == 2)?;
        let at = query.atoms.iter().position(|atom| atom.column_of(moved).is_some())?;
        let (source, mut pairs) = (&query.atoms[at], query.clone());
        pairs.atoms[at].terms.retain(|(_, term)| term != last);
        pairs.atoms[at].also_holds = source.column_of(moved).filter(|_| source.version == Version::New);
        let carried = without_repeats(variables_of(head_key).into_iter().chain(pairs.atoms[at].variables()));
        let reader = self.add_temporary(query, &carried, &mut draft);
        let (mut draft, state) = self.one_pass(&filling(pairs, &reader), draft, Goal::Thorough)?;
        self.record_size(&mut draft, &reader, state.distinct_rows(&carried), &state.distinct);
        let unions = Query { atoms: vec![reader, source.clone()], conditions: Vec::new(), ..query.clone() };
        let after = draft.stages.len();
        let (draft, state) = self.one_pass(&unions, draft, Goal::Thorough)?;
        Some(Draft { rest: Some(Rest { after, query: unions, shape: Shape::OnePass, cost: state.cost }), ..draft })
    }

    /// Plans each stretch between the cuts of a search's result as a query of its own.
    fn with_cuts(&self, query: &Query, state: &State, mut draft: Draft) -> Option<Draft> {
        let blank = || Query { atoms: Vec::new(), conditions: Vec::new(), ..query.clone() };
        let (mut queries, mut rest) = (Vec::new(), blank());
        // The order of a temporary suits its reader, so the stretches are built from the last.
        let (mut current, mut end) = (blank(), state.moves.len());
        for (index, step) in state.moves.iter().enumerate().rev() {
            if let Move::Cut(cut) = step {
                state.collect(query, index + 1..end, &mut current);
                let reader = self.add_temporary(query, &order_for(&current, &cut.live), &mut draft);
                self.record_size(&mut draft, &reader, cut.rows, &cut.distinct);
                let earlier = filling(blank(), &reader);
                rest = Query { atoms: vec![reader.clone()], ..blank() };
                state.collect(query, index + 1..state.moves.len(), &mut rest);
                current.atoms.push(reader);
                queries.push(std::mem::replace(&mut current, earlier));
                end = index;
            }
        }
        state.collect(query, 0..end, &mut current);
        let draft = self.uncut(&current, draft)?;
        let (after, before) = (draft.stages.len(), draft.cost);
        let draft = queries.iter().rev().try_fold(draft, |draft, query| self.uncut(query, draft))?;
        Some(Draft { rest: Some(Rest { after, query: rest, shape: Shape::Any, cost: draft.cost - before }), ..draft })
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
    let (head, occurrences) = (variables_of(&reader.output), reader.occurrences());
    let moved = head.last().copied().filter(|last| live.contains(last) && occurrences[*last] == 1);
    let joined =
        live.iter().copied().filter(|&variable| reader.atoms.iter().any(|atom| atom.column_of(variable).is_some()));
    let first: Vec<VariableId> = if moved.is_some() { joined.collect() } else { head };
    let others =
        first.into_iter().chain(live.iter().copied()).filter(|&other| live.contains(&other) && Some(other) != moved);
    without_repeats(others.chain(moved))
}

fn without_repeats(variables: impl Iterator<Item = VariableId>) -> Vec<VariableId> {
    let mut seen = std::collections::HashSet::new();
    variables.filter(|&variable| seen.insert(variable)).collect()
}
