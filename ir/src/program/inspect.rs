//! Questions about the terms, literals and files of a checked program.

use std::path::{Component, Path, PathBuf};

use crate::program::{
    Aggregate, Argument, Atom, CallPart, Constant, Expr, Fold, Kind, Literal, Place, Variable, VariableId,
};

impl Place {
    /// The path of a file, without the `.` and the doubled separators that cannot change what it names.
    pub fn path(&self) -> Option<PathBuf> {
        let Place::File(name) = self else { return None };
        Some(Path::new(name).components().filter(|part| *part != Component::CurDir).collect())
    }
}

impl Fold {
    /// Whether it is `min` or `max`, which pick one item. Only they have witnesses, and only they may be recursive.
    pub fn is_extreme(self) -> bool {
        matches!(self, Fold::Min | Fold::Max)
    }
}

impl Kind {
    /// Whether its words are ids in the dictionary, whose order means nothing.
    pub fn is_interned(self) -> bool {
        matches!(self, Kind::Symbol | Kind::Record)
    }
}

impl Argument {
    /// The term that it is, unless it is a wildcard.
    pub fn term(&self) -> Option<Expr> {
        match self {
            Argument::Variable(variable) => Some(Expr::Variable(*variable)),
            Argument::Constant(constant) => Some(Expr::Constant(constant.clone())),
            Argument::Wildcard => None,
        }
    }

    /// The variable that it is.
    pub fn variable(&self) -> Option<VariableId> {
        if let Argument::Variable(variable) = self { Some(*variable) } else { None }
    }
}

impl Constant {
    /// The constant's primitive type.
    pub fn kind(&self) -> Kind {
        match self {
            Constant::Number(_) => Kind::Number,
            Constant::Unsigned(_) => Kind::Unsigned,
            Constant::Float(_) => Kind::Float,
            Constant::Symbol(_) => Kind::Symbol,
            Constant::Nil | Constant::Record(..) => Kind::Record,
        }
    }
}

impl Expr {
    /// The term's primitive type, given the variables of its rule.
    pub fn kind(&self, variables: &[Variable]) -> Kind {
        match self {
            Expr::Variable(variable) => variables[*variable].kind,
            Expr::Constant(constant) => constant.kind(),
            Expr::Call(call) => call.result,
        }
    }

    /// Visits each occurrence of a variable, from left to right.
    pub fn for_each_variable(&self, visit: &mut dyn FnMut(VariableId)) {
        match self {
            Expr::Variable(variable) => visit(*variable),
            Expr::Constant(_) => {}
            Expr::Call(call) => call.arguments.iter().for_each(|argument| argument.for_each_variable(visit)),
        }
    }
}

impl Aggregate {
    /// The aggregate's target, and the terms of its [`UserFold`](crate::program::UserFold).
    pub fn terms(&self) -> impl Iterator<Item = &Expr> {
        self.user.iter().flat_map(|user| &user.terms).chain([&self.target])
    }

    /// What it is a part of a call as, if it is one.
    pub fn part(&self) -> Option<&CallPart> {
        self.user.as_ref().map(|user| &user.part)
    }
}

impl Literal {
    /// The atom that the literal is, unless it is negated.
    pub fn atom(&self) -> Option<&Atom> {
        if let Literal::Atom(atom) = self { Some(atom) } else { None }
    }

    /// Whether a variable occurs in it, inside aggregates too.
    pub fn names(&self, variable: VariableId) -> bool {
        let mut found = false;
        self.for_each_variable(&mut |other| found |= other == variable);
        found
    }

    /// Visits each occurrence of a variable, inside aggregates too.
    pub fn for_each_variable(&self, visit: &mut dyn FnMut(VariableId)) {
        match self {
            Literal::Atom(atom) | Literal::Negated(atom) => {
                atom.arguments.iter().filter_map(Argument::variable).for_each(visit);
            }
            Literal::Record(record) => {
                visit(record.variable);
                record.fields.iter().filter_map(Argument::variable).for_each(visit);
            }
            Literal::Compare(_, left, right) => [left, right].iter().for_each(|side| side.for_each_variable(visit)),
            Literal::Range(range) => {
                visit(range.variable);
                range.terms.iter().for_each(|term| term.for_each_variable(visit));
            }
            Literal::Aggregate(aggregate) => {
                visit(aggregate.result);
                aggregate.terms().for_each(|term| term.for_each_variable(visit));
                aggregate.body.iter().for_each(|literal| literal.for_each_variable(visit));
            }
        }
    }
}
