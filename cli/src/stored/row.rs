//! A row of `watch`, in which a number keeps its digits, so that it means what it does in a file.

use std::collections::BTreeMap;

use serde::{Serialize, Serializer};
use serde_json::Value;
use serde_json::value::RawValue;

/// A row, or a part of one.
pub enum JsonRow {
    Exact(Value),
    Digits(String),
    Array(Vec<JsonRow>),
    Object(BTreeMap<String, JsonRow>),
}

impl JsonRow {
    /// `value` is the parsed `row` of the object in `line`.
    pub fn new(value: Value, line: &[u8]) -> serde_json::Result<Self> {
        if !has_float(&value) {
            return Ok(Self::Exact(value));
        }
        Self::with_text(value, serde_json::from_slice::<BTreeMap<String, &RawValue>>(line)?["row"].get())
    }

    fn with_text(value: Value, text: &str) -> serde_json::Result<Self> {
        // As in `1e3`, which only as a float goes into a column of integers.
        let is_short_integer = |float: f64| float.fract() == 0.0 && (1.0..1e15).contains(&float.abs());
        match value {
            _ if !has_float(&value) => Ok(Self::Exact(value)),
            Value::Array(items) => {
                let texts: Vec<&RawValue> = serde_json::from_str(text)?;
                let items = items.into_iter().zip(texts).map(|(item, text)| Self::with_text(item, text.get()));
                items.collect::<Result<_, _>>().map(Self::Array)
            }
            Value::Object(fields) => {
                let texts: BTreeMap<String, &RawValue> = serde_json::from_str(text)?;
                let field = |(key, field)| Self::with_text(field, texts[&key].get()).map(|field| (key, field));
                fields.into_iter().map(field).collect::<Result<_, _>>().map(Self::Object)
            }
            _ if text.contains(['e', 'E']) && value.as_f64().is_some_and(is_short_integer) => Ok(Self::Exact(value)),
            _ => Ok(Self::Digits(text.to_owned())),
        }
    }
}

/// Whether a value has a number that is no 64-bit integer.
fn has_float(value: &Value) -> bool {
    match value {
        Value::Array(items) => items.iter().any(has_float),
        Value::Object(fields) => fields.values().any(has_float),
        _ => value.is_f64(),
    }
}

impl Serialize for JsonRow {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Exact(value) => value.serialize(out),
            Self::Digits(digits) => out.serialize_newtype_struct("Decimal", digits),
            Self::Array(items) => out.collect_seq(items),
            Self::Object(fields) => out.collect_map(fields),
        }
    }
}
