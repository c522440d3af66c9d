//! Records and algebraic types: what a reader or a writer must know to turn one into text and back.

use serde::{Deserialize, Serialize};

use super::Kind;

/// An index into [`Program::shapes`](super::Program::shapes).
pub type ShapeId = usize;

/// A record type or an algebraic type.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Shape {
    /// The declared name.
    pub name: String,
    /// What the values of the type look like.
    pub form: ShapeKind,
}

impl Shape {
    /// Whether some of its values have a field that is a symbol or a record.
    pub fn holds_texts(&self) -> bool {
        (0..self.tags()).flat_map(|tag| self.fields(tag)).any(|field| field.kind.is_interned())
    }

    /// The number of the tags of its records.
    pub fn tags(&self) -> u32 {
        match &self.form {
            ShapeKind::Record(_) => 1,
            ShapeKind::Branches(branches) => branches.len() as u32,
            ShapeKind::Enum(_) => 0,
        }
    }

    /// The fields of the values that have a tag.
    pub fn fields(&self, tag: u32) -> &[Field] {
        match &self.form {
            ShapeKind::Record(fields) => fields,
            ShapeKind::Branches(branches) => &branches[tag as usize].fields,
            ShapeKind::Enum(_) => &[],
        }
    }
}

/// The values of a [`Shape`].
#[derive(Clone, Debug, Deserialize, Serialize)]
pub enum ShapeKind {
    /// `nil`, or a [`Kind::Record`] with the tag 0.
    Record(Vec<Field>),
    /// A [`Kind::Record`] whose tag is the place of its branch. The branches are in the order of their names.
    Branches(Vec<Branch>),
    /// An algebraic type in which no branch has a field. A value is the place of its branch, as a [`Kind::Number`].
    Enum(Vec<String>),
}

/// One alternative of an algebraic type.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Branch {
    /// The full name.
    pub name: String,
    /// The branch's fields.
    pub fields: Vec<Field>,
}

/// A field of a record or of a branch.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Field {
    /// The declared name.
    pub name: String,
    /// The primitive under its type.
    pub kind: Kind,
    /// The field's type, if that is a record or algebraic.
    pub shape: Option<ShapeId>,
}
