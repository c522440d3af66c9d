//! Flow merging: finds few data operators that serve all the reads of some plans.
//!
//! A read does not name an order. It names the sets of columns that must each be a prefix of one. Reads can share a
//! data operator when those sets are nested, so an index by `(a, b)` also serves the searches by `a`.

use draupnir_cursors::Version;

use crate::need::Need;
use crate::sets::{is_subset, union};
use crate::sort::sort_by_key;
use crate::{FlowId, Index, Promise, Read};

/// Thousands of reads may share a data operator, and each takes a copy of what all of them ask for.
fn add_missing<T: Clone + PartialEq>(list: &mut Vec<T>, others: &[T]) {
    for other in others {
        if !list.contains(other) {
            list.push(other.clone());
        }
    }
}

/// A data operator that is yet to be built.
struct Planned {
    flow: FlowId,
    delta_only: bool,
    need: Need,
}

impl Planned {
    /// Takes on another need, if one order can serve both.
    fn absorb(&mut self, read: &Read) -> bool {
        let (ours, theirs) = (&self.need, &read.need);
        let columns = union(&ours.columns, &theirs.columns);
        let nested =
            |one: &Vec<usize>| theirs.prefixes.iter().all(|other| is_subset(one, other) || is_subset(other, one));
        let fits = self.flow == read.flow()
            && (read.version() == Version::New || !self.delta_only)
            && [ours, theirs].iter().all(|need| !need.whole || need.columns.len() == columns.len())
            && ours.prefixes.iter().all(nested);
        if fits {
            add_missing(&mut self.need.prefixes, &theirs.prefixes);
            add_missing(&mut self.need.properties, &theirs.properties);
            self.need.whole |= theirs.whole;
            self.need.columns = columns;
        }
        fits
    }

    fn index(&self) -> Index {
        let mut order = self.need.columns.clone();
        let prefixes = || self.need.prefixes.iter();
        sort_by_key(&mut order, |column| prefixes().filter(|prefix| !prefix.contains(column)).count());
        Index { order, delta_only: self.delta_only }
    }
}

/// Gives each read its data operator: one that exists if any serves it, else one that it shares where it can.
///
/// `also_read` gives the columns that other rules read when they search a flow by the same key.
pub(crate) fn assign(
    mut reads: Vec<&mut Read>,
    existing: &dyn Fn(FlowId) -> Vec<(Index, Promise)>,
    also_read: &dyn Fn(FlowId, &[usize]) -> Vec<usize>,
) {
    // Short keys leave the most freedom to later ones. A delta can use an index of all rows, but not the reverse.
    sort_by_key(&mut reads, |read| (read.version() == Version::New, read.need.key_len));
    let mut planned: Vec<Planned> = Vec::new();
    let mut open = Vec::new();
    for read in reads {
        let mut at = None;
        if !existing(read.flow()).iter().any(|index| read.need.is_served_by(read.version(), index)) {
            at = planned.iter_mut().position(|planned| planned.absorb(read)).or_else(|| {
                let delta_only = read.version() == Version::New;
                planned.push(Planned { flow: read.flow(), delta_only, need: read.need.clone() });
                Some(planned.len() - 1)
            });
        }
        open.push((read, at));
    }
    for Planned { flow, need, .. } in planned.iter_mut().filter(|planned| !planned.delta_only && !planned.need.whole) {
        if let Some(key) = need.prefixes.first().filter(|key| !key.is_empty()) {
            need.columns = union(&need.columns, &also_read(*flow, key));
        }
    }
    for (read, at) in open {
        let mut candidates = existing(read.flow());
        // A scan takes any order, so it can use what is built for others. The scheduler has not yet said what that
        // promises, so other reads keep to what they were planned with.
        let usable = |&(index, planned): &(usize, &Planned)| {
            planned.flow == read.flow() && (Some(index) == at || read.need.properties.is_empty())
        };
        candidates
            .extend(planned.iter().enumerate().filter(usable).map(|(_, planned)| (planned.index(), Promise::Sorted)));
        candidates.retain(|index| read.need.is_served_by(read.version(), index));
        let rank = |(index, promise): &(Index, Promise)| {
            let sorted = *promise == Promise::Sorted;
            let lead = index.order.iter().zip(&read.need.preferred).take_while(|(one, other)| sorted && one == other);
            let depth = index.order.iter().rposition(|column| read.need.columns.contains(column));
            (std::cmp::Reverse(lead.count()), *promise == Promise::Nothing, depth)
        };
        let own = candidates.iter().min_by_key(|index| rank(index)).map(|(index, _)| index.clone()).unwrap_or_default();
        let sharers = planned.iter().filter(|planned| planned.flow == read.flow() && planned.index() == own);
        read.shared_with = sharers.flat_map(|planned| &planned.need.properties).copied().collect();
        read.index = own;
    }
}
