//! What a read asks of its data operator: no one order, but the sets of columns that must each be a prefix of it.

use draupnir_cursors::{Property, Version};

use crate::sets::{is_subset, union};
use crate::{Atom, Index, Promise};

/// What a read asks of its data operator. All lists of columns are ascending.
#[derive(Clone, Debug, Default)]
pub(crate) struct Need {
    /// Nested sets of columns, each of which must be a prefix of the order.
    pub prefixes: Vec<Vec<usize>>,
    /// The columns that it must hold.
    pub columns: Vec<usize>,
    /// Whether it must hold no others.
    pub whole: bool,
    /// Lets a `whole` need take an existing order of more columns, if that ends in this one.
    pub ends_in: Option<usize>,
    /// The size of the prefix that is sought.
    pub key_len: usize,
    pub properties: Vec<Property>,
    /// For a scan, an order to start with if some data operator has it anyway.
    pub preferred: Vec<usize>,
}

impl Need {
    pub fn scan(atom: &Atom) -> Self {
        Self { columns: union(&atom.columns(), atom.also_holds.as_slice()), ..Self::default() }
    }

    pub fn seek(atom: &Atom, key: Vec<usize>) -> Self {
        let key_len = key.len();
        Self { prefixes: vec![key], key_len, properties: vec![Property::Clustered(key_len)], ..Self::scan(atom) }
    }

    /// Asks for each row once.
    pub fn exactly(mut self) -> Self {
        self.whole = true;
        self.properties.insert(0, Property::Coalesced);
        self
    }

    /// Asks for these columns next, in order of their values.
    pub fn then_sorted(mut self, columns: &[usize]) -> Self {
        for &column in columns {
            self.prefixes.push(union(self.prefixes.last().map_or(&[], |last| last), &[column]));
        }
        self.properties = vec![Property::Sorted(self.prefixes.last().map_or(0, Vec::len))];
        self
    }

    pub fn is_served_by(&self, version: Version, (index, promise): &(Index, Promise)) -> bool {
        let starts_with =
            |prefix: &Vec<usize>| index.order.get(..prefix.len()).is_some_and(|start| is_subset(start, prefix));
        (version == Version::New || !index.delta_only)
            && (!self.whole || index.order.len() == self.columns.len() || index.order.last() == self.ends_in.as_ref())
            && self.columns.iter().all(|column| index.order.contains(column))
            && self.prefixes.iter().all(starts_with)
            && self.properties.iter().all(|&property| promise.serves(property))
    }
}
