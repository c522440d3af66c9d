//! What the searches for one query's plan know of it, and the estimates that they have asked for so far.

use std::cell::{OnceCell, RefCell};

use draupnir_ir::{Comparison, Constant, Expr, Range, VariableId};
use smallvec::SmallVec;

use super::estimate::{Estimates, is_renewed};
use super::inversion::solvable;
use crate::inspect::variables_of;
use crate::need::Need;
use crate::sets::{sorted_set, without_repeats};
use crate::{Condition, Index, JoinSample, Promise, Query, Spread};

/// Some ascending columns of an atom.
pub(super) type Columns = SmallVec<[usize; 8]>;

/// Costs the moves of one query.
pub(super) struct CostModel<'a> {
    pub query: &'a Query,
    pub estimates: &'a Estimates<'a>,
    /// Whether samples of two atoms may be joined, which takes as long as a narrow search does.
    pub joins_samples: bool,
    /// The variables of all but the last column of the output, without repeats.
    pub head_key: Vec<VariableId>,
    pub atoms: Vec<AtomFacts>,
    pub conditions: Vec<ConditionFacts>,
    pub generated: Vec<bool>,
    pub solvable: Vec<bool>,
    /// For each variable, its occurrences outside the output.
    pub uses: Vec<usize>,
}

/// The estimates for one atom. A search asks for each of them many times.
pub(super) struct AtomFacts {
    pub rows: f64,
    pub columns: Columns,
    /// Whether a comparison has one of its variables alone on a side, and so may limit a probe.
    pub is_compared: bool,
    indexes: OnceCell<Vec<(Index, Promise)>>,
    share: OnceCell<f64>,
    fits: OnceCell<bool>,
    bitmap_column: OnceCell<Option<usize>>,
    spreads: Memo<Columns, Spread>,
    builds: Memo<(Use, Columns), f64>,
    /// The joins of its sample with that of another atom, by that atom and the key.
    trials: Memo<(usize, Columns), Option<JoinSample>>,
}

/// What the search keeps asking of a condition.
pub(super) struct ConditionFacts {
    /// The variables that it needs, without repeats.
    pub inputs: Vec<VariableId>,
    pub can_fail: bool,
    /// Whether it is a range of unknown length that no atom is sought by, and so waits for all the joins.
    pub comes_last: bool,
}

impl ConditionFacts {
    fn of(query: &Query, condition: &Condition) -> Self {
        let is_open_ended = |range: &Range| range.call().is_none() && !variables_of(&range.terms).is_empty();
        let comes_last =
            matches!(condition, Condition::Range(it) if is_open_ended(it) && !feeds_an_atom(query, it.variable));
        Self { inputs: sorted_set(condition.inputs()), can_fail: condition.fallible().is_some(), comes_last }
    }
}

/// Whether a variable, or a value that is computed from it, may be a key or a limit of an atom.
fn feeds_an_atom(query: &Query, variable: VariableId) -> bool {
    let mut derived = vec![variable];
    let mut next = 0;
    while let Some(&source) = derived.get(next) {
        if query.atoms.iter().any(|atom| atom.has(source)) {
            return true;
        }
        for condition in query.conditions.iter().filter(|condition| condition.inputs().contains(&source)) {
            let reached = match condition {
                Condition::Compare(Comparison::Same, Expr::Variable(defined), _) if *defined != source => {
                    vec![*defined]
                }
                Condition::Compare(Comparison::Same, Expr::Variable(_), term) => {
                    Vec::from_iter(crate::inspect::as_variable(term))
                }
                _ => condition.variables(),
            };
            let new = sorted_set(reached.into_iter().filter(|other| !derived.contains(other)));
            derived.extend(new);
        }
        next += 1;
    }
    false
}

/// A way to read an atom. Together with the key, it determines the [`Need`].
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Use {
    Scan(super::prefix::Scan),
    /// With the column that has limits, if one has.
    Join(Option<usize>),
    Union,
    Intersect(VariableId),
}

/// Values that are computed once for each key. There are few, so a list beats a table.
struct Memo<K, V>(RefCell<Vec<(K, V)>>);

impl<K, V> Default for Memo<K, V> {
    fn default() -> Self {
        Self(RefCell::default())
    }
}

impl<K: PartialEq, V: Copy> Memo<K, V> {
    fn get(&self, key: K, compute: impl FnOnce() -> V) -> V {
        let known = self.0.borrow().iter().find(|(other, _)| *other == key).map(|&(_, value)| value);
        known.unwrap_or_else(|| {
            let value = compute();
            self.0.borrow_mut().push((key, value));
            value
        })
    }
}

impl<'a> CostModel<'a> {
    pub fn new(query: &'a Query, estimates: &'a Estimates<'a>, joins_samples: bool) -> Self {
        let head_key = without_repeats(variables_of(query.output.iter().rev().skip(1).rev()));
        let mut generated = vec![false; query.variables.len()];
        let mut is_compared = vec![false; query.variables.len()];
        let mut uses = query.occurrences();
        variables_of(&query.output).into_iter().for_each(|variable| uses[variable] -= 1);
        for condition in &query.conditions {
            condition.generated().into_iter().for_each(|variable| generated[variable] = true);
            if let Condition::Compare(_, left, right) = condition {
                [left, right].into_iter().filter_map(crate::inspect::as_variable).for_each(|it| is_compared[it] = true);
            }
        }
        let facts = |atom: &crate::Atom| AtomFacts {
            rows: estimates.rows(atom),
            columns: atom.terms.iter().map(|&(column, _)| column).collect(),
            is_compared: atom.variables().any(|variable| is_compared[variable]),
            indexes: OnceCell::new(),
            share: OnceCell::new(),
            fits: OnceCell::new(),
            bitmap_column: OnceCell::new(),
            spreads: Memo::default(),
            builds: Memo::default(),
            trials: Memo::default(),
        };
        let atoms = query.atoms.iter().map(facts).collect();
        let conditions = query.conditions.iter().map(|condition| ConditionFacts::of(query, condition)).collect();
        Self {
            query,
            estimates,
            joins_samples,
            head_key,
            atoms,
            conditions,
            generated,
            solvable: solvable(query),
            uses,
        }
    }

    pub fn is_stopped(&self) -> bool {
        self.estimates.statistics.is_stopped()
    }

    pub fn spread(&self, atom: usize, columns: &[usize]) -> Spread {
        let spread = || self.estimates.spread(&self.query.atoms[atom], columns);
        self.atoms[atom].spreads.get(Columns::from_slice(columns), spread)
    }

    pub fn distinct(&self, atom: usize, columns: &[usize]) -> f64 {
        self.spread(atom, columns).distinct
    }

    /// The share of an atom's rows that have its constants.
    pub fn share(&self, atom: usize) -> f64 {
        *self.atoms[atom].share.get_or_init(|| {
            let atom = &self.query.atoms[atom];
            let terms = atom.terms.iter();
            let constants: Vec<(usize, &Constant)> = terms
                .filter_map(|(at, term)| if let Expr::Constant(it) = term { Some((*at, it)) } else { None })
                .collect();
            self.estimates.share(atom, &constants)
        })
    }

    pub fn indexes(&self, atom: usize) -> &[(Index, Promise)] {
        self.atoms[atom].indexes.get_or_init(|| self.estimates.indexes(&self.query.atoms[atom]))
    }

    /// Whether an atom has one row, and no more in any later run.
    pub fn is_one_row(&self, index: usize) -> bool {
        let atom = &self.query.atoms[index];
        self.atoms[index].rows <= 1.0
            && !is_renewed(self.estimates.graph, atom)
            && self.estimates.statistics.growth(atom.flow) == 0.0
    }

    pub fn fits(&self, atom: usize) -> bool {
        *self.atoms[atom].fits.get_or_init(|| self.estimates.fits(&self.query.atoms[atom]))
    }

    pub fn bitmap_column(&self, atom: usize) -> Option<usize> {
        *self.atoms[atom].bitmap_column.get_or_init(|| self.estimates.bitmap_column(&self.query.atoms[atom]))
    }

    /// One run's share of the data operator that a use of an atom needs.
    pub fn build_cost(&self, atom: usize, how: Use, key: &[usize], need: impl FnOnce() -> Need) -> f64 {
        let cost = || self.estimates.build_cost(&self.query.atoms[atom], self.indexes(atom), &need());
        self.atoms[atom].builds.get((how, Columns::from_slice(key)), cost)
    }

    /// What came of seeking the sample of `atom` with that of `source`, by the variables in some columns of `atom`.
    pub fn trial(&self, source: usize, atom: usize, key: &[usize]) -> Option<JoinSample> {
        let trial = || self.estimates.trial(&self.query.atoms[source], &self.query.atoms[atom], key);
        self.atoms[atom].trials.get((source, Columns::from_slice(key)), trial)
    }
}
