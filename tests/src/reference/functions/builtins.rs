//! The functions that are built in.

use draupnir_ir::Test;

use super::super::functor::passes;
use super::super::solve::Work;
use super::super::{Result, Stop};
use super::{Datum, calendar};
use crate::value::Value;

fn failed(cause: &str) -> Stop {
    Stop::Failed(cause.into())
}

/// What a vector has at an index, or a dictionary at a key.
pub fn entry<'a>(container: &'a mut Datum, index: &Datum) -> Result<&'a mut Datum> {
    let found = match container {
        Datum::Vector(elements) => usize::try_from(index.integer()).ok().and_then(|at| elements.get_mut(at)),
        Datum::Dictionary(entries) => entries.get_mut(index),
        _ => None,
    };
    found.ok_or_else(|| Stop::Failed(format!("there is nothing at {index:?}")))
}

/// `push`, `pop` or `remove`.
pub fn change(name: &str, container: &mut Datum, operand: Option<Datum>) -> Result<Datum> {
    match (container, operand) {
        (Datum::Vector(elements), None) => elements.pop().ok_or_else(|| failed("the vector is empty")),
        (Datum::Vector(elements), Some(element)) if name == "push" => {
            elements.push(element);
            Ok(Datum::Nothing)
        }
        (Datum::Vector(elements), Some(index)) => {
            let at = usize::try_from(index.integer()).ok().filter(|&at| at < elements.len());
            at.map(|at| elements.remove(at)).ok_or_else(|| failed("the index is outside the vector"))
        }
        (Datum::Dictionary(entries), Some(key)) => Ok(Datum::truth(entries.remove(&key).is_some())),
        (other, _) => Err(Stop::Invalid(format!("{name} does not apply to {other:?}"))),
    }
}

/// Calls a built-in that changes nothing.
pub fn builtin(name: &str, operands: &[Datum], work: &Work) -> Result<Datum> {
    let plain = |value: Value| Datum::Plain(value.cut(work.types.word_size));
    let test = |test| Datum::truth(passes(test, false, operands[0].value(), operands[1].value(), &work.patterns));
    Ok(match (name, operands) {
        ("fail", [message]) => return Err(failed(&String::from_utf8_lossy(message.bytes()))),
        ("in", [sought, Datum::Vector(elements)]) => Datum::truth(elements.contains(sought)),
        ("in", [sought, Datum::Dictionary(entries)]) => Datum::truth(entries.contains_key(sought)),
        ("len", [Datum::Vector(elements)]) => Datum::number(elements.len()),
        ("len", [Datum::Dictionary(entries)]) => Datum::number(entries.len()),
        ("repeat", [element, count]) => {
            let count = usize::try_from(count.integer()).map_err(|_| failed("the length is negative"))?;
            work.spend(count).map(|()| Datum::Vector(vec![element.clone(); count]))?
        }
        ("sort", [Datum::Vector(elements)]) => {
            let mut elements = elements.clone();
            elements.sort();
            Datum::Vector(elements)
        }
        ("reverse", [Datum::Vector(elements)]) => Datum::Vector(elements.iter().rev().cloned().collect()),
        ("get", [Datum::Dictionary(entries), key, default]) => entries.get(key).unwrap_or(default).clone(),
        ("keys", [Datum::Dictionary(entries)]) => Datum::Vector(entries.keys().cloned().collect()),
        ("values", [Datum::Dictionary(entries)]) => Datum::Vector(entries.values().cloned().collect()),
        ("join", [Datum::Vector(parts), by]) => {
            Datum::text(Vec::from_iter(parts.iter().map(Datum::bytes)).join(by.bytes()))
        }
        ("contains", _) => test(Test::Contains),
        ("matches", _) => test(Test::Match),
        ("abs", [Datum::Plain(value)]) if let Some(integer) = value.as_integer() => match work.types.wraps {
            true => plain(Value::integer(value.kind(), integer.abs())),
            false => plain(super::super::checked::fitting(value.kind(), integer.abs())?),
        },
        ("abs", [float]) => plain(Value::float(float.float().abs())),
        ("is_nan", [float]) => Datum::truth(float.float().is_nan()),
        ("atan2", [y, x]) => plain(Value::float(y.float().atan2(x.float()))),
        (_, [float]) if let Some(function) = on_floats(name) => plain(Value::float(function(float.float()))),
        (_, [Datum::Plain(Value::Symbol(_)), ..]) => on_text(name, &Vec::from_iter(operands.iter().map(Datum::bytes)))?,
        _ => match calendar::apply(name, operands)? {
            time if plain(time.value().clone()) == time => time,
            _ => return Err(failed("the time does not fit")),
        },
    })
}

pub fn on_floats(name: &str) -> Option<fn(f64) -> f64> {
    Some(match name {
        "sqrt" => f64::sqrt,
        "exp" => f64::exp,
        "ln" => f64::ln,
        "log2" => f64::log2,
        "log10" => f64::log10,
        "sin" => f64::sin,
        "cos" => f64::cos,
        "tan" => f64::tan,
        "asin" => f64::asin,
        "acos" => f64::acos,
        "atan" => f64::atan,
        "floor" => f64::floor,
        "ceil" => f64::ceil,
        "round" => f64::round,
        _ => return None,
    })
}

fn on_text(name: &str, operands: &[&[u8]]) -> Result<Datum> {
    let in_case = |change: fn(&str) -> String| {
        let chunks = operands[0].utf8_chunks().map(|it| [change(it.valid()).as_bytes(), it.invalid()].concat());
        Datum::text(Vec::from_iter(chunks.flatten()))
    };
    Ok(match (name, operands) {
        ("len", [text]) => Datum::number(text.len()),
        ("trim", [text]) => Datum::text(text.trim_ascii()),
        ("lower", _) => in_case(str::to_lowercase),
        ("upper", _) => in_case(str::to_uppercase),
        ("starts_with", [text, part]) => Datum::truth(text.starts_with(part)),
        ("ends_with", [text, part]) => Datum::truth(text.ends_with(part)),
        ("find", [text, part]) => find(text, part).map_or(Datum::number(-1), Datum::number),
        ("split", [text, []]) => {
            Datum::Vector(text.chunk_by(|_, next| (0x80..0xC0).contains(next)).map(Datum::text).collect())
        }
        ("split", [text, by]) => Datum::Vector(split(text, by).into_iter().map(Datum::text).collect()),
        ("replace", [text, [], _]) => Datum::text(text),
        ("replace", [text, from, to]) => Datum::text(split(text, from).join(*to)),
        _ => return Err(Stop::Invalid(format!("the reference does not know {name}"))),
    })
}

fn find(text: &[u8], part: &[u8]) -> Option<usize> {
    (0..=text.len()).find(|&start| text[start..].starts_with(part))
}

fn split<'a>(mut text: &'a [u8], by: &[u8]) -> Vec<&'a [u8]> {
    let mut parts = Vec::new();
    while let Some(end) = find(text, by) {
        parts.push(&text[..end]);
        text = &text[end + by.len()..];
    }
    parts.push(text);
    parts
}
