//! Plans queries from the sizes at hand. The order in which a body is written plays no part.
//!
//! [`search`] finds the cheapest order for one stage. Two rewrites add stages where they pay:
//!
//! - A *cut* coalesces the bindings in a temporary once a variable has died, so that duplicates are joined only once.
//! - A *set move* first pairs the keys of the head with the keys of the one atom that supplies its last column, and
//!   then unites whole sets, key by key.
//!
//! A query of few rows keeps a greedy plan, unless that is dear. For any other, a narrow search comes first. What its plan would cost is the work at stake, and only a small part of that is spent on
//! wider searches.

mod conditions;
mod estimate;
mod hints;
mod inversion;
mod model;
mod moves;
mod prefix;
mod reads;
mod scan_order;
mod search;
mod texts;

use draupnir_cursors::{Merge, Version};
use draupnir_ir::{Expr, VariableId};

use self::estimate::{Estimates, Temporary, cost, is_renewed};
use self::model::CostModel;
use self::prefix::{Move, Prefix};
use self::search::{Goal, NARROW, Search, WIDEST, cost_per_width};
use crate::flow::columns_of;
use crate::inspect::{as_variable, variables_of};
use crate::sets::without_repeats;
use crate::{Atom, FanOut, Flow, FlowId, Graph, Plan, PlanShape, PlanSuffix, Query, Stage, Statistics, merging};

/// Planning each rest of a longer body again would be cubic in its length.
const MOST_REPLANNED_ATOMS: usize = 16;

/// A body of up to this many atoms has so few orders that it gets no search for [`Goal::EveryCut`].
const SHORT_BODY: usize = 4;

/// The work at stake for each unit of work in one search. With cuts and set moves a query takes some ten searches, so
/// planning stays near a twentieth of the work.
const STAKE_PER_SEARCH: f64 = 200.0;

/// No more runs than this are at stake, since a plan that runs longer is revised.
const MOST_STAKED_RUNS: f64 = 256.0;

/// A greedy plan is kept while the work at stake is less than so many narrow searches, and tried if that would index all rows.
const GREEDY_STAKE: f64 = 16.0;

/// From this width on, the stake pays for joining samples, and for the searches that cuts take.
const WIDE: usize = 8;

/// A query to plan.
#[derive(Clone, Copy, Debug)]
pub struct PlanRequest<'a> {
    /// The query.
    pub query: &'a Query,
    /// How many times the plan is likely to run, which spreads the cost of the indexes that it builds.
    pub runs: f64,
    /// The plans that it may have.
    pub shape: PlanShape,
    /// What the probes of its earlier plans have found.
    pub observed: &'a [FanOut],
    /// The nanoseconds that its earlier plans have taken. As much is at stake again, whatever the estimates say.
    pub spent: f64,
}

impl<'a> PlanRequest<'a> {
    /// A request for the first plan of a query.
    pub fn first(query: &'a Query, runs: f64, shape: PlanShape) -> Self {
        Self { query, runs, shape, observed: &[], spent: 0.0 }
    }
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
    merging::assign(shared, &|flow| statistics.indexes(flow), &|flow, key| graph.searches.columns(flow, key));
}

/// Plans one query. The plan can run only after [`merge_flows`]. It may have no stages once the run
/// [is stopped](Statistics::is_stopped).
pub fn plan(graph: &Graph, statistics: &dyn Statistics, request: &PlanRequest) -> Plan {
    let PlanRequest { query, runs, observed, .. } = *request;
    let follows_delta = runs > 1.0 && query.atoms.iter().any(|atom| is_renewed(graph, atom));
    let base = Estimates { graph, statistics, temporaries: &[], runs, observed, follows_delta };
    let empty = PlanBuilder { base: &base, width: NARROW, temporaries: Vec::new(), plan: Plan::default() };
    let PlanBuilder { temporaries, plan, .. } = empty.cheapest(request).unwrap_or(empty);
    let rest = plan.rest.filter(|rest| rest.query.atoms.len() <= MOST_REPLANNED_ATOMS);
    Plan { temporaries: temporaries.into_iter().map(|temporary| temporary.flow).collect(), rest, ..plan }
}

/// A plan in the making. Its methods give `None` once the run is to stop, or where their rewrite does not apply.
#[derive(Clone)]
struct PlanBuilder<'a> {
    /// The estimates for the flows that exist before the plan.
    base: &'a Estimates<'a>,
    /// The width of its searches.
    width: usize,
    temporaries: Vec<Temporary>,
    /// The stages so far, and what they cost.
    plan: Plan,
}

impl PlanBuilder<'_> {
    /// The best way to continue an empty plan that a search worth its time finds.
    fn cheapest(&self, &PlanRequest { query, runs, shape, spent, .. }: &PlanRequest) -> Option<Self> {
        let goal = if shape == PlanShape::Sliced { Goal::Sliced } else { Goal::OneStage };
        let indexing = cost::BUILD * query.atoms.iter().map(|atom| self.base.rows(atom)).sum::<f64>();
        let greedy_stake = GREEDY_STAKE * NARROW as f64 * cost_per_width(query.atoms.len());
        if goal == Goal::OneStage && runs <= MOST_STAKED_RUNS && indexing.max(spent) < greedy_stake {
            let mut greedy = Self { width: 1, ..self.clone() };
            greedy.add_stage(query, Goal::Greedy)?;
            if greedy.plan.cost * runs < greedy_stake {
                return Some(greedy);
            }
        }
        let mut best = self.clone();
        best.add_stage(query, goal)?;
        // A plan that is never revised is made for the seeds of a recursion, and may then meet every row.
        let unrevised = if runs > MOST_STAKED_RUNS { indexing } else { 0.0 };
        let stake = (best.plan.cost * runs.min(MOST_STAKED_RUNS)).max(spent).max(unrevised);
        let affordable = stake / (STAKE_PER_SEARCH * cost_per_width(query.atoms.len()));
        let mut wider = Self { width: (affordable as usize).min(WIDEST), ..self.clone() };
        if wider.width <= NARROW {
            return Some(best);
        }
        if shape != PlanShape::Any {
            return wider.add_stage(query, goal).map(|_| wider);
        }
        best = wider.clone().uncut(query)?;
        if !query.is_exact() && wider.width >= WIDE {
            let model = &CostModel::new(query, self.base, true);
            // A set move may yet make a stretch cheaper, so only the largest stakes pay for looking past the best plan.
            let bound = if wider.width == WIDEST { f64::INFINITY } else { best.plan.cost };
            let mut states = Search { model, goal: Goal::WithCuts }.run(wider.width, bound);
            if query.atoms.len() > SHORT_BODY {
                states.extend(Search { model, goal: Goal::EveryCut }.run(NARROW, bound));
            }
            for state in &states {
                best = best.or_cheaper(wider.clone().with_cuts(query, state)?);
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
        let model = CostModel::new(query, &estimates, self.width >= WIDE);
        let state = Search { model: &model, goal }.cheapest(self.width)?;
        self.plan.stages.push(model.stage(&state));
        self.plan.cost += state.cost;
        if let Some(own) = query.target.checked_sub(self.base.statistics.flows()) {
            self.temporaries[own].sources = estimates.sources(&query.atoms);
        }
        Some(state)
    }

    /// Adds one stage, or a set move if that is cheaper.
    fn uncut(mut self, query: &Query) -> Option<Self> {
        let moved = self.clone().set_move(query);
        self.add_stage(query, Goal::OneStage)?;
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
        let state = self.add_stage(&filling(pairs, &reader), Goal::OneStage)?;
        self.record_size(&reader, state.distinct_rows(&carried), &state.distinct);
        let unions = Query { atoms: vec![reader, source.clone()], conditions: Vec::new(), ..query.clone() };
        let after = self.plan.stages.len();
        let cost = self.add_stage(&unions, Goal::OneStage)?.cost;
        self.plan.rest = Some(PlanSuffix { after, query: unions, shape: PlanShape::OneStage, cost });
        Some(self)
    }

    /// Plans each stretch between the cuts of a search's result as a query of its own.
    fn with_cuts(mut self, query: &Query, state: &Prefix) -> Option<Self> {
        let blank = || Query { atoms: Vec::new(), conditions: Vec::new(), ..query.clone() };
        let mut queries = Vec::new();
        let mut rest = blank();
        let mut current = blank();
        let moves = state.moves();
        let mut end = moves.len();
        // The order of a temporary suits its reader, so the stretches are built from the last.
        for (index, step) in moves.iter().enumerate().rev() {
            let Move::Cut(cut) = step else { continue };
            state.collect(query, index + 1..end, &mut current);
            let reader = self.add_temporary(query, &order_for(&current, &cut.live));
            self.record_size(&reader, cut.rows, &cut.distinct);
            let earlier = filling(blank(), &reader);
            rest = Query { atoms: vec![reader.clone()], ..blank() };
            state.collect(query, index + 1..moves.len(), &mut rest);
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
