//! From a [`Value`] to the word of a column.

use std::io::Write;

use draupnir_cursors::{Word, word};
use draupnir_ir::counted;

use super::value::{Name, Value};
use crate::batch::BatchBuilder;
use crate::names::{self, fields_named};
use crate::value::{parse, quote_nested_symbol};
use crate::{FieldKind, Layout, MAX_LINE_BYTES, Problem, Variant, scalar};

/// For each wanted name, the value that is for it.
pub(super) fn match_names(wanted: &[String], found: &[Name]) -> Result<Vec<usize>, Problem> {
    names::match_names(wanted, &found.iter().map(Name::to_string).collect::<Vec<_>>())
}

impl Layout {
    /// The word of a value, whose bytes are added to the batch.
    #[inline]
    pub(super) fn encode(&self, column: usize, value: &Value, columns: &mut BatchBuilder) -> Result<Word, Problem> {
        match (self.fields[column], value) {
            (FieldKind::Number, &Value::Integer(value)) if !self.is_narrow && i64::try_from(value).is_ok() => {
                Ok(word::from_number(value as i64))
            }
            (FieldKind::Unsigned, &Value::Integer(value)) if !self.is_narrow && u64::try_from(value).is_ok() => {
                Ok(value as Word)
            }
            (FieldKind::Float, &Value::Float(value)) if !self.is_narrow => Ok(word::from_float(value)),
            // That is how data frames spell a missing text.
            (FieldKind::Symbol, Value::Float(value)) if value.is_nan() => Err(Problem::Null { field: column }),
            (_, Value::Text(text)) if text.len() > MAX_LINE_BYTES => Err(Problem::TooLong),
            (FieldKind::Symbol, Value::Text(text)) => Ok(columns.add_symbol(text)),
            (kind, _) => {
                let mut text = Vec::new();
                self.print_value(kind, value, &mut text).map_err(|cause| match value {
                    Value::Null => Problem::Null { field: column },
                    _ => Problem::Given { field: Some(column), cause },
                })?;
                if text.len() > MAX_LINE_BYTES { Err(Problem::TooLong) } else { parse(self, column, &text, columns) }
            }
        }
    }

    /// The word of a value for a column that has no bytes, or else the bytes of a symbol or of a record's flat form.
    pub fn encode_one(&self, column: usize, value: &Value, bytes: &mut Vec<u8>) -> Result<Word, Problem> {
        let mut columns = BatchBuilder::default();
        let word = self.encode(column, value, &mut columns)?;
        bytes.extend_from_slice(if self.fields[column].has_bytes() { &columns.bytes } else { &[] });
        Ok(word)
    }

    /// Some columns with a value for each: the leading ones for a tuple or a bare value, and else the named ones.
    pub fn key_columns(&self, key: Value) -> Result<Vec<(usize, Value)>, String> {
        let column = |name: &Name| match fields_named(name, &self.names)[..] {
            [column] => Ok(column),
            _ => Err(format!("it has no column `{name}`, but `{}`", self.names.join("`, `"))),
        };
        let (columns, values): (Vec<usize>, _) = match key {
            Value::Named(names, values) => (names.iter().map(column).collect::<Result<_, _>>()?, values),
            Value::List(values) => ((0..values.len()).collect(), values),
            value => (vec![0], vec![value]),
        };
        if values.len() > self.fields.len() {
            return Err(format!("it has {}, and the key {}", counted(self.fields.len(), "column"), values.len()));
        }
        Ok(columns.into_iter().zip(values).collect())
    }

    /// The name of a field of a value, at any depth, that its record or its branch does not have.
    pub(super) fn ignored_in<'v>(&self, kind: FieldKind, value: &'v Value) -> Option<&'v Name> {
        let shape = kind.shape(&self.shapes).filter(|_| kind.has_bytes())?;
        let branch = |name: &str| shape.branch(name.as_bytes()).map(|at| &shape.variants[at]);
        let (variant, fields) = match value {
            _ if shape.is_record => (&shape.variants[0], value),
            Value::Variant(name, fields) => (branch(name)?, &**fields),
            Value::Named(names, values) => (branch(names.first()?)?, values.first()?),
            _ => return None,
        };
        let (places, values) = match fields {
            Value::Named(names, values) => {
                let places = match_names(&variant.names, names).ok()?;
                if let Some(at) = (0..names.len()).find(|at| !places.contains(at)) {
                    return Some(&names[at]);
                }
                (places, values)
            }
            Value::List(values) => ((0..values.len()).collect(), values),
            _ => return None,
        };
        places.into_iter().zip(&variant.fields).find_map(|(at, &kind)| self.ignored_in(kind, &values[at]))
    }

    /// Appends the text that a file would have for a value.
    fn print_value(&self, kind: FieldKind, value: &Value, out: &mut Vec<u8>) -> Result<(), String> {
        let algebraic = kind.shape(&self.shapes).filter(|shape| !shape.is_record);
        let branch = |name: &[u8], fields: &Value, out: &mut Vec<u8>| {
            let shape = algebraic.ok_or("it is a variant or a map, and its type is not algebraic")?;
            let variant = shape.branch(name).map(|at| &shape.variants[at]);
            let variant = variant.ok_or_else(|| format!("`{}` has no branch {}", shape.name, scalar::quote(name)))?;
            _ = write!(out, "${}", variant.name);
            self.print_fields(variant, fields, b"()", out)
        };
        match (value, kind.record(&self.shapes)) {
            (Value::Null, Some(_)) => out.extend_from_slice(b"nil"),
            (Value::Null, None) => return Err("a part of it is null".into()),
            (Value::Float(float), _) if float.is_nan() && kind == FieldKind::Symbol => {
                return Err("a part of it is null".into());
            }
            (Value::List(_) | Value::Named(..), Some(record)) => self.print_fields(record, value, b"[]", out)?,
            (Value::Named(names, values), _) if names.len() == 1 => branch(names[0].as_bytes(), &values[0], out)?,
            (Value::List(_) | Value::Named(..), _) => return Err("it has fields, and its type is no record".into()),
            (Value::Variant(name, fields), _) => match &**fields {
                Value::List(none) if none.is_empty() && kind == FieldKind::Symbol => out.extend(name.bytes()),
                _ => branch(name.as_bytes(), fields, out)?,
            },
            (Value::Text(name), _) if algebraic.is_some() && !name.starts_with(b"$") => {
                return branch(name, &Value::List(Vec::new()), out);
            }
            (Value::Decimal(digits), _) if kind == FieldKind::Float && scalar::is_rounded_decimal(digits) => {
                return Err(format!("the decimal {} has more digits than a float keeps", digits.escape_ascii()));
            }
            (Value::Decimal(digits), _) if kind != FieldKind::Symbol => out.extend(scalar::trim_fraction(digits)),
            (Value::Text(text) | Value::Decimal(text), _) => out.extend_from_slice(text),
            (Value::Truth(truth), _) if kind == FieldKind::Symbol => _ = write!(out, "{truth}"),
            (&Value::Truth(truth), _) => out.push(b'0' + u8::from(truth)),
            (Value::Integer(integer), _) => _ = write!(out, "{integer}"),
            (&Value::Float(float), _) => scalar::print_typed_float(float, f64::MANTISSA_DIGITS, kind, out),
        }
        Ok(())
    }

    fn print_fields(&self, variant: &Variant, fields: &Value, ends: &[u8; 2], out: &mut Vec<u8>) -> Result<(), String> {
        let values: Vec<&Value> = match fields {
            Value::Named(names, values) => {
                let places = match_names(&variant.names, names).map_err(|problem| problem.to_string())?;
                places.into_iter().map(|at| &values[at]).collect()
            }
            Value::List(values) => values.iter().collect(),
            only => vec![only],
        };
        if values.len() != variant.fields.len() {
            let wanted = counted(variant.fields.len(), "field");
            return Err(format!("its type has {wanted}, and it has {}", values.len()));
        }
        out.push(ends[0]);
        for (at, (value, &kind)) in values.into_iter().zip(&variant.fields).enumerate() {
            out.extend((at > 0).then_some(b','));
            let start = out.len();
            self.print_value(kind, value, out)?;
            if kind == FieldKind::Symbol {
                quote_nested_symbol(&out.split_off(start), out);
            }
        }
        out.push(ends[1]);
        Ok(())
    }
}
