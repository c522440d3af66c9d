//! Random expressions of a given type.

use super::scope::{Header, Scope};
use super::ty::Ty::{self, *};
use super::ty::{CONTAINERS, PLAIN, PRIMITIVES};

/// The forms of a type. A capital after `#` is a hole, for the type that [`hole`] says, or with `T` for the same one.
fn forms(ty: Ty, is_tame: bool) -> Vec<&'static str> {
    const RING: &str = "(#T + #T); (#T + #T); (#T - #T); (#T * #T); min(#T, #T); max(#T, #T)";
    const BITS: &str = "(#T band #T); (#T bor #T); (#T bxor #T); (#T bshl #T); (#T bshr #T); (#T bshru #T); (bnot #T)";
    const LOGIC: &str = "(#T land #T); (#T lor #T); (#T lxor #T); (lnot #T); min(#T, #T, #T); abs(#T)";
    let [tame, wild]: [&[&str]; 2] = match ty {
        Number => [
            &[RING, RING, RING, "(- (#T + #T)); (#T band #T); to_number(#B); to_number(#U); strlen(#S)"],
            &[
                BITS,
                LOGIC,
                "(#T / 3); (#T % 4); (#T / (#T bor 1)); (#T % #T); (#T ^ 2); to_number(#F); as(#U + 0u, number)",
                "len(#S); find(#S, #S); #P.n; #P.n; #L.head; to_number(cat(\"1\", #S)); (#T + 0).max(#T)",
                "weekday(#T % 9999 * 99999); day(#T % 9999 * 99999); month(date(2024, 2, 29) + #T % 999 * 99999)",
            ],
        ],
        Unsigned => {
            [&[RING, RING, "to_unsigned(#N)"], &[BITS, LOGIC, "(#T / 2u); (#T % (#T bor 1u)); to_unsigned(#F)"]]
        }
        Float => [
            &[RING, "(#T / #T); (- #T); to_float(#N); to_float(#U); (#T * 2)"],
            &["abs(#T); sqrt(#T); floor(#T); ceil(#T); round(#T); exp(#T); ln(#T); sin(#T); atan2(#T, #T); (#T ^ 2.0)"],
        ],
        Symbol => [
            &["cat(#T, #T); (#T + #T); min(#T, #T); max(#T, #T); to_string(#N)"],
            &[
                "to_string(#F); to_string(#U); substr(#T, #N % 3, #N); trim(#T); lower(#T); #T.upper(); #P.s",
                "replace(#T, #T, #T); join(split(#T, #T), #T); join(sort(split(#T, \"\")), \"-\")",
            ],
        ],
        Bool => [
            &["(#T && #T); (#T && #T); (#T || #T); (!#T); (#T == #T)"],
            &[
                "starts_with(#S, #S); ends_with(#S, #S); contains(#S, #S); matches(\"a.*|[0-9]+\", #S); is_nan(#F)",
                "(#L != nil); (#P == [#N, #S]); (#N in [1, #N, 3]); price(#N, _, _); price(_, #S, _); price(#N, #S, _)",
            ],
        ],
        Pair => [&["@pair(#N, #S)"], &[]],
        List => [&["@cons(#N, #T); @cons(#N, nil)"], &["#T.tail"]],
        Shape => [&["$Line(#N); $Box(#F, [#N, #S]); $Box(#F, #P); $Box(#F, nil)"], &[]],
        Vector(Symbol) => [&["sort(#T); reverse(#T); split(#S, #S)"], &[]],
        Vector(_) => [&["sort(#T); reverse(#T)"], &[]],
        Colour | Dictionary(..) => [&[], &[]],
    };
    tame.iter().chain(wild.iter().filter(|_| !is_tame)).flat_map(|forms| forms.split("; ")).collect()
}

pub fn hole(letter: char) -> Option<Ty> {
    "NUFSBPLHC".find(letter).map(|at| [Number, Unsigned, Float, Symbol, Bool, Pair, List, Shape, Colour][at])
}

/// A form with a text in each of its holes.
pub fn fill(form: &str, mut text: impl FnMut(char) -> String) -> String {
    let mut pieces = form.split('#');
    let first = pieces.next().unwrap_or_default().to_owned();
    pieces.fold(first, |whole, piece| whole + &text(piece.as_bytes()[0].into()) + &piece[1..])
}

impl Scope<'_> {
    /// An expression that has its type wherever it stands, and that can be the operand of anything.
    pub fn expression(&self, ty: Ty, depth: usize) -> String {
        let random = &self.writer.random;
        let Some(depth) = depth.checked_sub(1).filter(|_| random.chance(85)) else { return self.leaf(ty) };
        let drawn = match random.below(20) {
            0..=9 if ty == Bool => Some(self.comparison(depth)),
            10 | 11 => {
                let [then, otherwise] = [(); 2].map(|()| self.expression(ty, depth));
                Some(format!("(if {} {{ {then} }} else {{ {otherwise} }})", self.expression(Bool, depth.max(1))))
            }
            _ if self.is_tame => None,
            12 => Some(format!("({})", self.selection(depth, |arm| arm.expression(ty, depth)))),
            13 | 14 => self.call(|callee| callee.result == ty && !callee.emits, depth),
            15..=17 => self.part(ty, depth),
            18 if ty == Number => self.change_on_the_way(depth),
            _ => None,
        };
        let form = || random.choose(forms(ty, self.is_tame)).map(|form| self.filled(form, ty, depth));
        drawn.or_else(form).unwrap_or_else(|| self.leaf(ty))
    }

    pub fn filled(&self, form: &str, ty: Ty, depth: usize) -> String {
        fill(form, |letter| self.expression(hole(letter).unwrap_or(ty), depth))
    }

    /// One for a place that says what its type is.
    pub fn value(&self, ty: Ty, depth: usize) -> String {
        let (random, inner) = (&self.writer.random, depth.saturating_sub(1));
        let some = |part: &dyn Fn() -> String| Vec::from_iter((0..random.below(4)).map(|_| part())).join(", ");
        match ty {
            _ if random.chance(50) => self.expression(ty, depth),
            Float | Unsigned if random.chance(15) => random.below(3).to_string(),
            Pair | List if random.chance(8) => "nil".into(),
            Pair => self.filled("[#N, #S]", ty, inner),
            List => format!("[{}, {}]", self.value(Number, inner), self.value(List, inner)),
            Vector(&element) => format!("[{}]", some(&|| self.value(element, inner))),
            Dictionary(&key, &of) => {
                format!("({{{}}})", some(&|| format!("{}: {}", self.value(key, inner), self.value(of, inner))))
            }
            _ => self.expression(ty, depth),
        }
    }

    pub fn leaf(&self, ty: Ty) -> String {
        let random = &self.writer.random;
        if let Some(variable) = self.variable(|it| it.ty == ty).filter(|_| random.chance(80)) {
            return variable.name;
        }
        match ty {
            Bool if random.chance(70) => self.comparison(0),
            Bool => random.chance(50).to_string(),
            Pair => self.filled("@pair(#N, #S)", ty, 0),
            List => self.filled("@cons(#N, nil)", ty, 0),
            Shape => self.filled(random.pick(&["$Dot()", "$Line(#N)", "$Box(#F, #P)"]), ty, 0),
            Colour => random.pick(&["$Red()", "$Green()", "$Blue()"]).into(),
            Vector(&element) if random.chance(50) => format!("repeat({}, {})", self.leaf(element), random.below(3)),
            Vector(&element) => format!("reverse([{}, {}])", self.leaf(element), self.leaf(element)),
            Dictionary(&key, &value) => format!("({{{}: {}}})", self.leaf(key), self.leaf(value)),
            _ => match self.writer.literal(ty) {
                negative if negative.starts_with('-') => format!("({negative})"),
                literal => literal,
            },
        }
    }

    fn comparison(&self, depth: usize) -> String {
        let random = &self.writer.random;
        let of_variable = self.variable(|it| it.ty != Bool).map(|it| it.ty).filter(|_| random.chance(75));
        let ty = of_variable.unwrap_or_else(|| random.pick(&PRIMITIVES));
        let signs = ["=", "!=", "==", "<", "<=", ">", ">="];
        let sign = random.pick(if PRIMITIVES.contains(&ty) { &signs } else { &signs[..3] });
        let right = match PRIMITIVES.contains(&ty) && random.chance(40) {
            true => self.writer.literal(ty),
            false => self.expression(ty, depth),
        };
        format!("({} {sign} {right})", self.expression(ty, depth))
    }

    /// A call of an earlier function that has no stream.
    pub fn call(&self, suits: impl Fn(&Header) -> bool, depth: usize) -> Option<String> {
        let callee =
            self.writer.random.choose(self.writer.headers.iter().filter(|it| it.streams().is_empty() && suits(it)))?;
        let arguments: Vec<String> = callee.parameters.iter().map(|&(ty, _)| self.value(ty, depth)).collect();
        Some(format!("@{}({})", callee.name, arguments.join(", ")))
    }

    /// Something that is read from a container, or a container of what another has.
    fn part(&self, ty: Ty, depth: usize) -> Option<String> {
        let random = &self.writer.random;
        let whole = self.variable(|it| it.ty.is_container()).map_or(random.pick(&CONTAINERS), |it| it.ty);
        let (name, operand) = (self.leaf(whole), |ty| self.expression(ty, depth));
        Some(match whole {
            Vector(&of) if of == ty && random.chance(10) => format!("{name}[{}]", random.below(2)),
            Vector(&of) if of == ty => {
                format!(
                    "(if len({name}) > 0 {{ {name}[({} band 7) % {name}.len()] }} else {{ {} }})",
                    operand(Number),
                    operand(ty)
                )
            }
            Dictionary(&key, &of) if of == ty && random.chance(5) => format!("{name}[{}]", operand(key)),
            Dictionary(&key, &of) if of == ty => format!("get({name}, {}, {})", operand(key), operand(ty)),
            Dictionary(key, _) if ty == Vector(key) => format!("keys({name})"),
            Dictionary(_, of) if ty == Vector(of) => format!("values({name})"),
            Vector(&member) | Dictionary(&member, _) if ty == Bool => format!("({} in {name})", operand(member)),
            _ if ty == Number => format!("len({name})"),
            _ => return None,
        })
    }

    /// A number that changes a variable, or leaves, while the operands around it are evaluated.
    fn change_on_the_way(&self, depth: usize) -> Option<String> {
        let (random, variable) = (&self.writer.random, self.variable(|it| it.is_mutable && it.ty == Number)?.name);
        let action = if random.chance(25) { self.exit() } else { format!("{variable} += 1;") };
        Some(self.filled(&format!("(if #B {{ {action} {variable} }} else {{ #T }})"), Number, depth))
    }

    /// A `match` of any value, with a text for each arm.
    pub fn selection(&self, depth: usize, arm: impl Fn(&Scope) -> String) -> String {
        let random = &self.writer.random;
        let ty = self.variable(|it| !it.ty.is_container()).map_or(random.pick(&PLAIN), |it| it.ty);
        let patterns: &[&str] = match ty {
            Number => &["0", "1 | 2", "-1", "#N"],
            Unsigned => &["0u", "1 | 2", "#U"],
            Float => &["0.0", "1", "#F"],
            Symbol => &["\"a\"", "\"\" | \"b\"", "#S"],
            Bool => &["true", "false"],
            Pair => &["nil", "[0, #S]", "[#N, \"a\"]", "[#N, #S]"],
            List => &["nil", "[#N, nil]", "[_, [#N, #L]]", "[#N, #L]"],
            Shape => &["$Dot()", "$Line(#N)", "$Line(0) | $Dot()", "$Box(#F, #P)", "$Box(_, [#N, #S])"],
            _ => &["$Red()", "$Green() | $Blue()", "$Blue()"],
        };
        let mut arms = Vec::new();
        for pattern in random.shuffled(patterns).into_iter().take(random.within(1..=3)) {
            let mut inner = self.clone();
            let pattern = fill(pattern, |letter| inner.declare(hole(letter).unwrap_or(ty), false));
            let guard = if random.chance(25) { format!(" if {}", inner.expression(Bool, 1)) } else { String::new() };
            arms.push(format!("{pattern}{guard} => {}", arm(&inner)));
        }
        format!("match {} {{ {}, _ => {} }}", self.expression(ty, depth), arms.join(", "), arm(self))
    }
}
