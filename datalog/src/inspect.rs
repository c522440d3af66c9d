//! Questions about the terms of a checked program.

use crate::program::{Constant, Expr, Kind, Variable, VariableId};

impl Constant {
    /// Its primitive type.
    pub fn kind(&self) -> Kind {
        match self {
            Constant::Number(_) => Kind::Number,
            Constant::Unsigned(_) => Kind::Unsigned,
            Constant::Float(_) => Kind::Float,
            Constant::Symbol(_) => Kind::Symbol,
        }
    }
}

impl Expr {
    /// Its primitive type, given the variables of its rule.
    pub fn kind(&self, variables: &[Variable]) -> Kind {
        match self {
            Expr::Variable(variable) => variables[*variable].kind,
            Expr::Constant(constant) => constant.kind(),
            Expr::Call(call) => call.result,
        }
    }

    /// Visits each occurrence of a variable, from left to right.
    pub fn for_each_variable(&self, visit: &mut impl FnMut(VariableId)) {
        match self {
            Expr::Variable(variable) => visit(*variable),
            Expr::Constant(_) => {}
            Expr::Call(call) => call.arguments.iter().for_each(|argument| argument.for_each_variable(visit)),
        }
    }
}
