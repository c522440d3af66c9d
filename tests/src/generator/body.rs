//! A conjunction under construction. Each literal uses only variables that the ones before it ground.

use super::Generator;
use super::domain::{NUMBER, SYMBOL, Sort, literal, type_name};
use super::piece::Signature;
use crate::value::Kind;

#[derive(Clone)]
pub struct Variable {
    pub name: String,
    pub sort: Sort,
}

#[derive(Clone)]
pub struct Body<'a> {
    pub generator: &'a Generator,
    pub literals: Vec<String>,
    pub variables: Vec<Variable>,
    /// The number in the name of the next variable.
    pub next_name: usize,
}

impl<'a> Body<'a> {
    pub fn new(generator: &'a Generator) -> Self {
        Self { generator, literals: Vec::new(), variables: Vec::new(), next_name: 0 }
    }

    /// A body of some atoms and some other literals.
    pub fn draw(generator: &'a Generator, most_atoms: usize) -> Self {
        let mut body = Self::new(generator);
        for _ in 0..generator.random.within(1..=most_atoms) {
            body.join_any();
        }
        body.decorate();
        body
    }

    /// An empty body that sees the variables of this one.
    pub fn nested(&self) -> Self {
        Self { literals: Vec::new(), ..self.clone() }
    }

    /// A new variable, which the caller grounds.
    pub fn fresh(&mut self, sort: Sort) -> String {
        let name = format!("v{}", self.next_name);
        self.next_name += 1;
        self.variables.push(Variable { name: name.clone(), sort });
        name
    }

    pub fn variable_where(&self, suits: impl Fn(Sort) -> bool) -> Option<Variable> {
        self.generator.random.choose(self.variables.iter().filter(|variable| suits(variable.sort))).cloned()
    }

    pub fn variable(&self, sort: Sort) -> Option<String> {
        self.variable_where(|other| other == sort).map(|variable| variable.name)
    }

    /// Adds an atom of a relation from an earlier piece, if it can one that shares a domain with the body.
    pub fn join_any(&mut self) {
        let generator = self.generator;
        let shared = self.variable_where(|_| true).and_then(|variable| generator.relation_with(variable.sort, 1));
        if let Some(relation) =
            shared.filter(|_| generator.random.chance(92)).or_else(|| generator.relation_where(|_| true))
        {
            self.join(relation);
        }
    }

    /// Adds an atom that shares a variable with the body if it can.
    pub fn join(&mut self, relation: &Signature) {
        let random = &self.generator.random;
        let before = self.clone();
        let columns = || relation.columns.iter().copied().enumerate();
        let link = random.choose(columns().filter(|&(_, sort)| before.variable(sort).is_some()));
        // A wide atom has to leave most columns free if it is to match anything.
        let choices = 100 * relation.columns.len().div_ceil(3);
        let mut arguments = Vec::new();
        for (column, sort) in columns() {
            let argument = match random.below(choices) {
                _ if self.generator.kind(sort) == Kind::Record && random.chance(25) => {
                    Some(self.pattern(sort, &before, 1))
                }
                _ if link == Some((column, sort)) => before.variable(sort),
                0..10 => before.variable(sort),
                10..14 => self.variable(sort),
                14..20 => Some(self.constant_in(relation, column)),
                20..23 => before.variable(sort).map(|_| before.term(sort, 1)),
                _ => random.chance(15).then(|| "_".into()),
            };
            arguments.push(argument.unwrap_or_else(|| self.fresh(sort)));
        }
        self.literals.push(relation.atom(&arguments));
    }

    /// A value that the column holds, if its rows are known.
    fn constant_in(&self, relation: &Signature, column: usize) -> String {
        let tuple = self.generator.tuples(relation).and_then(|tuples| self.generator.random.choose(tuples));
        let held = tuple.and_then(|tuple| literal(relation.value(tuple, column)?));
        held.unwrap_or_else(|| self.generator.constant(relation.columns[column]))
    }

    /// Adds a few literals that are not positive atoms, or none.
    pub fn decorate(&mut self) {
        let random = &self.generator.random;
        for _ in 0..random.pick(&[0, 0, 0, 1, 1, 1, 2, 3]) {
            match random.below(10) {
                0 => self.define(),
                1 => self.range(),
                3 if self.variables.iter().any(|it| self.generator.kind(it.sort) == Kind::Record) => self.unpack(),
                2 => self.literals.extend(self.disjunction()),
                _ => self.literals.extend(self.filter()),
            }
        }
    }

    /// A literal that grounds nothing.
    pub fn filter(&self) -> Option<String> {
        match self.generator.random.below(10) {
            0..4 => Some(format!("!{}", self.bound_atom()?)),
            4 => self.text_test().or_else(|| self.comparison()),
            _ => self.comparison(),
        }
    }

    /// An atom that has no new variable.
    fn bound_atom(&self) -> Option<String> {
        let generator = self.generator;
        let relation = match self.variable_where(|_| true) {
            Some(variable) if generator.random.chance(90) => generator.relation_with(variable.sort, 1)?,
            _ => generator.relation_where(|_| true)?,
        };
        let argument = |(column, &sort): (usize, &Sort)| match generator.random.below(20) {
            0..3 => "_".into(),
            3 => self.constant_in(relation, column),
            4 => self.term(sort, 1),
            _ => self.variable(sort).unwrap_or_else(|| "_".into()),
        };
        Some(relation.atom(&relation.columns.iter().enumerate().map(argument).collect::<Vec<_>>()))
    }

    pub fn comparison(&self) -> Option<String> {
        let random = &self.generator.random;
        let Variable { name, sort } = self.variable_where(|_| true)?;
        let other = self.term(sort, usize::from(random.chance(25)));
        let other = if other == name { self.generator.constant(sort) } else { other };
        let operators = ["!=", "!=", "=", "<", "<=", ">", ">="];
        let operator = random.pick(&operators[..if self.generator.kind(sort) == Kind::Record { 3 } else { 7 }]);
        // Of two equations on one float, the language does not say which defines it and which is the IEEE test.
        let test = match operator {
            "=" | "!=" if random.chance(20) && self.variables.iter().any(|it| it.name == other) => {
                format!("ord({name}) {operator} ord({other})")
            }
            "=" | "!=" if self.generator.kind(sort) == Kind::Float => format!("{name} * 1.0 {operator} {other} * 1.0"),
            _ => format!("{name} {operator} {other}"),
        };
        Some(if random.chance(10) { format!("!({test})") } else { test })
    }

    fn text_test(&self) -> Option<String> {
        let random = &self.generator.random;
        let text = self.variable_where(|sort| self.generator.kind(sort) == Kind::Symbol)?.name;
        let test = if random.chance(50) {
            format!("contains({}, {text})", random.pick(&["\"1\"".into(), "\"a\"".into(), self.term(SYMBOL, 0)]))
        } else {
            let patterns = [".*1.*", "[a-n].*", "-?[0-9]+", ".*(2|b|5)", "\\\\w{1,2}", "..", ".*[^0-4]"];
            format!("match(\"{}\", {text})", random.pick(&patterns))
        };
        Some(if random.chance(35) { format!("!{test}") } else { test })
    }

    fn disjunction(&self) -> Option<String> {
        let random = &self.generator.random;
        let part = || if random.chance(40) { self.bound_atom() } else { self.filter() };
        let (first, second) = (part()?, part()?);
        Some(match random.below(4) {
            0 => format!("!({first}, {second})"),
            1 => format!("({first} ; {second}, {})", part()?),
            _ => format!("({first} ; {second})"),
        })
    }

    /// Adds a variable that an equation defines.
    pub fn define(&mut self) {
        let random = &self.generator.random;
        let sort = match self.variable_where(|_| true) {
            Some(variable) if random.chance(70) => variable.sort,
            _ => random.below(self.generator.domains.len()),
        };
        self.define_of(sort);
    }

    pub fn define_of(&mut self, sort: Sort) {
        self.name(sort, self.call(sort, self.generator.random.below(3)));
    }

    /// Adds a variable that has the value of a term.
    pub fn name(&mut self, sort: Sort, mut value: String) -> String {
        if self.generator.kind(sort) == Kind::Record {
            value = format!("as({value}, {})", type_name(&self.generator.domains, sort));
        }
        let (name, is_first) = (self.fresh(sort), self.generator.random.chance(80));
        self.literals.push(if is_first { format!("{name} = {value}") } else { format!("{value} = {name}") });
        name
    }

    /// Adds a short `range`, which defines a variable or tests one.
    pub fn range(&mut self) {
        let random = &self.generator.random;
        let numeric = |sort| self.generator.is_numeric(sort);
        let sort = self.variable_where(numeric).map_or(NUMBER, |variable| variable.sort);
        let kind = self.generator.kind(sort);
        let limit = || match self.variable(sort) {
            Some(variable) if kind != Kind::Float && random.chance(50) => {
                format!("{variable} % {}", self.small(kind, 3..=6))
            }
            _ => self.small(kind, 0..=5),
        };
        let step = match (kind, random.below(5)) {
            (_, 0) => format!(", {}", self.small(kind, 0..=3)),
            (Kind::Number, 1) => ", -2".into(),
            (Kind::Float, 1) => ", 0.7".into(),
            _ => String::new(),
        };
        let range = format!("range({}, {}{step})", limit(), limit());
        let tested = self.variable(sort).filter(|_| kind != Kind::Float && random.chance(20));
        let name = tested.unwrap_or_else(|| self.fresh(sort));
        self.literals.push(format!("{name} = {range}"));
    }

    /// Up to `most` of the variables, each once.
    pub fn some_variables(&self, most: usize) -> Vec<Variable> {
        let random = &self.generator.random;
        let count = if random.chance(6) { 0 } else { random.within(1..=most).max(random.within(1..=most.min(2))) };
        random.shuffled(&self.variables).into_iter().take(count).cloned().collect()
    }

    /// A term for each column of a head: mostly variables, and different ones where there are enough.
    pub fn head_terms(&mut self, columns: &[Sort]) -> Vec<String> {
        let random = &self.generator.random;
        let mut terms: Vec<String> = Vec::new();
        for &sort in columns {
            if self.variable(sort).is_none()
                && random.chance(60)
                && let Some(relation) = self.generator.relation_with(sort, 1)
            {
                self.join(relation);
            }
            let unused =
                self.variables.iter().filter(|variable| variable.sort == sort && !terms.contains(&variable.name));
            let unused = random.choose(unused).filter(|_| random.chance(92));
            terms.push(unused.map_or_else(|| self.term(sort, 0), |variable| variable.name.clone()));
        }
        terms
    }
}

/// The sorts and the names of some variables.
pub fn split(variables: Vec<Variable>) -> (Vec<Sort>, Vec<String>) {
    variables.into_iter().map(|variable| (variable.sort, variable.name)).unzip()
}
