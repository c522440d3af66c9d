//! Measures a body against the limits.

use draupnir_ir::{Argument, Constant, Expr, Literal};

/// The size of a body, its aggregates included.
#[derive(Clone, Copy, Default)]
pub(crate) struct BodySize {
    pub literals: usize,
    /// One byte for each term, and the bytes of each symbol.
    pub bytes: usize,
}

impl BodySize {
    pub fn of(body: &[Literal]) -> BodySize {
        body.iter().fold(BodySize::default(), BodySize::plus_literal)
    }

    fn plus_literal(mut self, literal: &Literal) -> BodySize {
        self.literals += 1;
        match literal {
            Literal::Record(record) => self.plus_bytes(record.fields.len()),
            Literal::Atom(atom) | Literal::Negated(atom) => atom.arguments.iter().fold(self, |size, argument| {
                size.plus_bytes(if let Argument::Constant(constant) = argument { bytes(constant) } else { 1 })
            }),
            Literal::Compare(_, left, right) => self.plus_term(left).plus_term(right),
            Literal::Range(range) => range.terms.iter().fold(self, BodySize::plus_term),
            Literal::Aggregate(it) => it.body.iter().fold(self.plus_term(&it.target), BodySize::plus_literal),
        }
    }

    pub fn plus_term(self, term: &Expr) -> BodySize {
        match term {
            Expr::Variable(_) => self.plus_bytes(1),
            Expr::Constant(constant) => self.plus_bytes(bytes(constant)),
            Expr::Call(call) => call.arguments.iter().fold(self.plus_bytes(1), BodySize::plus_term),
        }
    }

    fn plus_bytes(self, bytes: usize) -> BodySize {
        BodySize { bytes: self.bytes + bytes, ..self }
    }
}

fn bytes(constant: &Constant) -> usize {
    1 + match constant {
        Constant::Symbol(text) => text.len(),
        Constant::Record(_, fields) => fields.iter().map(bytes).sum(),
        _ => 0,
    }
}
