//! What each `.fun` means: its syntax tree is walked as it is written, with every stream and container held whole.

mod builtins;
mod calendar;
mod datum;
mod expressions;
mod infer;
mod loops;
mod syntax;
mod unify;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use draupnir_datalog::ast::{self, ExpressionKind};

pub use self::datum::Datum;
use self::expressions::{Flow, Frame, Leave};
use self::infer::Inferred;
use super::solve::Work;
use super::{Database, Relation, Result, Stop};
use crate::value::Value;

/// The calls inside each other that the stack of a test's thread has room for.
const DEEPEST_CALL: usize = 100;

/// The functions of a program, by name.
#[derive(Clone, Debug, Default)]
pub struct Functions(BTreeMap<String, Arc<Function>>);

#[derive(Debug)]
pub struct Function {
    pub tree: ast::Function,
    inferred: Inferred,
}

impl Functions {
    /// These and some more, whose types and relations the database has.
    pub fn extended(&self, trees: &[ast::Function], database: &Database) -> Self {
        let all = self.0.values().map(|it| &it.tree).chain(trees);
        let headers = all.map(|tree| (tree.name.text.as_str(), tree)).collect();
        let added = trees.iter().map(|tree| {
            let function = Function { tree: tree.clone(), inferred: infer::infer(tree, &headers, database) };
            (tree.name.text.clone(), Arc::new(function))
        });
        Self(self.0.clone().into_iter().chain(added).collect())
    }

    pub fn get(&self, name: &str) -> Result<&Function> {
        Ok(self.0.get(name).ok_or_else(|| Stop::Invalid(format!("the reference knows no functor {name}")))?)
    }

    /// The name of all that a function or its callees write as an atom, which includes what is built in.
    pub fn atoms(&self, name: &str) -> Result<BTreeSet<&str>> {
        let (mut atoms, mut called, mut waiting) = (BTreeSet::new(), BTreeSet::new(), vec![&self.get(name)?.tree.body]);
        while let Some(expression) = waiting.pop() {
            match &expression.kind {
                ExpressionKind::Named(name, _, false) | ExpressionKind::Tuples(name, ..) => {
                    _ = atoms.insert(&*name.text)
                }
                ExpressionKind::Call(name, _) if called.insert(&name.text) => {
                    waiting.push(&self.get(&name.text)?.tree.body)
                }
                _ => {}
            }
            waiting.extend(syntax::parts(expression));
        }
        Ok(atoms)
    }
}

/// What a call can reach.
#[derive(Clone, Copy)]
pub struct Caller<'a> {
    relations: &'a [Relation],
    work: &'a Work,
    depth: usize,
}

impl<'a> Caller<'a> {
    pub fn new(relations: &'a [Relation], work: &'a Work) -> Self {
        Self { relations, work, depth: 0 }
    }

    /// What a function gives to a rule: its value, or all that it emits.
    pub fn values(self, name: &str, mut arguments: Vec<Datum>) -> Result<Vec<Value>> {
        let function = self.work.functions.get(name)?;
        for (argument, (_, parameter)) in arguments.iter_mut().zip(&function.tree.parameters) {
            if parameter.of.name.text == "bool" && self.work.types.kind("bool").is_none() {
                argument.make_truth();
            }
        }
        match self.call(function, arguments) {
            Ok(Datum::Vector(emitted)) => Ok(emitted.into_iter().map(Datum::into_value).collect()),
            Ok(value) => Ok(vec![value.into_value()]),
            Err(Leave::Stop(stop)) => Err(stop),
            Err(_) => Err(Stop::Invalid(format!("{name} leaves a loop that it is not in"))),
        }
    }

    /// The value of a function of two values.
    pub fn combine(self, name: &str, one: Value, other: Value) -> Result<Value> {
        Ok(self.values(name, vec![Datum::Plain(one), Datum::Plain(other)])?.remove(0))
    }

    /// The value of a function, or a vector of what it emits.
    fn call(self, function: &'a Function, arguments: Vec<Datum>) -> Flow {
        let mut emitted = Vec::new();
        let value = self.run(function, arguments, &mut |item| {
            emitted.push(item);
            Ok(())
        })?;
        Ok(if function.tree.result.is_stream { Datum::Vector(emitted) } else { value })
    }

    fn run(self, function: &'a Function, arguments: Vec<Datum>, emit: &mut dyn FnMut(Datum) -> Flow<()>) -> Flow {
        self.work.spend(1)?;
        if self.depth == DEEPEST_CALL {
            return Err(Stop::TooLong.into());
        }
        let mut frame = Frame { caller: Self { depth: self.depth + 1, ..self }, function, slots: Vec::new(), emit };
        function.tree.parameters.iter().zip(arguments).for_each(|((name, _), value)| frame.declare(&name.text, value));
        match frame.evaluate(&function.tree.body) {
            Err(Leave::Return(value)) => Ok(value),
            outcome => outcome,
        }
    }
}
