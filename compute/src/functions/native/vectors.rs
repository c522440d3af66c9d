//! The length and the elements of a vector, which the code reaches without a service.

use std::mem::offset_of;

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::{InstBuilder, Value};
use draupnir_ir::{Builtin, Node, Op, Type};

use super::emitter::Emitter;
use crate::functions::machine::{self, Registers};

impl Emitter<'_, '_> {
    pub fn on_vector(&mut self, node: &Node, operands: &[(Value, &Type)]) -> Option<Value> {
        let (Op::Builtin(Builtin::Len | Builtin::Index | Builtin::Store), (vector, Type::Vector(of))) =
            (&node.op, operands[0])
        else {
            return None;
        };
        let call = self.call_machine(machine::elements as *const (), [vector, vector]);
        let first = self.builder.inst_results(call)[0];
        let length = self.load(self.registers, offset_of!(Registers, length));
        let Some(&(index, _)) = operands.get(1) else { return Some(length) };
        let is_inside = self.builder.ins().icmp(IntCC::UnsignedLessThan, index, length);
        let reach = |this: &mut Self| {
            let offset = this.builder.ins().imul_imm_s(index, 8);
            let address = this.builder.ins().iadd(first, offset);
            let Some(&(value, _)) = operands.get(2) else {
                let word = this.load(address, 0);
                return this.value_of(word, of);
            };
            let word = this.word_of(value, of);
            this.store(word, address, 0);
            word
        };
        Some(self.branch(is_inside, reach, |this| this.hand_over(node, operands)))
    }
}
