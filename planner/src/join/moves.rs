//! What each move adds to a partial plan: its cost, and the rows that it leaves.

use draupnir_cursors::{Merge, Version};
use draupnir_ir::{Comparison, VariableId};

use super::estimate::{cost, is_renewed};
use super::model::{Columns, CostModel, Use};
use super::prefix::{Cut, Move, Prefix, Scan};
use crate::inspect::{as_variable, variables_of};
use crate::sets::union;
use crate::{Atom, Condition, Index, Promise};

/// Keys that miss are assumed to be at most this many for each that hits, because joins mostly follow references.
const MOST_MISSES: f64 = 20.0;

/// A join of fewer pairs than this is quick even if most of them match, so samples are not consulted.
const LEAST_TRIED_PAIRS: f64 = 1e7;

/// A guess from sizes alone counts for as much as this many matches between samples.
const GUESS_MATCHES: f64 = 2.0;

/// From this size on, nearly every seek misses the cache: the rows outgrow a second-level cache of 2 MiB.
const CACHED_ROWS: f64 = 5e5;

/// Fewer probes do not pay for a bitmap of the keys that they seek.
const LEAST_RANKED_PROBES: f64 = 1e4;

/// What a probe costs that wants only one end of its range, in rows: it searches, and gives two.
const ROWS_AT_END: f64 = 8.0;

/// Guesses at the share of a key's rows that lies between two limits, and beyond one.
const BETWEEN_LIMITS: f64 = 0.02;
const BEYOND_LIMIT: f64 = 0.4;

/// A guess at the rows of a band join, for each row of its larger side. Intervals seldom overlap much.
const BAND_ROWS: f64 = 4.0;

/// A key of so few values leaves a join a band. Intervals have 22 classes of length at most.
const FEW_KEYS: f64 = 22.0;

/// Smaller sets are faster to move as rows. The first values of a set cost what rows do.
const LEAST_MOVED_SET: f64 = 4.0;
const LEAST_WHOLE_SET: f64 = 8.0;

/// A key with no more rows than this for each value is taken to be unique, since samples are that far off.
const UNIQUE_ROWS: f64 = 1.1;

/// A smaller index takes less time to build than the search for one that other rules could share.
const LEAST_SHARED_ROWS: f64 = 1000.0;

/// A plan that scans the same rows in each round counts twice, since its time does not fall when the delta does. The surcharge
/// ends here, because a dearer plan pays for a revision in each round.
const MOST_RESCAN_COST: f64 = 2e6;

/// What a plan counts as costing, as a factor, if it has much work and scans too few rows to share that out.
const UNSHARED: f64 = 1.5;
const LEAST_SHARED_SCAN: f64 = 4.0;
const LEAST_SHARED_COST: f64 = 2e5;

/// The columns of an atom whose values are known.
fn key_of(atom: &Atom, state: &Prefix) -> Columns {
    let known = atom.terms.iter().filter(|(_, term)| as_variable(term).is_none_or(|it| state.is_bound(it)));
    known.map(|&(column, _)| column).collect()
}

impl CostModel<'_> {
    pub fn scan(&self, index: usize, scan: Scan) -> Prefix {
        let facts = &self.atoms[index];
        let mut state = Prefix::new(self.query);
        let whole = scan == Scan::Any && !self.query.is_exact();
        state.rows = if whole { facts.rows } else { self.distinct(index, &facts.columns) };
        state.scanned_rows = facts.rows;
        state.cost = self.build_cost(index, Use::Scan(scan), &[], || self.scan_need(index, scan))
            + cost::row(facts.columns.len()) * state.rows
            + self.reading_cost(index);
        let is_in_head_order = || self.head_key.iter().all(|&variable| self.query.atoms[index].has(variable));
        state.by_key |= self.head_key.is_empty() || (scan == Scan::ByHead && is_in_head_order());
        state.scale(self.share(index));
        self.use_up(&mut state, index, Move::Scan(index, scan));
        self.settle(&mut state, false);
        state
    }

    /// What it costs to read all blocks of an atom, if those are on disk.
    fn reading_cost(&self, index: usize) -> f64 {
        let facts = &self.atoms[index];
        if self.fits(index) { 0.0 } else { cost::SPILLED_VALUE * facts.columns.len().max(1) as f64 * facts.rows }
    }

    /// Records a move that binds all variables of an atom.
    fn use_up(&self, state: &mut Prefix, index: usize, step: Move) {
        state.place(index);
        state.push(step);
        for (column, term) in &self.query.atoms[index].terms {
            if let Some(variable) = as_variable(term) {
                // The values of a variable that only the head takes matter to cuts alone, and so to a wide search.
                let is_wanted = self.uses[variable] > 1 || self.joins_samples;
                let here = if is_wanted { self.distinct(index, &[*column]) } else { self.atoms[index].rows };
                let before = state.distinct[variable];
                state.distinct[variable] = if before > 0.0 { before.min(here) } else { here };
            }
        }
    }

    /// The cost of one seek, and the rows of `columns` that it finds.
    fn seek(&self, state: &Prefix, index: usize, key: &[usize], columns: &[usize]) -> (f64, f64) {
        let rows = self.atoms[index].rows;
        let mut joined = Columns::new();
        let mut sought = 1.0;
        for (column, term) in self.query.atoms[index].terms.iter().filter(|(column, _)| key.contains(column)) {
            if let Some(variable) = as_variable(term) {
                joined.push(*column);
                sought *= state.distinct[variable];
            }
        }
        let spread = self.spread(index, &joined);
        let hits = (spread.distinct / sought.min(state.rows)).clamp(1.0 / MOST_MISSES, 1.0);
        // Probes favour crowded keys, though seldom as much as the flow's own rows do.
        let skew = (spread.crowd * spread.distinct / rows).sqrt();
        let guess = hits * skew * rows / spread.distinct;
        // Probes that all differ find each row once at most, however crowded its key is.
        let all_differ = joined.len() == 1 && (1.0..=UNIQUE_ROWS * sought).contains(&state.rows);
        let most = if all_differ { rows / state.rows } else { f64::INFINITY };
        let matches = self.sampled_fan_out(state, index, &joined, guess).unwrap_or(guess).min(most);
        // The rest of a rule tends to ask for the rows that have its constants.
        let share = if joined.is_empty() { self.share(index) } else { self.share(index).sqrt() };
        let found = if columns.len() == key.len() {
            (hits * matches / guess).min(1.0) * (share * rows / spread.distinct).min(1.0)
        } else {
            matches * share * self.distinct(index, columns) / rows
        };
        let fits = self.fits(index);
        if fits
            && key.len() <= 1
            && let Some(column) = self.bitmap_column(index)
        {
            if self.atoms[index].columns.iter().all(|&it| it == column) {
                return (if key.is_empty() { cost::SEEK } else { cost::TEST }, found);
            } else if key == [column] && state.rows > rows.max(LEAST_RANKED_PROBES) {
                return (cost::TEST + cost::RANK * (found + rows / state.rows), found);
            }
        }
        let long = if key.len() > 1 { cost::LONG_KEY } else { 0.0 };
        // Sorted probes read each block once at most.
        let on_disk = || cost::SPILLED_SEEK + cost::SPILLED_BLOCK.min(self.reading_cost(index) / state.rows.max(1.0));
        let far = if fits { cost::MISS * (rows / CACHED_ROWS).min(1.0) } else { on_disk() };
        (cost::SEEK + long + far, found)
    }

    /// The rows that a probe finds, by a trial against the latest atom that has all the variables of the key.
    fn sampled_fan_out(&self, state: &Prefix, index: usize, key: &[usize], guess: f64) -> Option<f64> {
        if !self.joins_samples || key.is_empty() || state.rows * self.atoms[index].rows < LEAST_TRIED_PAIRS {
            return None;
        }
        let terms = self.query.atoms[index].terms.iter().filter(|(column, _)| key.contains(column));
        let has_key = |source: &Atom| terms.clone().filter_map(|it| as_variable(&it.1)).all(|it| source.has(it));
        let sources =
            (0..self.atoms.len()).filter(|&it| state.placed_at(it).is_some() && has_key(&self.query.atoms[it]));
        let trial = self.trial(sources.max_by_key(|&source| state.placed_at(source))?, index, key)?;
        Some((trial.matches + GUESS_MATCHES) / (trial.weight + GUESS_MATCHES / guess))
    }

    /// Probes an atom, unless the plan would then cost `limit` or more.
    pub fn join(&self, before: &Prefix, index: usize, limit: f64) -> Option<Prefix> {
        let atom = &self.query.atoms[index];
        let facts = &self.atoms[index];
        if before.cost + cost::TEST * before.rows >= limit {
            return None;
        }
        let key = key_of(atom, before);
        let bounds = self.bounds(index, &key, &|variable| before.is_bound(variable));
        let ranged = bounds.as_ref().map(|bounds| bounds.column);
        let build = self.build_cost(index, Use::Join(ranged), &key, || self.join_need(index, &key, ranged));
        let by_part = (build > 0.0).then(|| self.probe_by_part(before, index, &key)).flatten();
        if before.cost + by_part.as_ref().map_or(build, |(_, cost)| cost.min(build)) >= limit {
            return None;
        }
        let (seek, mut found) = self.seek(before, index, &key, &facts.columns);
        // The inequalities stay as filters, and take their share of the rows then.
        let mut read = 1.0;
        let all_found = found;
        let most_rows = self.rows_of_band(before, index).unwrap_or(f64::INFINITY);
        if let Some(bounds) = &bounds {
            let between = BETWEEN_LIMITS.min(most_rows / (before.rows * found));
            read = if bounds.lower.is_some() && bounds.upper.is_some() { between } else { BEYOND_LIMIT };
            if bounds.lower.is_some() && bounds.lower == bounds.upper {
                read = read.min(1.0 / found);
            }
            if bounds.end.is_some() {
                found = found.min(ROWS_AT_END);
            }
        }
        found = self.corrected(before, index, &key, ranged, found * read) / read;
        let mut probing = build + before.rows * (seek + cost::row(facts.columns.len() - key.len()) * found * read);
        let mut step = Move::Join(index);
        if let Some((part, cost)) = by_part.filter(|&(_, cost)| cost < probing) {
            (probing, found, read) = (cost, all_found, 1.0);
            step = Move::JoinByPart(index, part[..].into());
        }
        let probed = before.cost + probing;
        if probed >= limit {
            return None;
        }
        let mut state = before.clone();
        state.cost = probed;
        state.scale(found);
        if self.joins_samples && self.distinct(index, &facts.columns) <= UNIQUE_ROWS * self.distinct(index, &key) {
            atom.variables().filter(|&it| !before.is_bound(it)).for_each(|variable| state.determine(variable));
        }
        self.use_up(&mut state, index, step);
        self.settle(&mut state, false);
        state.cost = probed + (state.cost - probed) * read;
        state.rows = state.rows.min(most_rows);
        Some(state)
    }

    /// A guess at the rows of a join that has next to no key, but two inequalities, as one of points and intervals does.
    fn rows_of_band(&self, before: &Prefix, index: usize) -> Option<f64> {
        let atom = &self.query.atoms[index];
        let links = |&condition: &usize| {
            let inputs = &self.conditions[condition].inputs;
            matches!(
                self.query.conditions[condition],
                Condition::Compare(Comparison::Less | Comparison::LessOrEqual, ..)
            ) && inputs.iter().any(|&input| before.is_bound(input))
                && inputs.iter().all(|&input| before.is_bound(input) || atom.has(input))
        };
        let has_no_key = || {
            !atom.variables().any(|it| before.is_bound(it)) || self.distinct(index, &key_of(atom, before)) <= FEW_KEYS
        };
        let is_band = before.open_conditions().filter(links).count() > 1 && has_no_key();
        is_band.then(|| BAND_ROWS * before.rows.max(self.atoms[index].rows))
    }

    fn corrected(&self, before: &Prefix, index: usize, key: &[usize], ranged: Option<usize>, guess: f64) -> f64 {
        let driver = before.driver().map(|driver| &self.query.atoms[driver]);
        self.estimates.corrected(driver, &self.query.atoms[index], key, ranged, guess)
    }

    /// The part of a key by which probing is cheapest, and its cost. An index by a part may exist, or serve other rules too.
    fn probe_by_part(&self, before: &Prefix, index: usize, key: &[usize]) -> Option<(Columns, f64)> {
        if key.len() < 2 || self.query.is_exact() || !self.fits(index) {
            return None;
        }
        let facts = &self.atoms[index];
        let known_start = |(index, _): &(Index, Promise)| {
            let mut part: Columns = index.order.iter().copied().take_while(|column| key.contains(column)).collect();
            part.sort_unstable();
            part
        };
        let by_spread =
            |one: &&usize, other: &&usize| self.distinct(index, &[**one]).total_cmp(&self.distinct(index, &[**other]));
        let readers = |key: &[usize]| self.estimates.graph.searches.count(self.query.atoms[index].flow, key);
        let shared = key.iter().filter(|&&column| facts.rows >= LEAST_SHARED_ROWS && readers(&[column]) > readers(key));
        let widest = shared.max_by(by_spread);
        let parts =
            self.indexes(index).iter().map(known_start).chain(widest.map(|&column| Columns::from_slice(&[column])));
        let with_cost = |part: Columns| {
            let build = self.build_cost(index, Use::Join(None), &part, || self.join_need(index, &part, None));
            let (seek, found) = self.seek(before, index, &part, &facts.columns);
            // The rows that differ only under wildcards are all read, if one of those comes before the rest of the key.
            let found =
                self.corrected(before, index, &part, None, found * facts.rows / self.distinct(index, &facts.columns));
            let row = cost::row(facts.columns.len()) + cost::CARRY + cost::CONDITION * (key.len() - part.len()) as f64;
            (part, build + before.rows * (seek + row * found))
        };
        parts
            .filter(|part| (1..key.len()).contains(&part.len()))
            .map(with_cost)
            .min_by(|one, other| one.1.total_cmp(&other.1))
    }

    /// Ends with the last atom's sets, if they are the last column of the head and nothing else needs their values.
    pub fn union(&self, before: &Prefix, index: usize) -> Option<Prefix> {
        let atom = &self.query.atoms[index];
        let moved = as_variable(self.query.output.last()?)?;
        let alone = self.uses[moved] == 1 && !self.head_key.contains(&moved) && self.query.merge == Merge::Distinct;
        let bound = |variable| before.is_bound(variable);
        if !alone || atom.also_holds.is_some() || !atom.variables().filter(|&other| !bound(other)).eq([moved]) {
            return None;
        }
        let mut state = before.clone();
        self.settle(&mut state, true);
        let key = key_of(atom, before);
        let columns = &self.atoms[index].columns;
        let (seek, found) = self.seek(&state, index, &key, columns);
        let mean = self.distinct(index, columns) / self.distinct(index, &key);
        if mean.max(found) < LEAST_MOVED_SET {
            return None;
        }
        let few = found.min(LEAST_WHOLE_SET);
        let hits = found.min(1.0);
        let per_set = match state.by_key {
            true => hits * cost::SEEK + cost::MARK * few + cost::UNITE * found,
            false => cost::sort(self.query.output.len()) * few + 4.0 * cost::UNITE * found,
        };
        let build = self.build_cost(index, Use::Union, &key, || self.union_read(index, moved, &bound).need);
        state.cost += build + state.rows * (seek + per_set);
        state.distinct[moved] = 1.0;
        state.place(index);
        state.push(Move::Union(index));
        Some(state)
    }

    /// Binds a variable from all the atoms that constrain it at once, so that a cyclic body costs what its result can.
    pub fn intersect(&self, before: &Prefix, variable: VariableId, open: &[usize], limit: f64) -> Option<Prefix> {
        let bound = |other| before.is_bound(other);
        let used_up = |atom: &Atom| atom.variables().all(|other| other == variable || bound(other));
        let takes_part = |&index: &usize| {
            let atom = &self.query.atoms[index];
            let readable = atom.also_holds.is_none() && (atom.version != Version::New || used_up(atom));
            atom.has(variable) && readable && self.fits(index)
        };
        let atoms: Columns = open.iter().copied().filter(takes_part).collect();
        if atoms.len() < 2 {
            return None;
        }
        let mut total = before.cost;
        let mut smallest = f64::MAX;
        let mut chance = 1.0;
        let mut values = f64::MAX;
        for &index in &atoms {
            let atom = &self.query.atoms[index];
            let key = key_of(atom, before);
            total +=
                self.build_cost(index, Use::Intersect(variable), &key, || self.set_read(index, variable, &bound).need);
            if total >= limit {
                return None;
            }
            let column = atom.column_of(variable)?;
            let read = union(&key, &[column]);
            let (seek, found) = self.seek(before, index, &key, &read);
            let distinct = self.distinct(index, &[column]);
            // A crowded key is walked only where the other sets are crowded too.
            let mean = self.distinct(index, &read) / self.distinct(index, &key);
            smallest = smallest.min(found.min((found * mean).sqrt()));
            values = values.min(distinct);
            chance *= (found / distinct).clamp(1.0 / MOST_MISSES, 1.0);
            total += before.rows * (2.0 * seek + cost::INTERSECT);
        }
        let mut state = before.clone();
        for &index in &atoms {
            if used_up(&self.query.atoms[index]) { state.place(index) } else { state.read_in_part(index) }
        }
        state.cost = total + state.rows * smallest * cost::ROW * atoms.len() as f64;
        state.scale(smallest * chance.powf(1.0 - 1.0 / atoms.len() as f64));
        state.distinct[variable] = values;
        state.push(Move::Intersect(variable, atoms[..].into()));
        self.settle(&mut state, false);
        Some(state)
    }

    /// Coalesces the rows, if a variable has died since they last were.
    pub fn cut(&self, before: &Prefix) -> Option<Prefix> {
        let mut needed = vec![false; before.distinct.len()];
        let conditions = before.open_conditions().flat_map(|condition| &self.conditions[condition].inputs);
        let later = before.open_atoms().flat_map(|atom| self.query.atoms[atom].variables()).chain(conditions.copied());
        later.chain(variables_of(&self.query.output)).for_each(|variable| needed[variable] = true);
        let (live, dead): (Vec<_>, Vec<_>) =
            (0..needed.len()).filter(|&it| before.holds(it)).partition(|&it| needed[it]);
        if !before.may_collapse(|variable| needed[variable]) || before.has_atom_read_in_part() {
            return None;
        }
        let mut state = before.clone();
        state.rows = before.distinct_rows(&live);
        let write = if before.by_key || live.len() <= 1 { cost::MARK } else { cost::sort(live.len()) };
        state.cost += cost::TEMPORARY + write * before.rows + cost::row(live.len()) * state.rows;
        state.by_key = self.head_key.iter().all(|variable| live.contains(variable));
        dead.into_iter().for_each(|variable| state.drop_variable(variable));
        state.push(Move::Cut(Box::new(Cut { live, rows: state.rows, distinct: state.distinct.clone() })));
        Some(state)
    }

    pub fn finish(&self, mut state: Prefix) -> Prefix {
        if !matches!(state.moves_backwards().next(), Some(Move::Union(_))) {
            self.settle(&mut state, true);
            let distinct = if state.by_key { cost::MARK } else { cost::sort(self.query.output.len()) };
            state.cost += state.rows * if self.query.merge == Merge::Distinct { distinct } else { cost::FOLD };
        }
        let driver = state.driver().map(|driver| &self.query.atoms[driver]);
        if self.estimates.follows_delta && !driver.is_some_and(|atom| is_renewed(self.estimates.graph, atom)) {
            state.cost += state.cost.min(MOST_RESCAN_COST);
        } else if state.scanned_rows < LEAST_SHARED_SCAN && state.cost > LEAST_SHARED_COST {
            state.cost *= UNSHARED;
        }
        state
    }
}
