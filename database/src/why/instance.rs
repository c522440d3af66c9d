//! The literals of a rule as a program has them, with values in the places of its variables.

use std::collections::HashMap;

use draupnir_ir::{
    Aggregate, Argument, Atom, Comparison, Constant, Expr, Fold, Literal, Record, ShapeId, ShapeKind, VariableId,
};
use draupnir_planner::stored::{Attempt, Model, argument_of};

use super::steps::on_one_line;

/// A rule under one binding of some of its variables.
pub(super) struct Instance<'a> {
    model: &'a Model,
    attempt: &'a Attempt,
    /// For each variable that has a value, that value as a program has it, and as JSON.
    values: Vec<Option<[String; 2]>>,
    /// For each variable that the front end has made, the literal that says what is written in its place.
    definitions: HashMap<VariableId, &'a Literal>,
    /// The text of the rule, without blanks.
    written: String,
}

impl<'a> Instance<'a> {
    pub fn new(model: &'a Model, attempt: &'a Attempt, values: Vec<Option<[String; 2]>>, written: &str) -> Self {
        let mut definitions = HashMap::new();
        let mut waiting: Vec<&Literal> = attempt.rule.body.iter().rev().collect();
        while let Some(literal) = waiting.pop() {
            let variable = match literal {
                Literal::Range(range) => Some(range.variable),
                Literal::Aggregate(aggregate) => {
                    waiting.extend(aggregate.body.iter().rev());
                    Some(aggregate.result)
                }
                _ => argument_of(&attempt.rule, literal),
            };
            variable.into_iter().for_each(|variable| _ = definitions.entry(variable).or_insert(literal));
        }
        Self { model, attempt, values, definitions, written: written.replace(' ', "") }
    }

    /// The name and the two texts of each variable of the text that has a value.
    pub fn named_values(&self) -> Vec<(&str, &[String; 2])> {
        let mut named: Vec<(&str, _)> = Vec::new();
        for (variable, value) in self.attempt.rule.variables.iter().zip(&self.values) {
            let is_new = !variable.name.starts_with('$') && named.iter().all(|it| it.0 != variable.name);
            named.extend(value.as_ref().filter(|_| is_new).map(|value| (variable.name.as_str(), value)));
        }
        named
    }

    pub fn value(&self, variable: VariableId) -> Option<&[String; 2]> {
        self.values[variable].as_ref()
    }

    /// A literal. One that defines an argument which has no value is only that argument.
    pub fn literal(&self, literal: &Literal) -> String {
        Printer { instance: self, open: &[] }.literal(literal)
    }

    /// Whether the rule seems to be written with `right > left`, which the front end turns into `left < right`.
    fn is_turned(&self, left: &Expr, right: &Expr) -> bool {
        let name = |variable: VariableId| &self.attempt.rule.variables[variable].name;
        let [left, right] = [left, right].map(|side| side.display(&name).replace(' ', ""));
        let has = |parts: &[&str]| self.written.contains(&parts.concat());
        let is_plain = has(&[&left, "<", &right]) || has(&[&left, "<=", &right]);
        !is_plain && (has(&[&right, ">"]) || has(&[">", &left]) || has(&[">=", &left]))
    }

    /// The head of the rule, and each of its terms.
    pub fn head(&self) -> (String, Vec<String>) {
        let rule = &self.attempt.rule;
        let printer = Printer { instance: self, open: &[] };
        let shapes = &self.model.program.relations[rule.head].shapes;
        let terms: Vec<_> = rule.terms.iter().zip(shapes).map(|(term, &shape)| printer.term(term, shape)).collect();
        (format!("{}({})", self.model.shown_name(rule.head), terms.join(", ")), terms)
    }
}

#[derive(Clone, Copy)]
struct Printer<'p> {
    instance: &'p Instance<'p>,
    /// The variables whose definitions are being printed. Equations may define two by each other.
    open: &'p [VariableId],
}

impl Printer<'_> {
    fn literal(&self, literal: &Literal) -> String {
        let Instance { attempt, definitions, .. } = self.instance;
        let defined = argument_of(&attempt.rule, literal).filter(|it| definitions.get(it) == Some(&literal));
        if let Some(variable) = defined.filter(|&it| self.instance.value(it).is_none()) {
            return self.variable(variable);
        }
        match literal {
            Literal::Atom(atom) => self.atom(atom),
            Literal::Negated(atom) => format!("!{}", self.atom(atom)),
            Literal::Compare(comparison, left, right) => self.comparison(*comparison, left, right),
            Literal::Record(record) => format!("{} = {}", self.variable(record.variable), self.record(record)),
            Literal::Range(range) => match range.call() {
                Some(call) => self.term(call, None),
                None => format!("range({})", list(range.terms.iter().map(|term| self.term(term, None)))),
            },
            Literal::Aggregate(aggregate) => self.aggregate(aggregate),
        }
    }

    fn comparison(&self, comparison: Comparison, left: &Expr, right: &Expr) -> String {
        let Instance { attempt, definitions, .. } = self.instance;
        let side = |term: &Expr, other: &Expr| match (term, other) {
            // Each value of a range is compared, and not only the one that this binding has.
            (Expr::Variable(it), _) if let Some(range @ Literal::Range(_)) = definitions.get(it) => self.literal(range),
            (_, Expr::Variable(other)) => self.term(term, attempt.shapes[*other]),
            _ => self.term(term, None),
        };
        let sides = [side(left, right), side(right, left)];
        match comparison {
            Comparison::Less if self.instance.is_turned(left, right) => format!("{} > {}", sides[1], sides[0]),
            Comparison::LessOrEqual if self.instance.is_turned(left, right) => format!("{} >= {}", sides[1], sides[0]),
            _ => comparison.display(&Expr::Variable(0), &Expr::Variable(1), &|side| &sides[side]),
        }
    }

    fn variable(&self, variable: VariableId) -> String {
        let Instance { attempt, definitions, .. } = self.instance;
        let name = &attempt.rule.variables[variable].name;
        let inner = Printer { open: &[self.open, &[variable]].concat(), ..*self };
        match (self.instance.value(variable), definitions.get(&variable).filter(|_| !self.open.contains(&variable))) {
            (Some([text, _]), _) => text.clone(),
            _ if !name.starts_with('$') => name.clone(),
            (_, Some(Literal::Compare(_, _, term))) => inner.term(term, attempt.shapes[variable]),
            (_, Some(Literal::Record(record))) => inner.record(record),
            (_, Some(generator)) => inner.literal(generator),
            (_, None) => "_".into(),
        }
    }

    fn term(&self, term: &Expr, shape: Option<ShapeId>) -> String {
        match term {
            Expr::Constant(constant) => self.constant(constant, shape),
            _ => on_one_line(term.display(&|variable| self.variable(variable)).as_bytes()),
        }
    }

    fn argument(&self, argument: &Argument, shape: Option<ShapeId>) -> String {
        argument.term().map_or("_".into(), |term| self.term(&term, shape))
    }

    fn atom(&self, Atom { relation, arguments }: &Atom) -> String {
        let model = self.instance.model;
        let arguments = arguments.iter().zip(&model.program.relations[*relation].shapes);
        format!("{}({})", model.shown_name(*relation), list(arguments.map(|(it, &shape)| self.argument(it, shape))))
    }

    fn constant(&self, constant: &Constant, shape: Option<ShapeId>) -> String {
        match (constant, shape.map(|shape| &self.instance.model.program.shapes[shape].form)) {
            (Constant::Number(tag), Some(ShapeKind::Enum(names))) if let Some(name) = names.get(*tag as usize) => {
                format!("${name}()")
            }
            (Constant::Record(tag, fields), _) => {
                self.compound(shape, *tag, &Vec::from_iter(fields.iter().cloned().map(Argument::Constant)))
            }
            _ => on_one_line(constant.to_string().as_bytes()),
        }
    }

    fn record(&self, record: &Record) -> String {
        self.compound(self.instance.attempt.shapes[record.variable], record.tag, &record.fields)
    }

    /// A record or a branch. A branch whose type is not known has its number for a name.
    fn compound(&self, shape: Option<ShapeId>, tag: u32, fields: &[Argument]) -> String {
        let shape = shape.map(|shape| &self.instance.model.program.shapes[shape]);
        let shape_at = |at: usize| shape?.fields(tag).get(at)?.shape;
        let fields = list(fields.iter().enumerate().map(|(at, field)| self.argument(field, shape_at(at))));
        match shape.map(|shape| &shape.form) {
            Some(ShapeKind::Branches(branches)) => format!("${}({fields})", branches[tag as usize].name),
            _ if tag == 0 => format!("[{fields}]"),
            _ => format!("${tag}({fields})"),
        }
    }

    fn aggregate(&self, aggregate: &Aggregate) -> String {
        let Instance { model, definitions, .. } = self.instance;
        let name = model.name_of_fold(aggregate);
        if aggregate.user.is_some() {
            return name;
        }
        let is_written = |literal: &&Literal| !definitions.values().any(|it| std::ptr::eq(*it, *literal));
        let body = list(aggregate.body.iter().filter(is_written).map(|literal| self.literal(literal)));
        match aggregate.function {
            Fold::Count => format!("count : {{ {body} }}"),
            _ => format!("{name} {} : {{ {body} }}", self.term(&aggregate.target, None)),
        }
    }
}

fn list(items: impl Iterator<Item = String>) -> String {
    items.collect::<Vec<_>>().join(", ")
}
