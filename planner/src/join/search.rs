//! A beam search over the orders of a query's atoms.

use std::cmp::Ordering;
use std::rc::Rc;

use draupnir_cursors::{Merge, Version};
use draupnir_ir::VariableId;

use super::estimate::{Estimates, cost};
use super::inversion::solvable;
use super::prefix::{Cut, Move, Prefix, Scan};
use crate::inspect::{as_variable, variables_of};
use crate::sets::{union, without_repeats};
use crate::sort::sort_by;
use crate::{Atom, Condition, Query};

/// The states that are kept at each depth. Past [`LONG_BODY`] atoms a quarter of them is.
const BEAM: usize = 24;
const LONG_BODY: usize = 8;

/// The atoms that are tried at each state, those with a bound variable first. It keeps long bodies quadratic.
const BRANCHES: usize = 12;

/// The scans that are held at once in a body of so many atoms that the beam is one state wide.
const MOST_STARTS: usize = 32;

/// Keys that miss are assumed to be at most this many for each that hits, because joins mostly follow references.
const MOST_MISSES: f64 = 20.0;

/// A join of fewer pairs than this is quick even if most of them match, so samples are not consulted.
const LEAST_TRIED_PAIRS: f64 = 1e7;

/// From this size on, nearly every seek misses the cache.
const CACHED_ROWS: f64 = 5e5;

/// What a probe gives that wants only one end of its range.
const ROWS_AT_END: f64 = 8.0;

/// Smaller sets are faster to move as rows.
const LEAST_MOVED_SET: f64 = 4.0;
const LEAST_WHOLE_SET: f64 = 8.0;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Goal {
    /// A fair plan, soon.
    Quick,
    /// The best plan of one stage that the full beam finds.
    Thorough,
    /// The best few, which may have cuts.
    WithCuts,
    /// A cut wherever a variable dies. A cut pays long after it costs, so in a long body the beam would drop it.
    EveryCut,
    /// See [`super::Shape::Sliced`].
    Sliced,
}

pub(super) struct JoinSearch<'a> {
    pub query: &'a Query,
    pub estimates: &'a Estimates<'a>,
    /// The variables of all but the last column of the output, without repeats.
    pub head_key: Vec<VariableId>,
    /// For each condition, the variables that it needs.
    pub inputs: Vec<Vec<VariableId>>,
    pub generated: Vec<bool>,
    pub solvable: Vec<bool>,
    /// For each variable, its occurrences outside the output.
    pub uses: Vec<usize>,
}

/// Orders partial plans by their costs, where each row in flight will take at least a seek.
fn by_outlook(one: &Prefix, other: &Prefix) -> Ordering {
    (one.cost + cost::SEEK * one.rows).total_cmp(&(other.cost + cost::SEEK * other.rows))
}

impl<'a> JoinSearch<'a> {
    pub fn new(query: &'a Query, estimates: &'a Estimates<'a>) -> Self {
        let head_key = without_repeats(variables_of(query.output.iter().rev().skip(1).rev()));
        let mut generated = vec![false; query.variables.len()];
        let mut uses = query.occurrences();
        query.conditions.iter().flat_map(Condition::generated).for_each(|variable| generated[variable] = true);
        variables_of(&query.output).into_iter().for_each(|variable| uses[variable] -= 1);
        let inputs = query.conditions.iter().map(Condition::inputs).collect();
        Self { query, estimates, head_key, inputs, generated, solvable: solvable(query), uses }
    }

    /// Complete states, the cheapest first. There is at least one, unless the run is to stop.
    pub fn run(&self, goal: Goal) -> Vec<Prefix> {
        let atoms = self.query.atoms.len();
        let width = match goal {
            _ if atoms > LONG_BODY * LONG_BODY => 1,
            Goal::Quick | Goal::EveryCut => 2,
            _ if atoms > LONG_BODY => BEAM / 4,
            _ => BEAM,
        };
        let mut complete = Vec::new();
        let mut next = self.starts(goal);
        while !next.is_empty() && !self.is_stopped() {
            let (done, mut beam): (Vec<_>, Vec<_>) =
                next.into_iter().partition(|state| state.open_atoms().next().is_none());
            complete.extend(done.into_iter().map(|state| self.finish(state)));
            if goal == Goal::WithCuts {
                let cuts: Vec<Prefix> = beam.iter().filter_map(|state| self.cut(state)).collect();
                beam.extend(cuts);
            } else if goal == Goal::EveryCut {
                beam = beam.into_iter().map(|state| self.cut(&state).unwrap_or(state)).collect();
            }
            sort_by(&mut beam, &by_outlook);
            // Every driver gets its first join, since that is where the dearest indexes show.
            let has_only_scans = beam.iter().all(|state| state.open_atoms().count() + 1 >= atoms);
            beam.truncate(if has_only_scans { 4 * width } else { width });
            next = beam.iter().flat_map(|state| self.successors(state, goal)).collect();
        }
        if self.is_stopped() {
            return Vec::new();
        }
        sort_by(&mut complete, &|one, other| one.cost.total_cmp(&other.cost));
        if goal == Goal::WithCuts {
            complete.retain(Prefix::has_cuts);
        }
        complete.truncate(if atoms > LONG_BODY { 1 } else { 4 });
        complete
    }

    pub fn is_stopped(&self) -> bool {
        self.estimates.statistics.is_stopped()
    }

    fn starts(&self, goal: Goal) -> Vec<Prefix> {
        let mut starts = Vec::new();
        for (index, atom) in self.query.atoms.iter().enumerate().take_while(|_| !self.is_stopped()) {
            let offered = [
                (Scan::Slices, atom.version == Version::New),
                (Scan::Any, true),
                (Scan::Projected, !self.query.is_exact() && self.shrinks(atom)),
                (Scan::ByHead, !self.head_order(atom).is_empty() && self.query.merge == Merge::Distinct),
            ];
            let wanted = |&(scan, offered): &(Scan, bool)| offered && (scan == Scan::Slices) == (goal == Goal::Sliced);
            starts.extend(offered.into_iter().filter(wanted).map(|(scan, _)| self.scan(index, scan)));
            if starts.len() > MOST_STARTS && self.query.atoms.len() > LONG_BODY * LONG_BODY {
                sort_by(&mut starts, &by_outlook);
                starts.truncate(MOST_STARTS / 2);
            }
        }
        // A stage with no scan has one thread, so it is only for what has no atom or counts through a range.
        let ranges = self.query.conditions.iter().any(|condition| matches!(condition, Condition::Range(_)));
        if starts.is_empty() || (ranges && goal != Goal::Sliced) {
            let mut state = Prefix::new(self.query);
            self.settle(&mut state, false);
            starts.push(state);
        }
        starts
    }

    fn scan(&self, index: usize, scan: Scan) -> Prefix {
        let atom = &self.query.atoms[index];
        let mut state = Prefix::new(self.query);
        let need = self.scan_need(atom, scan);
        let whole = scan == Scan::Any && !self.query.is_exact();
        state.rows = if whole { self.estimates.rows(atom) } else { self.estimates.distinct(atom, &atom.columns()) };
        state.scanned_rows = self.estimates.rows(atom);
        state.cost = self.estimates.build_cost(atom, &need) + cost::ROW * state.rows;
        state.by_key |=
            self.head_key.is_empty() || (scan == Scan::ByHead && need.preferred.len() == self.head_key.len());
        state.scale(1.0 / self.estimates.distinct(atom, &atom.key(&|_| false)));
        self.use_up(&mut state, index, Move::Scan(index, scan));
        self.settle(&mut state, false);
        state
    }

    /// Records a move that binds all variables of an atom.
    fn use_up(&self, state: &mut Prefix, index: usize, step: Move) {
        let atom = &self.query.atoms[index];
        state.place(index);
        state.moves.push(step);
        for (column, term) in &atom.terms {
            if let Some(variable) = as_variable(term) {
                let here = self.estimates.distinct(atom, &[*column]);
                let before = state.distinct[variable];
                state.distinct[variable] = if before > 0.0 { before.min(here) } else { here };
            }
        }
    }

    fn successors(&self, state: &Prefix, goal: Goal) -> Vec<Prefix> {
        let connected = |atom: usize| self.query.atoms[atom].variables().any(|variable| state.is_bound(variable));
        let (mut near, far): (Vec<_>, Vec<_>) = state.open_atoms().partition(|&atom| connected(atom));
        let open = [&near[..], &far].concat();
        near.truncate(BRANCHES);
        if goal == Goal::EveryCut && !near.is_empty() {
            // A product, or an atom that is half read, would keep variables alive for the sake of one cheap step.
            return near.iter().map(|&atom| self.join(state, atom)).collect();
        }
        let mut next: Vec<Prefix> = open.iter().take(BRANCHES).map(|&atom| self.join(state, atom)).collect();
        if open.len() == 1 && goal != Goal::Sliced {
            next.extend(self.union(state, open[0]));
        }
        let unbound = near.iter().flat_map(|&atom| self.query.atoms[atom].variables()).filter(|&v| !state.is_bound(v));
        next.extend(without_repeats(unbound).into_iter().filter_map(|v| self.intersect(state, v, &near)));
        next
    }

    /// The cost of one seek, and the rows of `columns` that it finds.
    fn seek(&self, state: &Prefix, atom: &Atom, key: &[usize], columns: &[usize]) -> (f64, f64) {
        let rows = self.estimates.rows(atom);
        let spread = self.estimates.spread(atom, key);
        let sought = atom.terms.iter().filter(|(column, _)| key.contains(column)).filter_map(|it| as_variable(&it.1));
        let sought = sought.map(|variable| state.distinct[variable]).product::<f64>().min(state.rows);
        let hits = (spread.distinct / sought).clamp(1.0 / MOST_MISSES, 1.0);
        // Probes favour crowded keys, though seldom as much as the flow's own rows do.
        let skew = (spread.crowd * spread.distinct / rows).sqrt();
        let guess = hits * skew * rows / spread.distinct;
        let matches = self.sampled_fan_out(state, atom, key, guess).unwrap_or(guess);
        let found = if columns.len() == key.len() {
            (hits * matches / guess).min(1.0)
        } else {
            matches * self.estimates.distinct(atom, columns) / rows
        };
        let fits = self.estimates.fits(atom);
        if fits && self.estimates.is_one_set(atom) {
            return (if key.is_empty() { cost::SEEK } else { cost::TEST }, found);
        }
        let long = if key.len() > 1 { cost::LONG_KEY } else { 0.0 };
        let far = if fits { cost::MISS * (rows / CACHED_ROWS).min(1.0) } else { cost::SPILLED_SEEK };
        (cost::SEEK + long + far, found)
    }

    /// The rows that a probe finds, by a trial against the latest atom that has all the variables of the key.
    fn sampled_fan_out(&self, state: &Prefix, atom: &Atom, key: &[usize], guess: f64) -> Option<f64> {
        if key.is_empty() || state.rows * self.estimates.rows(atom) < LEAST_TRIED_PAIRS {
            return None;
        }
        let terms = atom.terms.iter().filter(|(column, _)| key.contains(column));
        let key: Vec<_> = terms.map(|(column, term)| Some((*column, as_variable(term)?))).collect::<Option<_>>()?;
        let placed = self.query.atoms.iter().zip(&state.placed).filter(|(_, at)| at.is_some());
        let sources = placed.filter(|(source, _)| key.iter().all(|&(_, sought)| source.has(sought)));
        Some(self.estimates.fan_out(sources.max_by_key(|&(_, at)| at)?.0, atom, &key, guess))
    }

    fn join(&self, before: &Prefix, index: usize) -> Prefix {
        let atom = &self.query.atoms[index];
        let mut state = before.clone();
        let bound = |variable| before.is_bound(variable);
        let (need, bounds) = self.join_need(atom, &bound);
        let (seek, found) = self.seek(before, atom, &atom.key(&bound), &atom.columns());
        // The inequalities stay as filters, and take their share of the rows then.
        let read = bounds.as_ref().map_or(1.0, |it| if it.lower.is_some() && it.upper.is_some() { 0.02 } else { 0.4 });
        let is_point = bounds.as_ref().is_some_and(|bounds| bounds.lower.is_some() && bounds.lower == bounds.upper);
        let read = if is_point { (1.0 / found).min(read) } else { read };
        let found = if bounds.is_some_and(|bounds| bounds.end.is_some()) { found.min(ROWS_AT_END) } else { found };
        state.cost += self.estimates.build_cost(atom, &need) + state.rows * (seek + cost::ROW * found * read);
        state.scale(found);
        self.use_up(&mut state, index, Move::Join(index));
        let cost = state.cost;
        self.settle(&mut state, false);
        state.cost = cost + (state.cost - cost) * read;
        state
    }

    /// Ends with the last atom's sets, if they are the last column of the head and nothing else needs their values.
    fn union(&self, before: &Prefix, index: usize) -> Option<Prefix> {
        let atom = &self.query.atoms[index];
        let moved = as_variable(self.query.output.last()?)?;
        let alone = self.uses[moved] == 1 && !self.head_key.contains(&moved) && self.query.merge == Merge::Distinct;
        let bound = |variable| before.is_bound(variable);
        if !alone || atom.also_holds.is_some() || !atom.variables().filter(|&other| !bound(other)).eq([moved]) {
            return None;
        }
        let mut state = before.clone();
        self.settle(&mut state, true);
        let key = atom.key(&bound);
        let (seek, found) = self.seek(&state, atom, &key, &atom.columns());
        let mean = self.estimates.distinct(atom, &atom.columns()) / self.estimates.distinct(atom, &key);
        if mean.max(found) < LEAST_MOVED_SET {
            return None;
        }
        // The first values of a set cost what rows do.
        let few = found.min(LEAST_WHOLE_SET);
        let hits = found.min(1.0);
        let per_set = match state.by_key {
            true => hits * cost::SEEK + cost::MARK * few + cost::UNITE * found,
            false => cost::SORT * few + 4.0 * cost::UNITE * found,
        };
        state.cost +=
            self.estimates.build_cost(atom, &self.union_read(atom, moved, &bound).need) + state.rows * (seek + per_set);
        state.distinct[moved] = 1.0;
        state.place(index);
        state.moves.push(Move::Union(index));
        Some(state)
    }

    /// Binds a variable from all the atoms that constrain it at once, so that a cyclic body costs what its result can.
    fn intersect(&self, before: &Prefix, variable: VariableId, open: &[usize]) -> Option<Prefix> {
        let bound = |other| before.is_bound(other);
        let used_up = |atom: &Atom| atom.variables().all(|other| other == variable || bound(other));
        let takes_part = |&index: &usize| {
            let atom = &self.query.atoms[index];
            let readable = atom.also_holds.is_none() && (atom.version != Version::New || used_up(atom));
            atom.has(variable) && readable && self.estimates.fits(atom)
        };
        let atoms: Rc<[usize]> = open.iter().copied().filter(takes_part).collect();
        if atoms.len() < 2 {
            return None;
        }
        let mut state = before.clone();
        let mut smallest = f64::MAX;
        let mut chance = 1.0;
        let mut values = f64::MAX;
        for &index in atoms.iter() {
            let atom = &self.query.atoms[index];
            let key = atom.key(&bound);
            let column = atom.column_of(variable)?;
            let read = union(&key, &[column]);
            let (seek, found) = self.seek(before, atom, &key, &read);
            let distinct = self.estimates.distinct(atom, &[column]);
            // A crowded key is walked only where the other sets are crowded too.
            let mean = self.estimates.distinct(atom, &read) / self.estimates.distinct(atom, &key);
            smallest = smallest.min(found.min((found * mean).sqrt()));
            values = values.min(distinct);
            chance *= (found / distinct).clamp(1.0 / MOST_MISSES, 1.0);
            state.cost +=
                self.estimates.build_cost(atom, &self.set_read(atom, variable, &bound).need) + 2.0 * state.rows * seek;
            if used_up(atom) { state.place(index) } else { state.half_read[index] = true }
        }
        state.cost += state.rows * smallest * cost::ROW * atoms.len() as f64;
        state.scale(smallest * chance.powf(1.0 - 1.0 / atoms.len() as f64));
        state.distinct[variable] = values;
        state.moves.push(Move::Intersect(variable, atoms));
        self.settle(&mut state, false);
        Some(state)
    }

    /// Coalesces the rows, if a variable has died since they last were.
    fn cut(&self, before: &Prefix) -> Option<Prefix> {
        let mut needed = vec![false; before.distinct.len()];
        let conditions = self.inputs.iter().zip(&before.settled).filter(|(_, settled)| !**settled);
        let later = before.open_atoms().flat_map(|atom| self.query.atoms[atom].variables());
        let later = later.chain(conditions.flat_map(|(inputs, _)| inputs).copied());
        later.chain(variables_of(&self.query.output)).for_each(|variable| needed[variable] = true);
        let held = (0..needed.len()).filter(|&variable| before.is_bound(variable) && !before.dropped[variable]);
        let (live, dead): (Vec<_>, Vec<_>) = held.partition(|&variable| needed[variable]);
        if dead.is_empty() || before.half_read.contains(&true) {
            return None;
        }
        let mut state = before.clone();
        state.rows = before.distinct_rows(&live);
        let write = if before.by_key || live.len() <= 1 { cost::MARK } else { cost::SORT };
        state.cost += cost::TEMPORARY + write * before.rows + cost::ROW * state.rows;
        state.by_key = self.head_key.iter().all(|variable| live.contains(variable));
        dead.into_iter().for_each(|variable| state.dropped[variable] = true);
        state.moves.push(Move::Cut(Rc::new(Cut { live, rows: state.rows, distinct: state.distinct.clone() })));
        Some(state)
    }

    fn finish(&self, mut state: Prefix) -> Prefix {
        if !matches!(state.moves.last(), Some(Move::Union(_))) {
            self.settle(&mut state, true);
            let distinct = if state.by_key { cost::MARK } else { cost::SORT };
            state.cost += state.rows * if self.query.merge == Merge::Distinct { distinct } else { cost::FOLD };
        }
        state
    }
}
