//! The text of any value of an Arrow array: what a CSV file of the same table would hold.
//!
//! So every type is read into every kind of column by the rules for text, and with their messages.

use std::io::Write;

use arrow_array::cast::AsArray;
use arrow_array::types::*;
use arrow_array::{
    Array, StructArray, downcast_dictionary_array, downcast_integer_array, downcast_run_array, downcast_temporal_array,
};
use arrow_buffer::ArrowNativeType;
use arrow_schema::{DataType, TimeUnit};

use super::schema::{names_of, opaque_type};
use crate::names::match_names_or_numbers;
use crate::scalar::{Invalid, is_rounded_decimal, print_typed_float, quote, trim_fraction};
use crate::{FieldKind, Problem, Shape};

/// Why a value has no text for its column.
pub enum Unprintable {
    Null,
    /// A float would not keep these digits of a decimal, which are in quotes.
    Digits(String),
    /// A date or a time is outside the calendar.
    Calendar,
}

impl Unprintable {
    pub fn problem(self, field: usize) -> Problem {
        match self {
            Self::Null => Problem::Null { field },
            Self::Digits(value) => Problem::Value { field, kind: FieldKind::Float, value, cause: Invalid::Rounded },
            Self::Calendar => {
                Problem::Given { field: Some(field), cause: "it is outside the range of dates and times".into() }
            }
        }
    }
}

/// Appends the text of a row's value.
pub type ArrayPrinter<'a> = Box<dyn Fn(usize, &mut Vec<u8>) -> Result<(), Unprintable> + 'a>;

/// None if the values of the array are never those of the kind.
pub fn printer<'a>(array: &'a dyn Array, kind: FieldKind, shapes: &'a [Shape]) -> Option<ArrayPrinter<'a>> {
    downcast_run_array!(
        array => {
            let values = printer(array.values(), kind, shapes)?;
            return Some(Box::new(move |row, out| values(array.get_physical_index(row), out)));
        },
        _ => {}
    );
    let present = printer_of_present(array, kind, shapes)?;
    let Some(nulls) = array.logical_nulls().filter(|nulls| nulls.null_count() > 0) else { return Some(present) };
    let has_nil = kind.record(shapes).is_some();
    Some(Box::new(move |row, out| match nulls.is_valid(row) {
        true => present(row, out),
        false if has_nil => put("nil", out),
        false => Err(Unprintable::Null),
    }))
}

/// For a field that is marked as having UUIDs.
pub fn uuids(array: &dyn Array) -> Option<ArrayPrinter<'_>> {
    let array = array.as_fixed_size_binary_opt()?;
    Some(Box::new(|row, out| put_uuid(array.is_valid(row).then(|| array.value(row)).ok_or(Unprintable::Null)?, out)))
}

fn put_uuid(bytes: &[u8], out: &mut Vec<u8>) -> Result<(), Unprintable> {
    let digits: String = bytes.iter().map(|byte| format!("{byte:02x}")).collect();
    put([0..8, 8..12, 12..16, 16..20, 20..32].map(|group| &digits[group]).join("-"), out)
}

fn put(text: impl std::fmt::Display, out: &mut Vec<u8>) -> Result<(), Unprintable> {
    _ = write!(out, "{text}");
    Ok(())
}

fn bytes<'a, T: AsRef<[u8]>>(value: impl Fn(usize) -> T + 'a) -> ArrayPrinter<'a> {
    Box::new(move |row, out| {
        out.extend_from_slice(value(row).as_ref());
        Ok(())
    })
}

/// `bits` are those of the mantissa.
fn floats<'a>(kind: FieldKind, bits: u32, value: impl Fn(usize) -> f64 + 'a) -> ArrayPrinter<'a> {
    Box::new(move |row, out| {
        // That is how data frames spell a missing text.
        if kind == FieldKind::Symbol && value(row).is_nan() {
            return Err(Unprintable::Null);
        }
        print_typed_float(value(row), bits, kind, out);
        Ok(())
    })
}

fn decimals<T: DecimalType>(array: &dyn Array, kind: FieldKind) -> ArrayPrinter<'_> {
    let array = array.as_primitive::<T>();
    Box::new(move |row, out| {
        let digits = array.value_as_string(row).into_bytes();
        if kind == FieldKind::Float && is_rounded_decimal(&digits) {
            return Err(Unprintable::Digits(quote(&digits)));
        }
        out.extend_from_slice(if kind == FieldKind::Symbol { &digits } else { trim_fraction(&digits) });
        Ok(())
    })
}

fn printer_of_present<'a>(array: &'a dyn Array, kind: FieldKind, shapes: &'a [Shape]) -> Option<ArrayPrinter<'a>> {
    let is_symbol = kind == FieldKind::Symbol;
    Some(match array.data_type() {
        DataType::Null => Box::new(|_, _| Err(Unprintable::Null)),
        DataType::Utf8 => bytes(|row| array.as_string::<i32>().value(row)),
        DataType::LargeUtf8 => bytes(|row| array.as_string::<i64>().value(row)),
        DataType::Utf8View => bytes(|row| array.as_string_view().value(row)),
        DataType::Binary => bytes(|row| array.as_binary::<i32>().value(row)),
        DataType::LargeBinary => bytes(|row| array.as_binary::<i64>().value(row)),
        DataType::BinaryView => bytes(|row| array.as_binary_view().value(row)),
        // Many writers leave their UUIDs unmarked. Hardly one in a million of those could be text.
        DataType::FixedSizeBinary(16) if is_symbol => Box::new(|row, out| {
            let value = array.as_fixed_size_binary().value(row);
            let text = str::from_utf8(value).ok().filter(|text| !text.contains(char::is_control));
            if let Some(text) = text { put(text, out) } else { put_uuid(value, out) }
        }),
        DataType::FixedSizeBinary(_) => bytes(|row| array.as_fixed_size_binary().value(row)),
        DataType::Boolean => {
            let words = if is_symbol { ["false", "true"] } else { ["0", "1"] };
            bytes(move |row| words[usize::from(array.as_boolean().value(row))])
        }
        DataType::Float16 => floats(kind, 11, |row| array.as_primitive::<Float16Type>().value(row).into()),
        DataType::Float32 => floats(kind, 24, |row| array.as_primitive::<Float32Type>().value(row).into()),
        DataType::Float64 => floats(kind, 53, |row| array.as_primitive::<Float64Type>().value(row)),
        DataType::Decimal32(..) => decimals::<Decimal32Type>(array, kind),
        DataType::Decimal64(..) => decimals::<Decimal64Type>(array, kind),
        DataType::Decimal128(..) => decimals::<Decimal128Type>(array, kind),
        DataType::Decimal256(..) => decimals::<Decimal256Type>(array, kind),
        DataType::Struct(_) => record(array.as_struct(), kind, shapes)?,
        DataType::Dictionary(..) => downcast_dictionary_array!(
            array => {
                let values = printer(array.values(), kind, shapes)?;
                Box::new(move |row, out| values(array.keys().value(row).as_usize(), out))
            },
            _ => return None
        ),
        // The number of a time depends on a unit that its writer chose.
        time if time.is_temporal() && !is_symbol => return None,
        DataType::Duration(_) | DataType::Interval(_) => return None,
        time if time.is_temporal() => times(array)?,
        _ => downcast_integer_array!(array => Box::new(move |row, out| put(array.value(row), out)), _ => return None),
    })
}

/// Prints dates and times as in ISO 8601, with a space. An instant is given in UTC.
fn times(array: &dyn Array) -> Option<ArrayPrinter<'_>> {
    let kind = array.data_type();
    // DuckDB and PostgreSQL's drivers write their infinities so. In nanoseconds that is a date, which pandas uses.
    let infinity = match kind {
        DataType::Date32 => Some(i32::MAX.into()),
        DataType::Timestamp(unit, _) if *unit != TimeUnit::Nanosecond => Some(i64::MAX),
        _ => None,
    };
    let stored = move |row: usize| match kind {
        DataType::Date32 => array.as_primitive::<Date32Type>().value(row).into(),
        _ => array.to_data().buffer::<i64>(0)[row],
    };
    let beyond = move |row: usize, out: &mut Vec<u8>| match infinity.map(|infinity| (stored(row), infinity)) {
        Some((stored, infinity)) if stored >= infinity => put("infinity", out),
        Some((stored, infinity)) if stored <= -infinity => put("-infinity", out),
        _ => Err(Unprintable::Calendar),
    };
    Some(downcast_temporal_array!(
        array => Box::new(move |row, out| {
            let printed = match kind {
                DataType::Timestamp(_, zone) => {
                    let zone = if zone.is_some() { "+00" } else { "" };
                    array.value_as_datetime(row).map(|time| put(format_args!("{time}{zone}"), out))
                }
                DataType::Date32 | DataType::Date64 => array.value_as_date(row).map(|date| put(date, out)),
                _ => array.value_as_time(row).map(|time| put(time, out)),
            };
            printed.unwrap_or_else(|| beyond(row, out))
        }),
        _ => return None
    ))
}

fn record<'a>(array: &'a StructArray, kind: FieldKind, shapes: &'a [Shape]) -> Option<ArrayPrinter<'a>> {
    let variant = kind.record(shapes)?;
    let sources = match_names_or_numbers(&variant.names, &names_of(array.fields())).ok()?;
    if sources.iter().any(|&source| opaque_type(&array.fields()[source]).is_some()) {
        return None;
    }
    let field = |(&source, &kind)| Some((printer(array.column(source), kind, shapes)?, kind == FieldKind::Symbol));
    let fields: Vec<(ArrayPrinter, bool)> = sources.iter().zip(&variant.fields).map(field).collect::<Option<_>>()?;
    Some(Box::new(move |row, out| {
        out.push(b'[');
        for (at, (print, is_symbol)) in fields.iter().enumerate() {
            out.extend((at > 0).then_some(b','));
            let start = out.len();
            print(row, out)?;
            if *is_symbol {
                crate::value::quote_nested_symbol(&out.split_off(start), out);
            }
        }
        out.push(b']');
        Ok(())
    }))
}
