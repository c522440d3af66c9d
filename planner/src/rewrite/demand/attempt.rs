//! What one walk from the outputs down has copied, and what it has found to be read in full.

use std::collections::BTreeMap;

use draupnir_ir::{Literal, Program, Relation, RelationId, Rule, Stratum};

use crate::inspect::{atoms, relations_in};
use crate::rules::{plain_like, projection};
use crate::sets::sorted_set;

/// The copies of one relation for one stratum, and the strata that may have copies of it. More would repeat more work
/// than they save, and grow the program without bound.
const MOST_COPIES: usize = 4;

/// When a stratum may be copied.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Openness {
    Never,
    IfAsked,
    Always,
}

/// A relation, whether `magic` asked for it, and the columns that are given.
pub(super) type Adornment = (RelationId, bool, Vec<usize>);

#[derive(Default)]
pub(super) struct Attempt<'a> {
    /// The relations of the original program, and the stratum of each.
    pub originals: &'a [Relation],
    pub stratum_of: &'a [usize],
    pub strata: &'a [Stratum],
    openness: Vec<Openness>,
    /// What is added to the program, and the rules that read copies, by their places.
    pub relations: Vec<Relation>,
    pub rules: Vec<Rule>,
    pub callers: Vec<(usize, Rule)>,
    /// For each stratum, the relations that were made for it.
    pub made_for: Vec<Vec<RelationId>>,
    /// For each stratum, whether it is evaluated as it is, and how many others have copies of it.
    pub is_full: Vec<bool>,
    pub copied: Vec<usize>,
    /// The strata whose copies were not asked for, and do not plainly pay.
    unprofitable: Vec<usize>,
    /// The copies for the stratum at hand, those among them that have no rules yet, and whether they may not pay.
    copies: BTreeMap<Adornment, RelationId>,
    pub waiting: Vec<(Adornment, RelationId)>,
    may_not_pay: bool,
}

impl<'a> Attempt<'a> {
    pub fn new(program: &'a Program, stratum_of: &'a [usize], openness: Vec<Openness>) -> Self {
        let Program { relations: originals, strata, .. } = program;
        let is_full = strata.iter().map(|it| it.relations.iter().any(|&id| originals[id].is_output())).collect();
        let copied = vec![0; strata.len()];
        let made_for = vec![Vec::new(); strata.len()];
        Self { originals, stratum_of, strata, openness, made_for, is_full, copied, ..Self::default() }
    }

    /// The openness for the next attempt, if some strata should not have been copied.
    pub fn learn(&self) -> Option<Vec<Openness>> {
        let mut openness = self.openness.clone();
        let wasted = Vec::from_iter((0..openness.len()).filter(|&index| self.is_full[index] && self.copied[index] > 0));
        self.unprofitable.iter().for_each(|&index| openness[index] = Openness::IfAsked);
        wasted.iter().for_each(|&index| openness[index] = Openness::Never);
        (!wasted.is_empty() || !self.unprofitable.is_empty()).then_some(openness)
    }

    pub fn read_in_full(&mut self, body: &[Literal]) {
        let strata = relations_in(body).into_iter().filter_map(|read| self.stratum_of.get(read));
        strata.for_each(|&index| self.is_full[index] = true);
    }

    /// Records the copies that were made for a stratum. The next stratum gets copies of its own.
    pub fn finish_stratum(&mut self, index: usize) {
        let copies = std::mem::take(&mut self.copies);
        sorted_set(copies.keys().map(|key| self.stratum_of[key.0])).into_iter().for_each(|it| self.copied[it] += 1);
        if std::mem::take(&mut self.may_not_pay) {
            self.unprofitable
                .extend(copies.keys().filter(|(_, is_asked, _)| !is_asked).map(|key| self.stratum_of[key.0]));
        }
        self.made_for[index] = sorted_set(copies.values().flat_map(|&copy| [copy, demanded(copy)]));
    }

    /// Whether a relation may be copied for a rule that `is_asked` or not, and if so whether that counts as asked.
    pub fn mode(&self, relation: RelationId, is_asked: bool) -> Option<bool> {
        let index = *self.stratum_of.get(relation)?;
        let is_asked = is_asked || self.originals[relation].traits.magic == Some(true);
        let least = if is_asked { Openness::IfAsked } else { Openness::Always };
        (self.openness[index] >= least && !self.is_full[index] && self.copied[index] < MOST_COPIES).then_some(is_asked)
    }

    /// The copy for an adornment, unless its relation has too many.
    pub fn copy(&mut self, key: Adornment) -> Option<RelationId> {
        if let Some(&copy) = self.copies.get(&key) {
            return Some(copy);
        }
        let (id, is_asked, given) = &key;
        let others = self.copies.range((*id, false, Vec::new())..(id + 1, false, Vec::new())).count();
        self.may_not_pay |= others > 0 && !is_asked;
        let copy = (others < MOST_COPIES).then_some(self.originals.len() + self.relations.len())?;
        let original = &self.originals[*id];
        let by = given.iter().map(|&column| original.columns[column].name.as_str()).collect::<Vec<_>>().join(",");
        self.relations.push(plain_like(original, format!("{}:by({by})", original.name)));
        self.relations.push(projection(original, format!("{}:demanded({by})", original.name), given));
        self.waiting.push((key.clone(), copy));
        self.copies.insert(key, copy);
        Some(copy)
    }

    /// Adds a rule for the demanded keys of a copy.
    pub fn demand(&mut self, rule: Rule, is_asked: bool) {
        self.may_not_pay |=
            !is_asked && atoms(&rule.body).any(|atom| self.copies.values().any(|&it| it == atom.relation));
        self.rules.push(rule);
    }
}

/// The relation of the keys that are demanded of a copy. [`Attempt::copy`] makes the two together.
pub(super) fn demanded(copy: RelationId) -> RelationId {
    copy + 1
}
