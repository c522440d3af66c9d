//! The values inside a function. The accessors panic on another type, because the program is trusted to be well typed.

use std::collections::BTreeMap;

use crate::value::Value;

/// The derived order is that of `sort`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Datum {
    /// What a rule can hold. A `bool` is the number 1 or 0.
    Plain(Value),
    Vector(Vec<Datum>),
    Dictionary(BTreeMap<Datum, Datum>),
    /// Each item after its place among those of all the streams of its call.
    Stream(Vec<(usize, Value)>),
    Nothing,
}

impl Datum {
    pub fn number(value: impl TryInto<i64>) -> Self {
        Self::Plain(Value::Number(value.try_into().unwrap_or(i64::MAX)))
    }

    pub fn truth(holds: bool) -> Self {
        Self::number(holds)
    }

    pub fn text(bytes: impl AsRef<[u8]>) -> Self {
        Self::Plain(Value::symbol(bytes))
    }

    pub fn is_true(&self) -> bool {
        self.value().as_integer() != Some(0)
    }

    /// Makes a `bool` of the number that a rule passes as one.
    pub fn make_truth(&mut self) {
        match self {
            Self::Stream(items) => {
                items.iter_mut().for_each(|it| it.1 = Value::Number((it.1 != Value::Number(0)).into()))
            }
            _ => *self = Self::truth(self.is_true()),
        }
    }

    pub fn value(&self) -> &Value {
        if let Self::Plain(value) = self { value } else { panic!("{self:?} is no plain value") }
    }

    pub fn into_value(self) -> Value {
        self.value().clone()
    }

    pub fn integer(&self) -> i64 {
        if let Value::Number(number) = *self.value() { number } else { panic!("{self:?} is no number") }
    }

    pub fn float(&self) -> f64 {
        if let Value::Float(real) = self.value() { real.get() } else { panic!("{self:?} is no float") }
    }

    pub fn bytes(&self) -> &[u8] {
        if let Value::Symbol(bytes) = self.value() { bytes } else { panic!("{self:?} is no symbol") }
    }

    /// Roughly, the words that it takes.
    pub fn size(&self) -> usize {
        match self {
            Self::Plain(Value::Symbol(bytes)) => 1 + bytes.len() / 8,
            Self::Plain(value) => value.size(),
            Self::Vector(elements) => 1 + elements.iter().map(Self::size).sum::<usize>(),
            Self::Dictionary(entries) => {
                1 + entries.iter().map(|(key, value)| key.size() + value.size()).sum::<usize>()
            }
            Self::Stream(_) | Self::Nothing => 1,
        }
    }
}
