//! Random functions of each shape.

use std::cell::Cell;

use super::Writer;
use super::scope::{Header, Scope};
use super::ty::Ty::{self, *};
use super::ty::{CONTAINERS, PLAIN, PRIMITIVES};

/// A function, and its text.
pub type Written = (Header, String);

impl Writer {
    /// What the next function gets.
    pub fn header(&self, parameters: Vec<(Ty, bool)>, result: Ty) -> Header {
        Header { name: format!("f{}", self.headers.len()), parameters, result, emits: false, allowance: "" }
    }

    fn values(&self, count: usize, types: &[Ty]) -> Vec<(Ty, bool)> {
        (0..count).map(|_| (self.random.pick(types), false)).collect()
    }

    fn define(&self, header: Header, body: impl FnOnce(Scope) -> String) -> Written {
        let text = header.define(&body(Scope::new(self, &header, &Cell::new(0))));
        (header, text)
    }

    /// A function that is short enough to become a part of its rule.
    pub fn formula(&self) -> Written {
        let (random, result) =
            (&self.random, self.random.pick(&[Number, Number, Unsigned, Float, Symbol, Bool, Bool, Bool]));
        let own = if result == Bool { random.pick(&PRIMITIVES) } else { result };
        let parameters = [vec![(own, false)], self.values(random.below(3), &[own, own, own, Number, Bool])].concat();
        self.define(self.header(parameters, result), |mut scope| {
            scope.is_tame = random.chance(80);
            let mut text = String::new();
            if random.chance(30) {
                let value = scope.expression(own, 2);
                text += &format!("let {} = {value};\n", scope.declare(own, false));
            }
            if random.chance(15) {
                text += &format!("if {} {{ return {}; }}\n", scope.expression(Bool, 1), scope.expression(result, 1));
            }
            text + &scope.expression(result, random.within(1..=3)) + "\n"
        })
    }

    /// One with no stream. Only another function can call one that takes or gives a container.
    pub fn procedure(&self) -> Written {
        let random = &self.random;
        let (emits, types) =
            (random.chance(35), [&PLAIN[..], if random.chance(20) { &CONTAINERS } else { &[] }].concat());
        let result = random.pick(if emits { &PLAIN } else { &types });
        self.define(Header { emits, ..self.header(self.values(random.within(1..=3), &types), result) }, |mut scope| {
            scope.state() + &scope.statements(2) + &scope.finish()
        })
    }

    pub fn recursion(&self) -> Written {
        let (emits, result) = (self.random.chance(30), self.random.pick(&PLAIN));
        self.define(Header { emits, ..self.header(vec![(Number, false), (result, false)], result) }, |mut scope| {
            // An emitter that recurses runs to its end before its caller's loop starts, which only a failure would show.
            scope.is_tame = emits;
            let call = format!("@{}((p0 band 3) - 1, {})", scope.header.name, scope.value(result, 2));
            let (last, name) = (scope.value(result, 1), scope.declare(result, false));
            match emits {
                true => format!("emit p1;\nif p0 band 3 != 0 {{ for {name} in {call} {{ {} }} }}\n", scope.result()),
                false => format!("if p0 band 3 = 0 {{ return {last}; }}\nlet {name} = {call};\n{}\n", scope.result()),
            }
        })
    }

    /// One with streams. It may hand them on to an earlier one.
    pub fn streaming(&self) -> Written {
        let random = &self.random;
        let callee =
            random.choose(self.headers.iter().filter(|it| !it.streams().is_empty())).filter(|_| random.chance(45));
        let own = || (0..random.pick(&[1, 1, 1, 2, 2, 3])).map(|_| random.pick(&PLAIN)).collect();
        let streams: Vec<Ty> = callee.map_or_else(own, Header::streams);
        let parameters = streams.iter().map(|&ty| (ty, true)).chain(self.values(random.below(2), &PLAIN)).collect();
        let (emits, allowance) = (random.chance(50), random.pick(&["", "", "replay", "collect", "collect"]));
        let needed = callee.map_or("", |it| it.allowance);
        let allowance = if allowance == "collect" || needed.is_empty() { allowance } else { needed };
        self.define(Header { emits, allowance, ..self.header(parameters, random.pick(&PLAIN)) }, |mut scope| {
            let mut text = scope.state();
            for _ in 0..if allowance.is_empty() { 1 } else { random.within(1..=2) } {
                text += &match callee.filter(|_| random.chance(80)) {
                    Some(callee) => scope.hand_on(callee),
                    None => scope.read(&streams),
                };
            }
            text + &scope.finish()
        })
    }
}

impl Scope<'_> {
    fn state(&mut self) -> String {
        (0..self.writer.random.within(1..=3)).map(|_| self.declaration(true) + "\n").collect()
    }

    /// Ends a body. Mostly, what it gives shows the last value of each variable.
    fn finish(&mut self) -> String {
        let (hash, ty) = (self.fresh(), self.header.result);
        let shown = self.variables.iter().filter(|it| it.is_mutable).map(|it| self.digest(&hash, &it.name, it.ty));
        let text = format!("var {hash} = 0;\n{}", shown.collect::<String>());
        let value = match ty {
            _ if self.writer.random.chance(25) => return self.result() + "\n",
            Number => hash,
            Unsigned | Float => format!("to_{ty}({hash} % 99991)"),
            Symbol => format!("to_string({hash})"),
            Bool => format!("{hash} % 2 == 0"),
            Pair => format!("([{hash}, {}])", self.leaf(Symbol)),
            List => format!("([{hash}, {}])", self.leaf(List)),
            Shape => format!("$Line({hash})"),
            _ => return self.result() + "\n",
        };
        text + &if self.header.emits { format!("emit {value};\n") } else { value + "\n" }
    }

    /// Statements that mix a value into a number.
    fn digest(&self, hash: &str, value: &str, ty: Ty) -> String {
        let [one, other] = [(); 2].map(|()| self.fresh());
        let inner = |name, ty| self.digest(hash, name, ty);
        let number = match ty {
            Number | Unsigned | Bool => format!("to_number({value})"),
            Float => format!("as({value} + 0.0, number)"),
            Symbol => format!("len({value}) + 7 * find({value}, \"b\") + 3 * find({value}, \"1\")"),
            Colour => format!("match {value} {{ $Red() => 1, $Green() => 2, $Blue() => 3 }}"),
            Pair => format!("match {value} {{ nil => 5, [{one}, {other}] => {one} + len({other}) }}"),
            List => {
                format!("match {value} {{ nil => 5, [{one}, nil] => {one}, [{one}, [{other}, _]] => {one} - {other} }}")
            }
            Shape => {
                format!("match {value} {{ $Dot() => 1, $Line({one}) => {one}, $Box({one}, _) => to_number({one}) }}")
            }
            Vector(&of) => return format!("for {one} in {value} {{ {} }}\n", inner(&one, of).trim_end()),
            Dictionary(&key, &of) => {
                return format!("for {one}, {other} in {value} {{\n{}{}}}\n", inner(&one, key), inner(&other, of));
            }
        };
        format!("{hash} = {hash} * 31 + {number};\n")
    }

    /// A turn of a loop over a stream, after its pattern. Without `collect`, nothing that outlives it may grow.
    fn turn_for(&self, item: Ty) -> (String, String) {
        let (random, mut turn) = (&self.writer.random, self.turn());
        turn.variables
            .iter_mut()
            .for_each(|it| it.is_mutable &= it.ty.is_fixed() || self.header.allowance == "collect");
        let pattern = turn.item(item);
        let (before, mut steps) = (turn.clone(), String::new());
        if let Some(latest) = self.variable(|it| it.is_mutable && it.ty == item).filter(|_| !pattern.starts_with('[')) {
            steps += &if random.chance(50) { format!("{} = {pattern};\n", latest.name) } else { String::new() };
        }
        // So that the order of the items shows.
        if let Some(hash) = self.variable(|it| it.is_mutable && it.ty == Number).filter(|_| random.chance(70)) {
            steps.extend(turn.variables.last().map(|it| turn.digest(&hash.name, &it.name, it.ty)));
        }
        steps += &turn.statements(random.below(3));
        (pattern, format!("{{\n{}}}\n", before.filtered(steps)))
    }

    fn read(&mut self, streams: &[Ty]) -> String {
        let (random, allowance) = (&self.writer.random, self.header.allowance);
        let one = random.below(streams.len());
        if allowance == "collect" && random.chance(30) {
            let ((pattern, turn), change) = (self.turn_for(streams[one]), random.pick(&["sort", "reverse"]));
            return format!("for {pattern} in {change}(p{one}) {turn}");
        }
        if streams.len() == 1 || !allowance.is_empty() && random.chance(40) {
            let (pattern, turn) = self.turn_for(streams[one]);
            return format!("for {pattern} in p{one} {turn}");
        }
        let arm = |at: usize| {
            let (pattern, turn) = self.turn_for(streams[at]);
            format!("{pattern} in p{at} => {turn}")
        };
        format!("merge {{\n{}}}\n", random.shuffled(0..streams.len()).into_iter().map(arm).collect::<String>())
    }

    fn hand_on(&mut self, callee: &Header) -> String {
        let mut streams = (0..).map(|at| format!("p{at}"));
        let argument = |&(ty, is_stream): &(Ty, bool)| if is_stream { streams.next() } else { Some(self.value(ty, 1)) };
        let call = format!(
            "@{}({})",
            callee.name,
            callee.parameters.iter().filter_map(argument).collect::<Vec<_>>().join(", ")
        );
        if !callee.emits {
            return format!("var {} = {call};\n", self.declare(callee.result, true));
        }
        let (pattern, turn) = self.turn_for(callee.result);
        format!("for {pattern} in {call} {turn}")
    }
}
