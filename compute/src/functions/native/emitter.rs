//! The frame of one function, its values, and its calls.

use std::collections::HashMap;
use std::mem::offset_of;

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::I64;
use cranelift_codegen::ir::{
    self, Block, InstBuilder, MemFlagsData, SigRef, StackSlot, StackSlotData, StackSlotKind, Value,
};
use cranelift_frontend::{FunctionBuilder, FunctionBuilderContext, Variable};
use cranelift_module::Module;
use draupnir_ir::{Constant, Function, FunctorId, Local, Node, Op, Span, Type};

use super::Unit;
use crate::functions::machine::{self, Registers};
use crate::functions::values::is_held;
use crate::functions::{Service, Site};

/// The words of a frame before its values.
const HEADER: i32 = 2;

pub(super) struct Emitter<'e, 'u> {
    pub unit: &'e mut Unit<'u>,
    pub function: &'e Function,
    pub builder: FunctionBuilder<'e>,
    pub registers: Value,
    frame: StackFrame,
    /// The row of the values that the heap must know of.
    frame_slot: StackSlot,
    /// The row of the operands of a call.
    operand_slot: StackSlot,
    service: SigRef,
    /// Takes the word of the result.
    pub exit: Block,
    pub scopes: Scopes,
}

/// The layout of a function's stack, which grows as its nodes are written.
#[derive(Default)]
struct StackFrame {
    /// Each local that has been used, with its place in the frame if the heap must know of it.
    variables: HashMap<Local, (Variable, Option<i32>)>,
    /// The number of the values that the heap must know of.
    places: i32,
    /// The places of the containers among them.
    containers: Vec<i32>,
    most_operands: usize,
}

/// What is open around the current node.
#[derive(Default)]
pub(super) struct Scopes {
    /// The labelled blocks, each with where it ends and with the number of `sums` that are outside it.
    pub labels: Vec<(Local, Block, usize)>,
    /// The floats that are being summed, each with its sum.
    pub sums: Vec<(Local, Value)>,
}

pub(super) fn emit(
    unit: &mut Unit,
    function: &Function,
    target: &mut ir::Function,
    scratch: &mut FunctionBuilderContext,
) {
    let mut builder = FunctionBuilder::new(target, scratch);
    let [entry, link, body, exit] = [(); 4].map(|()| builder.create_block());
    builder.append_block_params_for_function_params(entry);
    builder.append_block_param(exit, I64);
    builder.switch_to_block(entry);
    let [registers, arguments] = [0, 1].map(|at| builder.block_params(entry)[at]);
    builder.ins().jump(link, &[]);
    builder.switch_to_block(body);
    let [frame_slot, operand_slot] =
        [(); 2].map(|()| builder.create_sized_stack_slot(StackSlotData::new(StackSlotKind::ExplicitSlot, 8, 3)));
    let service = builder.import_signature(super::signature(unit.module, 3));
    let frame = StackFrame { most_operands: 1, ..StackFrame::default() };
    let scopes = Scopes::default();
    let mut emitter =
        Emitter { unit, function, builder, registers, frame, frame_slot, operand_slot, service, exit, scopes };
    emitter.take(&function.parameters, arguments, 0);
    if function.body.any(&|node| matches!(node.op, Op::Call(_))) {
        emitter.check_stack();
        emitter.burn_fuel(function.body.span);
    }
    let value = emitter.node(&function.body);
    emitter.give(value);
    emitter.finish(link, body);
}

impl Emitter<'_, '_> {
    /// Writes the two ends, which link the frame and unlink it, now that its size is known.
    fn finish(mut self, link: Block, body: Block) {
        let count = self.frame.places;
        let register = offset_of!(Registers, frame);
        self.builder.func.sized_stack_slots[self.frame_slot].size = 8 * (HEADER + count) as u32;
        self.builder.func.sized_stack_slots[self.operand_slot].size = 8 * self.frame.most_operands as u32;
        self.builder.switch_to_block(link);
        let outer = (count > 0).then(|| {
            let outer = self.load(self.registers, register);
            let own = self.address(self.frame_slot);
            let header = [outer, self.integer(count.into())];
            let values = header.into_iter().chain(std::iter::repeat_n(self.integer(0), count as usize));
            values.enumerate().for_each(|(at, value)| self.store(value, own, 8 * at));
            self.store(own, self.registers, register);
            outer
        });
        self.builder.ins().jump(body, &[]);
        self.builder.switch_to_block(self.exit);
        outer.into_iter().for_each(|outer| self.store(outer, self.registers, register));
        let result = self.builder.block_params(self.exit)[0];
        self.builder.ins().return_(&[result]);
        self.builder.seal_all_blocks();
        self.builder.finalize(self.unit.module.target_config());
    }

    pub fn integer(&mut self, value: i64) -> Value {
        self.builder.ins().iconst(I64, value)
    }

    pub fn load(&mut self, address: Value, offset: usize) -> Value {
        self.builder.ins().load(I64, MemFlagsData::trusted(), address, offset as i32)
    }

    pub fn store(&mut self, value: Value, address: Value, offset: usize) {
        self.builder.ins().store(MemFlagsData::trusted(), value, address, offset as i32);
    }

    fn address(&mut self, slot: StackSlot) -> Value {
        self.builder.ins().stack_addr(I64, slot, 0)
    }

    pub fn constant(&mut self, constant: &Constant) -> Value {
        match *constant {
            Constant::Number(value) => self.integer(value),
            Constant::Unsigned(bits) | Constant::Float(bits) => self.integer(bits as i64),
            _ => {
                self.unit.constants.push(constant.clone());
                let table = self.load(self.registers, offset_of!(Registers, constants));
                self.load(table, 8 * (self.unit.constants.len() - 1))
            }
        }
    }

    /// A new place in the frame.
    fn place(&mut self, is_container: bool) -> i32 {
        let place = self.frame.places;
        self.frame.places += 1;
        if is_container {
            self.frame.containers.push(place);
        }
        place
    }

    fn variable(&mut self, local: Local) -> (Variable, Option<i32>) {
        if let Some(&known) = self.frame.variables.get(&local) {
            return known;
        }
        let of = &self.function.locals[local];
        let new = (self.builder.declare_var(I64), is_held(of).then(|| self.place(of.is_container())));
        self.frame.variables.insert(local, new);
        new
    }

    pub fn get(&mut self, local: Local) -> Value {
        let (variable, _) = self.variable(local);
        self.builder.use_var(variable)
    }

    pub fn set(&mut self, local: Local, value: Value) {
        let (variable, place) = self.variable(local);
        self.builder.def_var(variable, value);
        place.into_iter().for_each(|place| self.hold_at(place, value));
    }

    /// Gives some locals the words at an address, after so many others.
    pub fn take(&mut self, locals: &[Local], address: Value, skipped: usize) {
        for (at, &local) in (skipped..).zip(locals) {
            let word = self.load(address, 8 * at);
            let value = self.value_of(word, &self.function.locals[local]);
            self.set(local, value);
        }
    }

    /// Keeps a value from being collected until the code comes here again.
    pub fn hold(&mut self, value: Value) -> Value {
        let place = self.place(false);
        self.hold_at(place, value);
        value
    }

    /// Writes one turn of a loop. The containers that it is the first to hold are garbage once it goes round.
    pub fn turn(&mut self, write: impl FnOnce(&mut Self)) {
        let outer = self.frame.containers.len();
        write(self);
        let nothing = self.integer(0);
        (outer..self.frame.containers.len()).for_each(|at| self.hold_at(self.frame.containers[at], nothing));
    }

    fn hold_at(&mut self, place: i32, value: Value) {
        let frame = self.address(self.frame_slot);
        self.store(value, frame, 8 * (HEADER + place) as usize);
    }

    /// The values of some nodes in turn, with their types.
    pub fn operands<'n>(&mut self, parts: &'n [Node]) -> Vec<(Value, &'n Type)> {
        let last_compound =
            parts.iter().rposition(|part| !matches!(part.op, Op::Get(_) | Op::Constant(_))).unwrap_or(0);
        let mut operand = |(at, part): (usize, &'n Node)| {
            let value = self.node(part);
            if at < last_compound && is_held(&part.of) {
                let place = self.place(part.of.is_container());
                self.hold_at(place, value);
            }
            (value, &part.of)
        };
        parts.iter().enumerate().map(&mut operand).collect()
    }

    /// Returns from the function.
    pub fn give(&mut self, value: Value) {
        let word = self.word_of(value, &self.function.result);
        self.builder.ins().jump(self.exit, &[word.into()]);
    }

    /// Puts the words of some values in a row, and gives its address.
    fn marshal(&mut self, operands: &[(Value, &Type)]) -> Value {
        self.frame.most_operands = self.frame.most_operands.max(operands.len());
        let row = self.address(self.operand_slot);
        for (at, &(value, of)) in operands.iter().enumerate() {
            let word = self.word_of(value, of);
            self.store(word, row, 8 * at);
        }
        row
    }

    /// The value of a call that has just been made. If it has halted, so does this function.
    fn result(&mut self, call: ir::Inst, of: &Type) -> Value {
        let word = self.builder.inst_results(call)[0];
        let onward = self.builder.create_block();
        let halted = self.load(self.registers, offset_of!(Registers, halted));
        self.builder.ins().brif(halted, self.exit, &[word.into()], onward, &[]);
        self.builder.switch_to_block(onward);
        self.builder.seal_block(onward);
        self.value_of(word, of)
    }

    pub fn serve(&mut self, service: Service, operands: &[(Value, &Type)], result: &Type, span: Span) -> Value {
        let row = self.marshal(operands);
        let site = self.integer(self.unit.sites.len() as i64);
        let operands = operands.iter().map(|&(_, of)| of.clone()).collect();
        self.unit.sites.push(Site { service, operands, result: result.clone(), span });
        let call = self.call_machine(machine::serve as *const (), [site, row]);
        self.result(call, result)
    }

    /// Calls a function of Rust that takes the registers and two words, and gives one.
    pub fn call_machine(&mut self, function: *const (), [first, second]: [Value; 2]) -> ir::Inst {
        let address = self.integer(function.expose_provenance() as i64);
        self.builder.ins().call_indirect(self.service, address, &[self.registers, first, second])
    }

    /// Has the machine carry out a node.
    pub fn hand_over(&mut self, node: &Node, operands: &[(Value, &Type)]) -> Value {
        self.serve(Service::Node(node.op.clone()), operands, &node.of, node.span)
    }

    pub fn call(&mut self, id: FunctorId, node: &Node, operands: &[(Value, &Type)]) -> Value {
        let (Some(callee), Some(declared)) = (&self.unit.functions[id], self.unit.ids[id]) else {
            return self.hand_over(node, operands);
        };
        if callee.emits {
            self.serve(Service::Gather, &[], &Type::Unit, node.span);
        }
        let row = self.marshal(operands);
        let target = self.unit.module.declare_func_in_func(declared, self.builder.func);
        let call = self.builder.ins().call(target, &[self.registers, row]);
        let value = self.result(call, &node.of);
        if callee.emits { self.serve(Service::Gathered, &[], &node.of, node.span) } else { value }
    }

    /// Calls a service only if a condition holds, which is rare.
    fn serve_if(&mut self, condition: Value, service: Service, span: Span) {
        self.rarely(condition, |this| _ = this.serve(service, &[], &Type::Unit, span));
    }

    /// Emits code, out of the usual way, that runs only if a condition holds.
    pub fn rarely(&mut self, condition: Value, emit: impl FnOnce(&mut Self)) {
        let [rare, onward] = [(); 2].map(|()| self.builder.create_block());
        self.builder.ins().brif(condition, rare, &[], onward, &[]);
        self.builder.set_cold_block(rare);
        self.builder.switch_to_block(rare);
        emit(self);
        self.builder.ins().jump(onward, &[]);
        self.builder.switch_to_block(onward);
    }

    pub fn burn_fuel(&mut self, span: Span) {
        let fuel = self.load(self.registers, offset_of!(Registers, fuel));
        let left = self.builder.ins().iadd_imm_s(fuel, -1);
        self.store(left, self.registers, offset_of!(Registers, fuel));
        let is_out = self.builder.ins().icmp_imm_s(IntCC::SignedLessThan, left, 1);
        self.serve_if(is_out, Service::Poll, span);
    }

    fn check_stack(&mut self) {
        let here = self.address(self.operand_slot);
        let end = self.load(self.registers, offset_of!(Registers, stack_end));
        let is_past = self.builder.ins().icmp(IntCC::UnsignedLessThan, here, end);
        let mut span = None;
        // A call of a function that may not end is the likeliest to be the recursion.
        self.function.body.walk(&mut |node| {
            let callee = if let Op::Call(id) = node.op { self.unit.functions[id].as_ref() } else { None };
            span = span.or(callee.filter(|it| it.effects.may_not_end).map(|_| node.span));
        });
        self.serve_if(is_past, Service::Deepen, span.unwrap_or(self.function.body.span));
    }
}
