//! Values that carry their kind, and their text in fact files.

use std::cmp::Ordering;
use std::collections::BTreeSet;
use std::fmt::{self, Debug, Formatter};
use std::sync::Arc;

pub use draupnir_datalog::ast::Kind;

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

    /// An integer as a value of any kind. It wraps if it does not fit.
    pub fn integer(kind: Kind, value: i128) -> Self {
        match kind {
            Kind::Record => unreachable!("no test has records yet"),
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
        }
    }

    /// Reads a field of a fact file.
    pub fn from_field(kind: Kind, field: &[u8]) -> Option<Self> {
        let text = || str::from_utf8(field).ok().map(str::trim_start);
        Some(match kind {
            Kind::Record => unreachable!("no test has records yet"),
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
        }
    }
}

/// Reads each line of a text as a tuple, keeping duplicates. Fields beyond `kinds` are ignored.
pub fn read_lines(text: &[u8], kinds: &[Kind], delimiter: u8) -> Result<Vec<Tuple>, String> {
    let read = |line: &[u8]| {
        let line = line.strip_suffix(b"\n").unwrap_or(line);
        let line = line.strip_suffix(b"\r").unwrap_or(line);
        let mut fields = line.split(|&byte| byte == delimiter);
        let tuple: Option<Tuple> = kinds.iter().map(|&kind| Value::from_field(kind, fields.next()?)).collect();
        tuple.ok_or_else(|| format!("the line \"{}\" is not of the kinds {kinds:?}", line.escape_ascii()))
    };
    text.split_inclusive(|&byte| byte == b'\n').map(read).collect()
}
