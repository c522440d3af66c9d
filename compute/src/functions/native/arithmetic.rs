//! The operations that take a few instructions. Any other, and any that is about to fail, is the machine's.

use cranelift_codegen::ir::condcodes::{FloatCC, IntCC};
use cranelift_codegen::ir::types::{F32, F64, I32, I64};
use cranelift_codegen::ir::{InstBuilder, MemFlagsData, Value};
use draupnir_cursors::word;
use draupnir_ir::{Builtin, Functor, Kind, Node, Op, Test, Type, WordSize};

use super::emitter::Emitter;
use crate::functions::heap::HANDLE_BIT;
use crate::scalar::Arithmetic;

type Operands<'o> = &'o [(Value, &'o Type)];

/// The first operand and the last, which are the same if there is only one.
fn ends(operands: Operands) -> [Value; 2] {
    [operands[0].0, operands[operands.len() - 1].0]
}

impl Emitter<'_, '_> {
    pub fn word_of(&mut self, value: Value, of: &Type) -> Value {
        match of.kind() {
            Kind::Number => self.builder.ins().bxor_imm_s(value, i64::MIN),
            Kind::Float => {
                let float = self.float(value);
                let nan = self.integer(word::from_float(f64::NAN) as i64);
                let word = self.flip(value, value);
                let is_nan = self.builder.ins().fcmp(FloatCC::Unordered, float, float);
                self.builder.ins().select(is_nan, nan, word)
            }
            _ => value,
        }
    }

    pub fn value_of(&mut self, word: Value, of: &Type) -> Value {
        let sign = self.integer(i64::MIN);
        match of {
            Type::Bool => self.test(IntCC::NotEqual, word, sign),
            &Type::NUMBER => self.builder.ins().bxor(word, sign),
            &Type::FLOAT => {
                let inverse = self.builder.ins().bnot(word);
                self.flip(word, inverse)
            }
            _ => word,
        }
    }

    /// Inverts all bits if `decider` is negative, and else the first.
    fn flip(&mut self, bits: Value, decider: Value) -> Value {
        let spread = self.builder.ins().sshr_imm_s(decider, 63);
        let mask = self.builder.ins().bor_imm_s(spread, i64::MIN);
        self.builder.ins().bxor(bits, mask)
    }

    fn float(&mut self, bits: Value) -> Value {
        self.builder.ins().bitcast(F64, MemFlagsData::new(), bits)
    }

    /// The bits of a float, rounded to the word size.
    fn bits(&mut self, mut float: Value) -> Value {
        if self.unit.arithmetic.word_size() == WordSize::Bits32 {
            let single = self.builder.ins().fdemote(F32, float);
            float = self.builder.ins().fpromote(F64, single);
        }
        self.builder.ins().bitcast(I64, MemFlagsData::new(), float)
    }

    /// An integer, wrapped to the word size.
    fn wrap(&mut self, value: Value, kind: Kind) -> Value {
        if self.unit.arithmetic.word_size() == WordSize::Bits64 {
            return value;
        }
        let low = self.builder.ins().ireduce(I32, value);
        if kind == Kind::Number { self.builder.ins().sextend(I64, low) } else { self.builder.ins().uextend(I64, low) }
    }

    fn test(&mut self, condition: IntCC, one: Value, other: Value) -> Value {
        let holds = self.builder.ins().icmp(condition, one, other);
        self.builder.ins().uextend(I64, holds)
    }

    fn test_floats(&mut self, condition: FloatCC, one: Value, other: Value) -> Value {
        let [one, other] = [one, other].map(|bits| self.float(bits));
        let holds = self.builder.ins().fcmp(condition, one, other);
        self.builder.ins().uextend(I64, holds)
    }

    /// A node whose operands have been evaluated.
    pub fn operation(&mut self, node: &Node, operands: Operands) -> Value {
        // An operand that never has a value has no type either.
        if operands.iter().any(|(_, of)| **of == Type::Unit) {
            return self.integer(0);
        }
        let own = match (&node.op, operands.first().map(|(_, of)| of.kind())) {
            (&Op::Call(id), _) => Some(self.call(id, node, operands)),
            (&Op::Compare(test), _) => self.compare(test, node, operands),
            (_, Some(Kind::Record)) => self.on_vector(node, operands),
            (_, Some(Kind::Float)) => self.on_floats(node, operands),
            (_, Some(kind @ (Kind::Number | Kind::Unsigned))) => self.on_integers(node, kind, operands),
            _ => None,
        };
        own.unwrap_or_else(|| self.hand_over(node, operands))
    }

    fn compare(&mut self, test: Test, node: &Node, operands: Operands) -> Option<Value> {
        let &[(one, of), (other, _)] = operands else { return None };
        let (float, signed, unsigned) = match test {
            Test::Equal => (FloatCC::Equal, IntCC::Equal, IntCC::Equal),
            Test::NotEqual => (FloatCC::NotEqual, IntCC::NotEqual, IntCC::NotEqual),
            Test::Less => (FloatCC::LessThan, IntCC::SignedLessThan, IntCC::UnsignedLessThan),
            _ => (FloatCC::LessThanOrEqual, IntCC::SignedLessThanOrEqual, IntCC::UnsignedLessThanOrEqual),
        };
        Some(match of.kind() {
            Kind::Float => self.test_floats(float, one, other),
            Kind::Number => self.test(signed, one, other),
            Kind::Unsigned => self.test(unsigned, one, other),
            _ if signed != unsigned => return None,
            // Two ids are equal if their values are.
            _ => {
                let either = self.builder.ins().bor(one, other);
                let has_handle = self.builder.ins().band_imm_s(either, HANDLE_BIT as i64);
                self.branch(has_handle, |this| this.hand_over(node, operands), |this| this.test(signed, one, other))
            }
        })
    }

    fn on_floats(&mut self, node: &Node, operands: Operands) -> Option<Value> {
        let [first, last] = ends(operands);
        let [one, other] = [first, last].map(|bits| self.float(bits));
        let float = match node.op {
            Op::Functor(Functor::Add) => self.builder.ins().fadd(one, other),
            Op::Functor(Functor::Subtract) => self.builder.ins().fsub(one, other),
            Op::Functor(Functor::Multiply) => self.builder.ins().fmul(one, other),
            Op::Functor(Functor::Divide) => self.builder.ins().fdiv(one, other),
            Op::Functor(Functor::Negate) => self.builder.ins().fneg(one),
            Op::Builtin(Builtin::Abs) => self.builder.ins().fabs(one),
            Op::Builtin(Builtin::Sqrt) => self.builder.ins().sqrt(one),
            Op::Builtin(Builtin::IsNan) => return Some(self.test_floats(FloatCC::Unordered, first, first)),
            Op::Functor(functor @ (Functor::Min | Functor::Max)) => {
                let order = if functor == Functor::Min { FloatCC::GreaterThan } else { FloatCC::LessThan };
                let takes_last = self.builder.ins().fcmp(order, one, other);
                return Some(self.builder.ins().select(takes_last, last, first));
            }
            _ => return None,
        };
        Some(self.bits(float))
    }

    fn on_integers(&mut self, node: &Node, kind: Kind, operands: Operands) -> Option<Value> {
        let [one, mut other] = ends(operands);
        let is_signed = kind == Kind::Number;
        if self.unit.arithmetic == Arithmetic::Checked && node.may_overflow() {
            self.check(node, kind, operands);
        }
        let functor = match node.op {
            Op::Functor(functor) => functor,
            Op::Builtin(Builtin::Advance) => Functor::Add,
            Op::Builtin(Builtin::Abs) if is_signed => {
                return Some(self.builder.ins().iabs(one)).map(|it| self.wrap(it, kind));
            }
            Op::Builtin(Builtin::Abs) => return Some(one),
            _ => return None,
        };
        if matches!(functor, Functor::ShiftLeft | Functor::ShiftRight | Functor::ShiftRightUnsigned) {
            other = self.builder.ins().band_imm_s(other, i64::from(self.unit.arithmetic.word_size().bits()) - 1);
        }
        let value = match functor {
            Functor::Add => self.builder.ins().iadd(one, other),
            Functor::Subtract => self.builder.ins().isub(one, other),
            Functor::Multiply => self.builder.ins().imul(one, other),
            Functor::Negate => self.builder.ins().ineg(one),
            Functor::BitAnd => self.builder.ins().band(one, other),
            Functor::BitOr => self.builder.ins().bor(one, other),
            Functor::BitXor => self.builder.ins().bxor(one, other),
            Functor::BitNot => self.builder.ins().bnot(one),
            Functor::ShiftLeft => self.builder.ins().ishl(one, other),
            Functor::ShiftRight if is_signed => self.builder.ins().sshr(one, other),
            Functor::ShiftRight | Functor::ShiftRightUnsigned => {
                let bits = self.wrap(one, Kind::Unsigned);
                self.builder.ins().ushr(bits, other)
            }
            Functor::Min if is_signed => self.builder.ins().smin(one, other),
            Functor::Max if is_signed => self.builder.ins().smax(one, other),
            Functor::Min => self.builder.ins().umin(one, other),
            Functor::Max => self.builder.ins().umax(one, other),
            Functor::Divide | Functor::Remainder => return Some(self.divide(functor, node, is_signed, operands)),
            Functor::Convert if node.of == Type::FLOAT => {
                let ins = self.builder.ins();
                let float = if is_signed { ins.fcvt_from_sint(F64, one) } else { ins.fcvt_from_uint(F64, one) };
                return Some(self.bits(float));
            }
            _ => return None,
        };
        Some(self.wrap(value, kind))
    }

    /// Hands an operation on integers over to the machine if it may be about to overflow. The machine then ends the call,
    /// or else the operation goes on as if it were not checked.
    fn check(&mut self, node: &Node, kind: Kind, operands: Operands) {
        let [one, other] = ends(operands);
        let may_overflow = match node.op {
            Op::Functor(Functor::Add) => self.builder.ins().sadd_overflow(one, other).1,
            Op::Functor(Functor::Subtract) => self.builder.ins().ssub_overflow(one, other).1,
            Op::Functor(Functor::Multiply) => self.builder.ins().smul_overflow(one, other).1,
            Op::Functor(Functor::Negate) | Op::Builtin(Builtin::Abs) => {
                self.builder.ins().icmp_imm_s(IntCC::Equal, one, i64::MIN)
            }
            Op::Functor(Functor::ShiftLeft | Functor::ShiftRight | Functor::ShiftRightUnsigned) => {
                self.builder.ins().icmp_imm_s(IntCC::UnsignedGreaterThanOrEqual, other, i64::from(i64::BITS))
            }
            Op::Functor(Functor::Convert) if node.of == Type::FLOAT => {
                let magnitude = if kind == Kind::Number { self.builder.ins().iabs(one) } else { one };
                self.builder.ins().icmp_imm_s(IntCC::UnsignedGreaterThan, magnitude, 1i64 << f64::MANTISSA_DIGITS)
            }
            // The machine does the others in any case.
            _ => return,
        };
        self.rarely(may_overflow, |this| _ = this.hand_over(node, operands));
    }

    /// The processor would trap at a divisor of 0, and may at -1.
    fn divide(&mut self, functor: Functor, node: &Node, is_signed: bool, operands: Operands) -> Value {
        let [one, other] = ends(operands);
        let least = self.integer(is_signed.into());
        let moved = self.builder.ins().iadd(other, least);
        let may_trap = self.builder.ins().icmp(IntCC::UnsignedLessThanOrEqual, moved, least);
        let divide = |this: &mut Self| match (functor, is_signed) {
            (Functor::Divide, true) => this.builder.ins().sdiv(one, other),
            (Functor::Divide, false) => this.builder.ins().udiv(one, other),
            (_, true) => this.builder.ins().srem(one, other),
            (_, false) => this.builder.ins().urem(one, other),
        };
        self.branch(may_trap, |this| this.hand_over(node, operands), divide)
    }
}
