//! Loops that fold their items, and loops that only seem to.

use std::cell::Cell;

use super::Writer;
use super::expressions::{fill, hole};
use super::scope::{Header, Scope};
use super::ty::Ty::{self, *};

/// Steps whose order cannot show. `#V` is the variable, `#E` one term of the item, and other holes are further ones.
fn folding(ty: Ty) -> &'static [&'static str] {
    match ty {
        Number | Unsigned => &[
            "#V += #E;",
            "#V += 1;",
            "#V -= #E;",
            "#V = #E + #V;",
            "#V = #V + #E - #T;",
            "#V += #E; #V += #T;",
            "if #B { #V += #E; }",
            "if #B { #V += #E; } else { #V -= 1; }",
            "#V *= #E;",
            "#V = #V bxor #E;",
            "#V = #E bor #V;",
            "if #B { #V = #V band #E; }",
            "#V = max(#V, #E);",
            "#V = min(#E, #V);",
            "if #E > #V { #V = #E; }",
            "if #E <= #V { #V = #E; }",
            "#V = if #V < #E { #V } else { #E };",
            "if #B { #V = max(#V, #E); }",
        ],
        Float => {
            &["#V += #E;", "#V += 1.0;", "#V -= #E;", "if #B { #V += #E; }", "if #B { #V += #E; } else { #V -= #T; }"]
        }
        _ => &["#V = #V || #E;", "#V = #E && #V;", "if #E { #V = true; }", "if #E { #V = false; }"],
    }
}

/// Steps that look like those. `#W` is any variable of the same type, and `#X` leaves.
fn nearly_folding(ty: Ty) -> &'static [&'static str] {
    match ty {
        Number | Unsigned => &[
            "#V = #E - #V;",
            "#V = #V * 2 + #E;",
            "#V += #V + #E;",
            "#V = #E;",
            "if #B { #V = #E; }",
            "#V = #V * #E + 1;",
            "#V = (#V bxor #E) + #T;",
            "#V = (#V bor #E) band #T;",
            "#V = #V bshl 1 bor #E;",
            "#V = (#V + #E) / 2;",
            "#V += #W + #E;",
            "#V = #W + #E;",
            "#V += #E * #W;",
            "if #V < 5 { #V += #E; }",
            "if #W > #E { #V += 1; }",
            "if #V = 0 { #V = #E; }",
            "if #E > #W { #V = #T; }",
            "if #E > #V { #V = #E + 1; }",
            "if #E > #V { #V = #E; } else { #V += 1; }",
            "if #E != #V { #V = #E; }",
            "#V = max(#V + #E, 0);",
            "#V = max(#V, #E) + 1;",
            "#V = min(max(#V, #E), #T);",
            "#V += #E; #V = max(#V, #T);",
            "if #B { #V += #E; } else { #V = 0; }",
            "if #B { #V = min(#V, #E); } else { #V = max(#V, #E); }",
            "#V += #E; if #V > 6 { #X }",
            "if #B { #X } #V += #E;",
            "#V += 60 / #E;",
            "#V += #E; let unused = 60 / (#V - 3);",
            "#V += #E + #V - #V;",
            "#V = #V * 1 + #E * (#W * 0 + 1);",
            "let before = #V; #V = #E; #V += before;",
        ],
        Float => &[
            "#V = #V + #E + #T;",
            "#V = #E + #V;",
            "#V = #E - #V;",
            "#V += #E; #V += #T;",
            "#V *= #E;",
            "#V = #V * 0.5 + #E;",
            "#V += #W * #E;",
            "#V = max(#V, #E);",
            "if #E < #V { #V = #E; }",
            "if #V < 2.0 { #V += #E; }",
            "#V += #E; if #B { #X }",
        ],
        _ => {
            &["#V = #E;", "#V = !#V;", "#V = #V != #E;", "#V = !#V && #E;", "#V = #W || #E;", "#V = (#V || #E) && #T;"]
        }
    }
}

/// A function with one loop over its one stream.
pub struct Loop {
    pub header: Header,
    pub text: String,
    /// Whether it is of the kind that is promised to become aggregates.
    pub is_plain_fold: bool,
}

impl Writer {
    pub fn fold(&self) -> Loop {
        let random = &self.random;
        let (is_plain_fold, count) = (random.chance(45), random.pick(&[1, 1, 1, 2, 2, 3]));
        let first = random.pick(&[Number, Number, Number, Number, Unsigned, Float, Float, Bool]);
        let types = Vec::from_iter(
            (0..count).map(|at| if at > 0 && random.chance(40) { random.pick(&[Number, Float, Bool]) } else { first }),
        );
        let item = if random.chance(60) { first } else { random.pick(&[Number, Pair, Pair, Symbol]) };
        let mut parameters = vec![(item, true)];
        parameters.extend(random.chance(35).then(|| (random.pick(&[Number, first]), false)));
        let result = if count == 1 && first != Bool { first } else { Symbol };
        let header = Header { emits: random.chance(15), ..self.header(random.shuffled(parameters), result) };

        let names = Cell::new(0);
        let mut outer = Scope::new(self, &header, &names);
        outer.is_tame = true;
        let (mut text, mut turn) = (String::new(), outer.turn());
        let state: Vec<(String, Ty)> = types.iter().map(|&ty| (outer.fresh(), ty)).collect();
        for (name, ty) in &state {
            let is_zero = *ty != Bool && (random.chance(50) || *ty == Float && is_plain_fold);
            text += &format!("var {name}: {ty} = {};\n", if is_zero { "0".into() } else { outer.expression(*ty, 1) });
        }
        if !is_plain_fold && random.chance(15) {
            text += &format!("if {} {{ {} }}\n", outer.expression(Bool, 1), outer.exit());
        }
        let pattern = turn.item(item);
        let mut steps = String::new();
        let odd = random.below(count);
        for (at, (name, ty)) in state.iter().enumerate() {
            let is_odd = !is_plain_fold && (at == odd || random.chance(25));
            let term = turn.term_of_item(*ty);
            let form = random.pick(if is_odd { nearly_folding(*ty) } else { folding(*ty) });
            steps += &fill(form, |letter| match letter {
                'V' => name.clone(),
                'W' => random.choose(state.iter().filter(|it| it.1 == *ty)).map_or(name, |it| &it.0).clone(),
                'E' => term.clone(),
                'X' => turn.exit(),
                _ => turn.term_of_item(hole(letter).unwrap_or(*ty)),
            });
            steps.push('\n');
        }
        let stream = header.parameters.iter().position(|it| it.1).unwrap_or_default();
        let repetition = format!("for {pattern} in p{stream} {{\n{}}}\n", turn.filtered(steps));
        text += &match !is_plain_fold && random.chance(10) {
            true => format!("if {} {{ {repetition} }}\n", outer.expression(Bool, 1)),
            false => repetition,
        };
        let shown = |(name, ty): &(String, Ty)| {
            format!("to_string({})", if *ty == Bool { format!("to_number({name})") } else { name.clone() })
        };
        let value = if result == Symbol {
            state.iter().map(shown).collect::<Vec<_>>().join(" + \" \" + ")
        } else {
            state[0].0.clone()
        };
        text += &if header.emits { format!("emit {value};\n{}\n", outer.result()) } else { format!("{value}\n") };
        Loop { text: header.define(&text), header, is_plain_fold }
    }
}

impl Scope<'_> {
    /// Declares an item, and gives its pattern.
    pub fn item(&mut self, ty: Ty) -> String {
        match ty == Pair && self.writer.random.chance(60) {
            true => format!("[{}, {}]", self.declare(Number, false), self.declare(Symbol, false)),
            false => self.declare(ty, false),
        }
    }

    /// A short term that mostly depends on the latest variable.
    fn term_of_item(&self, ty: Ty) -> String {
        let random = &self.writer.random;
        let Some(item) = self.variable(|_| true).filter(|_| random.chance(75)) else { return self.expression(ty, 1) };
        let (name, is_same) = (item.name, item.ty == ty);
        let number = match item.ty {
            _ if is_same => return name,
            Pair => format!("{name}.n"),
            Symbol => format!("strlen({name})"),
            Number | Unsigned | Float | Bool => format!("to_number({name})"),
            _ => return self.expression(ty, 1),
        };
        match ty {
            Number => number,
            Bool => format!("({number} {} {})", random.pick(&["<", ">", "=", "!="]), random.below(4)),
            _ => format!("to_{ty}({number})"),
        }
    }

    /// The statements of a turn, perhaps behind a test.
    pub fn filtered(&self, steps: String) -> String {
        let (random, name) = (&self.writer.random, self.fresh());
        let test = self.term_of_item(Bool);
        match random.below(12) {
            0 => format!("if {test} {{ continue; }}\n{steps}"),
            1 => format!("if {test} {{\n{steps}}}\n"),
            2 => format!("let {name} = {test}; if {name} {{}} else {{\n{steps}}}\n"),
            _ => steps,
        }
    }
}
