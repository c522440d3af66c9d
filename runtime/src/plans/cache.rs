//! Keeps the compiled plans of a resident graph from one epoch to the next.
//!
//! A plan is right for any sizes, so a query keeps one for each combination of magnitudes that it has met.

use std::collections::HashMap;
use std::sync::{Arc, Weak};

use draupnir_planner::Task;
use draupnir_storage::Symbols;
use parking_lot::Mutex;

use super::memory::{Allowance, Charge};
use super::{CompiledPlan, Prepared};
use crate::flows::Flows;

/// Sizes that differ by less than this many bits may share a plan. An epoch plans again at a shift of two.
const SIZE_STEP: u32 = 3;

/// The plans that one query keeps. The sizes of changes mostly have no more magnitudes than that.
const PLANS_PER_QUERY: usize = 8;

/// The plans of all queries of one graph.
pub(crate) struct PlanCache {
    /// The dictionary that has the constants of the plans.
    symbols: Weak<Symbols>,
    /// The plans of each query, by the id of its task and its place in that task.
    queries: Mutex<HashMap<(usize, usize), Arc<QueryPlans>>>,
    allowance: Allowance,
}

/// The plans of one query, by the magnitudes of what it reads.
pub(crate) struct QueryPlans {
    plans: Mutex<HashMap<Vec<u32>, (CompiledPlan, Charge)>>,
    allowance: Allowance,
}

impl PlanCache {
    pub fn new(symbols: &Arc<Symbols>, allowance: &Allowance) -> Self {
        Self { symbols: Arc::downgrade(symbols), queries: Mutex::default(), allowance: allowance.clone() }
    }

    pub fn is_for(&self, symbols: &Arc<Symbols>) -> bool {
        self.symbols.ptr_eq(&Arc::downgrade(symbols))
    }

    pub(super) fn of(&self, task: &Task, place: usize) -> Arc<QueryPlans> {
        self.queries.lock().entry((task.id, place)).or_insert_with(|| QueryPlans::new(&self.allowance)).clone()
    }
}

impl QueryPlans {
    fn new(allowance: &Allowance) -> Arc<Self> {
        Arc::new(Self { plans: Mutex::default(), allowance: allowance.clone() })
    }

    fn key(flows: &Flows, prepared: &Prepared) -> Vec<u32> {
        let magnitudes =
            flows.sizes(&prepared.query).chain([prepared.expected_runs]).map(|it| it.max(1).ilog2() / SIZE_STEP);
        // The temporaries of a plan are numbered after the flows that exist.
        magnitudes.chain([prepared.shape as u32, flows.states.len() as u32]).collect()
    }

    pub(super) fn recall(&self, flows: &Flows, prepared: &Prepared) -> Option<CompiledPlan> {
        self.plans.lock().get(&Self::key(flows, prepared)).map(|(plan, _)| plan.clone())
    }

    pub(super) fn remember(&self, flows: &Flows, prepared: &Prepared, plan: &mut CompiledPlan) {
        let mut plans = self.plans.lock();
        if plans.len() >= PLANS_PER_QUERY {
            plans.clear();
        }
        if let Some(charge) = self.allowance.try_charge(prepared.plan_bytes) {
            plan.plans_of_rest = plan.rest.as_ref().map(|_| Self::new(&self.allowance));
            plans.insert(Self::key(flows, prepared), (plan.clone(), charge));
        }
    }
}
