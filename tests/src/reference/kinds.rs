//! The variables of a clause and their kinds.
//!
//! Terms that must have one kind form a class. A class that nothing fixes is made of integer literals, so is `number`.

use super::clause::Variable;
use crate::value::Kind;

#[derive(Default)]
pub struct Kinds {
    /// For each variable, one member of its class, the same for all members.
    class: Vec<Variable>,
    fixed: Vec<(Variable, Kind)>,
}

impl Kinds {
    /// The number of variables so far.
    pub fn count(&self) -> usize {
        self.class.len()
    }

    pub fn fresh(&mut self) -> Variable {
        self.class.push(self.class.len());
        self.class.len() - 1
    }

    pub fn fresh_of(&mut self, kind: Kind) -> Variable {
        let variable = self.fresh();
        self.fix(variable, kind);
        variable
    }

    pub fn fix(&mut self, variable: Variable, kind: Kind) {
        self.fixed.push((variable, kind));
    }

    pub fn unify(&mut self, left: Variable, right: Variable) {
        let (from, to) = (self.class[left], self.class[right]);
        self.class.iter_mut().filter(|class| **class == from).for_each(|class| *class = to);
    }

    /// The kind of each variable, or nothing if a class has two.
    pub fn resolve(&self) -> Option<Vec<Kind>> {
        let kind_of = |&class: &Variable| {
            let mut kinds = self.fixed.iter().filter(|&&(variable, _)| self.class[variable] == class);
            let first = kinds.next().map_or(Kind::Number, |&(_, kind)| kind);
            kinds.all(|&(_, kind)| kind == first).then_some(first)
        };
        self.class.iter().map(kind_of).collect()
    }
}
