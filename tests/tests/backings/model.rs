//! What a backing must show, and what it may.

use std::collections::{BTreeMap, BTreeSet};

use draupnir_cursors::{Merge, Version, Word};

use crate::{Row, Scenario};

pub struct Model {
    merge: Option<Merge>,
    /// The row of each key. In a bag, a row's key is its number.
    current: BTreeMap<Row, Row>,
    /// `current` as it was before the last commit.
    before: BTreeMap<Row, Row>,
    /// Rows that were current once, until a better one came.
    superseded: BTreeSet<Row>,
}

/// One version. Each list ascends and holds all the rows of the one before it.
pub struct View {
    /// The rows that must come.
    pub live: Vec<Row>,
    /// The rows that may come to a probe that has the whole key.
    pub keyed: Vec<Row>,
    /// The rows that may come otherwise.
    pub any: Vec<Row>,
}

impl Model {
    pub fn new(scenario: &Scenario) -> Self {
        Self { merge: scenario.merge, current: BTreeMap::new(), before: BTreeMap::new(), superseded: BTreeSet::new() }
    }

    pub fn rows(&self) -> impl Iterator<Item = &Row> {
        self.current.values()
    }

    pub fn commit(&mut self, rows: impl Iterator<Item = Row>) {
        self.before = self.current.clone();
        for row in rows {
            let Some(merge) = self.merge else {
                self.current.insert(vec![self.current.len() as Word], row);
                continue;
            };
            let last = row.len() - 1;
            let entry = self.current.entry(row[..merge.key_len(row.len())].to_vec());
            entry.and_modify(|known| known[last] = merge.combine(known[last], row[last])).or_insert(row);
        }
        let replaced = self.before.iter().filter(|&(key, row)| self.current[key] != *row);
        self.superseded.extend(replaced.map(|(_, row)| row.clone()));
    }

    pub fn close(&mut self) {
        self.superseded.clear();
    }

    pub fn view(&self, version: Version) -> View {
        let is_new = |&(key, row): &(&Row, &Row)| self.before.get(key) != Some(row);
        let live = sorted(self.current.iter().filter_map(|entry| match (version, is_new(&entry)) {
            (Version::Old, true) | (Version::New, false) => None,
            _ => Some(entry.1),
        }));
        // A row that the last commit superseded may still count as old.
        let keyed = if version == Version::Old { sorted(self.before.values()) } else { live.clone() };
        let any = if version == Version::New { live.clone() } else { sorted(live.iter().chain(&self.superseded)) };
        View { live, keyed, any }
    }
}

fn sorted<'a>(rows: impl Iterator<Item = &'a Row>) -> Vec<Row> {
    let mut rows: Vec<Row> = rows.cloned().collect();
    rows.sort();
    rows
}

/// The part of some ascending rows that starts with `key`.
pub fn starting_with<'a>(rows: &'a [Row], key: &[Word]) -> &'a [Row] {
    &rows[rows.partition_point(|row| row[..key.len()] < *key)..rows.partition_point(|row| row[..key.len()] <= *key)]
}
