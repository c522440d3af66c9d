//! A beam search over the orders of a query's atoms, which drops each order as soon as it costs more than a known plan.

use draupnir_cursors::{Merge, Version};

use super::estimate::cost;
use super::hints::hinted;
use super::model::CostModel;
use super::prefix::{Prefix, Scan};
use crate::sets::without_repeats;
use crate::{Atom, Condition};

/// The width of the first search, whose plan bounds a wider one. One state alone often starts from the wrong atom.
pub(super) const NARROW: usize = 2;

/// The widest beam. It holds every order of four atoms.
pub(super) const WIDEST: usize = 24;

/// A body of more atoms gets a beam of one state, so that its search stays quadratic.
const VERY_LONG_BODY: usize = 64;

/// The atoms that are tried at each state, those with a bound variable first. It keeps long bodies quadratic.
const BRANCHES: usize = 12;

/// The beam of the scans is so many times as wide. A driver's first join is where the dearest indexes show.
const SCANS_PER_STATE: usize = 4;

/// The plans with cuts that are worked out stage by stage. Each takes several searches of its own.
const MOST_CUT_PLANS: usize = 4;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Goal {
    /// A plan of one stage that starts from the delta or the smallest atom, and always takes the cheapest probe next.
    Greedy,
    /// The best plan of one stage.
    OneStage,
    /// The best few plans that have cuts.
    WithCuts,
    /// A cut wherever a variable dies. A cut pays long after it costs, so in a long body the beam would drop it.
    EveryCut,
    /// See [`crate::PlanShape::Sliced`].
    Sliced,
}

/// The states of one depth, the most promising first.
struct Beam {
    states: Vec<Prefix>,
    width: usize,
    /// What a known plan costs.
    bound: f64,
}

/// What a partial plan costs, where each row in flight will take at least a seek.
fn outlook(state: &Prefix) -> f64 {
    state.cost + if state.open == 0 { 0.0 } else { cost::SEEK * state.rows }
}

impl Beam {
    fn new(width: usize, bound: f64) -> Self {
        Self { states: Vec::new(), width, bound }
    }

    /// The cost from which a state has no chance of a place.
    fn limit(&self) -> f64 {
        self.states.get(self.width - 1).map_or(self.bound, |last| outlook(last).min(self.bound))
    }

    /// Takes a state, unless another with the same future is more promising.
    fn offer(&mut self, state: Prefix) {
        if state.cost >= self.limit() {
            return;
        }
        let place = self.states.partition_point(|other| outlook(other) <= outlook(&state));
        if !self.states[..place].iter().any(|other| other.dominates(&state)) {
            self.states.retain(|other| !state.dominates(other));
            self.states.insert(place.min(self.states.len()), state);
            self.states.truncate(self.width);
        }
    }
}

/// The nanoseconds that a search takes for each state of its beam's width.
pub(super) fn cost_per_width(atoms: usize) -> f64 {
    let branches = atoms.min(BRANCHES);
    cost::PLANNING_STEP * (SCANS_PER_STATE * branches + atoms * branches / 2).max(1) as f64
}

/// Searches the orders of one query for a goal.
pub(super) struct Search<'m> {
    pub model: &'m CostModel<'m>,
    pub goal: Goal,
}

impl Search<'_> {
    /// The cheapest complete state that a beam of some width finds. There is one, unless the run is to stop.
    pub fn cheapest(&self, width: usize) -> Option<Prefix> {
        let first = self.run(width.min(NARROW), f64::INFINITY).into_iter().next()?;
        let hints = (self.goal == Goal::OneStage).then(|| hinted(self.model)).into_iter().flatten();
        let first = hints.fold(first, |best, other| if other.cost < best.cost { other } else { best });
        let better = if width > NARROW { self.run(width, first.cost) } else { Vec::new() };
        better.into_iter().next().or(Some(first))
    }

    /// Complete states that cost less than `bound`, the cheapest first.
    pub fn run(&self, width: usize, bound: f64) -> Vec<Prefix> {
        let width = if self.model.query.atoms.len() > VERY_LONG_BODY { 1 } else { width };
        let wanted = if self.goal == Goal::WithCuts { MOST_CUT_PLANS.min(width / NARROW).max(1) } else { 1 };
        let mut complete = Beam::new(wanted, bound);
        let mut next = self.starts(Beam::new(SCANS_PER_STATE * width, bound), &mut complete);
        while !next.states.is_empty() && !self.model.is_stopped() {
            if self.goal == Goal::WithCuts {
                let cuts: Vec<Prefix> = next.states.iter().filter_map(|state| self.model.cut(state)).collect();
                cuts.into_iter().for_each(|state| next.offer(state));
            } else if self.goal == Goal::EveryCut {
                next.states = next.states.into_iter().map(|state| self.model.cut(&state).unwrap_or(state)).collect();
            }
            for state in std::mem::replace(&mut next, Beam::new(width, bound)).states {
                self.extend(&state, &mut next, &mut complete);
            }
        }
        if self.model.is_stopped() { Vec::new() } else { complete.states }
    }

    fn offer(&self, state: Prefix, beam: &mut Beam, complete: &mut Beam) {
        if state.open > 0 {
            beam.offer(state);
        } else if state.has_cuts() || !matches!(self.goal, Goal::WithCuts | Goal::EveryCut) {
            complete.offer(self.model.finish(state));
            beam.bound = complete.limit();
        }
    }

    fn starts(&self, mut beam: Beam, complete: &mut Beam) -> Beam {
        let atoms = self.model.query.atoms.iter().enumerate();
        let by_size =
            |&(index, atom): &(usize, &Atom)| (atom.version != Version::New, self.model.atoms[index].rows as u64);
        let only = atoms.clone().min_by_key(by_size).filter(|_| self.goal == Goal::Greedy).map(|(index, _)| index);
        for (index, atom) in atoms.take_while(|_| !self.model.is_stopped()) {
            let is_offered = |scan: &Scan| match scan {
                _ if let Some(only) = only => index == only && *scan == Scan::Any,
                Scan::Slices => self.goal == Goal::Sliced && atom.version == Version::New,
                _ if self.goal == Goal::Sliced => false,
                Scan::Any => true,
                Scan::Projected => !self.model.query.is_exact() && self.model.shrinks(index),
                Scan::ByHead => {
                    self.model.query.merge == Merge::Distinct
                        && self.model.head_key.first().is_some_and(|&it| atom.has(it))
                }
            };
            for scan in [Scan::Slices, Scan::Any, Scan::Projected, Scan::ByHead].into_iter().filter(is_offered) {
                self.offer(self.model.scan(index, scan), &mut beam, complete);
            }
        }
        // A stage with no scan has one thread, so it is only for what has no atom or counts through a range.
        let ranges = self.model.query.conditions.iter().any(|condition| matches!(condition, Condition::Range(_)));
        if self.model.query.atoms.is_empty() || (ranges && self.goal != Goal::Sliced) {
            let mut state = Prefix::new(self.model.query);
            self.model.settle(&mut state, false);
            self.offer(state, &mut beam, complete);
        }
        beam
    }

    /// Offers each state that one more move leads to.
    fn extend(&self, state: &Prefix, beam: &mut Beam, complete: &mut Beam) {
        let connected = |atom: usize| self.model.query.atoms[atom].variables().any(|variable| state.is_bound(variable));
        let (mut near, far): (Vec<_>, Vec<_>) = state.open_atoms().partition(|&atom| connected(atom));
        // An atom of one row costs next to nothing, and its values may limit the probes that follow.
        if let Some(&atom) = far.iter().find(|&&atom| state.open > 1 && self.model.is_one_row(atom)) {
            return self.model.join(state, atom, beam.bound).into_iter().for_each(|next| beam.offer(next));
        }
        near.truncate(BRANCHES);
        // A product, or an atom that is half read, would keep variables alive for the sake of one cheap step.
        let only_near = self.goal == Goal::EveryCut && !near.is_empty();
        for &atom in near.iter().chain(far.iter().filter(|_| !only_near)).take(BRANCHES) {
            if let Some(next) =
                self.model.join(state, atom, if state.open > 1 { beam.limit() } else { complete.limit() })
            {
                self.offer(next, beam, complete);
            }
        }
        if only_near || self.goal == Goal::Greedy {
            return;
        }
        if state.open == 1 && self.goal != Goal::Sliced {
            state
                .open_atoms()
                .filter_map(|atom| self.model.union(state, atom))
                .for_each(|it| self.offer(it, beam, complete));
        }
        if near.len() > 1 {
            let variables = near.iter().flat_map(|&atom| self.model.query.atoms[atom].variables());
            let shared = variables.filter(|&variable| !state.is_bound(variable) && self.model.uses[variable] > 1);
            for variable in without_repeats(shared) {
                if let Some(next) = self.model.intersect(state, variable, &near, complete.limit()) {
                    self.offer(next, beam, complete);
                }
            }
        }
    }
}
