//! Reads a result through the library, whole and by keys.

use std::error::Error;
use std::fmt;

use draupnir::Relation;
use draupnir_tests::value::{Tuple, Tuples, Value};
use serde::de::{self, Deserialize, Deserializer, Visitor};
use serde::ser::{Serialize, Serializer};

/// The rows, after checking that look-ups by some of their columns agree with them.
pub fn read(relation: &Relation, is_sorted: bool) -> Result<Tuples, Box<dyn Error>> {
    let (rows, names) = (rows_of(relation)?, relation.columns().collect::<Vec<_>>());
    let tuples: Tuples = rows.iter().cloned().collect();
    if tuples.len() != rows.len() || is_sorted && !rows.is_sorted() {
        return Err(format!("{} has rows twice, or out of order", relation.name()).into());
    }
    for (turn, row) in tuples.iter().step_by(tuples.len().div_ceil(4).max(1)).enumerate() {
        let columns: Vec<usize> = (0..row.len()).filter(|column| (turn + 1) >> (column % 3) & 1 == 1).collect();
        let key: std::collections::BTreeMap<_, _> =
            columns.iter().map(|&at| (names[at], Cell(row[at].clone()))).collect();
        let mut found = rows_of(&relation.lookup(key)?)?;
        found.sort();
        if !found.iter().eq(tuples.iter().filter(|other| columns.iter().all(|&at| other[at] == row[at]))) {
            return Err(format!("{} by the columns {columns:?} of {row:?} gives {found:?}", relation.name()).into());
        }
    }
    Ok(tuples)
}

pub fn rows_of(relation: &Relation) -> Result<Vec<Tuple>, Box<dyn Error>> {
    let rows: Vec<Tuple> = relation.rows().map(|row| row.map(values)).collect::<Result<_, _>>()?;
    match rows.len() as u64 == relation.len() {
        true => Ok(rows),
        false => Err(format!("{} has {} rows, and says {}", relation.name(), rows.len(), relation.len()).into()),
    }
}

struct Cell(Value);

fn values(cells: Vec<Cell>) -> Tuple {
    cells.into_iter().map(|cell| cell.0).collect()
}

impl Serialize for Cell {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        match &self.0 {
            Value::Number(value) => out.serialize_i64(*value),
            Value::Unsigned(value) => out.serialize_u64(*value),
            Value::Float(value) => out.serialize_f64(value.get()),
            Value::Symbol(bytes) => out.serialize_bytes(bytes),
            Value::Nil => out.serialize_none(),
            Value::Record(record) => {
                let fields: Vec<Cell> = record.1.iter().cloned().map(Cell).collect();
                if record.0.is_empty() { out.collect_seq(fields) } else { out.collect_map([(&record.0, fields)]) }
            }
        }
    }
}

impl<'de> Deserialize<'de> for Cell {
    fn deserialize<D: Deserializer<'de>>(source: D) -> Result<Self, D::Error> {
        source.deserialize_any(AnyValue).map(Cell)
    }
}

struct AnyValue;

impl<'de> Visitor<'de> for AnyValue {
    type Value = Value;

    fn expecting(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("any value")
    }

    fn visit_i64<E>(self, value: i64) -> Result<Value, E> {
        Ok(Value::Number(value))
    }

    fn visit_u64<E>(self, value: u64) -> Result<Value, E> {
        Ok(Value::Unsigned(value))
    }

    fn visit_f64<E>(self, value: f64) -> Result<Value, E> {
        Ok(Value::float(value))
    }

    fn visit_str<E>(self, value: &str) -> Result<Value, E> {
        Ok(Value::symbol(value))
    }

    fn visit_bytes<E>(self, value: &[u8]) -> Result<Value, E> {
        Ok(Value::symbol(value))
    }

    fn visit_none<E>(self) -> Result<Value, E> {
        Ok(Value::Nil)
    }

    fn visit_seq<A: de::SeqAccess<'de>>(self, fields: A) -> Result<Value, A::Error> {
        Ok(Value::record("", values(Vec::deserialize(de::value::SeqAccessDeserializer::new(fields))?)))
    }

    fn visit_map<A: de::MapAccess<'de>>(self, mut branch: A) -> Result<Value, A::Error> {
        let (name, fields): (String, _) = branch.next_entry()?.ok_or_else(|| de::Error::custom("no branch"))?;
        Ok(Value::record(&name, values(fields)))
    }
}
