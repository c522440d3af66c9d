//! The text of any value of an Arrow array: what a CSV file of the same table would hold.
//!
//! So every type is read into every kind of column by the rules for text, and with their messages.

use std::io::Write;

use arrow_array::cast::AsArray;
use arrow_array::types::*;
use arrow_array::{Array, StructArray, downcast_dictionary_array, downcast_integer_array, downcast_temporal_array};
use arrow_buffer::ArrowNativeType;
use arrow_schema::{DataType, Field, Fields};

use crate::names::match_names_or_numbers;
use crate::scalar::{print_float, trim_fraction};
use crate::{FieldKind, Problem, Shape, Variant};

/// Appends the text of a row's value, or returns false if it has none.
pub(super) type Printer<'a> = Box<dyn Fn(usize, &mut Vec<u8>) -> bool + 'a>;

/// None if the values of the array are never those of the kind.
pub(super) fn printer<'a>(array: &'a dyn Array, kind: FieldKind, shapes: &'a [Shape]) -> Option<Printer<'a>> {
    let (present, nulls) = (printer_of_present(array, kind, shapes)?, array.logical_nulls());
    let Some(nulls) = nulls.filter(|nulls| nulls.null_count() > 0) else { return Some(present) };
    let has_nil = matches!(kind, FieldKind::Nested(shape) if shapes[shape].is_record);
    Some(Box::new(move |row, out| if nulls.is_valid(row) { present(row, out) } else { has_nil && put("nil", out) }))
}

/// The name of a field's extension type, if what is stored is not the value. A period of pandas is stored as its ordinal.
pub(super) fn extension(field: &Field) -> Option<&str> {
    let is_opaque = field.data_type().is_integer() || field.data_type().is_null();
    field.extension_type_name().filter(|&name| is_opaque && name != "arrow.bool8")
}

/// For each field of a record, that of a struct which has its name.
pub(super) fn record_sources(record: &Variant, fields: &Fields) -> Result<Vec<usize>, Problem> {
    match_names_or_numbers(&record.names, &fields.iter().map(|field| field.name().clone()).collect::<Vec<_>>())
}

fn put(text: impl std::fmt::Display, out: &mut Vec<u8>) -> bool {
    write!(out, "{text}").is_ok()
}

fn bytes<'a, T: AsRef<[u8]>>(value: impl Fn(usize) -> T + 'a) -> Printer<'a> {
    Box::new(move |row, out| {
        out.extend_from_slice(value(row).as_ref());
        true
    })
}

/// An integer with more than the `bits` of its float may have been rounded, which its exponent tells the reader.
fn floats<'a>(kind: FieldKind, bits: u32, value: impl Fn(usize) -> f64 + 'a) -> Printer<'a> {
    let is_integer = matches!(kind, FieldKind::Number | FieldKind::Unsigned);
    Box::new(move |row, out| {
        // That is how data frames spell a missing text.
        if kind == FieldKind::Symbol && value(row).is_nan() {
            return false;
        }
        if is_integer && value(row).is_finite() && value(row).abs() >= (1_u64 << bits) as f64 {
            return put(format_args!("{:e}", value(row)), out);
        }
        print_float(value(row), out);
        true
    })
}

fn decimals<T: DecimalType>(array: &dyn Array, kind: FieldKind) -> Printer<'_> {
    let array = array.as_primitive::<T>();
    Box::new(move |row, out| {
        let digits = array.value_as_string(row).into_bytes();
        out.extend_from_slice(if kind == FieldKind::Symbol { &digits } else { trim_fraction(&digits) });
        true
    })
}

fn printer_of_present<'a>(array: &'a dyn Array, kind: FieldKind, shapes: &'a [Shape]) -> Option<Printer<'a>> {
    let is_symbol = kind == FieldKind::Symbol;
    Some(match array.data_type() {
        DataType::Null => Box::new(|_, _| false),
        DataType::Utf8 => bytes(|row| array.as_string::<i32>().value(row)),
        DataType::LargeUtf8 => bytes(|row| array.as_string::<i64>().value(row)),
        DataType::Utf8View => bytes(|row| array.as_string_view().value(row)),
        DataType::Binary => bytes(|row| array.as_binary::<i32>().value(row)),
        DataType::LargeBinary => bytes(|row| array.as_binary::<i64>().value(row)),
        DataType::BinaryView => bytes(|row| array.as_binary_view().value(row)),
        DataType::FixedSizeBinary(16) if is_symbol => bytes(|row| {
            let digits: String = array.as_fixed_size_binary().value(row).iter().map(|it| format!("{it:02x}")).collect();
            [0..8, 8..12, 12..16, 16..20, 20..32].map(|group| &digits[group]).join("-")
        }),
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
                let (keys, values) = (array.keys(), printer(array.values(), kind, shapes)?);
                Box::new(move |row, out| values(keys.value(row).as_usize(), out))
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

/// As in ISO 8601, with a space. An instant is given in UTC.
fn times(array: &dyn Array) -> Option<Printer<'_>> {
    let kind = array.data_type();
    Some(downcast_temporal_array!(
        array => Box::new(move |row, out| match kind {
            DataType::Timestamp(_, zone) => {
                let zone = if zone.is_some() { "+00" } else { "" };
                array.value_as_datetime(row).is_some_and(|time| put(format_args!("{time}{zone}"), out))
            }
            DataType::Date32 | DataType::Date64 => array.value_as_date(row).is_some_and(|date| put(date, out)),
            _ => array.value_as_time(row).is_some_and(|time| put(time, out)),
        }),
        _ => return None
    ))
}

fn record<'a>(array: &'a StructArray, kind: FieldKind, shapes: &'a [Shape]) -> Option<Printer<'a>> {
    let FieldKind::Nested(shape) = kind else { return None };
    let variant = shapes[shape].variants.first().filter(|_| shapes[shape].is_record)?;
    let sources = record_sources(variant, array.fields()).ok()?;
    if sources.iter().any(|&source| extension(&array.fields()[source]).is_some()) {
        return None;
    }
    let field = |(&source, &kind)| Some((printer(array.column(source), kind, shapes)?, kind == FieldKind::Symbol));
    let fields: Vec<(Printer, bool)> = sources.iter().zip(&variant.fields).map(field).collect::<Option<_>>()?;
    Some(Box::new(move |row, out| {
        out.push(b'[');
        let is_whole = fields.iter().enumerate().all(|(at, (print, is_symbol))| {
            out.extend((at > 0).then_some(b','));
            let start = out.len();
            let is_present = print(row, out);
            if *is_symbol {
                let text = out.split_off(start);
                crate::write::print_nested_symbol(&text, out);
            }
            is_present
        });
        out.push(b']');
        is_whole
    }))
}
