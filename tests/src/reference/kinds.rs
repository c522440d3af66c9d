//! The variables of a clause and their kinds.
//!
//! Terms that must have one kind, or one record type, form a class. A class that nothing fixes is made of integer literals, so is `number`.

use super::clause::Variable;
use crate::types::Types;
use crate::value::Kind;

#[derive(Default)]
pub struct Kinds {
    /// For each variable, one member of its class, the same for all members.
    class: Vec<Variable>,
    /// Variables with the names of their types.
    fixed: Vec<(Variable, String)>,
    /// Each record or branch term, with its tag and its fields.
    records: Vec<(Variable, String, Vec<Variable>)>,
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

    pub fn fresh_of(&mut self, kind: impl ToString) -> Variable {
        let variable = self.fresh();
        self.fix(variable, kind);
        variable
    }

    pub fn fix(&mut self, variable: Variable, kind: impl ToString) {
        self.fixed.push((variable, kind.to_string()));
    }

    pub fn compose(&mut self, whole: Variable, tag: &str, fields: Vec<Variable>) {
        self.records.push((whole, tag.into(), fields));
    }

    fn types_of(&self, variable: Variable) -> impl Iterator<Item = &str> {
        let alike = self.fixed.iter().filter(move |(other, _)| self.class[*other] == self.class[variable]);
        alike.map(|(_, name)| name.as_str())
    }

    pub fn unify(&mut self, left: Variable, right: Variable) {
        let (from, to) = (self.class[left], self.class[right]);
        self.class.iter_mut().filter(|class| **class == from).for_each(|class| *class = to);
    }

    /// The kind of each variable, or nothing if a class has two.
    pub fn resolve(&mut self, types: &Types) -> Option<Vec<Kind>> {
        let mut records = std::mem::take(&mut self.records);
        while let Some(typed) = records.iter().position(|(whole, ..)| self.types_of(*whole).next().is_some()) {
            let (whole, tag, fields) = records.swap_remove(typed);
            let declared = types.fields(self.types_of(whole).next()?, &tag)?;
            fields.into_iter().zip(declared).for_each(|(field, name)| self.fix(field, name));
        }
        let kind_of = |variable: Variable| {
            let first = types.root(self.types_of(variable).next().unwrap_or("number"));
            types.kind(first).filter(|_| self.types_of(variable).all(|name| types.root(name) == first))
        };
        (0..self.count()).map(kind_of).collect()
    }
}
