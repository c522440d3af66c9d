//! Types, and what must hold between them. A clash is ignored, because the program is trusted to have none.

use crate::types::Types;

/// An index into the shapes of a [`Unifier`].
pub type Ty = usize;

#[derive(Clone)]
pub enum Shape {
    Open,
    Same(Ty),
    /// `bool`, a primitive, a record type or an ADT.
    Named(String),
    /// Also a stream.
    Vector(Ty),
    Dictionary(Ty, Ty),
}

/// What is asked of a type, and can be settled only when its shape is known.
pub enum Demand {
    /// It is a record or a vector of these.
    Parts(Vec<Ty>),
    Field(String, Ty),
    /// It has this at such an index or key.
    Entry(Ty, Ty),
    /// This is what `in` seeks in it.
    Member(Ty),
    /// This is what `remove` gives for such an index or key.
    Removed(Ty, Ty),
}

pub struct Unifier<'a> {
    types: &'a Types,
    shapes: Vec<Shape>,
    demands: Vec<(Ty, Demand)>,
}

impl<'a> Unifier<'a> {
    pub fn new(types: &'a Types) -> Self {
        Self { types, shapes: Vec::new(), demands: Vec::new() }
    }

    pub fn add(&mut self, shape: Shape) -> Ty {
        self.shapes.push(shape);
        self.shapes.len() - 1
    }

    pub fn open(&mut self) -> Ty {
        self.add(Shape::Open)
    }

    pub fn named(&mut self, name: &str) -> Ty {
        self.add(Shape::Named(self.types.root(name).into()))
    }

    fn root(&self, ty: Ty) -> Ty {
        if let Shape::Same(other) = self.shapes[ty] { self.root(other) } else { ty }
    }

    pub fn shape(&self, ty: Ty) -> &Shape {
        &self.shapes[self.root(ty)]
    }

    pub fn unify(&mut self, one: Ty, other: Ty) {
        let (one, other) = (self.root(one), self.root(other));
        match (&self.shapes[one], &self.shapes[other]) {
            _ if one == other => {}
            (Shape::Open, _) => self.shapes[one] = Shape::Same(other),
            (_, Shape::Open) => self.shapes[other] = Shape::Same(one),
            (&Shape::Vector(one), &Shape::Vector(other)) => self.unify(one, other),
            (&Shape::Dictionary(key, value), &Shape::Dictionary(other_key, other_value)) => {
                self.unify(key, other_key);
                self.unify(value, other_value);
            }
            _ => {}
        }
    }

    pub fn fix(&mut self, ty: Ty, name: &str) {
        let named = self.named(name);
        self.unify(ty, named);
    }

    pub fn demand(&mut self, ty: Ty, demand: Demand) {
        self.demands.push((ty, demand));
    }

    /// Settles the demands. Brackets that nothing makes a record are a vector.
    pub fn solve(&mut self) {
        loop {
            let known = self.demands.iter().position(|(ty, _)| !matches!(self.shape(*ty), Shape::Open));
            let brackets = || self.demands.iter().position(|(_, demand)| matches!(demand, Demand::Parts(_)));
            let Some(next) = known.or_else(brackets) else { return };
            let (ty, demand) = self.demands.remove(next);
            if known.is_none() {
                let element = self.open();
                let vector = self.add(Shape::Vector(element));
                self.unify(ty, vector);
            }
            self.settle(self.shape(ty).clone(), demand);
        }
    }

    fn settle(&mut self, shape: Shape, demand: Demand) {
        let fields = |record| self.types.fields(record, "").unwrap_or_default();
        match (&shape, demand) {
            (Shape::Named(record), Demand::Parts(parts)) => {
                parts.into_iter().zip(fields(record)).for_each(|(part, name)| self.fix(part, name));
            }
            (Shape::Named(record), Demand::Field(name, field)) => {
                let declared = self.types.place(record, &name).map(|at| &fields(record)[at]);
                declared.into_iter().for_each(|name| self.fix(field, name));
            }
            (&Shape::Vector(element), Demand::Parts(parts)) => parts.into_iter().for_each(|it| self.unify(it, element)),
            (&Shape::Vector(element), Demand::Entry(index, value) | Demand::Removed(index, value)) => {
                self.fix(index, "number");
                self.unify(value, element);
            }
            (
                &Shape::Vector(member) | &Shape::Dictionary(member, _),
                Demand::Member(sought) | Demand::Removed(sought, _),
            ) => {
                self.unify(sought, member);
            }
            (&Shape::Dictionary(keys, values), Demand::Entry(key, value)) => {
                self.unify(key, keys);
                self.unify(value, values);
            }
            _ => {}
        }
    }
}
