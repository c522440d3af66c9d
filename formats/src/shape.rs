//! The types of the values in a file.

use draupnir_ir::Kind;

/// An index into [`Layout::shapes`](crate::Layout::shapes).
pub type ShapeId = usize;

/// What a field holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FieldKind {
    /// A signed integer, in decimal.
    Number,
    /// An unsigned integer, in decimal, or after `0x` or `0b`.
    Unsigned,
    /// A float, as C writes it.
    Float,
    /// The bytes between the delimiters, exactly.
    Symbol,
    /// A branch of a type in which none has fields. It is handed over as its place, a number.
    Enum(ShapeId),
    /// A record, or a branch of any other type. It is handed over in its [`flat`](crate::flat) form.
    Nested(ShapeId),
}

impl From<Kind> for FieldKind {
    fn from(kind: Kind) -> Self {
        match kind {
            Kind::Number => Self::Number,
            Kind::Unsigned => Self::Unsigned,
            Kind::Float => Self::Float,
            Kind::Symbol | Kind::Record => Self::Symbol,
        }
    }
}

impl FieldKind {
    /// The primitive that it is read as. A branch is read by its name.
    #[inline]
    pub(crate) fn primitive(self) -> Kind {
        match self {
            Self::Number => Kind::Number,
            Self::Unsigned => Kind::Unsigned,
            Self::Float => Kind::Float,
            Self::Symbol | Self::Enum(_) => Kind::Symbol,
            Self::Nested(_) => Kind::Record,
        }
    }

    /// Whether its values are handed over as bytes, and not as words.
    #[inline]
    pub fn has_bytes(self) -> bool {
        matches!(self, Self::Symbol | Self::Nested(_))
    }

    #[inline]
    pub(crate) fn is_number(self) -> bool {
        matches!(self, Self::Number | Self::Unsigned | Self::Float)
    }

    /// The type of a record or a branch.
    pub(crate) fn shape(self, shapes: &[Shape]) -> Option<&Shape> {
        if let Self::Enum(shape) | Self::Nested(shape) = self { Some(&shapes[shape]) } else { None }
    }

    /// The fields of a record.
    pub(crate) fn record(self, shapes: &[Shape]) -> Option<&Variant> {
        self.shape(shapes).filter(|shape| shape.is_record)?.variants.first()
    }
}

/// A record type or an algebraic type.
#[derive(Clone, Debug)]
pub struct Shape {
    /// For messages.
    pub name: String,
    /// Whether it holds `nil`. It then has one variant.
    pub is_record: bool,
    /// In the order of their names.
    pub variants: Vec<Variant>,
}

impl Shape {
    /// Which variant has a name.
    pub(crate) fn branch(&self, name: &[u8]) -> Option<usize> {
        self.variants.binary_search_by(|variant| variant.name.as_bytes().cmp(name)).ok()
    }
}

/// A branch, or a record that is not `nil`.
#[derive(Clone, Debug)]
pub struct Variant {
    /// The name of a branch, without its `$`.
    pub name: String,
    /// The kind of each field.
    pub fields: Vec<FieldKind>,
    /// The name of each field.
    pub names: Vec<String>,
}
