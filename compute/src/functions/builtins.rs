//! Carries out the operations that native code hands over.

use std::rc::Rc;

use draupnir_cursors::word::{from_float, from_number, to_float};
use draupnir_cursors::{Error, Word};
use draupnir_ir::scalar::quote;
use draupnir_ir::{Builtin, Form, FunctorId, Kind, Op, Test, Type, WordSize};

use super::Site;
use super::heap::Object;
use super::machine::{Halt, Machine, Served, fail};
use crate::foreign::Returned;
use crate::scalar::{Refusal, show};

/// How many records inside each other a message shows.
const SHOWN_DEPTH: usize = 2;

pub(super) fn truth(holds: bool) -> Word {
    from_number(holds.into())
}

impl Machine<'_> {
    #[inline]
    pub(super) fn operate(&mut self, op: &Op, site: &Site, operands: &[Word]) -> Served {
        let (first, of) =
            (operands.first().copied().unwrap_or_default(), site.operands.first().unwrap_or(&site.result));
        match op {
            Op::Accumulate(_) => Ok((self.heap.sum(first).add_float(operands[1]), 0).1),
            Op::Items(_) => self.read_items(),
            Op::Tuples(lookup, _) => self.read_tuples(lookup, site, operands),
            Op::Holds(lookup) => self.holds(lookup, site, operands).map(truth),
            &Op::Record(tag) => self.heap.add(Object::Record(tag, operands.into())),
            Op::HasTag(tag) => Ok(truth(self.record(first)?.is_some_and(|(own, _)| own == *tag))),
            &Op::Field(at) => {
                self.record(first)?.map_or_else(|| fail("`nil` has no fields"), |(_, fields)| Ok(fields[at]))
            }
            Op::Compare(Test::Equal) => self.same(first, operands[1], of).map(truth),
            Op::Compare(Test::NotEqual) => self.same(first, operands[1], of).map(|same| truth(!same)),
            Op::Compare(Test::Less) => Ok(truth(self.text(first)? < self.text(operands[1])?)),
            Op::Compare(_) => Ok(truth(self.text(first)? <= self.text(operands[1])?)),
            &Op::Functor(functor) if [of, &site.result].contains(&&Type::SYMBOL) => {
                self.on_text(functor, site, operands)
            }
            &Op::Functor(functor) => {
                self.runtime.arithmetic.apply(functor, [of.kind(), site.result.kind()], operands).map_err(Halt::Failed)
            }
            &Op::Call(id) => self.call_host(id, operands),
            Op::Builtin(Builtin::Fail) => fail(String::from_utf8_lossy(&self.text(first)?)),
            Op::Builtin(Builtin::Mismatch) => fail(format!("no pattern takes {}", self.show(first, of)?)),
            &Op::Builtin(builtin) => self.builtin(builtin, site, operands),
            _ => unreachable!("the code does {op:?} itself"),
        }
    }

    fn builtin(&mut self, builtin: Builtin, site: &Site, operands: &[Word]) -> Served {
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
            // The code hands over only the number that has none.
            Abs => return Err(Halt::Failed(Refusal::overflow(format!("overflow in abs({})", i64::MIN)))),
            Atan2 => return Ok(self.narrow(from_float(to_float(operands[0]).atan2(to_float(operands[1]))))),
            #[cfg(feature = "functions")]
            _ if builtin.is_calendar() => return self.on_date(builtin, operands),
            Len if site.operands[0] == Type::SYMBOL => return self.on_string(builtin, operands),
            Split | Join | Trim | Lower | Upper | Replace | StartsWith | EndsWith | Find | Contains | Matches => {
                return self.on_string(builtin, operands);
            }
            _ => return self.on_container(builtin, site, operands),
        };
        Ok(self.narrow(from_float(function(to_float(operands[0])))))
    }

    /// A float as the program's word size holds it.
    pub(super) fn narrow(&self, float: Word) -> Word {
        if self.runtime.arithmetic.word_size() == WordSize::Bits32 {
            from_float((to_float(float) as f32).into())
        } else {
            float
        }
    }

    /// A value as a message shows it.
    pub(super) fn show(&mut self, value: Word, of: &Type) -> Served<String> {
        self.show_down_to(value, of, SHOWN_DEPTH)
    }

    fn show_down_to(&mut self, value: Word, of: &Type, depth: usize) -> Served<String> {
        Ok(match of {
            &Type::SYMBOL => quote(&self.text(value)?),
            Type::Bool => (value == truth(true)).to_string(),
            &Type::Record(shape) => {
                let Some((tag, fields)) = self.record(value)? else { return Ok("nil".into()) };
                let types = self.field_types(of, tag);
                let inner = |(&field, of)| match depth {
                    0 => Ok("...".into()),
                    _ => self.show_down_to(field, of, depth - 1),
                };
                let fields: Vec<String> = fields.iter().zip(types).map(inner).collect::<Served<_>>()?;
                match &self.runtime.shapes[shape].form {
                    Form::Branches(branches) => format!("${}({})", branches[tag as usize].name, fields.join(", ")),
                    _ => format!("[{}]", fields.join(", ")),
                }
            }
            _ => show(value, of.kind(), &self.runtime.symbols)?,
        })
    }

    fn call_host(&mut self, id: FunctorId, operands: &[Word]) -> Served {
        let (functor, mut texts) = (&self.runtime.functors[id], Vec::new());
        let (mut frame, is_text) = (functor.frame()?, |at: usize| functor.declared.parameters[at] == Kind::Symbol);
        for (at, &operand) in operands.iter().enumerate() {
            texts.push(if is_text(at) { self.text(operand)? } else { Rc::default() });
        }
        let name = &functor.declared.name;
        match frame.call(|at| if is_text(at) { at as Word } else { operands[at] }, |at| &texts[at as usize]) {
            Returned::Word(word) => Ok(word),
            Returned::Text(text) => self.new_text(text),
            Returned::Failed(fault) => Err(Halt::Failed(Refusal::of_closure(name, fault))),
            Returned::Nothing => {
                Err(Error::Limit(format!("`@{name}` gave a null pointer in the place of a symbol")).into())
            }
        }
    }
}
