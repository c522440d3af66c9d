//! Random rules that call a function.

use std::collections::BTreeSet;

use super::Writer;
use super::data::{RECORDS, declaration};
use super::expressions::{fill, hole};
use super::scope::Header;
use super::ty::Ty::{self, *};

/// The columns that some terms name.
pub type Named = BTreeSet<char>;

impl Writer {
    /// A term over the columns of `boxed`.
    pub fn term(&self, ty: Ty, named: &mut Named) -> String {
        let forms: &[&str] = match ty {
            Number => &["#n", "#n", "#n", "#n", "#t", "#n - #t", "#n * 3", "#N"],
            Unsigned => &["#u", "#u", "#u", "to_unsigned(#n)"],
            Float => &["#f", "#f", "#f", "#f * 0.5", "to_float(#n)"],
            Symbol => &["#s", "#s", "#s", "cat(#s, to_string(#t))", "#S"],
            Bool => &["#n", "#t band 1", "#n band 1"],
            Pair => &["[#n, #s]", "[#n, #s]", "[#t + 1, \"a\"]", "#p"],
            List => &["[#n, [#t, nil]]", "[#n, #l]", "#l"],
            Shape => &["#h", "#h", "$Line(#n)"],
            _ => &["#c"],
        };
        self.filled(self.random.pick(forms), named)
    }

    /// A small letter after `#` is a column, and a capital a literal.
    fn filled(&self, form: &str, named: &mut Named) -> String {
        fill(form, |letter| {
            named.extend(letter.is_lowercase().then_some(letter));
            hole(letter).map_or(letter.to_string(), |ty| self.literal(ty))
        })
    }

    /// A term whose only variable is `g`.
    pub fn outer_term(&self, ty: Ty) -> String {
        let forms: &[&str] = match ty {
            Number => &["#g", "#g", "#g - 2", "#N"],
            Unsigned => &["to_unsigned(#g)", "#U"],
            Float => &["to_float(#g)", "#F"],
            Symbol => &["to_string(#g)", "#S", "#S"],
            Bool => &["#g", "#g band 1", "1"],
            Pair => &["[#g, #S]"],
            List => &["[#g, nil]", "nil"],
            Shape => &["$Line(#g)", "$Dot()"],
            _ => &["$Red()", "$Blue()"],
        };
        self.filled(self.random.pick(forms), &mut Named::new())
    }

    /// An atom with some columns named, and perhaps others.
    pub fn atom(&self, named: &Named) -> String {
        let is_named = |name: &str| named.iter().any(|&letter| name.starts_with(letter));
        let is_boxed = RECORDS.iter().any(|it| is_named(it.0));
        let columns = self.columns.iter().map(|it| it.0).chain(RECORDS.iter().map(|it| it.0).filter(|_| is_boxed));
        let (random, names_all) = (&self.random, self.random.chance(30));
        // Records must not break ties, so all that they follow from is named.
        let columns = columns.map(|name| match name {
            _ if is_named(name) => name.to_owned(),
            _ if names_all || is_boxed => format!("_{name}{}", self.count()),
            _ => "_".into(),
        });
        let relation = if is_boxed { "boxed" } else { random.pick(&["item", "item", "other"]) };
        format!("{relation}({})", columns.collect::<Vec<_>>().join(", "))
    }

    /// A call with terms over the columns for its arguments.
    fn plain_call(&self, callee: &Header, named: &mut Named) -> String {
        let arguments: Vec<String> = callee.parameters.iter().map(|&(ty, _)| self.term(ty, named)).collect();
        format!("@{}({})", callee.name, arguments.join(", "))
    }

    /// The body that gives the items of one stream. It is grouped by the columns that are named outside it.
    fn source(&self, mut named: Named, group: &str) -> String {
        let (random, mut literals) = (&self.random, Vec::new());
        literals.push(self.filled(group, &mut named));
        let others = [
            "#n > 0",
            "#s != \"a\"",
            "price(#t, _, _)",
            "price(_, #s, _#)",
            "!price(#n, _, _)",
            "_# = range(0, #t % 3)",
        ];
        if random.chance(30) {
            literals.push(self.filled(&random.pick(&others).replace("_#", &format!("_x{}", self.count())), &mut named));
        }
        let is_callable = |it: &&Header| it.streams().is_empty() && is_for_rules(it) && (it.emits || it.result == Bool);
        if let Some(callee) = random.choose(self.headers.iter().filter(is_callable)).filter(|_| random.chance(20)) {
            let call = self.plain_call(callee, &mut named);
            match callee.result {
                // The order of records is left open.
                Pair | List | Shape => {}
                _ if callee.emits => literals.push(format!("_x{} = {call}", self.count())),
                _ => literals.push(call),
            }
        }
        literals.push(self.atom(&named));
        random.shuffled(literals.into_iter().filter(|it| it.len() > 1)).join(", ")
    }

    /// A call with a body.
    fn stream_call(&self, callee: &Header, group: &str) -> String {
        let (random, mut keys) = (&self.random, Named::new());
        let mut key = |_| {
            let term = self.filled(
                random.pick(&["#t", "#t", "#s", "#s", "#n", "#u", "#f", "#n % 3", "cat(#s, \"b\")"]),
                &mut keys,
            );
            term + random.pick(&["", "", " desc"])
        };
        let order = Vec::from_iter((0..random.pick(&[0, 1, 1, 1, 2])).map(&mut key)).join(", ");
        let (mut arguments, mut sources) = (Vec::new(), Vec::new());
        for &(ty, is_stream) in &callee.parameters {
            let mut named = keys.clone();
            arguments.push(if is_stream { self.term(ty, &mut named) } else { self.outer_term(ty) });
            sources.extend(is_stream.then(|| self.source(named, group)));
        }
        let order = if order.is_empty() { order } else { format!("order by {order} ") };
        format!("@{}({}) {order}: {{ {} }}", callee.name, arguments.join(", "), sources.join(" ; "))
    }

    /// A new relation, which is an output, and its rules.
    pub fn rules(&self, callee: &Header) -> String {
        let (random, name, mut named) = (&self.random, format!("r{}", self.count()), Named::from(['g']));
        let (result, is_test) = (callee.result, callee.result == Bool && !callee.emits && random.chance(60));
        let rules = if !callee.streams().is_empty() {
            let (outer, group, own) = random.pick(&[
                ("key(g)", "#g", "0"),
                ("key(g)", "#g", "0"),
                ("key(g)", "#g", "0"),
                ("key(g), g != 1", "#g", "0"),
                ("key(k), g = k - 1", "#g", "k"),
                ("key(g), key(k), k < 2", "#g", "k"),
                ("key(g)", "#t <= g", "0"),
                ("price(g, s, _)", "#s", "strlen(s)"),
                ("g = 2", "", "0"),
            ]);
            let call = self.stream_call(callee, group);
            match random.below(10) {
                0 if result == Number => format!(
                    "{name}(0, 0, 0).\n{name}(g, 0, v % 5) :- {name}(_, _, k), g = k band 3, v = {}.",
                    self.stream_call(callee, "#g")
                ),
                _ if is_test => format!("{name}(g, {own}, 1) :- {outer}, {}{call}.", random.pick(&["", "!"])),
                _ => format!("{name}(g, {own}, v) :- {outer}, v = {call}."),
            }
        } else {
            let (call, own) = (self.plain_call(callee, &mut named), self.term(Number, &mut named));
            let (is_one, is_numeric) = (!callee.emits, matches!(result, Number | Unsigned | Float));
            let (other, guard) = (self.term(result, &mut named), random.pick(&["", "", "", ", g != 1"]));
            let atom = self.atom(&named) + guard;
            match random.below(12) {
                _ if is_test => format!("{name}(g, {own}, 1) :- {atom}, {}{call}.", random.pick(&["", "!"])),
                0 | 1 => format!("{name}(g, {own}, {call}) :- {atom}."),
                2 if is_numeric => format!("{name}(g, {own}, {other} - v) :- {atom}, v = {call}."),
                3 if is_numeric && is_one => format!(
                    "{name}(g, {own}, {other}) :- {atom}, {call} {} {other}.",
                    random.pick(&["<", ">=", "=", "!="])
                ),
                4 if is_numeric => format!(
                    "{name}(g, 0, v) :- key(g), v = {} w : {{ {atom}, w = {call} }}.",
                    random.pick(&["sum", "max"])
                ),
                5 if result == Number && is_one => format!("{name}(g, {own}, v) :- {atom}, v = {call}, key(v)."),
                6 if result == Number => {
                    format!("{name}(0, 0, 0).\n{name}(g, 0, v % 4) :- {name}(_, _, g), {atom}, v = {call}.")
                }
                _ => format!("{name}(g, {own}, v) :- {atom}, v = {call}."),
            }
        };
        format!("{}{rules}\n.output {name}\n", declaration(&name, &[("g", Number), ("k", Number), ("v", result)]))
    }
}

pub fn is_for_rules(header: &Header) -> bool {
    !header.result.is_container() && header.parameters.iter().all(|it| !it.0.is_container())
}
