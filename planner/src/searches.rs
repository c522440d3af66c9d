//! The keys by which the queries of a graph could search each flow, which tell how many of them an index might serve.

use serde::{Deserialize, Serialize};

use crate::inspect::{as_variable, tally};
use crate::{FlowId, Query};

/// For each flow, its atoms in all queries.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
pub(crate) struct Searches(Vec<Vec<AtomColumns>>);

/// What one atom has in its columns. Each mask has a bit for each of the first 64 columns.
#[derive(Clone, Copy, Debug, Deserialize, Serialize)]
struct AtomColumns {
    /// The columns that have a constant, or a variable that the rest of the body has too.
    known: u64,
    read: u64,
}

fn mask(columns: impl Iterator<Item = usize>) -> u64 {
    columns.filter(|&column| column < u64::BITS as usize).fold(0, |mask, column| mask | 1 << column)
}

impl Searches {
    pub fn of<'q>(flows: usize, queries: impl Iterator<Item = &'q Query>) -> Self {
        let mut searches = vec![Vec::new(); flows];
        for query in queries {
            let joins = tally(query.variables.len(), query.atoms.iter().flat_map(|atom| atom.variables()));
            for atom in &query.atoms {
                let known = atom.terms.iter().filter(|(_, term)| as_variable(term).is_none_or(|it| joins[it] > 1));
                let read = mask(atom.terms.iter().map(|&(column, _)| column));
                searches[atom.flow].push(AtomColumns { known: mask(known.map(|&(column, _)| column)), read });
            }
        }
        Self(searches)
    }

    /// The atoms that could search a flow by `key`.
    fn by(&self, flow: FlowId, key: &[usize]) -> impl Iterator<Item = &AtomColumns> {
        let key = mask(key.iter().copied());
        self.0.get(flow).into_iter().flatten().filter(move |atom| atom.known & key == key)
    }

    /// The number of atoms that could search a flow by `key`.
    pub fn count(&self, flow: FlowId, key: &[usize]) -> usize {
        self.by(flow, key).count()
    }

    /// The ascending columns that those atoms read.
    pub fn columns(&self, flow: FlowId, key: &[usize]) -> Vec<usize> {
        let read = self.by(flow, key).fold(0, |read, atom| read | atom.read);
        (0..u64::BITS as usize).filter(|column| read >> column & 1 == 1).collect()
    }
}
