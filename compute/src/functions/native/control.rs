//! Branches, loops and the other statements.

use std::mem::offset_of;

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::I64;
use cranelift_codegen::ir::{InstBuilder, Value};
use draupnir_ir::{Kind, Local, Node, Op, Span, Type};

use super::emitter::Emitter;
use crate::functions::machine::Registers;
use crate::functions::{Service, item_width};

/// Passes the handle of a reader or a sum as it is.
const HANDLE: Type = Type::Plain(Kind::Unsigned);

impl Emitter<'_, '_> {
    /// The value of a node, which is zero if it has none.
    pub fn node(&mut self, node: &Node) -> Value {
        match &node.op {
            Op::Constant(constant) => return self.constant(constant),
            &Op::Get(local) => return self.get(local),
            Op::Sequence if !node.parts.is_empty() => {
                let values: Vec<Value> = node.parts.iter().map(|part| self.node(part)).collect();
                return values[values.len() - 1];
            }
            Op::Sequence => {}
            Op::If => {
                let condition = self.node(&node.parts[0]);
                return self.branch(condition, |this| this.node(&node.parts[1]), |this| this.node(&node.parts[2]));
            }
            &Op::Set(local) => {
                let value = self.node(&node.parts[0]);
                self.set(local, value);
            }
            &Op::Block(label) => {
                let end = self.builder.create_block();
                self.scopes.labels.push((label, end, self.scopes.sums.len()));
                self.node(&node.parts[0]);
                self.scopes.labels.pop();
                self.builder.ins().jump(end, &[]);
                self.builder.switch_to_block(end);
            }
            Op::Exit(label) => {
                let &(_, end, outer_sums) =
                    self.scopes.labels.iter().rfind(|it| it.0 == *label).expect("it is inside its block");
                self.round_sums(outer_sums, node.span);
                self.builder.ins().jump(end, &[]);
                self.go_nowhere();
            }
            Op::Return => {
                let value = if let Some(value) = node.parts.first() { self.node(value) } else { self.integer(0) };
                self.give(value);
                self.go_nowhere();
            }
            Op::Loop(_) => {
                let top = self.builder.create_block();
                self.builder.ins().jump(top, &[]);
                self.builder.switch_to_block(top);
                self.turn(|this| _ = this.node(&node.parts[0]));
                self.burn_fuel(node.span);
                self.builder.ins().jump(top, &[]);
                self.go_nowhere();
            }
            Op::Items(arms) => self.items(node, arms),
            Op::Tuples(_, locals) => {
                let (turn, key) = node.parts.split_last().expect("a loop has a body");
                let key = self.operands(key);
                self.rows(node, &key, locals.len(), |this, row| {
                    this.take(locals, row, 0);
                    this.node(turn);
                });
            }
            Op::Summing(locals) => self.summing(node, locals),
            Op::Accumulate(local) => {
                let addend = self.node(&node.parts[0]);
                let &(_, sum) = self.scopes.sums.iter().rfind(|it| it.0 == *local).expect("it is inside its loop");
                self.hand_over(node, &[(sum, &HANDLE), (addend, &Type::FLOAT)]);
            }
            _ => {
                let operands = self.operands(&node.parts);
                return self.operation(node, &operands);
            }
        }
        self.integer(0)
    }

    /// Goes on in a block that nothing leads to.
    fn go_nowhere(&mut self) {
        let nowhere = self.builder.create_block();
        self.builder.switch_to_block(nowhere);
    }

    pub fn branch(
        &mut self,
        condition: Value,
        then: impl FnOnce(&mut Self) -> Value,
        otherwise: impl FnOnce(&mut Self) -> Value,
    ) -> Value {
        let [first, second, end] = [(); 3].map(|()| self.builder.create_block());
        self.builder.ins().brif(condition, first, &[], second, &[]);
        self.builder.switch_to_block(first);
        let value = then(self);
        self.builder.ins().jump(end, &[value.into()]);
        self.builder.switch_to_block(second);
        let value = otherwise(self);
        self.builder.ins().jump(end, &[value.into()]);
        let value = self.builder.append_block_param(end, I64);
        self.builder.switch_to_block(end);
        value
    }

    fn items(&mut self, node: &Node, arms: &[(usize, Vec<Local>)]) {
        let has_tag = self.function.streams.len() > 1;
        self.rows(node, &[], item_width(self.function), |this, row| {
            for ((stream, locals), turn) in arms.iter().zip(&node.parts) {
                let stream = this.integer(*stream as i64);
                let tag = if has_tag { this.load(row, 0) } else { stream };
                let is_own = this.builder.ins().icmp(IntCC::Equal, tag, stream);
                let take = |this: &mut Self| (this.take(locals, row, has_tag.into()), this.node(turn)).1;
                this.branch(is_own, take, |_| stream);
            }
        });
    }

    /// A loop over the rows of the reader that the machine gives for a node. `turn` takes the address of each.
    fn rows(&mut self, node: &Node, key: &[(Value, &Type)], width: usize, turn: impl FnOnce(&mut Self, Value)) {
        let reader = self.serve(Service::Node(node.op.clone()), key, &HANDLE, node.span);
        let [advance, shown, each, done] = [(); 4].map(|()| self.builder.create_block());
        let reader = self.hold(reader);
        self.builder.ins().jump(advance, &[]);
        self.builder.switch_to_block(advance);
        let has_rows = self.serve(Service::Advance, &[(reader, &HANDLE)], &Type::Bool, node.span);
        self.builder.ins().brif(has_rows, shown, &[], done, &[]);
        self.builder.switch_to_block(shown);
        let [first, end] = [0, 8].map(|offset| self.load(self.registers, offset_of!(Registers, window) + offset));
        self.builder.ins().jump(each, &[first.into()]);
        let row = self.builder.append_block_param(each, I64);
        self.builder.switch_to_block(each);
        self.turn(|this| turn(this, row));
        let next = self.builder.ins().iadd_imm_s(row, 8 * width as i64);
        let has_more = self.builder.ins().icmp(IntCC::UnsignedLessThan, next, end);
        self.builder.ins().brif(has_more, each, &[next.into()], advance, &[]);
        self.builder.switch_to_block(done);
    }

    fn summing(&mut self, node: &Node, locals: &[Local]) {
        let outer = self.scopes.sums.len();
        for &local in locals {
            let start = self.get(local);
            let sum = self.serve(Service::StartSum, &[(start, &Type::FLOAT)], &HANDLE, node.span);
            let sum = self.hold(sum);
            self.scopes.sums.push((local, sum));
        }
        self.node(&node.parts[0]);
        self.round_sums(outer, node.span);
        self.scopes.sums.truncate(outer);
    }

    /// Gives the floats of the sums from one on their values.
    fn round_sums(&mut self, first: usize, span: Span) {
        for at in first..self.scopes.sums.len() {
            let (local, sum) = self.scopes.sums[at];
            let value = self.serve(Service::EndSum, &[(sum, &HANDLE)], &Type::FLOAT, span);
            self.set(local, value);
        }
    }
}
