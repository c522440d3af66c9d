//! Carries out the operations that native code hands over.

use std::rc::Rc;

use draupnir_cursors::word::{from_float, to_float};
use draupnir_cursors::{Result, Word};
use draupnir_ir::{Builtin, FunctorId, Kind, Op, Test, Type};
use smallvec::SmallVec;

use super::Site;
use super::containers::on_container;
use super::halt::{Halt, Served, fail};
use super::heap::Object;
use super::strings::{on_string, on_text};
use super::values::{Values, truth};
use crate::foreign::Returned;
use crate::scalar::Refusal;

#[inline]
pub(super) fn operate(values: &mut Values, op: &Op, site: &Site, operands: &[Word]) -> Served {
    let first = operands.first().copied().unwrap_or_default();
    let of = site.operands.first().unwrap_or(&site.result);
    match op {
        Op::Accumulate(_) => Ok((values.heap.sum(first).add_float(operands[1]), 0).1),
        &Op::Record(tag) => values.heap.add(Object::Record(tag, operands.into())),
        Op::HasTag(tag) => Ok(truth(values.record(first)?.is_some_and(|(own, _)| own == *tag))),
        &Op::Field(at) => {
            values.record(first)?.map_or_else(|| fail("`nil` has no fields"), |(_, fields)| Ok(fields[at]))
        }
        Op::Compare(Test::Equal) => values.same(first, operands[1], of).map(truth),
        Op::Compare(Test::NotEqual) => values.same(first, operands[1], of).map(|same| truth(!same)),
        Op::Compare(Test::Less) => Ok(truth(values.text(first)? < values.text(operands[1])?)),
        Op::Compare(_) => Ok(truth(values.text(first)? <= values.text(operands[1])?)),
        &Op::Functor(functor) if [of, &site.result].contains(&&Type::SYMBOL) => {
            on_text(values, functor, site, operands)
        }
        &Op::Functor(functor) => {
            values.arithmetic.apply(functor, [of.kind(), site.result.kind()], operands).map_err(Halt::Failed)
        }
        &Op::Call(id) => call_host(values, id, operands),
        Op::Builtin(Builtin::Fail) => fail(String::from_utf8_lossy(&values.text(first)?)),
        Op::Builtin(Builtin::Mismatch) => fail(format!("no pattern takes {}", values.show(first, of, 0)?)),
        &Op::Builtin(builtin) => on_builtin(values, builtin, site, operands),
        _ => unreachable!("the code does {op:?} itself"),
    }
}

fn on_builtin(values: &mut Values, builtin: Builtin, site: &Site, operands: &[Word]) -> Served {
    use Builtin::*;
    let function: fn(f64) -> f64 = match builtin {
        Exp => f64::exp,
        Ln => f64::ln,
        Log2 => f64::log2,
        Log10 => f64::log10,
        Sin => f64::sin,
        Cos => f64::cos,
        Tan => f64::tan,
        Asin => f64::asin,
        Acos => f64::acos,
        Atan => f64::atan,
        Floor => f64::floor,
        Ceil => f64::ceil,
        Round => f64::round,
        // Native code hands over only the least number, whose magnitude does not fit.
        Abs => return Err(Halt::Failed(Refusal::overflow(format!("overflow in abs({})", i64::MIN)))),
        Atan2 => return Ok(values.arithmetic.round(from_float(to_float(operands[0]).atan2(to_float(operands[1]))))),
        #[cfg(feature = "functions")]
        _ if builtin.is_calendar() => return super::dates::on_date(values, builtin, operands),
        Len if site.operands[0] == Type::SYMBOL => return on_string(values, builtin, operands),
        Split | Join | Trim | Lower | Upper | Replace | StartsWith | EndsWith | Find | Contains | Matches => {
            return on_string(values, builtin, operands);
        }
        _ => return on_container(values, builtin, site, operands),
    };
    Ok(values.arithmetic.round(from_float(function(to_float(operands[0])))))
}

fn call_host(values: &mut Values, id: FunctorId, operands: &[Word]) -> Served {
    let mut caller = values.functors.caller(id, values.symbols)?;
    let declared = caller.declared;
    let mut operands = SmallVec::<[Word; 8]>::from_slice(operands);
    for ((operand, &kind), &shape) in operands.iter_mut().zip(&declared.parameters).zip(&declared.parameter_shapes) {
        if kind == Kind::Record {
            *operand = values.intern(*operand, &Type::of(kind, shape))?;
        }
    }
    let text = |(&operand, &kind)| if kind == Kind::Symbol { values.text(operand) } else { Ok(Rc::default()) };
    let texts: Vec<_> = operands.iter().zip(&declared.parameters).map(text).collect::<Result<_>>()?;
    match caller.call(|at| operands[at], |at| &texts[at])?.map_err(Halt::Failed)? {
        Returned::Word(word) => Ok(word),
        Returned::Bytes(text) => values.new_text(text),
    }
}
