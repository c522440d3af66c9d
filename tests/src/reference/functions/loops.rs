//! Runs loops, and sums exactly the floats that one over a stream only adds to.

use draupnir_datalog::ast::{Callee, Expression, ExpressionKind, Fold, Pattern};

use super::super::fold::fold;
use super::super::functor::range;
use super::super::{Result, Stop};
use super::expressions::{Flow, Frame, Leave};
use super::{Datum, syntax};
use crate::value::{Kind, Tuple, Value};

impl<'a> Frame<'a, '_> {
    pub fn repetition(&mut self, statement: &'a Expression) -> Flow<()> {
        let sums = self.start_sums(statement);
        let outcome = self.turns(statement);
        for at in sums {
            let addends = self.slots[at].addends.take().unwrap_or_default();
            let sum = fold(Fold::Sum, Kind::Float, &addends, self.caller.work.types.word_size);
            self.slots[at].value = sum.map_or(Datum::Nothing, Datum::Plain);
        }
        if let Err(Leave::Break) = outcome { Ok(()) } else { outcome }
    }

    /// Gives the slots that this loop sums.
    fn start_sums(&mut self, statement: &Expression) -> Vec<usize> {
        let reads_stream = match &statement.kind {
            ExpressionKind::For(patterns, parts) => match &parts[0].kind {
                ExpressionKind::Call(..) if patterns.len() > 1 => false,
                ExpressionKind::Call(name, _) => self.caller.work.functions.get(&name.text).is_ok_and(|callee| {
                    callee.tree.result.is_stream && callee.tree.parameters.iter().any(|(_, it)| it.is_stream)
                }),
                _ => syntax::name(&parts[0]).is_some_and(|name| self.items(name).is_some()),
            },
            other => matches!(other, ExpressionKind::Merge(_)),
        };
        let is_sum = |&at: &usize| {
            let (slot, inner) = (&self.slots[at], &self.slots[at + 1..]);
            let is_float = matches!(slot.value, Datum::Plain(Value::Float(_)));
            let uses = if is_float { syntax::uses(statement, slot.name) } else { Vec::new() };
            uses.contains(&true)
                && !uses.contains(&false)
                && slot.addends.is_none()
                && inner.iter().all(|it| it.name != slot.name)
        };
        let sums: Vec<usize> = (0..self.slots.len()).filter(|at| reads_stream && is_sum(at)).collect();
        sums.iter().for_each(|&at| self.slots[at].addends = Some(vec![self.slots[at].value.value().clone()]));
        sums
    }

    fn items(&mut self, name: &str) -> Option<Vec<(usize, Value)>> {
        if let Datum::Stream(items) = &self.slot(name).ok()?.value { Some(items.clone()) } else { None }
    }

    fn turns(&mut self, statement: &'a Expression) -> Flow<()> {
        match &statement.kind {
            ExpressionKind::While(parts) => {
                while self.holds(&parts[0])? {
                    self.turn(&[], [], &parts[1])?;
                }
                Ok(())
            }
            ExpressionKind::For(patterns, parts) => self.each_of(patterns, &parts[0], &parts[1]),
            ExpressionKind::Tuples(name, arguments, body) => self.each_tuple(&name.text, arguments, body),
            ExpressionKind::Merge(arms) => {
                let mut merged = Vec::new();
                for (pattern, stream, body) in arms {
                    let items = self.items(&stream.text).unwrap_or_default();
                    merged.extend(items.into_iter().map(|(place, item)| (place, pattern, item, body)));
                }
                merged.sort_by_key(|&(place, ..)| place);
                let mut merged = merged.into_iter();
                merged.try_for_each(|(_, pattern, item, body)| {
                    self.turn(std::slice::from_ref(pattern), [Datum::Plain(item)], body)
                })
            }
            _ => unreachable!("every other form is an expression or a statement"),
        }
    }

    fn turn(
        &mut self,
        patterns: &'a [Pattern],
        values: impl IntoIterator<Item = Datum>,
        body: &'a Expression,
    ) -> Flow<()> {
        self.caller.work.spend(1)?;
        let outcome = self.scoped(|this| {
            patterns.iter().zip(values).try_for_each(|(pattern, value)| this.destructure(pattern, value))?;
            this.evaluate(body).map(drop)
        });
        if let Err(Leave::Continue) = outcome { Ok(()) } else { outcome }
    }

    fn each_of(&mut self, patterns: &'a [Pattern], source: &'a Expression, body: &'a Expression) -> Flow<()> {
        let caller = self.caller;
        match &source.kind {
            ExpressionKind::Intrinsic(Callee::Range, limits) => {
                let limits: Tuple = self.each(limits)?.into_iter().map(Datum::into_value).collect();
                range(&limits, caller.work.types.word_size)
                    .try_for_each(|it| self.turn(patterns, [Datum::Plain(it)], body))
            }
            // The callee runs only as far as the loop does, so what it would fail on later is no error.
            ExpressionKind::Call(name, arguments)
                if patterns.len() == 1 && caller.work.functions.get(&name.text)?.tree.result.is_stream =>
            {
                let ((callee, arguments), mut left) = (self.arguments(name, arguments)?, None);
                let outcome = caller.run(callee, arguments, &mut |item| {
                    left = self.turn(patterns, [item], body).err();
                    if left.is_some() { Err(Leave::Abandon) } else { Ok(()) }
                });
                left.map_or(outcome.map(drop), Err)
            }
            _ => {
                let turns: Vec<Vec<Datum>> = match self.evaluate(source)? {
                    Datum::Dictionary(entries) => entries.into_iter().map(|(key, value)| vec![key, value]).collect(),
                    Datum::Vector(all) if patterns.len() == 1 => all.into_iter().map(|it| vec![it]).collect(),
                    Datum::Vector(all) => {
                        all.into_iter().enumerate().map(|(at, it)| vec![Datum::number(at), it]).collect()
                    }
                    other => return Err(Stop::Invalid(format!("`for` cannot go through {other:?}")).into()),
                };
                turns.into_iter().try_for_each(|values| self.turn(patterns, values, body))
            }
        }
    }

    fn each_tuple(&mut self, relation: &str, arguments: &'a [Expression], body: &'a Expression) -> Flow<()> {
        let (mut key, mut taken) = (Vec::new(), Vec::new());
        for (column, argument) in arguments.iter().enumerate() {
            let new = syntax::name(argument).filter(|name| self.slot(name).is_err());
            key.push(if new.is_some() { Datum::Nothing } else { self.evaluate(argument)? });
            taken.extend(new.map(|name| (name, column)));
        }
        self.tuples(relation, &key)?.into_iter().try_for_each(|tuple| {
            self.scoped(|this| {
                taken.iter().for_each(|&(name, column)| this.declare(name, Datum::Plain(tuple[column].clone())));
                this.turn(&[], [], body)
            })
        })
    }

    /// The tuples of a relation that have the bits of a key, in which [`Datum::Nothing`] is a wildcard.
    pub fn tuples(&self, name: &str, key: &[Datum]) -> Result<Vec<&'a Tuple>> {
        let relation = self.caller.relations.iter().find(|relation| relation.name == name);
        let relation = relation.ok_or_else(|| Stop::Invalid(format!("{name} is not declared")))?;
        let agrees =
            |tuple: &&Tuple| key.iter().zip(*tuple).all(|(key, value)| *key == Datum::Nothing || key.value() == value);
        self.caller.work.spend(1)?;
        Ok(relation.tuples.iter().filter(agrees).collect())
    }
}
