//! Operators, functors and constraints.
//!
//! Integers of both kinds are computed in 128 bits and then wrapped or checked.

use std::cell::RefCell;
use std::cmp::Ordering;
use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hash, Hasher};

use draupnir_datalog::ast::{Callee, Functor};
use draupnir_ir::Test;
use regex::bytes::{Regex, RegexBuilder};

use super::clause::{Binding, Expr};
use super::convert::{convert, reinterpret, truncate};
use super::solve::Work;
use super::{Result, Stop, checked};
use crate::value::{Kind, Value, WordSize};

/// Compiled patterns; `None` for one that is invalid. Back-references and look-ahead count as invalid here.
pub type Patterns = RefCell<BTreeMap<Vec<u8>, Option<Regex>>>;

pub fn evaluate(expr: &Expr, binding: &Binding, work: &Work) -> Result<Value> {
    let size = work.types.word_size;
    let (callee, arguments) = match expr {
        Expr::Variable(variable) => {
            return binding[*variable].clone().ok_or_else(|| Stop::Invalid("a variable is not grounded".into()));
        }
        Expr::Cast(kind, operand) => return Ok(reinterpret(evaluate(operand, binding, work)?, *kind, size)?.cut(size)),
        Expr::Call(callee, arguments) => (*callee, arguments),
    };
    let mut values = Vec::new();
    for argument in arguments {
        let value = evaluate(argument, binding, work)?;
        if let Some(result) = settles(callee, &value) {
            return Ok(result);
        }
        values.push(value);
    }
    call(callee, values, work)
}

/// The result, if one operand decides it, so that those after it are not evaluated.
pub fn settles(callee: Callee, operand: &Value) -> Option<Value> {
    match (callee, operand.as_integer()?) {
        (Callee::Functor(Functor::LogicalAnd), 0) => Some(operand.clone()),
        (Callee::Functor(Functor::LogicalOr), ..=-1 | 1..) => Some(Value::integer(operand.kind(), 1)),
        _ => None,
    }
}

pub fn call(callee: Callee, mut values: Vec<Value>, work: &Work) -> Result<Value> {
    let size = work.types.word_size;
    let value = match callee {
        Callee::Functor(Functor::Counter) => Value::Number(work.counter.replace(work.counter.get() + 1)),
        Callee::Functor(functor) => apply(functor, &values, size)?,
        Callee::Convert(kind) => convert(&values[0], kind, size)?,
        Callee::Ord => return ord(values.remove(0), work),
        Callee::Range => unreachable!("a range is a literal of its own"),
    };
    if work.types.wraps { Ok(value.cut(size)) } else { checked::call(callee, &values, value) }
}

/// Where the language says only that `ord` tells values apart, it is a hash of 64 bits at either width.
fn ord(value: Value, work: &Work) -> Result<Value> {
    let size = work.types.word_size;
    Ok(match &value {
        Value::Nil => Value::Number(0),
        Value::Record(record) if let Some(rank) = work.types.rank(&record.0) => Value::Number(rank as i64),
        Value::Record(_) | Value::Symbol(_) => {
            let mut hasher = DefaultHasher::new();
            format!("{value:?}").hash(&mut hasher);
            Value::Number(hasher.finish() as i64)
        }
        _ => reinterpret(value, Kind::Number, size)?.cut(size),
    })
}

fn apply(functor: Functor, values: &[Value], size: WordSize) -> Result<Value> {
    let keep_unless = |order: Ordering| {
        let better = |best, other| if compare(other, best) == Some(order) { other } else { best };
        values.iter().fold(&values[0], better).clone()
    };
    match (functor, values) {
        (Functor::Min, _) => Ok(keep_unless(Ordering::Less)),
        (Functor::Max, _) => Ok(keep_unless(Ordering::Greater)),
        (Functor::Cat, _) | (Functor::Add, [Value::Symbol(_), _]) => {
            Ok(Value::symbol(values.iter().flat_map(Value::to_field).collect::<Vec<u8>>()))
        }
        (Functor::Strlen, [Value::Symbol(text)]) => Ok(Value::Number(text.len() as i64)),
        (Functor::Substr, [Value::Symbol(text), Value::Number(start), Value::Number(length)]) => {
            let tail = usize::try_from(*start).ok().and_then(|start| text.get(start..)).unwrap_or_default();
            Ok(Value::symbol(usize::try_from(*length).ok().and_then(|length| tail.get(..length)).unwrap_or(tail)))
        }
        (Functor::Negate, [Value::Float(operand)]) => Ok(Value::float(-operand.get())),
        (_, [Value::Float(left), Value::Float(right)]) => on_floats(functor, left.get(), right.get()),
        // An operator with one operand gets it twice.
        _ => match (values[0].as_integer(), values[values.len() - 1].as_integer()) {
            (Some(left), Some(right)) => on_integers(functor, values[0].kind(), left, right, size),
            _ => Err(Stop::Invalid(format!("{functor:?} does not apply to {values:?}"))),
        },
    }
}

fn on_floats(functor: Functor, left: f64, right: f64) -> Result<Value> {
    Ok(Value::float(match functor {
        Functor::Add => left + right,
        Functor::Subtract => left - right,
        Functor::Multiply => left * right,
        Functor::Divide => left / right,
        Functor::Power => left.powf(right),
        _ => return Err(Stop::Invalid(format!("{functor:?} does not apply to floats"))),
    }))
}

fn on_integers(functor: Functor, kind: Kind, left: i128, right: i128, size: WordSize) -> Result<Value> {
    let (shift, words) = (right & i128::from(size.bits() - 1), 1 << size.bits());
    let exact = match functor {
        Functor::Divide | Functor::Remainder if right == 0 => {
            return Err(Stop::Failed(format!("{left} is divided by zero")));
        }
        Functor::Divide if (left, right) == (-words / 2, -1) => {
            return Err(Stop::Failed("the least number is divided by -1".into()));
        }
        Functor::Power => return Ok(truncate((left as f64).powf(right as f64), kind, size)),
        Functor::Add => left + right,
        Functor::Subtract => left - right,
        Functor::Multiply => left.wrapping_mul(right),
        Functor::Divide => left / right,
        Functor::Remainder => left % right,
        Functor::Negate => -left,
        Functor::BitAnd => left & right,
        Functor::BitOr => left | right,
        Functor::BitXor => left ^ right,
        Functor::BitNot => !left,
        Functor::ShiftLeft => left << shift,
        Functor::ShiftRight => left >> shift,
        Functor::ShiftRightUnsigned => left.rem_euclid(words) >> shift,
        Functor::LogicalAnd => (left != 0 && right != 0).into(),
        Functor::LogicalOr => (left != 0 || right != 0).into(),
        Functor::LogicalXor => ((left != 0) != (right != 0)).into(),
        Functor::LogicalNot => (left == 0).into(),
        _ => return Err(Stop::Invalid(format!("{functor:?} does not apply to integers"))),
    };
    Ok(Value::integer(kind, exact))
}

/// The order of the constraints, in which NaN has no place and the two zeros are equal.
fn compare(left: &Value, right: &Value) -> Option<Ordering> {
    match (left, right) {
        (Value::Float(left), Value::Float(right)) => left.get().partial_cmp(&right.get()),
        _ => Some(left.cmp(right)),
    }
}

/// Whether a constraint holds. A negated comparison is the opposite operator, so both can be false of NaN.
pub fn passes(test: Test, negated: bool, left: &Value, right: &Value, patterns: &Patterns) -> bool {
    let order = compare(left, right);
    let answer = match test {
        Test::Equal => Some(order == Some(Ordering::Equal)),
        Test::NotEqual => Some(order != Some(Ordering::Equal)),
        Test::Less => order.map(Ordering::is_lt),
        Test::LessOrEqual => order.map(Ordering::is_le),
        Test::Greater => order.map(Ordering::is_gt),
        Test::GreaterOrEqual => order.map(Ordering::is_ge),
        Test::Contains => {
            let (part, whole) = (left.to_field(), right.to_field());
            Some((0..=whole.len()).any(|start| whole[start..].starts_with(&part)))
        }
        Test::Match => {
            let mut patterns = patterns.borrow_mut();
            let pattern = patterns.entry(left.to_field()).or_insert_with_key(|pattern| compile(pattern));
            pattern.as_ref().map(|pattern| pattern.is_match(&right.to_field()))
        }
    };
    answer == Some(!negated)
}

fn compile(pattern: &[u8]) -> Option<Regex> {
    let build = |pattern: &str| RegexBuilder::new(pattern).unicode(false).crlf(true).build().ok();
    let pattern = str::from_utf8(pattern).ok()?;
    // The group would balance a pattern such as `a)(b`, so it is first compiled alone.
    build(pattern).and_then(|_| build(&format!("^(?:{pattern})$")))
}

/// The values of `range(from, to)` or `range(from, to, step)`.
pub fn range(limits: &[Value], size: WordSize) -> Box<dyn Iterator<Item = Value>> {
    let kind = limits[0].kind();
    let floats = limits.iter().filter_map(|limit| if let Value::Float(real) = limit { Some(real.get()) } else { None });
    if kind == Kind::Float && size == WordSize::Bits32 {
        let floats: Vec<f32> = floats.map(|limit| limit as f32).collect();
        return Box::new(count_off(&floats).map(|value| Value::float(value.into())));
    }
    if kind == Kind::Float {
        return Box::new(count_off(&floats.collect::<Vec<_>>()).map(Value::float));
    }
    let integers: Vec<i128> = limits.iter().filter_map(Value::as_integer).collect();
    Box::new(count_off(&integers).map(move |value| Value::integer(kind, value)))
}

fn count_off<T>(limits: &[T]) -> impl Iterator<Item = T> + use<T>
where
    T: Copy + PartialOrd + From<i8> + std::ops::Add<Output = T>,
{
    let (from, to, zero) = (limits[0], limits[1], T::from(0));
    let step = limits.get(2).copied().unwrap_or(T::from(if from <= to { 1 } else { -1 }));
    let is_before = move |&value: &T| match step.partial_cmp(&zero) {
        Some(Ordering::Greater) => value < to,
        Some(Ordering::Less) => value > to,
        _ => value != to,
    };
    std::iter::successors(Some(from), move |&value| (step != zero).then(|| value + step)).take_while(is_before)
}
