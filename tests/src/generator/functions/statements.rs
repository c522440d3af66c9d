//! Random statements. Every loop ends.

use super::expressions::{fill, hole};
use super::scope::{Scope, Variable};
use super::ty::Ty::{self, *};
use super::ty::{CONTAINERS, PLAIN};

/// Of the expressions in a statement.
const DEPTH: usize = 2;

impl Scope<'_> {
    /// Some statements that hold others to a depth, whose names stay in scope.
    pub fn statements(&mut self, depth: usize) -> String {
        (0..self.writer.random.within(1..=3)).map(|_| self.statement(depth) + "\n").collect()
    }

    pub fn block(mut self, depth: usize) -> String {
        format!("{{\n{}}}", self.statements(depth))
    }

    fn statement(&mut self, depth: usize) -> String {
        let (random, inner) = (&self.writer.random, depth.saturating_sub(1));
        let drawn = match random.below(if depth == 0 { 11 } else { 19 }) {
            0 => Some(self.declaration(random.chance(50))),
            1 => Some(self.destructuring()),
            2 => Some(format!("if {} {{ {} }}", self.expression(Bool, DEPTH), self.exit())),
            3..=5 if self.header.emits => Some(self.result()),
            11 | 12 => Some(format!("if {} {}", self.expression(Bool, DEPTH), self.clone().block(inner))),
            13 => {
                let [then, otherwise] = [(); 2].map(|()| self.clone().block(inner));
                Some(format!("if {} {then} else {otherwise}", self.expression(Bool, DEPTH)))
            }
            14 => Some(self.selection(1, |arm| arm.clone().block(inner))),
            15.. => Some(self.repetition(inner)),
            _ => self.change(),
        };
        drawn.unwrap_or_else(|| self.declaration(true))
    }

    /// Of a variable of any type. It may hide another.
    pub fn declaration(&mut self, is_mutable: bool) -> String {
        let random = &self.writer.random;
        let ty = match random.below(10) {
            0..=2 => random.pick(&CONTAINERS),
            3 => self.variable(|_| true).map_or(Number, |it| it.ty),
            _ if self.header.result.is_container() || random.chance(70) => random.pick(&PLAIN),
            _ => self.header.result,
        };
        let rest = match random.chance(50) {
            true => format!(": {ty} = {}", self.value(ty, DEPTH)),
            false => format!(" = {}", self.expression(ty, DEPTH)),
        };
        let name = self.variable(|_| true).filter(|_| random.chance(8)).map_or_else(|| self.fresh(), |it| it.name);
        self.variables.retain(|it| it.name != name);
        self.variables.push(Variable { name: name.clone(), ty, is_mutable });
        format!("{} {name}{rest};", if is_mutable { "var" } else { "let" })
    }

    fn destructuring(&mut self) -> String {
        let (value, is_mutable) = (self.expression(Pair, 1), self.writer.random.chance(50));
        let keyword = if is_mutable { "var" } else { "let" };
        format!("{keyword} [{}, {}] = {value};", self.declare(Number, is_mutable), self.declare(Symbol, is_mutable))
    }

    /// An `emit`, or the value of the body.
    pub fn result(&self) -> String {
        let value = self.value(self.header.result, DEPTH);
        if self.header.emits { format!("emit {value};") } else { format!("({value})") }
    }

    /// A statement that leaves.
    pub fn exit(&self) -> String {
        match self.writer.random.below(20) {
            0 => "fail(\"no\");".into(),
            1..=8 if self.is_in_loop => "continue;".into(),
            9..=15 if self.is_in_loop => "break;".into(),
            _ if self.header.emits => "return;".into(),
            _ => format!("return {};", self.value(self.header.result, 1)),
        }
    }

    /// An assignment, or a change of a container.
    fn change(&mut self) -> Option<String> {
        let Variable { name, ty, .. } = self.variable(|it| it.is_mutable)?;
        Some(self.change_of(&name, ty))
    }

    fn change_of(&mut self, place: &str, ty: Ty) -> String {
        let random = &self.writer.random;
        match (ty, random.below(10)) {
            (Number | Unsigned | Float, 0..=6) => {
                format!("{place} {}= {};", random.pick(&["+", "+", "+", "-", "*"]), self.value(ty, DEPTH))
            }
            (Symbol, 0..=3) => format!("{place} += {};", self.value(ty, 1)),
            (Pair, 0..=3) => self.change_of(&format!("{place}.n"), Number),
            (Pair, 4 | 5) => self.change_of(&format!("{place}.s"), Symbol),
            (List, 0..=5) => format!("{place} = [{}, {place}];", self.value(Number, 1)),
            (List, 6) => format!("if {place} != nil {{ {place}.head += 1; }}"),
            (Vector(&of), 0..=4) => format!("{place}.push({});", self.value(of, DEPTH)),
            (Vector(&of), 5) => {
                let (taken, mut inner) =
                    (random.pick(&["pop(#V)", "remove(#V, 0)"]).replace("#V", place), self.clone());
                format!("if len({place}) > 0 {{ let {} = {taken}; {}}}", inner.declare(of, false), inner.statements(0))
            }
            (Vector(&of), 6..=8) => {
                let (index, size) = (self.fresh(), format!("len({place})"));
                let naming = format!("let {index} = ({} band 7) % {size};", self.expression(Number, 1));
                format!("if {size} > 0 {{ {naming} {} }}", self.clone().change_of(&format!("{place}[{index}]"), of))
            }
            (Dictionary(&key, &of), 0..=4) => format!("{place}[{}] = {};", self.value(key, 1), self.value(of, DEPTH)),
            (Dictionary(&key, _), 5) => format!("remove({place}, {});", self.value(key, 1)),
            (Dictionary(&key, &of), 6..=8) => {
                let (name, mut inner) = (self.fresh(), self.clone());
                let (change, first) = (inner.change_of(&format!("{place}[{name}]"), of), self.value(of, 1));
                let naming = format!("let {name} = {};", self.expression(key, 1));
                format!("{naming} if {name} in {place} {{ {change} }} else {{ {place}[{name}] = {first}; }}")
            }
            _ => format!("{place} = {};", self.value(ty, DEPTH)),
        }
    }

    /// A loop over anything but a stream.
    fn repetition(&self, depth: usize) -> String {
        let (random, mut inner) = (&self.writer.random, self.turn());
        let emitter = random.choose(self.writer.headers.iter().filter(|it| it.emits && it.streams().is_empty()));
        let head = match (random.below(10), emitter) {
            (0, _) => {
                let (counter, condition) = (inner.declare(Number, false), self.expression(Bool, 1));
                return format!(
                    "var {counter} = 0; while {counter} < 4 && {condition} {{ {counter} += 1; {}}}",
                    inner.statements(depth)
                );
            }
            (1 | 2, _) => {
                let ranges = [
                    (Number, "0, #N % 4"),
                    (Number, "#N % 5, #N % 5, #N % 3"),
                    (Unsigned, "#U % 4u, 2u"),
                    (Float, "0.0, 1.0, 0.3"),
                ];
                let (ty, limits) = random.pick(&ranges);
                format!("{} in range({})", inner.declare(ty, false), self.filled(limits, ty, 1))
            }
            (3 | 4, _) => {
                let mut column = |ty| match random.below(5) {
                    0 => "_".into(),
                    1 | 2 => self.leaf(ty),
                    _ => inner.declare(ty, false),
                };
                fill("price(#N, #S, #F)", |letter| column(hole(letter).unwrap_or(Number)))
            }
            (5 | 6, Some(callee)) => {
                let call = self.call(|it| it.name == callee.name, 1).unwrap_or_default();
                format!("{} in {call}", inner.declare(callee.result, false))
            }
            _ => {
                let ty = self.variable(|it| it.ty.is_container()).map_or(random.pick(&CONTAINERS), |it| it.ty);
                let types = match ty {
                    Vector(&of) if random.chance(60) => vec![of],
                    Vector(&of) => vec![Number, of],
                    Dictionary(&key, &of) if random.chance(70) => vec![key, of],
                    Dictionary(&key, _) => vec![key],
                    _ => Vec::new(),
                };
                let names: Vec<String> = types.into_iter().map(|ty| inner.declare(ty, false)).collect();
                format!("{} in {}", names.join(", "), self.expression(ty, 1))
            }
        };
        format!("for {head} {}", inner.block(depth))
    }
}
