//! Evaluates expressions and statements, from left to right. Reading a variable copies its value.

use draupnir_datalog::ast::{Arm, Callee, Expression, ExpressionKind, Name, Pattern, PatternKind, TermKind};
use draupnir_ir::Test;

use super::super::convert::reinterpret;
use super::super::functor::{call, passes, settles};
use super::super::{Result, Stop};
use super::builtins::{builtin, change, entry};
use super::{Caller, Datum, Function, syntax};
use crate::value::{Kind, Value};

/// The largest [`Datum::size`] in a variable. A loop can double it in each turn.
const LARGEST_VALUE: usize = 2000;

/// Why an expression has no value.
pub enum Leave {
    Break,
    Continue,
    Return(Datum),
    /// The loop that takes what this function emits has ended.
    Abandon,
    Stop(Stop),
}

impl From<Stop> for Leave {
    fn from(stop: Stop) -> Self {
        Self::Stop(stop)
    }
}

pub type Flow<T = Datum> = std::result::Result<T, Leave>;

/// A name in scope.
pub struct Slot<'a> {
    pub name: &'a str,
    pub value: Datum,
    /// While it is summed exactly, all that it is the sum of.
    pub addends: Option<Vec<Value>>,
}

/// One call.
pub struct Frame<'a, 'e> {
    pub caller: Caller<'a>,
    pub function: &'a Function,
    /// The innermost last.
    pub slots: Vec<Slot<'a>>,
    pub emit: &'e mut dyn FnMut(Datum) -> Flow<()>,
}

/// From a value to a part of it.
enum Step {
    Field(usize),
    Index(Datum),
}

impl<'a> Frame<'a, '_> {
    pub fn declare(&mut self, name: &'a str, value: Datum) {
        self.slots.push(Slot { name, value, addends: None });
    }

    pub fn slot(&mut self, name: &str) -> Result<&mut Slot<'a>> {
        self.slots
            .iter_mut()
            .rfind(|slot| slot.name == name)
            .ok_or_else(|| Stop::Invalid(format!("{name} is not declared")))
    }

    /// Runs something whose names end with it.
    pub fn scoped<T>(&mut self, run: impl FnOnce(&mut Self) -> T) -> T {
        let depth = self.slots.len();
        let outcome = run(self);
        self.slots.truncate(depth);
        outcome
    }

    pub fn each(&mut self, expressions: &'a [Expression]) -> Flow<Vec<Datum>> {
        expressions.iter().map(|it| self.evaluate(it)).collect()
    }

    pub fn holds(&mut self, condition: &'a Expression) -> Flow<bool> {
        Ok(self.evaluate(condition)?.is_true())
    }

    pub fn evaluate(&mut self, expression: &'a Expression) -> Flow {
        use ExpressionKind::*;
        let (work, inferred) = (self.caller.work, self.function.inferred.get(&expression.span));
        Ok(match &expression.kind {
            Literal(written) => {
                let kind = inferred.and_then(|name| work.types.kind(name)).unwrap_or(Kind::Number);
                Datum::Plain(literal(written, kind).cut(work.types.word_size))
            }
            &Truth(holds) => Datum::truth(holds),
            Name(name) => match &self.slot(name)?.value {
                Datum::Stream(items) => Datum::Vector(items.iter().map(|it| Datum::Plain(it.1.clone())).collect()),
                value => value.clone(),
            },
            Wildcard => Datum::Nothing,
            Intrinsic(callee, operands) => self.intrinsic(*callee, operands)?,
            Compare(test, sides) => Datum::truth(match &self.each(&**sides)?[..] {
                [Datum::Plain(left), Datum::Plain(right)] => passes(*test, false, left, right, &work.patterns),
                both => (both[0] == both[1]) == (*test == Test::Equal),
            }),
            And(sides) => Datum::truth(self.holds(&sides[0])? && self.holds(&sides[1])?),
            Or(sides) => Datum::truth(self.holds(&sides[0])? || self.holds(&sides[1])?),
            Not(operand) => Datum::truth(!self.holds(operand)?),
            In(sides) => builtin("in", &self.each(&**sides)?, work)?,
            Index(sides) => {
                let mut container = self.evaluate(&sides[0])?;
                entry(&mut container, &self.evaluate(&sides[1])?)?.clone()
            }
            Named(name, arguments, is_dotted) => self.named(&name.text, arguments, *is_dotted)?,
            Call(name, arguments) => {
                let (callee, arguments) = self.arguments(name, arguments)?;
                self.caller.call(callee, arguments)?
            }
            Cast(operand, name) => {
                let (value, size) = (self.evaluate(operand)?.into_value(), work.types.word_size);
                let kind = work.types.kind(&name.text).unwrap_or(value.kind());
                Datum::Plain(reinterpret(value, kind, size)?.cut(size))
            }
            Brackets(parts) if inferred.is_none() => Datum::Vector(self.each(parts)?),
            Brackets(fields) => self.record("", fields)?,
            Branch(tag, fields) => self.record(&tag.text, fields)?,
            Dictionary(entries) => {
                let entries = entries.iter().map(|[key, value]| Ok((self.evaluate(key)?, self.evaluate(value)?)));
                Datum::Dictionary(entries.collect::<Flow<_>>()?)
            }
            Field(record, name) => Datum::Plain(fields(&self.evaluate(record)?)?.swap_remove(self.place_of(name)?)),
            Block(statements, last) => self.scoped(|this| {
                statements.iter().try_for_each(|it| this.evaluate(it).map(drop))?;
                last.as_deref().map_or(Ok(Datum::Nothing), |last| this.evaluate(last))
            })?,
            If(parts, otherwise) => {
                let chosen = if self.holds(&parts[0])? { Some(&parts[1]) } else { otherwise.as_deref() };
                chosen.map_or(Ok(Datum::Nothing), |it| self.evaluate(it))?
            }
            Match(subject, arms) => self.selection(subject, arms)?,
            _ => self.statement(expression).map(|()| Datum::Nothing)?,
        })
    }

    fn statement(&mut self, statement: &'a Expression) -> Flow<()> {
        if let Some((name, addend, is_subtracted)) = syntax::addition(statement)
            && self.slot(name)?.addends.is_some()
        {
            let addend = self.evaluate(addend)?.float();
            self.slot(name)?.addends.get_or_insert_default().push(Value::float(if is_subtracted {
                -addend
            } else {
                addend
            }));
            return Ok(());
        }
        match &statement.kind {
            ExpressionKind::Let(pattern, _, value, _) => {
                let value = self.evaluate(value)?;
                self.destructure(pattern, value)
            }
            ExpressionKind::Assign(operator, sides) => {
                let (name, steps) = self.path(&sides[0])?;
                let old = operator.map(|functor| self.read(name, &steps).map(|old| (functor, old))).transpose()?;
                let mut value = self.evaluate(&sides[1])?;
                if let Some((functor, old)) = old {
                    value = Datum::Plain(call(
                        Callee::Functor(functor),
                        vec![old.into_value(), value.into_value()],
                        self.caller.work,
                    )?);
                }
                Ok(self.write(name, &steps, value)?)
            }
            ExpressionKind::Break => Err(Leave::Break),
            ExpressionKind::Continue => Err(Leave::Continue),
            ExpressionKind::Return(None) => Err(Leave::Return(Datum::Nothing)),
            ExpressionKind::Return(Some(value)) => Err(Leave::Return(self.evaluate(value)?)),
            ExpressionKind::Emit(value) => {
                let value = self.evaluate(value)?;
                (self.emit)(value)
            }
            _ => self.repetition(statement),
        }
    }

    fn intrinsic(&mut self, callee: Callee, operands: &'a [Expression]) -> Flow {
        let mut values = Vec::new();
        for operand in operands {
            let value = self.evaluate(operand)?.into_value();
            if let Some(result) = settles(callee, &value) {
                return Ok(Datum::Plain(result));
            }
            values.push(value);
        }
        Ok(Datum::Plain(call(callee, values, self.caller.work)?))
    }

    fn named(&mut self, name: &str, arguments: &'a [Expression], is_dotted: bool) -> Flow {
        if !is_dotted && self.caller.relations.iter().any(|relation| relation.name == name) {
            let key = self.each(arguments)?;
            return Ok(Datum::truth(!self.tuples(name, &key)?.is_empty()));
        }
        if let Some(callee) = syntax::intrinsic(name) {
            return self.intrinsic(callee, arguments);
        }
        if !["push", "pop", "remove"].contains(&name) {
            return Ok(builtin(name, &self.each(arguments)?, self.caller.work)?);
        }
        let ((variable, steps), operand) = (self.path(&arguments[0])?, self.each(&arguments[1..])?.pop());
        let mut container = self.read(variable, &steps)?;
        let value = change(name, &mut container, operand)?;
        self.write(variable, &steps, container)?;
        Ok(value)
    }

    /// The callee and the arguments of a call. A stream is handed on as it is.
    pub fn arguments(&mut self, name: &Name, arguments: &'a [Expression]) -> Flow<(&'a Function, Vec<Datum>)> {
        let callee = self.caller.work.functions.get(&name.text)?;
        let values =
            arguments.iter().zip(&callee.tree.parameters).map(|(argument, (_, parameter))| {
                match syntax::name(argument).filter(|_| parameter.is_stream) {
                    Some(stream) => Ok(self.slot(stream)?.value.clone()),
                    None => self.evaluate(argument),
                }
            });
        Ok((callee, values.collect::<Flow<_>>()?))
    }

    fn record(&mut self, tag: &str, fields: &'a [Expression]) -> Flow {
        Ok(Datum::Plain(Value::record(tag, self.each(fields)?.into_iter().map(Datum::into_value).collect())))
    }

    fn place_of(&self, field: &Name) -> Result<usize> {
        let record = self.function.inferred.get(&field.span);
        let place = record.and_then(|record| self.caller.work.types.place(record, &field.text));
        place.ok_or_else(|| Stop::Invalid(format!("{} is not a field", field.text)))
    }

    /// The variable that a place is in, and the way from there.
    fn path(&mut self, place: &'a Expression) -> Flow<(&'a str, Vec<Step>)> {
        let ((name, mut steps), step) = match &place.kind {
            ExpressionKind::Field(record, name) => (self.path(record)?, Step::Field(self.place_of(name)?)),
            ExpressionKind::Index(sides) => (self.path(&sides[0])?, Step::Index(self.evaluate(&sides[1])?)),
            _ => return Ok((syntax::name(place).unwrap_or_default(), Vec::new())),
        };
        steps.push(step);
        Ok((name, steps))
    }

    fn read(&mut self, name: &str, steps: &[Step]) -> Result<Datum> {
        steps.iter().try_fold(self.slot(name)?.value.clone(), |mut whole, step| match step {
            Step::Field(at) => Ok(Datum::Plain(fields(&whole)?.swap_remove(*at))),
            Step::Index(index) => entry(&mut whole, index).cloned(),
        })
    }

    fn write(&mut self, name: &str, steps: &[Step], value: Datum) -> Result<()> {
        let Some((last, before)) = steps.split_last() else {
            if value.size() > LARGEST_VALUE {
                return Err(Stop::TooLong);
            }
            self.slot(name)?.value = value;
            return Ok(());
        };
        let mut whole = self.read(name, before)?;
        match (last, &mut whole) {
            (Step::Index(key), Datum::Dictionary(entries)) => _ = entries.insert(key.clone(), value),
            (Step::Index(index), vector) => *entry(vector, index)? = value,
            (Step::Field(at), record) => {
                let mut fields = fields(record)?;
                fields[*at] = value.into_value();
                *record = Datum::Plain(Value::record("", fields));
            }
        }
        self.write(name, before, whole)
    }

    fn selection(&mut self, subject: &'a Expression, arms: &'a [Arm]) -> Flow {
        let subject = self.evaluate(subject)?;
        for Arm { pattern, guard, value } in arms {
            let chosen = self.scoped(|this| -> Flow<_> {
                let takes = this.matches(pattern, &subject)? && guard.as_ref().map_or(Ok(true), |it| this.holds(it))?;
                takes.then(|| this.evaluate(value)).transpose()
            });
            if let Some(value) = chosen? {
                return Ok(value);
            }
        }
        Err(mismatch(&subject))
    }

    /// Declares the names of a pattern that must match.
    pub fn destructure(&mut self, pattern: &'a Pattern, value: Datum) -> Flow<()> {
        if self.matches(pattern, &value)? { Ok(()) } else { Err(mismatch(&value)) }
    }

    fn matches(&mut self, pattern: &'a Pattern, value: &Datum) -> Flow<bool> {
        let (tag, parts) = match &pattern.kind {
            PatternKind::Wildcard => return Ok(true),
            PatternKind::Name(name) => {
                self.declare(name, value.clone());
                return Ok(true);
            }
            PatternKind::Equal(literal) => {
                let literal = self.evaluate(literal)?;
                return Ok(passes(Test::Equal, false, value.value(), literal.value(), &self.caller.work.patterns));
            }
            PatternKind::Any(choices) => {
                return choices.iter().try_fold(false, |any, it| Ok(any || self.matches(it, value)?));
            }
            PatternKind::Record(parts) => ("", parts),
            PatternKind::Branch(name, parts) => (name.text.as_str(), parts),
        };
        let Value::Record(record) = value.value() else { return Ok(false) };
        let mut pairs = parts.iter().zip(&record.1);
        pairs.try_fold(record.0 == tag, |all, (part, field)| {
            Ok(all && self.matches(part, &Datum::Plain(field.clone()))?)
        })
    }
}

fn literal(written: &TermKind, kind: Kind) -> Value {
    match written {
        &TermKind::Integer(value) => Value::integer(kind, value),
        &TermKind::Unsigned(value) => Value::Unsigned(value),
        &TermKind::Float(value) => Value::float(value),
        TermKind::Symbol(bytes) => Value::symbol(bytes),
        _ => Value::Nil,
    }
}

fn fields(record: &Datum) -> Result<Vec<Value>> {
    if let Value::Record(record) = record.value() {
        Ok(record.1.clone())
    } else {
        Err(Stop::Failed("nil has no fields".into()))
    }
}

fn mismatch(value: &Datum) -> Leave {
    Stop::Failed(format!("no pattern takes {value:?}")).into()
}
