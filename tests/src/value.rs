//! Values that carry their kind, and their text in fact files.

use std::cmp::Ordering;
use std::collections::BTreeSet;
use std::fmt::{self, Debug, Formatter};
use std::sync::Arc;

pub use draupnir_datalog::ast::Kind;
pub use draupnir_ir::WordSize;

/// One row of a relation.
pub type Tuple = Vec<Value>;

/// The rows of a relation.
pub type Tuples = BTreeSet<Tuple>;

/// A value. Values of one kind are ordered as numbers or as bytes, and are equal only if their bits are.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Value {
    /// A `number`.
    Number(i64),
    /// An `unsigned`.
    Unsigned(u64),
    /// A `float`.
    Float(Real),
    /// A `symbol`.
    Symbol(Arc<[u8]>),
    /// The record that is none.
    Nil,
    /// The name of a branch, which is empty for a record, and the fields.
    Record(Arc<(String, Tuple)>),
}

/// A float in IEEE's total order. The only NaN is the positive one.
#[derive(Clone, Copy)]
pub struct Real(f64);

impl Real {
    /// The float.
    pub fn get(self) -> f64 {
        self.0
    }
}

impl Ord for Real {
    fn cmp(&self, other: &Self) -> Ordering {
        self.0.total_cmp(&other.0)
    }
}

impl PartialOrd for Real {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Real {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Real {}

impl Value {
    /// A `float`.
    pub fn float(value: f64) -> Self {
        Self::Float(Real(if value.is_nan() { f64::from_bits(0x7ff8 << 48) } else { value }))
    }

    /// A `symbol`.
    pub fn symbol(text: impl AsRef<[u8]>) -> Self {
        Self::Symbol(text.as_ref().into())
    }

    /// A record, or a value of an ADT.
    pub fn record(tag: &str, fields: Tuple) -> Self {
        Self::Record(Arc::new((tag.into(), fields)))
    }

    /// Wraps an integer, or rounds a float, to a width.
    pub fn cut(self, word_size: WordSize) -> Self {
        match self {
            _ if word_size == WordSize::Bits64 => self,
            Self::Number(value) => Self::Number((value as i32).into()),
            Self::Unsigned(value) => Self::Unsigned((value as u32).into()),
            Self::Float(value) => Self::float((value.0 as f32).into()),
            _ => self,
        }
    }

    /// How many values it is made of, itself included.
    pub fn size(&self) -> usize {
        1 + if let Self::Record(record) = self { record.1.iter().map(Self::size).sum() } else { 0 }
    }

    /// An integer as a value of any kind, which as a record is `nil`. It wraps if it does not fit.
    pub fn integer(kind: Kind, value: i128) -> Self {
        match kind {
            Kind::Record => Self::Nil,
            Kind::Number => Self::Number(value as i64),
            Kind::Unsigned => Self::Unsigned(value as u64),
            Kind::Float => Self::float(value as f64),
            Kind::Symbol => Self::symbol(value.to_string()),
        }
    }

    /// The value of a `number` or an `unsigned`.
    pub fn as_integer(&self) -> Option<i128> {
        match *self {
            Self::Number(value) => Some(value.into()),
            Self::Unsigned(value) => Some(value.into()),
            _ => None,
        }
    }

    /// Its primitive type.
    pub fn kind(&self) -> Kind {
        match self {
            Self::Number(_) => Kind::Number,
            Self::Unsigned(_) => Kind::Unsigned,
            Self::Float(_) => Kind::Float,
            Self::Symbol(_) => Kind::Symbol,
            Self::Nil | Self::Record(_) => Kind::Record,
        }
    }

    /// Reads a field of a fact file that is no record.
    pub fn from_field(kind: Kind, field: &[u8]) -> Option<Self> {
        let text = || str::from_utf8(field).ok().map(str::trim_start);
        Some(match kind {
            Kind::Record => return None,
            Kind::Symbol => Self::symbol(field),
            Kind::Number => Self::Number(text()?.parse().ok()?),
            Kind::Float => Self::float(text()?.parse().ok()?),
            Kind::Unsigned => Self::Unsigned(match text()?.split_at_checked(2) {
                Some(("0x", digits)) => u64::from_str_radix(digits, 16).ok()?,
                Some(("0b", digits)) => u64::from_str_radix(digits, 2).ok()?,
                _ => text()?.parse().ok()?,
            }),
        })
    }

    /// Writes a field of a fact file.
    pub fn to_field(&self) -> Vec<u8> {
        match self {
            Self::Symbol(bytes) => bytes.to_vec(),
            Self::Record(record) => {
                let fields = record.1.iter().map(Self::to_field).collect::<Vec<_>>().join(&b", "[..]);
                match &**record {
                    (tag, _) if tag.is_empty() => [b"[", &fields[..], b"]"].concat(),
                    (tag, values) if values.is_empty() => [b"$", tag.as_bytes()].concat(),
                    (tag, _) => [b"$", tag.as_bytes(), b"(", &fields, b")"].concat(),
                }
            }
            _ => format!("{self:?}").to_lowercase().into_bytes(),
        }
    }
}

impl Debug for Value {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Self::Number(value) => write!(out, "{value}"),
            Self::Unsigned(value) => write!(out, "{value}"),
            Self::Float(value) => write!(out, "{:?}", value.0),
            Self::Symbol(bytes) => write!(out, "\"{}\"", bytes.escape_ascii()),
            Self::Nil => write!(out, "nil"),
            Self::Record(record) => write!(out, "{}{:?}", record.0, record.1),
        }
    }
}
