//! Disjoint sets that each carry a value, for unification.

/// A partition of `0..n`.
pub(super) struct Classes<T> {
    parents: Vec<usize>,
    /// Meaningful at the roots only.
    values: Vec<T>,
}

impl<T: Clone> Classes<T> {
    pub fn new(count: usize, value: T) -> Self {
        Classes { parents: (0..count).collect(), values: vec![value; count] }
    }

    /// The value of a member's class.
    pub fn value(&mut self, member: usize) -> &mut T {
        let root = self.root(member);
        &mut self.values[root]
    }

    /// Makes one class of two, with a new value.
    pub fn merge(&mut self, first: usize, second: usize, value: T) {
        let [first, second] = [first, second].map(|member| self.root(member));
        self.parents[second] = first;
        self.values[first] = value;
    }

    /// Halves the path on the way, which keeps searches logarithmic on average.
    pub fn root(&mut self, mut member: usize) -> usize {
        while self.parents[member] != member {
            self.parents[member] = self.parents[self.parents[member]];
            member = self.parents[member];
        }
        member
    }
}
