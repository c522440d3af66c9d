//! From the syntax tree to clauses.
//!
//! A name belongs to the outermost scope in which it is written, except that a target has names of its own.

mod calls;

use std::collections::BTreeMap;

use draupnir_datalog::ast::{self, Callee, Fold, Formula, Functor, Term, TermKind};
use draupnir_ir::Test;

use super::alternatives::{Leaf, alternatives, is_simple, names, terms_of, without_repeats};
use super::clause::{Aggregate, Atom, Clause, Expr, Literal, Variable};
use super::kinds::Kinds;
use super::{Database, Result, Stop, grounding};
use crate::value::{Kind, Value};

/// One clause for each fact, and for each head and alternative of each rule.
pub fn clauses(program: &ast::Program, database: &Database) -> Result<Vec<Clause>> {
    let mut clauses = Vec::new();
    for fact in &program.facts {
        clauses.push(Lowering::new(database).clause(fact, None, &[])?);
    }
    for rule in &program.rules {
        for leaves in alternatives(&rule.body, false) {
            for head in &rule.heads {
                clauses.push(Lowering::new(database).clause(head, rule.dominating.as_ref(), &leaves)?);
            }
        }
    }
    Ok(clauses)
}

/// An expression, and a variable that has its kind.
type Typed = (Expr, Variable);

/// A rule's body or an aggregate's.
#[derive(Default)]
struct Scope<'a> {
    visible: BTreeMap<&'a str, Variable>,
    body: Vec<Literal>,
}

struct Lowering<'a> {
    database: &'a Database,
    kinds: Kinds,
    /// Integer literals are `Err` until their kind is known.
    constants: BTreeMap<Variable, std::result::Result<Value, i128>>,
    /// Each occurrence of a name so far.
    mentioned: Vec<Variable>,
    scope: Scope<'a>,
    round: Option<Variable>,
}

impl<'a> Lowering<'a> {
    fn new(database: &'a Database) -> Self {
        let (kinds, constants, mentioned, scope, round) = Default::default();
        Self { database, kinds, constants, mentioned, scope, round }
    }

    fn clause(mut self, head: &'a ast::Atom, dominating: Option<&'a ast::Atom>, leaves: &[Leaf<'a>]) -> Result<Clause> {
        let arguments = [head].into_iter().chain(dominating).flat_map(|atom| &atom.arguments);
        let mut named = self.declare(names(terms_of(leaves).into_iter().chain(arguments)));
        let (relation, columns) = self.relation(head)?;
        let (mut terms, mut fold) = (Vec::new(), None);
        if let Some(dominating) = dominating {
            let tuples = [self.kinds.fresh(), self.kinds.fresh()];
            for (side, tuple) in [head, dominating].into_iter().zip(tuples) {
                let atom = self.atom(side, true, true)?;
                let values: Vec<Variable> = atom.arguments.iter().flatten().copied().collect();
                terms.extend(values.iter().copied().map(Expr::Variable).filter(|_| tuple == tuples[0]));
                self.scope.body.extend([Literal::Atom(atom), Literal::Record(tuple, String::new(), values)]);
            }
            // No tuple subsumes itself.
            self.scope.body.push(Literal::Test { test: Test::Equal, sides: tuples.map(Expr::Variable), negated: true });
        } else {
            for (column, (term, type_name)) in head.arguments.iter().zip(columns).enumerate() {
                if let TermKind::HeadAggregate(function, _) = term.kind {
                    fold = Some((column, function));
                }
                terms.push(self.term_of(term, type_name)?);
            }
        }
        let counts_tuples = fold.is_some_and(|(_, function)| !function.is_extreme());
        self.conjunction(leaves, counts_tuples)?;
        named.extend(arguments_of(&self.scope.body).filter(|_| counts_tuples));

        let clash = || Stop::Invalid(format!("a term in a clause of {} has two kinds", head.relation.text));
        let kinds = self.kinds.resolve(&self.database.types).ok_or_else(clash)?;
        let mut constants = vec![None; kinds.len()];
        for (&variable, constant) in &self.constants {
            let value = constant.clone().unwrap_or_else(|value| Value::integer(kinds[variable], value));
            constants[variable] = Some(value.cut(self.database.types.word_size));
        }
        let mut body = self.scope.body;
        grounding::settle(&mut body, &self.constants.into_keys().collect(), &kinds);
        let (is_subsumption, round) = (dominating.is_some(), self.round);
        Ok(Clause { head: relation, is_subsumption, round, terms, fold, named, body, constants, kinds })
    }

    /// Makes a variable for each name that is not yet visible, and returns those.
    fn declare(&mut self, names: Vec<&'a str>) -> Vec<Variable> {
        let first = self.kinds.count();
        for name in names {
            self.scope.visible.entry(name).or_insert_with(|| self.kinds.fresh());
        }
        (first..self.kinds.count()).collect()
    }

    fn relation(&self, atom: &ast::Atom) -> Result<(usize, &'a [String])> {
        let id = self.database.find(&atom.relation.text)?;
        let columns = &self.database.relations[id].columns;
        if columns.len() != atom.arguments.len() {
            return Err(Stop::Invalid(format!("{} has another arity", atom.relation.text)));
        }
        Ok((id, columns))
    }

    fn leaf(&mut self, &Leaf { formula, negated }: &Leaf<'a>, name_wildcards: bool) -> Result<()> {
        let literal = match formula {
            Formula::Atom(atom) if negated => Literal::Negated(self.atom(atom, false, false)?),
            Formula::Atom(atom) => Literal::Atom(self.atom(atom, true, name_wildcards)?),
            Formula::Constraint(constraint) => {
                let ((left, class), (right, other)) = (self.term(&constraint.left)?, self.term(&constraint.right)?);
                self.kinds.unify(class, other);
                match (constraint.test, negated) {
                    (Test::Equal, false) | (Test::NotEqual, true) => {
                        Literal::Same { sides: [left, right], written: Some(class) }
                    }
                    (test, _) => Literal::Test { test, sides: [left, right], negated },
                }
            }
            Formula::Truth(value) if *value != negated => return Ok(()),
            _ => Literal::False,
        };
        self.scope.body.push(literal);
        Ok(())
    }

    fn atom(&mut self, atom: &'a ast::Atom, positive: bool, name_wildcards: bool) -> Result<Atom> {
        let (relation, columns) = self.relation(atom)?;
        let mut arguments = Vec::new();
        for (term, type_name) in atom.arguments.iter().zip(columns) {
            if matches!(term.kind, TermKind::Wildcard) && !name_wildcards {
                arguments.push(None);
                continue;
            }
            let is_float_literal = self.database.kind_of(type_name)? == Kind::Float
                && matches!(term.kind, TermKind::Float(_) | TermKind::Integer(_));
            arguments.push(Some(match self.term_of(term, type_name)? {
                Expr::Variable(variable) if !(positive && is_float_literal) => variable,
                value => {
                    let variable = self.kinds.fresh_of(type_name);
                    let sides = [Expr::Variable(variable), value];
                    self.scope.body.push(Literal::Same { sides, written: is_float_literal.then_some(variable) });
                    variable
                }
            }));
        }
        Ok(Atom { relation, arguments })
    }

    fn term_of(&mut self, term: &'a Term, type_name: &str) -> Result<Expr> {
        let (expr, class) = self.term(term)?;
        self.kinds.fix(class, type_name);
        Ok(expr)
    }

    fn term(&mut self, term: &'a Term) -> Result<Typed> {
        let variable = match &term.kind {
            TermKind::User(name, arguments) => self.user_call(name, arguments, &[], None)?,
            TermKind::Nil => {
                let variable = self.kinds.fresh();
                self.constants.insert(variable, Ok(Value::Nil));
                variable
            }
            TermKind::Record(fields) => self.record("", fields)?,
            TermKind::Branch(tag, fields) => {
                let whole = self.record(&tag.text, fields)?;
                self.kinds.fix(whole, self.database.types.owner(&tag.text).unwrap_or(&tag.text));
                whole
            }
            TermKind::Call(Callee::Functor(Functor::Round), _) => {
                let round = self.round.unwrap_or_else(|| self.constant(Value::Unsigned(0)));
                *self.round.insert(round)
            }
            TermKind::Variable(name) => {
                let variable = self.scope.visible[name.as_str()];
                self.mentioned.push(variable);
                variable
            }
            TermKind::Wildcard => self.kinds.fresh(),
            TermKind::Integer(value) => self.integer(*value),
            TermKind::Unsigned(value) => self.constant(Value::Unsigned(*value)),
            TermKind::Float(value) => self.constant(Value::float(*value)),
            TermKind::Symbol(bytes) => self.constant(Value::symbol(bytes)),
            TermKind::Call(callee, arguments) => return self.call(*callee, arguments),
            TermKind::Cast(operand, type_name) => return self.cast(operand, &type_name.text),
            TermKind::Aggregate(aggregate) => match &aggregate.streaming {
                Some(call) => self.user_call(&call.name, &call.arguments, &call.order, Some(&aggregate.body))?,
                None => self.aggregate(aggregate)?,
            },
            TermKind::HeadAggregate(_, Some(operand)) => return self.term(operand),
            TermKind::HeadAggregate(_, None) => self.integer(1),
        };
        Ok((Expr::Variable(variable), variable))
    }

    fn integer(&mut self, value: i128) -> Variable {
        let variable = self.kinds.fresh();
        self.constants.insert(variable, Err(value));
        variable
    }

    fn constant(&mut self, value: Value) -> Variable {
        let variable = self.kinds.fresh_of(value.kind());
        self.constants.insert(variable, Ok(value));
        variable
    }

    fn record(&mut self, tag: &str, terms: &'a [Term]) -> Result<Variable> {
        let (whole, mut fields) = (self.kinds.fresh(), Vec::new());
        for term in terms {
            let (field, (value, class)) = (self.kinds.fresh(), self.term(term)?);
            self.kinds.unify(field, class);
            self.scope.body.push(Literal::Same { sides: [Expr::Variable(field), value], written: None });
            fields.push(field);
        }
        self.kinds.compose(whole, tag, fields.clone());
        self.scope.body.push(Literal::Record(whole, tag.into(), fields));
        Ok(whole)
    }

    fn cast(&mut self, operand: &'a Term, type_name: &str) -> Result<Typed> {
        let ((expr, class), kind) = (self.term(operand)?, self.database.kind_of(type_name)?);
        if kind == Kind::Record || matches!(operand.kind, TermKind::Integer(_)) {
            self.kinds.fix(class, type_name);
        }
        Ok(if kind == Kind::Record {
            (expr, class)
        } else {
            (Expr::Cast(kind, Box::new(expr)), self.kinds.fresh_of(kind))
        })
    }

    fn call(&mut self, callee: Callee, arguments: &'a [Term]) -> Result<Typed> {
        let result = self.kinds.fresh();
        let fixed = match callee {
            Callee::Convert(kind) => Some(kind),
            Callee::Ord | Callee::Functor(Functor::Strlen | Functor::Counter) => Some(Kind::Number),
            Callee::Functor(Functor::Cat | Functor::Substr) => Some(Kind::Symbol),
            Callee::Functor(_) | Callee::Range => None,
        };
        let mut operands = Vec::new();
        for argument in arguments {
            let (operand, class) = self.term(argument)?;
            if fixed.is_none() {
                self.kinds.unify(class, result);
            }
            operands.push(operand);
        }
        fixed.into_iter().for_each(|kind| self.kinds.fix(result, kind));
        if callee == Callee::Range {
            self.scope.body.push(Literal::Range(result, operands));
            return Ok((Expr::Variable(result), result));
        }
        Ok((Expr::Call(callee, operands), result))
    }

    fn aggregate(&mut self, aggregate: &'a ast::Aggregate) -> Result<Variable> {
        let [leaves] = &alternatives(&aggregate.body, false)[..] else {
            return Err(Stop::Invalid("an aggregate has a disjunction".into()));
        };
        let first_mention = self.mentioned.len();
        let initial = aggregate.user.as_ref().map(|(name, initial)| Ok((name.text.clone(), self.term(initial)?)));
        let (initial, result) = (initial.transpose()?, self.kinds.fresh());
        let inner = Scope { visible: self.scope.visible.clone(), body: Vec::new() };
        let outer = std::mem::replace(&mut self.scope, inner);

        let own = names(&aggregate.target);
        self.scope.visible.retain(|name, _| !own.contains(name));
        let mut counted = self.declare([own.clone(), names(terms_of(leaves))].concat());
        let (target, class) = match &aggregate.target {
            Some(target) => self.term(target)?,
            None => {
                let one = self.constant(Value::Number(1));
                (Expr::Variable(one), one)
            }
        };
        match &initial {
            Some((name, (_, start))) => {
                self.kinds.fix(result, self.type_of(&self.database.functions.get(name)?.tree.result));
                self.kinds.unify(*start, result);
            }
            None => self.kinds.unify(class, result),
        }
        if aggregate.function == Fold::Mean {
            self.kinds.fix(result, Kind::Float);
        }
        let simple = is_simple(aggregate.target.as_ref(), leaves);
        let checks_merging = !simple && !aggregate.function.is_extreme() && !self.database.types.wraps;
        self.conjunction(leaves, simple || checks_merging)?;

        let Scope { visible, body } = std::mem::replace(&mut self.scope, outer);
        let shadowed = own.iter().filter_map(|name| Some((*self.scope.visible.get(name)?, visible[name]))).collect();
        let operands: Vec<Variable> = own.iter().map(|name| visible[name]).collect();
        let apart = if checks_merging { arguments_outside_filters(&body, &counted, &operands) } else { Vec::new() };
        let grouping =
            counted.iter().copied().filter(|it| self.database.types.wraps && !operands.contains(it)).collect();
        for literal in &body {
            match literal {
                Literal::Atom(atom) if simple => counted.extend(atom.arguments.iter().flatten()),
                Literal::Call(call) if call.emits => counted.push(call.result),
                _ => {}
            }
        }
        let shared = self.mentioned[first_mention..].iter().copied().filter(|&variable| variable < result).collect();
        let (function, witnesses) = (aggregate.function, Default::default());
        let user = initial.map(|(name, (initial, _))| (name, initial));
        let lowered =
            Aggregate { result, function, user, target, body, counted, apart, shared, shadowed, witnesses, grouping };
        self.scope.body.push(Literal::Aggregate(lowered));
        Ok(result)
    }

    fn conjunction(&mut self, leaves: &[Leaf<'a>], name_wildcards: bool) -> Result<()> {
        without_repeats(leaves).iter().try_for_each(|leaf| self.leaf(leaf, name_wildcards))
    }
}

/// The variables in the positive atoms of a body.
fn arguments_of(body: &[Literal]) -> impl Iterator<Item = Variable> {
    let atoms = body.iter().filter_map(|literal| if let Literal::Atom(atom) = literal { Some(atom) } else { None });
    atoms.flat_map(|atom| atom.arguments.iter().flatten().copied())
}

/// The variables in the positive atoms of a body, but for the atoms that only test `locals` which others have too.
fn arguments_outside_filters(body: &[Literal], locals: &[Variable], operands: &[Variable]) -> Vec<Variable> {
    let atoms: Vec<Vec<Variable>> = body.chunks(1).map(|literal| arguments_of(literal).collect()).collect();
    let is_shared = |variable: &Variable| atoms.iter().filter(|atom| atom.contains(variable)).count() > 1;
    let is_filter = |atom: &Vec<Variable>| {
        let mut own = atom.iter().filter(|variable| locals.contains(variable)).peekable();
        own.peek().is_some() && own.all(|variable| is_shared(variable) && !operands.contains(variable))
    };
    atoms.iter().filter(|atom| !is_filter(atom)).flatten().copied().collect()
}
