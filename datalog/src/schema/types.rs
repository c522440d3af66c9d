//! Types as sets of values.
//!
//! The primitives, their subtypes, and the record and algebraic types form a forest. Numbered in preorder, each is the interval of its descendants, so
//! a union is a sorted list of disjoint intervals, and both inclusion and intersection are a walk along two lists.

use std::rc::Rc;

use draupnir_ir::{Kind, ShapeId};

/// A primitive or a subtype: its number in preorder, and that of its last descendant.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Interval {
    pub first: u32,
    pub last: u32,
}

/// A type. It is cheap to clone.
#[derive(Clone, Debug)]
pub(crate) struct Type {
    pub name: Rc<str>,
    /// To the checks, every algebraic type is a [`Kind::Record`].
    pub kind: Kind,
    /// The kind of its values in a checked program, where one whose branches are all empty is a number.
    pub stored: Kind,
    pub shape: Option<ShapeId>,
    pub(super) members: Rc<[Interval]>,
}

impl Type {
    /// The union of intervals in any order, of which any two are disjoint or nested.
    pub(super) fn union(name: &str, kind: Kind, mut members: Vec<Interval>) -> Type {
        members.sort_unstable();
        members.dedup_by(|inner, outer| inner.first <= outer.last);
        Type { name: name.into(), kind, stored: kind, shape: None, members: members.into() }
    }

    pub fn is_subtype_of(&self, other: &Type) -> bool {
        Rc::ptr_eq(&self.members, &other.members) || self.members.iter().all(|&member| other.covers(member))
    }

    /// The greatest common subtype, if they share any value.
    pub fn meet(&self, other: &Type) -> Option<Type> {
        if self.is_subtype_of(other) {
            return Some(self.clone());
        }
        if other.is_subtype_of(self) {
            return Some(other.clone());
        }
        let mine = self.members.iter().filter(|&&member| other.covers(member));
        let theirs = other.members.iter().filter(|&&member| self.covers(member));
        let shared: Vec<_> = mine.chain(theirs).copied().collect();
        (!shared.is_empty()).then(|| Type::union(&format!("{} & {}", self.name, other.name), self.kind, shared))
    }

    fn covers(&self, inner: Interval) -> bool {
        let after = self.members.partition_point(|member| member.first <= inner.first);
        after > 0 && inner.first <= self.members[after - 1].last
    }
}
